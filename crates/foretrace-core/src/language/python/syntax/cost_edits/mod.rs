//! Edits that may keep what a function computes and change what it costs. Only running them shows whether they do.

mod expressions;
mod hoisting;
mod statements;

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use ruff_python_ast::Stmt;
use ruff_python_ast::token::TokenKind;
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::tree::{self, LineIndex, SyntaxTree};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CostEdit {
    /// Such as `copy-added` or `cache-removed`.
    pub kind: &'static str,
    /// A line that runs about as often as the edited code does.
    pub line: u32,
    replacements: Vec<(Range<usize>, String)>,
    /// Where a line that it needs is to be inserted, and that line.
    import: Option<(usize, String)>,
}

/// The edits of the functions in a text from `decode`. A text with a syntax error has none.
pub fn candidates(text: &str) -> Result<Vec<CostEdit>> {
    tree::with_tree(text, |tree| {
        if !tree.errors().is_empty() {
            return Vec::new();
        }
        let mut editor = Editor::new(text, tree);
        statements::walk(&mut editor, tree.suite());
        editor.found
    })
}

/// The text with these edits, no two of which `overlap`.
pub fn apply(text: &str, edits: &[&CostEdit]) -> String {
    let imports = BTreeSet::from_iter(edits.iter().filter_map(|edit| edit.import.clone()));
    let mut replacements = Vec::from_iter(imports.into_iter().map(|(at, line)| (at..at, line)));
    replacements.extend(edits.iter().flat_map(|edit| edit.replacements.clone()));
    replacements.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut edited, mut copied) = (String::new(), 0);
    for (range, replacement) in replacements {
        edited.extend([&text[copied..range.start], &replacement]);
        copied = range.end;
    }
    edited + &text[copied..]
}

impl CostEdit {
    /// Of two edits of one text.
    pub fn overlaps(&self, other: &Self) -> bool {
        let touches = |ours: &Range<usize>| {
            other.replacements.iter().any(|(theirs, _)| ours.start <= theirs.end && theirs.start <= ours.end)
        };
        self.line == other.line || self.replacements.iter().any(|(ours, _)| touches(ours))
    }
}

/// The text that is being edited, and the edits so far.
struct Editor<'a> {
    text: &'a str,
    lines: LineIndex,
    suite: &'a [Stmt],
    /// All of its names but those of attributes.
    names: BTreeSet<&'a str>,
    found: Vec<CostEdit>,
}

impl<'a> Editor<'a> {
    fn new(text: &'a str, tree: &'a SyntaxTree) -> Self {
        let pairs = tree.tokens().windows(2);
        let names = pairs.filter(|pair| pair[1].kind() == TokenKind::Name && pair[0].kind() != TokenKind::Dot);
        let names = tree.tokens().first().into_iter().chain(names.map(|pair| &pair[1]));
        let names = names.map(|token| &text[token.range()]).collect();
        Self { text, lines: LineIndex::new(text), suite: tree.suite(), names, found: Vec::new() }
    }

    fn source(&self, node: impl Ranged) -> &'a str {
        &self.text[node.range()]
    }

    fn add(&mut self, kind: &'static str, at: TextSize, replacements: Vec<(Range<usize>, String)>) {
        self.found.push(CostEdit { kind, line: self.lines.number(at), replacements, import: None });
    }

    fn replace(&mut self, kind: &'static str, node: impl Ranged, replacement: String) {
        self.add(kind, node.start(), vec![(node.range().into(), replacement)]);
    }

    /// An edit that uses a module of the standard library. `replacement` gets the name under which the text has it.
    fn replace_using(
        &mut self,
        (kind, module): (&'static str, &str),
        (range, at): (TextRange, TextSize),
        replacement: impl Fn(&str) -> String,
    ) {
        let is_plain = |stmt: &Stmt| self.source(stmt).strip_prefix("import ") == Some(module);
        let (name, statement) = match self.names.contains(module) {
            _ if self.suite.iter().any(is_plain) => (module.to_owned(), None),
            false => (module.to_owned(), Some(format!("import {module}\n"))),
            true => (format!("{module}_module"), Some(format!("import {module} as {module}_module\n"))),
        };
        let is_preamble = |stmt: &&Stmt| stmt.is_expr_stmt() || self.source(*stmt).starts_with("from __future__");
        let start = self.suite.iter().find(|stmt| !is_preamble(stmt)).map_or(0, |stmt| self.line_start(stmt.start()));
        let (line, replacements) = (self.lines.number(at), vec![(range.into(), replacement(&name))]);
        self.found.push(CostEdit { kind, line, replacements, import: statement.map(|statement| (start, statement)) });
    }

    fn line_start(&self, at: TextSize) -> usize {
        self.text[..at.to_usize()].rfind('\n').map_or(0, |end| end + 1)
    }

    /// The whole lines of a statement that shares them with no other.
    fn own_lines(&self, node: impl Ranged) -> Option<Range<usize>> {
        let (start, end) = (self.line_start(node.start()), node.end().to_usize());
        let rest = self.text[end..].split_inclusive('\n').next().unwrap_or("");
        let is_alone = self.text[start..node.start().to_usize()].trim().is_empty()
            && rest.trim_start().chars().next().is_none_or(|next| next == '#');
        is_alone.then_some(start..end + rest.len())
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing;
    use super::*;

    /// The lines that each edit of this kind brings in, or `-` for an edit that only takes some away.
    fn new_lines(text: &str, kind: &str) -> Vec<String> {
        let edited =
            candidates(text).unwrap().into_iter().filter(|edit| edit.kind == kind).map(|it| apply(text, &[&it]));
        let new = |edited: String| {
            let lines = edited.lines().filter(|line| !text.lines().any(|old| old == *line)).map(str::trim);
            lines.map(String::from).reduce(|a, b| format!("{a} / {b}")).unwrap_or("-".into())
        };
        edited.map(new).collect()
    }

    #[test]
    fn each_kind_of_edit_is_found() {
        let text = "'''Doc.'''\nSTOP = frozenset('ab')\n@lru_cache(9)\ndef a(x):\n    return x in STOP\n\
            def b(xs):\n    top = max(xs)\n    for x in xs:\n        if x > top:\n            break\n        \
            yield any(y for y in x)\ndef c(n):\n    return n\n";
        assert_eq!(new_lines(text, "cache-removed"), ["-"]);
        assert_eq!(new_lines(text, "cache-added"), ["import functools / @functools.lru_cache(maxsize=None)"]);
        assert_eq!(new_lines(text, "set-or-list"), ["return x in list(STOP)", "return x in set(STOP)"]);
        assert_eq!(new_lines(text, "put-back"), ["return x in frozenset('ab')", "if x > max(xs):"]);
        assert_eq!(new_lines(text, "exit-dropped"), ["-", "pass", "yield any([y for y in x])"]);
        assert!(new_lines(text, "copy-added").contains(&"for x in list(xs):".into()));
    }

    #[test]
    fn every_edit_of_real_code_is_still_python_and_so_are_several_together() {
        for file in testing::library_files("python3".as_ref(), 12) {
            let Ok(text) = super::super::decode(&std::fs::read(&file).unwrap()) else { continue };
            let (all, mut together) = (candidates(&text).unwrap(), Vec::<&CostEdit>::new());
            let is_python = |edits: &[&CostEdit]| tree::with_tree(&apply(&text, edits), |it| it.errors().is_empty());
            for edit in all.iter().step_by(all.len() / 8 + 1) {
                assert!(is_python(&[edit]).unwrap(), "{file:?} {edit:?}");
                together.extend(together.iter().all(|other| !other.overlaps(edit)).then_some(edit));
            }
            assert!(all.is_empty() || is_python(&together).unwrap(), "{file:?}");
        }
    }
}
