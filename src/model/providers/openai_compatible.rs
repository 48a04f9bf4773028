//! `openai-compatible/NAME`: vLLM, llama.cpp and any other server that offers chat completions.

use super::Provider;
use crate::model::chat;

pub const PROVIDER: Provider = Provider {
    name: "openai-compatible",
    address_variables: &["OPENAI_COMPATIBLE_BASE_URL", "OPENAI_BASE_URL"],
    default_address: None,
    key_variable: "OPENAI_COMPATIBLE_API_KEY",
    needs_key: false,
    path: chat::PATH,
    // A server that does not know `max_completion_tokens` may ignore it, and then nothing limits the response.
    request: |name, settings, messages| chat::request(name, settings, messages, "max_tokens"),
    reply: chat::reply,
};
