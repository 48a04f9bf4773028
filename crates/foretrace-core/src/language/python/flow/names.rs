//! The names that a step reads and binds.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::source_order::{self, SourceOrderVisitor};
use ruff_python_ast::{self as ast, Expr, Pattern, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::graph::FlowStep;

#[derive(Default)]
pub struct FlowNames<'a> {
    pub read: Vec<(&'a str, TextRange)>,
    /// Bound when the step has run.
    pub bound: BTreeSet<&'a str>,
    /// Perhaps bound in the middle of it, by `:=` or a pattern.
    pub slipped: BTreeSet<&'a str>,
    pub deleted: BTreeSet<&'a str>,
    /// Mentioned by code that runs later: a nested function, a class, a lambda or a generator.
    pub captured: BTreeSet<&'a str>,
    /// Declared `global` or `nonlocal`, here or in nested code.
    pub shared: BTreeSet<&'a str>,
    /// The variables of the comprehensions around what is being visited.
    hidden: Vec<&'a str>,
    is_deferred: bool,
}

impl<'a> FlowNames<'a> {
    pub fn of(step: FlowStep<'a>) -> Self {
        let mut names = Self::default();
        match step {
            FlowStep::Entry(parameters) => names.bound.extend(parameters.iter().map(|it| it.name().as_str())),
            FlowStep::Return | FlowStep::Escape => {}
            FlowStep::Simple(stmt) => names.visit_stmt(stmt),
            FlowStep::Test(expr) | FlowStep::Subject(expr) => names.visit_expr(expr),
            FlowStep::Assert(assert) => {
                [&assert.test].into_iter().chain(&assert.msg).for_each(|it| names.visit_expr(it))
            }
            FlowStep::Iterate(repeat) => names.visit_expr(&repeat.iter),
            FlowStep::Fetch(repeat) => names.visit_expr(&repeat.target),
            FlowStep::Enter(with) => with.items.iter().for_each(|item| names.visit_with_item(item)),
            FlowStep::Case(case) => {
                names.visit_pattern(&case.pattern);
                case.guard.iter().for_each(|guard| names.visit_expr(guard));
            }
            FlowStep::Handler(handler) => {
                handler.type_.iter().for_each(|class| names.visit_expr(class));
                names.bound.extend(handler.name.as_deref());
            }
        }
        names
    }

    pub fn in_block(body: &'a [Stmt]) -> Self {
        let mut names = Self::default();
        names.visit_body(body);
        names
    }

    /// Every name whose value the step may change.
    pub fn changed(&self) -> impl Iterator<Item = &'a str> {
        self.bound.iter().chain(&self.slipped).chain(&self.deleted).copied()
    }

    fn bind(&mut self, name: &'a str) {
        if !self.is_deferred {
            self.bound.insert(name);
        }
    }

    fn deferred(&mut self, visit: impl FnOnce(&mut Self)) {
        let was_deferred = std::mem::replace(&mut self.is_deferred, true);
        visit(self);
        self.is_deferred = was_deferred;
    }

    fn comprehension(&mut self, generators: &'a [ast::Comprehension], elements: &[&'a Expr]) {
        let outer = self.hidden.len();
        for generator in generators {
            self.visit_expr(&generator.iter);
            let mut target = Self::default();
            target.visit_expr(&generator.target);
            self.hidden.extend(target.bound);
            generator.ifs.iter().for_each(|test| self.visit_expr(test));
        }
        elements.iter().for_each(|element| self.visit_expr(element));
        self.hidden.truncate(outer);
    }
}

impl<'a> SourceOrderVisitor<'a> for FlowNames<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::FunctionDef(def) => {
                def.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
                self.visit_parameters(&def.parameters);
                self.bind(&def.name);
                self.deferred(|names| names.visit_body(&def.body));
            }
            Stmt::ClassDef(class) => {
                class.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
                class.arguments.iter().for_each(|bases| self.visit_arguments(bases));
                self.bind(&class.name);
                self.deferred(|names| names.visit_body(&class.body));
            }
            Stmt::Global(ast::StmtGlobal { names, .. }) | Stmt::Nonlocal(ast::StmtNonlocal { names, .. }) => {
                self.shared.extend(names.iter().map(ast::Identifier::as_str));
            }
            Stmt::AnnAssign(declaration) if declaration.value.is_none() => {}
            Stmt::AugAssign(update) if !self.is_deferred => {
                self.read.extend(update.target.as_name_expr().map(|name| (name.id.as_str(), name.range())));
                source_order::walk_stmt(self, stmt);
            }
            _ => source_order::walk_stmt(self, stmt),
        }
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_alias(&mut self, alias: &'a ast::Alias) {
        self.bind(alias.asname.as_deref().or(alias.name.split('.').next()).unwrap_or_default());
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        let name = match pattern {
            Pattern::MatchAs(ast::PatternMatchAs { name, .. })
            | Pattern::MatchStar(ast::PatternMatchStar { name, .. })
            | Pattern::MatchMapping(ast::PatternMatchMapping { rest: name, .. }) => name.as_deref(),
            _ => None,
        };
        self.slipped.extend(name.filter(|_| !self.is_deferred));
        source_order::walk_pattern(self, pattern);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Name(name) if self.hidden.contains(&name.id.as_str()) => {}
            Expr::Name(name) if self.is_deferred => _ = self.captured.insert(&name.id),
            Expr::Name(name) if name.ctx.is_store() => self.bind(&name.id),
            Expr::Name(name) if name.ctx.is_del() => _ = self.deleted.insert(&name.id),
            Expr::Name(name) => self.read.push((&name.id, name.range())),
            Expr::Named(named) if !self.is_deferred => {
                self.slipped.extend(named.target.as_name_expr().map(|name| name.id.as_str()));
                self.visit_expr(&named.value);
            }
            Expr::Lambda(lambda) => {
                lambda.parameters.iter().for_each(|parameters| self.visit_parameters(parameters));
                self.deferred(|names| names.visit_expr(&lambda.body));
            }
            Expr::ListComp(ast::ExprListComp { generators, elt, .. })
            | Expr::SetComp(ast::ExprSetComp { generators, elt, .. }) => self.comprehension(generators, &[elt]),
            Expr::DictComp(dict) => {
                self.comprehension(&dict.generators, &[dict.key.as_deref().unwrap_or(&dict.value), &dict.value]);
            }
            Expr::Generator(lazy) => {
                let before = self.read.len();
                self.comprehension(&lazy.generators, &[&lazy.elt]);
                self.captured.extend(self.read[before..].iter().map(|(name, _)| *name));
            }
            _ => source_order::walk_expr(self, expr),
        }
    }
}
