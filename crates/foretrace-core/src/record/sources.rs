//! The project's source files, read and outlined when they are first needed.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{SCRIPT_MODULE, SCRIPT_PATH};
use crate::language;
use crate::language::mutation::Mutation;
use crate::language::outline::Outline;
use crate::language::python::syntax::function::{self, Function};
use crate::language::python::syntax::reads::{self, Reads};
use crate::source::Tree;

pub struct SourceFile {
    pub path: String,
    pub module: String,
    pub bytes: Vec<u8>,
    /// The text and its outline, or why the file cannot be analysed.
    pub analysed: Result<(String, Outline), String>,
    functions: OnceLock<Vec<Arc<Function>>>,
    reads: OnceLock<Option<Reads>>,
    bare: OnceLock<Option<String>>,
    derived: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl SourceFile {
    pub(super) fn new(tree: &Tree, path: &str, bytes: Vec<u8>) -> Self {
        let text = tree.language.decode(&bytes);
        Self::decoded(path, tree.language.module(path, text.as_deref().unwrap_or_default(), tree), text, bytes)
    }

    /// A file of no project.
    pub fn of_text(path: &str, text: &str) -> Self {
        Self::decoded(path, String::new(), Ok(text.to_owned()), text.into())
    }

    /// A workload's script.
    pub fn of_script(script: &str) -> Self {
        Self::decoded(SCRIPT_PATH, SCRIPT_MODULE.to_owned(), Ok(script.to_owned()), script.into())
    }

    fn decoded(path: &str, module: String, text: Result<String>, bytes: Vec<u8>) -> Self {
        let analysed =
            text.and_then(|text| language::of_path(path).outline(path, &text).map(|outline| (text, outline)));
        let analysed = analysed.map_err(|error| format!("{error:#}"));
        Self {
            path: path.to_owned(),
            module,
            bytes,
            analysed,
            functions: OnceLock::new(),
            reads: OnceLock::new(),
            bare: OnceLock::new(),
            derived: OnceLock::new(),
        }
    }

    /// None if the file cannot be analysed.
    pub fn functions(&self) -> &[Arc<Function>] {
        self.functions.get_or_init(|| {
            let found = self.analysed.iter().flat_map(|(text, outline)| function::functions(text, outline));
            found.flatten().map(Arc::new).collect()
        })
    }

    /// The package at which its relative imports start.
    pub fn package(&self) -> &str {
        let is_package = self.path.rsplit('/').next() == Some("__init__.py");
        if is_package { &self.module } else { self.module.rsplit_once('.').map_or("", |(package, _)| package) }
    }

    /// None if the file cannot be analysed.
    pub fn reads(&self) -> Option<&Reads> {
        let read =
            || self.analysed.as_ref().ok().and_then(|(text, outline)| reads::reads(text, outline, self.package()).ok());
        self.reads.get_or_init(read).as_ref()
    }

    /// Its text without comments and docstrings. None if the file cannot be analysed.
    pub fn bare(&self) -> Option<&str> {
        let strip =
            |(text, outline): &(String, Outline)| language::of_path(&self.path).without_prose(text, outline).ok();
        self.bare.get_or_init(|| self.analysed.as_ref().ok().and_then(strip)).as_deref()
    }

    /// What its language makes of its text, made once. None if the file cannot be analysed.
    pub fn derived<T: Any + Send + Sync>(&self, derive: impl FnOnce(&str) -> T) -> Option<&T> {
        let (text, _) = self.analysed.as_ref().ok()?;
        self.derived.get_or_init(|| Box::new(derive(text))).downcast_ref()
    }

    pub fn outline(&self) -> Option<&Outline> {
        self.analysed.as_ref().ok().map(|(_, outline)| outline)
    }

    pub fn statement_line(&self, line: u32) -> u32 {
        self.outline().map_or(line, |outline| outline.statement_line(line))
    }

    /// The methods whose text differs between two versions of a file, or that only one of them has.
    pub fn changed_methods(&self, other: &Self) -> BTreeSet<String> {
        let (ours, theirs) = (self.method_texts(), other.method_texts());
        ours.symmetric_difference(&theirs).map(|(name, _)| (*name).to_owned()).collect()
    }

    fn method_texts(&self) -> BTreeSet<(&str, Vec<&str>)> {
        let Ok((text, outline)) = &self.analysed else { return BTreeSet::new() };
        let lines: Vec<&str> = text.split('\n').collect();
        let text = |first: u32, last: u32| lines.get((first as usize).saturating_sub(1)..last as usize).unwrap_or(&[]);
        outline.methods().map(|method| (&*method.name, text(method.first_line, method.last_line).to_vec())).collect()
    }
}

/// Files whose contents differ from the tree's. The default is the project as it is.
#[derive(Clone, Default)]
pub struct Edits {
    files: BTreeMap<String, Arc<SourceFile>>,
    /// As the driver takes them.
    pub(super) encoded: BTreeMap<String, String>,
}

impl Edits {
    pub fn add(&mut self, other: Self) {
        self.files.extend(other.files);
        self.encoded.extend(other.encoded);
    }
}

pub struct Sources<'a> {
    tree: &'a Tree,
    read: Mutex<HashMap<String, Arc<SourceFile>>>,
}

impl<'a> Sources<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self { tree, read: Mutex::default() }
    }

    pub fn edit(&self, path: &str, bytes: Vec<u8>) -> Edits {
        Edits {
            encoded: [(path.to_owned(), STANDARD.encode(&bytes))].into(),
            files: [(path.to_owned(), Arc::new(SourceFile::new(self.tree, path, bytes)))].into(),
        }
    }

    pub fn mutated(&self, path: &str, mutation: &Mutation) -> Result<Edits> {
        Ok(self.edit(path, self.tree.language.mutate(&self.file(path, &Edits::default())?.bytes, mutation)?))
    }

    /// Whether this is a file of the project that may be shown.
    pub fn has(&self, path: &str) -> bool {
        self.tree.sources.contains_key(path)
    }

    /// Like `file`, for a path that may not be one of them.
    pub fn find(&self, path: &str, edits: &Edits) -> Result<Option<Arc<SourceFile>>> {
        self.has(path).then(|| self.file(path, edits)).transpose()
    }

    /// The path, module and text of every file that can be decoded.
    pub(super) fn texts(&self) -> Result<Vec<(String, String, String)>> {
        let mut texts = Vec::new();
        for path in self.tree.sources.keys() {
            let text = self.tree.language.decode(&self.bytes(path)?).ok();
            texts.extend(text.map(|text| (path.clone(), self.tree.language.module(path, &text, self.tree), text)));
        }
        Ok(texts)
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        std::fs::read(self.tree.root.join(path)).with_context(|| format!("cannot read {path}"))
    }

    pub fn file(&self, path: &str, edits: &Edits) -> Result<Arc<SourceFile>> {
        let read = || self.read.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = edits.files.get(path).cloned().or_else(|| read().get(path).cloned()) {
            return Ok(file);
        }
        let file = Arc::new(SourceFile::new(self.tree, path, self.bytes(path)?));
        read().insert(path.to_owned(), file.clone());
        Ok(file)
    }
}
