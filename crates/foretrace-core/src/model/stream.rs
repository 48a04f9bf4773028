//! Puts a response together from its bytes as they arrive: one JSON document, server-sent events, or lines of JSON.

use serde_json::Value;

use super::cost::TokenUsage;
use super::protocols::{Protocol, errors};
use super::reply::{FaultKind, RequestFault, Turn, TurnResult};
use crate::json;
use crate::suite::Status;

/// For a whole response, or one event of a stream.
const MAX_DOCUMENT_BYTES: usize = 16 << 20;
/// A stream spends some 300 bytes on each token.
const MAX_STREAM_BYTES: usize = 256 << 20;
/// An event is parsed again for each of its lines.
const MAX_EVENT_LINES: usize = 100;

pub struct ResponseReader<'a> {
    protocol: &'a Protocol,
    status: u16,
    is_stream: bool,
    received: usize,
    /// The document so far, or a stream's unfinished line.
    rest: Vec<u8>,
    /// The `data:` lines of the current event.
    data: String,
    data_lines: usize,
    /// The events so far, in the shape of a response that was not streamed.
    whole: Value,
    is_finished: bool,
    /// Why the stream cannot be trusted.
    damage: Option<TurnResult>,
}

impl<'a> ResponseReader<'a> {
    /// Servers and proxies do not always do as they were asked, so the content type decides.
    pub fn new(protocol: &'a Protocol, status: u16, content_type: &str) -> Self {
        let is_stream = status < 300 && ["event-stream", "ndjson"].iter().any(|kind| content_type.contains(kind));
        let (received, rest, data, data_lines, whole, is_finished, damage) = Default::default();
        Self { protocol, status, is_stream, received, rest, data, data_lines, whole, is_finished, damage }
    }

    /// Whether the model's turn is all there. Its count of tokens may still follow.
    pub fn is_finished(&self) -> bool {
        self.is_finished || self.damage.is_some()
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<(), RequestFault> {
        self.received += bytes.len();
        let too_large =
            |limit: usize| FaultKind::Request.fault(format!("the response is larger than {} MiB", limit >> 20));
        if self.received > MAX_STREAM_BYTES {
            return Err(too_large(MAX_STREAM_BYTES));
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.rest.extend_from_slice(piece);
            if self.rest.len() + self.data.len() > MAX_DOCUMENT_BYTES {
                return Err(too_large(MAX_DOCUMENT_BYTES));
            }
            if self.is_stream && piece.ends_with(b"\n") {
                self.end_line();
            }
        }
        Ok(())
    }

    fn end_line(&mut self) {
        let bytes = std::mem::take(&mut self.rest);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        self.data_lines = if self.data.is_empty() { 1 } else { self.data_lines + 1 };
        // Older versions of llama.cpp have a field of their own for errors.
        if let Some(error) = line.strip_prefix("error:") {
            self.data = format!("{{\"error\": {error}}}");
        } else if let Some(data) = line.strip_prefix("data:") {
            self.data.push_str(data);
        } else if line.starts_with('{') || (!self.data.is_empty() && line.starts_with([' ', '}'])) {
            // Ollama's lines are bare, and so is the error with which Gemini breaks off its events.
            self.data.push_str(line);
        } else if line.is_empty() && !self.data.is_empty() {
            // A piece of the text is missing, and what is left might still be read as an answer.
            let fault = FaultKind::Transient.fault(format!("the stream has an event that is not JSON: {}", self.data));
            self.damage.get_or_insert(Err(fault));
            self.data.clear();
            return;
        } else {
            return;
        }
        // An event is taken as soon as it is whole, since some servers leave out the empty line.
        let data = self.data.trim();
        if matches!(data, "" | "[DONE]") {
            self.data.clear();
        } else if data.ends_with('}')
            && self.data_lines <= MAX_EVENT_LINES
            && let Ok(event @ Value::Object(_)) = json::parse(data)
        {
            if let Some(error) = errors::find(&event) {
                self.damage.get_or_insert_with(|| errors::meaning(self.status, error, data));
            }
            // An error too may say what was billed.
            self.is_finished |= (self.protocol.fold)(&mut self.whole, &event);
            self.data.clear();
        }
    }

    /// What the server has counted so far.
    pub fn usage(&self) -> TokenUsage {
        (self.protocol.usage)(&self.whole)
    }

    /// A count at the start of a stream leaves out what the model wrote after it.
    pub fn has_final_count(&self) -> bool {
        (self.is_finished || !self.is_stream) && self.usage().is_counted()
    }

    pub fn finish(&mut self) -> TurnResult {
        let (reply, usage) = (self.reply(), self.usage());
        reply.map(|turn| Turn { usage, ..turn }).map_err(|fault| RequestFault { usage, ..fault })
    }

    fn reply(&mut self) -> TurnResult {
        if !self.is_stream {
            let bytes = std::mem::take(&mut self.rest);
            let body = String::from_utf8_lossy(&bytes);
            let body = body.trim_start_matches('\u{feff}').trim_start();
            if !["data:", "event:"].iter().any(|start| body.starts_with(start)) {
                self.whole = json::parse(body).unwrap_or_default();
                return self.protocol.reply(self.status, &self.whole, body);
            }
            self.is_stream = true;
            self.push(body.as_bytes())?;
        }
        self.end_line();
        let unfinished = || (self.protocol.unfinished)(&self.whole).filter(|_| self.data.is_empty());
        match self.damage.clone() {
            Some(Ok(turn)) if turn.status == Status::Truncated => Ok(unfinished().unwrap_or(turn)),
            Some(reply) => reply,
            None if self.is_finished => self.protocol.reply(self.status, &self.whole, "an empty stream"),
            None => unfinished().ok_or_else(|| FaultKind::Transient.fault("the stream ended before the response did")),
        }
    }
}
