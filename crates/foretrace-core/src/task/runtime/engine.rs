//! Answers questions by running their tests, and keeps only the answers that follow from the code alone.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::answer::{Answered, Unanswered, unanswered};
use super::compare::form;
use super::kind::Kind;
use super::question::{Asked, Target};
use crate::record::journal::{
    Chance, FURTHER_RUNS, Journal, ObservedRun, Observer, Occasion, Plan, Replacement, WORLDS, Watch, Watched,
};
use crate::record::survey::Survey;
use crate::record::{Edits, Entry, Lines, Outcome, Refusal, Session, Workload};
use crate::task::building::unusable;
use crate::worker::Ending;

/// An observed run may take this many times the timeout.
const ALLOWANCE: f64 = 5.0;
/// Changed code may never end. It gets this many seconds, and this many times what the test took.
const PATIENCE: (f64, f64) = (5.0, 20.0);

/// Grown code is observed several times, each of them slower. Its own call may take this share of the patience.
const WINDOW_SHARE: f64 = 0.15;

/// When a run is needed to confirm an answer: always, or after its tests have drawn on something.
#[derive(Clone, Copy)]
enum Needed {
    Always,
    AfterOrder,
    AfterTime,
    AfterLuck,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub most_events: usize,
    /// In characters.
    pub longest_value: usize,
    /// The events that one call may write of its own steps, and of its callees'.
    pub room: [u32; 2],
}

/// How much a run sees of the functions that are not watched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Others {
    Ignored,
    Followed,
    Surveyed,
}

/// What is known of a test before it is observed.
#[derive(Clone)]
pub struct KnownTest {
    /// How it ends unobserved. Without this it may end in any way, but must end soon.
    pub ending: Option<Ending>,
    pub seconds: f64,
    /// What ran, or why that cannot be known.
    pub lines: Result<Lines, String>,
    /// Set where edits may have changed the test's id.
    pub case: Option<usize>,
    /// What runs, if that is no test.
    pub workload: Option<Workload>,
    /// Whether it is too long for the many further runs that rule out luck. Large counts hardly agree by chance.
    pub is_long: bool,
}

impl KnownTest {
    pub fn entry<'a>(&'a self, test: &'a str) -> Entry<'a> {
        self.workload.as_ref().map_or(Entry::Test(test), Entry::Workload)
    }
}

/// By the test's id.
pub type Trials = BTreeMap<String, KnownTest>;

/// A journal, with the function of each of its watches as a file and a line.
pub struct Recorded {
    journal: Journal,
    watches: Vec<(usize, u32)>,
    /// Those of them in which the probe's tracer, which knows code by other means, saw a line run.
    traced: Vec<(usize, u32)>,
    /// The test's id, and which case of its function it is.
    pub ran_as: (String, usize),
}

impl Recorded {
    pub fn survey(&self) -> &Survey {
        &self.journal.survey
    }

    pub fn of(&self, target: &Target) -> Option<&Watched> {
        let key = (target.index, target.function.def_line);
        self.journal.watched.get(self.watches.iter().position(|watch| *watch == key)?)
    }
}

/// By the test's id.
pub type Recordings = BTreeMap<String, Answered<Recorded>>;

/// Runs tests on one state of the code.
pub struct QuestionEngine<'e, 'a> {
    pub observer: &'e mut Observer<'a>,
    pub edits: &'e Edits,
    pub limits: Limits,
}

impl QuestionEngine<'_, '_> {
    /// Runs a test unobserved. The error is for one whose own call does not run to an end.
    /// `patience` is in seconds, for grown code that may never end.
    pub fn trial(&mut self, entry: Entry, patience: Option<f64>) -> Result<Result<KnownTest, Refusal>> {
        let lab = self.observer.lab;
        let mut session = Session::new(lab, self.observer.usual_worker(), entry, self.edits);
        if let Some(seconds) = patience {
            session = session.with_patience_for_test(seconds);
        }
        let first = session.first_run()?;
        if let Some(refusal) = unusable(&first).or((!first.has_window).then(|| ("fails", first.ending.describe()))) {
            return Ok(Err(refusal));
        }
        if patience.is_some_and(|seconds| first.window_ns as f64 / 1e9 > seconds * WINDOW_SHARE) {
            return Ok(Err(("takes too long to be observed often", String::new())));
        }
        let workload = if let Entry::Workload(workload) = entry { Some(workload.clone()) } else { None };
        let (lines, seconds) = (session.lines(&first)?, first.seconds);
        Ok(Ok(KnownTest { lines, seconds, ending: Some(first.ending), case: None, workload, is_long: false }))
    }

    pub fn survey(&mut self, run: (&str, &KnownTest)) -> Result<Answered<Survey>> {
        Ok(self.record(Chance::USUAL, run, Vec::new(), Others::Surveyed)?.map(|recorded| recorded.journal.survey))
    }

    /// The answers that are the same in every world, and in further runs of the tests that draw on chance.
    /// Each has the steps to it, unless those differ between the runs.
    pub fn answers(&mut self, asked: &[Asked], trials: &Trials) -> Result<Vec<(Answered, Vec<String>)>> {
        self.observer.drawn.clear();
        let (answers, recordings) = self.answers_in(Chance::USUAL, &Vec::from_iter(asked), trials)?;
        let mut answers =
            Vec::from_iter(answers.into_iter().zip(asked.iter().map(|asked| account(asked, &recordings))));
        drop(recordings);
        let worlds = WORLDS[1..].iter().map(|world| (Chance::of(*world), Needed::Always));
        let further = (0..FURTHER_RUNS).map(|number| (Chance::further(number), Needed::AfterLuck));
        let unusual = [(Chance::REVERSED, Needed::AfterOrder), (Chance::SLOW, Needed::AfterTime)];
        for (chance, needed) in worlds.chain(unusual).chain(further) {
            let is_due = |asked: &Asked| {
                let mut drawn = asked.question.tests.iter().filter_map(|test| self.observer.drawn.get(test));
                let is_long = asked.question.tests.iter().any(|test| trials.get(test).is_some_and(|it| it.is_long));
                match needed {
                    Needed::Always => true,
                    Needed::AfterOrder => drawn.any(|drawn| drawn.order),
                    Needed::AfterTime => drawn.any(|drawn| drawn.time),
                    Needed::AfterLuck => !is_long && drawn.any(|drawn| drawn.luck),
                }
            };
            let standing =
                asked.iter().zip(&mut answers).filter(|(asked, (answer, _))| answer.is_ok() && is_due(asked));
            let (asked, answers): (Vec<&Asked>, Vec<_>) = standing.unzip();
            // A test that checks its own duration may fail in a slow run, which need not change the answer.
            let loose = matches!(needed, Needed::AfterTime).then(|| with_any_ending(trials));
            let (others, recordings) = self.answers_in(chance, &asked, loose.as_ref().unwrap_or(trials))?;
            for ((asked, (answer, steps)), other) in asked.into_iter().zip(answers).zip(others) {
                if *steps != account(asked, &recordings) {
                    steps.clear();
                }
                if let Some(refusal) = answer.as_ref().ok().and_then(|usual| disagreement(asked, usual, other)) {
                    *answer = Err(refusal);
                }
            }
        }
        Ok(answers)
    }

    /// One run of each test serves all the questions about it.
    pub fn answers_in(
        &mut self,
        chance: Chance,
        asked: &[&Asked],
        trials: &Trials,
    ) -> Result<(Vec<Answered>, Recordings)> {
        let mut recordings = Recordings::new();
        for (test, trial) in trials {
            let about: Vec<&Asked> =
                asked.iter().copied().filter(|asked| asked.question.tests.contains(test)).collect();
            if !about.is_empty() {
                let follows = about.iter().any(|asked| asked.question.kind.follows_callees());
                let (watches, others) =
                    (watches(&about, self.limits), if follows { Others::Followed } else { Others::Ignored });
                recordings.insert(test.clone(), self.record(chance, (test, trial), watches, others)?);
            }
        }
        let mut answers = Vec::new();
        for asked in asked {
            answers.push(match answer_from(asked, &recordings) {
                Ok(before) if asked.question.kind == Kind::WhatIf => self.lost_lines(chance, asked, trials, before)?,
                answer => answer,
            });
        }
        Ok((answers, recordings))
    }

    /// Those of the lines `before` that no test visits with the question's condition.
    fn lost_lines(&mut self, chance: Chance, asked: &Asked, trials: &Trials, before: Value) -> Result<Answered> {
        let mut lost: BTreeSet<u32> = serde_json::from_value(before)?;
        for (test, trial) in trials.iter().filter(|(test, _)| asked.question.tests.contains(test)) {
            let text = asked.question.details.expr.clone().unwrap_or_default();
            let mut watch = asked.target.watch();
            watch.replaced = Some(Replacement { lines: asked.span(), text });
            match self.record(
                chance,
                (test, &KnownTest { ending: None, ..trial.clone() }),
                vec![watch],
                Others::Ignored,
            )? {
                Ok(recorded) => {
                    let counts = recorded.of(&asked.target).into_iter().flat_map(|watched| &watched.counts);
                    counts.for_each(|(line, _)| _ = lost.remove(line));
                }
                Err(Unanswered { message, .. }) => {
                    let hint = other_condition(asked, &message);
                    return Ok(unanswered(format!("with that condition, {message}"), hint));
                }
            }
        }
        Ok(Ok(lost.into_iter().collect()))
    }

    pub fn record(
        &mut self,
        chance: Chance,
        (test, trial): (&str, &KnownTest),
        watches: Vec<Watch>,
        others: Others,
    ) -> Result<Answered<Recorded>> {
        let host = self.observer.lab.host;
        let callees = match &trial.lines {
            _ if others == Others::Ignored => Vec::new(),
            Ok(lines) => {
                let paths = lines.ran.iter().chain(&lines.ran_in_fixtures).map(|place| place.path.as_str());
                BTreeSet::from_iter(paths).iter().filter_map(|path| host.sources.binary_search(path).ok()).collect()
            }
            Err(_) => (0..host.sources.len()).collect(),
        };
        let Limits { most_events, longest_value, .. } = self.limits;
        let plan = Plan { watches, callees, surveys: others == Others::Surveyed, most_events, longest_value, chance };
        let most = host.options.timeout * ALLOWANCE;
        let seconds = if trial.ending.is_some() { most } else { most.min(PATIENCE.0 + PATIENCE.1 * trial.seconds) };
        let occasion = Occasion { entry: trial.entry(test), case: trial.case, edits: self.edits, seconds };
        let ObservedRun { ending, journal, ran_as } = self.observer.observe(occasion, &plan)?;
        let Some((journal, ran_as)) = journal.zip(ran_as).filter(|_| has_ended(&ending)) else {
            return Ok(unanswered(format!("{test} does not run to its end: {}", ending.summary()), OTHER_TEST));
        };
        if journal.is_full {
            let message = format!("{test} takes more than {most_events} steps that would have to be written down");
            return Ok(unanswered(message, "Ask about one call, or name a shorter test."));
        }
        if let Some(doubt) = journal.doubts.first() {
            return Ok(unanswered(format!("{test} cannot be observed: {doubt}"), OTHER_TEST));
        }
        if let Some(usual) = trial.ending.as_ref().filter(|usual| !usual.is_like(&ending)) {
            let message =
                format!("{test} ends differently when it is observed: {} became {}", usual.summary(), ending.summary());
            return Ok(unanswered(message, OTHER_TEST));
        }
        let has_run = |watch: &&Watch| {
            let mut ran = trial.lines.iter().filter(|_| trial.ending.is_some()).flat_map(|lines| &lines.ran);
            ran.any(|place| place.path == host.sources[watch.file] && watch.holds(place))
        };
        let key = |watch: &Watch| (watch.file, watch.header.1);
        let traced = plan.watches.iter().filter(has_run).map(key).collect();
        Ok(Ok(Recorded { journal, watches: plan.watches.iter().map(key).collect(), traced, ran_as }))
    }
}

const OTHER_TEST: &str = "Name another test.";

fn with_any_ending(trials: &Trials) -> Trials {
    trials.iter().map(|(test, trial)| (test.clone(), KnownTest { ending: None, ..trial.clone() })).collect()
}

/// The hint for a condition that gives no answer. Python quotes the name in the message of a `NameError`.
fn other_condition(asked: &Asked, message: &str) -> String {
    let unknown = message.split_once("raises NameError").and_then(|(_, message)| message.split('\'').nth(1));
    let nearest = unknown.and_then(|name| asked.target.nearest_local(name));
    nearest.map_or("Try another condition.".into(), |nearest| format!("The nearest local is {nearest}."))
}

fn has_ended(ending: &Ending) -> bool {
    ending.outcome == Outcome::Passed || ending.outcome.fails()
}

/// One watch for each function that is asked about.
fn watches(asked: &[&Asked], Limits { room, .. }: Limits) -> Vec<Watch> {
    let follows = asked.iter().filter(|asked| asked.question.kind.follows_callees() && !asked.question.kind.is_total());
    let (mut watches, follows) = (BTreeMap::new(), BTreeSet::from_iter(follows.map(|asked| &asked.target.name)));
    for asked in asked {
        let watch = watches.entry(&asked.target.name).or_insert_with(|| asked.target.watch());
        let follows = follows.contains(&asked.target.name);
        watch.room = [room[0], if follows { room[1] } else { 0 }];
        asked.add_to(watch);
    }
    watches.into_values().collect()
}

/// The answer in recordings that hold all that the question needs.
pub fn answer_from(asked: &Asked, recordings: &Recordings) -> Answered {
    let mut seen = Vec::new();
    for (test, recorded) in asked.question.tests.iter().filter_map(|test| recordings.get_key_value(test)) {
        let recorded = recorded.as_ref().map_err(Clone::clone)?;
        let Journal { file_doubts, callee_doubts, .. } = &recorded.journal;
        let is_missed = recorded.of(&asked.target).is_some_and(|watched| watched.count == 0)
            && !asked.target.function.is_generator
            && recorded.traced.contains(&(asked.target.index, asked.target.function.def_line));
        let missed = is_missed.then_some("it runs as code that was compiled beforehand");
        if let Some(doubt) = file_doubts.get(&asked.target.index).map(String::as_str).or(missed) {
            return unanswered(format!("{} cannot be observed: {doubt}", asked.target.name), OTHER_TEST);
        }
        let doubt = callee_doubts.iter().chain(file_doubts.values()).next();
        if let Some(doubt) = doubt.filter(|_| asked.question.kind.follows_callees()) {
            return unanswered(format!("calls cannot be followed: {doubt}"), "Ask about the function's own lines.");
        }
        seen.extend(recorded.of(&asked.target).map(|watched| (test.as_str(), watched)));
    }
    asked.answer(&seen)
}

/// The steps to an answer, in the recordings that it came from.
pub fn account(asked: &Asked, recordings: &Recordings) -> Vec<String> {
    let recorded = asked.question.tests.iter().filter_map(|test| Some((test, recordings.get(test)?.as_ref().ok()?)));
    asked.account(&Vec::from_iter(recorded.filter_map(|(test, one)| Some((test.as_str(), one.of(&asked.target)?)))))
}

fn disagreement(asked: &Asked, usual: &Value, other: Answered) -> Option<Unanswered> {
    let kind = asked.question.kind;
    let short = |answer: &Value| {
        let text = answer.to_string();
        text.char_indices().nth(100).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
    };
    let there = match other {
        Ok(other) if other == *usual || form(kind, &other) == form(kind, usual) => return None,
        Ok(other) => format!("it is {} instead of {}", short(&other), short(usual)),
        Err(why) => why.message,
    };
    Some(Unanswered {
        message: format!(
            "the answer does not follow from the code: with another hash seed, order of sets and files, random seed, folder, user, environment, clock and speed, {there}"
        ),
        hint: "Ask about something that depends on none of these.".into(),
        is_unstable: true,
    })
}
