//! `foretrace compare --until-decided`

use anyhow::{Context, Result};

use super::compare::Format;
use super::{ask, log, output, progress};
use foretrace_core::error::{failure, usage};
use foretrace_core::pipeline::deciding::{Contest, Decided, decide};
use foretrace_core::report::{decision, sheets};
use foretrace_core::score::{ScoredTask, Scores};
use foretrace_core::suite::Suite;

/// `metrics` are among those of the `tasks`.
pub fn contest<'a>(
    names: [&'a str; 2],
    tasks: impl Iterator<Item = &'a ScoredTask>,
    metrics: &[String],
    margin: f64,
) -> Result<Contest<'a>> {
    let has_metric = |task: &&ScoredTask| metrics.iter().all(|name| task.metrics.iter().any(|it| it.name == *name));
    let tasks = Vec::from_iter(tasks.filter(has_metric));
    let ([task], [] | [_]) = (&tasks[..], metrics) else {
        return Err(usage("--until-decided compares one metric of one task", "Choose them with --task and --metric."));
    };
    let name = metrics.first().unwrap_or(&task.main_metric);
    let metric = task.metrics.iter().find(|metric| metric.name == *name).context("the task lacks its main metric")?;
    Ok(Contest { names, task: &task.name, metric, margin })
}

pub fn run(
    scored @ (suite, _): (&Suite, &Scores),
    contest: Contest,
    manner: &ask::Manner,
    format: Format,
    fail_on_regression: bool,
) -> Result<()> {
    // Nothing is paid for a verdict on a part of the items that was never meant to stand alone.
    suite.require_finished()?;
    log::keep_in(suite.folder());
    let mut decided = progress::show(|notify| decide(scored, contest, &manner.for_library(), notify))?;
    let paragraphs = decision::paragraphs(&decided);
    match format {
        Format::Table => output::text(paragraphs.join("\n"))?,
        Format::Markdown => output::text(sheets::escaped(&paragraphs.join(" ")))?,
        Format::Json => output::json(&decided)?,
    }
    match (decided.stop.take(), decided.decision) {
        (Some(error), _) => Err(error),
        (_, Decided::Worse) if fail_on_regression => Err(failure(
            format!("{} is worse than {} in {} {}", decided.b, decided.a, decided.task, decided.metric),
            "The items that it gets wrong can be listed in the page of `foretrace report`.",
        )),
        (_, Decided::Open) if fail_on_regression => Err(failure(
            "the items ran out before there was a verdict",
            "Build with a higher --limit, or widen --margin.",
        )),
        _ => Ok(()),
    }
}
