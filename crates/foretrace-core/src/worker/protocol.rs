//! What foretrace and the driver say to each other. A frame is four bytes of length, then that much JSON.

use std::collections::BTreeMap;
use std::io::{self, Read};

use serde::{Deserialize, Serialize};

/// No honest reply comes near this; a damaged length must not exhaust memory.
const LARGEST_FRAME: u32 = 1 << 30;

pub fn frame(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let body = serde_json::to_vec(message)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    Ok([&length.to_le_bytes(), body.as_slice()].concat())
}

pub fn receive(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    if length > LARGEST_FRAME {
        return Err(io::Error::other("the interpreter wrote to stdout as it started"));
    }
    let mut body = vec![0; length as usize];
    stream.read_exact(&mut body)?;
    Ok(body)
}

#[derive(Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub enum WorkerRequest<'a> {
    Speed,
    /// Lists the tests under these paths, or all of them. The timeout is for each file.
    Discover {
        paths: &'a [String],
        timeout: f64,
    },
    /// The same for benchmarks, where the language's runner has them.
    Benchmarks {
        paths: &'a [String],
        timeout: f64,
    },
    Run(&'a RunRequest<'a>),
    Grow(&'a GrowRequest<'a>),
    Calls(&'a CallsRequest<'a>),
    /// The paths that the last reply called damaged are whole again.
    Restored,
}

/// Asks for `count` workloads, to be found in about `seconds` on a processor.
#[derive(Serialize)]
pub struct GrowRequest<'a> {
    /// The tests and benchmarks to draw on, or none for all of them and the examples too.
    pub paths: &'a [String],
    pub count: usize,
    pub seconds: f64,
    pub seed: u64,
    /// Whether each is to be one short call, not a mix of several.
    pub singles: bool,
    /// For each step of the search, such as importing the project.
    pub timeout: f64,
}

/// Asks for calls that these tests make, each as a program that stands alone.
#[derive(Serialize)]
pub struct CallsRequest<'a> {
    /// The files of the tests.
    pub paths: &'a [&'a str],
    pub tests: &'a [String],
    /// No further test runs once there are this many calls.
    pub most: usize,
    pub most_of_function: usize,
    /// The most calls of one function that run the same lines in the same order.
    pub most_with_path: usize,
    pub most_with_answer: usize,
    /// The most calls with other arguments that are made of one call, of one function's calls, and of all.
    pub variants: usize,
    pub most_variants_of_function: usize,
    pub most_variants: usize,
    /// The most characters of a program and its call.
    pub room: usize,
    /// For importing one file.
    pub timeout: f64,
}

#[derive(Serialize)]
pub struct RunRequest<'a> {
    pub test: &'a str,
    /// A workload's text, which stands for the test's file.
    pub script: Option<&'a str>,
    /// For a benchmark, which `test` then names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iterations: Option<u64>,
    /// New contents of files, in base 64.
    pub edits: &'a BTreeMap<String, String>,
    pub instrument: Instrument,
    /// The mean time between samples; zero takes none.
    pub period_ns: u64,
    /// Whether times matter, so that the run's page faults are worth taking beforehand.
    pub timed: bool,
    /// Whether to run in the process that imports the test, and not in a fork. If there is no instrument either, pytest
    /// rewrites assertions as it usually does.
    pub alone: bool,
    /// Whether to sum up what a workload computed.
    pub fingerprints: bool,
    /// Whether a workload's `setup()` and `warm_up()` run once in the importing process, and not in each of its forks.
    pub prepared: bool,
    /// For Python's and NumPy's global random generators, unless the import seeds them.
    pub seed: u32,
    /// Code that has borrowed a project file's name, and counts as a library's.
    pub foreign: &'a [CodeName],
    /// Code to compare with the file whose name it has.
    pub unknown: &'a [CodeName],
    pub timeout: f64,
    pub import_timeout: f64,
    /// What to write into a journal.
    pub plan: Option<&'a serde_json::Value>,
    /// Runs this case of the test's function, counted from 0, whatever its id has become.
    pub case: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Instrument {
    None,
    Tracer,
    Sampler,
    /// Counts blocks, and samples too if it has a period.
    Profiler,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    /// An assertion did not hold.
    Failed,
    /// Any other exception, and any exception in a fixture or at import.
    Error,
    Skipped,
    Timeout,
    Crashed,
}

impl Outcome {
    /// Whether this is the positive class of the failure metrics.
    pub fn fails(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Skipped => "skipped",
            Self::Timeout => "timeout",
            Self::Crashed => "crashed",
        }
    }
}

/// How a run or an import ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub exception_type: Option<String>,
    /// A physical line of the test's file.
    pub failure_line: Option<u32>,
    #[serde(default)]
    pub message: String,
}

impl Ending {
    pub fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        Self { outcome, exception_type: None, failure_line: None, message: message.into() }
    }

    /// Whether two runs ended in the same way, whatever their messages.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.outcome, &self.exception_type, self.failure_line)
            == (other.outcome, &other.exception_type, other.failure_line)
    }

    /// The exception and its message, or else the reason.
    pub fn describe(&self) -> String {
        match &self.exception_type {
            Some(class) if self.message.is_empty() => class.clone(),
            Some(class) => format!("{class}: {}", self.message),
            None => self.message.clone(),
        }
    }

    /// The outcome and its cause, on one line.
    pub fn summary(&self) -> String {
        match self.describe().lines().next() {
            Some(cause) => format!("{}, {cause}", self.outcome.as_str()),
            None => self.outcome.as_str().to_owned(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Collection {
    pub tests: Vec<String>,
    /// Doctests and plugins' checks.
    pub others: Vec<String>,
    /// The first line of a test's docstring, by which unittest's log names it.
    #[serde(default)]
    pub descriptions: BTreeMap<String, String>,
    pub problems: Vec<ImportProblem>,
    pub stray: Option<Stray>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ImportProblem {
    /// Empty when the runner could not start at all.
    pub file: String,
    #[serde(flatten)]
    pub ending: Ending,
}

/// A module of the project that was imported from outside the tree under test.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stray {
    pub module: String,
    pub file: String,
}

#[derive(Deserialize)]
pub struct RunReply {
    /// `None` if the file has no such test.
    pub ending: Option<Ending>,
    /// The probe's report: the JSON of an `Option<Observed>`.
    pub observed: Option<String>,
    #[serde(default)]
    pub left_processes: bool,
    /// What the test does that the probe may misread. Only an untimed run with no instrument looks for it.
    #[serde(default)]
    pub doubts: Vec<String>,
    #[serde(default)]
    pub hazards: Vec<Hazard>,
    /// The modules that a workload imports in its window.
    #[serde(default)]
    pub late_imports: Vec<String>,
    pub fingerprint: Option<String>,
    pub inputs: Option<Inputs>,
    /// For each of the request's `unknown`, the name that its file gives it.
    #[serde(default)]
    pub identified: Vec<Option<String>>,
    pub journal: Option<String>,
    pub ran_as: Option<(String, usize)>,
    /// Spent on compiling the test before it ran.
    #[serde(default)]
    pub build_seconds: f64,
    pub stray: Option<Stray>,
}

/// What a test depends on besides the project's code. Only an untimed run with no instrument looks for it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Inputs {
    pub files: Vec<FileRead>,
    /// By the name of a top-level module that was imported, the name and version of its package.
    pub packages: BTreeMap<String, String>,
    /// In a compiled language, the project's files that the test is built from, each with the package that it is in.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub built: BTreeMap<String, String>,
}

/// A file that was opened as data.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileRead {
    /// From the project's root, or absolute if it lies outside.
    pub path: String,
    /// Whether that was before the test and its fixtures, as its file was imported or collected.
    pub at_import: bool,
    /// The paths and lines of the project that were on the stack, innermost first, down to the nearest import.
    pub readers: Vec<(String, u32)>,
}

/// What a test does that calls for more care in measuring it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    /// Its import kept the process id, or asked to hear of forks.
    MindsForks,
    /// No tracer sees the code that a trace or profile hook runs.
    SetsHooks,
    HasGreenlets,
    SetsAlarm,
    StartsProcesses,
    /// It runs a project file's text under no file's name, so the probe takes it for a library's.
    DisguisesSource,
}

/// What the probe saw in one window. It leaves out what it does not observe.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Observed {
    pub wall_ns: u64,
    /// The part of it in which the test's thread was ready, and waited for a processor.
    pub queued_ns: u64,
    /// For how long the process, and the test's thread, had a processor.
    pub process_ns: u64,
    pub thread_ns: u64,
    pub clock_reads: u64,
    /// What the probe's fixed work took before the window and after it.
    pub paces_ns: [u64; 2],
    /// How many times as long as at full speed computing took, and what the times have been divided by for that.
    #[serde(skip)]
    pub slowdown: f64,
    #[serde(skip)]
    pub divisor: f64,
    pub peak_bytes: u64,
    pub resident_rise_bytes: u64,
    pub preemptions: u64,
    /// How often a thread gave its processor up to wait for something.
    pub sleeps: u64,
    pub samples: u64,
    /// The part of the window that the samples stand for. It lacks the waits for a processor that they could tell apart,
    /// and the work during which their signal was blocked.
    pub sampled_ns: u64,
    /// The part of that in which the test's thread slept.
    pub sampled_sleep_ns: u64,
    pub unsampled_wait_ns: u64,
    pub blind_ns: u64,
    /// Whether other programs wanted every processor as the run ended.
    #[serde(skip)]
    pub is_crowded: bool,
    /// The tracer's events outside project lines, and the time that it spent on first looks and gave to no line.
    pub other_events: u64,
    pub discounted_ns: u64,
    pub had_threads: bool,
    pub had_children: bool,
    /// Whether the test replaced the instrument's hook.
    pub displaced: bool,
    pub codes: Vec<CodeName>,
    pub sites: Vec<Site>,
}

/// A code object that has the name of a project file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeName {
    pub file: usize,
    pub name: String,
    pub first_line: u32,
}

/// One physical line of one code object. The probe writes these fields as an array.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Site {
    pub code: usize,
    pub line: u32,
    pub ran: bool,
    pub ran_in_fixture: bool,
    pub ns: u64,
    /// The part of `ns` in which the thread slept.
    pub sleep_ns: u64,
    pub line_events: u64,
    pub call_events: u64,
    pub bytes: u64,
}
