//! Decides what to install so that a project's tests can run, and no more.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::manifest::{Manifest, list};
use super::pins::Pins;
use super::poetry;
use super::requirements::{Requirement, RequirementLine, RequirementPurpose, RequirementsReader};
use super::test_needs::TestNeeds;
use crate::error::usage;
use crate::source::listing::Listing;
use crate::text::pattern;

/// All its fields are part of an environment's key.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct InstallPlan {
    /// The project's own packages, by their folder.
    pub packages: BTreeMap<PathBuf, OwnPackage>,
    /// Lines of a requirements file.
    pub requirements: Vec<String>,
    pub constraints: Vec<String>,
    /// Packages that come from a URL, whatever their requirement says, as `name @ url`.
    pub urls: Vec<String>,
    /// Indexes that the project names in a place where only uv looks.
    pub uv_indexes: Vec<String>,
    pub is_release: bool,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct OwnPackage {
    pub extras: BTreeSet<String>,
    pub editable: bool,
}

/// How far to trust that the project installs in the usual way. The others are tried when the first fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approach {
    Usual,
    /// Packages that name no build backend are not installed; what they depend on is.
    DependenciesOnly,
    /// Of the lists for tox and for development, only what the tests visibly use.
    Frugal,
    /// The same, and only a lockfile fixes a version.
    Unpinned,
    /// The same, and nothing does.
    Unlocked,
}

impl InstallPlan {
    pub fn of(project: &Listing, manifests: &[Manifest], approach: Approach) -> Result<Self> {
        let needs = TestNeeds::of(project, manifests);
        let mut plan = Self { is_release: project.has("PKG-INFO"), ..Self::default() };
        let is_frugal = matches!(approach, Approach::Frugal | Approach::Unpinned | Approach::Unlocked);
        let (mut lists, mut optional) = (Vec::new(), Vec::new());
        for manifest in manifests {
            let declared = |purpose| RequirementsReader::new(project, manifest).declared(purpose);
            let is_built = manifest.is_package() && (manifest.names_its_build() || approach == Approach::Usual);
            let mut development = declared(RequirementPurpose::Development);
            if is_built {
                let editable = manifest.can_be_editable();
                plan.packages.insert(manifest.folder.clone(), OwnPackage { extras: BTreeSet::new(), editable });
                // Beside packaging metadata, a `requirements.txt` is for those who work on the package.
                development.extend(declared(RequirementPurpose::Running));
            } else if !manifest.is_frame {
                lists.push((manifest, declared(RequirementPurpose::Running)));
            }
            let testing = declared(RequirementPurpose::Testing);
            let is_imported =
                |line: &RequirementLine| name_of(line).is_some_and(|name| provides(&name, &needs.imports));
            let is_needed = |line: &RequirementLine| {
                is_imported(line) || name_of(line).is_some_and(|name| needs.runner.contains(&name))
            };
            let may_help = |line: &RequirementLine| !is_frugal && !name_of(line).is_some_and(|name| is_tooling(&name));
            let mut tox = RequirementsReader::new(project, manifest).tox()?;
            tox.retain(|line| is_needed(line) || may_help(line));
            development.retain(|line| is_needed(line) || (testing.is_empty() && may_help(line)));
            let mut mentioned = RequirementsReader::new(project, manifest).mentioned();
            let takes_plugins = testing.is_empty() && !is_frugal && needs.runner.contains("pytest");
            mentioned.retain(|line| {
                name_of(line).is_some_and(|name| provides(&name, &needs.required) || takes_plugins && is_plugin(&name))
            });
            lists.push((manifest, testing));
            optional.extend([(manifest, tox), (manifest, development)]);
            let mut extras = RequirementsReader::new(project, manifest).extras();
            extras.retain(|line| name_of(line).is_some_and(|name| provides(&name, &needs.required)));
            optional.extend([(manifest, extras), (manifest, mentioned)]);
        }
        // What the project states for its tests must all hold. Lists that we fall back on only fill gaps.
        let mut first_asker = BTreeMap::new();
        for (manifest, mut lines) in lists {
            // Packages that are tested apart may pin one tool to different versions.
            for line in &mut lines {
                if let (Some(name), RequirementLine::Requirement(text)) = (name_of(line), line)
                    && *first_asker.entry(name).or_insert(&manifest.folder) != &manifest.folder
                    && text.contains("==")
                {
                    *text = Requirement::unpinned(text);
                }
            }
            plan.add(lines, manifest, manifests, project);
        }
        let undeclared = needs.undeclared().cloned().map(RequirementLine::Requirement);
        let undeclared = manifests.first().map(|root| (root, undeclared.collect()));
        for (manifest, mut lines) in optional.into_iter().chain(undeclared) {
            let known = plan.names();
            lines.retain(|line| !name_of(line).is_some_and(|name| known.contains(&name)));
            plan.add(lines, manifest, manifests, project);
        }
        if matches!(approach, Approach::Unpinned | Approach::Unlocked) {
            plan.constraints.clear();
            let pinned = plan.requirements.iter_mut().filter(|line| line.contains("=="));
            pinned.for_each(|line| *line = Requirement::unpinned(line));
        }
        plan.pin(project, manifests)?;
        plan.constraints.retain(|_| approach != Approach::Unlocked);
        plan.check_reach(project, manifests)?;
        Ok(plan)
    }

    pub fn is_empty(&self) -> bool {
        self.packages.is_empty() && self.requirements.is_empty()
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.requirements.iter().filter_map(|line| Some(Requirement::parse(line)?.name)).collect()
    }

    fn add(&mut self, lines: Vec<RequirementLine>, manifest: &Manifest, manifests: &[Manifest], project: &Listing) {
        for line in lines {
            match line {
                RequirementLine::Requirement(text) | RequirementLine::Setting(text) => {
                    let own = Requirement::parse(&text).and_then(|Requirement { name, extras, .. }| {
                        Some((manifests.iter().find(|other| other.name().as_ref() == Some(&name))?, extras))
                    });
                    let is_other_member = |name: String| {
                        manifest
                            .uv_sources()
                            .any(|(other, it)| other == name && it.get("workspace").or(it.get("path")).is_some())
                    };
                    match own {
                        Some((other, extras)) => self.add_extras(other, extras, manifests, project),
                        None if manifest.is_frame
                            && Requirement::parse(&text).is_some_and(|it| is_other_member(it.name)) => {}
                        None if self.requirements.contains(&text) => {}
                        None => self.requirements.push(text),
                    }
                }
                RequirementLine::Constraint(text) => self.constraints.push(text),
                RequirementLine::Local(folder, extras) => {
                    if folder != manifest.folder && manifests.iter().all(|known| known.folder != folder) {
                        self.packages
                            .entry(folder.clone())
                            .or_insert(OwnPackage { extras: BTreeSet::new(), editable: true });
                    }
                    self.packages
                        .get_mut(&folder)
                        .into_iter()
                        .for_each(|package| package.extras.extend(extras.clone()));
                }
            }
        }
    }

    fn add_extras(&mut self, manifest: &Manifest, extras: Vec<String>, manifests: &[Manifest], project: &Listing) {
        if let Some(package) = self.packages.get_mut(&manifest.folder) {
            return package.extras.extend(extras);
        }
        let mut reader = RequirementsReader::new(project, manifest);
        extras.iter().for_each(|extra| reader.extra(extra));
        // Without those that name the project's own packages, which could lead round in a circle.
        let own: Vec<_> = manifests.iter().map(Manifest::name).collect();
        reader.lines.retain(|line| name_of(line).is_none_or(|name| !own.contains(&Some(name))));
        self.add(reader.lines, manifest, manifests, project);
    }

    fn pin(&mut self, project: &Listing, manifests: &[Manifest]) -> Result<()> {
        let mut pins = Pins::read(project, manifests)?;
        for manifest in manifests {
            let urls = |keys: &[&str]| -> Vec<String> {
                list(&manifest.pyproject, keys)
                    .iter()
                    .filter_map(|index| Some(index.get("url")?.as_str()?.into()))
                    .collect()
            };
            self.requirements
                .extend(urls(&["tool", "poetry", "source"]).iter().map(|url| format!("--extra-index-url {url}")));
            if !self.is_release {
                self.uv_indexes.extend(urls(&["tool", "uv", "index"]));
                for (name, url) in
                    manifest.uv_sources().filter_map(|(name, source)| Some((name, poetry::direct_url(source)?)))
                {
                    pins.urls.entry(name).or_insert(url);
                }
            }
        }
        // The lockfile is what the project is known to work with, so it wins.
        self.constraints.retain(|line| !pins.contradicts(line));
        self.requirements
            .iter_mut()
            .filter(|line| pins.contradicts(line))
            .for_each(|line| *line = Requirement::unpinned(line));
        self.constraints.extend(pins.versions);
        // A frozen list may hold a published version of the project itself, where a test tool depends on it.
        let own: Vec<_> = manifests.iter().filter_map(Manifest::name).collect();
        self.constraints.retain(|line| Requirement::parse(line).is_some_and(|named| !own.contains(&named.name)));
        self.urls = pins.urls.iter().map(|(name, url)| format!("{name} @ {url}")).collect();
        Ok(())
    }

    /// An installer would look for a package that lies outside the source on the index, and might find a stranger's.
    fn check_reach(&self, project: &Listing, manifests: &[Manifest]) -> Result<()> {
        let own: Vec<_> = manifests.iter().filter_map(Manifest::name).collect();
        for manifest in manifests.iter().filter(|manifest| !self.is_release && !manifest.is_frame) {
            let mut needed = self.names();
            needed.extend(
                RequirementsReader::new(project, manifest)
                    .declared(RequirementPurpose::Running)
                    .iter()
                    .filter_map(name_of),
            );
            let members =
                manifest.uv_sources().filter(|(_, source)| source.get("workspace").is_some()).map(|(name, _)| name);
            let is_outside = |path: &Path| path.is_absolute() || path.starts_with("..");
            let by_path =
                manifest.path_dependencies().into_iter().filter(|(_, path)| is_outside(path)).map(|(name, _)| name);
            if let Some(name) = members.chain(by_path).find(|name| needed.contains(name) && !own.contains(name)) {
                return Err(usage(
                    format!("the project needs the package {name} from a folder outside it"),
                    "Name the workspace's root and choose tests with --test, or name a built environment with --python.",
                ));
            }
        }
        Ok(())
    }
}

fn name_of(line: &RequirementLine) -> Option<String> {
    match line {
        RequirementLine::Requirement(text) => Some(Requirement::parse(text)?.name),
        _ => None,
    }
}

/// Whether a package is likely to be the one behind one of these imports. It is asked only of what a project names.
fn provides(package: &str, imports: &BTreeSet<String>) -> bool {
    let short = ["python-", "django-", "py"].into_iter().filter_map(|start| package.strip_prefix(start));
    short.chain([package]).chain(package.strip_suffix("-python")).any(|name| imports.contains(name))
}

/// A plugin of pytest that tests may use, and not one that only checks or reports.
fn is_plugin(name: &str) -> bool {
    let only_looks = pattern!(
        r"cov|github|azure|mypy|flake|lint|black|ruff|isort|pep8|sugar|html|report|codspeed|parallel|xdist|random"
    );
    name.starts_with("pytest-") && !only_looks.is_match(name)
}

/// Tools for documentation, linting, typing and releasing, which a list for development holds beside those for tests.
fn is_tooling(name: &str) -> bool {
    pattern!(
        r"(?x)^(.*sphinx.*|.*mkdoc.*|myst.*|furo|pdoc3?|flake8.*|pylint.*|ruff|black|isort|yapf|autopep8|pyflakes|pycodestyle
        |pydocstyle|bandit|codespell|pyupgrade|mypy|(based)?pyright|pytype|pyrefly|ty|types-.*|.*-stubs|pre-commit.*|prek|tox.*|nox.*
        |hatch|flit|poetry|pdm|uv|build|twine|pip-tools|pip-compile-multi|check-manifest|towncrier|bump2?version|bump-my-version
        |cibuildwheel|codecov|coveralls|ipython|ipdb|ipykernel|jupyter(lab)?|notebook)$"
    )
    .is_match(name)
}
