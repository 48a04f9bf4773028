//! The options of every command that runs a project's tests.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::error::usage;
use crate::event::{Event, Notify};
use crate::runner::Runner;
use crate::subject;
use crate::worker::{self, Host};

#[derive(clap::Args)]
#[command(next_help_heading = "Running the tests")]
#[group(id = "project")]
pub struct Options {
    /// A folder, a git URL with an optional @rev, or pypi:NAME==VERSION
    #[arg(help_heading = None)]
    pub source: String,
    /// Use this interpreter's environment as it is, instead of building one
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// A shell command that finishes the built environment
    #[arg(long, value_name = "COMMAND", conflicts_with = "python")]
    setup: Option<String>,
    /// Never show or name the files that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// The test runner [default: pytest if the environment has it]
    #[arg(long)]
    runner: Option<Runner>,
    /// One more argument for pytest
    #[arg(long = "runner-arg", value_name = "ARG", allow_hyphen_values = true)]
    runner_args: Vec<String>,
    /// The longest that one run of a test may take, with its fixtures
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, value_parser = seconds)]
    timeout: f64,
    /// Give the tests one of your variables, or set one with NAME=VALUE
    #[arg(long = "env", value_name = "NAME")]
    variables: Vec<String>,
    /// Let the tests read a file or folder
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Let the tests reach a port of 127.0.0.1; they then run one at a time
    #[arg(long = "allow-port", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    ports: Vec<u16>,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| *seconds > 0.0 && *seconds <= 86_400.0)
        .ok_or("give more than 0 and at most 86400")
}

impl Options {
    /// Gets the source ready, and does `work` with the place where its tests run.
    pub fn with_host<T>(&self, notify: Notify, work: impl FnOnce(&Host) -> Result<T>) -> Result<T> {
        let options = worker::Options {
            runner: self.runner,
            runner_args: self.runner_args.clone(),
            variables: self.variables.iter().map(|text| variable(text)).collect::<Result<_>>()?,
            read: self.read.iter().map(readable).collect::<Result<_>>()?,
            ports: self.ports.clone(),
            timeout: self.timeout,
        };
        let wanted =
            subject::Options { python: self.python.clone(), setup: self.setup.clone(), exclude: self.exclude.clone() };
        let subject = subject::prepare(&self.source, &wanted, notify)?;
        let host = Host::new(&subject, &options)?;
        host.sandbox.missing().into_iter().for_each(|gap| notify(Event::Warning(gap)));
        work(&host)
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
