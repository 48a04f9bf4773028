//! The baselines' responses to `resources` items. They are text, and are read like any model's.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};
use rand::Rng;
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::judge::DEPTH;
use super::metrics::QUANTITIES;
use super::peers::{Hottest, Quantiles, Shares};
use super::prediction::{NAMES, Prediction};
use super::shapes::{Meta, Reference, Truth, is_workload};
use super::sources::{File, PromptFiles};
use crate::digest::seeded;
use crate::language::estimate::ShownFile;
use crate::language::{self, LanguageFacts};
use crate::record::{Hot, Outcome, SCRIPT_MODULE, SCRIPT_PATH};
use crate::stats::COVERAGE;
use crate::suite::{Item, ItemKey, Suite};
use crate::task::{Baseline, Baselines};

/// Random quantities are drawn evenly from this many powers of ten above their floor.
const DECADES: f64 = 4.0;
/// A guess that knows no measurement gives an interval that reaches this factor to each side.
const GUESS_REACH: f64 = 10.0;

pub fn baselines<'a>(suite: &'a Suite, keys: &[ItemKey]) -> Result<Baselines<'a>> {
    let read =
        |key: &ItemKey| Peer::of(&suite.item(&key.id)?).with_context(|| format!("cannot read the item {}", key.id));
    let all = keys.iter().map(read).collect::<Result<Vec<_>>>()?;
    // Workloads and tests differ by orders of magnitude, so each kind is guessed from its own.
    let mut members = HashMap::<(bool, Option<String>), Vec<&Peer>>::new();
    for peer in &all {
        for project in [None, Some(peer.project.clone())] {
            members.entry((peer.is_workload, project)).or_default().push(peer);
        }
    }
    let pools: HashMap<_, _> = members.into_iter().map(|(key, peers)| (key, Pool::of(&peers))).collect();
    let mut sources = PromptFiles::new(suite);
    Ok(Box::new(move |item| {
        let (files, group) = (sources.files(&item.prompt)?, &item.group);
        let pool = |project| pools.get(&(is_workload(item), project)).context("it is not among the suite's items");
        let (of_suite, of_project) = (pool(None)?, pool(Some(Meta::of(item)?.project().into()))?);
        let constant = of_suite.typical(group, &always_fails(item));
        let predictions = [
            (Baseline::Prior, of_project.with_hottest(group, of_project.typical(group, &constant))),
            (Baseline::Constant, constant),
            (Baseline::Random, random(item, &files).widened([GUESS_REACH; 2])),
            (Baseline::Static, analysed(item, &files).widened([GUESS_REACH; 2])),
            (Baseline::Rerun, Prediction::exactly(&rerun(item)?).widened(of_suite.noise(group))),
            (Baseline::Oracle, Prediction::exactly(&Truth::of(item)?)),
        ];
        let text = |prediction: &Prediction| serde_json::to_string(&prediction.answer_to(item));
        predictions.iter().map(|(baseline, prediction)| Ok((*baseline, text(prediction)?))).collect()
    }))
}

fn rerun(item: &Item) -> Result<Truth> {
    let labels = Reference::of(item)?.rerun;
    Ok(if is_workload(item) { Truth::of_workload(&labels) } else { Truth::of_test(&labels) })
}

/// What the baselines keep of an item, to answer the others with.
struct Peer {
    is_workload: bool,
    project: String,
    group: String,
    quantities: [Option<f64>; 2],
    /// For a workload, the factor between the two measurements of each quantity.
    noise: [Option<f64>; 2],
    tables: [Shares; 4],
}

impl Peer {
    fn of(item: &Item) -> Result<Self> {
        let truth = Truth::of(item)?.scored();
        let quantities = truth.quantities();
        let second = if is_workload(item) { rerun(item)?.quantities() } else { [None; 2] };
        let noise = |at: usize| {
            let [one, other] = [quantities[at]?, second[at]?].map(|value| value.max(QUANTITIES[at].floor));
            Some(one.max(other) / one.min(other))
        };
        Ok(Self {
            is_workload: is_workload(item),
            project: Meta::of(item)?.project().into(),
            group: item.group.clone(),
            quantities,
            noise: [0, 1].map(noise),
            tables: truth.tables().map(Shares::of),
        })
    }
}

/// The items of one kind, from the whole suite or from one project.
struct Pool {
    quantities: [Quantiles; 2],
    noise: [Quantiles; 2],
    tables: [Hottest; 4],
}

impl Pool {
    fn of(peers: &[&Peer]) -> Self {
        let quantiles = |values: fn(&Peer) -> [Option<f64>; 2]| {
            [0, 1].map(|at| Quantiles::new(peers.iter().filter_map(|peer| Some((values(peer)[at]?, &*peer.group)))))
        };
        Self {
            quantities: quantiles(|peer| peer.quantities),
            noise: quantiles(|peer| peer.noise),
            tables: [0, 1, 2, 3].map(|at| Hottest::new(peers.iter().map(|peer| (&peer.tables[at], &*peer.group)))),
        }
    }

    /// The other groups' medians and their middle 80%. What they lack is taken from `otherwise`.
    fn typical(&self, group: &str, otherwise: &Prediction) -> Prediction {
        let [wall, peak] = &self.quantities;
        let tail = (1.0 - COVERAGE) / 2.0;
        let interval = |all: &Quantiles| Some([all.without(group, tail)?, all.without(group, 1.0 - tail)?]);
        Prediction {
            wall_ms: wall.without(group, 0.5).or(otherwise.wall_ms),
            wall_ms_interval: interval(wall).or(otherwise.wall_ms_interval),
            peak_bytes: peak.without(group, 0.5).or(otherwise.peak_bytes),
            peak_bytes_interval: interval(peak).or(otherwise.peak_bytes_interval),
            ..otherwise.clone()
        }
    }

    fn with_hottest(&self, group: &str, prediction: Prediction) -> Prediction {
        let tables = self.tables.each_ref().map(|table| table.without(group));
        let method_shares = tables[0].iter().map(|hot| hot.value).collect();
        let [hot_methods_time, hot_methods_alloc, hot_lines_time, hot_lines_alloc] =
            tables.map(|table| table.into_iter().map(|Hot { name, .. }| name).collect());
        Prediction { hot_methods_time, hot_methods_alloc, hot_lines_time, hot_lines_alloc, method_shares, ..prediction }
    }

    /// The factors within which 80% of the other groups' second measurements lie.
    fn noise(&self, group: &str) -> [f64; 2] {
        self.noise.each_ref().map(|factors| factors.without(group, COVERAGE).unwrap_or(1.0))
    }
}

/// The answer that knows nothing. That to a workload has the floors, since it would otherwise be empty.
fn always_fails(item: &Item) -> Prediction {
    let [wall_ms, peak_bytes] = QUANTITIES.map(|quantity| is_workload(item).then_some(quantity.floor));
    let exception_type = Some(language::of_item(item).facts().failed_check.into());
    Prediction { outcome: Some(Outcome::Failed), exception_type, wall_ms, peak_bytes, ..Prediction::default() }
}

fn random(item: &Item, files: &[File]) -> Prediction {
    let mut random = seeded(0, &[Baseline::Random.name(), &item.id]);
    let mut methods = BTreeSet::new();
    let mut lines = Vec::new();
    for file in files.iter().filter(|file| file.excerpt.path != SCRIPT_PATH) {
        let shown = file.source.outline.methods().filter(|method| file.shows(method.first_line));
        methods.extend(shown.map(|method| (&file.excerpt.module, &method.name)));
        lines.extend(shown_lines(file).map(|line| (&file.excerpt.path, line)));
    }
    let methods = Vec::from_iter(methods);
    let [hot_methods_time, hot_methods_alloc]: [Vec<_>; 2] = [(); 2].map(|()| {
        methods.choose_multiple(&mut random, NAMES).map(|(module, name)| format!("{module}.{name}")).collect()
    });
    let [hot_lines_time, hot_lines_alloc] = [(); 2]
        .map(|()| lines.choose_multiple(&mut random, NAMES).map(|(path, line)| format!("{path}:{line}")).collect());
    let test_lines: Vec<u32> = files.last().into_iter().flat_map(shown_lines).collect();
    let LanguageFacts { failed_check, common_errors, .. } = language::of_item(item).facts();
    let (outcome, exception_type) = match random.random_range(0..4) {
        0 => (Outcome::Failed, Some(*failed_check)),
        1 => (Outcome::Error, common_errors.choose(&mut random).copied()),
        _ => (Outcome::Passed, None),
    };
    let failure_line = test_lines.choose(&mut random).copied().filter(|_| outcome.fails());
    let [wall_ms, peak_bytes] = QUANTITIES.map(|it| it.floor * 10f64.powf(random.random_range(0.0..DECADES)));
    Prediction {
        outcome: Some(outcome),
        exception_type: exception_type.map(String::from),
        failure_line,
        wall_ms: Some(wall_ms),
        peak_bytes: Some(peak_bytes.round()),
        method_shares: vec![1.0 / hot_methods_time.len() as f64; hot_methods_time.len()],
        hot_methods_time,
        hot_methods_alloc,
        hot_lines_time,
        hot_lines_alloc,
        ..Prediction::default()
    }
}

fn shown_lines(file: &File) -> impl Iterator<Item = u32> {
    file.source.outline.statement_lines().filter(|&line| file.shows(line))
}

fn analysed(item: &Item, files: &[File]) -> Prediction {
    let shown = files.iter().map(|File { excerpt, source }| ShownFile {
        path: &excerpt.path,
        module: &excerpt.module,
        text: &source.text,
        shown: &excerpt.shown,
    });
    let test = item.prompt.values.get("test").and_then(Value::as_str).unwrap_or_default();
    // A workload's script is in no ranking, as its prompt says.
    let is_ranked = |name: &String| name.split('.').next() != Some(SCRIPT_MODULE);
    let shown = Vec::from_iter(shown);
    let language = language::of_item(item);
    let mut estimate = language.estimate(&shown, test);
    // A workload may only call closures that its set-up made, which the call graph cannot follow. An id that names no
    // function makes every function of the script an entry.
    let has_script = shown.iter().any(|file| file.path == SCRIPT_PATH);
    if has_script && estimate.hot_methods_time.iter().filter(|name| is_ranked(name)).count() < DEPTH {
        estimate = language.estimate(&shown, SCRIPT_PATH);
    }
    let ranked = |names: Vec<String>| names.into_iter().filter(is_ranked).collect();
    let shares = estimate.hot_methods_time.iter().zip(estimate.method_shares);
    let (kept, of_script): (Vec<_>, Vec<_>) = shares.partition(|(name, _)| is_ranked(name));
    let whole = 1.0 - of_script.iter().map(|(_, share)| share).sum::<f64>();
    let iterations = item.prompt.values.get("iterations").and_then(Value::as_f64).unwrap_or(1.0);
    Prediction {
        outcome: Some(Outcome::Passed),
        wall_ms: Some(iterations * estimate.wall_ms),
        peak_bytes: Some(iterations * estimate.peak_bytes),
        method_shares: kept.iter().map(|(_, share)| (share / whole).clamp(0.0, 1.0)).collect(),
        hot_methods_time: ranked(estimate.hot_methods_time),
        hot_methods_alloc: ranked(estimate.hot_methods_alloc),
        hot_lines_time: ranked(estimate.hot_lines_time),
        hot_lines_alloc: ranked(estimate.hot_lines_alloc),
        ..Prediction::default()
    }
}
