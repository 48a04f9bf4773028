//! The truth of a `resources` item.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::shapes::is_workload;
use crate::record::{Hot, Labels, Outcome};
use crate::suite::Item;

/// The labels that follow from a run's time, and those that follow from its memory.
pub const TIME_LABELS: [&str; 3] = ["wall_ms", "hot_methods_time", "hot_lines_time"];
pub const MEMORY_LABELS: [&str; 3] = ["peak_bytes", "hot_methods_alloc", "hot_lines_alloc"];
/// Shares are stored in steps of one in so many.
const SHARE_STEPS: f64 = 10_000.0;

/// An item's `truth`. The fields that it shares with `Labels` mean the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Truth {
    pub test: String,
    /// A workload has none.
    #[serde(flatten)]
    pub result: Option<TestResult>,
    pub wall_ms: Option<f64>,
    pub wall_spread_ms: Option<f64>,
    pub peak_bytes: Option<u64>,
    pub resident_rise_bytes: Option<u64>,
    pub hot_methods_time: Vec<Hot>,
    pub hot_methods_alloc: Vec<Hot>,
    pub hot_lines_time: Vec<Hot>,
    pub hot_lines_alloc: Vec<Hot>,
    /// For a workload, each method's share of the time, from 0 to 1, in the order of `hot_methods_time`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub method_shares: Vec<Hot>,
    pub unstable: Vec<String>,
    /// The names of the labels that are too small to mean anything. Like unstable ones, they are not scored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub too_small: Vec<String>,
    /// Nor are these rankings, whose first line is also that of many other items.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub too_common: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub outcome: Outcome,
    pub exception_type: Option<String>,
    pub failure_line: Option<u32>,
}

impl Truth {
    pub fn of_test(labels: &Labels) -> Self {
        let Labels { outcome, exception_type, failure_line, .. } = labels;
        let result =
            TestResult { outcome: *outcome, exception_type: exception_type.clone(), failure_line: *failure_line };
        Self {
            test: labels.test.clone(),
            result: Some(result),
            wall_ms: labels.wall_ms,
            wall_spread_ms: labels.wall_spread_ms,
            peak_bytes: labels.peak_bytes,
            resident_rise_bytes: labels.resident_rise_bytes,
            hot_methods_time: labels.hot_methods_time.clone(),
            hot_methods_alloc: labels.hot_methods_alloc.clone(),
            hot_lines_time: labels.hot_lines_time.clone(),
            hot_lines_alloc: labels.hot_lines_alloc.clone(),
            method_shares: Vec::new(),
            unstable: labels.unstable.clone(),
            too_small: Vec::new(),
            too_common: Vec::new(),
            warnings: labels.warnings.clone(),
        }
    }

    pub fn of_workload(labels: &Labels) -> Self {
        let total: f64 = labels.hot_methods_time.iter().map(|hot| hot.value).sum();
        // Rounding down keeps their sum within 1.
        let share =
            |hot: &Hot| Hot { name: hot.name.clone(), value: (SHARE_STEPS * hot.value / total).floor() / SHARE_STEPS };
        Self {
            result: None,
            method_shares: labels.hot_methods_time.iter().map(share).collect(),
            ..Self::of_test(labels)
        }
    }

    pub fn of(item: &Item) -> Result<Self> {
        let truth = Self::deserialize(&item.truth).context("its truth is damaged")?;
        ensure!(truth.result.is_some() || is_workload(item), "its truth is damaged: a test needs an outcome");
        Ok(truth)
    }

    /// Without the labels that did not repeat. One that is only too small or too common to score is still true, and is asked for.
    pub fn repeated(self) -> Self {
        Self { too_small: Vec::new(), too_common: Vec::new(), ..self }.scored()
    }

    /// Without the labels that did not repeat, or are too small or too common.
    pub fn scored(mut self) -> Self {
        for label in self.unstable.iter().chain(&self.too_small).chain(&self.too_common) {
            match (label.as_str(), &mut self.result) {
                ("outcome", result) => *result = None,
                ("exception_type", Some(result)) => result.exception_type = None,
                ("failure_line", Some(result)) => result.failure_line = None,
                ("wall_ms", _) => self.wall_ms = None,
                ("peak_bytes", _) => self.peak_bytes = None,
                ("hot_methods_time", _) => (self.hot_methods_time, self.method_shares) = Default::default(),
                ("hot_methods_alloc", _) => self.hot_methods_alloc.clear(),
                ("hot_lines_time", _) => self.hot_lines_time.clear(),
                ("hot_lines_alloc", _) => self.hot_lines_alloc.clear(),
                _ => {}
            }
        }
        self
    }

    /// Milliseconds and bytes, in the order of `metrics::QUANTITIES`.
    pub fn quantities(&self) -> [Option<f64>; 2] {
        [self.wall_ms, self.peak_bytes.map(|bytes| bytes as f64)]
    }

    /// In the order of `metrics::RANKINGS`.
    pub fn tables(&self) -> [&[Hot]; 4] {
        [&self.hot_methods_time, &self.hot_methods_alloc, &self.hot_lines_time, &self.hot_lines_alloc]
    }
}
