//! The outline of a Python file.

mod collect;

use anyhow::Result;

use super::tree;
use crate::language::outline::Outline;

impl Outline {
    /// Takes Python from `decode`. Syntax errors are skipped over; only source past the limits in `tree` is refused.
    pub fn parse(text: &str) -> Result<Self> {
        tree::with_tree(text, |tree| Self::of(text, tree))
    }

    /// For a caller that has the tree already.
    pub fn of(text: &str, tree: &tree::SyntaxTree) -> Self {
        collect::outline(text, tree)
    }
}

#[cfg(test)]
mod tests;
