//! Reads a row of any of the datasets, which are told apart by their fields.

use serde_json::Value;

use super::{Case, Input, MAX_CODE_BYTES, Program};
use crate::language::python::syntax::program::{self, calls};
use crate::source::dataset::fields::kind;
use crate::source::dataset::table::RowFields;

pub const FIELDS: &[&str] = &[
    "id",
    "task_id",
    "instance_id",
    "code",
    "input",
    "output",
    "stdin",
    "stdout",
    "tests",
    "test",
    "entry_point",
    "description",
    "buggy",
    "inflated",
    "prompt",
    "canonical_solution",
    "buggy_solution",
    "solution_code",
    "skeleton",
    "class_name",
    "original",
    "transformation",
];

pub fn is_program(fields: &RowFields) -> bool {
    let codes = ["code", "canonical_solution", "solution_code", "transformation"];
    !fields.contains_key("instance_id") && codes.iter().any(|name| fields.contains_key(*name))
}

pub fn id(fields: &RowFields, key: Option<String>) -> Result<String, String> {
    let id = match fields.get("id").or(fields.get("task_id")) {
        Some(Value::String(id)) => id.trim().to_owned(),
        Some(Value::Number(number)) => number.to_string(),
        _ => key.ok_or("it has no `id`")?,
    };
    let is_fit = (1..=200).contains(&id.len()) && !id.contains(char::is_control);
    is_fit.then_some(id).ok_or_else(|| "its `id` is empty, longer than 200 bytes or holds a control character".into())
}

fn text(fields: &RowFields, name: &str) -> Result<Option<String>, String> {
    match fields.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.replace("\r\n", "\n"))),
        Some(other) => Err(format!("`{name}` is {}, not text", kind(other))),
    }
}

/// A stated result may also be given as the JSON value itself.
fn stated(fields: &RowFields, name: &str) -> Option<String> {
    fn python(value: &Value) -> String {
        match value {
            Value::Null => "None".into(),
            Value::Bool(true) => "True".into(),
            Value::Bool(false) => "False".into(),
            Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(python)).join(", ")),
            Value::Object(entries) => {
                let entries = entries.iter().map(|(key, value)| format!("{}: {}", Value::from(&**key), python(value)));
                format!("{{{}}}", Vec::from_iter(entries).join(", "))
            }
            other => other.to_string(),
        }
    }
    let value = fields.get(name).filter(|value| !value.is_null())?;
    Some(value.as_str().map_or_else(|| python(value), String::from))
}

pub fn program(id: String, fields: &RowFields) -> Result<Program, String> {
    let given = |name| Ok::<_, String>(text(fields, name)?.filter(|text| !text.trim().is_empty()));
    let needed = |name| given(name)?.ok_or_else(|| format!("it has no `{name}`"));
    let mut program =
        Program { name: id.clone(), entry: given("entry_point")?.or(given("class_name")?), id, ..Program::default() };
    if let Some(body) = given("canonical_solution")? {
        let prompt = needed("prompt")?;
        program.code = format!("{prompt}{body}");
        program.buggy = given("buggy_solution")?.map(|body| format!("{prompt}{body}"));
        // HumanEvalPack numbers its programs as HumanEval does.
        program.name = program.name.replace("Python/", "HumanEval/");
        program.stub = Some(prompt);
    } else {
        program.code = given("solution_code")?.or(given("original")?).map_or_else(|| needed("code"), Ok)?;
        program.stub = given("skeleton")?;
        program.buggy = given("buggy")?;
        program.inflated = given("transformation")?.or(given("inflated")?);
        program.description = given("description")?;
    }
    // So does CodeMind.
    if let Some(number) = program.id.strip_prefix("HumanEval_") {
        program.name = format!("HumanEval/{number}");
    }
    program.code = checked(&program.code, "code")?;
    program.example = case(fields, &program)?;
    let mut scripts = Vec::new();
    let tests = fields.get("tests").or(fields.get("test")).unwrap_or(&Value::Null);
    for test in tests.as_array().map_or(std::slice::from_ref(tests), Vec::as_slice) {
        match test {
            Value::Null => {}
            Value::String(script) => scripts.push(script.replace("\r\n", "\n")),
            Value::Object(test) => {
                program.cases.push(case(test, &program)?.ok_or("one of its `tests` has no `input` or `stdin`")?);
            }
            other => return Err(format!("one of its `tests` is {}, not text or an object", kind(other))),
        }
    }
    with_tests(program, &scripts.join("\n"))
}

/// Python that parses and is not too long, without a byte order mark.
pub fn checked(code: &str, what: &str) -> Result<String, String> {
    if code.len() > MAX_CODE_BYTES {
        return Err(format!("its {what} is larger than {} MiB", MAX_CODE_BYTES >> 20));
    }
    let code = code.trim_start_matches('\u{feff}');
    program::check(code).map(|()| code.to_owned()).map_err(|why| format!("its {what} is not Python: {why}"))
}

pub fn with_tests(mut program: Program, tests: &str) -> Result<Program, String> {
    if !tests.trim().is_empty() {
        let tests = checked(tests, "`tests`")?;
        let entry = program.entry.clone().or_else(|| program::Names::of(&program.code).functions.pop());
        // HumanEval's tests are a function that has yet to be called.
        program.tests = Some(match entry {
            Some(entry) if calls::leaves_check_uncalled(&tests) => {
                program.entry = Some(entry.clone());
                format!("{}\n\n\ncheck({entry})\n", tests.trim_end())
            }
            _ => tests,
        });
    }
    Ok(program)
}

fn case(fields: &RowFields, program: &Program) -> Result<Option<Case>, String> {
    let (call, stdin) = (text(fields, "input")?, text(fields, "stdin")?);
    // A table has every column in every row.
    match (call.filter(|call| stdin.is_none() || !call.trim().is_empty()), stdin) {
        (Some(call), stdin) if stdin.as_ref().is_none_or(String::is_empty) => {
            let call = calls::complete(&program.code, program.entry.as_deref(), &call)?;
            Ok(Some(Case { input: Input::Call(call), stated: stated(fields, "output") }))
        }
        (Some(_), _) => Err("it has both `input` and `stdin`".into()),
        (None, stdin) => Ok(stdin.map(|stdin| Case {
            input: Input::Stdin(stdin),
            stated: stated(fields, "stdout").or_else(|| stated(fields, "output")),
        })),
    }
}
