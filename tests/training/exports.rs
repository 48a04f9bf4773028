//! The formats, on a suite that has every task.

use std::collections::BTreeSet;
use std::process::Command;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{ListAccessor, RowAccessor};
use serde_json::{Value, json};

use super::{build_programs, build_project, export, judged, steps_project, text};
use crate::common::{Desk, Output, project, tools_python};

const DOUBLE: &str = "def double(numbers):\n    \"\"\"Doubles each number.\"\"\"\n    result = []\n    \
    for number in numbers:\n        result.append(number * 2)\n    return result\n";

fn double(id: &str) -> Value {
    json!({"id": id, "code": DOUBLE, "input": "double([1, 3])", "buggy": DOUBLE.replace("* 2", "+ 2"),
        "tests": "assert double([]) == []\nassert double([3, 4]) == [6, 8]"})
}

fn every_task() -> Desk {
    let desk = Desk::new();
    let script = json!({"id": "adder", "code": "a, b = map(int, input().split())\nprint(a + b)\n", "stdin": "1 3\n",
        "description": "Read two integers, and print their sum.", "tests": [{"stdin": "4 2\n", "stdout": "6\n"}]});
    let tasks = ["output", "input", "spec", "simplify", "repair", "trace"].map(|task| ["--task", task]);
    build_programs(&desk, "programs.jsonl", &[double("double"), script], tasks.as_flattened());
    build_project(&desk, &project("ledger"), &["--kind", "test", "--limit", "2"]);
    build_project(&desk, &steps_project(), &["--task", "runtime", "--task", "trace"]);
    desk
}

fn response<'a>(rows: &'a [Value], id: &str) -> &'a str {
    text(&rows.iter().find(|row| row["id"] == id).unwrap()["messages"][1]["content"])
}

fn parquet(desk: &Desk, rows: &str) -> std::path::PathBuf {
    let path = desk.path(&format!("{rows}.parquet"));
    let mut command = desk.command(&["export", "suite", "--format", "parquet", "--rows", rows]);
    assert!(command.stdout(std::fs::File::create(&path).unwrap()).status().unwrap().success());
    path
}

#[test]
fn every_item_gets_a_chat_that_tells_recorded_steps_and_earns_the_full_reward() {
    let desk = every_task();
    let output = desk.ok(&["export", "suite", "--format", "sft"]);
    let (rows, items) = (output.json_lines(), export(&desk, "items", &[]));
    assert!(!output.stderr.contains("benchmark"), "{}", output.stderr);
    assert_eq!(rows.len(), items.len(), "{}", output.stderr);
    for (row, item) in rows.iter().zip(&items) {
        assert_eq!(
            (&row["id"], &row["messages"][0], &row["origin"]),
            (&item["id"], &item["messages"][0], &item["origin"])
        );
        assert_eq!(row["messages"][1]["role"], "assistant");
    }
    let verdicts = judged(&desk, rows.iter().map(|row| (text(&row["id"]), text(&row["messages"][1]["content"]))));
    assert_eq!(verdicts.len(), rows.len());
    verdicts.iter().for_each(|verdict| assert!(verdict["reward"].as_f64().unwrap() > 0.999_999, "{verdict}"));
    let explained = rows.iter().filter(|row| row["explanation"] == "recorded").map(|row| text(&row["task"]));
    assert_eq!(BTreeSet::from_iter(explained).len(), 8);

    let expected = "1. `double` starts with numbers = [1, 3].\n2. The line `result = []` is reached.\n\
        3. Now result = []. The line `for number in numbers:` is reached.\n\
        4. Now number = 1. The line `result.append(number * 2)` is reached.\n\
        5. Now result = [2]. The line `for number in numbers:` is reached.\n\
        6. Now number = 3. The line `result.append(number * 2)` is reached.\n\
        7. Now result = [2, 6]. The line `for number in numbers:` is reached.\n\
        8. The line `return result` is reached.\n\
        9. `double` returns [2, 6].\n\n[ANSWER]\n[2, 6]\n[/ANSWER]";
    assert_eq!(response(&rows, "output/double"), expected);
    assert!(response(&rows, "output/adder").contains("Now a = 1, b = 3. The line `print(a + b)` is reached."));
    let (wrong, right) = response(&rows, "repair/double").split_once("The program below").unwrap();
    assert!(wrong.contains("`double` returns [3, 5].") && right.contains("`double` returns [2, 6]."), "{wrong}{right}");

    // The steps of a path are its answer over again.
    let paths = rows.iter().zip(&items).filter(|(row, _)| row["kind"] == "path" && row["explanation"] == "recorded");
    let visited = regex::Regex::new(r"Lines? ([\d, ]+) (?:is|are) visited").unwrap();
    let checked = paths.map(|(row, item)| {
        let lines = visited.captures_iter(text(&row["messages"][1]["content"])).map(|found| found[1].to_owned());
        assert_eq!(
            format!("[{}]", Vec::from_iter(lines).join(",").replace(' ', "")),
            item["truth"]["answer"].to_string()
        );
    });
    assert!(checked.count() > 0);

    let file = SerializedFileReader::try_from(&*parquet(&desk, "sft")).unwrap();
    let read = file.get_row_iter(None).unwrap().map(|row| {
        let row = row.unwrap();
        let last = row.get_list(6).unwrap().get_group(1).unwrap();
        [row.get_string(0), row.get_group(5).unwrap().get_string(0), last.get_string(1)]
            .map(|text| json!(text.unwrap()))
    });
    let written =
        |row: &Value| [&row["id"], &row["origin"]["source"], &row["messages"][1]["content"]].map(Value::clone);
    assert_eq!(Vec::from_iter(read), Vec::from_iter(rows.iter().map(written)));
}

#[test]
#[ignore = "needs `datasets`, from .ci/setup"]
fn hugging_face_datasets_loads_each_export_of_a_mixed_suite() {
    let desk = every_task();
    let mut expected = Vec::new();
    let mut command = Command::new(tools_python());
    command.args(["-c", include_str!("load.py")]).env("HF_HOME", desk.path("hf")).env("HF_HUB_OFFLINE", "1");
    for format in ["sft", "next-state", "cwm"] {
        let (file, output) = (format!("{format}.jsonl"), desk.ok(&["export", "suite", "--format", format]));
        desk.write(&[(&file, &output.stdout)]);
        command.arg(desk.path(&file)).arg(parquet(&desk, format));
        expected.extend([json!(output.json_lines()), json!(output.json_lines())]);
    }
    desk.write(&[("items.jsonl", &desk.ok(&["export", "suite", "--format", "items"]).stdout)]);
    let output = Output::of(command.arg(parquet(&desk, "items")).arg(desk.path("items.jsonl")));
    assert_eq!(output.code, 0, "{}", output.stderr);
    let mut loaded = output.json_lines();
    let (lines, items) = (loaded.pop().unwrap(), loaded.pop().unwrap());
    assert_eq!(lines.as_array().unwrap().len(), items.as_array().unwrap().len());
    assert!(loaded == expected, "what was loaded is not what was written");
    let truths =
        items.as_array().unwrap().iter().map(|row| serde_json::from_str::<Value>(text(&row["truth"])).unwrap());
    assert!(truths.eq(export(&desk, "items", &[]).into_iter().map(|item| item["truth"].clone())));
}

#[test]
fn steps_that_do_not_repeat_are_not_told_and_an_answer_that_the_judge_refuses_is_left_out() {
    let desk = Desk::new();
    let program = |id: &str, body: &str| json!({"id": id, "code": format!("def f(x):\n    {body}"), "input": "2"});
    let rows = [program("order", "y = list({'a', 'b'})\n    return len(y)"), program("tag", "return 'a'")];
    build_programs(&desk, "programs.jsonl", &rows, &[]);
    // No build gives such an item, but an older suite may have one.
    let db = rusqlite::Connection::open(desk.path("suite/suite.sqlite")).unwrap();
    let change = "UPDATE items SET json = json_set(json, '$.truth.output', ?) WHERE id = 'output/tag'";
    db.execute(change, ["'[/ANSWER]'"]).unwrap();
    let output = desk.ok(&["export", "suite", "--format", "sft"]);
    let rows = output.json_lines();
    assert_eq!((rows.len(), response(&rows, "output/order")), (1, "[ANSWER]\n2\n[/ANSWER]"));
    assert_eq!(rows[0]["explanation"], "none");
    for words in ["1 of 2 items have only their answer", "1 of 2 items are left out", "the first is output/tag"] {
        assert!(output.stderr.contains(words), "{}", output.stderr);
    }
    desk.run(&["export", "suite", "--format", "cwm"]).assert_refused(2, "--task trace");
    desk.run(&["export", "suite", "--format", "sft", "--rows", "cwm"]).assert_refused(2, "--format parquet");
}

#[test]
fn a_trace_is_written_in_both_formats_and_a_public_benchmark_gives_a_warning() {
    let desk = Desk::new();
    let code = "def f(word):\n    size = len(word)\n    return size";
    let rows = [("sample_1", "'é\"'"), ("token", "'<|frame_sep|>'")];
    let rows = rows.map(|(id, input)| json!({"id": id, "code": code, "input": input}));
    build_programs(&desk, "renamed.jsonl", &rows, &["--task", "trace"]);
    let output = desk.ok(&["export", "suite", "--format", "cwm"]);
    assert_eq!(output.stderr.matches("CRUXEval, a public benchmark").count(), 1, "{}", output.stderr);
    assert!(output.stderr.contains("1 of 2 items are left out"), "{}", output.stderr);
    let expected = [
        &format!(
            "<|begin_of_text|><|trace_context_start|>{code}\n\ndef main():  # << START_OF_TRACE\n    return f('é\"')\n"
        ),
        "<|call_sep|>{}<|action_sep|>def main():\n",
        "<|line_sep|>{}<|action_sep|>    return f('é\"')\n",
        "<|call_sep|>{\"word\": \"'é\\\"'\"}<|action_sep|>def f(word):\n",
        "<|line_sep|>{\"word\": \"'é\\\"'\"}<|action_sep|>    size = len(word)\n",
        "<|line_sep|>{\"word\": \"'é\\\"'\", \"size\": \"2\"}<|action_sep|>    return size\n",
        "<|return_sep|><|action_sep|>    return size\n<|arg_sep|>\"2\"",
        "<|return_sep|><|action_sep|>    return f('é\"')\n<|arg_sep|>\"2\"",
        "<|end_of_text|>",
    ];
    let row = output.json_lines().remove(0);
    assert_eq!((text(&row["text"]), text(&row["origin"]["benchmark"])), (&*expected.join("<|frame_sep|>"), "CRUXEval"));

    let rows = export(&desk, "next-state", &[]);
    assert_eq!(response(&rows, "trace/sample_1#5"), r#"{"event":"line","line":3,"locals":{"size":"2"}}"#);
    let end = "{\"event\":\"line\",\"line\":2,\"locals\":{}}\n\nWhat happens next? Reply with that one step.";
    assert!(text(&rows[3]["messages"][0]["content"]).ends_with(end), "{}", rows[3]);
    assert_eq!(desk.ok(&["export", "suite", "--format", "items"]).stderr, "");
}

#[test]
fn a_label_that_did_not_repeat_is_not_taught() {
    let desk = Desk::new();
    desk.build_ledger("suite", 2);
    let db = rusqlite::Connection::open(desk.path("suite/suite.sqlite")).unwrap();
    let change = "UPDATE items SET json = json_set(json, '$.truth.too_small', json('[]'), '$.truth.unstable', json(?))";
    db.execute(change, [r#"["peak_bytes", "hot_lines_alloc"]"#]).unwrap();
    let rows = export(&desk, "sft", &[]);
    assert_eq!(rows.len(), 2);
    for row in rows {
        let answer: Value = serde_json::from_str(text(&row["messages"][1]["content"])).unwrap();
        assert!(answer["peak_bytes"].is_null() && answer["hot_lines_alloc"] == json!([]), "{answer}");
        assert!(answer["wall_ms"].is_number() && !text(&answer["reasoning"]).contains("Live memory"), "{answer}");
    }
}
