//! Dry runs of datasets, and harness reports, through the real binary.

use crate::common::{Desk, Output};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

fn instances() -> String {
    let patch = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n";
    let row = |id, tests: &[&str]| json!({"instance_id": id, "base_commit": "0a", "patch": patch, "test_patch": patch, "FAIL_TO_PASS": tests});
    let rows = [
        row("o__a-1", &["t.py::test_a", "t.py::test_b[x,"]),
        row("o__b-2", &["test_c"]),
        row("o__b-3", &[]),
        row("o__b-4", &["test_d"]),
    ];
    rows.map(|row| format!("{row}\n")).concat()
}

fn plan(desk: &Desk, source: &str, options: &[&str]) -> Value {
    desk.ok(&[&["build", source, "--dry-run", "--json"], options].concat()).json_lines().remove(0)
}

#[test]
fn a_dry_run_prints_the_plan_and_writes_nothing() {
    let desk = Desk::new();
    desk.write(&[("bugs.jsonl", &instances())]);
    let text = desk.ok(&["build", "bugs.jsonl", "--dry-run"]).stdout;
    for line in [
        "  image          swebench/sweb.eval.x86_64.o_1776_a-1:latest",
        "  cut_node       t.py::test_b[x,",
        "broken in the dataset: o__b-3: it has no test in `FAIL_TO_PASS`",
        "instances        3 (pytest 1, sympy 2)",
        "test ids         4 (bare 2, cut_node 1, node 1)",
    ] {
        assert!(text.lines().any(|printed| printed == line), "{line}\n{text}");
    }
    assert_eq!(plan(&desk, "bugs.jsonl", &["--repo", "b"])["totals"]["repos"], json!({"o/b": 2}));
    desk.run(&["build", "bugs.jsonl", "--dry-run", "--instance", "o__b-3"]).assert_refused(1, "no instance of");
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 1);
}

#[test]
fn a_file_that_cannot_be_read_is_refused_for_that_whatever_the_flags() {
    let desk = Desk::new();
    desk.write(&[("bugs.csv", "instance_id,patch\na,b\n"), ("empty.jsonl", "")]);
    std::fs::File::create(desk.path("large.jsonl")).unwrap().set_len(1 << 40).unwrap();
    for flags in [&["--dry-run"][..], &["--out", "suite", "--python", "python3"]] {
        for (file, words) in
            [("bugs.csv", "JSON Lines"), ("empty.jsonl", "no rows"), ("large.jsonl", "larger than 4 GiB")]
        {
            desk.run(&[&["build", file], flags].concat()).assert_refused(2, words);
        }
    }
}

#[test]
fn with_recipes_the_plan_has_them_in_place_of_images() {
    let desk = Desk::new();
    let good = json!({"instance_id": "o__a-1", "wheel": "a==1", "python": "3.9", "runner": "unittest"});
    let bad = json!({"instance_id": "o__b-2", "wheel": "b", "python": "3.9"});
    desk.write(&[("bugs.jsonl", &instances()), ("recipes.jsonl", &format!("{good}\n{bad}\n{{"))]);
    let plan = plan(&desk, "bugs.jsonl", &["--environments", "recipes.jsonl"]);
    let planned = &plan["instances"][0];
    assert_eq!(
        json!([planned["recipe"]["wheel"], planned["runner"], planned["image"]]),
        json!(["a==1", "unittest", null])
    );
    let broken: Vec<_> = plan["broken"].as_array().unwrap().iter().map(|broken| &broken["row"]).collect();
    assert_eq!(broken, ["o__b-3", "o__b-2", "line 3"]);
    assert_eq!((&plan["without_recipe"], &plan["totals"]["instances"]), (&json!(["o__b-4"]), &json!(1)));
}

#[tokio::test]
async fn an_hf_name_is_read_from_the_endpoint_with_the_stored_token() {
    let (desk, hub) = (Desk::new(), MockServer::start().await);
    let listing = json!({"sha": "c1", "siblings": [{"rfilename": "test.jsonl"}]}).to_string();
    let pages = [("/api/datasets/o/n/revision/v1", listing), ("/datasets/o/n/resolve/c1/test.jsonl", instances())];
    for (path, body) in pages {
        Mock::given(matchers::path(path))
            .and(matchers::bearer_token("hf_stored"))
            .respond_with(ResponseTemplate::new(200).set_body_string(body))
            .mount(&hub)
            .await;
    }
    let mut command = desk.command(&["build", "hf:o/n@v1", "--dry-run", "--json"]);
    desk.write(&[("hf/token", "hf_stored\n")]);
    command.env("HF_HOME", desk.path("hf")).env_remove("HF_TOKEN").env_remove("HF_TOKEN_PATH");
    let output = Output::of(command.env("HF_ENDPOINT", hub.uri()).env_remove("HF_HUB_DISABLE_IMPLICIT_TOKEN"));
    assert_eq!(output.code, 0, "{}", output.stderr);
    assert_eq!(output.json_lines()[0]["totals"]["instances"], 3);
}

#[test]
#[ignore = "needs SWE-bench Verified in FORETRACE_TEST_DATA"]
fn every_verified_instance_has_an_image_a_runner_and_ids_of_that_runners_forms() {
    let data = std::env::var("FORETRACE_TEST_DATA").expect("FORETRACE_TEST_DATA is set by .ci/setup");
    let plan = plan(&Desk::new(), &format!("{data}/swebench/verified.parquet"), &[]);
    let totals = &plan["totals"];
    assert_eq!(json!([totals["instances"], totals["tests"], plan["broken"]]), json!([500, 1516, []]));
    assert_eq!(totals["runners"], json!({"django": 231, "pytest": 194, "sympy": 75}));
    for instance in plan["instances"].as_array().unwrap() {
        let number = instance["instance_id"].as_str().unwrap().rsplit('-').next().unwrap();
        assert!(instance["image"].as_str().unwrap().contains(number), "{instance}");
        let forms: &[&str] = match instance["runner"].as_str().unwrap() {
            "django" => &["method", "dotted_method", "docstring"],
            "sympy" => &["bare"],
            _ => &["node", "cut_node"],
        };
        for test in instance["tests"].as_array().unwrap() {
            assert!(forms.contains(&test["form"].as_str().unwrap()), "{test}");
        }
    }
}

#[test]
fn harness_reports_add_up_and_slice_the_scores() {
    let desk = Desk::new();
    let items = desk.build_ledger("suite", 4);
    let answers: String = items.iter().map(|item| format!("{}\n", json!({"id": item["id"], "response": ""}))).collect();
    desk.write(&[
        ("answers.jsonl", &answers),
        ("one.json", r#"{"i-1": {"resolved": true}}"#),
        ("two.json", r#"{"i-2": {"resolved": false}}"#),
        ("results.json", r#"{"resolved": ["i-2", "i-3"], "no_logs": []}"#),
        ("foreign.json", r#"{"resolved": ["x-1"]}"#),
    ]);
    let import = |files: &[&str]| desk.run(&[&["import", "suite", "--model", "m", "--resolved"], files].concat());
    import(&["one.json"]).assert_refused(2, "no item of this suite belongs to an instance");

    let as_instances = "UPDATE items SET json = json_set(json, '$.meta.instance_id', 'i-' || rowid)";
    let count = rusqlite::Connection::open(desk.path("suite/suite.sqlite")).unwrap().execute(as_instances, []).unwrap();
    assert_eq!(count, 4);
    import(&["foreign.json"]).assert_refused(1, "names none of this suite's instances");
    import(&["two.json", "answers.jsonl"]).assert_refused(2, "cannot read answers.jsonl as a harness report");
    let said = import(&["one.json"]).stderr;
    assert!(said.contains("no model named m") && said.contains("1 resolved, 0 unresolved, 3 not reported"), "{said}");
    desk.ok(&["import", "suite", "answers.jsonl", "--model", "m"]);
    assert_eq!(import(&["two.json"]).stderr, "Instances of m: 1 resolved, 1 unresolved, 2 not reported\n");
    assert!(import(&["results.json"]).stderr.contains("count as unresolved: 2"));

    let scores = desk.ok(&["score", "suite", "--json"]).json_lines().remove(0);
    let rows = scores["rows"].as_array().unwrap().iter().filter(|row| row["metric"] == "unreadable_rate");
    let slices: Vec<_> = rows.filter(|row| row["slice"].is_string()).map(|row| [&row["slice"], &row["n"]]).collect();
    assert_eq!(json!(slices), json!([["resolved", 2], ["unresolved", 2], ["resolved_minus_unresolved", 4]]));
    desk.ok(&["import", "suite", "--model", "baseline/static", "--resolved", "results.json"]);
    assert!(desk.ok(&["score", "suite"]).stdout.contains("baseline/static is a control"));
}
