//! The files that tools may see, and what has been read of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::{FileTree, refuse};
use crate::digest::Digest;
use crate::language::python::analysis::calls::Facts;
use crate::model::locked;
use crate::suite::{Suite, TreeFile};

/// Every mutant is a file of its own, so a cache starts afresh when it holds what this much text gave.
const MAX_CACHED_BYTES: usize = 64 << 20;

/// What all the conversations of one command share.
pub struct Library<'a> {
    suite: &'a Suite,
    texts: BlobCache<String>,
    facts: BlobCache<Facts>,
}

/// By blob, with the bytes of text behind it all.
struct BlobCache<T>(Mutex<(HashMap<Digest, Arc<T>>, usize)>);

impl<T> BlobCache<T> {
    fn get(&self, blob: &Digest, make: impl FnOnce() -> Result<(T, usize)>) -> Result<Arc<T>> {
        // Made under the lock: conversations start together, and would all parse the same files.
        let (entries, bytes) = &mut *locked(&self.0);
        if let Some(entry) = entries.get(blob) {
            return Ok(Arc::clone(entry));
        }
        if *bytes > MAX_CACHED_BYTES {
            (*entries, *bytes) = Default::default();
        }
        let (made, size) = make()?;
        *bytes += size;
        Ok(Arc::clone(entries.entry(blob.clone()).or_insert(Arc::new(made))))
    }
}

impl<'a> Library<'a> {
    pub fn new(suite: &'a Suite) -> Self {
        Self { suite, texts: BlobCache(Mutex::default()), facts: BlobCache(Mutex::default()) }
    }

    pub(super) fn text(&self, file: &TreeFile) -> Result<Arc<String>> {
        self.texts.get(&file.blob, || {
            let text = self.suite.blob(&file.blob)?;
            let size = text.len();
            Ok((text, size))
        })
    }

    pub(super) fn facts(&self, file: &TreeFile) -> Result<Arc<Facts>> {
        self.facts.get(&file.blob, || self.text(file).map(|text| (Facts::of(&text), text.len())))
    }
}

/// What one conversation may see.
pub struct Workspace<'a> {
    pub library: &'a Library<'a>,
    pub tree: &'a FileTree,
}

/// The plain form of a path that stays in the tree. The root is empty.
pub fn confined(path: &str) -> Result<String> {
    let parts: Vec<_> = path.trim().split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if path.trim().starts_with('/') {
        Err(refuse("absolute paths are refused. Paths start at the project's root, which is `.`"))
    } else if parts.contains(&"..") {
        Err(refuse("paths with `..` are refused"))
    } else if parts.contains(&".git") {
        Err(refuse("`.git` is refused"))
    } else {
        Ok(parts.join("/"))
    }
}

impl Workspace<'_> {
    pub(super) fn file(&self, path: &str) -> Result<(&str, &TreeFile)> {
        let path = confined(path)?;
        self.tree.get_key_value(&path).map(|(path, file)| (path.as_str(), file)).ok_or_else(|| self.lacks(&path))
    }

    /// The file at `path`, or the files under it.
    pub(super) fn under(&self, path: &str) -> Result<Vec<(&str, &TreeFile)>> {
        let path = confined(path)?;
        let is_under =
            |file: &str| file.strip_prefix(&path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let files = self.tree.iter().map(|(path, file)| (path.as_str(), file));
        let files: Vec<_> = files.filter(|(file, _)| path.is_empty() || is_under(file)).collect();
        if files.is_empty() { Err(self.lacks(&path)) } else { Ok(files) }
    }

    fn lacks(&self, path: &str) -> anyhow::Error {
        let name = |path: &str| path.rsplit('/').next().map(String::from);
        let alike: Vec<_> = self.tree.keys().filter(|other| name(other) == name(path)).take(5).cloned().collect();
        let hint = if alike.is_empty() { String::new() } else { format!(" It has {}.", alike.join(", ")) };
        refuse(format!("`{path}` is not among the project's source files.{hint}"))
    }
}
