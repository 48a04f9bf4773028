//! Measures what a workload costs on two sides, and what differs between them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::alternation::Alternation;
use super::contrast::{Contrast, Glance, Ready, or_refuse};
use super::session::{FirstRun, RunSettings, Session};
use super::table::Table;
use super::{Hot, Place, Refusal, Workload};
use crate::digest::Key;
use crate::worker::{Ending, Instrument};

/// A smaller peak is mostly the interpreter's own, and counts as this much.
pub const LEAST_PEAK_BYTES: f64 = 10_000.0;
const SAMPLES: u64 = 500;
const MOST_SAMPLED_RUNS: usize = 4;
/// A method's time has changed if it did so by this many standard errors, and by this share of the longer side.
const LEAST_ERRORS: f64 = 3.0;
const LEAST_SHARE: f64 = 0.02;
/// Resident memory this far above the counted peak was allocated in a way that the probe cannot see.
const HIDDEN: (u64, u64) = (4, 16 << 20);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comparison {
    pub times: Alternation,
    pub sides: [Costs; 2],
}

/// Where one side's time and memory go.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Costs {
    /// None if the probe cannot see all of the memory.
    pub peak_bytes: Option<u64>,
    /// Each statement's share of the window.
    shares: Vec<(Place, f64)>,
    samples: u64,
}

impl Contrast<'_> {
    /// One workload on both sides, if it gives them the same result.
    pub fn compare_once(&mut self, workload: &Workload) -> Result<Result<(Glance, Comparison), Refusal>> {
        let glance = or_refuse!(self.glance(workload, f64::INFINITY)?);
        let ready = or_refuse!(self.ready([workload.clone(), workload.clone()])?);
        Ok(self.compare(&ready, 0)?.map(|comparison| (glance, comparison)))
    }

    /// Each `round` is independent of the others, down to the import.
    pub fn compare(&mut self, ready: &Ready, round: u32) -> Result<Result<Comparison, Refusal>> {
        let mut sessions = self.sessions(ready);
        let sides = sessions.each_ref().map(|it| (&it.lab.key, it.entry.script(), &it.edits.encoded));
        let key = Key::new("comparison", 1).field("sides", sides).field("round", round);
        let benchmarks = sessions.iter().filter_map(|it| Some((it.entry.address(), it.entry.iterations()?)));
        let key = benchmarks.fold(key, |key, benchmark| key.field("benchmark", benchmark)).digest();
        let suite = sessions[0].lab.suite;
        let found = suite.remember("pass", &key, || measure(&mut sessions, &ready.firsts, round))?;
        Ok(found.map_err(|ending| ("flaky", format!("another run gave {}", ending.summary()))))
    }
}

fn measure(sessions: &mut [Session; 2], firsts: &[FirstRun; 2], seed: u32) -> Result<Result<Comparison, Ending>> {
    // The untimed runs come first, since timed ones may need an import of their own.
    let peaks = [peak(&mut sessions[0], &firsts[0], seed)?, peak(&mut sessions[1], &firsts[1], seed)?];
    let mut times = Alternation::default();
    while !times.is_enough() {
        let mut pair = [0.0; 2];
        // Each side goes first in every other pair, so that a drift favours neither.
        for side in if times.0.len().is_multiple_of(2) { [0, 1] } else { [1, 0] } {
            let run = or_refuse!(sessions[side].repeat(&firsts[side], RunSettings::timed(Instrument::None, seed))?);
            pair[side] = run.own_ns() as f64;
        }
        times.0.push(pair);
    }
    let mut costs =
        |side: usize| costs(&mut sessions[side], &firsts[side], seed, (times.milliseconds()[side], peaks[side]));
    let sides = [or_refuse!(costs(0)?), or_refuse!(costs(1)?)];
    Ok(Ok(Comparison { times, sides }))
}

/// A workload that cannot be counted still has its time.
fn peak(session: &mut Session, first: &FirstRun, seed: u32) -> Result<Option<u64>> {
    let counted = session.repeat(first, RunSettings::untimed(Instrument::Profiler, seed))?.ok().map(|run| run.observed);
    let seen = counted.filter(|it| !it.displaced && it.resident_rise_bytes <= HIDDEN.1.max(HIDDEN.0 * it.peak_bytes));
    Ok(seen.map(|it| it.peak_bytes))
}

fn costs(
    session: &mut Session,
    first: &FirstRun,
    seed: u32,
    (ms, peak_bytes): (f64, Option<u64>),
) -> Result<Result<Costs, Ending>> {
    let period_ns = (1e6 * ms / SAMPLES as f64).clamp(70e3, 1e6) as u64;
    let (mut table, mut samples, mut sampled_ns) = (Table::new(), 0, 0.0);
    for _ in 0..MOST_SAMPLED_RUNS {
        let settings = RunSettings { period_ns, ..RunSettings::timed(Instrument::Sampler, seed) };
        let run = or_refuse!(session.repeat(first, settings)?);
        run.table(|site| site.ns as f64).into_iter().for_each(|(place, ns)| *table.entry(place).or_default() += ns);
        (samples, sampled_ns) = (samples + run.observed.samples, sampled_ns + run.observed.sampled_ns as f64);
        if 5 * samples >= 4 * SAMPLES {
            break;
        }
    }
    let shares = table.into_iter().map(|(place, ns)| (place, ns / sampled_ns.max(1.0))).collect();
    Ok(Ok(Costs { peak_bytes, shares, samples }))
}

impl Comparison {
    pub fn reversed(self) -> Self {
        let [first, second] = self.sides;
        Self { times: self.times.reversed(), sides: [second, first] }
    }

    /// The second side's peak over the first's.
    pub fn memory_ratio(&self) -> Option<f64> {
        let [first, second] = self.sides.each_ref().map(|side| Some((side.peak_bytes? as f64).max(LEAST_PEAK_BYTES)));
        Some(second? / first?)
    }

    /// The milliseconds of each statement on one side.
    pub fn milliseconds(&self, side: usize) -> impl Iterator<Item = (&Place, f64)> {
        let whole = self.times.milliseconds()[side];
        self.sides[side].shares.iter().map(move |(place, share)| (place, share * whole))
    }

    /// The milliseconds by which each method's own time rose, where that is beyond doubt. The largest change comes first.
    pub fn changed_methods(&self) -> Vec<Hot> {
        let mut methods = BTreeMap::<String, [f64; 2]>::new();
        for side in [0, 1] {
            self.milliseconds(side).for_each(|(place, ms)| methods.entry(place.method_name()).or_default()[side] += ms);
        }
        let wholes = self.times.milliseconds();
        let per_sample = [0, 1].map(|side| wholes[side] / self.sides[side].samples.max(1) as f64);
        let changed = methods.into_iter().filter_map(|(name, [first, second])| {
            let error = (first * per_sample[0] + second * per_sample[1]).sqrt();
            let least = (LEAST_ERRORS * error).max(LEAST_SHARE * wholes[0].max(wholes[1]));
            ((second - first).abs() >= least).then(|| Hot { name, value: ((second - first) * 1e3).round() / 1e3 })
        });
        let mut changed = Vec::from_iter(changed);
        changed.sort_by(|a, b| b.value.abs().total_cmp(&a.value.abs()));
        changed
    }
}
