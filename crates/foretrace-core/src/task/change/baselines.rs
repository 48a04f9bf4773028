//! The baselines' responses to `change` items. They are text, and are read like any model's.

use std::collections::HashMap;

use anyhow::{Context, Result};
use rand::Rng;
use rand::seq::IndexedRandom;
use serde_json::json;

use super::prediction::{FailingAnswer, METHODS, RatioPrediction, around};
use super::shapes::{self, Meta, Ratios, Reference, Truth};
use crate::digest::seeded;
use crate::record::{Hot, SCRIPT_PATH};
use crate::stats::COVERAGE;
use crate::suite::{Item, ItemKey, Suite};
use crate::task::peers::{Hottest, Quantiles, Shares};
use crate::task::sources::{File, PromptFiles};
use crate::task::{Baseline, Baselines};

/// A guess that knows no measurement gives an interval that reaches this factor to each side.
const GUESS_REACH: f64 = 3.0;
const TAIL: f64 = (1.0 - COVERAGE) / 2.0;

/// What the baselines keep of an item with ratios, to answer the others with.
struct Peer {
    group: String,
    /// The logarithms of its two ratios, and how far the second measurement is from each.
    logs: [Option<f64>; 2],
    noise: [Option<f64>; 2],
    methods: Shares,
}

/// The peers of one kind, in the whole suite or in one project.
struct Pool {
    logs: [Quantiles; 2],
    noise: [Quantiles; 2],
    methods: Hottest,
}

fn project(meta: &Meta) -> String {
    meta.repo.as_ref().unwrap_or(&meta.source).clone()
}

pub fn baselines<'a>(suite: &'a Suite, keys: &[ItemKey]) -> Result<Baselines<'a>> {
    let mut members = HashMap::<(String, Option<String>), Vec<Peer>>::new();
    for key in keys {
        let item = suite.item(&key.id)?;
        let (truth, meta, reference) =
            shapes::read(&item).with_context(|| format!("cannot read the item {}", key.id))?;
        for project in [None, Some(project(&meta))] {
            if let (Truth::Ratios(ratios), Some(rerun)) = (&truth, &reference.rerun) {
                members.entry((item.kind.clone(), project)).or_default().push(Peer::of(&item.group, ratios, rerun));
            }
        }
    }
    let pools: HashMap<_, _> = members.into_iter().map(|(key, peers)| (key, Pool::of(&peers))).collect();
    let mut sources = PromptFiles::new(suite);
    Ok(Box::new(move |item| {
        let (truth, meta, reference) = shapes::read(item)?;
        let truth = match truth {
            Truth::Ratios(ratios) => ratios,
            Truth::Breakage { failing_tests } => return Ok(of_tests(item, &failing_tests, &meta, &reference)),
        };
        let pool = |project| pools.get(&(item.kind.clone(), project)).context("it is not among the suite's items");
        let (of_suite, of_project, group) = (pool(None)?, pool(Some(project(&meta)))?, &item.group);
        let typical = of_suite.typical(group, [around(1.0, GUESS_REACH); 2]);
        let usual_methods = of_project.methods.without(group).into_iter().take(METHODS).map(|hot| hot.name).collect();
        let in_proportion = meta.sizes.map_or(1.0, |[small, large]| large as f64 / small as f64);
        let edited = reference.edited_methods.iter().take(METHODS).cloned().collect();
        let rerun = reference.rerun.as_ref().context("it has no second measurement")?;
        let reach = of_suite.noise.each_ref().map(|noise| noise.without(group, COVERAGE).unwrap_or(0.0).exp());
        let predictions = [
            (Baseline::Constant, RatioPrediction::new(typical, Vec::new())),
            (Baseline::Random, random(item, in_proportion, &sources.files(&item.prompt)?)),
            (Baseline::Prior, RatioPrediction::new(of_project.typical(group, typical), usual_methods)),
            (Baseline::Static, RatioPrediction::new([around(in_proportion, GUESS_REACH); 2], edited)),
            (Baseline::Rerun, RatioPrediction::measured(rerun, reach)),
            (Baseline::Oracle, RatioPrediction::measured(&truth, [1.0; 2])),
        ];
        predictions.iter().map(|(baseline, prediction)| Ok((*baseline, serde_json::to_string(prediction)?))).collect()
    }))
}

impl Peer {
    fn of(group: &str, ratios: &Ratios, rerun: &Ratios) -> Self {
        let [logs, again] = [ratios, rerun].map(|ratios| ratios.scored().map(|ratio| ratio.map(f64::ln)));
        let changes = ratios.changed_methods.iter().map(|hot| Hot { name: hot.name.clone(), value: hot.value.abs() });
        let noise = [0, 1].map(|at| Some((logs[at]? - again[at]?).abs()));
        Self { group: group.to_owned(), logs, noise, methods: Shares::of(&Vec::from_iter(changes)) }
    }
}

impl Pool {
    fn of(peers: &[Peer]) -> Self {
        let quantiles = |values: fn(&Peer) -> [Option<f64>; 2]| {
            [0, 1].map(|at| Quantiles::new(peers.iter().filter_map(|it| Some((values(it)[at]?, it.group.as_str())))))
        };
        let methods = Hottest::new(peers.iter().map(|peer| (&peer.methods, peer.group.as_str())));
        Self { logs: quantiles(|peer| peer.logs), noise: quantiles(|peer| peer.noise), methods }
    }

    /// The median of the other groups, and the range that holds 80% of them.
    fn typical(&self, group: &str, otherwise: [[f64; 3]; 2]) -> [[f64; 3]; 2] {
        [0, 1].map(|at| match [0.5, TAIL, 1.0 - TAIL].map(|chance| self.logs[at].without(group, chance)) {
            [Some(median), Some(low), Some(high)] => [median, low, high].map(f64::exp),
            _ => otherwise[at],
        })
    }
}

fn random(item: &Item, middle: f64, files: &[File]) -> RatioPrediction {
    let mut random = seeded(0, &[Baseline::Random.name(), &item.id]);
    let mut shown = Vec::new();
    for file in files.iter().filter(|file| file.excerpt.path != SCRIPT_PATH) {
        let methods = file.source.outline.methods().filter(|method| file.shows(method.first_line));
        shown.extend(methods.map(|method| format!("{}.{}", file.excerpt.module, method.name)));
    }
    let ratios = [(); 2].map(|()| around(middle * 10f64.powf(random.random_range(-1.0..1.0)), GUESS_REACH));
    RatioPrediction::new(ratios, shown.choose_multiple(&mut random, METHODS).cloned().collect())
}

/// A test whose second run ended otherwise is in no item, so a second measurement is the truth.
fn of_tests(item: &Item, failing: &[String], meta: &Meta, reference: &Reference) -> Vec<(Baseline, String)> {
    let mut random = seeded(0, &[Baseline::Random.name(), &item.id]);
    let guessed = Vec::from_iter(meta.tests.iter().filter(|_| random.random_bool(0.5)).cloned());
    let said: [(Baseline, &[String]); 6] = [
        (Baseline::Constant, &[]),
        (Baseline::Random, &guessed),
        (Baseline::Prior, &reference.failing_before),
        (Baseline::Static, &meta.tests),
        (Baseline::Rerun, failing),
        (Baseline::Oracle, failing),
    ];
    said.map(|(baseline, failing)| (baseline, json!(FailingAnswer::new(failing, &meta.tests)).to_string())).into()
}
