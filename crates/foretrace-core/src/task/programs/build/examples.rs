//! Inputs of a program, with results that were seen to follow from the code alone.

use std::collections::HashSet;

use anyhow::Result;
use rand::seq::SliceRandom;

use super::{ProgramJob, or_refuse, refusal};
use crate::language::python::syntax::program::Names;
use crate::language::python::syntax::program::calls::{self, DrawnCall};
use crate::language::python::syntax::program::uses::is_chancy;
use crate::language::python::syntax::repr::without_addresses;
use crate::record::Refusal;
use crate::source::dataset::programs::{Case, Input};
use crate::task::compare::{self, same_repr, same_value, same_words};
use crate::task::programs::executor::{execution, outcome};
use crate::task::programs::shapes::{ProgramMeta, ProgramTruth, PromptValues, RunResult};
use crate::text::pattern;
use crate::worker::World;
use crate::worker::programs::Ran;

/// No model writes a longer result out.
const LONGEST_RESULT: usize = 20_000;
/// Of the calls in a program's tests, this many are tried.
const MOST_DRAWS: usize = 20;
/// The further worlds for code that could have a set, an address, chance, a clock or threads.
pub const CHANCY_WORLDS: u32 = 12;

pub const UNREPEATABLE: &str = "gives a result that does not repeat";
pub const FAILS: &str = "fails on its input";

pub struct Example {
    /// Tells it from the others that were drawn from the tests.
    pub label: Option<String>,
    pub harness: String,
    pub input: Input,
    pub outcome: RunResult,
    pub cpu: f64,
    visits: Option<u64>,
    printed: Option<String>,
    /// What `repr` gives, where that is not the outcome's text.
    repr: Option<String>,
    /// What the dataset says, if that does not hold.
    pub stated: Option<String>,
    /// In how many further worlds its trace has to be the same, where a run has shown that and the code need not be searched.
    pub further_worlds: Option<u32>,
}

/// What `repr` gives, where that is not the outcome's text.
fn other_repr(repr: Option<String>, outcome: &RunResult) -> Option<String> {
    repr.filter(|repr| repr != outcome.text() && !same_repr(repr, outcome.text())).map(|repr| without_addresses(&repr))
}

impl Example {
    /// A recorded call, with a plain run of it.
    pub fn proved(input: Input, outcome: RunResult, ran: Ran, further_worlds: u32) -> Self {
        Self {
            label: None,
            harness: String::new(),
            input,
            cpu: ran.cpu,
            visits: None,
            printed: None,
            repr: other_repr(ran.value.and_then(|value| value.repr), &outcome),
            outcome,
            stated: None,
            further_worlds: Some(further_worlds),
        }
    }

    pub fn question(&self) -> PromptValues {
        let (call, stdin) = match &self.input {
            Input::Call(call) => (Some(call.clone()), None),
            Input::Stdin(stdin) => (None, Some(stdin.strip_suffix('\n').unwrap_or(stdin).to_owned())),
        };
        let harness = if call.is_some() { self.harness.clone() } else { String::new() };
        PromptValues { harness, call, stdin, ..PromptValues::default() }
    }

    /// Of an `output` item.
    pub fn truth(&self) -> ProgramTruth {
        ProgramTruth::Result { outcome: self.outcome.clone(), repr: self.repr.clone() }
    }

    pub fn with_result(&self) -> PromptValues {
        PromptValues { result: Some(self.outcome.text().trim_end_matches('\n').into()), ..self.question() }
    }

    pub fn meta(&self, meta: &ProgramMeta) -> ProgramMeta {
        let output_type = match &self.outcome {
            RunResult::Printed { .. } => "stdout",
            RunResult::Raised { .. } => "exception",
            value => value.literal().map_or("object", |value| value.type_name()),
        };
        let ll = self.visits.map(|visits| visits as usize);
        ProgramMeta { ll, output_type: Some(output_type.into()), stated_output: self.stated.clone(), ..meta.clone() }
    }

    /// Datasets write a result with `repr` or with `str`.
    fn is_as(&self, stated: &str) -> bool {
        match &self.outcome {
            RunResult::Printed { stdout } => same_words(stdout, stated),
            RunResult::Raised { raised } => raised == stated,
            RunResult::Value { output, .. } => {
                self.repr.iter().chain([output]).any(|repr| same_repr(repr, stated))
                    || self.printed.as_ref().is_some_and(|printed| printed.trim() == stated.trim())
                    || compare::read(output).zip(compare::read(stated)).is_some_and(|(a, b)| same_value(&a, &b))
            }
        }
    }
}

/// How many worlds a result must be the same in. Two orders of a set agree by chance half of the time, and so do two
/// tosses of a coin, so code that could have either gets many.
pub fn worlds<'a>(texts: impl IntoIterator<Item = &'a str>) -> u32 {
    if texts.into_iter().any(is_chancy) { CHANCY_WORLDS } else { 2 }
}

impl ProgramJob<'_, '_> {
    /// `is_studied` asks also for what an item's meta needs.
    pub(super) fn settle(
        &mut self,
        harness: &str,
        input: Input,
        seconds: f64,
        is_studied: bool,
    ) -> Result<Result<Example, Refusal>> {
        let source = if harness.is_empty() { self.bare.clone() } else { format!("{}\n{harness}", self.bare) };
        let sources = &[&*source];
        let first = self.executor.run(World::USUAL, execution(sources, &input, false), seconds)?;
        let truth = or_refuse!(outcome(&first, &input).map_err(|fault| refusal(FAILS, &fault)));
        if matches!(&truth, RunResult::Value { output, is_data: false, .. } if pattern!(r" at 0x[0-9a-f]+").is_match(output))
        {
            return Ok(Err((UNREPEATABLE, format!("{:.200}", truth.text()))));
        }
        let call = if let Input::Call(call) = &input { call } else { "" };
        let (mut visits, mut studied) = (None, None);
        for world in 1..worlds([&*source, call]) + u32::from(is_studied) {
            let ran = self.executor.run(World(world), execution(sources, &input, is_studied && world == 1), seconds)?;
            let again = outcome(&ran, &input);
            if !again.as_ref().is_ok_and(|again| again.agrees(&truth)) {
                let again = again.map_or_else(|fault| fault.to_string(), |again| again.text().to_owned());
                return Ok(Err((UNREPEATABLE, format!("{:.200}, and then {again:.200}", truth.text()))));
            }
            (visits, studied) = (visits.or(ran.visits), studied.or(ran.value));
        }
        let (printed, repr) = studied.map_or((None, None), |value| (value.printed, value.repr));
        let repr = other_repr(repr, &truth);
        Ok(Ok(Example {
            label: None,
            harness: harness.into(),
            input,
            outcome: truth,
            cpu: first.cpu,
            visits,
            printed,
            repr,
            stated: None,
            further_worlds: None,
        }))
    }

    /// One of the cases that the dataset lists, compared with what it states.
    pub(super) fn listed(&mut self, case: &Case) -> Result<Result<Example, Refusal>> {
        let example = or_refuse!(self.settle("", case.input.clone(), self.timeout, false)?);
        let Some(stated) = case.stated.as_ref().filter(|stated| !example.is_as(stated)) else { return Ok(Ok(example)) };
        // It may be stated as `str` or `repr` writes it, which only a study finds out.
        let example = or_refuse!(self.settle("", case.input.clone(), self.timeout, true)?);
        Ok(Ok(Example { stated: (!example.is_as(stated)).then(|| stated.clone()), ..example }))
    }

    /// The dataset's own example, or else up to `most` from the tests, of which no two have one result.
    pub(super) fn examples(&mut self, most: usize) -> Result<Result<Vec<Example>, Refusal>> {
        if let Some(example) = self.proved.take() {
            return Ok(Ok(vec![example]));
        }
        let program = self.program;
        let mut inputs: Vec<(Option<String>, String, Case)> = match &program.example {
            Some(case) => vec![(None, program.harness.clone(), case.clone())],
            None => {
                let names = Names::of(&program.code);
                let drawn =
                    program.tests.iter().flat_map(|tests| calls::drawn_from(tests, program.entry.as_deref(), &names));
                let drawn = drawn.map(|DrawnCall { label, harness, call }| {
                    (Some(label), harness, Case { input: Input::Call(call), stated: None })
                });
                let listed = (1..)
                    .zip(&program.cases)
                    .map(|(number, case): (u32, _)| (Some(format!("case-{number}")), String::new(), case.clone()));
                drawn.chain(listed).collect()
            }
        };
        inputs.shuffle(&mut self.rng("examples"));
        let (mut examples, mut results, mut first_refusal) = (Vec::new(), HashSet::new(), None);
        for (label, harness, Case { input, stated }) in inputs.into_iter().take(MOST_DRAWS) {
            let settled = self.settle(&harness, input, self.timeout, true)?.and_then(|example| {
                match example.outcome.text().len() {
                    0..=LONGEST_RESULT => Ok(example),
                    length => Err(("gives a result that is too long to ask for", format!("{length} bytes"))),
                }
            });
            match settled {
                Ok(example) if results.insert(example.outcome.text().to_owned()) => {
                    let stated = stated.filter(|stated| !example.is_as(stated));
                    examples.push(Example { label, stated, ..example });
                }
                Ok(_) => {}
                Err(refusal) => _ = first_refusal.get_or_insert(refusal),
            }
            if examples.len() == most {
                break;
            }
        }
        let none = || {
            first_refusal
                .unwrap_or(("has no input", "its row has none, and its tests make no call on constants".into()))
        };
        Ok(if examples.is_empty() { Err(none()) } else { Ok(examples) })
    }

    pub(super) fn warn_if_misstated(&mut self, example: &Example) {
        if let Some(stated) = &example.stated {
            let ([stated, here], id) = ([stated, example.outcome.text()].map(brief), &self.program.id);
            let is_own = self.program.example.as_ref().is_some_and(|own| own.input == example.input);
            let on = if is_own { String::new() } else { format!(" on `{}`", brief_input(&example.input)) };
            self.warnings
                .push(format!("{id} is stated to give `{stated}`{on}; the truth is what it gives here, `{here}`"));
        }
    }
}

fn brief(text: &str) -> String {
    format!("{:.80}", Vec::from_iter(text.split_whitespace()).join(" "))
}

pub fn brief_input((Input::Call(text) | Input::Stdin(text)): &Input) -> String {
    brief(text)
}
