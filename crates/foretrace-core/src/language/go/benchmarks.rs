//! Makes workloads of a module's benchmarks: gives each a number of iterations, and puts the broad and unlike ones first.

use std::collections::BTreeMap;

use anyhow::Result;
use rand::Rng;

use super::is_test_file;
use crate::digest::{Key, seeded};
use crate::error::failure;
use crate::event::{Event, Notify};
use crate::language::{Purpose, WorkloadSearch};
use crate::record::{Edits, Lab, Outcome, Session, Workload, WorkloadOrigin, file_of, function_of, selects};
use crate::task::order;
use crate::worker::Worker;

/// Raised when the search changes so much that its stored results should no longer be used.
const SEARCH_VERSION: u32 = 1;
/// The seed draws each workload's length from these milliseconds, so that no one guess fits them all.
const PROFILED_MS: (f64, f64) = (15.0, 600.0);
const COMPARED_MS: f64 = 30.0;
/// The length of the run from which the iterations follow, and which shows roughly where the time goes.
const GLIMPSE_MS: f64 = 50.0;
/// Every run repeats what a benchmark does while its timer is off, so that may take only this long.
const MOST_UNTIMED_SECONDS: f64 = 1.0;
/// A single iteration that takes longer would cost more than several other items. A comparison makes dozens of runs.
const LONGEST_PROFILED_NS: f64 = 1e9;
const LONGEST_COMPARED_NS: f64 = 150e6;
const PATIENCE: f64 = 10.0;
/// As `go test` has it.
const MOST_ITERATIONS: u64 = 1_000_000_000;
/// This many benchmarks are looked at for each item that is wanted, and no fewer than the second.
const LOOKED_AT: (usize, usize) = (4, 40);
/// Two benchmarks ask the same question if their times by line have more than this in common.
const MOST_OVERLAP: f64 = 0.6;
/// A benchmark with more of its time in test files measures its own loop, or another library.
const MOST_IN_TESTS: f64 = 0.5;

/// A benchmark that has been timed.
struct Paced {
    id: String,
    iteration_ns: f64,
    /// Each line's share of the time.
    shares: BTreeMap<(String, u32), f64>,
}

pub fn find(lab: &Lab, worker: &mut Worker, search: WorkloadSearch, notify: Notify) -> Result<Vec<Workload>> {
    let WorkloadSearch { selectors, wanted, seed, purpose } = search;
    let (named, others) = lab.benchmarks_and_tests(selectors);
    let named = named.iter().map(|selector| lab.resolve(selector)).collect::<Result<Vec<_>>>()?;
    let paths = lab.selected_paths(if named.is_empty() { &others } else { &named })?;
    let most = if named.is_empty() { wanted.saturating_mul(LOOKED_AT.0).max(LOOKED_AT.1) } else { usize::MAX };
    let key = Key::new("benchmarks", SEARCH_VERSION).field("subject", lab.host.digest()).field("paths", &paths);
    let key = key.field("named", &named).field("most", most).field("purpose", purpose).field("seed", seed).digest();
    let (listed, workloads): (usize, Vec<Workload>) = lab.remember_search(&key, notify, || {
        notify(Event::Step("Listing the benchmarks".into()));
        let ids = list(lab, worker, &paths, &named)?;
        let mut ids = order::candidates(&ids, seed);
        let (listed, mut paced) = (ids.len(), Vec::new());
        ids.truncate(most);
        ids.sort_unstable();
        for (done, id) in (0..).zip(&ids) {
            notify(Event::Progress { label: "Timing benchmarks".into(), done, total: ids.len() as u64 });
            paced.extend(pace(lab, worker, id, purpose, !named.is_empty())?);
        }
        let chosen = if named.is_empty() { varied(paced, purpose) } else { paced };
        Ok((listed, chosen.iter().map(|benchmark| benchmark.workload(seed, purpose)).collect()))
    })?;
    if workloads.len() < wanted && named.is_empty() {
        let cause = match listed {
            0 => "It has no benchmark".to_owned(),
            _ if listed == workloads.len() => "It has no more benchmarks".to_owned(),
            _ => format!(
                "The rest of its {listed} benchmarks are too like those, mostly run other code, are slow, or fail"
            ),
        };
        let (found, name) = (workloads.len(), &lab.host.subject.name);
        notify(Event::Note(format!("{name} gave {found} of the {wanted} workloads that are wanted. {cause}.")));
    }
    Ok(workloads)
}

/// The ids of the benchmarks under these paths. If any are `named`, only those.
fn list(lab: &Lab, worker: &mut Worker, paths: &[String], named: &[String]) -> Result<Vec<String>> {
    let found = worker.discover_benchmarks(paths)?;
    if let Some(selector) = named.iter().find(|selector| !found.tests.iter().any(|id| selects(selector, id))) {
        return Err(match found.problems.iter().find(|problem| selects(&problem.file, selector)) {
            Some(problem) => {
                let why = problem.ending.describe();
                failure(format!("{selector} does not compile: {why}"), lab.language().advice(&[&why]))
            }
            None => lab.no_such_test(selector, &found.tests),
        });
    }
    let is_wanted = |id: &String| match named {
        [] => lab.sources.has(file_of(id)),
        _ => named.iter().any(|selector| selects(selector, id)),
    };
    Ok(found.tests.into_iter().filter(is_wanted).collect())
}

fn with_iterations(id: &str, iterations: u64) -> Workload {
    let origin = WorkloadOrigin::Benchmark(function_of(id).to_owned());
    Workload { name: id.to_owned(), script: String::new(), origin, iterations: Some(iterations) }
}

/// None if it fails or mostly prepares itself, unless the user has named it.
fn pace(lab: &Lab, worker: &mut Worker, id: &str, purpose: Purpose, is_named: bool) -> Result<Option<Paced>> {
    let (edits, patience, mut iterations) = (Edits::default(), if is_named { f64::INFINITY } else { PATIENCE }, 1);
    let mut paced = Paced { id: id.to_owned(), iteration_ns: f64::INFINITY, shares: BTreeMap::new() };
    loop {
        let trial = Session::new(lab, worker, &with_iterations(id, iterations), &edits).trial(0, 0, patience)?;
        let window_ns = trial.window_ns as f64;
        // Before its iterations it runs once, which is not timed.
        let untimed = trial.seconds - 2.0 * window_ns / 1e9;
        let iteration_ns = if window_ns > 0.0 { trial.seconds * 1e9 / iterations as f64 } else { f64::INFINITY };
        if trial.ending.outcome != Outcome::Passed || untimed > MOST_UNTIMED_SECONDS {
            return Ok(is_named.then_some(Paced { iteration_ns, ..paced }));
        }
        paced.iteration_ns = window_ns.max(1.0) / iterations as f64;
        if window_ns > GLIMPSE_MS * 1e6 / 5.0 {
            break;
        }
        if iterations >= MOST_ITERATIONS {
            // Its work does not depend on the number.
            return Ok(is_named.then_some(Paced { iteration_ns: f64::INFINITY, ..paced }));
        }
        iterations = paced.iterations_for(GLIMPSE_MS / 2.0).clamp(2 * iterations, 100 * iterations);
    }
    let longest_ns = if purpose == Purpose::Compare { LONGEST_COMPARED_NS } else { LONGEST_PROFILED_NS };
    if !is_named && paced.iteration_ns > longest_ns {
        return Ok(None);
    }
    if !is_named {
        let short = with_iterations(id, paced.iterations_for(GLIMPSE_MS));
        let times = Session::new(lab, worker, &short, &edits).glimpse(PATIENCE)?;
        let total: f64 = times.iter().map(|(_, ns)| ns).sum();
        paced.shares = times.into_iter().map(|(place, ns)| ((place.path, place.line), ns / total)).collect();
    }
    Ok(Some(paced))
}

impl Paced {
    /// It has one significant digit, so that it seldom differs between two searches.
    fn iterations_for(&self, ms: f64) -> u64 {
        let exact = (ms * 1e6 / self.iteration_ns).clamp(1.0, MOST_ITERATIONS as f64);
        let step = 10f64.powf(exact.log10().floor());
        ((exact / step).round() * step) as u64
    }

    fn workload(&self, seed: u64, purpose: Purpose) -> Workload {
        let (least, most) = PROFILED_MS;
        let drawn = least * (most / least).powf(seeded(seed, &["iterations", &self.id]).random());
        with_iterations(&self.id, self.iterations_for(if purpose == Purpose::Compare { COMPARED_MS } else { drawn }))
    }

    /// The number of equally hot lines that would be as hard to tell apart as its own.
    fn breadth(&self) -> f64 {
        1.0 / self.shares.values().map(|share| share * share).sum::<f64>()
    }

    /// From 0 to 1. It weighs the hottest lines most, since a ranking is of those.
    fn overlap(&self, other: &Self) -> f64 {
        let both = self.shares.iter().filter_map(|(line, share)| Some(share * other.shares.get(line)?));
        both.sum::<f64>() * (self.breadth() * other.breadth()).sqrt()
    }

    fn is_of_project(&self) -> bool {
        let in_tests = self.shares.iter().filter(|((path, _), _)| is_test_file(path)).map(|(_, share)| share);
        !self.shares.is_empty() && in_tests.sum::<f64>() <= MOST_IN_TESTS
    }
}

/// Each next one is the broadest, and the least like those before it. To be profiled, it must also be unlike them.
fn varied(mut left: Vec<Paced>, purpose: Purpose) -> Vec<Paced> {
    left.retain(Paced::is_of_project);
    let (mut left, mut chosen) = (Vec::from_iter(left.into_iter().map(|paced| (paced, 0.0f64))), Vec::new());
    let worth = |(paced, overlap): &(Paced, f64)| paced.breadth().ln_1p() * (1.0 - overlap);
    while let Some(best) = (0..left.len()).max_by(|a, b| worth(&left[*a]).total_cmp(&worth(&left[*b]))) {
        let (next, _) = left.remove(best);
        left.iter_mut().for_each(|(other, overlap)| *overlap = overlap.max(next.overlap(other)));
        left.retain(|(_, overlap)| purpose == Purpose::Compare || *overlap <= MOST_OVERLAP);
        chosen.push(next);
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paced(id: &str, path: &str, lines: std::ops::Range<u32>) -> Paced {
        let share = 1.0 / lines.len() as f64;
        Paced {
            id: id.into(),
            iteration_ns: 730.0,
            shares: lines.map(|line| ((path.to_owned(), line), share)).collect(),
        }
    }

    #[test]
    fn broad_benchmarks_come_first_and_a_near_copy_is_only_compared() {
        let order = |purpose| {
            let all = [
                ("narrow", "a.go", 50..51),
                ("copy", "a.go", 0..9),
                ("broad", "a.go", 0..10),
                ("loop", "a_test.go", 0..20),
            ];
            let all = all.map(|(id, path, lines)| paced(id, path, lines));
            Vec::from_iter(varied(all.into(), purpose).into_iter().map(|paced| paced.id))
        };
        assert_eq!(order(Purpose::Profile), ["broad", "narrow"]);
        assert_eq!(order(Purpose::Compare), ["broad", "narrow", "copy"]);
    }

    #[test]
    fn iterations_are_a_round_number_and_at_least_one() {
        let benchmark = paced("any", "a.go", 0..1);
        assert_eq!([0.0001, 20.0, 700.0].map(|ms| benchmark.iterations_for(ms)), [1, 30_000, 1_000_000]);
    }
}
