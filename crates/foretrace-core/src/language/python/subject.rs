//! Makes a subject of a Python project: finds or builds its environment, and adds what the build generates to its tree.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::environment::editable::Imports;
use super::environment::interpreter::Interpreter;
use super::environment::test_needs::has_tests;
use super::environment::{self, Environment, build, private_folders, workspace};
use super::worker::Driver;
use super::{Python, doctests};
use crate::digest::Digest;
use crate::error::usage;
use crate::event::Event;
use crate::language::{TestRunner, Toolchain};
use crate::source::listing::Listing;
use crate::source::location::Source;
use crate::source::shown::Ignored;
use crate::source::{Checkout, Image, Options, Subject, Tree, snapshot, upstream};
use crate::variables::Variables;
use crate::worker;

pub fn prepare(checkout: Checkout) -> Result<Subject> {
    let Checkout { source, name, mut kind, mut fetched, mut excluded, options, cache, variables } = checkout;
    let (given, setup, notify) = (given_interpreter(options, variables)?, options.setup.as_deref(), cache.notify);
    let mut member = None;
    if let (Source::Folder(folder), None) = (&kind, &given)
        && let Some(root) = workspace::enclosing(folder)
    {
        notify(Event::Note(format!(
            "{name} is installed as a part of {}, with the packages that it needs",
            root.display()
        )));
        let inside = folder.strip_prefix(&root)?.to_string_lossy().into_owned();
        (excluded, member, kind) = (excluded.below(&inside)?, Some(inside), Source::Folder(root));
        fetched = kind.fetch(cache, variables)?;
    }
    let mut project = snapshot::list(&fetched.root, &source, cache)?;
    member.iter().try_for_each(|member| workspace::narrow(&mut project, member.as_ref()))?;
    if let Source::Release(release) = &kind
        && !has_tests(&project)
        && let Some(found) = upstream::find((release, &fetched), &project, cache, variables)?
    {
        (fetched, project) = found;
    }
    if !project.files().any(|(path, _)| path.ends_with(".py")) {
        let hint = "Name a Python project, or the folder of a Go module, which has a go.mod file.";
        return Err(usage(format!("{source} holds no Python files, and so no tests"), hint));
    }

    let mut in_use = Vec::from_iter(fetched.entry);
    let (interpreter, mut added) = match given {
        Some(interpreter) => (interpreter, Listing { root: project.root.clone(), nodes: BTreeMap::new() }),
        None => {
            let tag = fetched.tag.as_deref();
            let build = build::EnvironmentBuild {
                project: &project,
                source: &source,
                name: &name,
                tag,
                day: fetched.day.as_deref().filter(|_| !options.is_undated),
                member: member.as_deref().map(Path::new),
                setup,
                cache,
                variables,
            };
            let built = build.run()?;
            in_use.push(built.entry);
            (built.interpreter, built.generated)
        }
    };
    let mut imports = Imports::of(&interpreter, &project, &added)?;
    imports.roots.extend(member.clone().filter(|member| !imports.roots.contains(member)));
    added.nodes.extend(imports.links.clone());
    let ignored = Ignored::of(&kind, variables);
    let (entry, root) = snapshot::take(&[&project, &added], &source, &name, cache)?;
    in_use.push(entry);
    let environment = environment::describe(&interpreter, &imports, setup, &private_folders(cache, variables));
    let mut tree =
        Tree::new(&Python, root, project.clone(), imports.roots, ignored, &excluded, cache).with_generated(&added);
    tree.member = member;
    if tree.member.is_none()
        && !has_tests(&project)
        && let Some((_written, tests)) = doctests::write(&tree, &interpreter, cache, variables)?
    {
        notify(Event::Note(format!(
            "{name} has only doctests, which are written out as tests in {}",
            doctests::FOLDER
        )));
        let (entry, root) = snapshot::take(&[&project, &added, &tests], &source, &name, cache)?;
        in_use.push(entry);
        tree = tree.changed(root, &tests.nodes.into_iter().map(|(path, node)| (path, Some(node))).collect());
    }
    Ok(Subject { source, name, tree, environment: Arc::new(environment), _in_use: in_use })
}

pub fn given_interpreter(options: &Options, variables: &Variables) -> Result<Option<Interpreter>> {
    if options.python.is_some() && options.setup.is_some() {
        let hint = "Run the command yourself, or leave --python out to have an environment built.";
        return Err(usage("--setup cannot go with --python, whose environment is used as it is", hint));
    }
    options.python.as_ref().map(|python| Interpreter::inspect(python, variables)).transpose()
}

impl Toolchain for Environment {
    fn version(&self) -> &str {
        &self.version
    }

    fn digest(&self) -> &Digest {
        &self.digest
    }

    fn image(&self) -> Option<&Image> {
        self.image.as_deref()
    }

    fn test_runner(&self, tree: &Tree, options: &worker::Options) -> Result<Box<dyn TestRunner>> {
        Ok(Box::new(Driver::new(self, tree, options)?))
    }
}

impl Subject {
    /// For work that only Python has, which other languages have refused by then.
    pub fn python(&self) -> Result<&Environment> {
        (&*self.environment as &dyn Any).downcast_ref().context("this source is not in Python")
    }
}
