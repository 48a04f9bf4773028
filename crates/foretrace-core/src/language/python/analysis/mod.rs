//! Predicts the labels from the code in a prompt alone, for `baseline/static`.
//!
//! `reader` turns each file into `facts`: what a line costs, how often it runs in one call of its function, and what
//! it calls. `graph` resolves the calls, and `flow` spreads the test's one call over them.

pub mod calls;
mod costs;
mod facts;
mod flow;
mod graph;
mod reader;

use std::collections::BTreeMap;

use crate::language::estimate::TOP;
pub use crate::language::estimate::{Estimate, ShownFile};
use costs::Cost;
use graph::CallGraph;

/// The test's file is the last of `files`, and `test` is its id: `path::Class::name[parameters]`.
/// A file that is past the parser's limits counts as empty.
pub fn predict(files: &[ShownFile], test: &str) -> Estimate {
    let facts: Vec<_> = files.iter().map(|file| facts::Facts::of(&shown_text(file)).into()).collect();
    let graph = CallGraph::new(files, &facts);
    let mut methods: BTreeMap<String, Cost> = BTreeMap::new();
    let mut lines: BTreeMap<(&str, u32), Cost> = BTreeMap::new();
    let mut total = costs::EMPTY_TEST;
    for visit in flow::visits(&graph, &graph.entries(test)) {
        let method = methods.entry(format!("{}.{}", visit.file.module, visit.name)).or_default();
        for (line, cost) in visit.lines {
            *lines.entry((visit.file.path, line)).or_default() += cost;
            *method += cost;
            total += cost;
        }
    }
    let line_name = |(path, line): &(&str, u32)| format!("{path}:{line}");
    let in_methods: f64 = methods.values().map(|cost| cost.micros).sum();
    Estimate {
        wall_ms: total.micros / 1000.0,
        peak_bytes: costs::peak_bytes(total.bytes, lines.values().map(|cost| cost.largest).fold(0.0, f64::max)),
        hot_methods_time: top(&methods, |cost| cost.micros).cloned().collect(),
        hot_methods_alloc: top(&methods, |cost| cost.bytes).cloned().collect(),
        hot_lines_time: top(&lines, |cost| cost.micros).map(line_name).collect(),
        hot_lines_alloc: top(&lines, |cost| cost.bytes).map(line_name).collect(),
        method_shares: top(&methods, |cost| cost.micros).map(|name| methods[name].micros / in_methods).collect(),
    }
}

/// The text with every line that is not shown left empty.
fn shown_text(file: &ShownFile) -> String {
    let mut ranges = file.shown.iter().peekable();
    let mut text = String::new();
    for (number, line) in (1..).zip(file.text.split_terminator('\n')) {
        while ranges.next_if(|&&(_, last)| last < number).is_some() {}
        if ranges.peek().is_some_and(|&&(first, _)| first <= number) {
            text.push_str(line);
        }
        text.push('\n');
    }
    text
}

fn top<K>(table: &BTreeMap<K, Cost>, value: fn(&Cost) -> f64) -> impl Iterator<Item = &K> {
    let mut rows: Vec<_> = table.iter().filter(|(_, cost)| value(cost) > 0.0).collect();
    rows.sort_by(|a, b| value(b.1).total_cmp(&value(a.1)));
    rows.into_iter().take(TOP).map(|(key, _)| key)
}

#[cfg(test)]
mod tests;
