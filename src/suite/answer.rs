//! An answer: a model's raw response to a prompt, and how the request ended.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A model under particular settings. Answers given under other settings are never reused.
#[derive(Debug, Clone, PartialEq)]
pub struct StoredModel {
    pub id: i64,
    /// Such as `openai/gpt-5` or `baseline/static`.
    pub name: String,
    /// Everything that can change a response. It never holds a key.
    pub settings: Value,
    /// What the model may look at.
    pub access: String,
}

/// How a request ended. Whether an `Answered` response can be read is decided when it is judged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Answered,
    Truncated,
    Refused,
    ContextOverflow,
    /// Not scored, and asked again by the next `ask`.
    ProviderError,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub status: Status,
    /// The text as it arrived; for a request that failed, the provider's message.
    pub response: String,
    /// Reasoning that the provider sent apart from the response.
    #[serde(default)]
    pub reasoning: Option<String>,
    /// For a model that did not get the item's own messages: those that it got, and the turns up to its response.
    /// Besides the usual roles there are `reasoning`, `call` for a tool's name and arguments, and `tool` for its output.
    #[serde(default)]
    pub transcript: Vec<super::Message>,
    /// Over all turns. The input includes what came from a cache, and the output includes reasoning.
    #[serde(default)]
    pub input_tokens: Option<u64>,
    #[serde(default)]
    pub output_tokens: Option<u64>,
    #[serde(default)]
    pub cost_usd: Option<f64>,
    /// The server's own name for the model that answered, such as a dated snapshot.
    #[serde(default)]
    pub served_by: Option<String>,
    /// Stands for the files that the model could look at, which the prompt's digest does not cover.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<crate::digest::Digest>,
}

impl Answer {
    /// An answer of which only the status and the text are known.
    pub fn new(status: Status, response: String) -> Self {
        Self {
            status,
            response,
            reasoning: None,
            transcript: Vec::new(),
            input_tokens: None,
            output_tokens: None,
            cost_usd: None,
            served_by: None,
            tree: None,
        }
    }
}
