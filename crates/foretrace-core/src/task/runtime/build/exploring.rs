//! Chooses the functions that a batch is asked about, and records all that they do.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rand::Rng;

use super::super::engine::{Others, QuestionEngine, Recordings, Trials};
use super::super::question::Target;
use crate::record::journal::{Chance, Reading, Watch};
use crate::record::survey::{Activity, Survey};
use crate::record::{Lab, file_of, is_test_support};

const FUNCTIONS: usize = 8;
/// Of a function's locals, and of its attribute paths. Each is read at every visit.
const VARIABLES: usize = 10;
/// A function with no more calls and visits than these has all of them written down.
const FEW: (u64, u64) = (100, 400);
/// The events that each of a few chosen calls may write, of its own steps and of its callees'.
const ROOM_OF_A_SAMPLE: [u32; 2] = [500, 200];

pub struct Explored {
    /// Each with the tests that run it.
    pub targets: Vec<(Target, Vec<String>)>,
    pub recordings: Recordings,
}

/// By the test's id.
pub type Surveys = BTreeMap<String, Survey>;

pub fn explore(
    engine: &mut QuestionEngine,
    trials: &Trials,
    surveys: &Surveys,
    rng: &mut impl Rng,
) -> Result<Explored> {
    let targets = choose(engine.observer.lab, trials, surveys, rng)?;
    let mut recordings = Recordings::new();
    for (test, trial) in trials {
        let running = targets.iter().filter(|(_, tests)| tests.contains(test));
        let active = running.filter_map(|(target, _)| Some((target, activity(surveys, test, target)?)));
        let watches =
            Vec::from_iter(active.map(|(target, activity)| everything(target, activity, engine.limits.room, rng)));
        if !watches.is_empty() {
            recordings.insert(test.clone(), engine.record(Chance::USUAL, (test, trial), watches, Others::Surveyed)?);
        }
    }
    Ok(Explored { targets, recordings })
}

fn activity<'a>(surveys: &'a Surveys, test: &str, target: &Target) -> Option<&'a Activity> {
    surveys.get(test)?.of(target.index, &target.function.name)
}

/// What questions may name as their variable.
pub fn variables(target: &Target) -> Vec<String> {
    let function = &target.function;
    let plain = function.locals.iter().filter(|name| !matches!(name.as_str(), "cls" | "_")).take(VARIABLES);
    let names = plain.chain(function.paths.iter().take(VARIABLES)).filter(|_| !function.reads_own_locals);
    names.flat_map(|name| [name.clone(), format!("len({name})")]).collect()
}

fn everything(target: &Target, activity: &Activity, room: [u32; 2], rng: &mut impl Rng) -> Watch {
    let (mut watch, count) = (target.watch(), activity.calls.max(1));
    if count <= FEW.0 && activity.visits() <= FEW.1 {
        (watch.calls, watch.room) = (None, [room[0] / 2, (room[1] / 2 / count as u32).max(ROOM_OF_A_SAMPLE[1] / 2)]);
    } else {
        // Calls at every order of magnitude give questions on every rung up to the last call's.
        let late = (1..=3).map(|third| (count as f64).powf((f64::from(third) - rng.random::<f64>()) / 3.0) as u32);
        (watch.calls, watch.room) = (Some(late.chain([1, count as u32]).collect()), ROOM_OF_A_SAMPLE);
    }
    watch.readings =
        variables(target).into_iter().map(|text| Reading { text, is_condition: false, lines: None }).collect();
    watch.histories = target.function.locals.clone();
    (watch.ends, watch.flow, watch.turns) = (true, true, true);
    watch
}

fn is_test_code(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    is_test_support(path) || name.starts_with("test_") || name.ends_with("_test.py") || name == "tests.py"
}

/// Half of the draw favours functions in which much ran, and those with the loops and exceptions that some kinds need.
/// The other half favours those with much irregular work.
fn choose(lab: &Lab, trials: &Trials, surveys: &Surveys, rng: &mut impl Rng) -> Result<Vec<(Target, Vec<String>)>> {
    let mut ran = BTreeMap::<&str, BTreeMap<&str, Vec<(u32, &String)>>>::new();
    for (test, trial) in trials {
        let places = trial.lines.iter().flat_map(|lines| &lines.ran);
        for place in places.filter(|place| place.path != file_of(test) && !is_test_code(&place.path)) {
            ran.entry(&place.path).or_default().entry(&place.method).or_default().push((place.line, test));
        }
    }
    let mut drawn = Vec::new();
    for (path, methods) in ran {
        let targets = Target::all_in(lab, path)?;
        let analysed = targets.first().and_then(|target| target.file.analysed.as_ref().ok());
        let text: Vec<&str> = analysed.iter().flat_map(|(text, _)| text.split('\n')).collect();
        for target in &targets {
            let function = &target.function;
            let places = methods.get(&*function.name).into_iter().flatten();
            let inside = places.filter(|(line, _)| (function.def_line..=function.last_line).contains(line));
            let (lines, tests): (BTreeSet<u32>, BTreeSet<&String>) = inside.copied().unzip();
            let has = |words: &[&str]| {
                let starts = |line: &u32| text.get(*line as usize - 1).map(|text| text.trim_start());
                lines.iter().filter_map(starts).any(|text| words.iter().any(|word| text.starts_with(word)))
            };
            let bonus = 20 * usize::from(has(&["for ", "while "])) + 40 * usize::from(has(&["raise", "except"]));
            let weight = lines.len().min(10).pow(2) / 2 + bonus;
            if !lines.is_empty() {
                // The largest of these are a draw by weight without replacement (Efraimidis and Spirakis, 2006).
                let work = |test: &&String| {
                    let own = activity(surveys, test, target)?;
                    Some(own.work() + own.during.min(surveys.get(*test)?.work_of_calls(own)) + own.during / 4.0)
                };
                let weights = [weight as f64, tests.iter().filter_map(work).sum::<f64>()];
                let keys = weights.map(|weight| rng.random::<f64>().ln() / weight.max(1.0));
                drawn.push((keys, target.clone(), tests.into_iter().cloned().collect()));
            }
        }
    }
    drawn.sort_by(|a, b| b.0[0].total_cmp(&a.0[0]));
    drawn.get_mut(FUNCTIONS / 2..).into_iter().for_each(|rest| rest.sort_by(|a, b| b.0[1].total_cmp(&a.0[1])));
    Ok(drawn.into_iter().take(FUNCTIONS).map(|(_, target, tests)| (target, tests)).collect())
}
