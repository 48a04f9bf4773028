//! What building has in common across tasks: trying candidates on several workers, and storing what they give.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError, mpsc};

use anyhow::{Context, Result};

use super::runtime::Kind;
use crate::event::{Event, Notify};
use crate::record::{Conditions, Discovered, FirstRun, Fixes, Lab, Outcome, Refusal};
use crate::suite::{Build, BuildId, Exclusion, Item, Suite};

/// A limited build gives up after this many candidates for each item, so that a broken set-up does not run them all.
const TRIES_PER_ITEM: usize = 10;
const LEAST_TRIES: usize = 200;
/// Results wait in memory for those before them. This many for each worker keep all of them busy.
const LOOKAHEAD: usize = 8;

/// What items are made from, with the suite that they go into.
#[derive(Clone, Copy)]
pub enum Material<'a> {
    Project(&'a Lab<'a>),
    Fixes(&'a Fixes, &'a Suite),
}

/// A published way to choose items.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Preset {
    /// As arXiv 2606.27406 does: 435 items of FAIL_TO_PASS tests that take 1 ms or more, balanced over repositories
    Paper,
}

impl Preset {
    pub fn name(self) -> &'static str {
        match self {
            Self::Paper => "paper",
        }
    }

    pub fn limit(self) -> usize {
        match self {
            Self::Paper => 435,
        }
    }

    /// A side whose test takes less gives no item.
    pub fn shortest_ms(self) -> f64 {
        match self {
            Self::Paper => 1.0,
        }
    }
}

/// What the user asked to be built.
#[derive(Debug, Clone)]
pub struct Request {
    pub selectors: Vec<String>,
    pub limit: Option<usize>,
    pub seed: u64,
    pub context_chars: usize,
    pub jobs: usize,
    pub preset: Option<Preset>,
    /// Of `runtime` questions; none stands for all.
    pub kinds: Vec<Kind>,
    /// For each of them.
    pub variants: usize,
}

/// What may each give a group of items, in the order of the seed.
pub struct Candidates<'a, C> {
    pub all: &'a [C],
    /// What they are, in the plural, and the flag that chooses among them.
    pub noun: &'static str,
    pub flag: &'static str,
    /// The size of the smallest group.
    pub least_items: usize,
}

/// One task's build of one source, which is stored as it goes.
pub struct Builder<'a> {
    pub suite: &'a Suite,
    pub request: &'a Request,
    notify: Notify<'a>,
    id: BuildId,
    build: Build,
    summary: Summary,
}

#[derive(Debug, Default)]
pub struct Summary {
    pub items: usize,
    /// For each reason, the count and the first example.
    pub excluded: BTreeMap<String, (usize, Exclusion)>,
}

/// Why a run gives no label, whatever was expected of it.
pub fn unusable(first: &FirstRun) -> Option<Refusal> {
    let reason = match first.ending.outcome {
        Outcome::Passed if !first.has_window => "a plugin runs it outside the runner's hooks",
        Outcome::Passed | Outcome::Failed | Outcome::Error => return None,
        Outcome::Skipped => "skipped",
        Outcome::Timeout => "takes longer than --timeout",
        Outcome::Crashed => "crashes",
    };
    Some((reason, first.ending.describe()))
}

impl<'a> Builder<'a> {
    /// Replaces the suite's items of this source and task, so it comes after everything that can refuse the request.
    pub fn begin(task: &str, source: &str, suite: &'a Suite, request: &'a Request, notify: Notify<'a>) -> Result<Self> {
        let build = Build {
            source: source.to_owned(),
            task: task.to_owned(),
            seed: request.seed,
            python: String::new(),
            runner: String::new(),
            machine: None,
            foretrace_version: env!("CARGO_PKG_VERSION").to_owned(),
            complete: false,
            warnings: Vec::new(),
            preset: request.preset.map(|preset| preset.name().to_owned()),
        };
        Ok(Self { suite, request, notify, id: suite.begin_build(&build)?, build, summary: Summary::default() })
    }

    /// Notes where a subject of this build has run.
    pub fn measured_under(&mut self, conditions: &Conditions) -> Result<()> {
        for (list, entry) in
            [(&mut self.build.python, &conditions.python), (&mut self.build.runner, &conditions.runner)]
        {
            if !list.split(", ").any(|known| known == entry) {
                *list += if list.is_empty() { "" } else { ", " };
                *list += entry;
            }
        }
        self.build.machine.get_or_insert_with(|| conditions.machine.clone());
        conditions.gaps.iter().for_each(|gap| self.warn(gap.clone()));
        self.suite.update_build(self.id, &self.build)
    }

    /// How many more items the limit allows.
    pub fn room(&self) -> usize {
        self.request.limit.map_or(usize::MAX, |limit| limit.saturating_sub(self.summary.items))
    }

    pub fn add(&mut self, items: &[Item]) -> Result<()> {
        self.summary.items += items.len();
        self.suite.add_items(self.id, items)
    }

    pub fn exclude(&mut self, exclusion: Exclusion) -> Result<()> {
        self.suite.add_exclusion(self.id, &exclusion)?;
        self.summary.excluded.entry(exclusion.reason.clone()).or_insert((0, exclusion)).0 += 1;
        Ok(())
    }

    /// Notes what was found besides tests that can run.
    pub fn exclude_unusable(&mut self, found: &Discovered) -> Result<()> {
        for (name, ending) in &found.unimportable {
            let reason = if ending.outcome == Outcome::Skipped { "file is skipped" } else { "file cannot be imported" };
            self.exclude(Exclusion::of(name, (reason, ending.describe())))?;
        }
        for name in &found.others {
            self.exclude(Exclusion::of(name, ("doctest or plugin's check", String::new())))?;
        }
        Ok(())
    }

    pub fn warn(&mut self, warning: String) {
        if !self.build.warnings.contains(&warning) {
            (self.notify)(Event::Warning(warning.clone()));
            self.build.warnings.push(warning);
        }
    }

    /// Has workers `make` something of each candidate, until there is no room for another group.
    ///
    /// `take` gets the results in the candidates' order, so the suite does not depend on the number of jobs.
    pub fn try_in_order<W: Send, C: Sync, T: Send>(
        &mut self,
        workers: impl Iterator<Item = W>,
        Candidates { all: candidates, noun, flag, least_items: least }: Candidates<C>,
        make: impl Fn(&mut W, &C) -> Result<T> + Sync,
        mut take: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let most_tries = self.request.limit.map(|limit| limit.saturating_mul(TRIES_PER_ITEM).max(LEAST_TRIES));
        let tries = candidates.len().min(most_tries.unwrap_or(usize::MAX));
        let jobs = self.request.jobs;
        let (orders, queue) = mpsc::channel::<usize>();
        let queue = Mutex::new(queue);
        let next_order = || queue.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
        std::thread::scope(|scope| {
            // Both ends that are dropped here stop the workers, whichever way this closure returns.
            let (orders, (reply, replies)) = (orders, mpsc::channel());
            for mut worker in workers.take(jobs) {
                let (reply, make) = (reply.clone(), &make);
                scope.spawn(move || {
                    while let Some(index) = next_order()
                        && reply.send((index, make(&mut worker, &candidates[index]))).is_ok()
                    {}
                });
            }
            drop(reply);
            let (mut ordered, mut taken, mut early) = (0, 0, BTreeMap::new());
            while taken < tries && self.room() >= least {
                self.show_progress(noun, taken, tries);
                // A group is seldom more than half again as large as the least, so this orders little in vain.
                let ahead = (self.room() / (least + least / 2)).clamp(1, if jobs == 1 { 1 } else { jobs * LOOKAHEAD });
                while ordered < tries.min(taken + ahead) {
                    orders.send(ordered)?;
                    ordered += 1;
                }
                while !early.contains_key(&taken) {
                    let (index, result) = replies.recv().context("the workers have stopped")?;
                    early.insert(index, result?);
                }
                early.remove(&taken).map(|result| take(self, result)).transpose()?;
                taken += 1;
            }
            self.show_progress(noun, taken, tries);
            anyhow::Ok(())
        })?;
        if tries < candidates.len() && self.room() >= least {
            let items = self.summary.items;
            self.warn(format!("stopped after {tries} {noun}, which gave only {items} items; {flag} names others"));
        }
        Ok(())
    }

    fn show_progress(&self, noun: &str, taken: usize, tries: usize) {
        let (label, done, total) = match self.request.limit {
            Some(limit) => ("Building items".into(), self.summary.items, limit),
            None => (format!("Building items from {noun}"), taken, tries),
        };
        (self.notify)(Event::Progress { label, done: done as u64, total: total as u64 });
    }

    pub fn finish(mut self) -> Result<Summary> {
        self.build.complete = true;
        self.suite.update_build(self.id, &self.build)?;
        Ok(self.summary)
    }
}
