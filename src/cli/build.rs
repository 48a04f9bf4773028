//! `foretrace build`

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use super::{progress, project, say};
use crate::error::failure;
use crate::event::Event;
use crate::record::{Lab, MISSING_PIECES};
use crate::suite::Suite;
use crate::task::{self, Request, Summary, TASKS};

#[derive(clap::Args)]
pub struct Args {
    /// The suite's folder. Building into it again reuses all that it holds
    #[arg(long, value_name = "SUITE")]
    out: PathBuf,
    #[command(flatten)]
    options: Options,
}

/// What to build, and from what.
#[derive(clap::Args)]
#[group(id = "building")]
pub struct Options {
    /// The family of items to build
    #[arg(long = "task", value_name = "TASK", default_value = task::resources::TASK.name)]
    #[arg(value_parser = PossibleValuesParser::new(TASKS.iter().map(|task| task.name)))]
    tasks: Vec<String>,
    /// Use only this test, or this file, class or folder of tests. May be repeated
    #[arg(long = "test", value_name = "SELECTOR")]
    tests: Vec<String>,
    /// The most items to build [default: as many as the tests give]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Decides the tests, the mutants and the order of files
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The most characters of source code in a prompt
    #[arg(long, value_name = "N", default_value_t = 500_000)]
    context_chars: usize,
    /// Tests to run at once [default: half the processors, so that they do not disturb each other's timing]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    #[command(flatten)]
    project: project::Options,
}

pub fn run(Args { out, options }: Args) -> Result<()> {
    build(&options, Some(&out)).map(drop)
}

/// Builds into `out`, or else into a folder that is named after the source.
pub fn build(options: &Options, out: Option<&Path>) -> Result<Suite> {
    let mut tasks = options.tasks.clone();
    tasks.dedup();
    let (suite, summaries) = progress::show(|notify| {
        options.project.with_host(notify, |host| {
            let processors = std::thread::available_parallelism().map_or(1, usize::from);
            let jobs = options.jobs.map_or((processors / 2).max(1), usize::from);
            let request = Request {
                selectors: options.tests.clone(),
                limit: options.limit.map(usize::from),
                seed: options.seed,
                context_chars: options.context_chars,
                jobs: if host.options.ports.is_empty() { jobs } else { 1 },
            };
            if request.jobs > processors {
                notify(Event::Warning(format!("--jobs {jobs} on {processors} processors will spoil the timings")));
            }
            let suite = Suite::create(out.unwrap_or(Path::new(&format!("{}.suite", host.subject.name))))?;
            let lab = Lab::new(host, &suite);
            let build = |name: &String| (task::named(name)?.build)(&lab, &request, notify);
            let summaries = tasks.iter().map(build).collect::<Result<Vec<_>>>()?;
            drop(lab);
            Ok((suite, summaries))
        })
    })?;
    for (task, summary) in tasks.iter().zip(&summaries) {
        say(format_args!("Built {} {task} items in {}", summary.items, suite.folder().display()));
        say_exclusions(summary);
    }
    if summaries.iter().any(|summary| summary.items == 0) {
        return Err(failure(format!("no test of {} gave an item", options.project.source), MISSING_PIECES));
    }
    Ok(suite)
}

fn say_exclusions(summary: &Summary) {
    let mut reasons: Vec<_> = summary.excluded.values().collect();
    reasons.sort_by_key(|(count, _)| Reverse(*count));
    for (count, example) in reasons {
        let detail: String = example.detail.lines().next().unwrap_or_default().chars().take(160).collect();
        let detail = if detail.is_empty() { detail } else { format!(" ({detail})") };
        let which = if *count > 1 { "for instance " } else { "" };
        say(format_args!("  excluded {count}: {}\n    {which}{}{detail}", example.reason, example.name));
    }
}
