//! Reads commits from a repository, which is never written to.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::git::{self, BARE, QUESTION_LIMIT, TRANSFER_LIMIT};
use super::location::{Fetched, Source};
use crate::cache::{self, Cache, CacheEntry};
use crate::error::{failure, usage};
use crate::text::pattern;
use crate::variables::Variables;

/// A repository of our own that borrows another's objects. The other's settings, filters and hooks do not apply in it.
pub struct Repository {
    /// The commit that was asked for.
    pub commit: String,
    pub is_shallow: bool,
    view: CacheEntry,
    cache: PathBuf,
    variables: Variables,
    _clone: Option<CacheEntry>,
}

impl Repository {
    /// Without a `commit`, takes a URL's revision or else `HEAD`.
    pub fn open(source: &Source, commit: Option<&str>, cache: &Cache, variables: &Variables) -> Result<Self> {
        git::require(variables)?;
        let name = source.canonical();
        if let Some(commit) = commit.filter(|commit| !pattern!(r"^\w[\w./+@-]*$").is_match(commit)) {
            return Err(usage(format!("`{commit}` does not name a commit"), "Check the instance's base_commit."));
        }
        let no_repository = |detail: &str| {
            let message = format!("{name} is not a git repository{detail}");
            usage(message, "Name the top folder of a clone, or a git URL.")
        };
        let (folder, revision, clone) = match source {
            Source::Folder(folder) => (folder.clone(), commit.unwrap_or("HEAD").to_owned(), None),
            Source::Git(remote) => {
                let (entry, commit) = remote.fetch_history(commit, cache, variables)?;
                (entry.folder.join(BARE), commit, Some(entry))
            }
            Source::Release(_) => return Err(no_repository("")),
        };
        let own = clone.as_ref().map(|_| "--git-dir=.");
        let ask = |question: &[&str]| {
            let arguments = [own.as_slice(), &["rev-parse"], question].concat();
            git::git(&folder, &arguments, QUESTION_LIMIT, variables).map(|said| said.trim_end_matches('\n').to_owned())
        };
        let is_marked = folder.join(".git").exists();
        match ask(&["--show-prefix"]) {
            Ok(prefix) if prefix.is_empty() => {}
            Ok(_) => return Err(no_repository(", but a folder inside one")),
            Err(error) if is_marked => return Err(no_repository(&format!(" that git can read:{error}"))),
            Err(_) => return Err(no_repository("")),
        }
        let commit = ask(&["--verify", "--quiet", &format!("{revision}^{{commit}}")]).map_err(|_| {
            usage(format!("{name} has no commit {revision}"), "Check the commit, and that the clone is up to date.")
        })?;
        let (objects, view) = (folder.join(ask(&["--git-path", "objects"])?), cache.temporary()?);
        let is_shallow = ask(&["--is-shallow-repository"])? == "true";
        let repository =
            Self { commit, is_shallow, view, cache: cache.root.clone(), variables: variables.clone(), _clone: clone };
        repository.borrow(&objects)?;
        if is_shallow {
            fs::copy(folder.join(ask(&["--git-path", "shallow"])?), repository.folder().join("shallow"))?;
        }
        let tags = [own.as_slice(), &["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"]].concat();
        fs::write(repository.folder().join("packed-refs"), git::git(&folder, &tags, QUESTION_LIMIT, variables)?)?;
        Ok(repository)
    }

    fn borrow(&self, objects: &Path) -> Result<()> {
        let mut init = self.command();
        init.args(["init", "--quiet", "--bare", "--template="]);
        init.args((self.commit.len() > 40).then_some("--object-format=sha256"));
        self.run(init)?;
        let folder = self.folder();
        fs::write(folder.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        // Files come out as they were committed, which is what diffs between commits apply to.
        fs::create_dir_all(folder.join("info"))?;
        Ok(fs::write(folder.join("info/attributes"), "* -text -eol -ident -filter -working-tree-encoding !diff\n")?)
    }

    fn folder(&self) -> PathBuf {
        self.view.folder.join(BARE)
    }

    pub fn command(&self) -> Command {
        let mut command = git::command(&self.view.folder, &self.variables);
        git::without_settings(&mut command).env("GIT_DIR", self.folder());
        command
    }

    pub fn run(&self, command: Command) -> Result<Vec<u8>> {
        git::printed(command, TRANSFER_LIMIT).or_else(|error| {
            cache::require_room(&self.cache)?;
            let hint = "Name the repository's URL, or a clone that was made without --filter or --depth.";
            Err(failure(format!("cannot read the repository:{error}"), hint))
        })
    }

    pub fn nearest_tag(&self, commit: &str) -> Option<String> {
        let mut command = self.command();
        command.args(git::NEAREST_TAG).arg(commit);
        Some(String::from_utf8_lossy(&self.run(command).ok()?).trim().to_owned())
    }

    /// The last day of a commit's year. Commits that share it can share an environment.
    pub fn end_of_year(&self, commit: &str) -> Option<String> {
        let mut command = self.command();
        command.args(["log", "-1", "--date=format:%Y-12-31", "--format=%cd", commit, "--"]);
        Some(String::from_utf8_lossy(&self.run(command).ok()?).trim().to_owned())
    }

    /// The files of a commit, without those of its submodules, in a temporary entry.
    pub fn check_out(&self, commit: &str, name: &str, cache: &Cache) -> Result<Fetched> {
        let entry = cache.temporary()?;
        let root = entry.folder.join("tree").join(name);
        fs::create_dir_all(&root)?;
        let mut command = self.command();
        command.current_dir(&root).env("GIT_WORK_TREE", &root).env("GIT_INDEX_FILE", entry.folder.join("index"));
        command.args(["read-tree", "--reset", "-u", "--", commit]);
        self.run(command)?;
        Ok(Fetched { root, tag: None, day: None, entry: Some(entry) })
    }
}
