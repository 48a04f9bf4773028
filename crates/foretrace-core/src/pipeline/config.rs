//! What to build and from what, and the checks that the choices fit each other.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;

use super::flags::Flags;
use super::{SourceConfig, refuse};
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::language::Language;
use crate::task::options::{Published, SourceKind, TaskOptions};
use crate::task::twins::Perturbation;
use crate::task::{Allowance, Preset, Request, TASKS, Task};

/// What to build, and from what. Each field is the flag of `foretrace build` that has its name.
#[derive(Args)]
#[group(id = "building")]
pub struct BuildConfig {
    /// The family of items to build. May be repeated [default: the usual one for the source]
    #[arg(long = "task", value_name = "TASK")]
    #[arg(value_parser = PossibleValuesParser::new(TASKS.iter().map(|task| task.name)))]
    pub tasks: Vec<String>,
    /// Build only this kind of the task's items. May be repeated
    #[arg(long = "kind", value_name = "KIND")]
    pub kinds: Vec<String>,
    /// Give each item a twin whose code is changed in this way, and score the drop. May be repeated
    #[arg(long = "perturb", value_name = "HOW", value_delimiter = ',')]
    pub perturbations: Vec<Perturbation>,
    /// Use only this test, or this file, class or folder of tests. May be repeated
    #[arg(long = "test", value_name = "SELECTOR")]
    pub tests: Vec<String>,
    /// The most items to build for each task [default: as many as the tests give]
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// Choose the items of a dataset in the way that a publication did
    #[arg(long, conflicts_with_all = ["context_chars", "pass_to_pass"])]
    pub preset: Option<Preset>,
    /// The seed for every random choice, such as the tests, the mutants and the order of files
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// The most characters of source code in a prompt
    #[arg(long, value_name = "N", default_value_t = 500_000)]
    pub context_chars: usize,
    /// How many tests run at once [default: all the processors, or half of them for a task that measures times]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    #[command(flatten)]
    pub task_options: TaskOptions,
    #[command(flatten)]
    pub source: SourceConfig,
}

/// As many as the first thread that asks may use.
pub(super) fn processors() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *COUNT
}

fn names(fits: impl Fn(&Task) -> bool, joint: &str) -> String {
    Vec::from_iter(TASKS.iter().filter(|task| fits(task)).map(|task| task.name)).join(joint)
}

impl BuildConfig {
    /// The defaults of `foretrace build SOURCE`. It fetches the source, whose `foretrace.toml` may change them.
    pub fn new(source: &str) -> Result<Self> {
        Flags::default().build_config(source, &drop)
    }

    /// Whether the source stands for its commits, those without tests too, because every task is about changes.
    pub(super) fn asks_of_commits(&self) -> bool {
        let compares =
            |name: &String| TASKS.iter().any(|it| it.name == name && it.accepts.sources.contains(&SourceKind::Pair));
        let bugs = &self.source.bugs;
        let is_dated = bugs.bugs.is_none() && bugs.since.is_some();
        !self.tasks.is_empty() && self.tasks.iter().all(compares) && (is_dated || bugs.uses_history())
    }

    /// Of a source that is no file of single programs.
    pub(super) fn kind_of_code(&self) -> SourceKind {
        match self.source.against {
            Some(_) => SourceKind::Pair,
            None if self.source.has_fixes() || self.asks_of_commits() => SourceKind::Fixes,
            None => SourceKind::Project,
        }
    }

    /// The tasks to build from this kind of source, once every option is known to be of use to one of them.
    pub(super) fn tasks_for(&self, kind: SourceKind) -> Result<Vec<&'static Task>> {
        let mut tasks = Vec::<&Task>::new();
        for name in &self.tasks {
            let task = TASKS.iter().find(|task| task.name == name).ok_or_else(|| {
                usage(format!("there is no task `{name}`"), format!("The tasks are {}.", names(|_| true, ", ")))
            })?;
            if !tasks.iter().any(|known| known.name == name) {
                tasks.push(task);
            }
        }
        if tasks.is_empty() {
            tasks.extend(TASKS.iter().filter(|task| task.accepts.default_for.contains(&kind)));
        }
        if let Some(task) = tasks.iter().find(|task| !task.accepts.sources.contains(&kind)) {
            let needs = match (task.accepts.sources.contains(&SourceKind::Project), kind) {
                (false, _) => "is about single programs",
                (true, SourceKind::Fixes | SourceKind::Pair) => "is about one state of a project's code",
                (true, _) => "needs a project's tests",
            };
            let has = match kind {
                SourceKind::Project => "is a project",
                SourceKind::Pair => "has two, because of --against",
                SourceKind::Fixes => "has bugs with their fixes",
                SourceKind::Programs => "has single programs",
            };
            return Err(usage(
                format!("the {} task {needs}, and this source {has}", task.name),
                format!("The tasks for this source are {}.", names(|task| task.accepts.sources.contains(&kind), ", ")),
            ));
        }
        if kind == SourceKind::Programs {
            let given = [("--test", !self.tests.is_empty()), ("--preset", self.preset.is_some())];
            refuse(given, "does not apply to single programs, which --instance chooses among")?;
        }
        let lacks_twins = !self.perturbations.is_empty() && !tasks.iter().all(|task| task.accepts.twins);
        refuse(
            [("--perturb", lacks_twins)],
            &format!("is for the tasks {}", names(|task| task.accepts.twins, " and ")),
        )?;
        self.check_task_options(&tasks).map(|()| tasks)
    }

    fn check_task_options(&self, tasks: &[&Task]) -> Result<()> {
        let require = |given: &str, has: &dyn Fn(&Task) -> bool| {
            let why = format!("needs --task {}", names(has, " or "));
            refuse([(given, !tasks.iter().any(|task| has(task)))], &why)
        };
        for kind in &self.kinds {
            let has_kind = |task: &Task| (task.accepts.kinds)().contains(kind);
            if !TASKS.iter().any(has_kind) {
                let lists = TASKS.iter().map(|task| (task.name, (task.accepts.kinds)().join(", ")));
                let lists = lists.filter(|(_, kinds)| !kinds.is_empty());
                let hint = Vec::from_iter(lists.map(|(task, kinds)| format!("The {task} task has {kinds}.")));
                return Err(usage(format!("no task has the --kind `{kind}`"), hint.join(" ")));
            }
            require("--kind", &has_kind)?;
        }
        let has_kind =
            |task: &Task| task.accepts.kind_of_options.is_none_or(|kind| self.kinds.iter().any(|it| it == kind));
        let check = |long: &str| require(&format!("--{long}"), &|task| task.has_flag(long) && has_kind(task));
        self.task_options.0.iter().try_for_each(|(long, _)| check(long))
    }

    /// Refuses the tasks and the options that the source's language lacks.
    pub(super) fn check_language(&self, language: &dyn Language, tasks: &[&Task]) -> Result<()> {
        let facts = language.facts();
        tasks.iter().try_for_each(|task| facts.require_task(task.name))?;
        let kinds = self.kinds.iter().map(|kind| format!("--kind {kind}"));
        let flags = self.task_options.0.iter().map(|(long, _)| format!("--{long}"));
        let twins = self.perturbations.first().map(|_| "--perturb".to_owned());
        kinds.chain(flags).chain(twins).try_for_each(|given| facts.require(&given))
    }

    pub(super) fn check_published(&self, task: &Task, benchmark: &Published) -> Result<()> {
        let other_task = format!("a --task other than {}", task.name);
        let own_flag = self.task_options.0.first().map(|(long, _)| format!("--{long}"));
        let given = [
            (other_task.as_str(), self.tasks.iter().any(|name| name != task.name)),
            ("--test", !self.tests.is_empty()),
            ("--kind", !self.kinds.is_empty()),
            (own_flag.as_deref().unwrap_or_default(), own_flag.is_some()),
            ("--perturb", !self.perturbations.is_empty()),
        ];
        refuse(
            given,
            &format!("is for a project, and this is a checkout of {}, whose questions are fixed", benchmark.name),
        )
    }

    pub(super) fn request(&self, notify: Notify) -> Result<Request> {
        let is_misplaced = self.preset.is_some() && !self.source.has_fixes();
        refuse([("--preset", is_misplaced)], "chooses among real fixes: a dataset's, or those of --bugs history")?;
        let perturbations = Vec::from_iter(BTreeSet::from_iter(self.perturbations.iter().copied()));
        let limit = self.limit.map(|limit| limit.get() / (1 + perturbations.len()));
        if !perturbations.is_empty() && limit.is_some_and(|limit| limit < 2) {
            let hint = format!("Pass --limit {} or more.", 2 + 2 * perturbations.len());
            return Err(usage("--limit counts twins, and leaves no room for two items with theirs", hint));
        }
        let processors = processors();
        let jobs = self.jobs.map_or((processors / 2).max(1), usize::from);
        let jobs = if self.source.ports.is_empty() { jobs } else { 1 };
        if jobs > processors {
            notify(Event::Warning(format!("--jobs {jobs} on {processors} processors will spoil the timings")));
        }
        Ok(Request {
            selectors: self.tests.clone(),
            limit: limit.or(self.preset.map(Preset::limit)),
            seed: self.seed,
            context_chars: self.context_chars,
            jobs,
            preset: self.preset,
            kinds: Vec::from_iter(BTreeSet::from_iter(self.kinds.iter().cloned())),
            task_options: self.task_options.clone(),
            perturbations,
            shard: None,
            allowance: Allowance::default(),
            listed_as: None,
            license: None,
        })
    }
}
