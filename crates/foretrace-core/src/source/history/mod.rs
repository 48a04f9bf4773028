//! A repository's own fixes: its commits as instances, and a subject for the state before each.

mod changes;
mod graph;
mod messages;
mod working_folder;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use super::dataset::Instance;
use super::listing::{KnownDigests, Listing};
use super::location::Source;
use super::repository::Repository;
use super::shown::{Excluded, Ignored};
use super::{Options, Subject, Tree, snapshot};
use crate::cache::{Cache, cache_folder};
use crate::error::{failure, usage};
use crate::event::{Event, Notify};
use crate::language::python::Python;
use crate::language::python::environment::build::{EnvironmentBuild, Failures};
use crate::language::python::environment::editable::Imports;
use crate::language::python::environment::interpreter::Interpreter;
use crate::language::python::environment::manifest::{canonical_name, package_folders};
use crate::language::python::environment::{self, private_folders};
use crate::language::python::subject::given_interpreter;
use crate::variables::Variables;
use graph::{CommitGraph, Day};

const UNSHALLOW: &str = "Run `git fetch --unshallow` in it, or name the repository's URL.";

pub struct History {
    /// The repository in a form that names it from any folder, without credentials.
    pub source: String,
    /// A short name that is safe as a folder's name.
    pub name: String,
    /// Whether a commit has to change tests as well as source, as a fix does.
    pub needs_tests: bool,
    repository: Repository,
    since: Option<Day>,
    /// The user's interpreter, and what their own builds left in their folder.
    given: Option<(Interpreter, Option<Listing>)>,
    setup: Option<String>,
    excluded: Excluded,
    cache: PathBuf,
    variables: Variables,
    /// Most warnings hold for many commits, and are given once.
    warned: Mutex<BTreeSet<String>>,
    failed_builds: Failures,
}

impl History {
    /// `since` is a date as the user wrote it.
    pub fn open(source: &str, options: &Options, since: Option<&str>, notify: Notify) -> Result<Self> {
        Self::open_in(source, options, since, &Cache::open(&cache_folder()?, notify)?, &Variables::of_process())
    }

    pub(super) fn open_in(
        source: &str,
        options: &Options,
        since: Option<&str>,
        cache: &Cache,
        variables: &Variables,
    ) -> Result<Self> {
        let (since, excluded) = (since.map(Day::parse).transpose()?, Excluded::parse(&options.exclude)?);
        let (kind, python) = (Source::parse(source)?, given_interpreter(options, variables)?);
        let repository = Repository::open(&kind, None, cache, variables)?;
        let built = match &kind {
            Source::Folder(folder) if python.is_some() => Some(working_folder::generated(folder, cache, variables)?),
            _ => None,
        };
        Ok(Self {
            source: kind.canonical(),
            name: kind.name(),
            needs_tests: true,
            repository,
            since,
            given: python.map(|python| (python, built)),
            setup: options.setup.clone(),
            excluded,
            cache: cache.root.clone(),
            variables: variables.clone(),
            warned: Mutex::default(),
            failed_builds: Failures::default(),
        })
    }

    /// The changes to both source and tests, newest first. Only running them tells which are fixes.
    pub fn instances(&self, notify: Notify) -> Result<Vec<Instance>> {
        notify(Event::Step("Reading the history".into()));
        let (source, graph) = (&self.source, CommitGraph::read(&self.repository)?);
        let instances =
            changes::instances(&self.repository, &graph, (self.since.as_ref(), self.needs_tests), &self.name, notify)?;
        let commits =
            if graph.commits.len() == 1 { "1 commit".into() } else { format!("{} commits", graph.commits.len()) };
        let after = self.since.as_ref().map(|day| format!(" after {day}")).unwrap_or_default();
        let changed = if self.needs_tests { "both Python source and tests" } else { "Python source" };
        let reaches_back = self.since.as_ref().is_some_and(|since| graph.begins_by(since));
        match (instances.is_empty(), self.repository.is_shallow && !reaches_back) {
            (true, true) => {
                let message = format!("{source} is a shallow clone of {commits}, with no change to source and tests");
                Err(usage(message, UNSHALLOW))
            }
            (true, false) => Err(failure(
                format!("{source} has no commit{after} that changes {changed}"),
                match graph.commits.iter().map(|commit| &commit.day).max().filter(|_| self.since.is_some()) {
                    Some(newest) => format!("Give --since an earlier date; the newest commit is of {newest}."),
                    None => "Leave --bugs out to ask about the tests as they are now.".into(),
                },
            )),
            (false, is_cut) => {
                if is_cut {
                    notify(Event::Warning(format!("{source} is a shallow clone of only {commits}. {UNSHALLOW}")));
                }
                Ok(instances)
            }
        }
    }

    /// The tree of the commit before the fix, with an environment that runs it.
    pub fn base(&self, instance: &Instance, notify: Notify) -> Result<Subject> {
        let notify = |event: Event| {
            let is_new =
                |text: &String| self.warned.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone());
            if !matches!(&event, Event::Warning(text) if !is_new(text)) {
                notify(event);
            }
        };
        let (cache, variables) = (&Cache::open(&self.cache, &notify)?, &self.variables);
        let (source, name, setup) = (&self.source, &self.name, self.setup.as_deref());
        let checkout = self.repository.check_out(&instance.base_commit, name, cache)?;
        let project = Listing::of(&checkout.root, &mut KnownDigests::default(), cache)?;
        let mut in_use = Vec::new();
        let (mut interpreter, mut added) = match &self.given {
            Some((python, Some(built))) => (python.clone(), working_folder::lacking(built, &project)),
            Some((python, None)) => (python.clone(), Listing { root: project.root.clone(), nodes: BTreeMap::new() }),
            None => {
                let tag = self.repository.nearest_tag(&instance.base_commit);
                let day = self.repository.end_of_year(&instance.base_commit);
                let (tag, day) = (tag.as_deref(), day.as_deref());
                let build = EnvironmentBuild {
                    project: &project,
                    source,
                    name,
                    tag,
                    day,
                    member: None,
                    setup,
                    cache,
                    variables,
                };
                let built = build.run_shared(&self.failed_builds)?;
                in_use.push(built.entry);
                (built.interpreter, built.generated)
            }
        };
        let imports = Imports::of(&interpreter, &project, &added)?;
        if self.given.is_none() {
            // The project's own version is that of whichever commit came first, which must not change the digest.
            let own = package_folders(&project);
            interpreter.packages.retain(|package| !own.contains_key(&canonical_name(&package.name)));
        }
        added.nodes.extend(imports.links.clone());
        let root = if added.nodes.is_empty() {
            in_use.extend(checkout.entry);
            checkout.root
        } else {
            let entry = cache.temporary()?;
            let root = entry.folder.join("tree").join(name);
            snapshot::copy(&[&project, &added], &root)?;
            in_use.push(entry);
            root
        };
        let environment = environment::describe(&interpreter, &imports, setup, &private_folders(cache, variables));
        let tree = Tree::new(&Python, root, project, imports.roots, Ignored::Nothing, &self.excluded, cache);
        let tree = tree.with_generated(&added);
        Ok(Subject {
            source: source.clone(),
            name: name.clone(),
            tree,
            environment: Arc::new(environment),
            _in_use: in_use,
        })
    }
}
