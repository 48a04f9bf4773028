//! A test that gets in the probe's way has the right labels, or a warning that names the cause.

use crate::common::{Desk, project, pythons};
use serde_json::{Value, json};

/// For each test: whether its labels must be right, and the words of a warning that it must have.
fn expected(test: &str, monitors: bool) -> (bool, Option<&'static str>) {
    match test.trim_end_matches("[short]").trim_end_matches("[long]") {
        // From 3.12 the probe does not use the hook that these take.
        "removes_the_hook" | "replaces_the_hook_for_a_while" | "runs_coverage" => {
            (true, (!monitors).then_some("replaces the trace hook"))
        }
        "runs_a_profiler" | "runs_tracemalloc_for_a_while" | "mocks_the_clock" | "blocks_signals" => (true, None),
        "switches_greenlets" => (true, None),
        "forks" | "uses_the_processes_of_a_fixture" | "starts_an_interpreter" => (false, Some("starts processes")),
        "starts_a_subinterpreter" => (false, Some("subinterpreters")),
        "rewrites_on_import[keeping_lines]" => (true, Some("through a hook (Rewriter)")),
        "rewrites_on_import[under_another_name]" => (false, Some("through a hook (Rewriter)")),
        "rewrites_on_import[moving_all_lines]" => (false, Some("borrows the name of work.py")),
        "rewrites_on_import[moving_a_body]" => (false, Some("moves its lines")),
        other => panic!("nothing is expected of {other}"),
    }
}

/// A busy machine cannot shorten a sleep, but for the waits for a processor that overlap it and are taken out.
fn is_right(labels: &Value, ms: f64) -> bool {
    let value = |table: &str, name: &str| {
        let hot = labels[table].as_array().unwrap().iter().find(|hot| hot["name"] == name);
        hot.map_or(0.0, |hot| hot["value"].as_f64().unwrap())
    };
    let is_the_buffer = |bytes: f64| (3e6..3.2e6).contains(&bytes);
    labels["wall_ms"].as_f64().unwrap() >= 0.7 * ms
        && value("hot_methods_time", "work.wait") > 0.5 * ms
        && value("hot_lines_time", "work.py:5") > 0.5 * ms
        && is_the_buffer(value("hot_lines_alloc", "work.py:9"))
        && is_the_buffer(labels["peak_bytes"].as_f64().unwrap())
}

#[test]
#[ignore = "needs Python 3.9 and 3.13 with pytest, coverage, greenlet and time-machine"]
fn labels_are_right_or_a_warning_names_the_cause() {
    let mut wrong = Vec::new();
    for (version, monitors) in [("3.9", false), ("3.13", true)] {
        let python = pythons().into_iter().find(|python| python.contains(version)).unwrap();
        let measure = ["measure", &project("fights"), "--python", &python, "--json", "--test", "test_fights.py"];
        let lines = Desk::new().ok(&measure).json_lines();
        assert_eq!(lines.len(), 26);
        for labels in lines {
            let test = labels["test"].as_str().unwrap().rsplit_once("::test_").unwrap().1;
            let (must_be_right, warning) = expected(test, monitors);
            // Without the tracer a short wait has only samples, which a busy machine can spoil.
            let has_given_up = test.ends_with("[short]")
                && warning.is_some()
                && labels["hot_lines_time"] == json!([])
                && labels["warnings"].to_string().contains("no time rankings");
            let ms = if test.ends_with("[long]") { 30.0 } else { 3.0 };
            if labels["outcome"] != "passed"
                || must_be_right && !has_given_up && !is_right(&labels, ms)
                || warning.is_some_and(|words| !labels["warnings"].to_string().contains(words))
            {
                wrong.push(format!("{version}: {labels}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn modules_may_come_and_go_whenever_garbage_is_collected() {
    let test = "import gc, sys, unittest

class Modules(unittest.TestCase):
    def test_leaves_a_callback(self):
        sys.modules.update(('absent%d' % n, None) for n in range(5000))
        gc.callbacks.append(lambda *_: sys.modules.setdefault('late%d' % len(sys.modules)))
";
    let desk = Desk::new();
    desk.write(&[("project/test_modules.py", test)]);
    let measure = ["measure", "project", "test_modules.py", "--python", "python3", "--runner", "unittest", "--json"];
    let labels = desk.ok(&measure).json_lines().remove(0);
    assert_eq!(labels["outcome"], "passed", "{labels}");
}
