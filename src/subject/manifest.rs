//! Reads the files in which a project describes itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::listing::Listing;

/// The name under which indexes and installers compare packages (PEP 503).
pub fn canonical_name(name: &str) -> String {
    name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-").to_lowercase()
}

/// The folder of each package in the project whose name can be read without running code.
pub fn package_folders(project: &Listing) -> BTreeMap<String, PathBuf> {
    let manifests = project.nodes.keys().filter(|path| path.ends_with("pyproject.toml"));
    let named = manifests.filter_map(|path| {
        let table: toml::Table = project.text(path)?.parse().ok()?;
        let name = table.get("project")?.get("name")?.as_str()?;
        Some((canonical_name(name), path.parent().map(Path::to_owned)?))
    });
    named.collect()
}
