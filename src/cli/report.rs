//! `foretrace report`

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args) -> Result<()> {
    anyhow::bail!("this build has no report command")
}
