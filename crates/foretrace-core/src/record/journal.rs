//! Journals: what happened inside chosen functions in one run, told in terms of their source.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::survey::Survey;
use super::{Edits, Entry, Lab, SourceFile};
use crate::language::python::syntax::function::Function;
use crate::language::python::syntax::listing::LineRange;
use crate::worker::{self, Ending, Instrument, Run, RunRequest, Worker, World};

/// The usual world and two others.
pub const WORLDS: [World; 3] = [World::USUAL, World(1), World(2)];
/// Of a test that draws on luck. With the three worlds, a coin's toss agrees in all of them once in a million.
pub const FURTHER_RUNS: u32 = 18;

/// All that one observed run leaves to chance. Runs in the same world share an import, and so cost little.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Chance {
    #[serde(skip)]
    world: World,
    seed: u32,
    /// Seconds, besides the world's.
    clock_shift: u32,
    /// Whether folders are listed backwards, and sets give their elements so unless those are all integers.
    reverses_orders: bool,
    /// Whether some tenths of a second seem to pass before each of the project's looks at a clock.
    is_slow: bool,
}

impl Chance {
    pub const USUAL: Self = Self::of(World::USUAL);
    /// Two elements of a set are sure to come in another order than usual. Other hash seeds only make that likely.
    pub const REVERSED: Self = Self { reverses_orders: true, ..Self::USUAL };
    /// A loop that waits for a deadline makes the same number of turns in any run on an idle machine.
    pub const SLOW: Self = Self { is_slow: true, ..Self::USUAL };

    pub const fn of(world: World) -> Self {
        Self { world, seed: world.0, clock_shift: 0, reverses_orders: false, is_slow: false }
    }

    /// Each number gives other random numbers, and another moment of the world's next year.
    pub fn further(number: u32) -> Self {
        // About 0.618 of a year, which spreads the moments evenly. Each also has another weekday, hour and second.
        const STEP: u64 = ((225 * 24 + 13) * 60 + 37) * 60 + 23;
        let clock_shift = (u64::from(number + 1) * STEP % (364 * 24 * 60 * 60)) as u32;
        Self { seed: WORLDS.len() as u32 + number, clock_shift, ..Self::of(WORLDS[number as usize % WORLDS.len()]) }
    }
}

/// What a run drew on in the project's code, its fixtures included.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Drawn {
    /// Random numbers, the wall clock or its process id.
    pub luck: bool,
    /// A generator of random numbers, whether or not it is seeded.
    pub generator: bool,
    /// The order of a set or of a folder's entries.
    pub order: bool,
    /// Any clock, and not through a library.
    pub time: bool,
}

impl Drawn {
    pub fn with(self, more: Self) -> Self {
        Self {
            luck: self.luck || more.luck,
            generator: self.generator || more.generator,
            order: self.order || more.order,
            time: self.time || more.time,
        }
    }
}

/// What a run is to write down. Files are indices in the host's sources.
#[derive(Debug, Serialize)]
pub struct Plan {
    pub watches: Vec<Watch>,
    /// The files whose functions are followed when a watched call reaches them.
    pub callees: Vec<usize>,
    /// Whether those functions are surveyed too.
    pub surveys: bool,
    /// The run is ended when it has written more.
    pub most_events: usize,
    /// In characters.
    pub longest_value: usize,
    #[serde(flatten)]
    pub chance: Chance,
}

/// What is wanted of one function, besides its visits and exceptions.
#[derive(Debug, Serialize)]
pub struct Watch {
    pub file: usize,
    /// From the first decorator to `def`.
    pub header: LineRange,
    needed: Vec<LineRange>,
    #[serde(skip)]
    function: Arc<Function>,
    class: String,
    parameters: Vec<String>,
    locals: BTreeSet<String>,
    /// The numbers of the calls to write down, or all of them.
    pub calls: Option<BTreeSet<u32>>,
    /// How many events each of them may write of its own steps, and of its callees'.
    pub room: [u32; 2],
    pub readings: BTreeSet<Reading>,
    /// The names whose every binding is wanted.
    pub histories: BTreeSet<String>,
    /// Whether the arguments and the result are wanted.
    pub ends: bool,
    /// Whether definitions and uses are.
    pub flow: bool,
    /// Whether the outcomes of conditions and the course of loops are.
    pub turns: bool,
    pub replaced: Option<Replacement>,
}

impl Watch {
    pub fn new(file: usize, function: &Arc<Function>) -> Self {
        Self {
            file,
            header: (function.first_line, function.def_line),
            needed: function.needed.clone(),
            function: function.clone(),
            class: function.class.clone(),
            parameters: function.parameters.clone(),
            locals: function.locals.clone(),
            calls: Some(BTreeSet::new()),
            room: [u32::MAX; 2],
            readings: BTreeSet::new(),
            histories: BTreeSet::new(),
            ends: false,
            flow: false,
            turns: false,
            replaced: None,
        }
    }

    /// Whether a place in its file is one of the function's own statements.
    pub fn holds(&self, place: &super::Place) -> bool {
        place.method == self.function.name && self.function.statements.contains_key(&place.line)
    }
}

/// A variable or a condition, which is read before each visit and after each iteration.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Reading {
    pub text: String,
    pub is_condition: bool,
    /// The lines of the one statement at which it is read, if not at all of them.
    pub lines: Option<LineRange>,
}

impl Reading {
    /// As `JournalEvent::Read` names it.
    pub fn name(&self) -> String {
        if self.is_condition { format!("?{}", self.text) } else { self.text.clone() }
    }
}

/// Another condition for the header on these lines.
#[derive(Debug, Serialize)]
pub struct Replacement {
    pub lines: LineRange,
    pub text: String,
}

#[derive(Debug, Deserialize)]
pub struct Journal {
    /// Then the run was cut short, and nothing else is here.
    pub is_full: bool,
    /// Why it cannot be trusted at all, and why it cannot where callees matter.
    pub doubts: Vec<String>,
    pub callee_doubts: Vec<String>,
    /// By the index of a file, why some of its code may have run unseen.
    pub file_doubts: BTreeMap<usize, String>,
    pub drawn: Drawn,
    #[serde(default)]
    pub survey: Survey,
    /// In the order of the plan's watches.
    #[serde(default)]
    pub watched: Vec<Watched>,
}

#[derive(Debug, Deserialize)]
pub struct Watched {
    /// Of its calls in the test, written down or not, at least up to the last that the watch wants.
    pub count: u32,
    /// Two stands for any more than one.
    pub threads: u32,
    /// Over all those calls, by line: the visits, and how often a condition held and did not.
    pub counts: Vec<(u32, [u64; 3])>,
    /// During those calls, in all the functions that are followed: the visits, and the starts. Only the first 64
    /// watches of a plan have them.
    pub totals: [u64; 2],
    pub calls: Vec<Call>,
}

#[derive(Debug, Deserialize)]
pub struct Call {
    pub number: u32,
    /// The project's functions on the stack as it starts, itself included. It is known only with callees.
    pub depth: u32,
    /// The survey's work as it started and as it ended, in the probe's own unit.
    pub work: [u64; 2],
    /// Whether it ran out of room for its own steps, and for those of its callees.
    pub is_cut: bool,
    pub lacks_callees: bool,
    pub events: Vec<JournalEvent>,
}

/// A number is a line unless it is described. A value is a literal's text, or `!` and why there is none.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JournalEvent {
    Visit(u32),
    /// A condition held, or a loop's body is entered.
    True(u32),
    /// A condition did not hold, or a loop's iterator is empty.
    False(u32),
    /// A loop's statement begins.
    Loop(u32),
    /// An iteration has ended, in any way.
    Iterated(u32),
    /// A loop's statement has ended, and the next one follows.
    After(u32),
    /// A reading and its value, if that has changed. It comes before its `Visit` or `Iterated`.
    Read(String, String),
    Bound(String, String),
    Argument(String, String),
    /// A name, where it was defined (zero if unknown), and where it is used. Each comes once in a call.
    Use(String, u32, u32),
    /// A visit in a callee.
    Inner(String, u32),
    /// A callee, a number that this start has in every call that sees it, its depth with this call as 1, and this
    /// call's line if it is the direct caller.
    Start(String, u64, u32, Option<u32>),
    Raised(String),
    Caught(String),
    /// The type, and `=` and the message or else `!` and why there is none.
    Escaped(String, String),
    Returned(String),
    /// Which of the call's events do not tell all (`raised`, `caught` or `bound NAME`), and why.
    Unclear(String, String),
    /// The call has no more room. Only uses, its end, and `Later` visits with their readings follow.
    Cut,
    /// A visit of a line with its number, which is a power of two.
    Later(u32, u32),
    /// The survey's work since the call's start. It comes before a step, if it has grown.
    Work(u64),
}

/// One observed run.
pub struct ObservedRun {
    pub ending: Ending,
    /// `None` if the test did not run, or did not end by itself.
    pub journal: Option<Journal>,
    /// The test's id, and which case of its function it is.
    pub ran_as: Option<(String, usize)>,
}

/// What to run, on which code, and for how many seconds at most.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub entry: Entry<'a>,
    /// Set where edits may have changed the test's id.
    pub case: Option<usize>,
    pub edits: &'a Edits,
    pub seconds: f64,
}

/// A worker in each world.
pub struct Observer<'a> {
    pub lab: &'a Lab<'a>,
    workers: [Worker<'a>; WORLDS.len()],
    /// How long the test's own call took in each observed run so far.
    pub windows_ms: Vec<f64>,
    /// By test, what any of its runs has drawn on since this was cleared.
    pub drawn: HashMap<String, Drawn>,
}

impl<'a> Observer<'a> {
    pub fn new(lab: &'a Lab<'a>) -> Self {
        Self {
            lab,
            workers: WORLDS.map(|world| lab.host.worker_in(world)),
            windows_ms: Vec::new(),
            drawn: HashMap::new(),
        }
    }

    pub fn usual_worker(&mut self) -> &mut Worker<'a> {
        &mut self.workers[0]
    }

    /// One run with a plan for the driver, which has to hold the `chance` too.
    pub(super) fn run(&mut self, occasion: Occasion, chance: Chance, plan: &serde_json::Value) -> Result<Run> {
        let world = chance.world;
        let Occasion { entry, case, edits, seconds } = occasion;
        let worker = self.workers.get_mut(world.0 as usize).context("there is no such world")?;
        let mut run = worker.run(&RunRequest {
            test: entry.address(),
            script: entry.script(),
            iterations: entry.iterations(),
            edits: &edits.encoded,
            instrument: Instrument::None,
            period_ns: 0,
            timed: false,
            alone: false,
            fingerprints: false,
            prepared: false,
            seed: world.0,
            foreign: &[],
            unknown: &[],
            timeout: seconds,
            import_timeout: worker::import_timeout(self.lab.host.options),
            plan: Some(plan),
            case,
        })?;
        self.lab.place_failure(entry, edits, &mut run.ending)?;
        Ok(run)
    }

    pub fn observe(&mut self, occasion: Occasion, plan: &Plan) -> Result<ObservedRun> {
        let Occasion { entry, edits, .. } = occasion;
        let run = self.run(occasion, plan.chance, &serde_json::to_value(plan)?)?;
        self.windows_ms.extend(run.observed.map(|observed| observed.wall_ns as f64 / 1e6));
        let journal = run.journal.as_deref().map(serde_json::from_str::<Journal>).transpose();
        let mut journal = journal.context("a run's journal is damaged")?;
        if let Some(journal) = &journal {
            let known = self.drawn.entry(entry.id().to_owned()).or_default();
            *known = known.with(journal.drawn);
        }
        let mut files = Files { lab: self.lab, edits, known: HashMap::new() };
        for (watched, watch) in journal.iter_mut().flat_map(|journal| &mut journal.watched).zip(&plan.watches) {
            let own = files.get(watch.file)?;
            watched.counts.iter_mut().for_each(|(line, _)| *line = own.statement_line(*line));
            watched.calls.iter_mut().flat_map(|call| &mut call.events).try_for_each(|event| files.name(event, &own))?;
        }
        Ok(ObservedRun { ending: run.ending, journal, ran_as: run.ran_as })
    }
}

struct Files<'a> {
    lab: &'a Lab<'a>,
    edits: &'a Edits,
    known: HashMap<usize, Arc<SourceFile>>,
}

impl Files<'_> {
    fn get(&mut self, index: usize) -> Result<Arc<SourceFile>> {
        if let Some(file) = self.known.get(&index) {
            return Ok(file.clone());
        }
        let path = self.lab.host.sources.get(index).context("a journal names an unknown file")?;
        let file = self.lab.sources.file(path, self.edits)?;
        self.known.insert(index, file.clone());
        Ok(file)
    }

    /// Puts the module in the place of the file's index, and gives the file.
    fn callee(&mut self, name: &mut String) -> Result<Arc<SourceFile>> {
        let (index, method) = name.split_once(' ').context("a journal names a function without its file")?;
        let file = self.get(index.parse()?)?;
        *name = format!("{}.{method}", file.module);
        Ok(file)
    }

    /// Versions of Python disagree on which of a statement's lines is its own, so each becomes the first.
    fn name(&mut self, event: &mut JournalEvent, own: &SourceFile) -> Result<()> {
        use JournalEvent::{After, False, Inner, Iterated, Loop, Start, True, Use, Visit};
        match event {
            Visit(line)
            | True(line)
            | False(line)
            | Loop(line)
            | Iterated(line)
            | After(line)
            | JournalEvent::Later(line, _) => {
                *line = own.statement_line(*line);
            }
            Use(_, defined, used) => (*defined, *used) = (own.statement_line(*defined), own.statement_line(*used)),
            Inner(name, line) => *line = self.callee(name)?.statement_line(*line),
            Start(name, _, _, line) => {
                self.callee(name)?;
                *line = line.map(|line| own.statement_line(line));
            }
            _ => {}
        }
        Ok(())
    }
}
