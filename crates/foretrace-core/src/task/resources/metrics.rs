//! The metrics of the `resources` task, and the names of the observations that they are computed from.

use super::shapes::{Meta, WORKLOAD};
use crate::stats::{COVERAGE, Statistic};
use crate::suite::Item;
use crate::task::scoring::Section;
use crate::task::{Better, Metric, Slice};

pub const FAILURE: &str = "failure";
/// Places in `OUTCOMES`.
pub const OUTCOME: &str = "outcome";
pub const OUTCOMES: [&str; 4] = ["passed", "failed", "error", "no answer"];
pub const EXCEPTION: &str = "exception_accuracy";
pub const FAILURE_LINE: &str = "failure_line_accuracy";
pub const OVERLAP: &str = "methods_time_overlap";
/// A factor of two, as a difference of logarithms.
pub const TWOFOLD: f64 = std::f64::consts::LOG10_2;

pub const SECTIONS: &[Section] = &[
    Section {
        kind: WORKLOAD,
        noun: WORKLOAD,
        headlines: &[
            "wall_mae",
            "memory_mae",
            "methods_time_ndcg5",
            "methods_alloc_ndcg5",
            OVERLAP,
            "lines_time_ndcg5",
            "lines_alloc_ndcg5",
        ],
    },
    Section {
        kind: "resources",
        noun: "test",
        headlines: &[
            "failure_f1",
            "wall_mae",
            "memory_mae",
            "methods_time_recall5",
            "methods_alloc_recall5",
            "lines_time_recall5",
            "lines_alloc_recall5",
        ],
    },
];

/// Time or memory, with the names of what is observed of it.
pub struct Quantity {
    pub name: &'static str,
    title: &'static str,
    /// Below this a measurement is mostly noise, and its logarithm would decide the score.
    pub floor: f64,
    pub closeness: &'static str,
    pub coverage: &'static str,
    pub interval_score: &'static str,
}

macro_rules! quantity {
    ($name:literal, $title:literal, $floor:literal) => {
        Quantity {
            name: $name,
            title: $title,
            floor: $floor,
            closeness: concat!($name, "_closeness"),
            coverage: concat!($name, "_coverage"),
            interval_score: concat!($name, "_interval_score"),
        }
    };
}

/// In milliseconds.
pub const WALL: Quantity = quantity!("wall", "Time", 0.01);
/// In bytes.
pub const MEMORY: Quantity = quantity!("memory", "Memory", 10_000.0);
pub const QUANTITIES: [Quantity; 2] = [WALL, MEMORY];

/// The names of one ranking's metrics.
pub struct RankingMetric {
    pub title: &'static str,
    family: &'static str,
    /// Its first entry, in words.
    hottest: &'static str,
    pub recall: &'static str,
    pub ndcg: &'static str,
    pub executed: &'static str,
}

macro_rules! ranking {
    ($name:literal, $family:literal, $by:literal, $hottest:literal) => {
        RankingMetric {
            title: concat!($family, " by ", $by),
            family: $family,
            hottest: $hottest,
            recall: concat!($name, "_recall5"),
            ndcg: concat!($name, "_ndcg5"),
            executed: concat!($name, "_executed"),
        }
    };
}

/// In the order of `Prediction::lists`.
pub const RANKINGS: [RankingMetric; 4] = [
    ranking!("methods_time", "Methods", "time", "method that takes the most time"),
    ranking!("methods_alloc", "Methods", "alloc", "method that allocates the most"),
    ranking!("lines_time", "Lines", "time", "line that takes the most time"),
    ranking!("lines_alloc", "Lines", "alloc", "line that allocates the most"),
];

pub fn metrics() -> Vec<Metric> {
    let outcome = [
        Metric::new("failure_f1", "Failure F1", Statistic::F1, FAILURE)
            .about("How well failing tests are told from passing ones: the harmonic mean of precision and recall.")
            .sliced()
            .rewarded(3.0),
        Metric::new("failure_precision", "Failure precision", Statistic::Precision, FAILURE)
            .about("Of the tests predicted to fail, the share that does."),
        Metric::new("failure_recall", "Failure recall", Statistic::Recall, FAILURE)
            .about("Of the tests that fail, the share predicted to."),
        Metric::new("failure_mcc", "Failure MCC", Statistic::Mcc, FAILURE)
            .about("Matthews' correlation of predicted with real failure. Guessing earns 0."),
        Metric::new(EXCEPTION, "Exception accuracy", Statistic::Rate, EXCEPTION)
            .about("Of the tests that fail, the share whose exception class is named.")
            .rewarded(1.0),
        Metric::new(FAILURE_LINE, "Failure line accuracy", Statistic::Rate, FAILURE_LINE)
            .about("Of the tests that fail, the share whose failing line in the test's file is named.")
            .rewarded(1.0),
    ];
    let mut metrics = Vec::from(outcome.map(|metric| metric.family("Outcome")));
    metrics.extend(QUANTITIES.iter().flat_map(of_quantity));
    let (methods, lines) = RANKINGS.split_at(2);
    metrics.extend(methods.iter().flat_map(of_ranking));
    metrics.push(
        Metric::new(OVERLAP, "Overlap of shares", Statistic::Mean, OVERLAP)
            .about("For workloads: how much the predicted and the measured shares of time by method have in common.")
            .family(methods[0].family)
            .optional()
            .sliced()
            .rewarded(3.0),
    );
    metrics.extend(lines.iter().flat_map(of_ranking));
    metrics
}

/// By the number of the project's lines that run, and by where a workload came from.
pub fn slices(item: &Item) -> Vec<Slice> {
    let lines = item.reference["executed_lines"].as_array().map(Vec::len);
    let complexity = lines.map(|lines| Slice::of_count("complexity", lines, &[10, 30, 100, 300, 1000], "lines run"));
    let (origin, writer) = Meta::of(item).ok().and_then(|meta| meta.workload).map(|it| (it.origin, it.writer)).unzip();
    let named = [("origin", origin), ("writer", writer.flatten())];
    let named = named.into_iter().filter_map(|(dimension, name)| Some(Slice { dimension, place: 0, name: name? }));
    complexity.into_iter().chain(named).collect()
}

fn of_quantity(&Quantity { name: quantity, title, closeness, coverage, interval_score, .. }: &Quantity) -> [Metric; 9] {
    let of_workloads = |name, words, statistic| {
        Metric::new(name, format!("{title} {words}"), statistic, name).family(title).optional()
    };
    let metric = |name, words, statistic| {
        Metric::new(format!("{quantity}_{name}"), format!("{title} {words}"), statistic, quantity).family(title)
    };
    let noun = title.to_lowercase();
    [
        metric("mae", "log10 error", Statistic::MeanAbsoluteError)
            .about(format!(
                "Mean distance of predicted from measured {noun} in powers of ten: 0.3 is 2× off, 1 is 10×."
            ))
            .better(Better::Lower)
            .sliced()
            .rewarded(2.0),
        metric("mae_debiased", "debiased error", Statistic::DebiasedError)
            .about("The same without the median error, which forgives being off by a constant factor.")
            .better(Better::Lower),
        metric("within_2x", "within 2×", Statistic::Within(TWOFOLD))
            .about("The share of predictions between half and twice the measurement."),
        metric("spearman", "Spearman", Statistic::Spearman)
            .about(format!("Rank correlation: are the tests put in the right order by {noun}?")),
        metric("slope", "slope", Statistic::Slope)
            .about(
                "Slope of the least-squares line of log10 prediction on log10 truth. Below 1, answers vary too little.",
            )
            .better(Better::CloserTo(1.0)),
        metric("bias", "bias", Statistic::Intercept)
            .about("That line's intercept. With a slope of 1, a bias of 1 means ten times too much.")
            .better(Better::CloserTo(0.0)),
        of_workloads(closeness, "closeness", Statistic::Mean)
            .about(format!("For workloads: 1 for the measured {noun}, 0.5 for 1.5× off, and 0.25 for 2× off."))
            .rewarded(2.0)
            .instead_of(quantity),
        of_workloads(coverage, "interval coverage", Statistic::Rate)
            .about(format!("For workloads: how often the predicted 80% interval holds the measured {noun}."))
            .better(Better::CloserTo(COVERAGE)),
        of_workloads(interval_score, "interval score", Statistic::IntervalScore)
            .about(
                "For workloads: the interval's width in powers of ten, plus ten times the distance by which it misses.",
            )
            .better(Better::Lower)
            .rewarded(1.0),
    ]
}

fn of_ranking(&RankingMetric { title, family, hottest, recall, ndcg, executed }: &RankingMetric) -> [Metric; 3] {
    [
        Metric::new(recall, format!("{title} recall@5"), Statistic::Rate, recall)
            .about(format!("How often the {hottest} is among the first five named.")),
        Metric::new(ndcg, format!("{title} NDCG@5"), Statistic::Mean, ndcg)
            .about("The measured cost of the first five named, discounted by place, over that of the true top five.")
            .sliced()
            .rewarded(1.0),
        Metric::new(executed, format!("{title} executed"), Statistic::Rate, executed)
            .about("The share of the names given that ran at all."),
    ]
    .map(|metric| metric.family(family))
}
