//! Conversations that cost too much, and answers that are not where they should be.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use wiremock::{MockServer, Request, ResponseTemplate};

use super::{MODEL, ask, metric, mock};
use crate::common::{Desk, Output};

const ANSWER: &str = r#"{"outcome": "passed"}"#;

/// A model that says this in each turn, and calls a tool in all but the last. A turn has 1,000 tokens.
fn saying(texts: &'static [&str]) -> MockServer {
    mock(move |request: &Request| {
        let body: Value = request.body_json().unwrap();
        let turn = body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "assistant").count();
        let calls = (turn + 1 < texts.len()).then(|| json!([{"id": "c", "function": {"name": "list"}}]));
        let choice = json!({"message": {"content": texts[turn], "tool_calls": calls}});
        let usage = json!({"prompt_tokens": 50_000, "completion_tokens": 1000});
        ResponseTemplate::new(200).set_body_json(json!({"choices": [choice], "usage": usage}))
    })
}

#[test]
fn the_limit_of_the_cost_holds_between_turns_and_over_repeats() {
    let (desk, server) = (Desk::new(), saying(&[""; 20]));
    desk.build_ledger("suite", 2);
    let mut command = ask(&desk, "suite", MODEL, &server.uri());
    command.args(["--access", "files", "--price", "0,1000", "--max-cost", "3.5"]);
    for _ in 0..2 {
        Output::of(&mut command).assert_refused(1, "stopped at --max-cost 3.5: $3.0000 is spent");
        assert_eq!(desk.run(&["score", "suite", "--json"]).json_lines()[0]["models"][0]["usage"]["cost_usd"], 3.0);
    }
}

#[test]
fn an_answer_beside_a_call_counts_unless_a_later_one_replaces_it() {
    let desk = Desk::new();
    desk.build_ledger("suite", 2);
    let (stands, replaced) = (saying(&[ANSWER, "Let me check.", "It stands."]), saying(&[r#"{"wall_ms": 1}"#, ANSWER]));
    for (server, response) in [(stands, format!("{ANSWER}\n\nIt stands.")), (replaced, ANSWER.to_owned())] {
        super::rig::forget_answers(&desk, "suite");
        let output = Output::of(ask(&desk, "suite", MODEL, &server.uri()).args(["--access", "files"]));
        assert!(output.code == 0 && !output.stderr.contains("warning"), "{}", output.stderr);
        assert_eq!(super::rig::stored(&desk, "suite")[0].1["response"], response);
        let scores = desk.ok(&["score", "suite", "--json"]);
        assert_eq!(metric(&scores, &format!("{MODEL} (access=files)"), "unreadable_rate"), (0.0, 2));
    }
}

#[test]
fn a_model_that_does_not_reason_is_asked_for_encrypted_reasoning_only_until_it_says_so() {
    let (desk, included) = (Desk::new(), Arc::new(Mutex::new(Vec::new())));
    desk.build_ledger("suite", 2);
    let seen = Arc::clone(&included);
    let server = mock(move |request: &Request| {
        let includes = request.body_json::<Value>().unwrap()["include"] == json!(["reasoning.encrypted_content"]);
        seen.lock().unwrap().push(includes);
        let error = json!({"message": "Encrypted content is not supported with this model.", "param": "include"});
        let output = json!([{"type": "message", "content": [{"type": "output_text", "text": ANSWER}]}]);
        let (status, body) = if includes { (400, json!({"error": error})) } else { (200, json!({"output": output})) };
        ResponseTemplate::new(status).set_body_json(body)
    });
    let mut command = ask(&desk, "suite", "openai/m", &server.uri());
    command.args(["--api", "responses", "--access", "files", "--concurrency", "1", "--samples", "2", "--retries", "0"]);
    let output = Output::of(&mut command);
    assert!(output.code == 0 && output.stderr.contains("4 of 4 answers"), "{}", output.stderr);
    assert_eq!(*included.lock().unwrap(), [true, false, false, false, false]);
}

#[test]
fn a_model_whose_first_responses_hold_no_answer_earns_one_warning() {
    let (desk, server) = (Desk::new(), saying(&["It passes."]));
    desk.build_ledger("suite", 2);
    let said = Output::of(ask(&desk, "suite", MODEL, &server.uri()).args(["--samples", "6"])).stderr;
    assert_eq!(said.matches("no answer that can be read in its first 5 responses").count(), 1, "{said}");
}
