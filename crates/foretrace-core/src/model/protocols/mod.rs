//! The protocols: what a request looks like in each, and what a response means.

pub mod chat;
pub mod errors;
pub mod gemini;
pub mod marks;
pub mod messages;
pub mod ollama;
pub mod responses;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value, json};

use super::cost::TokenUsage;
use super::reply::{FaultKind, ToolCall, Turn, TurnResult};
use super::settings::Settings;
use super::tools::{ModelTool, ToolOutput};
use crate::json;
use crate::suite::Message;

pub struct Protocol {
    /// What follows the address in a request to the model of this name, streamed or not.
    pub path: fn(&str, bool) -> String,
    /// The headers of a request with this key.
    pub headers: fn(Option<&str>, &Settings) -> Headers,
    pub body: fn(&ChatRequest) -> Value,
    /// Adds an event to those before it, in the shape of a whole response. It says whether the turn has ended.
    pub fold: fn(&mut Value, &Value) -> bool,
    /// What a whole response means, if it is one.
    pub turn: fn(&Value) -> Option<TurnResult>,
    /// The turn in a response that lacks its end, if that is the model's own doing.
    pub unfinished: fn(&Value) -> Option<Turn>,
    /// What the server has counted, in a response that may have failed or be unfinished.
    pub usage: fn(&Value) -> TokenUsage,
    /// What goes into the history after a turn: the outputs of its calls, and then perhaps words of the user.
    pub follow_up: fn(&Outputs, Option<&str>) -> Vec<Value>,
    pub takes_reasoning_tokens: bool,
    /// Whether a request must have a limit of tokens.
    pub needs_token_limit: bool,
    /// Whether a request must say how large a context it needs.
    pub sizes_context: bool,
    /// Whether only the count of tokens may show that a response reached its limit.
    pub may_hide_truncation: bool,
}

/// The calls of one turn, each with what its tool gave.
type Outputs = [(ToolCall, ToolOutput)];

/// Names in lower case, with their values.
pub type Headers = Vec<(&'static str, String)>;

pub struct ChatRequest<'a> {
    /// The name that the provider knows.
    pub model: &'a str,
    pub settings: &'a Settings,
    pub stream: bool,
    pub messages: &'a [Message],
    /// The turns since, in the protocol's own form.
    pub history: &'a [Value],
    pub tools: &'a [ModelTool],
    /// If not, the tools are there only because the history names them.
    pub may_call: bool,
    /// Whether to ask for the model's reasoning in a form that the next turn can repeat.
    pub keeps_reasoning: bool,
    pub schema: Option<&'a Value>,
    pub context_tokens: Option<u64>,
    /// That of the turn so far.
    pub continuation: Option<&'a str>,
    pub marks: Option<&'a marks::Marks<'a>>,
}

impl Protocol {
    pub fn request(&self, request: &ChatRequest) -> serde_json::Result<Vec<u8>> {
        let mut body = (self.body)(request);
        request.marks.into_iter().for_each(|marks| marks.apply(&mut body, request.history.len()));
        overlay(&mut body, &request.settings.extra_body);
        let size: usize = request.messages.iter().map(|message| message.content.len()).sum();
        let mut bytes = Vec::with_capacity(size + size / 8 + 1024);
        serde_json::to_writer(&mut bytes, &InOrder(&body, &[]))?;
        Ok(bytes)
    }

    /// What an HTTP status and a body mean. `json` is null if the body is not JSON.
    pub fn reply(&self, status: u16, json: &Value, body: &str) -> TurnResult {
        match (status, errors::find(json)) {
            (200..300, None) if body.starts_with('<') => Err(FaultKind::Address.fault("the server sent a web page")),
            (200..300, None) => (self.turn)(json).unwrap_or_else(|| {
                Err(FaultKind::Transient.fault(format!("the server sent no response of a model: {body}")))
            }),
            (_, error) => errors::meaning(status, error.unwrap_or(json), body),
        }
    }
}

impl ChatRequest<'_> {
    /// The instructions, for the protocols that take them apart from the messages.
    fn system(&self) -> Option<String> {
        let texts: Vec<_> = self.messages.iter().filter(|m| m.role == "system").map(|m| m.content.as_str()).collect();
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }

    /// The messages that `form` keeps, and then the history.
    fn dialogue(&self, form: impl Fn(&Message) -> Option<Value>) -> Value {
        self.messages.iter().filter_map(form).chain(self.history.iter().cloned()).collect()
    }

    fn tools(&self, form: impl Fn(&ModelTool) -> Value) -> Option<Value> {
        (!self.tools.is_empty()).then(|| self.tools.iter().map(form).collect())
    }

    fn forbids_calls(&self) -> bool {
        !self.tools.is_empty() && !self.may_call
    }
}

/// An object of the fields that are set.
fn fields<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let is_set = |value: &Value| !value.is_null() && !value.as_object().is_some_and(Map::is_empty);
    fields.into_iter().filter(|(_, value)| is_set(value)).collect()
}

fn bearer(key: Option<&str>, _: &Settings) -> Headers {
    key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
}

fn user(words: &str) -> Value {
    json!({"role": "user", "content": words})
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The `field` of each part of this type, joined.
fn joined<'a>(parts: impl IntoIterator<Item = &'a Value>, kind: &str, field: &str) -> String {
    parts.into_iter().filter(|part| part["type"] == kind).map(|part| text(&part[field])).collect()
}

/// A field to write to. Unlike indexing, this does not panic on what a server should not have sent.
fn slot<'a>(object: &'a mut Value, key: &str) -> &'a mut Value {
    if !object.is_object() {
        *object = json!({});
    }
    &mut object[key]
}

fn append(to: &mut Value, more: &str) {
    match to {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}

fn push(to: &mut Value, more: Value) {
    match to {
        Value::Array(list) => list.push(more),
        other => *other = Value::Array(vec![more]),
    }
}

/// Takes the fields of `from` that have a value.
fn update(to: &mut Value, from: &Value) {
    for (key, value) in from.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        *slot(to, key) = value.clone();
    }
}

/// Writes the user's own fields over a body, object by object.
fn overlay(body: &mut Value, extra: &Map<String, Value>) {
    for (key, value) in extra {
        match value {
            Value::Object(inner) => overlay(slot(body, key), inner),
            _ => *slot(body, key) = value.clone(),
        }
    }
}

/// Some protocols give arguments as an object and some as its text.
fn call(id: &Value, name: &Value, arguments: &Value) -> ToolCall {
    let arguments = match arguments {
        Value::String(text) if !text.trim().is_empty() => json::parse(text).unwrap_or_else(|_| json!(text)),
        Value::String(_) | Value::Null => json!({}),
        other => other.clone(),
    };
    ToolCall { id: id.as_str().map(String::from), name: text(name).to_owned(), arguments }
}

/// The arguments to repeat in the history, where servers refuse what is not an object.
fn sound_arguments(call: &ToolCall) -> Value {
    if call.arguments.is_object() { call.arguments.clone() } else { json!({}) }
}

/// Writes a schema's properties in the order of its `required`, since a constrained model writes them in that order
/// and its reasoning must come first. `Value` itself sorts them.
struct InOrder<'a>(&'a Value, &'a [Value]);

impl Serialize for InOrder<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(values) => serializer.collect_seq(values.iter().map(|value| InOrder(value, &[]))),
            Value::Object(object) => {
                let mut entries: Vec<_> = object.iter().collect();
                entries.sort_by_key(|(key, _)| self.1.iter().position(|first| first == *key).unwrap_or(usize::MAX));
                let mut map = serializer.serialize_map(Some(entries.len()))?;
                for (key, value) in entries {
                    let order = if key == "properties" { list(&self.0["required"]) } else { &[] };
                    map.serialize_entry(key, &InOrder(value, order))?;
                }
                map.end()
            }
            other => other.serialize(serializer),
        }
    }
}
