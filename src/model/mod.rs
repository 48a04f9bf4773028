//! Models: providers, and the asking of them.

mod address;
mod advice;
mod asking;
mod chat;
mod client;
pub mod import;
mod providers;
mod reply;
mod retry;
mod secrets;
#[cfg(test)]
mod tests;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

pub use asking::{Plan, Tally, ask};
pub use client::Patience;

use crate::error::usage;
use crate::python_json;
use address::Address;
use providers::{PROVIDERS, Provider, Variables};
use secrets::Secrets;

/// A model that sees an item's messages and nothing else.
const PROMPT_ACCESS: &str = "prompt";
/// The stored setting that holds a server's address.
const ADDRESS_SETTING: &str = "base_url";

/// What a request asks for besides the messages. What is not set is left to the server.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Settings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
}

/// A language model, and how to reach it. It holds a key, so it has no `Debug`.
#[derive(Clone)]
pub struct Model {
    /// `provider/name`.
    pub name: String,
    provider: &'static Provider,
    /// The name that the provider knows.
    remote_name: String,
    address: Address,
    moved_from: Option<Address>,
    key: Option<String>,
    /// Where the key came from, or would have.
    key_variable: &'static str,
    secrets: Secrets,
    settings: Settings,
}

/// What the user said about reaching models.
#[derive(Clone, Copy)]
pub struct Connection<'a> {
    pub base_url: Option<&'a str>,
    /// The address under which the server's answers are kept, if it has had another.
    pub moved_from: Option<&'a str>,
    /// Looks up an environment variable.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

/// Finds each model's provider, address and key, without any request.
pub fn resolve(names: &[&str], connection: Connection, settings: Settings) -> Result<Vec<Model>> {
    let named = names.iter().map(|name| split(name)).collect::<Result<Vec<_>>>()?;
    if connection.base_url.is_some()
        && let Some((first, _)) = named.first()
        && let Some((other, _)) = named.iter().find(|(provider, _)| provider.name != first.name)
    {
        // One of the two would send its key to the other's server.
        return Err(usage(
            format!("--base-url cannot serve both {} and {} models", first.name, other.name),
            format!("Give each its address in {} and {}.", first.variables.address, other.variables.address),
        ));
    }
    named.into_iter().map(|(provider, name)| Model::new(provider, name, connection, settings)).collect()
}

fn split(name: &str) -> Result<(&'static Provider, &str)> {
    let forms: Vec<_> = PROVIDERS.iter().map(|provider| format!("{}/NAME", provider.name)).collect();
    let hint = format!("Name a model as {}. For any other, use `foretrace import`.", forms.join(" or "));
    let Some((prefix, rest)) = name.split_once('/').filter(|(_, rest)| !rest.trim().is_empty()) else {
        return Err(usage(format!("the model `{name}` is not of the form provider/name"), hint));
    };
    match PROVIDERS.iter().find(|provider| provider.name == prefix) {
        Some(provider) => Ok((provider, rest)),
        None => Err(usage(format!("the model `{name}` has an unknown provider, `{prefix}`"), hint)),
    }
}

impl Model {
    fn new(provider: &'static Provider, remote_name: &str, connection: Connection, settings: Settings) -> Result<Self> {
        let name = format!("{}/{remote_name}", provider.name);
        // A value pasted from a file often brings its line ending.
        let variable = |name: &str| Some((connection.variable)(name)?.trim().to_owned()).filter(|v| !v.is_empty());
        let own = provider.variables;
        let from_variables = |names: Variables| Some((names.address, variable(names.address)?, names.key));
        let given = (connection.base_url.map(|url| ("--base-url", url.to_owned(), own.key)))
            .or_else(|| from_variables(own))
            .or_else(|| from_variables(provider.borrowed_variables?))
            .or_else(|| Some(("the default address", provider.default_address?.to_owned(), own.key)));
        let Some((origin, url, paired_key)) = given else {
            return Err(usage(
                format!("{name} needs the address of its server"),
                format!("Pass --base-url, such as http://localhost:8000/v1, or set {}.", own.address),
            ));
        };
        let path = (provider.path)(remote_name);
        let address = Address::parse(&url, origin, &path)?;
        let moved_from = connection.moved_from.map(|url| Address::parse(url, "--moved-from", &path)).transpose()?;

        let key_variable = [own.key, paired_key].into_iter().find(|name| variable(name).is_some()).unwrap_or(own.key);
        let key = variable(key_variable);
        let key_hint = format!("Set {key_variable} to your key.");
        if key.is_none() && provider.default_address == Some(&address.without_credentials()) {
            return Err(usage(format!("{name} needs a key, and {key_variable} is not set"), key_hint));
        }
        if key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(usage(format!("{key_variable} holds a space or another character that no key has"), key_hint));
        }
        let secrets = Secrets::new(address.credentials().into_iter().chain(key.clone()));
        let remote_name = remote_name.to_owned();
        Ok(Self { name, provider, remote_name, address, moved_from, key, key_variable, secrets, settings })
    }

    /// An address as it may be shown and stored.
    fn public(&self, address: &Address) -> String {
        self.secrets.hide_in_answer(&address.without_credentials())
    }

    /// What answers are keyed by. The address counts, since two servers may give one name to different weights.
    fn stored_settings(&self) -> Result<Value> {
        let mut settings = serde_json::to_value(self.settings)?;
        let address = self.public(self.moved_from.as_ref().unwrap_or(&self.address));
        if self.provider.default_address != Some(&address) {
            settings[ADDRESS_SETTING] = address.into();
        }
        Ok(settings)
    }
}
