//! How a project's tests are started when the user does not say: the runner, its script and the variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use super::django::DjangoTests;
use super::doctests;
use super::environment::automation;
use super::environment::manifest::Manifest;
use super::environment::test_needs::pytest_configurations;
use super::runner::Runner;
use crate::source::Tree;
use crate::source::listing::Listing;
use crate::text::{captured, pattern};

const MOST_SETTINGS_FILES: usize = 40;
/// For a key that only has to be the same within one run.
const ANY_SECRET: &str = "a-key-that-only-these-tests-use-and-that-protects-nothing";

/// The driver is sent all of this.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct TestLaunch {
    /// None where the environment decides.
    pub runner: Option<Runner>,
    /// The script that starts Django's runner.
    pub script: Option<String>,
    /// The folder from which Django's settings are imported.
    pub settings_folder: Option<String>,
    /// The folders of packages whose tests are listed apart, since their names may clash.
    pub parts: Vec<PathBuf>,
    /// The user's own come before these.
    pub variables: BTreeMap<String, String>,
}

impl TestLaunch {
    pub fn of(tree: &Tree) -> Self {
        let project = tree.listing();
        let manifests = Manifest::with_members(&project).unwrap_or_default();
        let mut launch = Self { variables: demanded_variables(&project), ..Self::default() };
        let lists_them_itself = |root: &Manifest| pytest_configurations(&project, root).concat().contains("testpaths");
        if let Some(root) = manifests.first().filter(|root| tree.member.is_none() && !lists_them_itself(root)) {
            launch.parts = root.members(&project);
        }
        if project.has_folder(doctests::FOLDER) {
            launch.runner = Some(Runner::Unittest);
        } else if let Some(django) = DjangoTests::of(&project, &manifests) {
            if !django.is_under_pytest {
                (launch.runner, launch.script) = (Some(Runner::Manage), django.script);
            }
            if let Some((module, folder)) = django.settings {
                launch.variables.insert("DJANGO_SETTINGS_MODULE".into(), module);
                launch.settings_folder = Some(folder);
            }
        }
        launch
    }
}

/// The variables that the project's settings cannot do without, with the values that its own automation or its sample
/// of a `.env` file gives them. Any other variable could change what a test does, unseen by a prompt.
fn demanded_variables(project: &Listing) -> BTreeMap<String, String> {
    let files = || project.files().map(|(path, _)| path);
    let configures = pattern!(r"^([^/]+/){0,3}(\w*settings(/\w+)?|config)\.py$");
    let paths = files().filter(|path| configures.is_match(path) && !path.contains("prod")).take(MOST_SETTINGS_FILES);
    let code = String::from_iter(paths.filter_map(|path| project.text(path)));
    let demands = pattern!(r#"(?:environ\[|\b(?:env(?:\.\w+)?|config)\()["']([A-Z]\w+)["'][\])](?:[^ ]| [^=]|$)"#);
    let optional = pattern!(r#"(?:getenv\(|environ\.get\(|if )["'](\w+)["']"#);
    let optional = BTreeSet::from_iter(captured(optional, &code));
    let secrets = captured(pattern!(r#"(?:getenv|environ\.get)\(["'](\w*SECRET_KEY)["']\)\s*\n"#), &code);
    let names = BTreeSet::from_iter(captured(demands, &code).filter(|name| !optional.contains(name)).chain(secrets));
    if names.is_empty() || project.has(".env") {
        return BTreeMap::new();
    }
    let is_sample =
        pattern!(r"^([^/]+/)?(\.?env[._-](test|ci|example|sample|template|dist)|(example|sample|test)\.env)$");
    let mut texts = automation::texts(project);
    texts.extend(files().filter(|path| is_sample.is_match(path)).filter_map(|path| project.text(path)));
    let setting = pattern!(r#"(?m)^[ \t]*(?:export )?([A-Z]\w+)[ \t]*[=:][ \t]*["']?([^\s"'${}]+)["']?[ \t]*$"#);
    let value = |name: &str| {
        let mut all = texts.iter().flat_map(|text| setting.captures_iter(text));
        let stated = all.find(|found| &found[1] == name).map(|found| found[2].to_owned());
        Some((name.to_owned(), stated.or(name.ends_with("SECRET_KEY").then(|| ANY_SECRET.into()))?))
    };
    names.into_iter().filter_map(value).collect()
}
