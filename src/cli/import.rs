//! `foretrace import`

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;

use super::say;
use crate::error::{failure, usage};
use crate::model::import::{Imported, import};
use crate::suite::Suite;

#[derive(clap::Args)]
pub struct Args {
    /// The suite's folder
    suite: PathBuf,
    /// A line of JSON for each answer, with its item's "id" and the "response"; - for stdin
    file: PathBuf,
    /// The name under which the answers are scored
    #[arg(long, value_name = "NAME")]
    model: String,
}

pub fn run(Args { suite, file, model }: Args) -> Result<()> {
    let model = model.trim();
    if model.is_empty() || model.contains(char::is_control) {
        return Err(usage("--model is empty or holds a control character", "Give a name such as my-agent."));
    }
    if model.to_ascii_lowercase().starts_with("baseline/") {
        return Err(usage(format!("`{model}` would pass for a baseline"), "Give a name without baseline/."));
    }
    let suite = Suite::open(&suite)?;
    let Imported { new, unchanged, replaced, unknown, unanswered } = if file.as_os_str() == "-" {
        import(&suite, model, "stdin", std::io::stdin().lock())?
    } else {
        let name = file.display().to_string();
        let input = File::open(&file).map_err(|error| {
            usage(format!("cannot read {name}: {error}"), "Name a file of answers, or - for stdin.")
        })?;
        import(&suite, model, &name, input)?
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
