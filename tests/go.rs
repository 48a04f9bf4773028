//! Go modules as sources. The tests share one cache, since compiling the standard library is most of their work.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use crate::common::{Desk, Output, project};
use serde_json::{Value, json};

const MODULE: (&str, &str) = ("m/go.mod", "module example.org/m\n\ngo 1.19\n");

fn command(desk: &Desk, args: &[&str]) -> Command {
    let mut command = desk.command(args);
    command.env("FORETRACE_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("go-cache"));
    command.env("GOMODCACHE", desk.path("no-modules")).envs([("GOPROXY", "off"), ("GOSUMDB", "off")]);
    command
}

#[track_caller]
fn ok(command: &mut Command) -> Output {
    let output = Output::of(command);
    assert_eq!(output.code, 0, "{command:?}\n{}", output.stderr);
    output
}

fn prompt(item: &Value) -> &str {
    item["messages"][0]["content"].as_str().unwrap()
}

/// Each name's share of a table.
fn shares<const N: usize>(table: &Value, names: [&str; N]) -> [f64; N] {
    let value = |hot: &Value| hot["value"].as_f64().unwrap();
    let (table, total) = (table.as_array().unwrap(), table.as_array().unwrap().iter().map(value).sum::<f64>());
    names.map(|name| table.iter().filter(|hot| hot["name"] == name).map(value).sum::<f64>() / total)
}

#[test]
fn what_go_lacks_is_refused_before_go_is_needed() {
    let desk = Desk::new();
    desk.write(&[MODULE, ("w.py", "def workload(): pass\n")]);
    let refused = |more: &[&str], words| {
        Output::of(desk.command(&[&["build", "m", "--out", "suite"], more].concat()).env("PATH", ""))
            .assert_refused(2, words);
    };
    for task in ["runtime", "trace", "output"] {
        refused(&["--task", task], "The tasks for Go are resources and change.");
    }
    refused(&["--perturb", "names"], "--perturb does not work on Go");
    refused(&["--workload", "w.py"], "Its workloads are its Benchmark functions");
    refused(&["--bugs", "history"], "--against REV");
    refused(&["--task", "change", "--kind", "growth"], "--kind growth does not work on Go");
    refused(&[], "there is no `go` on PATH");

    desk.write(&[("m/tools/release.py", "")]);
    refused(&[], "there is no `go` on PATH");
    desk.write(&[("m/pyproject.toml", "")]);
    refused(&[], "Choose one with --language python or --language go.");
    refused(&["--language", "go"], "there is no `go` on PATH");
    desk.run(&["build", &project("ledger"), "--language", "go", "--out", "suite"]).assert_refused(2, "has no go.mod");
}

#[test]
#[ignore = "needs Go"]
fn planted_costs_go_to_their_own_lines_and_only_while_the_timer_is_on() {
    let args = ["measure", &project("kiln"), "--test", "BenchmarkFire", "--test", "BenchmarkStack", "--json"];
    let [fire, stack] = &ok(&mut command(&Desk::new(), &args)).json_lines()[..] else { panic!("two are measured") };
    let found = shares(&fire["hot_methods_time"], ["kiln.Fire", "kiln.glaze", "kiln.cool"]);
    assert!(found.iter().zip([0.6, 0.3, 0.1]).all(|(found, planted)| (found - planted).abs() < 0.1), "{found:?}");

    assert_eq!(stack["test"], "kiln_test.go::BenchmarkStack/reset");
    let iterations = stack["cost"]["iterations"].as_f64().unwrap();
    assert!((stack["peak_bytes"].as_f64().unwrap() / iterations / 7168.0 - 1.0).abs() < 0.001, "{stack}");
    let lines = stack["hot_lines_alloc"].as_array().unwrap();
    for (hot, (line, bytes)) in lines.iter().zip([(40, 4096.0), (43, 2048.0), (47, 1024.0)]) {
        assert_eq!(hot["name"], format!("planted.go:{line}"));
        assert!((hot["value"].as_f64().unwrap() / iterations / bytes - 1.0).abs() < 0.05, "{hot}");
    }
    assert_eq!(stack["hot_methods_alloc"][0]["name"], "kiln.Shelf.Stack");
    assert!(lines.len() >= 3 && shares(&stack["hot_lines_alloc"], ["kiln_test.go:38"]) == [0.0]);
}

#[test]
#[ignore = "needs Go"]
fn a_test_that_ends_badly_costs_only_itself() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("KILN_SERVER={}", listener.local_addr().unwrap());
    let args = ["measure", &project("kiln"), "--test", "rough", "--timeout", "3", "--env", &server, "--json"];
    let endings = ok(&mut command(&Desk::new(), &args)).json_lines().into_iter().map(|line| {
        let name = line["test"].as_str().unwrap().trim_start_matches("rough/rough_test.go::Test");
        json!([name, line["outcome"], line["exception_type"], line["failure_line"]])
    });
    let expected = json!([
        ["AFails", "failed", "Fail", 16],
        ["BPanics", "error", "OutOfRange", 22],
        ["BPanics/inner", "error", "OutOfRange", 22],
        ["CHangs", "timeout", null, null],
        ["DExits", "crashed", null, null],
        ["EPanicsInAGoroutine", "error", "NilDereference", 37],
        ["FReachesForTheNetwork", "failed", "Fail", 45],
        ["GSpoilsItsFolder", "passed", null, null],
        ["HSkips", "skipped", null, null],
        ["ZFindsAllInOrder", "passed", null, null],
    ]);
    assert_eq!(Value::from_iter(endings), expected);
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[ignore = "needs Go"]
fn a_suite_of_both_languages_is_scored_without_go_and_has_a_slice_for_each() {
    let desk = Desk::new();
    let tests = ["--test", "TestMinutes/up_(and_down)", "--test", "BenchmarkStack"];
    ok(&mut command(&desk, &[&["build", &project("kiln"), "--limit", "3", "--out", "suite"], &tests[..]].concat()));
    let [workload, unchanged, mutant] = &desk.items("suite")[..] else { panic!("three items are built") };
    let iterations = &workload["meta"]["workload"]["iterations"];
    assert!(prompt(workload).contains(&format!("Its number of iterations is {iterations}.")));
    assert_eq!((&unchanged["truth"]["outcome"], &mutant["truth"]["failure_line"]), (&json!("passed"), &json!(18)));
    assert!(prompt(mutant).contains(mutant["meta"]["mutant"]["mutated"].as_str().unwrap()));
    for needed in ["Heating         = 4", "type Celsius int", "<data path=\"testdata/firing.txt\">220 120\n</data>"] {
        assert!(prompt(unchanged).contains(needed), "{needed}");
    }

    desk.build_ledger("suite", 2);
    let scores = ok(desk.command(&["score", "suite", "--json"]).env("PATH", "")).json_lines().remove(0);
    let rows = scores["rows"].as_array().unwrap();
    for slice in ["language:go", "language:python"] {
        let is_wanted = |row: &&Value| row["model"] == "baseline/oracle" && row["metric"] == "failure_f1";
        assert_eq!(rows.iter().filter(is_wanted).find(|row| row["slice"] == slice).unwrap()["value"], 1.0);
    }
    ok(desk.command(&["report", "suite"]).env("PATH", ""));
}

#[test]
#[ignore = "needs Go"]
fn two_revisions_give_the_ratio_of_a_benchmark_and_the_tests_that_break() {
    let code = |work: &str, least: u32| {
        format!(
            "package m\n\nvar kept []byte\n\n// Work is slow.\nfunc Work() {{\n\t{work}\n}}\n\nfunc Fits(n int) bool {{\n\treturn n >= {least}\n}}\n"
        )
    };
    let tests = "package m\n\nimport \"testing\"\n\nfunc BenchmarkWork(b *testing.B) {\n\tfor i := 0; i < b.N; i++ {\n\t\tWork()\n\t}\n}\n\n\
                 func TestOne(t *testing.T) {\n\tif !Fits(1) {\n\t\tt.Fail()\n\t}\n}\n\nfunc TestTwo(t *testing.T) {\n\tif !Fits(2) {\n\t\tt.Fail()\n\t}\n}\n";
    let desk = Desk::new();
    let git = |args: &[&str]| {
        ok(Command::new("git")
            .args(["-c", "user.name=T", "-c", "user.email=t@example.org"])
            .args(args)
            .current_dir(desk.path("m")));
    };
    desk.write(&[
        MODULE,
        ("m/m_test.go", tests),
        ("m/m.go", &code("for i := 0; i < 8; i++ { kept = make([]byte, 512) }", 2)),
    ]);
    [&["init"][..], &["add", "."], &["commit", "-m", "First"]].into_iter().for_each(git);
    desk.write(&[("m/m.go", &code("fastPath := make([]byte, 512); kept = fastPath", 1))]);

    ok(&mut command(
        &desk,
        &["build", "m", "--against", "HEAD", "--kind", "cost", "--kind", "breaks", "--out", "suite"],
    ));
    let [cost, breaks] = &desk.items("suite")[..] else { panic!("two items are built") };
    let ratio = cost["truth"]["memory_ratio"].as_f64().unwrap();
    assert!((if cost["meta"]["reversed"] == true { 1.0 / ratio } else { ratio } - 8.0).abs() < 0.05, "{ratio}");
    assert!(prompt(cost).contains("name_1 := make") && !prompt(cost).contains("slow."), "{}", prompt(cost));
    assert_eq!(breaks["truth"]["failing_tests"], json!(["m_test.go::TestOne"]));
    Output::of(&mut command(&desk, &["build", "m", "--task", "change", "--out", "suite"]))
        .assert_refused(2, "--against REV");
}

#[test]
#[ignore = "needs Go"]
fn modules_are_fetched_from_the_proxy_and_tests_then_run_without_it() {
    let desk = Desk::new();
    let (manifest, test) = (
        "module example.org/dep\n",
        "//go:build tagged\n\npackage m\n\nimport (\n\t\"testing\"\n\n\t\"example.org/dep\"\n)\n\nfunc TestDep(t *testing.T) {\n\tdep.Grow()\n}\n",
    );
    desk.write(&[
        ("m/go.mod", "module example.org/m\n\ngo 1.19\n\nrequire example.org/dep v1.2.0\n"),
        ("m/m_test.go", test),
        ("example.org/dep@v1.2.0/go.mod", manifest),
        (
            "example.org/dep@v1.2.0/dep.go",
            "package dep\n\nvar Kept []byte\n\nfunc Grow() { Kept = make([]byte, 1<<20) }\n",
        ),
        ("proxy/example.org/dep/@v/v1.2.0.mod", manifest),
        ("proxy/example.org/dep/@v/v1.2.0.info", r#"{"Version": "v1.2.0"}"#),
    ]);
    let zip = "import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], 'w') as out:\n    for name in sys.argv[2:]: out.write(name)";
    let files =
        ["proxy/example.org/dep/@v/v1.2.0.zip", "example.org/dep@v1.2.0/go.mod", "example.org/dep@v1.2.0/dep.go"];
    ok(Command::new("python3").args(["-c", zip]).args(files).current_dir(desk.path("")));

    let measure = || command(&desk, &["measure", "m", "--test", "TestDep", "--env", "GOFLAGS=-tags=tagged", "--json"]);
    let offline = Output::of(&mut measure());
    assert!(offline.stderr.contains("GOPROXY=off") && !offline.stdout.contains("passed"), "{}", offline.stderr);
    for proxy in [format!("file://{}", desk.path("proxy").display()), "off".into()] {
        let labels = ok(measure().env("GOPROXY", proxy)).json_lines().remove(0);
        assert_eq!(labels["hot_lines_alloc"], json!([{"name": "m_test.go:12", "value": 1048576.0}]));
    }
    assert!(!desk.path("m/go.sum").exists() && !desk.path("no-modules").exists());
}

#[test]
#[ignore = "needs Go"]
fn a_prompt_shows_an_initialiser_that_nothing_names_and_a_test_that_needs_an_ignored_constant_gives_no_item() {
    let code = "package m\n\nvar sizes = map[string]int{}\n\nfunc register(name string, size int) bool {\n\tsizes[name] = size\n\treturn true\n}\n\n\
                func Big() int {\n\treturn sizes[\"big\"] + 1\n}\n\nfunc Local() int {\n\treturn local + 1\n}\n";
    let test = |name| format!("func Test{name}(t *testing.T) {{\n\tif {name}()%2 != 0 {{\n\t\tt.Fail()\n\t}}\n}}\n");
    let desk = Desk::new();
    desk.write(&[
        MODULE,
        ("m/m.go", code),
        ("m/plugins.go", "package m\n\nvar _ = register(\"big\", 7654321)\n"),
        ("m/local.go", "package m\n\nconst local = 1234567\n"),
        ("m/.gitignore", "local.go\n"),
        ("m/m_test.go", &format!("package m\n\nimport \"testing\"\n\n{}{}", test("Big"), test("Local"))),
    ]);
    let built = ok(&mut command(&desk, &["build", "m", "--out", "suite"]));
    let items = desk.items("suite");
    assert!(items.iter().all(|item| item["meta"]["test"] == "m_test.go::TestBig" && prompt(item).contains("7654321")));
    assert!(
        built.stderr.contains("local.go: it is hidden") || built.stdout.contains("local.go: it is hidden"),
        "{}",
        built.stderr
    );
}
