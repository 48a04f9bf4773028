//! Calls of a program: those that datasets and models give, and those that its tests make.

use std::collections::BTreeSet;

use rand::Rng;
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};

use super::{Names, Nodes, edited, indentation, read, read_expression};
use crate::language::python::syntax::constant::fold;
use crate::language::python::syntax::inputs::{self, Variation};
use crate::language::python::syntax::value::Literal;

/// The class that a scenario's harness defines.
const SCENARIO: &str = "Scenario";

pub fn is_call(text: &str) -> bool {
    read_expression(text.trim(), |expr| expr.is_call_expr().then_some(())).is_some()
}

/// The name in a call such as `name(...)`.
pub fn function_of(call: &str) -> Option<String> {
    read_expression(call, |expr| Some(expr.as_call_expr()?.func.as_name_expr()?.id.to_string()))
}

/// The expression that a dataset's `input` stands for, which may be only a call's arguments.
pub fn complete(code: &str, entry: Option<&str>, input: &str) -> Result<String, String> {
    let (input, names) = (input.trim(), Names::of(code));
    let named = entry.or(names.functions.iter().map(String::as_str).find(|name| *name == "f"));
    let used = read_expression(input, |expr| {
        let nodes = Nodes::of_expression(expr);
        let mut called = nodes.expressions.iter().filter_map(|expr| match &*expr.as_call_expr()?.func {
            Expr::Attribute(method) => method.value.as_name_expr(),
            other => other.as_name_expr(),
        });
        // CRUXEval's arguments for `f` may use the program's other names, but are never just a call of its code.
        let is_whole = |name: &str| if named == Some("f") { name == "f" } else { names.has(name) };
        let is_whole = called.any(|name| is_whole(&name.id));
        Some(is_whole || runs_own_code(expr, &names))
    });
    if used == Some(true) {
        return Ok(instantiated(code, input).unwrap_or(input.to_owned()));
    }
    let function = named.or(if let [only] = &names.functions[..] { Some(only) } else { None });
    match function.map(|function| format!("{function}({input})")).filter(|call| function_of(call).is_some()) {
        Some(call) => Ok(call),
        None => Err(format!("its `input` is no call of the program: {input:.80}")),
    }
}

/// Whether it is a call of one of the program's functions, or of a method of a new object of one of its classes.
fn runs_own_code(expr: &Expr, names: &Names) -> bool {
    let is_among = |expr: &Expr, all: &[String]| expr.as_name_expr().is_some_and(|it| all.contains(&it.id.to_string()));
    expr.as_call_expr().is_some_and(|call| match &*call.func {
        Expr::Attribute(method) => method.value.as_call_expr().is_some_and(|new| is_among(&new.func, &names.classes)),
        other => is_among(other, &names.functions),
    })
}

/// CodeMind writes `Test.test()` for `Test().test()`.
fn instantiated(code: &str, call: &str) -> Option<String> {
    let (class, method) = call.strip_suffix("()")?.split_once('.')?;
    read(code, |body| {
        let class = body.iter().filter_map(Stmt::as_class_def_stmt).rfind(|def| def.name.as_str() == class)?;
        let def = class.body.iter().filter_map(Stmt::as_function_def_stmt).find(|def| def.name.as_str() == method)?;
        (def.decorator_list.is_empty() && def.parameters.len() == 1).then(|| format!("{}().{method}()", class.name))
    })
}

pub(super) fn arguments(call: &ast::ExprCall) -> impl Iterator<Item = &Expr> {
    call.arguments.args.iter().chain(call.arguments.keywords.iter().map(|keyword| &keyword.value))
}

pub(super) fn check_function(body: &[Stmt]) -> Option<&ast::StmtFunctionDef> {
    let mut functions = body.iter().filter_map(Stmt::as_function_def_stmt);
    functions.find(|def| def.name.as_str() == "check" && def.parameters.len() == 1)
}

pub fn leaves_check_uncalled(tests: &str) -> bool {
    read(tests, |body| check_function(body).map(|_| !Nodes::of(body).mentions("check"))) == Some(true)
}

/// A call that tests make.
#[derive(Debug, Clone, PartialEq)]
pub struct DrawnCall {
    /// Tells it from the others of these tests.
    pub label: String,
    /// Code that has to follow the program.
    pub harness: String,
    pub call: String,
}

/// The distinct calls of the program's functions on constants. If there are none, each test of a `unittest` class up to
/// its first assertion; or else the calls on the program's objects and on variables that hold a constant.
pub fn drawn_from(tests: &str, entry: Option<&str>, names: &Names) -> Vec<DrawnCall> {
    let draw = |body: &[Stmt]| {
        let alias = check_function(body).and_then(|def| def.parameters.iter().next()).map(|it| it.name().as_str());
        let nodes = Nodes::of(body);
        let calls = |written: &dyn Fn(&ast::ExprCall) -> Option<String>| {
            let mut seen = BTreeSet::new();
            let calls = nodes.expressions.iter().filter_map(|expr| {
                let call = expr.as_call_expr()?;
                let name = call.func.as_name_expr()?.id.as_str();
                let function =
                    if Some(name) == alias { entry? } else { names.functions.iter().find(|own| *own == name)? };
                Some(format!("{function}{}", written(call)?)).filter(|call| seen.insert(call.clone()))
            });
            let number = |(n, call): (u32, _)| DrawnCall { label: n.to_string(), harness: String::new(), call };
            Vec::from_iter((1..).zip(calls).map(number))
        };
        let mut all = calls(&|call| {
            arguments(call).all(|argument| fold(argument).is_some()).then(|| tests[call.arguments.range()].to_owned())
        });
        if all.is_empty() && !names.has(SCENARIO) {
            all = scenarios(tests, body);
        }
        Some(if all.is_empty() { calls(&|call| resolved(tests, call, &nodes, names)) } else { all })
    };
    read(tests, draw).unwrap_or_default()
}

/// A call's arguments in their brackets, with the constant in place of each variable that is only there to hold it.
fn resolved(tests: &str, call: &ast::ExprCall, nodes: &Nodes, names: &Names) -> Option<String> {
    let is_built = |expr: &Expr| {
        let parts = Nodes::of_expression(expr);
        parts.names().all(|name| names.classes.contains(&name.id.to_string()))
    };
    let mut edits = Vec::new();
    for argument in arguments(call).filter(|argument| !is_built(argument)) {
        let name = &argument.as_name_expr()?.id;
        let mut assignments = nodes.statements.iter().filter_map(|stmt| stmt.as_assign_stmt());
        let held = &assignments.find(|assign| tests[assign.targets[0].range()] == **name)?.value;
        if !is_built(held) || nodes.names().filter(|used| used.id == *name).count() != 2 {
            return None;
        }
        let text = &tests[held.range()];
        let text = if held.is_tuple_expr() && !text.starts_with('(') { format!("({text})") } else { text.to_owned() };
        edits.push((argument.range() - call.arguments.start(), text));
    }
    Some(edited(&tests[call.arguments.range()], edits))
}

fn scenarios(tests: &str, body: &[Stmt]) -> Vec<DrawnCall> {
    let imports = body.iter().filter(|stmt| stmt.is_import_stmt() || stmt.is_import_from_stmt());
    let imports = imports.map(|stmt| &tests[stmt.range()]).filter(|line| !line.contains("unittest"));
    let imports: String = imports.map(|line| format!("{line}\n")).collect();
    let mut all = Vec::new();
    for class in body.iter().filter_map(Stmt::as_class_def_stmt) {
        let methods = || class.body.iter().filter_map(Stmt::as_function_def_stmt);
        let set_up = methods().find(|def| def.name.as_str() == "setUp").map_or(&[][..], |def| &def.body);
        for test in methods().filter(|def| def.name.starts_with("test")) {
            if let Some(steps) = steps(tests, set_up, &test.body) {
                all.push(DrawnCall {
                    label: format!("{}.{}", class.name, test.name),
                    harness: format!("{imports}\n\nclass {SCENARIO}:\n    def run(self):\n{steps}"),
                    call: format!("{SCENARIO}().run()"),
                });
            }
        }
    }
    all
}

/// The statements before the first assertion, and one that returns what it is about.
fn steps(tests: &str, set_up: &[Stmt], test: &[Stmt]) -> Option<String> {
    fn asserted(stmt: &Stmt) -> Option<&ast::ExprCall> {
        let call = stmt.as_expr_stmt()?.value.as_call_expr()?;
        call.func.as_attribute_expr()?.attr.starts_with("assert").then_some(call)
    }
    let at = test.iter().position(|stmt| asserted(stmt).is_some())?;
    let operands = asserted(&test[at])?.arguments.args.iter().take(2);
    let before = || set_up.iter().chain(&test[..at]);
    // The expected value may come first, and may have been put into a variable.
    let is_expected = |stmt: &Stmt, name: &str| {
        stmt.as_assign_stmt()
            .is_some_and(|assign| &tests[assign.targets[0].range()] == name && fold(&assign.value).is_some())
    };
    let is_given = |expr: &&Expr| {
        let name = &tests[expr.range()];
        let uses = before().filter(|stmt| Nodes::of(std::slice::from_ref(*stmt)).mentions(name)).count();
        fold(expr).is_some() || (uses == 1 && before().any(|stmt| is_expected(stmt, name)))
    };
    let subject = operands.clone().find(|operand| !is_given(operand))?;
    let given: Vec<&str> = operands.filter(is_given).map(|operand| &tests[operand.range()]).collect();
    let margin = indentation(tests, &test[at]).filter(|margin| margin.len() > 4)?;
    let mut steps = String::new();
    for stmt in before().filter(|stmt| !given.iter().any(|name| is_expected(stmt, name))) {
        let text = &tests[stmt.range()];
        if indentation(tests, stmt)? != margin || text.contains(".assert") {
            return None;
        }
        steps += &format!("{margin}{text}\n");
    }
    let subject = &tests[subject.range()];
    Some(if subject.contains('\n') {
        format!("{steps}{margin}return ({subject})\n")
    } else {
        format!("{steps}{margin}return {subject}\n")
    })
}

/// The numbers and strings in some code.
pub fn constants(code: &str) -> Vec<Literal> {
    let of = |body: &[Stmt]| {
        let all = Nodes::of(body).expressions.into_iter();
        Some(
            all.filter(|expr| expr.is_number_literal_expr() || expr.is_string_literal_expr())
                .filter_map(fold)
                .collect(),
        )
    };
    read(code, of).unwrap_or_default()
}

/// The call with about `share` of its constants changed in any way, some of them to one of `constants`.
pub fn varied(call: &str, constants: &[Literal], share: f64, rng: &mut (impl Rng + Send)) -> Option<String> {
    const HEAD: &str = "def test():\n    ";
    let variation = Variation { tests: &BTreeSet::from([1]), constants, share };
    let (text, _) = inputs::vary(&format!("{HEAD}{call}\n"), &variation, rng).ok()?;
    read(&text, |body| {
        let nodes = Nodes::of(body);
        let function = function_of(call)?;
        let is_own = |expr: &&&Expr| {
            text[expr.range()].starts_with(&format!("{function}(")) && expr.start() >= TextSize::of(HEAD)
        };
        nodes.expressions.iter().find(is_own).map(|expr| text[expr.range()].to_owned())
    })
}
