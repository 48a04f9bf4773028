//! What the cache holds, by kind, and the removal of all that no command is using.
//!
//! Only names of the forms that foretrace makes are looked at, in case the cache shares its folder with other things.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use super::{Cache, cache_folder, subfolders};
use crate::cache;
use crate::text::pattern;

/// Each is a folder of the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    /// Built environments
    Environments,
    /// Copies of projects
    Trees,
    /// Unpacked sdists and wheels
    Releases,
    /// Checkouts of git URLs
    Clones,
    /// Repositories with all their commits
    Histories,
    /// Files from Hugging Face
    Datasets,
    /// Workloads grown from projects' tests
    Workloads,
    /// Patched trees and single commits
    Temporary,
    /// The folders in which tests run
    Workers,
}

#[derive(Debug, Serialize)]
pub struct DiskUsage {
    pub kind: EntryKind,
    pub entries: usize,
    /// On the disk. A file with several names counts once, for the first kind that has it.
    pub bytes: u64,
    /// The part of both that running commands hold.
    pub entries_in_use: usize,
    pub bytes_in_use: u64,
}

impl EntryKind {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

/// Measures these kinds. With `clean`, it also removes all that it finds to be out of use.
pub fn survey(root: &Path, kinds: &[EntryKind], clean: bool) -> Vec<DiskUsage> {
    let mut seen = BTreeSet::new();
    let usage = |&kind: &EntryKind| {
        let mut usage = DiskUsage { kind, entries: 0, bytes: 0, entries_in_use: 0, bytes_in_use: 0 };
        visit(&root.join(kind.name()), kind, &mut |entry, is_free| {
            let bytes = size(entry, &mut seen);
            let is_kept = !is_free || (clean && !cache::remove_unused(entry));
            (usage.entries, usage.bytes) = (usage.entries + 1, usage.bytes + bytes);
            if is_kept {
                (usage.entries_in_use, usage.bytes_in_use) = (usage.entries_in_use + 1, usage.bytes_in_use + bytes);
            }
        });
        usage
    };
    kinds.iter().map(usage).collect()
}

/// Keeps the cache under a size. It measures each entry only once, since a complete one does not change.
pub struct Trimmer {
    root: PathBuf,
    most_bytes: u64,
    sizes: HashMap<PathBuf, u64>,
}

impl Trimmer {
    /// The others are small, or go by themselves.
    const KINDS: [EntryKind; 5] =
        [EntryKind::Environments, EntryKind::Trees, EntryKind::Releases, EntryKind::Clones, EntryKind::Histories];

    pub fn new(most_bytes: u64) -> Result<Self> {
        Ok(Self { root: cache_folder()?, most_bytes, sizes: HashMap::new() })
    }

    /// Removes the entries that have been out of use for longest, until the rest fit or are all in use.
    pub fn trim(&mut self) {
        let (mut total, mut free) = (0, Vec::new());
        for kind in Self::KINDS {
            visit(&self.root.join(kind.name()), kind, &mut |entry, is_free| {
                let Ok(used) = fs::metadata(entry.join(cache::MARKER)).and_then(|marker| marker.modified()) else {
                    return;
                };
                let bytes = *self.sizes.entry(entry.to_owned()).or_insert_with(|| size(entry, &mut BTreeSet::new()));
                total += bytes;
                free.extend(is_free.then(|| (used, entry.to_owned(), bytes)));
            });
        }
        free.sort();
        for (_, entry, bytes) in free {
            if total <= self.most_bytes {
                break;
            }
            let lock = entry.parent().and_then(|family| cache::open_lock(family).ok());
            if lock.as_ref().is_some_and(|lock| lock.try_lock().is_ok()) && cache::remove_unused(&entry) {
                total -= bytes;
            }
        }
    }
}

/// Keeps `survey` from removing any dataset while the result lives.
pub fn hold_datasets() -> Result<File> {
    let folder = Cache::open(&cache_folder()?, &drop)?.root.join(EntryKind::Datasets.name());
    let hold = || {
        fs::create_dir_all(&folder)?;
        let lock = File::open(&folder)?;
        lock.lock_shared().map(|()| lock)
    };
    hold().map_err(|error| cache::unusable(&folder, &error))
}

/// Calls `each` with every entry and whether it is free. No command can begin to use a free one during that call.
fn visit(folder: &Path, kind: EntryKind, each: &mut dyn FnMut(&Path, bool)) {
    let ours = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        pattern!(r"^([0-9a-f]{12}|\.tmp\w{6})$").is_match(&name)
    };
    let take = |path: &Path| File::open(path).ok().filter(|lock| lock.try_lock().is_ok());
    let children = || subfolders(folder).into_iter().filter(ours);
    match kind {
        EntryKind::Datasets => {
            let lock = take(folder);
            children().for_each(|dataset| each(&dataset, lock.is_some()));
        }
        EntryKind::Workers => {
            // A worker makes its folder and locks it within one turn.
            let turn = File::open(folder).and_then(|turn| turn.lock().map(|()| turn));
            for worker in children() {
                let lock = take(&worker);
                each(&worker, lock.is_some() && turn.is_ok());
            }
        }
        _ => {
            for family in children().filter(|family| family.join(cache::LOCK).is_file()) {
                let lock = cache::open_lock(&family).ok().filter(|lock| lock.try_lock().is_ok());
                for entry in subfolders(&family) {
                    each(&entry, lock.is_some() && !cache::is_in_use(&entry));
                }
            }
        }
    }
}

fn size(folder: &Path, seen: &mut BTreeSet<(u64, u64)>) -> u64 {
    let below = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    let files = below.filter_map(|entry| entry.metadata().ok());
    let counted = files.filter(|file| file.is_dir() || file.nlink() == 1 || seen.insert((file.dev(), file.ino())));
    counted.map(|file| file.blocks() * 512).sum()
}
