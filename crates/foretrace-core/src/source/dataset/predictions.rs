//! Agents' patches, in the format of SWE-bench's predictions.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::fields::{self, ID};
use super::table::{self, DatasetRow};
use super::touched_files;
use crate::error::usage;

const AUTHOR: &str = "model_name_or_path";
const PATCH: &str = "model_patch";

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct AgentPatch {
    pub instance_id: String,
    pub author: String,
    /// Empty if the agent gave up.
    pub patch: String,
}

#[derive(Default)]
pub struct AgentPatches {
    pub patches: Vec<AgentPatch>,
    /// The rows that cannot be used: the place in the file, and why.
    pub broken: Vec<(String, String)>,
}

impl AgentPatches {
    /// Adds those of a file. It fails if that has none.
    pub fn read(&mut self, path: &Path) -> Result<()> {
        let (file, known) = (path.file_name().unwrap_or_default().to_string_lossy(), self.patches.len());
        table::read(path, &[ID, AUTHOR, PATCH], &mut |row| {
            let place = format!("{} of {file}", row.place);
            match AgentPatch::from_row(row, &file) {
                Ok(patch) => self.patches.push(patch),
                Err(why) => self.broken.push((place, why)),
            }
        })?;
        if self.patches.len() == known {
            let why = self.broken.last().map(|(place, why)| format!(": in {place}, {why}")).unwrap_or_default();
            let hint = format!("Each row needs `{ID}`, `{AUTHOR}` and `{PATCH}`, as SWE-bench's harness reads them.");
            return Err(usage(format!("--patches names {}, which holds no patch{why}", path.display()), hint));
        }
        Ok(())
    }
}

impl AgentPatch {
    fn from_row(DatasetRow { fields, key, .. }: DatasetRow, file: &str) -> Result<Self, String> {
        let row = fields?;
        let instance_id = fields::instance_id(&row, key.as_deref())?;
        let is_null = row.get(PATCH).is_some_and(serde_json::Value::is_null);
        let patch = if is_null { "" } else { fields::text(&row, PATCH)? }.to_owned();
        Ok(Self { instance_id, author: fields::optional(&row, AUTHOR)?.unwrap_or(file).to_owned(), patch })
    }

    /// Without its changes to the files of `test_patch`, which SWE-bench's harness overwrites.
    pub fn beside(&self, test_patch: &str) -> String {
        let (tests, mut sections) = (touched_files(test_patch), vec![String::new()]);
        for line in self.patch.split_inclusive('\n') {
            sections.extend(line.starts_with("diff --git ").then(String::new));
            sections.last_mut().into_iter().for_each(|section| section.push_str(line));
        }
        let is_of_tests = |files: Vec<String>| matches!(&files[..], [only] if tests.contains(only));
        sections.into_iter().filter(|section| !is_of_tests(touched_files(section))).collect()
    }
}
