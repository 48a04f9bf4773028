//! One bug with its fix.

use std::collections::BTreeMap;

use serde::Serialize;

use super::fields::{self, ID};
use super::script::Script;
use super::table::RowFields;
use super::{IdForm, touched_files};
use crate::language::python::runner::Runner;
use crate::text::pattern;

/// The field of a row that has a script in the place of tests.
pub(super) const WORKLOAD: &str = "workload";
/// The fields without which a table does not hold instances.
pub(super) const NEEDED: [&str; 5] = [ID, "base_commit", "patch", "test_patch", "FAIL_TO_PASS"];
pub(super) const FIELDS: &[&str] = &[
    ID,
    "repo",
    "repo_language",
    "base_commit",
    "patch",
    "test_patch",
    "FAIL_TO_PASS",
    "PASS_TO_PASS",
    "fail_to_pass",
    "pass_to_pass",
    "eval_script",
    WORKLOAD,
    "rebuild_cmd",
    "image",
    "docker_image",
    "image_name",
    "dockerhub_tag",
    "test_cmds",
    "environment_setup_commit",
];

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Instance {
    pub id: String,
    /// Such as `django/django`.
    pub repo: String,
    pub base_commit: String,
    /// Unified diffs. `test_patch` goes on the base commit, and `patch` on the result.
    pub test_patch: String,
    pub patch: String,
    /// Test ids as the dataset writes them, each once.
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    /// A script that the patch makes faster, as in SWE-fficiency. An instance that has one has no tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// A shell command that compiles the project again in its image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebuild: Option<String>,
    /// The row's, or else the one that the dataset's makers publish.
    pub image: String,
    /// What the row's `eval_script` runs, or else what the form of its ids suggests.
    pub runner: Runner,
    /// What `eval_script` sets for the tests.
    pub variables: BTreeMap<String, String>,
    /// The requirements that `eval_script` installs.
    pub installs: Vec<String>,
}

impl Instance {
    /// `source` is the dataset's path or name.
    pub(super) fn from_row(id: &str, row: &RowFields, source: &str) -> Result<Self, String> {
        if let Some(other) = fields::optional(row, "repo_language")?.filter(|name| !name.eq_ignore_ascii_case("python"))
        {
            return Err(format!("its `repo_language` is {other:.20}, and only instances in Python can be run"));
        }
        let base_commit = word(row, "base_commit")?.ok_or("it has no `base_commit`")?;
        let workload = fields::optional(row, WORKLOAD)?.map(String::from);
        let patch = diff(row, "patch")?;
        let test_patch = if workload.is_some() { String::new() } else { diff(row, "test_patch")? };
        if patch.is_empty() {
            return Err("its `patch` is empty".into());
        }
        let tests = |name| if workload.is_some() { Ok(Vec::new()) } else { fields::list(row, name) };
        let (fail_to_pass, pass_to_pass) = (tests("FAIL_TO_PASS")?, tests("PASS_TO_PASS")?);
        if fail_to_pass.is_empty() && workload.is_none() {
            return Err("it has no test in `FAIL_TO_PASS`".into());
        }
        let image = word(row, "image")?.or(word(row, "docker_image")?).or(word(row, "image_name")?);
        let image = image.map_or_else(|| published_image(id, row, source), Ok)?;
        let script = Script::read(fields::optional(row, "eval_script")?.unwrap_or_default());
        Ok(Self {
            id: id.to_owned(),
            repo: repo(row, id),
            base_commit,
            runner: script.runner.unwrap_or_else(|| suggested_runner(&fail_to_pass, &test_patch)),
            image,
            installs: script.installs,
            variables: script.variables,
            test_patch,
            patch,
            fail_to_pass,
            pass_to_pass,
            workload,
            rebuild: fields::optional(row, "rebuild_cmd")?.map(String::from),
        })
    }
}

/// The name under which a dataset's makers publish an instance's image.
fn published_image(id: &str, row: &RowFields, source: &str) -> Result<String, String> {
    // SWE-bench Pro
    if let Some(tag) = word(row, "dockerhub_tag")? {
        return Ok(format!("jefzda/sweap-images:{tag}"));
    }
    // SWE-Gym has no field of its own. It only lacks one of SWE-bench's, as many a trimmed file does too.
    let is_named = |name: &regex::Regex| name.is_match(source) && !row.contains_key("environment_setup_commit");
    let (owner, separator) = if row.contains_key("test_cmds") || is_named(pattern!(r"(?i)swe.?bench.?live")) {
        ("starryzhang", "_1776_")
    } else if is_named(pattern!(r"(?i)swe.?gym")) {
        ("xingyaoww", "_s_")
    } else {
        ("swebench", "_1776_")
    };
    Ok(format!("{owner}/sweb.eval.x86_64.{}:latest", id.replace("__", separator).to_lowercase()))
}

/// SWE-bench Pro writes two fields in lower case.
pub(super) fn with_usual_names(mut row: RowFields) -> RowFields {
    for name in ["fail_to_pass", "pass_to_pass"] {
        if let Some(tests) = row.remove(name).filter(|tests| !tests.is_null()) {
            row.insert(name.to_uppercase(), tests);
        }
    }
    row
}

/// The row's, or else what an id of the form `OWNER__NAME-NUMBER` says.
pub(super) fn repo(row: &RowFields, id: &str) -> String {
    let from_id = || id.rsplit_once('-').map_or(id, |(repo, _)| repo).replacen("__", "/", 1);
    fields::optional(row, "repo").ok().flatten().map_or_else(from_id, String::from)
}

/// A field that becomes a program's argument or a part of a URL.
fn word(row: &RowFields, name: &str) -> Result<Option<String>, String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-/:@+".contains(c);
    match fields::optional(row, name)? {
        Some(word) if word.starts_with(['-', '.', '/']) || !word.chars().all(is_plain) => {
            Err(format!("`{name}` is not a name: {:?}", word.chars().take(60).collect::<String>()))
        }
        word => Ok(word.map(String::from)),
    }
}

/// A patch, or nothing. Tools that trim text take the last newline, without which git calls a patch corrupt.
fn diff(row: &RowFields, name: &str) -> Result<String, String> {
    let text = fields::text(row, name)?;
    if text.trim().is_empty() {
        return Ok(String::new());
    }
    if !text.lines().any(|line| line.starts_with("diff --git ") || line.starts_with("+++ ")) {
        return Err(format!("`{name}` is not a unified diff"));
    }
    Ok(if text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") })
}

/// The runner whose log has ids of this form. Django's names modules from `tests/`, and unittest's from the root.
fn suggested_runner(ids: &[String], test_patch: &str) -> Runner {
    if ids.is_empty() {
        // A workload needs no runner, and every environment has this one.
        return Runner::Unittest;
    }
    let files = touched_files(test_patch);
    let suggestion = |id: &String| match IdForm::of(id) {
        IdForm::Node { .. } | IdForm::CutNode { .. } => Some(Runner::Pytest),
        IdForm::Method { module, .. } | IdForm::DottedMethod { module, .. } => {
            let is_from_root = files.contains(&format!("{}.py", module.replace('.', "/")));
            Some(if is_from_root { Runner::Unittest } else { Runner::Django })
        }
        IdForm::Bare { .. } => Some(Runner::Sympy),
        IdForm::Docstring { .. } => None,
    };
    ids.iter().filter_map(suggestion).min().unwrap_or(Runner::Django)
}
