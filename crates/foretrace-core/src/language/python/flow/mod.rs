//! Looks inside one function: its control flow, its def-use chains, and a symbolic walk. An error says what is wrong
//! with the question, in words for whoever asked it.

mod chains;
mod graph;
mod known;
mod names;
mod state;
mod walker;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::{Result, anyhow};
use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{Stmt, StmtFunctionDef};

use crate::language::python::syntax::tree::{LineIndex, with_tree};
use crate::text::shortened;
use graph::{EdgeLabel, FlowStep, Graph};
pub use known::known;

const CODE_CHARS: usize = 80;

/// A name of a function, with the text and the module of its file.
pub struct NamedFunction<'a> {
    pub text: &'a str,
    pub module: &'a str,
    pub name: &'a str,
}

/// A function in its file.
struct Function<'a> {
    text: &'a str,
    lines: &'a LineIndex,
    module: &'a [Stmt],
    def: &'a StmtFunctionDef,
    /// The functions and classes that it is in.
    around: &'a [&'a Stmt],
    graph: Graph<'a>,
}

pub fn control_flow(function: NamedFunction) -> Result<String> {
    analyse(function, |Function { text, lines, graph, .. }| {
        let target = |id: usize| match graph.nodes[id].step {
            FlowStep::Return => "return".to_owned(),
            FlowStep::Escape => "raise".to_owned(),
            _ => graph.nodes[id].line.to_string(),
        };
        // A `finally` block has a copy for each way through it, and a `for` two nodes.
        let mut by_line = BTreeMap::<u32, BTreeSet<(EdgeLabel, String)>>::new();
        for node in graph.reachable().into_iter().map(|id| &graph.nodes[id]).filter(|node| !node.edges.is_empty()) {
            let edges = node.edges.iter().filter(|_| !matches!(node.step, FlowStep::Iterate(_)));
            by_line.entry(node.line).or_default().extend(edges.map(|&(label, to)| (label, target(to))));
        }
        let mut out = String::new();
        for (line, edges) in by_line {
            let code = lines.range(line).and_then(|range| text.get(range)).unwrap_or_default().trim();
            let edges: Vec<_> = edges.iter().map(|(label, to)| format!("{}{to}", label.prefix())).collect();
            writeln!(out, "{line}| {}  ->  {}", shortened(code, CODE_CHARS), edges.join(", "))?;
        }
        Ok(out + "Lines that cannot be reached are left out. `with` is taken to let exceptions pass.")
    })
}

pub fn def_use(function: NamedFunction, wanted: &str) -> Result<String> {
    analyse(function, |function| {
        let mut out = String::new();
        for ((name, line), uses) in chains::chains(function) {
            let uses: Vec<_> = uses.iter().map(u32::to_string).collect();
            let uses = if uses.is_empty() { "not read".into() } else { format!("read at {}", uses.join(", ")) };
            if wanted.is_empty() || wanted == name {
                writeln!(out, "{name}: set at {line}, {uses}")?;
            }
        }
        let out = if out.is_empty() { "There is no such local.\n".into() } else { out };
        Ok(out + "Reads inside nested functions and lambdas are left out.")
    })
}

pub fn walk(function: NamedFunction, values: &str) -> Result<String> {
    let known = known(values)?;
    analyse(function, |function| Ok(walker::paths(function, &known)))
}

/// Gives what `read` says of each definition of the function.
fn analyse(
    NamedFunction { text, module: module_name, name }: NamedFunction,
    read: impl Fn(&Function) -> Result<String> + Sync,
) -> Result<String> {
    with_tree(text, |tree| {
        let (mut found, lines, module) = (Definitions::default(), &LineIndex::new(text), &tree.suite()[..]);
        found.visit_body(module);
        let names: Vec<_> = found.functions.iter().map(|(name, ..)| name.as_str()).collect();
        let wanted = meant(name, &names, module_name)?;
        let namesakes = found.functions.iter().filter(|(name, ..)| name == wanted).take(8);
        let each = namesakes.map(|(_, def, around)| {
            read(&Function { text, lines, module, def, around, graph: Graph::of(def, lines)? })
        });
        Ok(each.collect::<Result<Vec<_>>>()?.join("\n\nAnother definition of it:\n"))
    })?
}

/// The functions among `names` that a name may stand for: those with just that name, or else the one that ends in it.
pub fn meant<'a>(wanted: &str, names: &[&'a str], module: &str) -> Result<&'a str> {
    let wanted = wanted.trim().trim_end_matches("()").replace("::", ".").replace(".<locals>", "");
    let ends_in = |name: &&&str| format!(".{module}.{name}").ends_with(&format!(".{wanted}"));
    let mut alike: Vec<_> = names.iter().filter(ends_in).copied().collect();
    alike.dedup();
    match (alike.iter().find(|name| **name == wanted), &alike[..]) {
        (Some(name), _) | (None, [name]) => Ok(name),
        (None, []) => Err(anyhow!("the file has no function `{wanted}`. `map` lists those that it has.")),
        _ => Err(anyhow!("`{wanted}` may be any of {}", alike.join(", "))),
    }
}

#[derive(Default)]
struct Definitions<'a> {
    scopes: Vec<&'a Stmt>,
    names: Vec<&'a str>,
    /// Each with its qualified name, and the scopes around it.
    functions: Vec<(String, &'a StmtFunctionDef, Vec<&'a Stmt>)>,
}

impl<'a> StatementVisitor<'a> for Definitions<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::FunctionDef(def) => {
                self.names.push(&def.name);
                self.functions.push((self.names.join("."), def, self.scopes.clone()));
            }
            Stmt::ClassDef(class) => self.names.push(&class.name),
            _ => return walk_stmt(self, stmt),
        }
        self.scopes.push(stmt);
        walk_stmt(self, stmt);
        self.scopes.pop();
        self.names.pop();
    }
}
