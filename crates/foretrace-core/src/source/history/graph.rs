//! The commits of a repository, with their parents and dates.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;

use crate::error::usage;
use crate::source::repository::Repository;
use crate::text::pattern;

/// Older commits are not read.
const MAX_COMMITS: usize = 200_000;
/// A merge of more commits than this is a release or a long branch, and not one fix.
const MAX_MERGED: usize = 20;

/// A day in UTC as `YYYY-MM-DD`, which sorts as text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(String);

impl Day {
    pub fn parse(text: &str) -> Result<Self> {
        let exists = |parts: regex::Captures| {
            let [year, month, day] = parts.extract().1.map(|part| part.parse::<u32>().unwrap_or_default());
            let days = match month {
                2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
                4 | 6 | 9 | 11 => 30,
                1..=12 => 31,
                _ => 0,
            };
            (1..=days).contains(&day)
        };
        if !pattern!(r"^([0-9]{4})-([0-9]{2})-([0-9]{2})$").captures(text.trim()).is_some_and(exists) {
            return Err(usage(
                format!("--since `{text}` is not a date"),
                "Write it as YYYY-MM-DD, such as 2025-06-30.",
            ));
        }
        Ok(Self(text.trim().to_owned()))
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub struct Commit {
    pub id: String,
    /// By their place in the graph.
    pub parents: Vec<usize>,
    /// When it was written or committed, whichever is earlier: a rebase does not make old code new to a model.
    pub day: Day,
}

pub struct CommitGraph {
    /// Newest first, and each before its parents.
    pub commits: Vec<Commit>,
}

impl CommitGraph {
    pub fn read(repository: &Repository) -> Result<Self> {
        let mut command = repository.command();
        command.env("TZ", "UTC0").args(["log", "--date-order", "--date=short-local", "--format=%H,%P,%ad,%cd"]);
        command.arg(format!("--max-count={MAX_COMMITS}")).args([&repository.commit, "--"]);
        let printed = repository.run(command)?;
        let printed = String::from_utf8_lossy(&printed);
        let rows: Vec<[&str; 4]> =
            printed.lines().filter_map(|line| Vec::from_iter(line.split(',')).try_into().ok()).collect();
        let places: BTreeMap<&str, usize> = rows.iter().enumerate().map(|(place, [id, ..])| (*id, place)).collect();
        let commits = rows.iter().map(|&[id, parents, written, committed]| {
            let parents: Option<_> = parents.split_whitespace().map(|parent| places.get(parent).copied()).collect();
            Commit { id: id.into(), parents: parents.unwrap_or_default(), day: Day(written.min(committed).into()) }
        });
        Ok(Self { commits: commits.collect() })
    }

    /// Whether no commit after that day is cut off from its parents.
    pub fn begins_by(&self, day: &Day) -> bool {
        self.commits.iter().all(|commit| !commit.parents.is_empty() || commit.day <= *day)
    }

    /// The commits that a merge of two parents brings in, if they are few.
    pub fn merged_by(&self, merge: &Commit) -> Option<Vec<usize>> {
        let &[trunk, branch] = merge.parents.as_slice() else { return None };
        // Whether the trunk reaches each commit. That is settled by the time that all newer ones have been taken.
        let mut pending = BTreeMap::from([(branch, false)]);
        pending.insert(trunk, true);
        let mut merged = Vec::new();
        while pending.values().any(|on_trunk| !on_trunk) && merged.len() <= MAX_MERGED {
            let (place, on_trunk) = pending.pop_first()?;
            merged.extend((!on_trunk).then_some(place));
            for parent in &self.commits[place].parents {
                *pending.entry(*parent).or_default() |= on_trunk;
            }
        }
        (merged.len() <= MAX_MERGED).then_some(merged)
    }
}
