//! A running worker, wherever it is, and what is the same in every place.

use std::io;
use std::path::{Component, Path};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use super::protocol;
use crate::error::failure;
use crate::source::Subject;

const START_LIMIT: Duration = Duration::from_secs(300);

/// The worker ends when this is dropped.
pub trait Process: Send {
    /// Sends a frame and waits for the reply. An error means that the worker is gone or no longer answers.
    fn exchange_frames(&mut self, frame: &[u8], limit: Option<Duration>) -> io::Result<Vec<u8>>;

    /// Puts back paths of the tree that a test has changed. Parents come before what they hold.
    fn restore(&self, subject: &Subject, paths: &[&Path]) -> Result<()>;

    /// What it wrote to stderr before an exchange failed in this way. An error means that no test can be the cause.
    fn stderr(&mut self, failed: &io::Error) -> Result<Vec<u8>>;
}

impl dyn Process {
    pub fn exchange(&mut self, message: &impl Serialize, limit: Option<Duration>) -> io::Result<Vec<u8>> {
        self.exchange_frames(&protocol::frame(message)?, limit)
    }

    pub fn last_words(&mut self, failed: &io::Error) -> Result<Option<String>> {
        let text = self.stderr(failed)?;
        let text = String::from_utf8_lossy(&text);
        let lines: Vec<&str> = text.trim().lines().collect();
        let words = lines[lines.len().saturating_sub(6)..].join("\n");
        tracing::warn!(%failed, words, "a worker stopped");
        Ok(Some(words).filter(|words| !words.is_empty()))
    }

    /// The first exchange. `hint` is for a `program` that does not start.
    pub fn await_start(&mut self, frame: &[u8], program: &Path, hint: &str) -> Result<Vec<u8>> {
        let (program, began) = (program.display(), Instant::now());
        let reply = self.exchange_frames(frame, Some(START_LIMIT));
        tracing::debug!(%program, ok = reply.is_ok(), took = ?began.elapsed(), "started a worker");
        reply.or_else(|error| {
            let cause = self.last_words(&error)?.unwrap_or(error.to_string());
            Err(failure(format!("{program} did not start in the sandbox: {cause}"), hint))
        })
    }
}

/// Whether a path from the root is in the tree. One that a worker names must not lead out of it.
pub fn is_in_tree(root: &Path, path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
        && !is_behind_link(root, path)
        && root.join(path).symlink_metadata().is_ok()
}

pub fn is_behind_link(root: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).any(|above| root.join(above).is_symlink())
}
