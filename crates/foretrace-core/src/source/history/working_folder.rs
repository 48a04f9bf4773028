//! What the user's own builds left in their clone, without which its commits may not import under `--python`.

use std::path::Path;

use anyhow::Result;

use crate::cache::Cache;
use crate::source::listing::{ListedFile, Listing};
use crate::source::{git, snapshot};
use crate::text::pattern;
use crate::variables::Variables;

/// The version files, extensions and package metadata that git ignores in `folder`.
pub fn generated(folder: &Path, cache: &Cache, variables: &Variables) -> Result<Listing> {
    let mut listing = Listing { root: folder.to_owned(), nodes: Default::default() };
    // A bare repository has no working files.
    if let Some(visible) = git::visible_files(folder, variables).filter(|_| folder.join(".git").exists()) {
        let is_built = pattern!(r"(?i)(^|/)(\w*version\w*\.py|[^/]+\.so|[^/]+\.egg-info/[^/]+)$");
        listing = snapshot::list(folder, &folder.display().to_string(), cache)?;
        listing.nodes.retain(|path, node| {
            matches!(node, ListedFile::File { .. })
                && path.to_str().is_some_and(|path| is_built.is_match(path) && !visible.contains(path))
        });
    }
    Ok(listing)
}

/// Those of them that a commit has a folder for, and lacks.
pub fn lacking(generated: &Listing, commit: &Listing) -> Listing {
    let mut lacking = Listing { root: generated.root.clone(), nodes: Default::default() };
    for (path, node) in generated.nodes.iter().filter(|(path, _)| !commit.has(path)) {
        let folder = path.parent().unwrap_or(path);
        let is_metadata = folder.extension().is_some_and(|extension| extension == "egg-info") && !commit.has(folder);
        if is_metadata && folder.parent().is_some_and(|above| commit.has_folder(above)) {
            lacking.nodes.insert(folder.to_owned(), ListedFile::Folder { mode: 0o755 });
        } else if !commit.has_folder(folder) {
            continue;
        }
        lacking.nodes.insert(path.clone(), node.clone());
    }
    lacking
}
