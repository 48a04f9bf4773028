//! How to run an instance without Docker: a line of the `--environments` file.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::runner::Runner;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Recipe {
    pub origin: Origin,
    /// Of the sdist or wheel, in lower case.
    pub sha256: Option<String>,
    /// Such as `3.9`.
    pub python: String,
    /// A full freeze, installed without dependencies. The project itself is not installed.
    pub requirements: Vec<String>,
    /// By default the instance's own.
    pub runner: Option<Runner>,
    /// Folders of the tree that go on the path; the root is `""`.
    pub pythonpath: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// Where the tree comes from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum Origin {
    /// `NAME==VERSION`
    Sdist(String),
    /// `NAME==VERSION`
    Wheel(String),
    /// A URL or a folder, in which the instance's `base_commit` is checked out.
    Git(String),
}
