//! Predicts the labels from the code in a prompt alone, for `baseline/static`.
//!
//! Each expression has a usual cost. A loop multiplies what is in it, and a branch halves it. Calls are matched by their
//! names, and pass their count on to the functions that were not reached sooner.

use std::collections::BTreeMap;

use tree_sitter::Node;

use super::syntax::{self, Parsed};
use crate::language::estimate::{Estimate, ShownFile, TOP};
use crate::language::listing::holds;
use crate::record::function_of;
use crate::text::pattern;

const LOOP_TURNS: f64 = 8.0;
const BRANCH_SHARE: f64 = 0.5;
/// A deeper nest of loops and calls than this says nothing more.
const MOST_VISITS: f64 = 1e5;

/// Nanoseconds and bytes.
type Cost = [f64; 2];
const STATEMENT: Cost = [1.0, 0.0];
const OWN_CALL: Cost = [2.0, 0.0];
const OTHER_CALL: Cost = [40.0, 16.0];
const ALLOCATION: Cost = [30.0, 64.0];
const LOOKUP: Cost = [3.0, 0.0];

/// What one call of a function does.
struct Body<'a> {
    file: &'a ShownFile<'a>,
    name: String,
    costs: Vec<(u32, Cost)>,
    /// Each with its line, the callee's last name, and how often it is made.
    calls: Vec<(u32, String, f64)>,
}

pub fn predict(files: &[ShownFile], test: &str) -> Estimate {
    let bodies = Vec::from_iter(files.iter().flat_map(bodies));
    let mut named = BTreeMap::<&str, Vec<usize>>::new();
    for (index, body) in bodies.iter().enumerate() {
        named.entry(body.name.rsplit('.').next().unwrap_or_default()).or_default().push(index);
    }
    let entry = function_of(test).rsplit("::").next().unwrap_or_default();
    let mut reached = named.get(entry).cloned().unwrap_or_default();
    let mut counts = BTreeMap::from_iter(reached.iter().map(|index| (*index, 1.0)));
    let (mut methods, mut lines) = (BTreeMap::<String, Cost>::new(), BTreeMap::<String, Cost>::new());
    let mut done = 0;
    while let Some(&index) = reached.get(done) {
        let (Body { file, name, costs, calls }, count) = (&bodies[index], f64::min(counts[&index], MOST_VISITS));
        let mut costs = costs.clone();
        for (line, callee, often) in calls {
            let callees = named.get(callee.as_str()).map_or(&[][..], Vec::as_slice);
            costs.push((*line, if callees.is_empty() { OTHER_CALL } else { OWN_CALL }.map(|cost| cost * often)));
            for callee in callees {
                reached.extend((!counts.contains_key(callee)).then_some(callee));
                *counts.entry(*callee).or_default() += count * often / callees.len() as f64;
            }
        }
        for (line, cost) in costs {
            let method = methods.entry(format!("{}.{name}", file.module)).or_default();
            for sum in [method, lines.entry(format!("{}:{line}", file.path)).or_default()] {
                *sum = [sum[0] + count * cost[0], sum[1] + count * cost[1]];
            }
        }
        done += 1;
    }
    let [ns, bytes] = [0, 1].map(|unit| methods.values().map(|cost| cost[unit]).sum::<f64>());
    let hot_methods_time = top(&methods, 0);
    Estimate {
        wall_ms: ns / 1e6,
        peak_bytes: bytes,
        method_shares: hot_methods_time.iter().map(|name| methods[name][0] / ns).collect(),
        hot_methods_time,
        hot_methods_alloc: top(&methods, 1),
        hot_lines_time: top(&lines, 0),
        hot_lines_alloc: top(&lines, 1),
    }
}

fn top(table: &BTreeMap<String, Cost>, unit: usize) -> Vec<String> {
    let mut rows = Vec::from_iter(table.iter().filter(|(_, cost)| cost[unit] > 0.0));
    rows.sort_by(|a, b| b.1[unit].total_cmp(&a.1[unit]));
    rows.into_iter().take(TOP).map(|(name, _)| name.clone()).collect()
}

/// Those of the functions that are shown.
fn bodies<'a>(file: &'a ShownFile<'a>) -> Vec<Body<'a>> {
    let Ok(parsed) = Parsed::new(file.text) else { return Vec::new() };
    let functions = parsed.top_level().filter(|node| holds(file.shown, syntax::line(*node)));
    let read = |function: Node| {
        let mut body = Body { file, name: parsed.function_name(function)?, costs: Vec::new(), calls: Vec::new() };
        let mut waiting = vec![(function.child_by_field_name("body")?, 1.0, syntax::line(function))];
        while let Some((node, often, line)) = waiting.pop() {
            body.note(&parsed, node, often, line);
            for child in syntax::children(node) {
                let line = if syntax::starts_statement(node, child) { syntax::line(child) } else { line };
                waiting.push((child, f64::min(often * repetition(&parsed, node, child), MOST_VISITS), line));
            }
        }
        Some(body)
    };
    functions.filter_map(read).collect()
}

/// How often a part runs each time that the whole does. A benchmark's own loop counts once.
fn repetition(parsed: &Parsed, whole: Node, part: Node) -> f64 {
    let header = || parsed.text.get(whole.start_byte()..whole.child_by_field_name("body")?.start_byte());
    match (whole.kind(), part.kind()) {
        ("for_statement", _) if header().is_some_and(|it| pattern!(r"\bp?b\.(N\b|Loop\(|Next\()").is_match(it)) => 1.0,
        ("for_statement", _) => LOOP_TURNS,
        ("if_statement", "block" | "if_statement") => BRANCH_SHARE,
        (_, "expression_case" | "type_case" | "communication_case" | "default_case") => BRANCH_SHARE * BRANCH_SHARE,
        _ => 1.0,
    }
}

impl Body<'_> {
    fn note(&mut self, parsed: &Parsed, node: Node, often: f64, line: u32) {
        let cost = match node.kind() {
            "call_expression" => {
                let callee = node.child_by_field_name("function");
                let callee = callee.map(|callee| callee.child_by_field_name("field").unwrap_or(callee));
                match callee.map_or("", |callee| parsed.text_of(callee)) {
                    "make" | "new" | "append" | "string" => ALLOCATION,
                    "len" | "cap" | "min" | "max" | "int" | "int64" | "uint" | "uint32" | "uint64" | "byte"
                    | "rune" => return,
                    name => return self.calls.push((line, name.to_owned(), often)),
                }
            }
            "composite_literal" | "type_conversion_expression" => ALLOCATION,
            "index_expression" => LOOKUP,
            kind if kind.ends_with("_statement") || kind == "short_var_declaration" => STATEMENT,
            _ => return,
        };
        self.costs.push((line, cost.map(|cost| cost * often)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_loop_calls_is_hottest_and_what_is_not_shown_or_not_called_is_left_out() {
        let text = "package p\nfunc TestA(t *T) {\n\tonce()\n\tfor range xs {\n\t\tx.often()\n\t}\n\thidden()\n}\n\
                    func once() { _ = make([]int, 1) }\nfunc (x *X) often() { _ = make([]int, 1) }\n\
                    func idle() { _ = make([]int, 1) }\nfunc hidden() { _ = make([]int, 1) }\n";
        let file = ShownFile { path: "a_test.go", module: "p", text, shown: &[(1, 11)] };
        let estimate = predict(&[file], "a_test.go::TestA/sub");
        assert_eq!(estimate.hot_methods_alloc, ["p.X.often", "p.once", "p.TestA"]);
        assert_eq!(estimate.hot_lines_time[0], "a_test.go:10");
    }
}
