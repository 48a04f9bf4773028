//! What a `resources` item holds besides its truth, which is a `Labels`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::record::Labels;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The code with the bug.
    Before,
    /// The code without it.
    After,
}

/// An item's `meta`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub test: String,
    pub side: Side,
    pub source: String,
    /// The instance or the commit whose fix lies between the sides, and its repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// The change that makes the `before` side.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutant: Option<Mutant>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
