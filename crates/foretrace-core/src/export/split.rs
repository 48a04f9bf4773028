//! Parts a suite's items into those for training and those for testing, so that nothing related is on both sides.

use std::collections::HashMap;

use anyhow::{Context, Result};
use rand::Rng;
use rusqlite::{Connection, OptionalExtension};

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
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    Repository(String),
    Code(Digest),
    Group(String),
    /// Twins and variants name their original.
    Item(String),
}

impl Tie {
    fn kind_and_name(&self) -> (&'static str, &str) {
        match self {
            Self::Repository(name) => ("repository", name),
            Self::Code(digest) => ("code", digest.as_str()),
            Self::Group(name) => ("group", name),
            Self::Item(id) => ("item", id),
        }
    }
}

/// Disjoint sets of groups, each with its least tie at the root.
struct GroupSets {
    numbers: HashMap<String, usize>,
    least: Vec<Tie>,
    parents: Vec<usize>,
    /// The first group that had each tie. There are several for each item, so they are in a temporary file.
    first_with: Connection,
}

impl GroupSets {
    fn new() -> rusqlite::Result<Self> {
        let first_with = Connection::open("")?;
        first_with
            .execute_batch("CREATE TABLE ties (kind, name, first, PRIMARY KEY (kind, name)) WITHOUT ROWID; BEGIN")?;
        Ok(Self { numbers: HashMap::new(), least: Vec::new(), parents: Vec::new(), first_with })
    }

    fn root(&mut self, mut number: usize) -> usize {
        while self.parents[number] != number {
            self.parents[number] = self.parents[self.parents[number]];
            number = self.parents[number];
        }
        number
    }

    fn add(&mut self, group: String, ties: Vec<Tie>) -> rusqlite::Result<()> {
        let number = *self.numbers.entry(group).or_insert_with_key(|group| {
            self.least.push(Tie::Group(group.clone()));
            self.parents.push(self.parents.len());
            self.parents.len() - 1
        });
        for tie in ties {
            let (root, (kind, name)) = (self.root(number), tie.kind_and_name());
            let query = "SELECT first FROM ties WHERE kind = ? AND name = ?";
            let first = self.first_with.prepare_cached(query)?.query_row((kind, name), |row| row.get(0)).optional()?;
            if let Some(other) = first.map(|first| self.root(first)) {
                let (least, most) = if self.least[root] <= self.least[other] { (root, other) } else { (other, root) };
                self.parents[most] = least;
            } else {
                self.first_with.prepare_cached("INSERT INTO ties VALUES (?, ?, ?)")?.execute((kind, name, number))?;
                if tie < self.least[root] {
                    self.least[root] = tie;
                }
            }
        }
        Ok(())
    }
}

impl Split {
    /// The side of each group.
    pub fn sides(
        &self,
        suite: &Suite,
        items: impl Iterator<Item = Result<ExportedItem>>,
    ) -> Result<HashMap<String, SplitSide>> {
        let failed = "cannot write the split's temporary file; TMPDIR names another folder";
        let (mut sets, mut files) = (GroupSets::new().context(failed)?, HashMap::new());
        for chosen in items {
            let ExportedItem { item, origin, .. } = chosen?;
            let meta = SharedMeta::of(&item);
            let originals = meta.twin_of.into_iter().chain(meta.variant_of);
            let mut ties = Vec::from_iter(originals.chain([&*item.id]).map(|id| Tie::Item(id.into())));
            ties.extend(code(suite, &item, &meta, &mut files)?.into_iter().map(Tie::Code));
            ties.extend((self.unit == Unit::Repository).then_some(Tie::Repository(origin.repository)));
            sets.add(item.group, ties).context(failed)?;
        }
        let groups = std::mem::take(&mut sets.numbers);
        let side = |(group, number)| {
            let root = sets.root(number);
            let draw = seeded(self.seed, &["split", sets.least[root].kind_and_name().1]).random::<f64>();
            (group, if draw < self.test_share { SplitSide::Test } else { SplitSide::Train })
        };
        Ok(groups.into_iter().map(side).collect())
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
