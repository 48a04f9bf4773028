//! Asks a batch's questions again on other inputs, until each has enough variants with answers of their own.
//!
//! A round changes every test that still lacks one, so that they share the import of their file.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::super::compare::form;
use super::super::engine::{KnownTest, QuestionEngine, Trials};
use super::super::kind::Kind;
use super::super::question::Asked;
use super::super::shapes::Meta;
use super::batch::LIMITS;
use super::exploring::Explored;
use super::filter::{can_be_written, definition};
use super::writing::{ItemWriter, Solved};
use crate::digest::seeded;
use crate::language::python::syntax::inputs::{self, Variation};
use crate::language::python::syntax::value::Literal;
use crate::record::journal::{Chance, Observer};
use crate::record::{Edits, file_of};
use crate::suite::Item;

/// The share of a test's literals that the rounds change in turn. Few keep a function in reach, and many change more.
const SHARES: [f64; 5] = [0.3, 0.7, 0.1, 1.0, 0.5];
/// For the first variant, and for each further one.
const ROUNDS: (usize, usize) = (12, 5);

/// Many answers are the same for any input, so this many questions are tried for each that is wanted.
pub fn pool(variants: usize, kind: Kind) -> usize {
    match (variants, kind) {
        (0, _) => 1,
        // It needs runs of its own, where other questions share them.
        (_, Kind::WhatIf) => 2,
        _ => 5,
    }
}

pub struct QuestionFamily {
    pub solved: Solved,
    /// The question's own, and then those of its variants.
    pub items: Vec<Item>,
    variant_answers: Vec<Value>,
    /// Whether one of its tests has literals to vary, once that is known.
    has_inputs: Option<bool>,
}

impl QuestionFamily {
    pub fn new(solved: Solved, item: Item) -> Self {
        Self { solved, items: vec![item], variant_answers: Vec::new(), has_inputs: None }
    }
}

/// Only the questions that are `chosen` stay.
pub fn add(
    observer: &mut Observer,
    writer: &ItemWriter,
    explored: &Explored,
    families: &mut Vec<QuestionFamily>,
    (wanted, quota): (usize, impl Fn(Kind) -> usize),
) -> Result<()> {
    let ItemWriter { lab, request, group, trials, .. } = *writer;
    let file = lab.sources.file(file_of(group), writer.edits)?;
    let Ok((text, _)) = &file.analysed else { return Ok(()) };
    let lines = |QuestionFamily { solved, .. }: &QuestionFamily| -> BTreeSet<u32> {
        solved.mined.asked.question.tests.iter().filter_map(|test| Some(definition(&file, test)?.def_line)).collect()
    };
    let constants = explored.targets.iter().flat_map(|(target, _)| &target.function.constants);
    let constants: Vec<Literal> = constants.filter_map(|text| Literal::parse(text)).collect();
    let mut complete = BTreeMap::<Kind, usize>::new();
    // The other inputs of an estimate might make it too small to be one.
    let mut open: Vec<&mut QuestionFamily> =
        families.iter_mut().filter(|family| !family.solved.mined.is_estimate).collect();
    for round in 0..ROUNDS.0 + ROUNDS.1 * (wanted - 1) {
        let tests = open.iter().flat_map(|family| lines(family)).collect();
        let variation = Variation { tests: &tests, constants: &constants, share: SHARES[round % SHARES.len()] };
        let (changed, varied) =
            inputs::vary(text, &variation, &mut seeded(request.seed, &[group, &round.to_string()]))?;
        open.retain_mut(|family| {
            let has_inputs = !lines(family).is_disjoint(&varied);
            family.has_inputs = Some(has_inputs);
            has_inputs
        });
        if open.is_empty() {
            break;
        }
        let Some(changed) = crate::language::python::syntax::encode_like(&file.bytes, &changed) else { continue };
        let edits = lab.sources.edit(&file.path, changed);
        let case = |test| Some(explored.recordings.get(test)?.as_ref().ok()?.ran_as.1);
        let loose = trials
            .iter()
            .map(|(test, trial)| (test.clone(), KnownTest { ending: None, case: case(test), ..trial.clone() }));
        try_inputs(observer, writer, &edits, &loose.collect(), &mut open)?;
        for family in open.extract_if(.., |family| family.items.len() > wanted) {
            *complete.entry(kind(family)).or_default() += 1;
        }
        open.retain(|family| complete.get(&kind(family)).copied().unwrap_or(0) < quota(kind(family)));
    }
    let kept = chosen(&Vec::from_iter(families.iter().map(standing)), quota);
    *families = std::mem::take(families)
        .into_iter()
        .enumerate()
        .filter(|(index, _)| kept.contains(index))
        .map(|(_, family)| family)
        .collect();
    for QuestionFamily { items, has_inputs, .. } in families {
        items[0].meta = serde_json::to_value(Meta { has_literal_inputs: *has_inputs, ..Meta::of(&items[0])? })?;
    }
    Ok(())
}

/// What decides whether a question stays.
struct Standing {
    kind: Kind,
    variants: usize,
    has_inputs: bool,
}

fn standing(family: &QuestionFamily) -> Standing {
    Standing { kind: kind(family), variants: family.variant_answers.len(), has_inputs: family.has_inputs == Some(true) }
}

/// Of each kind its quota, those with the most variants first. A question whose answer no input has changed then gives
/// its place to a spare one of another kind, while there is one.
fn chosen(all: &[Standing], quota: impl Fn(Kind) -> usize) -> BTreeSet<usize> {
    let mut ranked: Vec<usize> = (0..all.len()).collect();
    ranked.sort_by_key(|index| (all[*index].kind, Reverse(all[*index].variants)));
    let (mut kept, mut spare) = (Vec::new(), Vec::new());
    for alike in ranked.chunk_by(|a, b| all[*a].kind == all[*b].kind) {
        let (first, rest) = alike.split_at(quota(all[alike[0]].kind).min(alike.len()));
        kept.extend(first);
        spare.extend(rest.iter().copied().enumerate().filter(|(_, index)| all[*index].variants > 0));
    }
    // No kind gives a second before each has given one.
    spare.sort_by_key(|&(rank, index)| (rank, index));
    let barren = kept.iter_mut().filter(|index: &&mut usize| all[**index].has_inputs && all[**index].variants == 0);
    barren.zip(spare).for_each(|(place, (_, index))| *place = index);
    kept.into_iter().collect()
}

fn kind(family: &QuestionFamily) -> Kind {
    family.solved.mined.asked.question.kind
}

/// Only a count has an answer when the function is not reached, and that is no variant's.
fn is_new(family: &QuestionFamily, answer: &Value) -> bool {
    let (kind, mut known) = (kind(family), family.variant_answers.iter().chain([&family.solved.answer]));
    (kind != Kind::CallCount || *answer != 0) && known.all(|known| form(kind, known) != form(kind, answer))
}

/// One quick run of each test shows which answers change. Only those are then recorded as carefully as any other.
fn try_inputs(
    observer: &mut Observer,
    writer: &ItemWriter,
    edits: &Edits,
    loose: &Trials,
    open: &mut [&mut QuestionFamily],
) -> Result<()> {
    let mut engine = QuestionEngine { observer, edits, limits: LIMITS };
    let asked: Vec<&Asked> = open.iter().map(|family| &family.solved.mined.asked).collect();
    let (answers, recordings) = engine.answers_in(Chance::USUAL, &asked, loose)?;
    let ran = recordings.iter().filter_map(|(test, recorded)| Some((test, &recorded.as_ref().ok()?.ran_as.0)));
    let names: BTreeMap<&String, &String> = ran.collect();
    let (mut promising, mut trials) = (Vec::new(), Trials::new());
    for (family, answer) in open.iter_mut().zip(answers) {
        let mut mined = family.solved.mined.clone();
        let tests = &mut mined.asked.question.tests;
        *tests = BTreeSet::from_iter(tests.iter().filter_map(|test| names.get(test).copied()))
            .into_iter()
            .cloned()
            .collect();
        if !answer.is_ok_and(|answer| is_new(family, &answer) && can_be_written(&answer)) {
            continue;
        }
        for test in &mined.asked.question.tests {
            if !trials.contains_key(test) {
                trials.extend(
                    engine
                        .trial(test.into(), None)?
                        .ok()
                        .filter(|trial| trial.lines.is_ok())
                        .map(|trial| (test.clone(), trial)),
                );
            }
        }
        if mined.asked.question.tests.iter().all(|test| trials.contains_key(test)) {
            promising.push((family, mined));
        }
    }
    let answers = engine.answers(&Vec::from_iter(promising.iter().map(|(_, mined)| mined.asked.clone())), &trials)?;
    let mut writer = ItemWriter { edits, trials: &trials, contexts: BTreeMap::new(), ..*writer };
    for ((family, mined), (answer, steps)) in promising.into_iter().zip(answers) {
        if let Some(answer) = answer.ok().filter(|answer| is_new(family, answer)) {
            let solved = Solved { mined, answer, steps };
            if let Ok(item) = writer.item(&solved, family.items.first())? {
                family.items.push(item);
                family.variant_answers.push(solved.answer);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_that_no_input_changes_gives_way_only_to_one_that_has_a_variant() {
        let all = [
            (Kind::Path, 0, true),
            (Kind::Path, 1, true),
            (Kind::Path, 1, true),
            (Kind::Value, 0, true),
            (Kind::Returns, 0, true),
            (Kind::Caught, 0, false),
        ];
        let all = all.map(|(kind, variants, has_inputs)| Standing { kind, variants, has_inputs });
        assert_eq!(chosen(&all, |_| 1), [1, 2, 4, 5].into());
    }
}
