//! Finds a project's workloads, and makes the item of each one that runs cleanly and repeats.

use anyhow::Result;

use super::super::ResourcesOptions;
use super::super::shapes::{Meta, WorkloadMeta};
use super::context::{self, Methods};
use super::member::{self, BuiltItem, RecordedSide};
use super::writer;
use crate::event::Notify;
use crate::language::{Purpose, WorkloadSearch};
use crate::record::{Edits, Entry, FirstRun, Hot, Lab, Labels, Refusal, Session, Workload, WorkloadOrigin};
use crate::suite::Machine;
use crate::task::Request;
use crate::worker::Worker;

/// The milliseconds that a workload may take, unless the user chose it. A first run is only a rough measure.
const MILLISECONDS: std::ops::Range<f64> = 5.0..6000.0;
/// The most seconds for its first run, with `setup()` and `warm_up()`.
const PATIENCE: f64 = 20.0;
/// However high the limit is, a model is asked for the scripts of at most this many items.
const MOST_WRITTEN: usize = 300;
/// Rankings say little of a workload that spends more of its time outside the project than this leaves.
const LEAST_PROJECT_SHARE: f64 = 0.5;
/// A second measurement whose time is off by more than this factor measured other work.
const MOST_TIME_FACTOR: f64 = 2.0;
/// A workload is broad if it takes this many methods to cover nine tenths of its time.
const BROAD_METHODS: usize = 8;

/// The workloads to try, best first. `wanted` items are to be made of them.
pub fn candidates(
    lab: &Lab,
    worker: &mut Worker,
    request: &Request,
    wanted: usize,
    notify: Notify,
) -> Result<Vec<Workload>> {
    let options: ResourcesOptions = request.options()?;
    let mut found = Workload::read_all(&options.workloads, lab)?;
    if let Some(model) = &options.workloads_by {
        found.extend(writer::write(lab, model, 2 * wanted.min(MOST_WRITTEN), request.seed, notify)?);
    }
    if !options.names_workloads() {
        let search =
            WorkloadSearch { selectors: &request.selectors, wanted, seed: request.seed, purpose: Purpose::Profile };
        found = lab.language().workloads(lab, worker, search, notify)?;
    }
    Workload::dedup(&mut found);
    Ok(found)
}

/// The item of one workload. `meta` says where it ran.
pub fn make(
    (lab, worker): (&Lab, &mut Worker),
    (request, machine): (&Request, &Machine),
    workload: &Workload,
    meta: Meta,
) -> Result<Result<BuiltItem, Refusal>> {
    if workload.iterations.is_some() && !lab.sources.has(Entry::from(workload).file()) {
        return Ok(Err(member::hidden_file()));
    }
    // The user decides what the sizes and the breadth of their own scripts are.
    let is_chosen = matches!(workload.origin, WorkloadOrigin::Script(_));
    let workload = lab.with_early_imports(worker, workload, if is_chosen { f64::INFINITY } else { PATIENCE })?;
    let edits = Edits::default();
    let mut session = Session::new(lab, worker, &workload, &edits);
    let first = session.first_run()?;
    if let Some(refusal) = member::unusable(&first).or_else(|| unfit(&first, &workload, is_chosen)) {
        return Ok(Err(refusal));
    }
    let lines = match session.lines(&first)? {
        Ok(lines) if lines.ran.is_empty() => return Ok(Err(("runs no code of the project", String::new()))),
        Ok(lines) => lines,
        Err(why) => return Ok(Err(("cannot be traced", why))),
    };
    // A prompt costs less than a measurement, so it comes first.
    let truth = Labels::ended(&workload.name, &first.ending);
    let mut side = RecordedSide { lab, edits: Edits::default(), workload: Some(workload.clone()), lines, truth, meta };
    let prompt = match context::prompts(request, machine, std::slice::from_ref(&side), &Methods::new())? {
        Ok(mut prompts) => prompts.remove(0),
        Err(refusal) => return Ok(Err(refusal)),
    };
    side.truth = session.measure(0)?.labels;
    if let Some(refusal) = member::flaky(&side.truth).or_else(|| unranked(&side.truth)) {
        return Ok(Err(refusal));
    }
    let rerun = session.measure(1)?.labels;
    if let Some(refusal) = member::flaky(&rerun).or_else(|| unrepeated(&side.truth, &rerun)) {
        return Ok(Err(refusal));
    }
    side.truth.confirm_peak(&rerun);
    let family = match &workload.origin {
        WorkloadOrigin::Benchmark(from) | WorkloadOrigin::Grown(from) => from,
        WorkloadOrigin::Script(_) | WorkloadOrigin::Model(_) => &workload.name,
    };
    let group = side.meta.instance_id.clone().unwrap_or_else(|| format!("{}:{family}", lab.host.subject.name));
    let member = side.member((worker, request), (&group, None), prompt, rerun)?;
    Ok(Ok(match is_chosen {
        true => BuiltItem { hottest_line: None, ..member },
        false => BuiltItem { classes: classes(&side.truth, group), ..member },
    }))
}

pub fn meta(workload: &Workload, source: &str) -> Meta {
    let Workload { name, origin, iterations, .. } = workload;
    let writer = matches!(origin, WorkloadOrigin::Model(_)).then(|| origin.detail().to_owned());
    let about = WorkloadMeta {
        name: name.clone(),
        origin: origin.kind().into(),
        from: origin.detail().into(),
        writer,
        iterations: *iterations,
    };
    Meta::of_workload(Entry::from(workload).address(), source, about)
}

fn unfit(first: &FirstRun, workload: &Workload, is_chosen: bool) -> Option<Refusal> {
    let ms = first.window_ns as f64 / 1e6;
    if first.ending.outcome.fails() {
        let text = if workload.iterations.is_some() { "file" } else { "script" };
        let line = first.ending.failure_line.map(|line| format!("line {line} of its {text}: ")).unwrap_or_default();
        return Some(("raises an exception", line + &first.ending.describe()));
    }
    (!is_chosen && !MILLISECONDS.contains(&ms))
        .then(|| ("is too short or too long for a workload", format!("{ms:.1} ms")))
}

fn total(table: &[Hot]) -> f64 {
    table.iter().map(|hot| hot.value).sum()
}

fn unranked(labels: &Labels) -> Option<Refusal> {
    let share = total(&labels.hot_lines_time) / labels.wall_ms.unwrap_or(f64::INFINITY);
    if labels.hot_lines_time.is_empty() || labels.peak_bytes.is_none() {
        return Some(("cannot be profiled", labels.warnings.join("; ")));
    }
    let detail = format!("the project's lines have {:.0}% of it", 100.0 * share);
    (share < LEAST_PROJECT_SHARE).then_some(("spends most of its time outside the project", detail))
}

fn unrepeated(first: &Labels, second: &Labels) -> Option<Refusal> {
    if second.hot_lines_time.is_empty() {
        return Some(("cannot be profiled", second.warnings.join("; ")));
    }
    let (first, second) = first.wall_ms.zip(second.wall_ms)?;
    let detail = format!("it took {first:.1} ms, and then {second:.1} ms");
    (first.max(second) > MOST_TIME_FACTOR * first.min(second)).then_some(("its time does not repeat", detail))
}

/// What spreads a suite over sizes and over the project's code, and keeps narrow workloads few.
fn classes(labels: &Labels, group: String) -> Vec<(String, usize)> {
    let (methods, mut covered) = (&labels.hot_methods_time, 0.0);
    let breadth = 1 + methods
        .iter()
        .take_while(|hot| {
            covered += hot.value;
            covered < 0.9 * total(methods)
        })
        .count();
    let half_decade = (2.0 * labels.wall_ms.unwrap_or(1.0).log10()).floor();
    let decade = labels.peak_bytes.unwrap_or(0).max(1).ilog10();
    let mut classes = vec![(format!("time {half_decade}"), 3), (format!("memory {decade}"), 2), (group, 4)];
    classes.extend((breadth < BROAD_METHODS).then(|| ("narrow".to_owned(), 3)));
    classes.extend((!labels.unstable.is_empty()).then(|| ("unstable".to_owned(), 10)));
    classes
}
