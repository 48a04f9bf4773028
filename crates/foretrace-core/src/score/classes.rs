//! What ties items together besides their group: the slices that they are in, and being variants of one question.

use std::collections::{BTreeMap, HashMap};

use super::repositories::{Clusters, RepositoryNames};
use crate::language;
use crate::stats::{Observation, Pair};
use crate::suite::Item;
use crate::task::scoring::RUNG;
use crate::task::{SharedMeta, Slice, Task};

const DIFFICULTIES: [&str; 3] = ["easy", "medium", "hard"];
pub const KIND: &str = "kind";
const LANGUAGE: &str = "language";
pub const REPOSITORY: &str = "repository";

/// Items are known by their numbers in a tally.
#[derive(Default)]
pub struct Classes {
    slices: BTreeMap<Slice, Vec<u32>>,
    /// An item and its variants, by its id.
    families: BTreeMap<String, Vec<u32>>,
    /// Whether some item's kind is not simply its task.
    has_kinds: bool,
    pub clusters: Clusters,
}

pub fn slices_of(task: &Task, item: &Item, names: &RepositoryNames) -> Vec<Slice> {
    let slice = |dimension, place, name: &str| Slice { dimension, place, name: name.into() };
    let meta = SharedMeta::of(item);
    let difficulty = DIFFICULTIES.iter().position(|difficulty| meta.difficulty == Some(difficulty));
    let noun = task.scoring.sections.iter().find(|section| section.kind == item.kind).map(|section| section.noun);
    let shared = [
        difficulty.map(|place| slice("difficulty", place, DIFFICULTIES[place])),
        meta.rung.map(|rung| slice(RUNG, rung, &rung.to_string())),
        noun.or((item.kind != task.name).then_some(&item.kind)).map(|kind| slice(KIND, 0, kind)),
        Some(slice(LANGUAGE, 0, language::of_item(item).facts().name)),
        names.name(&meta).map(|name| slice(REPOSITORY, 0, name)),
    ];
    shared.into_iter().flatten().chain((task.slices)(item)).collect()
}

impl Classes {
    pub fn add(&mut self, number: u32, task: &Task, item: &Item, names: &RepositoryNames) {
        self.has_kinds |= item.kind != task.name;
        for slice in slices_of(task, item, names) {
            if slice.dimension == REPOSITORY {
                self.clusters.add(number, &slice.name);
            }
            self.slices.entry(slice).or_default().push(number);
        }
        self.families.entry(SharedMeta::of(item).variant_of.unwrap_or(&item.id).to_owned()).or_default().push(number);
    }

    /// Each slice's name in a row, and its items. The only repository, language or complexity is no slice.
    pub fn slices(&self) -> impl Iterator<Item = (String, &[u32])> {
        let count = |dimension| self.slices.keys().filter(|slice| slice.dimension == dimension).count();
        let alone = [REPOSITORY, LANGUAGE, "complexity"].map(|dimension| (count(dimension) == 1).then_some(dimension));
        let slices = self.slices.iter().filter(move |(slice, _)| !alone.contains(&Some(slice.dimension)));
        let slices = slices.filter(|(slice, _)| self.has_kinds || slice.dimension != KIND);
        slices.map(|(slice, items)| (format!("{}:{}", slice.dimension, slice.name), &items[..]))
    }

    /// Each repository's name, and its items.
    pub fn repositories(&self) -> impl Iterator<Item = (&str, &[u32])> {
        let slices = self.slices.iter().filter(|(slice, _)| slice.dimension == REPOSITORY);
        slices.map(|(slice, items)| (slice.name.as_str(), &items[..]))
    }

    /// In rising order.
    pub fn of_kind(&self, kind: &str) -> &[u32] {
        self.slices.get(&Slice { dimension: KIND, place: 0, name: kind.into() }).map_or(&[], Vec::as_slice)
    }

    /// The observations of the items that have a rung, with that as their truth.
    pub fn on_rungs(&self, observations: Vec<Observation>) -> Vec<Observation> {
        let slices = self.slices.iter().filter(|(slice, _)| slice.dimension == RUNG);
        let rungs: HashMap<_, _> =
            slices.flat_map(|(slice, items)| items.iter().map(|item| (*item, slice.place as f64))).collect();
        let place =
            |one: Observation| Some(Observation { pair: Pair { truth: *rungs.get(&one.item)?, ..one.pair }, ..one });
        observations.into_iter().filter_map(place).collect()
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
