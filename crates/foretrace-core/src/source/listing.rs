//! Lists the files of a project with their digests, leaving out what is no part of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::cache::Cache;
use crate::digest::Digest;
use crate::error::usage;
use crate::event::Event;
use crate::language::LANGUAGES;
use crate::text::decode;

pub const MAX_BYTES: u64 = 2 << 30;
pub const MAX_FILES: usize = 200_000;
const MAX_DEPTH: usize = 100;
const MAX_TEXT_BYTES: u64 = 32 << 20;
/// A file changed this recently could change again with no change to its times, on a file system with a coarse clock.
const SETTLED_SECONDS: i64 = 2;
const SKIPPED_NAMES: &[&str] = &[
    ".git",
    ".hg",
    ".svn",
    ".jj",
    "__pycache__",
    ".tox",
    ".nox",
    ".eggs",
    ".pixi",
    ".direnv",
    ".mypy_cache",
    ".ruff_cache",
    ".pytest_cache",
    ".hypothesis",
    ".pytype",
    ".pyre",
    ".ipynb_checkpoints",
    ".coverage",
    "node_modules",
];
const SUITE_FILE: &str = "suite.sqlite";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ListedFile {
    Folder { mode: u32 },
    File { mode: u32, digest: Digest },
    Link { target: PathBuf },
}

/// What a folder holds, by path from its root. A folder sorts before its contents.
#[derive(Debug, Clone)]
pub struct Listing {
    pub root: PathBuf,
    pub nodes: BTreeMap<PathBuf, ListedFile>,
}

/// The digests of the last listing of a folder, so that only changed files are read again.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct KnownDigests(BTreeMap<String, (Stamp, Digest)>);

/// Inode, size, and the times of the last write and the last change of status. Programs cannot set the latter.
type Stamp = (u64, u64, i64, i64, i64, i64);

impl Listing {
    /// Lists `root`, which has no symbolic link in its path, and brings `known` up to date.
    pub fn of(root: &Path, known: &mut KnownDigests, cache: &Cache) -> Result<Self> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs().cast_signed());
        let mut walk = Walk { root, cache, found: Vec::new(), bytes: 0 };
        walk.folder(root, 0)?;
        let earlier = std::mem::take(&mut known.0);
        let mut nodes = BTreeMap::new();
        for (path, metadata) in walk.found {
            let (full, mode) = (root.join(&path), metadata.mode() & 0o777);
            let node = if metadata.is_dir() {
                Ok(ListedFile::Folder { mode })
            } else if metadata.is_symlink() {
                fs::read_link(&full).map(|target| ListedFile::Link { target })
            } else {
                let (name, stamp) = (path.to_string_lossy().into_owned(), stamp(&metadata));
                let same = earlier.get(&name).filter(|(then, _)| *then == stamp);
                same.map_or_else(|| digest_file(&full), |(_, digest)| Ok(digest.clone())).map(|digest| {
                    if metadata.ctime() + SETTLED_SECONDS < now {
                        known.0.insert(name, (stamp, digest.clone()));
                    }
                    ListedFile::File { mode, digest }
                })
            };
            match node {
                Ok(node) => drop(nodes.insert(path, node)),
                Err(error) => warn_unreadable(cache, &full, &error),
            }
        }
        Ok(Self { root: root.to_owned(), nodes })
    }

    /// The regular files whose paths are text.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Digest)> {
        self.nodes.iter().filter_map(|(path, node)| match node {
            ListedFile::File { digest, .. } => Some((path.to_str()?, digest)),
            _ => None,
        })
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.nodes.contains_key(path.as_ref())
    }

    pub fn has_folder(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().as_os_str().is_empty() || matches!(self.nodes.get(path.as_ref()), Some(ListedFile::Folder { .. }))
    }

    /// A listed file as text with `\n` for line ends, whichever byte order mark and line ends it was saved with.
    pub fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        let full = self.root.join(&path);
        let small = fs::metadata(&full).is_ok_and(|file| file.is_file() && file.len() <= MAX_TEXT_BYTES);
        let bytes = (small && self.has(path)).then(|| fs::read(full).ok())??;
        Some(decode(&bytes))
    }
}

pub fn digest_file(path: &Path) -> io::Result<Digest> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(Digest::from_hex(format!("{:x}", hasher.finalize())))
}

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec())
}

fn warn_unreadable(cache: &Cache, path: &Path, error: &io::Error) {
    if error.kind() != io::ErrorKind::NotFound {
        (cache.notify)(Event::Warning(format!("{} is left out, since it cannot be read: {error}", path.display())));
    }
}

struct Walk<'a> {
    root: &'a Path,
    cache: &'a Cache<'a>,
    found: Vec<(PathBuf, Metadata)>,
    bytes: u64,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(self.too_large(&format!("folders nested more than {MAX_DEPTH} deep")));
        }
        let children: BTreeSet<PathBuf> = match fs::read_dir(folder) {
            Ok(children) => children.flatten().map(|child| child.path()).collect(),
            Err(error) => {
                warn_unreadable(self.cache, folder, &error);
                return Ok(());
            }
        };
        let holds_suite = children.contains(&folder.join(SUITE_FILE));
        let is_environment = depth == 0 && is_environment(folder);
        for path in &children {
            let Ok(metadata) = path.symlink_metadata() else { continue };
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let skipped = SKIPPED_NAMES.contains(&&*name)
                || !(metadata.is_dir() || metadata.is_file() || metadata.is_symlink())
                // With no source beside it, it is data or the only form of a module.
                || (name.ends_with(".pyc") && children.contains(&path.with_extension("py")))
                || (holds_suite && (name.starts_with(SUITE_FILE) || name == "report.html"))
                || (is_environment && ["pyvenv.cfg", "bin", "include", "lib", "lib64"].contains(&&*name))
                || (!metadata.is_file() && (*path == self.cache.root || is_foreign(path)));
            if skipped {
                continue;
            }
            self.bytes += if metadata.is_file() { metadata.len() } else { 0 };
            let is_folder = metadata.is_dir();
            self.found.push((path.strip_prefix(self.root)?.to_owned(), metadata));
            if self.bytes > MAX_BYTES {
                return Err(self.too_large(&format!("more than {} GiB", MAX_BYTES >> 30)));
            }
            if self.found.len() > MAX_FILES {
                return Err(self.too_large(&format!("more than {MAX_FILES} files")));
            }
            if is_folder {
                self.folder(path, depth + 1)?;
            }
        }
        Ok(())
    }

    fn too_large(&self, what: &str) -> anyhow::Error {
        let last = self.found.last().map(|(path, _)| path.display().to_string()).unwrap_or_default();
        usage(
            format!("{} is too large to copy: it holds {what} (the limit was passed at {last})", self.root.display()),
            "Name the project's own folder. Move large data out of it, or put a CACHEDIR.TAG file in the data's folder.",
        )
    }
}

fn is_environment(folder: &Path) -> bool {
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    (has("pyvenv.cfg") && (has("bin/python") || has("lib") || has("Scripts")))
        || has("conda-meta/history")
        || (has("bin/activate_this.py") && has("bin/python"))
}

/// An environment, another tool's cache, or a suite that does not share its folder with code.
fn is_foreign(folder: &Path) -> bool {
    let holds_code = || {
        let mut below = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
        let is_code = |name: &str| LANGUAGES.iter().any(|language| name.ends_with(language.facts().extension));
        below.any(|file| is_code(&file.file_name().to_string_lossy()))
    };
    is_environment(folder)
        || folder.join("CACHEDIR.TAG").is_file()
        || (folder.join(SUITE_FILE).is_file() && !holds_code())
}
