//! Fetches the modules that a project's tests need. That takes the network and the user's credentials, so it happens
//! outside the sandbox, and runs none of their code.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Deserialize;

use super::installation::{Installation, SETTINGS, printed};
use crate::cache::storage::EntryKind;
use crate::cache::{Cache, CacheEntry};
use crate::digest::{Digest, Key};
use crate::event::Event;
use crate::text::{pattern, shortened, without_credentials};
use crate::variables::Variables;

const MODULES: &str = "modules";
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');

#[derive(Debug, Clone)]
pub struct Modules {
    entry: CacheEntry,
    is_vendored: bool,
    /// Follows from the modules' versions, and from the packages that are missing.
    pub digest: Digest,
    /// The packages of the standard library that the tests are built from.
    pub standard: BTreeSet<String>,
}

/// A part of what `go list -json` prints.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct ListedPackage {
    import_path: String,
    standard: bool,
    module: Option<ListedModule>,
    error: Option<ListingError>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct ListedModule {
    path: String,
    version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListingError {
    err: String,
}

impl Modules {
    /// `root` is the project's copy, which stays as it is. The entry has the `go.mod` and `go.sum` that Go may complete.
    pub fn fetch(
        root: &Path,
        source: &str,
        go: &Installation,
        cache: &Cache,
        (variables, of_tests): (&Variables, &[(OsString, OsString)]),
    ) -> Result<Self> {
        let [manifest, sums] = ["go.mod", "go.sum"].map(|name| fs::read(root.join(name)).unwrap_or_default());
        let key = Key::new("go modules", 1).field("go", &go.version).field("files", [&manifest, &sums].map(Digest::of));
        let family = cache.family(&EntryKind::Environments.name(), &format!("Go modules of {source}"))?;
        let entry = family.find_or_make(&key.digest(), |folder| {
            fs::create_dir(folder.join(MODULES))?;
            fs::write(folder.join("go.mod"), with_language_version(&manifest))?;
            Ok(fs::write(folder.join("go.sum"), &sums)?)
        })?;
        let is_vendored = root.join("vendor/modules.txt").is_file();
        let mut modules = Self { entry, is_vendored, digest: Digest::of(""), standard: BTreeSet::new() };

        (cache.notify)(Event::Step("Fetching modules".into()));
        // What the user has already is not downloaded again. Tests do not see the rest of it, which may be private.
        let own = go.module_cache.join("cache/download");
        let own =
            own.is_dir().then(|| format!("file://{},", percent_encode(own.as_os_str().as_encoded_bytes(), IN_URL)));
        let (mut command, scratch) = (variables.command(go.program()), cache.temporary()?);
        command.current_dir(root).envs(SETTINGS).envs([("GOOS", "linux"), ("GOARCH", &go.architecture)]);
        command.envs(of_tests.iter().filter(|(name, _)| name == "GOFLAGS" || name == "CGO_ENABLED").cloned());
        command.env("GOPROXY", own.unwrap_or_default() + &go.proxies).env("GOROOT", &go.root);
        command.env("GOMODCACHE", modules.folder()).env("GOCACHE", &scratch.folder).env("PWD", root);
        command.args(["list", "-e", "-deps", "-test", "-json=ImportPath,Standard,Module,Error", "-modcacherw"]);
        command.args(modules.flags("mod")).arg("./...");
        let listed = printed(command, &format!("Go cannot load the module in {source}"), advice)?;

        let (mut versions, mut missing) = (BTreeSet::new(), Vec::new());
        for package in serde_json::Deserializer::from_slice(&listed).into_iter() {
            match package.context("cannot read what `go list` printed")? {
                ListedPackage { standard: true, error: None, import_path, .. } if !import_path.contains(' ') => {
                    modules.standard.insert(import_path);
                }
                ListedPackage { module: Some(ListedModule { path, version }), .. } => {
                    _ = versions.insert((path, version))
                }
                ListedPackage { error: Some(error), import_path, .. } if !import_path.starts_with('.') => {
                    missing.push((import_path, error.err));
                }
                _ => {}
            }
        }
        if let Some((path, why)) = missing.first() {
            let why = shortened(&without_credentials(why.lines().next().unwrap_or_default()), 300);
            let others = if missing.len() > 1 { format!(" and {} more", missing.len() - 1) } else { String::new() };
            (cache.notify)(Event::Warning(format!("tests that need {path}{others} cannot run: {why}")));
        }
        let missing = Vec::from_iter(missing.iter().map(|(path, _)| path));
        let key = Key::new("go environment", 1).field("go", &go.version);
        modules.digest = key.field("versions", versions).field("missing", missing).digest();
        Ok(modules)
    }

    /// For `GOMODCACHE`.
    pub fn folder(&self) -> PathBuf {
        self.entry.folder.join(MODULES)
    }

    pub fn readable(&self) -> PathBuf {
        self.entry.folder.clone()
    }

    /// Those of a `go` command that is to find the modules. `mode` says whether it may add to them.
    pub fn flags(&self, mode: &str) -> Vec<String> {
        match self.is_vendored {
            true => vec!["-mod=vendor".into()],
            false => vec![format!("-mod={mode}"), format!("-modfile={}", self.entry.folder.join("go.mod").display())],
        }
    }
}

/// Go takes a file that names no version for one of 1.16. But where it may write, it adds its own, which changes what
/// loops do.
fn with_language_version(manifest: &[u8]) -> Vec<u8> {
    let has_version = pattern!(r"(?m)^\s*go\s+\d").is_match(&String::from_utf8_lossy(manifest));
    [manifest, if has_version { b"" } else { b"\ngo 1.16\n" }].concat()
}

fn advice(complaint: &str) -> String {
    if complaint.contains("requires go") {
        "Put a newer Go on PATH. foretrace does not download one."
    } else if complaint.contains("errors parsing") || complaint.contains("go.mod:") && !complaint.contains("reading") {
        "Correct its go.mod."
    } else if complaint.contains("no such file or directory") && complaint.contains("replace") {
        "Only the module's own folder is copied. Run `go mod vendor` to bring in the modules that it replaces."
    } else {
        "Check that `go list -deps -test ./...` works in the project's folder. It uses your GOPROXY and credentials."
    }
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_keeps_its_version_of_the_language() {
        for manifest in ["module m\n\ngo 1.22\n", "module m\r\n\tgo\t1.22.1 // New.\r\n"] {
            assert_eq!(with_language_version(manifest.as_bytes()), manifest.as_bytes());
        }
        assert_eq!(with_language_version(b"module m\n// go 1.22"), b"module m\n// go 1.22\ngo 1.16\n");
    }
}
