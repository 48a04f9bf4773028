//! Bugs that come with their fixes: a dataset's instances by their recipes, and a repository's commits.

use std::process::Command;

use crate::common::Desk;
use serde_json::{Value, json};

const BUGGY: &str = "LIMIT = 1\n\n\ndef total(prices):\n    return sum(prices[1:])\n";
const FIXED: &str = "LIMIT = 1\n\n\ndef total(prices):\n    return sum(prices)\n";
const OLD_TESTS: &str = "import time\nimport unittest\n\nimport shop\n\n\nclass Shop(unittest.TestCase):
    def test_empty(self):\n        self.assertEqual(shop.total([]), 0)\n";
const NEW_TESTS: &str = "
    def test_total(self):\n        \"\"\"Adds all prices.\"\"\"\n        self.assertEqual(shop.total([1, 2]), 3)
        time.sleep(0.002)\n
    def test_never(self):\n        shop.missing()\n";

/// A repository whose second commit fixes a function, and whose third adds one that a new test file imports.
struct Shop {
    desk: Desk,
}

impl Shop {
    fn new() -> Self {
        let shop = Self { desk: Desk::new() };
        shop.desk.write(&[
            ("shop/shop.py", BUGGY),
            ("shop/tests/__init__.py", ""),
            ("shop/tests/test_a.py", OLD_TESTS),
        ]);
        shop.git(&["init", "-q"]);
        shop.commit("2020-01-01", &[]);
        shop.commit(
            "2021-01-01",
            &[("shop/shop.py", FIXED), ("shop/tests/test_a.py", &[OLD_TESTS, NEW_TESTS].concat())],
        );
        let test = "import unittest\n\nfrom tax import due\n\n\nclass Tax(unittest.TestCase):
    def test_due(self):\n        self.assertEqual(due(10), 2)\n";
        shop.commit(
            "2022-01-01",
            &[("shop/tax.py", "def due(net):\n    return net // 5\n"), ("shop/tests/test_b.py", test)],
        );
        shop
    }

    fn git(&self, args: &[&str]) -> String {
        self.git_on("2020-01-01", args)
    }

    fn git_on(&self, day: &str, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]).args(args);
        git.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, format!("{day}T12:00:00Z"))));
        let output = git.current_dir(self.desk.path("shop")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn commit(&self, day: &str, files: &[(&str, &str)]) {
        self.desk.write(files);
        self.git(&["add", "."]);
        self.git_on(day, &["commit", "-q", "-m", day]);
    }

    /// The second commit as an instance.
    fn instance(&self, id: &str, fail_to_pass: &[&str]) -> Value {
        json!({
            "instance_id": id,
            "base_commit": self.git(&["rev-parse", "HEAD~2"]).trim(),
            "patch": self.git(&["diff", "HEAD~2", "HEAD~1", "--", "shop.py"]),
            "test_patch": self.git(&["diff", "HEAD~2", "HEAD~1", "--", "tests"]),
            "FAIL_TO_PASS": fail_to_pass,
            "PASS_TO_PASS": ["test_empty (tests.test_a.Shop)"],
        })
    }

    /// Writes the instances, and a recipe for each.
    fn publish(&self, instances: &[Value]) {
        let version =
            Command::new("python3").args(["-c", "import sys; print(*sys.version_info[:2], sep='.')"]).output();
        let version = String::from_utf8(version.unwrap().stdout).unwrap();
        let recipe = |instance: &Value| {
            let id = &instance["instance_id"];
            json!({"instance_id": id, "git": "shop", "python": version.trim(), "requirements": [], "runner": "unittest"})
        };
        let lines = |rows: Vec<Value>| rows.iter().map(|row| format!("{row}\n")).collect::<String>();
        let recipes = lines(instances.iter().map(recipe).collect());
        self.desk.write(&[("set.jsonl", &lines(instances.to_vec())), ("recipes.jsonl", &recipes)]);
    }

    fn build(&self, options: &[&str]) -> (String, Vec<Value>) {
        let build = ["build", "set.jsonl", "--environments", "recipes.jsonl", "--out", "suite"];
        (self.desk.ok(&[&build[..], options].concat()).stderr, self.desk.items("suite"))
    }
}

/// Each item's test, side, outcome and exception, sorted.
fn outcomes(items: &[Value]) -> Vec<String> {
    let outcome = |item: &Value| {
        let (meta, truth) = (&item["meta"], &item["truth"]);
        let words = [&meta["test"], &meta["side"], &truth["outcome"], &truth["exception_type"]];
        words.iter().filter_map(|word| word.as_str()?.rsplit("::").next()).collect::<Vec<_>>().join(" ")
    };
    let mut outcomes: Vec<String> = items.iter().map(outcome).collect();
    outcomes.sort();
    outcomes
}

#[test]
fn a_test_that_needs_what_its_environment_lacks_is_excluded_for_that() {
    let shop = Shop::new();
    let tests = "
    def test_module(self):\n        import absent\n
    def test_server(self):\n        import socket\n        idle = socket.socket(socket.AF_UNIX)\n        idle.bind('idle')
        socket.socket(socket.AF_UNIX).connect('idle')\n";
    shop.desk.write(&[("shop/tests/test_a.py", &[OLD_TESTS, NEW_TESTS, tests].concat())]);
    let mut instance = shop.instance("a__shop-1", &["test_module", "test_server", "test_total"]);
    instance["test_patch"] = shop.git(&["diff", "HEAD~2", "--", "tests/test_a.py"]).into();
    shop.publish(&[instance]);
    let (said, _) = shop.build(&[]);
    assert!(said.contains("needs the network or a server") && said.contains("needs a module"), "{said}");
    assert!(!said.contains("disagrees"), "{said}");
}

#[test]
fn an_instance_gives_what_happened_and_says_where_the_dataset_is_wrong() {
    let shop = Shop::new();
    let ids = [
        "Adds all prices.",
        "test_empty (tests.test_a.Shop.test_empty)",
        "test_never",
        "test_gone (tests.test_a.Shop)",
    ];
    let mut stale = shop.instance("a__shop-2", &["test_total"]);
    stale["patch"] = stale["patch"].as_str().unwrap().replace("prices[1:]", "prices[2:]").into();
    shop.publish(&[shop.instance("a__shop-1", &ids), stale, json!({"instance_id": "a__shop-3"})]);

    let (said, items) = shop.build(&[]);
    let both_pass = ["test_empty after passed", "test_empty before passed"];
    assert_eq!(
        outcomes(&items),
        [both_pass, ["test_total after passed", "test_total before failed AssertionError"]].concat()
    );
    for item in &items {
        let (meta, prompt) = (&item["meta"], item["messages"][0]["content"].as_str().unwrap());
        assert_eq!([&item["group"], &meta["instance_id"]], ["a__shop-1"; 2]);
        assert_eq!(meta["disagreement"].is_string(), meta["listed_as"] == ids[1]);
        assert_eq!(prompt.contains("sum(prices[1:])"), meta["side"] == "before");
        assert!(item["truth"]["wall_ms"].is_number() && item["truth"]["peak_bytes"].is_number());
    }
    assert!(said.contains("test_empty is listed in FAIL_TO_PASS, but passes before the fix"), "{said}");
    let exclusions = shop.desk.ok(&["export", "suite", "--format", "exclusions"]).json_lines();
    let mut reasons: Vec<&str> = exclusions.iter().map(|exclusion| exclusion["reason"].as_str().unwrap()).collect();
    reasons.sort();
    let disagreements =
        ["disagrees with the dataset: there is no such test", "fails after the fix in this environment"];
    assert_eq!(reasons, [disagreements, ["its patch does not apply", "its row is broken"]].concat());
    assert_eq!(shop.build(&[]).1, items, "building again measured again");

    let measure = ["measure", "set.jsonl", "--environments", "recipes.jsonl", "--test", "test_never", "--json"];
    let lines = shop.desk.ok(&measure).json_lines();
    let sides: Vec<_> = lines.iter().map(|line| json!([line["side"], line["exception_type"]])).collect();
    assert_eq!(sides, [json!(["before", "AttributeError"]), json!(["after", "AttributeError"])]);
}

#[test]
fn the_preset_drops_short_runs_and_a_limit_is_shared_among_instances() {
    let shop = Shop::new();
    shop.publish(&["a__shop-1", "b__shop-1"].map(|id| shop.instance(id, &["test_total"])));
    let (_, items) = shop.build(&["--pass-to-pass", "1"]);
    assert_eq!(items.len(), 8);

    assert_eq!(shop.build(&["--limit", "3"]).1.len(), 2);
    let (_, items) = shop.build(&["--pass-to-pass", "1", "--limit", "4"]);
    assert_eq!(outcomes(&items).iter().filter(|outcome| outcome.starts_with("test_total")).count(), 2);
    let build = ["build", "set.jsonl", "--environments", "recipes.jsonl", "--out", "suite"];
    shop.desk.run(&[&build[..], &["--test", "tests/test_typo.py"]].concat()).assert_refused(2, "test_typo.py");
    assert_eq!(shop.desk.items("suite"), items);

    // Only the fixed side gets as far as the sleep.
    let (said, items) = shop.build(&["--preset", "paper"]);
    let published = items[0]["messages"][0]["content"].as_str().unwrap();
    assert!(published.find("</file>") < published.find("Only the test's own call"), "{published}");
    assert_eq!(outcomes(&items), ["test_total after passed"; 2]);
    assert!(said.contains("only 2 of the 435 items"), "{said}");
}

#[test]
fn history_gives_the_tests_that_each_commit_fixes() {
    let desk = Shop::new().desk;
    let build = ["build", "shop", "--bugs", "history", "--python", "python3", "--runner", "unittest", "--out", "suite"];
    desk.ok(&build);
    let items = desk.items("suite");
    let at_import = ["test_due after passed", "test_due before error ModuleNotFoundError"];
    assert_eq!(
        outcomes(&items),
        [at_import, ["test_total after passed", "test_total before failed AssertionError"]].concat()
    );
    for item in items.iter().filter(|item| item["meta"]["test"] == "tests/test_b.py::Tax::test_due") {
        let is_fixed = item["meta"]["side"] == "after";
        assert_eq!(item["truth"]["wall_ms"].is_number(), is_fixed);
        assert_eq!(item["messages"][0]["content"].as_str().unwrap().contains("<file path=\"tax.py\""), is_fixed);
    }
    desk.ok(&["report", "suite"]);

    desk.ok(&[&build[..], &["--since", "2021-06-01"]].concat());
    assert_eq!(outcomes(&desk.items("suite")), at_import);
}

#[test]
fn a_fix_that_lies_in_a_data_file_gives_no_item() {
    let shop = Shop::new();
    let code = |version: u8| format!("VERSION = {version}\nRATE = int(open('rate.txt').read())\n");
    shop.commit("2023-01-01", &[("shop/rate.py", &code(1)), ("shop/rate.txt", "1")]);
    let test =
        "import unittest, rate\nclass Rate(unittest.TestCase):\n    def test(self):\n        assert rate.RATE == 2\n";
    shop.commit("2024-01-01", &[("shop/rate.py", &code(2)), ("shop/rate.txt", "2"), ("shop/tests/test_c.py", test)]);
    let build =
        ["build", "shop", "--bugs", "history", "--python", "python3", "--out", "suite", "--since", "2023-06-01"];
    shop.desk
        .run(&[&build[..], &["--runner", "unittest"]].concat())
        .assert_refused(1, "not in the code that a prompt shows");
}

#[test]
fn a_flag_for_another_kind_of_source_is_refused() {
    let shop = Shop::new();
    shop.publish(&[shop.instance("a__shop-1", &["test_total"])]);
    for (source, flags) in [
        ("shop", &["--since", "2021-01-01"][..]),
        ("shop", &["--environments", "recipes.jsonl"]),
        ("shop", &["--preset", "paper"]),
        ("shop", &["--dry-run"]),
        ("set.jsonl", &["--python", "python3", "--environments", "recipes.jsonl"]),
        ("set.jsonl", &["--bugs", "history", "--environments", "recipes.jsonl"]),
    ] {
        shop.desk.run(&[&["build", source, "--out", "suite"], flags].concat()).assert_refused(2, flags[0]);
    }
}

#[test]
fn a_row_with_a_workload_gives_an_item_on_each_side_of_its_patch() {
    let shop = Shop::new();
    let script = "import timeit\nimport shop\ndef setup():\n    global PRICES\n    PRICES = [1] * 1_000_000\n\
        def workload():\n    shop.total(PRICES)\nprint(timeit.repeat(workload, setup=setup, number=99999))\n";
    let mut row = shop.instance("a__shop-1", &[]);
    row["workload"] = script.into();
    row.as_object_mut().unwrap().retain(|field, _| !["FAIL_TO_PASS", "test_patch"].contains(&field.as_str()));
    shop.publish(&[row]);
    let (said, items) = shop.build(&[]);
    // Only the code before the patch copies the list.
    let found = items.iter().map(|item| {
        json!([item["kind"], item["meta"]["side"], item["truth"]["peak_bytes"].as_u64() > Some(7_000_000)])
    });
    assert_eq!(Value::from_iter(found), json!([["workload", "before", true], ["workload", "after", false]]), "{said}");
}
