//! The names that each declaration of a file defines and mentions.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::{Parsed, descendants, last_line, line, package_name};
use crate::language::listing::LineRange;
use crate::text::pattern;

#[derive(Default)]
pub struct References {
    pub package: String,
    pub imports: Vec<Import>,
    pub declarations: Vec<Declaration>,
}

pub struct Import {
    /// Set if the file gives the package a name of its own, or `.`.
    pub name: Option<String>,
    pub path: String,
}

pub struct Declaration {
    /// As the outline has it.
    pub name: String,
    lines: LineRange,
    /// The types, constants and variables that it defines.
    pub values: Vec<String>,
    pub mentions: BTreeSet<Mention>,
    /// The patterns of its `//go:embed` directives.
    pub embeds: Vec<String>,
}

/// A name, or one that follows another and a dot, which may then be a package's.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mention {
    pub qualifier: Option<String>,
    pub name: String,
}

impl Declaration {
    pub fn holds(&self, line: u32) -> bool {
        (self.lines.0..=self.lines.1).contains(&line)
    }
}

impl References {
    pub fn of(text: &str) -> Self {
        let Ok(parsed) = Parsed::new(text) else { return Self::default() };
        let declaration = |node: Node| {
            let comments = descendants(node).filter(|inner| inner.kind() == "comment").chain(parsed.directives(node));
            let embeds = comments.filter_map(|comment| parsed.text_of(comment).strip_prefix("//go:embed "));
            let embeds = embeds.flat_map(|patterns| pattern!(r#""[^"]*"|`[^`]*`|\S+"#).find_iter(patterns));
            Some(Declaration {
                name: parsed.label(node)?,
                lines: (line(node), last_line(node)),
                values: parsed
                    .specifications(node)
                    .into_iter()
                    .flat_map(|(_, names)| names)
                    .map(String::from)
                    .collect(),
                mentions: descendants(node).filter_map(|inner| mention(&parsed, inner)).collect(),
                embeds: embeds.map(|found| unquoted(found.as_str())).collect(),
            })
        };
        let (package, declarations) =
            (package_name(text).unwrap_or_default().to_owned(), parsed.top_level().filter_map(declaration).collect());
        Self { package, imports: imports(&parsed), declarations }
    }
}

pub(super) fn imports(parsed: &Parsed) -> Vec<Import> {
    let declarations = parsed.top_level().filter(|node| node.kind() == "import_declaration");
    let import = |node: Node| {
        Some(Import { name: parsed.field(node, "name").map(String::from), path: unquoted(parsed.field(node, "path")?) })
    };
    declarations.flat_map(descendants).filter(|node| node.kind() == "import_spec").filter_map(import).collect()
}

fn unquoted(text: &str) -> String {
    text.trim_matches(['"', '`']).to_owned()
}

fn mention(parsed: &Parsed, node: Node) -> Option<Mention> {
    let (qualifier, name) = match node.kind() {
        "identifier" | "type_identifier" => (None, parsed.text_of(node)),
        "qualified_type" => (parsed.field(node, "package"), parsed.field(node, "name")?),
        "selector_expression" if node.child_by_field_name("operand")?.kind() == "identifier" => {
            (parsed.field(node, "operand"), parsed.field(node, "field")?)
        }
        _ => return None,
    };
    (name != "_").then(|| Mention { qualifier: qualifier.map(String::from), name: name.to_owned() })
}
