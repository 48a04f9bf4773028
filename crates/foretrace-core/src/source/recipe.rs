//! Follows a recipe: the base tree of an instance, and an environment with exactly the listed requirements.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::dataset::{Instance, Recipe, RecipeOrigin};
use super::listing::{KnownDigests, Listing};
use super::location::{Fetched, Source};
use super::release::Release;
use super::repository::Repository;
use super::shown::{Excluded, Ignored};
use super::{Subject, Tree, snapshot};
use crate::cache::{self, Cache, CacheEntry, cache_folder};
use crate::digest::Key;
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::language::python::Python;
use crate::language::python::environment::editable::{Imports, real};
use crate::language::python::environment::installer::{Installer, VENV};
use crate::language::python::environment::interpreter::Interpreter;
use crate::language::python::environment::{self, discovery, private_folders};
use crate::variables::Variables;

/// The instance's base tree, with neither patch, in the user's cache.
pub fn prepare_recipe(instance: &Instance, recipe: &Recipe, exclude: &[String], notify: Notify) -> Result<Subject> {
    prepare(&instance.base_commit, recipe, exclude, &Cache::open(&cache_folder()?, notify)?, &Variables::of_process())
}

pub fn prepare(
    commit: &str,
    recipe: &Recipe,
    exclude: &[String],
    cache: &Cache,
    variables: &Variables,
) -> Result<Subject> {
    let excluded = Excluded::parse(exclude)?;
    let base = discovery::find_version(&recipe.python, variables)?;
    let kind = source(recipe, &base)?;
    let (source, name) = (kind.canonical(), kind.name());
    // Neither kind of entry ever changes, so it serves as the tree with no copy.
    let Fetched { root, entry, .. } = if let Source::Release(release) = &kind {
        release.fetch(cache, variables)?
    } else {
        let repository = Repository::open(&kind, Some(commit), cache, variables)?;
        repository.check_out(&repository.commit, &name, cache)?
    };
    let project = Listing::of(&root, &mut KnownDigests::default(), cache)?;
    let roots = import_roots(recipe, &project, &source)?;
    let (built, interpreter) = install(&recipe.requirements, &base, cache, variables)?;
    let environment =
        environment::describe(&interpreter, &Imports::default(), None, &private_folders(cache, variables));
    let tree = Tree::new(&Python, root, project, roots, Ignored::Nothing, &excluded, cache);
    Ok(Subject {
        source,
        name,
        tree,
        environment: Arc::new(environment),
        _in_use: entry.into_iter().chain([built]).collect(),
    })
}

fn source(recipe: &Recipe, base: &Interpreter) -> Result<Source> {
    let (release, wheel_for) = match &recipe.origin {
        RecipeOrigin::Git(place) => return Source::parse(place),
        RecipeOrigin::Sdist(release) => (release, None),
        RecipeOrigin::Wheel(release) => (release, Some(base.minor())),
    };
    let mut release = Release::parse(release)?;
    (release.wheel_for, release.sha256) = (wheel_for, recipe.sha256.clone());
    Ok(Source::Release(release))
}

fn import_roots(recipe: &Recipe, project: &Listing, source: &str) -> Result<Vec<String>> {
    let root = |folder: &String| {
        let inside = snapshot::normalise(Path::new(folder));
        (project.has_folder(&inside)).then(|| inside.to_string_lossy().into_owned()).ok_or_else(|| {
            usage(format!("{source} has no folder {folder}"), "Write the recipe's `pythonpath` from the tree's root.")
        })
    };
    recipe.pythonpath.iter().map(root).collect()
}

/// Recipes with the same interpreter and requirements share an environment.
fn install(
    requirements: &[String],
    base: &Interpreter,
    cache: &Cache,
    variables: &Variables,
) -> Result<(CacheEntry, Interpreter)> {
    let requirements = Vec::from_iter(requirements.iter().cloned().collect::<BTreeSet<_>>());
    let family = cache.family("environments", &format!("{} {}", base.minor(), requirements.join("\n")))?;
    let key = Key::new("recipe", 1).field("python", (real(&base.executable).to_string_lossy(), base.version)).digest();
    let entry = family.find_or_make(&key, |folder| {
        (cache.notify)(Event::Step(format!("Building an environment with Python {}", base.version_text())));
        let installer = Installer::new(folder, None, base, variables)?;
        let installed = installer.create(false).and_then(|()| installer.install_exactly(&requirements));
        installed.map_err(|failed| installer.explain(&failed, "Check the recipe's `python` and `requirements`."))?;
        cache::remove(&installer.scratch());
        Ok(())
    })?;
    let interpreter = Interpreter::inspect(&entry.folder.join(VENV).join("bin/python"), variables)?;
    Ok((entry, interpreter))
}
