//! The metrics of the `resources` task, and the names of the observations that they are computed from.

use std::f64::consts::LOG10_2;

use crate::stats::Statistic;
use crate::task::{Better, Metric};

pub const FAILURE: &str = "failure";
pub const EXCEPTION: &str = "exception_accuracy";
pub const FAILURE_LINE: &str = "failure_line_accuracy";
pub const WALL: &str = "wall";
pub const MEMORY: &str = "memory";

/// The names of one ranking's metrics.
pub struct Ranking {
    title: &'static str,
    pub recall: &'static str,
    pub ndcg: &'static str,
    pub executed: &'static str,
}

macro_rules! ranking {
    ($name:literal, $title:literal) => {
        Ranking {
            title: $title,
            recall: concat!($name, "_recall5"),
            ndcg: concat!($name, "_ndcg5"),
            executed: concat!($name, "_executed"),
        }
    };
}

pub const METHODS_TIME: Ranking = ranking!("methods_time", "Methods by time");
pub const METHODS_ALLOC: Ranking = ranking!("methods_alloc", "Methods by alloc");
pub const LINES_TIME: Ranking = ranking!("lines_time", "Lines by time");
pub const LINES_ALLOC: Ranking = ranking!("lines_alloc", "Lines by alloc");

pub fn metrics() -> Vec<Metric> {
    let mut metrics = vec![
        Metric::new("failure_f1", "Failure F1", Statistic::F1, FAILURE).headline(),
        Metric::new("failure_precision", "Failure precision", Statistic::Precision, FAILURE),
        Metric::new("failure_recall", "Failure recall", Statistic::Recall, FAILURE),
        Metric::new("failure_mcc", "Failure MCC", Statistic::Mcc, FAILURE),
        Metric::new(EXCEPTION, "Exception accuracy", Statistic::Rate, EXCEPTION),
        Metric::new(FAILURE_LINE, "Failure line accuracy", Statistic::Rate, FAILURE_LINE),
    ];
    for (quantity, title) in [(WALL, "Time"), (MEMORY, "Memory")] {
        let metric = |name, words, statistic| {
            Metric::new(format!("{quantity}_{name}"), format!("{title} {words}"), statistic, quantity)
        };
        metrics.extend([
            metric("slope", "slope", Statistic::Slope).better(Better::CloserTo(1.0)),
            metric("bias", "bias", Statistic::Intercept).better(Better::CloserTo(0.0)),
            metric("mae", "log10 error", Statistic::MeanAbsoluteError).better(Better::Lower).headline(),
            metric("mae_debiased", "debiased error", Statistic::DebiasedError).better(Better::Lower),
            metric("spearman", "Spearman", Statistic::Spearman),
            metric("within_2x", "within 2×", Statistic::Within(LOG10_2)),
        ]);
    }
    for Ranking { title, recall, ndcg, executed } in [METHODS_TIME, METHODS_ALLOC, LINES_TIME, LINES_ALLOC] {
        metrics.extend([
            Metric::new(recall, format!("{title} recall@5"), Statistic::Rate, recall).headline(),
            Metric::new(ndcg, format!("{title} NDCG@5"), Statistic::Mean, ndcg),
            Metric::new(executed, format!("{title} executed"), Statistic::Rate, executed),
        ]);
    }
    metrics
}
