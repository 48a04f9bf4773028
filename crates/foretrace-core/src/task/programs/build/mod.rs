//! Builds items from programs. What the five tasks share is here, and each says what it makes of one program.

mod calls;
mod checks;
mod examples;
mod hidden;
mod predicting;
mod traces;
mod writing;

use std::collections::HashMap;

use anyhow::Result;
use rand_chacha::ChaCha8Rng;
use serde_json::{Map, Value, json};

pub use calls::further_worlds;
pub use examples::worlds;
pub use predicting::{InputItems, OutputItems};
pub use traces::Traces;
pub use writing::{Repair, Simplify, Spec};

use super::executor::{ExecutionCache, Executor};
use super::judge::accepts_truth;
use super::response::fence_for;
use super::shapes::ProgramMeta;
use crate::digest::{Digest, Key, seeded};
use crate::error::usage;
use crate::event::Notify;
use crate::language::python::syntax::program::describing::without_docstrings;
use crate::language::python::syntax::program::measures::measure;
use crate::record::Refusal;
use crate::source::dataset::programs::Program;
use crate::suite::{Exclusion, Item, Prompt, Suite, prompt_digest};
use crate::task::fairness::UNWINNABLE;
use crate::task::runtime::rung::LadderOptions;
use crate::task::{Builder, CandidateResult, Candidates, ItemSet, Material, Request, Summary, order};
use crate::worker::programs::Fault;

/// The items of one program, or why it gives none.
type Made = Result<Result<Vec<Draft>, Refusal>>;

pub trait ItemMaker {
    const TASK: &str;
    const TEMPLATE: &str = include_str!("prompt.jinja");
    /// For a call that was recorded in a project.
    const CALL_TEMPLATE: &str = calls::TEMPLATE;
    const ASKS_FOR_INPUT: bool = false;
    /// This many of a program's items go together.
    const LEAST_ITEMS: usize = 1;

    fn make(job: &mut ProgramJob) -> Made;
}

/// The work on one program.
pub struct ProgramJob<'a, 's> {
    executor: &'a mut Executor<'s>,
    program: &'a Program,
    /// The program without its docstrings.
    bare: String,
    seed: u64,
    timeout: f64,
    meta: ProgramMeta,
    warnings: Vec<String>,
    /// The one example of a call that was recorded in a project.
    proved: Option<examples::Example>,
}

pub struct Draft {
    /// Tells it from the program's other items.
    suffix: Option<String>,
    kind: &'static str,
    /// Of the prompt.
    values: Value,
    truth: Value,
    meta: ProgramMeta,
    reference: Value,
}

/// The reason to give for a fault. A missing package is named, so that the user knows what to install.
fn refusal(reason: &'static str, fault: &Fault) -> Refusal {
    match fault {
        Fault::Missing(module) => ("needs a package that --python lacks", module.clone()),
        _ => (reason, fault.to_string()),
    }
}

/// Gives a refusal up as the result of the function.
macro_rules! or_refuse {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(refusal) => return Ok(Err(refusal)),
        }
    };
}
use or_refuse;

impl ProgramJob<'_, '_> {
    fn rng(&self, purpose: &str) -> ChaCha8Rng {
        seeded(self.seed, &[purpose, &self.program.name])
    }

    /// Makes the items, and keeps those whose truth earns the full reward.
    fn finish<M: ItemMaker>(mut self, template: &Digest, suite: &Suite, request: &Request) -> Result<CandidateResult> {
        let program = self.program;
        let made = match M::make(&mut self)? {
            Ok(drafts) => items(M::TASK, program, drafts, template, suite, request)?,
            Err(refusal) => Err(refusal),
        };
        let mut result = CandidateResult { warnings: self.warnings, ..CandidateResult::default() };
        let mut fair = Vec::new();
        for item in made.map_err(|why| result.exclusions.push(Exclusion::of(&program.id, why))).unwrap_or_default() {
            if !super::is_own(M::TASK) || accepts_truth(self.executor, &item)? {
                fair.push(item);
            } else if result.exclusions.is_empty() {
                result.exclusions.push(Exclusion::of(&program.id, (UNWINNABLE, item.id)));
            }
        }
        result.sets.extend((fair.len() >= M::LEAST_ITEMS).then(|| ItemSet::new(fair, M::LEAST_ITEMS)));
        Ok(result)
    }
}

/// CodeMind names each method of a class `CLASS@METHOD`, and these are not independent.
fn group(program: &Program) -> &str {
    program.name.split_once('@').map_or(&program.name, |(class, _)| class)
}

pub fn build<M: ItemMaker>(material: Material, request: &Request, notify: Notify) -> Result<Summary> {
    if let Material::Project(lab) = material {
        return calls::build::<M>(lab, request, notify);
    }
    let Material::Programs(opened, suite) = material else {
        return Err(usage(
            format!("the {} task is about single programs, and this source has none", M::TASK),
            "Name CRUXEval, HumanEval, ClassEval, a checkout of CodeMind, or JSON Lines with `id`, `code` and `input`.",
        ));
    };
    if !request.kinds.is_empty() {
        return Err(usage("--kind does not apply to single programs", "Leave it out."));
    }
    request.options::<LadderOptions>()?.refuse("single programs")?;
    if request.limit.is_some_and(|limit| limit < M::LEAST_ITEMS) {
        let (task, least) = (M::TASK, M::LEAST_ITEMS);
        let message = format!("--limit is below {least}, and {task} items come in pairs: without and with a test");
        return Err(usage(message, format!("Pass --limit {least} or more.")));
    }
    let crate::task::OpenPrograms { programs, place, timeout } = opened;
    let mut builder = Builder::new(M::TASK, &programs.source, suite, request, notify);
    builder.checks_truths = !super::is_own(M::TASK);
    builder.run_by(&place.environment.version, place.sandbox.missing());
    for (name, why) in &programs.broken {
        builder.exclude(Exclusion::of(name, ("its row cannot be read", why.clone())));
    }
    let (mut first_like, mut distinct) = (HashMap::new(), Vec::new());
    for program in &programs.all {
        let Program { code, example, harness, tests, cases, entry, stub, description, buggy, inflated, .. } = program;
        let cases = Vec::from_iter(example.iter().chain(cases).map(|case| (&case.input, &case.stated)));
        let texts = (code, harness, tests, entry, stub, description, buggy, inflated);
        let content = Key::new("program", 1).field("texts", texts).field("cases", (example.is_some(), cases)).digest();
        match *first_like.entry(content).or_insert(&program.id) {
            first if *first == program.id => distinct.push(program),
            first => builder.exclude(Exclusion::of(&program.id, ("is another program again", first.clone()))),
        }
    }
    let all = order::spread(distinct, &request.seed.to_string(), |program| [group(program).into(), program.id.clone()]);
    let (cache, template) = (ExecutionCache::new(place, suite), suite.put_blob(M::TEMPLATE)?);
    let candidates = Candidates { all: &all, noun: "programs", flag: "--instance", least_items: M::LEAST_ITEMS };
    let summary = builder.try_in_order(std::iter::repeat_with(|| cache.executor()), candidates, |executor, program| {
        let meta = meta(program, &place.environment.version);
        let bare = without_docstrings(&program.code);
        let (seed, timeout) = (request.seed, *timeout);
        let job = ProgramJob { executor, program, bare, seed, timeout, meta, warnings: Vec::new(), proved: None };
        job.finish::<M>(&template, suite, request)
    });
    cache.save()?;
    summary
}

fn meta(program: &Program, python: &str) -> ProgramMeta {
    let measures = measure(&program.code).unwrap_or_default();
    ProgramMeta {
        id: program.id.clone(),
        program: program.name.clone(),
        python: python.to_owned(),
        cc: measures.cc,
        loc: measures.loc,
        nc: measures.nc,
        dep: measures.dep,
        constructs: measures.constructs.into_iter().map(String::from).collect(),
        ..ProgramMeta::default()
    }
}

pub fn minor(version: &str) -> &str {
    version.rsplit_once('.').map_or(version, |(minor, _)| minor)
}

fn items(
    task: &str,
    program: &Program,
    drafts: Vec<Draft>,
    template: &Digest,
    suite: &Suite,
    request: &Request,
) -> Result<Result<Vec<Item>, Refusal>> {
    let mut items = Vec::new();
    for Draft { suffix, kind, values: own, truth, meta, reference } in drafts {
        let own = own.as_object().cloned().unwrap_or_default();
        let texts = || own.values().filter_map(Value::as_str);
        let own_length: usize = texts().map(|text| text.chars().count()).sum();
        let common = json!({"task": task, "python_version": minor(&meta.python), "fence": fence_for(texts())});
        let values: Map<_, _> = common.as_object().cloned().unwrap_or_default().into_iter().chain(own).collect();
        let prompt =
            Prompt { templates: vec![("user".into(), template.clone())], values, files: Vec::new(), tree: None };
        let messages = suite.messages(&prompt)?;
        // For a recorded call the bound is on the whole prompt.
        let whole_length = || messages.iter().map(|message| message.content.chars().count()).sum::<usize>();
        if (if meta.recorded.is_some() { whole_length() } else { own_length }) > request.context_chars {
            return Ok(Err(("does not fit --context-chars", String::new())));
        }
        items.push(Item {
            id: Vec::from_iter([task, &program.id].into_iter().chain(suffix.as_deref())).join("/"),
            task: task.into(),
            kind: kind.into(),
            group: group(program).into(),
            prompt_digest: prompt_digest(&messages),
            prompt,
            truth,
            meta: serde_json::to_value(meta)?,
            reference,
        });
    }
    Ok(Ok(items))
}
