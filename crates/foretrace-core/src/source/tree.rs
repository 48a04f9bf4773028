//! A copy of the project in the cache, and what is known of its files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::listing::{ListedFile, Listing};
use super::shown::{self, Excluded, Ignored};
use super::snapshot;
use crate::cache::Cache;
use crate::digest::Digest;
use crate::language::Language;

/// A copy of the project in the cache, which nothing changes.
#[derive(Debug, Clone)]
pub struct Tree {
    pub language: &'static dyn Language,
    pub root: PathBuf,
    /// Follows from the paths and contents of the project's files, wherever they are.
    pub digest: Digest,
    /// The source files that may be shown, by their path from the root: not ignored by git, excluded or a copy.
    pub sources: BTreeMap<String, Digest>,
    /// The folders that go on `sys.path`, from the root, which is itself `""`.
    pub import_roots: Vec<String>,
    /// The folder of the one package that the user named, where the tree is the workspace around it.
    pub member: Option<String>,
    /// The root of the cache that holds it.
    pub(super) cache: PathBuf,
    /// The project's own files, from which the digest follows.
    pub(super) nodes: Arc<BTreeMap<PathBuf, ListedFile>>,
    excluded: Excluded,
    /// The other files that may be shown.
    data: Arc<BTreeMap<String, Digest>>,
}

impl Tree {
    /// The tree at `root`, which holds the files of `project`.
    pub(crate) fn new(
        language: &'static dyn Language,
        root: PathBuf,
        project: Listing,
        import_roots: Vec<String>,
        ignored: Ignored,
        excluded: &Excluded,
        cache: &Cache,
    ) -> Self {
        let shown = shown::files(language, &project, &import_roots, ignored, excluded, cache.notify);
        let (sources, data) = shown.into_iter().partition(|(path, _)| language.is_source(path, &project));
        Self {
            language,
            root,
            digest: snapshot::digest(&project.nodes),
            sources,
            data: Arc::new(data),
            import_roots,
            member: None,
            cache: cache.root.clone(),
            nodes: Arc::new(project.nodes),
            excluded: excluded.clone(),
        }
    }

    /// The licence that the project's metadata declares.
    pub fn license(&self) -> Option<String> {
        self.language.license(self)
    }

    /// The project's own files, as they are in this copy.
    pub(crate) fn listing(&self) -> Listing {
        Listing { root: self.root.clone(), nodes: (*self.nodes).clone() }
    }

    /// Whether a prompt may show a file. Those whose names start with a dot often hold secrets.
    pub fn may_show(&self, path: &str) -> bool {
        let is_hidden = path.split('/').any(|name| name.starts_with('.'));
        !is_hidden && (self.sources.contains_key(path) || self.data.contains_key(path))
    }

    /// Whether a file lies where installing the project puts its metadata, and the user has not excluded it.
    pub fn is_own_metadata(&self, path: &str) -> bool {
        let found = crate::text::pattern!(r"^(?:(.*)/)?[^/]+\.(?:egg|dist)-info/[^/]*$").captures(path);
        let folder = found.map(|found| found.get(1).map_or("", |folder| folder.as_str()));
        folder.is_some_and(|folder| folder.is_empty() || self.import_roots.iter().any(|root| root == folder))
            && !self.excluded.matches(path)
    }

    /// The files that only one of two trees has, or that differ between them.
    pub fn changed_paths(&self, other: &Self) -> Vec<String> {
        let paths = BTreeSet::from_iter(self.nodes.keys().chain(other.nodes.keys()));
        let changed = paths.into_iter().filter(|path| self.nodes.get(*path) != other.nodes.get(*path));
        changed.map(|path| path.to_string_lossy().into_owned()).collect()
    }

    /// Whether a prompt may show this file, or some file in this folder.
    pub fn may_name(&self, path: &str) -> bool {
        let folder = format!("{path}/");
        let mut files = self.sources.keys().chain(self.data.keys());
        self.may_show(path) || files.any(|file| file.starts_with(&folder) && self.may_show(file))
    }

    /// A file that a build rewrote is shown as it runs. Generated files are left to the environment's digest:
    /// compilers write the build's path into them.
    pub(crate) fn with_generated(mut self, generated: &Listing) -> Self {
        for (path, digest) in generated.files() {
            self.sources.entry(path.to_owned()).and_modify(|shown| shown.clone_from(digest));
        }
        self
    }

    /// The tree at `root`, which differs from this one by `changes`. No node stands for a file that is gone.
    pub(crate) fn changed(&self, root: PathBuf, changes: &BTreeMap<PathBuf, Option<ListedFile>>) -> Self {
        let (mut nodes, mut sources) = ((*self.nodes).clone(), self.sources.clone());
        for (path, node) in changes {
            let before = match node {
                Some(node) => nodes.insert(path.clone(), node.clone()),
                None => nodes.remove(path),
            };
            let Some(path) = path.to_str().filter(|path| path.ends_with(self.language.facts().extension)) else {
                continue;
            };
            let was_hidden = sources.remove(path).is_none() && matches!(before, Some(ListedFile::File { .. }));
            if let Some(ListedFile::File { digest, .. }) =
                node.as_ref().filter(|_| !was_hidden && !self.excluded.matches(path))
            {
                sources.insert(path.to_owned(), digest.clone());
            }
        }
        Self {
            language: self.language,
            root,
            digest: snapshot::digest(&nodes),
            sources,
            import_roots: self.import_roots.clone(),
            member: self.member.clone(),
            cache: self.cache.clone(),
            nodes: Arc::new(nodes),
            excluded: self.excluded.clone(),
            data: self.data.clone(),
        }
    }
}
