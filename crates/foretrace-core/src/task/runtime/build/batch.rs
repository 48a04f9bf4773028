//! From a few tests of one file, or from a workload, to their items.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use anyhow::Result;
use clap::ValueEnum;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::super::engine::{KnownTest, Limits, QuestionEngine, Trials};
use super::super::kind::Kind;
use super::super::rung::{LadderOptions, TOP_RUNG};
use super::exploring::explore;
use super::filter::QuestionFilter;
use super::growing::{self, Grown};
use super::mining::Miner;
use super::twins;
use super::variants::{self, QuestionFamily};
use super::writing::{ItemWriter, Solved, TEMPLATE};
use crate::digest::{Key, seeded};
use crate::language::python::syntax::MODULE;
use crate::record::journal::Observer;
use crate::record::{Edits, Entry, Outcome, SourceFile, Workload, WorkloadOrigin};
use crate::suite::Exclusion;
use crate::task::{BuiltItem, Request, context};

/// Raised whenever a batch would give other items.
const VERSION: u32 = 11;
/// A longer value could not be asked for. A longer call keeps only its ends and a few of its later visits.
pub const LIMITS: Limits = Limits { most_events: 200_000, longest_value: 300, room: [8000, 4000] };
/// A batch gives about this many questions, however few the kinds.
const QUESTIONS: usize = 12;
/// Runs cost more than the questions that share them, so each kind gives this many.
const OF_A_KIND: usize = 3;
/// What a sparing batch confirms of each rung, and half of what it does of the scarce upper ones. A limited build takes no more.
const SPARING_OF_A_RUNG: usize = 2;
/// The project's tests fill the rungs below these as they are. A workload mostly gives estimates, which stand lower.
const FIRST_GROWN_RUNG: u32 = 5;
pub const FIRST_WORKLOAD_RUNG: u32 = 4;
/// Seconds for a workload that was grown to be timed, and not to be observed.
const PATIENCE_OF_A_WORKLOAD: f64 = 2.0;
/// A run with more visits is not repeated eighteen times to rule out luck.
const LONG_RUN: u64 = 50_000;

/// What is recorded together, and gives questions of one group.
#[derive(Debug, Clone, Copy, Serialize)]
pub enum Batch<'a> {
    Tests(&'a [String]),
    /// The same, with larger inputs.
    GrownTests(&'a [String]),
    Workload(&'a Workload),
}

#[derive(Default, Serialize, Deserialize)]
pub struct BatchItems {
    /// Each question's item, and then those of its variants.
    pub families: Vec<Vec<BuiltItem>>,
    pub exclusions: Vec<Exclusion>,
}

impl<'a> Batch<'a> {
    pub fn tests(self) -> &'a [String] {
        match self {
            Self::Tests(tests) | Self::GrownTests(tests) => tests,
            Self::Workload(_) => &[],
        }
    }

    /// Whether foretrace has made it, and not the user or the project.
    fn is_grown(self) -> bool {
        match self {
            Self::Tests(_) => false,
            Self::GrownTests(_) => true,
            Self::Workload(workload) => !matches!(workload.origin, WorkloadOrigin::Script(_)),
        }
    }

    /// The rungs that it is to give, of those that are wanted.
    pub fn rungs(self, options: &LadderOptions) -> RangeInclusive<u32> {
        let least = match self {
            Self::GrownTests(_) => FIRST_GROWN_RUNG,
            Self::Workload(_) if self.is_grown() => FIRST_WORKLOAD_RUNG,
            _ => 1,
        };
        least.max(*options.rungs().start())..=*options.rungs().end()
    }
}

/// What the batches of one build have in common.
#[derive(Clone, Copy)]
pub struct Wishes<'a> {
    pub request: &'a Request,
    pub options: &'a LadderOptions,
    /// Whether batches are so plentiful that each need confirm only the first few of its questions.
    pub is_sparing: bool,
}

pub fn make(observer: &mut Observer, wishes: Wishes, batch: Batch) -> Result<BatchItems> {
    let Wishes { request, options, is_sparing } = wishes;
    let key = Key::new("questions", VERSION)
        .field("template", TEMPLATE)
        .field("seed", request.seed)
        .field("context_chars", request.context_chars)
        .field("kinds", &request.kinds)
        .field("rungs", batch.rungs(options))
        .field("variants", options.variants())
        .field("perturbations", &request.perturbations)
        .field("is_sparing", is_sparing)
        .field("batch", batch);
    let lab = observer.lab;
    lab.remember("questions", key.digest().as_str(), || match batch {
        Batch::GrownTests(tests) => match growing::grow(observer, request, tests, batch.rungs(options))? {
            Some(grown) => record(observer, wishes, batch, Some(&grown)),
            None => Ok(BatchItems::default()),
        },
        _ => record(observer, wishes, batch, None),
    })
}

/// Runs each entry unobserved, and keeps those that can be asked about.
fn try_all(
    engine: &mut QuestionEngine,
    entries: &[Entry],
    patience: Option<f64>,
    made: &mut BatchItems,
) -> Result<Trials> {
    let mut trials = Trials::new();
    for &entry in entries {
        let may_be_shown = entry.script().is_some() || engine.observer.lab.sources.has(entry.file());
        let trial = if may_be_shown { engine.trial(entry, patience)? } else { Err(context::hidden_file()) };
        match trial.and_then(|trial| match (&trial.ending, &trial.lines) {
            // A grown test may trip over its own result, once the work is done.
            (Some(ending), _)
                if ending.outcome != Outcome::Passed && (patience.is_none() || entry.script().is_some()) =>
            {
                Err(("fails", ending.describe()))
            }
            (_, Err(why)) => Err(("cannot be traced", why.clone())),
            _ => Ok(trial),
        }) {
            Ok(trial) => _ = trials.insert(entry.id().to_owned(), trial),
            Err(refusal) => made.exclusions.push(Exclusion::of(entry.id(), refusal)),
        }
    }
    Ok(trials)
}

fn record(
    observer: &mut Observer,
    Wishes { request, options, is_sparing }: Wishes,
    batch: Batch,
    grown: Option<&Grown>,
) -> Result<BatchItems> {
    let (lab, unchanged, mut made) = (observer.lab, Edits::default(), BatchItems::default());
    let (group, entries) = match &batch {
        Batch::Workload(workload) if batch.is_grown() => (workload.origin.detail(), vec![Entry::Workload(workload)]),
        Batch::Workload(workload) => (workload.name.as_str(), vec![Entry::Workload(workload)]),
        Batch::Tests(tests) | Batch::GrownTests(tests) => {
            (tests[0].as_str(), Vec::from_iter(grown.map_or(*tests, |grown| &grown.tests).iter().map(Entry::from)))
        }
    };
    let (edits, change) = (grown.map_or(&unchanged, |grown| &grown.edits), grown.map(|grown| &grown.change));
    let mut engine = QuestionEngine { observer, edits, limits: LIMITS };
    engine.observer.drawn.clear();
    let patience = if grown.is_some() { growing::PATIENCE } else { PATIENCE_OF_A_WORKLOAD };
    let tried = try_all(&mut engine, &entries, batch.is_grown().then_some(patience), &mut made)?;
    let mut writer =
        ItemWriter { lab, request, group, edits, grown: change, trials: &tried, contexts: BTreeMap::new() };
    let (mut trials, mut surveys, mut estimated) = (Trials::new(), BTreeMap::new(), BTreeSet::new());
    for (test, trial) in &tried {
        let surveyed = match writer.context(std::slice::from_ref(test))? {
            Ok(context) => (engine.survey((test, trial))?)
                .map(|survey| (survey, context.uses_generator))
                .map_err(|why| ("cannot be observed", why.message)),
            Err(refusal) => Err(refusal),
        };
        match surveyed {
            Ok((survey, _)) if grown.is_some_and(|grown| !grown.is_worth_its_length(&survey)) => {}
            Ok((survey, uses_generator)) => {
                let (drawn, mut trial) = (engine.observer.drawn.get(test).copied().unwrap_or_default(), trial.clone());
                trial.is_long = survey.visits() > LONG_RUN;
                estimated
                    .extend((uses_generator || drawn.generator || drawn.luck && trial.is_long).then(|| test.clone()));
                trials.insert(test.clone(), trial);
                surveys.insert(test.clone(), survey);
            }
            Err(refusal) => made.exclusions.push(Exclusion::of(test, refusal)),
        }
    }
    if !trials.is_empty() {
        let mut rng = seeded(request.seed, &["questions", entries[0].id()]);
        let explored = explore(&mut engine, &trials, &surveys, &mut rng)?;
        for (test, recorded) in &explored.recordings {
            let why = recorded.as_ref().err().map(|why| ("cannot be observed", why.message.clone()));
            made.exclusions.extend(why.map(|refusal| Exclusion::of(test, refusal)));
        }
        let filter = match entries[0].script() {
            Some(script) => QuestionFilter::new(&SourceFile::of_script(script), trials.keys()),
            None => QuestionFilter::new(&*lab.sources.file(entries[0].file(), edits)?, trials.keys()),
        };
        let mut kinds = Kind::value_variants().to_vec();
        kinds.retain(|kind| request.kinds.is_empty() || request.kinds.contains(&kind.name()));
        kinds.shuffle(&mut rng);
        // Grown inputs and workloads are new already.
        let variants = if matches!(batch, Batch::Tests(_)) { options.variants() } else { 0 };
        let quota = |kind: Kind| {
            let needs_own_runs = kind == Kind::WhatIf || variants > 0 || !request.perturbations.is_empty();
            let usual = QUESTIONS.div_ceil(kinds.len().max(1)) * if kind.is_scarce() { 2 } else { 1 };
            if needs_own_runs { usual } else { usual.max(OF_A_KIND) }
        };
        let imports =
            |trial: &KnownTest| trial.lines.iter().flat_map(|lines| &lines.ran).any(|place| place.method == MODULE);
        let importing = trials.iter().filter(|(_, trial)| imports(trial)).map(|(test, _)| test.clone()).collect();
        let (explored, rungs) = (&explored, batch.rungs(options));
        let miner = Miner { explored, filter: &filter, estimated: &estimated, importing: &importing, rungs, rng };
        let mut mined = miner.mine(&kinds, |kind| quota(kind) * variants::pool(variants, kind));
        if is_sparing && variants == 0 {
            let mut counts = BTreeMap::<_, usize>::new();
            mined.retain(|mined| {
                let count = counts.entry((mined.work.rung(), mined.is_estimate)).or_default();
                *count += 1;
                *count <= SPARING_OF_A_RUNG * if mined.work.rung() >= FIRST_GROWN_RUNG { 2 } else { 1 }
            });
        }
        let mut families = Vec::new();
        for solved in solve(&mut engine, mined, (&trials, &filter), &mut made)? {
            match writer.item(&solved, None)? {
                Ok(item) => families.push(QuestionFamily::new(solved, item)),
                Err(refusal) => {
                    made.exclusions.push(Exclusion::of(&solved.mined.asked.question.tests.join(", "), refusal))
                }
            }
        }
        if variants > 0 {
            variants::add(engine.observer, &writer, explored, &mut families, (variants, quota))?;
        }
        for QuestionFamily { solved, items, .. } in families {
            let mut family = Vec::from_iter(items.into_iter().map(BuiltItem::from));
            if entries[0].script().is_none() {
                family[0].twins = twins::make(engine.observer, &mut writer, &solved, &family[0].item)?;
            }
            made.families.push(family);
        }
    }
    let mut seen = BTreeSet::new();
    // That grown inputs make a test fail, or give no question, is no news to its author.
    made.exclusions.retain(|it| !batch.is_grown() && seen.insert((it.name.clone(), it.reason.clone())));
    if made.families.is_empty() && made.exclusions.is_empty() && !batch.is_grown() {
        let is_narrowed = options.rungs() != (1..=TOP_RUNG);
        let reason = if is_narrowed {
            "gives no question worth asking on the rungs of --rung"
        } else {
            "gives no question worth asking"
        };
        made.exclusions.extend(trials.keys().map(|test| Exclusion::of(test, (reason, String::new()))));
    }
    Ok(made)
}

/// Records each answer again as `query` does, and keeps those that are worth asking for.
fn solve(
    engine: &mut QuestionEngine,
    mined: Vec<super::mining::Mined>,
    (trials, filter): (&Trials, &QuestionFilter),
    made: &mut BatchItems,
) -> Result<Vec<Solved>> {
    let answers = engine.answers(&Vec::from_iter(mined.iter().map(|mined| mined.asked.clone())), trials)?;
    let mut solved = Vec::new();
    for (mined, (answer, steps)) in mined.into_iter().zip(answers) {
        let (question, function) = (&mined.asked.question, &mined.asked.target.name);
        match answer {
            Ok(answer) if filter.admits(&mined, &answer) => solved.push(Solved { mined, answer, steps }),
            Err(why) if why.is_unstable => {
                let name = format!("{} of {function} in {}", question.kind.name(), question.tests.join(", "));
                made.exclusions.push(Exclusion::of(&name, ("its answer does not follow from the code", why.message)));
            }
            _ => {}
        }
    }
    Ok(solved)
}
