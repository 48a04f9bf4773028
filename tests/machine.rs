//! `foretrace doctor` and `foretrace cache`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use crate::common::{Desk, Output, wait_until};
use serde_json::Value;

const TEST: &str = "import os, time, unittest\n\
    class T(unittest.TestCase):\n  def test_it(self):\n    open('started', 'w').close()\n    \
    while not os.path.exists(os.environ['GATE']): time.sleep(0.02)\n    import helper\n";

/// `doctor` on a machine that has only what the desk's `bin` and `home` hold, and no Docker engine.
fn doctor(desk: &Desk, args: &[&str], variables: &[(&str, &str)]) -> Output {
    let mut command = desk.command(&[&["doctor"], args].concat());
    command.env_clear().envs(
        ["PATH", "HOME", "FORETRACE_CACHE"].into_iter().zip(["bin", "home", "cache"].map(|name| desk.path(name))),
    );
    command.env("DOCKER_HOST", format!("unix://{}", desk.path("no.sock").display()));
    Output::of(command.envs(variables.iter().copied()))
}

fn check<'a>(found: &'a Value, name: &str) -> &'a Value {
    found["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap()
}

#[track_caller]
fn assert_check(found: &Value, name: &str, status: &str, words: &str) {
    let check = check(found, name);
    assert!(check["status"] == status && check.to_string().contains(words), "{check:#}");
}

fn printed(program: &str, args: &[&str]) -> String {
    Output::of(Command::new(program).args(args)).stdout.trim().to_owned()
}

#[test]
fn doctor_names_each_gap_of_a_bare_machine_with_advice_and_fails() {
    let desk = Desk::new();
    let output = doctor(&desk, &["--json"], &[]);
    output.assert_refused(1, "no test can be run");
    let found = &output.json_lines()[0];
    assert_check(found, "python", "missing", "uv python install");
    assert_check(found, "installer", "missing", "Install uv");
    assert_check(found, "git", "missing", "Install git");
    assert_check(found, "cache", "ok", desk.path("cache").file_name().unwrap().to_str().unwrap());
    assert_check(found, "docker", "missing", "no.sock");
}

#[test]
fn doctor_finds_an_interpreter_of_pyenv_uv_or_conda_and_tells_of_weak_isolation() {
    let facts =
        printed("python3", &["-c", "import sys; print(sys._base_executable, '%d.%d.%d' % sys.version_info[:3])"]);
    let (python, version) = facts.rsplit_once(' ').unwrap();
    for prefix in [".pyenv/versions/any", ".local/share/uv/python/any", "micromamba/envs/any"] {
        let desk = Desk::new();
        desk.write(&[("bin/.keep", ""), (&format!("home/{prefix}/bin/.keep"), "")]);
        let link = desk.path(&format!("home/{prefix}/bin/python{}", version.rsplit_once('.').unwrap().0));
        symlink(python, &link).unwrap();
        symlink(printed("sh", &["-c", "command -v git"]), desk.path("bin/git")).unwrap();
        let output = doctor(&desk, &["--json"], &[("FORETRACE_SANDBOX", "none")]);
        let found = &output.json_lines()[0];
        assert_eq!((output.code, found["interpreters"].as_array().unwrap().len()), (0, 1), "{found:#}");
        assert_eq!(found["interpreters"][0]["version"], version);
        assert_check(found, "python", "partial", prefix);
        assert_check(found, "isolation", "partial", "Tests can use the network");
        assert!(check(found, "git")["found"][0].as_str().unwrap().starts_with("git 2."));

        let output = doctor(&desk, &[], &[("FORETRACE_CACHE", "bin/.keep")]);
        assert_eq!(output.code, 1);
        assert!(output.stdout.contains("cache      missing  cannot use the cache"), "{}", output.stdout);
    }
}

fn kind(desk: &Desk, name: &str) -> Value {
    let shown = desk.ok(&["cache", "--json"]).json_lines().remove(0);
    shown["kinds"].as_array().unwrap().iter().find(|usage| usage["kind"] == name).unwrap().clone()
}

fn measure(desk: &Desk) -> Command {
    let (gate, folder) = (format!("GATE={}", desk.path("gate/open").display()), desk.path("gate"));
    let args = ["measure", "project", "--python", "python3", "--runner", "unittest", "--test", "test_it.py", "--json"];
    desk.command(&[&args[..], &["--env", &gate, "--read", folder.to_str().unwrap()]].concat())
}

/// Starts a command whose test waits for `gate/open`, on a project of a megabyte.
fn start(desk: &Desk) -> std::process::Child {
    let data = "x".repeat(1_000_000);
    desk.write(&[("project/test_it.py", TEST), ("project/helper.py", ""), ("project/data", &data), ("gate/.keep", "")]);
    let child = measure(desk).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let workers = || fs::read_dir(desk.path("cache/workers")).into_iter().flatten().flatten();
    wait_until("the test runs", || workers().any(|worker| worker.path().join("tree/project/started").exists()));
    child
}

#[test]
fn cleaning_keeps_what_a_running_command_uses_and_frees_it_afterwards() {
    let desk = Desk::new();
    let child = start(&desk);
    let trees = kind(&desk, "trees");
    assert!(
        trees["entries_in_use"] == 1 && (1_000_000..1_200_000).contains(&trees["bytes"].as_u64().unwrap()),
        "{trees}"
    );
    let cleaned = desk.ok(&["cache", "clean", "--json"]).json_lines().remove(0);
    assert!(cleaned["freed_bytes"] == 0 && cleaned["kept_bytes"].as_u64() > Some(2_000_000), "{cleaned}");
    desk.write(&[("gate/open", "")]);
    let labels: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(labels["outcome"], "passed");

    assert_eq!(desk.ok(&["cache", "clean", "environments", "workers"]).stdout, "Freed 0 B.\n");
    assert!(desk.ok(&["cache"]).stdout.lines().any(|line| line.starts_with("trees") && line.contains("1.0")));
    assert!(desk.ok(&["cache", "clean"]).stdout.starts_with("Freed 1.0"));
    assert_eq!(kind(&desk, "trees")["entries"], 0);
    assert_eq!(Output::of(&mut measure(&desk)).json_lines()[0]["outcome"], "passed");
}

#[test]
fn cleaning_takes_what_a_killed_command_left_and_nothing_that_is_not_the_caches() {
    let desk = Desk::new();
    assert_eq!(desk.ok(&["cache", "clean"]).stdout, "Freed 0 B.\n");
    assert!(!desk.path("cache").exists());
    let mut child = start(&desk);
    child.kill().and_then(|()| child.wait()).unwrap();
    let others = ["cache/notes.txt", "cache/datasets/mine/rows.csv", "cache/trees/oak/leaf/a", "cache/workers/ann/b"];
    desk.write(&others.map(|path| (path, "mine")));
    desk.write(&[("cache/datasets/0123456789ab/file", "downloaded")]);
    wait_until("the worker is gone", || kind(&desk, "workers")["entries_in_use"] == 0);
    assert_eq!(kind(&desk, "workers")["entries"], 1);
    desk.ok(&["cache", "clean"]);
    ["workers", "trees", "datasets"].iter().for_each(|name| assert_eq!(kind(&desk, name)["entries"], 0));
    assert!(others.iter().all(|path| desk.path(path).exists()));
}

/// The disk is a tmpfs that only the script sees. It grows until the build gets through, so each step meets its end.
#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_cache_that_fills_up_at_any_step_stops_the_build_with_one_message_and_stays_usable() {
    let desk = Desk::new();
    let test = "import code_, unittest\nclass T(unittest.TestCase):\n  def test_it(self):\n    assert code_.f() == 2\n";
    let data = "x".repeat(1_500_000);
    desk.write(&[("disk/.keep", ""), ("project/data", &data), ("project/code_.py", "def f():\n  return 1\n")]);
    desk.write(&[("fixed.py", "def f():\n  return 2\n"), ("test_it.py", test)]);
    let script = r#"set -e
        commit() { git -C project add . && git -C project -c user.name=T -c user.email=t@localhost commit -qm Change; }
        git init -q project && commit && cp fixed.py project/code_.py && cp test_it.py project && commit
        mount -t tmpfs -o size=4k none disk
        for size in 4k 1200k 2m 3m 100m; do
            mount -o remount,size=$size disk
            "$0" build project --bugs history --python python3 --runner unittest --out suite 2>$size.log && code=0 || code=$?
            echo $size $code
        done"#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_foretrace")]);
    let ran = Output::of(command.current_dir(desk.path("")).env("FORETRACE_CACHE", desk.path("disk/cache")));
    assert_eq!((ran.code, ran.stdout.lines().last()), (0, Some("100m 0")), "{}{}", ran.stdout, ran.stderr);
    for (size, code) in ran.stdout.lines().take(4).filter_map(|line| line.split_once(' ')) {
        let stderr = fs::read_to_string(desk.path(&format!("{size}.log"))).unwrap();
        Output { code: code.parse().unwrap(), stdout: String::new(), stderr }.assert_refused(1, "Free some space");
    }
    assert_eq!(desk.items("suite").len(), 2);
}
