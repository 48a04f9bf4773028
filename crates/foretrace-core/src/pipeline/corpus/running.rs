//! Builds the sources of a list in turn, while the next one's environment is prepared.
//!
//! A source that runs short leaves more for the others, so those that were built before it get another turn. That costs
//! only the added items, since a build reuses all that the suite holds.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use super::super::budget::TimeBudget;
use super::super::config::processors;
use super::super::{BuildConfig, Pipeline, Summaries};
use super::file::{Corpus, SourceTable};
use super::record::{Cause, CorpusRecord, CorpusShard, SourceOutcome, SourceRow, TaskOutcome, store_record};
use super::sharing::shares;
use crate::cache::storage::Trimmer;
use crate::digest::{Digest, Key};
use crate::error::{advice, is_fatal};
use crate::event::{Event, Notify};
use crate::record::method_and_machine;
use crate::suite::{Build, Suite};
use crate::task::{Allowance, Request, Shard, Task};
use foretrace_exec::guard;

const OUTCOME: &str = "source outcome";
/// Each further round follows from a source that ran short in the one before, so few are ever needed.
const MOST_ROUNDS: usize = 6;
const OUT_OF_TIME: &str = "the time budget ran out";

struct Member<'a> {
    place: usize,
    table: &'a SourceTable,
    inputs: Digest,
    outcome: SourceOutcome,
    /// Whether this command has yet to find out if the outcome still holds.
    is_stale: bool,
}

struct CorpusBuild<'a> {
    suite: &'a Suite,
    members: Vec<Member<'a>>,
    limit: Option<usize>,
    budget: Option<TimeBudget>,
    jobs: Option<u16>,
    notify: Notify<'a>,
}

type Opened = (Result<Pipeline>, Duration);

impl Corpus {
    /// Builds all sources, or every nth of them, and gives a row for each. Only what would stop them all is an error.
    pub fn build(
        &self,
        suite: &Suite,
        shard: Option<Shard>,
        budget: Option<TimeBudget>,
        notify: Notify,
    ) -> Result<Vec<SourceRow>> {
        let is_own = |place: usize| shard.as_ref().is_none_or(|shard| place % shard.count == shard.number - 1);
        let own = self.tables.iter().enumerate().filter(|(place, _)| is_own(*place));
        let members = own.map(|(place, table)| Member::recall(place, table, suite)).collect::<Result<Vec<_>>>()?;
        let limit = self.limit.map(|limit| {
            let even = shares(limit, &vec![usize::MAX; self.tables.len()]);
            members.iter().map(|member| even[member.place]).sum()
        });
        let shard = shard.map(|Shard { number, count, .. }| CorpusShard { corpus: self.digest.clone(), number, count });
        let mut record = CorpusRecord { shard, rows: None };
        store_record(suite, &record)?;
        // The items of a source that has left the list, as a folder does when it moves, give way to equal ones.
        for (id, build) in suite.builds_with_ids()? {
            if build.listed_as.as_ref().is_some_and(|table| self.tables.iter().all(|it| it.id != *table)) {
                suite.update_build(id, &Build { listed_as: None, ..build })?;
            }
        }
        let mut build = CorpusBuild { suite, members, limit, budget, jobs: self.jobs, notify };
        let mut trimmer = Trimmer::new(self.cache_limit)?;
        // Counted before any thread is held to fewer.
        processors();
        for _ in 0..MOST_ROUNDS {
            build.round(&mut trimmer)?;
        }
        let rows = build.finish()?;
        record.rows = Some(rows.clone());
        store_record(suite, &record).map(|()| rows)
    }
}

impl<'a> Member<'a> {
    fn recall(place: usize, table: &'a SourceTable, suite: &Suite) -> Result<Self> {
        let key = Key::new("source inputs", 1).field("foretrace", (env!("CARGO_PKG_VERSION"), method_and_machine()));
        let inputs = key.field("flags", &table.flags).field("license", &table.license).digest();
        let stored = suite.recall::<SourceOutcome>(OUTCOME, &table.id)?;
        let outcome = stored.filter(|outcome| outcome.inputs.as_ref() == Some(&inputs)).unwrap_or_default();
        let held = held(suite, table)?;
        let is_whole = outcome.tasks.iter().all(|(task, done)| held.get(task) == Some(&done.items));
        let is_stale = !(table.is_pinned() && outcome.inputs.is_some() && outcome.failure.is_none() && is_whole);
        Ok(Self { place, table, inputs, outcome, is_stale })
    }

    /// The most items that it can give of a task, as far as that is known.
    fn capacity(&self, task: &str) -> usize {
        match self.outcome.tasks.get(task) {
            Some(done) if done.has_more => usize::MAX,
            Some(done) => done.items,
            None if self.outcome.inputs.is_none() && self.table.may_build(task) => usize::MAX,
            None => 0,
        }
    }
}

/// How many items of each task the suite has from a table.
fn held(suite: &Suite, table: &SourceTable) -> Result<BTreeMap<String, usize>> {
    let own = suite.builds_with_ids()?.into_iter().filter(|(_, build)| build.listed_as.as_ref() == Some(&table.id));
    own.map(|(id, build)| Ok((build.task, suite.item_count(id)?))).collect()
}

/// One source's events. Those of steps are dropped where it is prepared beside another's.
fn relay<'a>(table: &'a SourceTable, shows_steps: bool, notify: Notify<'a>) -> impl Fn(Event) + Sync + 'a {
    move |event| match event {
        Event::Note(text) => notify(Event::Note(format!("{}: {text}", table.name))),
        Event::Warning(text) => notify(Event::Warning(format!("{}: {text}", table.name))),
        step if shows_steps => notify(step),
        _ => {}
    }
}

fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("foretrace itself failed on this source")))
}

/// An install that hangs may take at most the time until `end`.
fn open(table: &SourceTable, jobs: Option<u16>, end: Option<Instant>, notify: Notify) -> Opened {
    let began = Instant::now();
    let opened = contained(|| {
        guard::with_deadline(end, || {
            let config = table.flags.build_config(&table.source, notify)?;
            Pipeline::open(&BuildConfig { jobs: config.jobs.or(jobs), ..config }, notify)
        })
    });
    let is_late = end.is_some_and(|end| Instant::now() >= end);
    let explain = |error| if is_late { anyhow!("{OUT_OF_TIME} while it was set up") } else { error };
    (opened.map_err(explain), began.elapsed())
}

/// Holds this thread, and all that it starts, to so many of its processors.
fn keep_to(count: usize) {
    let (thread, mut chosen) = (Pid::from_raw(0), CpuSet::new());
    let Ok(allowed) = sched_getaffinity(thread) else { return };
    let last = (0..CpuSet::count()).rev().filter(|processor| allowed.is_set(*processor).unwrap_or(false));
    last.take(count).for_each(|processor| _ = chosen.set(processor));
    let _ = sched_setaffinity(thread, &chosen);
}

impl CorpusBuild<'_> {
    /// What a source should give of a task, if it has that many.
    fn share(&self, index: usize, task: &str) -> Option<usize> {
        let mut capacities = Vec::from_iter(self.members.iter().map(|member| member.capacity(task)));
        capacities[index] = usize::MAX;
        Some(shares(self.limit?, &capacities)[index].max(1))
    }

    fn is_due(&self, index: usize) -> bool {
        let Member { outcome, is_stale, .. } = &self.members[index];
        let is_off = |(task, done): (&String, &TaskOutcome)| {
            let [now, then] = [self.share(index, task), done.share].map(|share| share.unwrap_or(usize::MAX));
            done.is_cut || (now < then && now < done.items) || (done.has_more && now > then)
        };
        *is_stale || (outcome.failure.is_none() && outcome.tasks.iter().any(is_off))
    }

    /// Gives a turn to each source that is due.
    fn round(&mut self, trimmer: &mut Trimmer) -> Result<()> {
        let mut due = Vec::from_iter((0..self.members.len()).filter(|index| self.is_due(*index)));
        // Where time is short, it goes first to those that have had none.
        due.sort_by_key(|index| self.members[*index].outcome.inputs.is_some());
        let (notify, budget, jobs) = (self.notify, self.budget, self.jobs);
        let (mut ready, mut waited) = (None::<Opened>, Duration::ZERO);
        for (turn, &index) in due.iter().enumerate() {
            if budget.is_some_and(|budget| budget.left().is_zero()) {
                break;
            }
            let (table, left, began) = (self.members[index].table, due.len() - turn, Instant::now());
            let again = if self.members[index].is_stale { "" } else { ", for a new share" };
            notify(Event::Note(format!("Source {} of {}{again}: {}", turn + 1, due.len(), table.name)));
            let patience = budget.map(|budget| budget.part(1, left.min(2)).end);
            let (pipeline, took) =
                ready.take().unwrap_or_else(|| open(table, jobs, patience, &relay(table, true, notify)));
            waited += began.elapsed();
            // Those that follow will have to wait for their environments too.
            let reserved = waited.mul_f64((left - 1) as f64 / (turn + 1) as f64);
            let time = budget.map(|budget| {
                let end = budget.end - reserved.min(budget.left() / 2);
                TimeBudget { end, ..budget }.part(self.members.len(), left)
            });
            let spare = pipeline.as_ref().map_or(0, Pipeline::spare_processors);
            let next = due.get(turn + 1).filter(|_| spare > 0).map(|next| self.members[*next].table);
            let patience = budget.map(|budget| budget.part(1, (left - 1).min(2)).end);
            std::thread::scope(|scope| {
                let preparing = next.map(|next| {
                    scope.spawn(move || {
                        keep_to(spare);
                        open(next, jobs, patience, &relay(next, false, notify))
                    })
                });
                let built = self.take_turn(index, (pipeline, took), time);
                let began = Instant::now();
                ready = preparing.and_then(|thread| thread.join().ok());
                waited += began.elapsed();
                built
            })?;
            trimmer.trim();
        }
        Ok(())
    }

    fn take_turn(&mut self, index: usize, (pipeline, took): Opened, time: Option<TimeBudget>) -> Result<()> {
        let (began, table, suite) = (Instant::now(), self.members[index].table, self.suite);
        // A command that is killed from here on must not leave an outcome that the suite's items no longer match.
        suite.keep(OUTCOME, &table.id, &SourceOutcome::default())?;
        let (tasks, failure) = match pipeline.and_then(|pipeline| contained(|| self.measure(index, &pipeline, time))) {
            Ok(tasks) => (tasks, None),
            Err(error) if is_fatal(&error) => return Err(error),
            Err(error) => {
                tracing::warn!("{}: {error:#}", table.name);
                let kept = |(task, items)| (task, TaskOutcome { items, ..TaskOutcome::default() });
                let hint = advice(&error).map(|(hint, _)| hint.to_owned());
                (
                    held(suite, table)?.into_iter().map(kept).collect(),
                    Some(Cause { message: format!("{error:#}"), hint }),
                )
            }
        };
        let member = &mut self.members[index];
        let seconds = member.outcome.seconds + (took + began.elapsed()).as_secs_f64();
        member.outcome = SourceOutcome { inputs: Some(member.inputs.clone()), tasks, failure, seconds };
        member.is_stale = false;
        suite.keep(OUTCOME, &table.id, &member.outcome)
    }

    fn measure(
        &self,
        index: usize,
        pipeline: &Pipeline,
        time: Option<TimeBudget>,
    ) -> Result<BTreeMap<String, TaskOutcome>> {
        let Member { table, outcome, .. } = &self.members[index];
        let (own_limit, copies) = (pipeline.request.limit, 1 + pipeline.request.perturbations.len());
        let originals = |share: usize| (share / copies).max(copies.min(2));
        let adjust = |task: &Task, request: Request| {
            let share = self.share(index, task.name).map(originals);
            // A later turn keeps the workloads of the first, since another search would find others.
            let even = self.limit.map(|limit| originals(limit.div_ceil(self.members.len())));
            let allowance = Allowance {
                search_limit: request.allowance.search_limit.into_iter().chain(even).min(),
                least_items: outcome.tasks.get(task.name).map_or(0, |done| done.items / copies),
                ..request.allowance
            };
            let (listed_as, license) = (Some(table.id.clone()), table.license.clone());
            Request { limit: share.into_iter().chain(own_limit).min(), allowance, listed_as, license, ..request }
        };
        let summaries: Summaries =
            pipeline.build_with(self.suite, None, time, &adjust, &relay(table, true, self.notify))?;
        if summaries.iter().all(|(_, summary)| summary.items == 0 && !summary.is_cut) {
            pipeline.require_items(&summaries)?;
        }
        let outcomes = summaries.into_iter().map(|(task, summary)| {
            let share = self.share(index, &task);
            let is_at_own_limit = own_limit.is_some_and(|own| share.is_none_or(|share| own <= originals(share)));
            let has_more = summary.is_cut || (summary.is_full && !is_at_own_limit);
            (task, TaskOutcome { share, items: summary.items + summary.twins, has_more, is_cut: summary.is_cut })
        });
        Ok(outcomes.collect())
    }

    /// Closes the builds that a failure or the budget left unfinished, whose items are as true as any.
    fn finish(&self) -> Result<Vec<SourceRow>> {
        let mut unlisted = 0;
        for (id, mut build) in self.suite.builds_with_ids()? {
            if !self.members.iter().any(|member| build.listed_as.as_ref() == Some(&member.table.id)) {
                unlisted += self.suite.item_count(id)?;
            } else if !build.complete {
                build.warnings.push("this build stopped early; repeating the command goes on with it".into());
                self.suite.update_build(id, &Build { complete: true, ..build })?;
            }
        }
        if unlisted > 0 {
            let text = format!("the suite also holds {unlisted} items from sources that this command did not build");
            (self.notify)(Event::Warning(text));
        }
        let row = |Member { place, table, outcome, .. }: &Member| {
            let is_cut = outcome.inputs.is_none() || outcome.tasks.values().any(|done| done.is_cut);
            let is_short = outcome.tasks.values().any(|done| !done.has_more && done.share > Some(done.items));
            let cause = outcome.failure.clone().or(is_cut.then(|| Cause::plain(OUT_OF_TIME)));
            let cause = cause.or(is_short.then(|| Cause::plain("it has no more to give")));
            let items = held(self.suite, table)?.values().sum();
            Ok(SourceRow { place: *place, name: table.name.clone(), items, seconds: outcome.seconds, cause })
        };
        self.members.iter().map(row).collect()
    }
}
