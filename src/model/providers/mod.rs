//! The providers: one file each, and one entry in `PROVIDERS`.

mod openai;
mod openai_compatible;

use serde_json::Value;

use super::Settings;
use super::reply::Reply;
use crate::suite::Message;

pub const PROVIDERS: &[Provider] = &[openai::PROVIDER, openai_compatible::PROVIDER];

/// Where a provider is, and what it speaks.
pub struct Provider {
    /// What its models' names start with.
    pub name: &'static str,
    /// The variables that may hold its address, its own first.
    pub address_variables: &'static [&'static str],
    pub default_address: Option<&'static str>,
    /// No two providers share one, so that a key goes only where it belongs.
    pub key_variable: &'static str,
    pub needs_key: bool,
    /// What follows the address in a request's URL.
    pub path: &'static str,
    /// The body of a request to the model of this name.
    pub request: fn(&str, &Settings, &[Message]) -> Value,
    /// What an HTTP status and a body mean.
    pub reply: fn(u16, &str) -> Reply,
}

impl Provider {
    pub fn address_variable(&self) -> &'static str {
        self.address_variables.first().copied().unwrap_or_default()
    }
}
