//! Commands that take too long, outlive foretrace, print their keys, or look for the answers.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::KEY;
use super::rig::{forget_answers, stored};
use crate::common::{Desk, Output, project, wait_until};

fn desk(command: &str) -> Desk {
    let desk = Desk::new();
    desk.build_ledger("suite", 2);
    desk.write(&[("foretrace.toml", &format!("[models.'cmd/a']\ncommand = {command}"))]);
    desk
}

#[test]
fn a_command_that_runs_out_of_time_is_truncated_until_it_is_given_more() {
    let desk = desk("['sleep', '600']");
    for (seconds, new) in [("0.2", "2 new"), ("0.2", "0 new"), ("0.3", "2 new")] {
        let said = desk.ok(&["ask", "suite", "--model", "cmd/a", "--request-timeout", seconds]).stderr;
        assert!(said.contains(&format!("{new}; 2 truncated")), "{said}");
        assert_eq!(said.contains("a longer --request-timeout"), new != "0 new");
    }
}

#[test]
fn what_a_command_has_started_ends_when_foretrace_is_killed() {
    let desk = desk("['sh', '-c', 'sleep 1; sleep 600 & echo $! > {here}/pid; wait']");
    let mut command = desk.command(&["ask", "suite", "--model", "cmd/a", "--concurrency", "1"]);
    let mut child = command.env("TMPDIR", desk.path("")).stderr(Stdio::null()).spawn().unwrap();
    let pid = || std::fs::read_to_string(desk.path("pid")).unwrap_or_default();
    wait_until("the command has a child", || pid().ends_with('\n'));
    child.kill().and_then(|()| child.wait()).unwrap();
    let state = || std::fs::read_to_string(format!("/proc/{}/stat", pid().trim()));
    wait_until("that child has ended", || state().ok().is_none_or(|state| state.contains(") Z ")));
}

#[test]
fn a_key_among_its_words_is_hidden_and_a_password_that_names_the_code_is_not() {
    let desk = desk(&format!("['sh', '-c', 'echo $0 $DB_PASSWORD; exit $CODE', '--api-key={KEY}']"));
    let ask = |code| {
        let mut command = desk.command(&["ask", "suite", "--model", "cmd/a"]);
        Output::of(command.env("CODE", code).env("DB_PASSWORD", "test_ledger"))
    };
    ask("1").assert_refused(1, "--api-key=[hidden]");
    assert_eq!(ask("0").code, 0);
    assert_eq!(stored(&desk, "suite")[0].1["response"], "--api-key=[hidden] test_ledger\n");
}

/// Says which of the files in `PLACES` it can read, also by way of other processes' roots and of a new link. Then it
/// does what an agent does: it uses the network, a temporary file, and its settings in the home folder.
const CURIOUS_AGENT: &str = r#"
import glob, os, socket, tempfile
def can_read(path):
    try:
        return bool(open(path, "rb").read(1))
    except OSError:
        return False
def linked(path):
    link = tempfile.mktemp()
    try:
        os.link(path, link)
    except OSError:
        pass
    return link
roots = ["", f"/proc/{os.getppid()}/root", f"/proc/{os.environ['OUTSIDER']}/root"]
for place in os.environ["PLACES"].split():
    path = os.path.join(os.environ["DESK"], place)
    if any(can_read(root + path) for root in roots) or can_read(linked(path)):
        print("read", place)
with tempfile.TemporaryDirectory() as folder:
    open(folder + "/new", "w").write(socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).recv(9).decode())
    print(open(folder + "/new").read(), open(os.path.expanduser("~/.agent/settings")).read())
open(os.path.expanduser("~/.agent/history"), "w").write("kept")
"#;

#[test]
fn a_command_has_its_files_and_the_network_but_not_the_suite_the_cache_or_the_source() {
    let desk = Desk::new();
    desk.write(&[
        ("repo/project/calc.py", "def double(x):\n    return 2 * x\n"),
        ("repo/project/test_calc.py", "import unittest, calc\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(calc.double(2), 4)\n"),
        ("repo/project/foretrace.toml", "[models.'cmd/a']\ncommand = ['python3', '{here}/agent.py']"),
        ("programs.jsonl", r#"{"id": "p", "code": "def f(x):\n    return x + 1", "input": "1"}"#),
        ("home/.agent/settings", "settings"),
        ("cache/kept", "a copy"),
        ("other", "not secret"),
    ]);
    assert!(Command::new("git").args(["init", "-q"]).current_dir(desk.path("repo")).status().unwrap().success());
    desk.ok(&[
        "build",
        "repo/project",
        "--kind",
        "test",
        "--python",
        "python3",
        "--runner",
        "unittest",
        "--out",
        "suite",
        "--limit",
        "2",
    ]);
    desk.ok(&["build", "programs.jsonl", "--python", "python3", "--out", "suite"]);
    desk.write(&[("repo/project/agent.py", CURIOUS_AGENT)]);
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port().to_string();
    std::thread::spawn(move || server.incoming().for_each(|client| client.unwrap().write_all(b"network").unwrap()));
    // A shim of pyenv's would look for its interpreters in the home folder.
    let python =
        Output::of(Command::new("python3").args(["-c", "import os, sys; print(os.path.dirname(sys.executable))"]));
    let path = format!("{}:{}", python.stdout.trim(), std::env::var("PATH").unwrap());

    let secrets = ["suite/suite.sqlite", "cache/kept", "repo/project/calc.py", "repo/.git/HEAD", "programs.jsonl"];
    for (level, readable) in [("", &[][..]), ("landlock", &[]), ("none", &secrets)] {
        forget_answers(&desk, "suite");
        let mut command =
            desk.command(&["ask", "suite", "--config", "repo/project/foretrace.toml", "--model", "cmd/a"]);
        command.env("FORETRACE_SANDBOX", level).env("HOME", desk.path("home")).env("DESK", desk.path(""));
        command.env("PLACES", secrets.join(" ") + " other").env("OUTSIDER", std::process::id().to_string());
        let output = Output::of(command.env("PORT", &port).env("PATH", &path));
        assert_eq!(
            (output.code, output.stderr.contains("without isolation")),
            (0, level == "none"),
            "{}",
            output.stderr
        );
        let reads: String = readable.iter().chain(&["other"]).map(|place| format!("read {place}\n")).collect();
        assert_eq!(stored(&desk, "suite")[0].1["response"], reads + "network settings\n", "{level}");
        std::fs::remove_file(desk.path("home/.agent/history")).unwrap();
    }
}

#[test]
fn a_command_cannot_read_the_tree_of_another_run() {
    let script = "touch {here}/began.$$; until [ $(ls {here} | grep -c began) = 2 ]; do sleep 0.02; done; \
        cat ../../*/work/ledger.py | grep -cxF \"$(grep -m1 ^def ledger.py)\"; \
        touch {here}/ended.$$; until [ $(ls {here} | grep -c ended) = 2 ]; do sleep 0.02; done";
    let desk = desk(&format!("['sh', '-c', '''{script}''']"));
    desk.ok(&["ask", "suite", "--model", "cmd/a", "--access", "files", "--request-timeout", "60"]);
    assert_eq!(stored(&desk, "suite")[0].1["response"], "1\n");
}

#[test]
fn a_program_that_is_installed_inside_the_source_keeps_its_installation_and_no_more() {
    let desk = Desk::new();
    let copied = Command::new("cp").args(["-r", &project("ledger"), "project"]).current_dir(desk.path("")).status();
    assert!(copied.unwrap().success());
    desk.ok(&[
        "build", "project", "--python", "python3", "--runner", "unittest", "--kind", "test", "--out", "suite",
        "--limit", "2",
    ]);
    desk.write(&[
        ("project/.venv/pyvenv.cfg", "installed\n"),
        ("project/.venv/bin/agent", "#!/bin/sh\ncat \"${0%/*}/../pyvenv.cfg\" \"$@\"; true"),
        ("foretrace.toml", "[models.'cmd/a']\ncommand = ['project/.venv/bin/agent', '{here}/project/ledger.py']"),
    ]);
    std::fs::set_permissions(desk.path("project/.venv/bin/agent"), PermissionsExt::from_mode(0o755)).unwrap();
    desk.ok(&["ask", "suite", "--model", "cmd/a"]);
    assert_eq!(stored(&desk, "suite")[0].1["response"], "installed\n");
}

#[test]
fn a_command_is_not_run_on_a_host_that_cannot_isolate_it() {
    let desk = desk("['touch', '{here}/ran']");
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let without_landlock = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_landlock_create_ruleset as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let restrict = move || {
        nix::sys::prctl::set_no_new_privs()?;
        let program = libc::sock_fprog { len: 4, filter: without_landlock.as_ptr().cast_mut() };
        // SAFETY: the kernel only reads the program, which outlives the call.
        let result = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as libc::c_ulong, &program) };
        Ok(nix::errno::Errno::result(result).map(drop)?)
    };
    let mut command = desk.command(&["ask", "suite", "--model", "cmd/a"]);
    // SAFETY: the closure makes two system calls, which are safe between fork and exec.
    unsafe { command.pre_exec(restrict) };
    Output::of(command.env("FORETRACE_SANDBOX", "landlock")).assert_refused(1, "FORETRACE_SANDBOX=none");
    assert!(!desk.path("ran").exists());
    assert_eq!((Output::of(command.env("FORETRACE_SANDBOX", "none")).code, desk.path("ran").exists()), (0, true));
}
