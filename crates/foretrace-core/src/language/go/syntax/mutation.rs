//! Small changes to one line of a function that look like a person's mistake.
//!
//! Types are not known here, so a few do not compile, and those are passed over when they are tried. A comparison with
//! `nil` is never changed: any reader of Go would see at once that `if err == nil { return err }` is wrong.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use anyhow::Result;
use tree_sitter::Node;

use super::references::imports;
use super::{Parsed, children, descendants, line, outline};
use crate::language::mutation::Mutation;

const LONGEST_LINE: usize = 240;

/// Text that takes the place of a range of bytes, and the kind of mistake that this is.
type Edit = (Range<usize>, String, &'static str);

/// The mutations of the statements that start on one of `lines` inside a function, in source order. A file that imports
/// `testing` helps tests, and has none.
pub fn candidates(text: &str, lines: &BTreeSet<u32>) -> Result<Vec<Mutation>> {
    let (parsed, outline) = (Parsed::new(text)?, outline(text, false)?);
    if imports(&parsed).iter().any(|import| import.path == "testing") {
        return Ok(Vec::new());
    }
    let functions = parsed.top_level().filter(|node| parsed.function_name(*node).is_some());
    let nodes = functions.filter_map(|function| function.child_by_field_name("body")).flat_map(descendants);
    let nodes = nodes.filter(|node| node.is_named() && lines.contains(&outline.statement_line(line(*node))));
    let mut edits = Vec::from_iter(nodes.filter(|node| !node.has_error()).flat_map(|node| edits(&parsed, node)));
    edits.sort_by_key(|(range, ..)| range.start);
    let (mut seen, starts) = (HashSet::new(), Vec::from_iter(text.match_indices('\n').map(|(at, _)| at + 1)));
    let mutation = |(range, new, operator): Edit| {
        let before = starts.partition_point(|start| *start <= range.start);
        let start = before.checked_sub(1).map_or(0, |index| starts[index]);
        let original = text[start..].split('\n').next().filter(|line| line.len() <= LONGEST_LINE)?;
        let mutated = [original.get(..range.start - start)?, &new, original.get(range.end - start..)?].concat();
        let (line, operator, original) = (before as u32 + 1, operator.to_owned(), original.to_owned());
        (mutated != original && seen.insert((line, mutated.clone()))).then_some(Mutation {
            line,
            operator,
            original,
            mutated,
        })
    };
    Ok(edits.into_iter().filter_map(mutation).collect())
}

pub fn apply(source: &[u8], mutation: &Mutation) -> Result<Vec<u8>> {
    let mut lines = Vec::from_iter(source.split_inclusive(|byte| *byte == b'\n'));
    let index = (mutation.line as usize).wrapping_sub(1);
    let end = lines.get(index).and_then(|line| line.strip_prefix(mutation.original.as_bytes()));
    let end = end.filter(|end| matches!(*end, b"" | b"\n" | b"\r\n")).ok_or_else(|| mutation.misfit())?;
    let mutated = [mutation.mutated.as_bytes(), end].concat();
    lines[index] = &mutated;
    Ok(lines.concat())
}

fn edits(parsed: &Parsed, node: Node) -> Vec<Edit> {
    let replace = |node: Node, new: &str, operator| (node.byte_range(), new.to_owned(), operator);
    let (field, text) = (|name| node.child_by_field_name(name), parsed.text_of(node));
    let operands = || [field("left"), field("right")].into_iter().flatten();
    match (node.kind(), field("operator")) {
        ("binary_expression", _) if operands().any(|operand| operand.kind() == "nil") => Vec::new(),
        ("binary_expression" | "assignment_statement", Some(sign)) => {
            let is_text = || descendants(node).any(|inner| inner.kind().ends_with("string_literal"));
            let (others, operator): (&[&str], _) = match parsed.text_of(sign) {
                "<" => (&["<=", ">"], "comparison"),
                "<=" => (&["<"], "comparison"),
                ">" => (&[">=", "<"], "comparison"),
                ">=" => (&[">"], "comparison"),
                "==" => (&["!="], "comparison"),
                "!=" => (&["=="], "comparison"),
                "&&" => (&["||"], "logic"),
                "||" => (&["&&"], "logic"),
                "+" if !is_text() => (&["-"], "arithmetic"),
                "-" | "*" => (&["+"], "arithmetic"),
                "/" => (&["*"], "arithmetic"),
                "%" => (&["/"], "arithmetic"),
                "<<" => (&[">>"], "bits"),
                ">>" => (&["<<"], "bits"),
                "&" | "^" => (&["|"], "bits"),
                "|" => (&["&"], "bits"),
                "+=" | "|=" | "*=" => (&["="], "assignment"),
                "-=" => (&["+="], "assignment"),
                _ => (&[], ""),
            };
            let mut found = Vec::from_iter(others.iter().map(|other| replace(sign, other, operator)));
            if let [left, right] = Vec::from_iter(operands())[..] {
                match (parsed.text_of(sign), parsed.text_of(right)) {
                    ("+" | "-", "1") => found.push(replace(node, parsed.text_of(left), "off-by-one")),
                    ("-" | "/", subtrahend) if [left, right].iter().all(|it| it.kind() != "binary_expression") => {
                        let sign = &text[left.byte_range().len()..text.len() - subtrahend.len()];
                        found.push(replace(node, &[subtrahend, sign, parsed.text_of(left)].concat(), "swap-operands"));
                    }
                    _ => {}
                }
            }
            found
        }
        ("unary_expression", Some(sign)) if ["!", "-"].contains(&parsed.text_of(sign)) => {
            vec![replace(sign, "", "negation")]
        }
        ("int_literal", _) => {
            // A leading zero makes another base.
            let Some(number) = text.parse::<u32>().ok().filter(|number| number.to_string() == text) else {
                return Vec::new();
            };
            let others = [number.checked_add(1), number.checked_sub(1)].into_iter().flatten();
            others.map(|other| replace(node, &other.to_string(), "constant")).collect()
        }
        ("true", _) => vec![replace(node, "false", "constant")],
        ("false", _) => vec![replace(node, "true", "constant")],
        ("break_statement", _) if text == "break" => vec![replace(node, "continue", "loop-exit")],
        ("continue_statement", _) if text == "continue" => vec![replace(node, "break", "loop-exit")],
        ("inc_statement", _) => {
            Vec::from_iter(text.strip_suffix("++").map(|it| replace(node, &format!("{it} += 2"), "step")))
        }
        ("call_expression", _) => {
            let callee = field("function").map(|callee| callee.child_by_field_name("field").unwrap_or(callee));
            let other =
                callee.and_then(|callee| Some(replace(callee, counterpart(parsed.text_of(callee))?, "counterpart")));
            other.into_iter().chain(field("arguments").and_then(|list| swapped(parsed, list))).collect()
        }
        _ => Vec::new(),
    }
}

/// The function of the standard library that has the same type, and is easily taken for this one.
fn counterpart(name: &str) -> Option<&'static str> {
    const PAIRS: [[&str; 2]; 9] = [
        ["min", "max"],
        ["Min", "Max"],
        ["Floor", "Ceil"],
        ["HasPrefix", "HasSuffix"],
        ["TrimPrefix", "TrimSuffix"],
        ["TrimLeft", "TrimRight"],
        ["Index", "LastIndex"],
        ["IndexByte", "LastIndexByte"],
        ["ToLower", "ToUpper"],
    ];
    PAIRS
        .into_iter()
        .find_map(|[one, other]| [(one, other), (other, one)].into_iter().find(|pair| pair.0 == name))
        .map(|it| it.1)
}

/// Two neighbouring arguments in each other's places, if their names are so alike that their types may be the same.
fn swapped(parsed: &Parsed, list: Node) -> Option<Edit> {
    children(list).windows(2).find_map(|pair| {
        let [first, second] = [pair[0], pair[1]].map(|argument| parsed.text_of(argument));
        let are_alike =
            pair.iter().all(|it| it.kind() == "identifier") && first.len() == second.len() && first != second;
        let between = parsed.text.get(pair[0].end_byte()..pair[1].start_byte()).filter(|_| are_alike)?;
        Some((pair[0].start_byte()..pair[1].end_byte(), [second, between, first].concat(), "swap-arguments"))
    })
}
