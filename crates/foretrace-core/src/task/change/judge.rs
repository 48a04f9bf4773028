//! Compares a prediction with an item's truth.

use serde_json::json;

use super::metrics::{self, RATIOS};
use super::prediction::{METHODS, RatioPrediction, read_failing};
use super::shapes::{self, COST, DIRECTION, Meta, Ratios, Truth};
use crate::record::Direction;
use crate::stats::{Pair, PredictionInterval, closeness, ndcg};
use crate::suite::Suite;
use crate::task::sources::PromptFiles;
use crate::task::{Judge, Unreadable, Verdict};

/// A patch of which a model says nothing is picked last.
const UNKNOWN_LOSS: f64 = 1e9;

type Observations = Vec<(&'static str, Pair)>;

pub fn judge(suite: &Suite) -> Judge<'_> {
    let mut sources = PromptFiles::new(suite);
    Box::new(move |item, responses| {
        let (truth, meta, _) = shapes::read(item)?;
        let responses = responses.iter().map(|response| response.ok_or(Unreadable::Unparsed));
        Ok(match &truth {
            Truth::Ratios(truth) => {
                let files = sources.files(&item.prompt)?;
                let verdict = |read: Result<RatioPrediction, Unreadable>| Verdict {
                    observations: of_ratios(truth, &meta, item.kind == COST, &read.clone().unwrap_or_default()),
                    prediction: read.map(|prediction| json!(prediction)),
                };
                responses.map(|text| verdict(text.and_then(|text| RatioPrediction::read(text, &files)))).collect()
            }
            Truth::Breakage { failing_tests } => {
                let verdict = |read: Result<Vec<String>, Unreadable>| Verdict {
                    observations: of_tests(failing_tests, &meta, read.as_deref().ok()),
                    prediction: read.map(|failing| json!({"failing_tests": failing})),
                };
                responses.map(|text| verdict(text.and_then(|text| read_failing(text, &meta.tests)))).collect()
            }
        })
    })
}

/// A ratio that is not given counts as 1, and an answer without an interval has claimed to be certain.
fn of_ratios(truth: &Ratios, meta: &Meta, is_of_patch: bool, prediction: &RatioPrediction) -> Observations {
    let mut observations = Observations::new();
    for ((ratio, measured), (point, interval)) in RATIOS.iter().zip(truth.scored()).zip(prediction.quantities()) {
        let Some(truth) = measured.map(f64::log10) else { continue };
        let predicted = point.unwrap_or(1.0).log10();
        let [low, high] = interval.map_or([predicted; 2], |ends| ends.map(f64::log10));
        let interval = PredictionInterval::new(low, high);
        observations.extend([
            (ratio.name, Pair { truth, predicted }),
            (ratio.closeness, Pair::share(closeness(predicted - truth))),
            (ratio.coverage, interval.coverage(truth)),
            (ratio.interval_score, interval.score(truth)),
        ]);
    }
    if is_of_patch && truth.is_scored(DIRECTION) {
        let said = prediction.time_ratio.map(Direction::of);
        let place = |direction: Option<Direction>| direction.map_or(3.0, |direction| f64::from(direction as u8));
        observations.extend([
            (metrics::DIRECTION, Pair { truth: place(Some(truth.direction)), predicted: place(said) }),
            (metrics::DIRECTION_ACCURACY, Pair::share(said == Some(truth.direction))),
        ]);
    }
    let change = |name: &String| truth.changed_methods.iter().find(|hot| hot.name == *name).map(|hot| hot.value.abs());
    let gains = prediction.changed_methods.iter().map(|name| change(name).unwrap_or(0.0));
    let grade = ndcg(gains, truth.changed_methods.iter().map(|hot| hot.value.abs()), METHODS);
    observations.extend(grade.map(|grade| (metrics::METHODS_NDCG, Pair::share(grade))));
    if meta.patch_by.is_some() {
        let forwards = |ratio: f64| if meta.reversed { -ratio.log10() } else { ratio.log10() };
        let loss =
            Pair { truth: forwards(truth.time_ratio), predicted: prediction.time_ratio.map_or(UNKNOWN_LOSS, forwards) };
        observations.push((metrics::PATCH_LOSS, loss));
    }
    observations
}

/// `said` is `None` if the response could not be read.
fn of_tests(failing: &[String], meta: &Meta, said: Option<&[String]>) -> Observations {
    let named = said.unwrap_or_default();
    let pair = |test: &String| (metrics::FAILURE, Pair::classes(failing.contains(test), named.contains(test)));
    let mut observations = Vec::from_iter(meta.tests.iter().map(pair));
    let (found, all) = (named.iter().filter(|test| failing.contains(test)).count(), failing.len() + named.len());
    let f1 = if all == 0 { f64::from(said.is_some()) } else { 2.0 * found as f64 / all as f64 };
    observations.push((metrics::BREAKS_F1, Pair::share(f1)));
    let loss = Pair { truth: failing.len() as f64, predicted: said.map_or(UNKNOWN_LOSS, |said| said.len() as f64) };
    observations.extend(meta.patch_by.as_ref().map(|_| (metrics::PATCH_LOSS, loss)));
    observations
}
