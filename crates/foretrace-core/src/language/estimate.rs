//! What `baseline/static` is given, and what a language's analysis makes of it.

use super::listing::LineRange;

/// The most names in a list.
pub(super) const TOP: usize = 20;

/// A file as a prompt shows it.
#[derive(Debug, Clone, Copy)]
pub struct ShownFile<'a> {
    pub path: &'a str,
    pub module: &'a str,
    pub text: &'a str,
    pub shown: &'a [LineRange],
}

/// The lists hold up to `TOP` names, hottest first.
#[derive(Debug, Clone, PartialEq)]
pub struct Estimate {
    pub wall_ms: f64,
    pub peak_bytes: f64,
    pub hot_methods_time: Vec<String>,
    pub hot_methods_alloc: Vec<String>,
    pub hot_lines_time: Vec<String>,
    pub hot_lines_alloc: Vec<String>,
    /// The share of the time of each of `hot_methods_time`.
    pub method_shares: Vec<f64>,
}
