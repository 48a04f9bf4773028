//! Which answers of a model a suite has, and which it lacks.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;

use super::cost::Usage;
use super::tokens::USUAL_BYTES_IN_A_TOKEN;
use super::{Model, Plan, advice, question};
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::suite::{Answer, ItemKey, Status, StoredModel, Suite};

/// How far a model has got.
#[derive(Debug, Default)]
pub struct Tally {
    /// One for each sample of each distinct prompt.
    pub wanted: u64,
    /// The answers that the suite holds, old and new, by status. Provider errors are not among them.
    pub stored: HashMap<Status, u64>,
    /// The answers that this command got, with their tokens and their cost in US dollars.
    pub new: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost: f64,
    pub last_error: Option<String>,
}

impl Tally {
    pub fn done(&self) -> u64 {
        self.stored.values().sum()
    }
}

/// One answer to get.
pub struct Job {
    pub key: ItemKey,
    pub sample: u32,
}

pub struct Pending {
    /// `None` until there is something to store, so that a mistyped name or address leaves no row in the scores.
    pub stored: Option<StoredModel>,
    pub tally: Tally,
    /// Those that failed before come last, or a few could hold up the rest for ever.
    pub jobs: Vec<Job>,
}

fn is_same(stored: &StoredModel, model: &Model) -> bool {
    stored.name == model.name && stored.access == model.access.name() && stored.settings == model.identity
}

/// What each of the model's stored answers has cost, and about how large its prompt was. Those that were stored without
/// prices get today's.
pub fn stored_costs(suite: &Suite, model: &Model) -> Result<Vec<(f64, usize)>> {
    let Some(stored) = suite.models()?.into_iter().find(|stored| is_same(stored, model)) else { return Ok(Vec::new()) };
    let cost = |&Answer { input_tokens: input, output_tokens: output, cost_usd: usd, .. }: &Answer| {
        let bytes = input.filter(|&tokens| tokens > 0)?.saturating_mul(USUAL_BYTES_IN_A_TOKEN) as usize;
        Some((Usage { input, output, usd, ..Usage::default() }.cost(model.prices)?, bytes))
    };
    Ok(suite.receipts(&stored)?.values().filter_map(cost).collect())
}

impl Pending {
    pub fn find(suite: &Suite, model: &Model, plan: Plan, notify: Notify) -> Result<Self> {
        let models = suite.models()?;
        let stored = models.iter().find(|stored| is_same(stored, model)).cloned();
        let namesake = models.iter().rfind(|other| other.name == model.name && other.access == model.access.name());
        if let (None, Some(other)) = (&stored, namesake) {
            notify(Event::Warning(advice::other_settings(model, &other.settings)));
        }
        let receipts = stored.as_ref().map(|model| suite.receipts(model)).transpose()?.unwrap_or_default();
        let (mut tally, mut jobs, mut failed, mut seen) = (Tally::default(), Vec::new(), Vec::new(), HashSet::new());
        for key in askable(suite, model, notify)?.into_iter().filter(|key| seen.insert(key.prompt_digest.clone())) {
            let looks_at_tree = stored.is_some() && model.access.sees_tree();
            let tree = if looks_at_tree { Some(question::tree_digest(&suite.item(&key.id)?.prompt)) } else { None };
            for sample in 0..plan.samples {
                tally.wanted += 1;
                let job = || Job { key: key.clone(), sample };
                match receipts.get(&(key.prompt_digest.clone(), sample)).map(|it| (it.status, it.tree == tree)) {
                    Some((Status::ProviderError, _)) => failed.push(job()),
                    Some((Status::ContextOverflow, _)) if plan.retry_overflows => jobs.push(job()),
                    Some((status, true)) => *tally.stored.entry(status).or_default() += 1,
                    None | Some((_, false)) => jobs.push(job()),
                }
            }
        }
        jobs.append(&mut failed);
        Ok(Self { stored, tally, jobs })
    }
}

/// The items that can be asked with the model's access.
fn askable(suite: &Suite, model: &Model, notify: Notify) -> Result<Vec<ItemKey>> {
    let (mut keys, mut left_out) = (Vec::new(), BTreeMap::<String, usize>::new());
    for key in suite.require_items()? {
        if question::can_pose(&key.task, model.access)? {
            keys.push(key);
        } else {
            *left_out.entry(key.task).or_default() += 1;
        }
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
