//! The right answer, with an account of it.

use anyhow::Result;
use serde::Serialize;

use super::prediction::{FailingAnswer, METHODS, RatioPrediction};
use super::shapes::{self, MEMORY_RATIO, Ratios, Truth};
use crate::suite::Suite;
use crate::task::lesson::{Lesson, Teacher, numbered, one_by_one};

#[derive(Serialize)]
struct Answer<'a, T> {
    reasoning: &'a str,
    #[serde(flatten)]
    prediction: &'a T,
}

pub fn teacher(_: &Suite) -> Teacher<'_> {
    one_by_one(|item| {
        let (truth, meta, reference) = shapes::read(item)?;
        match truth {
            Truth::Ratios(ratios) => lesson(&RatioPrediction::measured(&ratios, [1.0; 2]), &steps(&ratios)),
            Truth::Breakage { failing_tests } => {
                let turned = meta.tests.iter().filter_map(|test| {
                    let (before, after) = (reference.failing_before.contains(test), failing_tests.contains(test));
                    (before != after).then(|| format!("{test} now {}.", if after { "fails" } else { "passes" }))
                });
                let steps = Vec::from_iter(turned.chain(["Any other test ends as it did before.".to_owned()]));
                lesson(&FailingAnswer::new(&failing_tests, &meta.tests), &steps)
            }
        }
    })
}

fn lesson(prediction: &impl Serialize, steps: &[String]) -> Result<Lesson> {
    let with = |reasoning: &str| serde_json::to_string_pretty(&Answer { reasoning, prediction });
    Ok(Lesson { answer: with("")?, explained: Some(with(&numbered(steps))?), withheld: None })
}

fn steps(ratios: &Ratios) -> Vec<String> {
    let [first, second] = ratios.wall_ms;
    let mut steps = vec![format!("The workload takes {first:.1} ms the first time.")];
    steps.extend(ratios.changed_methods.iter().take(METHODS).map(|hot| {
        let how = if hot.value > 0.0 { "more" } else { "less" };
        format!("The lines of {} then take {:.1} ms {how}.", hot.name, hot.value.abs())
    }));
    steps.push(format!("So it takes {second:.1} ms the second time."));
    if let ([Some(first), Some(second)], true) = (ratios.peak_bytes, ratios.is_scored(MEMORY_RATIO)) {
        steps.push(format!("Its peak of memory goes from {first} to {second} bytes."));
    }
    steps
}
