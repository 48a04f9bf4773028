//! `foretrace measure`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::{output, progress};
use foretrace_core::error::{failure, usage};
use foretrace_core::event::{Event, Notify};
use foretrace_core::language::{Purpose, WorkloadSearch};
use foretrace_core::pipeline::{Given, SourceConfig};
use foretrace_core::record::{Edits, Fixes, Lab, Labels, Measurement, MeasuringCost, Session, Side, Sides, Workload};
use foretrace_core::report;
use foretrace_core::suite::Suite;
use foretrace_core::task::Material;

#[derive(clap::Args)]
pub struct Args {
    /// A test's id, a Go test's or benchmark's name, or a file, class or folder of tests. May be repeated. An instance needs none: it has its FAIL_TO_PASS tests
    #[arg(long = "test", value_name = "SELECTOR")]
    tests: Vec<String>,
    /// A Python file in which each top-level function workload() or workload_NAME() is a workload. May be repeated
    #[arg(long = "workload", value_name = "FILE")]
    workloads: Vec<PathBuf>,
    /// Write a line of JSON for each test, with whole tables
    #[arg(long)]
    json: bool,
    /// How many entries of each ranking the readable form shows
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    #[command(flatten)]
    project: Given<SourceConfig>,
    /// More tests, named as for --test
    #[arg(value_name = "SELECTOR", help_heading = None)]
    more_tests: Vec<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    labels: &'a Labels,
    /// The exception's own text.
    message: &'a str,
    cost: &'a MeasuringCost,
    #[serde(flatten)]
    origin: Option<Origin<'a>>,
}

/// Where a test of an instance ran.
#[derive(Serialize)]
struct Origin<'a> {
    instance_id: &'a str,
    side: Side,
    listed_as: Option<&'a str>,
}

pub fn run(mut args: Args) -> Result<()> {
    args.tests.append(&mut args.more_tests);
    Workload::check_files(&args.workloads)?;
    let project = progress::show(|notify| args.project.complete(notify))?;
    if !args.workloads.is_empty() && project.has_fixes() {
        return Err(usage("--workload is for a project, and this source has bugs with fixes", "Leave --workload out."));
    }
    if args.tests.is_empty() && args.workloads.is_empty() && !project.has_fixes() && project.against.is_none() {
        let hint = "Name a test, as in --test tests/test_x.py::test_name, or a file or folder of them.";
        return Err(usage("measure needs --test or --workload", hint));
    }
    progress::show(|notify| {
        project.open(notify)?.with_material(&Suite::in_memory()?, |material| match material {
            Material::Project(lab) => args.measure_project(lab, notify),
            Material::Pair(labs) => {
                super::measure_against::run(labs, (&args.workloads, &args.tests), (args.json, args.top), notify)
            }
            Material::Fixes(fixes, suite) => args.measure_fixes(fixes, suite, notify),
            Material::Programs(..) => {
                Err(usage("single programs have no tests to measure", "`foretrace build` runs them."))
            }
        })
    })
}

impl Args {
    fn measure_project(&self, lab: &Lab, notify: Notify) -> Result<()> {
        let mut workloads = Workload::read_all(&self.workloads, lab)?;
        let (benchmarks, tests) = lab.benchmarks_and_tests(&self.tests);
        let (mut worker, unchanged) = (lab.host.worker(), Edits::default());
        lab.gaps().into_iter().for_each(|gap| notify(Event::Warning(gap)));
        if !benchmarks.is_empty() {
            let search = WorkloadSearch { selectors: &benchmarks, wanted: 0, seed: 0, purpose: Purpose::Profile };
            workloads.extend(lab.language().workloads(lab, &mut worker, search, notify)?);
        }
        for (done, workload) in (0..).zip(&workloads) {
            notify(Event::Progress { label: "Measuring workloads".into(), done, total: workloads.len() as u64 });
            let workload = lab.with_early_imports(&mut worker, workload, lab.host.options.timeout)?;
            let mut session = Session::new(lab, &mut worker, &workload, &unchanged);
            self.print(&session.measure(0)?, &session.first_run()?.ending.message, None)?;
        }
        if tests.is_empty() {
            return Ok(());
        }
        notify(Event::Step("Listing the tests".into()));
        let found = lab.discover(&mut worker, &tests)?;
        for (name, ending) in &found.unimportable {
            let measurement = Measurement { labels: Labels::ended(name, ending), cost: MeasuringCost::default() };
            self.print(&measurement, &ending.message, None)?;
        }
        for (done, test) in (0..).zip(&found.tests) {
            notify(Event::Progress { label: "Measuring".into(), done, total: found.tests.len() as u64 });
            let mut session = Session::new(lab, &mut worker, test, &unchanged);
            self.print(&session.measure(0)?, &session.first_run()?.ending.message, None)?;
        }
        Ok(())
    }

    fn measure_fixes(&self, fixes: &Fixes, suite: &Suite, notify: Notify) -> Result<()> {
        fixes.check_selectors(&self.tests)?;
        let (mut measured, mut gaps) = (0, BTreeSet::new());
        let warn = |name: &str, (reason, detail): (&str, String)| {
            notify(Event::Warning([name, reason, &detail].join(": ").trim_end_matches(": ").to_owned()));
        };
        fixes.dataset.broken.iter().for_each(|(row, why)| warn(row, ("its row is broken", why.clone())));
        for (done, instance) in (0..).zip(&fixes.dataset.instances) {
            notify(Event::Progress { label: "Measuring".into(), done, total: fixes.dataset.instances.len() as u64 });
            let mut lines = Vec::new();
            let measure = |sides: &mut Sides| {
                let new_gaps = sides.lab(Side::After).gaps().into_iter().filter(|gap| gaps.insert(gap.clone()));
                new_gaps.for_each(|gap| notify(Event::Warning(gap)));
                let workloads = sides.workloads()?.transpose().unwrap_or_else(|refusal| {
                    warn(&instance.id, refusal);
                    None
                });
                for workload in workloads.iter().flatten() {
                    for side in sides.of_workloads() {
                        let (lab, unchanged) = (sides.lab(side), Edits::default());
                        let workload = lab.with_early_imports(sides.worker(side), workload, f64::INFINITY)?;
                        let mut session = Session::new(lab, sides.worker(side), &workload, &unchanged);
                        let origin = Origin { instance_id: &instance.id, side, listed_as: None };
                        lines.push((session.measure(0)?, session.first_run()?.ending.message, origin));
                    }
                }
                for listed in fixes.listed(instance, 0) {
                    let tests = sides.tests(listed, &self.tests)?.unwrap_or_else(|refusal| {
                        warn(&listed.name(instance), refusal);
                        Vec::new()
                    });
                    for (test, side) in tests.iter().flat_map(|test| Side::BOTH.map(|side| (test, side))) {
                        let mut session = sides.session(side, test);
                        let origin = Origin { instance_id: &instance.id, side, listed_as: listed.id() };
                        lines.push((session.measure(0)?, session.first_run()?.ending.message, origin));
                    }
                }
                Ok(())
            };
            fixes.with_sides(instance, suite, notify, measure)?.unwrap_or_else(|refusal| warn(&instance.id, refusal));
            measured += lines.len();
            for (measurement, message, origin) in lines {
                self.print(&measurement, &message, Some(origin))?;
            }
        }
        if measured == 0 {
            let hint = "The warnings say why. --test chooses only among the tests that an instance lists.";
            return Err(failure(format!("no test of {} was measured", fixes.dataset.source), hint));
        }
        Ok(())
    }

    fn print(&self, Measurement { labels, cost }: &Measurement, message: &str, origin: Option<Origin>) -> Result<()> {
        let message = if labels.exception_type.is_some() { message } else { "" };
        let heading = |origin: Origin| format!("{}, {} the fix: ", origin.instance_id, origin.side.name());
        progress::suspend(|| match self.json {
            true => output::json(&Line { labels, message, cost, origin }),
            false => output::text(
                origin.map(heading).unwrap_or_default()
                    + &report::labels::render(labels, message, cost.iterations, self.top),
            ),
        })
    }
}
