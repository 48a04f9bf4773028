//! Prompts, kept as references to a template and to files that are each stored once.
//!
//! The template is stored too, so a suite's prompts stay as they were built, whatever later versions ask.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Suite;
use crate::digest::Digest;
use crate::language::listing::{self, Gaps, LineRange};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub role: String,
    pub content: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// A role and the blob of its Jinja template, for each message.
    pub templates: Vec<(String, Digest)>,
    /// The templates' variables, besides `files`. One named `gaps` holds the `Gaps` of their listings.
    pub values: serde_json::Map<String, Value>,
    pub files: Vec<Excerpt>,
    /// The blob that lists all of the subject's files. Where `files` has another version of one, that holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Digest>,
}

/// The part of a source file that a prompt shows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    /// From the project's root.
    pub path: String,
    /// The name that the file's methods start with.
    pub module: String,
    /// The whole file, decoded.
    pub blob: Digest,
    pub shown: Vec<LineRange>,
}

impl Suite {
    /// The messages that a model sees.
    pub fn messages(&self, prompt: &Prompt) -> Result<Vec<Message>> {
        let gaps = prompt.values.get("gaps").map(Gaps::deserialize).transpose().context("a prompt is damaged")?;
        let mut files = Vec::new();
        for file in &prompt.files {
            let listing = listing::render_with(&self.blob(&file.blob)?, &file.shown, gaps.unwrap_or_default());
            files.push(serde_json::json!({"path": file.path, "module": file.module, "listing": listing}));
        }
        let mut values = prompt.values.clone();
        values.insert("files".into(), files.into());
        let mut jinja = minijinja::Environment::new();
        jinja.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
        jinja.set_trim_blocks(true);
        let render = |(role, template): &(String, Digest)| {
            let content = jinja.render_str(&self.blob(template)?, &values).context("cannot render a prompt")?;
            Ok(Message { role: role.clone(), content })
        };
        prompt.templates.iter().map(render).collect()
    }
}

/// The key under which answers to these messages are stored.
pub fn prompt_digest(messages: &[Message]) -> Digest {
    Digest::of_parts(messages.iter().flat_map(|message| [&message.role, &message.content]))
}
