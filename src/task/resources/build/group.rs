//! Makes the items of one test: finds mutants for it, measures each side twice, and writes the prompts.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rand::Rng;

use super::super::TASK;
use super::super::shapes::{Meta, Mutant, Reference, Side};
use super::context::{self, Shown};
use super::order;
use crate::digest::{Digest, seeded};
use crate::record::{Edits, FirstRun, Lab, Labels, Lines, Outcome, Place, Session, file_of};
use crate::suite::{Exclusion, Item, Machine, prompt_digest};
use crate::syntax::mutation::{self, Mutation};
use crate::task::Request;
use crate::worker::Worker;

const MOST_MUTANTS: usize = 16;
/// This share of the groups also gets a mutant that passes, so that odd code does not give the outcome away.
const SURVIVOR_SHARE: f64 = 0.4;
/// A mutant may never end. It gets this many times the time of the unchanged test, and at least the seconds below.
const PATIENCE_FACTOR: f64 = 5.0;
const LEAST_PATIENCE: f64 = 2.0;
const TEST_FOLDERS: [&str; 3] = ["test", "tests", "testing"];

pub struct Group {
    pub name: String,
    /// The unchanged code, the mutant that fails, and perhaps one that passes.
    pub members: Vec<Member>,
}

pub struct Member {
    pub item: Item,
    pub mutant: Option<Mutant>,
    pub is_unstable: bool,
}

/// One state of the code, and what the test did on it.
struct Recorded {
    mutant: Option<Mutant>,
    edits: Edits,
    lines: Lines,
    truth: Labels,
}

/// A reason that many tests share, and what is particular to this one.
type Refusal = (&'static str, String);

pub struct Maker<'a> {
    lab: &'a Lab<'a>,
    request: &'a Request,
    machine: &'a Machine,
    test_files: BTreeSet<&'a str>,
}

impl<'a> Maker<'a> {
    pub fn new(lab: &'a Lab<'a>, request: &'a Request, machine: &'a Machine, tests: &'a [String]) -> Self {
        Self { lab, request, machine, test_files: tests.iter().map(|test| file_of(test)).collect() }
    }

    pub fn make(&self, worker: &mut Worker, test: &str) -> Result<Result<Group, Exclusion>> {
        let made = match self.record_sides(worker, test)? {
            Ok(sides) => self.group(worker, test, &sides)?,
            Err(refusal) => Err(refusal),
        };
        Ok(made.map_err(|(reason, detail)| Exclusion { name: test.to_owned(), reason: reason.to_owned(), detail }))
    }

    fn record_sides(&self, worker: &mut Worker, test: &str) -> Result<Result<Vec<Recorded>, Refusal>> {
        if !self.lab.sources.has(file_of(test)) {
            return Ok(Err(("file may not be shown", "git ignores it, or --exclude names it".into())));
        }
        let edits = Edits::default();
        let mut session = Session::new(self.lab, worker, test, &edits);
        let first = session.first_run()?;
        if let Some(reason) = unusable(&first) {
            return Ok(Err((reason, first.ending.describe())));
        }
        let lines = match session.lines(&first)? {
            Ok(lines) => lines,
            Err(why) => return Ok(Err(("cannot be traced", why))),
        };
        let mutations = self.mutations(test, &lines.ran)?;
        if mutations.is_empty() {
            return Ok(Err(("runs no code that can be mutated", String::new())));
        }
        let truth = session.measure(0)?.labels;
        if let Some(refusal) = flaky(&truth) {
            return Ok(Err(refusal));
        }

        let wants_survivor = seeded(self.request.seed, &["survivor", test]).random_bool(SURVIVOR_SHARE);
        let patience = (PATIENCE_FACTOR * first.seconds).max(LEAST_PATIENCE);
        let (mut failing, mut passing) = (None, None);
        for (path, mutation) in &mutations {
            let wanted = |outcome: Outcome| match outcome {
                Outcome::Passed => wants_survivor && passing.is_none(),
                other => other.fails() && failing.is_none(),
            };
            if let Some(side) = self.try_mutant(worker, test, (path, mutation), patience, wanted)? {
                let slot = if side.truth.outcome.fails() { &mut failing } else { &mut passing };
                *slot = Some(side);
            }
            if failing.is_some() && (passing.is_some() || !wants_survivor) {
                break;
            }
        }
        let Some(failing) = failing else {
            return Ok(Err(("no mutant makes it fail", format!("{} were tried", mutations.len()))));
        };
        Ok(Ok([Recorded { mutant: None, edits, lines, truth }, failing].into_iter().chain(passing).collect()))
    }

    /// The first mutations of the lines that ran, each on another line while there are any.
    fn mutations(&self, test: &str, ran: &BTreeSet<Place>) -> Result<Vec<(String, Mutation)>> {
        let mut lines = BTreeMap::<&str, BTreeSet<u32>>::new();
        for place in ran {
            lines.entry(&place.path).or_default().insert(place.line);
        }
        let mut found = Vec::new();
        for (path, lines) in lines.into_iter().filter(|(path, _)| !self.is_test_code(path)) {
            let file = self.lab.sources.file(path, &Edits::default())?;
            // A file that cannot be analysed has no mutants. It is reported when the prompt is written.
            let mutations = mutation::candidates(&file.bytes, &lines).unwrap_or_default();
            found.extend(mutations.into_iter().map(|mutation| (path.to_owned(), mutation)));
        }
        let mut found = order::spread(found, &format!("{} {test}", self.request.seed), |(path, mutation)| {
            let line = format!("{path}:{}", mutation.line);
            [line.clone(), line + &mutation.mutated]
        });
        found.truncate(MOST_MUTANTS);
        Ok(found)
    }

    /// A bug belongs in the code under test, not in a test or its helpers.
    fn is_test_code(&self, path: &str) -> bool {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        name == "conftest.py" || self.test_files.contains(path) || folders.split('/').any(|f| TEST_FOLDERS.contains(&f))
    }

    /// Records a mutant if its outcome is `wanted`, comes from the test's own call, and repeats.
    fn try_mutant(
        &self,
        worker: &mut Worker,
        test: &str,
        (path, mutation): (&str, &Mutation),
        patience: f64,
        wanted: impl Fn(Outcome) -> bool,
    ) -> Result<Option<Recorded>> {
        let sources = &self.lab.sources;
        let edits = sources.edit(path, mutation.apply(&sources.file(path, &Edits::default())?.bytes)?);
        let mut session = Session::new(self.lab, worker, test, &edits).with_patience(patience);
        let first = session.first_run()?;
        if !first.has_window || !wanted(first.ending.outcome) {
            return Ok(None);
        }
        let Ok(lines) = session.lines(&first)? else { return Ok(None) };
        let truth = session.measure(0)?.labels;
        let Mutation { line, original, mutated, .. } = mutation.clone();
        let mutant = Some(Mutant { path: path.to_owned(), line, original, mutated });
        Ok(flaky(&truth).is_none().then_some(Recorded { mutant, edits, lines, truth }))
    }

    fn group(&self, worker: &mut Worker, test: &str, sides: &[Recorded]) -> Result<Result<Group, Refusal>> {
        let Self { lab, request, machine, .. } = self;
        let shown: Vec<Shown> = sides.iter().map(|side| Shown { edits: &side.edits, lines: &side.lines }).collect();
        let prompts = match context::prompts(lab, request, machine, test, &shown)? {
            Ok(prompts) => prompts,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let subject = lab.host.subject;
        let name = format!("{}:{}", subject.name, order::function_of(test));
        let mut members = Vec::new();
        for (side, prompt) in sides.iter().zip(prompts) {
            let rerun = Session::new(lab, worker, test, &side.edits).measure(1)?.labels;
            if let Some(refusal) = flaky(&rerun) {
                return Ok(Err(refusal));
            }
            let ran = &side.lines.ran;
            let reference = Reference {
                rerun,
                executed_methods: ran.iter().map(Place::method_name).collect(),
                executed_lines: ran.iter().map(Place::line_name).collect(),
            };
            let meta = Meta {
                test: test.to_owned(),
                side: if side.mutant.is_some() { Side::Before } else { Side::After },
                source: subject.source.clone(),
                instance_id: None,
                repo: None,
                mutant: side.mutant.clone(),
            };
            let question = (&subject.tree.digest, &subject.environment.version, test, &side.mutant);
            let key = Digest::of(serde_json::to_vec(&(question, request.seed, request.context_chars))?);
            let item = Item {
                id: format!("{}/{}", TASK.name, &key.as_str()[..16]),
                task: TASK.name.to_owned(),
                kind: TASK.name.to_owned(),
                group: name.clone(),
                prompt_digest: prompt_digest(&lab.suite.messages(&prompt)?),
                prompt,
                truth: serde_json::to_value(&side.truth)?,
                meta: serde_json::to_value(meta)?,
                reference: serde_json::to_value(reference)?,
            };
            members.push(Member { item, mutant: side.mutant.clone(), is_unstable: !side.truth.unstable.is_empty() });
        }
        Ok(Ok(Group { name, members }))
    }
}

/// Why a test's run on the unchanged project gives no label.
fn unusable(first: &FirstRun) -> Option<&'static str> {
    match first.ending.outcome {
        Outcome::Passed if first.has_window => None,
        Outcome::Passed => Some("a plugin runs it outside the runner's hooks"),
        Outcome::Failed | Outcome::Error => Some("fails on the unchanged project"),
        Outcome::Skipped => Some("skipped"),
        Outcome::Timeout => Some("takes longer than --timeout"),
        Outcome::Crashed => Some("crashes"),
    }
}

fn flaky(labels: &Labels) -> Option<Refusal> {
    labels.unstable.iter().any(|label| label == "outcome").then(|| ("flaky", labels.warnings.join("; ")))
}
