//! Finds what this machine has for making subjects, in the same way as making one does.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::discovery::find_version;
pub use super::discovery::how_to_install;
use super::installer::Tool;
pub use super::interpreter::SUPPORTED_MINORS;
use crate::cache::{self, Cache, cache_folder};
use crate::source::git::QUESTION_LIMIT;
use crate::text::{captured, pattern};
use crate::variables::Variables;
use foretrace_exec::guard;

#[derive(Debug, Serialize)]
pub struct Python {
    #[serde(skip)]
    pub minor: u64,
    pub version: String,
    pub path: PathBuf,
    /// `uv` or `pip`, if either can build environments for it.
    pub installer: Option<&'static str>,
}

pub struct InstallerProgram {
    pub path: PathBuf,
    /// None if it does not run.
    pub version: Option<String>,
}

/// For each minor version, the interpreter that a recipe would get.
pub fn pythons() -> Vec<Python> {
    let variables = &Variables::of_process();
    let find = |minor| {
        let found = find_version(&format!("3.{minor}"), variables).ok()?;
        let installer = match Tool::of(&found, variables) {
            Tool::Uv(_) => Some("uv"),
            Tool::BasePip => Some("pip"),
            Tool::OwnPip => printed(&found.executable, &["-IBc", "import ensurepip, venv"], variables).map(|_| "pip"),
        };
        Some(Python { minor, version: found.version_text(), path: found.executable, installer })
    };
    std::thread::scope(|scope| {
        let searches = Vec::from_iter(SUPPORTED_MINORS.map(|minor| scope.spawn(move || find(minor))));
        searches.into_iter().filter_map(|search| search.join().ok()?).collect()
    })
}

/// A program on PATH.
pub fn program(name: &str) -> Option<InstallerProgram> {
    let variables = Variables::of_process();
    let path = variables.which(name)?;
    let said = printed(&path, &["--version"], &variables).unwrap_or_default();
    let version = captured(pattern!(r"(\d+(?:\.\d+)+)"), &said).next().map(str::to_owned);
    Some(InstallerProgram { path, version })
}

/// The cache's folder, once writing to it has worked, and the room on its disk.
pub fn cache() -> Result<(PathBuf, Option<u64>)> {
    let cache = Cache::open(&cache_folder()?, &drop)?;
    cache.temporary()?;
    let free = cache::free_bytes(&cache.root);
    Ok((cache.root, free))
}

fn printed(program: &Path, arguments: &[&str], variables: &Variables) -> Option<String> {
    let mut command = variables.command(program);
    command.args(arguments);
    let output = guard::output(command, QUESTION_LIMIT).ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
