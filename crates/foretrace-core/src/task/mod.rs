//! Tasks: families of items, each with its way to build them, read answers and judge them.

mod building;
pub(crate) mod candidate;
pub mod change;
pub mod compare;
mod context;
pub mod exporting;
mod fairness;
mod fields;
mod inputs;
mod layout;
pub mod lesson;
mod metric;
mod names;
pub mod options;
pub(crate) mod order;
mod peers;
pub mod programs;
pub mod prompting;
pub mod reader;
pub mod resources;
pub mod runtime;
pub mod scoring;
pub(crate) mod selector;
mod shard;
mod shared_meta;
mod sources;
mod strata;
pub mod trace;
pub(crate) mod turns;
pub mod twins;
mod variety;
pub mod view;

use anyhow::Result;
use serde_json::Value;

pub use building::{Allowance, Builder, Candidates, Material, OpenPrograms, Preset, Request};
pub use candidate::{BuiltItem, CandidateResult, ItemSet};
pub use metric::{Better, Metric};
pub use selector::Summary;
pub use shard::{MOST_SHARDS, Shard};
pub use shared_meta::SharedMeta;

use crate::error::usage;
use crate::event::Notify;
use crate::stats::Pair;
use crate::suite::{Item, ItemKey, Suite};

/// Every task. A new one is a folder beside `resources` and an entry here.
pub const TASKS: &[Task] = &[
    resources::TASK,
    runtime::TASK,
    programs::OUTPUT,
    programs::INPUT,
    programs::SPEC,
    programs::SIMPLIFY,
    programs::REPAIR,
    trace::TASK,
    change::TASK,
];

pub struct Task {
    pub name: &'static str,
    pub accepts: options::Accepts,
    /// Runs the code, and stores the items that it gives.
    pub build: fn(Material, &Request, Notify) -> Result<Summary>,
    /// Makes a judge, which may cache what the suite's items share.
    pub judge: fn(&Suite) -> Judge<'_>,
    /// In the order in which they are shown.
    pub metrics: fn() -> Vec<Metric>,
    /// The slices that an item is in, besides those of its kind, difficulty and repository.
    pub slices: fn(&Item) -> Vec<Slice>,
    pub scoring: scoring::Scoring,
    pub view: view::View,
    pub exporting: exporting::Exporting,
    pub prompting: prompting::Prompting,
    /// Makes the baselines for these items, which are all that the task has in the suite.
    pub baselines: for<'a> fn(&'a Suite, &[ItemKey]) -> Result<Baselines<'a>>,
    /// Goes up whenever a baseline would respond differently, so that stored responses are replaced.
    pub baselines_version: u32,
    /// Makes what writes right responses, for training.
    pub teacher: fn(&Suite) -> lesson::Teacher<'_>,
}

/// Gives a verdict for each response to one item. `None` stands for a request that gave nothing to read.
pub type Judge<'a> = Box<dyn FnMut(&Item, &[Option<&str>]) -> Result<Vec<Verdict>> + 'a>;

/// Gives the response to an item of each baseline that the task has.
pub type Baselines<'a> = Box<dyn FnMut(&Item) -> Result<Vec<(Baseline, String)>> + 'a>;

/// A part of a task's items, for which its sliced metrics have rows. A row names it as `dimension:name`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slice {
    pub dimension: &'static str,
    /// Orders the slices of a dimension. Those with one place go by their names.
    pub place: usize,
    pub name: String,
}

impl Slice {
    /// The range that holds `count`, where each of the rising `ends` is the last count of one.
    pub fn of_count(dimension: &'static str, count: usize, ends: &[usize], unit: &str) -> Self {
        let place = ends.partition_point(|end| *end < count);
        let name = match (place.checked_sub(1).map(|before| ends[before]), ends.get(place)) {
            (None, end) => format!("up to {} {unit}", end.unwrap_or(&count)),
            (Some(before), Some(end)) => format!("{} to {end} {unit}", before + 1),
            (Some(before), None) => format!("over {before} {unit}"),
        };
        Self { dimension, place, name }
    }
}

/// What a judge made of one response.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    /// What the response says, in the form of the truth.
    pub prediction: Result<Value, Unreadable>,
    /// By the names that `Metric::observes` uses. A metric whose name is missing leaves this response out.
    pub observations: Vec<(&'static str, Pair)>,
}

/// Why a response holds no prediction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    Unparsed,
    /// It ends inside a block of reasoning.
    Truncated,
}

/// A model that needs no provider, as a point of reference.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Baseline {
    Constant,
    Random,
    Prior,
    Static,
    Rerun,
    Oracle,
}

impl Baseline {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Constant => "baseline/constant",
            Self::Random => "baseline/random",
            Self::Prior => "baseline/prior",
            Self::Static => "baseline/static",
            Self::Rerun => "baseline/rerun",
            Self::Oracle => "baseline/oracle",
        }
    }
}

/// The task that a stored item names.
pub fn named(name: &str) -> Result<&'static Task> {
    TASKS.iter().find(|task| task.name == name).ok_or_else(|| {
        usage(format!("the suite holds items of the task `{name}`, which this foretrace lacks"), "Upgrade foretrace.")
    })
}
