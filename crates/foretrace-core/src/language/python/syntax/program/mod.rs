//! What the tasks on single programs need to know of a program, and the ways in which they rewrite it.

pub mod arguments;
pub mod calls;
pub mod describing;
pub mod excerpt;
pub mod inflation;
pub mod likeness;
pub mod measures;
pub mod nudging;
pub mod snippets;
#[cfg(test)]
mod tests;
pub mod uses;

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::tree::{self, LineIndex, SyntaxTree};

/// Says why a text is not Python.
pub fn check(text: &str) -> Result<(), String> {
    let first = |tree: &SyntaxTree| {
        tree.errors()
            .first()
            .map(|error| format!("line {}: {}", LineIndex::new(text).number(error.start()), error.error))
    };
    tree::with_tree(text, first).map_err(|error| error.to_string())?.map_or(Ok(()), Err)
}

/// `None` if the text is not Python.
pub fn read<T: Send>(text: &str, read: impl FnOnce(&[Stmt]) -> Option<T> + Send) -> Option<T> {
    tree::with_tree(text, |tree| if tree.errors().is_empty() { read(tree.suite()) } else { None }).ok()?
}

/// `None` unless the text is one expression.
pub fn read_expression<T: Send>(text: &str, with: impl FnOnce(&Expr) -> Option<T> + Send) -> Option<T> {
    read(text, |body| if let [Stmt::Expr(only)] = body { with(&only.value) } else { None })
}

/// The value of a key in a JSON object, as Python writes it. `None` for a string, whose escapes are JSON's to read.
pub fn json_member(object: &str, key: &str) -> Option<String> {
    read_expression(object, |expr| {
        let is_it = |name: &Expr| name.as_string_literal_expr().is_some_and(|name| name.value == *key);
        let value = &expr.as_dict_expr()?.items.iter().rfind(|item| item.key.as_ref().is_some_and(is_it))?.value;
        // A string in the quotes of the keys holds the answer as text. One in other quotes is the answer itself.
        let quote = object.chars().find(|c| matches!(c, '"' | '\''))?;
        let edits = Nodes::of_expression(value)
            .names()
            .filter_map(|name| {
                let names = [("true", "True"), ("false", "False"), ("null", "None")];
                Some((name.range - value.start(), names.iter().find(|(json, _)| name.id == *json)?.1.to_owned()))
            })
            .collect();
        (!object[value.range()].starts_with(quote)).then(|| edited(&object[value.range()], edits))
    })
}

/// What a program defines at its top level, in order.
#[derive(Debug, Default)]
pub struct Names {
    pub functions: Vec<String>,
    pub classes: Vec<String>,
    pub variables: Vec<String>,
}

impl Names {
    pub fn of(code: &str) -> Self {
        read(code, |body| Some(Self::in_body(body))).unwrap_or_default()
    }

    fn in_body(body: &[Stmt]) -> Self {
        let mut names = Self::default();
        for stmt in body {
            match stmt {
                Stmt::FunctionDef(def) => names.functions.push(def.name.to_string()),
                Stmt::ClassDef(class) => names.classes.push(class.name.to_string()),
                Stmt::Assign(assign) => {
                    let targets = assign.targets.iter().filter_map(Expr::as_name_expr);
                    names.variables.extend(targets.map(|name| name.id.to_string()));
                }
                _ => {}
            }
        }
        names
    }

    /// The functions and the classes.
    pub fn callables(&self) -> impl Iterator<Item = &String> {
        self.functions.iter().chain(&self.classes)
    }

    pub fn has(&self, name: &str) -> bool {
        self.callables().chain(&self.variables).any(|own| own == name)
    }
}

/// Every statement and expression below some nodes, each before what it holds.
#[derive(Default)]
struct Nodes<'a> {
    statements: Vec<&'a Stmt>,
    expressions: Vec<&'a Expr>,
}

impl<'a> Nodes<'a> {
    fn of(body: &'a [Stmt]) -> Self {
        let mut nodes = Self::default();
        nodes.visit_body(body);
        nodes
    }

    fn of_expression(expr: &'a Expr) -> Self {
        let mut nodes = Self::default();
        nodes.visit_expr(expr);
        nodes
    }

    fn names(&self) -> impl Iterator<Item = &'a ruff_python_ast::ExprName> {
        self.expressions.iter().filter_map(|expr| expr.as_name_expr())
    }

    fn mentions(&self, name: &str) -> bool {
        self.names().any(|used| used.id == name)
    }
}

impl<'a> Visitor<'a> for Nodes<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        self.statements.push(stmt);
        visitor::walk_stmt(self, stmt);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        self.expressions.push(expr);
        visitor::walk_expr(self, expr);
    }
}

/// The names that some code uses as variables.
pub fn mentioned(code: &str) -> BTreeSet<String> {
    read(code, |body| Some(Nodes::of(body).names().map(|name| name.id.to_string()).collect())).unwrap_or_default()
}

/// The names that a statement of the top level binds, if it is a definition, an import or a plain assignment.
fn bound_by(stmt: &Stmt) -> Vec<&str> {
    fn imported(alias: &ruff_python_ast::Alias) -> &str {
        let name = alias.asname.as_ref().unwrap_or(&alias.name).as_str();
        name.split('.').next().unwrap_or(name)
    }
    fn stored(target: &Expr) -> Vec<&str> {
        let nodes = Nodes::of_expression(target);
        nodes.names().filter(|name| name.ctx.is_store()).map(|name| name.id.as_str()).collect()
    }
    match stmt {
        Stmt::FunctionDef(def) => vec![def.name.as_str()],
        Stmt::ClassDef(class) => vec![class.name.as_str()],
        Stmt::Import(import) => import.names.iter().map(imported).collect(),
        Stmt::ImportFrom(import) => import.names.iter().map(imported).collect(),
        Stmt::Assign(assign) => assign.targets.iter().flat_map(stored).collect(),
        Stmt::AnnAssign(assign) => stored(&assign.target),
        _ => Vec::new(),
    }
}

/// The names that a statement uses or assigns as variables, at any depth.
fn used_by(stmt: &Stmt) -> BTreeSet<&str> {
    Nodes::of(std::slice::from_ref(stmt)).names().map(|name| name.id.as_str()).collect()
}

/// A function, class, import or constant in capitals of a program's top level.
pub struct Definition {
    pub names: Vec<String>,
    pub uses: BTreeSet<String>,
    pub text: String,
}

pub fn definitions(code: &str) -> Vec<Definition> {
    let of = |stmt: &Stmt| {
        let names = Vec::from_iter(bound_by(stmt).into_iter().map(String::from));
        let is_variable = (stmt.is_assign_stmt() || stmt.is_ann_assign_stmt())
            && names.iter().any(|name| name.len() == 1 || name.contains(char::is_lowercase));
        let uses = used_by(stmt).into_iter().map(String::from).collect();
        (!names.is_empty() && !is_variable).then(|| Definition { names, uses, text: code[stmt.range()].to_owned() })
    };
    read(code, |body| Some(body.iter().filter_map(of).collect())).unwrap_or_default()
}

fn is_string(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Expr(only) if only.value.is_string_literal_expr())
}

/// The white space between the start of a node's line and the node, unless something else is there.
fn indentation(text: &str, node: impl Ranged) -> Option<&str> {
    let before = &text[..node.start().to_usize()];
    Some(&before[before.rfind('\n').map_or(0, |at| at + 1)..]).filter(|margin| margin.trim().is_empty())
}

/// Of edits that overlap, the first stands.
fn edited(text: &str, mut edits: Vec<(TextRange, String)>) -> String {
    edits.sort_by_key(|(range, _)| range.start());
    let (mut result, mut at) = (String::new(), 0);
    for (range, replacement) in edits {
        if let Some(between) = text.get(at..range.start().to_usize()) {
            result.extend([between, &replacement]);
            at = range.end().to_usize();
        }
    }
    result + &text[at..]
}
