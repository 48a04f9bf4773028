//! From a source to a subject: a tree of files, and an environment in which its tests run.

mod archive;
pub mod dataset;
pub(crate) mod git;
mod history;
mod image;
pub(crate) mod listing;
pub(crate) mod location;
mod patch;
mod pulled;
mod rebuild;
mod recipe;
mod release;
mod repository;
pub mod revision;
pub(crate) mod shown;
pub(crate) mod snapshot;
mod tree;
pub(crate) mod upstream;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

pub use history::History;
pub use image::{Image, prepare_image};
use location::{Fetched, Source};
pub use pulled::release_image;
pub use recipe::prepare_recipe;
use shown::Excluded;
pub use tree::Tree;

use crate::cache::{Cache, CacheEntry, cache_folder};
use crate::event::Notify;
use crate::language::{self, Language, Toolchain};
use crate::variables::Variables;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Without one, the files decide.
    pub language: Option<&'static dyn Language>,
    /// An interpreter whose environment is used as it is. Without one, an environment is built.
    pub python: Option<PathBuf>,
    /// A shell command that finishes a built environment.
    pub setup: Option<String>,
    /// Globs of files that are never shown.
    pub exclude: Vec<String>,
    /// Takes the newest packages and not those of the source's day, so that two sources of different days get the same.
    pub is_undated: bool,
    /// Those of `--env`. Some decide which files are compiled, and so what has to be fetched.
    pub test_variables: Vec<(std::ffi::OsString, std::ffi::OsString)>,
}

/// One runnable state of the code.
#[derive(Debug, Clone)]
pub struct Subject {
    /// The source in a form that names it from any folder, without credentials.
    pub source: String,
    /// A short name that is safe as a folder's name: the source's own folder, repository or release.
    pub name: String,
    pub tree: Tree,
    pub environment: Arc<dyn Toolchain>,
    /// Keeps other commands from removing the tree and the environment while this value lives.
    pub(crate) _in_use: Vec<CacheEntry>,
}

/// A source whose files are on this machine, for its language to make a subject of.
pub struct Checkout<'a> {
    /// These two are as in `Subject`.
    pub(crate) source: String,
    pub(crate) name: String,
    pub(crate) kind: Source,
    pub(crate) fetched: Fetched,
    pub(crate) excluded: Excluded,
    pub(crate) options: &'a Options,
    pub(crate) cache: &'a Cache<'a>,
    pub(crate) variables: &'a Variables,
}

/// Gets a source ready to run, in the user's cache.
pub fn prepare(source: &str, options: &Options, notify: Notify) -> Result<Subject> {
    prepare_with(&cache_folder()?, source, options, &Variables::of_process(), notify)
}

/// Lends the folder with a source's files to `read`, and builds no environment.
pub fn read_files<T>(source: &str, notify: Notify, read: impl FnOnce(&Path) -> T) -> Result<T> {
    let fetched = Source::parse(source)?.fetch(&Cache::open(&cache_folder()?, notify)?, &Variables::of_process())?;
    Ok(read(&fetched.root))
}

fn prepare_with(
    cache: &Path,
    source: &str,
    options: &Options,
    variables: &Variables,
    notify: Notify,
) -> Result<Subject> {
    let excluded = Excluded::parse(&options.exclude)?;
    let kind = Source::parse(source)?;
    let cache = &Cache::open(cache, notify)?;
    let fetched = kind.fetch(cache, variables)?;
    let (source, name) = (kind.canonical(), kind.name());
    let language = language::choose(&source, options, || Ok(language::marked_in(&fetched.root)))?;
    language.prepare(Checkout { source, name, kind, fetched, excluded, options, cache, variables })
}
