//! Gives verdicts. The first answer that has to be run brings all of its task's stored answers with it, on every processor.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use serde_json::json;

use super::checking::Miss;
use super::executor::{ExecutionCache, Executor, on_threads};
use super::metrics::{DSR, PAIRED, PASS, WITH_TEST, WITHOUT_TEST};
use super::shapes::{AnswerCheck, ProgramMeta, ProgramTruth, PromptValues, ReadAnswer};
use super::{INPUT, OUTPUT, SIMPLIFY, SPEC, outputs, response};
use crate::digest::{Digest, Key};
use crate::error::failure;
use crate::language::python::environment::bare;
use crate::language::python::replies;
use crate::language::python::syntax::program::measures::measure;
use crate::language::python::syntax::program::uses::runners;
use crate::stats::Pair;
use crate::suite::{Item, Status, Suite};
use crate::task::{Judge, Unreadable, Verdict};
use crate::worker::World;
use crate::worker::programs::ProgramPool;

/// Goes up whenever a submission could end differently, which retires the stored verdicts.
const JUDGE_VERSION: u32 = 3;
const KIND: &str = "verdict";
/// This many submissions are held in memory, and then run and stored together.
const BATCH: usize = 5000;
/// The verdicts that the suite does not keep are forgotten when they are this many, since training never stops sending more.
const MOST_UNKEPT: usize = 20_000;

pub fn judge(suite: &Suite) -> Judge<'_> {
    let mut runner = AnswerRunner {
        suite,
        places: HashMap::new(),
        unkept: HashMap::new(),
        fit: HashSet::new(),
        has_read_ahead: !suite.keeps_work(),
    };
    Box::new(
        move |item, responses| {
            if item.task == OUTPUT.name { outputs::judge(item, responses) } else { runner.judge(item, responses) }
        },
    )
}

/// An item's check, with what tells it from any other.
struct KeyedCheck {
    check: AnswerCheck,
    digest: Digest,
    is_call: bool,
    /// The answer that passed when the item was built.
    truth: ProgramTruth,
    /// The code in the prompt.
    shown: String,
}

struct Submission {
    key: Digest,
    keyed: Arc<KeyedCheck>,
    answer: String,
}

impl KeyedCheck {
    fn of(item: &Item) -> Result<Arc<Self>> {
        let (check, is_call) = (AnswerCheck::of(item)?, item.task == INPUT.name);
        let digest = Key::new(KIND, JUDGE_VERSION).field("is_call", is_call).field("check", &check).digest();
        let (truth, shown) = (ProgramTruth::of(item)?, PromptValues::of(item)?.code);
        Ok(Arc::new(Self { check, digest, is_call, truth, shown }))
    }

    fn read(self: &Arc<Self>, item: &Item, response: &str) -> Result<Submission, Unreadable> {
        let stub = if item.task == SPEC.name { &*self.check.preamble } else { "" };
        let asked = replies::CodeRequest { names: &self.check.names, shown: &self.shown, stub };
        let answer = if self.is_call { response::call(response) } else { response::code(response, &asked) }?;
        Ok(Submission { key: Digest::of_parts([self.digest.as_str(), &answer]), keyed: self.clone(), answer })
    }

    fn run(&self, executor: &mut Executor, answer: &str) -> Result<Option<Miss>> {
        if self.is_call {
            executor.try_call(&self.check, answer)
        } else {
            executor.try_code(&self.check, answer, World::USUAL)
        }
    }
}

/// Whether the response that gives an item's truth earns the full reward.
pub fn accepts_truth(executor: &mut Executor, item: &Item) -> Result<bool> {
    let response = ProgramTruth::of(item)?.response();
    if item.task == OUTPUT.name {
        let verdicts = outputs::judge(item, &[Some(&response)])?;
        return Ok(verdicts.iter().flat_map(|it| &it.observations).all(|(_, pair)| pair.predicted == 1.0));
    }
    let keyed = KeyedCheck::of(item)?;
    let Ok(Submission { answer, .. }) = keyed.read(item, &response) else { return Ok(false) };
    let is_short = observations(item, &keyed, &ProgramMeta::of(item)?, Some(&answer))
        .iter()
        .all(|(name, it)| *name != DSR || it.predicted == 1.0);
    Ok(is_short && keyed.run(executor, &answer)?.is_none())
}

struct AnswerRunner<'a> {
    suite: &'a Suite,
    /// By the digest of the environment that the items were built in.
    places: HashMap<Digest, ProgramPool>,
    /// The verdicts that the suite does not keep.
    unkept: HashMap<Digest, Option<Miss>>,
    /// The checks that the true answer has passed here.
    fit: HashSet<Digest>,
    has_read_ahead: bool,
}

impl AnswerRunner<'_> {
    fn judge(&mut self, item: &Item, responses: &[Option<&str>]) -> Result<Vec<Verdict>> {
        let (keyed, meta) = (KeyedCheck::of(item)?, ProgramMeta::of(item)?);
        if self.unkept.len() > MOST_UNKEPT {
            self.unkept.clear();
            self.fit.clear();
        }
        let mut submissions = HashMap::new();
        for response in responses.iter().flatten() {
            submissions.entry(*response).or_insert_with(|| keyed.read(item, response));
        }
        if !self.has_read_ahead && !self.unknown(submissions.values().flatten())?.is_empty() {
            self.has_read_ahead = true;
            self.read_ahead(&item.task)?;
        }
        self.run(self.unknown(submissions.values().flatten())?)?;
        let verdict = |response: &Option<&str>| {
            let submission =
                response.map_or(Err(Unreadable::Unparsed), |text| submissions[text].as_ref().map_err(|why| *why));
            let miss = submission
                .ok()
                .map(|submission| self.known(&submission.key)?.context("a verdict is lost"))
                .transpose()?;
            let passed = submission.ok().filter(|_| matches!(miss, Some(None))).map(|submission| &*submission.answer);
            let fault = miss.flatten().map(|miss| miss.fault.to_string());
            let prediction =
                submission.map(|submission| json!(ReadAnswer { answer: submission.answer.clone(), fault }));
            Ok(Verdict { prediction, observations: observations(item, &keyed, &meta, passed) })
        };
        responses.iter().map(verdict).collect()
    }

    fn known(&self, key: &Digest) -> Result<Option<Option<Miss>>> {
        self.unkept.get(key).map_or_else(|| self.suite.recall(KIND, key), |miss| Ok(Some(miss.clone())))
    }

    /// Those without a verdict, each once.
    fn unknown<'t>(&self, submissions: impl Iterator<Item = &'t Submission>) -> Result<Vec<&'t Submission>> {
        let (mut seen, mut unknown) = (HashSet::new(), Vec::new());
        for submission in submissions.filter(|submission| seen.insert(&submission.key)) {
            unknown.extend(self.known(&submission.key)?.is_none().then_some(submission));
        }
        Ok(unknown)
    }

    fn read_ahead(&mut self, task: &str) -> Result<()> {
        let mut submissions = Vec::new();
        for key in self.suite.item_keys()?.iter().filter(|key| key.task == task) {
            let (item, answers) = (self.suite.item(&key.id)?, self.suite.answers(&key.prompt_digest)?);
            let keyed = KeyedCheck::of(&item).with_context(|| format!("cannot judge the item {}", item.id))?;
            let answered = answers.iter().filter(|(.., answer)| answer.status == Status::Answered);
            let responses: HashSet<&str> = answered.map(|(.., answer)| &*answer.response).collect();
            submissions.extend(responses.into_iter().filter_map(|response| keyed.read(&item, response).ok()));
            if submissions.len() >= BATCH {
                self.run(self.unknown(std::mem::take(&mut submissions).iter())?)?;
            }
        }
        self.run(self.unknown(submissions.iter())?)
    }

    fn run(&mut self, submissions: Vec<&Submission>) -> Result<()> {
        let mut by_environment = BTreeMap::<&Digest, Vec<&Submission>>::new();
        submissions.into_iter().for_each(|submission| {
            by_environment.entry(&submission.keyed.check.environment).or_default().push(submission)
        });
        for (environment, submissions) in by_environment {
            if !self.places.contains_key(environment) {
                let place = ProgramPool::new(bare::again(environment, &submissions[0].keyed.check.python)?)?;
                self.places.insert(environment.clone(), place);
            }
            tracing::debug!("running {} answers", submissions.len());
            let cache = ExecutionCache::new(&self.places[environment], self.suite);
            let ended = in_parallel(&cache, &submissions, &self.fit);
            cache.save()?;
            let (lost, kept): (Vec<_>, Vec<_>) =
                ended?.into_iter().partition(|(_, is_lost)| *is_lost || !self.suite.keeps_work());
            self.fit.extend(submissions.iter().map(|submission| submission.keyed.digest.clone()));
            self.suite.keep_all(KIND, &Vec::from_iter(kept.into_iter().map(|(verdict, _)| verdict)))?;
            self.unkept.extend(lost.into_iter().map(|(verdict, _)| verdict));
        }
        Ok(())
    }
}

/// A submission's key and verdict, and whether an interpreter was lost on the way.
type Ended = ((Digest, Option<Miss>), bool);

fn in_parallel(cache: &ExecutionCache, submissions: &[&Submission], fit: &HashSet<Digest>) -> Result<Vec<Ended>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let (mut executor, mut ended) = (cache.executor(), Vec::new());
        while let Some(Submission { key, keyed, answer }) = submissions.get(next.fetch_add(1, Ordering::Relaxed)) {
            let is_fit = if fit.contains(&keyed.digest) { Ok(()) } else { require_fit(&mut executor, keyed) };
            let miss = is_fit.and_then(|()| keyed.run(&mut executor, answer));
            let miss = miss.inspect_err(|_| next.store(submissions.len(), Ordering::Relaxed))?;
            ended.push(((key.clone(), miss), std::mem::take(&mut executor.has_lost)));
        }
        anyhow::Ok(ended)
    };
    let jobs = std::thread::available_parallelism().map_or(1, usize::from).min(submissions.len());
    on_threads(0..jobs, |_| work())
}

/// In an environment other than the item's own, right answers could fail for want of a package.
fn require_fit(executor: &mut Executor, keyed: &KeyedCheck) -> Result<()> {
    let environment = &executor.cache.place.environment;
    if environment.digest == keyed.check.environment {
        return Ok(());
    }
    keyed.run(executor, keyed.truth.answer())?.map_or(Ok(()), |miss| {
        Err(failure(
            format!(
                "{} cannot judge this suite, because even a true answer fails there: {}",
                environment.python.display(),
                miss.fault
            ),
            format!(
                "Set {} to a Python {} with the packages that the suite was built with.",
                bare::CHOICE,
                keyed.check.python
            ),
        ))
    })
}

/// `passed` is the answer, if it passed.
fn observations(
    item: &Item,
    keyed: &KeyedCheck,
    meta: &ProgramMeta,
    passed: Option<&str>,
) -> Vec<(&'static str, Pair)> {
    let pass = Pair::share(passed.is_some());
    let mut all = vec![(PASS, pass)];
    if item.task == SPEC.name {
        let has_test = item.id.ends_with("/with-test");
        all.push((if has_test { WITH_TEST } else { WITHOUT_TEST }, pass));
        all.push((PAIRED, Pair::classes(has_test, passed.is_some())));
    } else if item.task == SIMPLIFY.name {
        // Any program is one line when it is a string that is run.
        let original = keyed.truth.answer();
        let counted = passed.filter(|answer| runners(answer).is_subset(&runners(original)));
        let shorter = counted.and_then(measure).map(|answer| answer.loc).filter(|loc| Some(*loc) < meta.inflated_loc);
        all.push((DSR, Pair::share(shorter.map_or(0.0, |loc| meta.loc as f64 / loc.max(meta.loc).max(1) as f64))));
    }
    all
}
