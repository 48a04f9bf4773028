//! `ask --batch`, on a server that fails as `batch_server.py` describes.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::caching::build_long_prompts;
use super::rig::{Scripted, database, forget_answers, stored};
use crate::common::{Desk, Output, tools_python, wait_until};

const WAYS: [(&str, &[&str]); 4] =
    [("openai/gpt-5.6", &[]), ("openai/gpt-5.6", &["--api", "responses"]), ("anthropic/m", &[]), ("gemini/m", &[])];
const OPTIONS: [&str; 7] = ["--batch", "--retry-wait", "0.002", "--price", "10,100", "--max-tokens", "200"];
/// Half of what the server's 4,000 and 100 tokens cost at those prices.
const COST: f64 = 0.025;

fn serve(script: Value) -> Scripted {
    Scripted::start_file("batch_server.py", script)
}

fn ask(server: &Scripted, desk: &Desk, way: (&str, &[&str]), more: &[&str]) -> Command {
    server.ask(desk, way, &[&OPTIONS[..], more].concat())
}

fn sizes(server: &Scripted) -> Vec<usize> {
    server.requests().iter().map(|batch| batch["fates"].as_object().unwrap().len()).collect()
}

fn assert_answered(desk: &Desk, output: &Output, count: usize) {
    assert_eq!(output.code, 0, "{}", output.stderr);
    let answers = stored(desk, "suite");
    assert_eq!(answers.len(), count);
    for (_, answer) in answers {
        assert_eq!(json!([answer["status"], answer["cost_usd"], answer["besides"]]), json!(["answered", COST, null]));
    }
    forget_answers(desk, "suite");
}

#[test]
fn no_request_is_lost_or_paid_twice_whatever_becomes_of_the_command_or_its_batch() {
    let desk = Desk::new();
    let items = build_long_prompts(&desk).len();
    for way in WAYS {
        // Killed after the provider took the batch, and before it said so. Even a plain `ask` then collects it.
        let server = serve(json!({"creates": ["hang"]}));
        let mut child = ask(&server, &desk, way, &[]).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the batch has arrived", || sizes(&server) == [items]);
        child.kill().and_then(|()| child.wait()).unwrap();
        let dry = Output::of(&mut ask(&server, &desk, way, &["--dry-run"])).stdout;
        assert!(dry.contains(&format!("{items} more are in batches")), "{dry}");
        let open: String = database(&desk, "suite")
            .query_row("SELECT json FROM work WHERE kind = 'batches' AND json != '[]'", [], |row| row.get(0))
            .unwrap();
        assert_eq!(Output::of(&mut server.ask(&desk, way, &OPTIONS[1..])).code, 0, "{way:?}");
        // As if it had been killed again, with the answers stored and the batch still open.
        let reopen = "UPDATE work SET json = ? WHERE rowid = (SELECT max(rowid) FROM work WHERE kind = 'batches')";
        database(&desk, "suite").execute(reopen, [open]).unwrap();
        assert_answered(&desk, &Output::of(&mut ask(&server, &desk, way, &[])), items);
        assert_eq!(sizes(&server), [items], "{way:?}");

        let server = serve(json!({"creates": ["drop", "500"], "partial": true, "flaky": true}));
        assert_answered(&desk, &Output::of(&mut ask(&server, &desk, way, &[])), items);
        let answered = server.requests().into_iter().flat_map(|batch| batch["fates"].as_object().unwrap().clone());
        assert_eq!(answered.filter(|(_, fate)| fate == "answered").count(), items, "{way:?}");
    }
}

#[test]
fn all_models_batches_are_sent_at_once_and_none_is_forgotten() {
    let desk = Desk::new();
    let items = build_long_prompts(&desk).len();
    // The second try is stored moments after the first.
    let server = serve(json!({"creates": ["drop", "hang"]}));
    let mut child = ask(&server, &desk, WAYS[0], &[]).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the batch has arrived", || sizes(&server) == [items]);
    child.kill().and_then(|()| child.wait()).unwrap();
    let other = || Output::of(&mut server.ask(&desk, WAYS[0], &["--batch", "--retry-wait", "0.002"])).stderr;
    let told = other();
    assert!(told.contains(&format!("{items} requests in open batches under other settings")), "{told}");
    assert_eq!(Output::of(&mut ask(&server, &desk, WAYS[0], &[])).code, 0);
    assert_eq!(sizes(&server), [items, items]);
    assert!(!other().contains("open batches"));

    let server = serve(json!({}));
    let both = ["--model", "openai/second", "--batch", "--retry-wait", "600"];
    let mut child = server.ask(&desk, ("openai/first", &[]), &both).stderr(Stdio::null()).spawn().unwrap();
    wait_until("both batches have arrived", || sizes(&server) == [items, items]);
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[test]
fn batches_keep_to_the_cap_the_size_limit_and_the_providers_queue() {
    let desk = Desk::new();
    let items = build_long_prompts(&desk);
    let server = serve(json!({}));
    let stopped = Output::of(&mut ask(&server, &desk, WAYS[2], &["--samples", "5", "--max-cost", "0.3"]));
    stopped.assert_refused(1, "stopped at --max-cost");
    let paid = sizes(&server).iter().sum::<usize>() as f64 * COST;
    assert!(sizes(&server).len() > 1 && (0.15..=0.3).contains(&paid), "{paid}");
    forget_answers(&desk, "suite");

    let server = serve(json!({"queue": 3}));
    assert_answered(&desk, &Output::of(&mut ask(&server, &desk, WAYS[0], &["--samples", "2"])), 2 * items.len());
    assert_eq!(sizes(&server).iter().sum::<usize>(), 2 * items.len());

    let (server, bytes) = (serve(json!({})), items.iter().map(|it| it["messages"].to_string().len()).sum::<usize>());
    let samples = 21_000_000 / bytes;
    let output = Output::of(&mut ask(&server, &desk, WAYS[3], &["--samples", &samples.to_string()]));
    assert_answered(&desk, &output, samples * items.len());
    assert_eq!(sizes(&server).len(), 2);

    let refused = |way, more: &[&str], words| Output::of(&mut server.ask(&desk, way, more)).assert_refused(2, words);
    refused(("ollama/m", &[]), &["--batch"], "has no batch service");
    refused(WAYS[2], &["--batch", "--access", "files"], "cannot answer the calls of tools");
    refused(WAYS[0], &["--batch", "--price", "1,1", "--max-cost", "1"], "needs a token limit");
}

#[test]
#[ignore = "needs the SDKs of OpenAI, Anthropic and Google"]
fn requests_and_replies_have_the_types_of_the_providers_sdks() {
    let desk = Desk::new();
    let items = build_long_prompts(&desk).len();
    for way in WAYS {
        let server = serve(json!({"partial": true}));
        assert_answered(&desk, &Output::of(&mut ask(&server, &desk, way, &["--samples", "2"])), 2 * items);
        desk.write(&[("batches.json", &json!(server.requests()).to_string())]);
        let mut check = Command::new(tools_python());
        check.args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/sdk_types.py")]);
        check.args([way.0.split('/').next().unwrap(), &server.url(way.0)]).env_clear();
        let output = Output::of(check.stdin(std::fs::File::open(desk.path("batches.json")).unwrap()));
        assert_eq!(output.stdout.trim(), (2 * items).to_string(), "{way:?} {}", output.stderr);
    }
}
