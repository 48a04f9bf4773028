//! Reads a checkout of SWE-Flux: `qa_instances/REPOSITORY/ID/oracle.json`, with the question's own files beside it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::error::usage;
use crate::language::python::syntax;
use crate::source::dataset::Filter;

pub const QUESTIONS: &str = "qa_instances";
const LARGEST_ORACLE: u64 = 16 << 20;

/// A folder of the checkout, its repository on GitHub, and the commit that its questions are about.
const REPOSITORIES: [(&str, &str, &str); 12] = [
    ("cfnlint_qa", "aws-cloudformation/cfn-lint", "89ea045335200022a08aefa933beaa9b4c73e10d"),
    ("faker_qa", "joke2k/faker", "2a1053c5ca995c30d52f60ae575f8bb2ef92b0d2"),
    ("Keras", "keras-team/keras", "d865f5f0f2b7862afb96a4bf3dabdd0d464e5da9"),
    ("matplotlib_qa", "matplotlib/matplotlib", "690c55f736bbb285ef9e2a7e9f1634fdc53a5542"),
    ("pybamm_qa", "pybamm-team/PyBaMM", "1a39a994298a90fbcdd4d5dfea5958428740f150"),
    ("pydata_xarray", "pydata/xarray", "969d991ef41dd2be55d7d98609a447733fac1bac"),
    ("python-control", "python-control/python-control", "394e1c2c638cc0fe37d584fee6e4799794b3666e"),
    ("qtile", "qtile/qtile", "6bdc74f9be39d550c551b1b4268252f4d4a74ee2"),
    ("reflex_qa", "reflex-dev/reflex", "6afcaf60bde184258b79d3bba8eb35046a87a073"),
    ("Sympy", "sympy/sympy", "5f88b01afcd7d429ffb6e549f028b34be6b28ba0"),
    ("Telegram_bot", "python-telegram-bot/python-telegram-bot", "2d5f4a68bbf4689103db596576f719f6237f3d77"),
    ("yt_dlp", "yt-dlp/yt-dlp", "9d5e6de2e7a47226d1f72c713ad45c88ba01db68"),
];

pub fn is_checkout(source: &str) -> bool {
    Path::new(source).join(QUESTIONS).is_dir()
}

/// The git URL, with its commit, that a folder stands for.
pub fn address(folder: &str) -> Option<String> {
    let (_, name, commit) = REPOSITORIES.iter().find(|(known, ..)| *known == folder)?;
    Some(format!("https://github.com/{name}.git@{commit}"))
}

pub struct PublishedQuestion {
    /// The folder of its repository.
    pub repo: String,
    pub id: String,
    folder: PathBuf,
}

#[derive(Deserialize)]
pub struct Oracle {
    question_kind: String,
    pub question: String,
    pub template_answer: Value,
    pub oracle_answer: Value,
}

impl Oracle {
    /// The labels' numbers have changed over time, and their words have not. Some have no number.
    pub fn kind(&self) -> &str {
        let numbered =
            self.question_kind.split_once('_').filter(|(first, _)| first.ends_with(|c: char| c.is_ascii_digit()));
        numbered.map_or(&self.question_kind, |(_, words)| words)
    }
}

/// The questions that the filter chooses, sorted.
pub fn entries(checkout: &Path, filter: &Filter) -> Result<Vec<PublishedQuestion>> {
    let folders = |folder: &Path| -> Result<Vec<(String, PathBuf)>> {
        let inside = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?.flatten();
        let mut found: Vec<_> =
            inside.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path()))).collect();
        found.retain(|(_, path)| path.is_dir());
        found.sort();
        Ok(found)
    };
    let mut all = Vec::new();
    for (repo, folder) in folders(&checkout.join(QUESTIONS))? {
        let questions = folders(&folder)?.into_iter().filter(|(_, folder)| folder.join("oracle.json").is_file());
        all.extend(questions.map(|(id, folder)| PublishedQuestion { repo: repo.clone(), id, folder }));
    }
    if all.is_empty() {
        let message = format!("{} holds no REPOSITORY/ID/oracle.json", checkout.join(QUESTIONS).display());
        return Err(usage(message, "Name the top folder of a checkout of SWE-Flux."));
    }
    let mut keep = |flag: &str, wanted: &[String], name: fn(&PublishedQuestion) -> &String| {
        if let Some(unknown) = wanted.iter().find(|wanted| !all.iter().any(|entry| name(entry) == *wanted)) {
            let nearest = all.iter().map(name).min_by_key(|known| strsim::levenshtein(known, unknown));
            let hint = format!("The nearest is {}.", nearest.map_or("", String::as_str));
            return Err(usage(format!("{flag} {unknown} names no question of the checkout"), hint));
        }
        all.retain(|entry| wanted.is_empty() || wanted.contains(name(entry)));
        Ok(())
    };
    keep("--repo", &filter.repos, |entry| &entry.repo)?;
    keep("--instance", &filter.instances, |entry| &entry.id)?;
    Ok(all)
}

impl PublishedQuestion {
    /// The error says what is wrong with the file.
    pub fn oracle(&self) -> Result<Oracle, String> {
        let path = self.folder.join("oracle.json");
        if path.metadata().is_ok_and(|file| file.len() > LARGEST_ORACLE) {
            return Err(format!("it is larger than {} MiB", LARGEST_ORACLE >> 20));
        }
        let text = fs::read_to_string(path).map_err(|error| error.to_string())?;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())
    }

    /// Its tests, by their paths in the repository. Any other file may be the parser of its trace, which gives it away.
    pub fn files(&self) -> Vec<(String, String)> {
        let mut files = python_files(&self.folder.join("files"));
        files.retain(|(path, _)| {
            let name = path.rsplit('/').next().unwrap_or(path);
            matches!(name, "testcase.py" | "conftest.py") || name.ends_with("_test.py") || name.starts_with("test_")
        });
        files
    }
}

/// The path and text of each Python file under a folder that can be read. Links are not followed.
pub fn python_files(root: &Path) -> Vec<(String, String)> {
    let walk = ignore::WalkBuilder::new(root).standard_filters(false).hidden(true).sort_by_file_path(Path::cmp).build();
    let read = |entry: ignore::DirEntry| {
        let path = entry.path().strip_prefix(root).ok()?.to_str().filter(|path| path.ends_with(".py"))?;
        let is_small =
            entry.metadata().is_ok_and(|file| file.is_file() && file.len() <= syntax::tree::MAX_BYTES as u64);
        let bytes = is_small.then(|| fs::read(entry.path()).ok())??;
        Some((path.to_owned(), syntax::decode(&bytes).ok()?))
    };
    walk.flatten().filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_loses_its_number_and_no_word() {
        for (label, kind) in [("M2_Loops", "Loops"), ("control_flow_prediction", "control_flow_prediction")] {
            let (template_answer, oracle_answer) = Default::default();
            let oracle =
                Oracle { question_kind: label.into(), question: String::new(), template_answer, oracle_answer };
            assert_eq!(oracle.kind(), kind);
        }
    }
}
