//! A checkout of SWE-Flux as a source.

use std::path::Path;

use serde_json::{Value, json};

use super::build::{import, value};
use crate::common::Desk;

#[test]
fn a_question_shows_its_test_and_what_it_names_but_never_its_parser() {
    let desk = Desk::new();
    let oracle = json!({
        "question_kind": "C3_Loops",
        "question": "Run `test/parse_it_test.py`. Which lines of `pkg.core.scan` run?",
        "template_answer": {"covered_lines": ["int"]},
        "oracle_answer": {"covered_lines": [1, 2]},
    });
    desk.write(&[
        ("flux/qa_instances/own/scan/oracle.json", &format!("\u{feff}{oracle:#}\r\n")),
        ("flux/qa_instances/own/scan/files/test/parse_it_test.py", "def test_it(): pass\n"),
        ("flux/qa_instances/own/scan/files/test/parse_it_oracle.py", "SECRET = [1, 2]\n"),
        ("flux/qa_instances/own/scan/files/parser.py", "SECRET = [1, 2]\n"),
        ("flux/qa_instances/own/broken/oracle.json", "{"),
        ("flux/qa_instances/unknown/other/oracle.json", &oracle.to_string()),
        ("flux/repositories/own/pkg/core.py", "def scan(): pass\n"),
        ("flux/repositories/own/pkg/unnamed.py", "def idle(): pass\n"),
    ]);
    let said = desk.ok(&["build", "flux", "--out", "suite"]).stderr;
    assert!(said.contains("oracle.json cannot be read") && said.contains("does not know it"), "{said}");
    let [item] = &desk.items("suite")[..] else { panic!() };
    let prompt = item["messages"][0]["content"].as_str().unwrap();
    assert!(prompt.contains("1| def scan") && prompt.contains("1| def test_it"), "{prompt}");
    assert!(!prompt.contains("SECRET") && !prompt.contains("idle"), "{prompt}");
    import(&desk, "suite", "m", [(item["id"].clone(), r#"{"covered_lines": ["2", 1]}"#.to_owned())].into_iter());
    let scores = &desk.ok(&["score", "suite", "--json"]).json_lines()[0];
    assert_eq!(value(scores, "m", "accuracy", Some("kind:Loops")), 1.0);
    assert_eq!(value(scores, "baseline/constant", "accuracy", None), 0.0, "it must not see the item's own truth");
    desk.ok(&["report", "suite"]);
    desk.run(&["build", "flux", "--out", "suite", "--task", "resources"]).assert_refused(2, "other than runtime");
    desk.run(&["build", "flux", "--out", "suite", "--instance", "scam"]).assert_refused(2, "The nearest is scan.");
}

/// The answer with one of its scalars or empty lists changed, for each of them.
fn altered(answer: &Value) -> Vec<Value> {
    let with = |change: &dyn Fn(&mut Value)| {
        let mut copy = answer.clone();
        change(&mut copy);
        copy
    };
    match answer {
        Value::Array(items) if !items.is_empty() => {
            let changes =
                items.iter().enumerate().flat_map(|(at, item)| altered(item).into_iter().map(move |new| (at, new)));
            changes.map(|(at, new)| with(&|copy| copy[at] = new.clone())).collect()
        }
        Value::Object(fields) => {
            let changes = fields.iter().flat_map(|(key, field)| altered(field).into_iter().map(move |new| (key, new)));
            changes.map(|(key, new)| with(&|copy| copy[key] = new.clone())).collect()
        }
        Value::Number(number) => vec![json!(number.as_f64().unwrap() * 1.001 + 0.001)],
        Value::Bool(truth) => vec![json!(!truth)],
        _ => vec![json!("altered")],
    }
}

#[test]
#[ignore = "needs the datasets in FORETRACE_TEST_DATA"]
fn the_published_oracles_accept_their_own_answers_and_reject_altered_ones() {
    let (desk, data) = (Desk::new(), std::env::var("FORETRACE_TEST_DATA").unwrap());
    let folders =
        |path: &Path| path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    for question in folders(&Path::new(&data).join("sweflux")).iter().flat_map(|repo| folders(repo)) {
        let [id, repo] =
            [&*question, question.parent().unwrap()].map(|path| path.file_name().unwrap().to_str().unwrap());
        desk.write(&[
            (
                &format!("flux/qa_instances/{repo}/{id}/oracle.json"),
                &std::fs::read_to_string(question.join("oracle.json")).unwrap(),
            ),
            (&format!("flux/qa_instances/{repo}/{id}/files/stand_in_test.py"), "pass\n"),
            (&format!("flux/repositories/{repo}/stand_in.py"), "pass\n"),
        ]);
    }
    desk.ok(&["build", "flux", "--out", "suite"]);
    let items = desk.items("suite");
    assert_eq!(items.len(), 25);
    import(&desk, "suite", "bare", items.iter().map(|item| (item["id"].clone(), item["truth"]["answer"].to_string())));
    let wrong = |item: &Value| {
        Vec::from_iter(altered(&item["truth"]).iter().map(|answer| (item["id"].clone(), answer.to_string())))
    };
    import(&desk, "suite", "altered", items.iter().flat_map(wrong));
    let scores = &desk.ok(&["score", "suite", "--json"]).json_lines()[0];
    let accuracies = ["baseline/oracle", "bare", "altered"].map(|model| value(scores, model, "accuracy", None));
    assert_eq!(accuracies, [1.0, 1.0, 0.0]);
    assert_eq!(value(scores, "altered", "unreadable_rate", None), 0.0);
}
