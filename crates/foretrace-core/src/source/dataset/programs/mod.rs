//! Sets of single programs: CRUXEval, HumanEval, HumanEvalPack, ClassEval, CodeMind's folders, and users' own.

mod checkout;
mod rows;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{filter, folder_name, hub, is_dataset, stem, table};
use crate::error::usage;
use crate::event::Notify;

/// A program's code may be this long, and so may its tests.
pub const MAX_CODE_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// An expression.
    Call(String),
    Stdin(String),
}

/// An input, with what the dataset says that it gives.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Case {
    pub input: Input,
    pub stated: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Program {
    pub id: String,
    /// The same for one program in whichever dataset it comes.
    pub name: String,
    pub code: String,
    /// The input that `output` and `input` ask about. Without one, calls are drawn from the tests.
    pub example: Option<Case>,
    /// Code that only the example needs.
    pub harness: String,
    /// Python that raises unless the program is right.
    pub tests: Option<String>,
    /// More tests.
    pub cases: Vec<Case>,
    /// The function or class that the tests are about, where the dataset names one.
    pub entry: Option<String>,
    /// The program without its bodies, where the dataset has that.
    pub stub: Option<String>,
    /// What it should do, in words.
    pub description: Option<String>,
    pub buggy: Option<String>,
    pub inflated: Option<String>,
}

#[derive(Debug)]
pub struct Programs {
    /// The source in a form that names it from any folder.
    pub source: String,
    /// A short name that is safe as a folder's name.
    pub name: String,
    pub all: Vec<Program>,
    /// The rows that cannot be used: the id, or else the place in the file, and why.
    pub broken: Vec<(String, String)>,
}

/// `None` unless the source is a set of programs. `wanted` are ids, of which none stands for all.
pub fn load(source: &str, wanted: &[String], notify: Notify) -> Result<Option<Programs>> {
    let path = Path::new(source);
    let file = path.canonicalize().unwrap_or_default();
    let named = |read: Option<Read>| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        read.map(|read| (file.display().to_string(), stem(&name).unwrap_or(&name).to_owned(), read))
    };
    let found = if path.is_dir() {
        named(checkout::read(&file))
    } else if source.starts_with(hub::PREFIX) {
        let name = hub::Name::parse(source)?;
        let _in_use = crate::cache::storage::hold_datasets()?;
        let files = hub::Hub::of_process()?.fetch(&name, notify)?;
        read_files(&files)?.map(|read| (name.to_string(), name.short(), read))
    } else {
        named(is_dataset(source).then(|| read_files(&[path.to_owned()])).transpose()?.flatten())
    };
    let Some((source, name, read)) = found else { return Ok(None) };
    let mut programs = Programs { source, name: folder_name(&name), all: Vec::new(), broken: Vec::new() };
    let mut ids = BTreeSet::new();
    for (id, program) in read {
        let is_new = ids.insert(id.clone());
        match program {
            _ if !wanted.is_empty() && !wanted.contains(&id) => {}
            Ok(_) if !is_new => programs.broken.push((id, "an earlier row has this id".into())),
            Ok(program) => programs.all.push(program),
            Err(why) => programs.broken.push((id, why)),
        }
    }
    match wanted.iter().find(|id| !ids.contains(*id)) {
        Some(id) => Err(usage(format!("{} has no program `{id}`", programs.source), filter::nearest(id, ids.iter()))),
        None => Ok(Some(programs)),
    }
}

/// Each program after its id, or after its place if it has none.
type Read = Vec<(String, Result<Program, String>)>;

/// `None` if the files can be read, and hold no programs.
fn read_files(files: &[PathBuf]) -> Result<Option<Read>> {
    let mut all = Vec::new();
    for file in files {
        table::read(file, rows::FIELDS, &mut |row| all.push(row))?;
    }
    let read = |row: table::DatasetRow| match row.fields.and_then(|fields| Ok((rows::id(&fields, row.key)?, fields))) {
        Ok((id, fields)) => (id.clone(), rows::program(id, &fields)),
        Err(why) => (row.place, Err(why)),
    };
    let has_programs = all.iter().any(|row| row.fields.as_ref().is_ok_and(rows::is_program));
    Ok(has_programs.then(|| all.into_iter().map(read).collect()))
}
