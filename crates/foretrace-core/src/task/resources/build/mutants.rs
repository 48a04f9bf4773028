//! Makes the items of one test: finds mutants for it, measures each side twice, and writes the prompts.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rand::Rng;

use super::super::shapes::{Meta, Mutant};
use super::context::{self, Methods};
use super::member::{self, BuiltItem, RecordedSide, flaky};
use super::order;
use crate::digest::seeded;
use crate::language::mutation::Mutation;
use crate::record::{
    Edits, Lab, Outcome, Place, Refusal, Session, Side, file_of, function_of, is_test_support, or_refuse,
};
use crate::suite::{Exclusion, Machine};
use crate::task::Request;
use crate::task::context::{Imported, Shown, excerpts};
use crate::worker::Worker;

const MOST_MUTANTS: usize = 16;
/// This many of them are the quietest and the farthest from the test. The rest are any, in case all of those survive.
const PREFERRED_MUTANTS: usize = 10;
/// A mutant that raises an exception is taken only if this many more give none that breaks an assertion,
const TRIES_AFTER_CRASH: usize = 6;
/// or in this share of the groups, so that the class of the exception remains a question.
const CRASH_SHARE: f64 = 0.2;
/// This share of the groups also gets a mutant that passes, so that odd code does not give the outcome away.
const SURVIVOR_SHARE: f64 = 0.4;
/// A mutant may never end. It gets this many times the time of the unchanged test, and at least the seconds below.
const PATIENCE_FACTOR: f64 = 5.0;
const LEAST_PATIENCE: f64 = 2.0;

pub struct MutantMaker<'a> {
    lab: &'a Lab<'a>,
    request: &'a Request,
    machine: &'a Machine,
    test_files: BTreeSet<&'a str>,
}

impl<'a> MutantMaker<'a> {
    pub fn new(lab: &'a Lab<'a>, request: &'a Request, machine: &'a Machine, tests: &'a [String]) -> Self {
        Self { lab, request, machine, test_files: tests.iter().map(|test| file_of(test)).collect() }
    }

    /// The unchanged code, a mutant that fails, and perhaps one that passes.
    pub fn make(&self, worker: &mut Worker, test: &str) -> Result<Result<Vec<BuiltItem>, Exclusion>> {
        let made = match self.record_sides(worker, test)? {
            Ok(sides) => self.members(worker, test, &sides)?,
            Err(refusal) => Err(refusal),
        };
        Ok(made.map_err(|refusal| Exclusion::of(test, refusal)))
    }

    fn record_sides(&self, worker: &mut Worker, test: &str) -> Result<Result<Vec<RecordedSide<'a>>, Refusal>> {
        if !self.lab.sources.has(file_of(test)) {
            return Ok(Err(member::hidden_file()));
        }
        let edits = Edits::default();
        let mut session = Session::new(self.lab, worker, test, &edits);
        let first = session.first_run()?;
        if let Some(refusal) = member::unusable(&first) {
            return Ok(Err(refusal));
        }
        if first.ending.outcome.fails() {
            return Ok(Err(("fails on the unchanged project", first.ending.describe())));
        }
        let lines = match session.lines(&first)? {
            Ok(lines) => lines,
            Err(why) => return Ok(Err(("cannot be traced", why))),
        };
        let mutations = self.mutations(test, &lines.ran)?;
        if mutations.is_empty() {
            return Ok(Err(("runs no code that can be mutated", String::new())));
        }
        // A prompt costs far less than a measurement, and a mutant's can only need more.
        let shown = [Shown { lab: self.lab, edits: &edits, lines: &lines }];
        or_refuse!(excerpts(self.request, test, &shown, &Methods::new(), Imported::Needed)?);
        let truth = session.measure(0)?.labels;
        if let Some(refusal) = flaky(&truth) {
            return Ok(Err(refusal));
        }

        let wants_survivor = seeded(self.request.seed, &["survivor", test]).random_bool(SURVIVOR_SHARE);
        let patience = (PATIENCE_FACTOR * first.seconds).max(LEAST_PATIENCE);
        let takes_crash = seeded(self.request.seed, &["crash", test]).random_bool(CRASH_SHARE);
        let (mut failing, mut passing, mut crashes) = (None, None, Vec::new());
        for (index, mutant) in mutations.iter().enumerate() {
            let wanted = |outcome: Outcome| match outcome {
                Outcome::Passed => wants_survivor && passing.is_none(),
                Outcome::Error if !takes_crash => {
                    crashes.push(index);
                    false
                }
                other => other.fails() && failing.is_none(),
            };
            if let Some(side) = self.try_mutant(worker, test, mutant, patience, wanted)? {
                let slot = if side.truth.outcome.fails() { &mut failing } else { &mut passing };
                *slot = Some(side);
            }
            let has_waited = crashes.first().is_some_and(|first| index >= first + TRIES_AFTER_CRASH);
            if (failing.is_some() || has_waited) && (passing.is_some() || !wants_survivor) {
                break;
            }
        }
        for index in crashes {
            if failing.is_none() {
                failing = self.try_mutant(worker, test, &mutations[index], patience, Outcome::fails)?;
            }
        }
        let Some(failing) = failing else {
            return Ok(Err(("no mutant makes it fail", format!("{} were tried", mutations.len()))));
        };
        let meta = Meta::new(test, Side::After, &self.lab.host.subject.source);
        Ok(Ok([RecordedSide { lab: self.lab, edits, workload: None, lines, truth, meta }, failing]
            .into_iter()
            .chain(passing)
            .collect()))
    }

    /// The mutations to try of the lines that ran, each on another line while there are any.
    fn mutations(&self, test: &str, ran: &BTreeSet<Place>) -> Result<Vec<(String, Mutation)>> {
        let mut lines = BTreeMap::<&str, BTreeSet<u32>>::new();
        for place in ran {
            lines.entry(&place.path).or_default().insert(place.line);
        }
        let mut found = Vec::new();
        for (path, lines) in lines.into_iter().filter(|(path, _)| !self.is_test_code(path)) {
            let file = self.lab.sources.file(path, &Edits::default())?;
            // A file that cannot be analysed has no mutants. It is reported when the prompt is written.
            let mutations = self.lab.language().mutations(&file.bytes, &lines).unwrap_or_default();
            found.extend(mutations.into_iter().map(|mutation| (path.to_owned(), mutation)));
        }
        let spread = |mutations: Vec<(String, Mutation)>| {
            order::spread(mutations, &format!("{} {test}", self.request.seed), |(path, mutation)| {
                let line = format!("{path}:{}", mutation.line);
                [line.clone(), line + &mutation.mutated]
            })
        };
        let mut found = spread(found);
        // A function that the test's file never names is at least one call away from it.
        let test_file = self.lab.sources.file(file_of(test), &Edits::default())?;
        let text = String::from_utf8_lossy(&test_file.bytes);
        let words: BTreeSet<&str> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let is_named = |place: &&Place| place.method.rsplit('.').next().is_some_and(|name| words.contains(name));
        let near: BTreeSet<(&str, u32)> = ran.iter().filter(is_named).map(|place| (&*place.path, place.line)).collect();
        found.sort_by_cached_key(|(path, mutation)| (mutation.tends_to_crash(), near.contains(&(path, mutation.line))));
        let rest = found.split_off(PREFERRED_MUTANTS.min(found.len()));
        found.extend(spread(rest).into_iter().take(MOST_MUTANTS - PREFERRED_MUTANTS));
        Ok(found)
    }

    /// A bug belongs in the code under test, not in a test or its helpers.
    fn is_test_code(&self, path: &str) -> bool {
        self.test_files.contains(path) || is_test_support(path)
    }

    /// Records a mutant if its outcome is `wanted`, comes from the test's own call, and repeats.
    fn try_mutant(
        &self,
        worker: &mut Worker,
        test: &str,
        (path, mutation): &(String, Mutation),
        patience: f64,
        wanted: impl FnOnce(Outcome) -> bool,
    ) -> Result<Option<RecordedSide<'a>>> {
        let edits = self.lab.sources.mutated(path, mutation)?;
        let mut session = Session::new(self.lab, worker, test, &edits).with_patience(patience);
        let first = session.first_run()?;
        if !first.has_window || !wanted(first.ending.outcome) {
            return Ok(None);
        }
        let Ok(lines) = session.lines(&first)? else { return Ok(None) };
        let truth = session.measure(0)?.labels;
        let Mutation { line, original, mutated, .. } = mutation.clone();
        let mutant = Some(Mutant { path: path.to_owned(), line, original, mutated });
        let meta = Meta { mutant, ..Meta::new(test, Side::Before, &self.lab.host.subject.source) };
        Ok(flaky(&truth).is_none().then_some(RecordedSide { lab: self.lab, edits, workload: None, lines, truth, meta }))
    }

    fn members(
        &self,
        worker: &mut Worker,
        test: &str,
        sides: &[RecordedSide],
    ) -> Result<Result<Vec<BuiltItem>, Refusal>> {
        let prompts = match context::prompts(self.request, self.machine, sides, &Methods::new())? {
            Ok(prompts) => prompts,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let group = format!("{}:{}", self.lab.host.subject.name, function_of(test));
        let mut members = Vec::new();
        for (side, prompt) in sides.iter().zip(prompts) {
            let mut session = Session::new(self.lab, worker, test, &side.edits);
            session.ranks_times = !member::is_brief(&side.truth);
            let rerun = session.measure(1)?.labels;
            if let Some(refusal) = flaky(&rerun) {
                return Ok(Err(refusal));
            }
            let link = side.meta.mutant.as_ref().map(serde_json::to_string).transpose()?;
            members.push(side.member((worker, self.request), (&group, link), prompt, rerun)?);
        }
        Ok(Ok(members))
    }
}
