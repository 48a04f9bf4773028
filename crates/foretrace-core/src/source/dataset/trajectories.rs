//! Reads what agents wrote, step by step: SWE-agent's `.traj` files, and logs of chat messages.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::table;
use crate::error::usage;
use crate::json::mend;

const SHAPES: &str =
    "Name a .traj file of SWE-agent, or JSON or JSON Lines with messages that have a `role` and a `content`.";

#[derive(Debug, Clone, PartialEq)]
pub struct Trajectory {
    pub file: String,
    /// The one that it names, or else its file's name.
    pub instance_id: String,
    pub resolved: Option<bool>,
    /// The agent's own words in each step.
    pub steps: Vec<String>,
}

pub fn read(path: &Path) -> Result<Vec<Trajectory>> {
    let all = table::text(path).and_then(|text| in_text(&text, path));
    all.map_err(|why| usage(format!("cannot read {} as trajectories: {why}", path.display()), SHAPES))
}

fn in_text(text: &str, path: &Path) -> Result<Vec<Trajectory>, String> {
    let text = text.replace('\u{feff}', "");
    let parse = |text: &str| serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>();
    let values = parse(&text)
        .or_else(|_| parse(&mend(&text, "\u{fffd}")))
        .map_err(|error| format!("it is not JSON: {error}"))?;
    let is_chat = |values: &[Value]| values.iter().any(|value| message(value)["role"].is_string());
    let logs: Vec<Value> = match values {
        _ if is_chat(&values) => vec![values.into()],
        _ => values
            .into_iter()
            .flat_map(|value| match value {
                Value::Array(logs) if !is_chat(&logs) => logs,
                log => vec![log],
            })
            .collect(),
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = [".gz", ".jsonl", ".json", ".traj"]
        .iter()
        .fold(&*name, |name, ending| name.strip_suffix(ending).unwrap_or(name));
    let trajectory = |(number, log): (usize, &Value)| {
        let given = |key: &str| [&log[key], &log["info"][key]].into_iter().find(|value| !value.is_null());
        let numbered = if logs.len() > 1 { format!("{name} #{number}") } else { name.to_owned() };
        Ok(Trajectory {
            file: path.display().to_string(),
            instance_id: given("instance_id").and_then(Value::as_str).map_or(numbered, String::from),
            resolved: given("resolved")
                .or(given("success"))
                .and_then(|value| value.as_bool().or(value.as_f64().map(|number| number > 0.0))),
            steps: steps(log).ok_or(format!("its record {number} has no `trajectory`, `messages` or `history`"))?,
        })
    };
    let all = (1..).zip(&logs).map(trajectory).collect::<Result<Vec<_>, String>>()?;
    if all.iter().all(|one| one.steps.is_empty()) { Err("it holds no step of an agent".into()) } else { Ok(all) }
}

/// Some logs wrap each message in an event.
fn message(value: &Value) -> &Value {
    ["message", "payload"].iter().find_map(|key| value.get(key).filter(|inner| inner.is_object())).unwrap_or(value)
}

fn steps(log: &Value) -> Option<Vec<String>> {
    let list = [log, &log["trajectory"], &log["messages"], &log["history"], &log["contents"]].into_iter().find_map(
        |list| match list {
            Value::String(json) => serde_json::from_str::<Vec<Value>>(json).ok(),
            _ => list.as_array().cloned(),
        },
    )?;
    // Each step's id, if its messages have one, and its words.
    let mut steps = Vec::<(Option<&str>, String)>::new();
    // OpenAI's items are each a part of a turn: whether the last step can take more of them, and has had its message.
    let (mut is_open, mut has_message) = (false, false);
    for entry in &list {
        let message = message(entry);
        let (role, kind) = (message["role"].as_str().map(str::to_lowercase), message["type"].as_str().unwrap_or(""));
        let is_message = matches!(role.as_deref(), Some("assistant" | "ai" | "model"));
        let is_item = role.is_none() && (kind == "reasoning" || kind.ends_with("_call"));
        if !is_message && !is_item {
            let thought = entry.get("thought").or(entry.get("response")).filter(|_| role.is_none());
            steps.extend(thought.map(|thought| (None, words(thought))));
            is_open &= role.is_none() && !kind.ends_with("_output");
            continue;
        }
        let keys = ["reasoning_content", "reasoning", "summary", "content", "parts", "text"];
        let text = keys.map(|key| words(&message[key])).join("\n");
        let id = message["id"].as_str().filter(|id| !id.is_empty());
        let goes_on = is_open && !(has_message && (is_message || kind == "reasoning"));
        match steps.last_mut().filter(|(known, _)| goes_on || (id.is_some() && *known == id)) {
            Some((_, step)) => *step = format!("{step}\n{}", text.trim()).trim().to_owned(),
            None => steps.push((id, text.trim().to_owned())),
        }
        (is_open, has_message) = (true, is_message || (goes_on && has_message));
    }
    Some(steps.into_iter().map(|(_, words)| words).collect())
}

/// Content is text, or has parts of which some are text.
fn words(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => Vec::from_iter(
            parts.iter().filter_map(|part| part.as_str().or(part["text"].as_str()).or(part["thinking"].as_str())),
        )
        .join("\n"),
        Value::Object(_) => words(content.get("parts").unwrap_or(&content["text"])),
        _ => String::new(),
    }
}
