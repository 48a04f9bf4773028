//! From stored answers to scores.

mod baselines;
mod batch;
mod classes;
mod comparison;
mod completeness;
mod correlation;
mod grader;
mod horizon;
mod names;
mod reading;
mod repositories;
mod reward;
mod room;
mod settling;
mod studies;
mod tally;
mod twins;
mod usage;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

pub use baselines::{BASELINES, answer_baselines};
pub use classes::{REPOSITORY, slices_of};
pub use comparison::{Compared, ModelComparison, Standing};
pub use completeness::{check_answered, check_complete};
pub use correlation::LEAST_MODELS;
pub use grader::{Graded, Grader};
pub use horizon::{HORIZON, Horizon, RungScore};
pub use reading::{ReadStatus, Reader};
pub use repositories::{LEAST_REPOSITORIES, RepositoryNames};
pub use reward::{Reward, Rubric};
pub use room::{Gap, LEAST_ROOM, ModelRoom, ModelValue, Room, has_room};
pub use settling::{Look, Settling, USUAL_MARGIN, look};
use tally::Tally;
pub use tally::UNREADABLE_RATE;
pub use twins::{DROP, TWINS};
pub use usage::Usage;

use crate::stats::Observation;
use crate::suite::{ItemKey, MeasuredOn, Suite};
use crate::task::scoring::Scoring;
use crate::task::{self, Metric, Task};

/// The slice of the items that overflowed no model's context. It has rows only if some item did.
pub const FITS_ALL: &str = "fits_all";
/// The slices of a model that has a harness report: the items of the instances that it fixed, those of the ones that it
/// did not, and the first value minus the second.
pub const RESOLVED: &str = "resolved";
pub const UNRESOLVED: &str = "unresolved";
pub const DIFFERENCE: &str = "resolved_minus_unresolved";

#[derive(Serialize)]
pub struct Scores {
    /// Task by task, with those about all items first. A model has none for a task of which it answered nothing.
    pub rows: Vec<Row>,
    /// In the order in which they were first asked, and then the baselines.
    pub models: Vec<ScoredModel>,
    pub tasks: Vec<ScoredTask>,
    pub room: Vec<Room>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub horizons: Vec<Horizon>,
    /// Each `--preset` that chose items.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub presets: BTreeSet<String>,
    #[serde(flatten, serialize_with = "studies::by_key")]
    pub studies: studies::Studies,
    /// As `Suite::machines` gives them.
    #[serde(skip)]
    pub machines: Vec<(String, MeasuredOn, usize)>,
    #[serde(skip)]
    pub names: RepositoryNames,
    /// The repositories that comparisons are confined to.
    #[serde(skip)]
    chosen: Option<BTreeSet<String>>,
    #[serde(skip)]
    tallies: Vec<Tally>,
}

/// One metric of one model. What is undefined is `None`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    /// A `ScoredModel::name`.
    pub model: String,
    pub task: String,
    pub metric: String,
    pub value: Option<f64>,
    /// The ends of the 95% interval.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The number of items behind the value.
    pub n: usize,
    /// Set when the row is about a part of the items.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slice: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ScoredModel {
    /// The `StoredModel::id`, which `Suite::answers` gives with each answer.
    #[serde(skip)]
    pub id: i64,
    /// The model's name, with whatever tells it from another of that name. No two are equal.
    pub name: String,
    pub baseline: bool,
    /// Items with an answer that was scored.
    pub answered: usize,
    /// The other items, which the model's scores leave out.
    pub unanswered: usize,
    /// Requests that failed and have not been repeated with success.
    pub provider_errors: usize,
    /// Set if a server counted tokens for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Whether it is a program of the user's, which nothing keeps from running code.
    #[serde(skip)]
    pub is_command: bool,
    /// Set if a harness report was imported for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instances: Option<Instances>,
    /// That report: whether it resolved each instance, by id.
    #[serde(skip)]
    resolved: BTreeMap<String, bool>,
}

/// How many of the suite's instances a model resolved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Instances {
    pub resolved: usize,
    pub unresolved: usize,
    /// Those that its report does not cover. They are in neither slice.
    pub unreported: usize,
}

impl Instances {
    pub fn count<'a>(ids: impl IntoIterator<Item = &'a String>, resolved: &BTreeMap<String, bool>) -> Self {
        let verdicts: Vec<_> = ids.into_iter().map(|id| resolved.get(id).copied()).collect();
        let count = |wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count();
        Self { resolved: count(Some(true)), unresolved: count(Some(false)), unreported: count(None) }
    }
}

#[derive(Clone, Serialize)]
pub struct ScoredTask {
    pub name: String,
    pub items: usize,
    pub groups: usize,
    /// Set if they are enough for intervals to count them in place of groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repositories: Option<usize>,
    /// The task's own, then the rates of the statuses, and then tokens and cost where a model has them.
    pub metrics: Vec<Metric>,
    /// The name of the metric that sums the task up.
    pub main_metric: String,
    /// One for each kind of item that has a table of its own, or one for all items.
    pub sections: Vec<ScoredSection>,
    /// The slices, each as `dimension:name`, in which its sliced metrics have rows.
    #[serde(skip)]
    pub slices: Vec<String>,
    #[serde(skip)]
    pub scoring: Scoring,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ScoredSection {
    /// What one of its items is called.
    #[serde(skip)]
    pub noun: &'static str,
    /// None if it holds all of the task's items.
    pub slice: Option<String>,
    pub items: usize,
    pub groups: usize,
    /// The names of its headline metrics.
    pub headlines: Vec<String>,
}

impl ScoredTask {
    /// The main metric, and then the section's other headlines.
    pub fn leading(&self, section: &ScoredSection) -> Vec<&Metric> {
        let is_other = |metric: &&Metric| metric.name != self.main_metric && section.headlines.contains(&metric.name);
        self.main().into_iter().chain(self.metrics.iter().filter(is_other)).collect()
    }

    /// Those of its slices that are repositories. There are none where it has only one.
    pub fn repository_slices(&self) -> impl Iterator<Item = &str> {
        self.slices.iter().map(String::as_str).filter(|slice| slice.starts_with(REPOSITORY))
    }

    pub fn main(&self) -> Option<&Metric> {
        self.metrics.iter().find(|metric| metric.name == self.main_metric)
    }
}

impl Scores {
    /// All that a model's answers gave under one of the names that `Metric::observes` uses.
    pub fn observations(&self, task: &ScoredTask, model: &ScoredModel, name: &str) -> &[Observation] {
        self.tally(task).map_or(&[], |tally| tally.observations(model, name))
    }

    fn tally(&self, task: &ScoredTask) -> Option<&Tally> {
        self.tallies.iter().find(|tally| tally.task.name == task.name)
    }

    /// A `slice` of `None` asks for the row about all items.
    pub fn row(&self, model: &str, task: &str, metric: &str, slice: Option<&str>) -> Option<&Row> {
        self.rows
            .iter()
            .find(|row| row.metric == metric && row.model == model && row.task == task && row.slice.as_deref() == slice)
    }
}

/// Scores every stored answer to the suite's items, after bringing the baselines' answers up to date.
pub fn score(suite: &Suite) -> Result<Scores> {
    score_named(suite, str::to_owned)
}

/// The same, without the user's folders in the models' names.
pub fn score_for_others(suite: &Suite) -> Result<Scores> {
    score_named(suite, |name| crate::suite::without_folders(name, &[]))
}

fn score_named(suite: &Suite, shown: fn(&str) -> String) -> Result<Scores> {
    answer_baselines(suite)?;
    let (mut reader, names) = (Reader::new(suite), RepositoryNames::of(&suite.builds()?));
    let (mut tallies, mut tallied) = (Vec::new(), Vec::new());
    for (task, keys) in items_by_task(suite)? {
        tallies.push(Tally::of(suite, &mut reader, task, &keys, &names)?);
        tallied.push(keys);
    }
    let models = names::scored_models(suite, &tallies, shown)?;
    let rows = tallies.iter().flat_map(|tally| tally.rows(&models)).collect();
    let presets = suite.builds()?.into_iter().filter_map(|build| build.preset).collect();
    let tasks = tallies.iter().map(|tally| tally.task.clone()).collect();
    let studies = studies::run(suite, &tallies, &tallied, &models)?;
    let (room, horizons, machines) = (Vec::new(), Vec::new(), suite.machines()?);
    let scores =
        Scores { rows, models, tasks, room, horizons, presets, studies, machines, names, chosen: None, tallies };
    Ok(Scores { room: scores.measure_room(), horizons: scores.fit_horizons(), ..scores })
}

/// Each task's items, sorted by group and id so that no score depends on the order in which they were built.
fn items_by_task(suite: &Suite) -> Result<Vec<(&'static Task, Vec<ItemKey>)>> {
    let mut keys = suite.require_items()?.item_keys()?;
    keys.sort_by(|a, b| (&a.group, &a.id).cmp(&(&b.group, &b.id)));
    let mut by_task = BTreeMap::<String, Vec<ItemKey>>::new();
    for key in keys {
        by_task.entry(key.task.clone()).or_default().push(key);
    }
    by_task.into_iter().map(|(name, keys)| Ok((task::named(&name)?, keys))).collect()
}

#[cfg(test)]
pub mod tests;
