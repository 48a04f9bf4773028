//! Writes a program out again, one statement a line, and offers each statement to the rewrites.

use std::collections::BTreeSet;

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{Decorator, ExceptHandler, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::{Inflated, Intensity, Namer};
use crate::language::python::syntax::program::is_string;
use crate::language::python::syntax::tree::SyntaxTree;

/// Python allows 20 nested blocks of some kinds.
const MAX_DEPTH: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum RewriteScope {
    Module,
    Class,
    Function,
    /// A function whose variables may not all be its own.
    Closure,
}

#[derive(Clone, Copy)]
pub struct InflationContext {
    pub depth: usize,
    pub scope: RewriteScope,
    pub is_in_loop: bool,
}

impl InflationContext {
    pub fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

pub struct Rewriter<'a> {
    pub text: &'a str,
    tree: &'a SyntaxTree,
    pub intensity: Intensity,
    pub rng: &'a mut ChaCha8Rng,
    pub namer: Namer,
    out: String,
    pub imports: BTreeSet<&'static str>,
    /// Functions that come before the program.
    pub helpers: Vec<String>,
    pub used: BTreeSet<&'static str>,
}

impl<'a> Rewriter<'a> {
    pub fn new(text: &'a str, tree: &'a SyntaxTree, intensity: Intensity, rng: &'a mut ChaCha8Rng) -> Self {
        let (imports, used) = Default::default();
        Self {
            text,
            tree,
            intensity,
            rng,
            namer: Namer::new(text),
            out: String::new(),
            imports,
            helpers: Vec::new(),
            used,
        }
    }

    pub fn module(mut self) -> Inflated {
        let body = self.tree.suite();
        let imports = body.iter().take_while(|stmt| is_import(stmt) || is_string(stmt)).count();
        let top = InflationContext { depth: 0, scope: RewriteScope::Module, is_in_loop: false };
        body[..imports].iter().filter(|stmt| is_import(stmt)).for_each(|stmt| self.plain(stmt, top));
        let mut head = std::mem::take(&mut self.out);
        self.block(&body[imports..], top);
        head.extend(self.imports.iter().map(|module| format!("import {module}\n")));
        let parts = [&head].into_iter().chain(&self.helpers).chain([&self.out]).map(|part| part.trim_matches('\n'));
        let code = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n\n\n") + "\n";
        Inflated { code, rewrites: self.used }
    }

    /// Only the first line is indented: any others are inside brackets or a string.
    pub fn line(&mut self, context: InflationContext, text: impl AsRef<str>) {
        self.out.extend([&"    ".repeat(context.depth), text.as_ref(), "\n"]);
    }

    pub fn block(&mut self, body: &[Stmt], context: InflationContext) {
        if body.iter().all(is_string) {
            self.line(context, "pass");
        }
        for stmt in body.iter().filter(|stmt| !is_string(stmt)) {
            let declares = is_import(stmt)
                || matches!(stmt, Stmt::FunctionDef(_) | Stmt::ClassDef(_) | Stmt::Global(_) | Stmt::Nonlocal(_));
            if declares
                || context.scope == RewriteScope::Class
                || context.depth > MAX_DEPTH
                || !self.rng.random_bool(self.intensity.share)
            {
                self.plain(stmt, context);
            } else {
                self.rewrite(stmt, context);
            }
        }
    }

    /// The header that starts at `start`, up to its colon, and the body below it.
    fn clause(&mut self, start: TextSize, body: &[Stmt], context: InflationContext, inner: InflationContext) {
        self.header(start, body.first().map_or(start, Ranged::start), context);
        self.block(body, InflationContext { depth: context.depth + 1, ..inner });
    }

    fn header(&mut self, start: TextSize, body: TextSize, context: InflationContext) {
        let tokens = self.tree.tokens();
        let before = &tokens[..tokens.partition_point(|token| token.start() < body)];
        let end = before.iter().rfind(|token| token.kind() == TokenKind::Colon).map_or(start, Ranged::end);
        self.line(context, &self.text[TextRange::new(start, end.max(start))]);
    }

    fn bare_clause(&mut self, header: &str, body: &[Stmt], context: InflationContext) {
        if !body.is_empty() {
            self.line(context, header);
            self.block(body, context.deeper());
        }
    }

    /// Writes a definition's decorators, and gives where its own header starts.
    fn decorators(&mut self, stmt: &Stmt, all: &[Decorator], context: InflationContext) -> TextSize {
        if !self.out.ends_with(":\n") {
            self.out.push('\n');
        }
        all.iter().for_each(|decorator| self.line(context, &self.text[decorator.range()]));
        let after = all.last().map_or(stmt.start(), Ranged::end);
        let tokens = self.tree.tokens();
        let mut later = tokens[tokens.partition_point(|token| token.start() < after)..].iter();
        later
            .find(|token| matches!(token.kind(), TokenKind::Def | TokenKind::Async | TokenKind::Class))
            .map_or(after, Ranged::start)
    }

    /// The statement as it is, though those inside it may be rewritten.
    pub fn plain(&mut self, stmt: &Stmt, context: InflationContext) {
        let looping = InflationContext { is_in_loop: true, ..context };
        match stmt {
            Stmt::FunctionDef(def) => {
                let start = self.decorators(stmt, &def.decorator_list, context);
                self.decorate(def, context);
                let borrows =
                    self.text[stmt.range()].contains("global") || self.text[stmt.range()].contains("nonlocal");
                let scope = if borrows { RewriteScope::Closure } else { RewriteScope::Function };
                self.clause(start, &def.body, context, InflationContext { scope, is_in_loop: false, ..context });
            }
            Stmt::ClassDef(class) => {
                let start = self.decorators(stmt, &class.decorator_list, context);
                self.clause(start, &class.body, context, InflationContext { scope: RewriteScope::Class, ..context });
            }
            Stmt::If(chain) => {
                self.clause(stmt.start(), &chain.body, context, context);
                chain
                    .elif_else_clauses
                    .iter()
                    .for_each(|other| self.clause(other.start(), &other.body, context, context));
            }
            Stmt::For(ruff_python_ast::StmtFor { body, orelse, .. })
            | Stmt::While(ruff_python_ast::StmtWhile { body, orelse, .. }) => {
                self.clause(stmt.start(), body, context, looping);
                self.bare_clause("else:", orelse, context);
            }
            Stmt::With(with) => self.clause(stmt.start(), &with.body, context, context),
            Stmt::Try(all) => {
                self.bare_clause("try:", &all.body, context);
                for ExceptHandler::ExceptHandler(handler) in &all.handlers {
                    self.clause(handler.start(), &handler.body, context, context);
                }
                self.bare_clause("else:", &all.orelse, context);
                self.bare_clause("finally:", &all.finalbody, context);
            }
            Stmt::Match(all) => {
                self.header(stmt.start(), all.cases.first().map_or(stmt.end(), Ranged::start), context);
                all.cases.iter().for_each(|case| self.clause(case.start(), &case.body, context.deeper(), context));
            }
            _ => self.line(context, &self.text[stmt.range()]),
        }
    }
}

fn is_import(stmt: &Stmt) -> bool {
    stmt.is_import_stmt() || stmt.is_import_from_stmt()
}
