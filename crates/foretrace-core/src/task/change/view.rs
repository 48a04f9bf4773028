//! The `change` task in the report: the diff, with the time that each line gained or lost.

use anyhow::Result;
use serde::Deserialize;

use super::metrics::{self, MEMORY, RATIOS, TIME};
use super::prediction::{METHODS, MOST_RATIO, RatioPrediction};
use super::shapes::{self, DiffLine, Meta, Ratios, Truth};
use crate::suite::{Item, Suite};
use crate::task::Baseline;
use crate::task::view::{
    Annotated, Cell, Confusion, ItemView, Judged, Notes, Plot, RankedEntry, Ranking, Sheet, Tone, View,
};
use crate::units::{size, time};

/// A ratio is ticked within this factor.
const CLOSE: f64 = 1.5;
/// A line's change is noted from this share of the longer side on.
const NOTED_SHARE: f64 = 0.01;
const MOST_NAMED_TESTS: usize = 8;
const NOTHING: &str = "–";

pub const VIEW: View = View {
    about: "Given a project's code and a change to it or to the size of its input, and without running anything, predict \
            by what factor a workload's time and memory change, or which tests fail afterwards.",
    baselines: &[
        (Baseline::Constant, "The median ratios of the other groups; no test fails"),
        (Baseline::Random, "Guesses ratios, methods and tests"),
        (Baseline::Prior, "The ratios and methods of the project's other groups; tests end as before"),
        (Baseline::Static, "Cost is in proportion to size, and changes in the edited methods; every test fails"),
        (Baseline::Rerun, "A second measurement: the ceiling"),
        (Baseline::Oracle, "The truth, read like any answer"),
    ],
    plots: &[
        Plot {
            title: "Time ratio",
            observes: TIME.name,
            format: factor,
            floor: 1.0 / MOST_RATIO,
            metrics: &["time_ratio_mae", "time_ratio_spearman"],
        },
        Plot {
            title: "Memory ratio",
            observes: MEMORY.name,
            format: factor,
            floor: 1.0 / MOST_RATIO,
            metrics: &["memory_ratio_mae", "memory_ratio_spearman"],
        },
    ],
    confusions: &[Confusion {
        title: "Faster, the same or slower",
        observes: metrics::DIRECTION,
        classes: &metrics::DIRECTIONS,
    }],
    item,
};

fn factor(ratio: f64) -> String {
    format!("{}×", format!("{ratio:.2e}").parse().unwrap_or(ratio))
}

fn signed(ms: f64) -> String {
    format!("{}{}", if ms < 0.0 { "−" } else { "+" }, time(ms.abs()))
}

fn plain(text: impl ToString) -> Cell {
    Cell { text: text.to_string(), tone: Tone::Plain }
}

/// `is_right` is `None` for what is not scored.
fn judged(text: Option<String>, is_right: Option<bool>) -> Cell {
    let tone = is_right.map_or(Tone::Plain, |is_right| if is_right { Tone::Good } else { Tone::Bad });
    Cell { text: text.unwrap_or(NOTHING.into()), tone }
}

fn item(_: &Suite, item: &Item, answers: &[Judged]) -> Result<ItemView> {
    let (truth, meta, reference) = shapes::read(item)?;
    let least_ms = match &truth {
        Truth::Ratios(ratios) => NOTED_SHARE * ratios.wall_ms[0].max(ratios.wall_ms[1]),
        Truth::Breakage { .. } => f64::INFINITY,
    };
    let names = [&meta.instance_id, &meta.patch_by, &meta.workload];
    let title = Vec::from_iter(names.into_iter().flatten().map(String::as_str)).join(" ");
    let mut facts = vec![("Change", format!("{}{}", meta.origin.words(), if meta.reversed { ", undone" } else { "" }))];
    facts.extend((!meta.edits.is_empty()).then(|| ("Edits", meta.edits.join(", "))));
    let varies = "The workload's result cannot be seen or varies, so the two sides could not be held to one result.";
    let view = ItemView {
        title: if title.is_empty() { item.group.clone() } else { title },
        tag: plain(&item.kind),
        summary: String::new(),
        facts,
        change: None,
        source: Some(annotated(&reference.lines, least_ms, answers.len())),
        warnings: Vec::from_iter(meta.result_unproved.then(|| varies.to_owned())),
        columns: Vec::new(),
        rankings: Vec::new(),
        legend: "",
        truth: Sheet { cells: Vec::new(), rankings: Vec::new() },
        predictions: Vec::new(),
    };
    Ok(match &truth {
        Truth::Ratios(ratios) => with_ratios(view, ratios, answers),
        Truth::Breakage { failing_tests } => with_tests(view, failing_tests, &meta, answers),
    })
}

/// The page numbers the rows, and each holds its line's own number.
fn annotated(lines: &[DiffLine], least_ms: f64, answers: usize) -> Annotated {
    let (mut rows, mut truth) = (Vec::new(), Notes::new());
    for file in lines.chunk_by(|a, b| a.path == b.path) {
        rows.push(format!("# {}", file[0].path));
        for line in file {
            rows.push(line.text.clone());
            truth.extend((line.ms.abs() >= least_ms).then(|| (rows.len() as u32, plain(signed(line.ms)))));
        }
    }
    let title = if truth.is_empty() { "The diff" } else { "The diff, and other lines whose time changed" }.into();
    Annotated {
        title,
        lines: (1..).zip(rows).collect(),
        truth,
        predictions: (0..answers).map(|_| Notes::new()).collect(),
    }
}

fn with_ratios(mut view: ItemView, ratios: &Ratios, answers: &[Judged]) -> ItemView {
    let range = |[low, high]: [f64; 2]| format!("{} to {}", factor(low), factor(high));
    let total: f64 = ratios.changed_methods.iter().map(|hot| hot.value.abs()).sum();
    let ranking = |names: &[String]| {
        let entry = |name: &String| {
            let ms = ratios.changed_methods.iter().find(|hot| hot.name == *name).map(|hot| hot.value);
            let percent = ms.map_or(0, |ms| (100.0 * ms.abs() / total).round() as u8);
            RankedEntry {
                name: name.clone(),
                code: None,
                measured: judged(ms.map(signed), None),
                percent,
                stated_percent: None,
            }
        };
        vec![Ranking {
            entries: names.iter().take(METHODS).map(entry).collect(),
            more: names.len().saturating_sub(METHODS),
        }]
    };
    let sheet = |answer: &Judged| {
        let (said, mut cells) = (RatioPrediction::deserialize(answer.prediction?).ok()?, Vec::new());
        for (ratio, (point, interval)) in RATIOS.iter().zip(said.quantities()) {
            let is_close = answer.observation(ratio.name).map(|pair| pair.is_within(CLOSE.log10()));
            let is_held = answer.observation(ratio.coverage).map(|pair| pair.predicted == 1.0);
            cells.extend([judged(point.map(factor), is_close), judged(interval.map(range), is_held)]);
        }
        cells
            .push(judged(answer.observation(metrics::METHODS_NDCG).map(|pair| format!("{:.2}", pair.predicted)), None));
        Some(Sheet { cells, rankings: ranking(&said.changed_methods) })
    };
    let [first, second] = ratios.wall_ms.map(time);
    view.facts.push(("Time", format!("{first}, then {second}")));
    if let [Some(first), Some(second)] = ratios.peak_bytes.map(|bytes| bytes.map(|bytes| size(bytes as f64))) {
        view.facts.push(("Peak memory", format!("{first}, then {second}")));
    }
    view.warnings.extend(ratios.unscored.iter().map(|label| format!("Its {} is not scored.", label.replace('_', " "))));
    let told =
        [Some(factor(ratios.time_ratio)), Some(range(ratios.time_ratio_interval)), ratios.memory_ratio.map(factor)];
    let names = Vec::from_iter(ratios.changed_methods.iter().map(|hot| hot.name.clone()));
    ItemView {
        summary: format!("{} the time", factor(ratios.time_ratio)),
        columns: vec!["Time", "Its interval", "Memory", "Its interval", "Methods"],
        rankings: vec!["Methods by change in time"],
        legend: "A ratio is ticked when it is within a factor of 1.5, and an 80% interval when it holds the truth. The \
                 methods have their NDCG@5: 1 is perfect.",
        truth: Sheet {
            cells: told.into_iter().chain([None, None]).map(|text| judged(text, None)).collect(),
            rankings: ranking(&names),
        },
        predictions: answers.iter().map(sheet).collect(),
        ..view
    }
}

fn with_tests(view: ItemView, failing: &[String], meta: &Meta, answers: &[Judged]) -> ItemView {
    let listed = |tests: Vec<&String>| {
        let names = tests.iter().take(MOST_NAMED_TESTS).map(|test| test.split_once("::").map_or(&***test, |it| it.1));
        let more = (tests.len() > MOST_NAMED_TESTS).then_some("…");
        (!tests.is_empty()).then(|| Vec::from_iter(names.chain(more)).join(", "))
    };
    let sheet = |answer: &Judged| {
        let said = Vec::<String>::deserialize(&answer.prediction?["failing_tests"]).ok()?;
        let missed = listed(failing.iter().filter(|test| !said.contains(test)).collect());
        let wrong = listed(said.iter().filter(|test| !failing.contains(test)).collect());
        let count = judged(Some(said.len().to_string()), Some(missed.is_none() && wrong.is_none()));
        Some(Sheet { cells: vec![count, judged(missed, None), judged(wrong, None)], rankings: Vec::new() })
    };
    let mut facts = view.facts;
    facts.extend(listed(failing.iter().collect()).map(|names| ("Failing afterwards", names)));
    ItemView {
        summary: format!("{} of {} tests fail", failing.len(), meta.tests.len()),
        facts,
        columns: vec!["Tests that fail", "Missed", "Wrongly named"],
        legend: "An answer is ticked when it names exactly the tests that fail.",
        truth: Sheet { cells: vec![plain(failing.len()), plain(NOTHING), plain(NOTHING)], rankings: Vec::new() },
        predictions: answers.iter().map(sheet).collect(),
        ..view
    }
}
