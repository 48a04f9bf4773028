//! The passes of a recording. Each repeats the test until its numbers have settled.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::overhead;
use super::sampling::{self, Sampled};
use super::session::{FirstRun, PlacedRun, RunSettings, Session};
use super::table::{Place, Rankings, Table, each_place, median, quantile};
use crate::worker::{Ending, Hazard, Instrument, Observed, Site};

pub(super) const NS_PER_MS: f64 = 1e6;
/// From this length on, a test is sampled while its blocks are counted.
pub(super) const SHORTEST_SAMPLED_NS: f64 = 10e6;
/// From this length on, a run averages its own noise and is worth fewer repeats.
const LONG_RUN_NS: f64 = 500e6;
/// From this length on, two runs of a workload that agree are enough.
const LONG_WORKLOAD_NS: f64 = 150e6;
/// Three or more runs of a workload that together take this long average out as much noise as more would.
const WORKLOAD_TIMING_NS: f64 = 400e6;
/// A shorter workload is repeated as often as a test.
const SHORTEST_WORKLOAD_NS: f64 = 5e6;
const MOST_RUNS: usize = 15;
/// The median is settled when its standard error is below this share of it, and unusable above the next.
const SETTLED_ERROR: f64 = 0.03;
const UNSTABLE_ERROR: f64 = 0.15;

/// A pass, or the ending of the run that spoiled it by ending in another way than the first.
pub type Attempt<T> = Result<T, Ending>;

/// What ran.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lines {
    pub ran: BTreeSet<Place>,
    pub ran_in_fixtures: BTreeSet<Place>,
    /// The test took the trace hook away, so some lines are missing.
    pub displaced: bool,
    /// The files whose names were borrowed by code that is not in them.
    pub borrowed: BTreeSet<String>,
    pub inputs: crate::worker::Inputs,
    pub clock_reads: u64,
    pub resident_rise_bytes: u64,
}

/// Runs with no instrument.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wall {
    /// Of the runs that count.
    pub runs_ns: Vec<f64>,
    /// For how long the usual one of them had a processor.
    pub work_ns: f64,
    pub resident_rise_bytes: u64,
    pub had_children: bool,
    /// The share of the usual run that was spent waiting for a processor. It is not in `runs_ns`.
    pub queued_share: f64,
    /// Whether the usual run had other threads at work on a machine with no free processor.
    pub was_crowded: bool,
    /// Whether its length may not follow from its work.
    pub may_have_deadline: bool,
    /// By how much the usual run in `runs_ns` was divided, because its processor was not at full speed.
    pub slowdown: f64,
    pub runs: usize,
}

impl Wall {
    pub fn median_ns(&self) -> f64 {
        median(self.runs_ns.clone())
    }

    pub fn spread_ns(&self) -> f64 {
        quantile(self.runs_ns.clone(), 0.75) - quantile(self.runs_ns.clone(), 0.25)
    }

    /// The standard error of a median is close to the interquartile range over the root of the count.
    fn relative_error(&self) -> f64 {
        self.spread_ns() / (self.runs_ns.len() as f64).sqrt() / self.median_ns().max(1.0)
    }

    pub fn is_unstable(&self) -> bool {
        self.relative_error() > UNSTABLE_ERROR
    }
}

/// Runs that count blocks and, in a test that is long enough, sample time: all four rankings at once.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Profile {
    pub window_ns: f64,
    /// One for each run.
    pub peaks: Vec<f64>,
    pub resident_rise_bytes: u64,
    pub allocations: Rankings,
    pub sampled: Option<Sampled>,
    /// The test replaced Python's allocator, so some blocks are missing or not its own.
    pub displaced: bool,
}

/// Runs that time every line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TracedTimes {
    pub window_ns: f64,
    pub runs: usize,
    pub times: Rankings,
}

pub fn lines(session: &mut Session, first: &FirstRun) -> Result<Attempt<Lines>> {
    let sources = &session.lab.host.sources;
    Ok(session.repeat(first, RunSettings::untimed(Instrument::Tracer, 0))?.map(|run| {
        let places = |flag: fn(&Site) -> bool| run.table(|site| f64::from(flag(site))).into_keys().collect();
        Lines {
            ran: places(|site| site.ran || site.ns > 0),
            ran_in_fixtures: places(|site| site.ran_in_fixture),
            displaced: run.observed.displaced,
            inputs: first.inputs.clone(),
            borrowed: session
                .foreign
                .iter()
                .filter_map(|code| sources.get(code.file))
                .map(|path| path.to_string())
                .collect(),
            clock_reads: run.observed.clock_reads,
            resident_rise_bytes: run.observed.resident_rise_bytes,
        }
    }))
}

/// The most runs that a pass may usually take.
pub(super) fn are_many(runs: &[PlacedRun]) -> bool {
    runs.len() >= if window_ns(runs) > LONG_RUN_NS { 5 } else { MOST_RUNS }
}

/// Repeats until `enough`, which is asked after each run and has to hold in the end.
pub(super) fn repeat_until(
    session: &mut Session,
    first: &FirstRun,
    settings: RunSettings,
    enough: impl Fn(&[PlacedRun]) -> bool,
) -> Result<Attempt<Vec<PlacedRun>>> {
    let mut runs = Vec::new();
    loop {
        match session.repeat(first, settings)? {
            Ok(run) => runs.push(run),
            Err(ending) => return Ok(Err(ending)),
        }
        if enough(&runs) {
            return Ok(Ok(runs));
        }
    }
}

pub(super) fn each(runs: &[PlacedRun], value: impl Fn(&PlacedRun) -> u64) -> Vec<f64> {
    runs.iter().map(|run| value(run) as f64).collect()
}

/// The runs that had their processor at full speed, and of those the ones that kept it throughout, as far as there are
/// enough of them. A long test has none of the latter.
fn undisturbed(runs: &[PlacedRun]) -> Vec<&PlacedRun> {
    let mut kept: Vec<_> = runs.iter().collect();
    for is_calm in [|run: &Observed| run.slowdown <= 1.0, |run: &Observed| run.preemptions == 0] {
        if kept.iter().filter(|run| is_calm(&run.observed)).count() >= 3 {
            kept.retain(|run| is_calm(&run.observed));
        }
    }
    kept
}

pub(super) fn window_ns(runs: &[PlacedRun]) -> f64 {
    median(each(runs, PlacedRun::own_ns))
}

fn resident_rise_bytes(runs: &[PlacedRun]) -> u64 {
    median(each(runs, |run| run.observed.resident_rise_bytes)) as u64
}

pub fn wall(session: &mut Session, first: &FirstRun, seed: u32) -> Result<Attempt<Wall>> {
    let (traced_reads, is_workload) = (session.traced_reads, session.entry.is_workload());
    let summarise = |runs: &[PlacedRun]| Wall {
        runs_ns: undisturbed(runs).iter().map(|run| run.own_ns() as f64).collect(),
        work_ns: median(undisturbed(runs).iter().map(|run| run.observed.thread_ns as f64).collect()),
        resident_rise_bytes: resident_rise_bytes(runs),
        had_children: first.hazards.contains(&Hazard::StartsProcesses)
            || runs.iter().any(|run| run.observed.had_children),
        queued_share: median(
            runs.iter().map(|run| 1.0 - run.own_ns() as f64 / run.observed.wall_ns.max(1) as f64).collect(),
        ),
        was_crowded: 2 * runs.iter().filter(|run| run.observed.is_crowded).count() > runs.len(),
        may_have_deadline: first.hazards.contains(&Hazard::SetsAlarm)
            || runs
                .iter()
                .any(|run| run.observed.may_have_deadline(traced_reads.or(Some(runs[0].observed.clock_reads)))),
        slowdown: median(undisturbed(runs).iter().map(|run| run.observed.divisor).collect()),
        runs: runs.len(),
    };
    let enough = |runs: &[PlacedRun]| {
        let least = match window_ns(runs) {
            ns if is_workload && ns > LONG_WORKLOAD_NS => 2,
            ns if ns > if is_workload { SHORTEST_WORKLOAD_NS } else { LONG_RUN_NS } => 3,
            _ => 5,
        };
        let has_spent = is_workload && runs.len() >= 3 && window_ns(runs) * runs.len() as f64 > WORKLOAD_TIMING_NS;
        are_many(runs) || has_spent || runs.len() >= least && summarise(runs).relative_error() < SETTLED_ERROR
    };
    Ok(repeat_until(session, first, RunSettings::timed(Instrument::None, seed), enough)?.map(|runs| summarise(&runs)))
}

pub fn profile(session: &mut Session, first: &FirstRun, seed: u32, wall: &Wall) -> Result<Attempt<Profile>> {
    let summarise = |runs: &[PlacedRun], sampled| Profile {
        window_ns: window_ns(runs),
        peaks: each(runs, |run| run.observed.peak_bytes),
        resident_rise_bytes: resident_rise_bytes(runs),
        allocations: allocations(runs),
        sampled,
        displaced: runs.iter().any(|run| run.observed.displaced),
    };
    // Counting slows most workloads too much for their samples to stand.
    let is_workload = session.entry.is_workload();
    if wall.median_ns() >= SHORTEST_SAMPLED_NS
        && !is_workload
        && session.lab.language().facts().times_under_any_instrument
        && let Some((runs, sampled)) =
            sampling::runs(session, first, RunSettings::timed(Instrument::Profiler, seed), wall)?
    {
        return Ok(Ok(summarise(&runs, Some(sampled))));
    }
    let agree = |runs: &[PlacedRun]| runs.iter().all(|run| run.observed.peak_bytes == runs[0].observed.peak_bytes);
    // A workload's second measurement checks its first.
    let least = if is_workload && wall.median_ns() > SHORTEST_WORKLOAD_NS { 1 } else { 2 };
    let enough = |runs: &[PlacedRun]| {
        are_many(runs) || runs.len() >= if agree(runs) { least } else { 3 } && allocations(runs).is_stable()
    };
    Ok(repeat_until(session, first, RunSettings::untimed(Instrument::Profiler, seed), enough)?
        .map(|runs| summarise(&runs, None)))
}

fn allocations(runs: &[PlacedRun]) -> Rankings {
    let tables: Vec<Table> = runs.iter().map(|run| run.table(|site| site.bytes as f64)).collect();
    Rankings::of(&tables, 1.0, |tables| each_place(tables, median))
}

pub fn trace(session: &mut Session, first: &FirstRun, seed: u32, wall: &Wall) -> Result<Attempt<TracedTimes>> {
    let times = |runs: &[PlacedRun]| {
        Rankings::of(&undisturbed(runs), NS_PER_MS, |runs| {
            let medians = |value: fn(&Site) -> f64| {
                let tables: Vec<Table> = runs.iter().map(|run| run.table(value)).collect();
                each_place(&tables.iter().collect::<Vec<_>>(), median)
            };
            let events =
                medians(|site| site.line_events as f64 + site.call_events as f64 * overhead::CALL_EVENT_WEIGHT);
            let usual =
                |value: fn(&Observed) -> u64| median(runs.iter().map(|run| value(&run.observed) as f64).collect());
            let traced = overhead::TracedWindow {
                ns: usual(|run| run.wall_ns.saturating_sub(run.discounted_ns + run.queued_ns)),
                other_events: usual(|run| run.other_events) * overhead::CALL_EVENT_WEIGHT,
            };
            let (times, sleeps) = (medians(|site| site.ns as f64), medians(|site| site.sleep_ns as f64));
            overhead::subtract((&times, &sleeps), &events, &traced, (wall.median_ns(), wall.work_ns))
        })
    };
    let enough = |runs: &[PlacedRun]| are_many(runs) || runs.len() >= 5 && times(runs).is_stable();
    let runs = repeat_until(session, first, RunSettings::timed(Instrument::Tracer, seed), enough)?;
    Ok(runs.map(|runs| TracedTimes { window_ns: window_ns(&runs), runs: runs.len(), times: times(&runs) }))
}
