//! Python as the rest of foretrace sees it.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use regex::Regex;

use super::environment::build::is_built_from;
use super::environment::manifest::Manifest;
use super::syntax::{self, bare, mutation, tables};
use super::{advice, analysis, copies, early_reads, origins, subject, workloads};
use crate::digest::Digest;
use crate::event::Notify;
use crate::language::estimate::{Estimate, ShownFile};
use crate::language::listing::LineRange;
use crate::language::mutation::Mutation;
use crate::language::origins::{Methods, Origins, Shown};
use crate::language::outline::Outline;
use crate::language::slice::SliceFile;
use crate::language::{Language, LanguageFacts, Purpose, Templates, WorkloadSearch};
use crate::record::{Entry, Lab, Place, Workload};
use crate::source::listing::Listing;
use crate::source::{Checkout, Options, Subject, Tree};
use crate::text::pattern;
use crate::worker::Worker;

const MISSING_PIECES: &str = "Check that the tests run in this environment. --setup COMMAND installs what is missing, \
     --python PATH uses an environment of yours, and --env, --read and --allow-port open the sandbox.";

#[derive(Debug)]
pub struct Python;

impl Language for Python {
    fn facts(&self) -> &'static LanguageFacts {
        &LanguageFacts {
            name: "python",
            title: "Python",
            extension: ".py",
            example_test: "tests/test_x.py::TestClass::test_name",
            tasks: None,
            lacks: &[],
            times_under_any_instrument: true,
            peak_of: "Live memory",
            failed_check: "AssertionError",
            common_errors: &["AttributeError", "IndexError", "KeyError", "TypeError", "ValueError"],
            templates: Templates {
                test: include_str!("prompts/test.jinja"),
                workload: include_str!("prompts/workload.jinja"),
                ratios: include_str!("prompts/ratios.jinja"),
                breaks: include_str!("prompts/breaks.jinja"),
            },
        }
    }

    /// A stray script is no project: that takes packaging files, or tests at the root or in a folder for them.
    fn marks(&self, root: &Path) -> bool {
        let files =
            ["", "test", "tests"].into_iter().flat_map(|folder| root.join(folder).read_dir()).flatten().flatten();
        let mut names = files.map(|file| file.file_name().to_string_lossy().into_owned());
        ["pyproject.toml", "setup.py", "setup.cfg", "manage.py"].iter().any(|name| root.join(name).is_file())
            || names.any(|name| name.starts_with("test") && name.ends_with(".py") || name.ends_with("_test.py"))
    }

    fn is_implied(&self, source: &str, options: &Options) -> bool {
        source.starts_with("pypi:") || options.python.is_some()
    }

    fn prepare(&self, checkout: Checkout) -> Result<Subject> {
        subject::prepare(checkout)
    }

    fn is_source(&self, path: &str, _: &Listing) -> bool {
        path.ends_with(".py")
    }

    fn copies<'a>(&self, project: &'a Listing, import_roots: &[String]) -> BTreeSet<&'a str> {
        copies::copies(project, import_roots)
    }

    fn is_test_support(&self, name: &str) -> bool {
        name == "conftest.py"
    }

    fn is_compiled_in(&self, path: &str) -> bool {
        is_built_from(path)
    }

    fn license(&self, tree: &Tree) -> Option<String> {
        Manifest::read(&tree.listing(), tree.member.as_deref().unwrap_or_default().as_ref()).ok()?.license()
    }

    fn advice(&self, failures: &[&str]) -> String {
        failures.iter().find_map(|failure| advice::for_tests(failure)).unwrap_or(MISSING_PIECES.into())
    }

    /// The form is unittest's dotted name.
    fn resolve_name(&self, lab: &Lab, selector: &str) -> Result<Option<String>> {
        Ok(lab.host.sources.iter().filter(|source| !source.ends_with("__init__.py")).find_map(|source| {
            let rest = selector.strip_prefix(&syntax::module_name(source, &lab.host.subject.tree.import_roots))?;
            (rest.is_empty() || rest.starts_with('.')).then(|| format!("{source}{}", rest.replace('.', "::")))
        }))
    }

    fn workloads(
        &self,
        lab: &Lab,
        worker: &mut Worker,
        search: WorkloadSearch,
        notify: Notify,
    ) -> Result<Vec<Workload>> {
        let find = if search.purpose == Purpose::Compare { workloads::find_singles } else { workloads::find };
        find((lab, worker), search.selectors, search.wanted, search.seed, notify)
    }

    fn decode(&self, bytes: &[u8]) -> Result<String> {
        syntax::decode(bytes)
    }

    fn module(&self, path: &str, _: &str, tree: &Tree) -> String {
        syntax::module_name(path, &tree.import_roots)
    }

    fn outline(&self, _: &str, text: &str) -> Result<Outline> {
        Outline::parse(text)
    }

    fn without_prose(&self, text: &str, outline: &Outline) -> Result<String> {
        bare::without_prose(text, outline)
    }

    fn likenesses(&self, text: &str) -> HashMap<String, Digest> {
        syntax::program::likeness::of_functions(text)
    }

    fn definitions(&self) -> Vec<&'static Regex> {
        vec![
            pattern!(r"\b(?:def|class|as) +(\w+)"),
            pattern!(r"\bdef +\w+\(((?:[^()]|\([^()]*\))*)\)"),
            pattern!(r"\bfor +([\w, ()]+?) +in\b"),
            pattern!(r"(\w+) *:="),
            pattern!(r"(?m)^[ \t]*([\w., *]+?)(?: *:[^=\n]*)?(?: += |=[^=\n].*[^,\n]$|=[^=,\n]$)"),
        ]
    }

    fn mutations(&self, source: &[u8], lines: &BTreeSet<u32>) -> Result<Vec<Mutation>> {
        mutation::candidates(source, lines)
    }

    fn mutate(&self, source: &[u8], mutation: &Mutation) -> Result<Vec<u8>> {
        mutation.apply(source)
    }

    fn add_origins(&self, found: &mut Origins, side: &Shown, places: &[&Place], entry: Option<Entry>) -> Result<()> {
        origins::add(found, side, places, entry)
    }

    fn early_readers(
        &self,
        side: &Shown,
        test: &str,
        code: &Methods,
        stack: &[(String, u32)],
    ) -> Result<Option<Vec<Place>>> {
        early_reads::readers(side, test, code, stack)
    }

    fn cut_tables(
        &self,
        files: &[SliceFile],
        modules: &[Option<&str>],
        script: &str,
        shown: &mut [Vec<Vec<LineRange>>],
    ) {
        tables::cut_unnamed(files, modules, script, shown);
    }

    fn estimate(&self, files: &[ShownFile], test: &str) -> Estimate {
        analysis::predict(files, test)
    }
}
