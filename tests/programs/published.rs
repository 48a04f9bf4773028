//! The public datasets, and the published figures of recorded answers to them.

use serde_json::Value;

use super::{build_from, exclusions, scores, value};
use crate::common::{Desk, tools_python};

fn data(name: &str) -> String {
    format!("{}/{name}", std::env::var("FORETRACE_TEST_DATA").expect("FORETRACE_TEST_DATA is set by .ci/setup"))
}

fn rows(name: &str) -> Vec<Value> {
    std::fs::read_to_string(data(name)).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn import(desk: &Desk, recorded: &str, model: &str) {
    desk.ok(&["import", "suite", &data(&format!("recorded/{recorded}.jsonl")), "--model", model]);
}

#[test]
#[ignore = "needs the public datasets"]
fn recorded_answers_to_cruxeval_score_as_published() {
    let desk = Desk::new();
    let said = build_from(&desk, &data("programs/cruxeval.jsonl"), &["output", "input"], &[]);
    assert!(
        said.contains("Built 800 output") && said.contains("Built 800 input") && !said.contains("stated"),
        "{said}"
    );
    import(&desk, "cruxeval_output_codellama-7b", "codellama");
    import(&desk, "cruxeval_input_codellama-7b", "codellama");
    import(&desk, "output_deepseek-coder-33b-instruct", "deepseek");
    import(&desk, "output_semcoder_s", "semcoder");
    import(&desk, "cruxeval_output_gpt-4o_json", "gpt-4o");
    let scores = scores(&desk);
    for (model, task, metric, published, within) in [
        ("codellama", "output", "pass@1", 0.3421, 0.0001),
        ("codellama", "output", "pass@5", 0.4029, 0.0001),
        ("codellama", "input", "pass@1", 0.3595, 0.002),
        ("codellama", "input", "pass@5", 0.4499, 0.002),
        ("deepseek", "output", "pass@1", 454.0 / 800.0, 0.0001),
        ("semcoder", "output", "pass@1", 409.0 / 800.0, 0.0001),
        ("gpt-4o", "output", "pass@1", 0.87, 0.005),
    ] {
        let found = value(&scores, model, task, metric);
        assert!((found - published).abs() <= within, "{model} {task} {metric} is {found}");
    }
}

#[test]
#[ignore = "needs the public datasets"]
fn recorded_programs_for_humaneval_pass_121_and_128_suites() {
    let desk = Desk::new();
    build_from(&desk, &data("programs/HumanEval.jsonl.gz"), &["spec"], &[]);
    import(&desk, "spec_deepseek-6.7b", "m");
    let scores = scores(&desk);
    let passed =
        ["pass_without_test", "pass_with_test"].map(|metric| (164.0 * value(&scores, "m", "spec", metric)).round());
    assert_eq!((desk.items("suite").len(), passed), (328, [121.0, 128.0]));
}

#[test]
#[ignore = "needs the public datasets"]
fn codeminds_programs_give_what_another_run_of_them_saw() {
    let desk = Desk::new();
    let said = ["codemind_humaneval", "codemind_classeval", "avatar"]
        .map(|name| build_from(&desk, &data(&format!("programs/{name}.jsonl")), &[], &[]));
    let (items, exclusions, said) = (desk.items("suite"), exclusions(&desk), said.concat());
    assert!(items.len() >= 540, "{exclusions}");
    for seen in rows("programs/codemind_observed.jsonl").iter().filter(|seen| seen["dataset"] != "cruxeval") {
        let id = seen["id"].as_str().unwrap();
        match items.iter().find(|item| item["meta"]["id"] == id) {
            None => assert!(exclusions[id].is_string(), "{id}"),
            Some(item) => {
                let is_listed = said.contains(&format!("{id} is stated to give"));
                assert_eq!(is_listed, item["meta"]["stated_output"].is_string(), "{id}");
                assert!(!is_listed || seen["status"] != "holds", "{item}");
                // The day of that other run is in what it saw of the programs that read the clock.
                assert!(!(seen["status"] == "differs" && seen["observed"].to_string().contains("2026-")), "{item}");
            }
        }
    }
}

#[test]
#[ignore = "needs the public datasets"]
fn nearly_every_program_of_cruxeval_and_humaneval_is_inflated() {
    for (file, programs) in [("cruxeval.jsonl", 800), ("HumanEval.jsonl.gz", 164)] {
        let desk = Desk::new();
        build_from(&desk, &data(&format!("programs/{file}")), &["simplify"], &[]);
        let has_grown = |item: &&Value| {
            item["meta"]["inflated_loc"].as_f64().unwrap() >= 1.5 * item["meta"]["loc"].as_f64().unwrap()
        };
        assert!(desk.items("suite").iter().filter(has_grown).count() * 100 >= programs * 95, "{}", exclusions(&desk));
    }
}

#[test]
#[ignore = "needs the public datasets"]
fn published_bugs_classes_and_inflations_give_items_that_their_truth_passes() {
    let desk = Desk::new();
    let sets = [
        ("humanevalpack_python.jsonl", "repair", "pass@1"),
        ("ClassEval_data.json", "spec", "sr"),
        ("codemind_dsr_classeval.jsonl", "simplify", "dsr"),
    ];
    // Every inflated class imports SciPy, scikit-learn, dateutil and cryptography.
    let options = ["--limit", "2", "--python", &tools_python()];
    for (file, task, metric) in sets {
        let said = build_from(&desk, &data(&format!("programs/{file}")), &[task], &options);
        assert!(said.contains(&format!("Built 2 {task}")), "{said}");
        assert_eq!(value(&scores(&desk), "baseline/oracle", task, metric), 1.0);
    }
}

#[test]
#[ignore = "needs the public datasets"]
fn swe_agents_trajectories_are_read_step_by_step() {
    let files = std::fs::read_dir(data("trajectories")).unwrap().map(|file| file.unwrap().path().display().to_string());
    let files = Vec::from_iter(files);
    let steps = |file: &String| {
        serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap()["trajectory"].as_array().unwrap().len()
    };
    let args = Vec::from_iter(["trajectories", "--json"].into_iter().chain(files.iter().map(String::as_str)));
    assert_eq!(Desk::new().ok(&args).json_lines()[0]["steps"], files.iter().map(steps).sum::<usize>());
}
