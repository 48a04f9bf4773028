//! Shards, `merge` and Slurm.

use std::process::Command;

use crate::common::{Desk, Output, project};
use serde_json::{Value, json};

const UNITTEST: [&str; 4] = ["--python", "python3", "--runner", "unittest"];

fn build<'a>(source: &'a str, out: &'a str, options: &[&'a str]) -> Vec<&'a str> {
    [&["build", source, "--out", out], &UNITTEST[..], options].concat()
}

/// The items in their order, and the exclusions, without what is timed.
fn untimed(desk: &Desk, suite: &str) -> (Vec<Value>, String) {
    let speed = regex::Regex::new(r"takes about \d+ ns").unwrap();
    let untimed = |item: Value| {
        let prompt = speed.replace(item["messages"][0]["content"].as_str().unwrap(), "");
        let truth = ["answer", "outcome", "exception_type", "failure_line"].map(|label| &item["truth"][label]);
        json!([item["id"], item["group"], item["meta"], item["machine"]["processor"].as_str().unwrap(), truth, prompt])
    };
    let exclusions = desk.ok(&["export", suite, "--format", "exclusions"]).stdout;
    (desk.items(suite).into_iter().map(untimed).collect(), exclusions)
}

/// Tests that share their code, so that groups are joined and answers repeat from one shard to the next.
fn write_project(desk: &Desk) {
    let code = "def total(prices, rate):\n    net = 0\n    for price in prices:\n        if price > 2:\n            \
                net += price\n    return net * rate\n";
    desk.write(&[("shop/shop.py", code)]);
    for n in 3..8 {
        let test = format!(
            "import unittest, shop\nclass T(unittest.TestCase):\n    def test_{n}(self):\n        \
             self.assertEqual(shop.total([1, {n}, 4], 2), {})\n",
            2 * (n + 4)
        );
        desk.write(&[(&format!("shop/test_{n}.py"), &test)]);
    }
    desk.write(&[("shop/test_broken.py", "import missing\n")]);
}

fn merged_shards_equal_one_build(options: &[&str], least_items: usize) -> Desk {
    let desk = Desk::new();
    write_project(&desk);
    desk.ok(&build("shop", "whole", options));
    for (out, shard) in [("a", "1/2"), ("b", "2/2")] {
        desk.ok(&build("shop", out, &[options, &["--shard", shard]].concat()));
    }
    desk.ok(&["merge", "b", "a", "--out", "merged"]);
    let whole = untimed(&desk, "whole");
    assert!(whole.0.len() >= least_items && whole.1.lines().count() > 0, "{whole:?}");
    assert_eq!(untimed(&desk, "merged"), whole);
    desk
}

#[test]
fn merge_applies_the_limit_as_one_build_does() {
    let desk = merged_shards_equal_one_build(&["--kind", "test", "--limit", "7"], 6);
    assert!(desk.items("a").len() + desk.items("b").len() > 7);
}

#[test]
fn merged_shards_share_the_limit_between_workloads_and_tests_as_one_build_does() {
    let loads = tempfile::NamedTempFile::new().unwrap();
    let workload = |n| format!("def workload_{n}():\n    shop.total(range({n}00_000), 2)\n");
    std::fs::write(&loads, format!("import shop\n{}", [1, 2, 3].map(workload).concat())).unwrap();
    let options = ["--workload", loads.path().to_str().unwrap(), "--kind", "test", "--limit", "4"];
    let kinds = merged_shards_equal_one_build(&options, 4).items("merged").into_iter().map(|item| item["kind"].clone());
    assert_eq!(Vec::from_iter(kinds), ["workload", "workload", "resources", "resources"]);
}

#[test]
fn merged_runtime_questions_are_those_of_one_build_and_shards_that_do_not_fit_are_refused() {
    let options = ["--task", "runtime", "--kind", "path", "--kind", "line-counts"];
    let desk = merged_shards_equal_one_build(&options, 2);
    assert!(desk.items("a").len() + desk.items("b").len() > desk.items("whole").len(), "no answer repeats");
    desk.run(&["merge", "a", "a", "--out", "none"]).assert_refused(1, "did not run to their end: 2/2");
    desk.run(&["merge", "a", "whole", "--out", "none"]).assert_refused(2, "not shards of one build");
    desk.run(&["merge", "a", "b", "--out", "./a"]).assert_refused(2, "which is being merged");
    desk.write(&[("shop/other.py", "")]);
    desk.ok(&build("shop", "b", &[&options[..], &["--shard", "2/2"]].concat()));
    desk.run(&["merge", "a", "b", "--out", "none"]).assert_refused(2, "not shards of one build");
    assert!(!desk.path("none").exists());
}

#[test]
fn whole_suites_merge_with_their_answers_and_unlike_machines_are_named() {
    let desk = Desk::new();
    write_project(&desk);
    desk.ok(&build("shop", "shop.suite", &["--kind", "test", "--limit", "2"]));
    let ledger = desk.build_ledger("ledger.suite", 2);
    desk.write(&[("answers", &json!({"id": ledger[0]["id"], "response": "{\"outcome\": \"passed\"}"}).to_string())]);
    desk.ok(&["import", "ledger.suite", "answers", "--model", "m"]);
    let db = rusqlite::Connection::open(desk.path("shop.suite/suite.sqlite")).unwrap();
    db.execute("UPDATE items SET machine = json_set(machine, '$.processor', 'Abacus')", []).unwrap();
    let merged = desk.ok(&["merge", "shop.suite", "ledger.suite", "ledger.suite", "--out", "both"]);
    assert_eq!(desk.items("both"), [desk.items("shop.suite"), ledger].concat());
    assert!(desk.ok(&["score", "both"]).stdout.contains("m is scored on 1 of 4 items"));
    desk.ok(&["report", "both"]);
    for text in [merged.stderr, std::fs::read_to_string(desk.path("both/report.html")).unwrap()] {
        assert!(text.contains("unlike machines") && text.contains("2 items on Abacus"));
    }
    assert!(!desk.ok(&["score", "ledger.suite"]).stdout.contains("unlike"));
}

#[test]
fn shards_that_stopped_too_soon_say_how_far_to_go() {
    let desk = Desk::new();
    write_project(&desk);
    let options = ["--task", "runtime", "--kind", "path", "--rung", "..3", "--limit", "9", "--shard", "1/1"];
    desk.ok(&build("shop", "a", &options));
    let db = rusqlite::Connection::open(desk.path("a/suite.sqlite")).unwrap();
    db.execute("DELETE FROM offers WHERE place > 1", []).unwrap();
    desk.run(&["merge", "a", "--out", "merged"]).assert_refused(1, "--shard-reach 5");
    desk.ok(&build("shop", "a", &[&options[..], &["--shard-reach", "5"]].concat()));
    desk.ok(&["merge", "a", "--out", "merged"]);
}

#[test]
fn without_slurm_the_other_way_is_named() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("bin")).unwrap();
    let python = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap().stdout;
    let (source, python) = (project("ledger"), String::from_utf8(python).unwrap());
    let mut command = desk.command(&["build", &source, "--python", python.trim(), "--out", "suite", "--slurm", "2"]);
    Output::of(command.env("PATH", desk.path("bin"))).assert_refused(2, "--shard and `foretrace merge`");
}

#[test]
#[ignore = "needs Slurm, and root to start it"]
fn on_slurm_four_shards_of_which_one_is_killed_give_the_items_of_one_build() {
    const SCRIPT: &str = r#""$@" &
        until [ -s "$SUITE/shards/1/suite.sqlite" ] || ! kill -0 $!; do sleep 0.02; done
        # Slurm kills one process after another, and the shard must not fail by itself in between.
        pkill -STOP -f '[-]-slurm-task 1 ' || exit 1
        scancel --signal=KILL --full "$(squeue --noheader --array --format=%i | grep '_1$')"
        touch gate/open
        wait $!"#;
    let (desk, suite) = (Desk::new(), "it's 100%a");
    write_project(&desk);
    // No shard can end before the first has been killed.
    let waits =
        format!("import os, time\nwhile not os.path.exists({:?}):\n    time.sleep(0.05)\n", desk.path("gate/open"));
    desk.write(&[("shop/test_waits.py", &waits), ("gate/closed", "")]);
    let options = ["--kind", "test", "--limit", "9", "--read", "gate"];
    let foretrace = desk.command(&build("shop", suite, &[&options[..], &["--slurm", "4"]].concat()));
    let mut cluster = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/one-node-slurm"));
    cluster.args(["timeout", "300", "sh", "-c", SCRIPT, "sh"]).arg(foretrace.get_program()).args(foretrace.get_args());
    cluster.current_dir(desk.path("")).env("SUITE", suite).env("FORETRACE_CACHE", desk.path("cache"));
    let output = Output::of(&mut cluster);
    assert!(output.code == 0 && output.stderr.contains("shard 1 was stopped, and is submitted"), "{}", output.stderr);
    desk.ok(&build("shop", "whole", &options));
    assert_eq!(untimed(&desk, suite), untimed(&desk, "whole"));
}
