//! `compare --until-decided`: asks two models the same groups, a few at a time, until their comparison has a verdict.
//!
//! The order and the looks depend only on the suite. So a repeated command takes the same way through the stored answers,
//! and answers that were stored for other reasons cannot steer it.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use serde::Serialize;

use crate::digest::Digest;
use crate::error::{failure, usage};
use crate::event::{Event, Notify};
use crate::model::{self, AskOptions, Model};
use crate::report::words::{counted, signed};
use crate::score::{LEAST_REPOSITORIES, Look, Reader, Scores, Settling, Standing, look};
use crate::stats::{LEAST_DIFFERING, Looking, looks};
use crate::suite::{ItemKey, Status, StoredModel, Suite};
use crate::task::Metric;
use crate::task::twins::Perturbation;

/// A batch may take a day, so each one asks up to this many times the groups that the next look needs.
const BATCH_AHEAD: usize = 2;
/// Under `max_cost` the models take turns after so many groups, so that the money does not all go to the first.
const GROUPS_PER_TURN: usize = 4;

/// What is to be decided.
pub struct Contest<'a> {
    pub names: [&'a str; 2],
    pub task: &'a str,
    pub metric: &'a Metric,
    /// A difference that is not worth knowing.
    pub margin: f64,
}

/// How the second model stands against the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Decided {
    Better,
    Worse,
    WithinMargin,
    Open,
}

#[derive(Serialize)]
pub struct Decision<'a> {
    pub a: &'a str,
    pub b: &'a str,
    pub task: &'a str,
    pub metric: &'a str,
    pub margin: f64,
    pub decision: Decided,
    pub values: Option<[f64; 2]>,
    /// `b` minus `a`, and the ends of the 95% interval that holds at every look.
    pub difference: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The items and the groups that were looked at, and the items that could have been.
    pub n: usize,
    pub groups: usize,
    pub available: usize,
    pub cost_usd: Option<f64>,
    #[serde(flatten)]
    pub settling: Option<Settling>,
    /// Why the asking ended before there was a verdict, such as `max_cost`.
    #[serde(skip)]
    pub stop: Option<anyhow::Error>,
}

enum Contestant {
    Asked(Box<Model>),
    /// Its answers are all that there will be, as for a baseline or an import.
    Stored(StoredModel),
}

impl Contestant {
    fn named(name: &str, suite: &Suite, scores: &Scores, options: &AskOptions) -> Result<Self> {
        let scored = scores.models.iter().find(|model| model.name == name);
        let stored = suite.models()?.into_iter().find(|stored| scored.is_some_and(|model| model.id == stored.id));
        // Only the scores use a name that has settings added to it.
        let is_final = stored.as_ref().is_some_and(|stored| stored.settings["imported"] == true || stored.name != name);
        match (options.language_models(&[name]).map(|mut models| models.pop()), stored) {
            (Ok(Some(model)), _) if !is_final => Ok(Self::Asked(Box::new(model))),
            (Err(error), _) if !is_final && !model::is_baseline(name) => Err(error),
            (_, Some(stored)) => Ok(Self::Stored(stored)),
            (Err(error), None) => Err(error),
            (Ok(_), None) => Err(usage(format!("{name} has no answers in this suite"), "Name another model.")),
        }
    }

    fn id(&self, suite: &Suite) -> Result<i64> {
        match self {
            Self::Asked(model) => Ok(model.stored_in(suite)?.id),
            Self::Stored(stored) => Ok(stored.id),
        }
    }
}

/// The task's groups, shuffled by the seed of its first build, with the items that both models can have answers to.
/// Where there are several repositories, each is one group.
fn groups((suite, scores): (&Suite, &Scores), task: &str, contestants: &[Contestant]) -> Result<Vec<Vec<ItemKey>>> {
    let mut keys = suite.require_items()?.item_keys()?;
    keys.retain(|key| key.task == task);
    for contestant in contestants {
        if let Contestant::Stored(stored) = contestant {
            let receipts = suite.receipts(stored)?;
            let status = |key: &ItemKey| receipts.get(&(key.prompt_digest.clone(), 0)).map(|answer| answer.status);
            keys.retain(|key| status(key).is_some_and(|status| status != Status::ProviderError));
        }
    }
    let seed = suite.builds()?.iter().find(|build| build.task == task).map_or(0, |build| build.seed).to_string();
    let mut counted = Vec::new();
    for key in keys {
        let item = suite.item(&key.id)?;
        // No metric of a comparison counts a twin.
        if Perturbation::of(&item).is_none() && scores.keeps(&item) {
            counted.push((scores.cluster_of(&item), key));
        }
    }
    let repositories = counted.iter().filter_map(|(repository, _)| repository.as_ref()).collect::<HashSet<_>>().len();
    if (LEAST_REPOSITORIES..LEAST_DIFFERING as usize).contains(&repositories) {
        let message =
            format!("a verdict on several repositories needs {LEAST_DIFFERING}, and there are {repositories}");
        return Err(usage(message, "Choose one or two with --repo, or build from more sources."));
    }
    let mut groups = BTreeMap::<Digest, Vec<ItemKey>>::new();
    for (repository, key) in counted {
        let group = repository.as_ref().filter(|_| repositories >= LEAST_REPOSITORIES).unwrap_or(&key.group);
        groups.entry(Digest::of_parts([&seed, group])).or_default().push(key);
    }
    Ok(groups.into_values().collect())
}

impl Decision<'_> {
    fn update(&mut self, Look { paired, cost_usd }: Look, groups: &[Vec<ItemKey>], metric: &Metric) {
        (self.n, self.groups, self.cost_usd) = (groups.iter().map(Vec::len).sum(), groups.len(), cost_usd);
        let Some(paired) = paired else { return };
        let interval = paired.lasting_interval();
        (self.values, self.difference) = (Some(paired.values), Some(paired.difference()));
        (self.low, self.high) = interval.unzip();
        let differs = interval.is_some_and(|(low, high)| low > 0.0 || high < 0.0);
        let is_within = interval.is_some_and(|(low, high)| low >= -self.margin && high <= self.margin);
        self.decision = match Standing::of(metric.better, paired.values, if differs { 0.0 } else { 1.0 }) {
            Standing::Better => Decided::Better,
            Standing::Worse => Decided::Worse,
            Standing::Unclear if is_within => Decided::WithinMargin,
            Standing::Unclear => Decided::Open,
        };
        let growth = paired.growth_to_settle(self.margin, Looking::Repeatedly).filter(|_| !paired.over_repositories);
        self.settling = growth.filter(|_| self.decision == Decided::Open).map(|it| Settling::of(it, self.n, cost_usd));
    }
}

/// A name is one that `ask` takes, or that of imported answers in `scores`.
pub fn decide<'a>(
    (suite, scores): (&Suite, &Scores),
    Contest { names: names @ [a, b], task, metric, margin }: Contest<'a>,
    options: &AskOptions,
    notify: Notify,
) -> Result<Decision<'a>> {
    if a == b {
        return Err(usage(format!("A and B are both {a}"), "Name two models."));
    }
    let contestants = [Contestant::named(a, suite, scores, options)?, Contestant::named(b, suite, scores, options)?];
    let asked = names.iter().zip(&contestants).filter(|(_, it)| matches!(it, Contestant::Asked(_)));
    let asked = Vec::from_iter(asked.map(|(name, _)| *name));
    options.check(&asked)?;
    let all = groups((suite, scores), task, &contestants)?;
    if all.is_empty() {
        let message = format!("{a} and {b} can have answers to no item of `{task}` in common");
        return Err(failure(message, "Import more answers, or choose another task with --task."));
    }
    if all.len() < LEAST_DIFFERING as usize && !asked.is_empty() {
        let message = format!("a verdict needs {LEAST_DIFFERING} groups, and `{task}` has {}", all.len());
        return Err(usage(message, "Build with a higher --limit, or from more tests."));
    }
    let (values, difference, low, high, n, groups, cost_usd, settling, stop) = Default::default();
    let mut decision = Decision {
        a,
        b,
        task,
        metric: &metric.name,
        margin,
        decision: Decided::Open,
        available: all.iter().map(Vec::len).sum(),
        values,
        difference,
        low,
        high,
        n,
        groups,
        cost_usd,
        settling,
        stop,
    };
    let told = Mutex::new(HashSet::new());
    let once = |event: Event| match &event {
        Event::Note(_) => {}
        Event::Warning(text) if !told.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone()) => {}
        _ => notify(event),
    };
    let (mut reader, mut answered) = (Reader::new(suite), 0);
    for count in looks(all.len()) {
        while count > answered && !asked.is_empty() && decision.stop.is_none() {
            let end = match (options.batch, options.max_cost) {
                (true, None) => all.len().min(count * BATCH_AHEAD),
                (false, Some(_)) => count.min(answered + GROUPS_PER_TURN),
                _ => count,
            };
            let items = Some(all[answered..end].iter().flatten().map(|key| key.id.clone()).collect());
            decision.stop = model::ask(suite, &asked, &AskOptions { items, ..options.clone() }, &once).err();
            if decision.stop.is_none() {
                answered = end;
            }
        }
        // The interval holds at any count, so the last look takes what both models have answered.
        let count = if decision.stop.is_some() { answered } else { count };
        if count == decision.groups {
            break;
        }
        let ids = [contestants[0].id(suite)?, contestants[1].id(suite)?];
        decision.update(look(suite, &mut reader, &all[..count].concat(), metric, ids)?, &all[..count], metric);
        if decision.decision != Decided::Open {
            decision.stop = None;
            break;
        }
        if decision.stop.is_some() {
            break;
        }
        if let Some((low, high)) = decision.low.zip(decision.high).filter(|_| !asked.is_empty()) {
            let items = counted(decision.n, "item");
            notify(Event::Note(format!("After {items}, B - A is between {} and {}", signed(low), signed(high))));
        }
    }
    Ok(decision)
}
