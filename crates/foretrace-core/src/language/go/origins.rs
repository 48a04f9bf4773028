//! Finds the types, constants and variables that the code which ran refers to, and those that they refer to in turn.
//!
//! Names are matched without their scopes, so a local variable may bring in a declaration that has its name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::folder_of;
use super::syntax::references::{Mention, References};
use crate::language::origins::{Methods, Origins, Shown};
use crate::record::{Place, SourceFile};

/// A file that is compiled into the test, with the path by which its package is imported.
struct BuiltFile<'a> {
    path: &'a str,
    import_path: &'a str,
    references: &'a References,
}

pub fn add(found: &mut Origins, side: &Shown, places: &[&Place]) -> Result<()> {
    let mut sources = Vec::<(Arc<SourceFile>, &str)>::new();
    for (path, import_path) in &side.lines.inputs.built {
        sources.extend(side.lab.sources.find(path, side.edits)?.map(|file| (file, import_path.as_str())));
    }
    let files = Vec::from_iter(sources.iter().filter_map(|(file, import_path)| {
        Some(BuiltFile { path: &file.path, import_path, references: file.derived(References::of)? })
    }));
    // By an import path and a name, the places of a file and of its declaration.
    let mut defined = BTreeMap::<(&str, &str), Vec<(usize, usize)>>::new();
    let mut packages = BTreeMap::new();
    for (at, file) in files.iter().enumerate() {
        if !super::is_test_file(file.path) {
            packages.insert(file.import_path, file.references.package.as_str());
        }
        for (index, declaration) in file.references.declarations.iter().enumerate() {
            for name in &declaration.values {
                defined.entry((file.import_path, name)).or_default().push((at, index));
            }
        }
    }
    let holder = |place: &&Place| {
        let at = files.iter().position(|file| file.path == place.path)?;
        Some((at, files[at].references.declarations.iter().position(|it| it.holds(place.line))?))
    };
    let mut seen = BTreeSet::from_iter(places.iter().filter_map(holder));
    // A variable's initialiser has no counter, and may be there only for the call that it makes.
    let early = side.lines.ran_in_fixtures.iter().filter(|place| places.contains(place));
    let early = BTreeSet::from_iter(early.filter_map(|place| place.method.rsplit('.').next()));
    for (at, file) in files.iter().enumerate() {
        let variables = file.references.declarations.iter().enumerate().filter(|(_, it)| it.name.starts_with("var "));
        let calling =
            variables.filter(|(_, it)| it.mentions.iter().any(|mention| early.contains(mention.name.as_str())));
        seen.extend(calling.map(|(index, _)| (at, index)));
    }
    let hidden = hidden_values(side, &files);
    let mut waiting = Vec::from_iter(seen.iter().copied());
    while let Some((at, index)) = waiting.pop() {
        let BuiltFile { path, import_path, references } = &files[at];
        let declaration = &references.declarations[index];
        found.read.entry((*path).to_owned()).or_default().insert(declaration.name.clone());
        found.packages.extend(references.imports.iter().map(|import| import.path.clone()));
        found.embedded.extend(declaration.embeds.iter().flat_map(|pattern| embedded(side, folder_of(path), pattern)));
        for Mention { qualifier, name } in &declaration.mentions {
            let imported = references.imports.iter().filter(|import| {
                let local = import.name.as_deref().or(packages.get(import.path.as_str()).copied());
                local == Some(qualifier.as_deref().unwrap_or("."))
            });
            let owners = imported.map(|import| import.path.as_str()).chain(qualifier.is_none().then_some(*import_path));
            for owner in owners {
                match defined.get(&(owner, name.as_str())) {
                    Some(declarations) => waiting.extend(declarations.iter().filter(|place| seen.insert(**place))),
                    // Such a file counts as data that the prompt cannot show.
                    None => found.embedded.extend(hidden.get(&(owner, name.clone())).cloned()),
                }
            }
        }
    }
    Ok(())
}

/// By an import path and a name, the file that defines it, where that lies beside the built files and may not be shown.
fn hidden_values<'a>(side: &Shown, files: &[BuiltFile<'a>]) -> BTreeMap<(&'a str, String), String> {
    let (tree, mut values) = (&side.lab.host.subject.tree, BTreeMap::new());
    let packages = BTreeMap::from_iter(files.iter().map(|file| (folder_of(file.path), file.import_path)));
    for (path, _) in tree.listing().files().filter(|(path, _)| path.ends_with(".go") && !side.lab.sources.has(path)) {
        let Some(import_path) = packages.get(folder_of(path)) else { continue };
        let References { declarations, .. } =
            References::of(&std::fs::read_to_string(tree.root.join(path)).unwrap_or_default());
        let names = declarations.into_iter().flat_map(|declaration| declaration.values).filter(|name| name != "_");
        values.extend(names.map(|name| ((*import_path, name), path.to_owned())));
    }
    values
}

/// Whether the outermost of these lines is in a function that ran, or in a variable that the shown code refers to.
pub fn is_read_for(side: &Shown, code: &Methods, stack: &[(String, u32)]) -> Result<bool> {
    let Some((path, line)) = stack.last() else { return Ok(false) };
    let file = side.lab.sources.file(path, side.edits)?;
    let holder = file.derived(References::of).and_then(|it| it.declarations.iter().find(|it| it.holds(*line)));
    Ok(holder.is_some_and(|holder| code.get(path).is_some_and(|names| names.contains(&holder.name))))
}

/// The files that a pattern of `//go:embed` names, by themselves or by their folder.
fn embedded(side: &Shown, folder: &str, pattern: &str) -> Vec<String> {
    let takes_all = pattern.starts_with("all:");
    let pattern = format!("{}/{}", globset::escape(folder), pattern.trim_start_matches("all:"));
    let glob = globset::GlobBuilder::new(pattern.trim_start_matches('/')).literal_separator(true).build();
    let Ok(matcher) = glob.map(|glob| glob.compile_matcher()) else { return Vec::new() };
    let is_embedded = |path: &&str| {
        let mut above = Path::new(path).ancestors();
        // Inside a folder that is named, Go passes over hidden names unless the pattern asks for all.
        let named = above.find(|up| matcher.is_match(up)).and_then(|up| Path::new(path).strip_prefix(up).ok());
        named.is_some_and(|rest| takes_all || !rest.iter().any(|name| name.to_string_lossy().starts_with(['.', '_'])))
    };
    side.lab.host.subject.tree.listing().files().map(|(path, _)| path).filter(is_embedded).map(String::from).collect()
}
