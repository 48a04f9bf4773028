//! Models: providers, and the asking of them.

mod address;
mod asking;
mod chat;
mod client;
pub mod import;
mod providers;
mod reply;
mod retry;
mod secrets;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

pub use asking::{Plan, Tally, ask};
pub use client::Patience;

use crate::error::usage;
use address::Address;
use providers::{PROVIDERS, Provider};
use secrets::Secrets;

/// A model that sees an item's messages and nothing else.
const PROMPT_ACCESS: &str = "prompt";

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
    key: Option<String>,
    secrets: Secrets,
    settings: Settings,
}

/// Looks up an environment variable.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Finds each model's provider, address and key, without any request.
pub fn resolve(names: &[&str], base_url: Option<&str>, settings: Settings, variables: Variables) -> Result<Vec<Model>> {
    let named = names.iter().map(|name| split(name)).collect::<Result<Vec<_>>>()?;
    if base_url.is_some()
        && let Some((first, _)) = named.first()
        && let Some((other, _)) = named.iter().find(|(provider, _)| provider.name != first.name)
    {
        // One of the two would send its key to the other's server.
        return Err(usage(
            format!("--base-url cannot serve both {} and {} models", first.name, other.name),
            format!("Give each its address in {} and {}.", first.address_variable(), other.address_variable()),
        ));
    }
    named.into_iter().map(|(provider, name)| Model::new(provider, name, base_url, settings, variables)).collect()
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
    fn new(
        provider: &'static Provider,
        remote_name: &str,
        base_url: Option<&str>,
        settings: Settings,
        variables: Variables,
    ) -> Result<Self> {
        let name = format!("{}/{remote_name}", provider.name);
        // A value pasted from a file often brings its line ending.
        let variable = |name: &str| variables(name).map(|value| value.trim().to_owned()).filter(|v| !v.is_empty());
        let given = (base_url.map(|url| ("--base-url", url.to_owned())))
            .or_else(|| provider.address_variables.iter().find_map(|&name| Some((name, variable(name)?))))
            .or_else(|| provider.default_address.map(|url| ("the default address", url.to_owned())));
        let Some((origin, url)) = given else {
            return Err(usage(
                format!("{name} needs the address of its server"),
                format!("Pass --base-url, such as http://localhost:8000/v1, or set {}.", provider.address_variable()),
            ));
        };
        let address = Address::parse(&url, origin, provider.path)?;
        let key = variable(provider.key_variable);
        let key_hint = format!("Set {} to your key.", provider.key_variable);
        if key.is_none() && provider.needs_key {
            return Err(usage(format!("{name} needs a key, and {} is not set", provider.key_variable), key_hint));
        }
        if key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            let message = format!("{} holds a space or another character that no key has", provider.key_variable);
            return Err(usage(message, key_hint));
        }
        let secrets = Secrets::new(address.credentials().into_iter().chain(key.clone()));
        Ok(Self { name, provider, remote_name: remote_name.to_owned(), address, key, secrets, settings })
    }

    /// The address as it may be shown and stored.
    fn public_address(&self) -> String {
        self.secrets.hide_in_answer(&self.address.without_credentials())
    }

    /// What answers are keyed by. The address counts, since two servers may give one name to different weights.
    fn stored_settings(&self) -> Result<Value> {
        let mut settings = serde_json::to_value(self.settings)?;
        let address = self.public_address();
        if self.provider.default_address != Some(&address) {
            settings["base_url"] = address.into();
        }
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(names: &[&str], base_url: Option<&str>, variables: &[(&str, &str)]) -> Result<Vec<Model>> {
        let lookup = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        resolve(names, base_url, Settings::default(), &lookup)
    }

    fn refusal(names: &[&str], base_url: Option<&str>, variables: &[(&str, &str)]) -> String {
        resolved(names, base_url, variables).err().unwrap().to_string()
    }

    #[test]
    fn a_name_may_hold_slashes_and_the_openai_key_stays_with_openai() {
        let variables = [("OPENAI_API_KEY", "sk-secret\r\n"), ("OPENAI_COMPATIBLE_BASE_URL", "http://localhost:1/v1/")];
        let models = resolved(&["openai/gpt", "openai-compatible/Qwen/Qwen3"], None, &variables).unwrap();
        assert_eq!(models[0].key.as_deref(), Some("sk-secret"));
        assert_eq!(models[0].stored_settings().unwrap(), serde_json::json!({}));
        assert_eq!((models[1].remote_name.as_str(), &models[1].key), ("Qwen/Qwen3", &None));
        assert_eq!(models[1].stored_settings().unwrap(), serde_json::json!({"base_url": "http://localhost:1/v1"}));
    }

    #[test]
    fn what_cannot_work_is_refused_before_any_request() {
        let url = Some("http://localhost:1");
        assert!(refusal(&["gpt"], url, &[]).contains("provider/name"));
        assert!(refusal(&["openai/"], url, &[]).contains("provider/name"));
        assert!(refusal(&["acme/gpt"], url, &[]).contains("unknown provider, `acme`"));
        assert!(refusal(&["openai/gpt"], url, &[("OPENAI_API_KEY", " ")]).contains("OPENAI_API_KEY is not set"));
        assert!(refusal(&["openai/gpt"], url, &[("OPENAI_API_KEY", "a\nb")]).contains("no key has"));
        assert!(refusal(&["openai-compatible/m"], None, &[]).contains("needs the address"));
        assert!(refusal(&["openai/a", "openai-compatible/b"], url, &[]).contains("cannot serve both"));
    }
}
