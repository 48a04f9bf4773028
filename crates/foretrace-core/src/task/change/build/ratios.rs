//! Makes the items whose truth is a ratio: one workload on two states of the code, or at two sizes.

use anyhow::Result;
use rand::Rng;
use serde_json::json;

use super::super::shapes::{self, COST, GROWTH, Meta, Origin, Ratios, Reference, Truth};
use super::exhibit::{self, Exhibit};
use super::{Made, Question};
use crate::language::python::syntax::bare::declared_size;
use crate::record::{Contrast, Direction, Entry, Ready, Workload, WorkloadOrigin, or_refuse, passed};
use crate::task::BuiltItem;
use crate::task::context::{Methods, Shown};

const ENOUGH_TIES: &str = "is a tie, of which a suite takes only some";
/// A single run of each side tells a tie only to within this factor.
const ROUGH_TIE: f64 = 1.2;
/// The most seconds for one run of a workload that the user did not choose.
const PATIENCE: f64 = 4.0;
/// A shorter window is mostly the cost of measuring it.
const LEAST_MS: f64 = 0.05;
/// A small size is not used, if there is a choice, where its window would be shorter than this.
const LEAST_SMALL_NS: u64 = 600_000;
/// Below this, the costs of a first call hide how the work grows.
const LEAST_GROWN_MS: f64 = 0.15;
/// A grown workload is run at this many times its size, where that adds under `MOST_ADDED_SECONDS` to a run.
const ENLARGEMENT: u64 = 4;
const MOST_ADDED_SECONDS: f64 = 0.3;
const LEAST_FACTOR: u64 = 10;
/// Of the grown workloads whose time is about in proportion to their size, this share is asked about.
const LINEAR_SHARE: f64 = 0.25;
const LINEAR_TOLERANCE: f64 = 1.4;

fn is_within(ratio: f64, factor: f64) -> bool {
    ratio.ln().abs() < factor.ln()
}

pub fn is_chosen(workload: &Workload) -> bool {
    matches!(workload.origin, WorkloadOrigin::Script(_))
}

fn patience(workload: &Workload) -> f64 {
    if is_chosen(workload) { f64::INFINITY } else { PATIENCE }
}

/// The `cost` item of a workload on the contrast's two sides.
pub fn cost(contrast: &mut Contrast, question: &Question, workload: &Workload, keeps_tie: bool) -> Result<Made> {
    let glance = or_refuse!(contrast.glance(workload, patience(workload))?);
    // Only a script that the user vouches for, or a benchmark that the project does, is measured without that proof.
    let is_vouched_for = is_chosen(workload) || workload.iterations.is_some();
    if !glance.has_same_result && (!is_vouched_for || question.meta.origin == Origin::Seeded) {
        return Ok(Err(("its result cannot be seen, or differs from run to run", String::new())));
    }
    if !keeps_tie && is_within(glance.rough_ratio, ROUGH_TIE) {
        return Ok(Err((ENOUGH_TIES, String::new())));
    }
    let ready = or_refuse!(contrast.ready([workload.clone(), workload.clone()])?);
    let meta = Meta {
        reversed: question.random("direction", &workload.name).random_bool(0.5),
        workload: Some(workload.name.clone()),
        result_unproved: !glance.has_same_result,
        ..question.meta.clone()
    };
    measured(contrast, question, (COST, meta), &ready, keeps_tie)
}

/// The `growth` item of a workload that declares its size. Both sides of the contrast have the same code.
pub fn growth(contrast: &mut Contrast, question: &Question, workload: &Workload) -> Result<Made> {
    let Some((declared, place)) = declared_size(&workload.script)? else {
        return Ok(Err(("declares no size to grow", "its script has no line such as `SIZE = 1000`".into())));
    };
    let sized = |size: u64| Workload {
        script: [&workload.script[..place.start], &size.to_string(), &workload.script[place.end..]].concat(),
        ..workload.clone()
    };
    let mut trial = |size: u64| contrast.session(0, &sized(size)).trial(0, 0, patience(workload));
    let (mut random, mut large) = (question.random("sizes", &workload.name), declared);
    let factor = LEAST_FACTOR as f64 * 10f64.powf(random.random());
    // The user's size is the largest that their script is known to bear.
    if !is_chosen(workload) {
        let (usual, larger) = (trial(declared)?, trial(ENLARGEMENT * declared)?);
        or_refuse!(passed(&usual.ending, 0));
        if passed(&larger.ending, 1).is_ok() {
            large *= if larger.seconds - usual.seconds < MOST_ADDED_SECONDS { ENLARGEMENT } else { 1 };
            let excess = larger.window_ns as f64 / (ENLARGEMENT * usual.window_ns).max(1) as f64;
            if is_within(excess, LINEAR_TOLERANCE) && !random.random_bool(LINEAR_SHARE) {
                return Ok(Err(("grows in proportion to its size, as enough others do", String::new())));
            }
        }
    }
    let mut small = (large as f64 / factor) as u64;
    if small < 2 || trial(small)?.window_ns < LEAST_SMALL_NS {
        small = large / LEAST_FACTOR;
    }
    if small == 0 {
        return Ok(Err(("its size is too small to divide by ten", large.to_string())));
    }
    let ready = or_refuse!(contrast.ready([sized(small), sized(large)])?);
    let (workload, sizes) = (Some(workload.name.clone()), Some([small, large]));
    measured(
        contrast,
        question,
        (GROWTH, Meta { origin: Origin::Size, workload, sizes, ..question.meta.clone() }),
        &ready,
        true,
    )
}

fn measured(
    contrast: &mut Contrast,
    question: &Question,
    (kind, meta): (&str, Meta),
    ready: &Ready,
    keeps_tie: bool,
) -> Result<Made> {
    if ready.lines.iter().all(|lines| lines.ran.is_empty()) && question.compiled.is_empty() {
        return Ok(Err(("runs no code of the project", String::new())));
    }
    // A prompt costs less than a measurement, so it comes first.
    let (order, labs, edits) = (if meta.reversed { [1, 0] } else { [0, 1] }, contrast.labs, contrast.edits.clone());
    let sides = order.map(|side| Shown { lab: labs[side], edits: &edits[side], lines: &ready.lines[side] });
    let entries = order.map(|side| Entry::from(&ready.workloads[side]));
    let exhibit = or_refuse!(Exhibit::of(question, &sides, entries, &Methods::new())?);
    let not_reached = ("runs none of the changed code", String::new());
    if exhibit.is_empty() {
        return Ok(Err(not_reached));
    }
    or_refuse!(exhibit.check_size(labs[0], question.request.context_chars)?);
    let [ours, theirs] = ready.lines.each_ref().map(|lines| &lines.inputs.packages);
    for (own, other) in ours.iter().filter_map(|(module, own)| Some((own, theirs.get(module)?))) {
        if own != other && exhibit.inputs.contains(own) {
            return Ok(Err(("its sides use different versions of a package", format!("{own} and {other}"))));
        }
    }

    let mut measure = |round| {
        let comparison = contrast.compare(ready, round)?;
        anyhow::Ok(comparison.map(|comparison| if meta.reversed { comparison.reversed() } else { comparison }))
    };
    let comparison = or_refuse!(measure(0)?);
    let mut truth = Ratios::of(&comparison);
    let is_tie = kind == COST && truth.direction == Direction::Same;
    // A change outside functions, such as to a table or to `__slots__`, shows that it is reached by its effect.
    if is_tie && !exhibit.has_run(&sides) {
        return Ok(Err(not_reached));
    }
    if is_tie && !keeps_tie {
        return Ok(Err((ENOUGH_TIES, String::new())));
    }
    let [low, high] = truth.time_ratio_interval;
    if !comparison.times.is_settled() {
        return Ok(Err(("its time ratio does not settle", format!("it lies between {low} and {high}"))));
    }
    if let Some(ms) = truth.wall_ms.iter().find(|ms| **ms < LEAST_MS) {
        return Ok(Err(("is too short to time", format!("one side takes {ms} ms"))));
    }
    if kind == GROWTH && truth.wall_ms[0] < LEAST_GROWN_MS {
        return Ok(Err(("is too short at a tenth of its size", "raise its SIZE".into())));
    }
    let mut rerun = Ratios::of(&or_refuse!(measure(1)?));
    if !shapes::agree(truth.time_ratio, rerun.time_ratio) {
        let detail = format!("it was {}, and then {}", truth.time_ratio, rerun.time_ratio);
        return Ok(Err(("its time ratio does not repeat", detail)));
    }
    truth.confirm(&rerun);
    for method in truth.changed_methods.iter_mut().chain(&mut rerun.changed_methods) {
        method.name = exhibit.names.apply(&method.name);
    }
    let is_rationed = is_tie && (meta.origin == Origin::Seeded || !is_chosen(&ready.workloads[0]));
    let reference = Reference { rerun: Some(rerun), ..exhibit.reference(Some(&comparison)) };
    let benchmark = entries[0]
        .iterations()
        .map(|count| [("test", json!(exhibit.names.apply(entries[0].id()))), ("iterations", json!(count))]);
    let template = labs[0].language().facts().templates.ratios;
    let prompt = exhibit.prompt(sides[0].lab, (kind, template), benchmark.as_slice().as_flattened())?;
    let item = exhibit::item(labs[0], (kind, &question.group), prompt, (Truth::Ratios(truth), meta, reference))?;
    Ok(Ok(BuiltItem { classes: Vec::from_iter(is_rationed.then(|| ("tie".to_owned(), 3))), ..item.into() }))
}
