//! One number from 0 to 1 for one answer, from the same observations as the metrics.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::reading::{AnswerReading, ReadStatus};
use crate::stats::{Pair, Statistic};
use crate::task::{Better, Metric, Task};

pub const REWARD: &str = "reward";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Reward {
    /// The weighted mean of the parts.
    pub reward: f64,
    /// Each from 0 to 1. A part for which the item has no label is missing.
    pub parts: BTreeMap<&'static str, f64>,
}

/// How a task's observations are graded and weighed.
pub struct Rubric {
    /// The metrics whose observations are graded, each with its weight.
    parts: Vec<(Metric, f64)>,
    /// Whether the task weighs parts of its own choice, because no one metric sums it up.
    pub is_composite: bool,
}

impl Rubric {
    pub fn of(task: &Task) -> Self {
        let metrics = (task.metrics)();
        let has_weights = metrics.iter().any(|metric| metric.weight.is_some());
        let mut parts: Vec<(Metric, f64)> = Vec::new();
        for metric in metrics.into_iter().filter(|metric| metric.statistic.grade(Pair::share(true)).is_some()) {
            let is_usual = !has_weights && metric.headline && metric.better == Better::Higher;
            let is_new = !parts.iter().any(|(part, _)| part.observes == metric.observes);
            let weight = metric.weight.or(is_usual.then_some(1.0)).filter(|_| is_new);
            parts.extend(weight.map(|weight| (metric, weight)));
        }
        Self { is_composite: has_weights && parts.len() > 1, parts }
    }

    /// An answer that cannot be read earns nothing, even where saying nothing would have been right.
    pub fn reward(&self, reading: &AnswerReading) -> Reward {
        let (mut parts, mut sum, mut weights) = (BTreeMap::new(), 0.0, 0.0);
        let observed = |metric: &Metric| reading.judged().observation(metric.observes);
        let replaced = Vec::from_iter(self.parts.iter().filter_map(|(part, _)| observed(part).and(part.replaces)));
        for (metric, weight) in self.parts.iter().filter(|(part, _)| !replaced.contains(&part.observes)) {
            let Some(grade) = observed(metric).and_then(|pair| metric.statistic.grade(pair)) else { continue };
            let grade = if reading.status == ReadStatus::Answered { grade } else { 0.0 };
            parts.insert(metric.observes, grade);
            (sum, weights) = (sum + weight * grade, weights + weight);
        }
        Reward { reward: if weights > 0.0 { sum / weights } else { 0.0 }, parts }
    }

    /// `graded` names the parts that some answer in the suite has.
    pub fn metric(&self, graded: &HashSet<&str>) -> Metric {
        let weighted = |(Metric { observes: name, .. }, weight): &(Metric, f64)| {
            if self.is_composite { format!("{name} ×{weight}") } else { (*name).to_owned() }
        };
        let parts = self.parts.iter().filter(|(part, _)| graded.contains(part.observes));
        let parts = parts.map(weighted).collect::<Vec<_>>().join(", ");
        let about = format!("Each answer's grade from 0 to 1, as `foretrace judge` gives it: the mean of {parts}.");
        let metric = Metric::new(REWARD, "Overall reward", Statistic::Mean, REWARD).about(about).family("Overall");
        Metric { sliced: self.is_composite, ..metric }
    }
}
