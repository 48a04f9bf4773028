//! Reads a task's items one at a time, keeps only the numbers that its metrics need, and turns them into rows.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::reading::{ReadStatus, Reader, Reading};
use super::{FITS_ALL, Row, ScoredModel, ScoredTask};
use crate::stats::{Observation, Pair, Statistic};
use crate::suite::{ItemKey, Suite};
use crate::task::{Better, Metric, Task};

const UNREADABLE_RATE: &str = "unreadable_rate";
/// The parts of the unreadable rate, with their names, titles and meanings.
const STATUS_RATES: [(ReadStatus, &str, &str, &str); 4] = [
    (ReadStatus::Unparsed, "unparsed_rate", "Unparsed", "The response holds no answer that could be read."),
    (
        ReadStatus::Truncated,
        "truncated_rate",
        "Truncated",
        "The response reached the token limit, or ends in its reasoning.",
    ),
    (ReadStatus::Refused, "refused_rate", "Refused", "The model or its provider declined to answer."),
    (ReadStatus::ContextOverflow, "context_overflow_rate", "Context overflow", "The prompt is too long for the model."),
];

pub struct Tally {
    pub task: ScoredTask,
    /// By the model's id.
    pub models: HashMap<i64, ModelTally>,
    /// The items that overflowed some model's context.
    overflowed: HashSet<u32>,
}

#[derive(Default)]
pub struct ModelTally {
    pub answered: usize,
    pub provider_errors: usize,
    last_item: Option<u32>,
    observations: HashMap<&'static str, Vec<Observation>>,
}

impl Tally {
    /// `keys` are sorted by group.
    pub fn of(suite: &Suite, reader: &mut Reader, task: &Task, keys: &[ItemKey]) -> Result<Self> {
        let groups: Vec<&[ItemKey]> = keys.chunk_by(|a, b| a.group == b.group).collect();
        let numbered = groups.iter().zip(0..).flat_map(|(keys, group)| keys.iter().map(move |key| (group, key)));
        let mut models = HashMap::<i64, ModelTally>::new();
        let mut overflowed = HashSet::new();
        for ((group, key), item) in numbered.zip(0..) {
            let stored = suite.answers(&key.prompt_digest)?;
            let answers: Vec<_> = stored.iter().map(|(_, _, answer)| answer).collect();
            for ((model, ..), reading) in stored.iter().zip(reader.read(&suite.item(&key.id)?, &answers)?) {
                if reading.status == ReadStatus::ContextOverflow {
                    overflowed.insert(item);
                }
                models.entry(*model).or_default().add(group, item, reading);
            }
        }
        let task =
            ScoredTask { name: task.name.into(), items: keys.len(), groups: groups.len(), metrics: metrics(task) };
        Ok(Self { task, models, overflowed })
    }

    pub fn rows(&self, models: &[ScoredModel]) -> Vec<Row> {
        let mut rows = self.rows_without(&HashSet::new(), None, models);
        if (1..self.task.items).contains(&self.overflowed.len()) {
            rows.extend(self.rows_without(&self.overflowed, Some(FITS_ALL), models));
        }
        rows
    }

    fn rows_without(&self, left_out: &HashSet<u32>, slice: Option<&str>, models: &[ScoredModel]) -> Vec<Row> {
        let mut rows = Vec::new();
        for model in models {
            let Some(tally) = self.models.get(&model.id).filter(|tally| tally.answered > 0) else { continue };
            for metric in &self.task.metrics {
                let all = tally.observations.get(metric.observes).into_iter().flatten();
                let kept: Vec<Observation> = all.filter(|o| !left_out.contains(&o.item)).copied().collect();
                let estimate = metric.statistic.estimate(&kept);
                rows.push(Row {
                    model: model.name.clone(),
                    task: self.task.name.clone(),
                    metric: metric.name.clone(),
                    value: estimate.value,
                    low: estimate.interval.map(|(low, _)| low),
                    high: estimate.interval.map(|(_, high)| high),
                    n: estimate.items,
                    slice: slice.map(String::from),
                });
            }
        }
        rows
    }
}

impl ModelTally {
    fn add(&mut self, group: u32, item: u32, Reading { status, observations, .. }: Reading) {
        if status == ReadStatus::ProviderError {
            self.provider_errors += 1;
            return;
        }
        if self.last_item.replace(item) != Some(item) {
            self.answered += 1;
        }
        let statuses = STATUS_RATES.map(|(counted, name, ..)| (name, Pair::share(status == counted)));
        let unreadable = (UNREADABLE_RATE, Pair::share(status != ReadStatus::Answered));
        for (name, pair) in observations.into_iter().chain(statuses).chain([unreadable]) {
            self.observations.entry(name).or_default().push(Observation { group, item, pair });
        }
    }
}

fn metrics(task: &Task) -> Vec<Metric> {
    let rate = |name, title, about| {
        Metric::new(name, title, Statistic::Rate, name).about(about).family("Unreadable").better(Better::Lower)
    };
    let mut metrics = (task.metrics)();
    let about = "The share of answers that are unparsed, truncated, refused or overflowed. They are scored as empty.";
    metrics.push(rate(UNREADABLE_RATE, "Unreadable", about).headline());
    metrics.extend(STATUS_RATES.map(|(_, name, title, about)| rate(name, title, about)));
    metrics
}
