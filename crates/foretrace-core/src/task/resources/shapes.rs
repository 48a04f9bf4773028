//! What a `resources` item holds. It is about a test, or about a workload.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use super::truth::{MEMORY_LABELS, TIME_LABELS, TestResult, Truth};
use crate::record::Labels;
pub use crate::record::Side;
use crate::suite::Item;

/// The `Item::kind` of a workload. That of a test is the task's name.
pub const WORKLOAD: &str = "workload";

pub fn is_workload(item: &Item) -> bool {
    item.kind == WORKLOAD
}

/// An item's `meta`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    /// A test's id, or the path of a workload's script with the function that is measured.
    pub test: String,
    pub side: Side,
    pub source: String,
    /// The instance or the commit whose fix lies between the sides, and its repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// The test's id as the dataset writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listed_as: Option<String>,
    /// How the test's outcome differs from what the dataset says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disagreement: Option<String>,
    /// The change that makes the `before` side.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutant: Option<Mutant>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<WorkloadMeta>,
}

impl Meta {
    pub fn new(test: &str, side: Side, source: &str) -> Self {
        let (test, source) = (test.to_owned(), source.to_owned());
        Self {
            test,
            side,
            source,
            instance_id: None,
            repo: None,
            listed_as: None,
            disagreement: None,
            mutant: None,
            workload: None,
        }
    }

    pub fn of_workload(address: &str, source: &str, workload: WorkloadMeta) -> Self {
        Self { workload: Some(workload), ..Self::new(address, Side::After, source) }
    }

    pub fn of(item: &Item) -> Result<Self> {
        Self::deserialize(&item.meta).context("its meta is damaged")
    }

    /// The same for all items that are about one code base.
    pub fn project(&self) -> &str {
        self.repo.as_ref().unwrap_or(&self.source)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkloadMeta {
    pub name: String,
    /// The sort of thing that it was made from, such as `benchmark`.
    pub origin: String,
    /// Which one: a benchmark, a test, a file or a model.
    pub from: String,
    /// The model that wrote it, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<String>,
    /// For a benchmark that is run as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iterations: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mutant {
    pub path: String,
    pub line: u32,
    /// The line as the project has it.
    pub original: String,
    pub mutated: String,
}

/// An item's `reference`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// An independent second measurement.
    pub rerun: Labels,
    /// Everything that ran in the window, named as in the tables, whether or not it cost anything.
    pub executed_methods: BTreeSet<String>,
    pub executed_lines: BTreeSet<String>,
}

impl Reference {
    pub fn of(item: &Item) -> Result<Self> {
        Self::deserialize(&item.reference).context("its reference is damaged")
    }
}
