//! Items from a project: calls that its tests make, each as a short program that stands alone.
//!
//! The driver's `calls` package records the calls and writes the programs. Each is then proved here, and from there on
//! is a single program like any other.

mod proof;
mod secrets;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::proof::further_worlds;
use self::secrets::{PrivateData, PublicWords};
use super::{ItemMaker, ProgramJob, minor};
use crate::digest::{Digest, Key};
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::language::python::environment::bare;
use crate::record::{Lab, file_of};
use crate::source::dataset::programs::Program;
use crate::suite::Exclusion;
use crate::task::programs::executor::{ExecutionCache, Executor};
use crate::task::programs::shapes::{CallMeta, ProgramMeta, RunResult};
use crate::task::runtime::rung::{Difficulty, LadderOptions};
use crate::task::{Builder, BuiltItem, CandidateResult, Candidates, ItemSet, Request, Summary, order};
use crate::worker::programs::ProgramPool;
use crate::worker::{CallsRequest, Worker, import_timeout};

pub const TEMPLATE: &str = include_str!("prompt.jinja");
/// Raised whenever the same tests would give other calls.
const VERSION: u32 = 4;
/// Programs are written with `ast.unparse`.
const OLDEST_MINOR: u32 = 9;
/// In characters, with the call.
const LONGEST_PROGRAM: usize = 10_000;
/// Tests run together in batches, since an import costs as much as many calls. A batch has runs of tests from one file,
/// and several of those, so that a limited suite is not about one file.
const BATCH_TESTS: usize = 240;
const BATCH_FILES: usize = 16;
const RUN_TESTS: usize = 60;
/// The most calls of one batch, which bounds the memory that its results take.
const MOST_OF_BATCH: usize = 2000;
/// The most items that are about one function, and the most of those that one batch may offer.
const MOST_OF_FUNCTION: usize = 60;
const MOST_OF_FUNCTION_IN_BATCH: usize = 30;
/// A function has at most as many variants as `--variants` gives this many of its calls, and a batch as this many.
const VARIED_OF_FUNCTION: usize = 6;
const VARIED_OF_BATCH: usize = 200;
/// The most items that run the same lines in the same order, and the most that have one result.
const MOST_WITH_PATH: usize = 3;
const MOST_WITH_ANSWER: usize = 3;

/// The driver's reply.
#[derive(Serialize, Deserialize)]
struct RecordedCalls {
    calls: Vec<RecordedCall>,
    /// The functions and tests that gave no call, each with the commonest reason.
    refused: Vec<(String, String)>,
    /// The files that were read, each with the test that did so unless an import did.
    reads: Vec<(String, Option<String>)>,
}

#[derive(Serialize, Deserialize)]
struct RecordedCall {
    /// As `PATH::NAME`.
    function: String,
    test: String,
    code: String,
    call: String,
    /// What the project's own code gave.
    outcome: RunResult,
    /// A digest of the lines that ran, in their order.
    path: String,
    /// Whether its arguments have to be worked out: neither a constant nor the result itself will do for them.
    is_open: bool,
    /// The same function on other arguments, which were made from this call's.
    variants: Vec<Self>,
}

/// What the work on all batches shares.
struct CallBuild<'a> {
    lab: &'a Lab<'a>,
    request: &'a Request,
    options: LadderOptions,
    template: Digest,
    public: PublicWords,
}

pub fn build<M: ItemMaker>(lab: &Lab, request: &Request, notify: Notify) -> Result<Summary> {
    let place = pool(lab)?;
    notify(Event::Step("Listing the tests".into()));
    let mut first = lab.host.worker();
    let found = lab.discover(&mut first, &request.selectors)?;
    let mut builder = Builder::new(M::TASK, &lab.host.subject.source, lab.suite, request, notify);
    builder.checks_truths = !crate::task::programs::is_own(M::TASK);
    builder.run_by(&place.environment.version, lab.gaps());
    builder.exclude_unusable(&found);

    let all = batches(&found.tests, request.seed);
    let candidates = Candidates { all: &all, noun: "groups of tests", flag: "--test", least_items: 1 };
    let cache = ExecutionCache::new(&place, lab.suite);
    let workers = std::iter::once(first).chain(std::iter::repeat_with(|| lab.host.worker()));
    let (options, template) = (request.options()?, lab.suite.put_blob(M::CALL_TEMPLATE)?);
    let build = CallBuild { lab, request, options, template, public: PublicWords::new() };
    let summary = builder.try_in_order(workers, candidates, |worker, tests| match build.record(worker, tests)? {
        Ok(recorded) => build.items::<M>(&mut cache.executor(), recorded),
        Err(cause) => Ok(CandidateResult {
            exclusions: Vec::from_iter(tests.iter().map(|test| Exclusion::of(test, ("cannot be run", cause.clone())))),
            ..CandidateResult::default()
        }),
    });
    cache.save()?;
    summary
}

/// Programs import only the standard library, and run on the project's interpreter.
fn pool(lab: &Lab) -> Result<ProgramPool> {
    let environment = lab.host.subject.python()?;
    let number = minor(&environment.version).strip_prefix("3.").and_then(|minor| minor.parse::<u32>().ok());
    if number.is_some_and(|number| number < OLDEST_MINOR) {
        return Err(usage(
            format!("calls are recorded on Python 3.{OLDEST_MINOR} or later, and this is {}", environment.version),
            "Name a newer interpreter with --python.",
        ));
    }
    if environment.image.is_some() {
        return Err(usage(
            "calls are replayed on this machine, and this project's interpreter is in an image",
            "Name the project's folder or its git URL, and an interpreter with --python if it needs one.",
        ));
    }
    ProgramPool::new(bare::open(Some(&environment.python))?)
}

/// `tests` are sorted. The batches are of about one size and of an even number, so that no job is left to work alone.
fn batches(tests: &[String], seed: u64) -> Vec<Vec<String>> {
    let runs = tests.chunk_by(|a, b| file_of(a) == file_of(b)).flat_map(|file| file.chunks(RUN_TESTS));
    let runs = order::spread(runs, &seed.to_string(), |run| [file_of(&run[0]).into(), run[0].clone()]);
    let count = tests.len().div_ceil(BATCH_TESTS).max(runs.len().div_ceil(BATCH_FILES));
    let mut batches = vec![Vec::new(); count.next_multiple_of(2).min(runs.len())];
    for run in runs {
        if let Some(smallest) = batches.iter_mut().min_by_key(|batch| batch.len()) {
            smallest.extend_from_slice(run);
        }
    }
    let shuffled = |tests: &[String]| Vec::from_iter(order::candidates(tests, seed).into_iter().map(String::from));
    batches.iter().map(|tests| shuffled(tests)).collect()
}

impl CallBuild<'_> {
    /// Every task that is built from the same tests uses one recording. The inner error says why there is none.
    fn record(&self, worker: &mut Worker, tests: &[String]) -> Result<Result<RecordedCalls, String>> {
        let paths = BTreeSet::from_iter(tests.iter().map(|test| file_of(test)));
        let variants = self.options.variants();
        let wanted = self.request.limit.map_or(usize::MAX, |limit| limit.saturating_mul(8));
        let request = CallsRequest {
            paths: &Vec::from_iter(paths),
            tests,
            most: wanted.min(MOST_OF_BATCH),
            variants,
            most_variants_of_function: variants * VARIED_OF_FUNCTION,
            most_variants: wanted.min(variants * VARIED_OF_BATCH),
            most_of_function: MOST_OF_FUNCTION_IN_BATCH,
            most_with_path: MOST_WITH_PATH,
            most_with_answer: MOST_WITH_ANSWER,
            room: self.request.context_chars.min(LONGEST_PROGRAM),
            timeout: import_timeout(self.lab.host.options),
        };
        let key = Key::new("calls", VERSION).field("request", &request).digest();
        let record = || Ok(worker.record_calls(&request)?.map(|recorded| self.without_secrets(recorded)));
        self.lab.remember("calls", key.as_str(), record)
    }

    /// Before they are stored, since a suite may be shared.
    fn without_secrets(&self, RecordedCalls { mut calls, mut refused, reads }: RecordedCalls) -> RecordedCalls {
        let secrets = PrivateData::of(self.lab, &reads, &self.public);
        let telling = calls.extract_if(.., |call| secrets.may_be_in(call));
        refused.extend(telling.map(|call| (call.function, secrets::SECRET.to_owned())));
        calls.iter_mut().for_each(|call| call.variants.retain(|variant| !secrets.may_be_in(variant)));
        RecordedCalls { calls, refused, reads: Vec::new() }
    }

    fn items<M: ItemMaker>(&self, executor: &mut Executor, recorded: RecordedCalls) -> Result<CandidateResult> {
        let exclusions =
            recorded.refused.iter().map(|(name, reason)| Exclusion::of(name, (reason.as_str(), String::new())));
        let mut result = CandidateResult { exclusions: exclusions.collect(), ..CandidateResult::default() };
        let calls = recorded
            .calls
            .iter()
            .flat_map(|call| [(call, false)].into_iter().chain(call.variants.iter().map(|variant| (variant, true))));
        let calls = calls.filter(|(call, _)| call.is_open || !M::ASKS_FOR_INPUT);
        // Every function comes once before any comes again.
        let calls = order::spread(calls, &self.request.seed.to_string(), |(call, _)| {
            [call.function.clone(), call.outcome.text().to_owned()]
        });
        // A few more than the limit, since the caps may turn some away.
        let most = self.request.limit.map_or(usize::MAX, |limit| limit.saturating_add(limit / 4 + 3));
        let (mut metas, mut rest) = (HashMap::new(), &calls[..]);
        while !rest.is_empty() && result.sets.len() < most {
            let next;
            (next, rest) = rest.split_at(rest.len().min(most - result.sets.len()));
            let made = executor.for_each_call(next, |executor, &call| self.item::<M>(executor, call, &mut metas))?;
            for (CandidateResult { sets, exclusions, .. }, &(call, is_variant)) in made.into_iter().zip(next) {
                let of_function =
                    if is_variant { self.options.variants() * VARIED_OF_FUNCTION } else { MOST_OF_FUNCTION };
                result.sets.extend(sets.into_iter().map(|set| capped(set, call, (is_variant, of_function))));
                let named = |exclusion| Exclusion { name: call.function.clone(), ..exclusion };
                result.exclusions.extend(exclusions.into_iter().filter(|_| !is_variant).map(named));
            }
        }
        Ok(result)
    }

    /// `metas` are the measures of the programs so far, since many calls have the same one.
    fn item<'c, M: ItemMaker>(
        &self,
        executor: &mut Executor,
        (call, is_variant): (&'c RecordedCall, bool),
        metas: &mut HashMap<&'c str, ProgramMeta>,
    ) -> Result<CandidateResult> {
        let (example, work) = match proof::prove(executor, call)? {
            Ok(proved) => proved,
            Err(refusal) => return Ok(Exclusion::of(&call.function, refusal).into()),
        };
        if !self.options.rungs().contains(&work.rung()) {
            return Ok(CandidateResult::default());
        }
        let (subject, python) = (self.lab.host.subject, &executor.cache.place.environment.version);
        let program = Program {
            id: format!("call-{}", &Digest::of_parts([minor(python), &call.code, &call.call]).as_str()[..16]),
            name: format!("{}/{}", subject.name, call.function),
            code: call.code.clone(),
            ..Program::default()
        };
        let recorded = CallMeta {
            source: subject.source.clone(),
            function: call.function.clone(),
            test: call.test.clone(),
            rung: work.rung(),
            difficulty: Difficulty::of_rung(work.rung()),
            work,
            varied: is_variant,
        };
        let measured = metas.entry(&call.code).or_insert_with(|| super::meta(&program, python)).clone();
        let (id, name) = (program.id.clone(), program.name.clone());
        let job = ProgramJob {
            executor,
            program: &program,
            bare: call.code.clone(),
            seed: self.request.seed,
            timeout: proof::SECONDS,
            meta: ProgramMeta { id, program: name, recorded: Some(recorded), ..measured },
            warnings: Vec::new(),
            proved: Some(example),
        };
        let mut result = job.finish::<M>(&self.template, self.lab.suite, self.request)?;
        result.sets.iter_mut().flat_map(|set| &mut set.members).for_each(BuiltItem::pack);
        Ok(result)
    }
}

/// The driver keeps to these caps within a batch, and the selector over all of them.
fn capped(set: ItemSet, recorded: &RecordedCall, (is_variant, of_function): (bool, usize)) -> ItemSet {
    let RecordedCall { function, code, call, outcome, path, .. } = recorded;
    let caps = [
        (["program", code, call], 1),
        (["function", function, if is_variant { "variants" } else { "" }], of_function),
        (["path", function, path], MOST_WITH_PATH),
        (["result of", function, outcome.text()], 1),
        (["result", outcome.text(), ""], MOST_WITH_ANSWER),
    ];
    let answer = Some((String::new(), Digest::of(outcome.text()).short().to_owned()));
    ItemSet { caps: caps.map(|(parts, most)| (Digest::of_parts(parts).number(), most)).into(), answer, ..set }
}
