//! The files that prompts show, each loaded and outlined once.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use crate::digest::Digest;
use crate::language::outline::Outline;
use crate::language::{self, listing};
use crate::record::file_of;
use crate::suite::{Excerpt, Prompt, Suite};

/// Every mutant is a file of its own, so the cache starts afresh when it holds this much text.
const MAX_CACHED_BYTES: usize = 64 << 20;

pub struct PromptFile {
    pub text: String,
    pub outline: Outline,
}

/// One of a prompt's files.
pub struct File<'a> {
    pub excerpt: &'a Excerpt,
    pub source: Rc<PromptFile>,
}

impl File<'_> {
    pub fn shows(&self, line: u32) -> bool {
        listing::holds(&self.excerpt.shown, line)
    }
}

pub struct PromptFiles<'a> {
    suite: &'a Suite,
    cached: HashMap<Digest, Rc<PromptFile>>,
    cached_bytes: usize,
}

impl<'a> PromptFiles<'a> {
    pub fn new(suite: &'a Suite) -> Self {
        Self { suite, cached: HashMap::new(), cached_bytes: 0 }
    }

    /// The test's file is the last.
    pub fn files<'p>(&mut self, prompt: &'p Prompt) -> Result<Vec<File<'p>>> {
        if self.cached_bytes > MAX_CACHED_BYTES {
            *self = Self::new(self.suite);
        }
        let test_file = prompt.values.get("test").and_then(|test| test.as_str()).map(file_of);
        let mut excerpts = Vec::from_iter(&prompt.files);
        excerpts.sort_by_key(|excerpt| Some(excerpt.path.as_str()) == test_file);
        excerpts.into_iter().map(|excerpt| Ok(File { excerpt, source: self.source(excerpt)? })).collect()
    }

    fn source(&mut self, Excerpt { path, blob, .. }: &Excerpt) -> Result<Rc<PromptFile>> {
        if let Some(source) = self.cached.get(blob) {
            return Ok(source.clone());
        }
        let text = self.suite.blob(blob)?;
        // In a file past the parser's limits every line stands for itself.
        let outline = language::of_path(path).outline(path, &text).unwrap_or_default();
        let source = Rc::new(PromptFile { outline, text });
        self.cached_bytes += source.text.len();
        self.cached.insert(blob.clone(), source.clone());
        Ok(source)
    }
}
