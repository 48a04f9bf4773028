//! `foretrace measure`

use anyhow::Result;
use serde::Serialize;

use super::{output, progress, project};
use crate::event::Event;
use crate::record::{Cost, Edits, Lab, Labels, Measurement, Session};
use crate::report;
use crate::suite::Suite;

#[derive(clap::Args)]
pub struct Args {
    /// A test's id, or a file, class or folder of tests
    #[arg(long = "test", value_name = "SELECTOR", required = true, num_args = 1..)]
    tests: Vec<String>,
    /// Write a line of JSON for each test, with whole tables
    #[arg(long)]
    json: bool,
    /// How many entries of each ranking the readable form shows
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    #[command(flatten)]
    project: project::Options,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    labels: &'a Labels,
    /// The exception's own text.
    message: &'a str,
    cost: &'a Cost,
}

pub fn run(args: Args) -> Result<()> {
    let print = |Measurement { labels, cost }: &Measurement, message: &str| {
        let message = if labels.exception_type.is_some() { message } else { "" };
        progress::suspend(|| match args.json {
            true => output::json(&Line { labels, message, cost }),
            false => output::text(report::labels::render(labels, message, args.top)),
        })
    };
    progress::show(|notify| {
        args.project.with_host(notify, |host| {
            let suite = Suite::in_memory()?;
            let (lab, mut worker, unchanged) = (Lab::new(host, &suite), host.worker(), Edits::default());
            notify(Event::Step("Listing the tests".into()));
            let found = lab.discover(&mut worker, &args.tests)?;
            for (name, ending) in &found.unimportable {
                print(&Measurement { labels: Labels::ended(name, ending), cost: Cost::default() }, &ending.message)?;
            }
            for (done, test) in (0..).zip(&found.tests) {
                notify(Event::Progress { label: "Measuring".into(), done, total: found.tests.len() as u64 });
                let mut session = Session::new(&lab, &mut worker, test, &unchanged);
                print(&session.measure(0)?, &session.first_run()?.ending.message)?;
            }
            Ok(())
        })
    })
}
