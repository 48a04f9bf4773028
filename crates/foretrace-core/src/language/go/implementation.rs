//! Go as the rest of foretrace sees it.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result};
use regex::{Captures, Regex};

use super::{analysis, benchmarks, folder_of, is_test_file, origins, subject, syntax};
use crate::digest::Digest;
use crate::error::usage;
use crate::event::Notify;
use crate::language::estimate::{Estimate, ShownFile};
use crate::language::mutation::Mutation;
use crate::language::origins::{Methods, Origins, Shown};
use crate::language::outline::Outline;
use crate::language::{Language, LanguageFacts, Templates, WorkloadSearch};
use crate::record::{Edits, Entry, Lab, Place, Workload};
use crate::source::listing::Listing;
use crate::source::{Checkout, Subject, Tree};
use crate::text::pattern;
use crate::worker::Worker;

const BENCHMARKS: &str = "Its workloads are its Benchmark functions. Add one to a _test.go file.";
const REVISIONS: &str = "Compare two revisions with --against REV.";
const GO_TEST: &str = "Its tests run as `go test` runs them. Pass build tags with --env GOFLAGS=-tags=NAME.";

/// The text of a prompt, after the paragraphs that several prompts share.
macro_rules! template {
    ($name:literal) => {
        concat!(include_str!("prompts/rules.jinja"), include_str!(concat!("prompts/", $name, ".jinja")))
    };
}

#[derive(Debug)]
pub struct Go;

impl Language for Go {
    fn facts(&self) -> &'static LanguageFacts {
        &LanguageFacts {
            name: "go",
            title: "Go",
            extension: ".go",
            example_test: "parser/parser_test.go::TestParse, or by its name alone",
            tasks: Some(&["resources", "change"]),
            lacks: &[
                ("--python", "It uses the `go` on PATH."),
                ("--setup", "Run the command in the module's folder first."),
                ("--runner", GO_TEST),
                ("--runner-arg", GO_TEST),
                ("--workload", BENCHMARKS),
                ("--workloads-by", BENCHMARKS),
                ("--kind growth", "A benchmark declares no size. Pass --kind cost or --kind breaks."),
                ("--kind cost without --against", "Compare two revisions with --against REV, or pass --kind breaks."),
                ("--bugs history", REVISIONS),
                ("--since", REVISIONS),
                ("--perturb", "Leave it out."),
                ("--access analysis", "Ask with --access files, which has the tools that read and search."),
            ],
            times_under_any_instrument: false,
            peak_of: "With the collector off, the heap",
            failed_check: "Fail",
            common_errors: &["DivideByZero", "NilDereference", "OutOfRange", "Panic", "TypeAssertion"],
            templates: Templates {
                test: template!("test"),
                workload: template!("workload"),
                ratios: template!("ratios"),
                breaks: include_str!("prompts/breaks.jinja"),
            },
        }
    }

    fn marks(&self, root: &Path) -> bool {
        root.join("go.mod").is_file()
    }

    fn prepare(&self, checkout: Checkout) -> Result<Subject> {
        subject::prepare(checkout)
    }

    /// As the pattern `./...` has it, which leaves out these folders, and other modules.
    fn is_source(&self, path: &str, project: &Listing) -> bool {
        let mut folders = Path::new(path).ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        path.ends_with(".go")
            && !pattern!(r"^vendor/|(^|/)(testdata/|[._])").is_match(path)
            && !folders.any(|folder| project.has(folder.join("go.mod")))
    }

    fn is_test_support(&self, name: &str) -> bool {
        is_test_file(name)
    }

    fn is_compiled_in(&self, path: &str) -> bool {
        pattern!(r"\.(s|c|h|cc|cpp)$").is_match(path) && !pattern!(r"^vendor/|(^|/)testdata/").is_match(path)
    }

    fn advice(&self, failures: &[&str]) -> String {
        let any = |pattern: &Regex| failures.iter().any(|failure| pattern.is_match(failure));
        if any(pattern!(r"build constraints exclude all|cgo")) {
            "If it needs cgo, pass --env CGO_ENABLED=1. Pass build tags with --env GOFLAGS=-tags=NAME."
        } else if any(pattern!(r"GOPROXY=off|cannot find module|no required module|missing go\.sum")) {
            "A module could not be fetched. Check that `go mod download` works in the project's folder."
        } else {
            "Check that `go test ./...` passes with no network. --env, --read and --allow-port open the sandbox."
        }
        .into()
    }

    /// The form is that of `go test -v`, as in `TestParse/empty`.
    fn resolve_name(&self, lab: &Lab, selector: &str) -> Result<Option<String>> {
        let (function, mut ids) = (selector.split('/').next().unwrap_or_default(), Vec::new());
        for path in lab.host.sources.iter().filter(|path| is_test_file(path)) {
            let file = lab.sources.file(path, &Edits::default())?;
            if file.outline().is_some_and(|outline| outline.methods().any(|method| method.name == function)) {
                ids.push(format!("{path}::{selector}"));
            }
        }
        match &ids[..] {
            [first, second, ..] => Err(usage(
                format!("{} files have a function {function}", ids.len()),
                format!("Name one with its file, as in {first} or {second}."),
            )),
            [] if pattern!(r"^(Test|Benchmark)\w*$").is_match(function) => Err(usage(
                format!("no _test.go file of {} has a function {function}", lab.host.subject.source),
                "`go test -list . ./...` lists the names.",
            )),
            _ => Ok(ids.pop()),
        }
    }

    fn names_benchmark(&self, selector: &str) -> bool {
        pattern!(r"(^|\.go::)Benchmark([^\p{Ll}]|$)").is_match(selector)
    }

    fn workloads(
        &self,
        lab: &Lab,
        worker: &mut Worker,
        search: WorkloadSearch,
        notify: Notify,
    ) -> Result<Vec<Workload>> {
        benchmarks::find(lab, worker, search, notify)
    }

    fn decode(&self, bytes: &[u8]) -> Result<String> {
        let text = str::from_utf8(bytes).context("it is not UTF-8")?;
        Ok(text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n"))
    }

    /// The file's folder with dots, since the names of packages are not unique. The root has only its package's name.
    fn module(&self, path: &str, text: &str, _: &Tree) -> String {
        match folder_of(path) {
            "" => syntax::package_name(text).unwrap_or("main").trim_end_matches("_test").to_owned(),
            folder => folder.replace('/', "."),
        }
    }

    fn outline(&self, path: &str, text: &str) -> Result<Outline> {
        syntax::outline(text, !is_test_file(path))
    }

    fn without_prose(&self, text: &str, _: &Outline) -> Result<String> {
        syntax::without_comments(text)
    }

    fn likenesses(&self, text: &str) -> HashMap<String, Digest> {
        syntax::likenesses(text)
    }

    fn definitions(&self) -> Vec<&'static Regex> {
        vec![
            pattern!(r"\b(?:func(?: \([^)]*\))?|type|var|const) +(\w+)"),
            pattern!(r"([\w, ]+?) *:="),
            // A field, a parameter or a part of a group of declarations, and a label.
            pattern!(r"(?m)(?:^\t|[(,] ?)(\w+(?:, \w+)*) +[\w*\[.=]"),
            pattern!(r"(?m)^\t*(\w+):?$"),
        ]
    }

    fn mutations(&self, source: &[u8], lines: &BTreeSet<u32>) -> Result<Vec<Mutation>> {
        syntax::mutation::candidates(&self.decode(source)?, lines)
    }

    fn mutate(&self, source: &[u8], mutation: &Mutation) -> Result<Vec<u8>> {
        syntax::mutation::apply(source, mutation)
    }

    fn add_origins(&self, found: &mut Origins, side: &Shown, places: &[&Place], _: Option<Entry>) -> Result<()> {
        origins::add(found, side, places)
    }

    /// The functions that ran before the test are in `code` already.
    fn early_readers(
        &self,
        side: &Shown,
        _: &str,
        code: &Methods,
        stack: &[(String, u32)],
    ) -> Result<Option<Vec<Place>>> {
        Ok(origins::is_read_for(side, code, stack)?.then(Vec::new))
    }

    /// A profile has `example.org/m/scan.(*Lexer[...]).Next.func1` for `scan.Lexer.Next`.
    fn plain_method<'a>(&self, name: &'a str) -> Cow<'a, str> {
        let decoration =
            pattern!(r"^[\w-]+\.[a-z]+/(?:[\w.-]+/)*|(?:\.(?:func|gowrap|deferwrap)\d+(?:\.\d+)*|-range\d+)+$");
        let plain = pattern!(r"\(\*?(\w+)(?:\[[^\]]*\])?\)\.|\[[^\]]*\]")
            .replace_all(name.trim(), |found: &Captures| {
                found.get(1).map(|receiver| format!("{}.", receiver.as_str())).unwrap_or_default()
            });
        decoration.replace_all(&plain, "").into_owned().into()
    }

    fn estimate(&self, files: &[ShownFile], test: &str) -> Estimate {
        analysis::predict(files, test)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::listing::ListedFile;

    #[test]
    fn a_name_as_a_profile_spells_it_becomes_plain() {
        for name in [
            "scan.Lexer.Next",
            "scan.(*Lexer).Next",
            "scan.(Lexer).Next",
            "scan.Lexer[T].Next",
            "example.org/m/scan.(*Lexer[...]).Next.func1.2",
        ] {
            assert_eq!(Go.plain_method(name), "scan.Lexer.Next", "{name}");
        }
    }

    #[test]
    fn the_sources_are_the_files_of_this_module_alone() {
        let nodes = [
            ("go.mod".into(), ListedFile::Folder { mode: 0 }),
            ("tools/go.mod".into(), ListedFile::Folder { mode: 0 }),
        ];
        let project = Listing { root: "/".into(), nodes: nodes.into() };
        let paths = ["a.go", "b/b_test.go", "vendor/c/c.go", "b/testdata/d.go", "_e/e.go", "tools/f/f.go", "g.s"];
        assert_eq!(paths.map(|path| Go.is_source(path, &project)), [true, true, false, false, false, false, false]);
    }
}
