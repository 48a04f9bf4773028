//! Where programs come from, and which of them are left out.

use serde_json::json;

use super::{build, build_from, double, exclusions, json_lines};
use crate::common::Desk;

#[test]
fn what_does_not_repeat_is_left_out_and_what_is_misstated_is_listed() {
    let desk = Desk::new();
    let program = |id: &str, body: &str| json!({"id": id, "code": format!("def f():\n    {body}"), "input": "f()", "output": "1"});
    let left_out = [
        ("clock", "import datetime; return datetime.date.today().year", "does not repeat"),
        ("coin", "import random; return random.random() < 0.5", "does not repeat"),
        ("order", "return list({'a', 'b'})", "does not repeat"),
        ("starred", "return list({*'ab'})", "does not repeat"),
        ("views", "return list(dict(a=1, b=2).items() - [])", "does not repeat"),
        ("address", "return object()", "does not repeat"),
        ("folder", "import os; return os.getcwd()", "does not repeat"),
        ("package", "import absent_package", "needs a package that --python lacks: absent_package"),
        ("raises", "return 1 / 0", "ZeroDivisionError"),
        ("syntax", "return (", "its code is not Python"),
    ];
    let kept = [program("holds", "return 1"), program("misstated", "return {'b', 'a'}")];
    desk.write(&[("p.jsonl", &json_lines(left_out.iter().map(|(id, body, _)| program(id, body)).chain(kept)))]);
    let said = build_from(&desk, "p.jsonl", &[], &[]);
    assert!(
        said.contains("Built 2 output items")
            && said.contains("misstated is stated to give `1`")
            && !said.contains("holds is"),
        "{said}"
    );
    let (items, exclusions) = (desk.items("suite"), exclusions(&desk));
    let misstated = items.iter().find(|item| item["id"] == "output/misstated").unwrap();
    assert_eq!([&misstated["truth"]["output"], &misstated["meta"]["stated_output"]], ["{'a', 'b'}", "1"]);
    for (id, _, why) in left_out {
        assert!(exclusions[id].as_str().unwrap().contains(why), "{exclusions}");
    }
}

#[test]
fn a_row_like_humanevalpacks_gives_calls_from_its_tests_and_its_own_bug() {
    let row = json!({"task_id": "Python/7", "entry_point": "inc", "prompt": "def inc(n):\n    \"\"\"Adds one.\"\"\"\n",
        "canonical_solution": "    return n + 1\n", "buggy_solution": "    return abs(n) + 1\n",
        "test": "def check(candidate):\n    assert candidate(1) == 2\n    assert candidate(-5) == -4\n"});
    let items = build(&Desk::new(), &[row], &["output", "repair"]);
    let item = |id: &str| items.iter().find(|item| item["id"] == id).unwrap();
    assert_eq!(
        [&item("output/Python/7/2")["truth"]["output"], &item("repair/Python/7")["group"]],
        ["-4", "HumanEval/7"]
    );
    let prompt = item("repair/Python/7")["messages"][0]["content"].as_str().unwrap();
    assert!(
        items.len() == 3
            && prompt.contains("abs(n)")
            && prompt.contains("candidate(-5)")
            && !prompt.contains("candidate(1)")
    );
}

#[test]
fn a_checkout_of_codemind_gives_calls_scripts_and_inflated_classes() {
    let desk = Desk::new();
    let class = "class Box:\n    def get(self):\n        return 'x'";
    let files = [
        ("cruxeval/sample_0/main.py", "def f(x: Any):\r\n    return x * 2"),
        ("cruxeval/sample_0/input.txt", "\u{feff}f('a')"),
        ("cruxeval/sample_0/output.txt", "'aa'"),
        ("Avatar/Avatar-Python/echo/main.py", "print(input())"),
        ("Avatar/Avatar-Python/echo/input.txt", "f(1)\n"),
        ("Avatar/Avatar-Python/echo/output.txt", "f(1)\n"),
        ("Avatar/Avatar-Python/echo/all_tests/input/0_input.txt", "b\n"),
        ("classeval/C_0@Box.get/class.py", class),
        (
            "classeval/C_0@Box.get/main.py",
            &format!(
                "import unittest\n{class}\nclass Test(unittest.TestCase):\n    def test(self):\n        return Box().get()"
            ),
        ),
        ("classeval/C_0@Box.get/input.txt", "Test.test()"),
        ("classeval/C_0@Box.get/output.txt", "x"),
        ("classeval/C_0@Box.get/transformation.py", &class.replace("return", "pass; return")),
        ("classeval/C_0@Box.get/test_all.py", "def test_get():\n    assert Box().get() == 'x'"),
    ];
    files.iter().for_each(|(path, text)| _ = desk.write(&[(&format!("CodeMind/dataset/{path}"), text)]));
    let said = build_from(&desk, "CodeMind", &["output", "simplify"], &[]);
    assert!(said.contains("Built 3 output") && said.contains("Built 3 simplify") && !said.contains("stated"), "{said}");
    let published = desk.items("suite").into_iter().find(|item| item["kind"] == "published").unwrap();
    assert_eq!([&published["id"], &published["group"]], ["simplify/C_0@Box.get", "C_0"]);
}

#[test]
fn wrong_usage_is_refused_with_the_cause() {
    let desk = Desk::new();
    desk.write(&[("p.jsonl", &json_lines([double()])), ("project/a.py", "")]);
    desk.write(&[("misnamed.jsonl", r#"{"id": 1, "source": "def f(): pass", "input": "f()"}"#)]);
    for (args, words) in [
        (&["p.jsonl", "--task", "resources"][..], "needs a project's tests"),
        (&["p.jsonl", "--task", "spec", "--limit", "1"], "come in pairs"),
        (&["misnamed.jsonl"], "no row has `code`"),
        (&["p.jsonl", "--instance", "doubel"], "The nearest is `double`"),
        (&["p.jsonl", "--allow-port", "80"], "does not apply to single programs"),
        (&["project", "--python", "python3", "--task", "repair"], "is about single programs"),
    ] {
        desk.run(&[&["build", "--out", "suite"], args].concat()).assert_refused(2, words);
    }
}

#[test]
fn one_id_is_never_given_to_two_programs_and_one_program_has_one_group() {
    let desk = Desk::new();
    let row = |id: &str, step: u32| {
        json_lines(vec![json!({"id": id, "code": format!("def f(x):\n    return x + {step}"), "input": "1"})])
    };
    let (first, other) = (row("HumanEval_7", 1), row("HumanEval_7", 2));
    desk.write(&[
        ("a.jsonl", &first),
        ("moved.jsonl", &first),
        ("b.jsonl", &other),
        ("c.jsonl", &row("HumanEval/7", 3)),
    ]);
    for source in ["a.jsonl", "moved.jsonl", "c.jsonl"] {
        build_from(&desk, source, &[], &[]);
    }
    desk.run(&["build", "b.jsonl", "--out", "suite"]).assert_refused(2, "output/HumanEval_7, from");
    let items = desk.items("suite");
    assert!(items.len() == 2 && items[0]["group"] == items[1]["group"], "{items:?}");
}
