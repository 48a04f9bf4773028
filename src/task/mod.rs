//! Tasks: families of items, each with its way to build them, read answers and judge them.

mod building;
mod context;
mod metric;
mod order;
pub mod posing;
mod reader;
pub mod resources;
pub mod runtime;
pub mod view;

use anyhow::Result;
use serde_json::Value;

pub use building::{Builder, Candidates, Material, Preset, Request, Summary};
pub use metric::{Better, Metric};

use crate::error::usage;
use crate::event::Notify;
use crate::stats::Pair;
use crate::suite::{Item, ItemKey, Suite};

/// Every task. A new one is a folder beside `resources` and an entry here.
pub const TASKS: &[Task] = &[resources::TASK, runtime::TASK];

pub struct Task {
    pub name: &'static str,
    /// Runs the code, and stores the items that it gives.
    pub build: fn(Material, &Request, Notify) -> Result<Summary>,
    /// Makes a judge, which may cache what the suite's items share.
    pub judge: fn(&Suite) -> Judge<'_>,
    /// In the order in which they are shown.
    pub metrics: fn() -> Vec<Metric>,
    pub view: view::View,
    pub posing: posing::Posing,
    /// Makes the baselines for these items, which are all that the task has in the suite.
    pub baselines: for<'a> fn(&'a Suite, &[ItemKey]) -> Result<Baselines<'a>>,
    /// Goes up whenever a baseline would respond differently, so that stored responses are replaced.
    pub baselines_version: u32,
}

/// Gives a verdict for each response to one item. `None` stands for a request that gave nothing to read.
pub type Judge<'a> = Box<dyn FnMut(&Item, &[Option<&str>]) -> Result<Vec<Verdict>> + 'a>;

/// Gives the response to an item of each baseline that the task has.
pub type Baselines<'a> = Box<dyn FnMut(&Item) -> Result<Vec<(Baseline, String)>> + 'a>;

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
    Static,
    Rerun,
    Oracle,
}

impl Baseline {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Constant => "baseline/constant",
            Self::Random => "baseline/random",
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
