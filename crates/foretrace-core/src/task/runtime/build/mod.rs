//! Builds `runtime` items. A few neighbouring tests are recorded together, and their questions are one group.

mod batch;
mod exploring;
mod filter;
mod growing;
mod mining;
mod sizing;
mod twins;
mod variants;
mod writing;

use std::collections::BTreeSet;

use anyhow::Result;
use batch::{Batch, FIRST_WORKLOAD_RUNG, Wishes};

use super::compare::form;
use super::rung::{TOP_RUNG, WEIGHTS};
use super::shapes::{Meta, Truth};
use super::{RuntimeOptions, TASK};
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::language::python;
use crate::record::journal::Observer;
use crate::record::{Lab, Workload, file_of, function_of};
use crate::task::{Builder, BuiltItem, CandidateResult, Candidates, ItemSet, Material, Request, Summary, order};

/// Neighbours tend to call the same functions, which questions about several tests need, and they share an import.
const BATCH: usize = 5;
/// A limited build first grows one batch for each so many items, and picks each grown test from up to this many.
const ITEMS_A_CLIMB: usize = 4;
const WIDE_BATCH: usize = 48;
/// Intervals are over groups, so a limited build takes only some of each one's questions, to have this many.
const WANTED_GROUPS: usize = 20;
const USUAL_OF_A_GROUP: usize = 3;
/// Up to this limit, a few questions of each rung are more than a group is asked for.
const MOST_SPARING: usize = 120;
/// While there are tests to spare, a rung of the usual weight gets no more than its share of a suite that has this many.
const LEAST_RUNGS: f64 = 4.0;
/// One workload is looked for with each so many items of the limit, in a project that has this many batches of tests.
const ITEMS_A_WORKLOAD: usize = 20;
const BATCHES_TO_GROW_FROM: usize = 10;

pub fn build(material: Material, request: &Request, notify: Notify) -> Result<Summary> {
    match material {
        Material::Project(lab) => from_project(lab, request, notify),
        _ => Err(usage(
            "the runtime task asks about one state of a project's code, and this source has others",
            "Name a folder, a git URL or a release, without --bugs.",
        )),
    }
}

fn from_project(lab: &Lab, request: &Request, notify: Notify) -> Result<Summary> {
    notify(Event::Step("Listing the tests".into()));
    let mut observer = Observer::new(lab);
    let (RuntimeOptions { ladder: options, workloads }, worker) = (request.options()?, observer.usual_worker());
    let mut workloads = Workload::read_all(&workloads, lab)?;
    let wants_tests = workloads.is_empty() || !request.selectors.is_empty();
    let found = wants_tests.then(|| lab.discover(worker, &request.selectors)).transpose()?;
    let mut builder = Builder::new(TASK.name, &lab.host.subject.source, lab.suite, request, notify);
    builder.measured_under(&lab.conditions(worker)?);
    found.iter().for_each(|found| builder.exclude_unusable(found));

    let batches = in_batches(found.as_ref().map_or(&[], |found| &found.tests), BATCH, request.seed);
    let wanted = request.limit.map_or(WANTED_GROUPS, |limit| (limit / ITEMS_A_WORKLOAD).min(WANTED_GROUPS));
    let wanted = wanted.min(request.allowance.search_limit.map_or(usize::MAX, |limit| limit / ITEMS_A_WORKLOAD));
    // The search is steered by time, so shards on several machines would not find the same workloads.
    let may_search = request.selectors.is_empty() && request.shard.is_none() && batches.len() >= BATCHES_TO_GROW_FROM;
    if may_search && wanted > 0 && *options.rungs().end() >= FIRST_WORKLOAD_RUNG {
        workloads = python::workloads::find((lab, worker), &[], wanted, request.seed, notify)?;
        // They give only estimates, and each takes as long as several groups of tests.
        workloads.truncate(wanted + wanted.div_ceil(3));
    }
    let most = request.limit.map(|limit| limit.min(u32::MAX as usize).div_ceil(WANTED_GROUPS).max(USUAL_OF_A_GROUP));
    // Few tests may give one kind, or the upper rungs.
    let is_narrowed = !request.kinds.is_empty() || *options.rungs().start() > 1;
    let is_sparing = !is_narrowed && request.limit.is_some_and(|limit| limit <= batches.len().min(MOST_SPARING));
    // The cases of one function would share their grown input.
    let mut functions = found.as_ref().map_or(Vec::new(), |found| found.tests.clone());
    functions.dedup_by(|a, b| function_of(a) == function_of(b));
    let climbs = request.limit.filter(|_| !is_narrowed).map_or(0, |limit| limit / ITEMS_A_CLIMB);
    let size = functions.len().checked_div(climbs).map_or(BATCH, |size| size.clamp(BATCH, WIDE_BATCH));
    let mut growable = in_batches(&functions, size, request.seed).into_iter().map(Batch::GrownTests);
    // The upper rungs come first, since few tests reach them and any test fills the others.
    let mut all = Vec::from_iter(growable.by_ref().take(climbs));
    let climbing = BTreeSet::from_iter(all.iter().filter_map(|batch| batch.tests().first()));
    for turn in 0..batches.len().max(2 * workloads.len()) {
        all.extend(batches.get(turn).map(|tests| Batch::Tests(tests)));
        all.extend(growable.by_ref().take(if climbs > 0 { 0 } else { 2 }));
        all.extend(workloads.get(turn / 2).filter(|_| turn % 2 == 0).map(Batch::Workload));
    }
    all.extend(growable);
    all.retain(|batch| !batch.rungs(&options).is_empty());
    let candidates = Candidates { all: &all, noun: "groups of tests", flag: "--test", least_items: 1 };
    let observers = std::iter::once(observer).chain(std::iter::repeat_with(|| Observer::new(lab)));
    let is_even = options.rung.is_some();
    // A large limit has no better choice than to take what comes.
    let most_of_a_stratum = request.limit.filter(|_| is_sparing && !is_even).map(|limit| limit as f64 / LEAST_RUNGS);
    // The shares of the grown tests are counted without one rung, since few projects reach them all.
    let total_weight = if is_even { options.rungs().count() as f64 } else { WEIGHTS.iter().sum() };
    let share = request.limit.map(|limit| limit as f64 / (total_weight - 1.0).max(1.0));
    let wishes = Wishes { request, options: &options, is_sparing };
    builder.try_in_order(observers, candidates, |observer: &mut Observer, batch| {
        let made = batch::make(observer, wishes, *batch)?;
        let sets: Vec<ItemSet> = made.families.into_iter().filter_map(|family| set(family, is_even)).collect();
        // Few tests can grow, and those have to fill the upper half of the ladder, though no one rung of it.
        let rungs = BTreeSet::from_iter(sets.iter().map(|set| set.stratum)).len();
        let thirds = if matches!(batch, Batch::GrownTests(_)) { 2 + rungs.min(3) } else { 2 };
        let most = most.map(|most| most * thirds / 3);
        let is_climb = matches!(batch, Batch::GrownTests(tests) if climbing.contains(&tests[0]));
        let most_of_a_stratum = share.filter(|_| is_climb).or(most_of_a_stratum);
        Ok(CandidateResult { sets, most, most_of_a_stratum, exclusions: made.exclusions, ..CandidateResult::default() })
    })
}

/// Neighbouring tests of one file, in the order of the seed.
fn in_batches(tests: &[String], size: usize, seed: u64) -> Vec<&[String]> {
    let files = tests.chunk_by(|a, b| file_of(a) == file_of(b));
    let batches = files.flat_map(|tests| tests.chunks(tests.len().div_ceil(tests.len().div_ceil(size))));
    order::spread(batches, &seed.to_string(), |tests| [function_of(&tests[0]).into(), tests[0].clone()])
}

/// A question with its variants.
fn set(family: Vec<BuiltItem>, is_even: bool) -> Option<ItemSet> {
    let original = &family.first()?.item;
    let (Meta { question, rung, estimate, .. }, truth) = (Meta::of(original).ok()?, Truth::of(original).ok()?);
    // This only tells answers apart within one build, and is no key.
    let answer = Some((question.kind.name(), format!("{:?}", form(question.kind, &truth.answer))));
    // Estimates are spread by themselves, so that they do not take the upper rungs from the exact questions.
    let stratum = rung? + if estimate { 0 } else { TOP_RUNG };
    let weight = WEIGHTS.get(rung? as usize - 1).copied().filter(|_| !is_even && !estimate);
    Some(ItemSet { answer, stratum, weight, ..ItemSet::new(family, 1) })
}
