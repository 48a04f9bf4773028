//! `--max-cost` against servers that keep their own account of what they bill.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use wiremock::{MockServer, Request, ResponseTemplate};

use super::rig::{Scripted, WAYS, forget_answers, stored};
use super::{MODEL, ask, mock};
use crate::common::{Desk, Output};

/// What a server does with a request.
enum Act {
    /// Writes so many tokens, or as many as the request allows.
    Write(u64),
    CallTool(u64),
    IgnoreLimit(u64),
    /// Writes all that the request allows, but the stream ends before it says so.
    BreakOff,
    Refuse(u16, &'static str),
}

/// Each request's limit of tokens, and its cost.
type Account = Vec<(Option<u64>, f64)>;
/// It gets the number of the request, from 0, and its limit.
type Script = fn(usize, Option<u64>) -> Act;

/// Bills $1 and $10 a million tokens, and counts a token for each byte of the messages.
struct Provider {
    server: MockServer,
    account: Arc<Mutex<Account>>,
}

impl Provider {
    fn start(act: Script) -> Self {
        let account = Arc::new(Mutex::new(Vec::new()));
        let entries = Arc::clone(&account);
        let server = mock(move |request: &Request| {
            let (body, mut entries) = (request.body_json::<Value>().unwrap(), entries.lock().unwrap());
            let (limit, read) = (body["max_tokens"].as_u64(), body["messages"].to_string().len() as u64);
            let act = act(entries.len(), limit);
            let (wanted, written) = match act {
                Act::Write(tokens) | Act::CallTool(tokens) => (tokens, tokens.min(limit.unwrap_or(tokens))),
                Act::IgnoreLimit(tokens) => (tokens, tokens),
                Act::BreakOff => (0, limit.unwrap()),
                Act::Refuse(status, message) => {
                    entries.push((limit, 0.0));
                    return ResponseTemplate::new(status).set_body_json(json!({"error": {"message": message}}));
                }
            };
            entries.push((limit, (read + 10 * written) as f64 / 1e6));
            if matches!(act, Act::BreakOff) {
                return ResponseTemplate::new(200).set_body_raw("data: {}\n\n", "text/event-stream");
            }
            let calls = matches!(act, Act::CallTool(_)).then(|| json!([{"id": "c", "function": {"name": "list"}}]));
            let message = json!({"content": r#"{"outcome": "passed"}"#, "tool_calls": calls});
            let choice = json!({"message": message, "finish_reason": if written < wanted { "length" } else { "stop" }});
            let completion =
                json!({"choices": [choice], "usage": {"prompt_tokens": read, "completion_tokens": written}});
            ResponseTemplate::new(200).set_body_json(completion).set_delay(Duration::from_millis(10))
        });
        Self { server, account }
    }

    fn command(&self, desk: &Desk, cap: &str) -> Command {
        let mut command = ask(desk, "suite", MODEL, &self.server.uri());
        command.args(["--price", "1,10", "--max-cost", cap, "--retry-wait", "0.001"]);
        command
    }

    fn billed(&self) -> f64 {
        self.account.lock().unwrap().iter().map(|(_, usd)| usd).sum()
    }

    fn limits(&self) -> Vec<Option<u64>> {
        self.account.lock().unwrap().iter().map(|(limit, _)| *limit).collect()
    }
}

fn desk(items: usize) -> Desk {
    let desk = Desk::new();
    desk.build_ledger("suite", items);
    desk
}

fn statuses(desk: &Desk) -> Vec<Value> {
    stored(desk, "suite").into_iter().map(|(_, answer)| answer["status"].clone()).collect()
}

#[test]
fn the_bill_stays_under_the_cap_with_any_concurrency_samples_tools_and_retries() {
    let desk = desk(2);
    let acts: [(Script, &[&str]); 4] = [
        (|number, _| Act::Write(if number == 0 { 20 } else { 30_000 }), &[]),
        (|number, _| Act::Write(if number == 0 { 20 } else { 30_000 }), &["--max-tokens", "5000"]),
        (|number, _| Act::CallTool(if number < 3 { 20 } else { 9000 }), &["--access", "files"]),
        (|number, _| if number % 3 == 0 { Act::Write(20) } else { Act::BreakOff }, &[]),
    ];
    for (act, options) in acts {
        for (cap, concurrency) in [(0.1, "1"), (0.1, "16"), (1.5, "64")] {
            forget_answers(&desk, "suite");
            let provider = Provider::start(act);
            let mut command = provider.command(&desk, &cap.to_string());
            command.args(options).args(["--samples", "40", "--concurrency", concurrency]);
            for _ in 0..2 {
                Output::of(&mut command).assert_refused(1, "stopped at --max-cost");
                assert!((cap / 4.0..=cap).contains(&provider.billed()), "{options:?} {cap} {}", provider.billed());
            }
        }
    }
}

#[test]
fn an_answer_that_the_money_cut_off_is_not_scored_and_is_asked_again() {
    let (desk, provider) = (desk(2), Provider::start(|_, _| Act::Write(30_000)));
    Output::of(&mut provider.command(&desk, "0.1")).assert_refused(1, "stopped at --max-cost 0.1");
    assert_eq!(statuses(&desk), ["provider_error"]);
    let output = Output::of(&mut provider.command(&desk, "1"));
    assert_eq!((output.code, statuses(&desk)), (0, vec![json!("answered"); 2]), "{}", output.stderr);
    let total = desk.ok(&["score", "suite", "--json"]).json_lines()[0]["models"][0]["usage"]["cost_usd"].as_f64();
    assert!((total.unwrap() - provider.billed()).abs() < 1e-9);
}

#[test]
fn a_limit_that_the_user_did_not_choose_decides_no_score() {
    const OVERFLOW: Act = Act::Refuse(400, "This model's maximum context length is 8192 tokens");
    const TOO_MANY: Act = Act::Refuse(400, "max_tokens is too large. This model supports at most 16384");
    const TOO_FAST: Act = Act::Refuse(429, "Request too large for m on tokens per min");
    type Case = (Script, &'static [&'static str], &'static str, [Option<u64>; 2]);
    let cases: [Case; 6] = [
        (|_, _| Act::Write(50_000), &[], "answered", [Some(32_000), Some(128_000)]),
        (|_, _| Act::Write(50_000), &["--max-tokens", "900"], "truncated", [Some(900), Some(900)]),
        (|_, limit| if limit.is_some() { OVERFLOW } else { Act::Write(9) }, &[], "answered", [Some(32_000), None]),
        (|_, limit| if limit.is_some() { TOO_MANY } else { Act::Write(9) }, &[], "answered", [Some(32_000), None]),
        (
            |_, limit| if limit > Some(9000) { TOO_FAST } else { Act::Write(9) },
            &[],
            "answered",
            [Some(32_000), Some(8000)],
        ),
        (|_, _| OVERFLOW, &[], "context_overflow", [Some(32_000), None]),
    ];
    let desk = desk(2);
    for (act, options, status, limits) in cases {
        forget_answers(&desk, "suite");
        let provider = Provider::start(act);
        let output = Output::of(provider.command(&desk, "100").args(options).args(["--concurrency", "1"]));
        assert_eq!((output.code, statuses(&desk)), (0, vec![json!(status); 2]), "{}", output.stderr);
        assert_eq!(provider.limits()[..2], limits);
    }
}

#[test]
fn what_no_cap_can_hold_for_is_refused_or_stopped() {
    let (desk, provider) = (desk(2), Provider::start(|_, _| Act::IgnoreLimit(50_000)));
    Output::of(provider.command(&desk, "100").args(["--concurrency", "1"])).assert_refused(1, "has billed more");
    desk.write(&[("foretrace.toml", &format!("[models.'{MODEL}']\nextra_body = {{ n = 8 }}"))]);
    Output::of(&mut provider.command(&desk, "100")).assert_refused(2, "sets `n`");
    assert_eq!(provider.limits().len(), 1);
}

#[test]
fn every_protocol_is_told_the_limit_that_the_money_allows() {
    let (desk, server) = (desk(2), Scripted::start(json!({"turns": [], "answer": "a"})));
    let fields =
        ["max_completion_tokens", "max_output_tokens", "max_tokens", "maxOutputTokens", "max_tokens", "num_predict"];
    for (way, field) in WAYS.into_iter().zip(fields) {
        let before = server.requests().len();
        Output::of(&mut server.ask(&desk, way, &["--price", "0,1000", "--max-cost", "0.7775"]));
        let body = server.requests()[before]["body"].as_str().unwrap().to_owned();
        assert!(body.contains(&format!("\"{field}\":777")), "{way:?}");
    }
}
