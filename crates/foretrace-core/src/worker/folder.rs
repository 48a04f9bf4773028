//! A worker's own folder on this machine: its copy of the tree, the driver, and scratch space.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::World;
use super::process::is_behind_link;
use crate::cache::cache_folder;
use crate::folders::remove;
use crate::source::Subject;

pub const DRIVER: &str = "driver";
pub const EXCHANGE: &str = "exchange";
pub const TREE: &str = "tree";
pub const HOME: &str = "home";
pub const TEMPORARY: &str = "tmp";
pub const SHARED_MEMORY: &str = "shm";

pub struct Folder {
    pub path: PathBuf,
    /// The tree lies inside this folder under the project's own name, by which some tests import it.
    tree: PathBuf,
    /// Tells other commands that the folder is in use. The kernel releases it however this process ends.
    _lock: File,
}

impl Folder {
    /// Besides the usual folders, it has those named `more`, and the `driver`'s files.
    pub fn for_tests(subject: &Subject, world: World, more: &[&str], driver: &[(&str, &[u8])]) -> Result<Self> {
        let all = cache_folder()?.join("workers");
        let make = || -> io::Result<Self> {
            let folder = Self::claim(&all, world.folder(TREE))?;
            let fixed = more.iter().chain(&[TEMPORARY, SHARED_MEMORY]).map(PathBuf::from);
            for name in fixed.chain([TREE, HOME, TEMPORARY].map(|usual| world.folder(usual))) {
                fs::create_dir_all(folder.path.join(name))?;
            }
            folder.write_driver(driver)?;
            copy(&subject.tree.root, &folder.path.join(&folder.tree).join(&subject.name))?;
            Ok(folder)
        };
        make().with_context(|| format!("cannot copy the project to {}", all.display()))
    }

    /// A folder with the driver for single programs, and no tree.
    pub fn for_programs(driver: &[(&str, &[u8])]) -> Result<Self> {
        let all = cache_folder()?.join("workers");
        let make = || -> io::Result<Self> {
            let folder = Self::claim(&all, PathBuf::new())?;
            folder.write_driver(driver)?;
            Ok(folder)
        };
        make().with_context(|| format!("cannot make a worker's folder in {}", all.display()))
    }

    fn write_driver(&self, files: &[(&str, &[u8])]) -> io::Result<()> {
        for (name, content) in files {
            let path = self.path.join(DRIVER).join(name);
            fs::create_dir_all(path.parent().unwrap_or(&self.path))?;
            fs::write(path, content)?;
        }
        Ok(())
    }

    /// Makes an empty folder in `all`, and removes those that killed commands left there.
    fn claim(all: &Path, tree: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(all)?;
        let turn = File::open(all)?;
        turn.lock()?;
        for entry in fs::read_dir(all)?.flatten() {
            if File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                let _ = remove(&entry.path());
            }
        }
        let path = tempfile::tempdir_in(all)?.keep();
        let lock = File::open(&path)?;
        lock.lock()?;
        Ok(Self { path, tree, _lock: lock })
    }

    /// Puts back paths of the tree that a test has changed. Parents come before what they hold.
    pub fn restore(&self, subject: &Subject, paths: &[&Path]) -> Result<()> {
        let root = self.path.join(&self.tree).join(&subject.name);
        // A link that a test has made must not lead out of the copy.
        for path in paths.iter().filter(|path| !is_behind_link(&root, path)) {
            let target = root.join(path);
            (remove(&target).and_then(|()| copy(&subject.tree.root.join(path), &target)))
                .with_context(|| format!("cannot restore {}", target.display()))?;
        }
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // What cannot be removed now is tried again by the next command.
        let _ = remove(&self.path);
    }
}

pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        symlink(fs::read_link(from)?, to)
    } else if kind.is_dir() {
        fs::create_dir(to)?;
        fs::read_dir(from)?
            .try_for_each(|entry| entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name()))))
    } else {
        fs::copy(from, to).map(drop)
    }
}
