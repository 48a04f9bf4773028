//! Estimates how often each function is called in one run of the test.

use std::collections::HashMap;

use super::ShownFile;
use super::costs::Cost;
use super::graph::{CallGraph, Id};

/// Guessed loop lengths multiply along a chain of calls, and so do their errors; this pulls each count towards 1.
const SHRINK: f64 = 0.8;
/// The most calls that a function is believed to get.
const MAX_CALLS: f64 = 1e7;

/// A function that the test reaches, with what its lines cost over all its calls.
pub struct Visit<'a> {
    pub file: &'a ShownFile<'a>,
    pub name: &'a str,
    pub lines: Vec<(u32, Cost)>,
}

struct Node<'a> {
    id: Id,
    /// For one call.
    visit: Visit<'a>,
    callees: Vec<(Id, f64)>,
    /// How many of the callees the search has entered.
    entered: usize,
}

pub fn visits<'a>(graph: &CallGraph<'a>, entries: &[Id]) -> Vec<Visit<'a>> {
    let mut calls: HashMap<Id, f64> = entries.iter().map(|&entry| (entry, 1.0)).collect();
    let mut visits = Vec::new();
    // Callers come first, so a recursive call arrives after its callee is done and adds nothing.
    for mut node in callees_first(graph, entries).into_iter().rev() {
        let count = calls.get(&node.id).copied().unwrap_or(0.0).powf(SHRINK).min(MAX_CALLS);
        for (callee, times) in node.callees {
            *calls.entry(callee).or_default() += count * times;
        }
        node.visit.lines.iter_mut().for_each(|(_, cost)| *cost = *cost * count);
        visits.push(node.visit);
    }
    visits
}

/// A depth-first search with a stack of its own, since chains of calls can be as long as the source.
fn callees_first<'a>(graph: &CallGraph<'a>, entries: &[Id]) -> Vec<Node<'a>> {
    let mut seen = std::collections::HashSet::new();
    let mut done = Vec::new();
    for &entry in entries {
        let mut enter = |id| seen.insert(id).then(|| node(graph, id)).flatten();
        let mut stack = Vec::from_iter(enter(entry));
        while let Some(top) = stack.last_mut() {
            top.entered += 1;
            match top.callees.get(top.entered - 1).copied() {
                Some((callee, _)) => stack.extend(enter(callee)),
                None => done.extend(stack.pop()),
            }
        }
    }
    done
}

fn node<'a>(graph: &CallGraph<'a>, id: Id) -> Option<Node<'a>> {
    let (file, function) = graph.function(id)?;
    let mut lines = function.costs.clone();
    let mut callees = Vec::new();
    for used in &function.uses {
        let found = graph.callees(id, used);
        lines.push((used.line, found.cost * used.times));
        callees.extend(found.functions.into_iter().map(|(callee, chance)| (callee, chance * used.times)));
    }
    // The likeliest calls are followed first, so that it is an unlikely one that closes a cycle.
    callees.sort_by(|a, b| b.1.total_cmp(&a.1));
    Some(Node { id, visit: Visit { file, name: &function.name, lines }, callees, entered: 0 })
}
