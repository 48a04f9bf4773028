//! What to tell the user about a fault that ends the asking, and about answers that may not be what they seem.

use serde_json::Value;

use super::reply::{Fault, Kind};
use super::{ADDRESS_SETTING, Model};
use crate::error::{failure, usage};
use crate::suite::Answer;

/// Tokenizers get three or four characters of code into a token, and none gets this many.
const MOST_CHARACTERS_IN_A_TOKEN: u64 = 8;

/// The error for the fault at which asking stopped, which was the last of `in_a_row`.
pub fn stopped(model: &Model, Fault { kind, message }: &Fault, in_a_row: u32) -> anyhow::Error {
    let Model { name, provider, key, key_variable, remote_name, .. } = model;
    let address = model.public(&model.address);
    let resume = "repeat the command: it asks only for what is missing";
    match kind {
        Kind::Transient | Kind::Request => failure(
            format!("{in_a_row} requests in a row to {name} failed, the last with: {message}"),
            format!("Once that is put right, {resume}."),
        ),
        Kind::Unreachable => failure(
            format!("cannot reach {address} to ask {name}: {message}"),
            format!("Start the server or correct --base-url, then {resume}."),
        ),
        Kind::Key if key.is_some() => failure(
            format!("{address} refused the key for {name}: {message}"),
            format!("Set {key_variable} to a key that may use this model, then {resume}."),
        ),
        Kind::Key => failure(
            format!("{address} wants a key for {name}: {message}"),
            format!("Set {key_variable} to the server's key, then {resume}."),
        ),
        Kind::Quota => failure(
            format!("the quota for {name} is spent: {message}"),
            format!("Add credit or wait for the quota to renew, then {resume}."),
        ),
        Kind::Model => failure(
            format!("{address} does not offer the model `{remote_name}`: {message}"),
            format!("Correct --model: {address}/models lists the names."),
        ),
        Kind::Address => failure(
            format!("{address} does not serve {}: {message}", (provider.path)(remote_name)),
            "Correct --base-url. It usually ends in /v1, and redirects are not followed.",
        ),
        Kind::Settings => usage(
            format!("{name} does not take these settings: {message}"),
            "Change --temperature or --max-tokens, or leave them out.",
        ),
    }
}

/// The warning for a model that starts afresh with `settings`, although it has answered with `earlier` ones.
pub fn other_settings(model: &Model, settings: &Value, earlier: &Value) -> String {
    let kept = format!("{} has answers under other settings, {earlier}; they are kept and scored apart", model.name);
    match earlier[ADDRESS_SETTING].as_str().filter(|&address| settings[ADDRESS_SETTING] != address) {
        Some(address) => format!("{kept}. If the same server has a new address, add --moved-from {address}"),
        None => kept,
    }
}

/// llama.cpp answers to any name, with whichever model it has loaded.
pub fn other_model(model: &Model, answer: &Answer) -> Option<String> {
    let served_by = answer.served_by.as_deref()?;
    let (asked, served) = (model.remote_name.to_lowercase(), served_by.to_lowercase());
    (!served.contains(&asked) && !asked.contains(&served))
        .then(|| format!("the server says that its answers for {} come from `{served_by:.200}`", model.name))
}

/// Ollama drops what does not fit its context, and answers as if it had read it.
pub fn cut_prompt(model: &Model, answer: &Answer, characters: u64) -> Option<String> {
    let tokens =
        answer.input_tokens.filter(|&tokens| (1..characters / MOST_CHARACTERS_IN_A_TOKEN).contains(&tokens))?;
    Some(format!(
        "{} read only {tokens} tokens of a prompt of {characters} characters, so its server may be cutting prompts; \
         check the server's context size",
        model.name
    ))
}
