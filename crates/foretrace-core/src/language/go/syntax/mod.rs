//! Go source analysis. Nothing here runs code or needs Go. Syntax errors are skipped over.

pub mod mutation;
mod outlining;
pub mod references;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use tree_sitter::{Node, Parser, Tree};

pub use outlining::outline;

use crate::digest::Digest;
use crate::text::{captured, pattern};

/// A larger file is generated data, whose tree would take gigabytes.
const MOST_BYTES: usize = 8 << 20;

pub struct Parsed<'a> {
    pub text: &'a str,
    tree: Tree,
}

impl<'a> Parsed<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        ensure!(text.len() <= MOST_BYTES, "it has more than {} MiB", MOST_BYTES >> 20);
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_go::LANGUAGE.into())?;
        // The grammar wants the line end that Go lets the last declaration do without.
        let tree = parser.parse(if text.ends_with('\n') { text.into() } else { format!("{text}\n") }, None);
        Ok(Self { text, tree: tree.context("it cannot be parsed")? })
    }

    pub fn text_of(&self, node: Node) -> &'a str {
        self.text.get(node.start_byte()..node.end_byte().min(self.text.len())).unwrap_or_default()
    }

    fn field(&self, node: Node, name: &str) -> Option<&'a str> {
        node.child_by_field_name(name).map(|field| self.text_of(field))
    }

    pub fn top_level(&self) -> impl Iterator<Item = Node<'_>> {
        children(self.tree.root_node()).into_iter()
    }

    fn all(&self) -> impl Iterator<Item = Node<'_>> {
        descendants(self.tree.root_node())
    }

    /// `Name`, or `Type.Name` for a method. None if the node declares neither.
    pub fn function_name(&self, node: Node) -> Option<String> {
        match node.kind() {
            "function_declaration" => self.field(node, "name").map(String::from),
            "method_declaration" => {
                let receiver =
                    descendants(node.child_by_field_name("receiver")?).find(|it| it.kind() == "type_identifier");
                Some(format!("{}.{}", self.text_of(receiver?), self.field(node, "name")?))
            }
            _ => None,
        }
    }

    /// The parts of a declaration of types, constants or variables, each with the names that it defines.
    fn specifications<'t>(&self, node: Node<'t>) -> Vec<(Node<'t>, Vec<&'a str>)> {
        let lists = children(node)
            .into_iter()
            .flat_map(|it| if it.kind() == "var_spec_list" { children(it) } else { vec![it] });
        let specifications =
            lists.filter(|it| ["var_spec", "const_spec", "type_spec", "type_alias"].contains(&it.kind()));
        let names = |it: Node| {
            it.children_by_field_name("name", &mut it.walk())
                .filter(Node::is_named)
                .map(|it| self.text_of(it))
                .collect()
        };
        specifications.map(|it| (it, names(it))).collect()
    }

    /// The name by which an outline knows something at the top level: a function's own, or one like `var limit`.
    fn label(&self, node: Node) -> Option<String> {
        self.function_name(node).or_else(|| {
            let keyword = node.kind().strip_suffix("_declaration")?;
            Some(format!("{keyword} {}", self.specifications(node).first()?.1.first()?))
        })
    }

    /// The comments directly above a declaration that tell the compiler something, nearest first.
    fn directives<'t>(&self, node: Node<'t>) -> impl Iterator<Item = Node<'t>> {
        let above = |node: &Node<'t>| {
            node.prev_named_sibling().filter(|it| it.kind() == "comment" && last_line(*it) + 1 == line(*node))
        };
        std::iter::successors(above(&node), above).filter(|comment| is_directive(self.text_of(*comment)))
    }
}

fn is_directive(comment: &str) -> bool {
    comment.starts_with("//go:")
}

pub fn line(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

fn last_line(node: Node) -> u32 {
    node.end_position().row as u32 + 1
}

/// The named ones.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

/// The node and all below it, in source order. It does not recurse, since generated code can be nested deeply.
fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let (mut cursor, mut is_done) = (node.walk(), false);
    std::iter::from_fn(move || {
        let node = (!is_done).then(|| cursor.node())?;
        if !cursor.goto_first_child() {
            while !is_done && !cursor.goto_next_sibling() {
                is_done = !cursor.goto_parent();
            }
        }
        Some(node)
    })
}

/// Whether a child is a statement or a clause of its own, and not a part of its parent's header.
pub fn starts_statement(parent: Node, child: Node) -> bool {
    match (parent.kind(), child.kind()) {
        (_, "comment" | "label_name" | "block") => false,
        ("statement_list" | "labeled_statement", _) | ("if_statement", "if_statement") => true,
        (_, kind) => kind.ends_with("_case"),
    }
}

pub fn package_name(text: &str) -> Option<&str> {
    captured(pattern!(r"\A(?:\s|//.*|/\*(?s:.*?)\*/)*package\s+(\w+)"), text).next()
}

/// For each function, a digest of the words of its body.
pub fn likenesses(text: &str) -> HashMap<String, Digest> {
    let Ok(parsed) = Parsed::new(text) else { return HashMap::new() };
    let likeness = |function: Node| {
        let leaves = descendants(function.child_by_field_name("body")?)
            .filter(|it| it.child_count() == 0 && it.kind() != "comment");
        Some((parsed.function_name(function)?, Digest::of_parts(leaves.map(|leaf| parsed.text_of(leaf)))))
    };
    parsed.top_level().filter_map(likeness).collect()
}

/// Every line keeps its number. Directives stay, since they change what the code does.
pub fn without_comments(text: &str) -> Result<String> {
    let (parsed, mut bare, mut done) = (Parsed::new(text)?, String::new(), 0);
    for comment in parsed.all().filter(|node| node.kind() == "comment" && !is_directive(parsed.text_of(*node))) {
        let Some(code) = text.get(done..comment.start_byte()) else { continue };
        bare += code;
        let prose = parsed.text_of(comment);
        done = comment.start_byte() + prose.len();
        let ends = "\n".repeat(prose.matches('\n').count());
        if text[done..].starts_with('\n') || done == text.len() || !ends.is_empty() {
            bare.truncate(bare.trim_end_matches([' ', '\t']).len());
            bare += &ends;
        } else {
            bare.push(' ');
        }
    }
    Ok(bare + &text[done..])
}
