//! Builds items from one state of a project, whose changes are seeded, or from two states and their difference.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rand::Rng;

use super::super::TASK;
use super::super::shapes::{Meta, Origin};
use super::breaks::{self, TestRun};
use super::{Kinds, Question, USUAL_ITEMS, alone, compiled, ratios, seeded, try_kinds, workloads};
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::language::mutation::Mutation;
use crate::record::{Contrast, Edits, Lab, file_of, is_test_support};
use crate::suite::AGAINST;
use crate::task::{Builder, CandidateResult, Request, Summary, order};

/// Two releases tie on most workloads, so only this share of those ties is measured.
const TIE_SHARE: f64 = 0.4;
/// Under a limit, this many candidates for each item that is wanted.
const TRIES_PER_ITEM: usize = 4;
/// A mutant is made of a line that at least this many tests run.
const LEAST_TESTS: usize = 3;

/// A workload goes by its place, since a shard may find others than the next.
#[derive(serde::Serialize)]
enum Candidate<'a> {
    Cost(usize),
    Growth(usize),
    Mutant(&'a (String, Mutation)),
    TestFile(&'a str),
}

pub fn build(labs: [&Lab; 2], origin: Origin, request: &Request, notify: Notify) -> Result<Summary> {
    let ([first, second], mut kinds, is_seeded) =
        (labs.map(|lab| lab.host.subject), Kinds::of(request), origin == Origin::Seeded);
    let facts = labs[0].language().facts();
    kinds.growth &= facts.require("--kind growth").is_ok();
    if is_seeded && kinds.cost {
        facts.require("--kind cost without --against")?;
    }
    let [own, other] = [first, second].map(|subject| subject.environment.version());
    if own != other {
        let message =
            format!("the two sources run on {0} {own} and on {0} {other}, which a diff cannot show", facts.title);
        return Err(usage(message, "Pass --python PATH, with an environment that runs both."));
    }
    let source = if is_seeded { first.source.clone() } else { format!("{}{AGAINST}{}", first.source, second.source) };
    let mut builder = Builder::new(TASK.name, &source, labs[0].suite, request, notify);
    let mut contrast = Contrast::new(labs);
    builder.measured_under(&labs[0].conditions(contrast.worker(0))?);
    let changed = first.tree.changed_paths(&second.tree);
    let (compiled, meta) =
        (compiled(labs[0].language(), &changed), Meta { source: first.source.clone(), origin, ..Meta::default() });
    let question = Question { request, meta, group: String::new(), compiled: &compiled };

    let wanted = request.limit.unwrap_or(USUAL_ITEMS);
    let breadth = if is_seeded { wanted } else { wanted.saturating_mul(2) };
    let found = if kinds.cost || kinds.growth { workloads(labs[0], request, breadth, notify)? } else { Vec::new() };
    let tries = request.limit.map_or(USUAL_ITEMS, |limit| limit.saturating_mul(TRIES_PER_ITEM).min(100_000));
    let places = if request.shard.is_some() { tries } else { found.len() };
    let costs = (0..if is_seeded { tries } else { places }).filter(|_| kinds.cost).map(Candidate::Cost);
    let growths = (0..places).filter(|_| kinds.growth).map(Candidate::Growth);

    let mut tests = Vec::new();
    if kinds.breaks {
        notify(Event::Step("Listing the tests".into()));
        let discovered = labs[0].discover(contrast.worker(0), &labs[0].benchmarks_and_tests(&request.selectors).1)?;
        builder.exclude_unusable(&discovered);
        tests = discovered.tests;
    }
    let tests = order::candidates(&tests, request.seed);
    let files = BTreeSet::from_iter(tests.iter().map(|test| file_of(test)));
    let mut surveyed = if is_seeded { breaks::survey(&mut contrast, &tests)? } else { Vec::new() };
    surveyed.retain(|run| !run.fails);
    let mutants = mutants(labs[0], &surveyed, &files, request.seed)?;
    let breaks = match is_seeded {
        true => Vec::from_iter(mutants.iter().take(tries).map(Candidate::Mutant)),
        false => order::spread(files.iter().copied(), &request.seed.to_string(), |file| [*file; 2].map(String::from))
            .into_iter()
            .map(Candidate::TestFile)
            .collect(),
    };

    // The second contrast has the first state on both sides.
    let contrasts = std::iter::once(contrast).chain(std::iter::repeat_with(|| Contrast::new(labs)));
    let workers = contrasts.map(|contrast| (contrast, Contrast::new([labs[0]; 2])));
    let candidates = [costs.collect(), growths.collect(), breaks];
    try_kinds(builder, workers, ("changes", "--workload"), candidates, |(contrast, unchanged), candidate| {
        contrast.edits[1] = Edits::default();
        Ok(match *candidate {
            Candidate::Cost(number) if is_seeded && !found.is_empty() => {
                let workload = &found[number % found.len()];
                alone(&workload.name, seeded::cost(contrast, &question.about(labs[0], workload), workload, number)?)
            }
            Candidate::Cost(place) | Candidate::Growth(place) if place >= found.len() => CandidateResult::default(),
            Candidate::Cost(place) => {
                let workload = &found[place];
                let keeps_tie =
                    ratios::is_chosen(workload) || question.random("tie", &workload.name).random_bool(TIE_SHARE);
                alone(&workload.name, ratios::cost(contrast, &question.about(labs[0], workload), workload, keeps_tie)?)
            }
            Candidate::Growth(place) => {
                let question = Question { compiled: &[], ..question.about(labs[0], &found[place]) };
                alone(&found[place].name, ratios::growth(unchanged, &question, &found[place])?)
            }
            Candidate::Mutant((path, mutation)) => {
                contrast.edits[1] = labs[0].sources.mutated(path, mutation)?;
                let name = format!("{path}:{} {}", mutation.line, mutation.operator);
                let meta = Meta { edits: vec![name.clone()], ..question.meta.clone() };
                let question =
                    Question { meta, group: format!("{}:{path}:{}", first.name, mutation.line), ..question.clone() };
                alone(&name, breaks::item(contrast, &question, std::slice::from_ref(path), &surveyed)?)
            }
            Candidate::TestFile(file) => {
                // The second state is held to the first one's tests.
                let (of_tests, of_code): (Vec<String>, Vec<String>) =
                    changed.iter().cloned().partition(|path| is_test_support(path) || files.contains(path.as_str()));
                for path in of_tests.iter().filter(|path| labs.iter().all(|lab| lab.sources.has(path))) {
                    let bytes = labs[0].sources.file(path, &Edits::default())?.bytes.clone();
                    contrast.edits[1].add(labs[1].sources.edit(path, bytes));
                }
                let own = Vec::from_iter(tests.iter().copied().filter(|test| file_of(test) == file));
                let (surveyed, group) = (breaks::survey(contrast, &own)?, format!("{}:{file}", first.name));
                alone(file, breaks::item(contrast, &Question { group, ..question.clone() }, &of_code, &surveyed)?)
            }
        })
    })
}

/// Small mistakes in the lines that several of the tests run: one of each line, the quiet ones first.
fn mutants(lab: &Lab, surveyed: &[TestRun], test_files: &BTreeSet<&str>, seed: u64) -> Result<Vec<(String, Mutation)>> {
    let mut counts = BTreeMap::<&str, BTreeMap<u32, usize>>::new();
    for place in surveyed.iter().flat_map(|run| &run.lines.ran) {
        *counts.entry(&place.path).or_default().entry(place.line).or_default() += 1;
    }
    let mut found = Vec::new();
    for (path, counts) in counts.into_iter().filter(|(path, _)| !is_test_support(path) && !test_files.contains(path)) {
        let lines = counts.into_iter().filter(|(_, count)| *count >= LEAST_TESTS).map(|(line, _)| line).collect();
        let mutations =
            lab.language().mutations(&lab.sources.file(path, &Edits::default())?.bytes, &lines).unwrap_or_default();
        found.extend(mutations.into_iter().map(|mutation| (path.to_owned(), mutation)));
    }
    let mut found =
        order::spread(found, &seed.to_string(), |(path, it)| [format!("{path}:{}", it.line), it.mutated.clone()]);
    found.sort_by_key(|(_, mutation)| mutation.tends_to_crash());
    let mut seen = BTreeSet::new();
    found.retain(|(path, mutation)| seen.insert((path.clone(), mutation.line)));
    Ok(found)
}
