//! Workers: processes with a language's driver in them, which list and run a subject's tests.

pub(crate) mod folder;
pub(crate) mod local;
mod pace;
pub(crate) mod process;
pub mod programs;
pub(crate) mod protocol;
mod world;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use pace::Pacing;
use process::Process;
pub use protocol::{
    CallsRequest, CodeName, Collection, Ending, FileRead, GrowRequest, Hazard, Inputs, Instrument, Observed, Outcome,
    RunRequest, Site,
};
use protocol::{RunReply, Stray, WorkerRequest};
pub use world::World;

use crate::digest::{Digest, Key};
use crate::error::{FREE_SPACE, failure, fatal, says_disk_is_full};
use crate::language::TestRunner;
use crate::language::python::runner::Runner;
use crate::source::{Image, Subject};
use foretrace_exec::docker;
use foretrace_exec::sandbox::Sandbox;

/// How the user wants tests to be run.
#[derive(Debug, Clone)]
pub struct Options {
    /// By default the project's own, or else pytest where the environment has it, or else unittest.
    pub runner: Option<Runner>,
    pub runner_args: Vec<String>,
    pub variables: BTreeMap<OsString, OsString>,
    pub read: Vec<PathBuf>,
    pub ports: Vec<u16>,
    /// Seconds for one run, fixtures included.
    pub timeout: f64,
}

/// What cuts a subject's tests off from this machine.
pub enum Isolation<'a> {
    Local(Sandbox),
    Container(&'a Image),
}

impl<'a> Isolation<'a> {
    fn of(subject: &'a Subject, options: &Options) -> Result<Self> {
        match subject.environment.image() {
            None => Sandbox::detect().map(Self::Local),
            Some(image) if options.read.is_empty() && options.ports.is_empty() => Ok(Self::Container(image)),
            Some(_) => Err(fatal(
                "--read and --allow-port do not reach into a container",
                "Leave them out, or run without Docker with --environments FILE.",
            )),
        }
    }

    fn full_disk(&self) -> anyhow::Error {
        match self {
            Self::Local(_) => fatal("the cache's disk filled up while tests ran", FREE_SPACE),
            Self::Container(_) => docker::full_disk("it filled up while tests ran"),
        }
    }

    /// A sentence for each protection that is lacking.
    pub fn missing(&self) -> Vec<String> {
        match self {
            Self::Local(sandbox) => sandbox.missing(),
            Self::Container(_) => Vec::new(),
        }
    }
}

/// A subject, and the place where its tests run.
pub struct Host<'a> {
    pub subject: &'a Subject,
    pub options: &'a Options,
    pub runner: Box<dyn TestRunner>,
    pub sandbox: Isolation<'a>,
    /// The project's source files. The probe refers to them by index.
    pub sources: Vec<&'a str>,
}

impl<'a> Host<'a> {
    pub fn new(subject: &'a Subject, options: &'a Options) -> Result<Self> {
        let runner = subject.environment.test_runner(&subject.tree, options)?;
        let sources = subject.tree.sources.keys().map(String::as_str).collect();
        Ok(Self { subject, options, runner, sandbox: Isolation::of(subject, options)?, sources })
    }

    /// Follows from everything here that can change what a run does.
    pub fn digest(&self) -> Digest {
        let Self { subject, options, runner, sources, sandbox } = self;
        let Options { runner_args, variables, read, ports, timeout, runner: _ } = options;
        let variables = variables.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        let key = runner.add_to(Key::new("host", 1));
        key.field("name", &subject.name)
            .field("tree", &subject.tree.digest)
            .field("import roots", &subject.tree.import_roots)
            .field("sources", sources)
            .field("environment", subject.environment.digest())
            .field("runner", runner.name())
            .field("runner arguments", runner_args)
            .field("variables", Vec::from_iter(variables))
            .field("readable", Vec::from_iter(read.iter().map(|path| stamp(path))))
            .field("ports", ports)
            .field("timeout", timeout)
            .field("missing protections", sandbox.missing().len())
            .digest()
    }

    /// A worker, whose process starts when it is first needed.
    pub fn worker(&self) -> Worker<'_> {
        self.worker_in(World::USUAL)
    }

    pub fn worker_in(&self, world: World) -> Worker<'_> {
        Worker { host: self, world, process: None }
    }
}

pub struct Worker<'a> {
    host: &'a Host<'a>,
    world: World,
    process: Option<Box<dyn Process>>,
}

/// One run of one test.
pub struct Run {
    pub ending: Ending,
    /// `None` if the test's own call never began, or never ended.
    pub observed: Option<Observed>,
    pub doubts: Vec<String>,
    pub hazards: Vec<Hazard>,
    pub late_imports: Vec<String>,
    pub fingerprint: Option<String>,
    pub inputs: Inputs,
    pub identified: Vec<Option<String>>,
    /// The JSON of what the request's plan asked for.
    pub journal: Option<String>,
    /// The test's id, and which case of its function it is.
    pub ran_as: Option<(String, usize)>,
    /// Spent on compiling the test before it ran.
    pub build_seconds: f64,
}

impl Worker<'_> {
    /// Nanoseconds for one iteration of a small loop in the subject's language, at full speed.
    pub fn speed(&mut self) -> Result<f64> {
        #[derive(Deserialize)]
        struct Speed {
            loop_ns: f64,
            paces_ns: [u64; 2],
        }
        let speed: Speed =
            self.ask(&WorkerRequest::Speed, None)?.context("the worker stopped while timing the machine")?;
        Ok(speed.loop_ns / pace::slowdown(self.host, speed.paces_ns))
    }

    pub fn discover(&mut self, paths: &[String]) -> Result<Collection> {
        let request = WorkerRequest::Discover { paths, timeout: import_timeout(self.host.options) };
        let collection: Collection = self.ask(&request, None)?.context("the worker stopped while listing the tests")?;
        refuse_stray(collection.stray.as_ref())?;
        Ok(collection)
    }

    pub fn discover_benchmarks(&mut self, paths: &[String]) -> Result<Collection> {
        let request = WorkerRequest::Benchmarks { paths, timeout: self.host.options.timeout };
        self.ask(&request, None)?.context("the worker stopped while listing the benchmarks")
    }

    pub fn grow<T: DeserializeOwned>(&mut self, request: &GrowRequest) -> Result<T> {
        let reply: serde_json::Value =
            self.ask(&WorkerRequest::Grow(request), None)?.context("the worker stopped while growing workloads")?;
        if let Some(cause) = reply["failure"].as_str() {
            let advice = "Pass --kind test to do without them, or give your own with --workload FILE.";
            return Err(failure(format!("the search for workloads failed: {cause}"), advice));
        }
        serde_json::from_value(reply).context("a worker's reply is damaged")
    }

    /// The inner error says why the tests could not be run.
    pub fn record_calls<T: DeserializeOwned>(&mut self, request: &CallsRequest) -> Result<Result<T, String>> {
        let Some(reply) = self.ask::<serde_json::Value>(&WorkerRequest::Calls(request), None)? else {
            return Ok(Err("they stopped the worker".into()));
        };
        match reply["failure"].as_str() {
            Some(cause) => Ok(Err(cause.to_owned())),
            None => serde_json::from_value(reply).map(Ok).context("a worker's reply is damaged"),
        }
    }

    pub fn run(&mut self, request: &RunRequest) -> Result<Run> {
        // The driver enforces the timeouts. This is for a test that stops the driver itself.
        let spare = 2.0 * request.import_timeout + self.host.runner.build_allowance() + 30.0;
        let limit = Duration::try_from_secs_f64(request.timeout + spare).ok();
        let Some(reply) = self.ask::<RunReply>(&WorkerRequest::Run(request), limit)? else {
            let ending = Ending::new(Outcome::Crashed, "it stopped the worker");
            return Ok(Run {
                ending,
                observed: None,
                doubts: Vec::new(),
                hazards: Vec::new(),
                late_imports: Vec::new(),
                fingerprint: None,
                inputs: Inputs::default(),
                identified: Vec::new(),
                journal: None,
                ran_as: None,
                build_seconds: 0.0,
            });
        };
        refuse_stray(reply.stray.as_ref())?;
        let missing = || Ending::new(Outcome::Skipped, "its file does not have this test when it is imported alone");
        let mut observed: Option<Observed> = serde_json::from_str(reply.observed.as_deref().unwrap_or("null"))
            .context("the probe's report is damaged")?;
        if let Some(observed) = &mut observed {
            observed.had_children |= reply.left_processes;
            observed.slowdown = pace::slowdown(self.host, observed.paces_ns);
            observed.is_crowded = observed.has_busy_helpers() && observed.preemptions > 0 && pace::is_crowded();
        }
        Ok(Run {
            ending: reply.ending.unwrap_or_else(missing),
            observed,
            doubts: reply.doubts,
            hazards: reply.hazards,
            late_imports: reply.late_imports,
            fingerprint: reply.fingerprint,
            inputs: reply.inputs.unwrap_or_default(),
            identified: reply.identified,
            journal: reply.journal,
            ran_as: reply.ran_as,
            build_seconds: reply.build_seconds,
        })
    }

    /// `None` if the worker was killed on the way. The next request starts another.
    fn ask<T: DeserializeOwned>(&mut self, request: &WorkerRequest, limit: Option<Duration>) -> Result<Option<T>> {
        #[derive(Deserialize)]
        struct Damage {
            damaged: Option<Vec<String>>,
        }
        let mut process = self.process.take().map_or_else(|| self.host.runner.start(self.host, self.world), Ok)?;
        let mut reply = process.exchange(request, limit);
        if let Ok(frame) = &reply
            && let Some(paths) = serde_json::from_slice::<Damage>(frame)?.damaged
        {
            let subject = self.host.subject;
            let known = paths.iter().map(Path::new).filter(|path| process::is_in_tree(&subject.tree.root, path));
            process.restore(subject, &Vec::from_iter(known))?;
            reply = process.exchange(&WorkerRequest::Restored, limit).and_then(|_| process.exchange(request, limit));
        }
        let frame = match reply {
            Ok(frame) => frame,
            Err(error) => match process.last_words(&error)? {
                Some(words) if says_disk_is_full(&words) => return Err(self.host.sandbox.full_disk()),
                Some(words) if words.contains("Error") => bail!("a worker failed:\n{words}"),
                _ => return Ok(None),
            },
        };
        self.process = Some(process);
        serde_json::from_slice(&frame).map(Some).context("a worker's reply is damaged")
    }
}

/// Follows from the names, sizes and times of the files at a path, which may be too large to read.
fn stamp(path: &Path) -> Digest {
    let files = ignore::WalkBuilder::new(path).standard_filters(false).sort_by_file_name(Ord::cmp).build().flatten();
    let describe = |file: ignore::DirEntry| {
        let facts = file.path().metadata().ok().filter(|facts| facts.is_file())?;
        Some((file.path().to_string_lossy().into_owned(), facts.len(), facts.mtime(), facts.mtime_nsec()))
    };
    let files = Vec::from_iter(files.filter_map(describe));
    Key::new("readable", 1).field("path", path.to_string_lossy()).field("files", files).digest()
}

/// Seconds for importing one test file. The first import also compiles the project, so a short timeout is not for it.
pub fn import_timeout(options: &Options) -> f64 {
    options.timeout.max(120.0)
}

fn refuse_stray(stray: Option<&Stray>) -> Result<()> {
    let Some(Stray { module, file }) = stray else { return Ok(()) };
    Err(failure(
        format!("the tests import `{module}` from {file}, not from the copy of the project that is being measured"),
        "Uninstall that copy from the environment, or leave out --python to have an environment built.",
    ))
}
