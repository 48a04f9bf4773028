//! What a task can be built from, and the options that belong to it alone.

use std::ffi::OsString;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use serde::Serialize;

use super::{Request, Summary, TASKS, Task};
use crate::error::usage;
use crate::event::Notify;
use crate::source::dataset::Filter;
use crate::suite::Suite;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceKind {
    /// One state of a project's code.
    Project,
    /// Two states of it. A task that accepts them also asks about commits that change no test.
    Pair,
    /// Bugs that come with their fixes: a dataset's instances or a repository's commits.
    Fixes,
    /// A file of single programs.
    Programs,
}

/// What `foretrace build` accepts for a task. Everything else is refused before the task is called.
pub struct Accepts {
    pub sources: &'static [SourceKind],
    /// The sources for which it is built when the user names no task.
    pub default_for: &'static [SourceKind],
    /// The values of `--kind`.
    pub kinds: fn() -> Vec<String>,
    /// Adds its flags: `augment_args` of a struct that derives `clap::Args`. Tasks may share a flag.
    pub options: fn(Command) -> Command,
    /// The `--kind` that those flags need, if they do not apply to all of its kinds.
    pub kind_of_options: Option<&'static str>,
    /// Whether `--perturb` gives its items twins.
    pub twins: bool,
    pub published: Option<Published>,
}

/// A benchmark whose questions come with their answers, so that nothing has to run.
pub struct Published {
    pub name: &'static str,
    pub is_checkout: fn(&str) -> bool,
    pub build: fn(&str, &Filter, &Suite, &Request, Notify) -> Result<Summary>,
}

impl Accepts {
    /// These sources, and no options.
    pub const fn sources(sources: &'static [SourceKind]) -> Self {
        Self {
            sources,
            default_for: &[],
            kinds: Vec::new,
            options: |command| command,
            kind_of_options: None,
            twins: false,
            published: None,
        }
    }
}

impl Task {
    fn flags(&self) -> Vec<Arg> {
        (self.accepts.options)(Command::new("")).get_arguments().cloned().collect()
    }

    pub fn has_flag(&self, long: &str) -> bool {
        self.flags().iter().any(|flag| flag.get_long() == Some(long))
    }
}

/// The tasks' own flags that were given, each by its name without dashes and with its value, if it takes one.
#[derive(Debug, Clone, Default, Serialize)]
pub struct TaskOptions(pub Vec<(String, Option<OsString>)>);

impl TaskOptions {
    /// Gives a task its own options, with their defaults.
    pub fn parse<T: Args>(&self) -> Result<T> {
        let command = T::augment_args(Command::new("").no_binary_name(true));
        let own = self.0.iter().filter(|(long, _)| command.get_arguments().any(|flag| flag.get_long() == Some(long)));
        let words = Vec::from_iter(own.map(|(long, value)| match value {
            Some(value) => OsString::from_iter([format!("--{long}=").as_ref(), value.as_os_str()]),
            None => format!("--{long}").into(),
        }));
        let parsed = command.try_get_matches_from(words).and_then(|matches| T::from_arg_matches(&matches));
        parsed.map_err(|error| usage(error.to_string(), "`foretrace build --help` lists the options."))
    }
}

fn all_flags() -> Vec<Arg> {
    let mut all = Vec::<Arg>::new();
    for flag in TASKS.iter().flat_map(Task::flags) {
        if !all.iter().any(|known| known.get_id() == flag.get_id()) {
            all.push(flag);
        }
    }
    all
}

impl Args for TaskOptions {
    fn augment_args(command: Command) -> Command {
        command
            .args(all_flags().into_iter().map(|flag| flag.help_heading("Options of single tasks").display_order(None)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for TaskOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for flag in all_flags() {
            let (id, long) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
            if matches.value_source(id) == Some(ValueSource::CommandLine) {
                let values = matches.get_raw(id).into_iter().flatten();
                let takes_values = flag.get_action().takes_values();
                given.extend(values.map(|value| (long.to_owned(), takes_values.then(|| value.to_owned()))));
            }
        }
        Ok(Self(given))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}
