//! Workloads, alone and beside tests: their finer questions, their baselines, and the room that they leave.

use serde_json::Value;

use super::fixture::{build_mixed, line, replace, workloads};
use super::*;
use crate::record::{SCRIPT_MODULE, SCRIPT_PATH};
use crate::report::{sheets, table};

const WORKLOADS: Option<&str> = Some("kind:workload");
const TESTS: Option<&str> = Some("kind:test");

fn mixed(tests: &[Labels], workloads: &[Labels]) -> (Suite, Vec<Item>) {
    let suite = Suite::in_memory().unwrap();
    let items = build_mixed(&suite, tests, workloads);
    (suite, items)
}

fn hot(name: fn(u32) -> String, values: &[(u32, f64)]) -> Vec<Hot> {
    values.iter().map(|&(function, value)| Hot { name: name(function), value }).collect()
}

fn response_of(suite: &Suite, item: &Item, baseline: &str) -> String {
    answer_baselines(suite).unwrap();
    let id = suite.models().unwrap().iter().find(|model| model.name == baseline).unwrap().id;
    suite.answers(&item.prompt_digest).unwrap().into_iter().find(|(model, ..)| *model == id).unwrap().2.response
}

fn graded(suite: &Suite, item: &Item, response: String) -> Reward {
    Grader::new(suite).unwrap().grade(&item.id, [response].into_iter()).unwrap().unwrap().remove(0).reward
}

#[test]
fn a_workloads_reward_is_the_weighted_mean_of_its_finer_grades() {
    let truth = Labels {
        wall_ms: Some(100.0),
        peak_bytes: Some(1_000_000),
        hot_methods_time: hot(method, &[(0, 50.0), (1, 25.0), (2, 25.0)]),
        hot_methods_alloc: Vec::new(),
        hot_lines_time: hot(line, &[(0, 100.0)]),
        hot_lines_alloc: Vec::new(),
        ..failing(1).remove(0)
    };
    let (suite, items) = mixed(&[], &[truth]);
    assert!(items[0].truth.get("outcome").is_none());
    let response = json!({
        "outcome": "failed", "wall_ms": 150, "wall_ms_interval": [10, 1000], "peak_bytes": "1 MB",
        "peak_bytes_interval": ["2 MB", "2 MB"], "hot_lines_time": [line(5), line(6), line(0)],
        "hot_methods_time": [{"name": "f0", "share": 0.7}, {"name": "f1", "share": 0.1}, {"name": "f2"}],
    });
    let Reward { reward, parts } = graded(&suite, &items[0], response.to_string());
    let expected = [
        ("lines_time_ndcg5", 1.0, 0.5),
        ("memory_closeness", 2.0, 1.0),
        ("memory_interval_score", 1.0, 0.0),
        ("methods_time_ndcg5", 1.0, 1.0),
        ("methods_time_overlap", 3.0, 0.6),
        ("wall_closeness", 2.0, 0.5),
        ("wall_interval_score", 1.0, 1.0 / 3.0),
    ];
    assert_eq!(Vec::from_iter(parts.keys().copied()), expected.map(|(name, ..)| name));
    assert!(expected.iter().all(|(name, _, grade)| (parts[name] - grade).abs() < 1e-9), "{parts:?}");
    assert!((reward - expected.iter().map(|(_, weight, grade)| weight * grade).sum::<f64>() / 11.0).abs() < 1e-9);

    answer(&suite, "m", json!({}), &[(&items[0], Answered, &response.to_string())]);
    let scores = score(&suite).unwrap();
    let value = |metric| format!("{:.3}", get(&scores, "m", metric).0.unwrap());
    let metrics = ["wall_mae", "wall_coverage", "memory_coverage", "wall_interval_score", "memory_interval_score"];
    assert_eq!(metrics.map(value), ["0.176", "1.000", "0.000", "2.000", "3.010"]);
    assert_eq!(get(&scores, "m", "failure_f1"), (None, 0));
}

#[test]
fn the_truth_and_the_teacher_earn_everything_in_the_form_that_the_schema_gives() {
    let (suite, items) = mixed(&truths(1, 2), &workloads(1, 4));
    let task = task::named("resources").unwrap();
    for item in &items {
        let lesson = (task.teacher)(&suite)(&[item]).unwrap().remove(0);
        let (written, schema): (Value, _) = (lesson.answer.parse().unwrap(), (task.prompting.schema)(item).unwrap());
        let keys = |object: &Value| Vec::from_iter(object.as_object().unwrap().keys().cloned());
        assert_eq!(keys(&written), keys(&schema["properties"]));
        if item.kind == "workload" {
            let of_entry = &schema["properties"]["hot_methods_time"]["items"]["properties"];
            assert_eq!(keys(&written["hot_methods_time"][0]), keys(of_entry));
            assert!(!lesson.explained.as_ref().unwrap().contains("It passes"));
        }
        for response in [lesson.answer, lesson.explained.unwrap(), response_of(&suite, item, "baseline/oracle")] {
            assert!((task.prompting.holds_answer)(&suite, item, &response));
            assert_eq!(graded(&suite, item, response).reward, 1.0);
        }
    }
}

#[test]
fn every_baseline_answers_a_workload_even_a_lone_one() {
    for count in [1, 12] {
        let scores = score(&mixed(&[], &workloads(1, count)).0).unwrap();
        for name in BASELINES {
            assert_eq!(get(&scores, name, "unreadable_rate"), (Some(0.0), count), "{name}");
        }
    }
    let scores = score(&mixed(&[], &workloads(1, 40)).0).unwrap();
    let value = |model, metric| get(&scores, model, metric).0.unwrap();
    assert!(value("baseline/rerun", "reward") > 0.95 && value("baseline/prior", "reward") < 0.7);
    for model in ["baseline/constant", "baseline/prior", "baseline/rerun"] {
        assert!((0.7..=0.9).contains(&value(model, "wall_coverage")), "{model}");
    }
    for model in ["baseline/random", "baseline/prior", "baseline/static"] {
        assert!((0.01..0.9).contains(&value(model, "methods_time_overlap")), "{model}");
    }
}

#[test]
fn the_static_baseline_sees_through_closures_and_no_baseline_ranks_the_script() {
    let (suite, mut items) = mixed(&[], &workloads(1, 1));
    let script =
        "from pkg.core import f0\ndef setup():\n    global job\n    job = lambda: f0()\ndef workload():\n    job()\n";
    let file = &mut items[0].prompt.files[1];
    (file.path, file.module, file.blob) = (SCRIPT_PATH.into(), SCRIPT_MODULE.into(), suite.put_blob(script).unwrap());
    file.shown = vec![(1, 6)];
    items[0].prompt.values.insert("test".into(), json!(format!("{SCRIPT_PATH}::workload")));
    replace(&suite, &items);
    let [random, analysed] = ["baseline/random", "baseline/static"].map(|name| response_of(&suite, &items[0], name));
    assert!(!random.contains(SCRIPT_MODULE) && !analysed.contains(SCRIPT_MODULE), "{random}\n{analysed}");
    let first = analysed.parse::<Value>().unwrap()["hot_methods_time"][0].take();
    assert!(first["name"] == method(0) && first["share"].as_f64() > Some(0.999), "{first}");
}

#[test]
fn the_prior_knows_only_the_other_groups_of_its_project_and_kind() {
    let truth = |(ms, function)| Labels {
        wall_ms: Some(ms),
        hot_methods_time: hot(method, &[(function, 3.0), (8, 1.0)]),
        hot_lines_time: hot(line, &[(function, 1.0)]),
        ..failing(1).remove(0)
    };
    let all = [(1.0, 0), (2.0, 1), (10.0, 2), (30.0, 3), (1000.0, 4)].map(truth);
    let (suite, mut items) = mixed(&[truth((5000.0, 5))], &all);
    items[2].group = items[1].group.clone();
    items[5].meta["source"] = json!("other");
    replace(&suite, &items);
    let prior = |item| response_of(&suite, item, "baseline/prior").parse::<Value>().unwrap();
    let first = prior(&items[1]);
    assert_eq!((&first["wall_ms"], &first["wall_ms_interval"]), (&json!(20.0), &json!([10.0, 30.0])));
    assert_eq!(first["hot_lines_time"], json!([line(3), line(2)]), "ties go by name");
    let shares = [(2, 0.375), (3, 0.375), (8, 0.25)].map(|(f, share)| json!({"name": method(f), "share": share}));
    assert_eq!(first["hot_methods_time"], json!(shares));
    // A project with one group has only the suite's medians to go by.
    let alone = prior(&items[5]);
    assert_eq!((&alone["wall_ms"], &alone["hot_lines_time"]), (&json!(6.0), &json!([])));
}

#[test]
fn a_test_that_is_too_small_is_scored_on_the_rest() {
    let whole = Labels { hot_lines_time: hot(line, &[(0, 1.0)]), ..failing(1).remove(0) };
    let (suite, mut items) = suite_of(&[whole.clone(), whole]);
    items[0].truth["too_small"] = json!(crate::task::resources::shapes::TIME_LABELS);
    replace(&suite, &items);
    let scores = score(&suite).unwrap();
    let metrics = ["failure_f1", "wall_mae", "lines_time_recall5", "memory_mae"];
    assert_eq!(metrics.map(|metric| get(&scores, "baseline/oracle", metric).1), [2, 1, 1, 2]);
    let has_time = |item| graded(&suite, item, FAILS.into()).parts.contains_key("wall");
    assert_eq!([&items[0], &items[1]].map(has_time), [false, true]);
}

#[test]
fn workloads_and_tests_each_have_a_table_with_their_own_headlines() {
    let scores = score(&mixed(&truths(1, 6), &workloads(1, 4)).0).unwrap();
    let count = |metric, slice| scores.row("baseline/oracle", "resources", metric, slice).unwrap().n;
    assert_eq!([None, WORKLOADS, TESTS].map(|slice| count("wall_mae", slice)), [10, 4, 6]);
    assert_eq!([None, WORKLOADS, TESTS].map(|slice| count("failure_f1", slice)), [6, 0, 6]);
    let slices = ["origin:grown", "origin:model", "writer:m"];
    assert_eq!(slices.map(|slice| count("lines_time_ndcg5", Some(slice))), [3, 1, 1]);
    for text in [table::render(&scores), sheets::markdown(&scores, false)] {
        let (first, second) = text.split_once("resources: 6 tests in 6 groups").unwrap();
        let second = second.split_once("95% interval").unwrap().0;
        assert!(first.contains("resources: 4 workloads in 4 groups"), "{text}");
        let has = |text: &str| ["NDCG@5", "Overlap", "F1", "recall@5", "Room"].map(|word| text.contains(word));
        assert_eq!([first, second].map(has), [[true, true, false, false, true], [false, false, true, true, true]]);
    }
    assert_eq!(table::render(&scores).matches("\nbaseline/oracle").count(), 2);

    let of_tests = score(&suite_of(&truths(1, 6)).0).unwrap();
    assert!(of_tests.rows.iter().all(|row| row.slice.is_none() && row.metric != "wall_coverage"));
    let alone = score(&mixed(&[], &workloads(1, 4)).0).unwrap();
    let is_headline = |name| alone.tasks[0].metrics.iter().any(|metric| metric.name == name && metric.headline);
    assert_eq!(["lines_time_ndcg5", "lines_time_recall5", "failure_f1"].map(is_headline), [true, false, false]);
}

#[test]
fn room_runs_from_the_best_baseline_to_the_second_measurement_and_its_lack_is_said() {
    // The same line is always the hottest, which the prior learns.
    let truths = workloads(1, 12).into_iter().map(|truth| Labels { hot_lines_time: hot(line, &[(7, 1.0)]), ..truth });
    let (suite, items) = mixed(&failing(2), &Vec::from_iter(truths));
    let exact = |item: &Item| json!({"wall_ms": item.truth["wall_ms"]}).to_string();
    let texts = Vec::from_iter(items.iter().map(exact));
    let answers = Vec::from_iter(items.iter().zip(&texts).map(|(item, text)| (item, Answered, &**text)));
    answer(&suite, "clock", json!({}), &answers);
    answer(&suite, "lucky", json!({}), &answers[2..4]);
    let scores = score(&suite).unwrap();
    let room = |metric| scores.room.iter().find(|it| it.metric == metric && it.slice.as_deref() == WORKLOADS).unwrap();
    let value = |model: &str, metric| scores.row(model, "resources", metric, WORKLOADS).unwrap().value.unwrap();

    let time = room("wall_mae");
    let guesses = ["constant", "random", "prior", "static"].map(|name| value(&format!("baseline/{name}"), "wall_mae"));
    let best = guesses.into_iter().fold(f64::INFINITY, f64::min);
    assert_eq!((time.baseline_value, &*time.ceiling), (best, "baseline/rerun"));
    assert!((time.room.value - (best - value("baseline/rerun", "wall_mae"))).abs() < 1e-9 && time.room.n == 12);
    assert!(time.room.low < Some(time.room.value) && Some(time.room.value) < time.room.high && !time.room.leaves_none);
    assert_eq!(Vec::from_iter(time.models.iter().map(|it| (&*it.model, it.room.leaves_none))), [("clock", true)]);
    let lines = room("lines_time_ndcg5");
    assert_eq!((&*lines.baseline, lines.room.value, lines.room.leaves_none), ("baseline/prior", 0.0, true));

    let text = table::render(&scores);
    assert!(text.contains("The workloads leave no room in Lines by time NDCG@5:"), "{text}");
    assert!(text.contains("clock leaves no room in Time log10 error on workloads:"), "{text}");
    assert!(text.contains(" of room on workloads, from 0."), "{text}");
}
