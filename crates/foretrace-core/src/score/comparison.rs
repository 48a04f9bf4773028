//! Two models, metric by metric, on the items that both answered.

use std::collections::HashSet;

use serde::Serialize;

use super::reward::REWARD;
use super::{ScoredModel, ScoredTask, Scores, Settling};
use crate::stats::{ALPHA, Paired, adjusted};
use crate::task::{Better, Metric};

/// How the second model stands against the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Better,
    Worse,
    /// Chance could explain the difference, or it does not say which is better.
    Unclear,
}

#[derive(Debug, Serialize)]
pub struct ModelComparison<'a> {
    pub a: &'a str,
    pub b: &'a str,
    pub rows: Vec<Compared<'a>>,
}

#[derive(Debug, Serialize)]
pub struct Compared<'a> {
    pub task: &'a str,
    #[serde(serialize_with = "by_name")]
    pub metric: &'a Metric,
    /// Whether that is the task's main metric.
    #[serde(skip)]
    pub is_main: bool,
    pub a: f64,
    pub b: f64,
    /// `b` minus `a`, and the ends of its 95% interval.
    pub difference: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub n: usize,
    pub groups: usize,
    /// Whether those are whole repositories.
    pub over_repositories: bool,
    pub p: f64,
    /// Allowing for all of the comparison's rows. The standing follows from this one.
    pub p_adjusted: f64,
    pub standing: Standing,
    /// Set where the standing is unclear, and the models may differ by more than the margin.
    #[serde(flatten)]
    pub settling: Option<Settling>,
}

fn by_name<S: serde::Serializer>(metric: &&Metric, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&metric.name)
}

impl Standing {
    pub fn of(better: Better, [a, b]: [f64; 2], p: f64) -> Self {
        let straddles = matches!(better, Better::CloserTo(best) if (a - best) * (b - best) < 0.0);
        match better.loss(b) < better.loss(a) {
            _ if p >= ALPHA || straddles => Self::Unclear,
            true => Self::Better,
            false => Self::Worse,
        }
    }
}

impl ModelComparison<'_> {
    /// The rows in which the second model looks worse, and whose groups are too few for any result to be significant.
    pub fn untestable(&self) -> impl Iterator<Item = &Compared<'_>> {
        self.rows.iter().filter(|row| {
            let least_p = 2.0 * 0.5f64.powf(row.groups as f64) * self.rows.len() as f64;
            let looks_worse = row.metric.better.loss(row.b) > row.metric.better.loss(row.a);
            row.standing == Standing::Unclear && least_p >= ALPHA && looks_worse
        })
    }
}

impl Scores {
    /// None if they share no item on which the metric is defined.
    pub fn paired(&self, task: &ScoredTask, metric: &Metric, models: [&ScoredModel; 2]) -> Option<Paired> {
        let tally = self.tally(task)?;
        let [a, b] = models.map(|model| tally.observed(model, metric));
        tally.compare(metric.statistic, &a, &b)
    }

    /// The same on the items of one section, which `slice` names.
    pub fn paired_in(
        &self,
        task: &ScoredTask,
        metric: &Metric,
        slice: Option<&str>,
        models: [&ScoredModel; 2],
    ) -> Option<Paired> {
        let Some(section) = task.sections.iter().find(|section| section.slice.as_deref() == slice) else {
            return self.paired(task, metric, models);
        };
        let tally = self.tally(task)?;
        let [a, b] = models.map(|model| tally.observed_in(model, metric, section));
        tally.compare(metric.statistic, &a, &b)
    }

    /// The numbers of the task's items that a model answered.
    pub fn answered(&self, task: &ScoredTask, model: &ScoredModel) -> HashSet<u32> {
        self.observations(task, model, REWARD).iter().map(|answer| answer.item).collect()
    }

    /// The number of the task's items that the first model answered and the second did not.
    pub fn only_first_answered(&self, task: &ScoredTask, models: [&ScoredModel; 2]) -> usize {
        let [first, second] = models.map(|model| self.answered(task, model));
        first.difference(&second).count()
    }

    pub fn compare<'a>(
        &'a self,
        models @ [a, b]: [&'a ScoredModel; 2],
        margin: f64,
        is_wanted: impl Fn(&ScoredTask, &Metric) -> bool,
    ) -> ModelComparison<'a> {
        let all = self.tasks.iter().flat_map(|task| task.metrics.iter().map(move |metric| (task, metric)));
        let wanted = all.filter(|(task, metric)| is_wanted(task, metric));
        let found: Vec<_> =
            wanted.filter_map(|(t, metric)| Some((t, metric, self.paired(t, metric, models)?))).collect();
        let adjusted = adjusted(&Vec::from_iter(found.iter().map(|(.., paired)| paired.p)));
        let tests = found.len();
        let rows = found.into_iter().zip(adjusted).map(|((task, metric, paired), p_adjusted)| Compared {
            task: &task.name,
            metric,
            is_main: metric.name == task.main_metric,
            a: paired.values[0],
            b: paired.values[1],
            difference: paired.difference(),
            low: paired.interval.map(|(low, _)| low),
            high: paired.interval.map(|(_, high)| high),
            n: paired.items,
            groups: paired.groups,
            over_repositories: paired.over_repositories,
            p: paired.p,
            p_adjusted,
            standing: Standing::of(metric.better, paired.values, p_adjusted),
            settling: self.settling(task, models, &paired, (margin, tests)).filter(|_| p_adjusted >= ALPHA),
        });
        ModelComparison { a: &a.name, b: &b.name, rows: rows.collect() }
    }
}
