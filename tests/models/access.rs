//! What a model may look at: through tools, as a command, or not at all.

use serde_json::{Value, json};

use super::metric;
use super::rig::{Scripted, WAYS, forget_answers, page, stored};
use crate::common::{Desk, Output, project};

const CODE: &str = "def double(n):\n    if n < 0:\n        return 0\n    return n + n\n";
const TEST: &str = "import unittest\nfrom calc import double\n\n\
    class Test(unittest.TestCase):\n    def test_double(self):\n        self.assertEqual(double(3), 6)\n";
const SECRET: &str = "word = 'swordfish'\n";
const ANSWER: &str = r#"{"outcome": "passed"}"#;

/// Builds a project that has each kind of file that no model may see.
fn build(desk: &Desk, unused: &str) -> Vec<Value> {
    desk.write(&[("project/calc.py", CODE), ("project/test_calc.py", TEST), ("project/more/unused.py", unused)]);
    let hidden = ["outside.py", "project/ignored.py", "project/excluded.py", "project/.git/hook.py"];
    desk.write(&hidden.map(|path| (path, SECRET))).write(&[("project/.gitignore", "ignored.py\n")]);
    let _ = std::os::unix::fs::symlink(desk.path("outside.py"), desk.path("project/link.py"));
    let options =
        ["--python", "python3", "--runner", "unittest", "--kind", "test", "--limit", "2", "--exclude", "excluded.py"];
    desk.ok(&[&["build", "project", "--out", "suite"][..], &options].concat());
    desk.items("suite")
}

fn said<'a>(answer: &'a Value, role: &str) -> Vec<&'a str> {
    let turns = answer["transcript"].as_array().unwrap().iter();
    turns.filter(|turn| turn["role"] == role).map(|turn| turn["content"].as_str().unwrap()).collect()
}

#[test]
fn a_scripted_model_uses_every_tool_in_every_protocol_and_cannot_leave_the_tree() {
    let desk = Desk::new();
    let items = build(&desk, "x = 1\n");
    let double = json!({"path": "calc.py", "function": "double"});
    let read = |path: &str| json!(["read", {"path": path}]);
    let calls = [
        (read("calc.py"), "1| def double(n):"),
        (json!(["map", {}]), "more/unused.py: module more.unused, 1 lines"),
        (json!(["list", {"path": "."}]), "calc.py\nmore/ (1 file)\ntest_calc.py\n"),
        (json!(["search", {"pattern": "sword|x = "}]), "more/unused.py:1: x = 1"),
        (json!(["callers", double]), "test_calc.py:6 in Test.test_double"),
        (json!(["callees", {"path": "test_calc.py", "function": "test_double"}]), "line 6: double in calc.py"),
        (json!(["control_flow", double]), "yes: 3, no: 4"),
        (json!(["def_use", double]), "n: set at 1, read at 2"),
        (json!(["walk", double]), "Path 2: lines 2 4"),
        (read("../outside.py"), "Error: paths with `..`"),
        (read(desk.path("outside.py").to_str().unwrap()), "Error: absolute paths"),
        (read(".git/hook.py"), "Error: `.git`"),
        (read("link.py"), "Error: `link.py` is not among"),
        (read("ignored.py"), "Error: `ignored.py` is not among"),
        (read("excluded.py"), "Error: `excluded.py` is not among"),
    ];
    let turns: Vec<Vec<_>> = calls.chunks(6).map(|turn| turn.iter().map(|(call, _)| call).collect()).collect();
    let server = Scripted::start(json!({"turns": turns, "answer": ANSWER}));

    for (way, stream) in WAYS.into_iter().flat_map(|way| [(way, &[][..]), (way, &["--no-stream"])]) {
        forget_answers(&desk, "suite");
        let output = Output::of(server.ask(&desk, way, stream).args(["--access", "analysis"]));
        assert_eq!(output.code, 0, "{way:?} {stream:?} {}", output.stderr);
        let answers = stored(&desk, "suite");
        assert_eq!(answers.len(), items.len());
        for (item, (_, answer)) in items.iter().zip(answers) {
            assert_eq!((&answer["response"], &answer["input_tokens"]), (&json!(ANSWER), &json!(4 * 50_000)));
            let outputs = said(&answer, "tool");
            assert_eq!((outputs.len(), said(&answer, "user")[0].contains("def double")), (calls.len(), false));
            outputs.iter().zip(&calls).for_each(|(output, (_, words))| assert!(output.contains(words), "{output}"));
            // The tools see the item's own side of the mutant.
            let listing = outputs[0].split_once('\n').unwrap().1;
            assert!(item["messages"][0]["content"].as_str().unwrap().contains(listing), "{listing}");
        }
        assert!(server.last_body().contains("Error: `excluded.py` is not among"));
    }
    assert!(!json!(server.requests()).to_string().contains("swordfish"));
    let (_, shown) = page(&desk, "suite");
    assert_eq!(shown["items"][0]["answers"][0]["transcript"].as_array().unwrap().len(), 1 + 3 + 2 * calls.len());
    assert!(shown["lines"].to_string().contains("yes: 3, no: 4"));
}

#[test]
fn the_turns_are_capped_and_a_schema_waits_for_the_last() {
    let desk = Desk::new();
    build(&desk, "");
    let server = Scripted::start(json!({"turns": vec![json!([["list", {}]]); 2], "answer": ANSWER}));
    for (way, (turns, last_words, requests)) in
        WAYS.into_iter().flat_map(|way| [(way, ("1", "cannot call tools", 2)), (way, ("9", "once more", 4))])
    {
        let before = server.requests().len();
        let options = ["--access", "files", "--schema", "--max-turns", turns, "--concurrency", "1"];
        assert_eq!(Output::of(&mut server.ask(&desk, way, &options)).code, 0, "{way:?}");
        let answer = &stored(&desk, "suite")[0].1;
        assert!(answer["response"] == ANSWER && said(answer, "user")[1].contains(last_words), "{answer}");
        let has_schema = |request: &Value| request["body"].as_str().unwrap().contains("additionalProperties");
        assert_eq!(server.requests()[before..].iter().position(has_schema), Some(requests - 1));
        assert!(!server.last_body().contains("def_use"));
    }
}

#[test]
fn each_access_is_a_row_and_only_a_model_that_saw_a_changed_tree_is_asked_again() {
    let desk = Desk::new();
    build(&desk, "");
    let server = Scripted::start(json!({"turns": [], "answer": ANSWER}));
    let ask = |access| Output::of(&mut server.ask(&desk, WAYS[0], &["--access", access])).stderr;
    for (access, shows_code, has_tools) in [("prompt", true, false), ("files", false, true), ("none", false, false)] {
        assert!(ask(access).contains("2 new") && ask(access).contains("0 new"));
        let body = server.last_body();
        assert_eq!((body.contains("def double"), body.contains(r#""tools""#)), (shows_code, has_tools));
        assert!(body.contains("test_calc.py::Test::test_double") && body.contains("Below is") == shows_code);
    }
    let scores = desk.ok(&["score", "suite", "--json"]);
    for name in ["openai/m", "openai/m (access=files)", "openai/m (access=none)"] {
        assert_eq!(metric(&scores, name, "unreadable_rate"), (0.0, 2));
    }
    let change = "UPDATE blobs SET digest = 'other' WHERE digest = (SELECT json ->> '$.prompt.tree' FROM items);
                  UPDATE items SET json = json_set(json, '$.prompt.tree', 'other')";
    super::rig::database(&desk, "suite").execute_batch(change).unwrap();
    assert!(ask("prompt").contains("0 new") && ask("files").contains("2 new"));
}

#[test]
fn twins_that_would_give_the_code_away_or_cannot_be_told_apart_are_left_out() {
    let desk = Desk::new();
    desk.write(&[("project/calc.py", CODE), ("project/test_calc.py", TEST)]);
    let options =
        ["--python", "python3", "--runner", "unittest", "--kind", "test", "--limit", "6", "--perturb", "names,order"];
    desk.ok(&[&["build", "project", "--out", "suite"][..], &options].concat());
    let server = Scripted::start(json!({"turns": [], "answer": ANSWER}));
    for access in ["files", "none"] {
        let said = Output::of(&mut server.ask(&desk, WAYS[0], &["--access", access])).stderr;
        assert!(said.contains("leaves out 4 of the twins") && said.contains("2 of 2 answers"), "{said}");
    }
    let scores = &desk.ok(&["score", "suite", "--json"]).json_lines()[0];
    assert!((0..2).all(|model| scores["models"][model]["unanswered"] == 0), "{}", scores["models"]);
    let is_ours = |row: &&Value| row["model"].as_str().unwrap().starts_with("openai");
    assert!(scores["rows"].as_array().unwrap().iter().filter(is_ours).all(|row| row["slice"] != "drop:names"));
    assert!(Output::of(&mut server.ask(&desk, WAYS[0], &[])).stderr.contains("6 of 6 answers"));
}

#[test]
fn runtime_items_are_asked_with_tools_and_without_code_too() {
    let desk = Desk::new();
    let options = ["--task", "runtime", "--python", "python3", "--runner", "unittest", "--limit", "2"];
    desk.ok(&[&["build", &project("ledger"), "--out", "suite"][..], &options].concat());
    let server = Scripted::start(json!({"turns": [[["read", {"path": "ledger.py"}]]], "answer": r#"{"answer": 1}"#}));
    for (access, reads) in [("analysis", 1), ("none", 0)] {
        assert_eq!(Output::of(&mut server.ask(&desk, WAYS[0], &["--access", access])).code, 0);
        let answer = &stored(&desk, "suite")[0].1;
        assert!(said(answer, "user")[0].contains("of ledger.py") && !said(answer, "user")[0].contains("<file"));
        assert_eq!(said(answer, "tool").iter().filter(|output| output.contains("\n1| ")).count(), reads);
    }
}

#[test]
fn a_command_gets_the_prompt_on_stdin_and_a_read_only_copy_of_the_tree() {
    let desk = Desk::new();
    let items = build(&desk, "");
    let config = "[models.'cmd/agent']\ncommand = ['sh', '{here}/agent.sh']\n\
                  [models.'cmd/broken']\ncommand = ['sh', '-c', 'echo Log in first >&2; exit 3']\n";
    let agent = "pwd; find . -type f -printf '%m %P\\n' | sort; cat\n";
    desk.write(&[("my/models.toml", config), ("my/agent.sh", agent)]);
    let ask = |model, more: &[&str]| {
        desk.run(&[&["ask", "suite", "--config", "my/models.toml", "--model", model], more].concat())
    };
    for (access, start) in [
        ("prompt", items[0]["messages"][0]["content"].as_str().unwrap()),
        ("files", "400 calc.py\n400 more/unused.py\n400 test_calc.py\nThe project's Python files are in your"),
    ] {
        assert_eq!(ask("cmd/agent", &["--access", access]).code, 0);
        let answers = stored(&desk, "suite");
        let (folder, rest) = answers[0].1["response"].as_str().unwrap().split_once('\n').unwrap();
        assert!(rest.starts_with(start) && !std::path::Path::new(folder).exists(), "{rest}");
    }
    assert!(page(&desk, "suite").0.contains("cmd/agent is a command. Whoever set it up must ensure"));
    ask("cmd/agent", &["--access", "analysis"]).assert_refused(2, "cannot call the tools");
    ask("cmd/broken", &[]).assert_refused(1, "exit status: 3: Log in first");
}
