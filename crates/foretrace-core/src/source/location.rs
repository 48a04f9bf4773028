//! Tells the kinds of source apart, and gets the files of each.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git::{self, Remote};
use super::release::Release;
use crate::cache::{Cache, CacheEntry};
use crate::error::usage;
use crate::text::pattern;
use crate::variables::Variables;

const FORMS: &str = "A source is a project's folder, a git URL with an optional @REV, or pypi:NAME==VERSION.";
/// The file of an entry in the cache that holds `Fetched::day`.
pub const DAY: &str = "day";
const MAX_NAME_CHARACTERS: usize = 60;

pub enum Source {
    Folder(PathBuf),
    Git(Remote),
    Release(Release),
}

/// The files of a source on this machine.
pub struct Fetched {
    pub root: PathBuf,
    /// The nearest tag, from which build tools make a version.
    pub tag: Option<String>,
    /// When it was published or last committed to, as `YYYY-MM-DD`.
    pub day: Option<String>,
    pub entry: Option<CacheEntry>,
}

impl Source {
    pub fn parse(text: &str) -> Result<Self> {
        if let Some(release) = text.strip_prefix("pypi:") {
            return Release::parse(release).map(Self::Release);
        }
        let path = Path::new(text);
        if path.is_dir() {
            let unreadable = |error| usage(format!("cannot read the folder {text}: {error}"), FORMS);
            return path.read_dir().and_then(|_| path.canonicalize()).map(Self::Folder).map_err(unreadable);
        }
        if path.exists() {
            let hint = format!("{FORMS} Choose a test file with --test.");
            return Err(usage(format!("{text} is a file, which cannot be a source"), hint));
        }
        if text.starts_with("hf:") {
            return Err(usage("a Hugging Face dataset cannot be a source", FORMS));
        }
        if pattern!(r"^[^/]+:").is_match(text) {
            return Remote::parse(text).map(Self::Git);
        }
        Err(usage(format!("there is no folder `{text}`"), FORMS))
    }

    /// Names the source from any folder, without credentials.
    pub fn canonical(&self) -> String {
        match self {
            Self::Folder(root) => root.display().to_string(),
            Self::Git(remote) => remote.to_string(),
            Self::Release(release) => format!("pypi:{release}"),
        }
    }

    pub fn name(&self) -> String {
        let name = match self {
            Self::Folder(root) => root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Git(remote) => remote.repository().to_owned(),
            Self::Release(release) => release.to_string().replace("==", "-"),
        };
        let safe = name.chars().map(|c| if c.is_alphanumeric() || "._-".contains(c) { c } else { '-' });
        let safe: String = safe.skip_while(|c| ".-".contains(*c)).take(MAX_NAME_CHARACTERS).collect();
        if safe.is_empty() { "project".into() } else { safe }
    }

    pub fn fetch(&self, cache: &Cache, variables: &Variables) -> Result<Fetched> {
        match self {
            Self::Folder(root) if *root == cache.root => {
                Err(usage("the project's folder is also the cache", "Set FORETRACE_CACHE to another folder."))
            }
            Self::Folder(root) => {
                let (tag, day) = (git::nearest_tag(root, variables), git::last_day(root, variables));
                Ok(Fetched { root: root.clone(), tag, day, entry: None })
            }
            Self::Git(remote) => remote.fetch(cache, variables),
            Self::Release(release) => release.fetch(cache, variables),
        }
    }
}
