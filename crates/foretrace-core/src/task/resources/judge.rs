//! Compares a prediction with an item's truth.

use std::collections::HashMap;

use anyhow::Context;
use serde_json::Value;

use super::metrics::{self, QUANTITIES, Quantity, RANKINGS, RankingMetric};
use super::names;
use super::prediction::{NAMES, Prediction};
use super::shapes::{TestResult, Truth, is_workload};
use super::sources::PromptFiles;
use crate::record::{Hot, Outcome};
use crate::stats::{Pair, PredictionInterval, closeness, ndcg, overlap};
use crate::suite::Suite;
use crate::task::{Judge, Unreadable, Verdict};

/// How many of a list's names are ranked.
pub const DEPTH: usize = 5;

pub fn judge(suite: &Suite) -> Judge<'_> {
    let mut sources = PromptFiles::new(suite);
    Box::new(move |item, responses| {
        let files = sources.files(&item.prompt)?;
        // The rest of the reference is as large as the truth, and of no use here.
        let executed = |key: &str| item.reference[key].as_array().context("its reference is damaged");
        let (methods, lines) = (executed("executed_methods")?, executed("executed_lines")?);
        let (truth, is_workload) = (Truth::of(item)?.scored(), is_workload(item));
        let executed = [methods, methods, lines, lines];
        let tables = [0, 1, 2, 3].map(|at| Table::new(truth.tables()[at], executed[at], &RANKINGS[at]));
        let verdict = |response: &Option<&str>| {
            let read =
                response.ok_or(Unreadable::Unparsed).and_then(|text| Prediction::read(text, &files, is_workload));
            let observations = observe(&truth, is_workload, &tables, read.as_ref().unwrap_or(&Prediction::default()));
            Verdict { prediction: read.map(|prediction| serde_json::json!(prediction)), observations }
        };
        Ok(responses.iter().map(verdict).collect())
    })
}

fn observe(
    truth: &Truth,
    is_workload: bool,
    tables: &[Table; 4],
    prediction: &Prediction,
) -> Vec<(&'static str, Pair)> {
    let mut observations = truth.result.as_ref().map_or(Vec::new(), |result| of_result(result, prediction));
    for ((quantity, measured), predicted) in QUANTITIES.iter().zip(truth.quantities()).zip(prediction.quantities()) {
        let Some(measured) = measured else { continue };
        let [error, finer @ ..] = of_quantity(quantity, measured, predicted);
        observations.push(error);
        observations.extend(finer.into_iter().filter(|_| is_workload));
    }
    for (table, names) in tables.iter().zip(prediction.lists()) {
        observations.extend(table.observe(names));
    }
    let shares = &truth.method_shares;
    let measured = |name| shares.iter().find(|hot| hot.name == name).map_or(0.0, |hot| hot.value);
    let named = prediction.shares().map(|(name, share)| (share, measured(name)));
    let overlap = overlap(named, shares.iter().take(NAMES).map(|hot| hot.value).sum());
    observations.extend(overlap.map(|overlap| (metrics::OVERLAP, Pair::share(overlap))));
    observations
}

fn of_result(truth: &TestResult, prediction: &Prediction) -> Vec<(&'static str, Pair)> {
    let predicts_failure = prediction.outcome.is_some_and(Outcome::fails);
    let place = |outcome| match outcome {
        Some(Outcome::Passed) => 0.0,
        Some(Outcome::Failed) => 1.0,
        Some(_) => 2.0,
        None => 3.0,
    };
    let mut observations = vec![
        (metrics::FAILURE, Pair::classes(truth.outcome.fails(), predicts_failure)),
        (metrics::OUTCOME, Pair { truth: place(Some(truth.outcome)), predicted: place(prediction.outcome) }),
    ];
    if truth.outcome.fails() {
        if let Some(name) = truth.exception_type.as_deref().and_then(names::exception) {
            observations.push((metrics::EXCEPTION, Pair::share(prediction.exception_type == Some(name))));
        }
        if truth.failure_line.is_some() {
            observations.push((metrics::FAILURE_LINE, Pair::share(prediction.failure_line == truth.failure_line)));
        }
    }
    observations
}

/// The first is observed of a test too. An answer without an interval has claimed to be certain.
fn of_quantity(
    quantity: &Quantity,
    measured: f64,
    (point, interval): (Option<f64>, Option<[f64; 2]>),
) -> [(&'static str, Pair); 4] {
    let log = |value: f64| value.max(quantity.floor).log10();
    let (truth, predicted) = (log(measured), log(point.unwrap_or(quantity.floor)));
    let [low, high] = interval.map_or([predicted; 2], |ends| ends.map(log));
    let interval = PredictionInterval::new(low, high);
    [
        (quantity.name, Pair { truth, predicted }),
        (quantity.closeness, Pair::share(closeness(predicted - truth))),
        (quantity.coverage, interval.coverage(truth)),
        (quantity.interval_score, interval.score(truth)),
    ]
}

/// One measured ranking.
struct Table<'a> {
    /// Largest first.
    entries: &'a [Hot],
    values: HashMap<&'a str, f64>,
    /// Sorted names.
    executed: &'a [Value],
    metrics: &'a RankingMetric,
}

impl<'a> Table<'a> {
    fn new(entries: &'a [Hot], executed: &'a [Value], metrics: &'a RankingMetric) -> Self {
        Self { entries, values: entries.iter().map(|hot| (hot.name.as_str(), hot.value)).collect(), executed, metrics }
    }

    fn observe(&self, names: &[String]) -> Vec<(&'static str, Pair)> {
        let gains = || names.iter().map(|name| self.values.get(name.as_str()).copied().unwrap_or(0.0));
        let ideal = self.entries.iter().map(|hot| hot.value);
        let (Some(hottest), Some(ndcg)) = (self.entries.first(), ndcg(gains(), ideal, DEPTH)) else {
            return Vec::new();
        };
        let found = gains().take(DEPTH).any(|gain| gain >= hottest.value);
        let mut observations = vec![(self.metrics.recall, Pair::share(found)), (self.metrics.ndcg, Pair::share(ndcg))];
        if !names.is_empty() {
            let has_run = |name: &str| self.executed.binary_search_by_key(&Some(name), Value::as_str).is_ok();
            let ran = names.iter().filter(|name| self.values.contains_key(name.as_str()) || has_run(name));
            observations.push((self.metrics.executed, Pair::share(ran.count() as f64 / names.len() as f64)));
        }
        observations
    }
}
