//! 95% intervals over groups.

use rand::Rng;

use super::sample::{Point, Sample};
use crate::digest::seeded;

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;
/// With this many, the 25th from each end is exactly the 2.5th percentile.
const RESAMPLES: usize = 999;
const TAIL: usize = 25;

#[derive(Debug, Clone, Copy)]
pub struct Interval {
    pub value: f64,
    pub bounds: Option<(f64, f64)>,
}

impl Interval {
    /// The interval of a rising function of the value.
    pub fn map(self, rising: fn(f64) -> f64) -> Self {
        Self { value: rising(self.value), bounds: self.bounds.map(|(low, high)| (rising(low), rising(high))) }
    }
}

/// The values that a statistic can take.
#[derive(Debug, Clone, Copy)]
pub struct Range {
    min: f64,
    max: f64,
    /// What a resample counts as when the statistic is undefined on it.
    undefined: Option<f64>,
    /// Whether it measures distance from a centre that the same sample gave.
    is_spread: bool,
}

pub const ANY: Range = Range { min: f64::NEG_INFINITY, max: f64::INFINITY, undefined: None, is_spread: false };
pub const NOT_NEGATIVE: Range = Range { min: 0.0, ..ANY };
pub const SHARE: Range = Range { min: 0.0, max: 1.0, ..ANY };
pub const SPREAD: Range = Range { is_spread: true, ..NOT_NEGATIVE };
/// A resample in which one side is constant shows no association.
pub const CORRELATION: Range = Range { min: -1.0, max: 1.0, undefined: Some(0.0), ..ANY };

/// A rate with Wilson's score interval (1927) on the effective number of groups.
/// `fraction` gives what a point adds to the numerator and to the denominator.
pub fn wilson(sample: &Sample, fraction: impl Fn(&Point) -> (f64, f64)) -> Option<Interval> {
    let (hits, cases) = sample.points.iter().fold((0.0, 0.0), |(hits, cases), point| {
        let (hit, case) = fraction(point);
        (hits + point.weight * hit, cases + point.weight * case)
    });
    let rate: f64 = (cases > 0.0).then_some(hits / cases)?;
    let n = sample.effective_groups(|point| fraction(point).1);
    let centre = (n * rate + Z * Z / 2.0) / (n + Z * Z);
    let half = Z * (n * rate * (1.0 - rate) + Z * Z / 4.0).sqrt() / (n + Z * Z);
    Some(Interval { value: rate, bounds: Some(((centre - half).clamp(0.0, rate), (centre + half).clamp(rate, 1.0))) })
}

/// A statistic with a percentile interval from resampling whole groups.
/// `statistic` is told how many times each block was drawn.
pub fn bootstrap(sample: &Sample, range: Range, mut statistic: impl FnMut(&[f64]) -> Option<f64>) -> Option<Interval> {
    let value = statistic(&vec![1.0; sample.blocks])?.clamp(range.min, range.max);
    let groups = sample.effective_groups(|_| 1.0);
    let bounds = stretch(groups).and_then(|stretch| {
        let (low, high) = percentiles(sample.blocks, |counts| statistic(counts).or(range.undefined))?;
        let (mut below, mut above) = (stretch * (value - low).max(0.0), stretch * (high - value).max(0.0));
        if range.max.is_finite() {
            // Resampling knows only the groups that it saw, and would call a perfect score certain. By Wilson's bound
            // for a count of zero, this share of all groups may be of a kind not seen, and so at either extreme.
            let unseen = Z * Z / (groups + Z * Z);
            below = below.max(unseen * (value - range.min));
            above = above.max(unseen * (range.max - value));
        } else if range.is_spread && value > 0.0 {
            // A small sample understates a spread, and its resamples understate it again, so the percentiles lean
            // the wrong way. Their mirror image on a log scale leans the right way. The floor keeps it finite.
            above = above.max(below * value / low.max(value / 2.0));
        }
        Some(((value - below).max(range.min), (value + above).min(range.max)))
    });
    Some(Interval { value, bounds })
}

/// None if a tail could consist of resamples on which the statistic is undefined.
fn percentiles(blocks: usize, mut statistic: impl FnMut(&[f64]) -> Option<f64>) -> Option<(f64, f64)> {
    let mut random = seeded(0, &["bootstrap"]);
    let mut counts = vec![0.0; blocks];
    let mut values = Vec::with_capacity(RESAMPLES);
    for _ in 0..RESAMPLES {
        counts.fill(0.0);
        for _ in 0..blocks {
            counts[random.random_range(0..blocks)] += 1.0;
        }
        values.extend(statistic(&counts));
    }
    values.sort_by(f64::total_cmp);
    let outside = (TAIL - 1).checked_sub(RESAMPLES - values.len())?;
    Some((*values.get(outside)?, *values.iter().nth_back(outside)?))
}

/// How much wider than the percentiles an interval has to be. They behave like z with the uncorrected variance, where
/// few groups call for Student's t with the corrected one. None for fewer than two groups.
fn stretch(groups: f64) -> Option<f64> {
    let freedom = groups.min(1e6).round() - 1.0;
    let t = match freedom as u32 {
        0 => return None,
        1 => 12.706,
        2 => 4.303,
        3 => 3.182,
        4 => 2.776,
        // The Cornish-Fisher expansion, which is within 0.01 from here on.
        _ => Z + 2.3723 / freedom + 2.8225 / freedom.powi(2) + 2.5558 / freedom.powi(3),
    };
    Some(t / Z * ((freedom + 1.0) / freedom).sqrt())
}
