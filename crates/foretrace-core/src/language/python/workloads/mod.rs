//! Workloads that need no model: a project's benchmarks, and scripts grown from its tests and examples.
//!
//! The search runs the project's code, so it is in the driver's `growing` package. It is steered by sampled times,
//! and two searches therefore differ.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::digest::Key;
use crate::event::{Event, Notify};
use crate::record::{Lab, Workload};
use crate::worker::{GrowRequest, Worker, import_timeout};

/// Raised when the search changes so much that its stored results should no longer be used.
const SEARCH_VERSION: u32 = 4;
/// The search's seconds on a processor: for each item that is wanted, and whatever their number.
const SECONDS_AN_ITEM: f64 = 1.4;
const SECONDS_A_SINGLE: f64 = 0.6;
const SECONDS_TO_START: f64 = 6.0;
/// More workloads than this would only combine the same calls in other ways.
const MOST_WORKLOADS: usize = 600;

/// The driver's reply.
#[derive(Serialize, Deserialize)]
struct Growth {
    workloads: Vec<Workload>,
    /// How many calls into the project its tests and examples made, that a script can repeat.
    calls: usize,
    /// How often such a call was tried on growing inputs, and how often that worked.
    attempts: usize,
    jobs: usize,
}

/// How many workloads can be wanted of a search that is to take no longer than this.
pub fn affordable(time: std::time::Duration) -> usize {
    ((time.as_secs_f64() - SECONDS_TO_START) / SECONDS_AN_ITEM) as usize
}

/// About one and a half times as many workloads as are `wanted`, since some will not give an item. Every start of the
/// list is spread over sizes and over the project's code. If `selectors` name tests, only their files are drawn on.
pub fn find(
    subject: (&Lab, &mut Worker),
    selectors: &[String],
    wanted: usize,
    seed: u64,
    notify: Notify,
) -> Result<Vec<Workload>> {
    search(subject, selectors, (wanted, false), seed, notify)
}

/// The same, where each workload is one call of about 20 ms. It returns its result, and declares its `SIZE`.
pub fn find_singles(
    subject: (&Lab, &mut Worker),
    selectors: &[String],
    wanted: usize,
    seed: u64,
    notify: Notify,
) -> Result<Vec<Workload>> {
    search(subject, selectors, (wanted, true), seed, notify)
}

fn search(
    (lab, worker): (&Lab, &mut Worker),
    selectors: &[String],
    (wanted, singles): (usize, bool),
    seed: u64,
    notify: Notify,
) -> Result<Vec<Workload>> {
    let paths = lab.selected_paths(selectors)?;
    let count = (wanted.saturating_mul(3) / 2 + 2).min(MOST_WORKLOADS);
    let seconds =
        SECONDS_TO_START + if singles { SECONDS_A_SINGLE } else { SECONDS_AN_ITEM } * wanted.min(MOST_WORKLOADS) as f64;
    let key = Key::new("workloads", SEARCH_VERSION).field("subject", lab.host.digest());
    let key = key.field("paths", &paths).field("count", count).field("singles", singles).field("seed", seed).digest();
    let growth: Growth = lab.remember_search(&key, notify, || {
        notify(Event::Step("Growing workloads from the project's benchmarks, tests and examples".into()));
        let timeout = import_timeout(lab.host.options);
        worker.grow(&GrowRequest { paths: &paths, count, seconds, seed, singles, timeout })
    })?;
    let Growth { workloads, calls, attempts, jobs } = growth;
    tracing::info!(calls, attempts, jobs, workloads = workloads.len(), "searched for workloads");
    if workloads.len() < wanted {
        let cause = match calls {
            0 => "Its tests and examples make no call that a script can repeat".to_owned(),
            _ => format!("Its tests and examples make {calls} calls that a script can repeat, and few of those grow"),
        };
        let (found, name) = (workloads.len(), &lab.host.subject.name);
        notify(Event::Note(format!(
            "{name} gave {found} of the {wanted} workloads that are wanted. {cause}. Add your own with --workload FILE."
        )));
    }
    Ok(workloads)
}
