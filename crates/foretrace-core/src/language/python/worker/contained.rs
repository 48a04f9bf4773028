//! Starts a worker in a container of the subject's image.
//!
//! The tree stays where the image has it, so an editable install, built extensions and git's files all work as they
//! did there. Only the paths in which the subject differs from the image are sent.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tar::{Builder, EntryType, Header};

use super::Driver;
use super::greeting::{BYTECODE, Layout};
use crate::error::failure;
use crate::language::python::environment::additions::{Additions, PACKAGES};
use crate::source::{Image, Subject};
use crate::worker::process::{Process, is_in_tree};
use crate::worker::{Host, World, folder, protocol};
use foretrace_exec::docker::{Container, ContainerSpec};
use foretrace_python_runtime as embedded;

const OWN: &str = "/sandbox";
const WITHOUT_IMAGE: &str = "--environments FILE runs the instance without its image.";

struct Contained {
    container: Container,
    root: PathBuf,
}

pub fn start(driver: &Driver, host: &Host, image: &Image, world: World) -> Result<Box<dyn Process>> {
    let layout = Layout {
        own: OWN.into(),
        root: image.root.clone(),
        temporary: "/tmp".into(),
        shared_memory: "/dev/shm".into(),
        world,
    };
    let [python, root] = [&driver.environment.python, &image.root].map(|path| path.to_string_lossy());
    let start = format!("{OWN}/{}/{}", folder::DRIVER, embedded::START);
    let plan = ContainerSpec {
        image: &image.id,
        command: &[&python, "-I", "-S", "-c", include_str!("enter.py"), OWN, &root, &start],
        writable: &[&layout.own, &layout.root, &layout.temporary],
    };
    let contained = Contained { container: Container::create(&image.engine, &plan)?, root: image.root.clone() };

    let tree = &host.subject.tree;
    let changed = image.differences(tree);
    let (present, gone): (Vec<&Path>, Vec<&Path>) = changed.iter().partition(|path| is_in_tree(&tree.root, path));
    // Git removes a folder with its last file. Left behind, it would still import as a namespace package.
    let gone = gone.iter().filter_map(|path| path.ancestors().take_while(|up| !tree.root.join(up).exists()).last());
    let inherited = image.variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
    let mut variables = driver.variables(host, &layout, inherited);
    // Many images set this to stay small. Every run would then compile the project.
    variables.remove(OsStr::new("PYTHONDONTWRITEBYTECODE"));
    if let Some(Additions { files, .. }) = &image.additions {
        contained.send(&files.root, files.nodes.keys().map(PathBuf::as_path), &layout.own)?;
        let others = variables.remove(OsStr::new("PYTHONPATH"));
        let folders = [layout.own.join(PACKAGES)].into_iter().chain(others.iter().flat_map(std::env::split_paths));
        variables.insert("PYTHONPATH".into(), std::env::join_paths(folders)?);
    }
    let variables = variables.iter().map(|(name, value)| OsString::from_iter([name, OsStr::new("="), value]));
    // In a file, where `docker inspect` does not show the values of `--env`.
    let lists = [("variables", list(variables)), ("changed", list(&present)), ("gone", list(gone))];
    contained.container.upload(&layout.own, own_files(&lists, world)?)?;
    contained.restore(host.subject, &present)?;
    contained.container.start()?;
    let mut process: Box<dyn Process> = Box::new(contained);
    driver.greet(&mut *process, host, &layout, WITHOUT_IMAGE)?;
    Ok(process)
}

impl Contained {
    /// Copies paths under `root` to the same paths under the container's `folder`.
    fn send<'p>(&self, root: &Path, paths: impl Iterator<Item = &'p Path>, folder: &Path) -> Result<()> {
        let mut archive = Builder::new(Vec::new());
        for path in paths {
            append(&mut archive, root, path).with_context(|| format!("cannot read {}", path.display()))?;
        }
        self.container.upload(folder, archive.into_inner()?)
    }
}

impl Process for Contained {
    fn exchange_frames(&mut self, frame: &[u8], limit: Option<Duration>) -> io::Result<Vec<u8>> {
        let stream = &mut self.container.stream;
        stream.patience = limit;
        // If the worker has gone, reading is what brings its last words.
        let _ = stream.write_all(frame);
        protocol::receive(stream)
    }

    fn restore(&self, subject: &Subject, paths: &[&Path]) -> Result<()> {
        if paths.is_empty() { Ok(()) } else { self.send(&subject.tree.root, paths.iter().copied(), &self.root) }
    }

    fn stderr(&mut self, failed: &io::Error) -> Result<Vec<u8>> {
        self.container.engine.check()?;
        let stderr = std::mem::take(&mut self.container.stream.stderr);
        let has_traceback = stderr.windows(9).any(|word| word == b"Traceback");
        // No test can end the container's first process without a word, so this must not become a test's outcome.
        if !has_traceback && !matches!(failed.kind(), io::ErrorKind::TimedOut | io::ErrorKind::Other) {
            let said = String::from_utf8_lossy(&stderr);
            let said = said.trim().lines().next_back().map(|line| format!(": {line}")).unwrap_or_default();
            return Err(failure(format!("a worker's container was stopped{said}"), "Repeat the command."));
        }
        Ok(stderr)
    }
}

/// Each ends in a zero byte.
fn list(items: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    items.into_iter().flat_map(|item| [item.as_ref().as_bytes(), b"\0"].concat()).collect()
}

/// An archive of the worker's own folder.
fn own_files(lists: &[(&str, Vec<u8>)], world: World) -> io::Result<Vec<u8>> {
    let mut archive = Builder::new(Vec::new());
    let moved = [folder::HOME, folder::TEMPORARY].map(|usual| world.folder(usual));
    let folders = moved.iter().flat_map(|folder| folder.ancestors()).filter(|folder| !folder.as_os_str().is_empty());
    for name in BTreeSet::from_iter(folders.chain([folder::EXCHANGE, BYTECODE].map(Path::new))) {
        archive.append_data(&mut header(EntryType::Directory, 0o755, 0), name, io::empty())?;
    }
    let driver = embedded::FILES.iter().map(|(name, content)| (Path::new(folder::DRIVER).join(name), *content));
    for (path, content) in driver.chain(lists.iter().map(|(name, content)| (name.into(), content.as_slice()))) {
        archive.append_data(&mut header(EntryType::Regular, 0o644, content.len()), path, content)?;
    }
    archive.into_inner()
}

/// Adds a file, a link, or a folder without what it holds.
fn append(archive: &mut Builder<Vec<u8>>, root: &Path, path: &Path) -> io::Result<()> {
    let full = root.join(path);
    let metadata = full.symlink_metadata()?;
    let mode = metadata.mode() & 0o777;
    if metadata.is_symlink() {
        archive.append_link(&mut header(EntryType::Symlink, mode, 0), path, fs::read_link(full)?)
    } else if metadata.is_dir() {
        archive.append_data(&mut header(EntryType::Directory, mode, 0), path, io::empty())
    } else {
        let content = fs::read(full)?;
        let mut header = header(EntryType::Regular, mode, content.len());
        header.set_mtime(metadata.mtime().max(0).cast_unsigned());
        archive.append_data(&mut header, path, content.as_slice())
    }
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header
}
