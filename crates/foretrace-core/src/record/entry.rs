//! The ways into a subject: one of its tests, one of its benchmarks, or a script that drives its code.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::file_of;

/// The name under which a workload's script runs and is shown. No such file is written.
pub const SCRIPT_PATH: &str = "__workload__.py";
pub const SCRIPT_MODULE: &str = "__workload__";
const SCRIPT_ADDRESS: &str = "__workload__.py::workload";

/// A script or a benchmark that drives a project's code hard, and has no planted bug.
///
/// A script is one self-contained module. Its top level runs first, then `setup()` and `warm_up()` if it has them. Only the
/// call of `workload()` that follows is measured. The script's own lines are not the project's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    /// Unique among the workloads of one source.
    pub name: String,
    pub script: String,
    pub origin: WorkloadOrigin,
    /// Set for a benchmark that the language's test runner runs as it is. Its name is then its id, and it has no script.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iterations: Option<u64>,
}

impl Workload {
    /// Keeps the first of those that do the same.
    pub fn dedup(all: &mut Vec<Self>) {
        let mut seen = BTreeSet::new();
        all.retain(|workload| seen.insert((Entry::from(workload).address().to_owned(), workload.script.clone())));
    }
}

/// Where a workload comes from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "from", rename_all = "snake_case")]
pub enum WorkloadOrigin {
    /// The project's benchmark with this id.
    Benchmark(String),
    /// Grown from this test or function.
    Grown(String),
    /// The user's file, or a dataset's row, of this name.
    Script(String),
    /// Written by this model.
    Model(String),
}

impl WorkloadOrigin {
    pub const fn kind(&self) -> &'static str {
        match self {
            Self::Benchmark(_) => "benchmark",
            Self::Grown(_) => "grown",
            Self::Script(_) => "script",
            Self::Model(_) => "model",
        }
    }

    pub fn detail(&self) -> &str {
        let (Self::Benchmark(detail) | Self::Grown(detail) | Self::Script(detail) | Self::Model(detail)) = self;
        detail
    }
}

/// What a run executes. Every pass works on both.
#[derive(Debug, Clone, Copy)]
pub enum Entry<'a> {
    /// By its id.
    Test(&'a str),
    Workload(&'a Workload),
}

impl<'a> Entry<'a> {
    /// The test's id, or the workload's name.
    pub fn id(self) -> &'a str {
        match self {
            Self::Test(test) => test,
            Self::Workload(workload) => &workload.name,
        }
    }

    /// The function that is measured, as `file::name`.
    pub const fn address(self) -> &'a str {
        match self {
            Self::Test(test) => test,
            Self::Workload(Workload { name, iterations: Some(_), .. }) => name.as_str(),
            Self::Workload(_) => SCRIPT_ADDRESS,
        }
    }

    /// The test's file, or `SCRIPT_PATH`.
    pub fn file(self) -> &'a str {
        file_of(self.address())
    }

    /// Whether forks of one process that has run `setup()` all do what a new process would. foretrace knows this only
    /// of the scripts that it has written: they seed their inputs, and start no pools.
    pub const fn can_share_setup(self) -> bool {
        matches!(self, Self::Workload(Workload { origin: WorkloadOrigin::Grown(_), .. }))
    }

    pub fn script(self) -> Option<&'a str> {
        match self {
            Self::Workload(Workload { script, iterations: None, .. }) => Some(script),
            _ => None,
        }
    }

    pub const fn iterations(self) -> Option<u64> {
        match self {
            Self::Test(_) => None,
            Self::Workload(workload) => workload.iterations,
        }
    }

    pub const fn is_workload(self) -> bool {
        matches!(self, Self::Workload(_))
    }
}

impl<'a> From<&'a str> for Entry<'a> {
    fn from(test: &'a str) -> Self {
        Self::Test(test)
    }
}

impl<'a> From<&'a String> for Entry<'a> {
    fn from(test: &'a String) -> Self {
        Self::Test(test)
    }
}

impl<'a> From<&'a Workload> for Entry<'a> {
    fn from(workload: &'a Workload) -> Self {
        Self::Workload(workload)
    }
}
