//! A function's control-flow graph. It is built from the end, so that what follows a statement is always known.

use anyhow::Result;
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};

use crate::language::python::syntax::tree::LineIndex;

const MAX_NODES: usize = 5000;
const RETURN: usize = 0;
const ESCAPE: usize = 1;

#[derive(Clone, Copy)]
pub enum FlowStep<'a> {
    Entry(&'a ast::Parameters),
    Return,
    /// An exception leaves the function.
    Escape,
    Simple(&'a Stmt),
    /// Of `if`, `elif` and `while`.
    Test(&'a Expr),
    Assert(&'a ast::StmtAssert),
    /// Evaluates what a loop runs over.
    Iterate(&'a ast::StmtFor),
    Fetch(&'a ast::StmtFor),
    Enter(&'a ast::StmtWith),
    Subject(&'a Expr),
    Case(&'a ast::MatchCase),
    Handler(&'a ast::ExceptHandlerExceptHandler),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EdgeLabel {
    Next,
    /// The test holds, there is another item, or the pattern or the handler matches.
    Yes,
    No,
    /// The step is broken off by an exception that the function looks out for.
    Exception,
}

impl EdgeLabel {
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Next => "",
            Self::Yes => "yes: ",
            Self::No => "no: ",
            Self::Exception => "on an exception: ",
        }
    }
}

pub struct Node<'a> {
    pub step: FlowStep<'a>,
    pub line: u32,
    pub edges: Vec<(EdgeLabel, usize)>,
}

impl Node<'_> {
    pub fn to(&self, label: EdgeLabel) -> Option<usize> {
        self.edges.iter().find(|edge| edge.0 == label).map(|edge| edge.1)
    }
}

pub struct Graph<'a> {
    pub nodes: Vec<Node<'a>>,
    pub entry: usize,
    lines: &'a LineIndex,
}

/// Where each kind of jump leads.
#[derive(Clone, Copy)]
struct Jumps {
    on_break: usize,
    on_continue: usize,
    on_return: usize,
    on_raise: usize,
}

impl<'a> Graph<'a> {
    pub fn of(def: &'a ast::StmtFunctionDef, lines: &'a LineIndex) -> Result<Self> {
        let ends = [FlowStep::Return, FlowStep::Escape].map(|step| Node { step, line: 0, edges: Vec::new() });
        let mut graph = Self { nodes: ends.into(), entry: 0, lines };
        let jumps = Jumps { on_break: RETURN, on_continue: RETURN, on_return: RETURN, on_raise: ESCAPE };
        let body = graph.block(&def.body, RETURN, jumps)?;
        graph.entry =
            graph.add(FlowStep::Entry(&def.parameters), def.name.start(), &[(EdgeLabel::Next, body)], jumps)?;
        Ok(graph)
    }

    pub fn reachable(&self) -> Vec<usize> {
        let (mut found, mut seen, mut next) = (vec![self.entry], vec![false; self.nodes.len()], 0);
        while let Some(&id) = found.get(next) {
            let targets = self.nodes[id].edges.iter().map(|edge| edge.1);
            found.extend(targets.filter(|&to| !std::mem::replace(&mut seen[to], true)));
            next += 1;
        }
        found
    }

    fn add(&mut self, step: FlowStep<'a>, at: TextSize, edges: &[(EdgeLabel, usize)], jumps: Jumps) -> Result<usize> {
        if self.nodes.len() == MAX_NODES {
            anyhow::bail!("the function has more than {MAX_NODES} steps");
        }
        let cannot_raise = matches!(
            step,
            FlowStep::Handler(_)
                | FlowStep::Simple(Stmt::Pass(_) | Stmt::Break(_) | Stmt::Continue(_) | Stmt::Raise(_))
        );
        let exception = (jumps.on_raise != ESCAPE && !cannot_raise).then_some((EdgeLabel::Exception, jumps.on_raise));
        self.nodes.push(Node {
            step,
            line: self.lines.number(at),
            edges: edges.iter().copied().chain(exception).collect(),
        });
        Ok(self.nodes.len() - 1)
    }

    fn choice(
        &mut self,
        step: FlowStep<'a>,
        at: TextSize,
        yes: usize,
        no: Option<usize>,
        jumps: Jumps,
    ) -> Result<usize> {
        let edges: Vec<_> = [(EdgeLabel::Yes, yes)].into_iter().chain(no.map(|no| (EdgeLabel::No, no))).collect();
        self.add(step, at, &edges, jumps)
    }

    /// Gives the node at which the block starts.
    fn block(&mut self, body: &'a [Stmt], next: usize, jumps: Jumps) -> Result<usize> {
        body.iter().rev().try_fold(next, |next, stmt| self.statement(stmt, next, jumps))
    }

    fn statement(&mut self, stmt: &'a Stmt, next: usize, jumps: Jumps) -> Result<usize> {
        let at = stmt.start();
        let (step, to) = match stmt {
            Stmt::If(choice) => {
                let mut otherwise = next;
                for clause in choice.elif_else_clauses.iter().rev() {
                    let body = self.block(&clause.body, next, jumps)?;
                    otherwise = match &clause.test {
                        Some(test) => {
                            self.choice(FlowStep::Test(test), clause.start(), body, Some(otherwise), jumps)?
                        }
                        None => body,
                    };
                }
                let body = self.block(&choice.body, next, jumps)?;
                return self.choice(FlowStep::Test(&choice.test), at, body, Some(otherwise), jumps);
            }
            Stmt::While(repeat) => {
                let is_endless = repeat.test.as_boolean_literal_expr().is_some_and(|test| test.value);
                let done = Some(self.block(&repeat.orelse, next, jumps)?).filter(|_| !is_endless);
                let head = self.choice(FlowStep::Test(&repeat.test), at, next, done, jumps)?;
                return self.close_loop(head, &repeat.body, next, jumps);
            }
            Stmt::For(repeat) => {
                let done = self.block(&repeat.orelse, next, jumps)?;
                let head = self.choice(FlowStep::Fetch(repeat), at, next, Some(done), jumps)?;
                (FlowStep::Iterate(repeat), self.close_loop(head, &repeat.body, next, jumps)?)
            }
            Stmt::Match(choice) => {
                let mut otherwise = next;
                for case in choice.cases.iter().rev() {
                    let body = self.block(&case.body, next, jumps)?;
                    let may_fail = case.guard.is_some() || !case.pattern.is_irrefutable();
                    otherwise =
                        self.choice(FlowStep::Case(case), case.start(), body, may_fail.then_some(otherwise), jumps)?;
                }
                (FlowStep::Subject(&choice.subject), otherwise)
            }
            Stmt::Try(attempt) => return self.attempt(attempt, next, jumps),
            Stmt::Assert(assert) => {
                return self.choice(FlowStep::Assert(assert), at, next, Some(jumps.on_raise), jumps);
            }
            Stmt::With(with) => (FlowStep::Enter(with), self.block(&with.body, next, jumps)?),
            Stmt::Global(_) | Stmt::Nonlocal(_) => return Ok(next),
            Stmt::Expr(bare) if bare.value.is_string_literal_expr() => return Ok(next),
            Stmt::Break(_) => (FlowStep::Simple(stmt), jumps.on_break),
            Stmt::Continue(_) => (FlowStep::Simple(stmt), jumps.on_continue),
            Stmt::Return(_) => (FlowStep::Simple(stmt), jumps.on_return),
            Stmt::Raise(_) => (FlowStep::Simple(stmt), jumps.on_raise),
            _ => (FlowStep::Simple(stmt), next),
        };
        self.add(step, at, &[(EdgeLabel::Next, to)], jumps)
    }

    /// Points the head's first edge at the body, which leads back to the head.
    fn close_loop(&mut self, head: usize, body: &'a [Stmt], next: usize, jumps: Jumps) -> Result<usize> {
        self.nodes[head].edges[0].1 = self.block(body, head, Jumps { on_break: next, on_continue: head, ..jumps })?;
        Ok(head)
    }

    fn attempt(&mut self, attempt: &'a ast::StmtTry, next: usize, outer: Jumps) -> Result<usize> {
        // Each way out gets a copy of the `finally` block, as in CPython's own compiler.
        let mut finally = |next| self.block(&attempt.finalbody, next, outer);
        let jumps = Jumps {
            on_break: finally(outer.on_break)?,
            on_continue: finally(outer.on_continue)?,
            on_return: finally(outer.on_return)?,
            on_raise: finally(outer.on_raise)?,
        };
        let next = finally(next)?;
        let mut on_raise = jumps.on_raise;
        for ast::ExceptHandler::ExceptHandler(handler) in attempt.handlers.iter().rev() {
            let body = self.block(&handler.body, next, jumps)?;
            let otherwise = handler.type_.as_ref().map(|_| on_raise);
            on_raise = self.choice(FlowStep::Handler(handler), handler.start(), body, otherwise, jumps)?;
        }
        let orelse = self.block(&attempt.orelse, next, jumps)?;
        self.block(&attempt.body, orelse, Jumps { on_raise, ..jumps })
    }
}
