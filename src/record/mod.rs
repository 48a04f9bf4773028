//! What is run to get a recording, and the labels that follow from it.

mod discovery;
mod labels;
mod overhead;
mod passes;
mod recording;
mod session;
mod sources;
mod table;

use anyhow::Result;

pub use discovery::MISSING_PIECES;
pub use labels::{Hot, Labels};
pub use passes::Lines;
pub use recording::{Cost, Measurement};
pub use session::{FirstRun, Session};
pub use sources::{Edits, Sources};
pub use table::Place;

use crate::digest::Digest;
use crate::suite::{Machine, Suite};
pub use crate::worker::Outcome;
use crate::worker::{Host, Worker};

/// Raised whenever a pass would give another result, or is stored in another shape. Older passes are then not reused.
const METHOD_VERSION: &str = "1";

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
        let processor = processor();
        let key = Digest::of_parts([METHOD_VERSION, host.digest().as_str(), &processor]);
        Self { host, suite, sources: Sources::new(&host.subject.tree), processor, key }
    }

    /// Timed once for a suite, so that building again gives the same prompts.
    pub fn machine(&self, worker: &mut Worker) -> Result<Machine> {
        let key = Digest::of_parts([&self.processor, &self.host.subject.environment.version]);
        let measure = || Ok(Machine { processor: self.processor.clone(), loop_ns: worker.speed()?.round().max(1.0) });
        self.suite.remember("machine", &key, measure)
    }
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
