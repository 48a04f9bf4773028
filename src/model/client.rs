//! Sends one prompt to one model until there is an answer or no hope of one. What it returns holds no key.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use tokio::sync::watch;

use super::reply::{Fault, Kind, Reply};
use super::{Model, retry};
use crate::suite::{Answer, Message, Status};

const MAX_RESPONSE_BYTES: usize = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that asks for more than this is better asked again by a later command.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// What hangs up this often without ever having replied is no model server, such as a forwarded port with none behind it.
const HANG_UPS: u32 = 3;

#[derive(Debug, Clone, Copy)]
pub struct Patience {
    /// For one request, from connecting to its last byte.
    pub timeout: Duration,
    pub retries: u32,
}

pub struct Client {
    model: Model,
    http: reqwest::Client,
    headers: HeaderMap,
    patience: Patience,
    /// Whether the server has ever replied. If so it may only be restarting, and is worth waiting for.
    reached: AtomicBool,
    stopped: watch::Sender<bool>,
}

impl Client {
    pub fn new(model: &Model, patience: Patience) -> Result<Self> {
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        for (name, value) in (model.provider.headers)(model.key.as_deref()) {
            let mut value = HeaderValue::from_str(&value)?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("foretrace/", env!("CARGO_PKG_VERSION")))
            // Prompts and keys go to the address that the user gave, and nowhere else.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT.min(patience.timeout / 2))
            .timeout(patience.timeout);
        if model.address.is_loopback() {
            builder = builder.no_proxy();
        }
        let http = builder.build().context("cannot set up HTTP")?;
        let stopped = watch::Sender::new(false);
        Ok(Self { model: model.clone(), http, headers, patience, reached: false.into(), stopped })
    }

    /// Ends every wait for a retry. Requests in flight are paid for, so they go on.
    pub fn stop(&self) {
        self.stopped.send_replace(true);
    }

    /// Tells `waiting` the cause, the length and the retry's number before each wait.
    pub async fn ask(&self, messages: &[Message], waiting: impl Fn(&Fault, Duration, u32)) -> Reply {
        let model = &self.model;
        let body = (model.provider.request)(&model.remote_name, &model.settings, messages).to_string();
        let mut stopped = self.stopped.subscribe();
        let mut retries = 0;
        loop {
            let sent = self.send(body.clone()).await;
            let (reply, asked) = sent.unwrap_or_else(|error| (Err(self.explain(error, retries + 1)), None));
            let fault = match reply {
                Ok(answer) => return Ok(self.without_secrets(answer)),
                Err(fault) => fault.kind.fault(model.secrets.hide_in_message(&fault.message)),
            };
            let may_pass = match fault.kind {
                Kind::Unreachable => self.reached.load(Ordering::Relaxed),
                kind => kind == Kind::Transient,
            };
            if may_pass && let Some(wait) = asked.filter(|&wait| wait > LONGEST_WAIT) {
                let minutes = wait.as_secs() / 60;
                return Err(Kind::Quota.fault(format!("{} (it asks for a wait of {minutes} minutes)", fault.message)));
            }
            if !may_pass || retries == self.patience.retries || *stopped.borrow() {
                return Err(fault);
            }
            retries += 1;
            let wait = retry::wait(retries, asked);
            waiting(&fault, wait, retries);
            if tokio::time::timeout(wait, stopped.wait_for(|&stopped| stopped)).await.is_ok() {
                return Err(fault);
            }
        }
    }

    /// The reply, and the wait that came with it.
    async fn send(&self, body: String) -> reqwest::Result<(Reply, Option<Duration>)> {
        let request = self.http.post(self.model.address.endpoint.clone()).headers(self.headers.clone());
        let mut response = request.body(body).send().await?;
        self.reached.store(true, Ordering::Relaxed);
        let asked = retry::asked(response.headers(), SystemTime::now());
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if bytes.len() + chunk.len() > MAX_RESPONSE_BYTES {
                let message = format!("the response is larger than {} MiB", MAX_RESPONSE_BYTES >> 20);
                return Ok((Err(Kind::Request.fault(message)), None));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(((self.model.provider.reply)(response.status().as_u16(), &String::from_utf8_lossy(&bytes)), asked))
    }

    fn explain(&self, error: reqwest::Error, tries: u32) -> Fault {
        let (connect, timeout) = (error.is_connect(), error.is_timeout());
        let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
        if connect {
            Kind::Unreachable.fault(cause)
        } else if timeout {
            Kind::Transient.fault(format!("no response in {:?} (see --request-timeout)", self.patience.timeout))
        } else if tries >= HANG_UPS && !self.reached.load(Ordering::Relaxed) {
            Kind::Unreachable.fault(cause)
        } else {
            Kind::Transient.fault(cause)
        }
    }

    fn without_secrets(&self, answer: Answer) -> Answer {
        let secrets = &self.model.secrets;
        let response = match answer.status {
            Status::ContextOverflow => secrets.hide_in_message(&answer.response),
            _ => secrets.hide_in_answer(&answer.response),
        };
        let hide = |text: &Option<String>| text.as_deref().map(|text| secrets.hide_in_answer(text));
        Answer { response, reasoning: hide(&answer.reasoning), served_by: hide(&answer.served_by), ..answer }
    }
}
