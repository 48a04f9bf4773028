//! `compare`, `judge`, and the Python adapters on a `resources` suite.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::common::{Desk, Output, tools_python};
use serde_json::{Value, json};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const GROUPS: usize = 12;

/// One real item, copied into many groups. The truth is plain, so that rewards are known.
fn suite() -> Desk {
    let desk = Desk::new();
    desk.build_ledger("suite", 2);
    let db = rusqlite::Connection::open(desk.path("suite/suite.sqlite")).unwrap();
    let labels = "'$.truth.wall_ms', 1.0, '$.truth.peak_bytes', 100000, '$.truth.unstable', json('[]'), \
                  '$.truth.too_small', json('[]'), \
                  '$.truth.hot_methods_time', json('[]'), '$.truth.hot_methods_alloc', json('[]'), \
                  '$.truth.hot_lines_time', json('[]'), '$.truth.hot_lines_alloc', json('[]')";
    let copy = format!(
        "INSERT INTO items (id, build, task, item_group, prompt_digest, json) SELECT ?1, build, task, ?1, ?1,
         json_set(json, '$.id', ?1, '$.group', ?1, '$.prompt_digest', ?1, {labels}) FROM items WHERE rowid = 1"
    );
    (0..GROUPS).for_each(|n| _ = db.execute(&copy, [format!("i{n:02}")]).unwrap());
    db.execute("DELETE FROM items WHERE id LIKE 'resources/%'", []).unwrap();
    desk
}

fn response(wall_ms: f64) -> String {
    json!({"outcome": "passed", "wall_ms": wall_ms, "peak_bytes": 100_000}).to_string()
}

/// Writes the answers to the first items, and imports them.
fn import(desk: &Desk, model: &str, items: usize, wall_ms: impl Fn(f64) -> f64) {
    let line = |n: usize| format!("{}\n", json!({"id": format!("i{n:02}"), "response": response(wall_ms(n as f64))}));
    desk.write(&[(model, &String::from_iter((0..items).map(line)))]);
    desk.ok(&["import", "suite", model, "--model", model]);
}

fn mean_reward(desk: &Desk, model: &str) -> f64 {
    let csv = desk.ok(&["score", "suite", "--format", "csv"]).stdout;
    let row = csv.lines().find_map(|line| line.strip_prefix(&format!("{model},resources,reward,,"))).unwrap();
    row.split(',').next().unwrap().parse().unwrap()
}

/// Python with the package and this foretrace at hand.
fn python(desk: &Desk, python: &str) -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_foretrace")).parent().unwrap().display();
    let mut command = Command::new(python);
    command.current_dir(desk.path("")).env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap()));
    command.env("PYTHONPATH", format!("{ROOT}/python")).env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

#[test]
fn the_gate_fails_for_a_worse_or_a_partial_model_and_for_no_other() {
    let desk = suite();
    import(&desk, "old", GROUPS, |n| 1.0 + n / 10.0);
    import(&desk, "equal", GROUPS, |n| 2.1 - n / 10.0);
    import(&desk, "worse", GROUPS, |n| 10.0 + n);
    import(&desk, "partial", 4, |_| 1.0);
    let gate = |a, b| desk.run(&["compare", "suite", a, b, "--fail-on-regression"]);
    gate("old", "worse").assert_refused(1, "worse is worse than old in resources wall_mae, resources reward");
    gate("old", "partial").assert_refused(1, "partial has no answer to 8 items that old answered");
    import(&desk, "few", 4, |_| 9.0);
    gate("partial", "few").assert_refused(1, "the groups are too few to tell");
    gate("old", "missing").assert_refused(2, "`partial`");
    for (passed, words) in [(gate("worse", "old"), "B is better in"), (gate("old", "equal"), "No difference")] {
        assert!(passed.code == 0 && passed.stdout.contains(words), "{}{}", passed.stdout, passed.stderr);
    }
    let rows = desk.ok(&["compare", "suite", "old", "worse", "--metric", "wall_mae", "--json"]).json_lines();
    let [row] = &rows[0]["rows"].as_array().unwrap()[..] else { panic!("{rows:?}") };
    assert!((row["difference"].as_f64().unwrap() - 1.0).abs() < 1e-9, "{row}");
    assert_eq!(json!([row["metric"], row["standing"], row["n"]]), json!(["wall_mae", "worse", GROUPS]));
    desk.run(&["compare", "suite", "old", "worse", "--metric", "wall"]).assert_refused(2, "`wall_mae`");
}

#[test]
fn each_line_gets_its_reply_before_the_next_is_sent_and_a_bad_one_stops_nothing() {
    let desk = suite();
    let mut judge = desk.command(&["judge", "suite"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut replies) = (judge.stdin.take().unwrap(), BufReader::new(judge.stdout.take().unwrap()).lines());
    let mut ask = |line: &[u8]| -> Value {
        input.write_all(&[line, b"\r\n"].concat()).unwrap();
        serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap()
    };
    let line = |id: &str, response: &str| json!({"id": id, "response": response}).to_string();
    let parts = json!({"failure": 1.0, "memory": 1.0, "wall": 0.0});
    let tenfold = json!({"id": "i00", "reward": 5.0 / 7.0, "parts": parts, "status": "answered"});
    assert_eq!(ask(format!("\u{feff}\n{}", line("i00", &response(10.0))).as_bytes()), tenfold);
    assert_eq!(ask(br#"{"id": "i00"}"#)["id"], "i00");
    for (bad, why) in [
        (&b"{"[..], "EOF"),
        (b"\xff", "not UTF-8"),
        (b"# a remark", "not JSON"),
        (br#"{"id": "i00"}"#, "no \"response\""),
        (line("other", "").as_bytes(), "no such item"),
        (&vec![b'x'; 17 << 20], "longer than 16 MiB"),
    ] {
        let reply = ask(bad);
        assert!(reply["error"].as_str().unwrap().contains(why) && reply["reward"].is_null(), "{reply}");
    }
    assert_eq!(ask(line("i01", &response(1.0)).as_bytes())["reward"], 1.0);
    let unread = ask(line("i01", "It passes, surely").as_bytes());
    assert_eq!(json!([unread["reward"], unread["status"]]), json!([0.0, "unparsed"]));
    drop(input);
    assert_eq!(judge.wait().unwrap().code(), Some(2));

    let script = "import json, sys, foretrace.trl
items = list(foretrace.Suite('suite').items())
said = [[{'role': 'assistant', 'content': sys.argv[1]}], 'nothing']
reward = foretrace.trl.reward_function('suite')
print(json.dumps(reward(prompts=[], completions=said, item_id=[item.id for item in items[:2]])))";
    let rewards = Output::of(python(&desk, "python3").args(["-c", script, &response(1.0)]));
    assert_eq!(rewards.json_lines(), [json!([1.0, 0.0])], "{}", rewards.stderr);
}

#[test]
#[ignore = "needs Inspect"]
fn the_inspect_example_gives_the_mean_reward_of_score() {
    let desk = suite();
    import(&desk, "prepared", GROUPS, |n| 1.0 + n);
    desk.write(&[("inspect_task.py", &std::fs::read_to_string(format!("{ROOT}/examples/inspect_task.py")).unwrap())]);
    let mut inspect = python(&desk, &tools_python());
    inspect.arg(format!("{ROOT}/tests/choosing/with_inspect.py")).arg("inspect_task.py").arg(desk.path("suite"));
    let run = Output::of(inspect.arg("prepared").env("XDG_DATA_HOME", desk.path("data")));
    let (score, answers) = run.stdout.split_once('\n').unwrap_or_else(|| panic!("{}", run.stderr));
    desk.write(&[("answers", answers)]).ok(&["import", "suite", "answers", "--model", "inspect"]);
    let (theirs, ours): (f64, f64) = (score.parse().unwrap(), mean_reward(&desk, "inspect"));
    assert!((theirs - ours).abs() < 1e-9 && 0.7 < ours && ours < 0.9, "{theirs} {ours}");
}
