//! Finds a subject's tests, and those that the user's selectors name.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use anyhow::Result;

use super::{Lab, file_of};
use crate::digest::Digest;
use crate::error::{failure, usage};
use crate::worker::{Collection, Ending, Worker};

pub struct Discovered {
    /// Sorted, whatever order a plugin gave them.
    pub tests: Vec<String>,
    /// Doctests and plugins' checks.
    pub others: Vec<String>,
    /// Files that could not be imported, or the selectors that point into them.
    pub unimportable: Vec<(String, Ending)>,
}

impl Lab<'_> {
    /// The tests that the selectors name, or all of them.
    pub fn discover(&self, worker: &mut Worker, selectors: &[String]) -> Result<Discovered> {
        let paths = self.selected_paths(selectors)?;
        let selectors = selectors.iter().map(|selector| self.resolve(selector)).collect::<Result<Vec<_>>>()?;
        let Collection { tests, others, problems, .. } = self.collect(worker, &paths, !selectors.is_empty())?;
        let wanted = |id: &String| selectors.is_empty() || selectors.iter().any(|selector| selects(selector, id));
        let mut unimportable = Vec::new();
        for problem in problems {
            let inside: Vec<&String> = selectors.iter().filter(|selector| selects(&problem.file, selector)).collect();
            let names = if inside.is_empty() { vec![&problem.file] } else { inside };
            unimportable.extend(names.into_iter().map(|name| (name.clone(), problem.ending.clone())));
        }
        for selector in &selectors {
            if !tests.iter().chain(unimportable.iter().map(|(name, _)| name)).any(|id| selects(selector, id)) {
                return Err(self.no_such_test(selector, &tests));
            }
        }
        if tests.is_empty() && unimportable.is_empty() {
            return Err(self.no_tests());
        }
        Ok(Discovered {
            tests: tests.into_iter().filter(wanted).collect::<BTreeSet<_>>().into_iter().collect(),
            others: others.into_iter().filter(wanted).collect(),
            unimportable,
        })
    }

    /// The selectors that name benchmarks, which are workloads, and the others.
    pub fn benchmarks_and_tests(&self, selectors: &[String]) -> (Vec<String>, Vec<String>) {
        selectors.iter().cloned().partition(|selector| self.language().names_benchmark(selector))
    }

    /// The files and folders that hold the selected tests. None stands for all.
    pub fn selected_paths(&self, selectors: &[String]) -> Result<Vec<String>> {
        let paths = selectors.iter().map(|selector| Ok(file_of(&self.resolve(selector)?).to_owned()));
        let paths = paths.collect::<Result<BTreeSet<String>>>()?;
        let all = Vec::from_iter(self.host.subject.tree.member.clone());
        Ok(if paths.is_empty() || paths.contains("") { all } else { paths.into_iter().collect() })
    }

    /// What the runner finds in these files and folders. Where tests `are_named`, an exception in `conftest.py` is a
    /// result: those tests are errors.
    pub(super) fn collect(&self, worker: &mut Worker, paths: &[String], are_named: bool) -> Result<Collection> {
        let key = Digest::of_parts([self.key.as_str()].into_iter().chain(paths.iter().map(String::as_str)));
        self.suite.remember("tests", &key, || {
            let collection = worker.discover(paths)?;
            match collection.problems.iter().find(|problem| problem.file.is_empty()) {
                Some(problem) if !are_named || problem.ending.exception_type.is_none() => Err(failure(
                    format!("{} cannot start: {}", self.host.runner.name(), problem.ending.describe()),
                    self.language().advice(&[&problem.ending.describe()]),
                )),
                _ => Ok(collection),
            }
        })
    }

    /// Brings a selector to the form of an id. It may be a path from here, or a name of the language's own form.
    pub(crate) fn resolve(&self, selector: &str) -> Result<String> {
        let subject = self.host.subject;
        let path = Path::new(file_of(selector));
        let rest = &selector[file_of(selector).len()..];
        let from_here =
            path.canonicalize().ok().and_then(|path| Some(path.strip_prefix(&subject.source).ok()?.to_owned()));
        let own = Path::new(subject.tree.member.as_deref().unwrap_or_default());
        for path in
            [Some(own.join(path)), Some(path.to_owned()), from_here.map(|it| own.join(it))].into_iter().flatten()
        {
            let parts: Option<Vec<&str>> = (path.components().filter(|part| *part != Component::CurDir))
                .map(|part| if let Component::Normal(name) = part { name.to_str() } else { None })
                .collect();
            if let Some(parts) = parts.filter(|_| subject.tree.root.join(&path).exists()) {
                return Ok(parts.join("/") + rest);
            }
        }
        self.language().resolve_name(self, selector)?.ok_or_else(|| {
            let example = self.language().facts().example_test;
            let hint = format!("Name a test from the project's root, as in --test {example}.");
            usage(format!("{} has no file or folder {}", subject.source, path.display()), hint)
        })
    }

    pub(crate) fn no_such_test(&self, selector: &str, tests: &[String]) -> anyhow::Error {
        let shared = |id: &&String| id.bytes().zip(selector.bytes()).take_while(|(a, b)| a == b).count();
        match tests.iter().rev().max_by_key(shared) {
            Some(nearest) => usage(format!("there is no test {selector}"), format!("The nearest is {nearest}.")),
            None => {
                usage(format!("{} finds no test in {selector}", self.host.runner.name()), self.host.runner.advice())
            }
        }
    }

    fn no_tests(&self) -> anyhow::Error {
        let source = &self.host.subject.source;
        let hint = if source.starts_with("pypi:") {
            "This release does not hold its tests, and no repository with them was found. Name the project's git URL instead."
        } else {
            self.host.runner.advice()
        };
        failure(format!("{} finds no tests in {source}", self.host.runner.name()), hint)
    }
}

/// Whether an id is the selector or lies below it. The empty selector is the whole project.
pub(crate) fn selects(selector: &str, id: &str) -> bool {
    let boundary = |rest: &str| rest.is_empty() || ["/", "::", "["].iter().any(|start| rest.starts_with(start));
    selector.is_empty() || id.strip_prefix(selector).is_some_and(boundary)
}

#[cfg(test)]
mod tests {
    use super::selects;

    #[test]
    fn a_selector_names_whole_parts_of_an_id() {
        let id = "tests/test_a.py::TestB::test_c[1]";
        for selector in ["", "tests", "tests/test_a.py", "tests/test_a.py::TestB", "tests/test_a.py::TestB::test_c", id]
        {
            assert!(selects(selector, id), "{selector}");
        }
        for selector in ["test", "tests/test_a.py::Test", "tests/test_a.py::TestB::test_", "tests/test_a"] {
            assert!(!selects(selector, id), "{selector}");
        }
    }
}
