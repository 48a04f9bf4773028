//! Takes out of a run's times what it lost because its processor was slower than it can be.
//!
//! The probe times a fixed piece of work on both sides of each window. The least that this has taken since the machine
//! started is its full speed, and is kept in the cache.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::{Host, Isolation, Observed};
use crate::cache::cache_folder;
use crate::digest::Digest;

/// Up to this many times the least pace is full speed.
const TOLERANCE: f64 = 1.15;
/// Beyond this the pace was more likely interrupted than slow.
const MOST_RATIO: f64 = 3.0;
/// With fewer reads of a clock, a test cannot be working until a deadline, which no processor would move.
const FEW_CLOCK_READS: u64 = 8;

/// By the probe's `Pacing::file`, and by whether it runs on this machine. A container's engine may be on another.
static FULL_SPEEDS: Mutex<BTreeMap<(&str, bool), FullSpeed>> = Mutex::new(BTreeMap::new());

/// The fixed work of one language's probe.
pub struct Pacing {
    /// The file of the cache that keeps its full speed.
    pub file: &'static str,
    /// Differs between builds of the probe, which may do the same work at other speeds.
    pub build: Cow<'static, [u8]>,
    /// On a log scale, the slope of a program's time on the pace.
    pub elasticity: f64,
}

struct FullSpeed {
    pace_ns: u64,
    /// The file that holds it, after this key.
    kept: Option<(PathBuf, String)>,
}

impl FullSpeed {
    fn of_this_machine(pacing: &Pacing) -> Self {
        let boot = std::fs::read("/proc/sys/kernel/random/boot_id").ok();
        let key = boot.map(|boot| Digest::of([&boot[..], &pacing.build].concat()).short().to_owned());
        let kept = cache_folder().ok().map(|cache| cache.join(pacing.file)).zip(key);
        let read = |(file, key): &(PathBuf, String)| {
            std::fs::read_to_string(file).ok()?.strip_prefix(key)?.strip_suffix('\n')?.trim().parse().ok()
        };
        Self { pace_ns: kept.as_ref().and_then(read).filter(|ns| *ns > 0).unwrap_or(u64::MAX), kept }
    }

    /// How many times as long as at full speed a program takes between these paces.
    fn slowdown(&mut self, paces: [u64; 2], elasticity: f64) -> f64 {
        let least = paces[0].min(paces[1]).max(1);
        if least < self.pace_ns {
            self.pace_ns = least;
            // Without the file, the next command only has to find the full speed again.
            self.kept.iter().for_each(|(file, key)| _ = std::fs::write(file, format!("{key} {least}\n")));
        }
        let ratio = paces.map(|pace| (pace as f64 / self.pace_ns as f64).min(MOST_RATIO)).iter().sum::<f64>() / 2.0;
        if ratio > TOLERANCE { ratio.powf(elasticity) } else { 1.0 }
    }
}

/// A run that is given no paces stays as it is.
pub fn slowdown(host: &Host, paces: [u64; 2]) -> f64 {
    if paces == [0; 2] {
        return 1.0;
    }
    let (pacing, is_local) = (host.runner.pacing(), matches!(host.sandbox, Isolation::Local(_)));
    let first =
        || if is_local { FullSpeed::of_this_machine(&pacing) } else { FullSpeed { pace_ns: u64::MAX, kept: None } };
    let mut all = FULL_SPEEDS.lock().unwrap_or_else(PoisonError::into_inner);
    all.entry((pacing.file, is_local)).or_insert_with(first).slowdown(paces, pacing.elasticity)
}

/// Whether, besides the caller, as many threads are ready to run as there are processors.
pub fn is_crowded() -> bool {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let ready = load.split([' ', '/']).nth(3).and_then(|count| count.parse::<i64>().ok());
    // SAFETY: the call takes no pointer.
    ready.is_some_and(|ready| ready > unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) })
}

impl Observed {
    /// Whether other threads than the test's own did some of the work. Their waits for a processor are not known.
    pub fn has_busy_helpers(&self) -> bool {
        self.process_ns as f64 > 1.1 * self.thread_ns as f64
    }

    /// Python reads the clock for each lock. A test that works until a deadline reads it less when it is traced.
    pub fn may_have_deadline(&self, traced_reads: Option<u64>) -> bool {
        self.clock_reads >= FEW_CLOCK_READS && Some(self.clock_reads) != traced_reads
    }

    /// Whether the run's length follows from its processor's speed alone.
    fn only_computed(&self, traced_reads: Option<u64>) -> bool {
        let (own, thread) = (self.wall_ns.saturating_sub(self.queued_ns) as f64, self.thread_ns as f64);
        thread >= 0.9 * own && !self.has_busy_helpers() && !self.had_children && !self.may_have_deadline(traced_reads)
    }

    /// Brings the times to full speed, if the run did little but compute. What it slept stays as it is.
    /// `traced_reads` are the `clock_reads` of a traced run.
    pub fn take_out_slowdown(&mut self, traced_reads: Option<u64>) {
        self.divisor = if self.only_computed(traced_reads) { self.slowdown } else { 1.0 };
        let idle_ns = self.wall_ns.saturating_sub(self.queued_ns + self.thread_ns);
        let Self { queued_ns, thread_ns, process_ns, unsampled_wait_ns, blind_ns, discounted_ns, .. } = self;
        let work = [queued_ns, thread_ns, process_ns, unsampled_wait_ns, blind_ns, discounted_ns].map(|ns| (ns, 0));
        let window = (&mut self.wall_ns, if self.sleeps > 0 { idle_ns } else { 0 });
        let sites = self.sites.iter_mut().map(|site| (&mut site.ns, site.sleep_ns));
        for (ns, sleep_ns) in
            work.into_iter().chain([window, (&mut self.sampled_ns, self.sampled_sleep_ns)]).chain(sites)
        {
            *ns = sleep_ns + (ns.saturating_sub(sleep_ns) as f64 / self.divisor).ceil() as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_pace_is_full_speed() {
        let mut full = FullSpeed { pace_ns: u64::MAX, kept: None };
        let found =
            [[160, 160], [100, 108], [160, 160], [100, 220], [9000, 9000]].map(|paces| full.slowdown(paces, 0.7));
        assert_eq!(found.map(|slowdown| (slowdown * 100.0).round()), [100.0, 100.0, 139.0, 139.0, 216.0]);
    }

    #[test]
    fn only_a_run_that_did_nothing_but_compute_is_brought_to_full_speed() {
        let wall_ns = |change: fn(&mut Observed)| {
            let mut run =
                Observed { wall_ns: 3000, thread_ns: 2900, process_ns: 2950, slowdown: 1.5, ..Observed::default() };
            change(&mut run);
            run.take_out_slowdown(Some(200));
            run.wall_ns
        };
        assert_eq!(wall_ns(|_| ()), 2000);
        assert_eq!(wall_ns(|takes_locks| takes_locks.clock_reads = 200), 2000);
        assert_eq!(wall_ns(|sleeps| (sleeps.thread_ns, sleeps.process_ns) = (2000, 2000)), 3000);
        assert_eq!(wall_ns(|naps| (naps.thread_ns, naps.process_ns, naps.sleeps) = (2700, 2700, 1)), 300 + 1800);
        assert_eq!(wall_ns(|has_threads| has_threads.process_ns = 5000), 3000);
        assert_eq!(wall_ns(|spins| spins.clock_reads = 500), 3000);
        assert_eq!(wall_ns(|forks| forks.had_children = true), 3000);
    }
}
