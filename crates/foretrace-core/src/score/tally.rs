//! Reads a task's items one at a time, keeps only the numbers that its metrics need, and turns them into rows.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::batch::{ReadBatch, read_all};
use super::classes::{Classes, KIND, REPOSITORY};
use super::reading::{AnswerReading, ReadStatus, Reader};
use super::repositories::RepositoryNames;
use super::reward::{REWARD, Rubric};
use super::twins::Twins;
use super::usage::{self, Usage};
use super::{DIFFERENCE, FITS_ALL, RESOLVED, Row, ScoredModel, ScoredSection, ScoredTask, UNRESOLVED, horizon};
use crate::stats::{Basis, Estimate, Observation, Pair, Paired, Statistic, shared};
use crate::suite::{ItemKey, Suite};
use crate::task::twins::Perturbation;
use crate::task::{Better, Metric, SharedMeta, Task};

pub const UNREADABLE_RATE: &str = "unreadable_rate";
/// The parts of the unreadable rate, with their names, titles and meanings.
const STATUS_RATES: [(ReadStatus, &str, &str, &str); 4] = [
    (ReadStatus::Unparsed, "unparsed_rate", "Unparsed", "The response holds no answer that could be read."),
    (
        ReadStatus::Truncated,
        "truncated_rate",
        "Truncated",
        "The response reached the token limit, or ends in its reasoning.",
    ),
    (ReadStatus::Refused, "refused_rate", "Refused", "The model or its provider declined to answer."),
    (ReadStatus::ContextOverflow, "context_overflow_rate", "Context overflow", "The prompt is too long for the model."),
];

pub struct Tally {
    pub task: ScoredTask,
    /// By the model's id.
    pub models: HashMap<i64, ModelTally>,
    /// The instance of each item that has one.
    pub instances: HashMap<u32, String>,
    /// The items that overflowed some model's context.
    overflowed: HashSet<u32>,
    classes: Classes,
    twins: Twins,
    /// How many of the items are twins.
    pub twin_items: usize,
    /// The name of each group.
    pub groups: Vec<String>,
}

#[derive(Default)]
pub struct ModelTally {
    pub answered: usize,
    pub answered_twins: usize,
    pub provider_errors: usize,
    pub usage: Usage,
    last_item: Option<u32>,
    pub observations: HashMap<&'static str, Vec<Observation>>,
}

impl Tally {
    /// `keys` are sorted by group.
    pub fn of(
        suite: &Suite,
        reader: &mut Reader,
        task: &Task,
        keys: &[ItemKey],
        names: &RepositoryNames,
    ) -> Result<Self> {
        read_all(suite, reader, task, keys, |reads| Self::of_reads(task, keys, names, reads))
    }

    fn of_reads(
        task: &Task,
        keys: &[ItemKey],
        names: &RepositoryNames,
        reads: &mut dyn Iterator<Item = Result<ReadBatch>>,
    ) -> Result<Self> {
        let groups: Vec<&[ItemKey]> = keys.chunk_by(|a, b| a.group == b.group).collect();
        let numbered = groups.iter().zip(0..).flat_map(|(keys, group)| keys.iter().map(move |key| (group, key)));
        let mut models = HashMap::<i64, ModelTally>::new();
        let (mut instances, mut overflowed, mut prompts) = (HashMap::new(), HashSet::new(), HashSet::new());
        let (mut classes, mut twins, rubric) = (Classes::default(), Twins::default(), Rubric::of(task));
        let (mut twin_items, mut graded) = (0, HashSet::new());
        for (((group, key), item), read) in numbered.zip(0..).zip(reads) {
            let ReadBatch { item: whole, stored, readings } = read?;
            let number = |id| keys.binary_search_by_key(&(&key.group, id), |key| (&key.group, key.id.as_str())).ok();
            let twin = Perturbation::of(&whole).and_then(|(by, original)| Some((by, number(original)? as u32)));
            twin_items += usize::from(twin.is_some());
            if twin.is_none() {
                classes.add(item, task, &whole, names);
            }
            instances.extend(SharedMeta::of(&whole).instance_id.map(|id| (item, id.to_owned())));
            let is_new = prompts.insert(&key.prompt_digest);
            for ((model, _, answer), mut reading) in stored.iter().zip(readings) {
                if reading.status == ReadStatus::ContextOverflow {
                    overflowed.insert(item);
                }
                let tally = models.entry(*model).or_default();
                if is_new {
                    tally.usage = tally.usage.plus(Usage::of(answer));
                }
                let reward = rubric.reward(&reading);
                graded.extend(reward.parts.into_keys());
                reading.observations.push((REWARD, Pair::share(reward.reward)));
                reading.observations.extend(usage::observations(answer));
                let observed = tally.count(item, twin.is_some(), reading);
                match twin {
                    Some((by, original)) => twins.add(by, *model, (group, original), observed),
                    None => observed.into_iter().for_each(|(name, pair)| {
                        tally.observations.entry(name).or_default().push(Observation { group, item, pair });
                    }),
                }
            }
        }
        let is_observed = |metric: &Metric| {
            let is_optional = metric.optional || matches!(metric.basis, Basis::AnyOf(_));
            !is_optional || models.values().any(|tally| !tally.observed(metric, &classes, |_| true).is_empty())
        };
        let mut metrics = metrics(task, rubric.metric(&graded));
        metrics.retain(is_observed);
        let sections = sections(task, keys, &classes, &mut metrics);
        let slices =
            classes.slices().filter(|_| metrics.iter().any(|metric| metric.sliced)).map(|(name, _)| name).collect();
        let first = metrics.iter().find(|metric| metric.headline && !rubric.is_composite);
        let main_metric = first.map_or(REWARD, |metric| &metric.name).to_owned();
        let task = ScoredTask {
            name: task.name.into(),
            items: keys.len(),
            groups: groups.len(),
            repositories: classes.clusters.count(),
            metrics,
            main_metric,
            slices,
            sections,
            scoring: task.scoring,
        };
        let groups = groups.iter().map(|keys| keys[0].group.clone()).collect();
        Ok(Self { task, models, instances, overflowed, classes, twins, twin_items, groups })
    }

    /// All that a model's answers gave under one name.
    pub fn observations(&self, model: &ScoredModel, name: &str) -> &[Observation] {
        self.models.get(&model.id).and_then(|tally| tally.observations.get(name)).map_or(&[], Vec::as_slice)
    }

    /// What a model's value of the metric is computed from.
    pub fn observed(&self, model: &ScoredModel, metric: &Metric) -> Vec<Observation> {
        self.models.get(&model.id).map(|tally| tally.observed(metric, &self.classes, |_| true)).unwrap_or_default()
    }

    /// The same, on the items of one section.
    pub fn observed_in(&self, model: &ScoredModel, metric: &Metric, section: &ScoredSection) -> Vec<Observation> {
        let mut all = self.observed(model, metric);
        if section.slice.is_some() {
            let items = self.classes.of_kind(section.noun);
            all.retain(|observation| items.binary_search(&observation.item).is_ok());
        }
        all
    }

    /// Over repositories where the observations come from enough of them, and otherwise over groups.
    pub fn estimate(&self, statistic: Statistic, observations: Vec<Observation>) -> Estimate {
        statistic.estimate(&self.clustered(observations))
    }

    pub fn clustered(&self, mut observations: Vec<Observation>) -> Vec<Observation> {
        self.classes.clusters.regroup(&mut observations);
        observations
    }

    /// The same for a difference, on the items that both lists have.
    pub fn compare(&self, statistic: Statistic, first: &[Observation], second: &[Observation]) -> Option<Paired> {
        let mut both = [shared(first, second), shared(second, first)];
        let [over_repositories, _] = both.each_mut().map(|observations| self.classes.clusters.regroup(observations));
        let mut paired = statistic.compare(&both[0], &both[1])?;
        paired.over_repositories = over_repositories;
        Some(paired)
    }

    pub fn repositories(&self) -> impl Iterator<Item = &str> {
        self.classes.repositories().map(|(name, _)| name)
    }

    pub fn keep_repositories(&mut self, names: &BTreeSet<String>) {
        let chosen = self.classes.repositories().filter(|(name, _)| names.contains(*name));
        let items: HashSet<u32> = chosen.flat_map(|(_, items)| items).copied().collect();
        let all = self.models.values_mut().flat_map(|tally| tally.observations.values_mut());
        all.for_each(|observations| observations.retain(|observation| items.contains(&observation.item)));
    }

    pub fn rows(&self, models: &[ScoredModel]) -> Vec<Row> {
        let scored = || models.iter().filter_map(|m| Some((m, self.models.get(&m.id).filter(|t| t.answered > 0)?)));
        let estimates = |tally: &ModelTally, keeps: &dyn Fn(u32) -> bool| -> Vec<Estimate> {
            self.task
                .metrics
                .iter()
                .map(|metric| self.estimate(metric.statistic, tally.observed(metric, &self.classes, keeps)))
                .collect()
        };
        let mut rows = Vec::new();
        for (model, tally) in scored() {
            rows.extend(self.rows_of(model, None, estimates(tally, &|_| true)));
        }
        for (model, tally) in scored().filter(|_| (1..self.task.items).contains(&self.overflowed.len())) {
            let fitting = estimates(tally, &|item| !self.overflowed.contains(&item));
            rows.extend(self.rows_of(model, Some(FITS_ALL), fitting));
        }
        for (model, tally) in scored() {
            let verdict = |item| self.instances.get(&item).and_then(|id| model.resolved.get(id)).copied();
            if self.instances.keys().any(|item| verdict(*item).is_some()) {
                let [fixed, unfixed] = [true, false].map(|side| estimates(tally, &|item| verdict(item) == Some(side)));
                let difference = fixed.iter().zip(&unfixed).map(|(a, b)| a.minus(*b)).collect();
                for (slice, estimates) in [(RESOLVED, fixed), (UNRESOLVED, unfixed), (DIFFERENCE, difference)] {
                    rows.extend(self.rows_of(model, Some(slice), estimates));
                }
            }
        }
        for (slice, items) in self.classes.slices().filter(|_| !self.task.slices.is_empty()) {
            let mut is_in = vec![false; self.task.items];
            items.iter().for_each(|item| is_in[*item as usize] = true);
            let is_section = self.task.sections.iter().any(|section| section.slice.as_ref() == Some(&slice));
            for (model, tally) in scored() {
                let has_row = |metric: &&Metric| {
                    metric.sliced || is_section || (metric.headline && slice.starts_with(REPOSITORY))
                };
                for metric in self.task.metrics.iter().filter(has_row) {
                    let observed = tally.observed(metric, &self.classes, |item| is_in[item as usize]);
                    rows.push(self.row(model, Some(&slice), metric, self.estimate(metric.statistic, observed)));
                }
            }
        }
        rows.extend(self.twins.rows(self, models));
        rows
    }

    /// `estimates` are in the order of the task's metrics.
    fn rows_of(&self, model: &ScoredModel, slice: Option<&str>, estimates: Vec<Estimate>) -> Vec<Row> {
        self.task
            .metrics
            .iter()
            .zip(estimates)
            .filter(|(metric, estimate)| estimate.items > 0 || !matches!(metric.basis, Basis::AnyOf(_)))
            .map(|(metric, estimate)| self.row(model, slice, metric, estimate))
            .collect()
    }

    pub fn row(&self, model: &ScoredModel, slice: Option<&str>, metric: &Metric, estimate: Estimate) -> Row {
        Row {
            model: model.name.clone(),
            task: self.task.name.clone(),
            metric: metric.name.clone(),
            value: estimate.value,
            low: estimate.interval.map(|(low, _)| low).filter(|low| low.is_finite()),
            high: estimate.interval.map(|(_, high)| high).filter(|high| high.is_finite()),
            n: estimate.items,
            slice: slice.map(String::from),
        }
    }
}

impl ModelTally {
    fn observed(&self, metric: &Metric, classes: &Classes, keeps: impl Fn(u32) -> bool) -> Vec<Observation> {
        let all = self.observations.get(metric.observes).into_iter().flatten();
        let kept: Vec<_> = all.filter(|o| keeps(o.item)).copied().collect();
        match metric.statistic {
            Statistic::Horizon => classes.on_rungs(kept),
            _ if metric.joint => classes.joined(&kept),
            _ => metric.basis.of(kept),
        }
    }

    /// Counts an answer, and gives all that is observed of it.
    fn count(&mut self, item: u32, is_twin: bool, reading: AnswerReading) -> Vec<(&'static str, Pair)> {
        let AnswerReading { status, observations, .. } = reading;
        if status == ReadStatus::ProviderError {
            self.provider_errors += 1;
            return Vec::new();
        }
        if self.last_item.replace(item) != Some(item) {
            self.answered += 1;
            self.answered_twins += usize::from(is_twin);
        }
        let statuses = STATUS_RATES.map(|(counted, name, ..)| (name, Pair::share(status == counted)));
        let unreadable = (UNREADABLE_RATE, Pair::share(status != ReadStatus::Answered));
        observations.into_iter().chain(statuses).chain([unreadable]).collect()
    }
}

/// Marks the headlines of the sections that have items. A task with fewer than two of them is shown whole.
fn sections(task: &Task, keys: &[ItemKey], classes: &Classes, metrics: &mut [Metric]) -> Vec<ScoredSection> {
    let present = Vec::from_iter(task.scoring.sections.iter().filter(|it| !classes.of_kind(it.noun).is_empty()));
    let section = |noun, slice, keys: Vec<&ItemKey>, own: &[&str]| {
        let headlines = metrics.iter().filter(|metric| metric.headline || own.contains(&&*metric.name));
        let (items, groups) = (keys.len(), keys.chunk_by(|a, b| a.group == b.group).count());
        ScoredSection { noun, slice, items, groups, headlines: headlines.map(|metric| metric.name.clone()).collect() }
    };
    let sections = match present[..] {
        [] | [_] => vec![section("item", None, keys.iter().collect(), present.first().map_or(&[], |it| it.headlines))],
        _ => Vec::from_iter(present.iter().map(|it| {
            let keys = classes.of_kind(it.noun).iter().map(|item| &keys[*item as usize]).collect();
            section(it.noun, Some(format!("{KIND}:{}", it.noun)), keys, it.headlines)
        })),
    };
    for metric in metrics {
        metric.headline = sections.iter().any(|section| section.headlines.contains(&metric.name));
    }
    sections
}

fn metrics(task: &Task, reward: Metric) -> Vec<Metric> {
    let rate = |name, title, about| {
        Metric::new(name, title, Statistic::Rate, name).about(about).family("Unreadable").better(Better::Lower)
    };
    let mut metrics = (task.metrics)();
    metrics.extend(task.scoring.ladder.map(|ladder| horizon::metric(ladder).optional()));
    metrics.push(reward);
    let about = "The share of answers that are unparsed, truncated, refused or overflowed. They are scored as empty.";
    metrics.push(rate(UNREADABLE_RATE, "Unreadable", about).headline());
    metrics.extend(STATUS_RATES.map(|(_, name, title, about)| rate(name, title, about)));
    metrics.extend(usage::metrics().map(Metric::optional));
    metrics
}
