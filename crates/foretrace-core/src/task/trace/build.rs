//! Builds `trace` items from a project: one for each test. Those of single programs and of calls are built
//! beside the other tasks'.

use anyhow::Result;
use serde_json::json;

use super::{TASK, TEMPLATE, shapes};
use crate::digest::Digest;
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::record::journal::Observer;
use crate::record::trace::UNTRACEABLE;
use crate::record::{Edits, Lab, Outcome, Refusal, Session, file_of, function_of};
use crate::suite::{Exclusion, Item, Prompt, prompt_digest};
use crate::task::building::unusable;
use crate::task::context::{self, Context, Methods, Shown};
use crate::task::{Builder, CandidateResult, Candidates, ItemSet, Material, Request, Summary, order, programs};

pub const TEST: &str = "test";
/// Raised whenever a test would give another item.
const VERSION: &str = "5";
/// Each change of file costs an import in every world, so a few tests of one file go together.
const BATCH: usize = 5;

pub fn build(material: Material, request: &Request, notify: Notify) -> Result<Summary> {
    let [wants_tests, wants_calls] = [TEST, programs::CALL].map(|kind| request.kinds.iter().any(|asked| asked == kind));
    match material {
        Material::Project(_) if wants_tests && wants_calls => Err(usage(
            "a suite holds a project's traces of one kind, and --kind names both `test` and `call`",
            "Build each kind into a suite of its own.",
        )),
        Material::Project(lab) if !wants_calls => from_project(lab, request, notify),
        Material::Project(_) | Material::Programs(..) => programs::build_traces(material, request, notify),
        Material::Pair(_) | Material::Fixes(..) => Err(usage(
            "the trace task follows one state of a project's code, and this source has others",
            "Name a folder, a git URL or a release, without --bugs; or a file of programs.",
        )),
    }
}

fn from_project(lab: &Lab, request: &Request, notify: Notify) -> Result<Summary> {
    notify(Event::Step("Listing the tests".into()));
    let mut observer = Observer::new(lab);
    let found = lab.discover(observer.usual_worker(), &request.selectors)?;
    let conditions = lab.conditions(observer.usual_worker())?;
    let mut builder = Builder::new(TASK.name, &lab.host.subject.source, lab.suite, request, notify);
    builder.measured_under(&conditions);
    builder.exclude_unusable(&found);

    let files = found.tests.chunk_by(|a, b| file_of(a) == file_of(b));
    let batches = files.flat_map(|tests| tests.chunks(BATCH));
    let batches =
        order::spread(batches, &request.seed.to_string(), |tests| [function_of(&tests[0]).into(), tests[0].clone()]);
    let candidates = Candidates { all: &batches, noun: "groups of tests", flag: "--test", least_items: 1 };
    let observers = std::iter::once(observer).chain(std::iter::repeat_with(|| Observer::new(lab)));
    builder.try_in_order(observers, candidates, |observer: &mut Observer, tests| {
        let mut result = CandidateResult::default();
        for test in *tests {
            let key = serde_json::to_string(&(VERSION, TEMPLATE, request.seed, request.context_chars, test))?;
            let record = || Ok(item(observer, request, test)?.map_err(|refusal| Exclusion::of(test, refusal)));
            match lab.remember("trace", &key, record)? {
                Ok(item) => result.sets.push(ItemSet::new([item], 1)),
                Err(exclusion) => result.exclusions.push(exclusion),
            }
        }
        Ok(result)
    })
}

fn item(observer: &mut Observer, request: &Request, test: &str) -> Result<Result<Item, Refusal>> {
    let (lab, edits) = (observer.lab, Edits::default());
    if !lab.sources.has(file_of(test)) {
        return Ok(Err(context::hidden_file()));
    }
    let mut session = Session::new(lab, observer.usual_worker(), test, &edits);
    let first = session.first_run()?;
    let failing = (first.ending.outcome != Outcome::Passed).then(|| ("fails", first.ending.describe()));
    if let Some(refusal) = unusable(&first).or(failing) {
        return Ok(Err(refusal));
    }
    let lines = match session.lines(&first)? {
        Ok(lines) => lines,
        Err(why) => return Ok(Err((UNTRACEABLE, why))),
    };
    let trace = observer.trace(test, &first, &lines)?.and_then(shapes::worth_asking);
    let side = [Shown { lab, edits: &edits, lines: &lines }];
    let context = match &trace {
        Ok(_) => context::excerpts(request, test, &side, &Methods::new(), context::Imported::Needed)?,
        Err(_) => Ok(Context::default()),
    };
    let (trace, files, inputs) = match (trace, context) {
        (Ok(trace), Ok(context)) => (trace, context.sides.concat(), context.inputs),
        (Err(refusal), _) | (_, Err(refusal)) => return Ok(Err(refusal)),
    };
    let is_shown = |path: &str, line| {
        files.iter().any(|file| file.path == path && file.shown.iter().any(|(from, to)| (*from..=*to).contains(&line)))
    };
    if let Some(step) = trace.steps.iter().find(|step| !is_shown(&step.path, step.line)) {
        return Ok(Err(("does not fit --context-chars", format!("{}:{} is not shown", step.path, step.line))));
    }
    let (subject, mut values) = (lab.host.subject, shapes::values(&trace));
    values["test"] = test.into();
    values["inputs"] = inputs.into();
    values["python"] = subject.environment.version().into();
    values["runner"] = lab.host.runner.description().into();
    let templates = vec![("user".to_owned(), lab.suite.put_blob(TEMPLATE)?)];
    let prompt = Prompt { templates, values: serde_json::from_value(values)?, files, tree: None };
    let prompt_digest = prompt_digest(&lab.suite.messages(&prompt)?);
    let group = Digest::of_parts([subject.tree.digest.as_str(), function_of(test)]);
    Ok(Ok(Item {
        id: format!("{}/{}", TASK.name, &prompt_digest.as_str()[..16]),
        task: TASK.name.to_owned(),
        kind: TEST.to_owned(),
        group: format!("{}/{}", TASK.name, group.short()),
        prompt_digest,
        prompt,
        truth: shapes::truth(&trace),
        meta: json!(shapes::TestMeta { test, source: &subject.source }),
        reference: serde_json::to_value(trace)?,
    }))
}
