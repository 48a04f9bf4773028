//! Workloads in the page.

use super::*;
use crate::record::{Hot, Labels};
use crate::score::tests::fixture::{build_mixed, workloads};

/// A workload and a test. The model `m` answers the workload.
fn answered(suite: &Suite) {
    let hot_methods_time = vec![Hot { name: method(0), value: 75.0 }, Hot { name: method(1), value: 25.0 }];
    let truth = Labels { wall_ms: Some(100.0), hot_methods_time, ..workloads(1, 1).remove(0) };
    let items = build_mixed(suite, &truths(1, 1), &[truth]);
    let shares = json!([{"name": method(0), "share": 0.4}, {"name": "<img src=x>", "share": 0.1}]);
    let text = json!({"wall_ms": 60, "wall_ms_interval": [50, 70], "hot_methods_time": shares});
    answer(suite, "m", json!({}), &[(&items[1], Status::Answered, &text.to_string())]);
}

#[test]
fn a_workload_has_its_own_board_its_script_and_its_shares() {
    let suite = Suite::in_memory().unwrap();
    answered(&suite);
    let page = page_of(&suite, PageLimits::USUAL);
    let boards = json!(page.tasks[0].boards);
    assert_eq!(
        [0, 1].map(|at| &boards[at]["title"]),
        ["Leaderboard: 1 workload in 1 group", "Leaderboard: 1 test in 1 group"]
    );
    assert_eq!([0, 1].map(|at| &boards[at]["tables"][1]["title"]), ["Time", "Outcome"]);
    assert!(page.render().unwrap().contains("<th scope=\"row\">Room"));

    let view = unpacked(&page)[1]["view"].take();
    assert_eq!((&view["title"], &view["tag"]["text"]), (&json!("workload 0"), &json!("workload")));
    assert_eq!(view["source"]["lines"][0], json!([1, "from pkg.core import f0"]));
    let cells = [0, 1, 4].map(|at| &view["predictions"][0]["cells"][at]).map(|it| json!([it["text"], it["tone"]]));
    assert_eq!(json!(cells), json!([["60 ms", "good"], ["50 ms to 70 ms", "bad"], ["0.40", "plain"]]));
    let first = &view["predictions"][0]["rankings"][0]["entries"][0];
    assert_eq!([&first["percent"], &first["stated_percent"]], [75, 40]);
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_predicted_shares_stand_beside_the_measured_ones() {
    let folder = tempfile::tempdir().unwrap();
    let suite = Suite::create(folder.path()).unwrap();
    answered(&suite);
    let path = folder.path().join("page.html");
    std::fs::write(&path, page_of(&suite, PageLimits::USUAL).render().unwrap()).unwrap();
    let mut browser = browser::Browser::open(&format!("file://{}#item-1-0", path.display()));
    let rows = browser.evaluate(
        "(async () => {
            while (!document.querySelector('.detail[aria-busy=false]')) await new Promise((go) => setTimeout(go, 10));
            return [...document.querySelectorAll('.shares tbody tr')].map((row) => [...row.cells].map((it) => it.textContent));
        })()",
    );
    assert_eq!(rows, json!([[method(0), "75%", "40%"], [method(1), "25%", "0%"], ["<img src=x>", "0%", "10%"]]));
    assert_eq!(browser.complaints(), [&Value::Null; 0]);
}
