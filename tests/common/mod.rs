//! Runs the real binary in a folder of its own, with a cache of its own.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub struct Desk {
    folder: tempfile::TempDir,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Desk {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes files by their paths from the desk.
    pub fn write(&self, files: &[(&str, &str)]) -> &Self {
        for (name, content) in files {
            let path = self.path(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_foretrace"));
        command.args(args).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("FORETRACE_CACHE", self.path("cache"));
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args))
    }

    /// Runs a command that must succeed.
    pub fn ok(&self, args: &[&str]) -> Output {
        let output = self.run(args);
        assert_eq!(output.code, 0, "foretrace {args:?}\n{}", output.stderr);
        output
    }

    /// Builds `suite` from the small project `ledger`, whose prompts are short. It needs no package.
    pub fn build_ledger(&self, suite: &str, limit: usize) -> Vec<Value> {
        let limit = limit.to_string();
        let source = project("ledger");
        let build = ["build", &source, "--python", "python3", "--runner", "unittest", "--kind", "test"];
        self.ok(&[&build[..], &["--out", suite, "--limit", &limit]].concat());
        self.items(suite)
    }

    /// The exported items, in the order in which they were built, and without their origin, which names this desk.
    pub fn items(&self, suite: &str) -> Vec<Value> {
        let mut items = self.ok(&["export", suite, "--format", "items"]).json_lines();
        assert!(items.is_sorted_by_key(|item| item["id"].as_str()), "the order of an export must not tell the sides");
        items.iter_mut().for_each(|item| _ = item.as_object_mut().unwrap().remove("origin"));
        let db = rusqlite::Connection::open(self.path(suite).join("suite.sqlite")).unwrap();
        let place = |id| db.query_row("SELECT rowid FROM items WHERE id = ?", [id], |row| row.get::<_, i64>(0));
        items.sort_by_cached_key(|item| place(item["id"].to_string().replace('"', "")).unwrap());
        items
    }
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Checks for one error with one hint, this exit code, and these words.
    #[track_caller]
    pub fn assert_refused(&self, code: i32, words: &str) {
        let count = |start| self.stderr.lines().filter(|line| line.starts_with(start)).count();
        assert_eq!((self.code, count("error: "), count("  hint: ")), (code, 1, 1), "{}", self.stderr);
        assert!(self.stderr.contains(words) && !self.stderr.contains("Traceback"), "{}", self.stderr);
    }
}

/// A folder in `tests/projects`.
pub fn project(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/projects").join(name).to_str().unwrap().to_owned()
}

/// An interpreter with pytest for each supported version, oldest first.
pub fn pythons() -> Vec<String> {
    let list = std::env::var("FORETRACE_TEST_PYTHONS").expect("FORETRACE_TEST_PYTHONS is set by .ci/setup");
    list.split(':').map(str::to_owned).collect()
}

/// An interpreter with pytest, Inspect, datasets, SciPy and scikit-learn.
pub fn tools_python() -> String {
    std::env::var("FORETRACE_TEST_TOOLS_PYTHON").expect("FORETRACE_TEST_TOOLS_PYTHON is set by .ci/setup")
}

/// Waits until something holds. The limit is only there to end a test that would otherwise hang.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(180), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
