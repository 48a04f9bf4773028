//! Makes `breaks` items: runs the tests that reach a change on both of its sides.

use anyhow::Result;
use rand::Rng;
use serde_json::json;

use super::super::shapes::{BREAKS, Meta, Origin, Reference, Truth};
use super::diff::{changed_functions, is_changed};
use super::exhibit::{self, Exhibit};
use super::{Made, Question};
use crate::language::outline::MODULE;
use crate::record::{Contrast, Entry, FirstRun, Lines, Outcome, Refusal, Session, file_of, function_of, or_refuse};
use crate::task::building::unusable;
use crate::task::context::{Methods, Shown};

const MOST_TESTS: usize = 100;
/// No more are run to find those that reach a change.
pub const MOST_TRIED: usize = 200;
/// Of the changes that nobody chose and that turn no test, or all of them, this share is asked about.
const UNIFORM_SHARE: f64 = 0.2;
/// A changed test may never end. It gets this many times as long as before, and at least this many seconds.
const PATIENCE: (f64, f64) = (10.0, 3.0);

/// A test on one side.
#[derive(Clone)]
pub struct TestRun {
    pub test: String,
    pub fails: bool,
    pub lines: Lines,
    seconds: f64,
}

impl TestRun {
    /// None if it neither passes nor fails, or cannot be traced.
    fn of(session: &mut Session, test: &str, first: &FirstRun) -> Result<Option<Self>> {
        let lines =
            if first.has_window && unusable(first).is_none() { session.lines(first)? } else { Ok(Lines::default()) };
        let run =
            |lines| Self { test: test.to_owned(), fails: first.ending.outcome.fails(), lines, seconds: first.seconds };
        Ok(lines.ok().filter(|_| unusable(first).is_none()).map(run))
    }

    fn reaches(&self, changed: &Methods) -> bool {
        self.lines.ran.iter().chain(&self.lines.ran_in_fixtures).any(|it| is_changed(changed, &it.path, &it.method))
    }
}

/// The first `MOST_TRIED` of the tests on the first side, in their order.
pub fn survey(contrast: &mut Contrast, tests: &[&str]) -> Result<Vec<TestRun>> {
    let shown = tests.iter().copied().filter(|test| contrast.labs[0].sources.has(file_of(test)));
    let (mut by_file, mut runs) = (Vec::from_iter(shown.take(MOST_TRIED).enumerate()), Vec::new());
    // Another file is another import.
    by_file.sort_by_key(|(_, test)| *test);
    for (place, test) in by_file {
        let mut session = contrast.session(0, test);
        let first = session.first_run()?;
        runs.extend(TestRun::of(&mut session, test, &first)?.map(|run| (place, run)));
    }
    runs.sort_by_key(|(place, _)| *place);
    Ok(runs.into_iter().map(|(_, run)| run).collect())
}

/// The item of a change to these files, about those of the surveyed tests that reach it or that fail without it.
pub fn item(contrast: &mut Contrast, question: &Question, paths: &[String], surveyed: &[TestRun]) -> Result<Made> {
    let (labs, edits, origin) = (contrast.labs, contrast.edits.clone(), question.meta.origin);
    let mut changed = changed_functions([0, 1].map(|side| (labs[side], &edits[side])), paths)?;
    // No recording says who reads a constant, but a dataset lists only tests that have to do with its patch.
    let is_wide = question.is_of_dataset() && changed.values().any(|functions| functions.contains(MODULE));
    let mut chosen = Vec::from_iter(surveyed.iter().filter(|run| is_wide || run.fails || run.reaches(&changed)));
    chosen.sort_by_key(|run| !run.fails);
    chosen.truncate(MOST_TESTS);
    let mut runs = or_refuse!(on_both_sides(contrast, &chosen, origin == Origin::Agent)?);
    let turned = runs.iter().filter(|[first, second]| first.fails != second.fails).count();
    if runs.is_empty() {
        return Ok(Err(("no test reaches the change", String::new())));
    }
    let mut random = question.random(BREAKS, &runs[0][0].test);
    if (turned == 0 || turned == runs.len()) && !question.is_of_dataset() && !random.random_bool(UNIFORM_SHARE) {
        return Ok(Err(("turns no test or all of them, as enough other changes do", String::new())));
    }
    // A real fix seldom breaks a test, and undoing it does.
    let reversed = matches!(origin, Origin::Commit | Origin::Dataset) && random.random_bool(0.5);
    let order = if reversed { [1, 0] } else { [0, 1] };
    // A change that no test runs may still keep its file from being imported. Two releases differ in too much for that.
    changed.retain(|path, _| origin != Origin::Against && labs.iter().all(|lab| lab.sources.has(path)));
    let exhibit = loop {
        let lines = order.map(|side| merged(runs.iter().map(|both| &both[side].lines)));
        let sides = [0, 1].map(|at| Shown { lab: labs[order[at]], edits: &edits[order[at]], lines: &lines[at] });
        let mut also = changed.clone();
        for [TestRun { test, .. }, _] in &runs {
            let name = function_of(test).split_once("::").map(|(_, name)| name.replace("::", "."));
            also.entry(file_of(test).to_owned()).or_default().extend(name);
        }
        let refusal = match Exhibit::of(question, &sides, [Entry::Test(&runs[0][0].test); 2], &also)? {
            Ok(exhibit) => match exhibit.check_size(labs[0], question.request.context_chars)? {
                Ok(()) => break exhibit,
                Err(refusal) => refusal,
            },
            Err(refusal) => refusal,
        };
        // The patches of several agents are compared by the tests that fail, so theirs stay whole.
        if runs.len() == 1 || origin == Origin::Agent {
            return Ok(Err(refusal));
        }
        runs.truncate(runs.len() / 2);
    };
    if exhibit.is_empty() {
        return Ok(Err(("its change is not in the code that a prompt shows", paths.join(", "))));
    }

    runs.sort_by(|a, b| a[0].test.cmp(&b[0].test));
    let [failing_before, failing_tests] =
        order.map(|side| Vec::from_iter(runs.iter().filter(|both| both[side].fails).map(|both| both[0].test.clone())));
    let tests = Vec::from_iter(runs.iter().map(|both| both[0].test.clone()));
    let listed = (1..).zip(&tests).map(|(number, test): (usize, _)| {
        format!("{number}. {test}{}\n", if failing_before.contains(test) { " (fails before the change)" } else { "" })
    });
    let values = [("tests", json!(String::from_iter(listed))), ("runner", json!(labs[0].host.runner.description()))];
    let prompt = exhibit.prompt(labs[order[0]], (BREAKS, labs[0].language().facts().templates.breaks), &values)?;
    let stored = (
        Truth::Breakage { failing_tests },
        Meta { reversed, tests, ..question.meta.clone() },
        Reference { failing_before, ..exhibit.reference(None) },
    );
    Ok(Ok(exhibit::item(labs[0], (BREAKS, &question.group), prompt, stored)?.into()))
}

/// Each test whose endings a second run confirms, in the order of `chosen`. One that fails on both sides may lack
/// something in this set-up, unless it is known to be `curable`.
fn on_both_sides(
    contrast: &mut Contrast,
    chosen: &[&TestRun],
    curable: bool,
) -> Result<Result<Vec<[TestRun; 2]>, Refusal>> {
    let (mut by_file, mut runs) = (Vec::from_iter(chosen.iter().copied().enumerate()), Vec::new());
    by_file.sort_by_key(|(_, run)| &run.test);
    let patience = |run: &TestRun| (PATIENCE.0 * run.seconds).max(PATIENCE.1);
    for (place, before) in by_file {
        let mut session = contrast.session(1, &before.test).with_patience(patience(before));
        let first = session.first_run()?;
        if matches!(first.ending.outcome, Outcome::Timeout | Outcome::Crashed) {
            return Ok(Err(("makes a test hang or crash", before.test.clone())));
        }
        let after =
            TestRun::of(&mut session, &before.test, &first)?.filter(|after| curable || !(before.fails && after.fails));
        runs.extend(after.map(|after| (place, [before.clone(), after])));
    }
    let mut confirmed = Vec::new();
    for (place, both) in runs {
        let mut repeats = true;
        for (side, run) in both.iter().enumerate() {
            let outcome = contrast.session(side, &run.test).trial(0, 1, patience(run))?.ending.outcome;
            repeats &= if run.fails { outcome.fails() } else { outcome == Outcome::Passed };
        }
        confirmed.extend(repeats.then_some((place, both)));
    }
    confirmed.sort_by_key(|(place, _)| *place);
    Ok(Ok(confirmed.into_iter().map(|(_, both)| both).collect()))
}

fn merged<'a>(each: impl Iterator<Item = &'a Lines>) -> Lines {
    let mut all = Lines::default();
    for lines in each {
        all.ran.extend(lines.ran.iter().cloned());
        all.ran_in_fixtures.extend(lines.ran_in_fixtures.iter().cloned());
        all.borrowed.extend(lines.borrowed.iter().cloned());
        all.inputs.files.extend(lines.inputs.files.iter().cloned());
        all.inputs.built.extend(lines.inputs.built.clone());
        all.inputs.packages.extend(lines.inputs.packages.clone());
    }
    all
}
