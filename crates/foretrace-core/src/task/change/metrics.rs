//! The metrics of the `change` task, and the names of the observations that they are computed from.

use super::shapes::{self, BREAKS, COST, GROWTH, Truth};
use crate::stats::{COVERAGE, Statistic};
use crate::suite::Item;
use crate::task::scoring::Section;
use crate::task::{Better, Metric, Slice};

pub const DIRECTION_ACCURACY: &str = "direction_accuracy";
/// Places in `DIRECTIONS`.
pub const DIRECTION: &str = "direction";
pub const DIRECTIONS: [&str; 4] = ["faster", "same", "slower", "no answer"];
pub const METHODS_NDCG: &str = "changed_methods_ndcg5";
/// One for each test.
pub const FAILURE: &str = "failure";
pub const BREAKS_F1: &str = "breaks_f1";
/// How badly an agent's patch does: the logarithm of its time ratio, or the number of tests that fail after it.
pub const PATCH_LOSS: &str = "patch_loss";

pub const SECTIONS: &[Section] = &[
    Section {
        kind: COST,
        noun: COST,
        headlines: &["time_ratio_mae", "memory_ratio_mae", DIRECTION_ACCURACY, TIME.coverage, METHODS_NDCG],
    },
    Section {
        kind: GROWTH,
        noun: GROWTH,
        headlines: &["time_ratio_mae", "memory_ratio_mae", TIME.coverage, METHODS_NDCG],
    },
    Section { kind: BREAKS, noun: BREAKS, headlines: &["breaks_mcc", BREAKS_F1] },
];

/// A ratio, with the names of what is observed of it.
pub struct Ratio {
    pub name: &'static str,
    title: &'static str,
    pub closeness: &'static str,
    pub coverage: &'static str,
    pub interval_score: &'static str,
    /// That of its closeness in the reward. Its interval has half as much.
    weight: f64,
}

macro_rules! ratio {
    ($name:literal, $title:literal, $weight:literal) => {
        Ratio {
            name: $name,
            title: $title,
            closeness: concat!($name, "_closeness"),
            coverage: concat!($name, "_coverage"),
            interval_score: concat!($name, "_interval_score"),
            weight: $weight,
        }
    };
}

pub const TIME: Ratio = ratio!("time_ratio", "Time ratio", 4.0);
pub const MEMORY: Ratio = ratio!("memory_ratio", "Memory ratio", 2.0);
pub const RATIOS: [Ratio; 2] = [TIME, MEMORY];

pub fn metrics() -> Vec<Metric> {
    let mut metrics = Vec::from_iter(RATIOS.iter().flat_map(of_ratio));
    metrics.extend([
        Metric::new(DIRECTION_ACCURACY, "Direction accuracy", Statistic::Rate, DIRECTION_ACCURACY)
            .about("For patches: how often the time ratio is rightly put below 1/1.1, above 1.1, or between the two.")
            .family("Direction")
            .sliced()
            .rewarded(1.0),
        Metric::new(METHODS_NDCG, "Changed methods NDCG@5", Statistic::Mean, METHODS_NDCG)
            .about("How much the time of the five named methods changed, by place, over that of the true top five.")
            .family("Methods")
            .sliced()
            .rewarded(1.0),
        Metric::new("breaks_mcc", "Breaks MCC", Statistic::Mcc, FAILURE)
            .about("Matthews' correlation of predicted with real failure over all tests. Guessing earns 0.")
            .family("Tests")
            .sliced(),
        Metric::new(BREAKS_F1, "Breaks F1", Statistic::Mean, BREAKS_F1)
            .about(
                "For each patch, the F1 of the tests that are said to fail. It is 1 if none is said to, and none does.",
            )
            .family("Tests")
            .rewarded(1.0),
    ]);
    metrics.into_iter().map(Metric::optional).collect()
}

fn of_ratio(&Ratio { name, title, closeness, coverage, interval_score, weight }: &Ratio) -> [Metric; 5] {
    let metric = |name: &str, words: &str, statistic, observes| {
        Metric::new(name, format!("{title} {words}"), statistic, observes).family(title)
    };
    [
        metric(&format!("{name}_mae"), "log10 error", Statistic::MeanAbsoluteError, name)
            .about("Mean distance of the predicted from the measured ratio in powers of ten: 0.3 is 2× off, 1 is 10×.")
            .better(Better::Lower)
            .sliced(),
        metric(&format!("{name}_spearman"), "Spearman", Statistic::Spearman, name)
            .about("Rank correlation: are the changes put in the right order?"),
        metric(closeness, "closeness", Statistic::Mean, closeness)
            .about("1 for the measured ratio, 0.5 for 1.5× off, and 0.25 for 2× off.")
            .rewarded(weight),
        metric(coverage, "interval coverage", Statistic::Rate, coverage)
            .about("How often the predicted 80% interval holds the measured ratio.")
            .better(Better::CloserTo(COVERAGE)),
        metric(interval_score, "interval score", Statistic::IntervalScore, interval_score)
            .about("The interval's width in powers of ten, plus ten times the distance by which it misses.")
            .better(Better::Lower)
            .rewarded(weight / 2.0),
    ]
}

/// By where the change comes from, and by what a patch does to the time.
pub fn slices(item: &Item) -> Vec<Slice> {
    let Ok((truth, meta, _)) = shapes::read(item) else { return Vec::new() };
    let mut slices = vec![Slice { dimension: "origin", place: meta.origin as usize, name: meta.origin.words().into() }];
    if let (Truth::Ratios(ratios), COST) = (truth, item.kind.as_str()) {
        slices.push(Slice {
            dimension: "effect",
            place: ratios.direction as usize,
            name: ratios.direction.name().into(),
        });
    }
    slices
}
