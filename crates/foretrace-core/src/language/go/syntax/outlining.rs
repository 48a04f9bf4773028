//! Builds the outline of a Go file. A function literal is a part of the function, or the variable, that holds it.

use anyhow::Result;
use tree_sitter::Node;

use super::{Parsed, children, descendants, is_directive, last_line, line, starts_statement};
use crate::language::outline::{Method, OutermostEntry, Outline};

/// Of a variable's value that has more bytes than the first, a long prompt shows as many lines as the second.
const LONG_TABLE: (usize, u32) = (8_000, 30);

/// With `cuts_tables`, a long table of data may be shown only in part.
pub fn outline(text: &str, cuts_tables: bool) -> Result<Outline> {
    let (parsed, mut outline) = (Parsed::new(text)?, Outline::default());
    let lines = Vec::from_iter(text.split('\n'));
    for node in parsed.all() {
        if node.kind() == "comment" && !is_directive(parsed.text_of(node)) {
            let start = lines.get(node.start_position().row).and_then(|it| it.get(..node.start_position().column));
            let end = lines.get(node.end_position().row).and_then(|it| it.get(node.end_position().column..));
            if [start, end].iter().all(|rest| rest.is_some_and(|rest| rest.trim().is_empty())) {
                outline.comments.extend(line(node)..=last_line(node));
            }
        } else if node.is_named() && node.child_count() > 0 {
            for statement in children(node).into_iter().filter(|child| starts_statement(node, *child)) {
                outline.runnable.push(line(statement));
                outline.spans.push((line(statement), header_end(statement)));
            }
        }
    }
    for node in parsed.top_level() {
        if node.kind() == "import_declaration" {
            outline.imports.push((line(node), last_line(node)));
        }
        let Some(name) = parsed.label(node) else { continue };
        let method = outline.methods.len();
        outline.methods.push(Method {
            name,
            first_line: line(parsed.directives(node).last().unwrap_or(node)),
            last_line: last_line(node),
        });
        if parsed.function_name(node).is_some() {
            outline.spans.push((line(node), header_end(node)));
        } else {
            outline.declarations.insert(method);
        }
        for (part, names) in parsed.specifications(node).into_iter().filter(|(part, _)| part.kind() == "var_spec") {
            let (first_line, last_line) = (line(part), last_line(part));
            if descendants(part).any(|inner| inner.kind() == "func_literal") {
                outline.methods.extend(names.first().map(|name| Method {
                    name: (*name).to_owned(),
                    first_line,
                    last_line,
                }));
            } else if cuts_tables && part.byte_range().len() > LONG_TABLE.0 && first_line + LONG_TABLE.1 < last_line {
                outline.docstrings.push((first_line + LONG_TABLE.1, last_line));
            }
        }
        outline.outermost.push(OutermostEntry {
            method,
            methods: method..outline.methods.len(),
            header_end: line(node),
        });
    }
    outline.spans.retain(|(first, last)| first < last);
    outline.spans.sort_unstable();
    outline.spans.dedup_by(|next, earlier| next.0 <= earlier.1);
    outline.runnable = outline.runnable.iter().map(|line| outline.statement_line(*line)).collect();
    outline.runnable.sort_unstable();
    outline.runnable.dedup();
    Ok(outline)
}

/// The line on which a statement ends, or on which the first statements inside it begin.
fn header_end(statement: Node) -> u32 {
    let opener = match statement.kind() {
        "labeled_statement" => return line(statement),
        kind if kind.ends_with("_case") => ":",
        _ => "{",
    };
    let own = statement.children(&mut statement.walk()).find(|child| child.kind() == opener);
    let mut before_own = descendants(statement).take_while(|node| Some(*node) != own);
    before_own.find(|node| node.kind() == "block").or(own).map_or(last_line(statement), line)
}
