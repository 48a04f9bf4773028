//! What the page concludes, on models whose quality is planted.

use super::*;

/// A name, the items that it misses, and the cost of an answer. To the other items it gives the truth.
type Planted = (&'static str, fn(usize) -> bool, f64);

/// `count` items from two repositories.
fn suite_with(count: usize, models: &[Planted]) -> Suite {
    let suite = Suite::in_memory().unwrap();
    let mut items = build_fixes(&suite, &truths(1, count));
    items[..4].iter_mut().for_each(|item| item.meta["repo"] = json!("o/small"));
    suite.add_items(suite.begin_build(&suite.builds().unwrap()[0]).unwrap(), &items).unwrap();
    crate::score::answer_baselines(&suite).unwrap();
    for (name, misses, cost) in models {
        let answers = items.iter().enumerate().map(|(n, item)| {
            let truth = suite.answers(&item.prompt_digest).unwrap().swap_remove(5).2;
            let response = if misses(n) { String::new() } else { truth.response.clone() };
            (item.prompt_digest.clone(), 0, Answer { response, cost_usd: Some(*cost), ..truth })
        });
        suite
            .put_answers(&suite.register_model(name, &json!({}), "prompt").unwrap(), &Vec::from_iter(answers))
            .unwrap();
    }
    suite
}

fn section(suite: &Suite) -> (Value, Value) {
    let page = page_of(suite, PageLimits::USUAL);
    page.render().unwrap();
    (json!(page.tasks[0]), json!(page.correlations))
}

#[test]
fn the_leader_the_model_below_a_baseline_and_the_bargain_are_found() {
    let suite = suite_with(40, &[("poor", |n| n > 3, 0.02), ("best", |_| false, 0.1), ("fair", |n| n % 4 == 0, 0.001)]);
    for (name, fixed) in [("poor", 1), ("best", 9), ("fair", 5)] {
        suite.put_resolved(name, &(0..10).map(|n| (format!("o__r-{n}"), n < fixed)).collect()).unwrap();
    }
    let (task, correlations) = section(&suite);
    let point = |at: usize| task["findings"]["points"][at][2].as_str().unwrap();
    assert_eq!(task["findings"]["headline"], "best leads");
    assert!(point(0).starts_with("Significant: +0.25 (") && point(0).contains("against fair"), "{}", point(0));
    assert!(point(1).starts_with("poor is not significantly better than baseline/"), "{}", point(1));
    assert!(point(2).starts_with("A second measurement scores 0."), "{}", point(2));

    let marks = task["cost"]["marks"].as_array().unwrap().iter();
    let marks = Vec::from_iter(marks.map(|mark| json!([mark["name"], mark["cost"], mark["is_efficient"]])));
    assert_eq!(json!(marks), json!([["fair", "$1.00", true], ["poor", "$20.00", false], ["best", "$100.00", true]]));
    let by_repository = &task["dimensions"][0]["grids"][0]["lines"];
    let of_poor = [0, 1].map(|at| json!([by_repository[at]["title"], by_repository[at]["cells"][0]["text"]]));
    assert_eq!(json!(of_poor), json!([["o/r", "0.00"], ["o/small", "1.00"]]));
    let matrix = |model: usize| task["confusions"][0][1][model]["lines"].as_array().unwrap().iter().enumerate();
    assert!(matrix(1).count() == 3 && matrix(1).all(|(at, line)| line["cells"][at]["detail"] == "100%"));
    let unanswered = matrix(2).map(|(_, line)| line["cells"][3]["text"].as_str().unwrap().parse::<u32>().unwrap());
    assert_eq!(unanswered.sum::<u32>(), 10);
    assert_eq!(correlations[0]["lines"][0]["cells"][0]["text"], "1.00");
}

#[test]
fn a_lead_of_one_item_is_not_called_significant_and_no_model_is_no_leader() {
    let headline = |models: &[Planted]| section(&suite_with(8, models)).0["findings"]["headline"].take();
    assert_eq!(headline(&[("a", |n| n == 0, 0.1), ("b", |_| false, 0.1)]), "b is ahead, but not significantly");
    assert_eq!(headline(&[]), "No model has answered yet");
}

#[test]
fn a_model_with_a_few_right_answers_does_not_take_the_lead() {
    let suite = suite_with(40, &[("poor", |n| n > 3, 0.1), ("fair", |n| n % 4 == 0, 0.1)]);
    let digest = suite.item_keys().unwrap().remove(0).prompt_digest;
    let truth = suite.answers(&digest).unwrap().swap_remove(5).2;
    suite.put_answers(&suite.register_model("few", &json!({}), "prompt").unwrap(), &[(digest, 0, truth)]).unwrap();
    assert_eq!(section(&suite).0["findings"]["headline"], "fair leads");
}
