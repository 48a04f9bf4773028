//! From a source to a subject: a tree of files, and an environment in which its tests run.

mod cache;
mod editable;
mod environment;
mod git;
mod interpreter;
mod listing;
mod manifest;
mod shown;
mod snapshot;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use cache::cache_folder;
use cache::{Cache, Entry};
use editable::Imports;
use interpreter::Interpreter;
use listing::Listing;

use crate::digest::Digest;
use crate::error::usage;
use crate::event::Notify;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// An interpreter whose environment is used as it is. Without one, an environment is built.
    pub python: Option<PathBuf>,
    /// A shell command that finishes a built environment.
    pub setup: Option<String>,
    /// Globs of files that are never shown.
    pub exclude: Vec<String>,
}

/// One runnable state of the code.
#[derive(Debug, Clone)]
pub struct Subject {
    /// The source in a form that names it from any folder, without credentials.
    pub source: String,
    /// A short name that is safe as a folder's name: the source's own folder, repository or release.
    pub name: String,
    pub tree: Tree,
    pub environment: Environment,
    /// Keeps other commands from removing the tree and the environment while this value lives.
    _in_use: Vec<Entry>,
}

/// A copy of the project in the cache, which nothing changes.
#[derive(Debug, Clone)]
pub struct Tree {
    pub root: PathBuf,
    /// Follows from the paths and contents of the project's files, wherever they are.
    pub digest: Digest,
    /// The Python files that may be shown, by their path from the root: neither ignored by git nor excluded.
    pub sources: BTreeMap<String, Digest>,
    /// The folders that go on `sys.path`, from the root, which is itself `""`.
    pub import_roots: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Environment {
    /// The interpreter itself, never a shim; in a virtual environment, that environment's link to it.
    pub python: PathBuf,
    /// Such as `3.11.7`.
    pub version: String,
    /// Follows from the interpreter's version and the installed packages.
    pub digest: Digest,
    /// Everything outside the tree and the system's folders that the interpreter needs to read.
    pub read: Vec<PathBuf>,
    /// Folders that hold another copy of the project, to which an editable install may point.
    pub originals: Vec<PathBuf>,
    /// The value for `PYTHONUSERBASE`, if the user's site folder is in use: with another home it would not be found.
    pub user_base: Option<PathBuf>,
    pub has_pytest: bool,
    /// Whether the installed packages have been compiled to bytecode.
    pub has_bytecode: bool,
}

/// Gets a source ready to run, in the user's cache.
pub fn prepare(source: &str, options: &Options, notify: Notify) -> Result<Subject> {
    prepare_in(&cache_folder()?, source, options, notify)
}

/// Like `prepare`, with the cache in `cache`.
pub fn prepare_in(cache: &Path, source: &str, options: &Options, notify: Notify) -> Result<Subject> {
    let excluded = shown::Excluded::parse(&options.exclude)?;
    let root = Path::new(source).canonicalize().ok().filter(|root| root.is_dir());
    let root = root.ok_or_else(|| usage(format!("there is no folder {source}"), "Name the project's folder."))?;
    let python = options.python.as_ref().ok_or_else(|| usage("no interpreter is named", "Pass --python."))?;
    let interpreter = Interpreter::inspect(python)?;
    let cache = Cache::open(cache, notify)?;
    let source = root.display().to_string();
    let name = root.file_name().map_or("project".into(), |name| name.to_string_lossy().into_owned());
    let project = snapshot::list(&root, &source, &cache)?;
    let imports = Imports::of(&interpreter, &project, &[&root])?;
    let links = Listing { root: root.clone(), nodes: imports.links.clone() };
    let (entry, tree_root) = snapshot::take(&[&project, &links], &source, &name, &cache)?;
    let homes = std::env::home_dir().into_iter().flat_map(|home| [home.join(".local"), home]);
    let private: Vec<_> = homes.map(|home| editable::real(&home)).chain([cache.root.clone()]).collect();
    let environment = environment::describe(&interpreter, &imports, &private);
    let sources = shown::sources(&project, true, &excluded, notify);
    let tree = Tree { root: tree_root, digest: snapshot::digest(&project.nodes), sources, import_roots: imports.roots };
    Ok(Subject { source, name, tree, environment, _in_use: vec![entry] })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_becomes_a_tree_in_the_cache() {
        let (cache, project) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        std::fs::write(project.path().join("a.py"), "x = 1").unwrap();
        let options = Options { python: Some("python3".into()), ..Options::default() };
        let subject = prepare_in(cache.path(), project.path().to_str().unwrap(), &options, &|_| {}).unwrap();
        assert_eq!(std::fs::read(subject.tree.root.join("a.py")).unwrap(), b"x = 1");
        assert_eq!(subject.tree.sources["a.py"], Digest::of("x = 1"));
    }
}
