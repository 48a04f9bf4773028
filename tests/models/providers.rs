//! Every provider against a server that follows its documentation.

use serde_json::{Value, json};

use super::rig::{Scripted, WAYS, forget_answers, page, stored};
use super::{KEY, KEY_VARIABLES, metric};
use crate::common::{Desk, Output};

const ANSWER: &str = r#"Voilà: {"outcome": "passed", "wall_ms": 1}"#;

fn start(answer: &str) -> (Desk, Scripted) {
    let desk = Desk::new();
    desk.build_ledger("suite", 2);
    let server = Scripted::start(json!({"turns": [], "answer": answer}));
    (desk, server)
}

#[test]
fn every_provider_gives_the_same_answer_tokens_and_cost_streamed_or_not() {
    let (desk, server) = start(ANSWER);
    for (way, stream) in WAYS.into_iter().flat_map(|way| [(way, &[][..]), (way, &["--no-stream"])]) {
        let price =
            format!("\u{feff}[models.'{}']\r\nprice = {{ input = 2, cache_read = 1, output = 1000 }}\r\n", way.0);
        forget_answers(desk.write(&[("foretrace.toml", &price)]), "suite");
        let output = Output::of(&mut server.ask(&desk, way, stream));
        assert!(output.code == 0 && !output.stderr.contains("warning"), "{way:?} {}", output.stderr);
        let last = server.requests().pop().unwrap();
        let streams =
            server.last_body().contains(r#""stream":true"#) || last["path"].as_str().unwrap().ends_with("sse");
        assert_eq!(streams, stream.is_empty(), "{last}");
        // OpenRouter names its own cost, and Ollama no cache.
        let cost = [("openrouter/m", 0.5), ("ollama/m", 0.13)].iter().find(|it| it.0 == way.0).map_or(0.11, |it| it.1);
        let expected = json!({
            "status": "answered", "response": ANSWER, "reasoning": "Let me see.", "transcript": [], "served_by": "m",
            "input_tokens": 50_000, "output_tokens": 30, "cost_usd": cost,
        });
        let mut answer = stored(&desk, "suite").remove(1).1;
        answer.as_object_mut().unwrap().remove("cached");
        assert_eq!(answer, expected, "{way:?} {stream:?}");
    }
    let (scores, model) = (desk.ok(&["score", "suite", "--json"]), WAYS[6].0);
    let means = ["input_tokens", "output_tokens", "cost_cents"].map(|name| metric(&scores, model, name).0.round());
    assert_eq!(means, [50_000.0, 30.0, 11.0]);
    assert_eq!(scores.json_lines()[0]["models"][0]["usage"]["cost_usd"], 0.22);
    let spending = format!("{model} used 100000 input and 60 output tokens, and cost $0.22.");
    assert!(desk.ok(&["score", "suite"]).stdout.contains(&spending) && page(&desk, "suite").0.contains(&spending));
}

#[test]
fn each_setting_reaches_each_provider_under_its_own_name() {
    let (desk, server) = start(ANSWER);
    let chat = "/response_format/json_schema/schema";
    let places = [
        ["/max_completion_tokens", "/temperature", "/reasoning_effort", chat],
        ["/max_output_tokens", "/temperature", "/reasoning/effort", "/text/format/schema"],
        ["/max_tokens", "/temperature", "/output_config/effort", "/output_config/format/schema"],
        [
            "/generationConfig/maxOutputTokens",
            "/generationConfig/temperature",
            "/generationConfig/thinkingConfig/thinkingLevel",
            "/generationConfig/responseJsonSchema",
        ],
        ["/max_tokens", "/temperature", "/reasoning_effort", chat],
        ["/options/num_predict", "/options/temperature", "/think", "/format"],
        ["/max_tokens", "/temperature", "/reasoning_effort", chat],
    ];
    for (way, places) in WAYS.into_iter().zip(places) {
        desk.write(&[(
            "foretrace.toml",
            &format!("[models.'{}']\nextra_body = {{ options = {{ seed = 7 }} }}", way.0),
        )]);
        let settings = ["--max-tokens", "99", "--temperature", "0.5", "--reasoning-effort", "low", "--schema"];
        let Output { code, stderr, .. } = Output::of(&mut server.ask(&desk, way, &settings));
        assert!(code == 0 && stderr.contains("its server ignores --schema"), "{way:?} {stderr}");
        let text = server.last_body();
        let body: Value = serde_json::from_str(&text).unwrap();
        let [limit, temperature, effort, schema] = places.map(|place| body.pointer(place).expect(place));
        assert_eq!((limit, temperature, &body["options"]["seed"]), (&json!(99), &json!(0.5), &json!(7)));
        assert!(effort.as_str().unwrap().eq_ignore_ascii_case("low") && schema["additionalProperties"] == false);
        assert!(text.contains(r#""properties":{"reasoning":{"type":"string"},"outcome":"#), "{text}");
    }
}

#[test]
fn a_budget_for_thinking_stays_below_the_token_limit() {
    let (desk, server) = start(ANSWER);
    let ask = |more| Output::of(server.ask(&desk, WAYS[2], more).args(["--reasoning-effort", "40000"]));
    assert!(ask(&[]).code == 0 && server.last_body().contains(r#""max_tokens":48000"#));
    ask(&["--max-tokens", "40000"]).assert_refused(2, "no room");
}

#[test]
fn no_key_reaches_a_suite_a_log_or_a_report() {
    let (desk, server) = start("Your key is {key}.");
    let refused = "refused-0123456789";
    let mut texts = String::new();
    for way in WAYS {
        let output = Output::of(server.ask(&desk, way, &[]).envs(KEY_VARIABLES.map(|name| (name, refused))));
        output.assert_refused(1, "Incorrect API key: [hidden]");
        texts += &(output.stderr + &Output::of(&mut server.ask(&desk, way, &["--dry-run"])).stdout);
        texts += &Output::of(&mut server.ask(&desk, way, &[])).stderr;
        // The stream has split the key in two.
        assert_eq!(stored(&desk, "suite")[0].1["response"], "Your key is [hidden].");
    }
    let agent = format!("[models.'cmd/leak']\ncommand = ['sh', '-c', 'env', '{KEY}']");
    let mut command = desk.write(&[("foretrace.toml", &agent)]).command(&["ask", "suite", "--model", "cmd/leak"]);
    texts += &Output::of(command.env("AGENT_TOKEN", KEY)).stderr;
    assert!(stored(&desk, "suite")[0].1["response"].as_str().unwrap().contains("AGENT_TOKEN=[hidden]"));

    texts += &(page(&desk, "suite").1.to_string() + &desk.ok(&["score", "suite", "--json"]).stdout);
    for file in ["suite.sqlite", "report.html", "foretrace.log"] {
        texts += &String::from_utf8_lossy(&std::fs::read(desk.path("suite").join(file)).unwrap());
    }
    let log = std::fs::read_to_string(desk.path("suite/foretrace.log")).unwrap();
    assert!(log.contains("request tries=1") && log.contains("Incorrect API key: [hidden]"), "{log}");
    assert!(!texts.contains(KEY) && !texts.contains(refused));
}

#[test]
fn a_dry_run_sends_nothing_and_says_what_would_be_sent_where() {
    let (desk, server) = start(ANSWER);
    let options =
        ["--dry-run", "--price", "0,1000", "--max-tokens", "500", "--context-tokens", "600", "--max-cost", "0.5"];
    let Output { code, stdout, .. } = Output::of(&mut server.ask(&desk, WAYS[2], &options));
    let destination = format!("2 files would go to {}\n             ledger.py\n", server.url("anthropic"));
    let id = desk.items("suite")[0]["id"].as_str().unwrap().to_owned();
    for words in ["2 of 2 answers are missing", "about $1.00", "2 prompts will not fit 600", &id, &destination, "above"]
    {
        assert!(code == 0 && stdout.contains(words), "{words}: {stdout}");
    }
    assert_eq!((server.requests().len(), stored(&desk, "suite").len()), (0, 0));
    for way in [WAYS[2], WAYS[4]] {
        Output::of(&mut server.ask(&desk, way, &["--max-cost", "1"])).assert_refused(2, "needs the prices");
    }
    let capped = ["--price", "0,1000", "--max-cost", "0.7"];
    Output::of(&mut server.ask(&desk, WAYS[4], &capped)).assert_refused(1, "$0.5000 is spent");
    let stdout = Output::of(&mut server.ask(&desk, WAYS[4], &["--dry-run"])).stdout;
    assert!(stdout.contains("30 out (going by 1 stored answer)") && stdout.contains("about $0.50"), "{stdout}");
}
