//! Def-use chains: how far each assignment reaches in the control-flow graph.

use std::collections::{BTreeMap, BTreeSet};

use super::Function;
use super::graph::{EdgeLabel, FlowStep, Node};
use super::names::FlowNames;

/// For each name and line that sets it, the lines that may read that value.
pub fn chains<'a>(Function { graph, .. }: &Function<'a>) -> BTreeMap<(&'a str, u32), BTreeSet<u32>> {
    let names: Vec<_> = graph.nodes.iter().map(|node| FlowNames::of(node.step)).collect();
    let reads = |id: usize, name: &str| names[id].read.iter().any(|(read, _)| *read == name);
    let mut chains = BTreeMap::<_, BTreeSet<u32>>::new();
    for id in graph.reachable() {
        let (node, own) = (&graph.nodes[id], &names[id]);
        for &name in own.bound.union(&own.slipped) {
            let uses = chains.entry((name, node.line)).or_default();
            let slips = own.slipped.contains(name);
            uses.extend((slips && reads(id, name)).then_some(node.line));
            let edges = node.edges.iter().filter(|(label, _)| slips || has_run(node, *label));
            let (mut stack, mut seen): (Vec<_>, _) = (edges.map(|edge| edge.1).collect(), vec![false; names.len()]);
            while let Some(id) = stack.pop() {
                if std::mem::replace(&mut seen[id], true) {
                    continue;
                }
                let node = &graph.nodes[id];
                uses.extend(reads(id, name).then_some(node.line));
                let ends = names[id].bound.contains(name) || names[id].deleted.contains(name);
                stack.extend(node.edges.iter().filter(|(label, _)| !ends || !has_run(node, *label)).map(|edge| edge.1));
            }
        }
    }
    chains
}

/// Whether the step has bound its names when it is left by this edge.
fn has_run(node: &Node, label: EdgeLabel) -> bool {
    match node.step {
        FlowStep::Fetch(_) | FlowStep::Handler(_) => label == EdgeLabel::Yes,
        _ => label != EdgeLabel::Exception,
    }
}
