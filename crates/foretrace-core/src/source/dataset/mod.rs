//! Files of SWE-bench instances, the recipes that run them without Docker, and sets of programs. Nothing here runs code.

mod columns;
mod fields;
mod filter;
mod harness;
mod hub;
mod ids;
mod instance;
mod patch;
pub mod predictions;
pub mod programs;
mod recipe;
mod script;
pub(crate) mod table;
pub mod trajectories;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use filter::Filter;
pub use harness::HarnessReport;
pub use ids::IdForm;
pub use instance::Instance;
pub use patch::touched_files;
pub use recipe::{Recipe, RecipeOrigin, Recipes, recipes};

use crate::error::usage;
use crate::event::Notify;

const ENDINGS: [&str; 4] = [".json", ".jsonl", ".ndjson", ".parquet"];
const MAX_NAME_CHARACTERS: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dataset {
    /// The source in a form that names it from any folder.
    pub source: String,
    /// A short name that is safe as a folder's name.
    pub name: String,
    /// Those that the filter chose, in the dataset's order. Empty only if all of them are broken.
    pub instances: Vec<Instance>,
    /// The rows that cannot be used: the id, or else the place in the file, and why.
    pub broken: Vec<(String, String)>,
}

/// Whether a source names a dataset, not a project. The file need not exist: `load` says so if it does not.
pub fn is_dataset(source: &str) -> bool {
    let path = Path::new(source);
    let is_remote = source.split_once(':').is_some_and(|(before, _)| !before.contains('/')) && !path.exists();
    // No other source is a file, so one of an unknown format is told which formats are read.
    let is_data = path.is_file() && !source.ends_with(".py");
    is_data || (!path.is_dir() && (source.starts_with(hub::PREFIX) || (!is_remote && stem(source).is_some())))
}

/// Reads the instances of a file, or of `hf:ORG/NAME[:SPLIT][@REVISION]`, that the filter chooses.
pub fn load(source: &str, filter: &Filter, notify: Notify) -> Result<Dataset> {
    if source.starts_with(hub::PREFIX) {
        let name = hub::Name::parse(source)?;
        let _in_use = crate::cache::storage::hold_datasets()?;
        let files = hub::Hub::of_process()?.fetch(&name, notify)?;
        return read(&files, name.to_string(), &name.short(), filter);
    }
    let path = Path::new(source);
    let canonical = path.canonicalize().map_err(|error| table::unreadable(path, error))?;
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    read(&[path.to_owned()], canonical.display().to_string(), stem(&file).unwrap_or(&file), filter)
}

fn read(files: &[PathBuf], source: String, name: &str, filter: &Filter) -> Result<Dataset> {
    let mut dataset = Dataset { source, name: folder_name(name), instances: Vec::new(), broken: Vec::new() };
    let (mut places, mut repos, mut present) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
    for (part, file) in (1..).zip(files) {
        table::read(file, instance::FIELDS, &mut |row| {
            let place = if files.len() > 1 { format!("{} of part {part}", row.place) } else { row.place };
            let named = row.fields.map(instance::with_usual_names).and_then(|fields| {
                present.extend(fields.keys().cloned());
                Ok((fields::instance_id(&fields, row.key.as_deref())?, fields))
            });
            // A row without an id may be one that the filter asks for, so it is always reported.
            let (id, fields) = match named {
                Ok(named) => named,
                Err(why) => return dataset.broken.push((place, why)),
            };
            let repo = instance::repo(&fields, &id);
            let chosen = filter.chooses(&id, &repo);
            repos.entry(id.clone()).or_insert(repo);
            if !chosen {
                return;
            }
            if let Some(first) = places.get(&id) {
                return dataset.broken.push((place, format!("repeats {id}, which {first} has")));
            }
            match Instance::from_row(&id, &fields, &dataset.source) {
                Ok(instance) => dataset.instances.push(instance),
                Err(why) => dataset.broken.push((id.clone(), why)),
            }
            places.insert(id, place);
        })?;
    }
    let needed = if present.contains(instance::WORKLOAD) { &instance::NEEDED[..3] } else { &instance::NEEDED };
    let missing = needed.iter().filter(|field| !present.contains(**field));
    let missing: Vec<&str> = missing.filter(|field| **field != fields::ID || repos.is_empty()).copied().collect();
    if !missing.is_empty() {
        let (source, missing, needed) = (&dataset.source, missing.join(", "), instance::NEEDED.join(", "));
        let message = match present.is_empty() {
            true => format!("{source} holds neither programs nor SWE-bench instances: no row has `code`, or {missing}"),
            false => format!("{source} holds no SWE-bench instances: no row has {missing}"),
        };
        let hint = format!("A program's row has `id` and `code`, and no `instance_id`. An instance's has {needed}.");
        return Err(usage(message, hint));
    }
    filter.check(&repos, &dataset)?;
    Ok(dataset)
}

/// A dataset file's name without its endings.
fn stem(name: &str) -> Option<&str> {
    fn without<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        end.eq_ignore_ascii_case(ending).then_some(stem)
    }
    let name = without(name, ".gz").unwrap_or(name);
    ENDINGS.iter().find_map(|ending| without(name, ending))
}

fn folder_name(name: &str) -> String {
    let safe = name.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "-");
    let safe: String = safe.trim_start_matches(['.', '-']).chars().take(MAX_NAME_CHARACTERS).collect();
    if safe.is_empty() { "dataset".into() } else { safe }
}

#[cfg(test)]
mod tests;
