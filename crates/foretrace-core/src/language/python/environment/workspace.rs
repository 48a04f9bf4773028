//! Repositories of several packages: which they are, and which of them one member needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use super::manifest::{Manifest, canonical_name};
use super::requirements::{RequirementLine, RequirementPurpose, RequirementsReader};
use crate::digest::Digest;
use crate::source::listing::{ListedFile, Listing};
use crate::text::{captured, pattern};

/// More packages than this seldom fit into one environment, and would take long to try.
const MOST_FOUND: usize = 40;

/// The outermost projects in the folders of a repository that is no project itself.
pub fn found_members(project: &Listing, root: &Manifest) -> Vec<PathBuf> {
    if root.is_package() || !RequirementsReader::new(project, root).declared(RequirementPurpose::Running).is_empty() {
        return Vec::new();
    }
    let marks = pattern!(r"^((?:[^/]+/){1,3})(?:pyproject\.toml|setup\.py|requirements\.txt|Pipfile)$");
    let is_aside = pattern!(
        r"(?i)(^|/)(\.|_|docs?/|examples?/|samples?/|demos?/|test\w*/|bench\w*/|vendor\w*/|third.party/|scripts/|templates?/)|\{"
    );
    let marked =
        project.files().flat_map(|(path, _)| captured(marks, path)).filter(|folder| !is_aside.is_match(folder));
    let folders = BTreeSet::from_iter(marked.map(|folder| Path::new(folder.trim_end_matches('/'))));
    let is_outermost = |folder: &Path| !folder.ancestors().skip(1).any(|above| folders.contains(above));
    let found = Vec::from_iter(folders.iter().filter(|folder| is_outermost(folder)).map(|folder| folder.to_path_buf()));
    if found.len() > MOST_FOUND { Vec::new() } else { found }
}

/// The folder above a project that it cannot be installed without: its workspace's root, or the one in its repository
/// that also holds the packages which it needs by path.
pub fn enclosing(folder: &Path) -> Option<PathBuf> {
    let read = |folder: &Path| {
        let file = ("pyproject.toml".into(), ListedFile::File { mode: 0, digest: Digest::of("") });
        Manifest::read(&Listing { root: folder.to_owned(), nodes: BTreeMap::from([file]) }, Path::new("")).ok()
    };
    let own =
        read(folder).filter(|own| folder.join("pyproject.toml").is_file() && !own.has(&["tool", "uv", "workspace"]))?;
    let top = folder.ancestors().find(|above| above.join(".git").exists());
    let above = || folder.ancestors().skip(1).take_while(|above| top.is_none_or(|top| above.starts_with(top)));
    let workspace = above().find(|root| {
        let inside = folder.strip_prefix(root).unwrap_or(folder);
        read(root).is_some_and(|manifest| manifest.has_member(inside))
    });
    let steps = |path: &PathBuf| path.components().take_while(|part| *part == Component::ParentDir).count();
    let height = own.path_dependencies().values().map(steps).max().filter(|_| top.is_some());
    workspace.or_else(|| above().nth(height?.checked_sub(1)?)).map(Path::to_owned)
}

/// The root's manifest, then the member's, and those of the packages that it names, directly or through others.
pub fn needed_by(project: &Listing, member: &Path) -> Result<Vec<Manifest>> {
    let mut others = Manifest::with_these(project, vec![member.to_owned()])?;
    let mut needed = Vec::from_iter(others.extract_if(.., |manifest| manifest.folder == member));
    let mut next = 0;
    while let Some(manifest) = needed.get(next) {
        // An installer looks up every extra and group, whether or not it is wanted.
        let mut text = format!("{} {}", manifest.pyproject, manifest.setup_py.as_deref().unwrap_or_default());
        let mut folders = Vec::from_iter(manifest.path_dependencies().into_values());
        for purpose in [RequirementPurpose::Running, RequirementPurpose::Testing] {
            for line in RequirementsReader::new(project, manifest).declared(purpose) {
                match line {
                    RequirementLine::Local(folder, _) => folders.push(folder),
                    RequirementLine::Requirement(line) => text.extend([" '", &line]),
                    _ => {}
                }
            }
        }
        let names =
            BTreeSet::from_iter(captured(pattern!(r#"["']([\w.-]+)(?:["'\[<>=~!; ]|$)"#), &text).map(canonical_name));
        let is_named = |other: &mut Manifest| {
            folders.contains(&other.folder)
                || other.is_package() && other.name().is_some_and(|name| names.contains(&name))
        };
        let named = Vec::from_iter(others.extract_if(.., is_named));
        needed.extend(named);
        next += 1;
    }
    let frame = others.into_iter().find(Manifest::is_root).map(Manifest::into_frame);
    needed.extend(frame);
    needed.sort_by_key(|manifest| !manifest.is_root());
    Ok(needed)
}

/// Leaves in a workspace's listing only what a member needs: the root's own files, and the packages that it names.
pub fn narrow(project: &mut Listing, member: &Path) -> Result<()> {
    let needed = needed_by(project, member)?;
    if needed.first().is_some_and(|root| root.is_frame) {
        let folders = Vec::from_iter(needed.iter().skip(1).map(|manifest| &manifest.folder));
        project.nodes.retain(|path, node| {
            let is_roots = path.components().count() == 1 && !matches!(node, ListedFile::Folder { .. });
            let is_code = path.extension().is_some_and(|it| it == "py") && !path.ends_with("conftest.py");
            (is_roots && !is_code) || folders.iter().any(|folder| path.starts_with(folder) || folder.starts_with(path))
        });
    }
    Ok(())
}
