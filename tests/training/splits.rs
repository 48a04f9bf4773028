//! `export --split`

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{build_programs, build_project, export, text};
use crate::common::Desk;

/// Checks over many seeds that rows with one key share a side, and that the rows do get parted.
#[track_caller]
fn assert_kept_together(desk: &Desk, by: &str, key: impl Fn(&Value) -> String) {
    let mut was_parted = false;
    for seed in 0..12 {
        let mut sides = BTreeMap::<String, BTreeSet<String>>::new();
        for row in export(desk, "items", &["--split", by, "--test-share", "0.5", "--seed", &seed.to_string()]) {
            sides.entry(key(&row)).or_default().insert(text(&row["split"]).into());
        }
        assert!(sides.values().all(|sides| sides.len() == 1), "{sides:?}");
        was_parted |= BTreeSet::from_iter(sides.values()).len() == 2;
    }
    assert!(was_parted);
}

#[test]
fn equal_programs_stay_together_across_files_and_tasks() {
    let desk = Desk::new();
    let plain =
        |n| json!({"id": format!("a{n}"), "code": format!("def f(x):\n    return x + 'a' * {n}"), "input": "''"});
    let dressed = |n| {
        let code = format!("import os\ndef f( x ):\n  '''Pads.'''\n  return (x+\"a\"*{n})  # so");
        json!({"id": format!("b{n}"), "code": code, "input": "'b'"})
    };
    build_programs(&desk, "a.jsonl", &Vec::from_iter((1..7).map(plain)), &["--task", "output", "--task", "trace"]);
    build_programs(&desk, "b.jsonl", &Vec::from_iter((1..7).map(dressed)), &["--task", "input"]);
    build_programs(&desk, "c.jsonl", &[7, 8].map(plain), &[]);
    assert_kept_together(&desk, "group", |row| text(&row["origin"]["instance"])[1..].into());
    assert_kept_together(&desk, "repository", |row| (row["origin"]["repository"] == "c.jsonl").to_string());

    let split = ["--split", "group", "--test-share", "0.5"];
    let side = |row: &Value| (text(&row["id"]).to_owned(), text(&row["split"]).to_owned());
    let all = BTreeSet::from_iter(export(&desk, "items", &split).iter().map(side));
    let parts = ["train", "test"].map(|part| export(&desk, "sft", &[&split[..], &["--part", part]].concat()));
    assert!(parts[1].iter().all(|row| row["split"] == "test"));
    assert_eq!(BTreeSet::from_iter(parts.iter().flatten().map(side)), all);
    assert!(export(&desk, "cwm", &split).iter().all(|row| all.contains(&side(row))));

    let rare = ["export", "suite", "--format", "items", "--split", "repository", "--test-share", "0.000001"];
    assert!(desk.ok(&rare).stderr.contains("and 0 for testing"));
    desk.run(&[&rare[..], &["--part", "test"]].concat()).assert_refused(1, "and 0 for testing");
}

#[test]
fn twins_variants_and_other_tasks_on_one_test_stay_together() {
    let desk = Desk::new();
    let module =
        "def squares(limit):\n    total = 0\n    for n in range(limit):\n        total += n * n\n    return total\n";
    desk.write(&[("sums/sums.py", module)]);
    for limit in [5, 9] {
        let test = format!(
            "import unittest\nimport sums\nclass T(unittest.TestCase):\n    def test_it(self):\n        \
             self.assertTrue(sums.squares({limit}))\n"
        );
        desk.write(&[(&format!("sums/test_{limit}.py"), &test)]);
    }
    build_project(&desk, "sums", &["--task", "runtime", "--kind", "returns", "--variants", "1", "--perturb", "names"]);
    build_project(&desk, "sums", &["--task", "trace"]);
    let items = export(&desk, "items", &[]);
    assert!(["twin_of", "variant_of"].iter().all(|key| items.iter().any(|item| item["meta"][key].is_string())));
    let test = |row: &Value| row["meta"]["test"].as_str().or(row["meta"]["tests"][0].as_str()).unwrap().to_owned();
    assert_kept_together(&desk, "group", test);

    let rows = export(&desk, "sft", &[]);
    assert!(rows.len() == items.len() && rows.iter().all(|row| row["explanation"] == "recorded"));
}
