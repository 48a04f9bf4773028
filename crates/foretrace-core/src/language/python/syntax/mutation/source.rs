//! The text under mutation: looks up tokens, and turns an edit into a `Mutation` if it is clean.

use std::collections::BTreeSet;

use ruff_python_ast::token::{Token, TokenKind};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::Mutation;
use crate::language::python::syntax::Outline;
use crate::language::python::syntax::tree::{LineIndex, SyntaxTree};

/// A longer line is generated or data, and every mutation would hold two copies of it.
const MAX_LINE_BYTES: usize = 240;

pub(super) struct MutableSource<'a> {
    text: &'a str,
    /// Without comments and without the line ends inside brackets.
    tokens: Vec<Token>,
    lines: LineIndex,
    outline: Outline,
    wanted: &'a BTreeSet<u32>,
    pub found: Vec<(TextSize, Mutation)>,
}

impl<'a> MutableSource<'a> {
    pub fn new(text: &'a str, tree: &SyntaxTree, wanted: &'a BTreeSet<u32>) -> Self {
        let tokens = tree.tokens().iter().filter(|token| !token.kind().is_trivia()).copied().collect();
        Self { text, tokens, lines: LineIndex::new(text), outline: Outline::of(text, tree), wanted, found: Vec::new() }
    }

    pub fn text(&self, node: impl Ranged) -> &'a str {
        self.text.get(node.range().to_std_range()).unwrap_or("")
    }

    pub fn is_wanted(&self, at: TextSize) -> bool {
        self.wanted.contains(&self.outline.statement_line(self.lines.number(at)))
    }

    /// The line that holds an offset, if it may be mutated, and where it starts.
    pub fn line_at(&self, at: TextSize) -> Option<(usize, &'a str)> {
        let range = self.lines.range(self.lines.number(at))?;
        (range.len() <= MAX_LINE_BYTES && self.is_wanted(at)).then_some((range.start, self.text.get(range)?))
    }

    pub fn tokens_in(&self, range: TextRange) -> &[Token] {
        let [first, end] = [range.start(), range.end()].map(|at| self.tokens.partition_point(|t| t.start() < at));
        self.tokens.get(first..end).unwrap_or(&[])
    }

    pub fn token_before(&self, at: TextSize) -> Option<Token> {
        self.tokens.get(self.tokens.partition_point(|token| token.start() < at).checked_sub(1)?).copied()
    }

    pub fn token_after(&self, at: TextSize) -> Option<Token> {
        self.tokens.get(self.tokens.partition_point(|token| token.start() < at)).copied()
    }

    /// The one or two tokens of the operator between two operands.
    pub fn operator(&self, left: impl Ranged, right: impl Ranged) -> Option<TextRange> {
        let between = (left.end() <= right.start()).then(|| TextRange::new(left.end(), right.start()))?;
        let tokens = self.tokens_in(between).iter().filter(|t| !matches!(t.kind(), TokenKind::Lpar | TokenKind::Rpar));
        tokens.map(Ranged::range).reduce(TextRange::cover)
    }

    /// Keeps an edit unless it spans lines, runs two words together, or touches what decides a scope's kind or names.
    pub fn replace(&mut self, operator: &str, node: impl Ranged, replacement: &str) {
        let range = node.range();
        let Some((start, original)) = self.line_at(range.start()) else { return };
        let (Some(before), Some(after)) =
            (original.get(..range.start().to_usize() - start), original.get(range.end().to_usize() - start..))
        else {
            return;
        };
        let joins = |left: &str, right: &str| left.ends_with(is_word) && right.starts_with(is_word);
        let binds = |token: &Token| matches!(token.kind(), TokenKind::ColonEqual | TokenKind::Yield);
        let rest = format!("{replacement}{after}");
        let mutated = format!("{before}{rest}");
        if joins(before, &rest) || joins(replacement, after) || self.tokens_in(range).iter().any(binds) {
            return;
        }
        if mutated != original {
            let line = self.lines.number(range.start());
            let mutation = Mutation { line, operator: operator.into(), original: original.into(), mutated };
            self.found.push((range.start(), mutation));
        }
    }
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
