//! The ladder in the page.

use super::*;
use crate::score::tests::fixture::{build_ladder, climb};

#[test]
fn accuracy_is_plotted_against_rung_and_tokens_and_a_horizon_above_the_suite_is_the_best() {
    let suite = Suite::in_memory().unwrap();
    let items = build_ladder(&suite, 2..=5);
    climb(&suite, "middling", &items, 3);
    climb(&suite, "strong", &items, 5);
    let page = page_of(&suite, PageLimits::USUAL);
    let html = page.render().unwrap();
    assert!(
        ["Accuracy against rung", "Accuracy against tokens", "--rung 6..7"].iter().all(|words| html.contains(words))
    );

    let task = json!(page.tasks[0]);
    let [by_rung, by_tokens] = [0, 1].map(|at| &task["ladder"]["charts"][at]);
    let dots = |chart: &Value, key: &str| {
        Vec::from_iter(
            chart["curves"][0]["dots"].as_array().unwrap().iter().map(|dot| dot.pointer(key).unwrap().clone()),
        )
    };
    assert_eq!(dots(by_rung, "/y/1"), [100.0, 100.0, 0.0, 0.0]);
    assert_eq!(by_rung["curves"][0]["path"][20], json!([50.0, 50.0]));
    assert_eq!(by_tokens["x_ticks"], json!([[0.0, "100"], [50.0, "1000"], [100.0, "10000"]]));
    assert_eq!(dots(by_tokens, "/x"), [30.1, 47.7, 60.2, 69.9]);

    let tables = task["boards"][0]["tables"].as_array().unwrap();
    let rows = &tables.iter().find(|table| table["title"] == "Horizon").unwrap()["rows"];
    let shown = [0, 1].map(|at| json!([rows[at]["name"], rows[at]["cells"][0]["value"], rows[at]["cells"][0]["best"]]));
    assert_eq!(json!(shown), json!([["strong", "above 5", true], ["middling", "3.50", false]]));
}
