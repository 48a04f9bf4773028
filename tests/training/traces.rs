//! `trace` as a task.

use serde_json::{Value, json};

use super::{build_programs, build_project, export, judged, steps_project, text};
use crate::common::Desk;

const TRACE: [&str; 2] = ["--task", "trace"];

fn program(id: &str, body: &str) -> Value {
    json!({"id": id, "code": format!("import random, threading, time\ndef f(x):\n    {body}\n    return 1"), "input": "2"})
}

fn reasons(desk: &Desk) -> Vec<(String, String)> {
    let name = |one: &Value| text(&one["name"]).rsplit("::").next().unwrap().to_owned();
    let mut all =
        Vec::from_iter(export(desk, "exclusions", &[]).iter().map(|one| (name(one), text(&one["reason"]).into())));
    all.sort();
    all
}

#[test]
fn a_test_whose_steps_depend_on_chance_gives_no_item_although_it_always_passes() {
    let desk = Desk::new();
    build_project(&desk, &steps_project(), &TRACE);
    let unstable = |name: &str| (name.to_owned(), "has a trace that does not follow from the code".to_owned());
    assert_eq!(reasons(&desk), ["test_address", "test_clock", "test_coin", "test_order"].map(unstable));
    let items = desk.items("suite");
    let long = items.iter().find(|item| text(&item["meta"]["test"]).ends_with("test_long")).unwrap();
    assert_eq!((items.len(), long["truth"]["steps"].as_array().unwrap().len()), (7, 200));

    let sharded = Desk::new();
    for (shard, out) in [("1/2", "one"), ("2/2", "two")] {
        let options =
            ["--python", "python3", "--runner", "unittest", "--task", "trace", "--shard", shard, "--out", out];
        sharded.ok(&[&["build", &steps_project()], &options[..]].concat());
    }
    sharded.ok(&["merge", "one", "two", "--out", "suite"]);
    assert_eq!(export(&sharded, "cwm", &[]), export(&desk, "cwm", &[]));
}

#[test]
fn a_program_whose_steps_depend_on_chance_gives_no_item_although_its_result_does_not() {
    let desk = Desk::new();
    let rows = [
        program("address", "y = id([x])"),
        program("clock", "y = time.gmtime().tm_year"),
        program("coin", "y = random.random() < 0.5"),
        program("order", "y = list({'heads', 'tails'})"),
        program("sorted", "y = {'tails', 'heads'}"),
        program("thread", "x and (lambda t: t.start() or t.join())(threading.Thread(target=f, args=[0]))"),
    ];
    build_programs(&desk, "programs.jsonl", &rows, &TRACE);
    assert_eq!(
        Vec::from_iter(reasons(&desk).iter().map(|(name, _)| name)),
        ["address", "clock", "coin", "order", "thread"]
    );
    assert_eq!(desk.items("suite")[0]["truth"]["steps"][4]["locals"], json!({"y": "{'heads', 'tails'}"}));
}

#[test]
fn an_answer_earns_the_share_of_steps_before_its_first_mistake() {
    let desk = Desk::new();
    build_programs(&desk, "programs.jsonl", &[program("p", "y = ['a', range(x)]"), program("q", "x += 1")], &TRACE);
    let right = json!([
        {"event": "call", "function": "main", "line": 6, "locals": {}},
        {"event": "line", "line": 7, "locals": {}},
        {"event": "call", "function": "f", "line": 2, "locals": {"x": "2"}},
        {"event": "line", "line": 3, "locals": {}},
        {"event": "line", "line": 4, "locals": {"y": "['a', <range>]"}},
        {"event": "return", "line": 4, "value": "1"},
        {"event": "return", "line": 7, "value": "1"},
    ]);
    assert_eq!(export(&desk, "items", &[])[0]["truth"]["steps"], right);
    let with = |index: usize, key: &str, value: Value| {
        let mut steps = right.clone();
        steps[index][key] = value;
        format!("So: {}", json!({"steps": steps}))
    };
    let cases = [
        (with(4, "locals", json!({"x": "2", "y": "[\"a\",<range>]"})), 7),
        (with(4, "locals", json!({"x": "3", "y": "['a', <range>]"})), 4),
        (with(4, "locals", json!({})), 4),
        (with(5, "value", json!("1.0")), 5),
        (with(1, "line", json!(6)), 1),
        (json!({"steps": [1, null, []]}).to_string(), 0),
        ("I cannot tell.".to_owned(), 0),
    ];
    let verdicts = judged(&desk, cases.iter().map(|(response, _)| ("trace/p", response.as_str())));
    let parts =
        |(_, right): &(String, u8)| json!({"accuracy": f64::from(*right == 7), "partial": f64::from(*right) / 7.0});
    assert_eq!(Vec::from_iter(verdicts.iter().map(|one| one["parts"].clone())), cases.each_ref().map(parts));

    let scores = desk.ok(&["score", "suite", "--json"]).json_lines().remove(0);
    let accuracy = |model: &str| {
        let is_it = |row: &&Value| row["model"] == model && row["metric"] == "accuracy" && row["slice"].is_null();
        scores["rows"].as_array().unwrap().iter().find(is_it).unwrap()["value"].clone()
    };
    assert_eq!(["baseline/oracle", "baseline/random", "baseline/constant"].map(accuracy), [1.0, 0.0, 0.0]);
    desk.ok(&["report", "suite"]);
}
