//! Keeps what no model may see out of calls, whose programs hold copies of the values that the tests had.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

use super::RecordedCall;
use crate::record::Lab;
use crate::text::pattern;

pub const SECRET: &str = "may show a file or a variable that no model is to see";
/// Of each file.
const MOST_BYTES: u64 = 16 << 20;

/// The words of the project's Python files that may be shown, found when they are first needed.
pub type PublicWords = OnceLock<HashSet<String>>;

/// What one batch of tests has had from files that are hidden, ignored, excluded or outside, and from `--env`.
pub struct PrivateData<'a> {
    /// Those that read such a file. All that they work out may tell of it.
    tests: HashSet<&'a str>,
    /// An import or an earlier test may have left these anywhere.
    words: HashSet<String>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"(?-u)\w{4,}").find_iter(text).map(|word| word.as_str())
}

/// A file's text, or the names in a folder. `None` if there is none, as with a file that a test has made.
fn content(path: &Path) -> Option<String> {
    if let Ok(entries) = path.read_dir() {
        return Some(entries.flatten().map(|entry| format!("{}\n", entry.file_name().display())).collect());
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path).ok()?.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

impl<'a> PrivateData<'a> {
    /// Each of `reads` is a path, and the test that read it unless an import did.
    pub fn of(lab: &Lab, reads: &'a [(String, Option<String>)], public: &PublicWords) -> Self {
        let (tree, options) = (&lab.host.subject.tree, lab.host.options);
        let (mut tests, mut found, mut seen) = (HashSet::new(), HashSet::new(), HashSet::new());
        for (path, test) in reads.iter().filter(|(path, _)| !tree.may_show(path)) {
            let file = tree.root.join(path);
            // Any other absolute path is one of the system's, or of the sandbox's.
            let is_lent = |lent: &std::path::PathBuf| lent.canonicalize().is_ok_and(|lent| file.starts_with(lent));
            if path.starts_with('/') && !options.read.iter().any(is_lent) {
                continue;
            }
            if file.is_file() {
                tests.extend(test.as_deref());
            }
            if let Some(text) = seen.insert(path).then(|| content(&file)).flatten() {
                found.extend(words(&text).map(String::from));
            }
        }
        for value in options.variables.values() {
            found.extend(words(&value.to_string_lossy()).map(String::from));
        }
        let of_sources = || {
            let shown = tree.sources.keys().filter_map(|path| content(&tree.root.join(path)));
            shown.flat_map(|text| HashSet::<String>::from_iter(words(&text).map(String::from))).collect()
        };
        found.retain(|word| !public.get_or_init(of_sources).contains(word));
        Self { tests, words: found }
    }

    pub fn may_be_in(&self, call: &RecordedCall) -> bool {
        // An escape such as `\n` is no part of the word after it.
        let has_secret = |text: &str| {
            words(&pattern!(r"\\(?:x[0-9a-f]{2}|[nrt])").replace_all(text, " ")).any(|word| self.words.contains(word))
        };
        let shows =
            !self.words.is_empty() && [&*call.code, &call.call, call.outcome.text()].into_iter().any(has_secret);
        shows || self.tests.contains(&*call.test)
    }
}
