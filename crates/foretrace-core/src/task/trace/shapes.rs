//! What a `trace` item holds: its reference is the whole `Trace`, and its truth is that in the form of an answer.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::record::Refusal;
use crate::record::trace::{LONGEST_VALUE, MOST_STEPS, Step, StepKind, Trace};
use crate::suite::Item;

/// The path of a single program in its steps.
pub const PROGRAM: &str = "program.py";

/// Pairs that are written as an object, in their order.
pub struct InOrder<'a, V>(pub &'a [(String, V)]);

impl<V: Serialize> Serialize for InOrder<'_, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// The form of a truth and of an answer. The steps of an answer are any JSON, since a model wrote them.
#[derive(Serialize, Deserialize)]
pub struct Steps<S> {
    pub steps: Vec<S>,
}

/// The meta of an item about a test. One about a single program has that program's.
#[derive(Serialize)]
pub struct TestMeta<'a> {
    pub test: &'a str,
    pub source: &'a str,
}

/// A step as the prompt asks for it.
#[derive(Serialize)]
struct AnswerStep<'a> {
    event: StepKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<&'a str>,
    line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    locals: Option<InOrder<'a, Option<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a str>,
}

fn asked(step: &Step) -> AnswerStep<'_> {
    AnswerStep {
        event: step.event,
        function: matches!(step.event, StepKind::Call | StepKind::Resume).then_some(&step.function),
        line: step.line,
        locals: step.event.has_locals().then_some(InOrder(&step.changed)),
        value: step.value.as_deref(),
    }
}

/// One step of an answer, on one line.
pub fn written(step: &Step) -> String {
    serde_json::to_string(&asked(step)).unwrap_or_default()
}

pub fn answer(trace: &Trace) -> String {
    format!("{{\"steps\": [\n{}\n]}}", Vec::from_iter(trace.steps.iter().map(written)).join(",\n"))
}

pub fn truth(trace: &Trace) -> Value {
    json!(Steps { steps: Vec::from_iter(trace.steps.iter().map(asked)) })
}

pub fn trace(item: &Item) -> Result<Trace> {
    Trace::deserialize(&item.reference).context("its reference is damaged")
}

/// The values that every prompt has.
pub fn values(trace: &Trace) -> Value {
    let entry = trace.steps.first();
    json!({
        "entry": entry.map(|step| &step.function), "entry_line": entry.map(|step| step.line),
        "entry_path": entry.map(|step| &step.path),
        "most_steps": MOST_STEPS, "longest_value": LONGEST_VALUE, "asks_next": false,
    })
}

/// Refuses a trace in which nothing happens but the entry's own lines, with no variable.
pub fn worth_asking(trace: Trace) -> Result<Trace, Refusal> {
    let is_eventful = trace.steps.iter().any(|step| step.depth > 1 || !step.changed.is_empty());
    if is_eventful { Ok(trace) } else { Err(("has no variable, and calls no function that is shown", String::new())) }
}
