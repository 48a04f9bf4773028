//! What a workload costs on two sides, for a terminal and as JSON.

use std::fmt::Write;

use serde::Serialize;

use crate::record::{Comparison, Direction, Hot, LEAST_PEAK_BYTES};
use crate::units::{size, time};

/// Each ratio is the second side's over the first's.
#[derive(Serialize)]
pub struct ComparedSides<'a> {
    workload: &'a str,
    time_ratio: f64,
    time_ratio_interval: [f64; 2],
    direction: Direction,
    memory_ratio: Option<f64>,
    wall_ms: [f64; 2],
    peak_bytes: [Option<u64>; 2],
    /// Each with the milliseconds by which its own time rose.
    changed_methods: Vec<Hot>,
    pairs: usize,
    warnings: Vec<&'static str>,
}

impl<'a> ComparedSides<'a> {
    pub fn new(workload: &'a str, comparison: &Comparison, has_same_result: bool) -> Self {
        let times = &comparison.times;
        let doubts = [
            (times.is_settled(), "the time differs too much from run to run for the ratio to be trusted"),
            (has_same_result, "the result cannot be seen or varies, so the two sides could not be held to one"),
        ];
        Self {
            workload,
            time_ratio: times.ratio(),
            time_ratio_interval: times.interval(),
            direction: Direction::of(times.ratio()),
            memory_ratio: comparison.memory_ratio(),
            wall_ms: times.milliseconds(),
            peak_bytes: comparison.sides.each_ref().map(|side| side.peak_bytes),
            changed_methods: comparison.changed_methods(),
            pairs: times.0.len(),
            warnings: doubts.into_iter().filter(|(holds, _)| !holds).map(|(_, doubt)| doubt).collect(),
        }
    }

    /// `top` is the number of methods to show.
    pub fn render(&self, top: usize) -> String {
        let three_digits = |ratio: f64| format!("{ratio:.2e}").parse().unwrap_or(ratio);
        let ([first, second], [low, high]) = (self.wall_ms.map(time), self.time_ratio_interval.map(three_digits));
        let verdict = match self.direction {
            Direction::Same => "about the same".to_owned(),
            Direction::Faster => format!("{} times as fast", three_digits(1.0 / self.time_ratio)),
            Direction::Slower => format!("{} times as slow", three_digits(self.time_ratio)),
        };
        let mut out = format!("{}\n  wall time     {first}, then {second}: {verdict}", self.workload);
        let _ = write!(
            out,
            "\n  time ratio    {} ({low} to {high}, from {} pairs of runs)",
            three_digits(self.time_ratio),
            self.pairs
        );
        if let ([Some(first), Some(second)], Some(ratio)) = (self.peak_bytes, self.memory_ratio.map(three_digits)) {
            let _ = write!(out, "\n  memory ratio  {ratio} ({}, then {})", size(first as f64), size(second as f64));
            if (first.min(second) as f64) < LEAST_PEAK_BYTES {
                out += "; a peak under 10 kB counts as 10 kB";
            }
        }
        for (index, hot) in self.changed_methods.iter().take(top).enumerate() {
            let title = if index == 0 { "\n\n  change in time by method" } else { "" };
            let change = format!("{}{}", if hot.value < 0.0 { '-' } else { '+' }, time(hot.value.abs()));
            let _ = write!(out, "{title}\n  {change:>11}  {}", hot.name);
        }
        self.warnings.iter().for_each(|warning| _ = write!(out, "\n  warning: {warning}"));
        out + "\n"
    }
}
