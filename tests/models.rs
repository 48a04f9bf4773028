//! `ask` and `import` through the real binary, on items that it has built.

mod access;
mod batches;
mod budget;
mod caching;
mod commands;
mod conversations;
mod deciding;
mod endurance;
mod providers;
mod real;
mod rig;

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use crate::common::{Desk, Output};

const MODEL: &str = "openai-compatible/m";
const KEY: &str = "sk-0123456789abcdef";
const KEY_VARIABLES: [&str; 6] = [
    "OPENAI_API_KEY",
    "OPENAI_COMPATIBLE_API_KEY",
    "ANTHROPIC_API_KEY",
    "GOOGLE_API_KEY",
    "OPENROUTER_API_KEY",
    "OLLAMA_API_KEY",
];

/// Always with an address and a key of the test's own, so that the developer's are never used.
fn ask(desk: &Desk, suite: &str, model: &str, url: &str) -> Command {
    let mut command = desk.command(&["ask", suite, "--model", model, "--base-url", url]);
    command.envs(KEY_VARIABLES.map(|name| (name, KEY)));
    command
}

/// The value of a metric over all items, and their number.
fn metric(scores: &Output, model: &str, metric: &str) -> (f64, usize) {
    let scores = &scores.json_lines()[0];
    let mut rows = scores["rows"].as_array().unwrap().iter();
    let row = rows.find(|row| row["model"] == model && row["metric"] == metric && row["slice"].is_null());
    let row = row.unwrap_or_else(|| panic!("no {metric} of {model} in {scores}"));
    (row["value"].as_f64().unwrap(), row["n"].as_u64().unwrap() as usize)
}

/// A response that has the item's outcome and time right.
fn knowing(item: &Value) -> String {
    format!(
        "<think>Hm.</think>So: {}",
        json!({"outcome": item["truth"]["outcome"], "wall_ms": item["truth"]["wall_ms"]})
    )
}

/// A server that knows each item's outcome and time. `fault` may replace its reply to the request with this number, from 0.
fn serve(
    items: Vec<Value>,
    fault: impl Fn(usize) -> Option<ResponseTemplate> + Send + Sync + 'static,
) -> (MockServer, Arc<AtomicUsize>) {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&requests);
    let respond = move |request: &Request| {
        let body: Value = request.body_json().unwrap();
        let item = items.iter().find(|item| item["messages"] == body["messages"]).expect("an exported prompt");
        let completion = json!({"choices": [{"message": {"content": knowing(item)}}]});
        let usual = ResponseTemplate::new(200).set_body_json(completion);
        fault(counter.fetch_add(1, Ordering::SeqCst)).unwrap_or(usual)
    };
    (mock(respond), requests)
}

fn mock(respond: impl wiremock::Respond + 'static) -> MockServer {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let server = MockServer::builder().start().await;
        Mock::given(matchers::method("POST")).respond_with(respond).mount(&server).await;
        server
    })
}

#[test]
fn a_terminated_ask_is_finished_without_asking_again_for_a_stored_answer() {
    let desk = Desk::new();
    let items = desk.build_ledger("suite", 4);
    let hang = ResponseTemplate::new(500).set_delay(Duration::from_secs(3600));
    let (server, requests) = serve(items, move |number| (3..5).contains(&number).then(|| hang.clone()));
    let mut command = ask(&desk, "suite", MODEL, &server.uri());
    command.args(["--samples", "2", "--concurrency", "2"]);

    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let is_stuck = || requests.load(Ordering::SeqCst) >= 5 && rig::stored(&desk, "suite").len() == 3;
    crate::common::wait_until("three answers are stored and two requests hang", is_stuck);
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.id().cast_signed()), nix::sys::signal::SIGTERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(requests.load(Ordering::SeqCst), 5);

    for summary in ["8 of 8 answers, 5 new", "8 of 8 answers, 0 new"] {
        let output = Output::of(command.stderr(Stdio::piped()));
        assert!(output.code == 0 && output.stdout.is_empty() && output.stderr.contains(summary), "{}", output.stderr);
        assert_eq!(requests.load(Ordering::SeqCst), 8 + 2);
    }
    assert_eq!(metric(&desk.ok(&["score", "suite", "--json"]), MODEL, "failure_f1"), (1.0, 4));
}

#[test]
fn a_provider_error_is_not_scored_and_fails_the_commands_until_it_is_asked_again() {
    let desk = Desk::new();
    let items = desk.build_ledger("suite", 4);
    let (server, requests) = serve(items, |number| (number == 1).then(|| ResponseTemplate::new(500)));
    let mut command = ask(&desk, "suite", MODEL, &server.uri());
    command.args(["--retries", "0", "--model", "baseline/oracle"]);

    Output::of(&mut command).assert_refused(1, "lacks 1 of 4 answers, after: HTTP 500");
    let scores = desk.run(&["score", "suite", "--json"]);
    assert_eq!((scores.code, metric(&scores, MODEL, "failure_f1")), (1, (1.0, 3)));

    assert_eq!((Output::of(&mut command).code, requests.load(Ordering::SeqCst)), (0, 5));
    assert_eq!(metric(&desk.ok(&["score", "suite", "--json"]), MODEL, "failure_f1"), (1.0, 4));
}

#[test]
fn wrong_usage_and_a_refused_key_each_give_one_message() {
    let desk = Desk::new();
    let items = desk.build_ledger("suite", 2);
    let (server, requests) = serve(items, |_| Some(ResponseTemplate::new(401).set_body_string(format!("Bad {KEY}"))));
    let run = |suite, model| Output::of(&mut ask(&desk, suite, model, &server.uri()));
    desk.run(&["ask", "suite"]).assert_refused(2, "no model to ask");
    run("suite", "acme/m").assert_refused(2, "unknown provider");
    run("suite", "baseline/psychic").assert_refused(2, "baseline/oracle");
    run("nowhere", MODEL).assert_refused(2, "not a suite");
    assert_eq!((run("suite", "baseline/static").code, requests.load(Ordering::SeqCst)), (0, 0));

    run("suite", MODEL).assert_refused(1, "refused the key for openai-compatible/m: HTTP 401: Bad [hidden]");
    assert!(!desk.ok(&["score", "suite", "--json"]).stdout.contains(MODEL));
}

#[test]
fn imported_lines_are_samples_and_a_bad_file_changes_nothing() {
    let desk = Desk::new();
    let items = desk.build_ledger("suite", 2);
    let line = |id: &Value, response: &str| format!("{}\r\n", json!({"id": id, "response": response, "other": 1}));
    let file = |second: &dyn Fn(&Value) -> String| -> String {
        items.iter().map(|item| line(&item["id"], &knowing(item)) + &line(&item["id"], &second(item))).collect()
    };
    let import = |text: &str| desk.write(&[("a.jsonl", text)]).run(&["import", "suite", "a.jsonl", "--model", "agent"]);
    let unparsed = || metric(&desk.ok(&["score", "suite", "--json"]), "agent", "unparsed_rate");
    let (half, whole, stray) = (file(&|_| "No idea.".into()), file(&knowing), line(&json!("stray"), ""));

    for summary in ["4 new, 0 replaced, 0 unchanged", "0 new, 0 replaced, 4 unchanged"] {
        let Output { code, stderr, .. } = import(&format!("{half}{stray}"));
        assert!(code == 0 && stderr.contains(summary) && stderr.contains("unknown id: 1"), "{stderr}");
        assert_eq!(unparsed(), (0.5, 2));
    }
    import(&format!("{whole}{{")).assert_refused(2, "line 5 of a.jsonl");
    import(&stray).assert_refused(1, "no answer is for an item of this suite");
    desk.run(&["import", "suite", "absent.jsonl", "--model", "agent"]).assert_refused(2, "cannot read absent.jsonl");
    desk.run(&["import", "suite", "a.jsonl", "--model", "baseline/oracle"]).assert_refused(2, "pass for a baseline");
    assert_eq!(unparsed(), (0.5, 2));

    assert!(import(&whole).stderr.contains("0 new, 2 replaced, 2 unchanged"));
    assert_eq!(unparsed(), (0.0, 2));
}
