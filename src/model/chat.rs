//! The chat completions protocol, with the ways in which its servers differ.

use serde_json::{Value, json};

use super::providers::Headers;
use super::reply::{Kind, Reply};
use super::{Settings, python_json};
use crate::suite::{Answer, Message, Status};

/// OpenAI's code, and llama.cpp's.
const OVERFLOW_CODES: &[&str] = &["context_length_exceeded", "exceed_context_size_error"];
/// vLLM and most others have no code for it.
const OVERFLOW_PHRASES: &[&str] = &[
    "maximum context length",
    "model's context length",
    "maximum model length",
    "exceeds the context window",
    "exceeds the available context size",
    "prompt is too long",
];
const REFUSAL_CODES: &[&str] = &["content_filter", "content_policy_violation", "invalid_prompt"];
const SETTING_FIELDS: &[&str] = &["temperature", "max_tokens", "max_completion_tokens"];

pub fn path(_name: &str) -> String {
    "/chat/completions".into()
}

pub fn headers(key: Option<&str>) -> Headers {
    key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
}

pub fn request(name: &str, settings: &Settings, messages: &[Message], token_limit_field: &str) -> Value {
    let mut body = json!({"model": name, "messages": messages});
    if let Some(limit) = settings.max_tokens {
        body[token_limit_field] = limit.into();
    }
    if let Some(temperature) = settings.temperature {
        body["temperature"] = temperature.into();
    }
    body
}

pub fn reply(status: u16, body: &str) -> Reply {
    let json: Value = python_json::parse(body.trim_start_matches('\u{feff}')).unwrap_or_default();
    let choice = &json["choices"][0];
    let error = [&json["error"], &choice["error"]].into_iter().find(|error| error.is_object() || error.is_string());
    // Older versions of vLLM put an error's fields at the top.
    let error = error.or((json["object"] == "error").then_some(&json));
    match (status, error) {
        (200..300, None) if choice["message"].is_object() => answer(&json),
        (200..300, None) if body.trim_start().starts_with('<') => {
            Err(Kind::Address.fault("the server sent a web page"))
        }
        (200..300, None) => Err(Kind::Transient.fault(format!("the server sent no chat completion: {body}"))),
        _ => complaint(status, error.unwrap_or(&json), body),
    }
}

fn answer(completion: &Value) -> Reply {
    let (choice, usage) = (&completion["choices"][0], &completion["usage"]);
    let message = &choice["message"];
    let content = text(&message["content"]);
    let refusal = text(&message["refusal"]);
    let (status, response) = match choice["finish_reason"].as_str().unwrap_or_default() {
        reason @ ("error" | "abort" | "insufficient_system_resource") => {
            return Err(Kind::Transient.fault(format!("the server broke off its response ({reason})")));
        }
        _ if !refusal.is_empty() => (Status::Refused, refusal),
        "content_filter" | "refusal" => (Status::Refused, content),
        "length" | "model_length" => (Status::Truncated, content),
        _ => (Status::Answered, content),
    };
    let mut reasonings = ["reasoning_content", "reasoning"].into_iter().map(|field| text(&message[field]));
    Ok(Answer {
        reasoning: reasonings.find(|reasoning| !reasoning.is_empty()),
        input_tokens: usage["prompt_tokens"].as_u64(),
        output_tokens: usage["completion_tokens"].as_u64(),
        served_by: completion["model"].as_str().map(String::from),
        ..Answer::new(status, response)
    })
}

/// A string, or the text parts of a list.
fn text(content: &Value) -> String {
    match content {
        Value::Array(parts) => {
            parts.iter().filter(|part| part["type"] == "text").filter_map(|part| part["text"].as_str()).collect()
        }
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

fn complaint(http_status: u16, error: &Value, body: &str) -> Reply {
    let said = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str).unwrap_or(body);
    let lower = said.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let coded = |codes: &[&str]| codes.iter().any(|&code| error["code"] == code || error["type"] == code);
    // An error inside a 200 often carries the status that it should have had.
    let inner = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
    let status = inner.filter(|code| http_status < 300 && (400..600).contains(code)).unwrap_or(http_status.into());

    // An overflow is scored and never asked again, so a limit of the account must not pass for one.
    if coded(OVERFLOW_CODES) || (status != 429 && says(OVERFLOW_PHRASES)) {
        return Ok(Answer::new(Status::ContextOverflow, said.to_owned()));
    }
    if coded(REFUSAL_CODES) {
        return Ok(Answer::new(Status::Refused, said.to_owned()));
    }
    let kind = match status {
        _ if coded(&["insufficient_quota", "billing_hard_limit_reached"]) => Kind::Quota,
        _ if coded(&["model_not_found"]) => Kind::Model,
        _ if coded(&["invalid_api_key"]) => Kind::Key,
        401 | 403 => Kind::Key,
        402 => Kind::Quota,
        404 if says(&["model"]) => Kind::Model,
        400 if says(&["invalid model", "not a valid model", "unknown model"]) => Kind::Model,
        400 if lower.starts_with("model ") && says(&["not found"]) => Kind::Model,
        300..400 | 404 | 405 | 501 => Kind::Address,
        400 | 422 if SETTING_FIELDS.iter().any(|&field| error["param"] == field) => Kind::Settings,
        // Larger than the account's tokens for a whole minute: no wait helps.
        429 if says(&["request too large"]) => Kind::Request,
        200..300 | 408 | 409 | 429 | 500.. => Kind::Transient,
        _ => Kind::Request,
    };
    Err(kind.fault(format!("HTTP {http_status}: {said}").trim_end_matches([':', ' '])))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn meaning(status: u16, body: Value) -> Result<Status, Kind> {
        reply(status, &body.to_string()).map(|answer| answer.status).map_err(|fault| fault.kind)
    }

    #[test]
    fn reasoning_and_tokens_are_kept_apart_from_the_response() {
        for field in ["reasoning", "reasoning_content"] {
            let parts = json!([{"type": "thinking", "text": "no"}, {"type": "text", "text": "yes"}]);
            let body = json!({
                "choices": [{"message": {"content": parts, field: "hm"}, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 7, "completion_tokens": 2},
                "error": null,
            });
            let answer = reply(200, &body.to_string()).unwrap();
            assert_eq!((answer.response.as_str(), answer.reasoning.as_deref()), ("yes", Some("hm")));
            assert_eq!((answer.input_tokens, answer.output_tokens), (Some(7), Some(2)));
        }
    }

    #[test]
    fn the_way_a_completion_ends_gives_its_status() {
        let ending =
            |message, reason| meaning(200, json!({"choices": [{"message": message, "finish_reason": reason}]}));
        assert_eq!(ending(json!({"content": "", "refusal": null}), "stop"), Ok(Status::Answered));
        assert_eq!(ending(json!({"content": null}), "length"), Ok(Status::Truncated));
        assert_eq!(ending(json!({"content": null, "refusal": "No."}), "stop"), Ok(Status::Refused));
        assert_eq!(ending(json!({}), "content_filter"), Ok(Status::Refused));
        assert_eq!(ending(json!({"content": "half"}), "abort"), Err(Kind::Transient));
    }

    #[test]
    fn each_server_s_overflow_is_recognised_and_a_rate_limit_is_not_one() {
        let vllm = "This model's maximum context length is 16384 tokens. However, you requested 20000 tokens";
        for body in [
            json!({"error": {"message": "Input tokens exceed the limit", "code": "context_length_exceeded"}}),
            json!({"error": {"message": "", "code": 400, "type": "exceed_context_size_error"}}),
            json!({"error": {"message": vllm, "type": "BadRequestError", "param": "max_tokens", "code": 400}}),
            json!({"object": "error", "message": vllm, "code": 400}),
        ] {
            assert_eq!(meaning(400, body.clone()), Ok(Status::ContextOverflow));
            assert_eq!(meaning(200, body), Ok(Status::ContextOverflow));
        }
        assert_eq!(meaning(429, json!({"error": {"message": "Request too large for gpt"}})), Err(Kind::Request));
        assert_eq!(meaning(413, json!("Request Entity Too Large")), Err(Kind::Request));
    }

    #[test]
    fn errors_are_told_apart_by_what_can_be_done_about_them() {
        for (status, error, kind) in [
            (429, json!({"code": "insufficient_quota"}), Kind::Quota),
            (429, json!({"code": "rate_limit_exceeded"}), Kind::Transient),
            (408, json!(null), Kind::Transient),
            (409, json!(null), Kind::Transient),
            (503, json!("Loading model"), Kind::Transient),
            (401, json!("Unauthorized"), Kind::Key),
            (404, json!({"message": "The model `x` does not exist."}), Kind::Model),
            (404, json!({"message": "File Not Found"}), Kind::Address),
            (400, json!({"param": "temperature"}), Kind::Settings),
            (400, json!({"message": "odd"}), Kind::Request),
            (200, json!({"code": 402}), Kind::Quota),
            (200, json!({"message": "upstream failed"}), Kind::Transient),
        ] {
            assert_eq!(meaning(status, json!({"error": error})), Err(kind), "{status} {error}");
        }
        assert_eq!(meaning(200, json!({"choices": [{"message": {}, "error": {"code": 502}}]})), Err(Kind::Transient));
        assert_eq!(meaning(400, json!({"error": {"code": "content_filter"}})), Ok(Status::Refused));
        assert_eq!(reply(200, "<!doctype html>").unwrap_err().kind, Kind::Address);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_response_arrives_unchanged_and_a_body_cut_short_is_never_an_answer(content: String, cut: usize) {
            let body = json!({"choices": [{"message": {"content": content}}]}).to_string();
            prop_assert_eq!(reply(200, &body).unwrap().response, content);
            let part = &body[..body.floor_char_boundary(cut % body.len())];
            prop_assert_eq!(reply(200, part).unwrap_err().kind, Kind::Transient);
        }
    }
}
