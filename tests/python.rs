//! Runs the tests of the Python package, which are in `python/tests`, against this build of the command.

use std::process::Command;

use crate::common::{Output, pythons, tools_python};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PLAIN: [&str; 2] = ["test_suite", "test_rewards"];

#[track_caller]
fn pass(python: &str, modules: &[&str]) {
    let mut command = Command::new(python);
    command.args(["-m", "unittest"]).args(modules).current_dir(format!("{ROOT}/python/tests"));
    command.env("PYTHONPATH", format!("{ROOT}/python")).env("PYTHONDONTWRITEBYTECODE", "1");
    let run = Output::of(command.env("FORETRACE_BINARY", env!("CARGO_BIN_EXE_foretrace")));
    assert!(run.code == 0 && !run.stderr.contains("Ran 0 tests"), "{python}\n{}{}", run.stdout, run.stderr);
}

#[test]
fn the_package_gives_items_rewards_and_scores() {
    pass("python3", &PLAIN);
}

#[test]
#[ignore = "needs several Pythons"]
fn it_does_so_on_the_oldest_python_that_it_supports() {
    let pythons = pythons();
    pass(pythons.iter().find(|python| python.contains("3.9")).expect("one of them is 3.9"), &PLAIN);
}

#[test]
#[ignore = "needs Inspect and datasets"]
fn it_gives_datasets_and_an_inspect_task() {
    pass(&tools_python(), &["test_datasets", "test_inspect"]);
}

#[test]
#[ignore = "needs verifiers"]
fn it_gives_a_verifiers_taskset() {
    let python = std::env::var("FORETRACE_TEST_VERIFIERS_PYTHON").expect("it is set by .ci/setup");
    pass(&python, &["test_verifiers"]);
}
