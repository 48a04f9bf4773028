//! Why models fail on single programs: how success goes with complexity, and whether reasoning goes with repair.

mod tables;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::metrics::success;
use super::shapes::{NamedMeasures, ProgramMeta};
use super::{OUTPUT, REPAIR, SIMPLIFY, SPEC};
use crate::stats::{Bounded, Observation, Pair, Statistic};
use crate::suite::Suite;
use crate::task::scoring::{Conclusions, Results, Scoring, Study};

pub const SCORING: Scoring = Scoring {
    dimension_titles: &[
        ("cc", "cyclomatic complexity"),
        ("loc", "lines of code"),
        ("nc", "nesting"),
        ("dep", "inner calls"),
        ("ll", "loop length"),
        ("output_type", "output type"),
        ("constant", "whether a constant passes"),
    ],
    study: Some(&Study { key: "programs", title: "Why models fail on programs", run }),
    ..Scoring::USUAL
};

/// The tasks that are taken to show understanding.
const REASONING: [&str; 3] = [OUTPUT.name, SPEC.name, SIMPLIFY.name];

#[derive(Debug, Default, Serialize)]
pub struct Analysis {
    pub correlations: Vec<Correlation>,
    pub repair: Vec<RepairCounts>,
    pub repairs_without_understanding: Vec<Unexplained>,
}

/// Spearman's, between a measure and the share of successes, with a point for each program.
#[derive(Debug, Serialize)]
pub struct Correlation {
    pub model: String,
    pub task: String,
    pub measure: &'static str,
    #[serde(flatten)]
    pub spearman: Bounded,
    pub n: usize,
}

/// The programs that a model answered in `repair` and in one other task, by where it succeeded.
#[derive(Debug, Serialize)]
pub struct RepairCounts {
    pub model: String,
    pub task: &'static str,
    pub both: usize,
    pub only_repair: usize,
    pub only_reasoning: usize,
    pub neither: usize,
    /// The correlation of the two successes.
    pub phi: Bounded,
    /// The rate of repair where the reasoning succeeded, less that where it failed.
    pub difference: Bounded,
}

#[derive(Debug, Serialize)]
pub struct Unexplained {
    pub model: String,
    /// The repaired programs that it also answered in a task of reasoning.
    pub repaired: usize,
    /// Those of them on which it failed every such task that it answered.
    pub programs: Vec<String>,
}

/// One model's results on one program in one task.
#[derive(Default)]
struct Record {
    group: u32,
    /// For each item, the share of its answers that succeed, and its measures.
    items: Vec<(f64, NamedMeasures)>,
}

impl Record {
    fn success(&self) -> f64 {
        self.items.iter().map(|(share, _)| share).sum::<f64>() / self.items.len() as f64
    }

    fn is_success(&self) -> bool {
        self.success() > 0.5
    }

    /// The mean over its items, since the count of visits depends on the input.
    fn measure(&self, index: usize) -> Option<f64> {
        let counts: Vec<usize> = self.items.iter().filter_map(|(_, measures)| measures[index].1).collect();
        (!counts.is_empty()).then(|| counts.iter().sum::<usize>() as f64 / counts.len() as f64)
    }
}

/// By the program's name.
type Records<'a> = BTreeMap<&'a str, Record>;

fn run(suite: &Suite, results: &[Results]) -> Result<Option<Conclusions>> {
    let mut metas = BTreeMap::<&str, Vec<ProgramMeta>>::new();
    for Results { task, items, .. } in results {
        if !metas.contains_key(task) {
            metas.insert(task, items.iter().map(|key| ProgramMeta::of(&suite.item(&key.id)?)).collect::<Result<_>>()?);
        }
    }
    let mut analysis = Analysis::default();
    for of_model in results.chunk_by(|a, b| a.model == b.model) {
        let records = of_model.iter().map(|results| (results.task, records(results, &metas[results.task])));
        analysis.add(of_model[0].model, &records.collect());
    }
    let tables = tables::tables(&analysis);
    Ok((!tables.is_empty()).then(|| Conclusions { json: serde_json::json!(analysis), tables }))
}

impl Analysis {
    /// `records` are by task.
    fn add(&mut self, model: &str, records: &BTreeMap<&str, Records>) {
        for (task, records) in records {
            self.correlations.extend(correlations(model, task, records));
        }
        let Some(repairs) = records.get(REPAIR.name) else { return };
        let others = || REASONING.into_iter().filter_map(|task| Some((task, records.get(task)?)));
        self.repair.extend(others().filter_map(|(task, reasoning)| repair_counts(model, task, reasoning, repairs)));
        let reasoned = |program: &str| {
            others().filter_map(|(_, all)| all.get(program).map(Record::is_success)).reduce(|a, b| a || b)
        };
        let repaired = repairs.iter().filter(|(_, record)| record.is_success());
        let repaired: Vec<_> = repaired.filter_map(|(program, _)| Some((*program, reasoned(program)?))).collect();
        if !repaired.is_empty() {
            let programs =
                repaired.iter().filter(|(_, has_reasoned)| !has_reasoned).map(|(program, _)| (*program).to_owned());
            let unexplained =
                Unexplained { model: model.into(), repaired: repaired.len(), programs: programs.collect() };
            self.repairs_without_understanding.push(unexplained);
        }
    }
}

fn records<'a>(results: &Results, metas: &'a [ProgramMeta]) -> Records<'a> {
    let mut records = Records::new();
    let observations = results.observations.get(success(results.task)).map_or(&[][..], Vec::as_slice);
    for answers in observations.chunk_by(|a, b| a.item == b.item) {
        let meta = &metas[answers[0].item as usize];
        let share = answers.iter().filter(|answer| answer.pair.predicted > 0.0).count() as f64 / answers.len() as f64;
        let record = records.entry(&meta.program).or_default();
        record.group = answers[0].group;
        record.items.push((share, meta.measures()));
    }
    records
}

/// Each pair as an item of its group.
fn observations(pairs: impl Iterator<Item = (u32, Pair)>) -> Vec<Observation> {
    let mut all: Vec<_> = pairs.zip(0..).map(|((group, pair), item)| Observation { group, item, pair }).collect();
    all.sort_by_key(|observation| observation.group);
    all
}

fn correlations(model: &str, task: &str, records: &Records) -> Vec<Correlation> {
    let names = records.values().next().into_iter().flat_map(|record| record.items[0].1).map(|(name, _)| name);
    let correlation = |(index, measure)| {
        let point =
            |record: &Record| Some((record.group, Pair { truth: record.measure(index)?, predicted: record.success() }));
        let estimate = Statistic::Spearman.estimate(&observations(records.values().filter_map(point)));
        Correlation { model: model.into(), task: task.into(), measure, spearman: estimate.into(), n: estimate.items }
    };
    names.enumerate().map(correlation).collect()
}

fn repair_counts(model: &str, task: &'static str, reasoning: &Records, repairs: &Records) -> Option<RepairCounts> {
    let pair = |(program, repair): (&&str, &Record)| {
        Some((repair.group, Pair::classes(reasoning.get(program)?.is_success(), repair.is_success())))
    };
    let all = observations(repairs.iter().filter_map(pair));
    let count = |reasoned, repaired| all.iter().filter(|one| one.pair == Pair::classes(reasoned, repaired)).count();
    let rate = |truth: f64| {
        Statistic::Rate.estimate(&Vec::from_iter(all.iter().filter(|one| one.pair.truth == truth).copied()))
    };
    (!all.is_empty()).then(|| RepairCounts {
        model: model.into(),
        task,
        both: count(true, true),
        only_repair: count(false, true),
        only_reasoning: count(true, false),
        neither: count(false, false),
        phi: Statistic::Mcc.estimate(&all).into(),
        difference: rate(1.0).minus(rate(0.0)).into(),
    })
}
