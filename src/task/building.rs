//! What building has in common across tasks: trying candidates on several workers, and storing what they give.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError, mpsc};

use anyhow::{Context, Result};

use crate::event::{Event, Notify};
use crate::record::Lab;
use crate::suite::{Build, BuildId, Exclusion, Item, Machine};
use crate::worker::Worker;

/// A limited build gives up after this many candidates for each item, so that a broken set-up does not run them all.
const TRIES_PER_ITEM: usize = 10;
const LEAST_TRIES: usize = 200;
/// Results wait in memory for those before them. This many for each worker keep all of them busy.
const LOOKAHEAD: usize = 8;

/// What the user asked to be built.
#[derive(Debug, Clone)]
pub struct Request {
    pub selectors: Vec<String>,
    pub limit: Option<usize>,
    pub seed: u64,
    pub context_chars: usize,
    pub jobs: usize,
}

/// One task's build of one subject, which is stored as it goes.
pub struct Builder<'a> {
    pub lab: &'a Lab<'a>,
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

impl<'a> Builder<'a> {
    /// Replaces the suite's items of this source and task, so it comes after everything that can refuse the request.
    pub fn begin(
        task: &str,
        lab: &'a Lab<'a>,
        request: &'a Request,
        machine: Machine,
        notify: Notify<'a>,
    ) -> Result<Self> {
        let host = lab.host;
        let build = Build {
            source: host.subject.source.clone(),
            task: task.to_owned(),
            seed: request.seed,
            python: host.subject.environment.version.clone(),
            runner: host.runner.name().to_owned(),
            machine,
            foretrace_version: env!("CARGO_PKG_VERSION").to_owned(),
            complete: false,
            warnings: host.sandbox.missing(),
            preset: None,
        };
        Ok(Self { lab, request, notify, id: lab.suite.begin_build(&build)?, build, summary: Summary::default() })
    }

    /// How many more items the limit allows.
    pub fn room(&self) -> usize {
        self.request.limit.map_or(usize::MAX, |limit| limit.saturating_sub(self.summary.items))
    }

    pub fn add(&mut self, items: &[Item]) -> Result<()> {
        self.summary.items += items.len();
        self.lab.suite.add_items(self.id, items)
    }

    pub fn exclude(&mut self, exclusion: Exclusion) -> Result<()> {
        self.lab.suite.add_exclusion(self.id, &exclusion)?;
        self.summary.excluded.entry(exclusion.reason.clone()).or_insert((0, exclusion)).0 += 1;
        Ok(())
    }

    pub fn warn(&mut self, warning: String) {
        (self.notify)(Event::Warning(warning.clone()));
        self.build.warnings.push(warning);
    }

    /// Has workers `make` something of each candidate, until there is no room for a group of `least` items.
    ///
    /// `take` gets the results in the candidates' order, so the suite does not depend on the number of jobs.
    pub fn try_in_order<C: Sync, T: Send>(
        &mut self,
        first: Worker<'a>,
        candidates: &[C],
        least: usize,
        make: impl Fn(&mut Worker, &C) -> Result<T> + Sync,
        mut take: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let most_tries = self.request.limit.map(|limit| limit.saturating_mul(TRIES_PER_ITEM).max(LEAST_TRIES));
        let tries = candidates.len().min(most_tries.unwrap_or(usize::MAX));
        let (host, jobs) = (self.lab.host, self.request.jobs);
        let (orders, queue) = mpsc::channel::<usize>();
        let queue = Mutex::new(queue);
        let next_order = || queue.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
        std::thread::scope(|scope| {
            // Both ends that are dropped here stop the workers, whichever way this closure returns.
            let (orders, (reply, replies)) = (orders, mpsc::channel());
            for mut worker in std::iter::once(first).chain((1..jobs).map(|_| host.worker())) {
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
                self.show_progress(taken, tries);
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
            self.show_progress(taken, tries);
            anyhow::Ok(())
        })?;
        if tries < candidates.len() && self.room() >= least {
            let items = self.summary.items;
            self.warn(format!("stopped after {tries} tests, which gave only {items} items; --test names others"));
        }
        Ok(())
    }

    fn show_progress(&self, taken: usize, tries: usize) {
        let (label, done, total) = match self.request.limit {
            Some(limit) => ("Building items", self.summary.items, limit),
            None => ("Building items from tests", taken, tries),
        };
        (self.notify)(Event::Progress { label: label.into(), done: done as u64, total: total as u64 });
    }

    pub fn finish(mut self) -> Result<Summary> {
        self.build.complete = true;
        self.lab.suite.update_build(self.id, &self.build)?;
        Ok(self.summary)
    }
}
