//! Grows the input of one of a few tests towards one of the upper rungs. Two small tries tell which, and how far.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use rand::Rng;

use super::super::engine::QuestionEngine;
use super::super::rung::{TOP_RUNG, least_work};
use super::super::shapes::GrownTests;
use super::batch::LIMITS;
use super::filter::definition;
use crate::digest::seeded;
use crate::language::python::syntax::encode_like;
use crate::language::python::syntax::growth::{self, OtherTests};
use crate::record::journal::Observer;
use crate::record::{Edits, SourceFile, file_of};

/// Entries of an input, on the two tries.
const TRIED_SIZES: [usize; 2] = [24, 96];
/// The tests that get the second try, which are those that make the most work of the first.
const MOST_RETRIED: usize = 3;
/// A test that makes less work of the first try does not look at its data. One that makes more visits has exploded.
const LEAST_WORK: f64 = 2.0;
const MOST_FIRST_VISITS: f64 = 2e5;
/// What a grown test may come to: the characters of its input, which each prompt has to show, and its visits.
const MOST_CHARACTERS: f64 = 24_000.0;
const MOST_VISITS: f64 = 2e6;
/// Seconds for a try, which may never end, and for the grown test.
const PATIENCE_OF_A_TRY: f64 = 1.0;
pub const PATIENCE: f64 = 4.0;

pub struct Grown {
    pub edits: Edits,
    pub tests: Vec<String>,
    pub change: GrownTests,
}

/// What a test came to at one size.
#[derive(Clone, Copy)]
struct Try {
    work: f64,
    visits: f64,
    characters: f64,
}

/// The size that comes nearest to the `wanted` work within the limits, and the work that it should give.
fn extrapolate([small, large]: [Try; 2], wanted: f64) -> (usize, f64) {
    let power = |part: fn(Try) -> f64| (part(large) / part(small)).log(TRIED_SIZES[1] as f64 / TRIED_SIZES[0] as f64);
    // What a test does at any size hides some of the growth of its visits.
    let (of_work, of_visits) = (power(|it| it.work).max(0.01), power(|it| it.visits).max(1.0) + 0.1);
    let factor = (wanted / large.work).powf(1.0 / of_work);
    let most = (MOST_VISITS / large.visits).powf(1.0 / of_visits).min(MOST_CHARACTERS / large.characters);
    let factor = factor.min(most).max(1.0);
    ((TRIED_SIZES[1] as f64 * factor) as usize, large.work * factor.powf(of_work))
}

struct Grower<'a> {
    seed: u64,
    /// The cases of one function may be in several batches, which should not get the same input.
    batch: &'a str,
    file: &'a SourceFile,
    text: &'a str,
    /// By the line of their `def`. The cases of one function would share their grown input.
    tests: BTreeMap<u32, &'a String>,
}

impl Grower<'_> {
    /// The file's new text, and the characters of each grown input. `None` if no test has one.
    fn text(&self, sizes: &BTreeMap<u32, usize>, others: OtherTests) -> Result<Option<(String, BTreeMap<u32, usize>)>> {
        if sizes.is_empty() {
            return Ok(None);
        }
        let grown = growth::grow(self.text, sizes, others, &mut seeded(self.seed, &["inputs", self.batch]))?;
        Ok(Some(grown).filter(|(_, lengths)| !lengths.is_empty()))
    }

    fn edits(&self, observer: &Observer, text: &str) -> Option<Edits> {
        Some(observer.lab.sources.edit(&self.file.path, encode_like(&self.file.bytes, text)?))
    }

    /// Of those tests on these lines that grow, and then end soon.
    fn try_size(&self, observer: &mut Observer, lines: &[u32], size: usize) -> Result<BTreeMap<u32, Try>> {
        let mut tries = BTreeMap::new();
        let sizes = lines.iter().map(|line| (*line, size)).collect();
        let Some((text, lengths)) = self.text(&sizes, OtherTests::Dropped)? else { return Ok(tries) };
        let Some(edits) = self.edits(observer, &text) else { return Ok(tries) };
        let mut engine = QuestionEngine { observer, edits: &edits, limits: LIMITS };
        for (line, characters) in lengths {
            let test = self.tests[&line];
            if let Ok(trial) = engine.trial(test.into(), Some(PATIENCE_OF_A_TRY))?
                && trial.lines.is_ok()
                && let Ok(survey) = engine.survey((test, &trial))?
            {
                let (work, visits) = (survey.growing_work(), survey.visits() as f64);
                tries.extend(
                    (work >= LEAST_WORK).then_some((line, Try { work, visits, characters: characters as f64 })),
                );
            }
        }
        Ok(tries)
    }
}

/// `None` if none of these tests, which are of one file, has an input that makes enough irregular work as it grows.
pub fn grow(observer: &mut Observer, seed: u64, tests: &[String], rungs: RangeInclusive<u32>) -> Result<Option<Grown>> {
    let Some(file) = observer.lab.sources.find(file_of(&tests[0]), &Edits::default())? else { return Ok(None) };
    let Ok((text, _)) = &file.analysed else { return Ok(None) };
    let by_line = tests.iter().filter_map(|test| Some((definition(&file, test)?.def_line, test))).collect();
    let grower = Grower { seed, batch: &tests[0], file: &file, text, tests: by_line };

    let first = grower.try_size(observer, &Vec::from_iter(grower.tests.keys().copied()), TRIED_SIZES[0])?;
    let mut lines = Vec::from_iter(first.keys().copied().filter(|line| first[line].visits <= MOST_FIRST_VISITS));
    lines.sort_by(|a, b| first[b].work.total_cmp(&first[a].work));
    lines.truncate(MOST_RETRIED);
    let second = grower.try_size(observer, &lines, TRIED_SIZES[1])?;

    // The early steps of a run give the lower rungs too, so the higher of two draws is aimed at. A question depends on
    // only a part of the work, so the aim is that rung's upper end.
    let mut rng = seeded(seed, &["sizes", &tests[0]]);
    let wanted = least_work(rng.random_range(rungs.clone()).max(rng.random_range(rungs.clone())) + 1);
    let plans = second.iter().map(|(line, large)| (*line, extrapolate([first[line], *large], wanted)));
    // Small tries promise too little to rule out the last rungs.
    let enough = least_work((*rungs.start()).min(TOP_RUNG - 2));
    let best = plans.filter(|(_, (_, work))| *work >= enough).max_by(|a, b| a.1.1.total_cmp(&b.1.1));
    let Some((line, (size, _))) = best else { return Ok(None) };
    let Some((new, _)) = grower.text(&[(line, size)].into(), OtherTests::Kept)? else { return Ok(None) };
    let tests = vec![grower.tests[&line].clone()];
    Ok(grower.edits(observer, &new).map(|edits| Grown { edits, tests, change: change(&file, text, &new) }))
}

fn change(file: &SourceFile, old: &str, new: &str) -> GrownTests {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let before = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let after = old[before..].iter().rev().zip(new[before..].iter().rev()).take_while(|(old, new)| old == new).count();
    let lines = (before as u32 + 1, (old.len() - after) as u32);
    GrownTests { path: file.path.clone(), lines, text: new[before..new.len() - after].concat() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_stops_at_the_wanted_work_or_at_the_first_limit() {
        let tries = |power: i32| {
            TRIED_SIZES.map(|size| size as f64).map(|size| Try {
                work: size,
                visits: size.powi(power),
                characters: 5.0 * size,
            })
        };
        assert!((999..=1000).contains(&extrapolate(tries(1), 1000.0).0));
        assert!((4799..=4800).contains(&extrapolate(tries(1), 1e6).0));
        assert!((1000..1415).contains(&extrapolate(tries(2), 1e6).0));
    }
}
