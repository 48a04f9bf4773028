//! Runs one test on one state of the code, and names what the probe saw.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::table::{Place, Table};
use super::{Edits, Entry, Lab, SourceFile};
use crate::digest::Key;
use crate::worker::{self, CodeName, Ending, Hazard, Instrument, Observed, Outcome, Run, RunRequest, Site, Worker};

/// An instrumented run may take this many times the timeout.
const INSTRUMENT_ALLOWANCE: f64 = 5.0;

/// A run that meets generated code is repeated, so that the probe knows to pass over it. Code may get a new name each time.
const MOST_TRIES: usize = 6;
pub(super) const FRESH_NAMES: &str = "each run compiles code with a new name under the name of a project file";

/// The first run, which also compiles and caches whatever the test imports.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FirstRun {
    /// Its line is the first of its statement.
    pub ending: Ending,
    /// Whether the test's own call ran, so that there is something to measure.
    pub has_window: bool,
    /// Whether it got past the import.
    pub ran: bool,
    /// With the import and the fixtures.
    pub seconds: f64,
    /// A rough first measure of the window, or zero if there was none.
    pub window_ns: u64,
    /// The modules that a workload imports in its window.
    pub late_imports: Vec<String>,
    /// What the test does that the probe may misread.
    pub doubts: Vec<String>,
    pub hazards: Vec<Hazard>,
    pub inputs: worker::Inputs,
}

pub struct Session<'a, 'w> {
    pub(super) lab: &'a Lab<'a>,
    worker: &'a mut Worker<'w>,
    pub(super) entry: Entry<'a>,
    pub(super) edits: &'a Edits,
    /// Seconds for the first run, if that is to have less than the user's timeout.
    patience: Option<f64>,
    /// Whether the import is as sure to end as the project's own.
    has_safe_import: bool,
    /// Generated code that has borrowed the name of a project file.
    pub(super) foreign: Vec<CodeName>,
    /// The project's code that runs under another name, with the name that its file gives it.
    renamed: Vec<(CodeName, String)>,
    /// How often the test read a clock when it was traced.
    pub(super) traced_reads: Option<u64>,
    warm: bool,
    /// Whether `measure` gives the rankings of time, which take most of its runs.
    pub ranks_times: bool,
}

/// A run that ended as the first one did.
pub struct PlacedRun {
    pub observed: Observed,
    /// The place of each of its sites.
    pub places: Vec<Place>,
}

impl PlacedRun {
    /// The window's length, without the time that it lost to other programs.
    pub fn own_ns(&self) -> u64 {
        self.observed.wall_ns.saturating_sub(self.observed.queued_ns)
    }

    pub fn table(&self, value: impl Fn(&Site) -> f64) -> Table {
        let mut table = Table::new();
        for (site, place) in self.observed.sites.iter().zip(&self.places).filter(|(site, _)| value(site) > 0.0) {
            *table.entry(place.clone()).or_default() += value(site);
        }
        table
    }
}

/// How to run.
#[derive(Clone, Copy)]
pub struct RunSettings {
    pub instrument: Instrument,
    pub period_ns: u64,
    pub timed: bool,
    pub alone: bool,
    pub fingerprints: bool,
    pub seed: u32,
}

impl RunSettings {
    pub const fn untimed(instrument: Instrument, seed: u32) -> Self {
        Self { instrument, period_ns: 0, timed: false, alone: false, fingerprints: false, seed }
    }

    pub const fn timed(instrument: Instrument, seed: u32) -> Self {
        Self { instrument, period_ns: 0, timed: true, alone: false, fingerprints: false, seed }
    }
}

impl<'a, 'w> Session<'a, 'w> {
    pub fn new(lab: &'a Lab<'a>, worker: &'a mut Worker<'w>, entry: impl Into<Entry<'a>>, edits: &'a Edits) -> Self {
        Self {
            lab,
            worker,
            entry: entry.into(),
            edits,
            patience: None,
            has_safe_import: false,
            foreign: Vec::new(),
            renamed: Vec::new(),
            traced_reads: None,
            warm: false,
            ranks_times: true,
        }
    }

    /// Gives up on the first run after this many seconds, as suits a mutant that may never end.
    pub fn with_patience(self, seconds: f64) -> Self {
        Self { patience: Some(seconds.min(self.lab.host.options.timeout)), ..self }
    }

    /// The same for code that differs only inside a test, so that its import gets the usual time.
    pub fn with_patience_for_test(self, seconds: f64) -> Self {
        Self { has_safe_import: true, ..self.with_patience(seconds) }
    }

    /// The stored pass of this name, or else a new one.
    pub(super) fn pass<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        record: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let key = Key::new("pass", 2)
            .field("subject", &self.lab.key)
            .field("name", name)
            .field("entry", (self.entry.address(), self.entry.script()))
            .field("edits", &self.edits.encoded);
        let key = self.entry.iterations().into_iter().fold(key, |key, count| key.field("iterations", count)).digest();
        self.lab.suite.remember("pass", &key, || {
            let (began, found) = (Instant::now(), record(self));
            tracing::debug!(name, of = self.entry.id(), took = ?began.elapsed(), "made a pass");
            found
        })
    }

    pub fn first_run(&mut self) -> Result<FirstRun> {
        self.pass("first", |session| {
            let began = Instant::now();
            let Run { ending, observed, doubts, hazards, inputs, late_imports, ran_as, build_seconds, .. } =
                session.run_once(RunSettings::untimed(Instrument::None, 0), session.patience)?;
            let seconds = began.elapsed().as_secs_f64() - build_seconds;
            let window_ns = observed.as_ref().map_or(0, |run| run.wall_ns.saturating_sub(run.queued_ns));
            let (has_window, ran) = (observed.is_some(), ran_as.is_some());
            Ok(FirstRun { ending, has_window, ran, seconds, window_ns, late_imports, doubts, hazards, inputs })
        })
    }

    /// A further run. One that ends in another way than the first gives that ending instead.
    pub(super) fn repeat(&mut self, first: &FirstRun, settings: RunSettings) -> Result<Result<PlacedRun, Ending>> {
        self.warm_up(settings.seed)?;
        for _ in 0..MOST_TRIES {
            let Run { ending, observed, .. } = self.run_once(settings, None)?;
            let Some(mut observed) = observed.filter(|_| ending.is_like(&first.ending)) else {
                return Ok(Err(ending));
            };
            if first.hazards.contains(&Hazard::SetsAlarm) {
                // No processor moves an alarm.
                observed.slowdown = 1.0;
            }
            observed.take_out_slowdown(self.traced_reads);
            self.identify(&observed.codes, settings.seed)?;
            if let Some(places) = self.name(&observed)? {
                return Ok(Ok(PlacedRun { observed, places }));
            }
        }
        Ok(Err(Ending::new(Outcome::Skipped, FRESH_NAMES)))
    }

    /// Has whatever the test imports compiled.
    pub(super) fn warm_up(&mut self, seed: u32) -> Result<()> {
        if !self.warm {
            self.run_once(RunSettings::untimed(Instrument::None, seed), None)?;
        }
        Ok(())
    }

    pub(super) const fn is_of_mutant(&self) -> bool {
        self.patience.is_some()
    }

    pub(super) fn run_once(&mut self, settings: RunSettings, patience: Option<f64>) -> Result<Run> {
        self.run(settings, patience, &[])
    }

    fn run(&mut self, settings: RunSettings, patience: Option<f64>, unknown: &[CodeName]) -> Result<Run> {
        let options = self.lab.host.options;
        let allowance =
            if settings.instrument == Instrument::None && unknown.is_empty() { 1.0 } else { INSTRUMENT_ALLOWANCE };
        let mut run = self.worker.run(&RunRequest {
            test: self.entry.address(),
            script: self.entry.script(),
            iterations: self.entry.iterations(),
            edits: &self.edits.encoded,
            instrument: settings.instrument,
            period_ns: settings.period_ns,
            timed: settings.timed,
            alone: settings.alone,
            fingerprints: settings.fingerprints,
            // The other instruments have to see what `setup()` runs and allocates.
            prepared: settings.timed && self.entry.can_share_setup(),
            seed: settings.seed,
            foreign: &self.foreign,
            unknown,
            timeout: patience.unwrap_or(options.timeout * allowance),
            import_timeout: patience
                .filter(|_| !self.has_safe_import)
                .map_or(worker::import_timeout(options), |seconds| 5.0 * seconds),
            plan: None,
            case: None,
        })?;
        self.warm = true;
        self.lab.place_failure(self.entry, self.edits, &mut run.ending)?;
        Ok(run)
    }

    /// The code's file, and its method if the file is known to have it.
    fn method_of(&self, code: &CodeName) -> Result<(Arc<SourceFile>, Option<String>)> {
        let path = self.lab.host.sources.get(code.file).context("the probe named an unknown file")?;
        let file = self.lab.sources.file(path, self.edits)?;
        let name = self.renamed.iter().find(|(renamed, _)| renamed == code).map_or(&code.name, |(_, name)| name);
        let method = file.outline().map_or(Some(name.as_str()), |file| file.method_of_code(name, code.first_line));
        let method = method.map(str::to_owned);
        Ok((file, method))
    }

    /// Sorts the code that its file does not define by that name into `renamed` and `foreign`, which takes a run.
    fn identify(&mut self, codes: &[CodeName], seed: u32) -> Result<()> {
        let mut unknown = Vec::new();
        for code in codes {
            if self.method_of(code)?.1.is_none() && !unknown.contains(code) {
                unknown.push(code.clone());
            }
        }
        if !unknown.is_empty() {
            let names = self.run(RunSettings::untimed(Instrument::None, seed), None, &unknown)?.identified;
            self.renamed.extend(unknown.iter().zip(names).filter_map(|(code, name)| Some((code.clone(), name?))));
        }
        for code in unknown {
            if self.method_of(&code)?.1.is_none() {
                self.foreign.push(code);
            }
        }
        Ok(())
    }

    /// The place of each site. `None` if the run met foreign code, which the next run will pass over.
    pub(super) fn name(&self, observed: &Observed) -> Result<Option<Vec<Place>>> {
        let mut methods = Vec::new();
        for code in &observed.codes {
            let (file, Some(method)) = self.method_of(code)? else { return Ok(None) };
            methods.push((file, method));
        }
        let place = |site: &Site| {
            let (file, method) = methods.get(site.code).context("the probe named unknown code")?;
            let line = file.statement_line(site.line);
            Ok(Place { path: file.path.clone(), module: file.module.clone(), method: method.clone(), line })
        };
        observed.sites.iter().map(place).collect::<Result<_>>().map(Some)
    }
}
