//! Exported steps against `recorder.py`, which traces the unchanged code in another way.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use super::{build_programs, build_project, calling, export, json_lines, steps_project, text};
use crate::common::{Desk, Output, pythons};

const RECORDER: &str = include_str!("recorder.py");
const CALLS: [&str; 12] = [
    "primes(14)",
    "primes(40)",
    "collatz(7)",
    "merge_sort([9, -2, 7, 7, 0, 3])",
    "merge_sort(list('trace'))",
    "numbers(['two', 'x', '3', 'y'])",
    "first_few(5, 3)",
    "first_few(3, 9)",
    "shares(1, [0, 3, 0, float('inf')])",
    "tally(['é', 'bb', '\\n\"\\''])",
    "halves([1, 2, 30])",
    "Jar(9).half",
];

/// What the recorder reads: each trace as the two formats have it.
fn traces(desk: &Desk) -> Vec<Value> {
    let (items, steps) = (export(desk, "items", &[]), export(desk, "next-state", &[]));
    let state = |row: &Value, column: &str| serde_json::from_str::<Value>(text(&row[column])).unwrap();
    let by_trace = steps.chunk_by(|a, b| a["next_state"] == b["state"] && !text(&b["id"]).ends_with("#2"));
    let trace = |((item, cwm), steps): ((&Value, Value), &[Value])| {
        assert_eq!((&item["id"], text(&steps[0]["id"])), (&cwm["id"], &*format!("{}#2", text(&item["id"]))));
        let states = [state(&steps[0], "state")].into_iter().chain(steps.iter().map(|row| state(row, "next_state")));
        let mut trace = json!({"id": item["id"], "text": cwm["text"], "states": Vec::from_iter(states)});
        if item["kind"] == "test" {
            (trace["root"], trace["test"]) = (json!(steps_project()), item["meta"]["test"].clone());
        }
        trace
    };
    items.iter().zip(export(desk, "cwm", &[])).zip(by_trace).map(trace).collect()
}

fn check(desk: &Desk, traces: Vec<Value>) -> Value {
    desk.write(&[("recorder.py", RECORDER), ("traces.jsonl", &json_lines(traces))]);
    let input = std::fs::File::open(desk.path("traces.jsonl")).unwrap();
    let output = Output::of(Command::new("python3").arg("-B").arg(desk.path("recorder.py")).stdin(input));
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.json_lines().remove(0)
}

#[test]
fn a_thousand_exported_steps_agree_with_an_independent_recorder() {
    let desk = Desk::new();
    build_programs(&desk, "programs.jsonl", &CALLS.map(calling), &["--task", "trace"]);
    build_project(&desk, &steps_project(), &["--task", "trace", "--test", "tests/test_steps.py::Steps"]);
    let mut traces = traces(&desk);
    assert_eq!(traces.len(), CALLS.len() + 7);
    for event in ["call", "line", "return", "yield", "resume", "exception", "escape"] {
        let mut states = traces.iter().flat_map(|trace| trace["states"].as_array().unwrap());
        assert!(states.any(|state| state["event"] == event), "{event}");
    }
    let verdict = check(&desk, traces.clone());
    println!("{verdict}");
    assert_eq!((&verdict["wrong"], &verdict["skipped"]), (&json!([]), &json!(0)), "{verdict:#}");
    assert!(verdict["agreed"].as_u64().unwrap() >= 1000, "{verdict}");

    traces[0]["states"][2]["locals"]["planted"] = "1".into();
    assert!(text(&check(&desk, traces)["wrong"][0]).contains("step 3 is"));
}

#[test]
#[ignore = "needs the interpreters of .ci/setup"]
fn every_python_gives_the_same_steps() {
    let mut all = pythons().into_iter().map(|python| {
        let (desk, options) = (Desk::new(), ["--task", "trace", "--python", &python]);
        let script =
            json!({"id": "script", "code": "for word in input().split():\n    print(len(word))", "stdin": "a bc"});
        build_programs(&desk, "programs.jsonl", &[&CALLS.map(calling)[..], &[script]].concat(), &options);
        let source = steps_project();
        desk.ok(
                &[&["build", &source, "--out", "suite", "--test", "tests/test_steps.py::Steps"], &options[..]].concat()
            );
        let truths = export(&desk, "items", &[]).into_iter().map(|item| item["truth"].to_string());
        (BTreeSet::from_iter(truths), python.clone())
    });
    let (oldest, _) = all.next().unwrap();
    assert_eq!(oldest.len(), CALLS.len() + 8);
    all.for_each(|(truths, python)| assert_eq!(truths, oldest, "{python}"));
}

#[test]
#[ignore = "needs the public datasets"]
fn the_steps_of_cruxeval_agree_with_an_independent_recorder() {
    let data = std::env::var("FORETRACE_TEST_DATA").expect("FORETRACE_TEST_DATA is set by .ci/setup");
    let (desk, sandbox) = (Desk::new(), Desk::new());
    desk.ok(&["build", &format!("{data}/programs/cruxeval.jsonl"), "--task", "trace", "--out", "suite"]);
    let traces = traces(&desk);
    let count = traces.len();
    // These programs are not ours, so the recorder too runs in the sandbox: as a script whose output is asked for.
    let recorder = json!({"id": "recorder", "code": RECORDER, "stdin": json_lines(traces)});
    build_programs(&sandbox, "recorder.jsonl", &[recorder], &["--context-chars", "100000000"]);
    let verdict: Value = serde_json::from_str(text(&sandbox.items("suite")[0]["truth"]["stdout"])).unwrap();
    println!("{count} traces: {verdict}");
    assert_eq!(verdict["wrong"], json!([]), "{verdict:#}");
    assert!(count > 750 && verdict["agreed"].as_u64().unwrap() > 10_000, "{count} {verdict}");
}
