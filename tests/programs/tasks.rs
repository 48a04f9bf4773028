//! Each task, from building to its metrics.

use serde_json::{Value, json};

use super::{adder, assert_verdicts, build, build_from, double, exclusions, import, json_lines, row, scores, value};
use crate::common::{Desk, Output, pythons};

const TASKS: [&str; 5] = ["output", "input", "spec", "simplify", "repair"];
const RIGHT: &str = "def double(numbers):\n    return [2 * n for n in numbers]\n";

fn prompt<'a>(items: &'a [Value], id: &str) -> &'a str {
    items.iter().find(|item| item["id"] == id).unwrap()["messages"][0]["content"].as_str().unwrap()
}

fn cart() -> Value {
    let code = "class Full(ValueError):\n    pass\n\nclass Cart:\n    'Holds two things.'\n    def __init__(self):\n        \
        self.items = {}\n\n    def add(self, name, log):\n        if len(self.items) >= 2:\n            raise Full(name)\n        \
        self.items[name] = 1\n        log.append(name)\n        return len(self.items)\n";
    let tests = "import unittest\n\nclass CartTest(unittest.TestCase):\n    def setUp(self):\n        self.cart = Cart()\n\n    \
        def test_add(self):\n        log = []\n        self.assertEqual(self.cart.add('a', log), 1)\n        \
        self.assertEqual((log, self.cart.items), (['a'], {'a': 1}))\n\n    def test_full(self):\n        \
        self.cart.items['x'] = self.cart.items['y'] = 1\n        self.assertIsInstance(self.cart, Cart)\n        \
        with self.assertRaises(Full):\n            self.cart.add('z', [])\n";
    json!({"id": "cart", "code": code, "tests": tests})
}

fn assert_oracle_is_perfect(desk: &Desk) {
    let scores = scores(desk);
    for (task, metric) in TASKS.into_iter().zip(["pass@1", "pass@1", "sr", "dsr", "pass@1"]) {
        assert_eq!(value(&scores, "baseline/oracle", task, metric), 1.0, "{task}");
    }
    let unchanged = |task, metric| value(&scores, "baseline/constant", task, metric);
    assert_eq!(
        [unchanged("simplify", "pass@1"), unchanged("simplify", "dsr"), unchanged("repair", "pass@1")],
        [1.0, 0.0, 0.0]
    );
}

#[test]
fn functions_scripts_and_classes_give_items_that_only_the_truth_gets_right() {
    let desk = Desk::new();
    let items = build(&desk, &[double(), adder(), cart()], &TASKS);
    let mut ids = Vec::from_iter(items.iter().map(|item| item["id"].as_str().unwrap()));
    ids.sort_unstable();
    let expected = "input/double output/adder output/cart/CartTest.test_add output/double repair/adder repair/cart repair/double \
        simplify/adder simplify/cart simplify/double spec/adder/with-test spec/adder/without-test spec/cart/with-test \
        spec/cart/without-test spec/double/with-test spec/double/without-test";
    assert_eq!(ids.join(" "), expected);
    for (id, shown, hidden) in [
        ("output/double", "double([1, 2])", "[10]"),
        ("input/double", "[2, 4]", "[1, 2]"),
        ("spec/double/without-test", "Doubles each number.", "double(["),
        ("spec/double/with-test", "assert double([1, 2]) == [2, 4]", "append"),
    ] {
        assert!(prompt(&items, id).contains(shown) && !prompt(&items, id).contains(hidden), "{}", prompt(&items, id));
    }
    assert_oracle_is_perfect(&desk);
    desk.ok(&["report", "suite"]);
    assert_eq!(build(&Desk::new(), &[double(), adder(), cart()], &TASKS), items);
}

#[test]
#[ignore = "needs the interpreters that .ci/setup installs"]
fn the_oldest_and_the_newest_python_run_every_task() {
    let pythons = pythons();
    for python in [&pythons[0], &pythons[pythons.len() - 1]] {
        let desk = Desk::new();
        desk.write(&[("programs.jsonl", &json_lines([double(), adder(), cart()]))]);
        build_from(&desk, "programs.jsonl", &TASKS, &["--python", python]);
        assert_eq!(desk.items("suite").len(), 16, "{python} {}", exclusions(&desk));
        assert_oracle_is_perfect(&desk);
    }
}

#[test]
fn an_output_is_data_that_counts_by_value_and_type() {
    let desk = Desk::new();
    build(&desk, &[json!({"id": 1, "code": "def f(x):\n    return [x, x, 'a b', 1 / 3]", "input": "1"})], &[]);
    assert_verdicts(
        &desk,
        "output/1",
        &[
            ("[ANSWER]0[/ANSWER] No: [ANSWER]\nassert f(1) == [1] * 2 + [\"a b\", 0.3333333]\n[/ANSWER]", true),
            ("[1, 1, 'ab', 1 / 3]", false),
            ("[1, True, 'a b', 1 / 3]", false),
            ("f(1)", false),
        ],
    );
}

#[test]
fn samples_give_pass_at_k_and_pairs_give_sr_and_lines_give_dsr() {
    let desk = Desk::new();
    let items = build(&desk, &[double()], &["output", "spec", "simplify"]);
    let long = "def double(numbers):\n    a = 1; b = 2; c = []\n    for n in numbers: c.append(n * b)\n    return c";
    assert!(items.iter().any(|item| item["meta"]["loc"] == 5 && item["meta"]["inflated_loc"].as_u64() > Some(7)));
    let outputs = ["[2, 4]", "[2]", "(2, 4)", "no idea"].map(|response| ("output/double", response));
    let others = [
        ("spec/double/without-test", RIGHT),
        ("spec/double/without-test", "def double(numbers): return []"),
        ("spec/double/with-test", "    return [n + n for n in numbers]"),
        ("simplify/double", long),
    ];
    import(&desk, "m", &[&outputs[..], &others].concat());
    import(&desk, "once", &outputs[..1]);
    let scores = scores(&desk);
    for (task, metric, expected) in [
        ("output", "pass@1", 0.25),
        ("output", "pass@2", 0.5),
        ("output", "type_accuracy", 0.5),
        ("output", "unparsed_rate", 0.25),
        ("spec", "pass_without_test", 0.5),
        ("spec", "pass_with_test", 1.0),
        ("spec", "improved", 0.5),
        ("spec", "broken", 0.0),
        ("spec", "sr", 0.5 * 0.5f64.exp()),
        ("simplify", "dsr", 5.0 / 7.0),
    ] {
        assert!((value(&scores, "m", task, metric) - expected).abs() < 1e-9, "{task} {metric}");
    }
    assert_eq!(
        (row(&scores, "m", "output", "pass@5", None), row(&scores, "once", "output", "pass@2", None)),
        (None, None)
    );
    for slice in ["cc:2", "loc:4-6", "nc:0", "dep:0", "ll:2-3", "construct:for", "output_type:list"] {
        assert_eq!(row(&scores, "m", "output", "pass@1", Some(slice)).unwrap()["value"], 0.25, "{slice}");
    }
}

#[test]
fn a_program_with_one_input_is_not_simplified_by_returning_its_result() {
    let desk = Desk::new();
    build(
        &desk,
        &[json!({"id": "f", "code": "def f(a, b):\n    c = a * b\n    return c + 1", "input": "3, 4"})],
        &["simplify"],
    );
    assert_verdicts(&desk, "simplify/f", &[("def f(a, b): return 13", false), ("def f(a, b): return a * b + 1", true)]);
}

#[test]
fn success_is_set_against_complexity_and_repair_against_reasoning() {
    let desk = Desk::new();
    let code = |n: usize| format!("def f(x):\n{}    return x\n", "    x += 1\n".repeat(n));
    let rows = (1..=6).map(|n| json!({"id": n, "code": code(n), "input": "0", "buggy": "def f(x): return -1"}));
    build(&desk, &Vec::from_iter(rows), &["output", "repair"]);
    // The three shortest are understood, and all but the first and the last are repaired.
    let outputs = (1..=6).map(|n| (format!("output/{n}"), n.min(3).to_string()));
    let repairs = (1..=6).map(|n| (format!("repair/{n}"), code(n.clamp(2, 5))));
    let answers = Vec::from_iter(outputs.chain(repairs));
    import(&desk, "m", &Vec::from_iter(answers.iter().map(|(id, response)| (&**id, &**response))));
    let analysis = &scores(&desk)["programs"];
    let is_it = |one: &&Value| one["task"] == "output" && one["measure"] == "loc";
    let correlation = analysis["correlations"].as_array().unwrap().iter().find(is_it).unwrap();
    // The ranks 1 to 6 against three ones and three zeros.
    assert!((correlation["value"].as_f64().unwrap() + (27.0f64 / 35.0).sqrt()).abs() < 1e-9 && correlation["n"] == 6);
    let crossing = &analysis["repair"][0];
    assert_eq!(["both", "only_repair", "only_reasoning", "neither"].map(|cell| &crossing[cell]), [2, 2, 1, 1]);
    assert!(crossing["phi"]["value"].as_f64().unwrap().abs() < 1e-9 && crossing["phi"]["high"].as_f64() > Some(0.3));
    assert_eq!(
        analysis["repairs_without_understanding"],
        json!([{"model": "m", "repaired": 4, "programs": ["4", "5"]}])
    );
    desk.ok(&["report", "suite"]);
    let page = std::fs::read_to_string(desk.path("suite/report.html")).unwrap();
    for text in [page, desk.ok(&["score", "suite", "--all"]).stdout] {
        assert!(text.contains("Does reasoning predict repair?") && text.contains("on 2 of them: 4, 5."));
    }
}

#[test]
fn verdicts_are_kept_and_an_unfit_interpreter_gives_none() {
    let desk = Desk::new();
    let made =
        std::process::Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(desk.path("venv")).status();
    assert!(made.unwrap().success());
    let lib = std::fs::read_dir(desk.path("venv/lib")).unwrap().next().unwrap().unwrap().path().join("site-packages");
    std::fs::write(lib.join("two.py"), "TWO = 2").unwrap();
    std::fs::create_dir(lib.join("two-1.dist-info")).unwrap();
    desk.write(&[(
        "programs.jsonl",
        &json_lines([json!({"id": 1, "code": "import two\ndef f(x): return x * two.TWO", "input": "4"})]),
    )]);
    build_from(&desk, "programs.jsonl", &["input"], &["--python", "venv"]);
    import(&desk, "m", &[("input/1", "f(2 + 2)")]);
    let score_with = |python| Output::of(desk.command(&["score", "suite"]).env("FORETRACE_PYTHON", python));
    score_with("python3").assert_refused(1, "no module named two");
    assert_eq!(value(&scores(&desk), "m", "input", "pass@1"), 1.0);
    assert_eq!(score_with("/no/python").code, 0);
}

#[test]
fn merged_shards_are_one_build() {
    let desk = Desk::new();
    let whole = build(&desk, &[double(), adder(), cart()], &["repair"]);
    for shard in ["1", "2"] {
        desk.ok(&["build", "programs.jsonl", "--task", "repair", "--out", shard, "--shard", &format!("{shard}/2")]);
    }
    desk.ok(&["merge", "1", "2", "--out", "merged"]);
    assert_eq!(desk.items("merged"), whole);
}
