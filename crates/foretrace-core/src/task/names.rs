//! Brings the names in an answer to the form that the truth has.
//!
//! Only the prompt's files are consulted, never the truth, so a vague name is not resolved in the model's favour.
//! A name that fits nothing, or several things, stays as it is.

use unicode_normalization::UnicodeNormalization;

use super::sources::File;
use crate::language::outline::MODULE;
use crate::language::{self, Language};

/// Python names these scopes, and the labels count them as part of their function.
const COMPREHENSIONS: [&str; 4] = ["<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>"];

/// `path/from/root.py:N`, where N is the first line of its statement.
pub fn line(files: &[File], name: &str) -> String {
    // Most names have the form already, and a suite has millions.
    if let Some((path, number)) = name.rsplit_once(':')
        && let Some(file) = files.iter().find(|file| file.excerpt.path == path)
        && let Ok(number) = number.parse()
        && file.source.outline.statement_line(number) == number
        && name.as_bytes()[path.len() + 1] > b'0'
    {
        return name.into();
    }
    let name = tidy(name);
    let Some((path, number)) = split_line(files, &name) else { return name };
    match file_at(files, path) {
        Some(file) => format!("{}:{}", file.excerpt.path, file.source.outline.statement_line(number)),
        None => format!("{path}:{number}"),
    }
}

/// The first line of a statement in the test's file, from `12`, `line 12` or `path.py:12`.
pub fn failure_line(files: &[File], name: &str) -> Option<u32> {
    let (name, test_file) = (tidy(name), files.last()?);
    let number = match split_line(files, &name) {
        Some((path, number)) if path.ends_with(extension(files)) => {
            file_at(files, path).filter(|file| file.excerpt.path == test_file.excerpt.path).map(|_| number)?
        }
        _ => leading_line(&name)?,
    };
    Some(test_file.source.outline.statement_line(number))
}

/// `module.Class.name`.
pub fn method(files: &[File], name: &str) -> String {
    let (name, extension) = (&*language_of(files).plain_method(name), extension(files));
    let is_plain =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_in = |file: &File| name.strip_prefix(&file.excerpt.module).is_some_and(|rest| rest.starts_with('.'));
    if files.iter().any(is_in) && name.split('.').all(is_plain) {
        return name.into();
    }
    let name = tidy(name);
    let name = without_brackets(without_brackets(&name, '(', ')'), '[', ']');
    let in_file = name.split_once(&format!("{extension}:"));
    let (path, rest) = in_file.map_or((None, name), |(stem, rest)| (Some(format!("{stem}{extension}")), rest));
    let parts = || rest.split(['.', ':', '/']).filter(|part| !part.is_empty() && *part != "<locals>");
    let dotted = parts().filter(|part| !COMPREHENSIONS.contains(part)).collect::<Vec<_>>().join(".");
    // Python normalises identifiers, so a source may spell `fill` with a ligature.
    let dotted: String = dotted.nfkc().collect();
    if let Some(path) = path {
        let Some(file) = file_at(files, &path) else { return name.into() };
        let own = if dotted.is_empty() { MODULE } else { &dotted };
        let whole = format!("{}.{own}", file.excerpt.module);
        let candidates: Vec<String> = methods_ending(file, own).collect();
        return if candidates.contains(&whole) { whole } else { only(candidates.into_iter()).unwrap_or(whole) };
    }
    let after_module = |file: &File| dotted.strip_prefix(&file.excerpt.module);
    let ending = || files.iter().flat_map(|file| methods_ending(file, &dotted));
    let in_comprehension = parts().any(|part| COMPREHENSIONS.contains(&part));
    if in_comprehension && files.iter().any(|file| after_module(file) == Some("")) && !ending().any(|m| m == dotted) {
        return format!("{dotted}.{MODULE}");
    }
    if files.iter().filter_map(after_module).any(|rest| rest.starts_with('.')) {
        return dotted;
    }
    only(ending()).or_else(|| from_dotted_path(files, &dotted)).unwrap_or(dotted)
}

/// The class's bare name, from `module.Class`, `Class: message` or `<class 'Class'>`.
pub fn exception(name: &str) -> Option<String> {
    let name = name.trim().trim_start_matches("<class ").trim_start_matches(['\'', '`']);
    let dotted = name.split(|c: char| c.is_whitespace() || matches!(c, ':' | '(' | ',' | '\'' | '`')).next()?;
    let bare = dotted.rsplit('.').find(|part| !part.is_empty())?;
    (!["none", "null", "n/a"].iter().any(|nothing| nothing.eq_ignore_ascii_case(bare))).then(|| bare.into())
}

fn language_of(files: &[File]) -> &'static dyn Language {
    language::of_path(files.last().map_or("", |file| &file.excerpt.path))
}

fn extension(files: &[File]) -> &'static str {
    language_of(files).facts().extension
}

fn tidy(name: &str) -> String {
    name.trim().trim_matches('`').replace('\\', "/").trim_start_matches("./").into()
}

/// Drops a call's arguments or a test's parameters.
fn without_brackets(name: &str, open: char, close: char) -> &str {
    name.strip_suffix(close).and_then(|name| name.split_once(open)).map_or(name, |(name, _)| name.trim_end())
}

/// A path and a line, whatever follows them.
fn split_line<'a>(files: &[File], name: &'a str) -> Option<(&'a str, u32)> {
    let extension = extension(files);
    let plain = name.rsplit_once(':').and_then(|(path, number)| Some((path, number.parse().ok()?)));
    let mut ends = name.match_indices(extension).map(|(at, _)| at + extension.len());
    let loose = || ends.find_map(|end| Some((&name[..end], leading_line(&name[end..])?)));
    plain.filter(|(path, _)| path.ends_with(extension)).or_else(loose).or(plain)
}

/// The number in `:12`, `#L12`, `, line 12` and `:12-14`.
fn leading_line(text: &str) -> Option<u32> {
    let separators = [':', ',', '#', ' '];
    let text = text.trim_start_matches(separators);
    let text = ["line", "Line", "L"].iter().find_map(|word| text.strip_prefix(word)).unwrap_or(text);
    text.trim_start_matches(separators).split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The file with this path or module, or the only one whose path ends so, or the one that an absolute path ends in.
fn file_at<'a, 'p>(files: &'a [File<'p>], path: &str) -> Option<&'a File<'p>> {
    let exact = files.iter().find(|file| file.excerpt.path == path);
    let longer = |file: &&File| ends_with(&file.excerpt.path, path, '/') || file.excerpt.module == path;
    let shorter = |file: &&File| path.starts_with('/') && ends_with(path, &file.excerpt.path, '/');
    exact.or_else(|| {
        let mut matches = files.iter().filter(longer);
        let unambiguous = matches.next().filter(|_| matches.next().is_none());
        unambiguous.or_else(|| files.iter().filter(shorter).max_by_key(|file| file.excerpt.path.len()))
    })
}

/// The whole names of the file's shown methods that end in `suffix`.
fn methods_ending(file: &File, suffix: &str) -> impl Iterator<Item = String> {
    let last = suffix.rsplit('.').next().unwrap_or(suffix);
    let shown = file.source.outline.methods().filter(move |m| m.name.ends_with(last) && file.shows(m.first_line));
    let own_names = shown.map(|method| method.name.as_str()).chain((last == MODULE).then_some(MODULE));
    own_names.map(|name| format!("{}.{name}", file.excerpt.module)).filter(move |whole| ends_with(whole, suffix, '.'))
}

/// Turns `src.package.module.name` into `package.module.name`.
fn from_dotted_path(files: &[File], dotted: &str) -> Option<String> {
    only(files.iter().filter_map(|file| {
        let stem = file.excerpt.path.strip_suffix(extension(files))?.trim_end_matches("/__init__");
        let rest = stem.split('/').try_fold(dotted, |rest, part| rest.strip_prefix(part)?.strip_prefix('.'))?;
        let whole = format!("{}.{rest}", file.excerpt.module);
        methods_ending(file, rest).find(|method| *method == whole)
    }))
}

/// Whether `suffix` is all of `text`, or all that follows a separator.
fn ends_with(text: &str, suffix: &str, separator: char) -> bool {
    text.strip_suffix(suffix).is_some_and(|rest| rest.is_empty() || rest.ends_with(separator))
}

/// The name, if all are the same one.
fn only(mut names: impl Iterator<Item = String>) -> Option<String> {
    names.next().filter(|first| names.all(|name| name == *first))
}

#[cfg(test)]
mod tests {
    use super::super::sources::PromptFiles;
    use super::*;
    use crate::suite::{Excerpt, Prompt, Suite};

    const CORE: &str = "class Box:\n    def fill(self):\n        def step(): pass\n        return [\n            1,\n        ]\n    def run(self): pass\ndef run(): pass\ndef hidden(): pass\n";
    const TEST: &str = "class TestBox:\n    def test_fill(self):\n        assert (\n            0)\n";

    fn with_files(check: impl FnOnce(&[File])) {
        let suite = Suite::in_memory().unwrap();
        let files = [
            ("src/pkg/__init__.py", "pkg", "def hidden(): pass\n"),
            ("src/pkg/core.py", "pkg.core", CORE),
            ("src/pkg/a/util.py", "pkg.a.util", "def aid(): pass\n"),
            ("src/pkg/b/util.py", "pkg.b.util", "def aid(): pass\n"),
            ("tests/test_box.py", "tests.test_box", TEST),
        ];
        let files = files.map(|(path, module, text)| Excerpt {
            path: path.into(),
            module: module.into(),
            blob: suite.put_blob(text).unwrap(),
            shown: vec![(1, 8)],
        });
        let prompt = Prompt { templates: Vec::new(), values: Default::default(), files: files.into(), tree: None };
        check(&PromptFiles::new(&suite).files(&prompt).unwrap());
    }

    #[test]
    fn a_line_becomes_the_first_of_its_statement_under_its_whole_path() {
        with_files(|files| {
            for name in [
                "src/pkg/core.py:4",
                "./src/pkg/core.py:6",
                ".\\src\\pkg\\core.py:5",
                "`core.py:5`",
                "/home/me/project/src/pkg/core.py:5",
                "pkg.core:5",
                "pkg/core.py, line 5",
                "core.py#L5",
                "core.py:4-6",
                "core.py:5:12",
                "core.py: 5 (return x[1:2])",
            ] {
                assert_eq!(line(files, name), "src/pkg/core.py:4", "{name}");
            }
        });
    }

    #[test]
    fn a_method_gets_its_module_and_loses_its_decoration() {
        with_files(|files| {
            for (name, whole) in [
                ("pkg.core.Box.fill()", "pkg.core.Box.fill"),
                ("pkg.core.Box.\u{fb01}ll", "pkg.core.Box.fill"),
                ("fill(self, a.b)", "pkg.core.Box.fill"),
                ("core.Box.fill.<locals>.<listcomp>", "pkg.core.Box.fill"),
                ("src/pkg/core.py::Box::fill", "pkg.core.Box.fill"),
                ("core.py:Box.fill", "pkg.core.Box.fill"),
                ("core.py::fill", "pkg.core.Box.fill"),
                ("pkg.core:Box.fill", "pkg.core.Box.fill"),
                ("src.pkg.core.Box.fill", "pkg.core.Box.fill"),
                ("Box.fill.<locals>.step", "pkg.core.Box.fill.step"),
                ("core.py::run", "pkg.core.run"),
                ("a.util.aid", "pkg.a.util.aid"),
                ("hidden", "pkg.hidden"),
                ("pkg.core.<genexpr>", "pkg.core.<module>"),
                ("core.<module>", "pkg.core.<module>"),
                ("tests/test_box.py::TestBox::test_fill[a.py:1-(2)]", "tests.test_box.TestBox.test_fill"),
            ] {
                assert_eq!(method(files, name), whole, "{name}");
                assert_eq!(method(files, whole), whole);
            }
        });
    }

    #[test]
    fn a_name_that_fits_several_things_or_nothing_is_left_alone() {
        with_files(|files| {
            for name in ["run", "util.aid", "ill", "util.py::aid", "other.Box.fill", "pkg.Box.fill", "<module>", ""] {
                assert_eq!(method(files, name), name);
            }
            for name in ["util.py:1", "ore.py:5", "other/src/pkg/core.py:5", "core.py", "core.py:99999999999", "5"] {
                assert_eq!(line(files, name), name);
            }
        });
    }

    #[test]
    fn a_failure_line_is_a_statement_of_the_test_file() {
        with_files(|files| {
            for name in ["3", "4", "4.0", "line 4", "Line: 4", "test_box.py:4"] {
                assert_eq!(failure_line(files, name), Some(3), "{name}");
            }
            for name in ["core.py:3", "-3", "unknown"] {
                assert_eq!(failure_line(files, name), None, "{name}");
            }
        });
    }

    #[test]
    fn an_exception_is_its_bare_name() {
        for name in ["Bad", "pkg.errors.Bad", "f.<locals>.Bad", "Bad: see a.b", "Bad('x')", "<class 'pkg.Bad'>"] {
            assert_eq!(exception(name).as_deref(), Some("Bad"), "{name}");
        }
        assert_eq!(["None", "", "N/A"].map(exception), [None, None, None]);
    }
}
