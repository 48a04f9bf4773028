//! The cache: folders that are made once, shared between commands, and removed when they fall out of use.
//!
//! An entry lives at `KIND/FAMILY/KEY`, where a family is everything made from one source. It is made in place, since
//! a virtual environment cannot be moved, and counts only once its marker file exists. A command holds the family's
//! lock while it looks, makes or removes, and a shared lock on the marker for as long as it uses the entry.

pub mod storage;

use std::cmp::Reverse;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};

use crate::digest::Digest;
use crate::error::{FREE_SPACE, fatal, is_fatal, says_disk_is_full, usage};
use crate::event::{Event, Notify};
pub use crate::folders::subfolders;

const MARKER: &str = "complete";
const TEMPORARY: &str = "temporary";
pub const LOCK: &str = "lock";
const KEPT_A_FAMILY: usize = 3;
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);
const NEARLY_FULL: u64 = 1 << 20;
/// Threads that only look an entry up wait for each other less than this.
const BRIEF_WAIT: Duration = Duration::from_secs(2);
const CHOOSE_ANOTHER: &str = "Set FORETRACE_CACHE to a folder that you may write to.";

/// `FORETRACE_CACHE`, else `XDG_CACHE_HOME/foretrace`, else `~/.cache/foretrace`. It may not exist yet.
pub fn cache_folder() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = variable("FORETRACE_CACHE")
        .or_else(|| variable("XDG_CACHE_HOME").filter(|path| path.is_absolute()).map(|path| path.join("foretrace")))
        .or_else(|| std::env::home_dir().map(|home| home.join(".cache/foretrace")))
        .ok_or_else(|| usage("there is no home folder to keep the cache in", CHOOSE_ANOTHER))?;
    Ok(std::path::absolute(folder)?)
}

pub struct Cache<'a> {
    pub root: PathBuf,
    pub notify: Notify<'a>,
}

/// The entries of one kind that were made from one source. No other command works on them while this value lives.
pub struct Family {
    pub folder: PathBuf,
    _lock: File,
}

/// A complete entry, which no command removes while this value or a clone of it lives.
#[derive(Debug, Clone)]
pub struct CacheEntry {
    pub folder: PathBuf,
    _lease: Arc<Lease>,
}

#[derive(Debug)]
struct Lease {
    _marker: File,
    /// The folder of an entry that goes with its last user.
    temporary: Option<PathBuf>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(folder) = &self.temporary {
            remove(folder);
        }
    }
}

impl<'a> Cache<'a> {
    pub fn open(folder: &Path, notify: Notify<'a>) -> Result<Self> {
        // Private, since it holds copies of the user's projects.
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
        let root = made.and_then(|()| folder.canonicalize()).map_err(|error| unusable(folder, &error))?;
        require_room(&root)?;
        // What git and Python print goes through files there.
        let temporary = std::env::temp_dir();
        if is_full(&temporary) {
            let message = format!("the disk of {} is full", temporary.display());
            return Err(fatal(message, "Free some space there, or set TMPDIR to a folder on another disk."));
        }
        Ok(Self { root, notify })
    }

    pub fn family(&self, kind: &str, source: &str) -> Result<Family> {
        let folder = self.root.join(kind).join(Digest::of(source).short());
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        let lock = made.and_then(|()| open_lock(&folder)).map_err(|error| unusable(&self.root, &error))?;
        let began = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Family { folder, _lock: lock }),
                Err(TryLockError::WouldBlock) if began.elapsed() < BRIEF_WAIT => sleep(Duration::from_millis(5)),
                Err(TryLockError::WouldBlock) => {
                    (self.notify)(Event::Step("Waiting for other work on the same part of the cache".into()));
                    lock.lock()?;
                }
                Err(TryLockError::Error(error)) => return Err(unusable(&self.root, &error)),
            }
        }
    }

    /// An empty entry that goes with its last user. Those of killed commands go now.
    pub fn temporary(&self) -> Result<CacheEntry> {
        let family = self.family(TEMPORARY, "")?;
        subfolders(&family.folder).iter().for_each(|folder| _ = remove_unused(folder));
        let make = || {
            let folder = tempfile::Builder::new().prefix("").rand_bytes(12).tempdir_in(&family.folder)?.keep();
            let marker = File::create_new(folder.join(MARKER))?;
            marker.lock_shared()?;
            Ok(CacheEntry { _lease: Arc::new(Lease { _marker: marker, temporary: Some(folder.clone()) }), folder })
        };
        make().map_err(|error| unusable(&self.root, &error))
    }
}

impl Family {
    pub fn find(&self, key: &Digest) -> Option<CacheEntry> {
        let folder = self.folder.join(key.short());
        let marker = open_marker(&folder)?;
        marker.lock_shared().ok()?;
        // Only the order of removal depends on this time.
        let _ = marker.set_modified(SystemTime::now());
        Some(CacheEntry { folder, _lease: Arc::new(Lease { _marker: marker, temporary: None }) })
    }

    /// The entry with this key, which `make` fills from an empty folder if it is not there yet.
    pub fn find_or_make(&self, key: &Digest, make: impl FnOnce(&Path) -> Result<()>) -> Result<CacheEntry> {
        if let Some(entry) = self.find(key) {
            return Ok(entry);
        }
        let folder = self.folder.join(key.short());
        remove(&folder);
        fs::create_dir(&folder).map_err(|error| unusable(&folder, &error))?;
        let began = Instant::now();
        let made = make(&folder);
        tracing::info!(ok = made.is_ok(), took = ?began.elapsed(), "made {}", folder.display());
        made.map_err(|error| self.undo(&folder, error))?;
        File::create(folder.join(MARKER)).map_err(|error| unusable(&folder, &error))?;
        let entry = self.find(key).with_context(|| format!("{} vanished from the cache", folder.display()))?;
        self.tidy();
        Ok(entry)
    }

    /// Removes an entry that could not be made. An installer may have freed some space itself before it failed.
    fn undo(&self, folder: &Path, error: anyhow::Error) -> anyhow::Error {
        let root = self.folder.ancestors().nth(2).unwrap_or(folder);
        let was_full = is_full(root) || (is_fatal(&error) && says_disk_is_full(&format!("{error:#}")));
        remove(folder);
        if was_full { full(root) } else { error }
    }

    fn tidy(&self) {
        prune(&self.folder);
        for other in self.folder.parent().map(subfolders).unwrap_or_default() {
            if let Ok(lock) = open_lock(&other)
                && lock.try_lock().is_ok()
            {
                prune(&other);
            }
        }
    }
}

/// Removes what a killed command left, and old entries that nobody uses. The caller holds the family's lock.
fn prune(family: &Path) {
    let mut complete = Vec::new();
    for folder in subfolders(family) {
        match fs::metadata(folder.join(MARKER)).and_then(|marker| marker.modified()) {
            Ok(used) => complete.push((Reverse(used), folder)),
            Err(_) => remove(&folder),
        }
    }
    complete.sort();
    for (rank, (Reverse(used), folder)) in complete.into_iter().enumerate() {
        if rank >= KEPT_A_FAMILY || used.elapsed().is_ok_and(|unused| unused > KEPT_UNUSED) {
            remove_unused(&folder);
        }
    }
}

/// The caller holds the family's lock.
pub fn is_in_use(entry: &Path) -> bool {
    open_marker(entry).is_some_and(|marker| marker.try_lock().is_err())
}

/// Removes an entry, unless a command uses it. The caller holds the family's lock.
pub fn remove_unused(entry: &Path) -> bool {
    // The marker goes first, so that a half-removed entry never counts as complete.
    let unused = !entry.join(MARKER).exists()
        || (open_marker(entry).is_some_and(|marker| marker.try_lock().is_ok())
            && fs::remove_file(entry.join(MARKER)).is_ok());
    if unused {
        remove(entry);
    }
    unused
}

/// Does its best: what stays is tried again by the next command.
pub fn remove(folder: &Path) {
    let _ = crate::folders::remove(folder);
}

/// Each program has its own way to fail on a full disk, and some do not say why. So the disk itself is asked.
pub fn require_room(cache: &Path) -> Result<()> {
    if is_full(cache) { Err(full(cache)) } else { Ok(()) }
}

fn is_full(folder: &Path) -> bool {
    free_bytes(folder).is_some_and(|free| free < NEARLY_FULL)
}

fn full(cache: &Path) -> anyhow::Error {
    fatal(format!("the disk of the cache at {} is full", cache.display()), FREE_SPACE)
}

/// What this user may still write to the folder's disk, unless the file system does not say.
pub fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = nix::sys::statvfs::statvfs(folder).ok().filter(|disk| disk.blocks() > 0)?;
    Some(disk.blocks_available().saturating_mul(disk.fragment_size()))
}

pub fn open_lock(family: &Path) -> std::io::Result<File> {
    File::options().create(true).append(true).open(family.join(LOCK))
}

/// For writing too, which NFS asks of a file that is locked exclusively.
fn open_marker(entry: &Path) -> Option<File> {
    File::options().read(true).write(true).open(entry.join(MARKER)).ok()
}

pub fn unusable(folder: &Path, error: &std::io::Error) -> anyhow::Error {
    let hint = if says_disk_is_full(&error.to_string()) { FREE_SPACE } else { CHOOSE_ANOTHER };
    fatal(format!("cannot use the cache at {}: {error}", folder.display()), hint)
}
