//! Runs that sample where the time goes. They repeat until the hottest entries have enough samples.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::overhead::Scales;
use super::passes::{NS_PER_MS, SHORTEST_SAMPLED_NS, Wall, are_many, each, repeat_until, window_ns};
use super::session::{FirstRun, PlacedRun, RunSettings, Session};
use super::table::{Rankings, Table, each_place, median};
use crate::worker::{Instrument, Observed};

const TEST_SAMPLES: u64 = 600;
/// A workload's shares are scored, and its profile is flat, so it needs more: between these bounds, enough to give each
/// of its five hottest lines `SAMPLES_PER_HOT_LINE` on average. That is an error of about a tenth in each.
const WORKLOAD_SAMPLES: (u64, u64) = (1000, 5000);
const SAMPLES_PER_HOT_LINE: f64 = 80.0;
/// A workload prepares its inputs anew for each run, and a short test costs less than its fork. Both are sampled this densely.
const DENSE_PERIOD_NS: f64 = 60e3;
/// After this, a workload with a slow `setup()` makes do with the samples that it has.
const WORKLOAD_PATIENCE: Duration = Duration::from_secs(5);
/// Where samples are the only way to time lines, a short test is repeated for up to this long to get enough of them.
const TEST_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sampled {
    pub times: Rankings,
    /// The time that the samples of a usual run stand for.
    pub ns: f64,
    pub has_threads: bool,
    pub runs: usize,
}

/// Runs with the sampler alone, which leaves the program as it is.
pub fn alone(session: &mut Session, first: &FirstRun, seed: u32, wall: &Wall) -> Result<Option<Sampled>> {
    Ok(runs(session, first, RunSettings::timed(Instrument::Sampler, seed), wall)?.map(|(_, sampled)| sampled))
}

/// `None` if the samples do not describe the test.
pub fn runs(
    session: &mut Session,
    first: &FirstRun,
    settings: RunSettings,
    wall: &Wall,
) -> Result<Option<(Vec<PlacedRun>, Sampled)>> {
    let (wall_ns, is_workload) = (wall.median_ns(), session.entry.is_workload());
    // A sample costs some 10 to 25 microseconds in a virtual machine, which count for no line. So only what would
    // otherwise need many runs is sampled densely.
    let is_dense = is_workload || wall_ns < SHORTEST_SAMPLED_NS;
    let shortest = (wall_ns / 8.0).clamp(25e3, if is_dense { DENSE_PERIOD_NS } else { 200e3 });
    let period_ns = (wall_ns / if is_workload { 4000.0 } else { 400.0 }).clamp(shortest, 1e6) as u64;
    let (began, wanted) = (Instant::now(), OnceCell::new());
    let has_other_timer = session.lab.language().facts().times_under_any_instrument;
    let enough = |runs: &[PlacedRun]| {
        let samples: u64 = runs.iter().map(|run| run.observed.samples).sum();
        if is_workload {
            let is_filled =
                samples >= WORKLOAD_SAMPLES.0 && samples >= *wanted.get_or_init(|| wanted_samples(&times(runs, wall)));
            return is_filled || runs.len() >= 3 && (samples == 0 || began.elapsed() > WORKLOAD_PATIENCE);
        }
        let is_settled = |times: Rankings| times.is_stable() && times.is_clear(samples as f64 * NS_PER_MS / wall_ns);
        let has_tried =
            are_many(runs) && (has_other_timer || samples >= TEST_SAMPLES || began.elapsed() > TEST_PATIENCE);
        has_tried || runs.len() >= 3 && samples >= TEST_SAMPLES && is_settled(times(runs, wall))
    };
    let Ok(runs) = repeat_until(session, first, RunSettings { period_ns, ..settings }, enough)? else {
        return Ok(None);
    };
    let mut sampled = Sampled {
        times: times(&runs, wall),
        ns: median(each(&runs, |run| {
            (run.observed.sampled_ns + run.observed.unsampled_wait_ns).saturating_sub(run.observed.queued_ns)
        })),
        has_threads: runs.iter().any(|run| run.observed.had_threads),
        runs: runs.len(),
    };
    // The sampler cannot tell a sleep from the wait for a processor that follows it. It knows only their sum.
    let stray_ns = median(each(&runs, |run| run.observed.sampled_sleep_ns)) - slept_at_most(&runs, wall);
    if !sampled.has_threads && stray_ns > 0.1 * wall_ns {
        sampled.times.doubt_leads_below(stray_ns / NS_PER_MS);
    }
    // The signal may end a native call early, and a test may block it or take it over. Then the runs are not of the
    // same program, or the samples do not cover them.
    let covers = median(each(&runs, |run| run.observed.sampled_ns)) > 0.3 * wall_ns
        && median(each(&runs, |run| run.observed.blind_ns)) < 0.1 * wall_ns;
    // Where there is no other timer, shorter runs are far likelier to mean that the machine has become faster.
    let is_whole = !has_other_timer || window_ns(&runs) > 0.7 * wall_ns;
    Ok((covers && is_whole).then_some((runs, sampled)))
}

/// What is left of the plain runs' time after the samples in which the thread only worked.
fn slept_at_most(runs: &[PlacedRun], wall: &Wall) -> f64 {
    wall.median_ns()
        - median(each(runs, |run| run.observed.sampled_ns - run.observed.sampled_sleep_ns)).min(wall.work_ns)
}

fn wanted_samples(times: &Rankings) -> u64 {
    let sum = |count| times.lines.iter().take(count).map(|hot| hot.value).sum::<f64>();
    ((5.0 * SAMPLES_PER_HOT_LINE * sum(usize::MAX) / sum(5)) as u64).clamp(WORKLOAD_SAMPLES.0, WORKLOAD_SAMPLES.1)
}

/// Each line's samples, brought to the length of a run with no instrument.
fn times(runs: &[PlacedRun], wall: &Wall) -> Rankings {
    Rankings::of(runs, NS_PER_MS, |runs| {
        // A median would erase the lines that get a sample only now and then, so disturbed runs go and the rest add up.
        let length = |run: &PlacedRun| run.observed.wall_ns.saturating_sub(run.observed.unsampled_wait_ns) as f64;
        let usual = median(runs.iter().map(|run| length(run)).collect());
        let calm: Vec<_> = runs.iter().filter(|run| length(run) <= 1.15 * usual).collect();
        let count = calm.len().max(1) as f64;
        let mean =
            |value: fn(&Observed) -> u64| calm.iter().map(|run| value(&run.observed) as f64).sum::<f64>() / count;
        let slept = mean(|run| run.sampled_sleep_ns);
        let scales = Scales::of(mean(|run| run.sampled_ns) - slept, slept, (wall.median_ns(), wall.work_ns));
        let table = |run: &&&PlacedRun| run.table(|site| scales.apply(site.ns as f64, site.sleep_ns as f64));
        let tables: Vec<Table> = calm.iter().map(table).collect();
        each_place(&tables.iter().collect::<Vec<_>>(), |values| values.iter().sum::<f64>() / count)
    })
}
