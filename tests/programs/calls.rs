//! Calls that a project's tests make, as items of `output`, `input` and `trace`.

use std::collections::BTreeMap;
use std::process::Command;

use super::*;
use crate::common::{Output, project, pythons};

const UNITTEST: [&str; 4] = ["--python", "python3", "--runner", "unittest"];

fn prompt(item: &Value) -> &str {
    item["messages"][0]["content"].as_str().unwrap()
}

fn function(item: &Value) -> &str {
    item["meta"]["function"].as_str().unwrap().rsplit("::").next().unwrap()
}

fn truth(item: &Value) -> &str {
    ["output", "raised"].iter().find_map(|key| item["truth"][key].as_str()).unwrap()
}

/// By function, the truths of the `output` items, sorted.
fn truths(items: &[Value]) -> BTreeMap<&str, Vec<&str>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for item in items.iter().filter(|item| item["task"] == "output") {
        all.entry(function(item)).or_default().push(truth(item));
    }
    all.values_mut().for_each(|truths| truths.sort());
    all
}

fn assert_truths(items: &[Value]) {
    let mut found = truths(items);
    // Of its 40 calls.
    assert_eq!(found.remove("total").unwrap().len(), 30);
    let expected = BTreeMap::from([
        ("Shelf.put", vec!["(42, [6, 10])", "(72, [21, 4, 2])", "FullError"]),
        ("Shelf.share", vec!["368"]),
        ("labels", vec!["['OIL', 'TAR']"]),
        ("pack", vec!["[(6, 'SMALL'), (16, 'LARGE')]"]),
        ("route", vec!["1012", "1173"]),
        ("runs", vec!["[[1, 4], [12, 17], [3]]"]),
        ("tidy", vec!["'Two Crates'"]),
    ]);
    assert_eq!(found, expected);
}

/// What an ordinary interpreter makes of the code and the expression in a prompt.
fn plain_run(item: &Value) -> String {
    let blocks = Vec::from_iter(prompt(item).split("```python\n").skip(1).map(|it| it.split("\n```").next().unwrap()));
    let script = format!(
        "{}\ntry:\n    print(repr({}))\nexcept Exception as error:\n    print(type(error).__name__)",
        blocks[0], blocks[1]
    );
    Output::of(Command::new("python3").args(["-I", "-S", "-c", &script])).stdout.trim_end().to_owned()
}

#[test]
fn the_calls_of_a_project_become_short_programs_that_stand_alone() {
    let (desk, source) = (Desk::new(), project("depot"));
    build_from(&desk, &source, &["output", "input", "trace"], &[&UNITTEST[..], &["--kind", "call"]].concat());
    let items = desk.items("suite");
    assert_truths(&items);
    let of_task = |task: &'static str| items.iter().filter(move |item| item["task"] == task);
    for item in of_task("output").filter(|item| function(item) != "total") {
        assert_eq!(plain_run(item), truth(item), "{}", prompt(item));
    }
    for unneeded in ["never_called", "keeper", "A comment", "as it is charged", "list[int]"] {
        assert!(!items.iter().any(|item| prompt(item).contains(unneeded)), "{unneeded}");
    }
    let with_truth = |wanted: &str| of_task("output").find(|item| truth(item) == wanted).unwrap();
    assert!(prompt(with_truth("(42, [6, 10])")).contains("class FullError"), "only a call that raises it shows it");

    // A long regular loop is easier than a shorter one that follows no pattern.
    let rung = |item: &Value| item["meta"]["rung"].as_u64().unwrap();
    let regular = of_task("output").filter(|item| function(item) == "total").map(rung).max().unwrap();
    assert!(regular <= 2 && rung(with_truth("1173")) > regular, "{regular} {}", with_truth("1173")["meta"]);

    let excluded = exclusions(&desk);
    for (name, reason) in [
        ("depot/stock.py::Shelf.load", "does too little"),
        ("depot/stock.py::bill", "gives another result when it stands alone"),
        ("depot/stock.py::price", "gives a result that is written in its program"),
        ("depot/stock.py::any_label", "gives a result that does not repeat"),
        ("depot/stock.py::age", "gives a result that does not repeat"),
        ("depot/stock.py::ticket", "needs a library, a file or chance"),
        ("tests/test_stock.py::Stock::test_leaves", "stops the interpreter"),
    ] {
        assert!(excluded[name].as_str().is_some_and(|why| why.starts_with(reason)), "{name}: {excluded}");
    }

    // `tidy` gives its own result back, so nothing would have to be worked out. The steps of `labels` follow a set.
    let has = |task, name| of_task(task).any(|item| function(item) == name);
    assert_eq!([has("input", "route"), has("input", "tidy")], [true, false]);
    assert_eq!([has("trace", "Shelf.put"), has("trace", "labels")], [true, false]);

    let id = |item: &Value| item["id"].as_str().unwrap().to_owned();
    let tagged = |answer: &str| format!("[ANSWER]{answer}[/ANSWER]");
    let check = |id: String, answers: &[(&str, bool)]| {
        let responses = Vec::from_iter(answers.iter().map(|(answer, _)| tagged(answer)));
        let verdicts = responses.iter().zip(answers).map(|(response, (_, passes))| (response.as_str(), *passes));
        assert_verdicts(&desk, &id, &Vec::from_iter(verdicts));
    };
    let raised = [
        ("FullError", true),
        ("FullError('45')", true),
        ("ValueError", false),
        ("ValueError or FullError", false),
        ("FullError, ValueError", false),
    ];
    check(id(with_truth("FullError")), &raised);
    let input = of_task("input").find(|item| item["truth"]["output"] == "1012").unwrap();
    check(id(input), &[("route(2 * 3)", true), ("route(7)", false)]);
    let scores = scores(&desk);
    assert_eq!(value(&scores, "baseline/oracle", "output", "pass@1"), 1.0);
    assert!(row(&scores, "baseline/oracle", "output", "pass@1", Some("rung:1")).is_some());

    desk.run(&["export", "suite", "--format", "cwm", "--task", "output"]).assert_refused(2, "Pass --task trace");
    let lessons = desk.ok(&["export", "suite", "--format", "sft", "--task", "output"]).json_lines();
    assert_eq!(lessons.len(), of_task("output").count());
    let lesson = lessons.iter().find(|row| row["id"] == with_truth("FullError")["id"]).unwrap();
    assert!(lesson["messages"][1]["content"].as_str().unwrap().contains("`raise FullError(weight)` raises FullError"));
}

#[test]
fn context_chars_bounds_the_whole_prompt_and_a_limit_is_spread_over_functions() {
    let (desk, source) = (Desk::new(), project("depot"));
    let tests =
        ["larger_totals", "routes", "shelves"].map(|name| format!("--test=tests/test_stock.py::Stock::test_{name}"));
    let options = [&UNITTEST[..], &tests.each_ref().map(String::as_str), &["--context-chars", "800", "--limit", "4"]];
    build_from(&desk, &source, &["output"], &options.concat());
    let items = desk.items("suite");
    assert!(items.iter().all(|item| prompt(item).chars().count() <= 800));
    let counts = Vec::from_iter(truths(&items).into_iter().map(|(function, truths)| (function, truths.len())));
    assert_eq!(counts, [("route", 2), ("total", 2)]);

    let both = ["build", &source, "--task", "trace", "--out", "other", "--kind", "call", "--kind", "test"];
    desk.run(&[&both[..], &UNITTEST].concat()).assert_refused(2, "traces of one kind");
}

#[test]
fn no_call_shows_what_came_from_an_excluded_file_a_hidden_one_or_a_variable() {
    let desk = Desk::new();
    let code =
        "def spread(text):\n    out = ''\n    for letter in text:\n        out += letter + '-'\n    return out\n";
    let tests = "import os, unittest, it, private\nclass T(unittest.TestCase):\n    \
        def test_public(self): it.spread('open')\n    \
        def test_module(self): it.spread('key:\\n' + private.KEY)\n    \
        def test_file(self): it.spread(open('.token').read()[::-1])\n    \
        def test_variable(self): it.spread(os.environ['WORD'])\n";
    let private = "KEY = 'walrus'\n";
    desk.write(&[("p/it.py", code), ("p/test_it.py", tests), ("p/private.py", private), ("p/.token", "heron")]);
    build_from(
        &desk,
        "p",
        &["output"],
        &[&UNITTEST[..], &["--exclude", "private.py", "--env", "WORD=sea-otter"]].concat(),
    );
    assert_eq!(truths(&desk.items("suite"))["spread"], ["'o-p-e-n-'"]);
    let excluded = desk.ok(&["export", "suite", "--format", "exclusions"]).stdout;
    assert_eq!(excluded.matches("that no model is to see").count(), 3, "{excluded}");
}

#[test]
#[ignore = "needs the interpreters that .ci/setup installs"]
fn pytest_gives_the_same_calls_on_the_oldest_and_the_newest_python_and_an_older_one_is_refused() {
    let (source, all) = (project("depot"), pythons());
    let named = |version: &str| all.iter().find(|python| python.contains(version)).unwrap();
    for python in [named("3.9"), all.last().unwrap()] {
        let desk = Desk::new();
        build_from(&desk, &source, &["output"], &["--python", python, "--runner", "pytest"]);
        assert_truths(&desk.items("suite"));
    }
    let older = ["build", &source, "--task", "output", "--out", "suite", "--python", named("3.8")];
    Desk::new().run(&older).assert_refused(2, "Python 3.9 or later");
}

/// Builds `output` items from a module, and one test that runs these statements.
fn calls_of(module: &str, statements: &str, more: &[&str]) -> (Desk, Vec<Value>) {
    let desk = Desk::new();
    let test = format!("import unittest, m\nclass T(unittest.TestCase):\n    def test(self): {statements}\n");
    desk.write(&[("p/m.py", module), ("p/test_m.py", &test)]);
    build_from(&desk, "p", &["output"], &[&UNITTEST[..], more].concat());
    let items = desk.items("suite");
    (desk, items)
}

#[test]
fn variants_are_true_calls_on_larger_arguments_and_rung_chooses_among_them() {
    let module = "def pack(weights, unit):
    boxes, room = [], 0
    for weight in weights:
        if weight > room:
            boxes.append(0)
            room = {'kg': 12}[unit]
        boxes[-1] += weight
        room -= weight
    return boxes
";
    let call = "m.pack([5, 9, 2], 'kg')";
    let (_, items) = calls_of(module, call, &["--variants", "12"]);
    let (varied, own): (Vec<_>, Vec<_>) = items.iter().partition(|item| item["meta"]["varied"] == true);
    assert_eq!((own.len(), truth(own[0]), varied.len()), (1, "[5, 11]", 12));
    items.iter().for_each(|item| assert_eq!(plain_run(item), truth(item), "{}", prompt(item)));
    let rung = |item: &Value| item["meta"]["rung"].as_u64().unwrap();
    let top = items.iter().map(rung).max().unwrap();
    assert!(top > rung(own[0]));
    let (desk, upper) = calls_of(module, call, &["--variants", "12", "--rung", &format!("{top}..")]);
    assert_eq!(upper.len(), items.iter().filter(|item| rung(item) == top).count());
    desk.write(&[("programs.jsonl", r#"{"id": "a", "code": "def f(x): return x + 1", "input": "1"}"#)]);
    desk.run(&["build", "programs.jsonl", "--variants", "2", "--out", "other"]).assert_refused(2, "single programs");
}

#[test]
fn a_call_is_not_proved_by_what_another_has_left_in_the_standard_library() {
    let module = "import decimal, string
def a_round(x):
    decimal.getcontext().prec = 3
    x += 1
    return str(decimal.Decimal(x) / 7)
def b_divide(x):
    x += 1
    x *= 2
    return str(decimal.Decimal(x) / 7)
def c_patch(x):
    string.digits = 'ab' * x
    x += 1
    return string.digits * x
def d_count(x):
    x += 1
    x *= 2
    return len(string.digits) * x
";
    let (_, items) = calls_of(module, "m.a_round(1), m.b_divide(2), m.c_patch(2), m.d_count(7)", &[]);
    assert_eq!(Vec::from_iter(truths(&items).into_keys()), ["a_round", "c_patch"]);
}

#[test]
fn a_file_of_tests_that_only_wait_is_given_up_and_a_call_that_waits_for_a_lock_is_stopped() {
    let module = "import threading
LOCK = threading.Lock()
def take(x):
    x += 1
    LOCK.acquire()
    return x * 7
def plain(x):
    x += 1
    x *= 3
    return x * 7
";
    let head = "import time, unittest, m\nclass T(unittest.TestCase):\n";
    let waiting = String::from_iter((0..5).map(|n| format!("    def test_{n}(self): time.sleep(1.6)\n")));
    let tests = [
        format!("{head}{waiting}"),
        format!("{head}    def test(self): m.take(1), m.plain(2)\n    def test_early(self): 1 / 0\n"),
    ];
    let desk = Desk::new();
    desk.write(&[("p/m.py", module), ("p/test_waiting.py", &tests[0]), ("p/test_m.py", &tests[1])]);
    build_from(&desk, "p", &["output"], &UNITTEST);
    assert_eq!(truths(&desk.items("suite")), BTreeMap::from([("plain", vec!["63"])]));
    let excluded = exclusions(&desk);
    assert!(excluded["m.py::take"].as_str().unwrap().starts_with("runs too long"), "{excluded}");
    assert!(excluded["test_m.py::T::test_early"].as_str().unwrap().starts_with("raises ZeroDivisionError before"));
    assert_eq!(excluded.to_string().matches("whose tests take too long").count(), 2, "{excluded}");
}

#[test]
fn a_program_imports_the_modules_that_it_reaches_through_their_packages() {
    let module = "import collections.abc, urllib.parse, urllib as web
def kinds(x):
    x += [1]
    x *= 2
    return [isinstance(x, collections.abc.Sized), len(x)]
def quoted(x):
    x += ' b'
    x *= 2
    return web.parse.quote(x)
";
    let (_, items) = calls_of(module, "m.kinds([3]), m.quoted('a')", &[]);
    assert_eq!(Vec::from_iter(truths(&items).into_keys()), ["kinds", "quoted"]);
    items.iter().for_each(|item| assert_eq!(plain_run(item), truth(item), "{}", prompt(item)));
}
