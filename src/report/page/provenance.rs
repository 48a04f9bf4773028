//! What was built and where, and which candidates gave no item.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::suite::{Build, Exclusion, Suite};

/// A broken environment can exclude tens of thousands of tests for one reason.
const MAX_EXAMPLES: usize = 50;
const MAX_DETAIL_BYTES: usize = 1000;

#[derive(Serialize)]
pub struct Provenance {
    /// Each once, in the order of the builds.
    sources: Vec<String>,
    builds: Vec<Build>,
    /// The commonest first.
    reasons: Vec<Reason>,
}

#[derive(Default, Serialize)]
struct Reason {
    count: usize,
    examples: Vec<Exclusion>,
}

impl Provenance {
    pub fn of(suite: &Suite) -> Result<Self> {
        let builds = suite.builds()?;
        let mut sources = Vec::new();
        for build in &builds {
            if !sources.contains(&build.source) {
                sources.push(build.source.clone());
            }
        }
        let mut by_reason = BTreeMap::<String, Reason>::new();
        for mut exclusion in suite.exclusions()? {
            let reason = by_reason.entry(exclusion.reason.clone()).or_default();
            reason.count += 1;
            if exclusion.detail.len() > MAX_DETAIL_BYTES {
                exclusion.detail.replace_range(exclusion.detail.floor_char_boundary(MAX_DETAIL_BYTES).., "…");
            }
            if reason.examples.len() < MAX_EXAMPLES {
                reason.examples.push(exclusion);
            }
        }
        let mut reasons: Vec<Reason> = by_reason.into_values().collect();
        reasons.sort_by_key(|reason| Reverse(reason.count));
        Ok(Self { sources, builds, reasons })
    }

    /// A sentence for each build that was stopped.
    pub fn unfinished(&self) -> impl Iterator<Item = String> {
        let builds = self.builds.iter().filter(|build| !build.complete);
        builds.map(|build| format!("The build of {} did not run to its end, so items may be missing.", build.source))
    }
}
