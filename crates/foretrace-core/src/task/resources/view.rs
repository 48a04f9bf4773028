//! The `resources` task in the report. Right and wrong come from the judge's observations, as the scores do.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde::Deserialize;

use super::judge::DEPTH;
use super::metrics::{self, MEMORY, QUANTITIES, RANKINGS, WALL};
use super::prediction::{NAMES, Prediction};
use super::shapes::{Meta, Reference, Side, Truth};
use crate::record::{Hot, file_of};
use crate::stats::Pair;
use crate::suite::{Excerpt, Item, Suite};
use crate::task::Baseline;
use crate::task::view::{
    Annotated, Cell, Change, Confusion, ItemView, Judged, Notes, Plot, RankedEntry, Ranking, Sheet, Tone, View,
};

/// More of a line than the page has room for.
const CODE_CHARS: usize = 120;
const NOTHING: &str = "–";
const LEGEND: &str = "An outcome is ticked when it is right about passing, time and memory when they are within a \
                      factor of two. The last four columns give the place at which the answer lists the hottest entry, \
                      ticked when it is in the first five.";
const WORKLOAD_LEGEND: &str = "Time and memory are ticked when they are within a factor of two, and an 80% interval when \
                               it holds the truth. The shares have their overlap with the measured ones, and the four \
                               rankings their NDCG@5: 1 is perfect.";
const TEST_COLUMNS: [&str; 5] = ["Outcome", "Exception", "Line", "Time", "Memory"];
const WORKLOAD_COLUMNS: [&str; 5] = ["Time", "Its interval", "Memory", "Its interval", "Shares"];
/// In the order of `QUANTITIES`.
const FORMATS: [fn(f64) -> String; 2] = [milliseconds, bytes];

pub const VIEW: View = View {
    about: "Given a project's code and a test or a workload (a script or a benchmark that drives the code hard), and without running \
            either, predict how long it takes, how much memory it needs, which methods and lines cost the most, and \
            whether a test passes.",
    baselines: &[
        (Baseline::Constant, "Always “fails”, with the median time and memory"),
        (Baseline::Random, "Guesses among the names in the prompt"),
        (Baseline::Prior, "The hot lines, time and memory of the project's other groups"),
        (Baseline::Static, "Static analysis of the prompt's code"),
        (Baseline::Rerun, "A second measurement: the ceiling"),
        (Baseline::Oracle, "The truth, read like any answer"),
    ],
    plots: &[
        Plot {
            title: "Time",
            observes: WALL.name,
            format: milliseconds,
            floor: WALL.floor,
            metrics: &["wall_mae", "wall_spearman"],
        },
        Plot {
            title: "Peak memory",
            observes: MEMORY.name,
            format: bytes,
            floor: MEMORY.floor,
            metrics: &["memory_mae", "memory_spearman"],
        },
    ],
    confusions: &[Confusion { title: "Outcome", observes: metrics::OUTCOME, classes: &metrics::OUTCOMES }],
    item,
};

fn item(suite: &Suite, item: &Item, answers: &[Judged]) -> Result<ItemView> {
    let (truth, reference, meta) = (Truth::of(item)?, Reference::of(item)?, Meta::of(item)?);
    let is_test = truth.result.is_some();
    let texts = item.prompt.files.iter().map(|file| suite.blob(&file.blob)).collect::<Result<Vec<_>>>()?;
    let mut shown = HashMap::new();
    for (file, text) in item.prompt.files.iter().zip(&texts) {
        shown.insert(file.path.as_str(), (file, text.lines().collect()));
    }
    let table = |entries, format, executed| Table { entries, format, executed, shown: &shown };
    let tables = [
        table(&truth.hot_methods_time, milliseconds as fn(f64) -> String, &reference.executed_methods),
        table(&truth.hot_methods_alloc, bytes, &reference.executed_methods),
        table(&truth.hot_lines_time, milliseconds, &reference.executed_lines),
        table(&truth.hot_lines_alloc, bytes, &reference.executed_lines),
    ];
    let sheet = |answer: &Judged| {
        let prediction = answer.prediction.map(Prediction::deserialize).transpose()?;
        Ok(prediction.map(|prediction| predicted(&prediction, answer, &tables, is_test)))
    };
    let mut warnings = truth.warnings.clone();
    if !truth.unstable.is_empty() {
        warnings.push(format!("Not scored, because it did not repeat: {}.", truth.unstable.join(", ")));
    }
    if !truth.too_small.is_empty() {
        warnings.push(format!("Not scored, because it is too small: {}.", truth.too_small.join(", ")));
    }
    if !truth.too_common.is_empty() {
        warnings
            .push(format!("Not scored, because many items have this hottest line: {}.", truth.too_common.join(", ")));
    }
    warnings.extend(meta.disagreement.map(|how| format!("This test {how}.")));
    let listed_as = meta.listed_as.filter(|id| *id != meta.test);
    let (instance, repo) = (meta.instance_id, meta.repo);
    let (side, mutant) = match (meta.side, &instance) {
        (Side::Before, Some(_)) => ("before the fix", None),
        (Side::After, Some(_)) => ("after the fix", None),
        (Side::Before, None) => ("changed code", meta.mutant),
        (Side::After, None) => ("unchanged code", None),
    };
    let iterations = meta.workload.as_ref().and_then(|workload| workload.iterations);
    let script = shown.get(file_of(&meta.test)).filter(|_| !is_test && iterations.is_none());
    let origin = meta.workload.as_ref().map(|workload| workload.origin.clone());
    let side = is_test.then(|| side.to_owned());
    let costs = match (truth.wall_ms, truth.peak_bytes) {
        (None, None) => [Some("no costs measured".into()), None],
        (wall, peak) => [wall.map(milliseconds), peak.map(|peak| bytes(peak as f64))],
    };
    let summary: Vec<String> =
        costs.into_iter().chain([side.clone(), origin.clone(), instance.clone()]).flatten().collect();
    let facts = [
        ("Instance", instance),
        ("Repository", repo),
        ("Side", side),
        ("Origin", origin),
        ("From", meta.workload.as_ref().map(|workload| workload.from.clone())),
        ("Iterations", iterations.map(|count| count.to_string())),
        ("Listed as", listed_as),
        ("Source", Some(meta.source)),
    ];
    let titles = RANKINGS.map(|ranking| ranking.title);
    Ok(ItemView {
        title: meta.workload.map_or(meta.test, |workload| workload.name),
        tag: match &truth.result {
            Some(result) => cell(Some(result.outcome.as_str().into()), Some(!result.outcome.fails())),
            None => cell(Some(item.kind.clone()), None),
        },
        summary: summary.join(" · "),
        facts: facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
        change: mutant.map(|mutant| Change {
            title: format!("{}:{} was changed. The prompt shows the new line, unmarked.", mutant.path, mutant.line),
            removed: mutant.original,
            added: mutant.mutated,
        }),
        source: script.map(|(_, lines)| Annotated {
            title: "The workload's script".into(),
            lines: (1..).zip(lines.iter().map(|line| (*line).to_owned())).collect(),
            truth: Notes::new(),
            predictions: answers.iter().map(|_| Notes::new()).collect(),
        }),
        warnings,
        columns: [&if is_test { TEST_COLUMNS } else { WORKLOAD_COLUMNS }[..], &titles].concat(),
        rankings: titles.into(),
        legend: if is_test { LEGEND } else { WORKLOAD_LEGEND },
        truth: measured(&truth, &tables),
        predictions: answers.iter().map(sheet).collect::<Result<_>>()?,
    })
}

fn measured(truth: &Truth, tables: &[Table; 4]) -> Sheet {
    let (wall, peak) = (truth.wall_ms.map(milliseconds), truth.peak_bytes.map(|peak| bytes(peak as f64)));
    let values = match &truth.result {
        Some(result) => {
            let (outcome, line) = (result.outcome.as_str().into(), result.failure_line.map(|line| line.to_string()));
            [Some(outcome), result.exception_type.clone(), line, wall, peak]
        }
        None => [wall, None, peak, None, truth.method_shares.first().map(|_| "1.00".into())],
    };
    let best = if truth.result.is_some() { "#1" } else { "1.00" };
    let places = tables.iter().map(|table| table.entries.first().map(|_| best.into()));
    let mut rankings = Vec::from_iter(tables.iter().map(|table| table.rank(table.entries.iter().map(|hot| &hot.name))));
    give_shares(&mut rankings[0], truth.method_shares.iter().map(|hot| hot.value));
    Sheet { cells: values.into_iter().chain(places).map(|text| cell(text, None)).collect(), rankings }
}

fn predicted(prediction: &Prediction, answer: &Judged, tables: &[Table; 4], is_test: bool) -> Sheet {
    let equal = |name| answer.observation(name).map(|pair| pair.truth == pair.predicted);
    let grade = |name| cell(answer.observation(name).map(|pair| format!("{:.2}", pair.predicted)), None);
    let [(wall, wall_interval), (peak, peak_interval)] = [0, 1].map(|at| {
        let ((point, interval), quantity, format) = (prediction.quantities()[at], &QUANTITIES[at], FORMATS[at]);
        let is_near = answer.observation(quantity.name).map(|pair: Pair| pair.is_within(metrics::TWOFOLD));
        let interval = interval.map(|ends| ends.map(format).join(" to "));
        (cell(point.map(format), is_near), cell(interval, equal(quantity.coverage)))
    });
    let mut cells = match is_test {
        true => vec![
            cell(prediction.outcome.map(|outcome| outcome.as_str().into()), equal(metrics::FAILURE)),
            cell(prediction.exception_type.clone(), equal(metrics::EXCEPTION)),
            cell(prediction.failure_line.map(|line| line.to_string()), equal(metrics::FAILURE_LINE)),
            wall,
            peak,
        ],
        false => vec![wall, wall_interval, peak, peak_interval, grade(metrics::OVERLAP)],
    };
    let mut rankings = Vec::new();
    for ((table, names), ranking) in tables.iter().zip(prediction.lists()).zip(RANKINGS) {
        let place = names.iter().position(|name| table.is_hottest(name)).map(|index| format!("#{}", index + 1));
        cells.push(if is_test { cell(place, equal(ranking.recall)) } else { grade(ranking.ndcg) });
        rankings.push(table.rank(names.iter()));
    }
    give_shares(&mut rankings[0], prediction.method_shares.iter().copied());
    Sheet { cells, rankings }
}

fn give_shares(ranking: &mut Ranking, shares: impl Iterator<Item = f64>) {
    for (entry, share) in ranking.entries.iter_mut().zip(shares) {
        entry.stated_percent = Some((100.0 * share).round() as u8);
    }
}

fn cell(text: Option<String>, is_right: Option<bool>) -> Cell {
    Cell { text: text.unwrap_or(NOTHING.into()), tone: tone(is_right) }
}

fn tone(is_good: Option<bool>) -> Tone {
    is_good.map_or(Tone::Plain, |is_good| if is_good { Tone::Good } else { Tone::Bad })
}

/// One measured ranking.
struct Table<'a> {
    entries: &'a Vec<Hot>,
    format: fn(f64) -> String,
    executed: &'a BTreeSet<String>,
    /// The prompt's files by path, each with all of its lines.
    shown: &'a HashMap<&'a str, (&'a Excerpt, Vec<&'a str>)>,
}

impl Table<'_> {
    fn value(&self, name: &str) -> Option<f64> {
        self.entries.iter().find(|hot| hot.name == name).map(|hot| hot.value)
    }

    fn code(&self, name: &str) -> Option<String> {
        let (path, number) = name.rsplit_once(':')?;
        let ((file, lines), number) = (self.shown.get(path)?, number.parse::<u32>().ok()?);
        file.shown.iter().find(|(first, last)| (first..=last).contains(&&number))?;
        Some(lines.get(number.checked_sub(1)? as usize)?.trim().chars().take(CODE_CHARS).collect())
    }

    fn is_hottest(&self, name: &str) -> bool {
        self.value(name).is_some_and(|value| value >= self.entries[0].value)
    }

    fn rank<'n>(&self, names: impl ExactSizeIterator<Item = &'n String>) -> Ranking {
        let total: f64 = self.entries.iter().map(|hot| hot.value).sum();
        let more = names.len().saturating_sub(NAMES);
        let entry = |(index, name): (usize, &String)| {
            let value = self.value(name);
            let measured = match value {
                Some(value) => {
                    cell(Some((self.format)(value)), (index < DEPTH && self.is_hottest(name)).then_some(true))
                }
                None if self.entries.is_empty() && self.executed.is_empty() => cell(Some("not measured".into()), None),
                None if self.executed.contains(name) => cell(Some((self.format)(0.0)), None),
                None => cell(Some("did not run".into()), Some(false)),
            };
            RankedEntry {
                name: name.clone(),
                code: self.code(name),
                measured,
                percent: value.map_or(0, |value| (100.0 * value / total).round() as u8),
                stated_percent: None,
            }
        };
        Ranking { entries: names.take(NAMES).enumerate().map(entry).collect(), more }
    }
}

fn milliseconds(ms: f64) -> String {
    with_unit(ms * 1000.0, &["µs", "ms", "s"])
}

fn bytes(bytes: f64) -> String {
    with_unit(bytes, &["B", "kB", "MB", "GB", "TB"])
}

/// Three significant digits, in the largest unit that fits. Each unit is a thousand of the one before.
fn with_unit(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    format!("{} {}", format!("{value:.2e}").parse().unwrap_or(value), units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantity_has_three_digits_in_the_unit_that_fits() {
        let times = [0.0, 0.01, 0.99951, 12.345, 3.6e6].map(milliseconds);
        assert_eq!(times, ["0 µs", "10 µs", "1 ms", "12.3 ms", "3600 s"]);
        assert_eq!([999.0, 10f64.powf(4.0), 1_234_567.0, 1e15].map(bytes), ["999 B", "10 kB", "1.23 MB", "1000 TB"]);
    }
}
