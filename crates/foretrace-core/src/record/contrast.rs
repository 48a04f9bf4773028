//! Two states of the code side by side, each with a worker of its own, and the runs that come before comparing them.

use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::session::{PlacedRun, RunSettings};
use super::{Edits, Entry, FirstRun, Lab, Lines, Outcome, Place, Refusal, Session, Workload};
use crate::language::python::syntax::script;
use crate::worker::{Ending, Instrument, Worker};

const GLIMPSE_PERIOD_NS: u64 = 100_000;

/// Gives the value of a `Result<T, Refusal>`, or returns its refusal from a function whose outer error is anyhow's.
macro_rules! or_refuse {
    ($attempt:expr) => {
        match $attempt {
            Ok(value) => value,
            Err(refusal) => return Ok(Err(refusal)),
        }
    };
}
pub(crate) use or_refuse;

/// The first side is at index 0, and the second at 1. The two may share a lab, and differ in their edits or scripts.
pub struct Contrast<'a> {
    pub labs: [&'a Lab<'a>; 2],
    pub edits: [Edits; 2],
    workers: [Worker<'a>; 2],
}

/// One run with no instrument.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    pub ending: Ending,
    /// A rough measure of the window, or zero if there was none.
    pub window_ns: u64,
    /// With the import and the set-up.
    pub seconds: f64,
    /// A fingerprint of what a workload computed.
    pub result: Option<String>,
}

/// What one run of a workload on each side shows.
pub struct Glance {
    /// The second time over the first, to within a third or so.
    pub rough_ratio: f64,
    /// False if no result can be seen, or if it differs from run to run on one side, so that the sides cannot be held to it.
    pub has_same_result: bool,
}

/// Workloads that run cleanly, each on its side.
pub struct Ready {
    pub workloads: [Workload; 2],
    pub lines: [Lines; 2],
    pub(super) firsts: [FirstRun; 2],
}

impl<'a> Contrast<'a> {
    pub fn new(labs: [&'a Lab<'a>; 2]) -> Self {
        Self { labs, edits: Default::default(), workers: labs.map(|lab| lab.host.worker()) }
    }

    pub fn worker(&mut self, side: usize) -> &mut Worker<'a> {
        &mut self.workers[side]
    }

    pub fn session<'s>(&'s mut self, side: usize, entry: impl Into<Entry<'s>>) -> Session<'s, 'a> {
        Session::new(self.labs[side], &mut self.workers[side], entry, &self.edits[side])
    }

    pub(super) fn sessions<'s>(&'s mut self, ready: &'s Ready) -> [Session<'s, 'a>; 2] {
        let [first, second] = &mut self.workers;
        [(0, first), (1, second)].map(|(side, worker)| {
            let mut session = Session::new(self.labs[side], worker, &ready.workloads[side], &self.edits[side]);
            session.traced_reads = Some(ready.lines[side].clock_reads);
            session
        })
    }

    /// Runs a workload once on each side, and gives each run `patience` seconds.
    pub fn glance(&mut self, workload: &Workload, patience: f64) -> Result<Result<Glance, Refusal>> {
        let first = self.session(0, workload).trial(0, 0, patience)?;
        or_refuse!(passed(&first.ending, 0));
        let second = self.session(1, workload).trial(0, 0, patience)?;
        or_refuse!(passed(&second.ending, 1));
        let has_same_result = first.result.is_some() && first.result == second.result;
        if first.result != second.result && self.session(0, workload).trial(1, 0, patience)?.result == first.result {
            return Ok(Err(("its sides give different results", String::new())));
        }
        Ok(Ok(Glance { rough_ratio: second.window_ns.max(1) as f64 / first.window_ns.max(1) as f64, has_same_result }))
    }

    /// Finds what each side's workload runs. What both would import in their windows is imported before them.
    pub fn ready(&mut self, workloads: [Workload; 2]) -> Result<Result<Ready, Refusal>> {
        let ready = or_refuse!(self.trace(workloads)?);
        let [first, second] = &ready.firsts;
        let late = Vec::from_iter(first.late_imports.iter().filter(|it| second.late_imports.contains(it)).cloned());
        if late.is_empty() {
            return Ok(Ok(ready));
        }
        let early = |it: &Workload| Workload { script: script::with_imports(&it.script, &late), ..it.clone() };
        Ok(self.trace(ready.workloads.each_ref().map(early))?.or(Ok(ready)))
    }

    fn trace(&mut self, workloads: [Workload; 2]) -> Result<Result<Ready, Refusal>> {
        let mut trace = |side: usize| -> Result<Result<(FirstRun, Lines), Refusal>> {
            let mut session = self.session(side, &workloads[side]);
            let first = session.first_run()?;
            or_refuse!(passed(&first.ending, side));
            let lines = or_refuse!(session.lines(&first)?.map_err(|why| ("cannot be traced", why)));
            Ok(Ok((first, lines)))
        };
        let (one, other) = (or_refuse!(trace(0)?), or_refuse!(trace(1)?));
        Ok(Ok(Ready { workloads, firsts: [one.0, other.0], lines: [one.1, other.1] }))
    }
}

pub fn passed(ending: &Ending, side: usize) -> Result<(), Refusal> {
    let reasons = match ending.outcome {
        Outcome::Passed => return Ok(()),
        Outcome::Timeout => ["takes too long on its first side", "takes too long on its second side"],
        _ => ["fails on its first side", "fails on its second side"],
    };
    Err((reasons[side], ending.describe()))
}

impl Session<'_, '_> {
    /// Each `attempt` is another run. It gets `patience` seconds, or the user's timeout if that is less.
    pub fn trial(&mut self, attempt: u32, seed: u32, patience: f64) -> Result<Trial> {
        let patience = (patience < self.lab.host.options.timeout).then_some(patience);
        self.pass(&format!("trial {attempt} {seed}"), |session| {
            let settings = RunSettings { fingerprints: true, ..RunSettings::untimed(Instrument::None, seed) };
            let (began, run) = (Instant::now(), session.run_once(settings, patience)?);
            let window_ns = run.observed.map_or(0, |mut run| {
                run.take_out_slowdown(None);
                run.wall_ns.saturating_sub(run.queued_ns)
            });
            let seconds = began.elapsed().as_secs_f64() - run.build_seconds;
            Ok(Trial { ending: run.ending, window_ns, seconds, result: run.fingerprint })
        })
    }

    /// The nanoseconds of each statement, roughly, from one sampled run. It is empty if the run fails.
    pub fn glimpse(&mut self, patience: f64) -> Result<Vec<(Place, f64)>> {
        self.pass("glimpse", |session| {
            let settings = RunSettings { period_ns: GLIMPSE_PERIOD_NS, ..RunSettings::timed(Instrument::Sampler, 0) };
            let run = session.run_once(settings, Some(patience))?;
            let Some(observed) = run.observed.filter(|_| run.ending.outcome == Outcome::Passed) else {
                return Ok(Vec::new());
            };
            let places = session.name(&observed)?.unwrap_or_default();
            Ok(PlacedRun { observed, places }.table(|site| site.ns as f64).into_iter().collect())
        })
    }

    /// How often each statement of the project is visited in the window. It is empty if the run fails.
    pub fn visits(&mut self) -> Result<Vec<(Place, f64)>> {
        self.pass("visits", |session| {
            let first = session.first_run()?;
            if first.ending.outcome != Outcome::Passed {
                return Ok(Vec::new());
            }
            let run = session.repeat(&first, RunSettings::untimed(Instrument::Tracer, 0))?;
            Ok(run.iter().flat_map(|run| run.table(|site| site.line_events as f64)).collect())
        })
    }
}
