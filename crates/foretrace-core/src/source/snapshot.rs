//! Copies listed files into the cache.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};

use super::listing::{KnownDigests, ListedFile, Listing, digest_file};
use crate::cache::{Cache, CacheEntry};
use crate::digest::{Digest, Key};
use crate::error::failure;
use crate::event::Event;

const KIND: &str = "trees";
const KNOWN_DIGESTS: &str = "digests.json";
/// 2 January 1980. Some releases date their files to 1970, and a wheel cannot hold a file from before 1980.
const EARLIEST_WRITE: Duration = Duration::from_secs(315_619_200);

/// Lists a project, reading only the files that changed since the last command on this source.
pub fn list(root: &Path, source: &str, cache: &Cache) -> Result<Listing> {
    let family = cache.family(KIND, source)?;
    let file = family.folder.join(KNOWN_DIGESTS);
    // A file that a killed command cut short does not parse, and then everything is read again.
    let before = fs::read(&file).unwrap_or_default();
    let mut known: KnownDigests = serde_json::from_slice(&before).unwrap_or_default();
    let listing = Listing::of(root, &mut known, cache)?;
    let after = serde_json::to_vec(&known)?;
    if after != before {
        fs::write(&file, after).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(listing)
}

/// A tree in the cache that holds these layers, each laid over those before it, and the path of its root.
pub fn take(layers: &[&Listing], source: &str, name: &str, cache: &Cache) -> Result<(CacheEntry, PathBuf)> {
    let nodes = merge(layers);
    let modes = nodes.iter().filter_map(|(path, (node, _))| match node {
        ListedFile::Folder { mode } | ListedFile::File { mode, .. } => Some((path.to_string_lossy(), mode)),
        ListedFile::Link { .. } => None,
    });
    let contents = Vec::from_iter(layers.iter().map(|layer| digest(&layer.nodes)));
    let key = Key::new("copy", 1).field("contents", contents).field("modes", Vec::from_iter(modes)).digest();
    // Under its own name, since tests look for it, and one level down, so that the name cannot be the marker's.
    let inside = Path::new("tree").join(name);
    let entry = cache.family(KIND, source)?.find_or_make(&key, |folder| {
        (cache.notify)(Event::Step("Copying the project".into()));
        copy(layers, &folder.join(&inside))
    })?;
    let root = entry.folder.join(inside);
    Ok((entry, root))
}

/// Leaves out empty folders and all of a mode but the right to execute, which differ between checkouts of a commit.
pub fn digest<'a>(nodes: impl IntoIterator<Item = (&'a PathBuf, &'a ListedFile)>) -> Digest {
    let parts = nodes.into_iter().filter_map(|(path, node)| {
        let content = match node {
            ListedFile::Folder { .. } => return None,
            ListedFile::File { mode, digest } => format!("file {} {digest}", mode & 0o100).into_bytes(),
            ListedFile::Link { target } => [b"link ", target.as_os_str().as_encoded_bytes()].concat(),
        };
        Some([path.as_os_str().as_encoded_bytes().to_vec(), content])
    });
    Digest::of_parts(parts.flatten())
}

pub fn copy(layers: &[&Listing], destination: &Path) -> Result<()> {
    fs::create_dir_all(destination)?;
    let nodes = merge(layers);
    for (&path, &(node, root)) in &nodes {
        // What an upper layer turned into a link has no children: writing them would follow the link.
        if path.ancestors().skip(1).any(|above| matches!(nodes.get(above), Some((ListedFile::Link { .. }, _)))) {
            continue;
        }
        let (from, to) = (root.join(path), destination.join(path));
        let copied = match node {
            ListedFile::Folder { mode } => {
                fs::create_dir(&to).and_then(|()| fs::set_permissions(&to, Permissions::from_mode(mode | 0o700)))
            }
            ListedFile::Link { target } => symlink(retarget(root, path, target), &to),
            ListedFile::File { mode, .. } => copy_file(&from, &to, *mode),
        };
        copied.map_err(|error| {
            failure(
                format!("cannot copy {} into the cache: {error}", from.display()),
                "Check that the cache's disk has room and that nothing is changing the project, then try again.",
            )
        })?;
        if let ListedFile::File { digest, .. } = node
            && digest_file(&to)? != *digest
        {
            return Err(failure(
                format!("{} changed while it was being copied", from.display()),
                "Stop whatever writes to it, or move it out of the project, and repeat the command.",
            ));
        }
    }
    Ok(())
}

fn merge<'a>(layers: &[&'a Listing]) -> BTreeMap<&'a Path, (&'a ListedFile, &'a Path)> {
    let nodes = layers.iter().flat_map(|layer| layer.nodes.iter().map(|(path, node)| (&**path, (node, &*layer.root))));
    nodes.collect()
}

/// Keeps the time of the last write too, which build tools compare.
pub fn copy_file(from: &Path, to: &Path, mode: u32) -> std::io::Result<()> {
    let (mut from, mut to) = (File::open(from)?, File::create_new(to)?);
    std::io::copy(&mut from, &mut to)?;
    to.set_modified(from.metadata()?.modified()?.max(UNIX_EPOCH + EARLIEST_WRITE))?;
    to.set_permissions(Permissions::from_mode(mode | 0o400))
}

/// Makes a link mean in a copy what it meant in `root`: relative if it stays inside, absolute if it leaves.
fn retarget(root: &Path, link: &Path, target: &Path) -> PathBuf {
    let folder = link.parent().unwrap_or(link);
    if target.is_relative() && !normalise(&folder.join(target)).starts_with("..") {
        return target.to_owned();
    }
    let full = root.join(folder).join(target);
    let full = full.canonicalize().ok().filter(|real| real.starts_with(root)).unwrap_or_else(|| normalise(&full));
    match full.strip_prefix(root) {
        Ok(inside) => folder.components().map(|_| Path::new("..")).chain([Path::new("."), inside]).collect(),
        Err(_) => full,
    }
}

/// Resolves `.` and `..` without looking at the disk.
pub fn normalise(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() || result.has_root() => drop(result.pop()),
            _ => result.push(part),
        }
    }
    result
}
