//! One test's labels, for a terminal.

use std::fmt::Write;

use crate::record::{Hot, Labels};
use crate::units::{size, time};

/// `message` is the exception's text, and `top` the number of entries to show of each ranking.
pub fn render(labels: &Labels, message: &str, iterations: Option<u64>, top: usize) -> String {
    let mut out = format!("{}\n  outcome      {}", labels.test, labels.outcome.as_str());
    if let Some(class) = &labels.exception_type {
        let line = labels.failure_line.map(|line| format!(" at line {line}")).unwrap_or_default();
        let message = message.lines().next().map(|first| format!(": {first}")).unwrap_or_default();
        let _ = write!(out, ", {class}{line}{message}");
    }
    if let Some(iterations) = iterations {
        let _ = write!(out, "\n  iterations   {iterations}");
    }
    if let (Some(wall), Some(spread)) = (labels.wall_ms, labels.wall_spread_ms) {
        let _ = write!(out, "\n  wall time    {} (spread {})", time(wall), time(spread));
    }
    if let Some(peak) = labels.peak_bytes {
        let _ = write!(out, "\n  peak memory  {}", size(peak as f64));
    }
    let mut ranking = |title: &str, table: &[Hot], unit: fn(f64) -> String| {
        let total: f64 = table.iter().map(|hot| hot.value).sum();
        for (index, hot) in table.iter().take(top).enumerate() {
            let title = if index == 0 { format!("\n\n  {title}") } else { String::new() };
            let _ =
                write!(out, "{title}\n  {:>11}  {:>3.0}%  {}", unit(hot.value), 100.0 * hot.value / total, hot.name);
        }
    };
    ranking("time by method", &labels.hot_methods_time, time);
    ranking("time by line", &labels.hot_lines_time, time);
    ranking("allocation by method", &labels.hot_methods_alloc, size);
    ranking("allocation by line", &labels.hot_lines_alloc, size);
    for warning in &labels.warnings {
        let _ = write!(out, "\n  warning: {warning}");
    }
    out + "\n"
}
