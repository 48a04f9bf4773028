//! Grows the input of one of a few tests towards one of the upper rungs. Small tries tell which, in what manner, and how far.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use anyhow::Result;
use rand::Rng;

use super::super::engine::QuestionEngine;
use super::super::rung::{TOP_RUNG, least_work};
use super::super::shapes::GrownTests;
use super::batch::LIMITS;
use super::filter::definition;
use super::sizing::{Aim, Curve, MOST_CHARACTERS, Reach, SCARCE_RUNG, Try};
use crate::digest::seeded;
use crate::language::python::syntax::encode_like;
use crate::language::python::syntax::growth::{self, Growth, Manner, OtherTests};
use crate::record::journal::Observer;
use crate::record::survey::Survey;
use crate::record::{Edits, SourceFile, file_of};
use crate::task::Request;

/// Entries of an input, on the first, second and third try.
const TRIED_SIZES: [usize; 3] = [24, 96, 384];
/// The tests that get a second try are those that make the most work of the first. The third is for the most promising.
const SECOND_TRIES: usize = 5;
const THIRD_TRIES: usize = 2;
/// A test that makes less work of a try, and has fewer visits than entries, does not look at its data.
const LEAST_WORK: f64 = 2.0;
/// A test with more visits on its first try has exploded.
const MOST_FIRST_VISITS: f64 = 2e5;
/// One with more on its second is too slow for further tries.
const MOST_SECOND_VISITS: f64 = 2e4;
/// Seconds for a try, which may never end, and for the grown test.
const PATIENCE_OF_A_TRY: f64 = 1.0;
pub const PATIENCE: f64 = 10.0;

pub struct Grown {
    pub edits: Edits,
    pub tests: Vec<String>,
    pub change: GrownTests,
    characters: usize,
}

impl Grown {
    /// A run may end early, and then fall far short of the rung for which its input got extra room.
    pub fn is_worth_its_length(&self, survey: &Survey) -> bool {
        self.characters as f64 <= MOST_CHARACTERS || survey.growing_work() >= least_work(SCARCE_RUNG - 1)
    }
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
    fn text(
        &self,
        wanted: &BTreeMap<u32, Growth>,
        others: OtherTests,
    ) -> Result<Option<(String, BTreeMap<u32, usize>)>> {
        if wanted.is_empty() {
            return Ok(None);
        }
        let grown = growth::grow(self.text, wanted, others, &mut seeded(self.seed, &["inputs", self.batch]))?;
        Ok(Some(grown).filter(|(_, lengths)| !lengths.is_empty()))
    }

    fn edits(&self, observer: &Observer, text: &str) -> Option<Edits> {
        Some(observer.lab.sources.edit(&self.file.path, encode_like(&self.file.bytes, text)?))
    }

    /// Of those of these tests that grow, and then end soon.
    fn try_all(&self, observer: &mut Observer, wanted: &BTreeMap<u32, Growth>) -> Result<BTreeMap<u32, Try>> {
        let mut tries = BTreeMap::new();
        let Some((text, lengths)) = self.text(wanted, OtherTests::Dropped)? else { return Ok(tries) };
        let Some(edits) = self.edits(observer, &text) else { return Ok(tries) };
        let mut engine = QuestionEngine { observer, edits: &edits, limits: LIMITS };
        for (line, characters) in lengths {
            let test = self.tests[&line];
            if let Ok(trial) = engine.trial(test.into(), Some(PATIENCE_OF_A_TRY))?
                && trial.lines.is_ok()
                && let Ok(survey) = engine.survey((test, &trial))?
            {
                let (work, visits) = (survey.growing_work(), survey.visits() as f64);
                let (growth, characters) = (wanted[&line], characters as f64);
                tracing::debug!(test, ?growth, work, visits, characters, "tried a grown test");
                if work >= LEAST_WORK || visits >= growth.size as f64 {
                    tries.insert(line, Try { growth, work: work.max(LEAST_WORK), visits, characters });
                }
            }
        }
        Ok(tries)
    }

    /// The curve that promises the most work, and of equal ones that with the shortest input.
    fn search(&self, observer: &mut Observer, aim: Aim) -> Result<Option<Curve>> {
        let alike = |lines: &[u32], size, manner| lines.iter().map(|line| (*line, Growth { size, manner })).collect();
        let lines = Vec::from_iter(self.tests.keys().copied());
        let first = self.try_all(observer, &alike(&lines, TRIED_SIZES[0], Manner::Shuffled))?;
        let mut lines = Vec::from_iter(first.keys().copied().filter(|line| first[line].visits <= MOST_FIRST_VISITS));
        lines.sort_by(|a, b| first[b].work.total_cmp(&first[a].work));
        lines.truncate(SECOND_TRIES);

        let better = |a: &Curve, b: &Curve| {
            let (a, b) = (a.reach(aim), b.reach(aim));
            b.work.total_cmp(&a.work).then(a.characters.total_cmp(&b.characters))
        };
        let mut curves = Vec::new();
        for manner in [Manner::Shuffled, Manner::Ordered, Manner::Later] {
            let second = self.try_all(observer, &alike(&lines, TRIED_SIZES[1], manner))?;
            curves.extend(second.iter().map(|(&line, &large)| Curve { line, small: first[&line], large }));
            curves.sort_by(better);
            if curves.first().is_some_and(|best| best.reach(aim).work >= aim.work() / 2.0) {
                break;
            }
            // A test that was slow or never ended is not waited for again.
            lines.retain(|line| second.get(line).is_some_and(|it| it.visits <= MOST_SECOND_VISITS));
        }
        let mut seen = BTreeSet::new();
        curves.retain(|curve| seen.insert(curve.line));
        curves.truncate(THIRD_TRIES);

        let again =
            curves.iter().filter(|it| it.large.visits <= MOST_SECOND_VISITS && it.reach(aim).size > TRIED_SIZES[2]);
        let again = again.map(|curve| (curve.line, Growth { size: TRIED_SIZES[2], ..curve.large.growth })).collect();
        let third = self.try_all(observer, &again)?;
        let refined =
            |curve: Curve| third.get(&curve.line).map_or(curve, |&large| Curve { small: curve.large, large, ..curve });
        Ok(curves.into_iter().map(refined).min_by(better))
    }

    /// The file's new text, and the characters of the test's inputs. A longer list has longer numbers, so the first size may
    /// not fit.
    fn fitted_text(&self, Curve { line, large, .. }: Curve, reach: Reach) -> Result<Option<(String, usize)>> {
        let mut size = reach.size;
        while size > 0 {
            let wanted = [(line, Growth { size, ..large.growth })].into();
            let Some((text, lengths)) = self.text(&wanted, OtherTests::Kept)? else { break };
            let characters: usize = lengths.values().sum();
            if characters as f64 <= reach.most_characters {
                return Ok(Some((text, characters)));
            }
            size = (0.99 * size as f64 * reach.most_characters / characters as f64) as usize;
        }
        Ok(None)
    }
}

/// `None` if none of these tests, which are of one file, has an input that makes enough irregular work as it grows.
pub fn grow(
    observer: &mut Observer,
    request: &Request,
    tests: &[String],
    rungs: RangeInclusive<u32>,
) -> Result<Option<Grown>> {
    let Some(file) = observer.lab.sources.find(file_of(&tests[0]), &Edits::default())? else { return Ok(None) };
    let Ok((text, _)) = &file.analysed else { return Ok(None) };
    let by_line = tests.iter().filter_map(|test| Some((definition(&file, test)?.def_line, test))).collect();
    let grower = Grower { seed: request.seed, batch: &tests[0], file: &file, text, tests: by_line };

    // The early steps of a run give the lower rungs too, so the higher of two draws is aimed at.
    let mut rng = seeded(request.seed, &["sizes", &tests[0]]);
    let rung = rng.random_range(rungs.clone()).max(rng.random_range(rungs.clone()));
    // The other half of a prompt is for the code.
    let aim = Aim { rung, characters: request.context_chars as f64 / 2.0 };
    let Some(curve) = grower.search(observer, aim)? else { return Ok(None) };
    let reach = curve.reach(aim);
    // Small tries promise too little to rule out the last rungs.
    if reach.work < least_work((*rungs.start()).min(TOP_RUNG - 2)) {
        return Ok(None);
    }
    let Some((new, characters)) = grower.fitted_text(curve, reach)? else { return Ok(None) };
    let test = grower.tests[&curve.line];
    tracing::debug!(test, characters, work = reach.work, "grew a test");
    let (tests, change) = (vec![test.clone()], change(&file, text, &new));
    Ok(grower.edits(observer, &new).map(|edits| Grown { edits, tests, change, characters }))
}

fn change(file: &SourceFile, old: &str, new: &str) -> GrownTests {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let before = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let after = old[before..].iter().rev().zip(new[before..].iter().rev()).take_while(|(old, new)| old == new).count();
    let lines = (before as u32 + 1, (old.len() - after) as u32);
    GrownTests { path: file.path.clone(), lines, text: new[before..new.len() - after].concat() }
}
