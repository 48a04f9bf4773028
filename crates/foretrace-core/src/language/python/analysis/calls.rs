//! The call graph alone, for the tools of `--access analysis`.

use std::sync::Arc;

pub use super::facts::Facts;
use super::graph::CallGraph;
use super::{ShownFile, reader};

/// A line on which one function may call another. Each is a path and a qualified name.
pub struct Edge<'a> {
    pub caller: (&'a str, &'a str),
    pub line: u32,
    pub callee: (&'a str, &'a str),
    pub is_sure: bool,
}

impl Facts {
    /// A file that is past the parser's limits counts as empty.
    pub fn of(text: &str) -> Self {
        reader::read(text).unwrap_or_default()
    }

    pub fn names(&self) -> Vec<&str> {
        self.functions.iter().map(|function| function.name.as_str()).collect()
    }
}

/// Gives `take` each edge from the functions that `is_caller` wants, in the order of the source.
pub fn edges(
    files: &[ShownFile],
    facts: &[Arc<Facts>],
    is_caller: impl Fn(&str, &str) -> bool,
    mut take: impl FnMut(&Edge),
) {
    let graph = CallGraph::new(files, facts);
    for (place, (file, facts)) in files.iter().zip(facts).enumerate() {
        for (index, caller) in facts.functions.iter().enumerate().filter(|(_, it)| is_caller(file.path, &it.name)) {
            for used in &caller.uses {
                for (id, chance) in graph.callees((place, index), used).functions {
                    let Some((home, callee)) = graph.function(id) else { continue };
                    let (caller, callee) = ((file.path, &*caller.name), (home.path, &*callee.name));
                    take(&Edge { caller, line: used.line, callee, is_sure: chance == 1.0 });
                }
            }
        }
    }
}
