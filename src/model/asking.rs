//! Asks a model for the answers that a suite lacks. Requests only report; one loop stores and tells.

use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::client::{Client, Patience};
use super::reply::{Fault, Kind, Reply};
use super::{Model, PROMPT_ACCESS};
use crate::digest::Digest;
use crate::error::{failure, usage};
use crate::event::{Event, Notify};
use crate::suite::{Answer, ItemKey, Status, StoredModel, Suite};

/// After this many provider errors with no answer between them, the rest would fail too.
const ERRORS_IN_A_ROW: u32 = 8;
/// Requests tend to be turned away together, and one line says as much as twenty.
const QUIET_TIME: Duration = Duration::from_secs(5);
/// A wait that would look like a hang is always told.
const LONG_WAIT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy)]
pub struct Plan {
    pub samples: u32,
    pub concurrency: usize,
    pub patience: Patience,
}

/// How far a model has got.
#[derive(Debug, Default)]
pub struct Tally {
    /// One for each sample of each distinct prompt.
    pub wanted: u64,
    /// The answers that the suite holds, old and new, by status. Provider errors are not among them.
    pub stored: HashMap<Status, u64>,
    /// The answers that this command got, and their tokens.
    pub new: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub last_error: Option<String>,
}

impl Tally {
    pub fn done(&self) -> u64 {
        self.stored.values().sum()
    }
}

/// Gets what answers it can. An error means that asking more would be of no use; what had arrived is stored.
pub fn ask(suite: &Suite, model: &Model, plan: Plan, notify: Notify) -> Result<Tally> {
    let keys = suite.require_items()?;
    let settings = model.stored_settings()?;
    let _lock = lock(suite, model, notify)?;
    let (same, others): (Vec<_>, Vec<_>) = (suite.models()?.into_iter())
        .filter(|stored| stored.name == model.name)
        .partition(|stored| stored.settings == settings && stored.access == PROMPT_ACCESS);
    let stored = same.into_iter().next();
    if let (None, Some(other)) = (&stored, others.last()) {
        notify(Event::Warning(format!(
            "{} has answers under other settings, {}; they are kept, and scored apart from these",
            model.name, other.settings
        )));
    }
    let mut asking = Asking { suite, model, stored, notify, tally: Tally::default(), errors_in_a_row: 0 };
    let pending = asking.pending(&keys, plan.samples)?;
    if !pending.is_empty() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = runtime.block_on(asking.run(pending, plan));
        // Dropping the runtime would wait for any name look-up that hangs.
        runtime.shutdown_background();
        result?;
    }
    Ok(asking.tally)
}

/// Makes commands that ask the same model take turns. The kernel frees the lock however its holder ends.
fn lock(suite: &Suite, model: &Model, notify: Notify) -> Result<File> {
    let folder = suite.folder().join(".locks");
    let path = folder.join(Digest::of_parts([&model.name, &model.stored_settings()?.to_string()]).short());
    let take = || {
        std::fs::create_dir_all(&folder)?;
        let file = File::create(&path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                notify(Event::Step(format!("Waiting for another command that is asking {}", model.name)));
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
        Ok(file)
    };
    take().map_err(|error| {
        failure(format!("cannot lock {}: {error}", path.display()), "Check that you may write to the suite's folder.")
    })
}

struct Asking<'a> {
    suite: &'a Suite,
    model: &'a Model,
    /// Registered with its first answer, so that a mistyped name or address leaves no row in the scores.
    stored: Option<StoredModel>,
    notify: Notify<'a>,
    tally: Tally,
    errors_in_a_row: u32,
}

impl Asking<'_> {
    /// The items and samples to ask. Those that failed before come last, or a few could hold up the rest for ever.
    fn pending<'k>(&mut self, keys: &'k [ItemKey], samples: u32) -> Result<Vec<(&'k ItemKey, u32)>> {
        let statuses = self.stored.as_ref().map(|model| self.suite.statuses(model)).transpose()?.unwrap_or_default();
        let mut seen = HashSet::new();
        let (mut missing, mut failed) = (Vec::new(), Vec::new());
        for key in keys.iter().filter(|key| seen.insert(&key.prompt_digest)) {
            for sample in 0..samples {
                self.tally.wanted += 1;
                match statuses.get(&(key.prompt_digest.clone(), sample)) {
                    None => missing.push((key, sample)),
                    Some(Status::ProviderError) => failed.push((key, sample)),
                    Some(&status) => *self.tally.stored.entry(status).or_default() += 1,
                }
            }
        }
        missing.append(&mut failed);
        Ok(missing)
    }

    async fn run(&mut self, pending: Vec<(&ItemKey, u32)>, plan: Plan) -> Result<()> {
        let client = Arc::new(Client::new(self.model, plan.patience)?);
        let (tell_wait, mut waits) = mpsc::unbounded_channel();
        let mut pending = pending.into_iter();
        let mut requests = JoinSet::new();
        let mut told: Option<Instant> = None;
        let mut outcome = Ok(());
        self.progress();
        loop {
            if outcome.is_err() {
                client.stop();
            } else if requests.len() < plan.concurrency
                && let Some((key, sample)) = pending.next()
            {
                let (client, tell_wait, prompt) = (Arc::clone(&client), tell_wait.clone(), key.prompt_digest.clone());
                outcome = self.suite.item(&key.id).and_then(|item| self.suite.messages(&item.prompt)).map(|messages| {
                    requests.spawn(async move {
                        let waiting = |fault: &Fault, wait, retry| drop(tell_wait.send((fault.clone(), wait, retry)));
                        (prompt, sample, client.ask(&messages, waiting).await)
                    });
                });
                continue;
            }
            tokio::select! {
                biased;
                Some((fault, wait, retry)) = waits.recv() => {
                    if outcome.is_ok() && (wait > LONG_WAIT || told.is_none_or(|at| at.elapsed() > QUIET_TIME)) {
                        told = Some(Instant::now());
                        self.tell_wait(&fault, wait, retry, plan.patience.retries);
                    }
                }
                finished = requests.join_next() => {
                    let Some(finished) = finished else { return outcome };
                    let (prompt, sample, reply) = finished.context("a request was lost")?;
                    outcome = outcome.and(self.store(prompt, sample, reply));
                }
            }
        }
    }

    /// Stores a reply, and fails if it shows that asking should stop.
    fn store(&mut self, prompt: Digest, sample: u32, reply: Reply) -> Result<()> {
        let fault = match reply {
            Ok(answer) => {
                self.put(prompt, sample, answer.clone())?;
                self.errors_in_a_row = 0;
                let tally = &mut self.tally;
                *tally.stored.entry(answer.status).or_default() += 1;
                tally.new += 1;
                tally.input_tokens = tally.input_tokens.saturating_add(answer.input_tokens.unwrap_or(0));
                tally.output_tokens = tally.output_tokens.saturating_add(answer.output_tokens.unwrap_or(0));
                self.progress();
                return Ok(());
            }
            Err(fault) => fault,
        };
        let verdict = self.go_on_after(&fault);
        if verdict.is_ok() || self.stored.is_some() {
            self.put(prompt, sample, Answer::new(Status::ProviderError, fault.message.clone()))?;
        }
        self.tally.last_error = Some(fault.message);
        verdict
    }

    fn put(&mut self, prompt: Digest, sample: u32, answer: Answer) -> Result<()> {
        let stored = match self.stored.take() {
            Some(stored) => stored,
            None => self.suite.register_model(&self.model.name, &self.model.stored_settings()?, PROMPT_ACCESS)?,
        };
        self.suite.put_answers(self.stored.insert(stored), &[(prompt, sample, answer)])
    }

    fn go_on_after(&mut self, Fault { kind, message }: &Fault) -> Result<()> {
        let Model { name, provider, key, remote_name, .. } = self.model;
        let (address, variable) = (self.model.public_address(), provider.key_variable);
        let resume = "repeat the command: it asks only for what is missing";
        self.errors_in_a_row += 1;
        Err(match kind {
            Kind::Transient | Kind::Request if self.errors_in_a_row < ERRORS_IN_A_ROW => return Ok(()),
            Kind::Transient | Kind::Request => failure(
                format!("{ERRORS_IN_A_ROW} requests in a row to {name} failed, the last with: {message}"),
                format!("Once that is put right, {resume}."),
            ),
            Kind::Unreachable => failure(
                format!("cannot reach {address} to ask {name}: {message}"),
                format!("Start the server or correct --base-url, then {resume}."),
            ),
            Kind::Key if key.is_some() => failure(
                format!("{address} refused the key for {name}: {message}"),
                format!("Set {variable} to a key that may use this model, then {resume}."),
            ),
            Kind::Key => failure(
                format!("{address} wants a key for {name}: {message}"),
                format!("Set {variable} to the server's key, then {resume}."),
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
                format!("{address} does not serve {}: {message}", provider.path),
                "Correct --base-url. It usually ends in /v1, and redirects are not followed.",
            ),
            Kind::Settings => usage(
                format!("{name} does not take these settings: {message}"),
                "Change --temperature or --max-tokens, or leave them out.",
            ),
        })
    }

    fn tell_wait(&self, fault: &Fault, wait: Duration, retry: u32, retries: u32) {
        let (name, seconds) = (&self.model.name, wait.as_secs_f64());
        let text =
            format!("{name}: waiting {seconds:.1} s before retry {retry} of {retries}, after: {}", fault.message);
        (self.notify)(Event::Warning(text));
    }

    fn progress(&self) {
        let label = format!("Asking {}", self.model.name);
        (self.notify)(Event::Progress { label, done: self.tally.done(), total: self.tally.wanted });
    }
}
