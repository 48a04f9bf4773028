//! Workloads are measured, and become items.

use crate::common::{Desk, Output, project};
use serde_json::Value;

/// The share that an entry has of its table.
fn share(table: &Value, name: &str) -> f64 {
    let values = |is_wanted: &dyn Fn(&Value) -> bool| -> f64 {
        table.as_array().unwrap().iter().filter(|hot| is_wanted(hot)).map(|hot| hot["value"].as_f64().unwrap()).sum()
    };
    values(&|hot| hot["name"] == name) / values(&|_| true)
}

#[track_caller]
fn assert_planted_shares(labels: &Value) {
    for (method, line, planted) in [("coarse", 5, 0.6), ("medium", 9, 0.3), ("fine", 13, 0.1)] {
        let by_method = share(&labels["hot_methods_time"], &format!("mill.work.{method}"));
        let by_line = share(&labels["hot_lines_time"], &format!("mill/work.py:{line}"));
        assert!((by_method - planted).abs() < 0.1 && (by_line - planted).abs() < 0.1, "{method}: {labels:#}");
    }
}

#[test]
fn only_the_call_of_a_workload_is_measured() {
    let (source, file) = (project("mill"), project("mill/loads.py"));
    let found =
        Desk::new().ok(&["measure", "--python", "python3", "--json", "--workload", &file, &source]).json_lines();
    let [grind, store, broken] = &found[..] else { panic!("{found:?}") };
    assert_eq!([&grind["test"], &grind["outcome"]], ["loads.py::workload_grind", "passed"]);
    assert_planted_shares(grind);
    // Neither the 20 MB of `setup()` nor the 5 MB of a late import count.
    assert!((2e6..2.1e6).contains(&store["peak_bytes"].as_f64().unwrap()), "{store:#}");
    assert!(!store.to_string().contains("late.py") && !store.to_string().contains("__workload__"), "{store:#}");
    assert_eq!([&broken["outcome"], &broken["exception_type"]], ["error", "TypeError"]);
}

#[test]
fn computed_work_of_tests_gets_its_shares_whether_it_is_short_or_long() {
    let source = project("mill");
    let args = ["measure", "--python", "python3", "--runner", "unittest", "--json", "--test", "test_mill.py", &source];
    let found = Desk::new().ok(&args).json_lines();
    assert_eq!(Vec::from_iter(found.iter().map(|labels| &labels["outcome"])), ["passed"; 2]);
    found.iter().for_each(assert_planted_shares);
}

const LEAVES_A_COLLECTION_DUE: &str = "
import gc, sizes

def setup():
    global kept
    gc.disable()
    kept = [[] for _ in range(100_000)]
    for _ in range(12):
        gc.collect(1)
    gc.enable()

def workload():
    before = gc.get_stats()[2]['collections']
    made = [[] for _ in range(sizes.COUNT)]
    assert gc.get_stats()[2]['collections'] == before
";

#[test]
fn a_script_may_import_its_neighbours_and_does_not_pay_for_collecting_what_it_prepared() {
    let desk = Desk::new();
    desk.write(&[("own/loads.py", LEAVES_A_COLLECTION_DUE), ("own/sizes.py", "COUNT = 30_000\n")]);
    let args = ["measure", "--python", "python3", "--json", "--workload", "own/loads.py", &project("mill")];
    let [labels] = &desk.ok(&args).json_lines()[..] else { panic!("not one workload") };
    assert_eq!(labels["outcome"], "passed", "{labels:#}");
    assert!(labels["peak_bytes"].as_u64().unwrap() > 1_500_000, "{labels:#}");
}

#[test]
fn a_file_without_a_workload_is_refused() {
    let (source, file) = (project("mill"), project("mill/test_mill.py"));
    let output = Desk::new().run(&["measure", &source, "--python", "python3", "--workload", &file]);
    output.assert_refused(2, "no top-level function `workload()`");
}

fn build(desk: &Desk, more: &[&str]) -> (String, Vec<Value>) {
    let source = project("mill");
    let build = ["build", &source, "--python", "python3", "--runner", "unittest", "--out", "suite"];
    (desk.ok(&[&build[..], more].concat()).stderr, desk.items("suite"))
}

fn kinds(items: &[Value]) -> Vec<&str> {
    items.iter().map(|item| item["kind"].as_str().unwrap()).collect()
}

#[test]
fn each_workload_of_a_file_that_runs_cleanly_is_an_item_without_an_outcome() {
    let (said, items) = build(&Desk::new(), &["--workload", &project("mill/loads.py"), "--perturb", "names"]);
    assert!(said.contains("raises an exception") && said.contains("loads.py::workload_broken"), "{said}");
    assert_eq!(kinds(&items), ["workload"; 4]);
    assert_planted_shares(&items[0]["truth"]);
    for (item, is_twin) in items.iter().zip([false, true, false, true]) {
        let prompt = item["messages"][0]["content"].as_str().unwrap();
        assert_eq!(item["meta"]["twin_of"].is_string(), is_twin);
        assert!(item["truth"].get("outcome").is_none() && !prompt.contains("outcome"), "{prompt}");
        assert!(
            prompt.contains("| def warm_up():") && prompt.contains("| def coarse(") && prompt.contains("| def idle(")
        );
        assert_eq!(prompt.matches("def workload").count(), 1, "{prompt}");
    }
}

#[test]
fn workloads_and_tests_share_the_limit_and_either_fills_what_the_other_cannot() {
    let (desk, file) = (Desk::new(), project("mill/loads.py"));
    let mixed =
        |limit| build(&desk, &["--workload", &file, "--test", "test_mill.py::Mill::test_short", "--limit", limit]).1;
    // The file has two workloads that run, and a test gives at least two items.
    assert_eq!(kinds(&mixed("4")), ["workload", "workload", "resources", "resources"]);
    assert_eq!(kinds(&mixed("2")), ["workload", "workload"]);
    assert_eq!(kinds(&build(&desk, &["--test", "test_mill.py::Mill::test_short", "--limit", "1"]).1), ["resources"]);
}

#[test]
fn a_model_writes_workloads_and_no_line_is_the_hottest_in_too_many() {
    let script = |call: &str| format!("```python\nfrom mill import work\ndef workload():\n    work.{call}\n```\n");
    let calls = ["coarse(50_000)", "coarse(60_000)", "medium(100_000)", "fine(1)", "missing()"];
    let desk = Desk::new();
    let command =
        format!("[models.'cmd/writer']\ncommand = ['printf', '%s', {}]\n", Value::from(calls.map(script).concat()));
    desk.write(&[("foretrace.toml", &command)]);
    let (said, items) = build(&desk, &["--workloads-by", "cmd/writer", "--limit", "4"]);
    let hottest = Vec::from_iter(items.iter().map(|item| &item["truth"]["hot_lines_time"][0]["name"]));
    assert_eq!(hottest, ["mill/work.py:5", "mill/work.py:9"], "{said}");
    assert!(items.iter().all(|item| item["meta"]["workload"]["writer"] == "cmd/writer"));
    for reason in ["too many other items have its hottest line", "too short or too long", "raises an exception"] {
        assert!(said.contains(reason), "{said}");
    }
}

#[test]
fn a_tiny_test_is_scored_on_its_outcome_alone_and_most_bugs_break_an_assertion() {
    let items = Desk::new().build_ledger("suite", 12);
    let tiny = items.iter().find(|item| item["meta"]["test"].as_str().unwrap().ends_with("test_label")).unwrap();
    assert_eq!(tiny["truth"]["too_small"].as_array().unwrap().len(), 6, "{tiny:#}");
    let count = |outcome: &str| items.iter().filter(|item| item["truth"]["outcome"] == outcome).count();
    assert!(count("failed") >= 3 && count("error") <= 1);
}

#[test]
fn tests_with_one_hottest_line_fill_a_suite_and_only_a_quarter_have_their_rankings_of_time_scored() {
    let module = "def total(count):\n    result = sum(range(count))\n    return result + 1\n";
    let case = |count: u64| {
        format!("    def test_{count}(self): self.assertEqual(m.total({count}), {})\n", count * (count - 1) / 2 + 1)
    };
    let cases = String::from_iter((400_000..400_008).map(case));
    let desk = Desk::new();
    desk.write(&[
        ("p/m.py", module),
        ("p/test_m.py", &format!("import unittest, m\nclass T(unittest.TestCase):\n{cases}")),
    ]);
    let options = ["--python", "python3", "--runner", "unittest", "--kind", "test", "--limit", "8", "--out", "suite"];
    desk.ok(&[&["build", "p"][..], &options].concat());
    let items = desk.items("suite");
    let is_slow = |item: &&Value| item["truth"]["wall_ms"].as_f64() >= Some(1.0);
    let (ranked, unranked): (Vec<_>, Vec<_>) =
        items.iter().filter(is_slow).partition(|item| item["truth"]["too_common"].is_null());
    assert!(items.len() == 8 && (1..=3).contains(&ranked.len()) && unranked.len() >= 3, "{items:#?}");
    let answer = r#"{"outcome": "passed", "wall_ms": 3, "hot_lines_time": ["m.py:2"]}"#;
    for (item, is_scored) in [(ranked[0], true), (unranked[0], false)] {
        assert_eq!(item["truth"]["hot_lines_time"][0]["name"], "m.py:2");
        desk.write(&[("answer", &serde_json::json!({"id": item["id"], "response": answer}).to_string())]);
        let mut judge = desk.command(&["judge", "suite"]);
        let parts = Output::of(judge.stdin(std::fs::File::open(desk.path("answer")).unwrap())).json_lines().remove(0);
        assert!(parts["parts"]["wall"].is_number(), "{parts}");
        assert_eq!(parts["parts"]["lines_time_ndcg5"].is_number(), is_scored, "{parts}");
    }
}
