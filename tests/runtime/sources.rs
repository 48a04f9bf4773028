//! Whatever runs of the project's source is recorded or refused, and whatever an answer depends on is in its prompt.

use serde_json::{Value, json};

use super::build::{build, prompt};
use crate::common::{Desk, Output, pythons};

const TALLY: &str = "import functools
def add(total, number):
    return total + number
def main():
    return add(add(add(0, 1), 3), 5)
def named(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    if hasattr(wrapper.__code__, 'replace'):
        wrapper.__code__ = wrapper.__code__.replace(co_name=function.__name__)
    return wrapper
@named
def double(number):
    return 2 * number
def both():
    assert not hasattr(both.__code__, 'replace') or double.__code__.co_name == 'double'
    return double(1) + double(2)
if __name__ == '__main__':
    main()
";
const LOADING: &str = "import os, runpy, unittest, tally
class T(unittest.TestCase):
    def setUp(self): tally.add(0, 9)
    def test_renamed(self): tally.both()
    def test_run_path(self): runpy.run_path(tally.__file__, run_name='__main__')
    def test_link(self):
        os.symlink(tally.__file__, 'other.py')
        runpy.run_path('other.py', run_name='__main__')
    def test_compiled(self): exec(compile(open(tally.__file__).read(), tally.__file__, 'exec'), {'__name__': '__main__'})
    def test_text(self): exec(open(tally.__file__).read(), {'__name__': '__main__'})
    def test_changed(self):
        exec(compile(open(tally.__file__).read().replace('+', '-'), tally.__file__, 'exec'), {'__name__': '__main__'})
    def test_beforehand(self): exec(CODE[0], {'__name__': '__main__'})
CODE = [tally.__loader__.get_code('tally')]
";

fn check_loading(python: &str) {
    let desk = Desk::new();
    desk.write(&[("p/tally.py", TALLY), ("p/test_tally.py", LOADING)]);
    let ask = |test: &str, function: &str, kind: &str| {
        let test = format!("test_tally.py::T::test_{test}");
        let running = ["query", "p", "--runner", "unittest", "--python", python, "--test", &test, "--kind", kind];
        Output::of(desk.command(&running).args(["--function", function]))
    };
    for test in ["run_path", "link", "compiled"] {
        let output = ask(test, "tally.add", "call-count");
        assert_eq!(output.stdout, "4\n", "{test} on {python}: {}", output.stderr);
    }
    assert_eq!(ask("renamed", "tally.named.wrapper", "call-count").stdout, "2\n");
    assert_eq!(ask("renamed", "tally.both", "call-order").stdout, "tally.named.wrapper\ntally.double\n".repeat(2));
    ask("text", "tally.add", "call-count").assert_refused(1, "read as text");
    ask("changed", "tally.add", "call-count").assert_refused(1, "changed as it is loaded");
    ask("beforehand", "tally.main", "call-count").assert_refused(1, "compiled beforehand");
    desk.write(&[("p/test_tally.py", &format!("{LOADING}KEPT = CODE[0]"))]);
    ask("beforehand", "tally.add", "call-count").assert_refused(1, "compiled beforehand");
    desk.write(&[("p/test_tally.py", &format!("{LOADING}TEXT = open(tally.__file__).read()"))]);
    ask("renamed", "tally.add", "call-count").assert_refused(1, "as text during the import");
}

#[test]
fn code_that_is_renamed_or_loaded_by_path_is_counted_and_code_that_cannot_be_seen_is_refused() {
    check_loading("python3");
}

#[test]
#[ignore = "needs the interpreters of .ci/setup"]
fn loading_is_followed_on_the_oldest_and_the_newest_python() {
    let pythons = pythons();
    [pythons.first(), pythons.last()].into_iter().flatten().for_each(|python| check_loading(python));
}

#[test]
fn a_long_chain_of_elifs_is_observed_and_a_file_that_cannot_be_costs_only_its_own_questions() {
    let desk = Desk::new();
    let chain = |count: usize| {
        let branches = (1..count).map(|n| format!("    elif n == {n}:\n        return {}\n", n * 7));
        format!("def pick(n):\n    if n == 0:\n        return 0\n{}", String::from_iter(branches))
    };
    let test = "import unittest, chain, seen
class T(unittest.TestCase):
    def test(self):
        chain.pick(650)
        open(seen.__file__).read()
        seen.triple(9)
";
    let seen = "def triple(n):\n    return n * 3\n";
    desk.write(&[("p/chain.py", &chain(700)), ("p/seen.py", seen), ("p/test_chain.py", test)]);
    let items = build(&desk, "p", "suite", &["--kind", "returns"]);
    assert_eq!(Vec::from_iter(items.iter().map(|item| &item["truth"]["answer"])), ["4550"]);
}

#[test]
fn a_prompt_shows_the_function_that_fills_a_table_as_its_package_is_imported() {
    let desk = Desk::new();
    let rates = "RATES = {}
class Prices:
    def __getattr__(self, name):
        return 1391 * len(name)
def fill():
    RATES['tea'] = Prices().tea
def price(count):
    return count * RATES['tea']
";
    let test = "import unittest, shop.rates\nclass T(unittest.TestCase):\n    def test(self): shop.rates.price(3)\n";
    // With this much code that plays no part, a prompt cannot simply show everything.
    let idle = String::from_iter((0..3000).map(|n| format!("def idle_{n}(count):\n    return count + {n} * count\n")));
    desk.write(&[
        ("p/shop/__init__.py", "from . import rates as _rates\n_rates.fill()\n"),
        ("p/shop/rates.py", &format!("{rates}{idle}")),
        ("p/test_shop.py", test),
    ]);
    let items = build(&desk, "p", "suite", &["--kind", "returns"]);
    assert_eq!(answers(&items), json!(["12519"]));
    let prompt = prompt(&items[0]);
    assert!(
        ["= Prices().tea", "1391 * len"].iter().all(|it| prompt.contains(it)) && prompt.contains("_rates.fill()"),
        "{prompt}"
    );
    assert!(prompt.matches("return count + ").count() < 3000);
}

fn answers(items: &[Value]) -> Value {
    let mut answers = Vec::from_iter(items.iter().map(|item| item["truth"]["answer"].as_str().unwrap()));
    answers.sort();
    json!(answers)
}

#[test]
fn small_data_files_are_shown_and_a_test_that_needs_a_large_a_secret_or_an_ignored_one_gives_no_item() {
    let desk = Desk::new();
    let shop = "import os, pkgutil
def early(count, price):
    return count * price
def late(count):
    return count * int(os.read(os.open('shop/late.txt', os.O_RDONLY), 9))
def packaged(count):
    return count * int(pkgutil.get_data('shop', 'packaged.txt'))
def other(name):
    return 7 * len(open(name).read())
";
    let test = |body: &str| format!("import unittest, shop\nclass T(unittest.TestCase):\n    def test(self): {body}\n");
    desk.write(&[
        ("p/shop/__init__.py", shop),
        ("p/shop/table.py", "import pathlib\ndef load():\n    return pathlib.Path('shop/early.txt').read_text()\n"),
        ("p/shop/early.txt", "170"),
        ("p/shop/late.txt", "190"),
        ("p/shop/packaged.txt", "230"),
        ("p/large.txt", &"large ".repeat(11_000)),
        ("p/.env", "KEY=secret"),
        ("p/local.txt", "ignored"),
        ("p/.gitignore", "local.txt\n"),
        ("p/test_early.py", &(test("shop.early(3, PRICE)") + "import shop.table\nPRICE = int(shop.table.load())\n")),
        ("p/test_late.py", &test("shop.late(3)")),
        ("p/test_packaged.py", &test("shop.packaged(3)")),
        ("p/test_large.py", &test("shop.other('large.txt')")),
        ("p/test_secret.py", &test("shop.other('.env')")),
        ("p/test_ignored.py", &test("shop.other('local.txt')")),
    ]);
    let items = build(&desk, "p", "suite", &["--kind", "returns"]);
    assert_eq!(answers(&items), json!(["510", "570", "690"]));
    for item in &items {
        let price = item["truth"]["answer"].as_str().unwrap().parse::<u32>().unwrap() / 3;
        assert!(prompt(item).contains(&format!(".txt\">{price}</data>")), "{}", prompt(item));
        assert_eq!(prompt(item).matches("<data").count(), 1);
    }
    let excluded = desk.ok(&["export", "suite", "--format", "exclusions"]).stdout;
    assert_eq!(excluded.matches("reads a data file").count(), 3, "{excluded}");
}

#[test]
fn a_test_may_read_the_projects_own_version_and_the_systems_media_types() {
    let desk = Desk::new();
    let shop = "import importlib.metadata, mimetypes
def banner(name):
    return importlib.metadata.version('shop') + ' ' + mimetypes.guess_type(name)[0]
";
    desk.write(&[
        ("p/shop.py", shop),
        ("p/shop.egg-info/PKG-INFO", "Metadata-Version: 2.1\nName: shop\nVersion: 3.7\n\nName: not this one\n"),
        ("p/.gitignore", "*.egg-info\n"),
        (
            "p/test_shop.py",
            "import unittest, shop\nclass T(unittest.TestCase):\n    def test(self): shop.banner('a.html')\n",
        ),
    ]);
    let items = build(&desk, "p", "suite", &["--kind", "returns"]);
    assert_eq!(answers(&items), json!(["'3.7 text/html'"]));
    let text = prompt(&items[0]);
    assert!(text.contains("installed packages: shop 3.7.") && !text.contains("not this one"), "{text}");
    assert_eq!(text.contains("table of media types"), std::path::Path::new("/etc/mime.types").exists());

    let test = "import unittest, shop\nclass T(unittest.TestCase):\n    def test(self): shop.size('fixtures/other.egg-info/PKG-INFO')\n";
    desk.write(&[
        ("p/shop.py", &format!("{shop}def size(name):\n    return 7 * len(open(name).read())\n")),
        ("p/fixtures/other.egg-info/PKG-INFO", "Name: other\nVersion: 1\n"),
        ("p/test_other.py", test),
    ]);
    assert_eq!(answers(&build(&desk, "p", "fixture", &["--kind", "returns"])), json!(["'3.7 text/html'"]));
    let excluding =
        ["build", "p", "--task=runtime", "--python=python3", "--runner=unittest", "--exclude=shop.egg-info/"];
    desk.run(&[&excluding[..], &["--out=excluded"]].concat()).assert_refused(1, "reads a data file");
}

#[test]
fn a_long_prompt_keeps_what_ran_at_import_through_a_list_or_in_a_plugin_and_folds_what_never_ran() {
    let desk = Desk::new();
    let long = |name: &str| format!("        {name} = '{}'\n", "a".repeat(600));
    let table = String::from_iter((0..1500).map(|n| format!("    {n}: {n},\n")));
    let rates = format!(
        "RATES = {{\n{table}}}\ndef hook(early):\n    if early:\n{}        RATES[1] = 4173\ndef helper(rare):\n    if rare:\n{}\
         for each in [hook]:\n    RATES[0] = each(True)\ndef price(count):\n    hook(False), helper(False)\n    return count * RATES[1] + RATES[2]\n",
        long("at_import"),
        long("never")
    );
    let test = "import unittest, rates\nfrom plugin import unused\nclass T(unittest.TestCase):\n    def test(self): rates.price(3)\n";
    desk.write(&[
        ("p/rates.py", &rates),
        ("p/plugin.py", "import rates\nrates.RATES[2] = 911\ndef unused(): pass\n"),
        ("p/test_rates.py", test),
    ]);
    let items = build(&desk, "p", "suite", &["--kind", "returns"]);
    assert_eq!(answers(&items), json!(["13430"]));
    let shown = ["= 4173", "= 911", "never ="].map(|text| prompt(&items[0]).contains(text));
    assert_eq!(shown, [true, true, false]);
}

#[test]
fn a_listed_folder_is_shown_and_a_database_of_the_project_gives_no_item() {
    let desk = Desk::new();
    let helpers = "import glob, os, pathlib, shutil, sqlite3, tempfile, unittest, shop
def rows(path):
    database = sqlite3.connect(path)
    database.execute('create table if not exists t (x)')
    return database.execute('select x from t').fetchall()
def own():
    os.mkdir('made')
    rows('made/new.db'), rows('made/new.db'), rows(':memory:'), os.listdir(tempfile.mkdtemp())
    names = os.listdir('made')
    shutil.rmtree('made')
    return names
def packages():
    import importlib.metadata
    return [list(importlib.metadata.distributions(path=['.', 'private']))]
";
    let cases = [
        ("os.listdir(path='cases')", ""),
        ("glob.glob('cases/*.txt')", ""),
        ("list(pathlib.Path('cases').iterdir())", ""),
        ("next(os.walk('cases'))[2]", ""),
        ("NAMES", "NAMES = os.listdir('cases')"),
        ("own()", ""),
        ("packages()", ""),
        ("os.listdir('private')", ""),
        ("rows('data.db')", ""),
    ];
    for (each, (things, early)) in (101..).zip(cases) {
        let test = format!("class T(unittest.TestCase):\n    def test(self): shop.price({things}, {each})\n");
        desk.write(&[(format!("p/test_{each}.py").as_str(), format!("{helpers}{early}\n{test}").as_str())]);
    }
    desk.write(&[
        ("p/shop.py", "def price(things, each):\n    return 1000 * len(things) + each\n"),
        ("p/cases/a.txt", ""),
        ("p/cases/b.txt", ""),
        ("p/cases/more/c.txt", ""),
        ("p/private/.key", ""),
    ]);
    let database = rusqlite::Connection::open(desk.path("p/data.db")).unwrap();
    database.execute_batch("create table t (x); insert into t values (1)").unwrap();
    let items = build(&desk, "p", "suite", &["--kind", "returns"]);
    assert_eq!(answers(&items), json!(["1106", "1107", "2102", "2104", "3101", "3103", "3105"]));
    for item in &items {
        let is_shown = prompt(item).contains("<folder path=\"cases/\">\na.txt\nb.txt\nmore/\n</folder>");
        assert_eq!(is_shown, !item["truth"]["answer"].as_str().unwrap().starts_with('1'), "{}", prompt(item));
    }
    let excluded = desk.ok(&["export", "suite", "--format", "exclusions"]).stdout;
    assert_eq!(excluded.matches("reads a data file").count(), 2, "{excluded}");
}

#[test]
#[ignore = "needs the interpreters of .ci/setup"]
fn a_prompt_shows_what_a_conftest_read_for_its_test_and_the_versions_of_the_packages_that_are_used() {
    let desk = Desk::new();
    let conftest = "def pytest_generate_tests(metafunc):
    if 'sample' in metafunc.fixturenames:
        metafunc.parametrize('sample', [open('sample.txt').read()], ids=['one'])
";
    let test = "import m\ndef test_sample(sample):\n    m.total(sample)\ndef test_plain():\n    m.size()\n";
    let source = "import iniconfig
def total(text):
    return sum(map(int, text.split()))
def size():
    return len(iniconfig.__name__) * 7
";
    desk.write(&[("p/conftest.py", conftest), ("p/sample.txt", "70913 4"), ("p/m.py", source), ("p/test_m.py", test)]);
    let python = pythons().pop().unwrap();
    desk.ok(&["build", "p", "--python", &python, "--task", "runtime", "--kind", "returns", "--out", "suite"]);
    let items = desk.items("suite");
    assert_eq!(answers(&items), json!(["63", "70917"]));
    for item in &items {
        let has_sample = item["truth"]["answer"] == "70917";
        let shows = |text| prompt(item).contains(text);
        assert_eq!(
            [shows("70913"), shows("def pytest_gen"), !shows("installed packages: iniconfig ")],
            [has_sample; 3]
        );
    }
}

#[test]
fn a_prompt_shows_how_the_objects_of_a_test_were_made_and_set_up_at_import() {
    let desk = Desk::new();
    let idle =
        String::from_iter((5000..6500).map(|n| format!("def idle_{n}(count):\n    return count + {n} * count\n")));
    let till = "import importlib
class Till:
    def __init__(self):
        self.rules, self.fee = [], 1391
    def register(self, rule):
        self.rules.insert(0, rule)
    def price(self, count):
        for rule in self.rules:
            count = rule(count)
        return count + self.fee
def make(*names):
    till = globals()['Till']()
    for name in names:
        getattr(importlib.import_module(name), name)(till)
    return till
";
    let tax = "def add_tax(count):\n    return count * 7\ndef tax(till):\n    till.register(add_tax)\n";
    let base = "import unittest\nclass Base(unittest.TestCase):\n    def check(self): self.till.price(3)\n";
    let test = "import base, till
def load(name):
    globals()['T'] = type('T', (base.Base,), dict(till=till.make(name), test=base.Base.check, __module__=__name__))
load('tax')
";
    let [till, tax, test] = [till, tax, test].map(|text| format!("{idle}{text}"));
    desk.write(&[("p/till.py", &till), ("p/tax.py", &tax), ("p/base.py", base), ("p/test_till.py", &test)]);
    let items = build(&desk, "p", "suite", &["--kind", "returns"]);
    assert_eq!(answers(&items), json!(["1412", "21"]));
    for text in ["[], 1391", "till.register(add_tax)", "insert(0, rule)", "import_module(name)", "till.make(name)"] {
        assert!(prompt(&items[0]).contains(text), "{text}");
    }
}
