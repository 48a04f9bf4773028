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
    pub variables: Variables,
    /// Another provider's variables, which count if nothing else gives an address.
    pub borrowed_variables: Option<Variables>,
    /// Its own service, which needs a key.
    pub default_address: Option<&'static str>,
    /// What follows the address in the URL of a request to the model of this name.
    pub path: fn(&str) -> String,
    /// The headers of a request with this key.
    pub headers: fn(Option<&str>) -> Headers,
    /// The body of a request to the model of this name.
    pub request: fn(&str, &Settings, &[Message]) -> Value,
    /// What an HTTP status and a body mean.
    pub reply: fn(u16, &str) -> Reply,
}

/// Names in lower case, with their values.
pub type Headers = Vec<(&'static str, String)>;

/// The names of two environment variables. They come as a pair, so that a key goes only where it belongs.
#[derive(Clone, Copy)]
pub struct Variables {
    pub address: &'static str,
    pub key: &'static str,
}
