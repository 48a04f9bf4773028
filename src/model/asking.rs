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
use super::{Model, PROMPT_ACCESS, advice};
use crate::digest::Digest;
use crate::error::failure;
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
        notify(Event::Warning(advice::other_settings(model, &settings, &other.settings)));
    }
    let (tally, doubts_told) = Default::default();
    let mut asking = Asking { suite, model, stored, notify, tally, errors_in_a_row: 0, doubts_told };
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
    /// Registered when there is something to store, so that a mistyped name or address leaves no row in the scores.
    stored: Option<StoredModel>,
    notify: Notify<'a>,
    tally: Tally,
    errors_in_a_row: u32,
    doubts_told: HashSet<usize>,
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
                        let characters = messages.iter().map(|message| message.content.chars().count() as u64).sum();
                        (prompt, sample, characters, client.ask(&messages, waiting).await)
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
                    let (prompt, sample, characters, reply) = finished.context("a request was lost")?;
                    if let Ok(answer) = &reply {
                        self.doubt(answer, characters);
                    }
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
        self.errors_in_a_row += 1;
        let go_on = matches!(fault.kind, Kind::Transient | Kind::Request) && self.errors_in_a_row < ERRORS_IN_A_ROW;
        if go_on || self.stored.is_some() {
            self.put(prompt, sample, Answer::new(Status::ProviderError, fault.message.clone()))?;
        }
        if !go_on {
            return Err(advice::stopped(self.model, &fault, self.errors_in_a_row));
        }
        self.tally.last_error = Some(fault.message);
        Ok(())
    }

    fn put(&mut self, prompt: Digest, sample: u32, answer: Answer) -> Result<()> {
        let stored = match self.stored.take() {
            Some(stored) => stored,
            None => self.suite.register_model(&self.model.name, &self.model.stored_settings()?, PROMPT_ACCESS)?,
        };
        self.suite.put_answers(self.stored.insert(stored), &[(prompt, sample, answer)])
    }

    /// Tells each kind of doubt once.
    fn doubt(&mut self, answer: &Answer, characters: u64) {
        let doubts = [advice::other_model(self.model, answer), advice::cut_prompt(self.model, answer, characters)];
        for (kind, doubt) in doubts.into_iter().enumerate() {
            if let Some(text) = doubt
                && self.doubts_told.insert(kind)
            {
                (self.notify)(Event::Warning(text));
            }
        }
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
