//! `foretrace export`

use std::path::PathBuf;

use anyhow::Result;

use super::output;
use crate::suite::Suite;

#[derive(clap::Args)]
pub struct Args {
    /// The suite's folder
    suite: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A line of JSON for each item, with its messages and its truth
    Items,
}

pub fn run(Args { suite, format: Format::Items }: Args) -> Result<()> {
    let suite = Suite::open(&suite)?;
    for key in suite.require_items()? {
        let item = suite.item(&key.id)?;
        output::json(&serde_json::json!({
            "id": item.id,
            "task": item.task,
            "kind": item.kind,
            "group": item.group,
            "messages": suite.messages(&item.prompt)?,
            "truth": item.truth,
            "meta": item.meta,
        }))?;
    }
    Ok(())
}
