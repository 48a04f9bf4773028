//! `compare --until-decided`, and what `compare` says of a comparison that is open.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::mock;
use super::rig::{database, forget_answers, page};
use crate::common::Desk;

#[test]
fn two_models_are_asked_only_until_there_is_a_verdict_or_no_money() {
    let desk = Desk::new();
    desk.build_ledger("suite", 2);
    let copy = "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 60)
                INSERT INTO items (id, build, task, item_group, prompt_digest, json)
                SELECT 'i' || n, build, task, 'i' || n, 'i' || n,
                       json_set(json, '$.id', 'i' || n, '$.group', 'i' || n, '$.prompt_digest', 'i' || n)
                FROM items, copies WHERE items.rowid = 1;
                DELETE FROM items WHERE id LIKE 'resources/%'";
    database(&desk, "suite").execute_batch(copy).unwrap();
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&requests);
    let server = mock(move |request: &Request| {
        counter.fetch_add(1, Ordering::SeqCst);
        let is_mute = request.body_json::<Value>().unwrap()["model"] == "mute";
        let choice = json!({"message": {"content": if is_mute { "Hm." } else { r#"{"outcome": "passed"}"# }}});
        let usage = json!({"prompt_tokens": 1000, "completion_tokens": 10});
        ResponseTemplate::new(200).set_body_json(json!({"choices": [choice], "usage": usage}))
    });
    let entry = |name| {
        let (url, rest) = (server.uri(), "max_tokens = 10\nprice = { input = 0, output = 1000 }");
        format!("[models.{name}]\nmodel = 'openai-compatible/{name}'\nbase_url = '{url}'\n{rest}\n")
    };
    desk.write(&[("foretrace.toml", &["good", "same", "mute"].map(entry).concat())]);
    let compare = |more: &[&str]| desk.run(&[&["compare", "suite", "--metric", "unreadable_rate"], more].concat());
    let decide = |more: &[&str]| {
        let output = compare(&[&["--until-decided", "--json"], more].concat());
        let result = output.json_lines().pop().unwrap_or_else(|| panic!("{}", output.stderr));
        (output.code, json!([result["decision"], result["n"], requests.swap(0, Ordering::SeqCst)]), result)
    };

    let (code, found, result) = decide(&["mute", "good"]);
    assert_eq!((code, found), (0, json!(["better", 12, 24])));
    assert!((result["cost_usd"].as_f64().unwrap() - 0.24).abs() < 1e-9, "{result}");
    let (code, found, _) = decide(&["good", "mute", "--fail-on-regression"]);
    assert_eq!((code, found), (1, json!(["worse", 12, 0])));

    // The money would not cover the first look, and is shared.
    forget_answers(&desk, "suite");
    let (code, found, result) = decide(&["mute", "good", "--max-cost", "0.085"]);
    assert_eq!((code, found), (1, json!(["open", 4, 8])));
    assert!((result["cost_usd"].as_f64().unwrap() - 0.08).abs() < 1e-9, "{result}");

    forget_answers(&desk, "suite");
    let (code, found, result) = decide(&["good", "same", "--margin", "0.2", "--max-cost", "0.405"]);
    assert_eq!((code, found), (1, json!(["open", 20, 40])));
    let more = result["more_items"].as_f64().unwrap();
    assert!(more >= 8.0 && (result["more_cost_usd"].as_f64().unwrap() - 0.02 * more).abs() < 1e-9, "{result}");
    let open = compare(&["good", "same"]).stdout;
    assert!(open.contains("Settling what is open would take about") && open.contains("more items ($"), "{open}");
    let all = desk.ok(&["compare", "suite", "good", "same"]).stdout;
    assert!(all.matches("more item").count() <= 1, "{all}");
    assert!(page(&desk, "suite").0.contains("would take about"));
    assert_eq!(decide(&["good", "same", "--margin", "0.2"]).1, json!(["within_margin", 28, 16]));

    let lines = (1..=60).map(|n| format!("{}\n", json!({"id": format!("i{n}"), "response": "Hm."})));
    desk.write(&[("a.jsonl", &String::from_iter(lines))]).ok(&["import", "suite", "a.jsonl", "--model", "agent"]);
    assert_eq!(decide(&["agent", "good"]).1, json!(["better", 12, 0]));
    compare(&["good", "same", "--until-decided", "--metric", "reward"]).assert_refused(2, "one metric of one task");
    assert_eq!(compare(&["good", "same", "--max-cost", "1"]).code, 2);
    let spread = "UPDATE items SET json = json_set(json, '$.meta.repo', 'o/r' || (rowid % 4))";
    database(&desk, "suite").execute_batch(spread).unwrap();
    compare(&["good", "same", "--until-decided"]).assert_refused(2, "needs 8, and there are 4");

    let few = "UPDATE items SET json = json_remove(json, '$.meta.repo');
               DELETE FROM items WHERE id NOT IN ('i1', 'i2', 'i3')";
    database(&desk, "suite").execute_batch(few).unwrap();
    compare(&["good", "mute", "--until-decided"]).assert_refused(2, "needs 8 groups, and `resources` has 3");
    assert_eq!(requests.load(Ordering::SeqCst), 0);
}
