//! Answers one question of the user's.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::answer::Unanswered;
use super::engine::{Limits, QuestionEngine, Trials};
use super::question::{Asked, Question, Target};
use crate::error::{failure, usage};
use crate::event::{Event, Notify};
use crate::record::journal::Observer;
use crate::record::{Edits, Lab, Place, file_of};

const LIMITS: Limits = Limits { most_events: 2_000_000, longest_value: 100_000, room: [u32::MAX; 2] };

#[derive(Serialize)]
pub struct QueryReply {
    pub answer: Value,
    /// How long the test's own call took in each observed run.
    pub observed_ms: Vec<f64>,
}

/// The question's tests may be any selectors, and its details are complete.
pub fn query(lab: &Lab, mut question: Question, notify: Notify) -> Result<QueryReply> {
    lab.language().facts().require_task(super::TASK.name)?;
    let target = Target::named(lab, &question.function)?;
    let mut observer = Observer::new(lab);
    Asked { question: question.clone(), target: target.clone(), has_steps: false }.check()?;
    notify(Event::Step("Listing the tests".into()));
    let found = lab.discover(observer.usual_worker(), &question.tests)?;
    if let Some((name, ending)) = found.unimportable.first() {
        let hint = lab.language().advice(&[&ending.describe()]);
        return Err(failure(format!("{name} cannot be imported: {}", ending.summary()), hint));
    }
    if let [first, _, ..] = &found.tests[..]
        && !question.kind.spans_tests()
    {
        let message =
            format!("--kind {} is about one test, and --test names {}", question.kind.name(), found.tests.len());
        return Err(usage(message, format!("Name one, such as {first}.")));
    }
    notify(Event::Step("Observing".into()));
    let mut engine = QuestionEngine { observer: &mut observer, edits: &Edits::default(), limits: LIMITS };
    let mut trials = Trials::new();
    for test in &found.tests {
        match engine.trial(test.into(), None)? {
            Ok(trial) => _ = trials.insert(test.clone(), trial),
            Err(("skipped", _)) if found.tests.len() > 1 => notify(Event::Warning(format!("{test} is skipped"))),
            Err((reason, detail)) => {
                let message = format!("{test} does not run to its end: {reason}. {detail}");
                return Err(failure(message.trim_end_matches(". "), "Name another test."));
            }
        }
    }
    question.tests = trials.keys().cloned().collect();
    let asked = Asked { question, target, has_steps: false };
    match engine.answers(std::slice::from_ref(&asked), &trials)?.remove(0).0 {
        Ok(answer) => Ok(QueryReply { answer, observed_ms: observer.windows_ms }),
        Err(Unanswered { message, hint, .. }) if hint.is_empty() => {
            Err(failure(message, nearest_called(&asked, &trials)))
        }
        Err(Unanswered { message, hint, .. }) => Err(failure(message, hint)),
    }
}

fn nearest_called(asked: &Asked, trials: &Trials) -> String {
    let ran = trials.iter().filter_map(|(test, trial)| Some((test, trial.lines.as_ref().ok()?)));
    let places = ran.flat_map(|(test, lines)| lines.ran.iter().filter(move |place| place.path != file_of(test)));
    let called: BTreeSet<String> =
        places.filter(|place| !place.method.ends_with('>')).map(Place::method_name).collect();
    match called.iter().min_by_key(|name| strsim::levenshtein(name, &asked.target.name)) {
        Some(nearest) => {
            format!("Only the test's own call counts, without its fixtures. The nearest that runs is {nearest}.")
        }
        None => "Only the test's own call counts, without its fixtures. Name another test.".into(),
    }
}
