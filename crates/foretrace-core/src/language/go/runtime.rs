//! What all subjects share under one installation of Go: the driver, the package `testing` with the probe in it, and the
//! compiled standard library.
//!
//! These are built outside the sandbox, since they hold no project's code. A worker gets a copy of the compiler's cache,
//! so that nothing which a test writes there can reach another project.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};

use super::installation::{COMPILER_FLAG, Installation, printed};
use crate::cache::storage::EntryKind;
use crate::cache::{Cache, CacheEntry, Family};
use crate::digest::{Digest, Key};
use crate::event::Event;
use crate::worker::folder::copy;
use foretrace_go_runtime::FILES;

const SOURCE: &str = "source";
const DRIVER: &str = "driver";
const TESTING: &str = "testing";
const COMPILED: &str = "compiled";

#[derive(Debug, Clone)]
pub struct Runtime {
    pub go: Installation,
    entry: CacheEntry,
    cache: PathBuf,
}

impl Runtime {
    /// Follows from the source of the driver and the probe.
    pub fn digest() -> Digest {
        static DIGEST: LazyLock<Digest> = LazyLock::new(|| Key::new("go runtime", 1).field("files", FILES).digest());
        DIGEST.clone()
    }

    /// Has these packages of the standard library compiled too.
    pub fn prepare(go: Installation, standard: &BTreeSet<String>, cache: &Cache) -> Result<Self> {
        let key = Key::new("go installation", 1).field("version", &go.version).field("runtime", Self::digest());
        let family = family(&go, cache)?;
        let unfit = |_: &str| {
            format!("Check that {} can build a program, or try another version of Go.", go.program().display())
        };
        let build = |folder: &Path, arguments: &[&str], what: &str| {
            let mut command = go.bare_command();
            command
                .current_dir(folder.join(SOURCE))
                .env("GOCACHE", folder.join(COMPILED))
                .env("GOPATH", folder.join("unused"));
            command.args(["build", COMPILER_FLAG]).args(arguments);
            printed(command, what, unfit)
        };
        let entry = family.find_or_make(&key.digest(), |folder| {
            (cache.notify)(Event::Step(format!("Compiling the driver with {}", go.version)));
            for (name, text) in FILES {
                let path = folder.join(SOURCE).join(name);
                fs::create_dir_all(path.parent().unwrap_or(folder))?;
                fs::write(path, text)?;
            }
            build(
                folder,
                &["-ldflags=-s -w", "-o", &format!("../{DRIVER}"), "./driver"],
                "cannot compile the driver for Go",
            )?;
            fs::create_dir(folder.join(TESTING))?;
            let mut command = Command::new(folder.join(DRIVER));
            command.arg(&go.root).arg(folder.join(SOURCE).join("probe")).arg(folder.join(TESTING));
            printed(command, "cannot add the probe to the package testing", unfit).map(drop)
        })?;
        (cache.notify)(Event::Step("Compiling the standard library".into()));
        let overlay = format!("-overlay=../{TESTING}/overlay.json");
        let arguments =
            Vec::from_iter([overlay.as_str(), "testing"].into_iter().chain(standard.iter().map(String::as_str)));
        build(&entry.folder, &arguments, "cannot compile the standard library")?;
        Ok(Self { go, entry, cache: cache.root.clone() })
    }

    pub fn driver(&self) -> PathBuf {
        self.entry.folder.join(DRIVER)
    }

    /// The file for `go build -overlay`.
    pub fn overlay(&self) -> PathBuf {
        self.entry.folder.join(TESTING).join("overlay.json")
    }

    pub fn readable(&self) -> impl Iterator<Item = PathBuf> {
        self.go.readable().chain([self.driver(), self.entry.folder.join(TESTING)])
    }

    pub fn copy_compiled(&self, to: &Path) -> Result<()> {
        // Another command may be adding to it.
        let _turn = family(&self.go, &Cache::open(&self.cache, &drop)?)?;
        copy(&self.entry.folder.join(COMPILED), to).context("cannot copy the compiled standard library")
    }
}

fn family(go: &Installation, cache: &Cache) -> Result<Family> {
    cache.family(&EntryKind::Environments.name(), &format!("Go in {}", go.root.display()))
}
