//! Programs whose costs and outcomes are known in advance get those labels.

use std::collections::BTreeMap;

use crate::common::{Desk, project, pythons};
use serde_json::Value;

const COSTS: &str = "tests/test_costs.py";
const OUTCOMES: &str = "tests/test_outcomes.py";

/// The labels of the planted tests, by the test's bare name.
struct Planted {
    labels: BTreeMap<String, Value>,
    setting: String,
}

/// The number of the line of a planted file that ends in this comment.
fn line_in(path: &str, comment: &str) -> usize {
    let text = std::fs::read_to_string(format!("{}/{path}", project("planted"))).unwrap();
    1 + text.lines().position(|line| line.ends_with(&format!("# {comment}"))).unwrap()
}

fn line(comment: &str) -> String {
    format!("shop/work.py:{}", line_in("shop/work.py", comment))
}

impl Planted {
    fn measure(python: &str, runner: &str) -> Self {
        let source = project("planted");
        let args = ["measure", &source, "--python", python, "--runner", runner, "--json", "--test", COSTS, OUTCOMES];
        let name = |labels: &Value| labels["test"].as_str().unwrap().rsplit_once("::test_").unwrap().1.to_owned();
        let labels = Desk::new().ok(&args).json_lines().into_iter().map(|labels| (name(&labels), labels)).collect();
        Self { labels, setting: format!("{python} with {runner}") }
    }

    #[track_caller]
    fn check(&self, test: &str, holds: impl FnOnce(&Value) -> bool) {
        assert!(holds(&self.labels[test]), "{}: {:#}", self.setting, self.labels[test]);
    }

    /// Checks the bytes of the first entry of both allocation rankings, and the peak, each within 5% or 20 kB.
    #[track_caller]
    fn allocates(&self, test: &str, method: &str, comment: &str, requested: f64, peak: f64) {
        let near = |found: &Value, wanted: f64| (found.as_f64().unwrap() - wanted).abs() < (0.05 * wanted).max(20e3);
        self.check(test, |labels| {
            let (top_method, top_line) = (&labels["hot_methods_alloc"][0], &labels["hot_lines_alloc"][0]);
            top_method["name"] == format!("shop.work.{method}")
                && top_line["name"] == line(comment)
                && near(&top_method["value"], requested)
                && near(&top_line["value"], requested)
                && near(&labels["peak_bytes"], peak)
        });
    }

    /// A busy machine cannot shorten a sleep, but for the waits for a processor that overlap it and are taken out.
    #[track_caller]
    fn waits(&self, test: &str, method: &str, comment: &str, ms: f64) {
        self.check(test, |labels| {
            let at_least = |table: &str, name: String| value(&labels[table], &name) > 0.6 * ms;
            at_least("hot_methods_time", format!("shop.work.{method}"))
                && at_least("hot_lines_time", line(comment))
                && labels["wall_ms"].as_f64().unwrap() >= 0.7 * ms
        });
    }

    fn check_memory(&self) {
        self.allocates("peak_and_churn", "Store.churn", "churn", 30e6, 8e6);
        self.check("peak_and_churn", |labels| labels["hot_methods_alloc"][1]["name"] == "shop.work.Store.Shelf.fill");
        self.allocates("lambda", "Store.ranked.<lambda>", "ranked", 2e6, 50e3);
        self.allocates("native", "native", "native", 5e6, 5e6);
        self.allocates("thread", "in_thread.work", "thread allocates", 2e6, 2e6);
        // Every run finds the cache empty.
        self.allocates("cache", "cached", "cached", 3e6, 3e6);
        // Counting each reallocation whole would give several times as much.
        self.check("growth", |labels| (4e6..4.6e6).contains(&value(&labels["hot_lines_alloc"], &line("grow"))));
        self.check("comprehension", |labels| {
            value(&labels["hot_methods_alloc"], "shop.work.Store.squares") > 20_000.0 * 28.0
                && !labels.to_string().contains("listcomp")
        });
        self.check("empty_calls", |labels| total(&labels["hot_lines_alloc"]) < 2000.0);
        self.check("window", |labels| {
            labels["hot_methods_alloc"][0]["name"].as_str().unwrap().ends_with("test_costs.WithSetUp.setUp")
                && (1e6..1.1e6).contains(&labels["peak_bytes"].as_f64().unwrap())
        });
        // Formatting the failed subtests would take hundreds of kilobytes.
        self.check("subtests", |labels| total(&labels["hot_lines_alloc"]) < 30e3);
    }

    fn check_time(&self) {
        self.waits("wait", "Store.wait", "wait", 40.0);
        self.waits("short_wait", "Store.wait", "wait", 2.0);
        self.waits("thread", "in_thread.work", "thread waits", 30.0);
        self.waits("thread", "in_thread", "join", 30.0);
        self.waits("generator", "consume", "consume", 45.0);
        self.waits("generator", "drip", "drip", 15.0);
        // A suspended generator earns nothing, so the table adds up to the test's time.
        self.check("generator", |labels| total(&labels["hot_lines_time"]) < 1.05 * labels["wall_ms"].as_f64().unwrap());
    }

    fn check_outcomes(&self) {
        for (test, outcome, class, comment) in [
            ("fails", "failed", "AssertionError", "fails"),
            ("bare_assert", "failed", "AssertionError", "helper"),
            ("error", "error", "KeyError", "error"),
            ("subtests", "error", "IndexError", "subtest"),
        ] {
            let wanted = serde_json::json!([outcome, class, line_in(OUTCOMES, comment)]);
            self.check(test, |l| serde_json::json!([l["outcome"], l["exception_type"], l["failure_line"]]) == wanted);
        }
        self.check("passes", |labels| labels["outcome"] == "passed" && labels["exception_type"].is_null());
        for test in ["skipped", "expected_failure"] {
            self.check(test, |labels| labels["outcome"] == "skipped" && labels["wall_ms"].is_null());
        }
    }

    fn check_all(&self) {
        self.check_outcomes();
        self.check_memory();
        self.check_time();
    }
}

fn value(table: &Value, name: &str) -> f64 {
    table.as_array().unwrap().iter().find(|hot| hot["name"] == name).map_or(0.0, |hot| hot["value"].as_f64().unwrap())
}

fn total(table: &Value) -> f64 {
    table.as_array().unwrap().iter().map(|hot| hot["value"].as_f64().unwrap()).sum()
}

#[test]
fn planted_programs_get_their_labels() {
    Planted::measure("python3", "unittest").check_all();
}

#[test]
#[ignore = "needs every supported Python, with pytest"]
fn planted_programs_get_their_labels_on_every_python_under_pytest() {
    pythons().iter().for_each(|python| Planted::measure(python, "pytest").check_all());
}

#[test]
#[ignore = "needs every supported Python"]
fn planted_programs_get_their_labels_on_the_oldest_and_newest_python_under_unittest() {
    let pythons = pythons();
    for python in [&pythons[0], &pythons[pythons.len() - 1]] {
        Planted::measure(python, "unittest").check_all();
    }
}

#[test]
fn the_readable_form_names_the_outcome_and_the_hottest_line() {
    let tests = ["tests/test_costs.py::Costs::test_native", "tests.test_outcomes.Outcomes.test_error"];
    let text =
        Desk::new().ok(&["measure", &project("planted"), "--python", "python3", "--test", tests[0], tests[1]]).stdout;
    assert!(text.contains(&format!("5.00 MB  100%  {}", line("native"))), "{text}");
    assert!(text.contains(&format!("error, KeyError at line {}", line_in(OUTCOMES, "error"))), "{text}");
}

/// The labels of the one test of a project with this `work.py`, whose `run()` it calls.
fn measure_run(work: &str) -> Value {
    let test = "import unittest, work\nclass T(unittest.TestCase):\n    def test_run(self):\n        work.run()\n";
    let desk = Desk::new();
    desk.write(&[("p/work.py", work), ("p/test_it.py", test), ("p/tool.py", "KEPT = bytearray(3_000_000)\n")]);
    let args = ["measure", "p", "--python", "python3", "--runner", "unittest", "--json", "--test", "test_it.py"];
    desk.ok(&args).json_lines().remove(0)
}

#[test]
fn code_that_is_renamed_or_run_by_its_path_counts_for_its_own_lines() {
    let renamed = "def wrapper():\n    return bytearray(3_000_000)\n\
        wrapper.__code__ = wrapper.__code__.replace(co_name='other')\ndef run():\n    wrapper()\n";
    let by_path = |call: &str| format!("import runpy\ndef run():\n    {call}\n");
    for (work, method, line) in [
        (renamed.to_owned(), "work.wrapper", "work.py:2"),
        (by_path("runpy.run_path('tool.py')"), "tool.<module>", "tool.py:1"),
        (by_path("exec(compile(open('tool.py').read(), 'tool.py', 'exec'), {})"), "tool.<module>", "tool.py:1"),
    ] {
        let labels = measure_run(&work);
        assert_eq!([&labels["hot_methods_alloc"][0]["name"], &labels["hot_lines_alloc"][0]["name"]], [method, line]);
    }
}

#[test]
fn generated_code_is_not_taken_for_the_function_on_its_first_line() {
    let labels = measure_run(
        "def run():\n    space = {}\n    exec(compile('def made():\\n  bytearray(3_000_000)', __file__, 'exec'), space)\n    \
         space['made']()\n",
    );
    assert_eq!(labels["hot_lines_alloc"][0]["name"], "work.py:4", "{labels:#}");
}

#[test]
fn rankings_are_not_trusted_where_a_file_runs_without_its_name() {
    let labels = measure_run("def run():\n    exec(open('tool.py').read(), {})\n");
    assert!(labels["unstable"].as_array().unwrap().contains(&"hot_lines_alloc".into()), "{labels:#}");
}

#[test]
fn measuring_ends_although_each_run_compiles_a_new_name() {
    let labels = measure_run(
        "import uuid\ndef run():\n    name = 'f' + uuid.uuid4().hex\n    \
         exec(compile(f'def {name}(): return [0] * 999\\n{name}()', __file__, 'exec'), {})\n",
    );
    assert!(labels["warnings"].to_string().contains("a new name"), "{labels:#}");
}

/// The test's own child takes its processor after each short sleep, as a busy neighbour would.
#[test]
fn waits_for_a_processor_do_not_decide_the_hottest_line() {
    let labels = measure_run(
        "import os, subprocess, sys, time\ndef run():\n    for _ in range(8):\n        time.sleep(0.0001)\n    time.sleep(0.004)\n\
         os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n\
         spin = [sys.executable, '-S', '-c', 'import time\\nend = time.time() + 5\\nwhile time.time() < end: pass']\n\
         NEIGHBOUR = subprocess.Popen(spin)\nos.nice(10)\n",
    );
    let is_marked = labels["unstable"].as_array().unwrap().contains(&"hot_lines_time".into());
    assert!(labels["hot_lines_time"][0]["name"] == "work.py:5" || is_marked, "{labels:#}");
}
