//! `openai/NAME`: OpenAI's own chat completions.

use super::Provider;
use crate::model::chat;

pub const PROVIDER: Provider = Provider {
    name: "openai",
    address_variables: &["OPENAI_BASE_URL"],
    default_address: Some("https://api.openai.com/v1"),
    key_variable: "OPENAI_API_KEY",
    needs_key: true,
    path: chat::PATH,
    // Reasoning models reject `max_tokens`.
    request: |name, settings, messages| chat::request(name, settings, messages, "max_completion_tokens"),
    reply: chat::reply,
};
