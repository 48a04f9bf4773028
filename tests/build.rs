//! `build` and `eval`, from a project to items and scores.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Command, Stdio};

use crate::common::{Desk, project, wait_until};
use serde_json::Value;

const UNITTEST: [&str; 4] = ["--python", "python3", "--runner", "unittest"];

fn build<'a>(source: &'a str, options: &[&'a str]) -> Vec<&'a str> {
    [&["build", source, "--out", "suite"], &UNITTEST[..], &["--kind", "test"], options].concat()
}

fn prompt(item: &Value) -> &str {
    item["messages"][0]["content"].as_str().unwrap()
}

/// Whether the test passes when plain Python runs the very code that the prompt shows.
fn passes_as_shown(item: &Value) -> bool {
    let desk = Desk::new();
    for file in prompt(item).split("<file path=\"").skip(1) {
        let (path, rest) = file.split_once('"').unwrap();
        let lines = rest.lines().skip(1).take_while(|line| *line != "</file>");
        let text: String = lines.map(|line| format!("{}\n", line.split_once("| ").unwrap().1)).collect();
        desk.write(&[(path, &text)]);
    }
    let name = item["meta"]["test"].as_str().unwrap().replace(".py", "").replace("::", ".").replace('/', ".");
    let mut python = Command::new("python3");
    python.args(["-m", "unittest", &name]).current_dir(desk.path("")).output().unwrap().status.success()
}

#[test]
fn each_label_is_what_the_shown_code_does_and_the_sides_differ_in_one_line() {
    let items = Desk::new().build_ledger("suite", 8);
    assert_eq!(items.len(), 8);
    let mut groups = BTreeMap::<&str, Vec<&Value>>::new();
    for item in &items {
        assert_eq!(item["truth"]["outcome"] == "passed", passes_as_shown(item), "{item:#}");
        groups.entry(item["group"].as_str().unwrap()).or_default().push(item);
    }
    for group in groups.values() {
        let (original, mutants) = group.split_first().unwrap();
        assert!(original["meta"]["side"] == "after" && original["truth"]["outcome"] == "passed");
        assert_ne!(mutants[0]["truth"]["outcome"], "passed");
        for mutant in mutants {
            assert_eq!(mutant["meta"]["side"], "before");
            let changed = prompt(original).lines().zip(prompt(mutant).lines()).filter(|(one, other)| one != other);
            let Value::Object(change) = &mutant["meta"]["mutant"] else { panic!("{mutant}") };
            let wanted = format!("{}| {}", change["line"], change["mutated"].as_str().unwrap());
            assert_eq!(changed.map(|(_, line)| line).collect::<Vec<_>>(), [wanted]);
        }
    }
}

#[test]
fn the_items_follow_from_the_seed_and_not_from_the_jobs() {
    let ids = |options: &[&str]| {
        let desk = Desk::new();
        desk.ok(&build(&project("ledger"), &[&["--limit", "4"], options].concat()));
        let items = desk.items("suite");
        items.iter().map(|item| (item["id"].to_string(), item["meta"].to_string())).collect::<(Vec<_>, Vec<_>)>()
    };
    let first = ids(&["--jobs", "1"]);
    assert_eq!(first, ids(&["--jobs", "3"]));
    assert_ne!(first.1, ids(&["--seed", "1"]).1);
}

#[test]
fn eval_scores_the_oracle_perfectly_and_names_the_suite_after_the_source() {
    let desk = Desk::new();
    let (source, file) = (project("mill"), project("mill/loads.py"));
    let eval =
        ["eval", &source, "--workload", &file, "--test", "test_mill.py::Mill::test_long", "--limit", "4", "--json"];
    let scores = desk.ok(&[&eval[..], &UNITTEST].concat());
    let scores = &scores.json_lines()[0];
    let oracle = |metric: &str| {
        let mut rows = scores["rows"].as_array().unwrap().iter();
        rows.find(|row| row["model"] == "baseline/oracle" && row["metric"] == metric).unwrap()["value"].as_f64()
    };
    for metric in ["failure_f1", "failure_line_accuracy", "methods_time_recall5", "lines_alloc_ndcg5"] {
        assert_eq!(oracle(metric), Some(1.0), "{metric}");
    }
    assert_eq!(oracle("memory_mae"), Some(0.0));
    assert!(desk.path("mill.suite/report.html").is_file());
}

#[test]
fn tests_that_give_no_item_are_counted_by_reason() {
    let desk = Desk::new();
    let tests = "import random, unittest, code_under_test as c
class T(unittest.TestCase):
    def test_good(self): assert c.double(4) == 8
    def test_broken(self): assert c.double(4) == 9
    def test_skipped(self): self.skipTest('no')
    def test_idle(self): pass
    def test_flaky(self): assert c.double(4) == 8 and random.random() > 0.5
";
    desk.write(&[
        ("project/code_under_test.py", "def double(x):\n    return x * 2\n"),
        ("project/test_it.py", tests),
        ("project/test_unimportable.py", "import missing_module\n"),
    ]);
    let said = desk.ok(&build("project", &[])).stderr;
    for reason in ["fails on the unchanged project", "skipped", "runs no code that", "flaky", "file cannot be imported"]
    {
        assert!(said.contains(&format!("excluded 1: {reason}")), "{reason}\n{said}");
    }
    assert!(desk.items("suite").iter().all(|item| item["meta"]["test"] == "test_it.py::T::test_good"));
    let cramped = desk.run(&build("project", &["--context-chars", "50"]));
    cramped.assert_refused(1, "does not fit --context-chars");
}

#[test]
fn ignored_and_excluded_files_reach_no_item() {
    let desk = Desk::new();
    let main = "import ignored, excluded\ndef f(x):\n    return ignored.g(x) + excluded.h(x)\n";
    desk.write(&[
        ("project/.gitignore", "ignored.py\n"),
        ("project/ignored.py", "def g(x):\n    return len('hunter2' * 10000) + x\n"),
        ("project/excluded.py", "def h(x):\n    return len('hunter2' * x)\n"),
        ("project/main.py", main),
        (
            "project/test_it.py",
            "import unittest, main\nclass T(unittest.TestCase):\n    def test(self): assert main.f(1) == 70008\n",
        ),
    ]);
    desk.ok(&build("project", &["--exclude", "excluded.py"]));
    let exported = desk.ok(&["export", "suite", "--format", "items"]).stdout;
    assert!(exported.contains("main.py"));
    assert!(["hunter2", "ignored.py", "excluded.py"].iter().all(|word| !exported.contains(word)), "{exported}");
}

#[test]
fn a_changed_project_is_never_served_an_old_result() {
    let desk = Desk::new();
    let test = "import unittest, main\nclass T(unittest.TestCase):\n    def test(self): assert main.f(1) > 10\n";
    let peak = |digit: u32| {
        let main = format!("def f(x):\n    return len(bytearray({digit}000000)) * x\n");
        desk.write(&[("project/main.py", &main), ("project/test_it.py", test)]).ok(&build("project", &[]));
        desk.items("suite")[0]["truth"]["peak_bytes"].as_u64().unwrap() / 1_000_000
    };
    assert_eq!([peak(2), peak(7)], [2, 7]);
}

fn descendants(ancestor: u32) -> BTreeSet<u32> {
    let parent_of = |pid: u32| -> Option<u32> {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    };
    let pids =
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| std::iter::successors(parent_of(pid), |&pid| parent_of(pid)).any(|pid| pid == ancestor))
        .collect()
}

fn is_running(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_killed_build_leaves_no_process_and_is_finished_without_redoing_its_work() {
    let desk = Desk::new();
    let source = project("ledger");
    let args = build(&source, &["--limit", "8", "--jobs", "1"]);
    let stored = |query: &str| -> BTreeSet<String> {
        let read = || {
            let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE;
            let db = rusqlite::Connection::open_with_flags(desk.path("suite/suite.sqlite"), flags)?;
            db.prepare(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()
        };
        read().unwrap_or_default()
    };
    let mut child = desk.command(&args).stderr(Stdio::null()).spawn().unwrap();
    wait_until("a group is stored", || !stored("SELECT id FROM items").is_empty());
    let started = descendants(child.id());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(started.len() >= 2, "{started:?}");
    wait_until("the workers are gone", || !started.iter().copied().any(is_running));

    // A pass holds times in nanoseconds, so one that was recorded again would differ.
    let passes = "SELECT key || json FROM work";
    // An unfinished suite cannot be exported, and groups are joined only at the end.
    let items = "SELECT json_remove(json, '$.group') FROM items";
    let (passes_before, items_before) = (stored(passes), stored(items));
    assert!(items_before.len() < 8);
    desk.ok(&args);
    assert!(desk.items("suite").len() == 8 && stored(items).is_superset(&items_before));
    let passes_after = stored(passes);
    assert!(passes_after.is_superset(&passes_before) && passes_after.len() > passes_before.len());
    assert_eq!(std::fs::read_dir(desk.path("cache/workers")).unwrap().count(), 0);
}

#[test]
fn what_cannot_be_built_gets_one_clear_message() {
    let desk = Desk::new();
    desk.write(&[("empty/main.py", "x = 1\n")]);
    let ledger = project("ledger");
    desk.run(&build("empty", &[])).assert_refused(1, "finds no tests in");
    desk.run(&build("absent", &[])).assert_refused(2, "absent");
    desk.run(&["build", &ledger, "--out", "suite", "--python", "python9.9"]).assert_refused(2, "python9.9");
    let mistyped = desk.run(&build(&ledger, &["--test", "tests/test_ledger.py::Ledger::test_totl"]));
    mistyped.assert_refused(2, "The nearest is tests/test_ledger.py::Ledger::test_total.");
}

#[test]
fn ids_follow_the_prompt_and_labels_follow_a_file_that_the_tests_may_read() {
    let desk = Desk::new();
    let code = format!("import os\ndef make():\n    return bytes(os.path.getsize({:?})) + b'x'\n", desk.path("size"));
    let test =
        "import unittest, it\nclass T(unittest.TestCase):\n    def test(self):\n        assert it.make()[-1] == 120\n";
    desk.write(&[("one/it.py", &code), ("one/test_it.py", test), ("size", "10")]);
    let built = |source| {
        desk.ok(&build(source, &["--limit", "2", "--read", "size"]));
        let items = desk.items("suite");
        let peaks = items.iter().map(|item| item["truth"]["peak_bytes"].as_u64().unwrap());
        (items.iter().map(|item| item["id"].to_string()).collect::<Vec<_>>(), peaks.max().unwrap())
    };
    let (ids, peak) = built("one");
    assert!(peak < 1_000_000);
    desk.write(&[("size", &"0".repeat(2_000_000))]);
    assert!(built("one").1 > 2_000_000);

    desk.write(&[("one/notes.txt", "")]);
    std::fs::rename(desk.path("one"), desk.path("two")).unwrap();
    assert_eq!(built("two").0, ids);

    // No prompt shows a file from outside the project.
    desk.write(&[(
        "two/it.py",
        &format!("def make():\n    return open({:?}, 'rb').read() + b'x'\n", desk.path("size")),
    )]);
    desk.run(&build("two", &["--read", "size"])).assert_refused(1, "reads a data file");
}
