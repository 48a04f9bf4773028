//! What building has in common across tasks: trying candidates on several workers, and storing what they give.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Instant;

use anyhow::{Context, Result};
use serde::Serialize;

use super::candidate::CandidateResult;
use super::fairness::TruthCheck;
use super::options::TaskOptions;
use super::selector::{Selector, Summary};
use super::shard::{Shard, Yields};
use super::turns::Turns;
use super::twins::Perturbation;
use crate::digest::{Digest, Key};
use crate::event::{Event, Notify};
use crate::record::{Conditions, Discovered, FirstRun, Fixes, Lab, Outcome, Refusal};
use crate::source::dataset::programs::Programs;
use crate::suite::{
    Build, BuildId, BuildPlan, COMMIT_INTERVAL, Exclusion, Reserve, StoredShard, Suite, source_without_folders,
};
use crate::worker::programs::ProgramPool;

/// A limited build gives up after this many candidates for each item, so that a broken set-up does not run them all.
const TRIES_PER_ITEM: usize = 10;
const LEAST_TRIES: usize = 200;
/// Results wait in memory for those before them. This many for each worker keep all of them busy.
const LOOKAHEAD: usize = 8;

/// What items are made from, with the suite that they go into.
#[derive(Clone, Copy)]
pub enum Material<'a> {
    Project(&'a Lab<'a>),
    Pair([&'a Lab<'a>; 2]),
    Fixes(&'a Fixes, &'a Suite),
    Programs(&'a OpenPrograms, &'a Suite),
}

/// Single programs, and where they run.
pub struct OpenPrograms {
    pub programs: Programs,
    pub place: ProgramPool,
    /// Seconds of CPU for one execution of a program of the dataset.
    pub timeout: f64,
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
    /// The kinds of item that were asked for, of any of the tasks. None stands for all.
    pub kinds: Vec<String>,
    pub task_options: TaskOptions,
    /// Each gives an item a twin, which `limit` does not count.
    pub perturbations: Vec<Perturbation>,
    pub shard: Option<Shard>,
    pub allowance: Allowance,
    /// As in `Build`.
    pub listed_as: Option<Digest>,
    pub license: Option<String>,
}

/// How much effort a build may spend.
#[derive(Debug, Clone, Copy, Default)]
pub struct Allowance {
    /// After this it tries no further candidate,
    pub end: Option<Instant>,
    /// unless it has fewer items than an earlier build left, whose work it is only reading back.
    pub least_items: usize,
    /// It searches for no more workloads than a build with this limit would.
    pub search_limit: Option<usize>,
}

impl Request {
    /// A task's own options: the struct that its `Accepts::options` declares.
    pub fn options<T: clap::Args>(&self) -> Result<T> {
        self.task_options.parse()
    }
}

/// What may each give a group of items, in the order of the seed.
pub struct Candidates<'a, C> {
    /// Shards compare them as JSON, so that must be the same on every machine.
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
    build: Build,
    /// What was found before any candidate is tried.
    opening: CandidateResult,
    /// A task whose judge runs code turns this off, and tries its truths where it has an interpreter at hand.
    pub checks_truths: bool,
    /// The part of the limit that is kept for the first candidates.
    pub reserve: Option<Reserve>,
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

/// Sources of one list may share code. An item stays with the one that gave it first, and this one looks for another.
fn leave_out_repeats(result: &mut CandidateResult, suite: &Suite, build: BuildId) -> Result<()> {
    for set in std::mem::take(&mut result.sets) {
        let mut holders = set.members.iter().map(|member| suite.listed_holder(&member.item.id, build));
        match holders.find_map(Result::transpose).transpose()? {
            Some(source) => {
                let refusal = ("repeats an item of another source", source_without_folders(&source).to_owned());
                result.exclusions.push(Exclusion::of(&set.members[0].item.group, refusal));
            }
            None => result.sets.push(set),
        }
    }
    Ok(())
}

impl<'a> Builder<'a> {
    pub fn new(task: &str, source: &str, suite: &'a Suite, request: &'a Request, notify: Notify<'a>) -> Self {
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
            license: request.license.clone(),
            listed_as: request.listed_as.clone(),
            shard: None,
        };
        Self { suite, request, notify, build, opening: CandidateResult::default(), checks_truths: true, reserve: None }
    }

    /// Notes where the candidates run, for results that do not say.
    pub fn measured_under(&mut self, conditions: &Conditions) {
        self.opening.conditions = Some(conditions.clone());
    }

    /// For candidates of which nothing is timed: the interpreter's version, and the protections that are lacking.
    pub fn run_by(&mut self, python: &str, gaps: Vec<String>) {
        self.build.python = python.to_owned();
        self.opening.warnings.extend(gaps);
    }

    pub fn exclude(&mut self, exclusion: Exclusion) {
        self.opening.exclusions.push(exclusion);
    }

    /// Notes what was found besides tests that can run.
    pub fn exclude_unusable(&mut self, found: &Discovered) {
        for (name, ending) in &found.unimportable {
            let reason = if ending.outcome == Outcome::Skipped { "file is skipped" } else { "file cannot be imported" };
            self.exclude(Exclusion::of(name, (reason, ending.describe())));
        }
        for name in &found.others {
            self.exclude(Exclusion::of(name, ("doctest or plugin's check", String::new())));
        }
    }

    /// Replaces the suite's items of this source and task: has workers `make` a result of each candidate, until there is
    /// no room for another group.
    ///
    /// The `Selector` takes the results in the candidates' order, so the suite depends neither on the number of jobs nor on
    /// that of shards. For that, a result must not depend on which other candidates its worker has seen.
    pub fn try_in_order<W: Send, C: Sync + Serialize>(
        self,
        workers: impl Iterator<Item = W>,
        candidates: Candidates<C>,
        make: impl Fn(&mut W, &C) -> Result<CandidateResult> + Sync,
    ) -> Result<Summary> {
        let plan = self.plan(&candidates);
        let Self { suite, request, notify, build, opening, checks_truths, .. } = self;
        let task = super::named(&build.task)?;
        let (shard, jobs) = (request.shard.as_ref(), request.jobs);
        let (first, step) = shard.map_or((0, 1), |shard| (shard.number - 1, shard.count));
        let mut turns = Turns::new(&plan, first, step);
        let part = shard.map(|&Shard { number, count, .. }| StoredShard { number, count, plan: plan.clone() });
        let mut selector = Selector::begin(suite, Build { shard: part, ..build }, plan, notify)?;
        let usual = opening.conditions.clone();
        let take = |selector: &mut Selector, candidate, mut result: CandidateResult| {
            result.conditions = result.conditions.or_else(|| usual.clone());
            if shard.is_some() {
                suite.put_result(selector.id(), candidate, &result)?;
            }
            if request.listed_as.is_some() {
                leave_out_repeats(&mut result, suite, selector.id())?;
            }
            selector.take(result)?;
            selector.save_when_due()
        };
        take(&mut selector, None, opening)?;

        let (orders, queue) = mpsc::channel::<usize>();
        let queue = Mutex::new(queue);
        let next_order = || queue.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
        let tried = std::thread::scope(|scope| {
            // Both ends that are dropped here stop the workers, whichever way this closure returns.
            let (orders, (reply, replies)) = (orders, mpsc::channel());
            for mut worker in workers.take(jobs) {
                let (reply, make) = (reply.clone(), &make);
                scope.spawn(move || {
                    let mut check = TruthCheck::new(task, suite);
                    while let Some(index) = next_order() {
                        let began = Instant::now();
                        let made = make(&mut worker, &candidates.all[index]);
                        let made = if checks_truths { made.and_then(|result| check.sift(result)) } else { made };
                        tracing::debug!(index, took = ?began.elapsed(), "tried one of the {}", candidates.noun);
                        if reply.send((index, made)).is_err() {
                            break;
                        }
                    }
                });
            }
            drop(reply);
            let (mut ordered, mut early, mut yields) = (BTreeSet::new(), BTreeMap::new(), Yields::default());
            let (reach, ahead) = (shard.map_or(0, |shard| shard.reach), if jobs == 1 { 0 } else { jobs * LOOKAHEAD });
            for taken in 0.. {
                let quota = |items| yields.quota(items, step);
                let (label, done, total) = match request.limit.map(quota) {
                    Some(quota) => ("Building items".into(), selector.items().min(quota), quota),
                    None => (format!("Building items from {}", candidates.noun), taken, taken + turns.left()),
                };
                notify(Event::Progress { label, done: done as u64, total: total as u64 });
                let next = turns.next(&mut selector, quota, reach, ahead);
                let Some(&index) = next.first() else { break };
                let Allowance { end, least_items, .. } = request.allowance;
                if taken > 0 && selector.items() >= least_items && end.is_some_and(|end| Instant::now() >= end) {
                    selector.cut_short();
                    break;
                }
                next.into_iter().filter(|index| ordered.insert(*index)).try_for_each(|index| orders.send(index))?;
                while !early.contains_key(&index) {
                    let reply = match replies.recv_timeout(COMMIT_INTERVAL) {
                        Ok(reply) => Ok(reply),
                        // What has been taken must not wait for a slow candidate.
                        Err(_) => selector.save().map(|()| replies.recv())?,
                    };
                    let (index, result) = reply.context("the workers have stopped")?;
                    early.insert(index, result?);
                }
                let before = selector.items();
                take(&mut selector, Some(index), early.remove(&index).unwrap_or_default())?;
                yields.add(selector.items() - before);
            }
            anyhow::Ok(())
        });
        if let Err(error) = tried {
            // The first error is the one to tell of.
            let _ = selector.save();
            return Err(error);
        }
        selector.finish()
    }

    fn plan<C: Serialize>(&self, &Candidates { all, noun, flag, least_items }: &Candidates<C>) -> BuildPlan {
        let Request {
            selectors,
            limit,
            seed,
            context_chars,
            jobs: _,
            preset,
            kinds,
            task_options,
            perturbations,
            shard,
            allowance: _,
            listed_as: _,
            license: _,
        } = self.request;
        let most_tries = limit.map_or(usize::MAX, |limit| limit.saturating_mul(TRIES_PER_ITEM).max(LEAST_TRIES));
        let inputs = shard.as_ref().map(|shard| {
            Key::new("shard", 1)
                .field("foretrace", &self.build.foretrace_version)
                .field("material", &shard.material)
                .field("candidates", all)
                .field("selectors", selectors)
                .field("limit", limit)
                .field("seed", seed)
                .field("context_chars", context_chars)
                .field("preset", preset.map(Preset::name))
                .field("kinds", kinds)
                .field("task_options", task_options)
                .field("perturbations", perturbations)
                .digest()
        });
        let (reserve, reserved) = (self.reserve.clone(), self.reserve.as_ref().map_or(0, |reserve| reserve.candidates));
        let (candidates, tries) = (all.len(), all.len().min(most_tries.saturating_add(reserved)));
        BuildPlan {
            limit: *limit,
            least_items,
            candidates,
            tries,
            noun: noun.into(),
            flag: flag.into(),
            inputs,
            reserve,
        }
    }
}
