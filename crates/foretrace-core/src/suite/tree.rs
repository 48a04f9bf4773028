//! The whole of a subject's source, kept for the tools with which a model may look around.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Prompt, Suite};
use crate::digest::Digest;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeFile {
    pub module: String,
    pub blob: Digest,
}

impl Suite {
    /// Stores files, each a path, a module and a text, and gives the blob that lists them.
    pub fn put_tree(&self, files: Vec<(String, String, String)>) -> Result<Digest> {
        let mut listing = BTreeMap::new();
        let mut db = self.db();
        let transaction = db.transaction()?;
        for (path, module, text) in files {
            listing.insert(path, TreeFile { module, blob: super::blob::insert(&transaction, &text)? });
        }
        let digest = super::blob::insert(&transaction, &serde_json::to_string(&listing)?)?;
        transaction.commit().context("cannot write to the suite")?;
        Ok(digest)
    }

    /// Every source file that may be shown, by its path, as it is on the prompt's own side of a bug.
    pub fn tree(&self, prompt: &Prompt) -> Result<BTreeMap<String, TreeFile>> {
        let mut files: BTreeMap<String, TreeFile> = match &prompt.tree {
            Some(listing) => serde_json::from_str(&self.blob(listing)?).context("the suite holds a damaged tree")?,
            None => BTreeMap::new(),
        };
        for file in &prompt.files {
            files.insert(file.path.clone(), TreeFile { module: file.module.clone(), blob: file.blob.clone() });
        }
        Ok(files)
    }
}
