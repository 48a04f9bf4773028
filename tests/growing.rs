//! Workloads are found in a project's benchmarks, and grown from its unit tests.

use std::process::Command;

use crate::common::{Desk, Output, project, pythons};
use serde_json::Value;

/// Runs a script as its contract says, and prints how many calls its window made.
const COUNT_CALLS: &str = "
import sys
script = {}
exec(open(sys.argv[1], encoding='utf-8').read(), script)
script['setup'](), script['warm_up']()
calls = []
sys.setprofile(lambda frame, event, value: calls.append(None))
script['workload']()
sys.setprofile(None)
print(len(calls))
";

fn build(desk: &Desk, source: &str, python: &str, more: &[&str]) -> Output {
    desk.ok(&[&["build", source, "--python", python, "--kind", "workload"], more].concat())
}

/// All that the search found, whether or not it became an item: where each came from, and its script.
fn found(desk: &Desk) -> Vec<(String, String)> {
    let folders = |folder| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|p| p.is_dir());
    let entries = Vec::from_iter(folders(desk.path("cache/workloads")).flat_map(folders));
    assert_eq!(entries.len(), 1);
    let growth: Value = serde_json::from_slice(&std::fs::read(entries[0].join("workloads.json")).unwrap()).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    growth["workloads"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| (text(&one["origin"]["from"]), text(&one["script"])))
        .collect()
}

#[track_caller]
fn assert_grown_from_sums(desk: &Desk) {
    let items = desk.items("suite");
    assert!(!items.is_empty() && items.iter().all(|item| item["meta"]["workload"]["origin"] == "grown"));
    let scripts = Vec::from_iter(found(desk).into_iter().map(|(_, script)| script));
    let words = [["apple", "pear"], ["plum", "fig"], ["lime", "lime"], ["width", "height"]];
    let inputs = |script: &String| words.iter().filter(|own| own.iter().any(|word| script.contains(word))).count();
    assert!(scripts.iter().any(|script| inputs(script) >= 2), "none joins the inputs of two tests: {scripts:#?}");
    for script in &scripts {
        assert!(script.len() < 8000 && !script.contains("broken") && !script.contains("unittest"), "{script}");
    }
}

#[test]
fn unit_tests_give_scripts_that_stand_alone_and_repeat_and_are_searched_for_once() {
    let (desk, source) = (Desk::new(), project("sums"));
    let said = build(&desk, &source, "python3", &["--runner", "unittest", "--limit", "1", "--out", "suite"]).stderr;
    assert!(said.contains("Growing workloads"), "{said}");
    assert_grown_from_sums(&desk);

    desk.write(&[("script.py", &found(&desk)[0].1)]);
    let count = |hash_seed| {
        let mut command = Command::new("python3");
        command.args(["-B", "-c", COUNT_CALLS]).arg(desk.path("script.py")).current_dir(&source);
        let output = Output::of(command.env("PYTHONHASHSEED", hash_seed));
        output.stdout.trim().parse::<u64>().unwrap_or_else(|_| panic!("{}", output.stderr))
    };
    let calls = count("1");
    assert!(calls > 5000 && calls == count("2"), "{calls}");

    let said = build(&desk, &source, "python3", &["--runner", "unittest", "--limit", "1", "--out", "other"]).stderr;
    assert!(!said.contains("Growing workloads"), "{said}");
    assert!(desk.ok(&["cache", "clean", "workloads"]).stdout.starts_with("Freed"));
    let said = build(&desk, &source, "python3", &["--runner", "unittest", "--limit", "1", "--out", "suite"]).stderr;
    assert!(!said.contains("Growing workloads"), "{said}");
}

#[test]
#[ignore = "needs several Pythons"]
fn workloads_grow_under_pytest_on_the_oldest_and_the_newest_python() {
    let pythons = pythons();
    for python in [&pythons[0], &pythons[pythons.len() - 1]] {
        let desk = Desk::new();
        build(&desk, &project("sums"), python, &["--limit", "1", "--out", "suite"]);
        assert_grown_from_sums(&desk);
    }
}

const LIBRARY: &str = "
import functools

def grind(count, start=0):
    total = start
    for number in range(count):
        total += number % 7
    return total

remembered = functools.lru_cache()(grind)
";

const FOR_THE_PLUGIN: &str = "
from pytest_benchmark.fixture import BenchmarkFixture
import lib

def steps():
    return int(open('steps.txt').read())

def bench_grind(benchmark: BenchmarkFixture):
    unmeasured = bytearray(30_000_000)
    result = benchmark(lib.grind, steps(), start=len(unmeasured))
    assert result > 'only true under the plugin'

def bench_large_file(benchmark):
    benchmark(lib.grind, len(open('large.txt').read()) * 20)

def bench_remembered(benchmark):
    benchmark.pedantic(lib.remembered, args=(700_000,), rounds=5)

def bench_fails(benchmark):
    benchmark(lib.grind, None)
";

const FOR_ASV: &str = "
import lib

class Grinding:
    params = ([3, 800_000], ['up'])
    param_names = ['count', 'way']

    def setup(self, count, way):
        self.count = count

    def time_grind(self, count, way):
        lib.grind(self.count)

    def track_other(self, count, way):
        return 1
";

#[test]
fn benchmarks_give_one_call_each_without_their_tools() {
    let desk = Desk::new();
    desk.write(&[
        ("project/lib/__init__.py", LIBRARY),
        ("project/steps.txt", "654321\n"),
        ("project/large.txt", "words ".repeat(6000).as_str()),
        ("project/benchmarks/bench_lib.py", FOR_THE_PLUGIN),
        ("project/asv.conf.json", "{\n  // A comment\n  \"benchmark_dir\": \"speed\"\n}\n"),
        ("project/speed/grinding.py", FOR_ASV),
    ]);
    let said = build(&desk, "project", "python3", &["--runner", "unittest", "--limit", "8", "--out", "suite"]).stderr;
    assert!(said.contains("gave 2 of the 8 workloads") && said.contains("--workload FILE"), "{said}");
    let mut found = found(&desk);
    found.sort();
    let [(plugin, for_plugin), (asv, for_asv)] = &found[..] else { panic!("{found:#?}") };
    assert_eq!([plugin, asv], ["benchmarks/bench_lib.py::bench_grind", "speed/grinding.py::Grinding::time_grind[1]"]);
    assert!(
        for_plugin.contains("benchmark(lib.grind, steps()") && !for_plugin.contains("pytest_benchmark"),
        "{for_plugin}"
    );
    assert!(for_asv.contains("suite.time_grind(800000, 'up')") && !for_asv.contains("track_other"), "{for_asv}");
    // Both have the same hottest line, so only one is an item.
    let [item] = &desk.items("suite")[..] else { panic!("{said}") };
    assert_eq!(item["meta"]["workload"]["origin"], "benchmark");
    assert!(item["truth"]["peak_bytes"].as_u64().unwrap() < 1_000_000, "{item:#}");
}

#[test]
fn tests_that_hang_or_end_their_process_do_not_stop_the_search() {
    let tests = "
import os, unittest, lib

class Unruly(unittest.TestCase):
    def test_spins(self):
        while True:
            pass

    def test_exits(self):
        os._exit(3)

    def test_grinds(self):
        self.assertEqual(lib.grind(8), 21)
";
    let desk = Desk::new();
    desk.write(&[("project/lib/__init__.py", LIBRARY), ("project/test_lib.py", tests)]);
    build(&desk, "project", "python3", &["--runner", "unittest", "--limit", "1", "--out", "suite"]);
    let found = found(&desk);
    assert!(
        !found.is_empty() && found.iter().all(|(from, _)| from == "test_lib.py::Unruly::test_grinds"),
        "{found:#?}"
    );
}
