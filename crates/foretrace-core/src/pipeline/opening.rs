//! Names a source, says how its tests run, and opens it.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use super::{BugConfig, refuse};
use crate::error::usage;
use crate::event::Notify;
use crate::language::python::environment::bare;
use crate::language::python::runner::Runner;
use crate::language::{self, LANGUAGES, Language};
use crate::record::{Fixes, Lab};
use crate::source::dataset::{self, programs::Programs};
use crate::source::{self, Subject};
use crate::suite::Suite;
use crate::task::{Material, OpenPrograms};
use crate::worker::{self, Host, programs::ProgramPool};

#[derive(clap::Args)]
#[command(next_help_heading = "Running the tests")]
#[group(id = "project")]
pub struct SourceConfig {
    /// A folder, a git URL with an optional @rev, pypi:NAME==VERSION, a file of SWE-bench instances, hf:ORG/NAME, a checkout of SWE-Flux or CodeMind, or a file of programs
    #[arg(help_heading = None)]
    pub source: String,
    /// Compare the source, as the first side, with this one: another source, or a revision of the same repository
    #[arg(long, value_name = "OTHER", conflicts_with_all = ["bugs", "since"], help_heading = None)]
    pub against: Option<String>,
    /// The language to ask about, in a repository that has several [default: the one that it has]
    #[arg(long, value_name = "NAME", help_heading = None)]
    #[arg(value_parser = PossibleValuesParser::new(LANGUAGES.map(|language| language.facts().name)))]
    pub language: Option<String>,
    /// Use this interpreter's environment as it is, instead of building one
    #[arg(long, value_name = "PATH")]
    pub python: Option<PathBuf>,
    /// A shell command that finishes the built environment
    #[arg(long, value_name = "COMMAND", conflicts_with = "python")]
    pub setup: Option<String>,
    /// Never show or name the files that match
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// The test runner [default: an instance's or a Django project's own; else pytest if the environment has it]
    #[arg(long)]
    pub runner: Option<Runner>,
    /// One more argument for pytest
    #[arg(long = "runner-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub runner_args: Vec<String>,
    /// The longest that one run of a test may take, with its fixtures
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, value_parser = seconds)]
    pub timeout: f64,
    /// Give the tests one of your variables, or set one with NAME=VALUE
    #[arg(long = "env", value_name = "NAME")]
    pub variables: Vec<String>,
    /// Let the tests read a file or folder
    #[arg(long, value_name = "PATH")]
    pub read: Vec<PathBuf>,
    /// Let the tests reach a port of 127.0.0.1; they then run one at a time
    #[arg(long = "allow-port", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub ports: Vec<u16>,
    #[command(flatten)]
    pub bugs: BugConfig,
}

/// A source that is ready to run.
pub enum OpenSource {
    Project(Box<Subject>, worker::Options),
    Pair(Box<[Subject; 2]>, worker::Options),
    Fixes(Box<Fixes>),
    Programs(Box<OpenPrograms>),
}

impl OpenSource {
    /// Short, and safe as a folder's name.
    pub fn name(&self) -> &str {
        match self {
            Self::Project(subject, _) => &subject.name,
            Self::Pair(subjects, _) => &subjects[0].name,
            Self::Fixes(fixes) => &fixes.dataset.name,
            Self::Programs(opened) => &opened.programs.name,
        }
    }

    pub fn with_material<T>(&self, suite: &Suite, work: impl FnOnce(Material) -> Result<T>) -> Result<T> {
        match self {
            Self::Project(subject, options) => work(Material::Project(&Lab::new(&Host::new(subject, options)?, suite))),
            Self::Pair(subjects, options) => {
                let hosts = [Host::new(&subjects[0], options)?, Host::new(&subjects[1], options)?];
                work(Material::Pair(hosts.each_ref().map(|host| Lab::new(host, suite)).each_ref()))
            }
            Self::Fixes(fixes) => work(Material::Fixes(fixes, suite)),
            Self::Programs(opened) => work(Material::Programs(opened, suite)),
        }
    }
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| *seconds > 0.0 && *seconds <= 86_400.0)
        .ok_or("give more than 0 and at most 86400")
}

impl SourceConfig {
    /// Whether the source's bugs come with their fixes.
    pub fn has_fixes(&self) -> bool {
        dataset::is_dataset(&self.source) || self.bugs.uses_history()
    }

    /// Each flag that only a project's tests have a use for, and whether it was given.
    fn for_tests_only(&self) -> [(&str, bool); 7] {
        [
            ("--setup", self.setup.is_some()),
            ("--exclude", !self.exclude.is_empty()),
            ("--runner", self.runner.is_some()),
            ("--runner-arg", !self.runner_args.is_empty()),
            ("--env", !self.variables.is_empty()),
            ("--read", !self.read.is_empty()),
            ("--allow-port", !self.ports.is_empty()),
        ]
    }

    pub fn open(&self, notify: Notify) -> Result<OpenSource> {
        let programs = self.read_programs(notify)?;
        let language = self.language(programs.is_some(), notify)?;
        self.open_with(programs, language, false, notify)
    }

    fn wanted(&self, language: Option<&'static dyn Language>) -> source::Options {
        source::Options {
            language,
            python: self.python.clone(),
            setup: self.setup.clone(),
            exclude: self.exclude.clone(),
            is_undated: self.against.is_some(),
            // One that is wrong has been refused already.
            test_variables: self.variables.iter().filter_map(|text| variable(text).ok()).collect(),
        }
    }

    /// The source's language, once it is known to have a use for each of these flags.
    pub(super) fn language(&self, has_programs: bool, notify: Notify) -> Result<&'static dyn Language> {
        if has_programs || dataset::is_dataset(&self.source) {
            let is_other = self.language.as_ref().is_some_and(|name| name != language::USUAL.facts().name);
            return refuse([("--language", is_other)], "is for a project, and this is a dataset")
                .map(|()| language::USUAL);
        }
        let named = LANGUAGES.into_iter().find(|language| Some(language.facts().name) == self.language.as_deref());
        let marked = || source::read_files(&self.source, notify, language::marked_in);
        let language = language::choose(&self.source, &self.wanted(named), marked)?;
        let given = [
            ("--python", self.python.is_some()),
            ("--setup", self.setup.is_some()),
            ("--runner", self.runner.is_some()),
            ("--runner-arg", !self.runner_args.is_empty()),
            ("--bugs history", self.bugs.uses_history()),
            ("--since", self.bugs.since.is_some()),
        ];
        given.iter().filter(|(_, is_given)| *is_given).try_for_each(|(flag, _)| language.facts().require(flag))?;
        Ok(language)
    }

    /// `None` if the source is of another kind.
    pub(super) fn read_programs(&self, notify: Notify) -> Result<Option<Programs>> {
        dataset::programs::load(&self.source, &self.bugs.instances, notify)
    }

    /// With `all_commits`, a project stands for every commit that changes its source.
    pub(super) fn open_with(
        &self,
        programs: Option<Programs>,
        language: &'static dyn Language,
        all_commits: bool,
        notify: Notify,
    ) -> Result<OpenSource> {
        let is_misplaced = self.against.is_some() && (programs.is_some() || dataset::is_dataset(&self.source));
        refuse([("--against", is_misplaced)], "compares two states of a project, and this source is no project")?;
        if let Some(programs) = programs {
            refuse(self.for_tests_only(), "does not apply to single programs")?;
            refuse(self.bugs.for_bugs_only(), "does not apply to single programs")?;
            let place = ProgramPool::new(bare::open(self.python.as_deref())?)?;
            return Ok(OpenSource::Programs(Box::new(OpenPrograms { programs, place, timeout: self.timeout })));
        }
        let options = worker::Options {
            runner: self.runner,
            runner_args: self.runner_args.clone(),
            variables: self.variables.iter().map(|text| variable(text)).collect::<Result<_>>()?,
            read: self.read.iter().map(readable).collect::<Result<_>>()?,
            ports: self.ports.clone(),
            timeout: self.timeout,
        };
        let wanted = self.wanted(Some(language));
        let other = self.against.as_ref().map(|other| source::revision::beside(&self.source, other)).transpose()?;
        let prepare = |source: &str| source::prepare(source, &wanted, notify);
        Ok(match (self.bugs.open(&self.source, (&wanted, &options), all_commits, notify)?, other) {
            (Some(fixes), _) => OpenSource::Fixes(Box::new(fixes)),
            (None, Some(other)) => OpenSource::Pair(Box::new([prepare(&self.source)?, prepare(&other)?]), options),
            (None, None) => OpenSource::Project(Box::new(prepare(&self.source)?), options),
        })
    }
}

fn variable(text: &str) -> Result<(OsString, OsString)> {
    let found = match text.split_once('=') {
        Some((name, value)) => (!name.is_empty()).then(|| (name.into(), value.into())),
        None => std::env::var_os(text).map(|value| (text.into(), value)),
    };
    found
        .ok_or_else(|| usage(format!("--env names `{text}`, which is not set"), "Export it, or pass --env NAME=VALUE."))
}

fn readable(path: &PathBuf) -> Result<PathBuf> {
    std::fs::metadata(path).and_then(|_| std::path::absolute(path)).map_err(|error| {
        usage(format!("--read names {}: {error}", path.display()), "Name a file or folder that exists.")
    })
}
