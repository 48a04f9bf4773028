//! Reads the user's workloads, stores those that are found, and keeps imports out of any workload's window.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Edits, Lab, Outcome, Refusal, Session, Side, Sides, Workload, WorkloadOrigin};
use crate::cache::storage::EntryKind;
use crate::cache::{Cache, cache_folder};
use crate::digest::Digest;
use crate::error::usage;
use crate::event::Notify;
use crate::language::python::syntax::{self, script, siblings};
use crate::worker::Worker;

impl Workload {
    /// The workloads of these files: each top-level function `workload_*()`, and `workload()`. Each script holds the
    /// modules that it imports from its own folder, unless they are the project's.
    pub fn read_all(paths: &[PathBuf], lab: &Lab) -> Result<Vec<Self>> {
        paths.iter().try_for_each(|_| lab.language().facts().require("--workload"))?;
        let roots = &lab.host.subject.tree.import_roots;
        let modules = Vec::from_iter(lab.host.sources.iter().map(|path| syntax::module_name(path, roots)));
        let is_of_project = |name: &str| modules.iter().any(|module| module.split('.').next() == Some(name));
        let mut all = Vec::new();
        for path in paths {
            let refuse = |error: anyhow::Error| {
                let hint = "Mend or shorten that file, or move it into the project.";
                usage(format!("--workload names {}, but {error:#}", path.display()), hint)
            };
            for workload in Self::read(path)? {
                let script = siblings::embedded(&workload.script, &path.with_file_name(""), is_of_project);
                all.push(Self { script: script.map_err(refuse)?, ..workload });
            }
        }
        Ok(all)
    }

    /// Refuses a file that has no workload, before any time is spent on the project.
    pub fn check_files(paths: &[PathBuf]) -> Result<()> {
        paths.iter().try_for_each(|path| Self::read(path).map(drop))
    }

    fn read(path: &Path) -> Result<Vec<Self>> {
        let hint = "Name a Python file in which each workload is a function such as `def workload_parse():`.";
        let refuse = |why: String| usage(format!("--workload names {}, but {why}", path.display()), hint);
        let bytes = fs::read(path).map_err(|error| refuse(format!("it cannot be read: {error}")))?;
        let text = syntax::decode(&bytes).map_err(|error| refuse(format!("it cannot be read: {error:#}")))?;
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        Self::all_in(&text, &file, &WorkloadOrigin::Script(file.to_string()))?.map_err(refuse)
    }

    /// The workloads in the text of a file, each named `FILE::FUNCTION`. The inner error says why there is none.
    pub fn all_in(text: &str, file: &str, origin: &WorkloadOrigin) -> Result<Result<Vec<Self>, String>> {
        let workload = |(function, script)| Self {
            name: format!("{file}::{function}"),
            script,
            origin: origin.clone(),
            iterations: None,
        };
        Ok(script::split(text)?.map(|scripts| scripts.into_iter().map(workload).collect()))
    }
}

impl Sides<'_> {
    /// The workloads of an instance that has a script in the place of tests.
    pub fn workloads(&self) -> Result<Option<Result<Vec<Workload>, Refusal>>> {
        let (id, Some(text)) = (&self.instance.id, &self.instance.workload) else { return Ok(None) };
        let found = Workload::all_in(text, id, &WorkloadOrigin::Script(id.clone()))?;
        Ok(Some(found.map_err(|why| ("its workload cannot be read", why))))
    }

    /// The sides on which they are measured. Compiled code is not built again, so a patch has to be Python alone.
    pub fn of_workloads(&self) -> Vec<Side> {
        let is_source = |path: &String| Side::BOTH.iter().any(|side| self.lab(*side).sources.has(path));
        let is_prose = |path: &String| [".rst", ".md", ".txt"].iter().any(|ending| path.ends_with(ending));
        let is_whole = self.fix_changes.iter().all(|path| is_source(path) || is_prose(path));
        Vec::from_iter([Side::Before].into_iter().chain(is_whole.then_some(Side::After)))
    }
}

impl Lab<'_> {
    /// A search for workloads goes by their times, so two would differ. Its result is kept in the suite, for a build that
    /// is resumed, and in the cache, for shards and for further suites of the same project.
    pub fn remember_search<T: Serialize + DeserializeOwned>(
        &self,
        key: &Digest,
        notify: Notify,
        search: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        const FILE: &str = "workloads.json";
        self.suite.remember("workloads", key, || {
            let cache = Cache::open(&cache_folder()?, notify)?;
            let family = cache.family(&EntryKind::Workloads.name(), &self.host.subject.source)?;
            let entry = family
                .find_or_make(key, |folder| Ok(fs::write(folder.join(FILE), serde_json::to_vec(&search()?)?)?))?;
            let path = entry.folder.join(FILE);
            serde_json::from_slice(&fs::read(&path)?).with_context(|| format!("{} is damaged", path.display()))
        })
    }

    /// The workload, with the modules that it would import in its window imported before it, where that works.
    ///
    /// An import can outweigh all the rest. Unlike running the workload once beforehand, it fills no cache with the
    /// workload's own results. `patience` is the most seconds for one run.
    pub fn with_early_imports(&self, worker: &mut Worker, workload: &Workload, patience: f64) -> Result<Workload> {
        let edits = Edits::default();
        let mut first_run =
            |workload: &Workload| Session::new(self, worker, workload, &edits).with_patience(patience).first_run();
        let late = first_run(workload)?.late_imports;
        if !late.is_empty() {
            let early = Workload { script: script::with_imports(&workload.script, &late), ..workload.clone() };
            if first_run(&early)?.ending.outcome == Outcome::Passed {
                return Ok(early);
            }
        }
        Ok(workload.clone())
    }
}
