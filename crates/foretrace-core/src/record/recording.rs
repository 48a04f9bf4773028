//! Puts the passes of one test together into its labels.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::Labels;
use super::passes::{self, Attempt, Lines, Profile, Wall};
use super::session::{FRESH_NAMES, FirstRun, Session};
use super::table::{Place, Rankings, median};
use crate::worker::{Ending, Hazard};

/// Resident memory this far above the counted peak was allocated in a way that the probe cannot see.
const HIDDEN_FACTOR: u64 = 4;
const HIDDEN_BYTES: u64 = 16 << 20;
/// Peaks below this are all alike to the metrics.
const PEAK_FLOOR: f64 = 10_000.0;
/// A test that waits for a processor for more than this share of its time is on a busy machine.
const BUSY_SHARE: f64 = 0.1;
pub const BUSY: &str = "the machine is busy: waits for a processor were taken out, but times may still be high; \
     stop other work, or lower --jobs";
const HOOKS: &str = "the test sets a trace or profile hook: the code that it hides from the tracer may be missing from \
     the prompt, and from the time rankings of a test under 1 ms";
const DISGUISED: &str = "it runs the text of a project file through `exec`, without the file's name";
const PEAK_DIFFERS: &str = "the peak of memory differs from run to run";
const RANKINGS: [&str; 4] = ["hot_methods_time", "hot_methods_alloc", "hot_lines_time", "hot_lines_alloc"];
pub(super) const MEMORY: [&str; 3] = ["peak_bytes", "hot_methods_alloc", "hot_lines_alloc"];
pub(super) const TIMES: [&str; 3] = ["wall_ms", "hot_methods_time", "hot_lines_time"];

pub(super) fn are_close(peak: f64, other: f64) -> bool {
    (other - peak).abs() <= (0.25 * peak).max(PEAK_FLOOR)
}

pub struct Measurement {
    pub labels: Labels,
    pub cost: MeasuringCost,
}

/// What measuring took. The times are the window's median length under an instrument.
#[derive(Debug, Clone, Default, Serialize)]
pub struct MeasuringCost {
    /// Those of a benchmark, in each run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iterations: Option<u64>,
    /// The pass that records all four rankings, in a test that is long enough to sample.
    pub profiled_ms: Option<f64>,
    pub traced_ms: Option<f64>,
    /// What `wall_ms` was divided by, because its runs did not have their processor at full speed.
    pub slowdown: Option<f64>,
    /// The number of runs in each pass.
    pub runs: BTreeMap<&'static str, usize>,
    /// The most that an instrument added to the rise in resident size.
    pub probe_bytes: u64,
}

impl Labels {
    /// The labels of a test of which only the ending is known.
    pub fn ended(test: &str, ending: &Ending) -> Self {
        let reason = (ending.exception_type.is_none() && !ending.message.is_empty()).then(|| ending.message.clone());
        Self {
            test: test.to_owned(),
            outcome: ending.outcome,
            exception_type: ending.exception_type.clone(),
            failure_line: ending.failure_line,
            wall_ms: None,
            wall_spread_ms: None,
            peak_bytes: None,
            resident_rise_bytes: None,
            hot_methods_time: Vec::new(),
            hot_methods_alloc: Vec::new(),
            hot_lines_time: Vec::new(),
            hot_lines_alloc: Vec::new(),
            unstable: Vec::new(),
            warnings: reason.into_iter().collect(),
        }
    }

    /// Says that labels cannot be trusted, and why.
    pub(super) fn distrust(&mut self, labels: &[&str], why: impl Into<String>) {
        for label in labels {
            if !self.unstable.iter().any(|known| known == label) {
                self.unstable.push((*label).to_owned());
            }
        }
        self.warnings.push(why.into());
    }

    /// Checks the peak against that of a second measurement, since a workload has its blocks counted only once.
    pub fn confirm_peak(&mut self, second: &Self) {
        if self.peak_bytes.zip(second.peak_bytes).is_some_and(|(own, other)| !are_close(own as f64, other as f64)) {
            self.distrust(&["peak_bytes"], PEAK_DIFFERS);
        }
    }

    fn set_wall(&mut self, wall: &Wall) {
        self.wall_ms = Some(wall.median_ns().round() / 1e6);
        self.wall_spread_ms = Some(wall.spread_ns().round() / 1e6);
        self.resident_rise_bytes = Some(wall.resident_rise_bytes);
        if wall.is_unstable() {
            self.distrust(&["wall_ms"], "the time differs from run to run");
        }
        if wall.queued_share > BUSY_SHARE || wall.was_crowded {
            self.warnings.push(BUSY.into());
        }
        if wall.queued_share > BUSY_SHARE && wall.may_have_deadline {
            self.distrust(&["wall_ms"], "the test may work until a deadline, so without the waits its time is too low");
        }
        if wall.had_children {
            let why =
                "the test starts processes: their memory is not counted, and their time goes to the line that waits";
            self.warnings.push(why.into());
        }
    }

    fn set_memory(&mut self, profile: &Profile) {
        let peak = median(profile.peaks.clone());
        self.peak_bytes = Some(peak as u64);
        (self.hot_methods_alloc, self.hot_lines_alloc) = self.checked("alloc", profile.allocations.clone());
        let close = profile.peaks.iter().filter(|other| are_close(peak, **other)).count();
        if close * 3 < profile.peaks.len() * 2 {
            self.distrust(&["peak_bytes"], PEAK_DIFFERS);
        }
        if profile.displaced {
            self.distrust(&MEMORY, "the test replaces Python's allocator, as tracemalloc does");
        }
        let resident = self.resident_rise_bytes.unwrap_or(0);
        if resident > HIDDEN_BYTES && resident > HIDDEN_FACTOR * peak as u64 {
            let why = format!(
                "resident memory rose by {} MB, mostly without `malloc` (mmap, or an allocator of a library's own)",
                resident >> 20
            );
            self.distrust(&MEMORY, why);
        }
    }

    /// The two tables, after noting any that did not repeat.
    fn checked(&mut self, what: &str, rankings: Rankings) -> (Vec<super::Hot>, Vec<super::Hot>) {
        for (unit, unstable) in [("methods", rankings.methods_unstable), ("lines", rankings.lines_unstable)] {
            if unstable {
                let label = format!("hot_{unit}_{what}");
                self.distrust(&[&label], format!("the first entry of {label} differs from run to run"));
            }
        }
        (rankings.methods, rankings.lines)
    }
}

impl Session<'_, '_> {
    /// What ran. The error says why that cannot be known.
    pub fn lines(&mut self, first: &FirstRun) -> Result<Result<Lines, String>> {
        let lines: Attempt<Lines> = self.pass("lines", |session| passes::lines(session, first))?;
        Ok(match lines {
            Ok(lines) if lines.displaced => {
                Err("the test replaces the trace hook, as coverage and debuggers do".into())
            }
            Ok(_) if first.hazards.contains(&Hazard::DisguisesSource) => Err(DISGUISED.into()),
            Ok(lines) => Ok(lines),
            Err(ending) if ending.message == FRESH_NAMES => Err(ending.message),
            Err(ending) => Err(format!("the test ends differently when it is traced ({})", ending.summary())),
        })
    }

    /// Measures every label. Each `round` is independent of the others, down to the seed of `random`.
    pub fn measure(&mut self, round: u32) -> Result<Measurement> {
        let first = self.first_run()?;
        let mut found =
            Measurement { labels: Labels::ended(self.entry.id(), &first.ending), cost: MeasuringCost::default() };
        found.cost.iterations = self.entry.iterations();
        if round == 0 {
            self.confirm_failure(&first, &mut found.labels)?;
        }
        if !first.has_window || !(first.ending.outcome.fails() || first.ending.outcome == super::Outcome::Passed) {
            return Ok(found);
        }
        let (labels, lines) = (&mut found.labels, self.lines(&first)?);
        self.traced_reads = lines.as_ref().ok().map(|lines| lines.clock_reads);
        let wall = match self.pass(&format!("wall {round}"), |session| passes::wall(session, &first, round))? {
            Ok(wall) => wall,
            Err(ending) => {
                labels.distrust(
                    &["outcome"],
                    format!("the outcome does not repeat: another run gave {}", ending.summary()),
                );
                return Ok(found);
            }
        };
        labels.set_wall(&wall);
        labels.warnings.extend(first.doubts.iter().cloned());
        found.cost.runs.insert("wall", wall.runs);
        found.cost.slowdown = Some(wall.slowdown);
        let added = |resident_rise_bytes: u64| resident_rise_bytes.saturating_sub(wall.resident_rise_bytes);
        if self.entry.can_share_setup() {
            // While the process that was prepared for timing is still there. `times` finds the pass stored.
            self.sample((&first, round), &wall)?;
        }
        let profile =
            self.pass(&format!("profile {round}"), |session| passes::profile(session, &first, round, &wall))?;
        match &profile {
            Ok(profile) => {
                labels.set_memory(profile);
                found.cost.profiled_ms = profile.sampled.is_some().then_some(profile.window_ns / 1e6);
                found.cost.runs.insert("profile", profile.peaks.len());
                found.cost.probe_bytes = added(profile.resident_rise_bytes);
            }
            Err(ending) if ending.message == FRESH_NAMES => {
                labels.warnings.push(format!("no memory labels: {FRESH_NAMES}"))
            }
            // A mutant that races ends in one way or another as the instrument shifts its timing.
            Err(ending) if self.is_of_mutant() && ending.outcome != super::Outcome::Timeout => {
                labels
                    .distrust(&["outcome"], format!("the outcome does not repeat: counting gave {}", ending.summary()));
            }
            Err(ending) => {
                labels.warnings.push(format!("no memory labels: counting changes the outcome to {}", ending.summary()));
            }
        }
        match self.times((&first, round), &wall, profile.as_ref().ok(), lines.is_ok(), &mut found.cost)? {
            Some(times) => (labels.hot_methods_time, labels.hot_lines_time) = labels.checked("time", times),
            None => labels.warnings.push("no time rankings: the test can be neither sampled nor traced".into()),
        }
        if let (Ok(profile), 0) = (&profile, round) {
            self.confirm_costs(&first, profile, labels)?;
        }
        match lines {
            Ok(lines) => {
                if first.hazards.contains(&Hazard::SetsHooks) {
                    labels.warnings.push(HOOKS.into());
                }
                found.cost.probe_bytes = found.cost.probe_bytes.max(added(lines.resident_rise_bytes));
                self.check_names(&first, &lines, labels)?;
            }
            Err(why) if why == DISGUISED => labels.distrust(&RANKINGS, why),
            Err(why) => labels.warnings.push(why),
        }
        Ok(found)
    }

    /// Looks for code that ran under a file's name, but is not that file's text.
    fn check_names(&self, first: &FirstRun, lines: &Lines, labels: &mut Labels) -> Result<()> {
        for path in &lines.borrowed {
            // Where an import hook is at work, that code may well be the file's own.
            let doubted: &[&str] = if first.doubts.is_empty() { &[] } else { &RANKINGS };
            let why = "code that is generated, or rewritten at import, borrows the name of";
            labels.distrust(doubted, format!("{why} {path}; it counts for its caller"));
        }
        let places: Vec<&Place> = lines.ran.iter().collect();
        for places in places.chunk_by(|one, other| one.path == other.path) {
            let path = &places[0].path;
            match &self.lab.sources.file(path, self.edits)?.analysed {
                Err(why) => labels.warnings.push(format!("names in {path} lack their classes and statements: {why}")),
                Ok((_, outline)) if places.iter().all(|place| outline.method_holds(&place.method, place.line)) => {}
                Ok(_) => labels.distrust(&RANKINGS, format!("{path} is rewritten at import, which moves its lines")),
            }
        }
        Ok(())
    }
}
