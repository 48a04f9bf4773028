//! Spreads a limited suite evenly over strata, such as rungs, without knowing beforehand which of them can be reached.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::variety::Waiting;

#[derive(Default)]
pub struct Strata {
    /// The sets that have entered the suite.
    counts: HashMap<u32, usize>,
    /// Sets that were not chosen. They fill the suite if the candidates run out.
    pub spare: Vec<Waiting>,
}

impl Strata {
    /// Takes out the first set of the stratum that has the fewest so far, if that is below `most`. Higher strata are
    /// scarcer, so they win a tie. A spare set goes first only if its stratum is well behind those of all `sets`.
    pub fn most_needed(&mut self, sets: &mut Vec<Waiting>, most: usize) -> Option<Waiting> {
        let count = |(set, _): &Waiting| self.counts.get(&set.stratum).copied().unwrap_or(0);
        let neediest = |sets: &[Waiting]| {
            let (index, set) = sets.iter().enumerate().min_by_key(|(_, set)| (count(set), Reverse(set.0.stratum)))?;
            (count(set) < most).then(|| (count(set), index))
        };
        let (own, spare) = (neediest(sets)?, neediest(&self.spare));
        Some(match spare.filter(|spare| spare.0 + 1 < own.0) {
            Some((_, index)) => self.spare.remove(index),
            None => sets.remove(own.1),
        })
    }

    pub fn count(&mut self, stratum: u32) {
        *self.counts.entry(stratum).or_default() += 1;
    }
}
