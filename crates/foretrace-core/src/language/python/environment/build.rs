//! Builds an environment for a project in the cache, and finds out which files the build generated.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::attempts::{Attempts, python_wanted};
use super::editable::real;
use super::installer::{Failed, Installer, VENV};
use super::interpreter::Interpreter;
use super::manifest::Manifest;
use super::plan::{Approach, InstallPlan};
use super::{discovery, essentials, relocation, workspace};
use crate::cache::{self, Cache, CacheEntry};
use crate::digest::{Digest, Key};
use crate::error::Problem;
use crate::event::Event;
use crate::language::python::advice;
use crate::source::listing::{KnownDigests, ListedFile, Listing};
use crate::source::{git, snapshot};
use crate::text::{last_words, pattern};
use crate::variables::Variables;

const GENERATED: &str = "generated.json";

pub struct EnvironmentBuild<'a> {
    pub project: &'a Listing,
    pub source: &'a str,
    pub name: &'a str,
    pub tag: Option<&'a str>,
    /// When the source was published or committed, as `YYYY-MM-DD`. Later packages are passed over.
    pub day: Option<&'a str>,
    /// The one package of a workspace that is wanted.
    pub member: Option<&'a Path>,
    pub setup: Option<&'a str>,
    pub cache: &'a Cache<'a>,
    pub variables: &'a Variables,
}

pub struct Built {
    pub entry: CacheEntry,
    pub interpreter: Interpreter,
    /// What the build added to its copy of the project or changed there. Its root is that copy.
    pub generated: Listing,
}

/// The builds that have failed, by key. Each is tried once, however many commits need it.
#[derive(Default)]
pub struct Failures(Mutex<BTreeMap<Digest, Arc<Mutex<Option<Problem>>>>>);

/// What is to be built.
struct EnvironmentSpec {
    manifests: Vec<Manifest>,
    plan: InstallPlan,
    base: Interpreter,
}

#[derive(Serialize, Deserialize)]
struct Generated {
    nodes: BTreeMap<PathBuf, ListedFile>,
    /// What the project had at each path that a generated file hides. An edit there must not be hidden too.
    hidden: BTreeMap<PathBuf, Option<ListedFile>>,
}

impl EnvironmentBuild<'_> {
    pub fn run(&self) -> Result<Built> {
        let design = self.design()?;
        let inputs = self.project.nodes.iter().filter(|(path, _)| self.is_input(&path.to_string_lossy()));
        self.find_or_make(self.source, self.key(&design, self.tag, &snapshot::digest(inputs)), &design)
    }

    /// For one of many commits. Those that need the same installed share an environment, or the failure to build it.
    pub fn run_shared(&self, failures: &Failures) -> Result<Built> {
        let design = self.design()?;
        let inputs = self.project.nodes.iter().filter(|(path, _)| {
            let path = path.to_string_lossy();
            is_built_from(&path) || self.setup.is_some_and(|setup| setup.contains(&*path))
        });
        let essentials: Vec<String> = design.manifests.iter().map(|one| essentials::of(one, self.project)).collect();
        let tag = self.tag.filter(|_| essentials.iter().any(|text| essentials::takes_version_from_git(text)));
        let key = self.key(
            &design,
            tag,
            &Digest::of_parts(
                [snapshot::digest(inputs).to_string(), self.day.unwrap_or_default().into()].iter().chain(&essentials),
            ),
        );
        let slot = failures.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.clone()).or_default().clone();
        let mut failed = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(problem) = &*failed {
            return Err(problem.clone().into());
        }
        // A family of its own, since a family keeps only its latest entries.
        let built = self.find_or_make(&format!("{} {key}", self.source), key, &design);
        built.inspect_err(|error| *failed = error.downcast_ref::<Problem>().cloned())
    }

    fn design(&self) -> Result<EnvironmentSpec> {
        let manifests = match self.member {
            Some(member) => workspace::needed_by(self.project, member)?,
            None => Manifest::with_members(self.project)?,
        };
        let plan = InstallPlan::of(self.project, &manifests, Approach::Usual)?;
        let base = discovery::find((self.project, &manifests), (self.day, None), self.variables, self.cache.notify)?;
        Ok(EnvironmentSpec { manifests, plan, base })
    }

    fn find_or_make(&self, family: &str, mut key: Digest, design: &EnvironmentSpec) -> Result<Built> {
        let family = self.cache.family("environments", family)?;
        loop {
            let entry = family.find_or_make(&key, |folder| self.make(folder, design))?;
            let file = entry.folder.join(GENERATED);
            let read = || anyhow::Ok(serde_json::from_slice::<Generated>(&fs::read(&file)?)?);
            let generated =
                read().with_context(|| format!("the cache is damaged; delete {}", entry.folder.display()))?;
            let now = self.states(generated.hidden.keys());
            if now == generated.hidden {
                let interpreter = Interpreter::inspect(&entry.folder.join(VENV).join("bin/python"), self.variables)?;
                let generated = Listing { root: self.build_copy(&entry.folder), nodes: generated.nodes };
                return Ok(Built { entry, interpreter, generated });
            }
            key = Key::new("rebuilt environment", 1).field("first", &key).field("hidden", &now).digest();
        }
    }

    fn build_copy(&self, folder: &Path) -> PathBuf {
        folder.join("build").join(self.name)
    }

    fn states<'p>(&self, paths: impl Iterator<Item = &'p PathBuf>) -> BTreeMap<PathBuf, Option<ListedFile>> {
        paths.map(|path| (path.clone(), self.project.nodes.get(path).cloned())).collect()
    }

    fn key(&self, EnvironmentSpec { plan, base, .. }: &EnvironmentSpec, tag: Option<&str>, files: &Digest) -> Digest {
        Key::new("environment", 3)
            .field("python", (real(&base.executable).to_string_lossy(), base.version))
            .field("plan", plan)
            .field("tag", tag)
            .field("is dated", self.day.is_some())
            .field("setup", self.setup)
            .field("files", files)
            .digest()
    }

    /// Whether a change to this file could change what is installed or generated.
    fn is_input(&self, path: &str) -> bool {
        let describes = pattern!(
            r"(^|/)(pyproject\.toml|setup\.(py|cfg)|PKG-INFO|VERSION(\.txt)?|Makefile)$|requirements[^.]*\.txt$|\.in$"
        );
        // A setup command may read any file. Of the Python files, only those that it names count.
        let read_by_setup = |setup: &str| setup.contains(path) || !pattern!(r"\.(py|pyi|md|rst)$").is_match(path);
        describes.is_match(path) || is_built_from(path) || self.setup.is_some_and(read_by_setup)
    }

    fn make(&self, folder: &Path, EnvironmentSpec { manifests, plan, base }: &EnvironmentSpec) -> Result<()> {
        let build_copy = self.build_copy(folder);
        snapshot::copy(&[self.project], &build_copy)?;
        if !plan.is_release && !plan.packages.is_empty() && self.variables.which("git").is_some() {
            git::imitate_release(&build_copy, self.tag.unwrap_or("v0.0.0"), self.variables)
                .map_err(|error| anyhow::anyhow!("cannot give the project's copy a version:{error}"))?;
        }
        let newer;
        let mut installer = Installer::new(folder, Some(&build_copy), base, self.variables)?;
        let mut filled = self.fill(&installer, base, manifests);
        // An application seldom says which Python its pins need.
        if let Some(found) = filled.as_ref().err().and_then(|failed| self.newer_python(failed, base, manifests)) {
            [installer.scratch(), installer.venv.clone()].iter().for_each(|folder| cache::remove(folder));
            newer = found;
            installer = Installer::new(folder, Some(&build_copy), &newer, self.variables)?;
            filled = self.fill(&installer, &newer, manifests);
        }
        filled.map_err(|failed| {
            let mend = advice::for_install(&failed.output, installer.minor(), self.project).map(|mend| mend + " ");
            let member = if manifests.len() > 2 { " You can also name the folder of one of its packages." } else { "" };
            let usual = "Name a working environment with --python, or finish this one with --setup.";
            installer.explain(&failed, &format!("{}{usual}{member}", mend.unwrap_or_default()))
        })?;
        let sites = Interpreter::inspect(&installer.python(), self.variables)?.sites;
        for site in sites.iter().filter(|site| site.starts_with(folder)) {
            relocation::relocate(site, &build_copy, self.project)
                .context("cannot move the built files to their sources")?;
        }
        if self.setup.is_some() {
            installer.compile(&sites);
        }
        cache::remove(&installer.scratch());
        Ok(fs::write(folder.join(GENERATED), serde_json::to_vec(&self.generated(&build_copy)?)?)?)
    }

    fn newer_python(&self, failed: &Failed, base: &Interpreter, manifests: &[Manifest]) -> Option<Interpreter> {
        let wanted = format!(">=3.{}", python_wanted(&failed.output).filter(|minor| *minor > base.minor())?);
        discovery::find((self.project, manifests), (self.day, Some(&wanted)), self.variables, self.cache.notify).ok()
    }

    fn fill(&self, installer: &Installer, base: &Interpreter, manifests: &[Manifest]) -> Result<(), Failed> {
        let notify = self.cache.notify;
        notify(Event::Step(format!("Building an environment with Python {}", base.version_text())));
        installer.create(self.setup.is_some())?;
        // The packages of an earlier day would not know this interpreter.
        let day = self.day.map(|day| discovery::settled(base.minor()).max(day.to_owned()));
        let attempts = Attempts { installer, project: self.project, manifests, day: day.as_deref(), notify };
        let installed = attempts.install(self.setup.is_none());
        let Some(setup) = self.setup else { return installed };
        notify(Event::Step("Running the setup command".into()));
        installer.set_up(setup)?;
        // The command may have supplied what the install lacked, or have taken its place.
        if let Err(failed) = installed.or_else(|_| attempts.install(true)) {
            let words = last_words(&failed.output);
            notify(Event::Warning(format!("only the --setup command installed anything; the rest failed:{words}")));
        }
        Ok(())
    }

    fn generated(&self, build_copy: &Path) -> Result<Generated> {
        let mut nodes = Listing::of(build_copy, &mut KnownDigests::default(), self.cache)?.nodes;
        nodes.retain(|path, node| {
            let changed = match (self.project.nodes.get(path), &*node) {
                (Some(ListedFile::File { digest: before, .. }), ListedFile::File { digest, .. }) => before != digest,
                // Copying changes the modes of some folders and the targets of some links.
                (Some(before), _) => std::mem::discriminant(before) != std::mem::discriminant(node),
                (None, _) => true,
            };
            changed && path.to_str().is_some_and(|path| !path.ends_with(".o"))
        });
        // The folders above a generated file stay, even if the project's own files in them go.
        let folders: Vec<PathBuf> =
            nodes.keys().flat_map(|path| path.ancestors().skip(1)).map(Path::to_owned).collect();
        let mut hidden = Vec::new();
        for (path, _) in
            nodes.iter().filter(|(path, node)| !matches!(node, ListedFile::Folder { .. }) && !is_egg_info(path))
        {
            hidden.push(path.clone());
            // An extension that was compiled from a Python file is imported in its place.
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let module = name.strip_suffix(".so").and_then(|name| name.split('.').next());
            hidden.extend(module.map(|module| path.with_file_name(format!("{module}.py"))));
        }
        for folder in folders.into_iter().filter(|folder| !folder.as_os_str().is_empty()) {
            nodes.entry(folder).or_insert(ListedFile::Folder { mode: 0o755 });
        }
        Ok(Generated { hidden: self.states(hidden.iter()), nodes })
    }
}

/// Whether a build compiles this file, or follows it in compiling others.
pub fn is_built_from(path: &str) -> bool {
    pattern!(
        r"(?x)(^|/)(hatch\.toml|uv\.toml|(hatch_|pdm_)?build\.py|Cargo\.(toml|lock)|CMakeLists\.txt|meson\.(build|options))$
        |\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|pyx|pxd|pxi|rs|f|f90|F90|cu|S|i|\w+\.in|cmake|proto)$"
    )
    .is_match(path)
}

/// The user's own installs rewrite these all the time.
fn is_egg_info(path: &Path) -> bool {
    path.iter().any(|part| part.as_encoded_bytes().ends_with(b".egg-info"))
}
