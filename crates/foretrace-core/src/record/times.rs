//! Chooses the instrument whose times are truest for a test. Every one disturbs some programs more than others.

use anyhow::Result;

use super::passes::{self, Profile, Wall};
use super::recording::MeasuringCost;
use super::sampling::{self, Sampled};
use super::session::{FirstRun, RunSettings, Session};
use super::table::Rankings;
use crate::worker::{Hazard, Instrument};

/// Samples that were taken while blocks were counted stand if they add up to less than this many times the test.
const MOST_PROFILED_EXCESS: f64 = 1.15;
/// Events do not all cost the same, so subtracting them is trusted only up to this slowdown.
const MOST_TRACED_SLOWDOWN: f64 = 1.5;
/// After one traced run that is this slow, more are made only if the samples give no clear ranking.
const HOPELESS_SLOWDOWN: f64 = 1.7;
/// A shorter test would get too few samples, however often it ran.
const SHORTEST_SAMPLED_ALONE_NS: f64 = 1e6;

impl Session<'_, '_> {
    pub(super) fn sample(&mut self, (first, round): (&FirstRun, u32), wall: &Wall) -> Result<Option<Sampled>> {
        self.pass(&format!("sample {round}"), |session| sampling::alone(session, first, round, wall))
    }

    /// Every round shares the one run.
    fn traced_once_ns(&mut self, (first, round): (&FirstRun, u32)) -> Result<Option<f64>> {
        self.pass("trace once", |session| {
            Ok(session
                .repeat(first, RunSettings::timed(Instrument::Tracer, round))?
                .ok()
                .map(|run| run.own_ns() as f64))
        })
    }

    pub(super) fn times(
        &mut self,
        (first, round): (&FirstRun, u32),
        wall: &Wall,
        profile: Option<&Profile>,
        is_traceable: bool,
        cost: &mut MeasuringCost,
    ) -> Result<Option<Rankings>> {
        let wall_ns = wall.median_ns();
        if !self.ranks_times {
            return Ok(Some(Rankings::default()));
        }
        if !self.lab.language().facts().times_under_any_instrument {
            if wall_ns < SHORTEST_SAMPLED_ALONE_NS {
                return Ok(Some(Rankings::default()));
            }
            let sampled = self.sample((first, round), wall)?;
            cost.runs.extend(sampled.as_ref().map(|sampled| ("sample", sampled.runs)));
            return Ok(sampled.map(|sampled| sampled.times));
        }
        // Tracing a workload again would take several times as long as it does.
        if self.entry.is_workload()
            && wall_ns >= SHORTEST_SAMPLED_ALONE_NS
            && let Some(sampled) = self.sample((first, round), wall)?
        {
            cost.runs.insert("sample", sampled.runs);
            return Ok(Some(sampled.times));
        }
        let doubted = match profile.and_then(|profile| profile.sampled.clone()) {
            // The samples that fall into the counting are dropped, and with them the time of other threads.
            Some(sampled) if sampled.ns < MOST_PROFILED_EXCESS * wall_ns && !sampled.has_threads => {
                return Ok(Some(sampled.times));
            }
            Some(sampled) => Some(sampled.times),
            None if is_traceable => {
                if wall_ns >= SHORTEST_SAMPLED_ALONE_NS
                    && self.traced_once_ns((first, round))? > Some(HOPELESS_SLOWDOWN * wall_ns)
                    && let Some(sampled) = self.sample((first, round), wall)?.filter(|it| it.times.is_stable())
                {
                    cost.runs.insert("sample", sampled.runs);
                    return Ok(Some(sampled.times));
                }
                let trace = |session: &mut Self| passes::trace(session, first, round, wall);
                let trace = self.pass(&format!("trace {round}"), trace)?.ok();
                if let Some(trace) = &trace {
                    cost.traced_ms = Some(trace.window_ns / 1e6);
                    cost.runs.insert("trace", trace.runs);
                    // The tracer gets no event from a hook's own code, nor when a greenlet switches to a library's.
                    let may_miss =
                        [Hazard::SetsHooks, Hazard::HasGreenlets].iter().any(|it| first.hazards.contains(it));
                    if trace.window_ns < MOST_TRACED_SLOWDOWN * wall_ns && !may_miss
                        || wall_ns < SHORTEST_SAMPLED_ALONE_NS
                    {
                        return Ok(Some(trace.times.clone()));
                    }
                }
                trace.map(|trace| trace.times)
            }
            None => None,
        };
        let Some(sampled) = self.sample((first, round), wall)? else { return Ok(doubted) };
        cost.runs.insert("sample", sampled.runs);
        Ok(doubted.filter(|doubted| doubted.is_stable() && !sampled.times.is_stable()).or(Some(sampled.times)))
    }
}
