//! An instance's Docker image as a subject: its tree, copied out to be read and patched, and its environment.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::dataset::{Instance, touched_files};
use super::listing::{KnownDigests, Listing};
use super::pulled::ImageLease;
use super::shown::{Excluded, Ignored};
use super::{Subject, Tree, archive};
use crate::cache::{Cache, cache_folder};
use crate::digest::{Digest, Key};
use crate::error::{failure, is_fatal};
use crate::event::{Event, Notify};
use crate::language::python::Python;
use crate::language::python::environment::Environment;
use crate::language::python::environment::additions::{self, Additions};
use crate::language::python::environment::interpreter::{self, Interpreter};
use crate::text::pattern;
use crate::variables::Variables;
use foretrace_exec::docker::{Container, ContainerSpec, Engine, require_architecture};

const NEEDED: &str = "An image needs the project in /testbed or its working folder, and CPython 3.6 to 3.15 with glibc. \
                      With --environments FILE, a recipe can run the instance on another Python.";
const SURVEY_LIMIT: Duration = Duration::from_secs(120);
const LARGEST_SURVEY: u64 = 16 << 20;
/// Finds the tree and the interpreter, has that describe itself, and keeps the container alive for the tree's copy.
const SURVEY: &str = r#"exec 2>&1
cd /testbed 2>/dev/null
echo "foretrace-root:$(pwd -P)"
for python in /opt/miniconda3/envs/testbed/bin/python /opt/*/envs/testbed/bin/python /root/*/envs/testbed/bin/python \
  "$PWD/.venv/bin/python" "$PWD/venv/bin/python" "$(command -v python3)" "$(command -v python)"
do
  if [ -x "$python" ]; then cd / && "$python" "$@" </dev/null; break; fi
done
echo; echo foretrace-end
read -r line"#;

#[derive(Debug)]
pub struct Image {
    pub engine: Engine,
    /// Unlike its name, this cannot come to mean another image.
    pub id: String,
    /// Where it has the tree.
    pub root: PathBuf,
    pub variables: BTreeMap<String, String>,
    /// Packages that the instance needs and the image lacks.
    pub additions: Option<Additions>,
    tree: Tree,
    _claim: ImageLease,
}

impl Image {
    /// The paths at which a tree that came from this image has been changed, added to or taken from.
    pub fn differences<'a>(&'a self, tree: &'a Tree) -> Vec<&'a Path> {
        let (own, other) = (&self.tree.nodes, &tree.nodes);
        let changed = other.iter().filter(|(path, node)| own.get(*path) != Some(node)).map(|(path, _)| path);
        changed.chain(own.keys().filter(|path| !other.contains_key(*path))).map(PathBuf::as_path).collect()
    }
}

/// The tree of the instance's image, with neither patch. An image that the engine lacks is pulled.
pub fn prepare_image(instance: &Instance, exclude: &[String], notify: Notify) -> Result<Subject> {
    let (name, excluded) = (&instance.image, Excluded::parse(exclude)?);
    let cache = Cache::open(&cache_folder()?, notify)?;
    let engine = Engine::connect()?;
    engine.remove_abandoned()?;
    let (claim, facts) = ImageLease::take(&engine, name, &cache)?;
    require_architecture(name, &[&facts.architecture])?;
    notify(Event::Step(format!("Reading {name}")));
    let command = [&["/bin/sh", "-c", SURVEY, "sh"], &interpreter::ARGUMENTS[..]].concat();
    let mut container =
        Container::create(&engine, &ContainerSpec { image: &facts.id, command: &command, writable: &[] })?;
    container.start()?;
    let (inside, interpreter) = survey(&mut container, name)?;

    // Not kept: the trees of a whole dataset would take tens of gigabytes, and the image has them.
    let entry = cache.temporary()?;
    let root = copy_tree(&container, &inside, &interpreter, &entry.folder.join("tree"))?;
    let project = Listing::of(&root, &mut KnownDigests::default(), &cache)?;
    let roots = import_roots(&interpreter, &inside, &project);
    let tree = Tree::new(&Python, root, project, roots, Ignored::Nothing, &excluded, &cache);
    let mut environment = Environment {
        version: interpreter.version_text(),
        digest: Digest::of(&facts.id),
        read: Vec::new(),
        originals: Vec::new(),
        python: interpreter.executable.clone(),
        user_base: interpreter.user_base.clone(),
        has_pytest: interpreter.has_pytest,
        has_django: interpreter.has_django,
        has_bytecode: interpreter.has_bytecode,
        image: None,
    };
    let folder = tree.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (source, of_image) = (name.clone(), Arc::new(environment.clone()));
    let subject = Subject { source, name: folder, tree, environment: of_image, _in_use: vec![entry] };

    let wanted = [instance.installs.clone(), required_by_fix(&subject, instance, notify)?].concat();
    let additions = match Additions::install(&wanted, &interpreter, &cache, &Variables::of_process()) {
        Err(error) if !is_fatal(&error) => {
            notify(Event::Warning(format!("{} runs without {}: {error:#}", instance.id, wanted.join(", "))));
            None
        }
        additions => additions?,
    };
    if let Some(Additions { releases, .. }) = &additions {
        environment.digest = Key::new("image", 1).field("id", &facts.id).field("added", releases).digest();
        environment.has_pytest |= releases.contains_key("pytest");
    }
    let (variables, tree) = (facts.variables(), subject.tree.clone());
    let image = Image { engine, id: facts.id, root: inside, variables, additions, tree, _claim: claim };
    environment.image = Some(Arc::new(image));
    Ok(Subject { environment: Arc::new(environment), ..subject })
}

/// The requirements that the instance's patches add to the project. Datasets' scripts get them by installing it again.
fn required_by_fix(base: &Subject, instance: &Instance, notify: Notify) -> Result<Vec<String>> {
    let manifest = pattern!(r"^(pyproject\.toml|setup\.(cfg|py)|requirements[^/]*\.txt)$");
    if !touched_files(&instance.patch).iter().any(|path| manifest.is_match(path)) {
        return Ok(Vec::new());
    }
    // A patch that does not apply is reported when the tests are run.
    let Ok(before) = base.patched(&instance.test_patch, notify)? else { return Ok(Vec::new()) };
    let Ok(after) = before.subject.patched(&instance.patch, notify)? else { return Ok(Vec::new()) };
    let [before, after] = [&base.tree, &after.subject.tree]
        .map(|tree| additions::dependencies(&Listing { root: tree.root.clone(), nodes: (*tree.nodes).clone() }));
    Ok(after.into_iter().filter(|requirement| !before.contains(requirement)).collect())
}

/// Where the image has its tree, and its interpreter.
fn survey(container: &mut Container, name: &str) -> Result<(PathBuf, Interpreter)> {
    container.stream.patience = Some(SURVEY_LIMIT);
    let mut said = String::new();
    for line in BufReader::new((&mut container.stream).take(LARGEST_SURVEY)).split(b'\n') {
        let unread = |error| failure(format!("the image {name} does not run a shell script: {error}"), NEEDED);
        match line.map_err(|error| container.engine.blame(unread(error)))?.as_slice() {
            b"foretrace-end" => break,
            line => said.extend([&String::from_utf8_lossy(line), "\n"]),
        }
    }
    let (first, rest) = said.split_once('\n').unwrap_or_default();
    let root = first.strip_prefix("foretrace-root:").map(Path::new).filter(|root| root.file_name().is_some());
    let root = root.ok_or_else(|| failure(format!("the image {name} has no /testbed"), NEEDED))?;
    if rest.trim().is_empty() {
        return Err(failure(format!("the image {name} has no Python"), NEEDED));
    }
    let interpreter = Interpreter::read(&format!("the interpreter of {name}"), rest, rest, "it said nothing");
    Ok((root.to_owned(), interpreter.map_err(|error| failure(error.to_string(), NEEDED))?))
}

/// Copies the tree into `folder`, and gives its root there. What is left out stays in place in the containers.
fn copy_tree(container: &Container, inside: &Path, interpreter: &Interpreter, folder: &Path) -> Result<PathBuf> {
    let above = inside.parent().unwrap_or(inside);
    let environments = Vec::from_iter(interpreter.prefixes.iter().filter(|prefix| !inside.starts_with(prefix)));
    let is_wanted = |member: &Path| {
        !member.iter().any(|part| part == ".git" || part == "__pycache__")
            && !environments.iter().any(|prefix| above.join(member).starts_with(prefix))
    };
    archive::unpack_stream(container.download(inside)?, folder, &is_wanted).map_err(|error| {
        let error = error.context(format!("cannot copy the image's {} into the cache", inside.display()));
        if is_fatal(&error) { error } else { container.engine.blame(error) }
    })?;
    Ok(folder.join(inside.file_name().unwrap_or_default()))
}

/// They come first on the path, so the tree is imported even where the image has installed a copy of it.
fn import_roots(interpreter: &Interpreter, inside: &Path, project: &Listing) -> Vec<String> {
    let mapped = interpreter.mapped_modules.iter().filter_map(|(module, path)| {
        let place = if path.ends_with("__init__.py") { path.parent()?.to_owned() } else { path.with_extension("") };
        let expected: PathBuf = module.split('.').collect();
        let root = place.ancestors().nth(expected.components().count())?;
        place.ends_with(&expected).then(|| root.to_owned())
    });
    let usual = (!project.has("src/__init__.py")).then(|| inside.join("src"));
    let mut roots = vec![String::new()];
    for path in usual.into_iter().chain(interpreter.path.iter().cloned()).chain(mapped) {
        let folder = path.strip_prefix(inside).ok().filter(|folder| project.has_folder(folder));
        let folder = folder.map(|folder| folder.to_string_lossy().into_owned());
        roots.extend(folder.filter(|folder| !roots.contains(folder)));
    }
    roots
}
