//! Finds the code that ran only as modules were imported, and gave values to the names that a test's code reads.
//!
//! No recording has that code, since an import comes before the test. So names are followed through the source.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::makers::Makers;
use super::syntax::module_name;
use super::syntax::reads::{Read, is_generator_or_hash};
use crate::language::origins::{Origins, Shown};
use crate::record::{Entry, Place, SCRIPT_PATH, SourceFile};

/// `from .a import a` makes a name longer each time that it is followed.
const LONGEST_NAME: usize = 8;
/// What runs when a name is called: a function, or a class's methods that make an object and give it its attributes.
const CALLED_WITH: [&str; 6] = ["", ".__new__", ".__init__", ".__set_name__", ".__getattr__", ".__setattr__"];

/// A name to follow: the path of its file, and whether it is read during an import.
type Lead<'a> = (&'a str, Read, bool);

struct Search<'a> {
    /// The path of each of the project's modules.
    modules: BTreeMap<String, &'a str>,
    seen: BTreeSet<Lead<'a>>,
    waiting: Vec<Lead<'a>>,
    /// The files of values that a call may have changed during an import, each with its package.
    changeable: BTreeSet<(&'a str, String)>,
    makers: Makers<'a>,
    found: &'a mut Origins,
}

pub fn add<'a>(
    origins: &'a mut Origins,
    side @ Shown { lab, edits, .. }: &Shown<'a>,
    places: &[&'a Place],
    entry: Option<Entry>,
) -> Result<()> {
    let script = entry.and_then(|entry| entry.script()).map(SourceFile::of_script);
    let script = script.as_ref();
    let roots = &lab.host.subject.tree.import_roots;
    let modules = lab.host.sources.iter().map(|path| (module_name(path, roots), *path)).collect();
    let (seen, changeable, makers) = Default::default();
    let mut search = Search { modules, seen, waiting: Vec::new(), changeable, makers, found: origins };
    let mut importers = Vec::new();
    for places in places.chunk_by(|a, b| a.path == b.path) {
        if let Some(file) = lab.sources.find(&places[0].path, edits)? {
            search.start(&file, places);
            search.makers.add(&file, places);
            importers.push(file);
        }
    }
    if let Some(reads) = script.and_then(SourceFile::reads) {
        reads.by_line.values().flatten().for_each(|read| search.push((SCRIPT_PATH, read.clone(), false)));
    }
    let call = |path| Read { path, is_called: true };
    search.makers.unseen().into_iter().for_each(|(path, function)| search.push((path, call(function), true)));
    // What a test's file does as it is imported may set the test up, or even make it.
    if let Some(own) = entry.and_then(|entry| lab.host.sources.binary_search(&entry.file()).ok()) {
        search.push_effects(side, lab.host.sources[own])?;
    }
    search.follow_all(side, script)?;
    // A module may be imported for what it does to another, as a plugin is.
    let imported = BTreeSet::from_iter(importers.iter().flat_map(|file| {
        let targets = file.reads().into_iter().flat_map(|reads| reads.imports.values().flatten());
        targets.filter_map(|target| search.holder(file, target))
    }));
    for path in imported {
        let file = lab.sources.file(path, edits)?;
        for (name, targets) in file.reads().iter().flat_map(|reads| &reads.imports) {
            let is_changed = file.reads().is_some_and(|reads| reads.by_name.contains_key(name));
            let mut holders = targets.iter().filter_map(|target| search.holder(&file, target));
            if is_changed && holders.any(|holder| search.found.read.contains_key(holder)) {
                search.push((path, Read { path: name.clone(), is_called: false }, true));
            }
        }
    }
    search.follow_all(side, script)?;
    origins.read.remove(SCRIPT_PATH);
    Ok(())
}

impl<'a> Search<'a> {
    fn push(&mut self, lead: Lead<'a>) {
        if lead.1.path.split('.').count() <= LONGEST_NAME && self.seen.insert(lead.clone()) {
            self.waiting.push(lead);
        }
    }

    fn push_effects(&mut self, Shown { lab, edits, .. }: &Shown, path: &'a str) -> Result<()> {
        let file = lab.sources.find(path, edits)?;
        let effects = file.iter().filter_map(|file| file.reads()).flat_map(|reads| &reads.effects);
        effects.for_each(|call| self.push((path, call.clone(), true)));
        Ok(())
    }

    fn follow_all(&mut self, side @ Shown { lab, edits, .. }: &Shown, script: Option<&SourceFile>) -> Result<()> {
        while let Some(lead) = self.waiting.pop() {
            if let Some(script) = script.filter(|_| lead.0 == SCRIPT_PATH) {
                self.follow(script, lead);
            } else if let Some(file) = lab.sources.find(lead.0, edits)? {
                self.follow(&file, lead);
            }
            self.take_changers().into_iter().try_for_each(|path| self.push_effects(side, path))?;
        }
        Ok(())
    }

    /// The project's module that an import's target is, or else the one that has it.
    fn holder(&self, from: &SourceFile, target: &str) -> Option<&'a str> {
        self.module(from, target).or_else(|| self.module(from, target.rsplit_once('.')?.0))
    }

    /// The files whose import may have changed the values found so far: their own, and those of the packages above.
    fn take_changers(&mut self) -> Vec<&'a str> {
        let mut paths = Vec::new();
        for (path, package) in std::mem::take(&mut self.changeable) {
            let ends = package.match_indices('.').map(|(at, _)| at).chain([package.len()]);
            paths.extend(ends.filter_map(|end| self.modules.get(&package[..end]).copied()));
            paths.extend((path != SCRIPT_PATH).then_some(path));
        }
        paths
    }

    fn start(&mut self, file: &SourceFile, places: &[&'a Place]) {
        let Some(reads) = file.reads() else { return };
        for Place { path, method, line, .. } in places.iter().copied() {
            let around =
                file.functions().iter().filter(|around| (around.def_line + 1..=around.last_line).contains(line));
            let around = Vec::from_iter(around);
            let is_local = |name: &str| {
                around.iter().any(|function| function.locals.contains(name)) && !reads.imports.contains_key(name)
            };
            self.found.reads_docstring |=
                reads.by_line.get(line).into_iter().flatten().any(|read| read.is_of_docstring(method.contains("test")));
            let own = reads.by_line.get(line).into_iter().flatten().filter(|read| !is_local(read.root()));
            // A function's own name leads to its decorators and defaults, and to its class.
            for read in own.cloned().chain([Read { path: method.clone(), is_called: false }]) {
                self.found.uses_generator |= read.hashes_in(method);
                self.push((path, read, false));
            }
        }
        let unread = Vec::from_iter(reads.unread.iter().filter_map(|name| self.module(file, name)));
        self.found.unread.extend(unread.into_iter().map(String::from));
    }

    /// A runner puts a test's own folder on the import path, if that is no package.
    fn module(&self, from: &SourceFile, name: &str) -> Option<&'a str> {
        let is_in_package = || self.modules.get(from.package()).is_some_and(|path| path.ends_with("__init__.py"));
        let beside = || self.modules.get(&format!("{}.{name}", from.package())).filter(|_| !is_in_package());
        self.modules.get(name).or_else(beside).copied()
    }

    fn follow(&mut self, file: &SourceFile, (path, read, is_at_import): Lead<'a>) {
        let Some(reads) = file.reads() else { return };
        self.found.reads_docstring |= read.is_of_docstring(false);
        let (statements, imports) = (reads.by_name.get(read.root()), reads.imports.get(read.root()));
        if read.path.is_empty() || statements.is_some() || imports.is_some() {
            self.found.read.entry(path.to_owned()).or_default();
        } else if !read.root().is_empty() {
            for module in Vec::from_iter(reads.stars.iter().filter_map(|name| self.module(file, name))) {
                self.push((module, read.clone(), is_at_import));
            }
        }
        statements.into_iter().flatten().for_each(|inner| self.push((path, inner.clone(), true)));
        if statements.is_some() && !reads.bodies.contains_key(read.root()) {
            self.changeable.insert((path, file.package().to_owned()));
        }
        if is_at_import && reads.bodies.contains_key(&read.path) {
            self.found.named_at_import.entry(path.to_owned()).or_default().insert(read.path.clone());
        }
        // What the test itself calls is in its recording.
        for ending in CALLED_WITH.iter().filter(|_| is_at_import && read.is_called) {
            if let Some((method, body)) = reads.bodies.get_key_value(&format!("{}{ending}", read.path)) {
                self.found.read.entry(path.to_owned()).or_default().insert(method.clone());
                body.iter().for_each(|inner| self.push((path, inner.clone(), true)));
            }
        }
        if is_at_import && read.is_called && imports.is_none() {
            for (path, method) in self.makers.methods_called_by(&read) {
                self.push((path, Read { path: method, is_called: true }, true));
            }
        }
        for target in imports.into_iter().flatten() {
            let name = format!("{target}{}", &read.path[read.root().len()..]);
            self.found.uses_generator |= read.is_called && is_generator_or_hash(&name);
            self.found.packages.extend(name.split('.').next().map(String::from));
            // Any start of the name may be a module. The empty rest stands for the module itself.
            for end in name.match_indices('.').map(|(at, _)| at).chain([name.len()]) {
                if let Some(module) = self.module(file, &name[..end]) {
                    let rest = name[end..].trim_start_matches('.').to_owned();
                    self.push((module, Read { path: rest, ..read }, is_at_import));
                }
            }
        }
    }
}
