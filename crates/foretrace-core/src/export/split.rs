//! Parts a suite's items into those for training and those for testing, so that nothing related is on both sides.

use std::collections::HashMap;

use anyhow::Result;
use rand::Rng;

use super::ExportedItem;
use crate::digest::{Digest, seeded};
use crate::language;
use crate::language::python::syntax::program::likeness;
use crate::record::{file_of, function_of};
use crate::suite::{Item, Suite};
use crate::task::{self, SharedMeta};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Unit {
    /// Items that share a test, a bug or a program stay together
    Group,
    /// So do all items of one repository, or of one file of programs
    Repository,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum SplitSide {
    Train,
    Test,
}

impl SplitSide {
    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Test => "test",
        }
    }
}

pub struct Split {
    pub unit: Unit,
    /// The chance of each set of related items to be for testing.
    pub test_share: f64,
    pub seed: u64,
    pub only: Option<SplitSide>,
}

/// What two items may have in common. A set is drawn by its least tie, so that another suite with the same
/// repository or the same code puts it on the same side.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Tie {
    Repository(String),
    Code(Digest),
    Group(String),
    /// Twins and variants name their original.
    Item(String),
}

/// Disjoint sets of ties, each with its least one at the root.
#[derive(Default)]
struct Sets {
    numbers: HashMap<Tie, usize>,
    ties: Vec<Tie>,
    parents: Vec<usize>,
}

impl Sets {
    fn root(&mut self, mut number: usize) -> usize {
        while self.parents[number] != number {
            self.parents[number] = self.parents[self.parents[number]];
            number = self.parents[number];
        }
        number
    }

    fn find(&mut self, tie: Tie) -> usize {
        let number = *self.numbers.entry(tie).or_insert_with_key(|tie| {
            self.ties.push(tie.clone());
            self.parents.push(self.parents.len());
            self.parents.len() - 1
        });
        self.root(number)
    }

    /// Gives the root of the joined set.
    fn join(&mut self, root: usize, tie: Tie) -> usize {
        let other = self.find(tie);
        let (least, most) = if self.ties[root] <= self.ties[other] { (root, other) } else { (other, root) };
        self.parents[most] = least;
        least
    }
}

impl Split {
    /// The part of each item, in their order.
    pub fn parts(&self, suite: &Suite, items: impl Iterator<Item = Result<ExportedItem>>) -> Result<Vec<SplitSide>> {
        let (mut sets, mut members, mut files) = (Sets::default(), Vec::new(), HashMap::new());
        for chosen in items {
            let ExportedItem { item, origin, .. } = chosen?;
            let meta = SharedMeta::of(&item);
            let originals = meta.twin_of.into_iter().chain(meta.variant_of);
            let mut ties = Vec::from_iter(originals.chain([&*item.id]).map(|id| Tie::Item(id.into())));
            ties.extend(code(suite, &item, &meta, &mut files)?.into_iter().map(Tie::Code));
            ties.extend((self.unit == Unit::Repository).then_some(Tie::Repository(origin.repository)));
            let group = sets.find(Tie::Group(item.group));
            members.push(ties.into_iter().fold(group, |root, tie| sets.join(root, tie)));
        }
        let part = |member| {
            let root = sets.root(member);
            let name = match &sets.ties[root] {
                Tie::Repository(name) | Tie::Group(name) | Tie::Item(name) => name,
                Tie::Code(digest) => digest.as_str(),
            };
            if seeded(self.seed, &["split", name]).random::<f64>() < self.test_share {
                SplitSide::Test
            } else {
                SplitSide::Train
            }
        };
        Ok(members.into_iter().map(part).collect())
    }
}

/// The likeness of an item's program, or of each of its tests. `files` keeps those of the functions in a blob.
fn code(
    suite: &Suite,
    item: &Item,
    meta: &SharedMeta,
    files: &mut HashMap<Digest, HashMap<String, Digest>>,
) -> Result<Vec<Digest>> {
    if let Some(program) = (task::named(&item.task)?.exporting.program)(item) {
        return Ok(vec![likeness::of_program(&program)]);
    }
    let mut all = Vec::new();
    for test in meta.tests.iter().copied().chain(meta.test) {
        let Some(file) = item.prompt.files.iter().find(|file| file.path == file_of(test)) else { continue };
        if !files.contains_key(&file.blob) {
            files.insert(file.blob.clone(), language::of_path(&file.path).likenesses(&suite.blob(&file.blob)?));
        }
        let name = function_of(test).split_once("::").map_or(test, |(_, name)| name);
        // A test that its class inherits is known by its id.
        all.push(files[&file.blob].get(name).cloned().unwrap_or_else(|| Digest::of(function_of(test))));
    }
    Ok(all)
}
