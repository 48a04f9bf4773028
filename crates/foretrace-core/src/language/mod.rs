//! What foretrace knows of each programming language.
//!
//! Each has a folder, and is used through the traits in `seam`. The other files here are what the languages share.

pub mod estimate;
pub mod go;
pub mod listing;
pub mod mutation;
pub mod origins;
pub mod outline;
pub mod python;
mod seam;
pub mod slice;

use std::path::Path;

use anyhow::Result;

pub use seam::{Language, LanguageFacts, Purpose, Templates, TestRunner, Toolchain, WorkloadSearch};

use crate::error::usage;
use crate::source::Options;
use crate::suite::Item;

pub const LANGUAGES: [&dyn Language; 2] = [USUAL, &go::Go];
/// That of datasets and single programs, and of a project that has the marks of none.
pub const USUAL: &dyn Language = &python::Python;

pub fn of_path(path: &str) -> &'static dyn Language {
    LANGUAGES.into_iter().find(|language| path.ends_with(language.facts().extension)).unwrap_or(USUAL)
}

pub fn of_item(item: &Item) -> &'static dyn Language {
    item.prompt.files.last().map_or(USUAL, |file| of_path(&file.path))
}

/// The languages of which this folder is a project.
pub fn marked_in(root: &Path) -> Vec<&'static dyn Language> {
    LANGUAGES.into_iter().filter(|language| language.marks(root)).collect()
}

/// The language of a source. Its files are `marked` only if nothing else decides.
pub fn choose(
    source: &str,
    options: &Options,
    marked: impl FnOnce() -> Result<Vec<&'static dyn Language>>,
) -> Result<&'static dyn Language> {
    if let Some(language) = options.language.or(LANGUAGES.into_iter().find(|it| it.is_implied(source, options))) {
        return Ok(language);
    }
    match marked()?[..] {
        [] => Ok(USUAL),
        [only] => Ok(only),
        ref several => {
            let titles = Vec::from_iter(several.iter().map(|language| language.facts().title)).join(" and ");
            let flags = Vec::from_iter(several.iter().map(|language| format!("--language {}", language.facts().name)));
            let message = format!("{} is a project in both {titles}", crate::text::without_credentials(source));
            Err(usage(message, format!("Choose one with {}.", flags.join(" or "))))
        }
    }
}
