//! Reads a file's facts from its syntax tree, guessing how often each line runs from the loops and branches around it.

use std::collections::HashMap;

use anyhow::Result;
use ruff_python_ast::visitor::source_order::{self, SourceOrderVisitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};

use super::costs::{self, Cost};
use super::facts::{CallTarget, Class, Facts, FunctionFacts, Receiver, Use};
use crate::language::python::syntax::Outline;
use crate::language::python::syntax::tree::{self, LineIndex};

const BRANCH: f64 = 0.5;
/// Handlers, and branches that raise.
const RARE: f64 = 0.03;
/// What is left of a block after a branch that may leave it.
const AFTER_EXIT: f64 = 0.8;
/// Keeps products of nested loops finite.
const MAX_TIMES: f64 = 1e9;

pub fn read(text: &str) -> Result<Facts> {
    tree::with_tree(text, |tree| {
        let (lines, outline) = (LineIndex::new(text), Outline::of(text, tree));
        let mut reader = Reader { lines, outline, facts: Facts::default(), scope: Scope::default() };
        reader.visit_body(tree.suite());
        reader.facts
    })
}

#[derive(Default)]
struct Scope<'a> {
    prefix: String,
    /// None in code that runs at import, which is before the test.
    function: Option<usize>,
    class: Option<usize>,
    is_class_body: bool,
    /// How often the current line runs in one call.
    times: f64,
    /// Each local, with the name of what was called to make it.
    locals: HashMap<&'a str, Option<&'a str>>,
    is_generator: bool,
}

struct Reader<'a> {
    lines: LineIndex,
    outline: Outline,
    facts: Facts,
    scope: Scope<'a>,
}

impl<'a> Reader<'a> {
    fn line(&self, at: TextSize) -> u32 {
        self.outline.statement_line(self.lines.number(at))
    }

    fn function(&mut self) -> Option<&mut FunctionFacts> {
        self.facts.functions.get_mut(self.scope.function?)
    }

    fn spend(&mut self, at: TextSize, cost: Cost) {
        if cost.micros > 0.0 && self.scope.function.is_some() {
            let entry = (self.line(at), cost * self.scope.times);
            self.function().into_iter().for_each(|function| function.costs.push(entry));
        }
    }

    fn uses(&mut self, at: TextSize, target: CallTarget, library: Option<Cost>) {
        let (line, times) = (self.line(at), self.scope.times);
        if let Some(function) = self.function() {
            function.uses.push(Use { line, times, target, library });
        }
    }

    fn repeated(&mut self, factor: f64, visit: impl FnOnce(&mut Self)) {
        let times = self.scope.times;
        self.scope.times = (times * factor).min(MAX_TIMES);
        visit(self);
        self.scope.times = times;
    }

    fn branch(&mut self, chance: f64, body: &'a [Stmt]) {
        let raises = body.last().is_some_and(Stmt::is_raise_stmt);
        self.repeated(if raises { RARE } else { chance }, |this| this.visit_body(body));
    }

    fn define(
        &mut self,
        name: &str,
        at: TextSize,
        parameters: Option<&'a ast::Parameters>,
        body: impl FnOnce(&mut Self),
    ) {
        let index = self.facts.functions.len();
        self.uses(at, CallTarget::Inner(index), None);
        let name = format!("{}{name}", self.scope.prefix);
        let (prefix, class) = (format!("{name}."), self.scope.class);
        self.facts.functions.push(FunctionFacts {
            name,
            class,
            is_method: self.scope.is_class_body,
            ..FunctionFacts::default()
        });
        let locals = parameters.into_iter().flatten().map(|parameter| (parameter.name().as_str(), None)).collect();
        let inner = Scope { prefix, function: Some(index), class, times: 1.0, locals, ..Scope::default() };
        let outer = std::mem::replace(&mut self.scope, inner);
        body(self);
        self.scope = outer;
    }

    fn def(&mut self, def: &'a ast::StmtFunctionDef) {
        let decorators = || def.decorator_list.iter().map(|decorator| last_name(&decorator.expression));
        if decorators().any(|name| name == "overload") {
            return;
        }
        self.spend(def.name.start(), costs::INSTANCE);
        self.define(&def.name, def.name.start(), Some(&def.parameters), |this| {
            if let Some(function) = this.function() {
                function.is_property = decorators().any(|name| name.ends_with("property"));
            }
            // A decorator of the project's own usually wraps every call.
            decorators().for_each(|name| this.uses(def.name.start(), CallTarget::Name(name.into()), None));
            this.visit_body(&def.body);
            if this.scope.is_generator || def.is_async {
                this.scope.times = 1.0;
                this.spend(def.body.last().map_or(def.start(), Ranged::start), costs::GENERATOR);
            }
        });
    }

    fn class(&mut self, def: &'a ast::StmtClassDef) {
        self.spend(def.name.start(), costs::CLASS);
        let name = format!("{}{}", self.scope.prefix, def.name);
        let inner = Scope {
            prefix: format!("{name}."),
            class: Some(self.facts.classes.len()),
            is_class_body: true,
            locals: HashMap::new(),
            ..self.scope
        };
        self.facts.classes.push(Class { name, bases: def.bases().iter().map(|base| last_name(base).into()).collect() });
        let outer = std::mem::replace(&mut self.scope, inner);
        self.visit_body(&def.body);
        self.scope = outer;
    }

    fn import(&mut self, at: TextSize, from: &str, names: &[ast::Alias]) {
        self.spend(at, costs::IMPORT);
        for alias in names {
            self.facts.has_star_import |= &alias.name == "*";
            let (name, path) = match &alias.asname {
                Some(name) => (name.as_str(), alias.name.as_str()),
                None => alias.name.split('.').next().map_or(("", ""), |first| (first, first)),
            };
            self.facts.imports.insert(name.into(), format!("{from}{path}"));
        }
    }

    fn choice(&mut self, choice: &'a ast::StmtIf) {
        self.visit_expr(&choice.test);
        self.branch(BRANCH, &choice.body);
        let mut reached = 1.0 - BRANCH;
        for clause in &choice.elif_else_clauses {
            self.repeated(reached, |this| clause.test.iter().for_each(|test| this.visit_expr(test)));
            self.branch(if clause.test.is_some() { reached * BRANCH } else { reached }, &clause.body);
            reached *= AFTER_EXIT;
        }
        if matches!(choice.body.last(), Some(Stmt::Return(_) | Stmt::Continue(_) | Stmt::Break(_))) {
            self.scope.times *= AFTER_EXIT;
        }
    }

    /// Visits what a loop runs over, and returns its number of turns.
    fn turns(&mut self, items: &'a Expr) -> f64 {
        let turns = costs::length(items).unwrap_or(costs::USUAL_LENGTH);
        self.visit_expr(items);
        self.spend(items.start(), costs::cost(0.1 * (1.0 + turns), 50.0));
        self.special(items, "__iter__");
        turns
    }

    /// Syntax that calls a special method, if the object is of one of the project's classes.
    fn special(&mut self, object: &'a Expr, method: &str) {
        self.uses(object.start(), CallTarget::Attribute(self.receiver(object), method.into()), Some(Cost::default()));
    }

    fn comprehension(&mut self, generators: &'a [ast::Comprehension], elements: &[&'a Expr], bytes: f64) {
        self.repeated(1.0, |this| {
            for generator in generators {
                this.scope.times = (this.scope.times * this.turns(&generator.iter)).min(MAX_TIMES);
                this.visit_expr(&generator.target);
                generator.ifs.iter().for_each(|test| this.visit_expr(test));
            }
            for element in elements {
                this.spend(element.start(), costs::cost(0.05, bytes));
                this.visit_expr(element);
            }
        });
    }

    fn receiver(&self, object: &Expr) -> Receiver {
        match object {
            Expr::Name(name) if matches!(name.id.as_str(), "self" | "cls") => Receiver::Own,
            Expr::Name(name) => match self.scope.locals.get(name.id.as_str()) {
                Some(made_by) => made_by.map_or(Receiver::Unknown, |class| Receiver::Named(class.into())),
                None => Receiver::Named(name.id.to_string()),
            },
            Expr::Call(_) if last_name(object) == "super" => Receiver::Super,
            Expr::Call(_) | Expr::Attribute(_) => Receiver::Named(last_name(object).into()),
            _ => Receiver::Unknown,
        }
    }

    fn call(&mut self, call: &'a ast::ExprCall) {
        let at = call.start();
        match &*call.func {
            Expr::Name(name) => {
                let library = costs::of_library_call("", &name.id, call);
                match (name.id.as_str(), &*call.arguments.args) {
                    ("getattr", [_, attribute, ..]) => {
                        leading_text(attribute)
                            .into_iter()
                            .for_each(|text| self.uses(at, CallTarget::Prefixed(text), None));
                    }
                    (builtin @ ("str" | "repr" | "len" | "iter" | "next" | "hash"), [object, ..]) => {
                        self.special(object, &format!("__{builtin}__"));
                    }
                    ("list" | "tuple", [object]) => self.special(object, "__iter__"),
                    _ => {}
                }
                if self.scope.locals.contains_key(name.id.as_str()) {
                    self.special(&call.func, "__call__");
                    self.spend(at, library);
                } else {
                    self.uses(at, CallTarget::Name(name.id.to_string()), Some(library));
                }
            }
            Expr::Attribute(attribute) => {
                let owner = Some(last_name(&attribute.value)).filter(|name| !name.is_empty()).unwrap_or("object");
                let library = costs::of_library_call(owner, &attribute.attr, call);
                let target = CallTarget::Attribute(self.receiver(&attribute.value), attribute.attr.to_string());
                self.uses(at, target, Some(library));
                self.visit_expr(&attribute.value);
            }
            other => {
                self.spend(at, costs::of_library_call("", "", call));
                self.visit_expr(other);
            }
        }
        self.visit_arguments(&call.arguments);
    }
}

impl<'a> SourceOrderVisitor<'a> for Reader<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::FunctionDef(def) => return self.def(def),
            Stmt::ClassDef(def) => return self.class(def),
            Stmt::Global(_) | Stmt::Nonlocal(_) => return,
            Stmt::Expr(bare) if bare.value.is_literal_expr() => return,
            Stmt::Raise(_) => self.spend(stmt.start(), costs::EXCEPTION),
            _ => self.spend(stmt.start(), costs::STEP),
        }
        match stmt {
            Stmt::Import(import) => self.import(stmt.start(), "", &import.names),
            Stmt::ImportFrom(import) => {
                let module = import.module.as_ref().map_or(String::new(), |module| format!("{module}."));
                self.import(stmt.start(), &(".".repeat(import.level.min(1) as usize) + &module), &import.names);
            }
            Stmt::If(choice) => self.choice(choice),
            Stmt::For(repeat) => {
                let turns = self.turns(&repeat.iter);
                self.visit_expr(&repeat.target);
                self.repeated(turns, |this| this.visit_body(&repeat.body));
                self.branch(BRANCH, &repeat.orelse);
            }
            Stmt::While(_) => self.repeated(costs::USUAL_LENGTH, |this| source_order::walk_stmt(this, stmt)),
            Stmt::Assert(assert) => self.visit_expr(&assert.test),
            Stmt::Assign(ast::StmtAssign { targets, value, .. }) => {
                self.visit_expr(value);
                targets.iter().for_each(|target| self.visit_expr(target));
                if let ([Expr::Name(name)], Expr::Call(_)) = (targets.as_slice(), &**value) {
                    self.scope.locals.insert(&name.id, Some(last_name(value)));
                }
            }
            _ => source_order::walk_stmt(self, stmt),
        }
    }

    fn visit_except_handler(&mut self, ast::ExceptHandler::ExceptHandler(handler): &'a ast::ExceptHandler) {
        self.branch(RARE, &handler.body);
    }

    fn visit_match_case(&mut self, case: &'a ast::MatchCase) {
        self.branch(BRANCH, &case.body);
    }

    fn visit_with_item(&mut self, item: &'a ast::WithItem) {
        self.special(&item.context_expr, "__enter__");
        self.special(&item.context_expr, "__exit__");
        source_order::walk_with_item(self, item);
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_expr(&mut self, expr: &'a Expr) {
        let at = expr.start();
        if self.scope.function.is_none() {
            return;
        }
        self.spend(at, costs::of_expression(expr));
        match expr {
            Expr::Call(call) => return self.call(call),
            Expr::ListComp(list) => return self.comprehension(&list.generators, &[&list.elt], 10.0),
            Expr::SetComp(set) => return self.comprehension(&set.generators, &[&set.elt], 40.0),
            Expr::Generator(lazy) => return self.comprehension(&lazy.generators, &[&lazy.elt], 0.0),
            Expr::DictComp(dict) => {
                let elements: Vec<&Expr> = dict.key.iter().chain([&dict.value]).map(|element| &**element).collect();
                return self.comprehension(&dict.generators, &elements, 30.0);
            }
            Expr::Lambda(lambda) => {
                return self.define("<lambda>", at, lambda.parameters.as_deref(), |this| {
                    this.spend(at, costs::CALL);
                    this.visit_expr(&lambda.body);
                });
            }
            Expr::Name(name) if name.ctx.is_store() => drop(self.scope.locals.insert(&name.id, None)),
            Expr::Name(name) if !self.scope.locals.contains_key(name.id.as_str()) => {
                self.uses(at, CallTarget::Name(name.id.to_string()), None);
            }
            Expr::Attribute(attribute) if attribute.ctx.is_load() => {
                self.uses(at, CallTarget::Attribute(self.receiver(&attribute.value), attribute.attr.to_string()), None);
            }
            Expr::Subscript(item) => {
                self.special(&item.value, if item.ctx.is_load() { "__getitem__" } else { "__setitem__" });
            }
            Expr::Yield(_) | Expr::YieldFrom(_) => self.scope.is_generator = true,
            _ => {}
        }
        source_order::walk_expr(self, expr);
    }
}

/// The `c` of `a.b.c`, `c(...)` or `c[...]`.
fn last_name(expr: &Expr) -> &str {
    let named = match expr {
        Expr::Call(call) => &call.func,
        Expr::Subscript(item) => &item.value,
        _ => expr,
    };
    match named {
        Expr::Name(name) => &name.id,
        Expr::Attribute(attribute) => &attribute.attr,
        _ => "",
    }
}

/// The fixed start of a name that is put together at run time.
fn leading_text(expr: &Expr) -> Option<String> {
    let text = match expr {
        Expr::FString(text) => &*text.value.elements().next()?.as_literal()?.value,
        Expr::BinOp(both) => both.left.as_string_literal_expr()?.value.to_str(),
        _ => return None,
    };
    text.split('%').next().filter(|start| start.len() > 2).map(String::from)
}
