//! Decides which files may be shown: all but those that git ignores, that the user excludes, or that are copies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::git;
use super::listing::Listing;
use super::location::Source;
use crate::digest::Digest;
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::language::Language;
use crate::variables::Variables;

/// The `--exclude` globs, each of which reads as a line of a `.gitignore` file at the root.
#[derive(Debug, Clone, Default)]
pub struct Excluded(Vec<(String, Gitignore)>);

impl Excluded {
    pub fn parse(globs: &[String]) -> Result<Self> {
        let parse = |glob: &String| {
            // A glob is never a comment or an exception.
            let escape = if glob.starts_with(['#', '!']) { "\\" } else { "" };
            let line = glob.strip_prefix("./").map_or_else(|| format!("{escape}{glob}"), |rest| format!("/{rest}"));
            let matcher = GitignoreBuilder::new(".").add_line(None, &line).and_then(|builder| builder.build());
            matcher.map(|matcher| (glob.clone(), matcher)).map_err(|error| {
                usage(format!("cannot read --exclude {glob}: {error}"), "Write it as a line of a .gitignore file.")
            })
        };
        Ok(Self(globs.iter().map(parse).collect::<Result<_>>()?))
    }

    /// The same globs, written for this folder of the project.
    pub fn below(&self, folder: &str) -> Result<Self> {
        let moved = |(glob, _): &(String, Gitignore)| match glob.trim_end_matches('/').contains('/')
            && !glob.starts_with("**/")
        {
            true => format!("{}/{}", globset::escape(folder), glob.trim_start_matches("./").trim_start_matches('/')),
            false => glob.clone(),
        };
        Self::parse(&Vec::from_iter(self.0.iter().map(moved)))
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.iter().any(|(_, matcher)| matcher.matched_path_or_any_parents(path, false).is_ignore())
    }
}

/// What decides which files are ignored.
pub enum Ignored {
    /// All of a commit or a release was published on purpose.
    Nothing,
    /// A working folder, with the files that git sees there if it is in a repository.
    ByGit(Option<BTreeSet<String>>),
}

impl Ignored {
    pub fn of(source: &Source, variables: &Variables) -> Self {
        match source {
            Source::Folder(folder) => Self::ByGit(git::visible_files(folder, variables)),
            Source::Git(_) | Source::Release(_) => Self::Nothing,
        }
    }
}

fn has_code<'a>(language: &dyn Language, paths: impl IntoIterator<Item = &'a &'a str>) -> bool {
    paths.into_iter().any(|path| path.ends_with(language.facts().extension))
}

pub fn files(
    language: &dyn Language,
    listing: &Listing,
    import_roots: &[String],
    ignored: Ignored,
    excluded: &Excluded,
    notify: Notify,
) -> BTreeMap<String, Digest> {
    let all: Vec<&str> = listing.files().map(|(path, _)| path).collect();
    let mut shown = match ignored {
        Ignored::Nothing => all.iter().copied().collect(),
        Ignored::ByGit(visible) => not_ignored(language, listing, &all, visible),
    };
    if !has_code(language, &shown) && has_code(language, &all) {
        let title = language.facts().title;
        notify(Event::Warning(format!("git ignores every {title} file of the project, so none can be shown")));
    }
    let copies = language.copies(listing, import_roots);
    shown.retain(|path| !copies.contains(path));
    for (glob, matcher) in &excluded.0 {
        let matches = |path: &str| matcher.matched_path_or_any_parents(path, false).is_ignore();
        if !listing.files().any(|(path, _)| matches(path)) {
            notify(Event::Warning(format!("--exclude {glob} matches no file; globs start at the project's root")));
        }
        shown.retain(|path| !matches(path));
    }
    listing
        .files()
        .filter(|(path, _)| shown.contains(path))
        .map(|(path, digest)| (path.into(), digest.clone()))
        .collect()
}

fn not_ignored<'a>(
    language: &dyn Language,
    listing: &Listing,
    all: &[&'a str],
    visible: Option<BTreeSet<String>>,
) -> BTreeSet<&'a str> {
    let keeping = |keep: &dyn Fn(&str) -> bool| all.iter().copied().filter(|path| keep(path)).collect::<BTreeSet<_>>();
    // Git itself is asked first: only it knows that a tracked file is never ignored.
    if let Some(visible) = visible {
        let shown = keeping(&|path| visible.contains(path));
        // A repository further up that hides everything, as one of a home folder does, is not this project's.
        if has_code(language, &shown) || listing.root.join(".git").exists() {
            return shown;
        }
    }
    let rules = IgnoreFiles::read(listing, true);
    let shown = keeping(&|path| !rules.ignore(path));
    if has_code(language, &shown) {
        return shown;
    }
    // Build tools mark their output with a `.gitignore` of `*`, which then strays into unpacked releases.
    let rules = IgnoreFiles::read(listing, false);
    keeping(&|path| !rules.ignore(path))
}

/// The project's `.gitignore` files, by their folder.
struct IgnoreFiles<'a>(BTreeMap<&'a Path, Gitignore>);

impl<'a> IgnoreFiles<'a> {
    fn read(listing: &'a Listing, with_catch_all: bool) -> Self {
        let files = listing.nodes.keys().filter(|path| path.ends_with(".gitignore"));
        let parsed = files.filter_map(|path| {
            let folder = path.parent()?;
            let mut builder = GitignoreBuilder::new(".");
            for line in listing.text(path)?.lines() {
                if with_catch_all || folder != Path::new("") || !line.trim().chars().all(|c| "*/".contains(c)) {
                    // Git also passes over a pattern that it cannot read.
                    let _ = builder.add_line(None, line);
                }
            }
            Some((folder, builder.build().ok()?))
        });
        Self(parsed.collect())
    }

    /// A file is ignored if it or a folder above it is, and for each of those the nearest rule decides.
    fn ignore(&self, file: &str) -> bool {
        Path::new(file).ancestors().enumerate().any(|(height, path)| {
            let mut verdicts = path
                .ancestors()
                .skip(1)
                .filter_map(|folder| Some(self.0.get(folder)?.matched(path.strip_prefix(folder).ok()?, height > 0)));
            verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
        })
    }
}
