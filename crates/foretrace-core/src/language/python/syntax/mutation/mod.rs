//! Small changes to one line of a function that look like a person's mistake.

mod calls;
mod expressions;
mod source;
mod statements;

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::encoding::{self, BOM, Codec};
use super::tree;
pub use crate::language::mutation::Mutation;

/// The mutations of the statements and clause headers that start on one of `lines` inside a function, in source order.
/// Each compiles wherever the source does. Lines longer than 240 bytes have none.
pub fn candidates(source: &[u8], lines: &BTreeSet<u32>) -> Result<Vec<Mutation>> {
    let text = encoding::decode(source)?;
    let mut found = tree::with_tree(&text, |tree| statements::mutations(&text, tree, lines))?;
    found.sort_by_key(|(offset, _)| *offset);
    let codec = Codec::of(source)?;
    let raw_lines: Vec<&[u8]> = encoding::physical_lines(source.strip_prefix(BOM).unwrap_or(source)).collect();
    let mut seen = HashSet::new();
    let mutations = found.into_iter().map(|(_, mutation)| mutation).filter(|mutation| {
        let raw = (mutation.line as usize).checked_sub(1).and_then(|index| raw_lines.get(index));
        raw.is_some_and(|raw| mutation.rewrite(raw, codec).is_some())
            && seen.insert((mutation.line, mutation.mutated.clone()))
    });
    Ok(mutations.collect())
}

impl Mutation {
    /// Python source with this one line changed, and every other byte as it was.
    pub fn apply(&self, source: &[u8]) -> Result<Vec<u8>> {
        let codec = Codec::of(source)?;
        let body = source.strip_prefix(BOM).unwrap_or(source);
        let mut start = source.len() - body.len();
        for (number, raw) in (1..).zip(encoding::physical_lines(body)) {
            if number == self.line
                && let Some(line) = self.rewrite(raw, codec)
                && let (Some(before), Some(after)) = (source.get(..start), source.get(start + raw.len()..))
            {
                return Ok([before, &line, after].concat());
            }
            start += raw.len();
        }
        Err(self.misfit())
    }

    /// None unless `raw` is the original line, byte for byte.
    fn rewrite(&self, raw: &[u8], codec: Codec) -> Option<Vec<u8>> {
        let end = raw.strip_prefix(codec.encode(&self.original)?.as_slice())?;
        matches!(end, b"" | b"\n" | b"\r" | b"\r\n").then_some([&codec.encode(&self.mutated)?, end].concat())
    }
}

#[cfg(test)]
mod tests;
