//! `foretrace build --dry-run`: what a dataset's instances would run, with nothing run.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use anyhow::Result;
use serde::Serialize;

use super::output;
use foretrace_core::error::failure;
use foretrace_core::language::python::runner::Runner;
use foretrace_core::source::dataset::{Dataset, IdForm, Instance, Recipe, RecipeOrigin, Recipes};

/// Writes the plan for people, or as one JSON object. Then it fails if no instance can run.
pub fn print(dataset: &Dataset, recipes: Option<&Recipes>, json: bool) -> Result<()> {
    let plan = DryRun::of(dataset, recipes);
    if json {
        output::json(&plan)?
    } else {
        output::text(&plan)?
    }
    if plan.instances.is_empty() {
        let message = format!("no instance of {} can run", dataset.source);
        return Err(failure(message, "Mend the broken rows, or give --environments a recipe for each instance."));
    }
    Ok(())
}

#[derive(Serialize)]
struct DryRun<'a> {
    source: &'a str,
    instances: Vec<Planned<'a>>,
    /// The ids that `--environments` has no line for.
    without_recipe: Vec<&'a str>,
    broken: Vec<Broken<'a>>,
    totals: Totals<'a>,
}

#[derive(Serialize)]
struct Planned<'a> {
    instance_id: &'a str,
    repo: &'a str,
    #[serde(flatten)]
    place: ImageOrRecipe<'a>,
    runner: Runner,
    /// The `FAIL_TO_PASS` ids.
    tests: Vec<Test<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum ImageOrRecipe<'a> {
    Image(&'a str),
    Recipe(&'a Recipe),
}

#[derive(Serialize)]
struct Test<'a> {
    id: &'a str,
    #[serde(flatten)]
    form: IdForm,
}

#[derive(Serialize)]
struct Broken<'a> {
    /// `dataset` or `environments`.
    file: &'static str,
    /// An id, or else a place such as `line 3`.
    row: &'a str,
    reason: &'a str,
}

#[derive(Default, Serialize)]
struct Totals<'a> {
    instances: usize,
    tests: usize,
    /// Counts of instances.
    repos: BTreeMap<&'a str, usize>,
    runners: BTreeMap<&'a str, usize>,
    /// Counts of test ids.
    forms: BTreeMap<&'a str, usize>,
}

impl<'a> DryRun<'a> {
    fn of(dataset: &'a Dataset, recipes: Option<&'a Recipes>) -> Self {
        let broken = dataset.broken.iter().map(|(row, reason)| Broken { file: "dataset", row, reason });
        let mut plan = Self {
            source: &dataset.source,
            instances: Vec::new(),
            without_recipe: Vec::new(),
            broken: broken.collect(),
            totals: Totals::default(),
        };
        for instance in &dataset.instances {
            match recipes.map(|recipes| recipes.get(&instance.id)) {
                None => plan.add(instance, ImageOrRecipe::Image(&instance.image), instance.runner),
                Some(Some(Ok(recipe))) => {
                    plan.add(instance, ImageOrRecipe::Recipe(recipe), recipe.runner.unwrap_or(instance.runner));
                }
                Some(Some(Err(reason))) => plan.broken.push(Broken { file: "environments", row: &instance.id, reason }),
                Some(None) => plan.without_recipe.push(&instance.id),
            }
        }
        // A line without an id is kept under its place, which has a space. It may be the recipe that an instance lacks.
        for (row, recipe) in recipes.into_iter().flatten().filter(|(row, _)| row.contains(' ')) {
            plan.broken.extend(recipe.as_ref().err().map(|reason| Broken { file: "environments", row, reason }));
        }
        plan
    }

    fn add(&mut self, instance: &'a Instance, place: ImageOrRecipe<'a>, runner: Runner) {
        let tests: Vec<_> = instance.fail_to_pass.iter().map(|id| Test { id, form: IdForm::of(id) }).collect();
        let totals = &mut self.totals;
        totals.instances += 1;
        totals.tests += tests.len();
        *totals.repos.entry(&instance.repo).or_default() += 1;
        *totals.runners.entry(runner.name()).or_default() += 1;
        for test in &tests {
            *totals.forms.entry(test.form.name()).or_default() += 1;
        }
        self.instances.push(Planned { instance_id: &instance.id, repo: &instance.repo, place, runner, tests });
    }
}

impl Display for DryRun<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Planned { instance_id, place, runner, tests, .. } in &self.instances {
            writeln!(f, "{instance_id}\n  {place}\n  {:<15}{}", "runner", runner.name())?;
            tests.iter().try_for_each(|test| writeln!(f, "  {:<15}{}", test.form.name(), test.id))?;
            writeln!(f)?;
        }
        for Broken { file, row, reason } in &self.broken {
            writeln!(f, "broken in the {file}: {row}: {reason}")?;
        }
        if !self.broken.is_empty() {
            writeln!(f)?;
        }
        let Totals { instances, tests, repos, runners, forms } = &self.totals;
        writeln!(f, "{:<17}{instances}{}", "instances", parts(runners))?;
        writeln!(f, "{:<17}{}", "repositories", repos.len())?;
        writeln!(f, "{:<17}{tests}{}", "test ids", parts(forms))?;
        if let Some(first) = self.without_recipe.first() {
            writeln!(f, "{:<17}{} (the first is {first})", "without a recipe", self.without_recipe.len())?;
        }
        write!(f, "{:<17}{}", "broken rows", self.broken.len())
    }
}

impl Display for ImageOrRecipe<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Image(image) => write!(f, "{:<15}{image}", "image"),
            Self::Recipe(Recipe { origin, python, requirements, .. }) => {
                let (kind, name) = match origin {
                    RecipeOrigin::Sdist(name) => ("sdist", name),
                    RecipeOrigin::Wheel(name) => ("wheel", name),
                    RecipeOrigin::Git(name) => ("git", name),
                };
                write!(f, "{:<15}{kind} {name}, Python {python}, requirements: {}", "recipe", requirements.len())
            }
        }
    }
}

/// Such as ` (django 2, pytest 1)`.
fn parts(counts: &BTreeMap<&str, usize>) -> String {
    let parts: Vec<String> = counts.iter().map(|(name, count)| format!("{name} {count}")).collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}
