//! Real instances of SWE-bench Verified end as they do under their projects' own runners.

use crate::common::Desk;
use serde_json::Value;

/// One for each runner. Django's runs on Python 3.6 and is named by its docstring; pytest is its own subject.
const INSTANCES: [&str; 3] = ["django__django-11141", "sympy__sympy-16766", "pytest-dev__pytest-5262"];

#[test]
#[ignore = "needs the SWE-bench data, a package index, and Python 3.6 and 3.9"]
fn an_instance_of_each_runner_agrees_with_the_runner_itself() {
    let data = std::env::var("FORETRACE_TEST_DATA").expect("FORETRACE_TEST_DATA is set by .ci/setup");
    let file = |name: &str| format!("{data}/swebench/{name}.jsonl");
    let (desk, instances, recipes) = (Desk::new(), file("instances"), file("environments"));
    let build = ["build", &instances, "--environments", &recipes, "--out", "suite", "--jobs", "2"];
    desk.ok(&[&build[..], INSTANCES.map(|id| ["--instance", id]).as_flattened()].concat());
    let items = desk.items("suite");

    let expected = std::fs::read_to_string(file("expected")).unwrap();
    let expected = expected.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut checked = 0;
    for instance in expected.filter(|row| INSTANCES.iter().any(|id| row["instance_id"] == *id)) {
        for (test, side) in instance["tests"].as_array().unwrap().iter().flat_map(|t| [(t, "before"), (t, "after")]) {
            let is_it = |item: &&Value| item["meta"]["listed_as"] == test["id"] && item["meta"]["side"] == side;
            let truth = &items.iter().find(is_it).unwrap_or_else(|| panic!("no item for {test}"))["truth"];
            assert_eq!(truth["outcome"] == "passed", test[side] == "passes", "{test} {side}");
            assert_eq!(truth["exception_type"], test[format!("exception_{side}")], "{test} {side}");
            for ranking in ["hot_methods_time", "hot_lines_time", "hot_methods_alloc", "hot_lines_alloc"] {
                let names = truth[ranking].to_string();
                assert!(names.contains("name") && !names.contains("runtests"), "{test} {side} {ranking}: {names}");
            }
            checked += 1;
        }
    }
    assert!(checked == items.len() && checked >= 2 * INSTANCES.len());
}
