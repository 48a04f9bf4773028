//! Applies a unified diff to a subject's tree, strictly and forward only.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::listing::{ListedFile, digest_file};
use super::{Subject, git, snapshot};
use crate::cache::Cache;
use crate::error::{FREE_SPACE, fatal, says_disk_is_full};
use crate::event::Notify;
use crate::variables::Variables;
use foretrace_exec::guard::{self, Output};

const MAX_REASON_CHARACTERS: usize = 200;

#[derive(Debug, Clone)]
pub struct Patched {
    pub subject: Subject,
    /// The paths that were added, changed or removed, in order.
    pub changed: Vec<String>,
}

impl Subject {
    /// The same environment with a patched tree, which goes with its last user; or why the patch does not apply.
    pub fn patched(&self, patch: &str, notify: Notify) -> Result<Result<Patched, String>> {
        if patch.trim().is_empty() {
            return Ok(Ok(Patched { subject: self.clone(), changed: Vec::new() }));
        }
        let variables = Variables::of_process();
        git::require(&variables)?;
        let entry = Cache::open(&self.tree.cache, notify)?.temporary()?;
        let root = entry.folder.join("tree").join(self.tree.root.file_name().unwrap_or_default());
        let file = entry.folder.join("patch");
        // Datasets and models often drop the last line end, without which git takes the patch to be cut short.
        let text = [patch.trim_start_matches('\u{feff}'), if patch.ends_with('\n') { "" } else { "\n" }].concat();
        fs::write(&file, text)
            .and_then(|()| link_all(&self.tree.root, &root))
            .with_context(|| format!("cannot copy a tree to {}", root.display()))?;
        let touched = match (Applying { root: &root, file: &file, variables: &variables }).run()? {
            Ok(touched) => touched,
            Err(reason) => return Ok(Err(reason)),
        };
        let mut changes = BTreeMap::new();
        for path in touched {
            let after = node(&root, &path)?;
            if after != node(&self.tree.root, &path)? {
                changes.insert(path, after);
            }
        }
        let mut subject = Self { tree: self.tree.changed(root, &changes), ..self.clone() };
        subject._in_use.push(entry);
        Ok(Ok(Patched { subject, changed: changes.keys().map(|path| path.to_string_lossy().into_owned()).collect() }))
    }
}

struct Applying<'a> {
    root: &'a Path,
    file: &'a Path,
    variables: &'a Variables,
}

impl Applying<'_> {
    /// The paths that the patch names.
    fn run(&self) -> Result<Result<BTreeSet<PathBuf>, String>> {
        let backward = self.apply(&["--reverse", "--check"])?;
        let forward = self.apply(&["--apply"])?;
        let is_moved = |output: &Output| output.stderr.lines().any(|line| line.starts_with("Hunk #"));
        // Where code repeats itself, an applied patch may fit again further on.
        let fits_elsewhere = is_moved(&forward) && !is_moved(&backward);
        if backward.status.success() && (!forward.status.success() || fits_elsewhere) {
            return Ok(Err("it is already applied".into()));
        }
        if !forward.status.success() {
            return Ok(Err(reason(&forward.stderr)));
        }
        // Of a renamed file, each direction names only where it ends up.
        let listed = [forward.stdout, self.apply(&["--reverse"])?.stdout].concat();
        let paths = listed.split(|byte| *byte == 0).filter_map(|line| line.splitn(3, |byte| *byte == b'\t').nth(2));
        Ok(Ok(paths.map(|path| PathBuf::from(OsStr::from_bytes(path))).collect()))
    }

    /// Git writes a changed file anew, so the tree that shares its other links stays as it is.
    fn apply(&self, options: &[&str]) -> Result<Output> {
        let mut command = git::command(self.root, self.variables);
        git::without_settings(&mut command).env("GIT_DIR", "/dev/null");
        command.args(["apply", "--verbose", "--whitespace=nowarn", "--numstat", "-z"]).args(options).arg(self.file);
        let output = guard::output(command, git::QUESTION_LIMIT).context("cannot run git apply")?;
        if !output.status.success() && output.stderr.lines().next_back().is_some_and(says_disk_is_full) {
            return Err(fatal("the disk filled up while applying a patch", FREE_SPACE));
        }
        anyhow::ensure!(output.status.code().is_some(), "git apply was stopped: {}", output.status);
        Ok(output)
    }
}

fn reason(complaint: &str) -> String {
    let errors = complaint.lines().filter_map(|line| line.strip_prefix("error: ").or(line.strip_prefix("fatal: ")));
    let first = errors.into_iter().find(|line| !line.starts_with("while searching for")).unwrap_or("git refuses it");
    let reason = match first.strip_prefix("patch failed: ") {
        Some(place) => format!("the hunk at {place} does not match"),
        None if first.starts_with("No valid patches") || first == "unrecognized input" => {
            "it is no unified diff".into()
        }
        None => first.to_owned(),
    };
    reason.chars().take(MAX_REASON_CHARACTERS).collect()
}

/// Fills `to` with hard links to the files under `from`, or with copies on a file system that has none.
fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for child in fs::read_dir(from)? {
        let child = child?;
        let (kind, from, to) = (child.file_type()?, child.path(), to.join(child.file_name()));
        if kind.is_dir() {
            link_all(&from, &to)?;
        } else if kind.is_symlink() {
            symlink(fs::read_link(from)?, to)?;
        } else if fs::hard_link(&from, &to).is_err() {
            snapshot::copy_file(&from, &to, child.metadata()?.mode() & 0o777)?;
        }
    }
    Ok(())
}

/// The file or link at a path, with no more of its mode than git keeps.
fn node(root: &Path, path: &Path) -> io::Result<Option<ListedFile>> {
    let full = root.join(path);
    let behind_link = path.ancestors().skip(1).any(|above| root.join(above).is_symlink());
    Ok(match full.symlink_metadata().ok().filter(|_| !behind_link) {
        Some(file) if file.is_symlink() => Some(ListedFile::Link { target: fs::read_link(full)? }),
        Some(file) if file.is_file() => Some(ListedFile::File {
            mode: if file.mode() & 0o100 == 0 { 0o644 } else { 0o755 },
            digest: digest_file(&full)?,
        }),
        _ => None,
    })
}
