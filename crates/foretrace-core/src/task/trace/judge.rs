//! Reads a predicted trace, and finds how far it is right.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::shapes::{self, Steps};
use crate::language::python::syntax::repr::with_classes_quoted;
use crate::record::trace::{Locals, MOST_STEPS, Step, StepKind, Trace};
use crate::stats::{Pair, Statistic};
use crate::suite::{Item, Suite};
use crate::task::{Judge, Metric, Slice, Unreadable, Verdict, compare, reader};

pub const ACCURACY: &str = "accuracy";
const PARTIAL: &str = "partial";
const PATH: &str = "path";

pub fn metrics() -> Vec<Metric> {
    let all = [
        Metric::new(ACCURACY, "Accuracy", Statistic::Rate, ACCURACY)
            .about("The share of traces in which every step is right.")
            .headline(),
        Metric::new(PARTIAL, "Partial", Statistic::Mean, PARTIAL)
            .about("The steps before the first wrong one, over the length of the longer trace.")
            .headline(),
        Metric::new(PATH, "Path", Statistic::Mean, PATH).about("The same, where only events and lines count."),
    ];
    all.map(|metric| metric.family("Traces").sliced()).into()
}

pub fn slices(item: &Item) -> Vec<Slice> {
    let steps = Steps::<IgnoredAny>::deserialize(&item.truth).ok().map(|truth| truth.steps.len());
    Vec::from_iter(steps.map(|steps| Slice::of_count("complexity", steps, &[10, 30, 100], "steps")))
}

pub fn judge(_: &Suite) -> Judge<'_> {
    Box::new(|item, responses| {
        let trace = shapes::trace(item)?;
        let verdict = |response: &Option<&str>| {
            let read = response
                .ok_or(Unreadable::Unparsed)
                .and_then(|text| {
                    reader::last_answer(text, &["steps"], |fields| fields.get("steps")?.as_array().cloned())
                })
                .map(|steps| Vec::from_iter(steps.into_iter().take(MOST_STEPS)));
            let steps = read.as_deref().unwrap_or_default();
            let (right, longer) = (right_steps(&trace, steps), steps.len().max(trace.steps.len()).max(1));
            let on_path = trace.steps.iter().zip(steps).take_while(|(step, said)| is_in_place(step, said)).count();
            let observations = vec![
                (ACCURACY, Pair::share(right == longer)),
                (PARTIAL, Pair::share(right as f64 / longer as f64)),
                (PATH, Pair::share(on_path as f64 / longer as f64)),
            ];
            Verdict { prediction: read.map(|steps| json!(Steps { steps })), observations }
        };
        Ok(responses.iter().map(verdict).collect())
    })
}

/// How many steps come before the first wrong one.
pub fn right_steps(trace: &Trace, said: &[Value]) -> usize {
    let pairs = trace.states().zip(said);
    pairs.take_while(|((step, locals), said)| is_in_place(step, said) && has_values(step, locals, said)).count()
}

fn is_in_place(step: &Step, said: &Value) -> bool {
    let bare = |name: &'_ str| name.rsplit('.').next().map(str::to_owned);
    StepKind::deserialize(&said["event"]).ok() == Some(step.event)
        && said["line"] == step.line
        && said["function"].as_str().is_none_or(|function| bare(function) == bare(&step.function))
}

/// A variable that has not changed may be given too, with the value that it still has.
fn has_values(step: &Step, locals: &Locals, said: &Value) -> bool {
    if let Some(value) = &step.value {
        return is_same(value, &said["value"]);
    }
    let is_true = |(name, said): (&String, &Value)| match locals.iter().find(|(known, _)| known == name) {
        Some((_, value)) => is_same(value, said),
        None => said.is_null(),
    };
    step.changed.iter().all(|(name, _)| said["locals"].get(name).is_some())
        && said["locals"].as_object().into_iter().flatten().all(is_true)
}

/// A null says that a variable is not bound, so it is no value.
fn is_same(truth: &str, said: &Value) -> bool {
    let read = |text: &str| compare::read_observed(&with_classes_quoted(text));
    let value = || said.as_str().and_then(read).unwrap_or_else(|| compare::read_json(said));
    said.as_str().is_some_and(|said| said.trim() == truth)
        || (!said.is_null() && read(truth).is_some_and(|truth| compare::same_value(&truth, &value())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_agree_by_value_and_type_and_placeholders_by_class() {
        for (truth, said, agrees) in [
            ("{'a': [1, <Card>]}", json!("{\"a\":[1,<Card>]}"), true),
            ("Card(rank=3, owner=<Lock>)", json!("Card(owner=<Lock>, rank=3)"), true),
            ("Card(rank=3)", json!("<Card>"), false),
            ("3", json!(3), true),
            ("3", json!("3.0"), false),
            ("[0.30000000000000004, True]", json!([0.3, true]), true),
            ("<Card>", json!("'<Card>'"), false),
            ("[<Card>]", json!("[<Cash>]"), false),
            ("{<Card>, <Card>}", json!("{<Card>}"), false),
            ("'a <b> c'", json!("\"a <b> c\""), true),
            ("'a b'", json!("'ab'"), false),
            ("None", Value::Null, false),
        ] {
            assert_eq!(is_same(truth, &said), agrees, "{truth} {said}");
        }
    }
}
