//! Sorts the places that an interpreter imports from into the project, its other copies, and everything else.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::interpreter::Interpreter;
use super::manifest::{self, canonical_name};
use crate::error::usage;
use crate::source::listing::{ListedFile, Listing};

/// The tree's folder of links for packages that are imported under another name than their folder's.
const RENAMED: &str = ".foretrace-packages";
/// Names that unrelated projects share, and that therefore do not mark a copy of this one.
const COMMON_NAMES: &[&str] =
    &["test", "tests", "testing", "docs", "examples", "scripts", "tools", "benchmarks", "setup", "conftest", "noxfile"];

#[derive(Debug, Default)]
pub struct Imports {
    pub roots: Vec<String>,
    /// Links to add to the tree.
    pub links: BTreeMap<PathBuf, ListedFile>,
    pub originals: Vec<PathBuf>,
    /// What editable installs and `.pth` files of other projects point to.
    pub dependencies: Vec<PathBuf>,
}

impl Imports {
    /// `generated` lists what a build added to its own copy of the project.
    pub fn of(interpreter: &Interpreter, project: &Listing, generated: &Listing) -> Result<Self> {
        let copies = Copies::find(interpreter, project, &[&project.root, &generated.root]);
        if let Some(path) = interpreter.pinned_paths.iter().find(|path| copies.within(path).is_some()) {
            return Err(usage(
                format!("the project's editable install always imports from {}, never from a copy", path.display()),
                "Leave --python out, so that foretrace builds an environment of its own.",
            ));
        }
        let originals = copies.0.iter().map(|(folder, _)| folder.clone()).collect();
        let mut imports = Self { roots: vec![String::new()], originals, ..Self::default() };
        if project.has_folder("src") && !is_package_that_shadows(interpreter, project, "src") {
            imports.add_root(Path::new("src"));
        }
        let mapped = interpreter.mapped_modules.iter().map(|(module, path)| (Some(module), module_path(path)));
        for (module, path) in added_paths(interpreter).map(|path| (None, path.clone())).chain(mapped) {
            let in_tree = |inside: &Path| project.has_folder(inside) || project.has(inside) || generated.has(inside);
            // What an installer cloned into an environment in the project's folder is another project.
            let in_environment = interpreter.prefixes.iter().any(|prefix| path.starts_with(prefix.join("src")));
            match (copies.within(&path), module) {
                (Some(inside), None) if in_tree(&inside) => imports.add_root(&inside),
                (Some(inside), Some(module)) if in_tree(&inside) => imports.add_module(module, &inside),
                (Some(_), _) if !in_environment => {}
                _ => imports.dependencies.push(path),
            }
        }
        imports.originals.dedup();
        Ok(imports)
    }

    fn add_root(&mut self, folder: &Path) {
        let folder = folder.to_string_lossy().into_owned();
        if !self.roots.contains(&folder) {
            self.roots.push(folder);
        }
    }

    fn add_module(&mut self, module: &str, place: &Path) {
        if !module.split('.').all(is_identifier) {
            return;
        }
        let mut expected: PathBuf = module.split('.').collect();
        if place.extension().is_some_and(|extension| extension == "py" || extension == "so") {
            let name = place.file_name().unwrap_or_default().to_string_lossy();
            expected.set_extension(name.split_once('.').map_or("", |(_, suffix)| suffix));
        }
        let depth = expected.components().count();
        if let Some(root) = place.ancestors().nth(depth).filter(|_| place.ends_with(&expected)) {
            return self.add_root(root);
        }
        let link = Path::new(RENAMED).join(expected);
        for folder in link.ancestors().skip(1).take(depth) {
            self.links.entry(folder.to_owned()).or_insert(ListedFile::Folder { mode: 0o755 });
        }
        self.links.insert(link, ListedFile::Link { target: Path::new(&"../".repeat(depth)).join(place) });
        self.add_root(Path::new(RENAMED));
    }
}

/// Folders that hold a copy of the project, each with the folder of the project that it stands for.
struct Copies(Vec<(PathBuf, PathBuf)>);

impl Copies {
    fn find(interpreter: &Interpreter, project: &Listing, known: &[&Path]) -> Self {
        let mut copies = Self(known.iter().map(|folder| (real(folder), PathBuf::new())).collect());
        let editable: Vec<_> = interpreter.packages.iter().filter_map(|p| Some((p, p.editable.as_ref()?))).collect();
        let names = if editable.is_empty() { BTreeMap::new() } else { manifest::package_folders(project) };
        for (package, folder) in editable {
            if let Some(inside) = names.get(&canonical_name(&package.name)) {
                copies.add(folder, inside, project);
            }
        }
        // A name that only `setup.py` computes, or a bare `.pth` file: the modules themselves give the copy away.
        for folder in ["", "src"].map(Path::new) {
            for module in top_modules(project, folder) {
                for path in added_paths(interpreter).filter(|path| is_module(&path.join(module))) {
                    copies.add(path, folder, project);
                }
                for (_, path) in
                    interpreter.mapped_modules.iter().filter(|(name, _)| module.with_extension("") == *name)
                {
                    copies.add(&module_path(path), &folder.join(module), project);
                }
            }
        }
        copies
    }

    fn add(&mut self, folder: &Path, inside: &Path, project: &Listing) {
        let folder = real(folder);
        if self.within(&folder).is_none() && !project.root.starts_with(&folder) && folder.exists() {
            self.0.push((folder, inside.to_owned()));
        }
    }

    /// The path from the project's root that `path` stands for.
    fn within(&self, path: &Path) -> Option<PathBuf> {
        let path = real(path);
        let places = self.0.iter().filter_map(|(copy, inside)| Some((path.strip_prefix(copy).ok()?, inside)));
        places
            .min_by_key(|(rest, _)| rest.components().count())
            .map(|(rest, inside)| inside.iter().chain(rest).collect())
    }
}

/// The entries of `sys.path` that `.pth` files added: those after the standard library that are no site folder.
fn added_paths(interpreter: &Interpreter) -> impl Iterator<Item = &PathBuf> {
    let is_library = |path: &Path| {
        let under = |prefix: &PathBuf| ["lib", "lib64"].iter().any(|lib| path.starts_with(prefix.join(lib)));
        interpreter.prefixes.iter().any(under) || interpreter.sites.iter().any(|site| path.starts_with(site))
    };
    interpreter.path.iter().filter(move |path| !is_library(path))
}

/// The packages and modules directly in a folder of the project, by file name.
fn top_modules<'a>(project: &'a Listing, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
    let names = project.nodes.keys().filter_map(move |path| {
        let module = if path.ends_with("__init__.py") { path.parent()? } else { path };
        let name = module
            .file_name()
            .filter(|_| module.parent() == Some(folder) && path.extension() == Some("py".as_ref()))?;
        Some(Path::new(name))
    });
    names.filter(|name| !COMMON_NAMES.iter().any(|common| name.with_extension("") == Path::new(common)))
}

/// With such a folder on the path, its `types.py` or `logging/` would be imported in place of the standard one.
fn is_package_that_shadows(interpreter: &Interpreter, project: &Listing, folder: &str) -> bool {
    let stems = |name: &Path| [name.with_extension(""), name.with_extension("py")];
    let standard: BTreeSet<_> = interpreter.path.iter().filter(|path| path.join("os.py").is_file()).collect();
    project.has(Path::new(folder).join("__init__.py"))
        && top_modules(project, Path::new(folder))
            .flat_map(stems)
            .any(|name| standard.iter().any(|library| is_module(&library.join(&name))))
}

fn is_module(path: &Path) -> bool {
    path.is_file() || path.join("__init__.py").is_file()
}

/// Hooks name a package by its folder or its `__init__.py`, and a module with or without its suffix.
fn module_path(path: &Path) -> PathBuf {
    match path.parent() {
        Some(package) if path.ends_with("__init__.py") => package.to_owned(),
        _ if !path.exists() && path.with_extension("py").exists() => path.with_extension("py"),
        _ => path.to_owned(),
    }
}

pub fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
