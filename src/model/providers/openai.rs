//! `openai/NAME`: OpenAI's own chat completions.

use super::{Provider, Variables};
use crate::model::chat;

pub const PROVIDER: Provider = Provider {
    name: "openai",
    variables: Variables { address: "OPENAI_BASE_URL", key: "OPENAI_API_KEY" },
    borrowed_variables: None,
    default_address: Some("https://api.openai.com/v1"),
    path: chat::path,
    headers: chat::headers,
    // Reasoning models reject `max_tokens`.
    request: |name, settings, messages| chat::request(name, settings, messages, "max_completion_tokens"),
    reply: chat::reply,
};
