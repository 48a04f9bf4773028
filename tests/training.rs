//! The `trace` task and the exports for training, through the real binary and a real interpreter.

mod agreement;
mod exports;
mod folders;
mod splits;
mod traces;

use crate::common::{Desk, project};
use serde_json::{Value, json};

const STEPS: &str = include_str!("projects/steps/steps.py");

fn json_lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

/// A program that has the functions of the project `steps`.
fn calling(call: &str) -> Value {
    json!({"id": call, "code": STEPS, "input": call})
}

/// Writes the rows into `file`, builds that into `suite`, and gives what was said.
fn build_programs(desk: &Desk, file: &str, rows: &[Value], more: &[&str]) -> String {
    desk.write(&[(file, &json_lines(rows.to_vec()))]);
    desk.ok(&[&["build", file, "--out", "suite"], more].concat()).stderr
}

fn build_project(desk: &Desk, source: &str, more: &[&str]) {
    desk.ok(&[&["build", source, "--python", "python3", "--runner", "unittest", "--out", "suite"], more].concat());
}

fn export(desk: &Desk, format: &str, more: &[&str]) -> Vec<Value> {
    desk.ok(&[&["export", "suite", "--format", format], more].concat()).json_lines()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

/// What `foretrace judge` says of each id and response.
fn judged<'a>(desk: &Desk, responses: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Value> {
    let lines = responses.into_iter().map(|(id, response)| json!({"id": id, "response": response}));
    desk.write(&[("responses.jsonl", &json_lines(lines))]);
    let input = std::fs::File::open(desk.path("responses.jsonl")).unwrap();
    crate::common::Output::of(desk.command(&["judge", "suite"]).stdin(input)).json_lines()
}

fn steps_project() -> String {
    project("steps")
}
