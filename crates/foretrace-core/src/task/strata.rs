//! Spreads a limited suite over strata, such as rungs, without knowing beforehand which of them can be reached.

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
    /// Takes out the first set of the stratum that has the fewest so far for its weight, if that is below `most`. Higher
    /// strata are scarcer, so they win a tie. A spare set goes first only if its stratum is well behind those of all `sets`.
    pub fn most_needed(&mut self, sets: &mut Vec<Waiting>, most: f64) -> Option<Waiting> {
        let level =
            |(set, _): &Waiting| *self.counts.get(&set.stratum).unwrap_or(&0) as f64 / set.weight.unwrap_or(1.0);
        let neediest = |sets: &[Waiting]| {
            let by_need = |a: &Waiting, b: &Waiting| level(a).total_cmp(&level(b)).then(b.0.stratum.cmp(&a.0.stratum));
            let (index, set) = sets.iter().enumerate().min_by(|(_, a), (_, b)| by_need(a, b))?;
            (level(set) < most).then(|| (level(set), index))
        };
        let (own, spare) = (neediest(sets)?, neediest(&self.spare));
        Some(match spare.filter(|spare| spare.0 + 1.0 < own.0) {
            Some((_, index)) => self.spare.remove(index),
            None => sets.remove(own.1),
        })
    }

    pub fn count(&mut self, stratum: u32) {
        *self.counts.entry(stratum).or_default() += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::super::{BuiltItem, ItemSet};
    use super::*;

    #[test]
    fn a_stratum_gets_sets_in_proportion_to_its_weight_and_so_does_its_cap() {
        let taken = |wanted: usize, most: f64| {
            let set = |stratum, weight| (ItemSet { stratum, weight, ..ItemSet::new(Vec::<BuiltItem>::new(), 0) }, None);
            let mut sets = Vec::from_iter((0..30).flat_map(|_| [set(1, None), set(2, Some(1.5)), set(3, Some(2.5))]));
            let mut strata = Strata::default();
            for _ in 0..wanted {
                strata.most_needed(&mut sets, most).into_iter().for_each(|(set, _)| strata.count(set.stratum));
            }
            [1, 2, 3].map(|stratum| strata.counts[&stratum])
        };
        assert_eq!([taken(20, f64::MAX), taken(90, 6.0), taken(90, 0.4)], [[4, 6, 10], [6, 9, 15], [1, 1, 1]]);
    }
}
