//! One of a program's tests, with the data and the helpers that it takes to read it.

use std::collections::BTreeSet;

use ruff_python_ast::{Stmt, StmtClassDef};
use ruff_text_size::{Ranged, TextRange};

use super::calls::check_function;
use super::{Nodes, bound_by, indentation, is_string, read, used_by};
use crate::language::python::syntax::tree::LineIndex;

const SET_UPS: [&str; 4] = ["setUp", "setUpClass", "setup_method", "setup_class"];

fn shown(tests: &str, stmt: &Stmt) -> String {
    format!("{}{}", indentation(tests, stmt).unwrap_or(""), &tests[stmt.range()])
}

fn is_definition(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::FunctionDef(_) | Stmt::ClassDef(_) | Stmt::Import(_) | Stmt::ImportFrom(_))
}

/// The test that holds a line, or else the first one: a method of a class, a function or a statement.
pub fn test_at(tests: &str, line: Option<u32>, entry: Option<&str>) -> Option<String> {
    read(tests, |body| {
        let lines = LineIndex::new(tests);
        let line = line.or_else(|| Some(lines.number(first_test(tests, body)?.start())))?;
        let holds = |stmt: &Stmt| (lines.number(stmt.start())..=lines.number(stmt.end())).contains(&line);
        let at = body.iter().position(holds)?;
        let (text, parts) = match &body[at] {
            Stmt::ClassDef(class) => {
                let members = members(tests, class, class.body.iter().find(|stmt| holds(stmt))?);
                let bases = class.arguments.as_ref().map_or("", |bases| &tests[bases.range()]);
                let texts = Vec::from_iter(members.iter().map(|stmt| shown(tests, stmt)));
                (format!("class {}{bases}:\n{}", class.name, texts.join("\n\n")), members)
            }
            Stmt::FunctionDef(def) if check_function(body).is_some_and(|check| check.range() == def.range()) => {
                let inner = def.body.iter().position(holds)?;
                let mut parts = needed_by(tests, &[&def.body[inner]], &def.body[..inner], &def.body[..inner]);
                parts.push(&def.body[inner]);
                let statements = Vec::from_iter(parts.iter().map(|stmt| shown(tests, stmt))).join("\n");
                let (parameters, entry) = (&tests[def.parameters.range()], entry.unwrap_or("..."));
                (format!("def check{parameters}:\n{statements}\n\ncheck({entry})"), parts)
            }
            outer => (shown(tests, outer), vec![outer]),
        };
        // A function runs once the whole file has.
        let before = if is_definition(&body[at]) { body } else { &body[..at] };
        let others = needed_by(tests, &parts, before, body).into_iter().filter(|stmt| !holds(stmt));
        Some(Vec::from_iter(others.map(|stmt| shown(tests, stmt)).chain([text])).join("\n"))
    })
}

/// The first assertion, or the first use of the helper that holds it.
fn first_test<'a>(tests: &str, body: &'a [Stmt]) -> Option<&'a Stmt> {
    let all = Nodes::of(body).statements;
    let is_assertion = |stmt: &Stmt| stmt.is_assert_stmt() || tests[stmt.range()].starts_with("self.assert");
    let mut assertions = all.iter().copied().filter(|stmt| is_assertion(stmt));
    let first = assertions.clone().find(|stmt| tests[stmt.range()].contains('(')).or(assertions.next())?;
    let functions = all.iter().filter_map(|stmt| stmt.as_function_def_stmt());
    let around = functions.rev().find(|def| def.range().contains_range(first.range()));
    let is_check = |range: TextRange| check_function(body).is_some_and(|check| check.range() == range);
    let helper = around.filter(|def| !def.parameters.is_empty() && !is_check(def.range()));
    let first_use = helper.and_then(|def| {
        let is_use = |stmt: &&Stmt| {
            let callee =
                stmt.as_expr_stmt().and_then(|it| it.value.as_call_expr()).map(|call| &tests[call.func.range()]);
            callee.is_some_and(|callee| callee.strip_prefix("self.").unwrap_or(callee) == def.name.as_str())
        };
        all.iter().copied().find(is_use)
    });
    Some(first_use.unwrap_or(first))
}

/// A method, with what sets it up and the members that these use.
fn members<'a>(tests: &str, class: &'a StmtClassDef, test: &'a Stmt) -> Vec<&'a Stmt> {
    let is_set_up = |stmt: &&Stmt| bound_by(stmt).iter().any(|name| SET_UPS.contains(name));
    let mut kept = Vec::from_iter(class.body.iter().filter(is_set_up).filter(|it| *it != test).chain([test]));
    while let Some(used) = class.body.iter().find(|member| {
        let is_used = |name: &&str| kept.iter().any(|stmt| tests[stmt.range()].contains(&format!("self.{name}")));
        kept.iter().all(|stmt| stmt.range() != member.range()) && bound_by(member).iter().any(is_used)
    }) {
        kept.push(used);
    }
    kept.sort_by_key(|stmt| stmt.start());
    kept
}

/// In their order: the definitions in `scope` that `parts` use, and the statements of `before` that make their data.
fn needed_by<'a>(tests: &str, parts: &[&'a Stmt], before: &'a [Stmt], scope: &'a [Stmt]) -> Vec<&'a Stmt> {
    let plain = || before.iter().filter(|stmt| !is_definition(stmt) && !is_string(stmt));
    let stored =
        |stmt| Vec::from_iter(Nodes::of(std::slice::from_ref(stmt)).names().filter(|name| name.ctx.is_store()));
    let variables = BTreeSet::from_iter(plain().flat_map(stored).map(|name| name.id.as_str()));
    let mut wanted = BTreeSet::from_iter(parts.iter().flat_map(|stmt| used_by(stmt)));
    let (mut kept, mut earlier) = (Vec::<&Stmt>::new(), plain().rev());
    loop {
        let is_new = |stmt: &&Stmt| kept.iter().all(|known| known.range() != stmt.range());
        let defines = |stmt: &&Stmt| is_definition(stmt) && bound_by(stmt).iter().any(|name| wanted.contains(name));
        let prepares = |stmt: &&Stmt| {
            let touched = if stmt.is_assign_stmt() && !bound_by(stmt).is_empty() {
                BTreeSet::from_iter(bound_by(stmt))
            } else {
                used_by(stmt)
            };
            !tests[stmt.range()].contains("assert") && touched.intersection(&wanted).any(|it| variables.contains(it))
        };
        let Some(next) = scope.iter().filter(is_new).find(defines).or_else(|| earlier.find(prepares)) else { break };
        wanted.extend(used_by(next));
        // What a variable held before it was assigned anew belongs to another test.
        if let Some(assign) = next.as_assign_stmt() {
            let value = Nodes::of_expression(&assign.value);
            wanted.retain(|name| value.mentions(name) || !bound_by(next).contains(name));
        }
        kept.push(next);
    }
    kept.sort_by_key(|stmt| stmt.start());
    kept
}
