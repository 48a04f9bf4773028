//! What ties items together besides their group: their kind, their difficulty, and being variants of one question.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::stats::{Observation, Pair};
use crate::suite::Item;

const DIFFICULTIES: [&str; 3] = ["easy", "medium", "hard"];

/// Items are known by their numbers in a tally.
#[derive(Default)]
pub struct Classes {
    /// The items of each slice, after its place among the others.
    slices: BTreeMap<(usize, String), BTreeSet<u32>>,
    /// An item and its variants, by its id.
    families: BTreeMap<String, Vec<u32>>,
}

impl Classes {
    pub fn add(&mut self, number: u32, item: &Item) {
        if let Some(place) = DIFFICULTIES.iter().position(|difficulty| item.meta["difficulty"] == *difficulty) {
            self.slices.entry((place, format!("difficulty:{}", DIFFICULTIES[place]))).or_default().insert(number);
        }
        self.slices.entry((DIFFICULTIES.len(), format!("kind:{}", item.kind))).or_default().insert(number);
        self.families.entry(item.meta["variant_of"].as_str().unwrap_or(&item.id).to_owned()).or_default().push(number);
    }

    pub fn slices(&self) -> impl Iterator<Item = (&str, &BTreeSet<u32>)> {
        self.slices.iter().map(|((_, name), items)| (name.as_str(), items))
    }

    /// One observation for each question that has variants and is answered with all of them: the chance that a sample
    /// of each is right.
    pub fn joined(&self, observations: &[Observation]) -> Vec<Observation> {
        let mean =
            |samples: &[Observation]| samples.iter().map(|o| o.pair.predicted).sum::<f64>() / samples.len() as f64;
        let by_item = observations.chunk_by(|a, b| a.item == b.item);
        let means: HashMap<u32, (u32, f64)> =
            by_item.map(|samples| (samples[0].item, (samples[0].group, mean(samples)))).collect();
        let join = |family: &Vec<u32>| {
            let chance: Option<f64> = family.iter().map(|item| Some(means.get(item)?.1)).product();
            Some(Observation { group: means.get(&family[0])?.0, item: family[0], pair: Pair::share(chance?) })
        };
        let mut joined: Vec<_> = self.families.values().filter(|family| family.len() > 1).filter_map(join).collect();
        joined.sort_by_key(|observation| observation.item);
        joined
    }
}
