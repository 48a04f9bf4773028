//! Right answers, explained by the trace of a run. Most suites are never taught, so that is recorded only now.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::REPAIR;
use super::build::{further_worlds, minor};
use super::executor::{ExecutionCache, Executor, on_threads};
use super::shapes::{AnswerCheck, ProgramMeta, ProgramTruth, PromptValues, RanIn, RunResult};
use super::tracing::Traced;
use crate::digest::Digest;
use crate::language::python::environment::bare;
use crate::language::python::syntax::program::{Names, calls};
use crate::source::dataset::programs::Input;
use crate::suite::{Item, Suite};
use crate::task::lesson::{Lesson, Teacher, cannot_teach};
use crate::task::trace::telling::told;
use crate::worker::programs::ProgramPool;

/// Of CPU time, for a program that is known to end.
const SECONDS: f64 = 30.0;
/// Of a program's inputs, this many are tried for one that shows something.
const MOST_TRIES: usize = 5;

pub fn teacher(suite: &Suite) -> Teacher<'_> {
    let mut places = HashMap::<(Digest, String), ProgramPool>::new();
    Box::new(move |items| {
        // The numbers of the items, by where they run and whether they may share processes.
        let mut alike = HashMap::<_, Vec<usize>>::new();
        for (number, item) in items.iter().enumerate() {
            let RanIn { environment } = RanIn::deserialize(&item.reference).with_context(|| cannot_teach(item))?;
            let ProgramMeta { python, recorded, .. } = ProgramMeta::of(item).with_context(|| cannot_teach(item))?;
            alike.entry(((environment, minor(&python).to_owned()), recorded.is_some())).or_default().push(number);
        }
        let mut lessons = BTreeMap::new();
        for ((place, are_recorded), mut numbers) in alike {
            let place = match places.entry(place) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let place = ProgramPool::new(bare::again(&new.key().0, &new.key().1)?)?;
                    new.insert(place)
                }
            };
            let cache = ExecutionCache::new(place, suite);
            let teach = |executor: &mut Executor, number: &usize| {
                let item = items[*number];
                Ok((*number, lesson(executor, item, are_recorded).with_context(|| cannot_teach(item))?))
            };
            let teach_all = |numbers: &[usize]| match are_recorded {
                true => cache.executor().for_each_call(numbers, teach),
                false => numbers.iter().map(|number| teach(&mut cache.executor(), number)).collect(),
            };
            // The calls of one function have much of their code in common, which a process rewrites only once.
            numbers.sort_by_key(|number| &items[*number].group);
            let jobs = std::thread::available_parallelism().map_or(1, usize::from);
            let taught = on_threads(numbers.chunks(numbers.len().div_ceil(jobs)), teach_all);
            cache.save()?;
            lessons.extend(taught?);
        }
        Ok(lessons.into_values().collect())
    })
}

fn lesson(executor: &mut Executor, item: &Item, is_recorded: bool) -> Result<Lesson> {
    let (truth, shown) = (ProgramTruth::of(item)?, PromptValues::of(item)?);
    let explanation = match &truth {
        ProgramTruth::Result { outcome, .. } => {
            let input = shown.input().context("its prompt is damaged")?;
            steps(executor, (&shown.code, &shown.harness, &input), outcome, is_recorded)
        }
        ProgramTruth::Call { .. } => of_input(executor, item, is_recorded),
        ProgramTruth::Program { .. } => of_code(executor, item, &shown),
    };
    Ok(Lesson::new(&explanation?.unwrap_or_default(), truth.response()))
}

/// The steps of a run, if they repeat and the run gave what was expected.
fn steps(
    executor: &mut Executor,
    (code, harness, input): (&str, &str, &Input),
    expected: &RunResult,
    is_recorded: bool,
) -> Result<Option<String>> {
    let worlds = match input {
        Input::Call(call) if is_recorded => Some(further_worlds(executor, code, call)?),
        _ => None,
    };
    let traced = executor.trace_in(worlds, code, harness, input, SECONDS)?.ok();
    let traced = traced.filter(|traced| expected.is_given_by(&traced.outcome));
    Ok(traced.map(|traced| told(&traced.trace)).filter(|steps| !steps.is_empty()))
}

fn of_input(executor: &mut Executor, item: &Item, is_recorded: bool) -> Result<Option<String>> {
    let check = AnswerCheck::of(item)?;
    let Some((input @ Input::Call(call), expected)) = check.cases.first() else { return Ok(None) };
    let steps = steps(executor, (&check.original, "", input), expected, is_recorded)?;
    Ok(steps.map(|steps| format!("Try `{call}`.\n\n{steps}\n\nThe call returns the value that is wanted.")))
}

/// Each with the code that it needs. Those that the prompt shows come first.
fn inputs(shown: &PromptValues, check: &AnswerCheck) -> Vec<(String, Input)> {
    let names = Names::of(&check.original);
    let entry = if let [only] = &check.names[..] { Some(only.as_str()) } else { None };
    let drawn = |tests: &str| {
        calls::drawn_from(tests, entry, &names).into_iter().map(|drawn| (drawn.harness, Input::Call(drawn.call)))
    };
    let own = shown.input().map(|input| (shown.harness.clone(), input));
    let cases = check.cases.iter().map(|(input, _)| (String::new(), input.clone()));
    let all = own.into_iter().chain(drawn(shown.test.as_deref().unwrap_or_default())).chain(cases);
    all.chain(drawn(check.tests.as_deref().unwrap_or_default())).take(MOST_TRIES).collect()
}

/// How the reference program runs on one input. For `repair`, that is one on which the given program goes wrong.
fn of_code(executor: &mut Executor, item: &Item, shown: &PromptValues) -> Result<Option<String>> {
    let check = AnswerCheck::of(item)?;
    let mut first = None;
    for (harness, input) in inputs(shown, &check) {
        let Ok(Traced { trace, outcome: Ok(right), .. }) =
            executor.trace(&check.original, &harness, &input, SECONDS)?
        else {
            continue;
        };
        let on = match &input {
            Input::Call(call) if harness.is_empty() => format!("on `{call}`"),
            Input::Call(_) => "in one of its tests".into(),
            Input::Stdin(stdin) => format!("on the input {:?}", stdin.trim_end()),
        };
        let steps = told(&trace);
        if steps.is_empty() {
            continue;
        }
        let below = format!("The program below runs like this {on}:\n\n{steps}");
        if item.task != REPAIR.name {
            return Ok(Some(below));
        }
        let Ok(buggy) = executor.trace(&shown.code, &harness, &input, check.seconds)? else {
            return Ok(first.or(Some(below)));
        };
        let wrong = told(&buggy.trace);
        if !wrong.is_empty() && !buggy.outcome.is_ok_and(|given| given.agrees(&right)) {
            return Ok(Some(format!("The given program goes wrong {on}:\n\n{wrong}\n\n{below}")));
        }
        first.get_or_insert(below);
    }
    Ok(first)
}
