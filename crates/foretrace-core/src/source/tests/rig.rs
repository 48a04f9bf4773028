//! A home folder, a cache and a project, cut off from the user's configuration and from every real index.

use std::ffi::OsStr;
use std::fmt::Debug;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use anyhow::Result;

use crate::cache::Cache;
use crate::error::Problem;
use crate::event::Event;
use crate::source::{Options, Subject, prepare_with};
use crate::variables::Variables;

pub const BACKEND: &str = include_str!("backend.py");

/// The interpreter behind `python3`, which may be a shim that needs the user's home folder.
pub static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    let printed = output(Command::new("python3").args(["-c", "import sys; print(sys._base_executable)"]));
    printed.into()
});

pub struct Rig {
    pub root: PathBuf,
    pub variables: Variables,
    pub options: Options,
    events: Mutex<Vec<Event>>,
    _folder: Option<tempfile::TempDir>,
}

impl Rig {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("a rig ").tempdir().unwrap();
        let rig = Self::at(&folder.path().canonicalize().unwrap());
        ["bin", "home", "project", "wheels"].iter().for_each(|name| fs::create_dir(rig.path(name)).unwrap());
        symlink(&*PYTHON, rig.path("bin/python3")).unwrap();
        rig.allow("git");
        Self { _folder: Some(folder), ..rig }
    }

    /// A rig that another process has made.
    pub fn at(root: &Path) -> Self {
        let (variables, options, events) = Default::default();
        let mut rig = Self { root: root.to_owned(), variables, options, events, _folder: None };
        rig.set("PATH", root.join("bin"));
        rig.set("HOME", root.join("home"));
        rig.set("PIP_CONFIG_FILE", "/dev/null");
        rig.set("UV_CONFIG_FILE", "/dev/null");
        rig.set("PIP_NO_INDEX", "1");
        rig.set("PIP_FIND_LINKS", reqwest::Url::from_file_path(root.join("wheels")).unwrap().as_str());
        rig
    }

    pub fn with_uv() -> Self {
        let rig = Self::new();
        rig.allow("uv");
        rig
    }

    /// Puts one of this machine's programs on the rig's PATH.
    pub fn allow(&self, program: &str) {
        let found = Variables::of_process().which(program).unwrap_or_else(|| panic!("{program} is not on PATH"));
        symlink(found, self.path("bin").join(program)).unwrap();
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.variables.0.insert(name.into(), value.as_ref().to_owned());
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.0.remove(OsStr::new(name));
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.root.join(inside)
    }

    /// Writes files by their path from the project's folder.
    pub fn write(&self, files: &[(&str, &str)]) -> &Self {
        for (path, text) in files {
            let path = self.path("project").join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        self
    }

    /// A shell writes it: a program that this process had open for writing might be refused as busy.
    pub fn script(&self, inside: &str, body: &str) -> PathBuf {
        let path = self.path(inside);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        output(Command::new("sh").args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0""#]).arg(&path).arg(body));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Offers wheels, each written `NAME==VERSION`, to the installers.
    pub fn offer(&self, releases: &[&str]) {
        output(Command::new(&*PYTHON).args(["-c", BACKEND]).arg(self.path("wheels")).args(releases));
    }

    /// Makes `folder` a package whose code is in `lib`. `hook` is Python that runs during its build.
    pub fn package(&self, folder: &str, name: &str, requires: &[&str], more_toml: &str, hook: &str) {
        let toml = format!(
            "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n\
             [project]\nname = '{name}'\nversion = '1.0'\ndependencies = {requires:?}\n{more_toml}"
        );
        let json = serde_json::json!({"name": name, "code": "lib", "requires": requires, "hook": hook});
        self.write(&[
            (&format!("{folder}/pyproject.toml"), &toml),
            (&format!("{folder}/package.json"), &json.to_string()),
            (&format!("{folder}/backend.py"), BACKEND),
            (&format!("{folder}/lib/{name}/__init__.py"), ""),
        ]);
    }

    /// Makes an empty environment in the project, has it used, and returns its site folder.
    pub fn use_environment(&mut self) -> PathBuf {
        let python = self.path("project/.venv/bin/python");
        output(Command::new(&*PYTHON).args(["-m", "venv", "--without-pip"]).arg(self.path("project/.venv")));
        let site = output(Command::new(&python).args(["-c", "import site; print(site.getsitepackages()[0])"]));
        self.options.python = Some(python);
        site.into()
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut command = self.variables.command("git");
        command.args(["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "init.defaultBranch=main"]);
        output(command.args(arguments).current_dir(self.path("project")))
    }

    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        self.write(files);
        for step in [&["init"][..], &["add", "."], &["commit", "-m", "Change"]] {
            self.git(step);
        }
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn prepare(&self) -> Result<Subject> {
        self.prepare_source(self.path("project").to_str().unwrap())
    }

    pub fn prepare_source(&self, source: &str) -> Result<Subject> {
        prepare_with(&self.path("cache"), source, &self.options, &self.variables, &self.listen())
    }

    pub fn with_cache<T>(&self, work: impl FnOnce(&Cache) -> T) -> T {
        work(&Cache::open(&self.path("cache"), &self.listen()).unwrap())
    }

    fn listen(&self) -> impl Fn(Event) + Sync {
        self.events.lock().unwrap().clear();
        |event| self.events.lock().unwrap().push(event)
    }

    /// Whether the last `prepare` announced a step or warned with these words.
    pub fn said(&self, words: &str) -> bool {
        self.times_said(words) > 0
    }

    pub fn times_said(&self, words: &str) -> usize {
        let says = |event: &&Event| matches!(event, Event::Step(text) | Event::Warning(text) if text.contains(words));
        self.events.lock().unwrap().iter().filter(says).count()
    }
}

pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Runs Python with the subject's import roots on the path.
pub fn run(subject: &Subject, code: &str) -> String {
    let roots = subject.tree.import_roots.iter().map(|root| subject.tree.root.join(root));
    let mut command = Command::new(&subject.python().unwrap().python);
    output(command.args(["-B", "-c", code]).env("PYTHONPATH", std::env::join_paths(roots).unwrap()))
}

pub fn read(subject: &Subject, path: &str) -> String {
    fs::read_to_string(subject.tree.root.join(path)).unwrap()
}

/// Checks that the result is an error with advice, this exit code and these words. Returns its message and advice.
#[track_caller]
pub fn refusal<T: Debug>(result: Result<T>, exit_code: u8, words: &str) -> String {
    let error = result.expect_err(words);
    let problem = error.downcast_ref::<Problem>().unwrap_or_else(|| panic!("no advice for: {error:#}"));
    let text = format!("{error:#}\n{}", problem.hint);
    assert!(text.contains(words), "`{words}` is not in: {text}");
    assert_eq!(problem.exit_code, exit_code, "{text}");
    text
}
