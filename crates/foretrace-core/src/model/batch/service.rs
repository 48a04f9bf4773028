//! What the providers' batch services have in common, and the requests that reach them.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::ledger::OpenBatch;
use crate::json;
use crate::model::protocols::errors;
use crate::model::reply::{FaultKind, RequestFault};
use crate::model::{AskOptions, Interruption, Model, ModelServer, client, credentials, retry};

/// For the results of one batch.
const MOST_REPLY_BYTES: usize = 1 << 30;
/// Of an account's list of batches.
const MOST_PAGES: usize = 1000;
/// How soon an interruption is noticed.
const TICK: Duration = Duration::from_millis(50);
pub const JSON: &str = "application/json";

pub type Reply<T> = Result<T, RequestFault>;

pub struct BatchApi {
    /// For the entries of one batch together.
    pub most_bytes: usize,
    /// The text before and after the body of the request with this id.
    pub entry: fn(&ModelServer, &str) -> [String; 2],
    /// What will tell a batch that is sent now from older ones, if its name will not.
    pub newest: fn(&Service) -> Reply<Option<String>>,
    /// Sends the entries under a name, and gives the batch's id.
    pub create: fn(&Service, &str, &[Vec<u8>]) -> Reply<String>,
    /// The ids that a batch may have got, whose sending was not seen to end.
    pub find: fn(&Service, &OpenBatch) -> Reply<Vec<String>>,
    pub poll: fn(&Service, &str) -> Reply<BatchState>,
}

pub enum BatchState {
    Running,
    /// The HTTP status and the body for each request that was carried out, by its id.
    Ended(Vec<(String, u16, Value)>),
    /// None was carried out.
    Failed(RequestFault),
}

pub struct Service<'a> {
    model: &'a Model,
    pub server: &'a ModelServer,
    options: &'a AskOptions,
    http: reqwest::Client,
    runtime: Runtime,
}

impl<'a> Service<'a> {
    pub fn new(model: &'a Model, server: &'a ModelServer, options: &'a AskOptions) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { model, server, options, http: client::http(server, options.request_timeout)?, runtime })
    }

    /// Fails if the user interrupts.
    pub fn sleep(&self, length: Duration) -> Reply<()> {
        self.unless(Interruption::Finish, async {
            tokio::time::sleep(length).await;
            Ok(())
        })
    }

    fn unless<T>(&self, urgency: Interruption, work: impl Future<Output = Reply<T>>) -> Reply<T> {
        let interrupted = async {
            while (self.options.interruption)() < urgency {
                tokio::time::sleep(TICK).await;
            }
        };
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = interrupted => Err(FaultKind::Stopped.unsettled("")),
                reply = work => reply,
            }
        })
    }

    /// For a request that does no harm if it arrives twice.
    pub fn persist<T>(&self, send: impl Fn() -> Reply<T>) -> Reply<T> {
        let mut retry = 0;
        loop {
            match send() {
                Err(fault) if fault.may_pass && retry < self.options.retries => {
                    retry += 1;
                    self.sleep(retry::wait(self.options.retry_wait, retry, fault.asks_for))?;
                }
                reply => return reply,
            }
        }
    }

    pub fn get(&self, path: &str, query: &[(&str, &str)]) -> Reply<Value> {
        self.persist(|| document(&self.send(path, query, None)?))
    }

    /// A file with a JSON object on each line. If one is cut off, the file is fetched again.
    pub fn get_lines(&self, path: &str) -> Reply<Vec<Value>> {
        let lines = |text: String| text.lines().filter(|line| !line.trim().is_empty()).map(document).collect();
        self.persist(|| lines(self.send(path, &[], None)?))
    }

    /// Sent once. Its fault `is_unsettled` if the server may have acted on it.
    pub fn post(&self, path: &str, content_type: &str, body: Bytes) -> Reply<Value> {
        document(&self.send(path, &[], Some((content_type, body)))?)
    }

    /// Shows `read` a list page by page, while it gives the value of the parameter `cursor` for the next one.
    pub fn pages(
        &self,
        path: &str,
        (size, cursor): (&str, &str),
        mut read: impl FnMut(&Value) -> Reply<Option<String>>,
    ) -> Reply<()> {
        let mut next: Option<String> = None;
        for _ in 0..MOST_PAGES {
            let query = Vec::from_iter([(size, "100")].into_iter().chain(next.as_deref().map(|next| (cursor, next))));
            let page = self.get(path, &query)?;
            next = read(&page)?;
            if next.is_none() {
                return Ok(());
            }
        }
        Err(FaultKind::Request.fault(format!("the list of batches has more than {MOST_PAGES} pages")))
    }

    fn send(&self, path: &str, query: &[(&str, &str)], body: Option<(&str, Bytes)>) -> Reply<String> {
        let url = self.server.address.at(path);
        credentials::with_headers(self.model, self.server, |headers: HeaderMap| {
            let request = match &body {
                Some((kind, body)) => self.http.post(url.clone()).header(CONTENT_TYPE, *kind).body(body.clone()),
                None => self.http.get(url.clone()),
            };
            self.unless(Interruption::Now, self.exchange(request.query(query).headers(headers)))
        })
    }

    async fn exchange(&self, request: reqwest::RequestBuilder) -> Reply<String> {
        let mut response = self.within(request.send()).await?;
        let (status, asks_for) = (response.status().as_u16(), retry::asked(response.headers(), SystemTime::now()));
        let mut bytes = Vec::new();
        while let Some(chunk) = self.within(response.chunk()).await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MOST_REPLY_BYTES {
                return Err(FaultKind::Request.unsettled("the reply is larger than 1 GiB"));
            }
        }
        let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned();
        if status < 300 {
            return Ok(text);
        }
        let body = json::parse(&text).unwrap_or_default();
        let fault = complaint(status, errors::find(&body).unwrap_or(&body), &text);
        Err(RequestFault {
            asks_for: fault.asks_for.or(asks_for),
            is_unsettled: status >= 500 || status == 408,
            ..fault
        })
    }

    async fn within<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Reply<T> {
        let patience = self.options.request_timeout;
        let silent =
            |_| FaultKind::Transient.unsettled(format!("nothing came for {patience:?} (see --request-timeout)"));
        timeout(patience, step).await.map_err(silent)?.map_err(|error| {
            let no_connection = error.is_connect();
            let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
            if no_connection { FaultKind::Unreachable.fault(cause) } else { FaultKind::Transient.unsettled(cause) }
        })
    }
}

/// An error about a whole batch, which is never a model's answer.
pub fn complaint(status: u16, error: &Value, body: &str) -> RequestFault {
    errors::meaning(status, error, body).map_or_else(|fault| fault, |turn| FaultKind::Request.fault(turn.text))
}

fn document(text: &str) -> Reply<Value> {
    json::parse(text).ok().filter(Value::is_object).ok_or_else(|| strange(&format!("is no JSON object: {text:.200}")))
}

pub fn strange(what: &str) -> RequestFault {
    FaultKind::Transient.unsettled(format!("the reply of the batch service {what}"))
}

/// A field that a reply must have.
pub fn word(reply: &Value, pointer: &str) -> Reply<String> {
    let word = reply.pointer(pointer).and_then(Value::as_str).filter(|word| !word.is_empty());
    word.map(String::from).ok_or_else(|| strange(&format!("has no {pointer}")))
}

/// The entries of a page of a list, as OpenAI and Anthropic write it, and the id after which the next one starts.
pub fn page(page: &Value) -> Reply<(&[Value], Option<String>)> {
    let entries = page["data"].as_array().ok_or_else(|| strange("is no list"))?;
    let last = entries.last().filter(|_| page["has_more"] == true).map(|last| word(last, "/id"));
    Ok((entries, last.transpose()?))
}
