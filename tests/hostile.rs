//! A test that misbehaves costs only itself, and gets either right labels or a warning.

use std::collections::BTreeMap;

use crate::common::Desk;
use serde_json::Value;

const IMPORTS: &str = "import builtins, ctypes, os, signal, socket, subprocess, sys, threading, time, unittest\n\
    from unittest import mock\n";

/// Measures a unittest case for each name and body, in the order of the names, and gives their labels by name.
fn measure(desk: &Desk, cases: &[(&str, &str)], options: &[&str]) -> BTreeMap<String, Value> {
    measure_after(desk, "", cases, options)
}

/// The same, with code that runs when the file is imported.
fn measure_after(desk: &Desk, top: &str, cases: &[(&str, &str)], options: &[&str]) -> BTreeMap<String, Value> {
    let mut source = format!("{IMPORTS}{top}\nclass T(unittest.TestCase):\n");
    for (name, body) in cases {
        source += &format!("  def test_{name}(self):\n    {}\n", body.replace('\n', "\n    "));
    }
    desk.write(&[("project/test_it.py", &source)]);
    let args = ["measure", "project", "--python", "python3", "--runner", "unittest", "--json", "--test", "test_it.py"];
    let mut command = desk.command(&[&args, options].concat());
    let output = crate::common::Output::of(command.env("PLANTED_SECRET", "hunter2"));
    assert_eq!(output.code, 0, "{}", output.stderr);
    let name = |labels: &Value| labels["test"].as_str().unwrap().rsplit_once("::test_").unwrap().1.to_owned();
    output.json_lines().into_iter().map(|labels| (name(&labels), labels)).collect()
}

#[track_caller]
fn assert_ended(labels: &Value, outcome: &str, warning: &str) {
    assert!(labels["outcome"] == outcome && labels["warnings"].to_string().contains(warning), "{labels:#}");
}

#[test]
fn a_test_that_hangs_exits_segfaults_or_floods_costs_only_itself() {
    let cases = [
        ("a_hangs", "signal.signal(signal.SIGTERM, signal.SIG_IGN)\nwhile True: time.sleep(1)"),
        ("b_exits", "os._exit(0)"),
        ("c_segfaults", "ctypes.string_at(0)"),
        ("d_floods", "while True: print('x' * 1000000)"),
        ("e_kills_its_parent", "os.kill(os.getppid(), signal.SIGKILL)\ntime.sleep(60)"),
        ("f_raises_system_exit", "sys.exit(3)"),
        ("g_closes_every_file", "os.closerange(0, 1024)"),
        ("h_is_fine", "bytearray(2000000)"),
    ];
    let labels = measure(&Desk::new(), &cases, &["--timeout", "5"]);
    assert_ended(&labels["a_hangs"], "timeout", "5 s");
    assert_ended(&labels["b_exits"], "crashed", "exited with code 0");
    assert_ended(&labels["c_segfaults"], "crashed", "SIGSEGV");
    assert_ended(&labels["d_floods"], "crashed", "more than the limit");
    assert_ended(&labels["e_kills_its_parent"], "crashed", "SIGKILL");
    assert_eq!(labels["f_raises_system_exit"]["exception_type"], "SystemExit");
    assert_ended(&labels["g_closes_every_file"], "passed", "");
    assert!(labels["h_is_fine"]["peak_bytes"].as_u64().unwrap() >= 2_000_000);
}

#[test]
fn a_test_may_write_only_so_much_in_all_wherever_it_puts_it() {
    let fill =
        "import tempfile\ndef fill(files):\n  for file in files: os.posix_fallocate(file.fileno(), 0, 200 << 20)\n";
    let cases = [
        (
            "a_spreads_files",
            "fill([open(at + str(n), 'w') for n in '123' for at in ('x', tempfile.gettempdir() + '/x')])",
        ),
        ("b_keeps_nameless_files", "kept = [tempfile.TemporaryFile() for _ in range(6)]\nfill(kept)\ntime.sleep(60)"),
        ("c_cleans_up_as_it_goes", "for _ in range(6):\n  with tempfile.TemporaryFile() as file: fill([file])"),
    ];
    let labels = measure_after(&Desk::new(), fill, &cases, &[]);
    assert_ended(&labels["a_spreads_files"], "crashed", "1024 MiB of files in all");
    assert_ended(&labels["b_keeps_nameless_files"], "crashed", "1024 MiB of files in all");
    assert_ended(&labels["c_cleans_up_as_it_goes"], "passed", "");
}

#[test]
fn no_run_finds_what_another_left() {
    let cases = [
        ("a_makes_a_file", "open('made', 'x').close()\nopen(os.path.expanduser('~/made'), 'x').close()"),
        ("b_changes_a_file", "assert open('data.txt').read() == 'kept'\nopen('data.txt', 'w').write('lost')"),
        ("c_removes_a_file", "assert open('data.txt').read() == 'kept'\nos.unlink('data.txt')"),
        ("d_changes_state", "assert not hasattr(sys, 'mark')\nsys.mark = 1\nos.chdir('/')"),
    ];
    let desk = Desk::new();
    desk.write(&[("project/data.txt", "kept")]);
    for labels in measure(&desk, &cases, &[]).values() {
        assert!(labels["outcome"] == "passed" && labels["peak_bytes"].is_u64(), "{labels:#}");
    }
    assert_eq!(std::fs::read_to_string(desk.path("project/data.txt")).unwrap(), "kept");
    assert_eq!(std::fs::read_dir(desk.path("project")).unwrap().count(), 2);
}

#[test]
fn a_test_sees_a_variable_and_a_file_only_when_they_are_named() {
    let desk = Desk::new();
    desk.write(&[("private/key", "hunter2")]);
    let key = desk.path("private/key");
    let read = format!("assert open({key:?}).read() == 'hunter2'");
    let cases = [("variable", "assert os.environ['PLANTED_SECRET'] == 'hunter2'"), ("file", &read)];
    for labels in measure(&desk, &cases, &[]).values() {
        assert_eq!(labels["outcome"], "error", "{labels:#}");
    }
    for labels in measure(&desk, &cases, &["--env", "PLANTED_SECRET", "--read", key.to_str().unwrap()]).values() {
        assert_eq!(labels["outcome"], "passed", "{labels:#}");
    }
}

#[test]
fn a_test_that_notices_its_fork_is_distrusted_and_others_of_its_file_are_not() {
    let top = "PID, TABLE = os.getpid(), {1: 1}\nos.register_at_fork(after_in_child=TABLE.clear)";
    let cases = [
        ("fails", "assert PID == os.getpid()"),
        ("errs", "TABLE[1]"),
        ("passes", "assert not TABLE"),
        ("reconnects", "if PID != os.getpid(): bytearray(5000000)"),
        ("does_not_mind", "bytearray(5000000)"),
        ("fails_anyway", "assert not bytearray(5000000)"),
    ];
    let labels = measure_after(&Desk::new(), top, &cases, &[]);
    let distrusted = |label: &str| {
        let has = |labels: &Value| labels["unstable"].as_array().unwrap().contains(&label.into());
        Vec::from_iter(labels.iter().filter(|(_, labels)| has(labels)).map(|(name, _)| name.as_str()))
    };
    assert_eq!(distrusted("outcome"), ["errs", "fails", "passes"]);
    assert!(distrusted("peak_bytes").contains(&"reconnects") && !distrusted("peak_bytes").contains(&"does_not_mind"));
    assert_ended(&labels["reconnects"], "passed", "runs in a fork");
}

#[test]
fn a_seed_that_the_import_sets_holds_in_every_run() {
    let cases = [("draws", "assert random.random() == random.Random(42).random()")];
    let labels = measure_after(&Desk::new(), "import random\nrandom.seed(42)", &cases, &[]);
    assert!(labels["draws"]["outcome"] == "passed" && labels["draws"]["wall_ms"].is_number(), "{labels:#?}");
}

#[test]
fn work_that_hides_from_one_instrument_is_seen_by_another_or_warned_of() {
    let top = "def heavy(count): sum(range(count))\ndef hook(frame, event, _):\n  if event == 'call': heavy(200000)";
    let cases = [
        (
            "blocks_signals",
            "old = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\nheavy(3000000)\n\
             signal.pthread_sigmask(signal.SIG_SETMASK, old)",
        ),
        ("works_in_a_hook", "sys.setprofile(hook)\nheavy(0)\nsys.setprofile(None)"),
        (
            "caches_beside_bytecode",
            "os.makedirs('__pycache__', exist_ok=True)\nif not os.path.exists('__pycache__/table'): heavy(300000)\n\
             open('__pycache__/table', 'w').close()",
        ),
        ("runs_a_script", "exec(compile(open('script.py').read(), 'script.py', 'exec'), {})"),
        ("reaps_nothing", "signal.signal(signal.SIGCHLD, signal.SIG_IGN)\nos.system('true')"),
    ];
    let desk = Desk::new();
    let labels = measure_after(desk.write(&[("project/script.py", "sum(range(9))\n")]), top, &cases, &[]);
    for test in ["blocks_signals", "works_in_a_hook", "caches_beside_bytecode"] {
        assert_eq!(labels[test]["hot_methods_time"][0]["name"], "test_it.heavy", "{:#}", labels[test]);
    }
    assert_ended(&labels["works_in_a_hook"], "passed", "sets a trace or profile hook");
    assert!(labels["runs_a_script"]["hot_lines_time"].to_string().contains("script.py:1"));
    assert_ended(&labels["reaps_nothing"], "passed", "starts processes");
}

#[test]
#[ignore = "needs a Python with pytest and NumPy"]
fn numpys_seed_holds_and_a_failure_for_want_of_pytests_messages_is_distrusted() {
    let tests = "import numpy, pytest\nnumpy.random.seed(7)\n\
        def test_draws(): assert numpy.random.rand() == numpy.random.RandomState(7).rand()\n\
        def test_message():\n  with pytest.raises(AssertionError, match='2 == 1'): assert len('ab') == 1\n\
        def test_wrong(): assert len('ab') == 1\n";
    let (desk, python) = (Desk::new(), crate::common::tools_python());
    let args = ["measure", "project", "--python", &python, "--json", "--test", "test_it.py"];
    let labels = desk.write(&[("project/test_it.py", tests)]).ok(&args).json_lines();
    let found =
        labels.iter().map(|it| (it["outcome"].as_str().unwrap(), it["unstable"].to_string().contains("outcome")));
    assert_eq!(Vec::from_iter(found), [("passed", false), ("failed", true), ("failed", false)]);
}

#[test]
fn a_test_that_fights_the_instruments_gets_right_labels_or_a_warning() {
    let cases = [
        (
            "mocks",
            "sleep = time.sleep\nfor name in ['time.time', 'time.monotonic', 'time.perf_counter', 'builtins.open']:\n  \
             mock.patch(name, return_value=0).start()\nsleep(0.02)",
        ),
        ("forks", "child = os.fork()\nif child: os.waitpid(child, 0)"),
        ("tracemalloc", "import tracemalloc\ntracemalloc.start()\nbytearray(1000000)"),
        ("borrows_its_name", "exec(compile('def f(): bytearray(3000000)\\nf()', __file__, 'exec'), {})"),
    ];
    let labels = measure(&Desk::new(), &cases, &[]);
    assert!(labels["mocks"]["wall_ms"].as_f64().unwrap() >= 14.0, "{:#}", labels["mocks"]);
    assert_ended(&labels["forks"], "passed", "starts processes");
    assert_ended(&labels["tracemalloc"], "passed", "replaces Python's allocator");
    let top = &labels["borrows_its_name"]["hot_methods_alloc"][0];
    assert!(top["name"] == "test_it.T.test_borrows_its_name" && top["value"].as_f64().unwrap() > 3e6, "{top}");
}

#[test]
#[ignore = "needs user namespaces, for a small disk of its own"]
fn a_disk_that_fills_up_during_a_run_gives_no_label() {
    let desk = Desk::new();
    let test =
        format!("{IMPORTS}class T(unittest.TestCase):\n  def test(self): open('big', 'wb').write(bytes(1 << 26))\n");
    desk.write(&[("project/test_it.py", &test), ("disk/mount-point", "")]);
    let script = "mount -t tmpfs -o size=16m none disk && exec \"$0\" measure project --python python3 --runner unittest \
        --test test_it.py";
    let mut command = std::process::Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_foretrace")]);
    let output =
        crate::common::Output::of(command.current_dir(desk.path("")).env("FORETRACE_CACHE", desk.path("disk")));
    output.assert_refused(1, "disk filled up while tests ran");
    assert_eq!(output.stdout, "");
}
