//! A single program's trace in words.

use crate::record::trace::{SCRIPT, Step, StepKind, Trace};
use crate::task::lesson::numbered;

/// A numbered sentence for each step, but for those of a function that is only there to make the call.
/// It is empty if no others are left.
pub fn told(trace: &Trace) -> String {
    let is_told = |step: &&Step| match step.function == SCRIPT {
        true => step.event != StepKind::Call,
        false => step.call > 0,
    };
    let steps = numbered(&Vec::from_iter(trace.steps.iter().filter(is_told).map(sentence)));
    if trace.is_complete || steps.is_empty() { steps } else { steps + "\n\nThe steps after these are left out." }
}

fn sentence(step: &Step) -> String {
    let Step { function, source, .. } = step;
    let change = |(name, value): &(String, Option<String>)| match value {
        Some(value) => format!("{name} = {value}"),
        None => format!("{name} is unbound"),
    };
    let changes = Vec::from_iter(step.changed.iter().map(change)).join(", ");
    let (value, source) = (step.value.as_deref().unwrap_or_default(), source.trim());
    let with = if changes.is_empty() { String::new() } else { format!(" with {changes}") };
    match step.event {
        StepKind::Call => format!("`{function}` starts{with}."),
        StepKind::Resume => format!("`{function}` goes on{with}."),
        StepKind::Line if changes.is_empty() => format!("The line `{source}` is reached."),
        StepKind::Line => format!("Now {changes}. The line `{source}` is reached."),
        StepKind::Return if function == SCRIPT => "The program ends.".into(),
        StepKind::Return => format!("`{function}` returns {value}."),
        StepKind::Yield => format!("`{function}` yields {value}."),
        StepKind::Exception => format!("`{source}` raises {value}."),
        StepKind::Escape if function == SCRIPT => format!("The program ends by the {value}."),
        StepKind::Escape => format!("The {value} leaves `{function}`."),
    }
}
