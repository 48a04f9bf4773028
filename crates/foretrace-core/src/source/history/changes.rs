//! Finds the commits that change both source and tests, and splits the diff of each into those two parts.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use anyhow::Result;

use super::graph::{Commit, CommitGraph, Day};
use crate::event::{Event, Notify};
use crate::language::python::runner::Runner;
use crate::source::dataset::Instance;
use crate::source::repository::Repository;
use crate::text::pattern;

const MAX_FILES: usize = 100;
const MAX_DIFF_BYTES: usize = 512 << 10;
const MAX_INSTANCES: usize = 2000;
/// The commits that one run of git is asked about.
const BATCH: usize = 200;
/// No more than the helper that runs git reads back, so that output which it cut short is never used.
const MAX_BATCH_BYTES: usize = 32 << 20;
const ID_DIGITS: usize = 12;
/// Starts a commit in git's output. No line of a diff begins so, and `--name-only` quotes such a character.
const START: &str = "\u{1}";

/// A merge counts as one change where none of its commits does: the test and the fix are then in different ones.
pub fn instances(
    repository: &Repository,
    graph: &CommitGraph,
    (since, needs_tests): (Option<&Day>, bool),
    name: &str,
    notify: Notify,
) -> Result<Vec<Instance>> {
    let is_recent = |commit: &Commit| since.is_none_or(|since| commit.day > *since);
    let mut reader = Reader { repository, graph, needs_tests, mixed: BTreeMap::new() };
    let recent = (0..graph.commits.len()).filter(|place| is_recent(&graph.commits[*place]));
    let (mut instances, mut too_large) = (Vec::new(), 0);
    for batch in Vec::from_iter(recent).chunks(BATCH) {
        let mut parts = BTreeMap::new();
        for &place in batch {
            let commit = &graph.commits[place];
            let merged = if commit.parents.len() == 1 { Some(Vec::new()) } else { graph.merged_by(commit) };
            let merged = merged.filter(|merged| merged.iter().all(|part| is_recent(&graph.commits[*part])));
            parts.extend(merged.map(|merged| (place, merged)));
        }
        reader.classify(parts.keys().chain(parts.values().flatten()).copied())?;
        parts.retain(|place, merged| reader.is_mixed(*place) && !merged.iter().any(|part| reader.is_mixed(*part)));
        let (small, large): (Vec<usize>, Vec<usize>) =
            parts.keys().partition(|place| reader.mixed.get(place).is_some_and(|files| *files <= Some(MAX_FILES)));
        too_large += large.len();
        for (&place, diff) in small.iter().zip(reader.diffs(&small)?) {
            let commit = &graph.commits[place];
            match (diff, commit.parents.first()) {
                (Some(diff), Some(parent)) => instances.push(instance(name, commit, &graph.commits[*parent], &diff)),
                _ => too_large += 1,
            }
        }
        if instances.len() > MAX_INSTANCES {
            instances.truncate(MAX_INSTANCES);
            notify(Event::Warning(format!("only the newest {MAX_INSTANCES} changes to source and tests are used")));
            break;
        }
    }
    if too_large > 0 {
        notify(Event::Warning(format!(
            "commits of more than {MAX_FILES} files or {} KiB of diff are left out: {too_large}",
            MAX_DIFF_BYTES >> 10
        )));
    }
    Ok(instances)
}

struct Reader<'a> {
    repository: &'a Repository,
    graph: &'a CommitGraph,
    /// Without it, a commit that changes only source counts as mixed too.
    needs_tests: bool,
    /// Of each commit that has been looked at, the number of its files if it changes both source and tests.
    mixed: BTreeMap<usize, Option<usize>>,
}

impl Reader<'_> {
    fn is_mixed(&self, place: usize) -> bool {
        matches!(self.mixed.get(&place), Some(Some(_)))
    }

    fn classify(&mut self, places: impl Iterator<Item = usize>) -> Result<()> {
        let new = Vec::from_iter(places.filter(|place| !self.mixed.contains_key(place)).collect::<BTreeSet<_>>());
        for (&place, listed) in new.iter().zip(self.show(&new, &[], &["--name-status"])?) {
            let listed = String::from_utf8_lossy(listed.as_deref().unwrap_or_default());
            let files = listed.lines().filter_map(|line| line.split_once('\t'));
            let files: Vec<(&str, &str)> = files.map(|(status, path)| (status, path.trim_matches('"'))).collect();
            let tests = Tests::among(files.iter().map(|(_, path)| *path));
            let python = || files.iter().filter(|(_, path)| path.ends_with(".py"));
            let is_mixed = (!self.needs_tests || python().any(|(status, path)| *status != "D" && tests.hold(path)))
                && python().any(|(_, path)| !tests.hold(path) && !is_accessory(path));
            self.mixed.insert(place, is_mixed.then_some(files.len()));
        }
        Ok(())
    }

    /// The diff of each commit, unless it is too large.
    fn diffs(&self, places: &[usize]) -> Result<Vec<Option<String>>> {
        let options = ["--patch", "--binary", "--full-index"];
        let text = |diff: Vec<u8>| String::from_utf8(diff).ok().filter(|diff| diff.len() <= MAX_DIFF_BYTES);
        let diffs = places.iter().zip(self.show(places, &[], &options)?).map(|(place, diff)| match diff {
            // An instance holds text. In git's form for binary files, any bytes are text.
            Some(diff) if diff.len() <= MAX_DIFF_BYTES && str::from_utf8(&diff).is_err() => {
                Ok(self.show(&[*place], &["-c", "diff.default.binary=true"], &options)?.pop().flatten().and_then(text))
            }
            diff => Ok(diff.and_then(text)),
        });
        diffs.collect()
    }

    /// What git prints of each commit against its first parent, or nothing for one of which it prints too much.
    fn show(&self, places: &[usize], settings: &[&str], options: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let printed = self.repository.run(self.command(places, settings, options))?;
        if printed.len() > MAX_BATCH_BYTES {
            let (one, other) = places.split_at(places.len() / 2);
            return match one {
                [] => Ok(vec![None]),
                _ => Ok([self.show(one, settings, options)?, self.show(other, settings, options)?].concat()),
            };
        }
        let (mut shown, mut id) = (BTreeMap::<&[u8], Vec<u8>>::new(), &b""[..]);
        for line in printed.split_inclusive(|byte| *byte == b'\n') {
            match line.strip_prefix(START.as_bytes()) {
                Some(rest) => id = rest.trim_ascii(),
                None => shown.entry(id).or_default().extend(line),
            }
        }
        let take = |place: &usize| Some(shown.remove(self.graph.commits[*place].id.as_bytes()).unwrap_or_default());
        Ok(places.iter().map(take).collect())
    }

    fn command(&self, places: &[usize], settings: &[&str], options: &[&str]) -> Command {
        let mut command = self.repository.command();
        command.args(settings).args(["log", "--no-walk=unsorted", "-m", "--first-parent", "--no-renames"]);
        command.args(["--ignore-submodules=all", &format!("--format={START}%H")]).args(options);
        command.args(places.iter().map(|place| &self.graph.commits[*place].id)).arg("--");
        command
    }
}

pub fn instance_id(name: &str, commit: &str) -> String {
    format!("{name}-{}", commit.get(..ID_DIGITS).unwrap_or(commit))
}

fn instance(name: &str, commit: &Commit, parent: &Commit, diff: &str) -> Instance {
    let mut files: Vec<(&str, String)> = Vec::new();
    for line in diff.split_inclusive('\n') {
        // With no renames, both halves of the line name the same path.
        if let Some(paths) = line.strip_prefix("diff --git ") {
            let first = paths.get(..(paths.len() / 2).saturating_sub(1)).unwrap_or_default().trim_matches('"');
            files.push((first.strip_prefix("a/").unwrap_or(first), String::new()));
        }
        if let Some((_, text)) = files.last_mut() {
            text.push_str(line);
        }
    }
    let tests = Tests::among(files.iter().map(|(path, _)| *path));
    let part =
        |of_tests| files.iter().filter(|(path, _)| tests.hold(path) == of_tests).map(|(_, text)| &**text).collect();
    Instance {
        id: instance_id(name, &commit.id),
        repo: name.to_owned(),
        base_commit: parent.id.clone(),
        test_patch: part(true),
        patch: part(false),
        fail_to_pass: Vec::new(),
        workload: None,
        rebuild: None,
        pass_to_pass: Vec::new(),
        image: String::new(),
        runner: Runner::Pytest,
        installs: Vec::new(),
        variables: BTreeMap::new(),
    }
}

/// Tells a commit's tests and their data from its other files.
struct Tests<'a> {
    /// Inner folders named `test` or `testing` that hold tests. Others of those names are source, as `numpy/testing` is.
    folders: BTreeSet<&'a str>,
}

impl<'a> Tests<'a> {
    fn among(paths: impl Iterator<Item = &'a str>) -> Self {
        let folder = pattern!(r"^(.*/test(?:ing)?/)test_[^/]*\.py$");
        Self { folders: paths.filter_map(|path| Some(folder.captures(path)?.get(1)?.as_str())).collect() }
    }

    fn hold(&self, path: &str) -> bool {
        let by_name = pattern!(
            r"(?x)^(test|testing|Test|test_\w+)/ | ^test\.py$
            | (^|/)([Tt]ests|\w+_tests|unittests|testsuite|testdata|test_data|__snapshots__)/
            | (^|/)(test_[^/]*|[^/]*_tests?|tests|conftest)\.py$"
        );
        by_name.is_match(path) || self.folders.iter().any(|folder| path.starts_with(folder))
    }
}

/// Python that is no part of what the tests are about.
fn is_accessory(path: &str) -> bool {
    pattern!(r"^(docs?|examples?|benchmarks?|\.\w+)/|(^|/)(setup|noxfile)\.py$").is_match(path)
}
