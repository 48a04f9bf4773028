//! `foretrace build`

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{log, merge, plan, progress, say};
use foretrace_core::error::failure;
use foretrace_core::pipeline::corpus::{BuildOrder, Corpus};
use foretrace_core::pipeline::slurm::SlurmConfig;
use foretrace_core::pipeline::{self, BuildConfig, Pipeline, TimeBudget, refuse};
use foretrace_core::report::{self, words::counted};
use foretrace_core::suite::Suite;
use foretrace_core::task::{Shard, Summary};

#[derive(clap::Args)]
pub struct Args {
    /// The suite's folder. Building into it again reuses all that it holds
    #[arg(long, value_name = "SUITE", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// Check a dataset and print what would run, without running anything
    #[arg(long)]
    dry_run: bool,
    /// Write the plan of --dry-run as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
    #[command(flatten)]
    order: BuildOrder,
    /// Build only this part, from 1/N to N/N. `foretrace merge` puts the parts together and applies the limit
    #[arg(long, value_name = "I/N", conflicts_with_all = ["dry_run", "slurm"], help_heading = "Scaling out")]
    shard: Option<Shard>,
    /// With --shard and --limit, go on to this candidate at least. `merge` says when that is needed
    #[arg(long, value_name = "N", requires = "shard", help_heading = "Scaling out")]
    shard_reach: Option<usize>,
    #[command(flatten, next_help_heading = "Scaling out")]
    cluster: SlurmConfig,
}

pub fn run(Args { out, dry_run, json, order, shard, shard_reach, cluster }: Args) -> Result<()> {
    let corpus = order.corpus()?;
    let is_divided = shard.is_some() || cluster.is_wanted();
    refuse(
        [("--time-budget", order.time_budget().is_some() && is_divided && corpus.is_none())],
        "cannot stop the shards of one source",
    )?;
    refuse(
        [("--dry-run", dry_run), ("--shard-reach", shard_reach.is_some())]
            .map(|(flag, is_given)| (flag, is_given && corpus.is_some())),
        "is for one source, and not for --sources",
    )?;
    let configure = || progress::show(|notify| order.given.complete(notify));
    let Some(out) = out.filter(|_| !dry_run) else { return print_plan(&configure()?, json) };
    if let Some((shard, folder)) = cluster.task(&out) {
        // A node's other processors may be another job's.
        return build_on(&order, Some(&folder), Some(shard), Some(1)).map(drop);
    }
    if cluster.is_wanted() {
        let arguments = Vec::from_iter(std::env::args_os().skip(1).skip_while(|word| word != "build").skip(1));
        let config = corpus.is_none().then(configure).transpose()?;
        let jobs = corpus.and_then(|corpus| corpus.jobs).or(config.as_ref().and_then(|config| config.jobs));
        return merge::announce(progress::show(|notify| {
            // Wrong usage shows at once, and the nodes find the source and its environment in the cache.
            config.iter().try_for_each(|config| Pipeline::open(config, notify).map(drop))?;
            cluster.run(&out, &arguments, jobs.unwrap_or(1), notify)
        })?);
    }
    build(&order, Some(&out), shard.map(|shard| Shard { reach: shard_reach.unwrap_or(0), ..shard })).map(drop)
}

fn print_plan(config: &BuildConfig, json: bool) -> Result<()> {
    let (dataset, recipes) = progress::show(|notify| pipeline::dry_run(&config.source, notify))?;
    if config.limit.is_some() || config.preset.is_some() || !config.tests.is_empty() {
        say(
            "warning: --limit, --preset and --test choose while tests run, so the plan lists all that they choose from",
        );
    }
    plan::print(&dataset, recipes.as_ref(), json)
}

/// Builds into `out`, or else into a folder that is named after the source.
pub fn build(order: &BuildOrder, out: Option<&Path>, shard: Option<Shard>) -> Result<Suite> {
    build_on(order, out, shard, None)
}

/// `jobs` counts where the user gives none.
fn build_on(order: &BuildOrder, out: Option<&Path>, shard: Option<Shard>, jobs: Option<u16>) -> Result<Suite> {
    let time = order.time_budget();
    if let Some(mut corpus) = order.corpus()? {
        corpus.jobs = corpus.jobs.or(jobs);
        return build_corpus(&corpus, out, shard, time);
    }
    let pipeline = progress::show(|notify| {
        let config = order.given.complete(notify)?;
        Pipeline::open(&BuildConfig { jobs: config.jobs.or(jobs), ..config }, notify)
    });
    let pipeline = pipeline.inspect_err(log::keep_without_suite)?;
    let suite = Suite::create(out.unwrap_or(&pipeline.default_folder()))?;
    log::keep_in(suite.folder());
    let summaries = progress::show(|notify| match time {
        Some(time) => pipeline.build_within(&suite, time, notify),
        None => pipeline.build(&suite, shard.clone(), notify),
    })?;
    for (task, summary) in &summaries {
        say(format_args!("Built {} in {}", counted(summary.items, &format!("{task} item")), suite.folder().display()));
        say_exclusions(summary);
    }
    // The other shards may have all the items.
    if shard.is_none() {
        pipeline.require_items(&summaries)?;
    }
    Ok(suite)
}

fn build_corpus(corpus: &Corpus, out: Option<&Path>, shard: Option<Shard>, time: Option<TimeBudget>) -> Result<Suite> {
    let suite = Suite::create(out.unwrap_or(&corpus.default_folder()))?;
    log::keep_in(suite.folder());
    let rows = progress::show(|notify| corpus.build(&suite, shard.clone(), time, notify))?;
    say(format_args!("\n{}", report::sources::text(&rows)));
    if shard.is_none() && rows.iter().all(|row| row.items == 0) {
        return Err(failure(
            "no source gave an item",
            "Mend the causes above, or raise --time-budget where time ran out, and repeat the command.",
        ));
    }
    Ok(suite)
}

pub fn say_exclusions(summary: &Summary) {
    if summary.twins > 0 {
        say(format_args!("  and {} twins of them", summary.twins));
    }
    let mut reasons: Vec<_> = summary.excluded.values().collect();
    reasons.sort_by_key(|(count, _)| Reverse(*count));
    for (count, example) in reasons {
        let detail: String =
            example.detail.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(240).collect();
        let detail = if detail.is_empty() { detail } else { format!(" ({detail})") };
        let which = if *count > 1 { "for instance " } else { "" };
        say(format_args!("  excluded {count}: {}\n    {which}{}{detail}", example.reason, example.name));
    }
}
