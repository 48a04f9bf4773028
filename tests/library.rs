//! The library's example, as a program of a user's own, and the log that the command keeps.

use std::path::Path;
use std::process::Command;

use crate::common::{Desk, Output};

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots/programs.jsonl");

#[test]
fn the_example_builds_scores_judges_and_exports_without_the_command() {
    // `cargo test` builds the examples beside the command.
    let example = Path::new(env!("CARGO_BIN_EXE_foretrace")).with_file_name("examples").join("evaluate");
    let desk = Desk::new();
    let output = Output::of(
        Command::new(example).arg(PROGRAMS).arg(desk.path("suite")).env("FORETRACE_CACHE", desk.path("cache")),
    );
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
    for words in ["built 4 output items", "\"reward\":0.0", "exported 4 chats"] {
        assert!(output.stdout.contains(words), "{}", output.stdout);
    }
    assert_eq!(desk.items("suite").len(), 4);
}

#[test]
fn a_build_logs_its_steps_in_the_suite_and_shows_them_only_when_asked() {
    let desk = Desk::new();
    let log = || std::fs::read_to_string(desk.path("suite/foretrace.log")).unwrap();
    let quiet = desk.ok(&["build", PROGRAMS, "--out", "suite"]);
    assert!(log().contains("built task=\"output\" items=5 took=") && !quiet.stderr.contains("took="), "{}", log());
    let verbose = desk.ok(&["-v", "build", PROGRAMS, "--out", "suite"]);
    assert!(verbose.stderr.contains("built task=\"output\""), "{}", verbose.stderr);
    assert_eq!(log().matches("==== foretrace").count(), 2);
}

#[test]
fn a_kind_or_a_flag_of_another_task_is_refused_before_anything_is_fetched() {
    let refused = |more: &[&str], words| {
        Desk::new().run(&[&["build", "pypi:absent==1", "--out", "suite"], more].concat()).assert_refused(2, words);
    };
    refused(&["--kind", "call-count"], "--kind needs --task runtime");
    refused(&["--kind", "call-cont"], "no task has the --kind `call-cont`");
    refused(&["--task", "trace", "--variants", "1"], "--variants needs --task runtime");
    refused(&["--task", "repair"], "the repair task is about single programs");
}
