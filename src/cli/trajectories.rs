//! `foretrace trajectories`

use std::path::PathBuf;

use anyhow::Result;

use super::progress::say;
use super::{ask, output};
use foretrace_core::error::usage;
use foretrace_core::report;
use foretrace_core::source::dataset::HarnessReport;
use foretrace_core::source::dataset::trajectories::{self, Trajectory};
use foretrace_core::suite::Suite;
use foretrace_core::trajectory::{TrajectoryStudy, labelling, passages};

#[derive(clap::Args)]
pub struct Args {
    /// SWE-agent's .traj files, or logs of chat messages as JSON or JSON Lines
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A SWE-bench harness report that says which instances were resolved. May be repeated
    #[arg(long, value_name = "FILE")]
    resolved: Vec<PathBuf>,
    /// Write every passage and figure as JSON
    #[arg(long)]
    json: bool,
    /// With --model, the folder that keeps the labels, so that repeating the command asks for none again
    #[arg(long, value_name = "FOLDER", default_value = "trajectories.labels")]
    out: PathBuf,
    #[command(flatten, next_help_heading = "Labelling by a model, instead of phrase rules")]
    asking: ask::Options,
}

pub fn run(Args { files, resolved, json, out, asking }: Args) -> Result<()> {
    let mut all = files.iter().map(|file| trajectories::read(file)).collect::<Result<Vec<_>>>()?.concat();
    require_words(&all)?;
    let harness = HarnessReport::read(&resolved)?;
    if !resolved.is_empty() {
        require_match(&all, &harness)?;
    }
    for one in &mut all {
        let reported = harness.verdicts.get(&one.instance_id).copied().or(harness.omits_failures.then_some(false));
        one.resolved = reported.or(one.resolved);
    }
    let print = |study: TrajectoryStudy| {
        if json { output::json(&study) } else { output::text(report::trajectories::render(&study)) }
    };
    let Some(model) = asking.labeller()? else {
        let labels = all.iter().map(|one| one.steps.iter().map(|step| Some(passages(step))).collect());
        return print(TrajectoryStudy::of("phrase rules".into(), &all, &Vec::from_iter(labels)));
    };
    let suite = Suite::create(&out)?;
    let prompts = labelling::pose(&suite, &all)?;
    // What has been labelled is shown even if some is missing.
    let asked = ask::ask(&suite, &asking);
    let stored = model.stored_in(&suite)?;
    let labels = labelling::labels(&suite, &stored, &prompts)?;
    print(TrajectoryStudy::of(format!("model-labelled by {}", model.name), &all, &labels))?;
    asked
}

/// A log of a shape that is not known would pass for one of an agent that never simulates.
fn require_words(all: &[Trajectory]) -> Result<()> {
    let is_silent = |one: &&Trajectory| one.steps.iter().all(|step| step.trim().is_empty());
    match Vec::from_iter(all.iter().filter(is_silent))[..] {
        [] => {}
        ref silent if silent.len() == all.len() => {
            let hint = "Words are read from a step's `thought`, and a message's `content`, `parts` or `reasoning`.";
            return Err(usage("no step has any words of the agent's", hint));
        }
        ref silent @ [first, ..] => say(format!(
            "warning: no step has any words of the agent's in {} of the {} trajectories, such as {} in {}",
            silent.len(),
            all.len(),
            first.instance_id,
            first.file
        )),
    }
    Ok(())
}

fn require_match(all: &[Trajectory], harness: &HarnessReport) -> Result<()> {
    let Some(first) = all.first().filter(|_| all.iter().all(|one| !harness.verdicts.contains_key(&one.instance_id)))
    else {
        return Ok(());
    };
    let message = format!("--resolved names none of the trajectories' instances, such as {}", first.instance_id);
    if !harness.omits_failures {
        return Err(usage(message, "An instance is named by a log's `instance_id`, or else by its file's name."));
    }
    say(format!("warning: {message}; it lists only successes, so all of them count as unresolved"));
    Ok(())
}
