//! Plans a build: opens the source, decides which tasks to build from it, and runs them, here or on a cluster.

mod budget;
mod bugs;
mod config;
pub mod corpus;
pub mod deciding;
mod flags;
mod merging;
mod opening;
pub mod slurm;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

pub use budget::TimeBudget;
pub use bugs::{BugConfig, Bugs, refuse};
pub use config::BuildConfig;
pub use flags::Given;
pub(crate) use flags::is_build_option;
pub use opening::{OpenSource, SourceConfig};

use merging::Merger;

use crate::digest::{Digest, Key};
use crate::error::{failure, usage};
use crate::event::Notify;
use crate::language::{self, Language};
use crate::source::dataset::{self, Dataset, Filter, Recipes};
use crate::suite::{Build, Suite};
use crate::task::options::{Published, SourceKind};
use crate::task::{Material, Request, Shard, Summary, TASKS, Task};
use crate::text::pattern;

/// A source that is open, with the tasks to build from it. Nothing has been measured yet.
pub struct Pipeline {
    source: String,
    input: Input,
    language: &'static dyn Language,
    tasks: Vec<&'static Task>,
    request: Request,
}

enum Input {
    Code(OpenSource),
    Published(&'static Published, Filter),
}

/// What a build or a merge gave, with the name of each task.
pub type Summaries = Vec<(String, Summary)>;

impl Pipeline {
    /// Checks the configuration, fetches the source and builds its environment.
    pub fn open(config: &BuildConfig, notify: Notify) -> Result<Self> {
        let source = config.source.source.clone();
        let mut request = config.request(notify)?;
        let mut published = TASKS.iter().filter_map(|task| Some((task, task.accepts.published.as_ref()?)));
        if let Some((task, benchmark)) = published.find(|(_, benchmark)| (benchmark.is_checkout)(&source)) {
            config.check_published(task, benchmark)?;
            let input = Input::Published(benchmark, config.source.bugs.filter());
            return Ok(Self { source, input, language: language::USUAL, tasks: vec![task], request });
        }
        // An environment takes long to build, so all that can be refused is refused before.
        let programs = config.source.read_programs(notify)?;
        let kind = if programs.is_some() { SourceKind::Programs } else { config.kind_of_code() };
        let tasks = config.tasks_for(kind)?;
        let language = config.source.language(programs.is_some(), notify)?;
        config.check_language(language, &tasks)?;
        if !tasks.iter().any(|task| task.scoring.is_timed) && config.jobs.is_none() && config.source.ports.is_empty() {
            // Nothing is timed, so no job disturbs another.
            request.jobs = config::processors();
        }
        Ok(Self {
            source,
            input: Input::Code(config.source.open_with(programs, language, config.asks_of_commits(), notify)?),
            language,
            tasks,
            request,
        })
    }

    /// Where the suite goes if the user names no folder.
    pub fn default_folder(&self) -> PathBuf {
        let name = match &self.input {
            Input::Code(opened) => opened.name(),
            Input::Published(benchmark, _) => benchmark.name,
        };
        format!("{name}.suite").into()
    }

    /// Builds the items, or one shard of them. They replace the suite's items of the same source and task, and
    /// measurements that the suite already holds are reused.
    pub fn build(&self, suite: &Suite, shard: Option<Shard>, notify: Notify) -> Result<Summaries> {
        self.build_with(suite, shard, None, &|_, request| request, notify)
    }

    /// The same, but it stops trying candidates once the time is used up. The tasks share the time.
    pub fn build_within(&self, suite: &Suite, time: TimeBudget, notify: Notify) -> Result<Summaries> {
        self.build_with(suite, None, Some(time), &|_, request| request, notify)
    }

    fn build_with(
        &self,
        suite: &Suite,
        shard: Option<Shard>,
        time: Option<TimeBudget>,
        adjust: &dyn Fn(&Task, Request) -> Request,
        notify: Notify,
    ) -> Result<Summaries> {
        let request = |task: &Task, material| {
            let left = self.tasks.iter().skip_while(|other| other.name != task.name).count();
            let allowance = time.map(|time| time.part(self.tasks.len(), left).allowance()).unwrap_or_default();
            let shard = shard.clone().map(|shard| Shard { material, ..shard });
            adjust(task, Request { shard, allowance, ..self.request.clone() })
        };
        let each = |build: &dyn Fn(&Task) -> Result<Summary>| {
            let timed = |task: &&Task| {
                let began = Instant::now();
                let summary = build(task)?;
                self.note_license(suite, task)?;
                tracing::info!(task = task.name, items = summary.items, took = ?began.elapsed(), "built");
                Ok((task.name.to_owned(), summary))
            };
            self.tasks.iter().map(timed).collect()
        };
        match &self.input {
            Input::Published(benchmark, filter) => {
                each(&|task| (benchmark.build)(&self.source, filter, suite, &request(task, None), notify))
            }
            Input::Code(opened) => opened.with_material(suite, |material| {
                each(&|task| (task.build)(material, &request(task, Some(shard_key(material))), notify))
            }),
        }
    }

    /// Exports name it. Instances and single programs come from many projects, and have none.
    fn note_license(&self, suite: &Suite, task: &Task) -> Result<()> {
        let Input::Code(OpenSource::Project(subject, _)) = &self.input else { return Ok(()) };
        let mut builds = suite.builds_with_ids()?.into_iter();
        let own = builds.find(|(_, build)| build.source == subject.source && build.task == task.name);
        let unlicensed = own.filter(|(_, build)| build.license.is_none());
        unlicensed
            .map_or(Ok(()), |(id, build)| suite.update_build(id, &Build { license: subject.tree.license(), ..build }))
    }

    /// How many processors other work may use while this is built. Half of the idle ones stay idle beside timed tests.
    fn spare_processors(&self) -> usize {
        match self.tasks.iter().any(|task| task.scoring.is_timed) {
            true => config::processors().saturating_sub(self.request.jobs).div_ceil(2),
            false => config::processors() / 2,
        }
    }

    /// Fails if a task gave no item.
    pub fn require_items(&self, summaries: &Summaries) -> Result<()> {
        if summaries.iter().all(|(_, summary)| summary.items > 0) {
            return Ok(());
        }
        let is_programs = matches!(self.input, Input::Code(OpenSource::Programs(_)));
        let noun = if is_programs { "program" } else { "test" };
        let empty = summaries.iter().filter(|(_, summary)| summary.items == 0);
        let mut reasons = Vec::from_iter(empty.flat_map(|(_, summary)| summary.excluded.values()));
        reasons.sort_by_key(|(count, _)| Reverse(*count));
        let commonest = reasons.first().map(|(_, it)| format!("; the commonest reason is: {}", it.reason));
        let have_passed = reasons
            .first()
            .is_some_and(|(_, it)| pattern!("mutated|mutant|worth asking|workload|its prompt").is_match(&it.reason));
        let hint = match have_passed
            || is_programs
            || matches!(self.input, Input::Published(..))
            || dataset::is_dataset(&self.source)
        {
            true => "`foretrace export SUITE --format exclusions` gives each reason in full.".into(),
            false => self.language.advice(&Vec::from_iter(reasons.iter().map(|(_, it)| it.detail.as_str()))),
        };
        let message = format!("no {noun} of {} gave an item{}", self.source, commonest.unwrap_or_default());
        Err(failure(message, hint))
    }
}

/// What shards must agree on, besides their candidates and their request.
fn shard_key(material: Material) -> Digest {
    let key = Key::new("shard material", 1);
    match material {
        Material::Project(lab) => {
            key.field("tree", &lab.host.subject.tree.digest).field("runner", lab.host.runner.name())
        }
        Material::Pair(labs) => key.field("trees", labs.map(|lab| &lab.host.subject.tree.digest)),
        Material::Programs(opened, _) => key.field("environment", &opened.place.environment.digest),
        Material::Fixes(fixes, _) => key.field("pass_to_pass", fixes.pass_to_pass).field("exclude", &fixes.exclude),
    }
    .digest()
}

/// Reads the instances that a build would run, with their recipes, and runs nothing.
pub fn dry_run(config: &SourceConfig, notify: Notify) -> Result<(Dataset, Option<Recipes>)> {
    refuse([("--dry-run", !dataset::is_dataset(&config.source))], "is for a dataset, and this is a project")?;
    config.bugs.read(&config.source, notify).or_else(|error| {
        let has_programs = matches!(dataset::programs::load(&config.source, &[], notify), Ok(Some(_)));
        refuse([("--dry-run", has_programs)], "is for instances, and these are single programs").and(Err(error))
    })
}

/// Puts the shards of a build, or any other suites, together in the folder `out`.
pub fn merge(folders: &[PathBuf], out: &Path, notify: Notify) -> Result<(Suite, Summaries)> {
    let suites = folders.iter().map(|folder| Suite::open_to_read(folder)).collect::<Result<Vec<_>>>()?;
    if out.canonicalize().is_ok_and(|out| folders.iter().any(|folder| folder.canonicalize().is_ok_and(|it| it == out)))
    {
        return Err(usage(format!("--out names {}, which is being merged", out.display()), "Name another folder."));
    }
    let merger = Merger::check(&suites)?;
    let record = corpus::merged_record(&suites)?;
    let merged = Suite::create(out)?;
    let summaries = merger.write(&merged, notify)?;
    corpus::store_record(&merged, &record).map(|()| (merged, summaries))
}
