//! A bounded symbolic walk: follows the branches that constants decide, and forks at the others.

use std::collections::{BTreeMap, HashMap, VecDeque};

use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::Function;
use super::graph::{EdgeLabel, FlowStep, Node};
use super::names::FlowNames;
use super::state::{FlowContext, State, Value};
use crate::language::python::syntax::constant::{self, Grammar, evaluate};
use crate::language::python::syntax::value::Literal;
use crate::text::shortened;

const MAX_PATHS: usize = 12;
const MAX_STEPS: usize = 400;
const MAX_CONDITIONS: usize = 24;
const SHOWN_CHARS: usize = 160;
const NOT_EXCEPTIONS: [&str; 5] =
    ["BaseException", "KeyboardInterrupt", "SystemExit", "GeneratorExit", "CancelledError"];
const CAVEAT: &str = "A name stands for its value at the start, and name@N for what it held after line N. Only `raise` \
                      and `assert` are taken to raise. A path's conditions may contradict each other.";

#[derive(Clone)]
struct Path<'a> {
    at: usize,
    state: State<'a>,
    lines: Vec<u32>,
    conditions: Vec<String>,
    /// How often each fork has gone one way more than the other.
    leanings: HashMap<usize, i32>,
    returned: Option<String>,
    /// The class of the last exception, as the source writes it.
    raised: String,
}

/// What a step leads to.
enum Way {
    Certain(EdgeLabel),
    /// With what each way assumes: yes first.
    Fork([String; 2]),
}

pub fn paths(function: &Function, known: &BTreeMap<String, Literal>) -> String {
    let (graph, context) = (&function.graph, FlowContext::new(function));
    let names: Vec<_> = graph.nodes.iter().map(|node| FlowNames::of(node.step)).collect();
    let mut state = State::new(&context);
    state.begin_step(graph.nodes[graph.entry].line, &FlowNames::default());
    known.iter().for_each(|(name, constant)| state.set(name, Some(Value::Known(constant.clone()))));
    let (lines, conditions, leanings, returned, raised) = Default::default();
    let at = graph.nodes[graph.entry].to(EdgeLabel::Next).unwrap_or_default();
    let mut waiting = VecDeque::from([Path { at, state, lines, conditions, leanings, returned, raised }]);
    let mut out = String::new();
    for number in 1..=MAX_PATHS {
        let Some(mut path) = waiting.pop_front() else { break };
        let ending = loop {
            let (node, names) = (&graph.nodes[path.at], &names[path.at]);
            match node.step {
                FlowStep::Return => break format!("returns {}", path.returned.as_deref().unwrap_or("None")),
                FlowStep::Escape => break format!("raises {}", path.raised),
                _ if path.lines.len() == MAX_STEPS || path.conditions.len() == MAX_CONDITIONS => {
                    break "goes on, and was not followed further".into();
                }
                _ => {}
            }
            match path.step(node, names) {
                Way::Certain(label) => path.follow(node, label),
                Way::Fork(assumed) => {
                    // The way that was taken less often comes first, so that loops end.
                    let is_yes = path.leanings.get(&path.at).is_none_or(|&leaning| leaning <= 0);
                    if waiting.len() < MAX_PATHS {
                        let mut other = path.clone();
                        other.assume(node, !is_yes, &assumed);
                        waiting.push_back(other);
                    }
                    path.assume(node, is_yes, &assumed);
                }
            }
        };
        let lines: Vec<_> = path.lines.iter().map(u32::to_string).collect();
        let conditions: String = path.conditions.iter().map(|condition| format!("  if {condition}\n")).collect();
        out +=
            &format!("Path {number}: lines {}\n{conditions}  {}\n", lines.join(" "), shortened(&ending, SHOWN_CHARS));
    }
    format!("{out}{}{CAVEAT}", if waiting.is_empty() { "" } else { "There are more paths: give more in `known`.\n" })
}

impl<'a> Path<'a> {
    fn follow(&mut self, node: &Node, label: EdgeLabel) {
        if matches!(node.step, FlowStep::Assert(_)) && label == EdgeLabel::No {
            self.raised = "AssertionError".into();
        }
        if matches!(node.step, FlowStep::Handler(_)) && label == EdgeLabel::Yes {
            self.returned = None;
        }
        self.at = node.to(label).unwrap_or_default();
    }

    fn assume(&mut self, node: &Node, is_yes: bool, assumed: &[String; 2]) {
        *self.leanings.entry(self.at).or_default() += if is_yes { 1 } else { -1 };
        self.conditions.push(format!("[{}] {}", node.line, shortened(&assumed[usize::from(!is_yes)], SHOWN_CHARS)));
        self.follow(node, if is_yes { EdgeLabel::Yes } else { EdgeLabel::No });
    }

    fn step(&mut self, node: &Node<'a>, names: &FlowNames<'a>) -> Way {
        self.state.begin_step(node.line, names);
        if !matches!(node.step, FlowStep::Iterate(_)) {
            self.lines.push(node.line);
        }
        let (mut way, mut assigned) = (Way::Certain(EdgeLabel::Next), (&[][..], None));
        match node.step {
            FlowStep::Simple(stmt) => assigned = self.statement(stmt),
            FlowStep::Test(test) => way = self.test(test),
            FlowStep::Assert(assert) => way = self.test(&assert.test),
            FlowStep::Iterate(repeat) => {
                match self.state.fold(&repeat.iter).filter(|whole| whole.length().is_some()) {
                    Some(whole) => self.state.loops.insert(repeat.start(), (whole, 0)),
                    None => self.state.loops.remove(&repeat.start()),
                };
            }
            FlowStep::Fetch(repeat) => match self.state.loops.get_mut(&repeat.start()) {
                Some((whole, index)) => {
                    let Some(item) = whole.item(*index) else { return Way::Certain(EdgeLabel::No) };
                    *index += 1;
                    way = Way::Certain(EdgeLabel::Yes);
                    assigned = (std::slice::from_ref(&*repeat.target), Some(Value::Known(item)));
                }
                None => way = Way::Fork(["the loop has another item".into(), "the loop has no more items".into()]),
            },
            FlowStep::Case(_) => way = Way::Fork(["the case matches".into(), "the case does not match".into()]),
            FlowStep::Handler(handler) => way = self.handle(handler),
            FlowStep::Entry(_) | FlowStep::Return | FlowStep::Escape | FlowStep::Enter(_) | FlowStep::Subject(_) => {}
        }
        self.state.check_reads(names);
        names.changed().for_each(|name| self.state.set(name, None));
        let (targets, value) = assigned;
        // With several names for one list, one of them may be out of our sight.
        let is_spread = !matches!(targets, [] | [Expr::Name(_)]);
        let is_list = matches!(&value, Some(Value::Known(constant)) if constant.is_mutable());
        targets.iter().for_each(|target| self.state.assign(target, value.clone()));
        if is_spread && is_list {
            self.state.forget_lists();
        }
        if matches!(way, Way::Fork(_)) && node.to(EdgeLabel::No).is_none() { Way::Certain(EdgeLabel::Yes) } else { way }
    }

    /// Gives the statement's targets, and the value that they get.
    fn statement(&mut self, stmt: &'a Stmt) -> (&'a [Expr], Option<Value>) {
        let state = &mut self.state;
        match stmt {
            Stmt::Assign(assign) => return (&assign.targets, state.value(&assign.value)),
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                return (std::slice::from_ref(target), state.value(value));
            }
            Stmt::AugAssign(ast::StmtAugAssign { target, op, value, .. }) if target.is_name_expr() => {
                let (old, more) = (evaluate(target, Grammar::Code(state)), state.value(value));
                let new = match (old, &more) {
                    (Some(old), _) if old.is_mutable() => None,
                    (Some(old), Some(Value::Known(more))) => {
                        constant::augmented(old, *op, more.clone()).map(Value::Known)
                    }
                    _ => None,
                };
                if new.is_none() && matches!(&more, Some(Value::Known(more)) if more.is_mutable()) {
                    state.forget_lists();
                }
                return (std::slice::from_ref(target), new);
            }
            Stmt::Return(back) => {
                let shown = |value| state.fold(value).map_or_else(|| state.show(value), |it| it.to_string());
                self.returned = back.value.as_deref().map(shown);
            }
            Stmt::Raise(ast::StmtRaise { exc: Some(exception), .. }) => {
                self.raised = state.show(exception.as_call_expr().map_or(exception, |call| &call.func));
            }
            Stmt::Expr(bare) => drop(state.show(&bare.value)),
            _ => {}
        }
        (&[], None)
    }

    fn test(&mut self, test: &Expr) -> Way {
        match self.state.truth(test) {
            Some(truth) => Way::Certain(if truth { EdgeLabel::Yes } else { EdgeLabel::No }),
            None => {
                let shown = self.state.show(test);
                Way::Fork([shown.clone(), format!("not ({shown})")])
            }
        }
    }

    fn handle(&mut self, handler: &ast::ExceptHandlerExceptHandler) -> Way {
        let Some(classes) = handler.type_.as_deref() else { return Way::Certain(EdgeLabel::Yes) };
        let shown = self.state.show(classes);
        let is_ordinary = !NOT_EXCEPTIONS.iter().any(|name| self.raised.ends_with(name));
        let catches =
            |class: &str| class == self.raised || class == "BaseException" || (class == "Exception" && is_ordinary);
        if shown.split(['(', ')', ',', ' ']).any(catches) {
            return Way::Certain(EdgeLabel::Yes);
        }
        Way::Fork(["is", "is not"].map(|verb| format!("{} {verb} caught by {shown}", self.raised)))
    }
}
