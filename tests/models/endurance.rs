//! Long runs that are disturbed: by the server, by `kill -9`, and by Ctrl-C.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::rig::{Scripted, WAYS, database, stored};
use crate::common::{Desk, Output, wait_until};

/// A suite whose nth item has the prompt `item n`, which is also its digest.
fn numbered(desk: &Desk, items: usize) {
    desk.build_ledger("suite", 2);
    let script = format!(
        "INSERT INTO blobs (digest, text) VALUES ('template', 'item {{{{ n }}}}');
         WITH RECURSIVE numbers(n) AS (SELECT 1 UNION SELECT n + 1 FROM numbers WHERE n < {items})
         INSERT INTO items SELECT n, build, task, n, 'item ' || n, json_set(json, '$.prompt', json_object(
             'templates', json('[[\"user\", \"template\"]]'), 'values', json_object('n', n), 'files', json('[]'))), machine
         FROM numbers, (SELECT * FROM items LIMIT 1);
         DELETE FROM items WHERE prompt_digest NOT LIKE 'item %'"
    );
    database(desk, "suite").execute_batch(&script).unwrap();
}

fn count(desk: &Desk) -> usize {
    database(desk, "suite").query_row("SELECT count(*) FROM answers", [], |row| row.get(0)).unwrap()
}

#[test]
fn five_thousand_items_are_each_answered_once_through_faults_and_three_kills() {
    let desk = Desk::new();
    numbered(&desk, 5000);
    let server = Scripted::start(json!({"turns": [], "answer": "{prompt}, request {request}", "faults": 0.2}));
    let options = ["--concurrency", "32", "--request-timeout", "1", "--retry-wait", "0.002", "--retries", "100"];
    let mut command = server.ask(&desk, WAYS[2], &options);
    // Each command has a key of its own, by which the server's log tells them apart.
    let mut stored_before = HashMap::<String, HashMap<String, Value>>::new();
    for goal in [1000, 2500, 4000, 5000] {
        let key = format!("sk-until-{goal}");
        stored_before.insert(key.clone(), stored(&desk, "suite").into_iter().collect());
        command.env("ANTHROPIC_API_KEY", key);
        if goal < 5000 {
            let mut child = command.stderr(std::fs::File::create(desk.path("log")).unwrap()).spawn().unwrap();
            wait_until("enough is stored", || child.try_wait().unwrap().is_some() || count(&desk) >= goal);
            child.kill().unwrap();
            assert_eq!(child.wait().unwrap().code(), None, "{}", std::fs::read_to_string(desk.path("log")).unwrap());
        }
    }
    let output = Output::of(command.stderr(Stdio::piped()));
    assert!(output.code == 0 && output.stderr.contains("5000 of 5000 answers"), "{}", output.stderr);

    let answers: HashMap<_, _> = stored(&desk, "suite").into_iter().collect();
    assert_eq!((answers.len(), count(&desk)), (5000, 5000));
    for (prompt, answer) in &answers {
        let number = answer["response"].as_str().unwrap().strip_prefix(&format!("{prompt}, request "));
        assert!(answer["status"] == "answered" && number.unwrap().parse::<u32>().is_ok(), "{answer}");
        assert!(stored_before.values().all(|before| before.get(prompt).is_none_or(|then| then == answer)));
    }
    let requests = server.requests();
    for request in &requests {
        let body: Value = serde_json::from_str(request["body"].as_str().unwrap()).unwrap();
        let prompt = body["messages"][0]["content"].as_str().unwrap();
        assert!(!stored_before[request["key"].as_str().unwrap()].contains_key(prompt), "{prompt} was asked again");
    }
    let faults: Vec<_> = requests.iter().filter_map(|request| request["fault"].as_str()).collect();
    assert!(faults.len() > 1100 && faults.iter().collect::<HashSet<_>>().len() == 6, "{}", faults.len());
    println!("{} requests, {} faults", requests.len(), faults.len());
}

#[test]
fn ctrl_c_waits_for_what_is_in_flight_and_a_second_one_drops_it() {
    for (signals, kept) in [(&[Signal::SIGINT][..], 3), (&[Signal::SIGINT; 2], 2), (&[Signal::SIGTERM], 2)] {
        let desk = Desk::new();
        numbered(&desk, 10);
        let agent =
            "if [ \"$(cat)\" = 'item 3' ]; then touch \"$1/begun\"; until [ -e \"$1/go\" ]; do sleep 0.02; done; fi";
        let config = "[models.'cmd/m']\ncommand = ['sh', '{here}/agent.sh', '{here}']\nconcurrency = 1";
        desk.write(&[("agent.sh", agent), ("foretrace.toml", config)]);
        let mut child = desk.command(&["ask", "suite", "--model", "cmd/m"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        wait_until("the third has begun", || desk.path("begun").exists());
        for (index, &signal) in signals.iter().enumerate() {
            kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
            assert!(index > 0 || signal == Signal::SIGTERM || lines.any(|line| line.contains("Ctrl-C again drops")));
        }
        if kept == 3 {
            desk.write(&[("go", "")]);
        }
        assert!(lines.any(|line| line == format!("error: interrupted, with {kept} of 10 answers of cmd/m stored")));
        assert_eq!((child.wait().unwrap().code(), count(&desk)), (Some(1), kept));
    }
}
