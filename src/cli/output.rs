//! Writes data to stdout.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

/// Writes text for people, and a newline.
pub fn text(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", printable(&text.to_string()))?)
}

/// Writes one line of JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(value)?)?)
}

/// Replaces control characters, so that text from a test or a server cannot steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}
