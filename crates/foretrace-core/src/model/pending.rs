//! Which answers of a model a suite has, and which it lacks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use anyhow::Result;

use super::batch::ledger::{BatchedRequest, open_batches, under_other_settings};
use super::cost::TokenUsage;
use super::prefix::{self, Sharing};
use super::{AskOptions, Model, advice, question};
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::report::words::dollars;
use crate::suite::{Answer, ItemKey, Spent, Status, StoredModel, Suite};

/// So many answers are given their costs in one transaction.
const BATCH: usize = 256;

/// How far a model has got.
#[derive(Debug, Default)]
pub struct AskSummary {
    /// One for each sample of each distinct prompt.
    pub wanted: u64,
    /// The answers that the suite holds, old and new, by status. Provider errors are not among them.
    pub stored: HashMap<Status, u64>,
    /// The answers that this command got, with their tokens and their cost in US dollars.
    pub new: u64,
    pub input_tokens: u64,
    /// The part of the input that the server had in its cache.
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub cost: f64,
    pub last_error: Option<String>,
}

impl AskSummary {
    pub fn done(&self) -> u64 {
        self.stored.values().sum()
    }

    pub(super) fn add_spending(&mut self, answer: &Answer) {
        for spent in answer.spending() {
            self.input_tokens = self.input_tokens.saturating_add(spent.input_tokens.unwrap_or(0));
            self.cached_tokens = self.cached_tokens.saturating_add(spent.cached.read);
            self.output_tokens = self.output_tokens.saturating_add(spent.output_tokens.unwrap_or(0));
            self.cost += spent.cost_usd.unwrap_or(0.0);
        }
    }
}

impl fmt::Display for AskSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} answers, {} new", self.done(), self.wanted, self.new)?;
        for (status, name) in [
            (Status::Truncated, "truncated"),
            (Status::Refused, "refused"),
            (Status::ContextOverflow, "context overflow"),
        ] {
            self.stored.get(&status).map_or(Ok(()), |count| write!(f, "; {count} {name}"))?;
        }
        if self.input_tokens > 0 || self.output_tokens > 0 {
            write!(f, "; used {} input and {} output tokens", self.input_tokens, self.output_tokens)?;
        }
        if self.cost > 0.0 {
            write!(f, "; cost {}", dollars(self.cost))?;
        }
        if self.cached_tokens > 0 {
            write!(f, "; {} input tokens came from a cache", self.cached_tokens)
        } else {
            Ok(())
        }
    }
}

/// One answer to get.
#[derive(Clone)]
pub struct AnswerJob {
    pub key: ItemKey,
    pub sample: u32,
    /// What was paid for the stored answer that it replaces.
    pub spent: Vec<Spent>,
    pub unconfirmed_usd: Option<f64>,
    pub sharing: Sharing,
}

pub struct Pending {
    /// `None` until there is something to store, so that a mistyped name or address leaves no row in the scores.
    pub stored: Option<StoredModel>,
    pub tally: AskSummary,
    /// Those that failed before come last, or a few could hold up the rest for ever.
    pub jobs: Vec<AnswerJob>,
    /// The missing answers that are no jobs, because an open batch has them.
    pub in_batches: u64,
    /// The most tokens that the model has written for one stored answer.
    pub longest_response: u64,
}

fn is_same(stored: &StoredModel, model: &Model) -> bool {
    stored.name == model.name && stored.access == model.access.name() && stored.settings == model.identity
}

/// What counts against `--max-cost` already. Answers that were stored without prices count at today's, and open
/// batches at their worst case.
pub fn spent(suite: &Suite, models: &[Model]) -> Result<f64> {
    let mut usd = 0.0;
    for model in models {
        usd += open_batches(suite, model)?.iter().map(|batch| batch.worst_usd).sum::<f64>();
    }
    for stored in suite.models()? {
        let Some(model) = models.iter().find(|model| is_same(&stored, model)) else { continue };
        for answer in suite.receipts(&stored)?.values() {
            let costs = answer.spending().filter_map(|spent| TokenUsage::from(spent).cost(model.prices));
            usd += costs.chain(answer.unconfirmed_usd).sum::<f64>();
        }
    }
    Ok(usd)
}

/// Gives the answers that were stored without prices their cost at today's.
pub fn fill_in_costs(suite: &Suite, model: &Model) -> Result<()> {
    let stored = suite.models()?.into_iter().find(|stored| is_same(stored, model));
    let Some(stored) = stored.filter(|_| model.prices.is_some()) else { return Ok(()) };
    let cost = |spent: Spent| TokenUsage::from(spent).cost(model.prices);
    let priced = |answer: &Answer| {
        let besides = answer.besides.iter().map(|&spent| Spent { cost_usd: cost(spent), ..spent }).collect();
        Answer { cost_usd: cost(answer.own_spending()), besides, ..answer.clone() }
    };
    let receipts = suite.receipts(&stored)?;
    let unpriced: Vec<_> = receipts.iter().filter(|(_, receipt)| priced(receipt) != **receipt).collect();
    for batch in unpriced.chunks(BATCH) {
        let mut answers = Vec::new();
        for ((prompt, sample), _) in batch {
            answers.extend(suite.answer(&stored, prompt, *sample)?.map(|it| (prompt.clone(), *sample, priced(&it))));
        }
        suite.put_answers(&stored, &answers)?;
    }
    Ok(())
}

/// Whether a stored answer was ended by a check or a limit that this command has lifted.
fn is_outdated(answer: &Answer, model: &Model, options: &AskOptions) -> bool {
    let was_cut = answer.note.is_some() && !model.checks_cuts;
    (answer.status == Status::ContextOverflow && (options.retry_overflows || was_cut))
        || answer.timeout_seconds.is_some_and(|seconds| seconds < options.request_timeout.as_secs_f64())
}

impl Pending {
    pub fn find(suite: &Suite, model: &Model, options: &AskOptions, notify: Notify) -> Result<Self> {
        let models = suite.models()?;
        let stored = models.iter().find(|stored| is_same(stored, model)).cloned();
        let namesake = models.iter().rfind(|other| other.name == model.name && other.access == model.access.name());
        if let (None, Some(other)) = (&stored, namesake) {
            notify(Event::Warning(advice::other_settings(model, &other.settings)));
        }
        for waiting in under_other_settings(suite, model)? {
            notify(Event::Warning(advice::open_elsewhere(model, &waiting.settings, waiting.requests)));
        }
        let receipts = stored.as_ref().map(|model| suite.receipts(model)).transpose()?.unwrap_or_default();
        let (mut tally, mut jobs, mut failed, mut seen) =
            (AskSummary::default(), Vec::new(), Vec::new(), HashSet::new());
        let open = open_batches(suite, model)?;
        let sent: HashSet<_> = open.iter().flat_map(|batch| &batch.requests).map(BatchedRequest::key).collect();
        let (mut keys, mut in_batches) = (askable(suite, model, notify)?, 0);
        keys.retain(|key| options.items.as_ref().is_none_or(|items| items.contains(&key.id)));
        for key in keys.into_iter().filter(|key| seen.insert(key.prompt_digest.clone())) {
            let looks_at_tree = stored.is_some() && model.access.sees_tree();
            let tree = if looks_at_tree { Some(question::tree_digest(&suite.item(&key.id)?.prompt)) } else { None };
            for sample in 0..options.samples {
                tally.wanted += 1;
                let receipt = receipts.get(&(key.prompt_digest.clone(), sample));
                let job = || AnswerJob {
                    key: key.clone(),
                    sample,
                    spent: receipt.into_iter().flat_map(Answer::spending).collect(),
                    unconfirmed_usd: receipt.and_then(|answer| answer.unconfirmed_usd),
                    sharing: Sharing::default(),
                };
                match receipt {
                    _ if sent.contains(&(key.prompt_digest.clone(), sample)) => in_batches += 1,
                    Some(answer) if answer.status == Status::ProviderError => failed.push(job()),
                    Some(answer) if answer.tree == tree && !is_outdated(answer, model, options) => {
                        *tally.stored.entry(answer.status).or_default() += 1;
                    }
                    _ => jobs.push(job()),
                }
            }
        }
        let mut jobs = prefix::arrange(suite, model, jobs)?;
        jobs.extend(prefix::arrange(suite, model, failed)?);
        let lengths = receipts.values().flat_map(Answer::spending).filter_map(|spent| spent.output_tokens);
        Ok(Self { longest_response: lengths.max().unwrap_or(0), stored, tally, jobs, in_batches })
    }
}

/// The items that can be asked with the model's access.
fn askable(suite: &Suite, model: &Model, notify: Notify) -> Result<Vec<ItemKey>> {
    let (mut keys, mut left_out) = (Vec::new(), BTreeMap::<String, usize>::new());
    let mut twins = 0;
    for key in suite.require_items()?.item_keys()? {
        if !question::can_pose(&key.task, model.access)? {
            *left_out.entry(key.task).or_default() += 1;
        } else if question::is_idle_twin(suite, &key.id, model.access)? {
            twins += 1;
        } else {
            keys.push(key);
        }
    }
    if twins > 0 {
        notify(Event::Warning(advice::idle_twins(model, twins)));
    }
    for (task, count) in left_out {
        let why = format!("the task `{task}` has no question apart from its code for --access {}", model.access.name());
        if keys.is_empty() {
            return Err(usage(why, "Ask it with --access prompt."));
        }
        notify(Event::Warning(format!("{why}, so its {count} items are left out")));
    }
    Ok(keys)
}
