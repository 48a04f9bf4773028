//! `foretrace measure --against`

use std::path::PathBuf;

use anyhow::Result;

use super::{output, progress};
use foretrace_core::error::failure;
use foretrace_core::event::{Event, Notify};
use foretrace_core::language::{Purpose, WorkloadSearch};
use foretrace_core::record::{Contrast, Lab, Workload};
use foretrace_core::report::ratios::ComparedSides;

/// How many workloads are looked for if the user gives none.
const USUAL_WORKLOADS: usize = 10;

/// Without `files`, the workloads are found from the first side's `tests`, or from all of them.
pub fn run(
    labs: [&Lab; 2],
    (files, tests): (&[PathBuf], &[String]),
    (json, top): (bool, usize),
    notify: Notify,
) -> Result<()> {
    let (mut contrast, mut compared) = (Contrast::new(labs), 0);
    labs[0].gaps().into_iter().for_each(|gap| notify(Event::Warning(gap)));
    let [first, second] = labs.map(|lab| lab.host.subject.environment.version());
    if first != second {
        let title = labs[0].language().facts().title;
        notify(Event::Warning(format!("the first side runs on {title} {first}, and the second on {title} {second}")));
    }
    let search = WorkloadSearch { selectors: tests, wanted: USUAL_WORKLOADS, seed: 0, purpose: Purpose::Compare };
    let workloads = match files {
        [] => labs[0].language().workloads(labs[0], contrast.worker(0), search, notify)?,
        _ => Workload::read_all(files, labs[0])?,
    };
    for (done, workload) in (0..).zip(&workloads) {
        notify(Event::Progress { label: "Comparing workloads".into(), done, total: workloads.len() as u64 });
        match contrast.compare_once(workload)? {
            Ok((glance, comparison)) => {
                let found = ComparedSides::new(&workload.name, &comparison, glance.has_same_result);
                progress::suspend(|| if json { output::json(&found) } else { output::text(found.render(top)) })?;
                compared += 1;
            }
            Err((reason, detail)) => {
                notify(Event::Warning([&workload.name, reason, &detail].join(": ").trim_end_matches(": ").to_owned()));
            }
        }
    }
    if compared == 0 {
        let hint = "The warnings say why. --workload FILE takes scripts that run on both sides, with the same result.";
        return Err(failure("no workload could be compared", hint));
    }
    Ok(())
}
