//! `--perturb`, through the real binary.

use crate::common::Desk;
use serde_json::{Value, json};

const SHOP: [(&str, &str); 2] = [
    (
        "shop/shop.py",
        "def total(prices, rebate=1):
    '''Adds up the prices.'''
    amount = 0  # in cents
    bytearray(50_000)
    for price in prices:
        if price > 10:
            price -= rebate
        amount += price * 3
    return amount

def call(function, **more):
    return function(**{'count' + 'er': 3}, **more)

def twice(counter):
    doubled = counter * 2
    doubled += 1
    return doubled
",
    ),
    (
        "shop/test_shop.py",
        "import unittest, shop
class Shop(unittest.TestCase):
    def test_total(self):
        found = shop.total([4, 20, 7], rebate=2)
        self.assertEqual(found, 87)
    def test_twice(self):
        self.assertEqual(shop.call(shop.twice), 7)
",
    ),
];

fn build(desk: &Desk, more: &[&str]) -> Vec<Value> {
    let args = ["build", "shop", "--python", "python3", "--runner", "unittest", "--out", "suite"];
    let kind: &[&str] = if more.contains(&"runtime") { &[] } else { &["--kind", "test"] };
    desk.write(&SHOP).ok(&[&args, kind, more].concat());
    desk.items("suite")
}

fn text(item: &Value) -> &str {
    item["messages"][0]["content"].as_str().unwrap()
}

/// Each twin of this kind, after its original.
fn pairs<'a>(items: &'a [Value], kind: &str) -> Vec<(&'a Value, &'a Value)> {
    let original = |twin: &Value| items.iter().find(|item| item["id"] == twin["meta"]["twin_of"]).unwrap();
    items.iter().filter(|item| item["meta"]["perturbation"] == kind).map(|twin| (original(twin), twin)).collect()
}

fn row(scores: &Value, model: &str, metric: &str, slice: Option<&str>) -> (Value, Value) {
    let is_it = |row: &&Value| row["model"] == model && row["metric"] == metric && row["slice"].as_str() == slice;
    let row = scores["rows"].as_array().unwrap().iter().find(is_it).unwrap_or_else(|| panic!("{metric} {slice:?}"));
    (row["value"].clone(), row["n"].clone())
}

#[test]
fn twins_share_their_labels_and_count_only_in_the_drop() {
    let desk = Desk::new();
    let items = build(&desk, &["--perturb", "names,no-comments,misleading-comments,order"]);
    let originals = items.iter().filter(|item| item["meta"]["twin_of"].is_null()).count();
    for kind in ["names", "no-comments", "misleading-comments", "order"] {
        assert_eq!(pairs(&items, kind).len(), originals, "{kind}");
        for (original, twin) in pairs(&items, kind) {
            assert_eq!((&twin["truth"], &twin["group"]), (&original["truth"], &original["group"]));
            assert_eq!(text(twin).lines().count(), text(original).lines().count());
            let is_changed = match (kind, twin["meta"]["test"].as_str().unwrap().ends_with("twice")) {
                // The parameter is passed by a name that no analysis sees, so it has to stay.
                ("names", true) => text(twin).contains("def twice(counter)") && !text(twin).contains("doubled"),
                ("names", false) => text(twin).contains("def total(v1, rebate=") && !text(twin).contains("amount"),
                ("no-comments", _) => !text(twin).contains("in cents") && !text(twin).contains("Adds up"),
                ("order", _) => text(twin).find("\"test_shop.py") < text(twin).find("\"shop.py"),
                _ => text(twin).matches("  # ").count() > 1,
            };
            assert!(is_changed, "{kind}: {}", text(twin));
        }
    }

    // Right about every failure, but where the names are changed.
    let answer = |item: &Value| {
        let outcome =
            if item["meta"]["perturbation"] == "names" { &json!("passed") } else { &item["truth"]["outcome"] };
        json!({"id": item["id"], "response": json!({"outcome": outcome}).to_string()}).to_string()
    };
    desk.write(&[("answers.jsonl", &Vec::from_iter(items.iter().map(answer)).join("\n"))]);
    desk.ok(&["import", "suite", "answers.jsonl", "--model", "brittle"]);
    let scores = &desk.ok(&["score", "suite", "--json"]).json_lines()[0];
    for (slice, value) in
        [(None, 1.0), (Some("twins:names"), 0.0), (Some("drop:names"), 1.0), (Some("drop:order"), 0.0)]
    {
        assert_eq!(row(scores, "brittle", "failure_recall", slice).0, value, "{slice:?}");
        assert_eq!(row(scores, "brittle", "unreadable_rate", slice).1, originals, "{slice:?}");
    }
    for metric in ["failure_line_accuracy", "lines_alloc_recall5"] {
        assert_eq!(row(scores, "baseline/oracle", metric, Some("twins:order")).0, 1.0);
    }
    assert!(desk.ok(&["score", "suite"]).stdout.contains("by how much brittle is worse on twins"));
    assert!(desk.ok(&["score", "suite", "--format", "markdown"]).stdout.contains("| brittle, drop"));
    desk.ok(&["report", "suite"]);
    assert!(std::fs::read_to_string(desk.path("suite/report.html")).unwrap().contains("the drop from the originals"));
}

#[test]
fn a_runtime_twin_asks_about_the_new_names() {
    let desk = Desk::new();
    let kinds = ["--kind", "def-use", "--kind", "history"];
    let items = build(&desk, &[&kinds[..], &["--task", "runtime", "--perturb", "names"]].concat());
    let twins = pairs(&items, "names");
    assert!(twins.len() * 2 == items.len() && twins.iter().any(|(_, twin)| twin["kind"] == "history"), "{items:?}");
    for (original, twin) in &twins {
        let (question, answer) = (twin["meta"]["var"].to_string(), twin["truth"].to_string());
        assert!(!["amount", "price", "doubled"].iter().any(|name| question.contains(name) || answer.contains(name)));
        assert!(twin["kind"] != "history" || twin["truth"] == original["truth"]);
    }
    assert!(twins.iter().any(|(original, twin)| twin["truth"] != original["truth"]));
    let scores = &desk.ok(&["score", "suite", "--json"]).json_lines()[0];
    assert_eq!(row(scores, "baseline/oracle", "accuracy", Some("twins:names")), (json!(1.0), json!(twins.len())));
}

#[test]
fn the_limit_counts_twins() {
    let desk = Desk::new();
    assert_eq!(build(&desk, &["--perturb", "order", "--limit", "5"]).len(), 4);
    desk.run(&["build", "shop", "--out", "suite", "--perturb", "order", "--limit", "3"]).assert_refused(2, "--limit 4");
}
