//! What is run to get a recording, and the labels that follow from it.

mod alternation;
mod comparison;
mod confirming;
mod contrast;
mod discovery;
mod entry;
mod fixes;
pub mod journal;
mod labels;
mod listed;
mod overhead;
mod passes;
mod recording;
mod sampling;
mod session;
mod sources;
pub mod survey;
mod table;
mod times;
pub mod trace;
mod workloads;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use alternation::{Direction, TIE};
pub use comparison::{Comparison, LEAST_PEAK_BYTES};
pub(crate) use contrast::or_refuse;
pub use contrast::{Contrast, Glance, Ready, passed};
pub use discovery::Discovered;
pub(crate) use discovery::selects;
pub use entry::{Entry, SCRIPT_MODULE, SCRIPT_PATH, Workload, WorkloadOrigin};
pub use fixes::{Fixes, InstanceSetup, Side, Sides};
pub use labels::{Hot, Labels};
pub use listed::Listed;
pub use passes::Lines;
pub use recording::{BUSY, Measurement, MeasuringCost};
pub use session::{FirstRun, Session};
pub use sources::{Edits, SourceFile, Sources};
pub use table::Place;

use crate::digest::Digest;
use crate::language::{self, Language};
use crate::suite::{Machine, Suite};
pub use crate::worker::Outcome;
use crate::worker::{Ending, Host, Worker};

/// Raised whenever a pass would give another result, or is stored in another shape. Older passes are then not reused.
const METHOD_VERSION: &str = "10";

/// Why a candidate gives no item: a reason that many share, and what is particular to this one.
pub type Refusal = (&'static str, String);

/// Where and how a subject's tests ran.
#[derive(Clone, Serialize, Deserialize)]
pub struct Conditions {
    /// The language's version.
    pub python: String,
    pub runner: String,
    pub machine: Machine,
    /// The protections that the tests ran without.
    pub gaps: Vec<String>,
}

/// What all recordings of one subject share.
pub struct Lab<'a> {
    pub host: &'a Host<'a>,
    pub suite: &'a Suite,
    pub sources: Sources<'a>,
    processor: String,
    /// Follows from everything that can change a recording, besides its test and its edits.
    key: Digest,
}

impl<'a> Lab<'a> {
    pub fn new(host: &'a Host<'a>, suite: &'a Suite) -> Self {
        let key = Digest::of_parts([host.digest().as_str(), &method_and_machine()]);
        Self { host, suite, sources: Sources::new(&host.subject.tree), processor: processor(), key }
    }

    pub fn language(&self) -> &'static dyn Language {
        self.host.subject.tree.language
    }

    /// The machine is timed once for a suite, so that building again gives the same prompts.
    pub fn conditions(&self, worker: &mut Worker) -> Result<Conditions> {
        let python = self.host.subject.environment.version().to_owned();
        let key = Digest::of_parts([&self.processor, &python]);
        let measure = || Ok(Machine { processor: self.processor.clone(), loop_ns: worker.speed()?.round().max(1.0) });
        let machine = self.suite.remember("machine", &key, measure)?;
        Ok(Conditions { python, runner: self.host.runner.name().to_owned(), machine, gaps: self.gaps() })
    }

    /// The protections that the tests run without.
    pub fn gaps(&self) -> Vec<String> {
        self.host.sandbox.missing()
    }

    /// The stored result of work that follows from the subject and from `inputs`, or else a new one.
    pub fn remember<T: Serialize + DeserializeOwned>(
        &self,
        kind: &str,
        inputs: &str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.suite.remember(kind, &Digest::of_parts([self.key.as_str(), kind, inputs]), work)
    }

    /// Makes an ending's line the first of its statement.
    fn place_failure(&self, entry: Entry, edits: &Edits, ending: &mut Ending) -> Result<()> {
        if let Some(line) = ending.failure_line.as_mut().filter(|_| self.sources.has(entry.file())) {
            *line = self.sources.file(entry.file(), edits)?.statement_line(*line);
        }
        Ok(())
    }

    /// Puts the subject's files into the suite, once, and gives the blob that lists them.
    pub fn stored_tree(&self) -> Result<Digest> {
        self.suite.remember("tree", &self.key, || self.suite.put_tree(self.sources.texts()?))
    }
}

/// What any stored measurement depends on, besides what was measured.
pub fn method_and_machine() -> String {
    format!("{METHOD_VERSION} {}", processor())
}

fn processor() -> String {
    let description = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = description.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    model.map_or(std::env::consts::ARCH, |(_, name)| name.trim()).to_owned()
}

/// The file of a test's id.
pub fn file_of(test: &str) -> &str {
    test.split_once("::").map_or(test, |(file, _)| file)
}

/// A test's id without its parameters, or the name of its subtest.
pub fn function_of(test: &str) -> &str {
    let name = test.find("::").unwrap_or(0);
    test[name..].find(['[', '/']).map_or(test, |end| &test[..name + end])
}

/// Whether a file lies where tests keep their fixtures and helpers.
pub fn is_test_support(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    language::of_path(path).is_test_support(name)
        || folders.split('/').any(|folder| ["test", "tests", "testing"].contains(&folder))
}
