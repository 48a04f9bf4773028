//! An item: one question, and the truth that a model never sees.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::prompt::Prompt;
use crate::digest::Digest;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// Follows from the question alone, never from a measurement.
    pub id: String,
    pub task: String,
    pub kind: String,
    /// Items with the same group are not independent.
    pub group: String,
    pub prompt: Prompt,
    /// The digest of the rendered messages, by which answers are keyed.
    pub prompt_digest: Digest,
    /// In the task's own shape.
    pub truth: Value,
    pub meta: Value,
    /// What judging and the baselines need besides the truth, in the task's own shape.
    pub reference: Value,
}

/// A candidate that gave no item.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exclusion {
    /// A test's id, a test file or an instance. A test of an instance comes after the instance's id.
    pub name: String,
    /// A phrase that many exclusions share, so that they can be counted.
    pub reason: String,
    /// What is particular to this one.
    pub detail: String,
}

impl Exclusion {
    pub fn of(name: &str, (reason, detail): (&str, String)) -> Self {
        Self { name: name.to_owned(), reason: reason.to_owned(), detail }
    }
}

/// What one `build` asked for, and where it measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Build {
    /// The source as the user can name it again.
    pub source: String,
    pub task: String,
    pub seed: u64,
    /// The language's version, such as `3.11.7` or `go1.26.3`. Instances may differ in these two. Each is then a list with commas.
    pub python: String,
    pub runner: String,
    /// As the first subject found it. There is none until a subject has run.
    pub machine: Option<Machine>,
    pub foretrace_version: String,
    /// False until the command has run to its end.
    pub complete: bool,
    pub warnings: Vec<String>,
    /// The `--preset` that chose the items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preset: Option<String>,
    /// As the list of sources or a project's metadata declares it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    /// Stands for the table of `--sources` that asked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listed_as: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<StoredShard>,
}

/// Which shard a build is, and of what.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredShard {
    /// From 1.
    pub number: usize,
    pub count: usize,
    pub plan: BuildPlan,
}

/// What decides, besides their results, which candidates give a build its items.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BuildPlan {
    pub limit: Option<usize>,
    /// The size of the smallest group.
    pub least_items: usize,
    pub candidates: usize,
    /// How many of them may be tried.
    pub tries: usize,
    /// What they are, in the plural, and the flag that chooses among them.
    pub noun: String,
    pub flag: String,
    /// For a shard: the digest of the candidates, the code and the options.
    pub inputs: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reserve: Option<Reserve>,
}

/// A part of the limit that is kept for the first candidates, each of which gives one item of this kind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reserve {
    pub kind: String,
    pub candidates: usize,
    /// They give more only if the other candidates cannot fill the rest. There is no bound without a limit.
    pub items: Option<usize>,
}

/// Where one item was measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MeasuredOn {
    #[serde(flatten)]
    pub machine: Machine,
    /// The version whose loop was timed.
    pub python: String,
}

/// The machine that measured, as a prompt describes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub processor: String,
    /// Nanoseconds for one iteration of the small loop that the prompts of the subject's language quote.
    pub loop_ns: f64,
}
