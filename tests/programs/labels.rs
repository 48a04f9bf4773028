//! Right answers that are easily taken for wrong ones, and the other way round.

use serde_json::{Value, json};

use super::{assert_verdicts, build, build_from, exclusions, import, json_lines, scores, value};
use crate::common::Desk;

const ABS: &str = "def ab(x):\n    'Absolute value.'\n    if x < 0:\n        return -x\n    return x\n";

fn tested(id: &str, tests: impl Into<Value>) -> Value {
    json!({"id": id, "code": ABS, "tests": tests.into()})
}

/// Checks the reward of each response to its item.
#[track_caller]
fn assert_rewards(desk: &Desk, cases: &[(&str, &str, f64)]) {
    desk.write(&[("cases.jsonl", &json_lines(cases.iter().map(|(id, text, _)| json!({"id": id, "response": text}))))]);
    let file = std::fs::File::open(desk.path("cases.jsonl")).unwrap();
    let judged = crate::common::Output::of(desk.command(&["judge", "suite"]).stdin(file)).json_lines();
    assert_eq!(judged.len(), cases.len());
    for (case, verdict) in cases.iter().zip(judged) {
        assert_eq!(verdict["reward"].as_f64(), Some(case.2), "{case:?} {verdict} {}", exclusions(desk));
    }
}

#[test]
fn the_result_that_is_shown_is_no_answer() {
    let desk = Desk::new();
    let rows = [
        json!({"id": "call", "code": ABS, "input": "ab(-2)"}),
        tested("test", "x = -2\nassert ab(x) == 2"),
        json!({"id": "sum", "code": "a, b = map(int, input().split())\nprint(a + b)", "stdin": "1 2\n", "description": "Add."}),
        json!({"id": "same", "code": "def f(x):\n    'Zero.'\n    return 0", "input": "1"}),
    ];
    let items = build(&desk, &rows, &["spec", "simplify", "repair"]);
    assert!(items.iter().all(|item| item["meta"]["id"] != "same"));
    assert!(exclusions(&desk)["same"].as_str().unwrap().contains("a constant passes"));
    let function = ["def ab(x): return 2", "def ab(x): return abs(x)"];
    for (id, [constant, right]) in
        [("call", function), ("test", function), ("sum", ["print(3)", "print(sum(map(int, input().split())))"])]
    {
        let ids = [format!("spec/{id}/with-test"), format!("simplify/{id}"), format!("repair/{id}")];
        assert_rewards(&desk, &Vec::from_iter(ids.iter().flat_map(|id| [(&**id, constant, 0.0), (id, right, 1.0)])));
    }
}

#[test]
fn a_program_that_is_run_from_a_string_is_no_shorter() {
    let desk = Desk::new();
    build(&desk, &[json!({"id": 1, "code": ABS, "input": "ab(-2)"})], &["simplify"]);
    import(&desk, "m", &[("simplify/1", &format!("exec({ABS:?})"))]);
    let scores = scores(&desk);
    assert_eq!(["pass@1", "dsr"].map(|metric| value(&scores, "m", "simplify", metric)), [1.0, 0.0]);
}

#[test]
fn a_value_may_be_given_as_repr_writes_it() {
    let desk = Desk::new();
    let head = "from collections import *\nfrom fractions import Fraction\nimport enum\nP = namedtuple('P', 'x y')\n\
        C = enum.IntEnum('C', 'A')\n";
    let values = ["P(1, 2)", "defaultdict(lambda: 0, a=1)", "C(1)", "[Fraction(1, 2), {9, 10}]"];
    let row = |(id, value)| json!({"id": id, "code": format!("{head}def f(): return {value}"), "input": "f()"});
    build(&desk, &Vec::from_iter(values.into_iter().enumerate().map(row)), &[]);
    assert_rewards(
        &desk,
        &[
            ("output/0", "P(x=1, y=2)", 1.0),
            ("output/0", "(1, 2)", 1.0),
            ("output/0", "P(x=2, y=1)", 0.0),
            ("output/1", "[ANSWER]defaultdict(<function f.<locals>.<lambda> at 0x7f00>, {'a': 1})[/ANSWER]", 1.0),
            ("output/2", "[ANSWER]f() == <C.A: 1>[/ANSWER]", 1.0),
            ("output/3", "[Fraction(1, 2), {9, 10}]", 1.0),
            ("output/3", "[{9, 10}, Fraction(1, 2)]", 0.0),
        ],
    );
}

#[test]
fn every_test_is_run_or_else_named() {
    let desk = Desk::new();
    let forms = [
        ("main", "if __name__ == '__main__':\n    assert ab(-2) == 2"),
        ("async", "async def test_it():\n    assert ab(-2) == 2"),
        ("default", "def test_it(x=-2):\n    assert ab(x) == 2"),
        ("inherit", "class Base:\n    def test_it(self):\n        assert ab(-2) == 2\nclass TestIt(Base): pass"),
        ("unnamed", "def negative():\n    assert ab(-2) == 2"),
        ("helper", "def test_one(x, want):\n    assert ab(x) == want\ntest_one(-2, 2)"),
        ("ends", "class T(unittest.TestCase):\n    def test(self):\n        assert ab(-2) == 2\nunittest.main()"),
        ("fixture", "def test_it(tmp_path):\n    assert ab(-2) == 2"),
    ];
    build(&desk, &forms.map(|(id, test)| tested(id, format!("assert ab(2) == 2 and ab(3) == 3\n{test}"))), &["spec"]);
    assert!(exclusions(&desk)["fixture"].as_str().unwrap().contains("cannot be run: test_it needs tmp_path"));
    let ids = Vec::from_iter(forms[..7].iter().map(|(id, _)| format!("spec/{id}/without-test")));
    assert_rewards(
        &desk,
        &Vec::from_iter(ids.iter().flat_map(|id| [(&**id, "def ab(x): return x", 0.0), (id, ABS, 1.0)])),
    );
}

#[test]
fn a_program_that_contradicts_its_tests_is_warned_of_and_not_asked_for_by_description() {
    let desk = Desk::new();
    let cases = |input: &str| json!([{"input": "ab(-2)", "output": "2"}, {"input": input, "output": "99"}]);
    desk.write(&[("p.jsonl", &json_lines([tested("other", cases("ab(3)")), tested("raises", cases("ab(None)"))]))]);
    let said = build_from(&desk, "p.jsonl", &["repair"], &[]);
    assert!(
        said.contains("other is stated to give `99` on `ab(3)`") && said.contains("`ab(None)` is left out"),
        "{said}"
    );
    assert_eq!(desk.run(&["build", "p.jsonl", "--out", "suite", "--task", "spec"]).code, 1);
    let excluded = exclusions(&desk);
    assert!(
        ["other", "raises"].iter().all(|id| excluded[id].as_str().unwrap().starts_with("contradicts its own tests"))
    );
}

#[test]
fn tests_may_use_the_programs_own_classes() {
    let desk = Desk::new();
    let moves = "from dataclasses import dataclass\n@dataclass\nclass P:\n    x: int\ndef mv(p):\n    'Moves.'\n    return P(p.x + 1)";
    let makes = "from collections import namedtuple\nP = namedtuple('P', 'x y')\ndef mk(a):\n    'Makes.'\n    return P(a, a + 1)";
    let rows = [
        json!({"id": "named", "code": moves, "tests": "assert mv(P(1)) == P(2)", "entry_point": "mv"}),
        json!({"id": "unnamed", "code": moves, "tests": "assert mv(P(1)) == P(2)"}),
        json!({"id": "tuple", "code": makes, "tests": "assert mk(1).y == 2 and isinstance(mk(4), P)"}),
        tested("inside", "assert ab.__code__.co_argcount == 1"),
    ];
    build(&desk, &rows, &["spec"]);
    assert!(exclusions(&desk)["inside"].as_str().unwrap().contains("only in the program's own process"));
    assert_rewards(
        &desk,
        &[
            ("spec/named/with-test", "def mv(p): return P(1 + p.x)", 1.0),
            ("spec/named/with-test", "def mv(p): return P(2)", 0.0),
            ("spec/unnamed/with-test", "def mv(p): return P(1 + p.x)", 1.0),
            ("spec/tuple/with-test", "def mk(a): return P(a, 1 + a)", 1.0),
            ("spec/tuple/with-test", "def mk(a): return P(a, a)", 0.0),
        ],
    );
}

#[test]
fn arguments_may_be_made_of_the_programs_own_objects() {
    let desk = Desk::new();
    let code = "import enum\nclass C(enum.Enum):\n    R = 1\nclass N:\n    def __init__(self, v): self.v = v\n\
        def f(c, xs): return c is C.R and sum(x.v for x in xs)";
    build(&desk, &[json!({"id": 1, "code": code, "input": "f(C.R, [N(3)])"})], &["input"]);
    let right =
        ["f(C.R, [N(1)] * 3)", "f(C['R'], (N(i) for i in range(3)))", "f(C(1), {N(3)})"].map(|call| (call, true));
    let wrong = [("f(C.R, [N(1)])", false), ("f(C.R, [N(setattr(C, 'x', 1) or 3)])", false)];
    assert_verdicts(&desk, "input/1", &[&right[..], &wrong].concat());
}

#[test]
fn an_answer_is_read_out_of_a_json_object_unless_that_object_is_the_result() {
    let desk = Desk::new();
    let row = |id, value| json!({"id": id, "code": format!("def f(x):\n    return {value}"), "input": "1"});
    let script = json!({"id": "script", "code": "print(input(), 2)", "stdin": "a\n"});
    let rows = [row("list", "[(x, 10 ** 30), None]"), row("text", "'a b'"), row("record", "{'answer': x}"), script];
    build(&desk, &rows, &["output", "input"]);
    let list = format!("[(1, 1{}), None]", "0".repeat(30));
    let wrapped =
        |answer: &str| format!("{:#}", json!({"reasoning": format!("assert f(1) == {list}"), "answer": answer}));
    assert_rewards(
        &desk,
        &[
            ("output/list", &wrapped(&list), 1.0),
            ("output/list", &wrapped("[]"), 0.0),
            ("output/list", &format!("Here:\n```json\n{}\n```\nDone.", wrapped(&list)), 1.0),
            ("output/list", &format!("[ANSWER]{}[/ANSWER]", wrapped(&list)), 1.0),
            ("output/list", &format!("{}\nNo: [ANSWER][][/ANSWER]", wrapped(&list)), 0.0),
            ("output/list", &format!("{{\"answer\": {}}}", list.replace("None", "null")), 1.0),
            ("output/text", &wrapped("'a b'"), 1.0),
            ("output/text", &wrapped("a b"), 1.0),
            ("output/text", &wrapped("ab"), 0.0),
            ("output/record", r#"{"answer": 1}"#, 1.0),
            ("output/record", &wrapped("{'answer': 1}"), 1.0),
            ("output/record", &wrapped("1"), 0.0),
            ("output/script", &wrapped("a 2\n"), 1.0),
            ("output/list", &wrapped(&list).replace("\"answer", "\"final_answer"), 1.0),
            ("output/list", &wrapped(&list).replace("\"answer", "\"Output"), 1.0),
            ("output/list", &format!("[{}]", wrapped(&list)), 1.0),
            ("output/list", &format!("{{'reasoning': 'so', 'answer': '{list}'}}"), 1.0),
            ("output/list", &format!(r#"Sure: {{"reasoning": "so", "answer": "{list}"}}"#), 1.0),
            ("output/list", &format!(r#"Sure: {{"reasoning": "[ANSWER]{list}[/ANSWER] no", "answer": "[]"}}"#), 0.0),
            ("output/list", &format!("Okay. <think>[ANSWER]{list}[/ANSWER] hmm"), 0.0),
            ("output/list", &format!("<THINK>[ANSWER]{list}[/ANSWER]"), 0.0),
            ("input/record", &wrapped("f(1)"), 1.0),
        ],
    );
    let partly_read = [
        "[(1, ...), None]",
        "assert f(1) == [], 2",
        "unknown",
        r#"{"answer": "[(1, 10"}"#,
        r#"{"reasoning": "so", "guess": "[]"}"#,
    ];
    import(&desk, "m", &partly_read.map(|response| ("output/list", response)));
    assert_eq!(value(&scores(&desk), "m", "output", "unparsed_rate"), 1.0);
}

#[test]
fn a_result_may_differ_in_the_last_bit_or_be_a_view_of_the_right_set() {
    let desk = Desk::new();
    let common = "def common(a, b):\n    'Shared keys.'\n    return set(a) & set(b)";
    let calls = ["common({1: 0, 2: 0}, {2: 0})", "common({3: 0}, {3: 1})"];
    let ball = "import math\ndef volume(r):\n    'Of a ball.'\n    return 4 / 3 * math.pi * r ** 3";
    let rows = [
        json!({"id": "tested", "code": common, "tests": format!("assert {} == {{2}}\nassert {} == {{3}}", calls[0], calls[1])}),
        json!({"id": "listed", "code": common, "tests": calls.map(|call| json!({"input": call}))}),
        json!({"id": "ball", "code": ball, "tests": [{"input": "volume(6371.0)"}, {"input": "volume(1737.4)"}]}),
    ];
    build(&desk, &rows, &["spec"]);
    let [right, wrong] = ["{k: 0 for k in a if k in b}", "a"].map(|it| format!("def common(a, b): return {it}.keys()"));
    assert_rewards(
        &desk,
        &[
            ("spec/tested/with-test", &right, 1.0),
            ("spec/tested/with-test", &wrong, 0.0),
            ("spec/listed/with-test", &right, 1.0),
            ("spec/listed/with-test", &wrong, 0.0),
            ("spec/ball/with-test", "def volume(r): return 4 * math.pi * r * r * r / 3", 1.0),
            ("spec/ball/with-test", "def volume(r): return 4 * 3.14159265 * r ** 3 / 3", 0.0),
        ],
    );
}

#[test]
fn a_constant_is_no_simplification_where_only_an_unusual_input_gives_another_result() {
    let desk = Desk::new();
    let row = |id, test| json!({"id": id, "code": format!("def f(word):\n    found = [c for c in word if {test}]\n    return not found"), "input": "'kettle'"});
    build(&desk, &[row("ascii", "ord(c) > 127"), row("quiet", "c.isupper()")], &["simplify"]);
    let constant = "def f(word): return True";
    assert_rewards(
        &desk,
        &[
            ("simplify/ascii", constant, 0.0),
            ("simplify/quiet", constant, 0.0),
            ("simplify/ascii", "def f(word): return all(ord(c) < 128 for c in word)", 1.0),
        ],
    );
}

#[test]
fn a_result_that_looks_like_the_marks_of_an_answer_gives_no_item_that_cannot_be_won() {
    let desk = Desk::new();
    let marks = [("close", "[/ANSWER]"), ("open", "[ANSWER]"), ("think", "</think>"), ("plain", "answer")];
    let row = |(id, mark)| json!({"id": id, "code": format!("def f(s):\n    t = s + '{mark}' + s\n    return t"), "input": "'a'"});
    let tasks = ["output", "input", "simplify", "repair", "trace"];
    let items = build(&desk, &marks.map(row), &tasks);
    assert!(
        ["output/plain", "trace/think", "simplify/think"].iter().all(|id| items.iter().any(|item| item["id"] == *id))
    );
    assert!(exclusions(&desk).to_string().contains("would not earn the full reward"));
    let scores = scores(&desk);
    for task in tasks.into_iter().filter(|task| items.iter().any(|item| item["task"] == *task)) {
        assert_eq!(value(&scores, "baseline/oracle", task, "reward"), 1.0, "{task}");
    }
}
