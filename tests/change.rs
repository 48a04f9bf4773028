//! The `change` task. Its planted changes alter a time some fifty-fold, so that no busy machine hides them.

use std::process::Command;

use crate::common::{Desk, project};
use serde_json::{Value, json};

const RUNNER: [&str; 4] = ["--python", "python3", "--runner", "unittest"];
const PAIRS: &str =
    "import shelf\n\nSIZE = 800\n\n\ndef workload():\n    return len(shelf.pairs([str(n) for n in range(SIZE)]))\n";

fn original(name: &str) -> String {
    std::fs::read_to_string(project(&format!("shelf/{name}"))).unwrap()
}

/// Looks titles up in a list, says so, and changes a function that no workload runs.
fn slowed() -> String {
    let lookup = "slow_list = kept  # Much slower.\n        if title not in slow_list:";
    let text = original("shelf.py").replace("unique(titles)", "unique(titles, fast_path=None)");
    text.replace("if title not in seen:", lookup).replace(">= LIMIT", "> LIMIT")
}

/// A repository `shelf`, whose first commit has the project as it is and whose second has `slowed`.
fn repository() -> Desk {
    let desk = Desk::new();
    desk.write(&[("shelf/shelf.py", &original("shelf.py")), ("shelf/test_shelf.py", &original("test_shelf.py"))]);
    git(&desk, &["init", "-q"]);
    git(&desk, &["add", "."]);
    git(&desk, &["commit", "-q", "-m", "Begin"]);
    git(desk.write(&[("shelf/shelf.py", &slowed())]), &["commit", "-q", "-a", "-m", "Change"]);
    desk
}

fn git(desk: &Desk, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]).args(args);
    git.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2021-01-01T12:00:00Z")));
    let output = git.current_dir(desk.path("shelf")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The items, and each reason for an exclusion. A ratio may rightly fail to repeat on a busy machine, so a build that
/// says so is made again.
fn build(desk: &Desk, args: &[&str]) -> (Vec<Value>, String) {
    for _ in 0..5 {
        let _ = std::fs::remove_dir_all(desk.path("suite"));
        let output = desk.run(&[&["build", "--task", "change", "--out", "suite"], args].concat());
        if !output.stderr.contains("its time ratio does not") {
            assert_eq!(output.code, 0, "{}", output.stderr);
            return (desk.items("suite"), output.stderr);
        }
    }
    panic!("no time ratio repeats on this machine");
}

fn prompt(item: &Value) -> &str {
    item["messages"][0]["content"].as_str().unwrap()
}

/// The time ratio of the change itself, whichever way the item shows it.
fn forwards(item: &Value) -> f64 {
    let ratio = item["truth"]["time_ratio"].as_f64().unwrap();
    if item["meta"]["reversed"] == true { 1.0 / ratio } else { ratio }
}

fn value(scores: &Value, model: &str, metric: &str) -> f64 {
    let is_wanted = |row: &&Value| row["model"] == model && row["metric"] == metric && row["slice"].is_null();
    scores["rows"].as_array().unwrap().iter().find(is_wanted).unwrap()["value"].as_f64().unwrap()
}

#[test]
fn measure_compares_two_revisions_only_where_their_results_agree() {
    let desk = repository();
    let script = original("loads.py").replace("shelf.letters(TITLES)", "shelf.is_full('abc')");
    desk.write(&[("loads.py", &script)]);
    let args = ["measure", "shelf", "--against", "HEAD~1", "--workload", "loads.py", "--json"];
    let output = desk.ok(&[&args[..], &RUNNER].concat());
    let [unique] = &output.json_lines()[..] else { panic!("{}", output.stdout) };
    assert!(unique["direction"] == "faster" && unique["time_ratio"].as_f64().unwrap() < 0.2, "{unique:#}");
    assert_eq!(unique["changed_methods"][0]["name"], "shelf.unique");
    assert!(output.stderr.contains("workload_letters: its sides give different results"), "{}", output.stderr);

    desk.run(&["measure", "shelf", "--against", "v9"]).assert_refused(2, "neither a source nor a revision");
    desk.run(&["build", "shelf", "--against", "HEAD~1", "--task", "trace", "--out", "x"])
        .assert_refused(2, "--against");
}

#[test]
fn a_commit_is_shown_either_way_with_only_what_runs_and_nothing_that_tells() {
    let (desk, loads, mut ways) = (repository(), project("shelf/loads.py"), Vec::new());
    for seed in 0.. {
        let args =
            ["shelf", "--since", "2020-01-01", "--kind", "cost", "--workload", &loads, "--seed", &seed.to_string()];
        let (items, said) = build(&desk, &[&args[..], &RUNNER].concat());
        let [item] = &items[..] else { panic!("{said}") };
        let (prompt, is_reversed) = (prompt(item), item["meta"]["reversed"] == true);
        assert!(forwards(item) > 5.0 && item["meta"]["origin"] == "commit", "{item:#}");
        assert!(prompt.contains(if is_reversed {
            "\n-10|         name_2 = kept\n"
        } else {
            "\n+10|         name_2 = kept\n"
        }));
        assert!(
            !prompt.contains("slow_list") && !prompt.contains("Much") && !prompt.contains("Keeps track"),
            "{prompt}"
        );
        assert!(!prompt.split_once("<diff").unwrap().1.contains("is_full"), "{prompt}");
        assert!(!prompt.contains("fast_path") && prompt.contains("|     pass\n"), "{prompt}");
        ways.push(is_reversed);
        if ways.contains(&true) && ways.contains(&false) {
            break;
        }
        assert!(seed < 20, "every seed shows it the same way");
    }
}

#[test]
fn seeded_edits_sizes_and_mutants_give_items_that_are_scored_and_shown() {
    let desk = Desk::new();
    let source = project("shelf");
    desk.write(&[("pairs.py", PAIRS)]);
    let (items, said) = build(
        &desk,
        &[&[&source, "--kind", "growth", "--kind", "breaks", "--workload", "pairs.py"], &RUNNER[..]].concat(),
    );
    let [growth, breaks] = &items[..] else { panic!("{said}") };
    let [small, large] = [0, 1].map(|side| growth["meta"]["sizes"][side].as_f64().unwrap());
    let excess = growth["truth"]["memory_ratio"].as_f64().unwrap() / (large / small).powi(2);
    assert!(large == 800.0 && small <= 80.0 && (0.2..2.0).contains(&excess) && forwards(growth) > 20.0, "{growth:#}");
    assert!(prompt(growth).contains(&format!("-3| SIZE = {small}\n+3| SIZE = 800\n")), "{}", prompt(growth));
    let tests =
        ["four_fill_it", "three_fill_it", "two_leave_room"].map(|name| format!("test_shelf.py::Shelf::test_{name}"));
    assert_eq!(breaks["meta"]["tests"], json!(tests));

    let scores = &desk.ok(&["score", "suite", "--json"]).json_lines()[0];
    assert_eq!(["reward", "breaks_mcc"].map(|metric| value(scores, "baseline/oracle", metric)), [1.0; 2]);
    assert_eq!(value(scores, "baseline/constant", "breaks_f1"), 0.0);
    assert!(value(scores, "baseline/static", "time_ratio_mae") > 0.3);
    desk.ok(&["report", "suite"]);
    assert_eq!(desk.ok(&["export", "suite", "--format", "sft"]).json_lines().len(), 2);

    let args = [&source, "--kind", "cost", "--limit", "2", "--workload", &project("shelf/loads.py")];
    let output = desk.ok(&[&["build", "--task", "change", "--out", "seeded"], &args[..], &RUNNER].concat());
    let items = desk.items("seeded");
    assert!(items.iter().all(|item| item["meta"]["edits"][0].as_str().unwrap().starts_with("shelf.py:")));
    assert!(items.iter().any(|item| item["truth"]["direction"] != "same"), "{}", output.stderr);
}

#[test]
fn the_patch_that_a_model_expects_to_do_best_is_compared_with_a_random_one() {
    let desk = repository();
    let patch = |text: &str| git(desk.write(&[("shelf/shelf.py", text)]), &["diff"]);
    let [right, wrong] = [">= LIMIT", "> LIMIT + 1"].map(|fix| patch(&slowed().replace("> LIMIT", fix)));
    let instance = json!({
        "instance_id": "shelf-1",
        "base_commit": git(&desk, &["rev-parse", "HEAD"]).trim(),
        "patch": right,
        "test_patch": "",
        "FAIL_TO_PASS": ["test_shelf.py::Shelf::test_three_fill_it"],
        "PASS_TO_PASS": ["test_shelf.py::Shelf::test_four_fill_it", "test_shelf.py::Shelf::test_letters"],
    });
    let version =
        Command::new("python3").args(["-c", "import sys; print('%d.%d' % sys.version_info[:2], end='')"]).output();
    let version = String::from_utf8(version.unwrap().stdout).unwrap();
    let url = format!("file://{}", desk.path("shelf").display());
    let recipe =
        json!({"instance_id": "shelf-1", "git": url, "python": version, "requirements": [], "runner": "unittest"});
    let rows = [("a", json!(right)), ("b", json!(wrong)), ("c", json!(right)), ("d", Value::Null), ("e", json!("No."))]
        .map(|(by, patch)| {
            json!({"instance_id": "shelf-1", "model_name_or_path": by, "model_patch": patch}).to_string()
        });
    let predictions = format!("\u{feff}{}\r\n\r\n{{\"instance_id\": \"shelf-1\"}}", rows.join("\r\n"));
    desk.write(&[
        ("set.jsonl", &instance.to_string()),
        ("recipes.jsonl", &recipe.to_string()),
        ("agents.jsonl", &predictions),
    ]);

    let (items, said) = build(&desk, &["set.jsonl", "--environments", "recipes.jsonl", "--patches", "agents.jsonl"]);
    let failing =
        |item: &Value| (item["meta"]["patch_by"].clone(), item["truth"]["failing_tests"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(items.iter().map(failing)), [(json!("a, c"), 0), (json!("b"), 2)], "{said}");
    assert!(
        ["its patch is empty", "does not apply", "it has no `model_patch`"].iter().all(|it| said.contains(it)),
        "{said}"
    );
    assert!(prompt(&items[0]).contains("2. test_shelf.py::Shelf::test_three_fill_it (fails before the change)\n"));

    let answer = |item: &Value, response: &str| json!({"id": item["id"], "response": response}).to_string() + "\n";
    let answers = answer(&items[0], r#"{"failing_tests": []}"#) + &answer(&items[1], r#"{"failing_tests": [2]}"#);
    desk.write(&[("answers.jsonl", &answers)]).ok(&["import", "suite", "answers.jsonl", "--model", "reader"]);
    let scores = &desk.ok(&["score", "suite", "--json"]).json_lines()[0];
    assert_eq!(["picked_best", "random_pick"].map(|key| &scores["picks"][0][key]["value"]), [1.0, 0.5]);
    assert!((value(scores, "reader", "breaks_f1") - (1.0 + 2.0 / 3.0) / 2.0).abs() < 1e-9);

    let args = ["build", "shelf", "--task", "change", "--patches", "agents.jsonl", "--out", "x"];
    desk.run(&[&args[..], &RUNNER].concat()).assert_refused(2, "--patches is for a dataset");
}

#[test]
fn a_result_is_compared_in_all_its_columns_and_one_that_is_not_seen_proves_nothing() {
    let script = "from results import fingerprint, of_variables
class Closed:
    def __init__(self, value): self._value = value
shapes = [
    lambda v: {i: v for i in range(10001)},
    lambda v: [(i, v) for i in range(10001)],
    lambda v: {i: {j: v for j in range(120)} for i in range(120)},
    lambda v: map(abs, [v]),
    Closed,
]
print([fingerprint(s(1.0), {}, '') == fingerprint(s(1.0), {}, '') != fingerprint(s(2.0), {}, '') for s in shapes])
before = of_variables({'x': [1]})
print([fingerprint(None, {'x': x}, before) is None for x in ([1], [2])])";
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/runtimes/python/driver/_foretrace_driver");
    let output = crate::common::Output::of(Command::new("python3").args(["-B", "-c", script]).current_dir(driver));
    assert_eq!(output.stdout, "[True, True, True, True, True]\n[True, False]\n", "{}", output.stderr);
}
