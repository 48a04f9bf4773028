//! The leaderboard: a table of the headline metrics, and one for each family of metrics.

use serde::Serialize;

use crate::report::words::number;
use crate::score::{FITS_ALL, Row, ScoredModel, ScoredTask, Scores};
use crate::task::Metric;
use crate::task::view::View;

#[derive(Serialize)]
pub struct Board {
    title: &'static str,
    about: &'static str,
    tables: Vec<Table>,
}

#[derive(Serialize)]
struct Table {
    title: &'static str,
    columns: Vec<Column>,
    rows: Vec<ModelRow>,
}

#[derive(Serialize)]
struct Column {
    metric: Metric,
    arrow: String,
}

#[derive(Serialize)]
struct ModelRow {
    name: String,
    baseline: bool,
    about: &'static str,
    cells: Vec<Option<Cell>>,
}

#[derive(Serialize)]
struct Cell {
    value: String,
    interval: Option<(String, String)>,
    n: usize,
    /// The low end, the value and the high end, in percent of the column's scale.
    bar: [u8; 3],
    /// Whether no other model does better. Baselines take no part, and a lone model is not marked.
    best: bool,
}

/// The board of all items, and that of the items which fit every model's context if that is another.
pub fn boards(view: &View, task: &ScoredTask, scores: &Scores) -> Vec<Board> {
    let fitting = "Some prompts overflowed a model's context. Here those items are left out for every model.";
    let slices = [(None, "Leaderboard", ""), (Some(FITS_ALL), "On the items that fit every model", fitting)];
    let board = |(slice, title, about)| {
        let tables = Slice { view, task, scores, slice }.tables()?;
        Some(Board { title, about, tables })
    };
    slices.into_iter().filter_map(board).collect()
}

struct Slice<'a> {
    view: &'a View,
    task: &'a ScoredTask,
    scores: &'a Scores,
    slice: Option<&'a str>,
}

impl Slice<'_> {
    fn row(&self, model: &ScoredModel, metric: &Metric) -> Option<&Row> {
        self.scores.row(&model.name, &self.task.name, &metric.name, self.slice)
    }

    fn loss(&self, model: &ScoredModel, metric: &Metric) -> f64 {
        self.row(model, metric).and_then(|row| row.value).map_or(f64::INFINITY, |value| metric.better.loss(value))
    }

    fn tables(&self) -> Option<Vec<Table>> {
        let metrics = &self.task.metrics;
        let first = metrics.first()?;
        let models: Vec<_> = self.scores.models.iter().filter(|model| self.row(model, first).is_some()).collect();
        let headlines = ("Headlines", metrics.iter().filter(|metric| metric.headline).collect());
        let families = metrics.chunk_by(|a, b| a.family == b.family).map(|all| (all[0].family, all.iter().collect()));
        let tables =
            [headlines].into_iter().chain(families).map(|(title, metrics)| self.table(title, metrics, &models));
        (!models.is_empty()).then(|| tables.collect())
    }

    /// The models are ranked by the first metric. The baselines follow, in their own order.
    fn table(&self, title: &'static str, metrics: Vec<&Metric>, models: &[&ScoredModel]) -> Table {
        let mut models = models.to_vec();
        let ranked = models.partition_point(|model| !model.baseline);
        if let Some(first) = metrics.first() {
            models[..ranked].sort_by(|a, b| self.loss(a, first).total_cmp(&self.loss(b, first)));
        }
        let mut cells: Vec<_> = metrics.iter().map(|metric| self.cells(metric, &models, ranked).into_iter()).collect();
        let rows = models.iter().map(|model| {
            let baseline = self.view.baselines.iter().find(|(baseline, _)| baseline.name() == model.name);
            ModelRow {
                name: model.name.clone(),
                baseline: model.baseline,
                about: baseline.map_or("", |(_, about)| about),
                cells: cells.iter_mut().map(|column| column.next().flatten()).collect(),
            }
        });
        let columns = metrics.iter().map(|&metric| Column { metric: metric.clone(), arrow: metric.better.arrow() });
        Table { title, columns: columns.collect(), rows: rows.collect() }
    }

    fn cells(&self, metric: &Metric, models: &[&ScoredModel], ranked: usize) -> Vec<Option<Cell>> {
        let rows = models.iter().filter_map(|model| self.row(model, metric));
        let numbers = rows.flat_map(|row| [row.low, row.value, row.high]).flatten();
        let (least, most) = numbers.fold((0.0, 1.0), |(least, most): (f64, f64), x| (least.min(x), most.max(x)));
        let place = |x: f64| (100.0 * (x - least) / (most - least)).round() as u8;
        let losses = || models[..ranked].iter().map(|model| self.loss(model, metric));
        let (best, worst) = (losses().fold(f64::INFINITY, f64::min), losses().fold(f64::NEG_INFINITY, f64::max));
        let cell = |model: &&ScoredModel| {
            let &Row { value, low, high, n, .. } = self.row(model, metric)?;
            let value = value?;
            Some(Cell {
                value: number(value),
                interval: low.map(number).zip(high.map(number)),
                n,
                bar: [low.unwrap_or(value), value, high.unwrap_or(value)].map(place),
                best: !model.baseline && best < worst && self.loss(model, metric) == best,
            })
        };
        models.iter().map(cell).collect()
    }
}
