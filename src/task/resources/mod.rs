//! The `resources` task: predict a test's outcome, time, memory and hotspots.

mod analysis;
mod baselines;
mod build;
mod judge;
mod metrics;
mod names;
mod prediction;
pub mod shapes;
mod sources;
mod view;

use super::Task;

pub const TASK: Task = Task {
    name: "resources",
    build: build::build,
    judge: judge::judge,
    metrics: metrics::metrics,
    view: view::VIEW,
    baselines: baselines::baselines,
    // Covers `analysis` too.
    baselines_version: 2,
};
