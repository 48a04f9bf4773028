//! Predicts the labels from the code in a prompt alone, for `baseline/static`.

use crate::syntax::Outline;
use crate::syntax::listing::LineRange;

/// A file as a prompt shows it.
#[derive(Debug, Clone, Copy)]
pub struct ShownFile<'a> {
    pub path: &'a str,
    pub module: &'a str,
    pub text: &'a str,
    pub shown: &'a [LineRange],
}

/// The lists hold up to 20 names, hottest first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Estimate {
    pub wall_ms: f64,
    pub peak_bytes: f64,
    pub hot_methods_time: Vec<String>,
    pub hot_methods_alloc: Vec<String>,
    pub hot_lines_time: Vec<String>,
    pub hot_lines_alloc: Vec<String>,
}

/// The test's file is the last of `files`. So far this ranks only the test's own code.
pub fn predict(files: &[ShownFile], test: &str) -> Estimate {
    let mut estimate = Estimate::default();
    let name = test.split('[').next().unwrap_or(test).split("::").skip(1).collect::<Vec<_>>().join(".");
    if let Some(file) = files.last()
        && let Ok(outline) = Outline::parse(file.text)
        && let Some(method) = outline.methods().find(|method| method.name == name)
    {
        let own = outline.statement_lines().filter(|line| (method.first_line + 1..=method.last_line).contains(line));
        estimate.hot_lines_time = own.take(20).map(|line| format!("{}:{line}", file.path)).collect();
        estimate.hot_lines_alloc = estimate.hot_lines_time.clone();
        estimate.hot_methods_time = vec![format!("{}.{name}", file.module)];
        estimate.hot_methods_alloc = estimate.hot_methods_time.clone();
    }
    estimate
}
