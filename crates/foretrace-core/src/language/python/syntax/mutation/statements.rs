//! Walks the functions of a file, decides what may be mutated, and mutates statements and local names.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::source_order::{self, SourceOrderVisitor};
use ruff_python_ast::{self as ast, Expr, Operator, Stmt};
use ruff_text_size::{Ranged, TextSize};

use super::source::{MutableSource, is_word};
use super::{Mutation, calls, expressions};
use crate::language::python::syntax::tree::SyntaxTree;

/// A slip of the mind picks a name that is near.
const RECENT_LOCALS: usize = 12;

pub(super) fn mutations(text: &str, tree: &SyntaxTree, lines: &BTreeSet<u32>) -> Vec<(TextSize, Mutation)> {
    let mut walker = Walker { source: MutableSource::new(text, tree, lines), function: None, parent: None };
    walker.visit_body(tree.suite());
    walker.source.found
}

#[derive(Default)]
struct Function<'a> {
    /// The names last bound by earlier statements, the latest at the end.
    locals: Vec<&'a str>,
    /// Those of the current statement, which it cannot read yet.
    pending: Vec<&'a str>,
    /// Declared `global` or `nonlocal`.
    foreign: BTreeSet<&'a str>,
    /// `continue` is a syntax error in `finally` before 3.8, and would make `while True` spin.
    keeps_break: bool,
}

impl Function<'_> {
    fn bind_pending(&mut self) {
        for name in self.pending.drain(..) {
            if !matches!(name, "self" | "cls" | "_") && !self.foreign.contains(name) {
                self.locals.retain(|&local| local != name);
                self.locals.push(name);
                self.locals.drain(..self.locals.len().saturating_sub(RECENT_LOCALS));
            }
        }
    }
}

struct Walker<'a> {
    source: MutableSource<'a>,
    /// None in a module's or a class's own code.
    function: Option<Function<'a>>,
    parent: Option<&'a Expr>,
}

impl<'a> Walker<'a> {
    fn scope(&mut self, function: Option<Function<'a>>, body: &'a [Stmt]) {
        let outer = std::mem::replace(&mut self.function, function);
        self.visit_body(body);
        self.function = outer;
    }

    fn block(&mut self, keeps_break: bool, body: &'a [Stmt]) {
        let outer = self.function.as_mut().map(|function| std::mem::replace(&mut function.keeps_break, keeps_break));
        self.visit_body(body);
        self.function.iter_mut().zip(outer).for_each(|(function, outer)| function.keeps_break = outer);
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        let Some(function) = &mut self.function else { return };
        let source = &mut self.source;
        match stmt {
            Stmt::Global(ast::StmtGlobal { names, .. }) | Stmt::Nonlocal(ast::StmtNonlocal { names, .. }) => {
                function.foreign.extend(names.iter().map(|name| name.as_str()));
            }
            Stmt::Break(_) if !function.keeps_break => source.replace("loop-exit", stmt, "continue"),
            Stmt::Continue(_) => source.replace("loop-exit", stmt, "break"),
            Stmt::If(branch) => {
                let tests = branch.elif_else_clauses.iter().filter_map(|clause| clause.test.as_ref());
                tests.chain([&*branch.test]).for_each(|test| expressions::negate(source, test));
            }
            Stmt::While(repeat) => expressions::negate(source, &repeat.test),
            Stmt::Return(ast::StmtReturn { value: Some(_), .. }) => source.replace("return-none", stmt, "return None"),
            Stmt::AugAssign(assign) => {
                let Some(operator) = source.operator(&*assign.target, &*assign.value) else { return };
                if !expressions::is_sequence(&assign.value) {
                    for other in expressions::other_operators(assign.op) {
                        source.replace("augmented-assignment", operator, &format!("{other}="));
                    }
                }
                if matches!(assign.op, Operator::Add | Operator::BitOr | Operator::Mult) {
                    source.replace("augmented-assignment", operator, "=");
                }
            }
            _ => {}
        }
    }

    /// Reads the latest other local instead. One that is on the line already would give the likes of `a == a`.
    fn name(&mut self, name: &'a ast::ExprName) {
        let Some(function) = &mut self.function else { return };
        let is_called = matches!(self.parent, Some(Expr::Call(call)) if call.func.range() == name.range());
        if name.ctx.is_store() {
            function.pending.push(&name.id);
        } else if name.ctx.is_load()
            && !is_called
            && function.locals.contains(&name.id.as_str())
            && let Some((_, line)) = self.source.line_at(name.start())
            && let Some(other) = function.locals.iter().rfind(|&&local| line.split(|c| !is_word(c)).all(|w| w != local))
        {
            self.source.replace("local-name", name, other);
        }
    }
}

/// Whether the statement only builds the text of an error, as in `msg = ...`.
fn is_message(stmt: &Stmt) -> bool {
    let target = match stmt {
        Stmt::Assign(assign) => assign.targets.first(),
        Stmt::AugAssign(assign) => Some(&*assign.target),
        _ => None,
    };
    target.and_then(Expr::as_name_expr).is_some_and(|name| name.id.ends_with("msg") || name.id.ends_with("message"))
}

impl<'a> SourceOrderVisitor<'a> for Walker<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        if is_message(stmt) {
            return;
        }
        self.function.iter_mut().for_each(Function::bind_pending);
        self.statement(stmt);
        match stmt {
            Stmt::FunctionDef(def) => {
                let pending = def.parameters.iter().map(|parameter| parameter.name().as_str()).collect();
                self.scope(Some(Function { pending, ..Function::default() }), &def.body);
            }
            Stmt::ClassDef(def) => self.scope(None, &def.body),
            Stmt::Raise(_) | Stmt::TypeAlias(_) => {}
            Stmt::Assert(assert) => self.visit_expr(&assert.test),
            Stmt::For(repeat) => {
                self.visit_expr(&repeat.target);
                self.visit_expr(&repeat.iter);
                self.block(false, &repeat.body);
                self.visit_body(&repeat.orelse);
            }
            Stmt::While(repeat) => {
                let endless = repeat.test.is_literal_expr();
                if !endless {
                    self.visit_expr(&repeat.test);
                }
                self.block(endless, &repeat.body);
                self.visit_body(&repeat.orelse);
            }
            Stmt::Try(attempt) => {
                self.visit_body(&attempt.body);
                attempt.handlers.iter().for_each(|handler| self.visit_except_handler(handler));
                self.visit_body(&attempt.orelse);
                self.block(true, &attempt.finalbody);
            }
            // `n += 0` is no slip that anyone makes.
            Stmt::AugAssign(assign) if assign.value.is_number_literal_expr() => self.visit_expr(&assign.target),
            _ => source_order::walk_stmt(self, stmt),
        }
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        if self.function.is_none() {
            return;
        }
        match expr {
            Expr::FString(_) | Expr::TString(_) => return,
            Expr::Call(call) if calls::only_reports(call) => return,
            Expr::Call(call) => calls::mutate(&mut self.source, call),
            Expr::Name(name) => self.name(name),
            _ => expressions::mutate(&mut self.source, expr, self.parent),
        }
        let parent = self.parent.replace(expr);
        match expr {
            // A cast's first argument is an annotation.
            Expr::Call(call) if calls::name(call) == "cast" => {
                call.arguments.args.iter().skip(1).for_each(|argument| self.visit_expr(argument));
            }
            _ => source_order::walk_expr(self, expr),
        }
        self.parent = parent;
    }

    /// The targets are left out: they are not the function's locals.
    fn visit_comprehension(&mut self, comprehension: &'a ast::Comprehension) {
        self.visit_expr(&comprehension.iter);
        for test in &comprehension.ifs {
            expressions::negate(&mut self.source, test);
            self.visit_expr(test);
        }
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    /// A changed pattern can repeat a key or make a later case unreachable, and neither compiles.
    fn visit_pattern(&mut self, _: &'a ast::Pattern) {}
}
