//! What a language has to supply. The methods that have a body are those which a language may do without.

use std::any::Any;
use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Debug;
use std::path::Path;

use anyhow::Result;
use regex::Regex;
use serde::Serialize;

use super::estimate::{Estimate, ShownFile};
use super::listing::LineRange;
use super::mutation::Mutation;
use super::origins::{Methods, Origins, Shown};
use super::outline::Outline;
use super::slice::SliceFile;
use crate::digest::{Digest, Key};
use crate::error::usage;
use crate::event::Notify;
use crate::record::{Entry, Lab, Place, Workload};
use crate::source::listing::Listing;
use crate::source::{self, Checkout, Image, Subject, Tree};
use crate::worker::process::Process;
use crate::worker::{self, Host, Pacing, Worker, World};

pub trait Language: Debug + Sync {
    fn facts(&self) -> &'static LanguageFacts;

    // Projects

    /// Whether this folder is the root of a project.
    fn marks(&self, root: &Path) -> bool;

    /// Whether the form of a source, or an option, says that this is its language.
    fn is_implied(&self, _source: &str, _options: &source::Options) -> bool {
        false
    }

    /// Copies the files into the cache, and fetches all that their tests need.
    fn prepare(&self, checkout: Checkout) -> Result<Subject>;

    /// Whether a file is the project's own code, which rankings name.
    fn is_source(&self, path: &str, project: &Listing) -> bool;

    /// The files in stale copies of the project's code. No patch or mutation reaches a copy, so comparing the two would
    /// tell a model what was changed.
    fn copies<'a>(&self, _project: &'a Listing, _import_roots: &[String]) -> BTreeSet<&'a str> {
        BTreeSet::new()
    }

    /// Whether a file of this name may hold the fixtures and helpers of other files' tests.
    fn is_test_support(&self, name: &str) -> bool;

    /// Whether a build compiles this file of another language into the project.
    fn is_compiled_in(&self, path: &str) -> bool;

    /// The licence that the project's metadata declares.
    fn license(&self, _tree: &Tree) -> Option<String> {
        None
    }

    // Tests and workloads

    /// The next step for a user whose tests failed with these messages, of which the commonest comes first.
    fn advice(&self, failures: &[&str]) -> String;

    /// The id, or the start of the ids, that a selector stands for if it is no path.
    fn resolve_name(&self, lab: &Lab, selector: &str) -> Result<Option<String>>;

    fn names_benchmark(&self, _selector: &str) -> bool {
        false
    }

    /// The workloads that need neither a model nor the user, best first.
    fn workloads(
        &self,
        lab: &Lab,
        worker: &mut Worker,
        search: WorkloadSearch,
        notify: Notify,
    ) -> Result<Vec<Workload>>;

    // Source text. None of these needs the language to be installed, since a suite may be scored anywhere.

    /// The text of a file, with `\n` for its line ends.
    fn decode(&self, bytes: &[u8]) -> Result<String>;

    /// What the names of a file's methods start with.
    fn module(&self, path: &str, text: &str, tree: &Tree) -> String;

    fn outline(&self, path: &str, text: &str) -> Result<Outline>;

    /// Without comments. Every line keeps its number.
    fn without_prose(&self, text: &str, outline: &Outline) -> Result<String>;

    /// For each function, by its name in a test's id, a digest that equal code shares however it is laid out.
    fn likenesses(&self, text: &str) -> HashMap<String, Digest>;

    /// Patterns that together find most of the names which a text defines. The first group of each holds one or more.
    fn definitions(&self) -> Vec<&'static Regex>;

    /// The mutations of the statements that start on these lines, in source order.
    fn mutations(&self, source: &[u8], lines: &BTreeSet<u32>) -> Result<Vec<Mutation>>;

    /// The source with one line changed, and every other byte as it was.
    fn mutate(&self, source: &[u8], mutation: &Mutation) -> Result<Vec<u8>>;

    /// Adds what these places depend on in one state of the code. With an entry, also what its script or its file's import does.
    fn add_origins(&self, found: &mut Origins, side: &Shown, places: &[&Place], entry: Option<Entry>) -> Result<()>;

    /// For a data file that these lines, innermost first, read before a test: the places that its prompt has to show
    /// besides `code`. None if the file does not matter to it.
    fn early_readers(
        &self,
        side: &Shown,
        test: &str,
        code: &Methods,
        stack: &[(String, u32)],
    ) -> Result<Option<Vec<Place>>>;

    /// Takes out of `shown` the insides of tables that no shown code names, in the files that have a module here.
    fn cut_tables(
        &self,
        _: &[SliceFile],
        _modules: &[Option<&str>],
        _script: &str,
        _shown: &mut [Vec<Vec<LineRange>>],
    ) {
    }

    /// A method's name in an answer, without what the language's own tools add to it.
    fn plain_method<'a>(&self, name: &'a str) -> Cow<'a, str> {
        name.into()
    }

    /// For `baseline/static`: the costs of a test, or of one iteration of a benchmark. Its file is the last.
    fn estimate(&self, files: &[ShownFile], test: &str) -> Estimate;
}

pub struct LanguageFacts {
    /// The value of `--language`, the name of its slice, and the variable that holds its version in a template.
    pub name: &'static str,
    pub title: &'static str,
    /// With its dot.
    pub extension: &'static str,
    pub example_test: &'static str,
    /// The tasks that work on it, if not all do.
    pub tasks: Option<&'static [&'static str]>,
    /// The options that do not, as a user writes them, each with what to do instead.
    pub lacks: &'static [(&'static str, &'static str)],
    /// Whether lines are also timed while they are traced, or while their memory is counted. If not, only the sampler
    /// times them, in runs of its own.
    pub times_under_any_instrument: bool,
    /// What `peak_bytes` is the rise of, as the start of a sentence.
    pub peak_of: &'static str,
    /// The `exception_type` of the outcome `failed`, and some of the outcome `error`.
    pub failed_check: &'static str,
    pub common_errors: &'static [&'static str],
    pub templates: Templates,
}

/// The prompts for `resources` and for `change`.
pub struct Templates {
    pub test: &'static str,
    pub workload: &'static str,
    pub ratios: &'static str,
    pub breaks: &'static str,
}

impl LanguageFacts {
    pub fn require_task(&self, task: &str) -> Result<()> {
        let Some(known) = self.tasks.filter(|known| !known.contains(&task)) else { return Ok(()) };
        let message = format!("the {task} task does not work on {}, which this source is in", self.title);
        Err(usage(message, format!("The tasks for {} are {}.", self.title, known.join(" and "))))
    }

    /// Refuses an option that is among `lacks`.
    pub fn require(&self, option: &str) -> Result<()> {
        match self.lacks.iter().find(|(lacking, _)| *lacking == option) {
            Some((_, hint)) => Err(usage(format!("{option} does not work on {}", self.title), *hint)),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct WorkloadSearch<'a> {
    /// As `--test` takes them. None stands for the whole project.
    pub selectors: &'a [String],
    /// The number of items that are to be made of the workloads.
    pub wanted: usize,
    pub seed: u64,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Purpose {
    /// Each is measured in full, so they should differ in their sizes and in their hottest code.
    Profile,
    /// Each is run many times on two sides, so it should be short.
    Compare,
}

/// The interpreter or compiler of a subject, with the packages that it has.
pub trait Toolchain: Any + Debug + Send + Sync {
    /// As a prompt states it.
    fn version(&self) -> &str;

    /// Follows from the version and from the packages.
    fn digest(&self) -> &Digest;

    /// The image that it is in, if it is not on this machine.
    fn image(&self) -> Option<&Image> {
        None
    }

    fn test_runner(&self, tree: &Tree, options: &worker::Options) -> Result<Box<dyn TestRunner>>;
}

/// Starts the processes that list and run one subject's tests. They speak the protocol of `worker`.
pub trait TestRunner: Send + Sync {
    fn name(&self) -> &'static str;

    /// As a prompt names it.
    fn description(&self) -> &'static str;

    /// The next step for a user in whose project it finds no test.
    fn advice(&self) -> &'static str;

    /// Adds whatever of its own can change what a run does.
    fn add_to(&self, key: Key) -> Key;

    fn pacing(&self) -> Pacing;

    /// The most seconds for compiling a test, which no timeout counts.
    fn build_allowance(&self) -> f64 {
        0.0
    }

    fn start(&self, host: &Host, world: World) -> Result<Box<dyn Process>>;
}
