//! The names that a file's code reads, and the statements and imports that give them their values.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::Outline;
use super::function::dotted;
use super::tree::{self, LineIndex};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    /// Such as `a.b.c`. It starts with a dot for a method of something that has no name.
    pub path: String,
    pub is_called: bool,
}

impl Read {
    pub fn root(&self) -> &str {
        self.path.split('.').next().unwrap_or_default()
    }

    /// Whether it takes a hash in this method, other than to make an object's own.
    pub fn hashes_in(&self, method: &str) -> bool {
        self.is_called && self.path == "hash" && !method.ends_with("__hash__")
    }

    /// Whether it looks at the text of a docstring. Outside tests, a function's is nearly always just copied to a wrapper.
    pub fn is_of_docstring(&self, is_in_test: bool) -> bool {
        self.path == "__doc__" || self.path.ends_with("getdoc") || is_in_test && self.path.ends_with(".__doc__")
    }
}

/// Whether calling what has this absolute name gives numbers that no reader can work out: those of a generator or a hash.
pub fn is_generator_or_hash(name: &str) -> bool {
    ["random.", "numpy.random.", "hashlib.", "hmac.", "zlib.", "binascii.crc"]
        .iter()
        .any(|start| name.starts_with(start))
}

#[derive(Debug, Default)]
pub struct Reads {
    /// By the first line of a statement.
    pub by_line: BTreeMap<u32, BTreeSet<Read>>,
    /// By a name of the module: what the statements that bind or change it read as the module is imported.
    pub by_name: BTreeMap<String, BTreeSet<Read>>,
    /// What the module's own statements call only for its effect, such as `fill_table()`.
    pub effects: BTreeSet<Read>,
    /// By a function that no other encloses, such as `Class.name`: what a call of it may read.
    pub bodies: BTreeMap<String, BTreeSet<Read>>,
    /// By a name that an import binds anywhere in the file: the absolute dotted names that it may stand for.
    pub imports: BTreeMap<String, BTreeSet<String>>,
    /// The modules from which `*` is imported.
    pub stars: Vec<String>,
    /// What the module imports and never reads, perhaps for what importing it does.
    pub unread: Vec<String>,
}

/// Relative imports start at `package`.
pub fn reads(text: &str, outline: &Outline, package: &str) -> Result<Reads> {
    tree::with_tree(text, |tree| {
        let (lines, found, top) = (LineIndex::new(text), Reads::default(), Top::default());
        let mut collector =
            Collector { lines, outline, package, found, top, scope: Vec::new(), functions: 0, imported: Vec::new() };
        for statement in tree.suite().iter().filter(|statement| !is_for_scripts(statement)) {
            collector.visit_stmt(statement);
            let Top { names, reads } = std::mem::take(&mut collector.top);
            names.into_iter().for_each(|name| collector.found.by_name.entry(name).or_default().extend(reads.clone()));
        }
        let Collector { mut found, imported, .. } = collector;
        let paths = found.by_line.values().flatten().map(|read| read.path.as_str());
        let read: BTreeSet<&str> =
            paths.flat_map(|path| path.match_indices('.').map(|(at, _)| &path[..at]).chain([path])).collect();
        let unread = imported.into_iter().filter(|(spelling, _)| !read.contains(spelling.as_str()));
        found.unread = unread.map(|(_, target)| target).collect();
        found
    })
}

/// `if __name__ == "__main__":`
fn is_for_scripts(statement: &Stmt) -> bool {
    let test = statement.as_if_stmt().filter(|choice| choice.elif_else_clauses.is_empty()).map(|choice| &*choice.test);
    matches!(test, Some(Expr::Compare(test)) if *test.ops == [ast::CmpOp::Eq] && dotted(&test.left).as_deref() == Some("__name__"))
}

/// One of the module's own statements: the names that it binds or changes, and what it reads outside functions.
#[derive(Default)]
struct Top {
    names: BTreeSet<String>,
    reads: BTreeSet<Read>,
}

struct Collector<'a> {
    lines: LineIndex,
    outline: &'a Outline,
    package: &'a str,
    found: Reads,
    top: Top,
    /// The classes and functions around the code, and how many of them are functions.
    scope: Vec<String>,
    functions: usize,
    /// Outside functions: how the code would spell each import, and what that stands for.
    imported: Vec<(String, String)>,
}

impl Collector<'_> {
    fn read(&mut self, at: &Expr, path: String, is_called: bool) {
        let (read, line) = (Read { path, is_called }, self.outline.statement_line(self.lines.number(at.start())));
        self.found.by_line.entry(line).or_default().insert(read.clone());
        match self.functions {
            0 => _ = self.top.reads.insert(read),
            1 => _ = self.found.bodies.entry(self.scope.join(".")).or_default().insert(read),
            _ => {}
        }
    }

    /// Notes the name at the root of `a`, `a.b` or `a[b].c`.
    fn change(&mut self, expr: &Expr) {
        match expr {
            Expr::Name(name) if self.scope.is_empty() => _ = self.top.names.insert(name.id.to_string()),
            Expr::Attribute(ast::ExprAttribute { value, .. }) | Expr::Subscript(ast::ExprSubscript { value, .. }) => {
                self.change(value);
            }
            _ => {}
        }
    }

    fn within(&mut self, name: &str, is_function: bool, body: &[Stmt]) {
        self.top.names.extend(self.scope.is_empty().then(|| name.to_owned()));
        self.scope.push(name.to_owned());
        self.functions += usize::from(is_function);
        self.visit_body(body);
        self.functions -= usize::from(is_function);
        self.scope.pop();
    }

    fn import(&mut self, alias: &ast::Alias, target: String) {
        let spelling = alias.asname.as_ref().unwrap_or(&alias.name).as_str();
        // `import a.b` binds `a`.
        let (name, meaning) = spelling.split_once('.').map_or((spelling, &*target), |(first, _)| (first, first));
        self.found.imports.entry(name.to_owned()).or_default().insert(meaning.to_owned());
        self.imported.extend((self.functions == 0).then(|| (spelling.to_owned(), target)));
    }

    fn import_from(&mut self, import: &ast::StmtImportFrom) {
        let mut parts = Vec::from_iter(self.package.split('.').filter(|part| import.level > 0 && !part.is_empty()));
        parts.truncate((parts.len() + 1).saturating_sub(import.level as usize));
        parts.extend(import.module.as_ref().map(ast::Identifier::as_str));
        for alias in &import.names {
            match alias.name.as_str() {
                "*" => self.found.stars.push(parts.join(".")),
                name => self.import(alias, [&parts[..], &[name]].concat().join(".")),
            }
        }
    }

    fn call(&mut self, called: &Expr) {
        match (dotted(called), called) {
            (Some(path), _) => self.read(called, path, true),
            (None, Expr::Attribute(method)) => {
                self.read(called, format!(".{}", method.attr), true);
                self.visit_expr(&method.value);
            }
            (None, _) => self.visit_expr(called),
        }
    }
}

impl<'a> Visitor<'a> for Collector<'_> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::FunctionDef(def) => {
                def.decorator_list.iter().for_each(|decorator| self.call(&decorator.expression));
                self.visit_parameters(&def.parameters);
                self.within(&def.name, true, &def.body);
            }
            Stmt::ClassDef(def) => {
                def.decorator_list.iter().for_each(|decorator| self.call(&decorator.expression));
                def.arguments.iter().for_each(|arguments| self.visit_arguments(arguments));
                self.within(&def.name, false, &def.body);
            }
            Stmt::Import(import) => import.names.iter().for_each(|alias| self.import(alias, alias.name.to_string())),
            Stmt::ImportFrom(import) => self.import_from(import),
            Stmt::Expr(bare) => {
                // Such as `table.update(more)`.
                let called = bare.value.as_call_expr().map(|call| &*call.func);
                called.filter(|called| called.is_attribute_expr()).into_iter().for_each(|method| self.change(method));
                let effect = called.filter(|_| self.scope.is_empty()).and_then(dotted);
                self.found.effects.extend(effect.map(|path| Read { path, is_called: true }));
                self.visit_expr(&bare.value);
            }
            _ => visitor::walk_stmt(self, stmt),
        }
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_expr(&mut self, expr: &'a Expr) {
        let is_stored = match expr {
            Expr::Name(ast::ExprName { ctx, .. })
            | Expr::Attribute(ast::ExprAttribute { ctx, .. })
            | Expr::Subscript(ast::ExprSubscript { ctx, .. }) => !ctx.is_load(),
            _ => false,
        };
        if is_stored {
            self.change(expr);
        }
        match (dotted(expr), expr) {
            (Some(path), _) => self.read(expr, path, false),
            (None, Expr::Call(call)) => {
                self.call(&call.func);
                self.visit_arguments(&call.arguments);
            }
            (None, _) => visitor::walk_expr(self, expr),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_leads_to_what_its_statements_read_and_an_import_to_an_absolute_name() {
        let text = "import a.b, c as d
from .. import e
from .f import *
T = load(d.K)
T.update(more)
def load(key):
    return Path(key).read_text()
if __name__ == '__main__':
    T = other
";
        let found = reads(text, &Outline::parse(text).unwrap(), "p.q").unwrap();
        let paths = |reads: &BTreeSet<Read>| Vec::from_iter(reads.iter().map(|read| read.path.as_str())).join(" ");
        assert_eq!(paths(&found.by_name["T"]), "T T.update d.K load more");
        assert_eq!(paths(&found.bodies["load"]), ".read_text Path key");
        assert_eq!(Vec::from_iter(found.imports.values().flatten()), ["a", "c", "p.e"]);
        assert_eq!([found.stars.join(" "), found.unread.join(" ")], ["p.q.f", "a.b p.e"]);
    }
}
