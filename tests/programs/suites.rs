//! What commands do with a suite that is unfinished or read-only, and what they tell others of where it was built.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::{build, build_from, double, import, json_lines};
use crate::common::{Desk, Output, project};

#[test]
fn no_command_takes_a_stopped_build_for_the_whole_until_it_is_repeated() {
    let desk = Desk::new();
    build(&desk, &[double()], &[]);
    let db = rusqlite::Connection::open(desk.path("suite/suite.sqlite")).unwrap();
    db.execute("UPDATE builds SET json = json_set(json, '$.complete', json('false'))", []).unwrap();
    let commands = [
        "score suite",
        "compare suite baseline/oracle baseline/random",
        "report suite",
        "export suite --format items",
        "export suite --format exclusions",
        "merge suite --out merged",
        "score merged",
    ];
    let run = |command: &str| desk.run(&Vec::from_iter(command.split(' ')));
    commands.iter().for_each(|command| run(command).assert_refused(1, "is unfinished"));
    build(&desk, &[double()], &[]);
    commands.iter().for_each(|command| assert_eq!(run(command).code, 0, "{command}"));
}

fn judge(desk: &Desk, lines: &[(&str, &str)]) -> std::process::Command {
    desk.write(&[("lines", &json_lines(lines.iter().map(|(id, text)| json!({"id": id, "response": text}))))]);
    let mut command = desk.command(&["judge", "suite"]);
    command.stdin(fs::File::open(desk.path("lines")).unwrap());
    command
}

#[test]
fn judging_and_exporting_change_nothing_and_a_read_only_suite_can_be_scored() {
    let desk = Desk::new();
    build(&desk, &[double()], &["input"]);
    import(&desk, "m", &[("input/double", "double((1, 2))")]);
    let content = || fs::read(desk.path("suite/suite.sqlite")).unwrap();
    let (before, lines) = (content(), [("input/double", "double([1, 1 + 1])")]);
    assert_eq!(Output::of(&mut judge(&desk, &lines)).json_lines()[0]["reward"], 1.0);
    desk.ok(&["export", "suite", "--format", "sft"]);

    let set_mode = |name, mode| fs::set_permissions(desk.path(name), Permissions::from_mode(mode)).unwrap();
    let run = |mut command: std::process::Command| {
        /// Lets root write whatever a file's mode is. Other users do not have it, and the call then fails harmlessly.
        const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
        // SAFETY: the closure makes one system call, which is allowed between fork and exec.
        unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0))) };
        Output::of(&mut command)
    };
    let command = |words: &str| desk.command(&Vec::from_iter(words.split(' ')));
    set_mode("suite", 0o555);
    // Without its folder, a suite cannot be written to even where its file could.
    for mode in [0o644, 0o444] {
        set_mode("suite/suite.sqlite", mode);
        assert!(run(command("score suite --format csv")).stdout.contains("m,input,pass@1,,1"));
    }
    assert_eq!(run(judge(&desk, &lines)).json_lines()[0]["reward"], 1.0);
    for words in [
        "compare suite m baseline/oracle",
        "export suite --format sft",
        "merge suite --out merged",
        "report suite --out page.html",
    ] {
        let output = run(command(words));
        assert_eq!(output.code, 0, "{words}: {}", output.stderr);
    }
    run(command("report suite")).assert_refused(1, "--out");
    set_mode("suite", 0o755);
    assert!(content() == before && desk.path("page.html").is_file());
}

#[test]
fn an_item_that_cannot_be_judged_gets_an_error_and_the_others_their_rewards() {
    let desk = Desk::new();
    build(&desk, &[double()], &["input", "output"]);
    let lines = [("input/double", "double([1, 2])"), ("output/double", "[2, 4]")].repeat(2);
    let output = Output::of(judge(&desk, &lines).env("FORETRACE_PYTHON", "/no/python"));
    output.assert_refused(2, "2 of the lines could not be judged");
    let replies = output.json_lines();
    let replies = Vec::from_iter(replies.iter().map(|reply| (reply["error"].is_string(), reply["reward"].as_f64())));
    assert_eq!(replies, [(true, None), (false, Some(1.0))].repeat(2));
}

#[test]
fn nothing_that_is_meant_for_others_names_the_users_folders() {
    use std::io::Read;

    use base64::Engine;
    let desk = Desk::new();
    let missing = format!("def f(x):\n    open({:?})", desk.path("client work/missing"));
    let rows = json_lines([double(), json!({"id": "fails", "code": missing, "input": "1"})]);
    desk.write(&[("client work/p.jsonl", &rows)]);
    build_from(&desk, "client work/p.jsonl", &["output", "trace"], &[]);
    desk.build_ledger("suite", 2);
    import(&desk, &format!("cmd/{}", desk.path("model").display()), &[("output/double", "1")]);
    desk.ok(&["report", "suite", "--no-source"]);
    let page = fs::read_to_string(desk.path("suite/report.html")).unwrap().replace("&#x2f;", "/");
    let mut unpacked = String::new();
    for packed in regex::Regex::new(r"H4sI[\w+/=]+").unwrap().find_iter(&page) {
        let bytes = base64::prelude::BASE64_STANDARD.decode(packed.as_str()).unwrap();
        flate2::read::GzDecoder::new(&bytes[..]).read_to_string(&mut unpacked).unwrap();
    }
    assert!(page.contains("p.jsonl") && unpacked.contains("cmd/model"));
    let exports = ["items", "sft", "next-state", "cwm", "exclusions"];
    let exports = exports.map(|format| desk.ok(&["export", "suite", "--format", format]).stdout);
    for text in exports.iter().chain([&page, &unpacked]) {
        for folder in [desk.path("").to_str().unwrap(), "client work", &project("")] {
            assert!(!text.is_empty() && !text.contains(folder), "{folder} in {text}");
        }
    }
}
