//! `foretrace report`

use std::path::PathBuf;

use anyhow::Result;

use super::output;
use super::score::check_complete;
use crate::report;
use crate::score::score;
use crate::suite::Suite;

#[derive(clap::Args)]
pub struct Args {
    /// The suite's folder
    suite: PathBuf,
}

pub fn run(Args { suite }: Args) -> Result<()> {
    let suite = Suite::open(&suite)?;
    let scores = score(&suite)?;
    output::text(report::write(&suite, &scores)?.display())?;
    check_complete(&scores)
}
