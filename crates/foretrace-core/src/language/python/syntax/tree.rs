//! Parsing within limits, so that no source can exhaust the stack or the memory.

use anyhow::{Context, Result};
use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{ModModule, PySourceType};
use ruff_python_parser::{Mode, Parsed, lexer, parse_unchecked_source};
use ruff_text_size::TextSize;

use crate::error;

pub const MAX_BYTES: usize = 16 << 20;
/// Open brackets, blocks and lambdas together. CPython allows 200 brackets and 100 blocks.
const MAX_NESTING: usize = 320;
/// Operators, keywords and brackets on one path down an expression.
const MAX_DEPTH: usize = 20_000;
/// Several times what the largest visitor needs in a debug build. Pages that are never touched cost nothing.
const STACK_PER_LEVEL: usize = 16 << 10;
const STACK_BASE: usize = 2 << 20;

pub type SyntaxTree = Parsed<ModModule>;

/// Parses `text`, recovering from syntax errors, and lends the tree to `read`.
/// Visiting and dropping a tree both recurse, so it lives and dies on a stack that is sized for it.
pub fn with_tree<T: Send>(text: &str, read: impl FnOnce(&SyntaxTree) -> T + Send) -> Result<T> {
    check_size(text.len())?;
    let stack = STACK_BASE + depth_bound(text)? * STACK_PER_LEVEL;
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new()
            .stack_size(stack)
            .spawn_scoped(scope, || read(&parse_unchecked_source(text, PySourceType::Python)))
            .context("cannot start a thread to parse Python source")?;
        parser.join().map_err(|_| error::failure("the Python parser crashed", "Report this as a bug, with the file."))
    })
}

/// Whether `yield` stands anywhere in it.
pub fn yields(tree: &SyntaxTree) -> bool {
    tree.tokens().iter().any(|token| token.kind() == TokenKind::Yield)
}

pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(too_big(format!("the source is larger than {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

fn too_big(message: String) -> anyhow::Error {
    error::usage(message, "Split it up, or choose tests that do not run this file.")
}

/// The inside of a bracket or a block. Its items are separated by commas or line ends.
#[derive(Default)]
struct Level {
    /// The operators of the current item, each of which may add a level to the tree.
    operators: usize,
    /// The deepest bracket or block in the current item.
    inner: usize,
    /// The deepest earlier item.
    earlier: usize,
    /// Lambdas that have not reached their colon: their commas end no item.
    open_lambdas: usize,
    /// The lambdas of the current item and of those around it. Each makes the names of methods in it longer.
    lambdas: usize,
}

impl Level {
    fn depth(&self) -> usize {
        self.earlier.max(self.operators + self.inner)
    }
}

/// An upper bound on the depth of the tree, from the tokens alone.
fn depth_bound(text: &str) -> Result<usize> {
    use TokenKind::{
        Colon, Comma, Comment, Dedent, EndOfFile, Float, Indent, Int, Lambda, Lbrace, Lpar, Lsqb, Name, Newline,
        NonLogicalNewline, Rbrace, Rpar, Rsqb, Semi, String,
    };
    let mut tokens = lexer::lex(text, Mode::Module);
    let mut outer: Vec<Level> = Vec::new();
    let mut level = Level::default();
    loop {
        match tokens.next_token() {
            Lpar | Lsqb | Lbrace | Indent => {
                level.operators += 1;
                let inside = Level { lambdas: level.lambdas, ..Level::default() };
                outer.push(std::mem::replace(&mut level, inside));
            }
            kind @ (Rpar | Rsqb | Rbrace | Dedent | EndOfFile) => match outer.pop() {
                Some(parent) => level = Level { inner: parent.inner.max(level.depth()), ..parent },
                None if kind == EndOfFile => return Ok(level.depth()),
                None => {}
            },
            Comma if level.open_lambdas > 0 => {}
            Comma | Semi | Newline => {
                let lambdas = outer.last().map_or(0, |parent| parent.lambdas);
                level = Level { earlier: level.depth(), lambdas, ..Level::default() };
            }
            Name | Int | Float | String | Comment | NonLogicalNewline => {}
            kind => {
                level.operators += 1;
                match kind {
                    Lambda => (level.open_lambdas, level.lambdas) = (level.open_lambdas + 1, level.lambdas + 1),
                    Colon => level.open_lambdas = level.open_lambdas.saturating_sub(1),
                    _ => {}
                }
            }
        }
        if outer.len() + level.lambdas > MAX_NESTING {
            return Err(too_big(format!("the source nests more than {MAX_NESTING} brackets, blocks and lambdas")));
        }
        if level.depth() > MAX_DEPTH {
            return Err(too_big(format!("an expression in the source chains more than {MAX_DEPTH} operators")));
        }
    }
}

/// Turns offsets into line numbers. Only `\n` ends a line, as in the text that `decode` returns.
pub struct LineIndex {
    starts: Vec<usize>,
    length: usize,
}

impl LineIndex {
    pub fn new(text: &str) -> Self {
        Self {
            starts: std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect(),
            length: text.len(),
        }
    }

    pub fn number(&self, offset: TextSize) -> u32 {
        self.starts.partition_point(|&start| start <= offset.to_usize()) as u32
    }

    /// The offsets of a line, without its end.
    pub fn range(&self, number: u32) -> Option<std::ops::Range<usize>> {
        let start = *self.starts.get((number as usize).checked_sub(1)?)?;
        Some(start..self.starts.get(number as usize).map_or(self.length, |next| next - 1))
    }
}
