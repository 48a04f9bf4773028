//! A small change to one line that looks like a person's mistake.

use serde::{Deserialize, Serialize};

use crate::error::failure;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mutation {
    /// The physical line that changes, which may be a later line of its statement.
    pub line: u32,
    /// The kind of mistake, such as `comparison` or `sibling-call`.
    pub operator: String,
    /// The whole line, without its end.
    pub original: String,
    pub mutated: String,
}

impl Mutation {
    /// Whether it puts one name or value in the place of another of any type. That mostly crashes on the spot.
    pub fn tends_to_crash(&self) -> bool {
        ["local-name", "sibling-call", "swap-arguments", "return-none"].contains(&self.operator.as_str())
    }

    /// The error for a source that does not have the original line.
    pub(super) fn misfit(&self) -> anyhow::Error {
        failure(
            format!("line {} is no longer `{}`, so it cannot be mutated", self.line, self.original.trim()),
            "The file changed while foretrace was running. Repeat the command.",
        )
    }
}
