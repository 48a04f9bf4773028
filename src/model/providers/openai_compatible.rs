//! `openai-compatible/NAME`: vLLM, llama.cpp and any other server that offers chat completions.

use super::{Provider, Variables, openai};
use crate::model::chat;

pub const PROVIDER: Provider = Provider {
    name: "openai-compatible",
    variables: Variables { address: "OPENAI_COMPATIBLE_BASE_URL", key: "OPENAI_COMPATIBLE_API_KEY" },
    borrowed_variables: Some(openai::PROVIDER.variables),
    default_address: None,
    path: chat::path,
    headers: chat::headers,
    // A server that does not know `max_completion_tokens` may ignore it, and then nothing limits the response.
    request: |name, settings, messages| chat::request(name, settings, messages, "max_tokens"),
    reply: chat::reply,
};
