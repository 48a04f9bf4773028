//! Estimates: counts that turn on a seeded generator or a hash, which no reader can follow, and how they are graded.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::stats::{COVERAGE, Pair, PredictionInterval, Statistic};
use crate::task::{Better, Metric, Unreadable, Verdict, reader};

pub const ESTIMATE: &str = "estimate";
const ERROR: &str = "estimate_error";
const COVERED: &str = "estimate_coverage";
const INTERVAL: &str = "estimate_interval";
/// Stands in for a guess of zero, which has no logarithm, as a share of the truth.
const LEAST_RATIO: f64 = 1e-6;
/// The factor between an estimate and the truth at which it earns one half.
const HALVING_FACTOR: f64 = 1.1;

/// A grade from 0 to 1 for an error in powers of ten. A count has no noise to forgive, so it falls from the start, which
/// tells strong models apart. It falls slowly far out, so that a weak model still gains by coming closer.
fn grade(error: f64) -> f64 {
    1.0 / (1.0 + error.abs() / HALVING_FACTOR.log10())
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct EstimatedAnswer {
    pub answer: f64,
    /// Its ends are meant to hold the truth four times in five.
    pub interval: [f64; 2],
}

impl EstimatedAnswer {
    /// An answer without an interval claims to be exact.
    fn read(fields: &Map<String, Value>) -> Option<Self> {
        let number = |value: &Value| {
            let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
            number.filter(|number: &f64| number.is_finite() && *number >= 0.0)
        };
        let answer = number(fields.get("answer")?)?;
        let interval = match fields.get("interval").map(|ends| ends.as_array().map(Vec::as_slice)) {
            None => [answer; 2],
            Some(Some([low, high])) => [number(low)?, number(high)?],
            Some(_) => return None,
        };
        Some(Self { answer, interval })
    }
}

pub fn metrics() -> [Metric; 4] {
    let all = [
        Metric::new(ESTIMATE, "Estimate", Statistic::Mean, ESTIMATE)
            .about("How near an estimate is: 1 if exact, and one half if it is off by a factor of 1.1.")
            .headline()
            .sliced(),
        Metric::new(ERROR, "Log error", Statistic::MeanAbsoluteError, ERROR)
            .about("The mean distance of the estimates from the truth, in powers of ten.")
            .better(Better::Lower),
        Metric::new(COVERED, "Coverage", Statistic::Rate, COVERED)
            .about("The share of 80% intervals that hold the truth.")
            .better(Better::CloserTo(COVERAGE)),
        Metric::new(INTERVAL, "Interval score", Statistic::IntervalScore, INTERVAL)
            .about("An interval's width, plus ten times the distance by which it misses, in powers of ten.")
            .better(Better::Lower),
    ];
    all.map(|metric| metric.family("Estimates").optional())
}

/// A response that cannot be read is graded as a guess of zero.
pub fn verdict(truth: f64, response: Option<&str>) -> Verdict {
    let read = response
        .ok_or(Unreadable::Unparsed)
        .and_then(|text| reader::last_answer(text, &["answer", "interval"], EstimatedAnswer::read));
    let EstimatedAnswer { answer, interval } = read.unwrap_or(EstimatedAnswer { answer: 0.0, interval: [0.0; 2] });
    let [truth, answer, low, high] =
        [truth, answer, interval[0], interval[1]].map(|n| n.max(truth * LEAST_RATIO).log10());
    let interval = PredictionInterval::new(low, high);
    Verdict {
        prediction: read.map(|estimate| serde_json::json!(estimate)),
        observations: vec![
            (ESTIMATE, Pair::share(if read.is_ok() { grade(answer - truth) } else { 0.0 })),
            (ERROR, Pair { truth, predicted: answer }),
            (COVERED, interval.coverage(truth)),
            (INTERVAL, interval.score(truth)),
        ],
    }
}
