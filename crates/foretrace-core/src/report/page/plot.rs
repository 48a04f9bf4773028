//! Predicted against measured: a panel for each model, all on the same log scales.
//!
//! Positions are percentages of a panel's side, from its left and its bottom.

use serde::Serialize;

use super::series;
use crate::report::words::number;
use crate::score::{ScoredModel, ScoredTask, Scores};
use crate::stats::{Observation, Pair};
use crate::task::Baseline;
use crate::task::view::Plot;

/// The scale reaches at most this many powers of ten past the truths, so that one wild answer does not flatten all.
const OVERSHOOT: f64 = 2.0;
/// Keeps a point at either end of the scale off the frame, in percent.
const MARGIN: f64 = 4.0;
const MAX_LABELS: usize = 5;
/// More dots than this in a figure are slow to draw, and in a panel they are a blot.
const MAX_DOTS: usize = 3000;
const MAX_PANEL_DOTS: usize = 400;
/// The trend has a point for each half of a power of ten that holds this many answers.
const TREND_ANSWERS: usize = 3;

/// One answer to one item.
pub struct PlotPoint {
    pub task: &'static str,
    pub observes: &'static str,
    pub model: i64,
    pub pair: Pair,
    pub readable: bool,
    pub title: String,
    /// Of the item and the answer in the page.
    pub anchor: String,
}

#[derive(Serialize)]
pub struct Figure {
    title: &'static str,
    floor: String,
    /// A position for each power of ten, and a label for some.
    ticks: Vec<(f64, String)>,
    /// How far from the diagonal a factor of two is.
    twofold: f64,
    /// Set if some panel has fewer dots than answers.
    most_dots: Option<usize>,
    panels: Vec<Panel>,
}

#[derive(Serialize)]
struct Panel {
    model: String,
    series: String,
    /// Titles and values.
    metrics: Vec<(String, String)>,
    dots: Vec<Dot>,
    trend: Vec<(f64, f64)>,
}

#[derive(Serialize)]
struct Dot {
    x: f64,
    y: f64,
    /// Whether the dot stands for something else than its position: no answer, or one off the scale.
    hollow: bool,
    tip: String,
    anchor: String,
}

/// `None` if nothing was measured.
pub fn figure(plot: &Plot, task: &ScoredTask, scores: &Scores, points: &[PlotPoint]) -> Option<Figure> {
    let points: Vec<&PlotPoint> =
        points.iter().filter(|p| p.task == task.name && p.observes == plot.observes).collect();
    let all = |model| scores.observations(task, model, plot.observes);
    let scale = Scale::of(scores.models.iter().flat_map(all).map(|observation| observation.pair))?;
    let most_dots = MAX_PANEL_DOTS.min(MAX_DOTS / scores.models.len());
    let own = |id| points.iter().filter(move |point| point.model == id).take(most_dots);
    let text = |log: f64| (plot.format)(10f64.powf(log));
    let dot = |point: &&PlotPoint| {
        let Pair { truth, predicted } = point.pair;
        let answer = if point.readable { format!("predicted {}", text(predicted)) } else { "unreadable answer".into() };
        Dot {
            x: scale.place(truth),
            y: scale.place(predicted),
            hollow: !point.readable || !(scale.low..=scale.high).contains(&predicted),
            tip: format!("{}\nmeasured {}, {answer}", point.title, text(truth)),
            anchor: point.anchor.clone(),
        }
    };
    let panel = |model: &ScoredModel| {
        let metrics = task.metrics.iter().filter(|metric| plot.metrics.contains(&metric.name.as_str())).map(|metric| {
            let value = scores.row(&model.name, &task.name, &metric.name, None).and_then(|row| row.value);
            let title = metric.title.strip_prefix(metric.family).unwrap_or(&metric.title).trim();
            (title.into(), value.map_or("–".into(), number))
        });
        let dots = own(model.id).map(dot).collect();
        let trend = trend(scores.observations(task, model, plot.observes));
        let trend = trend.into_iter().map(|(x, y)| (scale.place(x), scale.place(y))).collect();
        Panel { model: model.name.clone(), series: series(scores, model), metrics: metrics.collect(), dots, trend }
    };
    // The oracle is the diagonal of every panel.
    let models = scores.models.iter().filter(|model| model.name != Baseline::Oracle.name());
    let decades = scale.low as i32..=scale.high as i32;
    let step = decades.clone().count().div_ceil(MAX_LABELS);
    let label =
        |(index, log): (usize, f64)| (scale.place(log), if index % step == 0 { text(log) } else { String::new() });
    Some(Figure {
        title: plot.title,
        floor: (plot.format)(plot.floor),
        ticks: decades.map(f64::from).enumerate().map(label).collect(),
        twofold: scale.place(scale.low + std::f64::consts::LOG10_2) - MARGIN,
        most_dots: scores.models.iter().any(|model| all(model).len() > own(model.id).count()).then_some(most_dots),
        panels: models.map(panel).filter(|panel| !panel.dots.is_empty()).collect(),
    })
}

/// The median truth and prediction in each range of the truth.
fn trend(observations: &[Observation]) -> Vec<(f64, f64)> {
    let mut pairs = Vec::from_iter(observations.iter().map(|observation| observation.pair));
    pairs.sort_by(|a, b| a.truth.total_cmp(&b.truth));
    let medians = |range: &mut [Pair]| {
        let truth = range[range.len() / 2].truth;
        range.sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
        (truth, range[range.len() / 2].predicted)
    };
    let ranges = pairs.chunk_by_mut(|a, b| (2.0 * a.truth).floor() == (2.0 * b.truth).floor());
    ranges.filter(|range| range.len() >= TREND_ANSWERS).map(medians).collect()
}

/// From one whole power of ten to a higher one.
struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    fn of(pairs: impl Iterator<Item = Pair> + Clone) -> Option<Self> {
        let truths = || pairs.clone().map(|pair| pair.truth);
        let (least, most) = (truths().reduce(f64::min)?, truths().reduce(f64::max)?);
        let predictions = || pairs.clone().map(|pair| pair.predicted.clamp(least - OVERSHOOT, most + OVERSHOOT));
        let low = predictions().fold(least, f64::min).floor();
        Some(Self { low, high: predictions().fold(most, f64::max).ceil().max(low + 1.0) })
    }

    fn place(&self, log: f64) -> f64 {
        let share = ((log - self.low) / (self.high - self.low)).clamp(0.0, 1.0);
        (10.0 * (MARGIN + share * (100.0 - 2.0 * MARGIN))).round() / 10.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scale(pairs: &[(f64, f64)]) -> Option<(f64, f64)> {
        Scale::of(pairs.iter().map(|&(truth, predicted)| Pair { truth, predicted })).map(|s| (s.low, s.high))
    }

    #[test]
    fn a_scale_spans_whole_decades_and_does_not_follow_a_wild_answer() {
        assert_eq!(scale(&[(-0.5, -1.5), (1.2, 0.0)]), Some((-2.0, 2.0)));
        assert_eq!(scale(&[(4.0, 4.0)]), Some((4.0, 5.0)));
        assert_eq!(scale(&[(4.5, 15.0)]), Some((4.0, 7.0)));
        assert_eq!(scale(&[]), None);
        assert_eq!([4.0, 5.5, 7.0, 15.0].map(|log| Scale { low: 4.0, high: 7.0 }.place(log)), [4.0, 50.0, 96.0, 96.0]);
    }
}
