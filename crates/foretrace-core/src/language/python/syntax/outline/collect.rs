//! Builds an outline from a syntax tree.

use std::collections::HashSet;

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::source_order::{self, SourceOrderVisitor, TraversalSignal};
use ruff_python_ast::{self as ast, AnyNodeRef, Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};

use crate::language::listing::LineRange;
use crate::language::outline::{Code, Method, OutermostEntry, Outline};
use crate::language::python::syntax::tree::{LineIndex, SyntaxTree};

/// From 3.14, the function that evaluates the annotations of a module, class or function.
const ANNOTATE: &str = "__annotate__";

pub(super) fn outline(text: &str, tree: &SyntaxTree) -> Outline {
    let lines = LineIndex::new(text);
    let outline = Outline { spans: spans(tree, &lines), ..Outline::default() };
    let mut collector = Collector { lines, outline, scope: Scope::default() };
    collector.code(ANNOTATE, 1);
    collector.visit_body(tree.suite());
    let mut outline = collector.outline;
    let comments = (1..).zip(text.split_terminator('\n')).filter(|(_, line)| line.trim_start().starts_with('#'));
    outline.comments = comments.map(|(number, _)| number).filter(|it| outline.statement_line(*it) == *it).collect();
    outline.runnable.sort_unstable();
    outline.runnable.dedup();
    outline.codes.sort_by(|a, b| (a.statement, &a.name, a.line).cmp(&(b.statement, &b.name, b.line)));
    outline.codes.dedup_by(|a, b| a.line == b.line && a.name == b.name);
    outline
}

/// A simple statement, a decorator and a clause header are each one of the tokenizer's logical lines.
fn spans(tree: &SyntaxTree, lines: &LineIndex) -> Vec<LineRange> {
    let mut spans = Vec::new();
    let mut start = None;
    for token in tree.tokens() {
        match token.kind() {
            TokenKind::Comment | TokenKind::NonLogicalNewline | TokenKind::Indent | TokenKind::Dedent => {}
            TokenKind::Newline => {
                let span = start.take().map(|start| (lines.number(start), lines.number(token.start())));
                spans.extend(span.filter(|(first, last)| first < last));
            }
            _ => start = start.or(Some(token.start())),
        }
    }
    spans
}

#[derive(Default)]
struct Scope<'a> {
    /// What the names of methods defined here start with.
    prefix: String,
    /// The method that code here belongs to.
    owner: Option<usize>,
    /// A definition whose name is declared global takes no prefix.
    globals: HashSet<&'a str>,
}

struct Collector<'a> {
    lines: LineIndex,
    outline: Outline,
    scope: Scope<'a>,
}

impl<'a> Collector<'a> {
    fn code(&mut self, name: &str, line: u32) {
        let statement = self.outline.statement_line(line);
        self.outline.codes.push(Code { statement, name: name.into(), line, owner: self.scope.owner });
    }

    fn runs(&mut self, at: TextSize) {
        self.outline.runnable.push(self.outline.statement_line(self.lines.number(at)));
    }

    fn qualified(&self, name: &str) -> String {
        if self.scope.globals.contains(name) { name.into() } else { format!("{}{name}", self.scope.prefix) }
    }

    fn within(&mut self, name: &str, owner: Option<usize>, visit: impl FnOnce(&mut Self)) {
        let inner = Scope { prefix: self.qualified(name) + ".", owner, globals: HashSet::new() };
        let outer = std::mem::replace(&mut self.scope, inner);
        visit(self);
        self.scope = outer;
    }

    fn method(&mut self, name: &str, first_line: u32, last_line: u32) -> usize {
        self.outline.methods.push(Method { name: self.qualified(name), first_line, last_line });
        self.outline.methods.len() - 1
    }

    /// Visits what `def` and `class` share. Returns the lines of the first decorator and of the keyword, at either of
    /// which their code objects may start.
    fn header(
        &mut self,
        stmt: &Stmt,
        name: &ast::Identifier,
        decorators: &'a [ast::Decorator],
        type_params: Option<&'a ast::TypeParams>,
    ) -> [u32; 2] {
        let starts = [stmt.start(), name.start()].map(|at| self.lines.number(at));
        self.runs(name.start());
        decorators.iter().for_each(|decorator| self.visit_decorator(decorator));
        starts.into_iter().for_each(|line| self.code(ANNOTATE, line));
        self.generic(name, type_params, &starts);
        starts
    }

    fn generic(&mut self, name: &str, type_params: Option<&'a ast::TypeParams>, starts: &[u32]) {
        let Some(type_params) = type_params else { return };
        starts.iter().for_each(|&line| self.code(&format!("<generic parameters of {name}>"), line));
        for parameter in type_params.iter() {
            // Bounds and defaults are evaluated lazily, by code that has the parameter's name.
            self.code(parameter.name(), self.lines.number(parameter.start()));
        }
        self.visit_type_params(type_params);
    }

    fn function(&mut self, stmt: &Stmt, def: &'a ast::StmtFunctionDef) {
        let first_method = self.outline.methods.len();
        let starts @ [first_line, keyword_line] =
            self.header(stmt, &def.name, &def.decorator_list, def.type_params.as_deref());
        self.visit_parameters(&def.parameters);
        def.returns.iter().for_each(|returns| self.visit_expr(returns));
        let (_, last_line) = self.outline.statement_span(self.lines.number(def.end()));
        let method = self.method(&def.name, first_line, last_line);
        self.within(&def.name, Some(method), |this| {
            starts.into_iter().for_each(|line| this.code(&def.name, line));
            this.visit_body(&def.body);
        });
        if self.scope.owner.is_none() {
            let (_, header_end) = self.outline.statement_span(keyword_line);
            let methods = first_method..self.outline.methods.len();
            self.outline.outermost.push(OutermostEntry { methods, method, header_end });
        }
    }

    fn block(&mut self, parts: &[impl Ranged]) {
        if self.scope.owner.is_some() && !parts.is_empty() {
            let lines = parts.iter().map(|part| (self.lines.number(part.start()), self.lines.number(part.end())));
            self.outline.blocks.push(lines.collect());
        }
    }

    fn table(&mut self, stmt: &Stmt, targets: &[Expr], value: &Expr) {
        let may_act = |expr: &Expr| matches!(expr, Expr::Call(_) | Expr::Lambda(_) | Expr::Named(_));
        if let [Expr::Name(name)] = targets
            && self.scope.prefix.is_empty()
            && !ast::helpers::any_over_expr(value, may_act)
        {
            let lines = (self.lines.number(stmt.start()), self.lines.number(stmt.end()));
            self.outline.tables.push((name.id.to_string(), lines));
        }
    }

    fn class(&mut self, stmt: &Stmt, def: &'a ast::StmtClassDef) {
        for line in self.header(stmt, &def.name, &def.decorator_list, def.type_params.as_deref()) {
            self.code(&def.name, line);
        }
        def.arguments.iter().for_each(|arguments| self.visit_arguments(arguments));
        self.within(&def.name, self.scope.owner, |this| this.visit_body(&def.body));
    }
}

impl<'a> SourceOrderVisitor<'a> for Collector<'a> {
    fn enter_node(&mut self, node: AnyNodeRef<'a>) -> TraversalSignal {
        match node {
            AnyNodeRef::ElifElseClause(ast::ElifElseClause { test: Some(_), .. })
            | AnyNodeRef::ExceptHandlerExceptHandler(_)
            | AnyNodeRef::MatchCase(_)
            | AnyNodeRef::Decorator(_) => self.runs(node.start()),
            _ => {}
        }
        TraversalSignal::Traverse
    }

    fn visit_body(&mut self, body: &'a [Stmt]) {
        self.block(body);
        source_order::walk_body(self, body);
    }

    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        let line = self.lines.number(stmt.start());
        match stmt {
            Stmt::FunctionDef(def) => return self.function(stmt, def),
            Stmt::ClassDef(def) => return self.class(stmt, def),
            Stmt::Global(global) => return self.scope.globals.extend(global.names.iter().map(|name| name.as_str())),
            Stmt::Nonlocal(_) => return,
            Stmt::If(choice) => self.block(&choice.elif_else_clauses),
            Stmt::Expr(bare) if bare.value.is_string_literal_expr() => {
                return self.outline.docstrings.push((line, self.lines.number(stmt.end())));
            }
            Stmt::Import(_) | Stmt::ImportFrom(_) if self.scope.owner.is_none() => {
                self.outline.imports.push((line, self.lines.number(stmt.end())));
            }
            Stmt::Assign(ast::StmtAssign { targets, value, .. }) => self.table(stmt, targets, value),
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.table(stmt, std::slice::from_ref(&**target), value);
            }
            Stmt::TypeAlias(alias) => {
                let name = alias.name.as_name_expr().map_or("", |name| name.id.as_str());
                self.runs(stmt.start());
                self.code(name, line);
                self.generic(name, alias.type_params.as_deref(), &[line]);
                return self.visit_expr(&alias.value);
            }
            _ => {}
        }
        self.runs(stmt.start());
        source_order::walk_stmt(self, stmt);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        let name = match expr {
            Expr::Lambda(_) => "<lambda>",
            Expr::Generator(_) => "<genexpr>",
            Expr::ListComp(_) => "<listcomp>",
            Expr::SetComp(_) => "<setcomp>",
            Expr::DictComp(_) => "<dictcomp>",
            _ => return source_order::walk_expr(self, expr),
        };
        let line = self.lines.number(expr.start());
        let Expr::Lambda(lambda) = expr else {
            self.code(name, line);
            return source_order::walk_expr(self, expr);
        };
        let method = self.method(name, line, self.lines.number(expr.end()));
        self.within(name, Some(method), |this| {
            this.code(name, line);
            this.visit_expr(&lambda.body);
        });
        lambda.parameters.iter().for_each(|parameters| self.visit_parameters(parameters));
    }
}
