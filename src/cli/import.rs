//! `foretrace import`

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::say;
use foretrace_core::error::{failure, usage};
use foretrace_core::model::import::{ImportSummary, import};
use foretrace_core::score::{BASELINES, Instances};
use foretrace_core::source::dataset::HarnessReport;
use foretrace_core::suite::Suite;

#[derive(clap::Args)]
pub struct Args {
    /// The suite's folder
    suite: PathBuf,
    /// A line of JSON for each answer, with its item's "id" and the "response"; - for stdin
    #[arg(required_unless_present = "resolved", conflicts_with = "resolved")]
    file: Option<PathBuf>,
    /// Read SWE-bench harness reports instead, to score the model apart on the instances that it can fix
    #[arg(long, value_name = "FILE", num_args = 1..)]
    resolved: Vec<PathBuf>,
    /// The name under which the answers are scored
    #[arg(long, value_name = "NAME")]
    model: String,
}

pub fn run(Args { suite, file, resolved, model }: Args) -> Result<()> {
    let model = model.trim();
    if model.is_empty() || model.contains(char::is_control) {
        return Err(usage("--model is empty or holds a control character", "Give a name such as my-agent."));
    }
    // A baseline may take a model's report, as a control.
    if file.is_some() && model.to_ascii_lowercase().starts_with("baseline/") {
        return Err(usage(format!("`{model}` would pass for a baseline"), "Give a name without baseline/."));
    }
    let suite = Suite::open(&suite)?;
    match file {
        Some(file) => answers(&suite, model, &file),
        None => harness_report(&suite, model, &resolved),
    }
}

fn answers(suite: &Suite, model: &str, file: &Path) -> Result<()> {
    let ImportSummary { new, unchanged, replaced, unknown, unanswered } = if file.as_os_str() == "-" {
        import(suite, model, "stdin", std::io::stdin().lock())?
    } else {
        let name = file.display().to_string();
        let input = File::open(file).map_err(|error| {
            usage(format!("cannot read {name}: {error}"), "Name a file of answers, or - for stdin.")
        })?;
        import(suite, model, &name, input)?
    };
    if let Some(first) = unknown.first() {
        let message = format!("lines with an unknown id: {}, the first being `{first:.80}`", unknown.len());
        if new + unchanged + replaced == 0 {
            return Err(failure(
                format!("no answer is for an item of this suite; {message}"),
                "Take the ids from `foretrace export SUITE --format items`.",
            ));
        }
        say(format_args!("warning: skipped {message}"));
    }
    if unanswered > 0 {
        say(format_args!("warning: items that {model} has not answered: {unanswered}"));
    }
    say(format_args!("Imported answers of {model}: {new} new, {replaced} replaced, {unchanged} unchanged"));
    Ok(())
}

fn harness_report(suite: &Suite, model: &str, files: &[PathBuf]) -> Result<()> {
    let HarnessReport { mut verdicts, errors, omits_failures } = HarnessReport::read(files)?;
    suite.require_items()?;
    let ids = suite.instance_ids()?;
    let Some(first) = ids.first() else {
        let hint = "--resolved is for a suite that was built from a file of SWE-bench instances.";
        return Err(usage("no item of this suite belongs to an instance", hint));
    };
    let unnamed: Vec<&String> = ids.iter().filter(|id| !verdicts.contains_key(*id)).collect();
    if unnamed.len() == ids.len() {
        let message = format!("the report names none of this suite's instances, such as {first}");
        return Err(failure(message, "Name the report of a run on the same dataset. Nothing was imported."));
    }
    if omits_failures && !unnamed.is_empty() {
        say(format_args!(
            "warning: the report does not list its failures, so the instances that it does not name count as \
             unresolved: {}. That is right only if the run covered them.",
            unnamed.len()
        ));
        verdicts.extend(unnamed.into_iter().map(|id| (id.clone(), false)));
    }
    suite.put_resolved(model, &verdicts)?;
    if let count @ 1.. = errors.intersection(&ids).count() {
        say(format_args!("warning: instances that count as unresolved because the harness gave an error: {count}"));
    }
    if !BASELINES.contains(&model) && suite.models()?.iter().all(|stored| stored.name != model) {
        say(format_args!("warning: no model named {model} has answers yet; give the name that `ask` or `import` got"));
    }
    let Instances { resolved, unresolved, unreported } = Instances::count(&ids, &suite.resolved(model)?);
    say(format_args!("Instances of {model}: {resolved} resolved, {unresolved} unresolved, {unreported} not reported"));
    Ok(())
}
