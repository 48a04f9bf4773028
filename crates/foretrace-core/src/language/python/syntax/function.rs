//! The functions of a file, each with what questions about its run refer to: statements, variables and constants.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Pattern, Stmt};
use ruff_text_size::{Ranged, TextSize};

use super::Outline;
use super::listing::LineRange;
use super::tree::{self, LineIndex};

#[derive(Debug, Clone, Default)]
pub struct Function {
    /// Without the module, as in `Class.name` or `outer.inner`.
    pub name: String,
    /// The innermost class around it, by which Python mangles private names; or empty.
    pub class: String,
    /// The line of the first decorator, or else of `def`.
    pub first_line: u32,
    pub def_line: u32,
    pub last_line: u32,
    /// The lines that compile to it: the module's statement that holds it, or of a class only the header and that member.
    pub needed: Vec<LineRange>,
    pub is_generator: bool,
    pub parameters: Vec<String>,
    /// With the parameters, and without the variables of comprehensions.
    pub locals: BTreeSet<String>,
    /// The locals that a nested function declares `nonlocal`.
    pub shared: BTreeSet<String>,
    /// The attributes of locals that its text names, such as `self.seen`.
    pub paths: BTreeSet<String>,
    /// The variables and attributes whose new value is made from their old one.
    pub recurrent: BTreeSet<String>,
    /// Whether it may hold the dictionary of its locals, which looking at them would change.
    pub reads_own_locals: bool,
    /// What can be visited, by line. Of statements that share a line, the first.
    pub statements: BTreeMap<u32, Statement>,
    /// The text of each number and string in its conditions and comparisons.
    pub constants: BTreeSet<String>,
}

#[derive(Debug, Clone)]
pub struct Statement {
    pub role: Role,
    /// Of a compound statement, the last line of its header.
    pub last_line: u32,
    /// The text of the condition of an `if`, `elif` or `while`.
    pub condition: Option<String>,
    /// Whether its line holds more that may call something: another statement, or a `case` with a guard.
    pub shares_line: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    If,
    While,
    For,
}

impl Role {
    pub fn is_loop(self) -> bool {
        matches!(self, Self::While | Self::For)
    }
}

/// Every `def`, in the order of the source, but for the stubs of overloads.
pub fn functions(text: &str, outline: &Outline) -> Result<Vec<Function>> {
    tree::with_tree(text, |tree| {
        let lines = LineIndex::new(text);
        let mut collector =
            Collector { text, lines, outline, found: Vec::new(), members: &[], top: (0, 0), scope: Scope::default() };
        for statement in tree.suite() {
            collector.top = collector.span(statement);
            collector.members = statement.as_class_def_stmt().map_or(&[][..], |class| &class.body[..]);
            collector.visit_stmt(statement);
        }
        collector.found.sort_by_key(|function| function.def_line);
        collector.found
    })
}

/// A module, class, lambda or function. Only what is found of a function is kept.
#[derive(Default)]
struct Scope {
    prefix: String,
    function: Function,
    declared: BTreeSet<String>,
    /// The names that this scope, or one inside it, declares `nonlocal`.
    nonlocal: BTreeSet<String>,
    inner_nonlocal: BTreeSet<String>,
    is_comparing: bool,
}

struct Collector<'a> {
    text: &'a str,
    lines: LineIndex,
    outline: &'a Outline,
    found: Vec<Function>,
    top: LineRange,
    /// The body of the module's statement, if that is a class.
    members: &'a [Stmt],
    scope: Scope,
}

impl Collector<'_> {
    fn line(&self, at: TextSize) -> u32 {
        self.outline.statement_line(self.lines.number(at))
    }

    fn last_line(&self, at: TextSize) -> u32 {
        let first = self.line(at);
        (first..).take_while(|line| self.outline.statement_line(*line) == first).last().unwrap_or(first)
    }

    fn span(&self, stmt: &Stmt) -> LineRange {
        (self.line(stmt.start()), self.last_line(stmt.end()))
    }

    fn needed_for(&self, stmt: &Stmt) -> Vec<LineRange> {
        match self.members.iter().find(|member| member.range().contains_range(stmt.range())) {
            Some(member) => vec![(self.top.0, self.line(self.members[0].start()) - 1), self.span(member)],
            None => vec![self.top],
        }
    }

    fn source(&self, node: impl Ranged) -> String {
        self.text.get(node.range().to_std_range()).unwrap_or("").to_owned()
    }

    fn statement(&mut self, at: TextSize, role: Role, condition: Option<&Expr>) {
        let (line, last_line, condition) = (self.line(at), self.last_line(at), condition.map(|c| self.source(c)));
        self.share_line(at);
        self.scope.function.statements.entry(line).or_insert(Statement {
            role,
            last_line,
            condition,
            shares_line: false,
        });
    }

    fn share_line(&mut self, at: TextSize) {
        let line = self.line(at);
        self.scope.function.statements.entry(line).and_modify(|statement| statement.shares_line = true);
    }

    fn bind(&mut self, name: &str) {
        self.scope.function.locals.insert(name.to_owned());
    }

    fn within(&mut self, name: &str, class: String, visit: impl FnOnce(&mut Self)) -> Scope {
        let function = Function { name: format!("{}{name}", self.scope.prefix), class, ..Function::default() };
        let inner = Scope { prefix: format!("{}.", function.name), function, ..Scope::default() };
        let outer = std::mem::replace(&mut self.scope, inner);
        visit(self);
        let inner = std::mem::replace(&mut self.scope, outer);
        self.scope.inner_nonlocal.extend(inner.nonlocal.iter().chain(&inner.inner_nonlocal).cloned());
        inner
    }

    fn function(&mut self, stmt: &Stmt, def: &ast::StmtFunctionDef) {
        def.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
        self.visit_parameters(&def.parameters);
        let docstring = matches!(def.body.first(), Some(Stmt::Expr(first)) if first.value.is_string_literal_expr());
        let body = def.body.get(usize::from(docstring)..).unwrap_or(&[]);
        let Scope { mut function, declared, inner_nonlocal, .. } =
            self.within(&def.name, self.scope.function.class.clone(), |this| this.visit_body(body));
        function.parameters = def.parameters.iter().map(|parameter| parameter.name().to_string()).collect();
        function.locals.extend(function.parameters.iter().cloned());
        function.locals.retain(|name| !declared.contains(name));
        function.shared = function.locals.intersection(&inner_nonlocal).cloned().collect();
        function.paths.retain(|path| path.split('.').next().is_some_and(|root| function.locals.contains(root)));
        (function.first_line, function.def_line) = (self.line(stmt.start()), self.line(def.name.start()));
        (function.last_line, function.needed) = (self.last_line(stmt.end()), self.needed_for(stmt));
        if !def.decorator_list.iter().any(|decorator| self.source(&decorator.expression).ends_with("overload")) {
            self.found.push(function);
        }
    }
}

/// The `c` of `a.b.c`.
pub fn last_part(dotted: &str) -> &str {
    dotted.rsplit('.').next().unwrap_or(dotted)
}

/// `a.b.c`, if the expression is no more than that.
pub fn dotted(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Name(name) => Some(name.id.to_string()),
        Expr::Attribute(attribute) => Some(format!("{}.{}", dotted(&attribute.value)?, attribute.attr)),
        _ => None,
    }
}

/// The name that a pattern itself binds.
pub fn captured(pattern: &Pattern) -> Option<&ast::Identifier> {
    match pattern {
        Pattern::MatchAs(ast::PatternMatchAs { name, .. })
        | Pattern::MatchStar(ast::PatternMatchStar { name, .. })
        | Pattern::MatchMapping(ast::PatternMatchMapping { rest: name, .. }) => name.as_ref(),
        _ => None,
    }
}

impl<'a> Visitor<'a> for Collector<'_> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::Try(_) => {}
            Stmt::For(_) => self.statement(stmt.start(), Role::For, None),
            Stmt::While(looping) => self.statement(stmt.start(), Role::While, Some(&looping.test)),
            Stmt::If(choice) => {
                self.statement(stmt.start(), Role::If, Some(&choice.test));
                for clause in choice.elif_else_clauses.iter().filter(|clause| clause.test.is_some()) {
                    self.statement(clause.start(), Role::If, clause.test.as_ref());
                }
            }
            _ => self.statement(stmt.start(), Role::Plain, None),
        }
        match stmt {
            Stmt::FunctionDef(def) => {
                self.bind(&def.name);
                self.function(stmt, def);
            }
            Stmt::ClassDef(def) => {
                self.bind(&def.name);
                self.within(&def.name, def.name.to_string(), |this| this.visit_body(&def.body));
            }
            Stmt::AugAssign(assign) => {
                self.scope.function.recurrent.extend(dotted(&assign.target));
                visitor::walk_stmt(self, stmt);
            }
            Stmt::Assign(assign) => {
                let value = self.source(&*assign.value);
                let is_read = |name: &String| {
                    value.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).any(|word| word == name)
                };
                let parts = |target: &'a Expr| {
                    target.as_tuple_expr().map_or(std::slice::from_ref(target), |tuple| &tuple.elts[..])
                };
                self.scope
                    .function
                    .recurrent
                    .extend(assign.targets.iter().flat_map(parts).filter_map(dotted).filter(is_read));
                visitor::walk_stmt(self, stmt);
            }
            Stmt::Global(global) => self.scope.declared.extend(global.names.iter().map(ToString::to_string)),
            Stmt::Nonlocal(nonlocal) => {
                self.scope.declared.extend(nonlocal.names.iter().map(ToString::to_string));
                self.scope.nonlocal.extend(nonlocal.names.iter().map(ToString::to_string));
            }
            _ => visitor::walk_stmt(self, stmt),
        }
    }

    fn visit_alias(&mut self, alias: &'a ast::Alias) {
        self.bind(alias.asname.as_ref().unwrap_or(&alias.name).split('.').next().unwrap_or_default());
    }

    fn visit_except_handler(&mut self, handler: &'a ast::ExceptHandler) {
        let ast::ExceptHandler::ExceptHandler(clause) = handler;
        clause.name.iter().for_each(|name| self.bind(name));
        visitor::walk_except_handler(self, handler);
    }

    fn visit_match_case(&mut self, case: &'a ast::MatchCase) {
        visitor::walk_match_case(self, case);
        case.guard.iter().for_each(|guard| self.share_line(guard.start()));
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        captured(pattern).inspect(|name| self.bind(name));
        visitor::walk_pattern(self, pattern);
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_comprehension(&mut self, comprehension: &'a ast::Comprehension) {
        self.visit_expr(&comprehension.iter);
        comprehension.ifs.iter().for_each(|condition| self.visit_expr(condition));
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        let was_comparing = self.scope.is_comparing;
        match expr {
            Expr::Name(name) if !name.ctx.is_load() => self.bind(&name.id),
            Expr::Yield(_) | Expr::YieldFrom(_) => self.scope.function.is_generator = true,
            Expr::Attribute(_) => self.scope.function.paths.extend(dotted(expr)),
            Expr::Compare(_) => self.scope.is_comparing = true,
            Expr::NumberLiteral(_) | Expr::StringLiteral(_) if was_comparing => {
                let text = self.source(expr);
                self.scope.function.constants.insert(text);
            }
            Expr::Lambda(lambda) => {
                self.within("<lambda>", String::new(), |this| this.visit_expr(&lambda.body));
                return;
            }
            Expr::Call(call) => match &*call.func {
                Expr::Name(name) => {
                    let is_bare = call.arguments.is_empty() && matches!(name.id.as_str(), "locals" | "vars");
                    let is_run_here = call.arguments.len() == 1 && matches!(name.id.as_str(), "exec" | "eval");
                    self.scope.function.reads_own_locals |= is_bare || is_run_here;
                }
                // A method is no variable, and its arguments are often what the code compares with.
                Expr::Attribute(method) => {
                    self.visit_expr(&method.value);
                    self.scope.is_comparing |=
                        matches!(method.attr.as_str(), "startswith" | "endswith" | "split" | "find");
                    self.visit_arguments(&call.arguments);
                    self.scope.is_comparing = was_comparing;
                    return;
                }
                _ => {}
            },
            _ => {}
        }
        visitor::walk_expr(self, expr);
        self.scope.is_comparing = was_comparing;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "class Box:
    @cached
    def fill(self, a, *rest, b=1, **more):
        'Docstring.'
        global seen
        import os.path
        seen = [x for x in self.items if (y := x)]
        try:
            def inner():
                nonlocal a
                yield z
        except E as error:
            if (a > 3
                    and self.name.startswith('p')): pass
            elif b: pass
";

    #[test]
    fn a_function_knows_its_statements_variables_and_constants() {
        let found = functions(TEXT, &Outline::parse(TEXT).unwrap()).unwrap();
        let [fill, inner] = &found[..] else { panic!("{found:?}") };
        let list = |names: &BTreeSet<String>| Vec::from_iter(names.iter().map(String::as_str)).join(" ");
        assert_eq!((&*fill.name, &*inner.name, &*inner.class), ("Box.fill", "Box.fill.inner", "Box"));
        assert_eq!(
            (fill.first_line, fill.def_line, fill.last_line, &inner.needed[..]),
            (2, 3, 15, &[(1, 1), (2, 15)][..])
        );
        assert_eq!(fill.parameters, ["self", "a", "rest", "b", "more"]);
        assert_eq!(list(&fill.locals), "a b error inner more os rest self y");
        assert_eq!([&fill.shared, &fill.paths, &fill.constants].map(list), ["a", "self.items self.name", "'p' 3"]);
        assert_eq!(Vec::from_iter(fill.statements.keys().copied()), [5, 6, 7, 9, 13, 15]);
        assert_eq!((fill.statements[&13].role, fill.statements[&13].last_line), (Role::If, 14));
        assert_eq!((fill.is_generator, inner.is_generator), (false, true));
    }
}
