//! What requests tell a provider's cache, and how they reach a company's gateway.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::rig::{forget_answers, stored};
use super::{ask, mock};
use crate::common::{Desk, Output};

const DELAY: Duration = Duration::from_millis(100);

/// Two tests of a project whose prompts are long enough for a cache.
pub fn build_long_prompts(desk: &Desk) -> Vec<Value> {
    let rates = format!("RATES = [\n{}]\n", "    1234567890123456789012345678901234567890,\n".repeat(150));
    let shop = "from rates import RATES\n\ndef count(n):\n    return len(RATES) + n\n\ndef less(n):\n    return len(RATES) - n\n";
    let tests = "import unittest\nimport shop\n\nclass Shop(unittest.TestCase):\n    def test_count(self):\n        \
                 self.assertEqual(shop.count(2), 152)\n\n    def test_less(self):\n        self.assertEqual(shop.less(2), 148)\n";
    desk.write(&[("shop/rates.py", &rates), ("shop/shop.py", shop), ("shop/test_shop.py", tests)]);
    desk.ok(&["build", "shop", "--python", "python3", "--runner", "unittest", "--kind", "test", "--out", "suite"]);
    desk.items("suite")
}

/// A reply that reads as chat completions and as Messages.
fn reply(text: &str) -> ResponseTemplate {
    let usage = json!({"input_tokens": 1000, "cache_read_input_tokens": 9000, "output_tokens": 0});
    let (choices, content) = (json!([{"message": {"content": text}}]), json!([{"type": "text", "text": text}]));
    ResponseTemplate::new(200).set_body_json(json!({"choices": choices, "content": content, "usage": usage}))
}

#[test]
fn shared_prefixes_are_marked_alike_on_every_side_of_a_bug_and_sent_once_before_they_are_repeated() {
    let desk = Desk::new();
    let items = build_long_prompts(&desk);
    let heard = Arc::new(Mutex::new(Vec::<(Instant, Value)>::new()));
    let log = Arc::clone(&heard);
    let server = mock(move |request: &Request| {
        let body: Value = request.body_json().unwrap();
        log.lock().unwrap().push((Instant::now(), body.clone()));
        let refusal = json!({"error": {"message": "prompt_cache_options is not supported on this model"}});
        match body["model"] == "gpt-6-plain" && body["prompt_cache_options"].is_object() {
            true => ResponseTemplate::new(400).set_body_json(refusal),
            false => reply("{}").set_delay(DELAY),
        }
    });
    let run = |model, more: &[&str]| {
        forget_answers(&desk, "suite");
        let output = Output::of(ask(&desk, "suite", model, &server.uri()).args(["--samples", "2"]).args(more));
        assert_eq!(output.code, 0, "{}", output.stderr);
        (std::mem::take(&mut *heard.lock().unwrap()), output)
    };

    for (model, field) in [("openai/gpt-5.6", "prompt_cache_breakpoint"), ("anthropic/m", "cache_control")] {
        let (requests, _) = run(model, &["--price", "10,0"]);
        assert!(requests[1].0 - requests[0].0 >= DELAY, "the second must find what the first has written");
        let mut groups = BTreeMap::new();
        for (_, body) in &requests {
            let blocks = body["messages"][0]["content"].as_array().unwrap();
            let text: String = blocks.iter().map(|block| block["text"].as_str().unwrap()).collect();
            let item = items.iter().find(|item| item["messages"][0]["content"] == text).expect("an exported prompt");
            let marks = Vec::from_iter(blocks.iter().map(|block| block[field].is_object()));
            assert!(marks.len() == 4 && marks[3] && marks[..3].contains(&true), "{marks:?}");
            assert_eq!(*groups.entry(item["group"].to_string()).or_insert(marks.clone()), marks);
            assert_eq!(body["prompt_cache_options"]["mode"] == "explicit", model.starts_with("openai"));
        }
    }
    // Anthropic reads at a tenth of the price.
    assert_eq!(stored(&desk, "suite")[0].1["cost_usd"], 0.019);

    let is_plain = |(_, body): &(Instant, Value)| body["messages"][0]["content"].is_string();
    assert!(run("openai/gpt-5", &[]).0.iter().all(is_plain));
    assert_eq!(run("openai/gpt-6-plain", &[]).0.iter().filter(|it| is_plain(it)).count(), 2 * items.len());

    let estimate = |more: &[&str]| {
        let said = run("anthropic/m", &[&["--dry-run"], more].concat()).1.stdout;
        said.split("about $").nth(1).unwrap().lines().next().unwrap().parse::<f64>().unwrap()
    };
    let (uncached, cached) = (estimate(&["--price", "1000,0,1000,1000"]), estimate(&["--price", "1000,0"]));
    assert!(cached < 0.6 * uncached && (estimate(&["--price", "1000,0", "--batch"]) - cached / 2.0).abs() < 0.02);
}

#[test]
fn a_gateway_gets_the_users_headers_and_a_token_that_is_renewed_and_never_stored() {
    let desk = Desk::new();
    desk.build_ledger("suite", 2);
    let server = mock(|request: &Request| {
        let header = |name| request.headers.get(name).map_or("", |value| value.to_str().unwrap());
        if header("authorization") != "Bearer token-of-login-2" {
            return ResponseTemplate::new(401).set_body_string(format!("{} has expired", header("authorization")));
        }
        let body: Value = request.body_json().unwrap();
        let seen = ["x-team", "x-gate", "authorization", "x-api-key"].map(header).join("|");
        reply(&format!("{} {} {seen}", request.url.path(), body["model"]))
    });
    let entry = |name, model, command| {
        format!(
            "[models.{name}]\nmodel = '{model}'\nbase_url = '{}/v1/p'\nkey_command = ['sh', '-c', '{command}']\n\
             headers = {{ X-Team = 'evals' }}\nheader_variables = {{ x-gate = 'GATE' }}\nstream = false\n",
            server.uri()
        )
    };
    let login = "echo >> logins; echo token-of-login-$(wc -l < logins)";
    let models = [
        entry("azure", "openai/m", login),
        entry("vertex", "vertex-anthropic/m", login),
        entry("stale", "anthropic/m", "echo token-of-login-0"),
        entry("out", "anthropic/m", "echo Please log in >&2; exit 3"),
    ];
    desk.write(&[("foretrace.toml", &models.concat())]);
    let run = |model, gate| {
        let mut command = desk.write(&[("logins", "")]).command(&["ask", "suite", "--model", model]);
        Output::of(command.env("GATE", gate))
    };
    let paths = ["/v1/p/chat/completions \"m\"", "/v1/p/publishers/anthropic/models/m:rawPredict null"];
    for (model, path) in ["azure", "vertex"].into_iter().zip(paths) {
        let output = run(model, "secret-of-the-gate");
        assert_eq!(output.code, 0, "{}", output.stderr);
        assert_eq!(stored(&desk, "suite")[0].1["response"], format!("{path} evals|[hidden]|Bearer [hidden]|"));
        assert_eq!(std::fs::read_to_string(desk.path("logins")).unwrap(), "\n\n");
    }
    run("stale", "g").assert_refused(1, "refused the token for stale: HTTP 401: Bearer [hidden] has expired");
    run("out", "g").assert_refused(1, "gave no token: exit status: 3: Please log in");
    run("azure", "").assert_refused(2, "needs GATE for a header");
    desk.write(&[("foretrace.toml", "[models.'openai/m']\nkey_command = ['true']\n")]);
    Output::of(&mut ask(&desk, "suite", "openai/m", &server.uri())).assert_refused(2, "only a name without a slash");
}
