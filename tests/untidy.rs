//! Projects as they really are: workspaces, plugins, fixtures and old encodings.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use crate::common::{Desk, Output};
use serde_json::Value;

fn uv(desk: &Desk, folder: &str, args: &[&str]) {
    let output = Output::of(Command::new("uv").args(args).current_dir(desk.path(folder)));
    assert_eq!(output.code, 0, "{}", output.stderr);
}

fn member(name: &str, needs: &str) -> String {
    format!(
        "[project]\nname = '{name}'\nversion = '1.0'\nrequires-python = '>=3.10'\ndependencies = [{needs}]\n\
         [build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n"
    )
}

const WORKSPACE: &str = "
[project]
name = 'root'
version = '1.0'
requires-python = '>=3.10'
dependencies = ['prices', 'carts']
[dependency-groups]
dev = ['pytest', 'pytest-xdist', 'pytest-cov']
[tool.uv.workspace]
members = ['packages/*']
[tool.uv.sources]
prices = { workspace = true }
carts = { workspace = true }
[tool.pytest.ini_options]
addopts = '-n 2 --cov'
";

#[test]
#[ignore = "needs uv and PyPI"]
fn mutants_run_in_both_packages_of_an_editable_workspace_with_xdist_and_coverage() {
    let desk = Desk::new();
    let tests = "from carts import count\nfrom prices import taxed\n\
        def test_tax():\n    assert taxed(100) == 120\ndef test_count():\n    assert count([1, 2]) == 3\n";
    desk.write(&[
        ("shop/pyproject.toml", WORKSPACE),
        ("shop/packages/prices/pyproject.toml", &member("prices", "")),
        ("shop/packages/prices/src/prices/__init__.py", "def taxed(net):\n    return net + net // 5\n"),
        ("shop/packages/carts/pyproject.toml", &member("carts", "'prices'")),
        ("shop/packages/carts/src/carts/__init__.py", "def count(items):\n    return items[0] + items[1]\n"),
        ("shop/tests/test_shop.py", tests),
    ]);
    uv(&desk, "shop", &["sync", "--python", &crate::common::tools_python()]);
    for (suite, options) in [("given", &["--python", "shop/.venv/bin/python"][..]), ("built", &[])] {
        desk.ok(&[&["build", "shop", "--kind", "test", "--out", suite], options].concat());
        let items = desk.items(suite);
        let failing = items.iter().filter(|item| item["truth"]["outcome"] != "passed");
        let mutated: BTreeSet<_> = failing.map(|item| item["meta"]["mutant"]["path"].as_str().unwrap()).collect();
        let both = ["packages/carts/src/carts/__init__.py", "packages/prices/src/prices/__init__.py"];
        assert_eq!(mutated, both.into(), "{suite}");
        let methods: String = items.iter().map(|item| item["truth"]["hot_methods_time"].to_string()).collect();
        assert!(methods.contains("\"prices.taxed\"") && methods.contains("\"carts.count\""), "{methods}");
    }
}

const PLUGGED: &str = "
import asyncio, threading, time
import pytest

@pytest.fixture
def broken():
    assert False

@pytest.fixture
def waiting_thread():
    done = threading.Event()
    def wait():
        done.wait()
    threading.Thread(target=wait).start()
    yield bytearray(9000000)
    done.set()

def test_fixture_breaks(broken):
    pass

def test_thread_of_a_fixture(waiting_thread):
    time.sleep(0.02)

@pytest.mark.asyncio
async def test_async():
    await asyncio.sleep(0)
    bytearray(2000000)

ATTEMPTS = []

@pytest.mark.flaky(reruns=2)
def test_passes_only_when_run_again():
    ATTEMPTS.append(1)
    assert len(ATTEMPTS) > 1

@pytest.mark.xfail
def test_expected_failure():
    assert False

def test_did_not_raise():
    with pytest.raises(KeyError):
        pass

def test_subtests(subtests):
    with subtests.test():
        {}[1]
    with subtests.test():
        assert False

@pytest.mark.parametrize('text', ['a b::c'])
def test_parameter(text):
    pass
";

#[test]
#[ignore = "needs uv and PyPI"]
fn plugins_and_fixtures_do_not_change_the_labels() {
    let desk = Desk::new();
    desk.write(&[
        ("project/test_it.py", PLUGGED),
        ("project/test_unimportable.py", "\nimport missing_module\n"),
        ("project/pytest.ini", "[pytest]\naddopts = -x --reruns 3 -p no:cacheprovider\n"),
    ]);
    uv(&desk, "", &["venv", "venv", "--python", &crate::common::tools_python()]);
    let plugins = ["pytest>=9", "pytest-asyncio", "pytest-randomly", "pytest-rerunfailures", "pytest-timeout"];
    uv(&desk, "", &[&["pip", "install", "--python", "venv/bin/python"], &plugins[..]].concat());
    let measured =
        desk.ok(&["measure", "project", "--python", "venv/bin/python", "--json", "--test", "."]).json_lines();
    let labels: BTreeMap<&str, &Value> = measured
        .iter()
        .map(|labels| (labels["test"].as_str().unwrap().trim_start_matches("test_it.py::"), labels))
        .collect();
    for (test, outcome, class) in [
        ("test_fixture_breaks", "error", Some("AssertionError")),
        ("test_passes_only_when_run_again", "failed", Some("AssertionError")),
        ("test_expected_failure", "skipped", None),
        ("test_did_not_raise", "failed", Some("Failed")),
        ("test_subtests", "error", Some("KeyError")),
        ("test_parameter[a b::c]", "passed", None),
        ("test_unimportable.py", "error", Some("ModuleNotFoundError")),
    ] {
        let found = labels[test];
        assert!(found["outcome"] == outcome && found["exception_type"].as_str() == class, "{found:#}");
    }
    assert_eq!(labels["test_async"]["hot_methods_alloc"][0]["name"], "test_it.test_async");
    let threaded = labels["test_thread_of_a_fixture"];
    assert!(threaded["hot_methods_time"].to_string().contains("test_it.waiting_thread.wait"), "{threaded:#}");
    assert!(threaded["peak_bytes"].as_u64().unwrap() < 100_000, "{threaded:#}");
}

#[test]
fn source_in_other_encodings_and_line_ends_is_mutated_and_shown_like_any() {
    let desk = Desk::new();
    let test = "\u{feff}import unittest\r\nfrom old import greet\r\nclass T(unittest.TestCase):\r\n    \
        def test_größe(self):\r\n        self.assertEqual(greet(2), 'éé!')\r\n";
    desk.write(&[("my project/test_it.py", test), ("my project/src/old.py", "")]);
    std::fs::write(
        desk.path("my project/src/old.py"),
        b"# coding: latin-1\r\ndef greet(n):\r\n    return '\xe9' * n + '!'\r\n",
    )
    .unwrap();
    desk.ok(&[
        "build",
        "my project",
        "--python",
        "python3",
        "--runner",
        "unittest",
        "--kind",
        "test",
        "--out",
        "suite",
    ]);
    let items = desk.items("suite");
    let prompt = items[0]["messages"][0]["content"].as_str().unwrap();
    assert!(prompt.contains("3|     return 'é' * n + '!'\n") && prompt.contains("\n1| import unittest\n"), "{prompt}");
    assert!(items[0]["truth"]["hot_methods_time"].to_string().contains("test_it.T.test_größe"));
    assert_eq!(items[1]["truth"]["failure_line"], 5);
}

#[test]
fn a_module_that_starts_a_thread_as_it_is_imported_gets_a_fresh_process_for_each_run() {
    let desk = Desk::new();
    let test = "import queue, threading, unittest
questions, answers = queue.Queue(), queue.Queue()
def serve():
    answers.put(len(bytearray(questions.get())))
threading.Thread(target=serve, daemon=True).start()
class T(unittest.TestCase):
    def test(self):
        questions.put(3000000)
        assert answers.get(timeout=30) == 3000000
";
    desk.write(&[("project/test_it.py", test)]);
    let args = ["measure", "project", "--python", "python3", "--runner", "unittest", "--json", "--test", "test_it.py"];
    let labels = &desk.ok(&args).json_lines()[0];
    assert!(labels["outcome"] == "passed" && labels["hot_methods_alloc"][0]["name"] == "test_it.serve", "{labels:#}");
}

#[test]
fn a_module_that_makes_an_event_loop_is_forked_and_no_run_spoils_the_loop_for_another() {
    let desk = Desk::new();
    let test = "import asyncio, os, unittest
loop, importer = asyncio.new_event_loop(), os.getpid()
class T(unittest.TestCase):
    def test(self):
        assert os.getppid() == importer
        # The thread wakes the loop through the sockets that it waits for.
        loop.run_until_complete(loop.run_in_executor(None, __import__('time').sleep, 0.01))
        loop.close()
";
    desk.write(&[("project/test_it.py", test)]);
    let args = ["measure", "project", "--python", "python3", "--runner", "unittest", "--json", "--test", "test_it.py"];
    let labels = &desk.ok(&[&args[..], &["--timeout", "10"]].concat()).json_lines()[0];
    assert!(labels["outcome"] == "passed" && labels["wall_ms"].is_number(), "{labels:#}");
}

#[test]
#[ignore = "needs uv and PyPI"]
fn runs_are_still_forked_beside_rerunfailures_and_xdist() {
    let desk = Desk::new();
    let test = "import os\nIMPORTER = os.readlink('/proc/self')\n\
        def test_forked():\n    assert os.readlink('/proc/self') != IMPORTER\n";
    desk.write(&[("project/test_it.py", test)]);
    uv(&desk, "", &["venv", "venv", "--python", &crate::common::tools_python()]);
    uv(&desk, "", &["pip", "install", "--python", "venv/bin/python", "pytest-xdist", "pytest-rerunfailures"]);
    let found = desk.ok(&["measure", "project", "--python", "venv/bin/python", "--json", "--test", "."]).json_lines();
    assert_eq!(found[0]["outcome"], "passed", "{:#}", found[0]);
}
