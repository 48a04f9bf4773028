//! What labels need to know of a file: its statements, its methods, and which method owns a code object.

use std::collections::BTreeSet;

use super::listing::LineRange;

/// The method that a module's own code belongs to.
pub const MODULE: &str = "<module>";

/// A function or a lambda. Its lines include its decorators.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Method {
    /// Without the module, as in `Class.name` or `outer.<lambda>`. A property's getter and setter share one.
    pub name: String,
    pub first_line: u32,
    pub last_line: u32,
}

/// A function that no other function encloses, or a declaration. A prompt shows it or leaves it out as a whole.
pub(super) struct Outermost<'a> {
    pub method: &'a Method,
    /// The function, its nested methods and the lambdas in its header.
    pub methods: &'a [Method],
    /// The line that ends its `def` header.
    pub header_end: u32,
}

/// An `Outermost` as indices in `methods`.
#[derive(Debug, Clone)]
pub(super) struct OutermostEntry {
    pub method: usize,
    pub methods: std::ops::Range<usize>,
    pub header_end: u32,
}

/// A code object that compiling the file may create.
#[derive(Debug, Clone)]
pub(super) struct Code {
    pub statement: u32,
    pub name: Box<str>,
    pub line: u32,
    /// An index in `methods`, or none for the module.
    pub owner: Option<usize>,
}

#[derive(Debug, Clone, Default)]
pub struct Outline {
    /// Statements and clause headers that span several lines, in order.
    pub(super) spans: Vec<LineRange>,
    pub(super) runnable: Vec<u32>,
    /// The lines that hold only a comment.
    pub(super) comments: BTreeSet<u32>,
    /// What a long prompt shows only the first and last line of, such as a statement that is only a string.
    pub(super) docstrings: Vec<LineRange>,
    /// Those outside functions.
    pub(super) imports: Vec<LineRange>,
    /// The names that the module binds to plain data, each with its statement.
    pub(super) tables: Vec<(String, LineRange)>,
    /// Inside functions: the statements of each block, and the `elif` and `else` clauses of each `if`.
    pub(super) blocks: Vec<Vec<LineRange>>,
    pub(super) methods: Vec<Method>,
    /// The indices of those that declare types or values, and are no code.
    pub(super) declarations: BTreeSet<usize>,
    pub(super) outermost: Vec<OutermostEntry>,
    /// Sorted by statement, name and line.
    pub(super) codes: Vec<Code>,
}

impl Outline {
    /// The first line of the statement or clause header that holds `line`, or `line` itself if none does.
    /// Statements that share a line count as one, since a line event cannot tell them apart.
    pub fn statement_line(&self, line: u32) -> u32 {
        self.statement_span(line).0
    }

    pub(super) fn statement_span(&self, line: u32) -> LineRange {
        let span = self.spans.get(self.spans.partition_point(|&(_, last)| last < line));
        span.copied().filter(|&(first, _)| first <= line).unwrap_or((line, line))
    }

    /// The method of the code object with this `co_name` and `co_firstlineno`; none if the file has no such code.
    ///
    /// Versions of Python disagree on which line of its statement a code object starts at, so any is accepted. Of
    /// several with one name on one line, such as a lambda in a lambda, the outer or earlier one stands for all.
    /// Code with no name belongs to the method that holds its line.
    pub fn method_of_code(&self, code_name: &str, first_line: u32) -> Option<&str> {
        if code_name.is_empty() {
            let holder = self.methods().find(|method| (method.first_line..=method.last_line).contains(&first_line));
            return Some(holder.map_or(MODULE, |method| &method.name));
        }
        if code_name == MODULE {
            return Some(MODULE);
        }
        let key = (self.statement_line(first_line), code_name);
        let start = self.codes.partition_point(|code| (code.statement, &*code.name) < key);
        let end = self.codes.partition_point(|code| (code.statement, &*code.name) <= key);
        let codes = self.codes.get(start..end)?;
        let nearest = codes.get(codes.partition_point(|code| code.line <= first_line).saturating_sub(1))?;
        Some(nearest.owner.and_then(|index| self.methods.get(index)).map_or(MODULE, |method| &method.name))
    }

    /// Whether a method of this name has a part in the statement that starts at this line.
    pub fn method_holds(&self, name: &str, line: u32) -> bool {
        let holds = |method: &Method| (self.statement_line(method.first_line)..=method.last_line).contains(&line);
        name == MODULE || self.methods.iter().any(|method| holds(method) && method.name == name)
    }

    pub fn methods(&self) -> impl Iterator<Item = &Method> {
        (0..).zip(&self.methods).filter(|(index, _)| !self.declarations.contains(index)).map(|(_, method)| method)
    }

    pub(super) fn outermost(&self) -> impl Iterator<Item = Outermost<'_>> {
        self.outermost.iter().filter_map(|entry| {
            let (method, methods) = (self.methods.get(entry.method)?, self.methods.get(entry.methods.clone())?);
            Some(Outermost { method, methods, header_end: entry.header_end })
        })
    }

    /// The first lines of what can run, in order: not docstrings, `global`, `nonlocal`, `else:` or `finally:`.
    pub fn statement_lines(&self) -> impl Iterator<Item = u32> {
        self.runnable.iter().copied()
    }
}
