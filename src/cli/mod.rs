//! The command line: one file a command. Only this layer prints.

mod ask;
mod build;
mod cache;
mod compare;
mod decide;
mod doctor;
mod dry_run;
mod eval;
mod export;
mod import;
mod interrupt;
mod judge;
mod log;
#[cfg(test)]
mod manual;
mod measure;
mod measure_against;
mod merge;
mod output;
mod plan;
mod progress;
mod query;
mod report;
mod score;
mod trajectories;

use anyhow::Result;

pub use progress::say;

/// Measures how well language models predict what Python or Go code does when it runs
#[derive(clap::Parser)]
#[command(version, max_term_width = 110)]
pub struct Command {
    /// Show the log as it is written: each step and each program that is run, with its duration
    #[arg(short, long, global = true, help_heading = "Logging")]
    verbose: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Build, ask, score and report in one go
    Eval(Box<eval::Args>),
    /// Run the tests of a project or a dataset, and store the questions that they give
    Build(build::Args),
    /// Ask models a suite's questions
    Ask(ask::Args),
    /// Store answers that were made elsewhere, or the instances that a model resolved
    Import(import::Args),
    /// Score a suite's answers
    Score(score::Args),
    /// Set two models side by side on the items that both answered
    Compare(Box<compare::Args>),
    /// Read responses from stdin, and write a reward for each at once
    Judge(judge::Args),
    /// Write a suite's report.html
    Report(report::Args),
    /// Write a suite's items to stdout, or training data that is made from them
    Export(export::Args),
    /// Put the shards of a build, or other suites, together
    Merge(merge::Args),
    /// Show the labels of tests, with no model involved
    Measure(measure::Args),
    /// Answer one question about what happens inside a test's run, with no model involved
    Query(query::Args),
    /// Find the steps in which agents simulate the execution of code
    Trajectories(trajectories::Args),
    /// Show which interpreters, tools, isolation and Docker engine are found
    Doctor(doctor::Args),
    /// Show the cache's use of the disk, or free it
    Cache(cache::Args),
}

impl Command {
    pub fn run(self) -> Result<()> {
        log::start(self.verbose);
        self.action.run().inspect_err(|error| tracing::error!("{error:#}"))
    }
}

impl Action {
    fn run(self) -> Result<()> {
        match self {
            Self::Eval(args) => eval::run(*args),
            Self::Build(args) => build::run(args),
            Self::Ask(args) => ask::run(args),
            Self::Import(args) => import::run(args),
            Self::Score(args) => score::run(args),
            Self::Compare(args) => compare::run(*args),
            Self::Judge(args) => judge::run(args),
            Self::Report(args) => report::run(args),
            Self::Export(args) => export::run(args),
            Self::Merge(args) => merge::run(args),
            Self::Measure(args) => measure::run(args),
            Self::Query(args) => query::run(args),
            Self::Trajectories(args) => trajectories::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Cache(args) => cache::run(args),
        }
    }
}
