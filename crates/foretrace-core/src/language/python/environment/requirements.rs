//! Collects the lists of requirements that a package declares for its tests and for its development.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use toml::Value;

use super::manifest::{Manifest, at, canonical_name, entries, list, read_toml, strings};
use super::setup_script::SetupScript;
use super::{automation, poetry};
use crate::source::listing::Listing;
use crate::source::snapshot::normalise;
use crate::text::{Ini, captured, pattern};

const MAX_INCLUDED: usize = 200;
const TEST_NAMES: &[&str] = &["test", "tests", "testing", "pytest", "unittest", "unit-tests", "hatch-test"];
const DEVELOPMENT_NAMES: &[&str] = &["dev", "devel", "develop", "development", "default", "ci", "local"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RequirementLine {
    Requirement(String),
    Constraint(String),
    /// An option of a requirements file that says where to look, such as `--extra-index-url URL`.
    Setting(String),
    /// A package in this folder of the project, with these extras.
    Local(PathBuf, Vec<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequirementPurpose {
    /// What the code needs in order to run.
    Running,
    Testing,
    Development,
}

impl RequirementPurpose {
    fn has_name(self, name: &str) -> bool {
        let name = canonical_name(name);
        match self {
            Self::Running => ["", "main", "base", "common", "prod", "production"].contains(&&*name),
            Self::Testing => TEST_NAMES.contains(&&*name),
            Self::Development => DEVELOPMENT_NAMES.contains(&&*name),
        }
    }
}

/// The parts of a requirement that foretrace looks at. The installer reads the rest.
pub struct Requirement<'a> {
    /// In its canonical form.
    pub name: String,
    pub extras: Vec<String>,
    /// Such as `>=1,<2`, or empty.
    pub versions: &'a str,
}

impl<'a> Requirement<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let form = pattern!(r"^\s*([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?\s*(?:\(?\s*([<>=!~][^;)]*)|[;@(]|$)");
        let found = form.captures(line)?;
        let [name, extras, versions] = [1, 2, 3].map(|group| found.get(group).map_or("", |part| part.as_str()));
        Some(Self { name: canonical_name(name), extras: words(extras), versions: versions.trim() })
    }

    /// The line with any version allowed.
    pub fn unpinned(line: &str) -> String {
        let Some(Requirement { name, extras, .. }) = Requirement::parse(line).filter(|it| !it.versions.is_empty())
        else {
            return line.to_owned();
        };
        let extras = if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
        format!("{name}{extras}{}", line.find(';').map_or("", |start| &line[start..]))
    }
}

fn words(text: &str) -> Vec<String> {
    text.split([',', ' ', '\n']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Gathers lines from one package's files.
pub struct RequirementsReader<'a> {
    project: &'a Listing,
    manifest: &'a Manifest,
    /// Files, groups and extras that have been read: they may include each other in a circle.
    seen: BTreeSet<String>,
    pub lines: Vec<RequirementLine>,
}

impl<'a> RequirementsReader<'a> {
    pub fn new(project: &'a Listing, manifest: &'a Manifest) -> Self {
        Self { project, manifest, seen: BTreeSet::new(), lines: Vec::new() }
    }

    /// Everything that is declared for a purpose.
    pub fn declared(mut self, purpose: RequirementPurpose) -> Vec<RequirementLine> {
        let (manifest, pyproject) = (self.manifest, &self.manifest.pyproject);
        // Files come first: they are the most exact, and the first mention of a package counts.
        for file in self.files(purpose) {
            self.file(&file, false);
        }
        for (_, table) in manifest.poetry_groups().filter(|(name, _)| purpose.has_name(name)) {
            self.all(poetry::requirements(table));
        }
        let pipfile = read_toml(self.project, &manifest.folder.join("Pipfile")).ok().filter(|_| self.lines.is_empty());
        let section =
            [(RequirementPurpose::Running, "packages"), (RequirementPurpose::Development, "dev-packages")].into_iter();
        for (_, key) in section.filter(|(own, _)| *own == purpose) {
            let mut table = pipfile.as_ref().and_then(|file| file.get(key)?.as_table().cloned()).unwrap_or_default();
            table.retain(|_, value| value.get("path").is_none());
            self.all(poetry::requirements(&Value::Table(table)));
        }
        if purpose == RequirementPurpose::Running {
            self.all(strings(pyproject, &["project", "dependencies"]));
            self.text(
                manifest.setup_cfg.get("options", "install_requires").unwrap_or_default(),
                &manifest.folder,
                false,
            );
            return self.lines;
        }
        let named = |keys: &[&str]| entries(pyproject, keys).filter(move |(name, _)| purpose.has_name(name));
        named(&["dependency-groups"]).for_each(|(name, _)| self.group(name));
        named(&["tool", "pdm", "dev-dependencies"]).for_each(|(_, lines)| self.all(strings(lines, &[])));
        for (_, environment) in named(&["tool", "hatch", "envs"]) {
            self.all(["dependencies", "extra-dependencies"].iter().flat_map(|key| strings(environment, &[key])));
            strings(environment, &["features"]).iter().for_each(|extra| self.extra(extra));
        }
        self.extra_names().iter().filter(|name| purpose.has_name(name)).for_each(|name| self.extra(name));
        if purpose == RequirementPurpose::Development {
            self.all(strings(pyproject, &["tool", "uv", "dev-dependencies"]));
        } else {
            self.text(manifest.setup_cfg.get("options", "tests_require").unwrap_or_default(), &manifest.folder, false);
            self.all(manifest.setup_values("tests_require").cloned().unwrap_or_default());
        }
        self.lines
    }

    /// What tox installs for every one of its test environments.
    pub fn tox(mut self) -> Result<Vec<RequirementLine>> {
        let (manifest, folder) = (self.manifest, &self.manifest.folder);
        let legacy = manifest.text(&["tool", "tox", "legacy_tox_ini"]).map(str::to_owned);
        let ini = Ini::parse(&self.project.text(folder.join("tox.ini")).or(legacy).unwrap_or_default());
        let toml = read_toml(self.project, &folder.join("tox.toml"))?;
        let base = at(&toml, &["env_run_base"]).or_else(|| at(&manifest.pyproject, &["tool", "tox", "env_run_base"]));
        let setting = |key| {
            let value = ini.get("testenv", key).or_else(|| manifest.setup_cfg.get("testenv", key)).unwrap_or_default();
            // A line that starts with a factor, such as `py27: mock`, is for some environments only.
            let value = pattern!(r"(?m)^[\w!,. -]+:\s.*").replace_all(value, "");
            let value = pattern!(r"\{\[([^\]]+)\](\w+)\}").replace_all(&value, |found: &regex::Captures| {
                let (_, [section, key]) = found.extract();
                ini.get(section, key).unwrap_or_default()
            });
            let lines =
                value.lines().map(str::to_owned).chain(base.map(|base| strings(base, &[key])).unwrap_or_default());
            let lines = lines.map(|line| pattern!(r"\{(toxinidir|tox_root)\}").replace_all(&line, ".").into_owned());
            lines
                .filter(|line| !line.contains('{') && !pattern!(r"^[\w!,. -]+:\s").is_match(line))
                .collect::<Vec<_>>()
                .join("\n")
        };
        self.text(&setting("deps"), folder, false);
        words(&setting("extras")).iter().for_each(|extra| self.extra(extra));
        words(&setting("dependency_groups")).iter().for_each(|group| self.group(group));
        Ok(self.lines)
    }

    /// What nox and CI install, and tox for only some of its environments, by name alone.
    pub fn mentioned(mut self) -> Vec<RequirementLine> {
        let tox = Ini::parse(&self.project.text(self.manifest.folder.join("tox.ini")).unwrap_or_default());
        let deps = tox.get("testenv", "deps").unwrap_or_default();
        // What only Python 2 needs is by now in the standard library.
        let deps = &pattern!(r"(?m)^[^:\n]*py\{?2.*").replace_all(deps, "");
        let conditional = captured(pattern!(r"(?m)^[\w!,.{} -]+:\s+([A-Za-z][\w.-]*)(?:[\[<>=~! ]|$)"), deps);
        self.all(conditional.map(str::to_owned));
        if self.manifest.is_root() {
            self.all(automation::installs(&automation::texts(self.project)));
        }
        self.lines
    }

    /// The requirements of all extras.
    pub fn extras(mut self) -> Vec<RequirementLine> {
        self.extra_names().iter().for_each(|name| self.extra(name));
        self.lines
    }

    /// Lists an extra's requirements where they can be read, and otherwise leaves the extra to the installer.
    pub fn extra(&mut self, name: &str) {
        let (manifest, wanted) = (self.manifest, canonical_name(name));
        if !self.first_visit(format!("extra {wanted}")) {
            return;
        }
        let standard = entries(&manifest.pyproject, &["project", "optional-dependencies"]);
        let standard =
            standard.filter(|(name, _)| canonical_name(name) == wanted).map(|(_, lines)| strings(lines, &[])).next();
        let in_cfg = manifest.setup_cfg.get("options.extras_require", &wanted.replace('-', "_"));
        let in_cfg = in_cfg.filter(|text| !text.contains("file:") && !text.contains("%("));
        let in_cfg = in_cfg.map(|text| text.lines().map(str::to_owned).collect());
        match standard.or(in_cfg).or_else(|| manifest.setup_values(name).cloned()) {
            Some(lines) => self.all(lines),
            None => self.lines.push(RequirementLine::Local(manifest.folder.clone(), vec![name.to_owned()])),
        }
    }

    fn extra_names(&self) -> Vec<String> {
        let tables: [&[&str]; 4] = [
            &["project", "optional-dependencies"],
            &["tool", "poetry", "extras"],
            &["tool", "setuptools", "dynamic", "optional-dependencies"],
            &["tool", "flit", "metadata", "requires-extra"],
        ];
        let mut names: Vec<String> = tables
            .iter()
            .flat_map(|keys| entries(&self.manifest.pyproject, keys))
            .map(|(name, _)| name.clone())
            .collect();
        names.extend(
            self.manifest.setup_cfg.0.get("options.extras_require").into_iter().flat_map(|table| table.keys().cloned()),
        );
        // Some of these names are not extras. An installer only warns about those.
        names.extend(self.manifest.setup_script.iter().flat_map(SetupScript::possible_extras).cloned());
        names
    }

    fn group(&mut self, name: &str) {
        let wanted = canonical_name(name);
        if !self.first_visit(format!("group {wanted}")) {
            return;
        }
        let groups = entries(&self.manifest.pyproject, &["dependency-groups"]);
        for item in groups.filter(|(name, _)| canonical_name(name) == wanted).flat_map(|(_, items)| list(items, &[])) {
            match item.get("include-group").and_then(Value::as_str) {
                Some(included) => self.group(included),
                None => self.all(item.as_str().map(str::to_owned)),
            }
        }
    }

    /// Files such as `requirements-test.txt`, `requirements/tests.txt` and `tests/requirements.txt`.
    fn files(&self, purpose: RequirementPurpose) -> Vec<PathBuf> {
        let files = self.project.nodes.keys().filter(|path| {
            let Ok(inside) = path.strip_prefix(&self.manifest.folder) else { return false };
            let is_compiled = |path: &Path| self.project.has(path.with_extension("txt"));
            let is_list = path
                .extension()
                .is_some_and(|end| end == "txt" || ((end == "in" || end == "pip") && !is_compiled(path)));
            let stem = inside.with_extension("").to_string_lossy().to_lowercase();
            let (markers, rest): (Vec<&str>, Vec<&str>) =
                stem.split(['/', '-', '_', '.']).partition(|word| ["requirements", "reqs"].contains(word));
            is_list && !markers.is_empty() && purpose.has_name(&rest.join("-"))
        });
        files.cloned().collect()
    }

    fn file(&mut self, path: &Path, constrains: bool) {
        if self.first_visit(format!("file {}", path.display())) {
            let text = self.project.text(path).unwrap_or_default();
            self.text(&text, path.parent().unwrap_or(path), constrains);
        }
    }

    fn all(&mut self, lines: impl IntoIterator<Item = String>) {
        lines.into_iter().for_each(|line| self.text(&line, &self.manifest.folder, false));
    }

    /// Reads lines in the syntax of a requirements file in `folder`.
    fn text(&mut self, text: &str, folder: &Path, constrains: bool) {
        let text = pattern!(r"(?m)(^|[ \t])#.*$").replace_all(text, "").replace("\\\n", " ");
        // One hash would make pip demand them of everything, which an editable install cannot give.
        let text = pattern!(r"--hash[= ]\S+").replace_all(&text, "");
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let option = pattern!(r"^(--[\w-]+|-\w)[= ]*(.*)").captures(line).map(|found| found.extract::<2>().1);
            match option {
                Some(["-r" | "--requirement", file]) => self.file(&normalise(&folder.join(file)), constrains),
                Some(["-c" | "--constraint", file]) => self.file(&normalise(&folder.join(file)), true),
                // After this option, a bare name is a folder.
                Some(["-e" | "--editable", target]) if !constrains => match self.project.has_folder(target) {
                    true => self.requirement(&format!("./{target}")),
                    false => self.requirement(target),
                },
                Some(["-i" | "--index-url" | "--extra-index-url" | "-f" | "--find-links", _]) => {
                    self.lines.push(RequirementLine::Setting(line.to_owned()));
                }
                Some(_) => {}
                // Installers refuse extras in a constraint.
                None if constrains => {
                    self.lines.push(RequirementLine::Constraint(pattern!(r"\[[^\]]*\]").replace(line, "").into()))
                }
                None => self.requirement(line),
            }
        }
    }

    fn requirement(&mut self, line: &str) {
        let path = pattern!(r"^(?:file:)?(\.[^\[;#]*|[\w-]+/[^\[;#:]*)(?:\[([^\]]*)\])?(?:#.*)?$").captures(line);
        let local = path.and_then(|found| {
            // A member's list is often installed from the repository's root.
            let written = found.get(1)?.as_str().trim();
            let mut folders = [self.manifest.folder.as_path(), Path::new("")]
                .map(|start| normalise(&start.join(written)))
                .into_iter();
            let folder = folders.find(|folder| self.project.has_folder(folder))?;
            Some((folder, words(found.get(2).map_or("", |extras| extras.as_str()))))
        });
        let itself = Requirement::parse(line).filter(|named| Some(&named.name) == self.manifest.name().as_ref());
        match local.or_else(|| Some((self.manifest.folder.clone(), itself?.extras))) {
            Some((folder, extras)) if folder == self.manifest.folder => {
                extras.iter().for_each(|extra| self.extra(extra))
            }
            Some((folder, extras)) => self.lines.push(RequirementLine::Local(folder, extras)),
            None => self.lines.push(RequirementLine::Requirement(line.to_owned())),
        }
    }

    fn first_visit(&mut self, what: String) -> bool {
        self.seen.len() < MAX_INCLUDED && self.seen.insert(what)
    }
}
