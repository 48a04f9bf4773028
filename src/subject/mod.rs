//! From a source to a subject: a tree of files, and an environment in which its tests run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::digest::Digest;

/// One runnable state of the code.
#[derive(Debug, Clone)]
pub struct Subject {
    /// The source in a form that names it from any folder, without credentials.
    pub source: String,
    /// A short name that is safe as a folder's name: the source's own folder, repository or release.
    pub name: String,
    pub tree: Tree,
    pub environment: Environment,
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
    pub has_pytest: bool,
    /// Whether the installed packages have been compiled to bytecode.
    pub has_bytecode: bool,
}
