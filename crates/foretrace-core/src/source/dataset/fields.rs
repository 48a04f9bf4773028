//! Typed access to a row's fields. An error is the reason why the row is broken.

use std::collections::BTreeSet;

use serde_json::Value;

use super::table::RowFields;
use crate::language::python::syntax::value::Literal;

pub const ID: &str = "instance_id";
const MAX_ID_BYTES: usize = 200;

/// The row's `instance_id`, or else its key. It is safe as a file's name and as an argument.
pub fn instance_id(fields: &RowFields, key: Option<&str>) -> Result<String, String> {
    let id = match fields.get(ID) {
        Some(Value::Number(number)) => number.to_string(),
        _ => optional(fields, ID)?.or(key).ok_or(format!("it has no `{ID}`"))?.to_owned(),
    };
    let is_plain = id.chars().all(|c| c.is_alphanumeric() || "._-+@".contains(c)) && !id.starts_with(['.', '-']);
    if id.is_empty() || id.len() > MAX_ID_BYTES || !is_plain {
        let shown: String = id.chars().take(60).collect();
        return Err(format!("the id {shown:?} is not a name of up to {MAX_ID_BYTES} letters, digits and `._-+@`"));
    }
    Ok(id)
}

/// Text as it is written, which may be empty.
pub fn text<'a>(fields: &'a RowFields, name: &str) -> Result<&'a str, String> {
    match fields.get(name) {
        Some(Value::String(text)) => Ok(text),
        None | Some(Value::Null) => Err(format!("it has no `{name}`")),
        Some(other) => Err(format!("`{name}` is {}, not text", kind(other))),
    }
}

/// Trimmed text. A field that is null or blank counts as absent, as tables have no other way to say so.
pub fn optional<'a>(fields: &'a RowFields, name: &str) -> Result<Option<&'a str>, String> {
    match fields.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(_) => Ok(Some(text(fields, name)?.trim()).filter(|text| !text.is_empty())),
    }
}

/// A list of texts, or one that is written in a text as JSON or Python: each entry once, and none blank.
pub fn list(fields: &RowFields, name: &str) -> Result<Vec<String>, String> {
    let decoded: Value;
    let value = match fields.get(name) {
        None | Some(Value::Null) => return Ok(Vec::new()),
        Some(Value::String(text)) if text.trim().is_empty() => return Ok(Vec::new()),
        Some(Value::String(text)) => {
            decoded = (serde_json::from_str(text).ok().or_else(|| python_list(text)))
                .ok_or_else(|| format!("`{name}` is text that is not a list in JSON or Python"))?;
            &decoded
        }
        Some(value) => value,
    };
    let entries = value.as_array().ok_or_else(|| format!("`{name}` is {}, not a list", kind(value)))?;
    let (mut seen, mut texts) = (BTreeSet::new(), Vec::new());
    for entry in entries {
        let text = entry.as_str().ok_or_else(|| format!("`{name}` holds {}, where text belongs", kind(entry)))?.trim();
        if !text.is_empty() && seen.insert(text) {
            texts.push(text.to_owned());
        }
    }
    Ok(texts)
}

fn python_list(text: &str) -> Option<Value> {
    let Literal::List(entries) = Literal::parse(text)? else { return None };
    entries.into_iter().map(|entry| if let Literal::Str(text) = entry { Some(text) } else { None }).collect()
}

pub fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
