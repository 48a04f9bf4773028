//! Prompts, ids and scores, compared with the text in `tests/snapshots`. Set `UPDATE_SNAPSHOTS=1` to record a
//! deliberate change, and read the diff before you commit it.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::common::{Desk, project};
use regex::Regex;
use serde_json::Value;

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots").join(name)
}

#[track_caller]
fn assert_snapshot(name: &str, actual: &str) {
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(stored(name), actual).unwrap();
    }
    let expected = std::fs::read_to_string(stored(name)).unwrap();
    let difference = expected.lines().zip(actual.lines()).enumerate().find(|(_, (old, new))| old != new);
    assert!(expected == actual, "{name} changed; the first difference (line, old, new) is {difference:?}");
}

fn exported(desk: &Desk) -> Vec<Value> {
    desk.ok(&["export", "suite", "--format", "items"]).json_lines()
}

fn prompt(item: &Value) -> String {
    item["messages"].as_array().unwrap().iter().map(|message| message["content"].as_str().unwrap()).collect()
}

/// Masks what a prompt says of the machine. The id of an item on a project follows from that, so it is left out.
fn fresh_prompts(items: &[Value], with_ids: bool) -> String {
    let machine = Regex::new(r"Python 3\.[\w.]*\w|about \d+\s+ns").unwrap();
    let mut texts = Vec::from_iter(items.iter().map(|item| {
        let id = if with_ids { &item["id"] } else { &item["task"] };
        format!("==== {id} {}\n{}\n", item["kind"], machine.replace_all(&prompt(item), "[machine]"))
    }));
    texts.sort();
    texts.concat()
}

fn build_ledger(more: &[&str]) -> String {
    let (desk, source) = (Desk::new(), project("ledger"));
    desk.ok(&[&["build", &source, "--python", "python3", "--runner", "unittest", "--out", "suite"], more].concat());
    fresh_prompts(&exported(&desk), false)
}

#[test]
fn prompts_about_resources() {
    assert_snapshot("resources.txt", &build_ledger(&["--kind", "test", "--limit", "2"]));
}

#[test]
fn the_prompt_of_a_workload() {
    let (desk, source, file) = (Desk::new(), project("mill"), project("mill/loads.py"));
    desk.ok(&["build", &source, "--python", "python3", "--workload", &file, "--limit", "1", "--out", "suite"]);
    assert_snapshot("workload.txt", &fresh_prompts(&exported(&desk), false));
}

#[test]
fn prompts_about_what_happens_in_a_run() {
    assert_snapshot("runtime.txt", &build_ledger(&["--task", "runtime", "--limit", "8"]));
}

#[test]
fn prompts_for_traces() {
    assert_snapshot("trace.txt", &build_ledger(&["--task", "trace", "--limit", "2"]));
}

#[test]
fn prompts_ids_and_scores_of_single_programs() {
    let (desk, source) = (Desk::new(), stored("programs.jsonl"));
    let tasks = ["output", "input", "spec", "simplify", "repair"].map(|task| ["--task", task]).concat();
    desk.ok(&[&["build", source.to_str().unwrap(), "--out", "suite"], &tasks[..]].concat());
    assert_snapshot("programs.txt", &fresh_prompts(&exported(&desk), true));
    assert_snapshot("programs.csv", &desk.ok(&["score", "suite", "--format", "csv"]).stdout);
}

/// The suite was built, and its answers imported, by the first release, whose format is 2.
fn released_suite() -> Desk {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("suite")).unwrap();
    std::fs::copy(stored("format-2.sqlite"), desk.path("suite/suite.sqlite")).unwrap();
    desk
}

/// This snapshot is never updated: a stored suite keeps its ids, prompts and truths.
#[test]
fn a_released_suite_opens_whole() {
    let desk = released_suite();
    let mut actual = String::new();
    for item in exported(&desk) {
        writeln!(actual, "==== {} {}\n{}\n{}", item["id"], item["kind"], prompt(&item), item["truth"]).unwrap();
    }
    assert!(actual == std::fs::read_to_string(stored("format-2.txt")).unwrap(), "the released suite reads differently");
    desk.ok(&["report", "suite"]);
    assert!(!desk.ok(&["export", "suite", "--format", "sft"]).json_lines().is_empty());
}

#[test]
fn scores_of_a_released_suite() {
    assert_snapshot("format-2.csv", &released_suite().ok(&["score", "suite", "--format", "csv"]).stdout);
}
