//! Many sources in one suite, a project's own options, and projects that need no flags.

use std::collections::BTreeMap;

use crate::common::Desk;

/// A project whose tests each give one item of the trace task.
fn project(desk: &Desk, folder: &str, tests: usize) {
    let step = folder.len() + folder.bytes().map(usize::from).sum::<usize>();
    let code = format!(
        "def total(n):\n    found = 0\n    for i in range(n):\n        found += i + {step}\n    return found\n"
    );
    let test = |n| format!("    def test_{n}(self):\n        self.assertGreater(total({}), 0)\n", n + 2);
    let tests = String::from_iter((0..tests).map(test));
    let tests = format!("import unittest\nfrom sums import total\nclass Sums(unittest.TestCase):\n{tests}");
    desk.write(&[(&format!("{folder}/sums.py"), &code), (&format!("{folder}/test_sums.py"), &tests)]);
}

/// The items and the cause in each line of the table.
fn table(stderr: &str) -> BTreeMap<&str, (usize, String)> {
    let lines = stderr.lines().skip_while(|line| !line.ends_with("Cause")).skip(1);
    let rows = lines.map_while(|line| {
        let words = Vec::from_iter(line.split_whitespace());
        Some((*words.first()?, (words.get(1)?.parse().ok()?, words.get(3..)?.join(" "))))
    });
    rows.collect()
}

const SHARED: &str = "python = 'python3'\nrunner = 'unittest'\ntask = 'trace'\n";

#[test]
fn sources_share_the_limit_and_one_that_fails_costs_only_itself() {
    let desk = Desk::new();
    [("all/one/app", 6), ("all/small", 1), ("all/two/app", 6)]
        .iter()
        .for_each(|(name, tests)| project(&desk, name, *tests));
    let listed = "[[source]]\nsource = 'one/app'\nlicense = 'MIT'\n\n[[source]]\nsource = 'broken'\n[[source]]\nsource = 'small'\n\
                  [[source]]\nsource = 'absent'\n[[source]]\nsource = 'two/app'\nenv = ['A=1']\n";
    let untidy = format!("\u{feff}{SHARED}{listed}").replace('\n', "\r\n");
    desk.write(&[("all/corpus.toml", &untidy), ("all/broken/test_it.py", "import not_installed")]);
    let command = ["eval", "--sources", "all/corpus.toml", "--limit", "9", "--json"];
    let first = desk.ok(&command);
    let rows = table(&first.stderr);
    assert_eq!(
        ["one/app", "broken", "small", "absent", "two/app"].map(|name| rows[name].0),
        [4, 0, 1, 0, 4],
        "{}",
        first.stderr
    );
    assert_eq!([&rows["one/app"].1, &rows["small"].1], ["", "it has no more to give"]);
    assert!(
        rows["absent"].1.starts_with("there is no folder")
            && first.stderr.contains("--setup 'pip install not-installed'")
    );

    let scores = &first.json_lines()[0];
    assert_eq!(scores["tasks"][0]["repositories"], 3);
    let size =
        |slice: &str| scores["rows"].as_array().unwrap().iter().find(|row| row["slice"] == slice).unwrap()["n"].clone();
    assert_eq!(["repository:app (1)", "repository:app (2)", "repository:small"].map(size), [4, 4, 1]);
    let compare = |more: &[&str]| {
        let command = ["compare", "corpus.suite", "baseline/constant", "baseline/oracle", "--json"];
        let row = desk.ok(&[&command, more].concat()).json_lines()[0]["rows"][0].clone();
        (row["n"].as_u64().unwrap(), row["groups"].as_u64().unwrap(), row["over_repositories"] == true)
    };
    assert_eq!([compare(&[]), compare(&["--repo", "all/two/app"])], [(9, 3, true), (4, 4, false)]);
    let unknown = desk.run(&["compare", "corpus.suite", "baseline/constant", "baseline/oracle", "--repo", "other"]);
    unknown.assert_refused(2, "`app (1)`, `app (2)`, `small`");
    let db = rusqlite::Connection::open(desk.path("corpus.suite/suite.sqlite")).unwrap();
    let license = db.query_row("SELECT json ->> 'license' FROM builds WHERE source LIKE '%one/app'", [], |row| {
        row.get::<_, String>(0)
    });
    assert_eq!(license.unwrap(), "MIT");

    // The source that was missing now gets its share back from the others.
    project(&desk, "all/absent", 6);
    let again = desk.ok(&[&command[..], &["--cache-limit", "0MB"]].concat());
    let rows = table(&again.stderr);
    assert_eq!(["one/app", "small", "absent", "two/app"].map(|name| rows[name].0), [3, 1, 3, 2], "{}", again.stderr);
    let cache = desk.ok(&["cache", "--json"]).json_lines().remove(0);
    assert!(cache["kinds"].as_array().unwrap().iter().all(|kind| kind["entries"] == 0), "{cache}");
}

#[test]
fn shards_divide_the_sources_and_merge_wants_them_all() {
    let desk = Desk::new();
    ["a", "b"].iter().for_each(|name| project(&desk, name, 3));
    desk.write(&[("corpus.toml", &format!("{SHARED}[[source]]\nsource = 'a'\n[[source]]\nsource = 'b'"))]);
    for (shard, out, name) in [("1/2", "one", "a"), ("2/2", "two", "b")] {
        let built = desk.ok(&["build", "--sources", "corpus.toml", "--limit", "3", "--shard", shard, "--out", out]);
        assert_eq!(Vec::from_iter(table(&built.stderr).into_keys()), [name]);
    }
    desk.run(&["merge", "two", "--out", "all"]).assert_refused(1, "did not run to their end: 1/2");
    let merged = desk.ok(&["merge", "two", "one", "--out", "all"]);
    assert_eq!((["a", "b"].map(|name| table(&merged.stderr)[name].0), desk.items("all").len()), ([2, 1], 3));
}

#[test]
fn a_time_budget_leaves_a_suite_that_can_be_scored() {
    let desk = Desk::new();
    project(&desk, "slow", 400);
    let flags = ["--python", "python3", "--runner", "unittest", "--task", "trace"];
    let built = desk.ok(&[&["eval", "slow", "--time-budget", "0.01s"], &flags[..]].concat());
    assert!(built.stderr.contains("the time budget ran out at 5 items"), "{}", built.stderr);
}

#[test]
fn a_faulty_list_is_refused_before_anything_is_built() {
    let desk = Desk::new();
    for (text, words) in [
        ("", "does not list from 1"),
        ("[source]\nsource = 'a'", "where it needs [[source]]"),
        ("[[source]]\nsource = ", "corpus.toml, line 2"),
        ("[[source]]\nlimit = 3", "source 1 of corpus.toml has no `source`"),
        ("[[source]]\nsource = 'a'\ntimout = 3", "The nearest is `timeout`"),
        ("[[source]]\nsource = 'a'\nrunner = 'nose'", "invalid value 'nose' for '--runner"),
        ("[[source]]\nsource = 'a'\nseed = [1, 2]", "`seed` must be one value"),
        ("[[source]]\nsource = 'a'\n[[source]]\nsource = 'a'\ntest = 'x'", "repeats source 1"),
        ("limit = 1\n[[source]]\nsource = 'a'\n[[source]]\nsource = 'b'", "less than one item for each of the 2"),
    ] {
        desk.write(&[("corpus.toml", text)]).run(&["eval", "--sources", "corpus.toml"]).assert_refused(2, words);
    }
    assert!(!desk.path("corpus.suite").exists());
}

#[test]
fn a_project_keeps_its_own_options_but_cannot_open_the_sandbox() {
    let desk = Desk::new();
    project(&desk, "app", 3);
    let guard =
        format!("import os\nassert os.environ['OWN'] == '1' and not os.path.exists({:?})\n", desk.path("secret"));
    let tests = guard + &std::fs::read_to_string(desk.path("app/test_sums.py")).unwrap();
    let options = format!(
        "{SHARED}limit = 1\nenv = ['OWN=1']\nread = ['../secret']\nexclude = 'private.py'\n[models.'openai/m']\nprice = {{ input = 1, output = 2 }}"
    );
    desk.write(&[
        ("app/foretrace.toml", &options),
        ("app/test_sums.py", &tests),
        ("app/private.py", ""),
        ("secret", ""),
    ]);
    let built = desk.ok(&["build", "app", "--out", "suite", "--limit", "2", "--env", "OTHER=2"]);
    assert!(
        built.stderr.contains("Built 2 trace items") && built.stderr.contains("counts only if you pass it yourself")
    );
    let measured = desk.ok(&["measure", "app", "--json", "--test", "test_sums.py::Sums::test_0"]);
    assert_eq!(measured.json_lines()[0]["outcome"], "passed");
    desk.ok(&["ask", "suite", "--config", "app/foretrace.toml", "--model", "baseline/oracle"]);
}

#[test]
fn sources_with_the_same_code_give_different_items() {
    let desk = Desk::new();
    // The two names have the same letters, and so the same code.
    ["ab", "ba"].iter().for_each(|name| project(&desk, name, 5));
    desk.write(&[("corpus.toml", &format!("{SHARED}[[source]]\nsource = 'ab'\n[[source]]\nsource = 'ba'"))]);
    let built = desk.ok(&["build", "--sources", "corpus.toml", "--limit", "4", "--out", "suite"]);
    assert_eq!(["ab", "ba"].map(|name| table(&built.stderr)[name].0), [2, 2], "{}", built.stderr);
    assert!(desk.ok(&["export", "suite", "--format", "exclusions"]).stdout.contains("repeats an item of another"));
}

#[test]
fn doctests_stand_in_where_a_project_has_no_other_tests() {
    let desk = Desk::new();
    let code = "def double(n):\n    '''\n    >>> double(2)\n    4\n    >>> print(double('a'))\n    aa\n    >>> double(None)\n    \
                Traceback (most recent call last):\n    TypeError: no\n    '''\n    return n + n\n\n\
                def wrong():\n    '''\n    >>> wrong()\n    1\n    '''\n    return 2\n";
    desk.write(&[("app/twice.py", code), ("app/hidden.py", "'''\n>>> 1\n1\n'''")]);
    let measured =
        desk.ok(&["measure", "app", "--python", "python3", "--exclude", "hidden.py", "--json", "--test", "."]);
    let outcomes =
        measured.json_lines().into_iter().map(|line| format!("{} {}", line["test"], line["outcome"]).replace('"', ""));
    let file = "tests_from_docs/test_twice.py::Examples";
    assert_eq!(Vec::from_iter(outcomes), [format!("{file}::test_double passed"), format!("{file}::test_wrong failed")]);
}

/// The test checks only what a migration stored, so it catches a mutant only if the database is migrated again for it.
#[test]
#[ignore = "needs uv and a package index"]
fn a_django_application_needs_no_flags_and_a_mutant_reaches_its_migrations() {
    let desk = Desk::new();
    let manage = "import os, sys\nfrom django.core.management import execute_from_command_line\n\
                  os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'site_settings')\nexecute_from_command_line(sys.argv)";
    let settings = "import os\nSECRET_KEY = os.environ['SITE_SECRET_KEY']\nINSTALLED_APPS = ['shop']\n\
                    DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'real.db'}}";
    let migration = "import os\nfrom django.db import migrations\nfrom shop.rates import rate\n\
                     def fill(apps, editor):\n    editor.execute(f'CREATE TABLE rates AS SELECT {rate(2)}, {os.getpid()}')\n\
                     class Migration(migrations.Migration):\n    operations = [migrations.RunPython(fill)]";
    let test = "import os\nfrom django.db import connection\nfrom django.test import TestCase\nfrom .rates import rate\n\
                class Rates(TestCase):\n    def test_stored(self):\n        rate(1)\n        \
                stored, maker = connection.cursor().execute('SELECT * FROM rates').fetchone()\n        \
                self.assertNotIn(maker, [os.getpid(), os.getppid()])\n        self.assertEqual(stored, 7)";
    desk.write(&[
        ("site/requirements.txt", "Django==5.1.15"),
        ("site/manage.py", manage),
        ("site/site_settings.py", settings),
        ("site/shop/__init__.py", ""),
        ("site/shop/models.py", ""),
        ("site/shop/rates.py", "def rate(n):\n    return 3 * n + 1"),
        ("site/shop/migrations/__init__.py", ""),
        ("site/shop/migrations/0001_rates.py", migration),
        ("site/shop/tests.py", test),
    ]);
    desk.ok(&["build", "site", "--kind", "test", "--limit", "2", "--out", "suite"]);
    let outcomes = Vec::from_iter(desk.items("suite").into_iter().map(|item| item["truth"]["outcome"].clone()));
    assert_eq!(outcomes, ["passed", "failed"]);
}

#[test]
#[ignore = "needs FORETRACE_TEST_PYTHONS"]
fn packages_of_one_repository_may_each_have_a_package_of_tests() {
    let desk = Desk::new();
    for name in ["one", "two"] {
        let conftest = format!("import pytest\n@pytest.fixture\ndef {name}():\n    return 1");
        desk.write(&[
            (&format!("repo/libs/{name}/pyproject.toml"), &format!("[project]\nname = '{name}'")),
            (&format!("repo/libs/{name}/tests/__init__.py"), ""),
            (&format!("repo/libs/{name}/tests/conftest.py"), &conftest),
            (&format!("repo/libs/{name}/tests/test_it.py"), &format!("def test_it({name}):\n    assert {name}")),
        ]);
    }
    let measured = desk.ok(&["measure", "repo", "--python", &crate::common::pythons()[5], "--json", "--test", "."]);
    assert_eq!(Vec::from_iter(measured.json_lines().into_iter().map(|line| line["outcome"].clone())), ["passed"; 2]);
}
