//! One bug with its fix.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::runner::Runner;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Instance {
    pub id: String,
    /// Such as `django/django`.
    pub repo: String,
    pub base_commit: String,
    /// Unified diffs. `test_patch` goes on the base commit, and `patch` on the result.
    pub test_patch: String,
    pub patch: String,
    /// Test ids as the dataset writes them, each once.
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    /// The row's, or else the official name.
    pub image: String,
    /// What the row's `eval_script` runs, or else what the form of its ids suggests.
    pub runner: Runner,
    /// What `eval_script` sets for the tests.
    pub variables: BTreeMap<String, String>,
}
