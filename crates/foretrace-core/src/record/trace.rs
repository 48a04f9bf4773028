//! Traces: the steps of one call and of all that it calls, with their local variables.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::journal::{Chance, Drawn, FURTHER_RUNS, Observer, Occasion, WORLDS};
use super::{Edits, FirstRun, Lines, Refusal, SourceFile, function_of};
use crate::text::pattern;

/// A longer trace is cut here.
pub const MOST_STEPS: usize = 200;
/// In characters. A longer value is written as its class.
pub const LONGEST_VALUE: usize = 200;
/// The name of a script's own code, as the entry of its trace.
pub const SCRIPT: &str = "<module>";
pub const UNTRACEABLE: &str = "cannot be traced";
const UNSTABLE: &str = "has a trace that does not follow from the code";
/// A traced run may take this many times the timeout.
const ALLOWANCE: f64 = 5.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StepKind {
    Call,
    /// A visit, as journals have them.
    Line,
    Return,
    Yield,
    Resume,
    /// One is raised in the call, or reaches it.
    Exception,
    /// The call ends by one.
    Escape,
}

impl StepKind {
    /// Other steps have a value instead.
    pub fn has_locals(self) -> bool {
        matches!(self, Self::Call | Self::Line | Self::Resume)
    }
}

/// Names with their new values, or with none if they have been unbound.
type Changes = Vec<(String, Option<String>)>;
/// Names and values, in the order in which the call bound them.
pub type Locals = Vec<(String, String)>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub event: StepKind,
    /// The number of the call that takes it. The entry has 0, and depth 1.
    pub call: usize,
    pub depth: usize,
    /// Without its module.
    pub function: String,
    pub path: String,
    /// The first line of the statement, and its text.
    pub line: u32,
    pub source: String,
    /// Since the call's previous step. A value is a literal, with `<Class>` for each object that has none.
    pub changed: Changes,
    /// What is returned or yielded, or the class of the exception.
    pub value: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub steps: Vec<Step>,
    /// Whether it reaches the end of its entry.
    pub is_complete: bool,
}

impl Trace {
    /// Each step, with all the locals that its call had when they were last read.
    pub fn states(&self) -> impl Iterator<Item = (&Step, Locals)> {
        let mut calls = HashMap::<usize, Locals>::new();
        self.steps.iter().map(move |step| {
            let locals = calls.entry(step.call).or_default();
            for (name, value) in &step.changed {
                match (locals.iter_mut().find(|(known, _)| known == name), value) {
                    (Some((_, old)), Some(value)) => old.clone_from(value),
                    (None, Some(value)) => locals.push((name.clone(), value.clone())),
                    (_, None) => locals.retain(|(known, _)| known != name),
                }
            }
            (step, locals.clone())
        })
    }
}

/// What the driver is to trace: the first call of a function with this bare name.
pub fn plan(entry: &str) -> Value {
    json!({"entry": entry, "most_steps": MOST_STEPS, "longest_value": LONGEST_VALUE})
}

/// An event, a call, a depth, a line or zero for the `def`, changes and a value.
type Entry = (StepKind, usize, usize, u32, Changes, Option<String>);

/// A trace as the driver writes it.
#[derive(PartialEq, Deserialize)]
pub struct Written {
    /// Each with the index of its file, its function and that function's first line.
    calls: Vec<(usize, String, u32)>,
    steps: Vec<Entry>,
    is_complete: bool,
}

#[derive(Deserialize)]
struct Report {
    trace: Written,
    doubts: Vec<String>,
    drawn: Drawn,
}

impl Written {
    /// The trace in a driver's report, and what its run drew on.
    pub fn read(report: &str) -> Result<(Self, Drawn), Refusal> {
        let Report { trace, doubts, drawn } =
            serde_json::from_str(report).map_err(|_| (UNTRACEABLE, "its trace is damaged".to_owned()))?;
        let has_address = |text: &&String| pattern!(r" at 0x[0-9a-f]{6}").is_match(text);
        let mut values = (trace.steps.iter())
            .flat_map(|(.., changed, value)| changed.iter().map(|(_, value)| value).chain([value]).flatten());
        if let Some(doubt) = doubts.into_iter().next() {
            Err((UNTRACEABLE, doubt))
        } else if let Some(value) = values.find(has_address) {
            Err((UNSTABLE, format!("a value holds an address: {value}")))
        } else if trace.steps.is_empty() {
            Err((UNTRACEABLE, "no function of its name runs in the files that may be shown".into()))
        } else {
            drop(values);
            Ok((trace, drawn))
        }
    }

    /// Refuses a trace that another run does not repeat.
    pub fn confirm(&self, other: Result<(Self, Drawn), Refusal>) -> Result<Drawn, Refusal> {
        const ELSEWHERE: &str = "with another hash seed, order of sets, random seed, folder and clock";
        let (other, drawn) = other.map_err(|(_, detail)| (UNSTABLE, format!("{ELSEWHERE}, {detail}")))?;
        let same = self.steps.iter().zip(&other.steps).take_while(|(one, other)| one == other).count();
        if other == *self { Ok(drawn) } else { Err((UNSTABLE, format!("{ELSEWHERE}, step {} differs", same + 1))) }
    }

    /// Puts it in terms of the source. `file` gives the file with an index.
    pub fn named(self, file: impl Fn(usize) -> Result<Arc<SourceFile>>) -> Result<Trace> {
        let mut steps = Vec::new();
        for (event, call, depth, line, changed, value) in self.steps {
            let (index, function, first) = self.calls.get(call).context("a trace names an unknown call")?;
            let file = file(*index)?;
            let headers = file.functions().iter().map(|function| function.first_line..=function.def_line);
            let header = headers.filter(|_| function != SCRIPT).find(|header| header.contains(first));
            let line =
                if line == 0 { header.map_or(*first, |header| *header.end()) } else { file.statement_line(line) };
            let text = file.analysed.as_ref().map_or("", |(text, _)| text);
            let source = text.split('\n').nth((line as usize).saturating_sub(1)).unwrap_or("").trim_end().to_owned();
            let (function, path) = (function.clone(), file.path.clone());
            steps.push(Step { event, call, depth, function, path, line, source, changed, value });
        }
        Ok(Trace { steps, is_complete: self.is_complete })
    }
}

impl Observer<'_> {
    /// The trace of a test's function, if it is the same in every world and in the further runs that chance calls for.
    pub fn trace(&mut self, test: &str, first: &FirstRun, lines: &Lines) -> Result<Result<Trace, Refusal>> {
        let (lab, edits) = (self.lab, &Edits::default());
        let file = |index: usize| {
            lab.sources.file(lab.host.sources.get(index).context("a trace names an unknown file")?, edits)
        };
        let paths = BTreeSet::from_iter(lines.ran.iter().chain(&lines.ran_in_fixtures).map(|place| &*place.path));
        let mut files = Vec::new();
        for index in paths.iter().filter_map(|path| lab.host.sources.binary_search(path).ok()) {
            match &file(index)?.analysed {
                Ok((text, _)) => files.push((index, text.split('\n').count())),
                Err(why) => return Ok(Err((UNTRACEABLE, format!("{}: {why}", lab.host.sources[index])))),
            }
        }
        let mut plan = plan(function_of(test).rsplit("::").next().unwrap_or(test));
        plan["files"] = json!(files);
        let occasion =
            Occasion { entry: test.into(), case: None, edits, seconds: lab.host.options.timeout * ALLOWANCE };
        let mut record = |chance: Chance| {
            for (key, value) in json!(chance).as_object().into_iter().flatten() {
                plan[key] = value.clone();
            }
            let run = self.run(occasion, chance, &plan)?;
            anyhow::Ok(match run.journal.filter(|_| run.ending.is_like(&first.ending)) {
                Some(report) => Written::read(&report),
                None => Err((UNTRACEABLE, format!("it ends differently when it is traced: {}", run.ending.summary()))),
            })
        };
        let (usual, mut drawn) = match record(Chance::USUAL)? {
            Ok(read) => read,
            Err(refusal) => return Ok(Err(refusal)),
        };
        type IsNeeded = fn(Drawn) -> bool;
        let (always, after_order, after_luck): (IsNeeded, IsNeeded, IsNeeded) =
            (|_| true, |drawn| drawn.order, |drawn| drawn.luck);
        let worlds = WORLDS[1..].iter().map(|world| (Chance::of(*world), always));
        let further = (0..FURTHER_RUNS).map(|number| (Chance::further(number), after_luck));
        let after_time: IsNeeded = |drawn| drawn.time;
        let unusual = [(Chance::REVERSED, after_order), (Chance::SLOW, after_time)];
        for (chance, is_needed) in worlds.chain(unusual).chain(further) {
            if is_needed(drawn) {
                match usual.confirm(record(chance)?) {
                    Ok(more) => drawn = drawn.with(more),
                    Err(refusal) => return Ok(Err(refusal)),
                }
            }
        }
        usual.named(file).map(Ok)
    }
}
