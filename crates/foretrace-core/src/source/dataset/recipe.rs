//! How to run an instance without Docker: a line of the `--environments` file.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use serde_json::Value;

use super::fields::{self, ID};
use super::table::{self, RowFields};
use crate::error::usage;
use crate::language::python::runner::Runner;

const FIELDS: [&str; 10] =
    [ID, "sdist", "wheel", "git", "sha256", "python", "requirements", "runner", "pythonpath", "env"];

/// By instance id: the recipe, or why its line is broken. A line whose id cannot be read is kept under its place,
/// such as `line 3`, which is never an id.
pub type Recipes = BTreeMap<String, Result<Recipe, String>>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Recipe {
    #[serde(flatten)]
    pub origin: RecipeOrigin,
    /// Of the sdist or wheel, in lower case.
    pub sha256: Option<String>,
    /// Such as `3.9`.
    pub python: String,
    /// A full freeze, installed without dependencies. The project itself is not installed.
    pub requirements: Vec<String>,
    /// By default the instance's own.
    pub runner: Option<Runner>,
    /// Folders of the tree that go on the path; the root is `""`.
    pub pythonpath: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// Where the tree comes from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RecipeOrigin {
    /// `NAME==VERSION`
    Sdist(String),
    /// `NAME==VERSION`
    Wheel(String),
    /// A URL or a folder, in which the instance's `base_commit` is checked out.
    Git(String),
}

/// Reads an `--environments` file. A `git` folder that is relative counts from the file's folder.
pub fn recipes(path: &Path) -> Result<Recipes> {
    let (mut recipes, mut has_origin) = (Recipes::new(), false);
    let folder = path.parent().unwrap_or(Path::new(""));
    table::read(path, &FIELDS, &mut |row| {
        let named = row.fields.and_then(|fields| Ok((fields::instance_id(&fields, row.key.as_deref())?, fields)));
        let (id, fields) = match named {
            Ok(named) => named,
            Err(why) => return drop(recipes.insert(row.place, Err(why))),
        };
        has_origin |= ["sdist", "wheel", "git"].iter().any(|name| fields.contains_key(*name));
        let recipe = Recipe::from_row(&fields, folder).map_err(|why| format!("{}: {why}", row.place));
        let differs = recipes.get(&id).is_some_and(|earlier| *earlier != recipe);
        let conflict = || Err(format!("{}: an earlier line gives this instance another recipe", row.place));
        recipes.insert(id, if differs { conflict() } else { recipe });
    })?;
    if !has_origin {
        return Err(usage(
            format!("{} holds no recipes: no row has an instance_id with sdist, wheel or git", path.display()),
            "Give --environments a line of JSON an instance, with those fields, python and requirements.",
        ));
    }
    Ok(recipes)
}

impl Recipe {
    fn from_row(row: &RowFields, folder: &Path) -> Result<Self, String> {
        let sha256 = fields::optional(row, "sha256")?.map(str::to_ascii_lowercase);
        if sha256.as_ref().is_some_and(|hex| hex.len() != 64 || !hex.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            return Err("`sha256` is not 64 hexadecimal digits".into());
        }
        let requirements = fields::list(row, "requirements")?;
        if let Some(odd) = requirements.iter().find(|line| line.starts_with('-') || line.contains(char::is_control)) {
            return Err(format!("`requirements` holds {odd:?}, which is not a requirement"));
        }
        let runner = fields::optional(row, "runner")?.map(|name| {
            let known: Vec<_> = Runner::value_variants().iter().map(|runner| runner.name()).collect();
            Runner::from_str(name, true).map_err(|_| format!("`runner` is {name:?}, not one of {}", known.join(", ")))
        });
        Ok(Self {
            origin: origin(row, folder)?,
            sha256,
            python: python(row)?,
            requirements,
            runner: runner.transpose()?,
            pythonpath: pythonpath(row)?,
            env: env(row)?,
        })
    }
}

fn origin(row: &RowFields, folder: &Path) -> Result<RecipeOrigin, String> {
    let release = |field: &str, text: &str| {
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-+!".contains(c))
        };
        match text.split_once("==").map(|(name, version)| (name.trim(), version.trim())) {
            Some((name, version)) if is_part(name) && is_part(version) => Ok(format!("{name}=={version}")),
            _ => Err(format!("`{field}` is {text:?}, not NAME==VERSION")),
        }
    };
    match (fields::optional(row, "sdist")?, fields::optional(row, "wheel")?, fields::optional(row, "git")?) {
        (Some(text), None, None) => release("sdist", text).map(RecipeOrigin::Sdist),
        (None, Some(text), None) => release("wheel", text).map(RecipeOrigin::Wheel),
        (None, None, Some(text)) if text.starts_with('-') => Err("`git` is neither a URL nor a folder".into()),
        (None, None, Some(text)) => {
            let local = folder.join(text).canonicalize();
            Ok(RecipeOrigin::Git(local.map_or_else(|_| text.to_owned(), |path| path.display().to_string())))
        }
        _ => Err("it needs exactly one of `sdist`, `wheel` and `git`".into()),
    }
}

fn python(row: &RowFields) -> Result<String, String> {
    if row.get("python").is_some_and(Value::is_number) {
        return Err("`python` is a number, in which 3.10 is 3.1: put it in quotes".into());
    }
    let version = fields::text(row, "python")?.trim();
    let parts: Vec<&str> = version.split('.').collect();
    if !(2..=3).contains(&parts.len()) || !parts.iter().all(|part| part.parse::<u8>().is_ok()) {
        return Err(format!("`python` is {version:?}, not a version such as \"3.9\""));
    }
    Ok(version.to_owned())
}

/// By default the root.
fn pythonpath(row: &RowFields) -> Result<Vec<String>, String> {
    let written = match row.get("pythonpath") {
        Some(Value::String(text)) => text.split(':').map(String::from).collect(),
        Some(Value::Array(entries)) => {
            let folders = entries.iter().map(|entry| entry.as_str().map(String::from));
            folders.collect::<Option<_>>().ok_or("`pythonpath` holds something that is not text")?
        }
        None | Some(Value::Null) => vec![String::new()],
        Some(other) => return Err(format!("`pythonpath` is {}, not text or a list", fields::kind(other))),
    };
    let mut folders = Vec::new();
    for folder in written.iter().map(|folder| folder.trim()) {
        let parts: Vec<&str> = folder.split('/').filter(|part| !["", "."].contains(part)).collect();
        if folder.starts_with('/') || parts.contains(&"..") {
            return Err(format!("`pythonpath` holds {folder:?}, which is outside the tree"));
        }
        folders.extend(Some(parts.join("/")).filter(|folder| !folders.contains(folder)));
    }
    Ok(folders)
}

fn env(row: &RowFields) -> Result<BTreeMap<String, String>, String> {
    let variables = match row.get("env") {
        None | Some(Value::Null) => return Ok(BTreeMap::new()),
        Some(Value::Object(variables)) => variables,
        Some(other) => return Err(format!("`env` is {}, not an object", fields::kind(other))),
    };
    // In Parquet every row has every name, with null where it is not set.
    let set = variables.iter().filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| match value {
        _ if !super::ids::is_name(name) => Err(format!("`env` holds {name:?}, which is not a variable's name")),
        Value::String(text) => Ok((name.clone(), text.clone())),
        Value::Number(number) => Ok((name.clone(), number.to_string())),
        _ => Err(format!("`env` gives {name} a value that no variable can have")),
    })
    .collect()
}
