//! Builds items from a project: its workloads, and each of its tests on the code as it is and on mutants of it.

use anyhow::Result;

use super::super::shapes::WORKLOAD;
use super::super::{ResourcesOptions, TASK, TEST};
use super::mutants::MutantMaker;
use super::{least_group, order, workloads};
use crate::event::{Event, Notify};
use crate::record::{Lab, Workload};
use crate::suite::{Exclusion, Reserve};
use crate::task::{Builder, CandidateResult, Candidates, ItemSet, Request, Summary};
use crate::worker::Worker;

/// Workloads can be made without end, so a build with no limit looks for this many.
const USUAL_WORKLOADS: usize = 30;
/// Shards keep three places for each workload that is wanted, up to this many.
const MOST_SHARDED: usize = 1000;

/// Shards compare these. A search for workloads goes by their times, so each shard may find others.
#[derive(serde::Serialize)]
enum Candidate<'a> {
    /// None where a shard found fewer workloads than it has places for.
    Workload(#[serde(skip)] Option<&'a Workload>),
    Test(&'a str),
}

/// Whether workloads are wanted, and whether tests are. Without `--kind`, whatever the user names decides.
fn wanted_kinds(lab: &Lab, request: &Request, options: &ResourcesOptions) -> (bool, bool) {
    let (benchmarks, others) = lab.benchmarks_and_tests(&request.selectors);
    let [workloads, tests] = [WORKLOAD, TEST].map(|kind| request.kinds.iter().any(|asked| asked == kind));
    match (workloads || options.names_workloads() || !benchmarks.is_empty(), tests || !workloads && !others.is_empty())
    {
        (false, false) => (true, true),
        wanted => wanted,
    }
}

pub fn build(lab: &Lab, request: &Request, notify: Notify) -> Result<Summary> {
    let (options, source) = (request.options::<ResourcesOptions>()?, &lab.host.subject.source);
    let (wants_workloads, wants_tests) = wanted_kinds(lab, request, &options);
    let mut builder = Builder::new(TASK.name, source, lab.suite, request, notify);
    let (mut worker, mut tests, mut found) = (lab.host.worker(), Vec::new(), Vec::new());
    if wants_tests {
        notify(Event::Step("Listing the tests".into()));
        let discovered = lab.discover(&mut worker, &lab.benchmarks_and_tests(&request.selectors).1)?;
        builder.exclude_unusable(&discovered);
        tests = discovered.tests;
    }
    let conditions = lab.conditions(&mut worker)?;
    builder.measured_under(&conditions);
    let part = |limit: usize| if wants_tests { limit.div_ceil(2) } else { limit };
    let items = request.limit.map(part);
    let wanted = items.unwrap_or(USUAL_WORKLOADS).min(request.allowance.search_limit.map_or(usize::MAX, part));
    if wants_workloads && (wanted > 0 || !wants_tests || options.names_workloads()) {
        found = workloads::candidates(lab, &mut worker, request, wanted.max(1), notify)?;
    }
    let is_searched = wants_workloads && (options.workloads.is_empty() || options.workloads_by.is_some());
    let places = if request.shard.is_some() && is_searched { 3 * wanted.min(MOST_SHARDED) } else { found.len() };
    builder.reserve = (places > 0).then(|| Reserve { kind: WORKLOAD.to_owned(), candidates: places, items });

    let mut all = Vec::from_iter((0..places).map(|place| Candidate::Workload(found.get(place))));
    all.extend(order::candidates(&tests, request.seed).into_iter().map(Candidate::Test));
    let (noun, flag) = match (places, wants_tests) {
        (_, false) => ("workloads", "--workload"),
        (0, true) => ("tests", "--test"),
        (_, true) => ("workloads and tests", "--test"),
    };
    let candidates = Candidates { all: &all, noun, flag, least_items: least_group(request) };
    let maker = MutantMaker::new(lab, request, &conditions.machine, &tests);
    let workers = std::iter::once(worker).chain(std::iter::repeat_with(|| lab.host.worker()));
    builder.try_in_order(workers, candidates, |worker: &mut Worker, candidate| {
        Ok(match candidate {
            Candidate::Workload(None) => CandidateResult::default(),
            Candidate::Workload(Some(workload)) => {
                let meta = workloads::meta(workload, source);
                match workloads::make((lab, worker), (request, &conditions.machine), workload, meta)? {
                    Ok(member) => ItemSet::new([member], 1).into(),
                    Err(refusal) => Exclusion::of(&workload.name, refusal).into(),
                }
            }
            Candidate::Test(test) => maker
                .make(worker, test)?
                .map_or_else(CandidateResult::from, |members| ItemSet::new(members, least_group(request)).into()),
        })
    })
}
