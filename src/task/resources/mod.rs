//! The `resources` task: predict a test's outcome, time, memory and hotspots.

mod analysis;
pub mod shapes;
