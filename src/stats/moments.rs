//! Weighted sums of two variables, and the means, lines and correlations that follow from them.

use super::sample::{Point, Sample};

/// A variance this small beside the sum of squares is rounding error, and the variable is constant.
const NO_VARIANCE: f64 = 1e-12;

#[derive(Debug, Clone, Copy, Default)]
pub struct Moments {
    /// Subtracted from every point, so that the sums of a constant are exactly zero.
    origin: (f64, f64),
    weight: f64,
    x: f64,
    y: f64,
    xx: f64,
    xy: f64,
    yy: f64,
}

/// The moments of each block of a sample.
pub struct Blocks(Vec<Moments>);

impl Blocks {
    /// The moments of a resample that holds each block so many times.
    pub fn total(&self, counts: &[f64]) -> Moments {
        let mut total = Moments::default();
        for (block, count) in self.0.iter().zip(counts) {
            total.origin = block.origin;
            total.weight += count * block.weight;
            total.x += count * block.x;
            total.y += count * block.y;
            total.xx += count * block.xx;
            total.xy += count * block.xy;
            total.yy += count * block.yy;
        }
        total
    }
}

impl Moments {
    pub fn by_block(sample: &Sample, variables: impl Fn(&Point) -> (f64, f64)) -> Blocks {
        let origin = sample.points.first().map(&variables).unwrap_or_default();
        let mut blocks = vec![Self { origin, ..Self::default() }; sample.blocks];
        for point in &sample.points {
            let (x, y) = variables(point);
            blocks[point.block].add(point.weight, x, y);
        }
        Blocks(blocks)
    }

    pub fn add(&mut self, weight: f64, x: f64, y: f64) {
        let (x, y) = (x - self.origin.0, y - self.origin.1);
        self.weight += weight;
        self.x += weight * x;
        self.y += weight * y;
        self.xx += weight * x * x;
        self.xy += weight * x * y;
        self.yy += weight * y * y;
    }

    pub fn mean_x(&self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.origin.0 + self.x / self.weight)
    }

    pub fn slope(&self) -> Option<f64> {
        Some(self.covariation() / self.variation(self.x, self.xx)?)
    }

    pub fn intercept(&self) -> Option<f64> {
        Some(self.origin.1 + self.y / self.weight - self.slope()? * self.mean_x()?)
    }

    pub fn correlation(&self) -> Option<f64> {
        Some(self.covariation() / (self.variation(self.x, self.xx)? * self.variation(self.y, self.yy)?).sqrt())
    }

    fn covariation(&self) -> f64 {
        self.xy - self.x * self.y / self.weight
    }

    /// The sum of squares about the mean, unless the variable is constant.
    fn variation(&self, sum: f64, squares: f64) -> Option<f64> {
        Some(squares - sum * sum / self.weight).filter(|&variation| variation > NO_VARIANCE * squares)
    }
}
