//! `export --out`: Parquet in shards, with licences, rungs and a dataset card.

use std::fs;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::{Value, json};

use super::{build_programs, build_project, export};
use crate::common::Desk;

const TEST: &str = "import unittest\n\ndef twice(x):\n    return x * 2\n\nclass Twice(unittest.TestCase):\n    \
    def test_two(self):\n        self.assertEqual(twice(2), 4)\n";

fn files(desk: &Desk, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(desk.path(folder)).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

/// The `id`, `license` and `rung` of the rows in the files whose names start so.
fn rows(desk: &Desk, folder: &str, start: &str) -> Vec<Value> {
    let mut rows = Vec::new();
    for name in files(desk, &format!("{folder}/data")).iter().filter(|name| name.starts_with(start)) {
        let file = SerializedFileReader::try_from(&*desk.path(&format!("{folder}/data/{name}"))).unwrap();
        for row in file.get_row_iter(None).unwrap().map(Result::unwrap) {
            let cell = |name: &str| match row.get_column_iter().find(|(own, _)| *own == name).unwrap().1 {
                Field::Str(text) => json!(text),
                Field::Long(number) => json!(number),
                Field::Null => Value::Null,
                other => panic!("{other}"),
            };
            rows.push(json!(["id", "license", "rung"].map(cell)));
        }
    }
    rows
}

#[test]
fn the_shards_of_each_side_hold_its_rows_once_and_the_card_counts_them() {
    let desk = Desk::new();
    let program = |n| json!({"id": format!("p{n}"), "code": format!("def f(x):\n    return x + {n}"), "input": "f(1)"});
    build_programs(&desk, "a|b.jsonl", &Vec::from_iter((0..10).map(program)), &[]);
    let db = rusqlite::Connection::open(desk.path("suite/suite.sqlite")).unwrap();
    db.execute("UPDATE items SET json = json_remove(json, '$.meta.rung')", []).unwrap();
    db.execute("UPDATE items SET json = json_set(json, '$.meta.rung', 3) WHERE id = 'output/p4'", []).unwrap();
    drop(db);
    let (parquet, split) = (["export", "suite", "--format", "parquet"], ["--split", "group", "--test-share", "0.4"]);
    desk.ok(&[&parquet[..], &split, &["--out", "new/set", "--shard-bytes", "700"]].concat());
    let card = fs::read_to_string(desk.path("new/set/README.md")).unwrap();
    for side in ["train", "test"] {
        let items = export(&desk, "items", &[&split[..], &["--part", side]].concat());
        let expected = items.iter().map(|item| json!([item["id"], null, (item["id"] == "output/p4").then_some(3)]));
        assert_eq!(rows(&desk, "new/set", side), Vec::from_iter(expected));
        assert!(card.contains(&format!("| {side} | output | {} |", items.len())), "{card}");
        assert!(card.contains(&format!("- split: {side}\n    path: data/{side}-*.parquet\n")), "{card}");
    }
    assert!((3..10).contains(&files(&desk, "new/set/data").len()), "{:?}", files(&desk, "new/set/data"));
    assert!(card.contains(r"| a\|b.jsonl | a\|b.jsonl | not known | 10 |"), "{card}");

    desk.run(&[&parquet[..], &["--out", "new/set"]].concat()).assert_refused(2, "it is not empty");
    desk.run(&[&parquet[..], &["--out", "a|b.jsonl"]].concat()).assert_refused(2, "cannot export to a|b.jsonl");
    desk.run(&["export", "suite", "--format", "sft", "--out", "new/other"]).assert_refused(2, "--format parquet");
    // The last item is damaged, which shows when the others are written already.
    let db = rusqlite::Connection::open(desk.path("suite/suite.sqlite")).unwrap();
    db.execute("UPDATE items SET json = json_remove(json, '$.prompt') WHERE id = 'output/p9'", []).unwrap();
    drop(db);
    assert_ne!(desk.run(&[&parquet[..], &["--out", "new/other"]].concat()).code, 0);
    assert_eq!(files(&desk, "new/other"), [""; 0]);
}

#[test]
fn each_row_has_the_licence_that_its_project_declares() {
    let desk = Desk::new();
    let classifier = "License :: OSI Approved :: BSD License";
    let whole_text = format!("Name: d\nLicense: Copyright\n        All may use it.\nClassifier: {classifier}\n");
    let projects = [
        ("a", "pyproject.toml", "[project]\nlicense = 'MIT OR Apache-2.0'\n", json!("MIT OR Apache-2.0")),
        ("b", "setup.py", "from setuptools import setup\nsetup(license='ISC')\n", json!("ISC")),
        ("c", "pyproject.toml", "[project]\nlicense = {file = 'LICENSE'}\n", Value::Null),
        ("d", "PKG-INFO", &whole_text, json!("BSD License")),
    ];
    for (name, file, text, _) in &projects {
        desk.write(&[(&format!("{name}/{file}"), text), (&format!("{name}/test_{name}.py"), TEST)]);
        build_project(&desk, name, &["--task", "trace"]);
    }
    desk.ok(&["merge", "suite", "--out", "merged"]);
    desk.ok(&["export", "merged", "--format", "parquet", "--out", "set"]);
    let (written, items) = (rows(&desk, "set", "train-"), export(&desk, "items", &[]));
    assert_eq!((files(&desk, "set/data"), written.len()), (vec!["train-00000.parquet".to_owned()], projects.len()));
    for (name, _, _, license) in &projects {
        let place = items.iter().position(|item| item["origin"]["repository"] == *name).unwrap();
        assert_eq!((&written[place][0], &written[place][1]), (&items[place]["id"], license), "{name}");
    }
    assert!(fs::read_to_string(desk.path("set/README.md")).unwrap().contains("| b | b | ISC | 1 |"));
}
