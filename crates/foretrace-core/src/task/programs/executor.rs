//! Executions, each done once: the suite keeps their results.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::shapes::RunResult;
use crate::digest::{Digest, Key};
use crate::source::dataset::programs::Input;
use crate::suite::Suite;
use crate::worker::World;
use crate::worker::programs::{Execution, Fault, ProgramPool, Ran};

/// Goes up whenever an execution could end differently, which retires the stored ones.
const METHOD_VERSION: u32 = 4;
const KIND: &str = "execution";
/// This many results are written in one transaction.
const BATCH: usize = 500;
/// The most calls that share a process.
const SHARING: usize = 120;

pub struct ExecutionCache<'a> {
    pub place: &'a ProgramPool,
    suite: &'a Suite,
    unsaved: Mutex<HashMap<Digest, Ran>>,
}

impl<'a> ExecutionCache<'a> {
    pub fn new(place: &'a ProgramPool, suite: &'a Suite) -> Self {
        Self { place, suite, unsaved: Mutex::default() }
    }

    pub fn executor(&self) -> Executor<'_> {
        Executor { cache: self, has_lost: false, postponed: None }
    }

    fn unsaved(&self) -> MutexGuard<'_, HashMap<Digest, Ran>> {
        self.unsaved.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, key: Digest, ran: Ran) -> Result<()> {
        self.unsaved().insert(key, ran);
        // A suite that is only read would drop them, and work that was postponed needs them.
        let is_due = self.unsaved().len() >= BATCH && self.suite.keeps_work();
        if is_due { self.save() } else { Ok(()) }
    }

    pub fn save(&self) -> Result<()> {
        let mut unsaved = self.unsaved();
        self.suite.keep_all(KIND, &Vec::from_iter(unsaved.drain()))
    }
}

/// Runs programs for one thread, through the cache.
pub struct Executor<'a> {
    pub cache: &'a ExecutionCache<'a>,
    /// Set by a result that is not worth keeping.
    pub has_lost: bool,
    /// While this is set, `run` only notes the calls that could share a process, by their keys.
    postponed: Option<HashMap<Digest, PostponedCall>>,
}

struct PostponedCall {
    world: World,
    /// Calls share a process only with those that are observed in the same way.
    manner: (bool, Option<bool>),
    source: String,
    request: serde_json::Value,
    seconds: f64,
}

#[derive(Debug, thiserror::Error)]
#[error("an execution was postponed")]
struct Postponed;

impl Executor<'_> {
    pub fn run(&mut self, world: World, execution: Execution, seconds: f64) -> Result<Ran> {
        let cache = self.cache;
        let key = Key::new(KIND, METHOD_VERSION)
            .field("environment", &cache.place.environment.digest)
            .field("world", world.0)
            .field("seconds", seconds)
            .field("execution", execution)
            .digest();
        let unsaved = cache.unsaved().get(&key).cloned();
        if let Some(ran) = unsaved.map_or_else(|| cache.suite.recall(KIND, &key), |ran| Ok(Some(ran)))? {
            return Ok(ran);
        }
        if let Some(postponed) = self.postponed.as_mut().filter(|_| execution.can_share()) {
            let request = serde_json::to_value(execution)?;
            let manner = (request.get("trace").is_some(), request["reverses_orders"].as_bool());
            let source = request["sources"][0].as_str().unwrap_or_default().to_owned();
            postponed.insert(key, PostponedCall { world, manner, source, request, seconds });
            return Err(Postponed.into());
        }
        let ran = cache.place.run(world, execution, seconds)?;
        self.has_lost |= ran.is_lost;
        if !ran.is_lost {
            cache.add(key, ran.clone())?;
        }
        Ok(ran)
    }

    /// Does `work` for each of some recorded calls, whose executions share processes: a fork costs more than most of them.
    ///
    /// The work on each call is given up at the first execution that has no result yet, and begun again once all of those
    /// have run. Work that did not get its result that way has its executions run alone.
    pub fn for_each_call<C, T>(
        &mut self,
        calls: &[C],
        mut work: impl FnMut(&mut Self, &C) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut done = Vec::from_iter(calls.iter().map(|_| None));
        let mut may_share = true;
        while done.iter().any(Option::is_none) {
            self.postponed = may_share.then(HashMap::new);
            for (call, done) in calls.iter().zip(&mut done).filter(|(_, done)| done.is_none()) {
                match work(self, call) {
                    Err(error) if error.is::<Postponed>() => {}
                    result => *done = Some(result?),
                }
            }
            let postponed = self.postponed.take().unwrap_or_default();
            may_share = self.run_postponed(postponed)? > 0;
        }
        Ok(done.into_iter().flatten().collect())
    }

    /// Gives the number of those that got a result.
    fn run_postponed(&self, postponed: HashMap<Digest, PostponedCall>) -> Result<usize> {
        let (mut calls, mut count) = (Vec::from_iter(postponed), 0);
        // Programs that begin alike have functions in common, which a process rewrites only once.
        calls.sort_by_cached_key(|(key, call)| (call.world.0, call.manner, call.source.clone(), key.clone()));
        for mut rest in calls.chunk_by(|(_, a), (_, b)| (a.world, a.manner) == (b.world, b.manner)) {
            while let Some((_, first)) = rest.first() {
                let next = &rest[..rest.len().min(SHARING)];
                let requests = Vec::from_iter(next.iter().map(|(_, call)| &call.request));
                let results = self.cache.place.run_shared(first.world, &requests, first.seconds)?;
                rest = &rest[if results.is_empty() { next.len() } else { results.len().min(next.len()) }..];
                count += results.len();
                next.iter().zip(results).try_for_each(|((key, _), ran)| self.cache.add(key.clone(), ran))?;
            }
        }
        Ok(count)
    }
}

/// Does `work` for each part on a thread of its own, and joins what they give in the order of the parts.
pub fn on_threads<P: Send, T: Send>(
    parts: impl Iterator<Item = P>,
    work: impl Fn(P) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(parts.map(|part| scope.spawn(|| work(part))));
        let mut all = Vec::new();
        for thread in threads {
            all.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(all)
    })
}

/// `is_studied` asks also for what only a build needs.
pub fn execution<'a>(sources: &'a [&'a str], input: &'a Input, is_studied: bool) -> Execution<'a> {
    match input {
        Input::Call(call) => Execution::Call { sources, call, with_str: is_studied, counts_visits: is_studied },
        Input::Stdin(stdin) => Execution::Script { sources, stdin, counts_visits: is_studied },
    }
}

pub fn outcome(ran: &Ran, input: &Input) -> Result<RunResult, Fault> {
    match (&ran.fault, input, &ran.value) {
        (Some(fault), ..) => Err(fault.clone()),
        (_, Input::Stdin(_), _) => Ok(RunResult::Printed { stdout: ran.stdout.clone() }),
        (.., Some(value)) => {
            Ok(RunResult::Value { output: value.text.clone(), kind: value.kind.clone(), is_data: value.is_data })
        }
        _ => Err(Fault::Stopped("it ended without a result".into())),
    }
}
