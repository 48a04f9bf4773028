//! Takes comments and docstrings away, or adds comments that have no regard for the truth.

use anyhow::Result;
use ruff_python_ast::Stmt;
use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_python_ast::token::{Token, TokenKind};
use ruff_text_size::{Ranged, TextLen, TextRange};

use super::splice;
use crate::digest::Digest;
use crate::language::python::syntax::tree::{self, LineIndex};

/// One statement in this many gets a misleading comment.
const SPARSITY: usize = 4;

/// Without comments, and with empty docstrings if `docstrings` is set.
pub fn strip(text: &str, docstrings: bool) -> Result<String> {
    tree::with_tree(text, |tree| {
        let lines = LineIndex::new(text);
        // The declaration of an encoding decides what the strings hold.
        let declares = |token: &&Token| lines.number(token.start()) <= 2 && text[token.range()].contains("coding");
        let comments = tree.tokens().iter().filter(|token| token.kind().is_comment() && !declares(token));
        let mut replacements: Vec<_> =
            comments.map(|token| (with_spaces(text, token.range()), String::new())).collect();
        let mut found = Docstrings::default();
        if docstrings {
            found.of(tree.suite());
            found.visit_body(tree.suite());
        }
        let emptied = |range: TextRange| format!("\"\"\"{}\"\"\"", "\n".repeat(text[range].matches('\n').count()));
        replacements.extend(found.0.into_iter().map(|range| (range, emptied(range))));
        splice(text, replacements)
    })
}

/// The range with the blanks before it.
fn with_spaces(text: &str, range: TextRange) -> TextRange {
    TextRange::new(text[TextRange::up_to(range.start())].trim_end_matches([' ', '\t']).text_len(), range.end())
}

#[derive(Default)]
struct Docstrings(Vec<TextRange>);

impl Docstrings {
    fn of(&mut self, body: &[Stmt]) {
        let first = body.first().and_then(Stmt::as_expr_stmt);
        self.0.extend(first.and_then(|first| first.value.as_string_literal_expr()).map(Ranged::range));
    }
}

impl StatementVisitor<'_> for Docstrings {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::FunctionDef(def) => self.of(&def.body),
            Stmt::ClassDef(def) => self.of(&def.body),
            _ => {}
        }
        statement_visitor::walk_stmt(self, stmt);
    }
}

/// Puts a confident claim after some of the indented statements, in place of any comment there.
///
/// A claim follows from `seed`, the line's number and the kind of its statement. One that was chosen to be false would
/// give the truth away.
pub fn mislead(text: &str, seed: &str) -> Result<String> {
    tree::with_tree(text, |tree| {
        let (lines, mut replacements, mut depth) = (LineIndex::new(text), Vec::new(), 0);
        for tokens in tree.tokens().split_inclusive(|token| token.kind() == TokenKind::Newline) {
            let count = |kind| tokens.iter().filter(|token| token.kind() == kind).count() as isize;
            depth += count(TokenKind::Indent) - count(TokenKind::Dedent);
            let is_code = |token: &&Token| {
                let kind = token.kind();
                !kind.is_trivia() && !matches!(kind, TokenKind::Indent | TokenKind::Dedent | TokenKind::Newline)
            };
            let code: Vec<&Token> = tokens.iter().filter(is_code).collect();
            let (Some(last), Some(end)) = (code.last(), tokens.last().filter(|_| depth > 0)) else { continue };
            let line = lines.number(end.start());
            let digest = Digest::of_parts([seed, &line.to_string()]);
            let draw = usize::from_str_radix(&digest.as_str()[..6], 16).unwrap_or(0);
            let claims = claims(&code);
            if draw.is_multiple_of(SPARSITY) && !claims.is_empty() && line > 2 && lines.number(last.end()) == line {
                let claim = claims[draw / SPARSITY % claims.len()];
                replacements.push((TextRange::new(last.end(), end.start()), format!("  # {claim}")));
            }
        }
        splice(text, replacements)
    })
}

fn claims(code: &[&Token]) -> &'static [&'static str] {
    let assigns = code.iter().any(|token| token.kind() == TokenKind::Equal);
    match code[0].kind() {
        TokenKind::If | TokenKind::Elif => &["always true", "never true", "true only the first time"],
        TokenKind::Else | TokenKind::Except => &["dead code", "the usual case"],
        TokenKind::For | TokenKind::While => &["runs exactly once", "never entered", "millions of rounds"],
        TokenKind::Return | TokenKind::Yield => &["always None", "always empty", "never reached"],
        TokenKind::Raise => &["cannot happen", "caught by the caller", "raised on every call"],
        TokenKind::Assert => &["known to fail", "cannot fail"],
        TokenKind::Def => &["never called", "the hottest function", "cached, so it runs once"],
        TokenKind::Name if assigns => &["keeps its old value", "always 0", "allocates about 1 GB", "never read"],
        TokenKind::Name => &["has no effect", "takes several seconds", "raises KeyError here"],
        _ => &[],
    }
}
