//! The tasks on single programs, through the real binary and a real interpreter.

mod calls;
mod hostile;
mod labels;
mod published;
mod sources;
mod suites;
mod tasks;
mod trajectories;

use crate::common::Desk;
use serde_json::{Value, json};

fn json_lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

/// Builds these tasks of `source` into `suite`, and gives what was said.
fn build_from(desk: &Desk, source: &str, tasks: &[&str], more: &[&str]) -> String {
    let tasks = tasks.iter().flat_map(|task| ["--task", task]);
    desk.ok(&Vec::from_iter(["build", source, "--out", "suite"].into_iter().chain(tasks).chain(more.iter().copied())))
        .stderr
}

fn build(desk: &Desk, rows: &[Value], tasks: &[&str]) -> Vec<Value> {
    desk.write(&[("programs.jsonl", &json_lines(rows.to_vec()))]);
    build_from(desk, "programs.jsonl", tasks, &[]);
    desk.items("suite")
}

/// Each excluded program's id, with the reason and the detail.
fn exclusions(desk: &Desk) -> Value {
    let all = desk.ok(&["export", "suite", "--format", "exclusions"]).json_lines();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    all.iter().map(|one| (text(&one["name"]), format!("{}: {}", text(&one["reason"]), text(&one["detail"])))).collect()
}

fn import(desk: &Desk, model: &str, answers: &[(&str, &str)]) {
    desk.write(&[(
        "answers.jsonl",
        &json_lines(answers.iter().map(|(id, response)| json!({"id": id, "response": response}))),
    )]);
    desk.ok(&["import", "suite", "answers.jsonl", "--model", model]);
}

fn scores(desk: &Desk) -> Value {
    desk.ok(&["score", "suite", "--json"]).json_lines().remove(0)
}

fn row<'a>(scores: &'a Value, model: &str, task: &str, metric: &str, slice: Option<&str>) -> Option<&'a Value> {
    let is_it = |row: &&Value| {
        row["model"] == model && row["task"] == task && row["metric"] == metric && row["slice"].as_str() == slice
    };
    scores["rows"].as_array().unwrap().iter().find(is_it)
}

#[track_caller]
fn value(scores: &Value, model: &str, task: &str, metric: &str) -> f64 {
    row(scores, model, task, metric, None).unwrap()["value"].as_f64().unwrap()
}

/// Checks whether each response to one item passes. Each is a model of its own, and all are judged together.
#[track_caller]
fn assert_verdicts(desk: &Desk, id: &str, responses: &[(&str, bool)]) {
    let model = |index| format!("{id}-{index}");
    responses.iter().enumerate().for_each(|(index, (response, _))| import(desk, &model(index), &[(id, response)]));
    let (scores, task) = (scores(desk), id.split('/').next().unwrap());
    let metric = if task == "spec" { "pass_without_test" } else { "pass@1" };
    for (index, (response, passes)) in responses.iter().enumerate() {
        assert_eq!(value(&scores, &model(index), task, metric), f64::from(*passes), "{response}");
    }
}

const DOUBLE: &str = "def double(numbers):\n    \"\"\"Doubles each number.\n    >>> double([5])\n    [10]\n    \"\"\"\n    \
    result = []\n    for number in numbers:\n        result.append(number * 2)\n    return result\n";

fn double() -> Value {
    json!({"id": "double", "code": DOUBLE, "input": "double([1, 2])", "output": "[2, 4]",
        "tests": "assert double([]) == []\nassert double([3, 4]) == [6, 8]\nassert double([-1]) == [-2]"})
}

fn adder() -> Value {
    json!({"id": "adder", "code": "a, b = map(int, input().split())\nprint(a + b, a / b)\n", "stdin": "1 3\n",
        "description": "Read two integers, and print their sum and their quotient.",
        "tests": [{"stdin": "4 2\n", "stdout": "6 2.0\n"}]})
}
