//! Changes for a project that has no others: edits that keep a workload's result, and may change its cost.

use std::collections::BTreeMap;

use anyhow::Result;
use rand::Rng;
use rand::seq::IndexedRandom;

use super::super::shapes::Meta;
use super::{Made, Question, ratios};
use crate::language::python::syntax::cost_edits::{self, CostEdit};
use crate::language::python::syntax::encode_like;
use crate::record::{Contrast, Edits, Lab, TIE, Workload, is_test_support, or_refuse, passed};

/// One candidate in this many looks for edits that do not matter.
const ONE_TIE_IN: usize = 3;
/// The others stop at edits that change the time by one of these factors, or take the strongest above the least.
const AIMS: [f64; 4] = [2.5, 4.0, 8.0, 16.0];
const LEAST_EFFECT: f64 = 1.6;
const MOST_TRIES: usize = 14;
/// A diff has up to this many edits, so that the one which matters, if any does, has to be told from the others.
const MOST_EDITS: usize = 4;
/// An edited run may take this many times as long as the unedited one, and this many seconds in any case.
const PATIENCE: (f64, f64) = (8.0, 0.6);

/// An edit of the file at this path, with its chance of being drawn.
struct WeightedEdit {
    path: String,
    edit: CostEdit,
    weight: f64,
}

/// The item of one workload. Each candidate's `number` draws other edits. The contrast has the same lab on both sides.
pub fn cost(contrast: &mut Contrast, question: &Question, workload: &Workload, number: usize) -> Result<Made> {
    let lab = contrast.labs[0];
    let first = contrast.session(0, workload).first_run()?;
    or_refuse!(passed(&first.ending, 0));
    let patience = (first.seconds + PATIENCE.0 * first.window_ns as f64 / 1e9).max(PATIENCE.1);
    // Every glance recalls this run, which is not to be cut short.
    contrast.session(0, workload).trial(0, 0, f64::INFINITY)?;
    let offers = offers(contrast, workload)?;
    let mut random = question.random(&format!("edits {number}"), &workload.name);
    let (wants_tie, aim) = ((number + 1).is_multiple_of(ONE_TIE_IN), AIMS[random.random_range(..AIMS.len())]);
    let mut best: Option<(f64, Edits, Vec<&WeightedEdit>)> = None;
    for _ in 0..MOST_TRIES {
        let mut drawn = Vec::<&WeightedEdit>::new();
        for _ in 0..random.random_range(1..=MOST_EDITS) {
            let offer = offers.choose_weighted(&mut random, |offer| offer.weight).ok();
            let is_free =
                |it: &&WeightedEdit| !drawn.iter().any(|other| other.path == it.path && other.edit.overlaps(&it.edit));
            drawn.extend(offer.filter(is_free));
        }
        let Some(edits) = edited(lab, &drawn)?.filter(|_| !drawn.is_empty()) else { continue };
        contrast.edits[1] = edits.clone();
        let Some(glance) = contrast.glance(workload, patience)?.ok().filter(|it| it.has_same_result) else { continue };
        let effect = glance.rough_ratio.max(1.0 / glance.rough_ratio);
        let least = best.as_ref().map_or(LEAST_EFFECT, |(effect, ..)| *effect);
        if if wants_tie { effect < TIE } else { effect > least } {
            best = Some((effect, edits, drawn));
            if wants_tie || effect >= aim {
                break;
            }
        }
    }
    let Some((_, edits, mut drawn)) = best else {
        return Ok(Err(("no seeded edit keeps its result and changes its time", String::new())));
    };
    drawn.sort_by_key(|offer| (&offer.path, offer.edit.line));
    let told =
        drawn.iter().map(|WeightedEdit { path, edit, .. }| format!("{path}:{} {}", edit.line, edit.kind)).collect();
    contrast.edits[1] = edits;
    let question = Question { meta: Meta { edits: told, ..question.meta.clone() }, ..question.clone() };
    ratios::cost(contrast, &question, workload, true)
}

/// The edits of the statements that run. Those that run often are likelier, and so are those of a rare kind.
fn offers(contrast: &mut Contrast, workload: &Workload) -> Result<Vec<WeightedEdit>> {
    let mut visits = BTreeMap::<String, BTreeMap<u32, f64>>::new();
    for (place, count) in contrast.session(0, workload).visits()? {
        *visits.entry(place.path).or_default().entry(place.line).or_default() += count;
    }
    let mut offers = Vec::new();
    for (path, visits) in visits.iter().filter(|(path, _)| !is_test_support(path)) {
        let file = contrast.labs[0].sources.file(path, &Edits::default())?;
        let Ok((text, outline)) = &file.analysed else { continue };
        offers.extend(cost_edits::candidates(text)?.into_iter().filter_map(|edit| {
            let weight = visits.get(&outline.statement_line(edit.line))?.powf(0.75);
            Some(WeightedEdit { path: path.clone(), edit, weight })
        }));
    }
    let mut of_kind = BTreeMap::<&str, f64>::new();
    offers.iter().for_each(|offer| *of_kind.entry(offer.edit.kind).or_default() += 1.0);
    offers.iter_mut().for_each(|offer| offer.weight /= of_kind[offer.edit.kind]);
    Ok(offers)
}

/// None if a file's encoding cannot hold its new text.
fn edited(lab: &Lab, offers: &[&WeightedEdit]) -> Result<Option<Edits>> {
    let (mut by_file, mut edits) = (BTreeMap::<&str, Vec<&CostEdit>>::new(), Edits::default());
    offers.iter().for_each(|offer| by_file.entry(&offer.path).or_default().push(&offer.edit));
    for (path, own) in by_file {
        let file = lab.sources.file(path, &Edits::default())?;
        let text = file.analysed.as_ref().ok().map(|(text, _)| cost_edits::apply(text, &own));
        let Some(bytes) = text.and_then(|text| encode_like(&file.bytes, &text)) else { return Ok(None) };
        edits.add(lab.sources.edit(path, bytes));
    }
    Ok(Some(edits))
}
