//! What is known of a function's variables at one point of a walk.
//!
//! Lists may have aliases and may change, so all of them are forgotten once one reaches code that is not folded.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::visitor::source_order::{self, SourceOrderVisitor};
use ruff_python_ast::{BoolOp, Expr, Stmt, UnaryOp};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::Function;
use super::names::FlowNames;
use crate::language::python::syntax::constant::{Grammar, KnownValues, evaluate};
use crate::language::python::syntax::value::Literal;

/// A longer expression is not looked into.
const MAX_EXPRESSION_BYTES: usize = 1000;
/// A longer formula is replaced by its variable's name and line.
const MAX_FORMULA_BYTES: usize = 60;

/// What holds on every path.
pub struct FlowContext<'a> {
    text: &'a str,
    own: FlowNames<'a>,
    /// The names that hide a built-in function.
    rebound: BTreeSet<&'a str>,
}

impl<'a> FlowContext<'a> {
    pub fn new(&Function { text, module, def, around, .. }: &Function<'a>) -> Self {
        let functions = around.iter().copied().filter_map(Stmt::as_function_def_stmt).chain([def]);
        let mut rebound: BTreeSet<_> = FlowNames::in_block(module).changed().collect();
        for def in functions {
            rebound.extend(FlowNames::in_block(&def.body).changed());
            rebound.extend(def.parameters.iter().map(|parameter| parameter.name().as_str()));
        }
        Self { text, own: FlowNames::in_block(&def.body), rebound }
    }
}

#[derive(Clone)]
pub enum Value {
    Known(Literal),
    /// In terms of the values at the start, and of `name@line` for what was assigned there.
    Formula(String),
}

#[derive(Clone)]
pub struct State<'a> {
    context: &'a FlowContext<'a>,
    /// A name that is missing stands for its value at the start.
    values: BTreeMap<&'a str, Value>,
    /// What each loop runs over, if that is known, and its next index. By where the loop starts.
    pub loops: BTreeMap<TextSize, (Literal, i64)>,
    /// Where the current step has read values and done nothing else with them.
    harmless: Vec<TextRange>,
    line: u32,
}

impl KnownValues for State<'_> {
    fn constant(&self, name: &str) -> Option<Literal> {
        match self.values.get(name)? {
            Value::Known(constant) => Some(constant.clone()),
            Value::Formula(_) => None,
        }
    }

    fn is_builtin(&self, name: &str) -> bool {
        !self.context.rebound.contains(name) && !self.context.rebound.contains("*")
    }
}

impl<'a> State<'a> {
    pub fn new(context: &'a FlowContext<'a>) -> Self {
        Self { context, values: BTreeMap::new(), loops: BTreeMap::new(), harmless: Vec::new(), line: 0 }
    }

    pub fn begin_step(&mut self, line: u32, names: &FlowNames<'a>) {
        self.line = line;
        self.harmless.clear();
        // `:=` may change a name before the same step reads it.
        if names.slipped.iter().any(|name| self.holds_list(name)) {
            self.forget_lists();
        }
        names.slipped.iter().for_each(|name| self.set(name, None));
    }

    /// Forgets the lists if the step may have changed one. It comes before the step's own assignments.
    pub fn check_reads(&mut self, names: &FlowNames<'a>) {
        let is_harmless = |at: &TextRange| self.harmless.iter().any(|range| range.contains_range(*at));
        if names.read.iter().any(|(name, at)| self.holds_list(name) && !is_harmless(at)) {
            self.forget_lists();
        }
    }

    fn holds_list(&self, name: &str) -> bool {
        matches!(self.values.get(name), Some(Value::Known(constant)) if constant.is_mutable())
    }

    pub fn forget_lists(&mut self) {
        self.loops.retain(|_, (whole, _)| !whole.is_mutable());
        for name in self.values.keys().copied().filter(|name| self.holds_list(name)).collect::<Vec<_>>() {
            self.set(name, None);
        }
    }

    /// `None` is a value of which nothing is known.
    pub fn set(&mut self, name: &'a str, value: Option<Value>) {
        let FlowNames { shared, captured, .. } = &self.context.own;
        let value = value.unwrap_or_else(|| Value::Formula(format!("{name}@{}", self.line)));
        self.values.insert(name, value);
        if self.holds_list(name) && (captured.contains(name) || shared.contains(name)) {
            self.forget_lists();
        }
        // Any call may change such a name.
        if shared.contains(name) {
            self.values.remove(name);
        }
    }

    pub fn assign(&mut self, target: &'a Expr, value: Option<Value>) {
        let parts = match target {
            Expr::Name(name) => return self.set(&name.id, value),
            Expr::Tuple(tuple) => &tuple.elts[..],
            Expr::List(list) => &list.elts[..],
            _ => &[],
        };
        let whole = if let Some(Value::Known(whole)) = value { Some(whole) } else { None };
        match whole.as_ref().and_then(Literal::items).filter(|items| items.len() == parts.len() && !parts.is_empty()) {
            Some(items) => parts.iter().zip(items).for_each(|(part, item)| self.assign(part, Some(Value::Known(item)))),
            None if whole.is_some_and(|whole| whole.is_mutable()) => self.forget_lists(),
            None => {}
        }
    }

    pub fn fold(&mut self, expr: &Expr) -> Option<Literal> {
        let constant =
            (expr.range().len().to_usize() <= MAX_EXPRESSION_BYTES).then(|| evaluate(expr, Grammar::Code(self)))??;
        self.harmless.push(expr.range());
        Some(constant)
    }

    /// Whether a test holds, which may be known although its value is not.
    pub fn truth(&mut self, test: &Expr) -> Option<bool> {
        match test {
            _ if test.range().len().to_usize() > MAX_EXPRESSION_BYTES => None,
            Expr::UnaryOp(not) if not.op == UnaryOp::Not => self.truth(&not.operand).map(|truth| !truth),
            // Once a part is unknown, it may have changed a list that a later part reads.
            Expr::BoolOp(chain) if !any_over_expr(test, &|part: &Expr| self.is_list(part)) => {
                let decisive = chain.op == BoolOp::Or;
                let truths: Vec<_> = chain.values.iter().map(|value| self.truth(value)).collect();
                let is_decided = truths.contains(&Some(decisive));
                (is_decided || !truths.contains(&None)).then_some(is_decided == decisive)
            }
            _ => self.fold(test).map(|constant| constant.is_true()),
        }
    }

    fn is_list(&self, expr: &Expr) -> bool {
        expr.as_name_expr().is_some_and(|name| self.holds_list(&name.id))
    }

    /// What a variable keeps of an expression: its constant, or a short formula if it is plain arithmetic.
    pub fn value(&mut self, expr: &Expr) -> Option<Value> {
        if let Some(constant) = self.fold(expr) {
            return Some(Value::Known(constant));
        }
        let formula = self.show(expr);
        let is_plain = |it: &Expr| matches!(it, Expr::Name(_) | Expr::BinOp(_) | Expr::UnaryOp(_) | Expr::Compare(_));
        let is_plain = !any_over_expr(expr, &|part: &Expr| !is_plain(part) && !part.is_literal_expr());
        (is_plain && formula.len() <= MAX_FORMULA_BYTES)
            .then(|| Value::Formula(if expr.is_name_expr() { formula } else { format!("({formula})") }))
    }

    pub fn show_name(&self, name: &str) -> String {
        match self.values.get(name) {
            Some(Value::Known(constant)) => operand(constant),
            Some(Value::Formula(formula)) => formula.clone(),
            None => name.to_owned(),
        }
    }

    /// The expression's text, with what is known put in.
    pub fn show(&mut self, expr: &Expr) -> String {
        let text = self.context.text;
        let mut shown = Shown { state: self, out: String::new(), at: expr.start().to_usize() };
        if expr.range().len().to_usize() <= MAX_EXPRESSION_BYTES {
            shown.visit_expr(expr);
        }
        let whole = shown.out + text.get(shown.at..expr.end().to_usize()).unwrap_or_default();
        whole.lines().map(str::trim).collect::<Vec<_>>().join(" ")
    }
}

fn operand(constant: &Literal) -> String {
    let text = constant.to_string();
    if text.starts_with('-') { format!("({text})") } else { text }
}

struct Shown<'s, 'a> {
    state: &'s mut State<'a>,
    out: String,
    /// How far the source has been copied.
    at: usize,
}

impl<'e> SourceOrderVisitor<'e> for Shown<'_, '_> {
    fn visit_expr(&mut self, expr: &'e Expr) {
        let replacement = match (expr, evaluate(expr, Grammar::Code(self.state))) {
            _ if expr.is_literal_expr() => return,
            (_, Some(constant)) => {
                self.state.harmless.extend((!constant.is_mutable()).then_some(expr.range()));
                operand(&constant)
            }
            (Expr::Name(name), _) if name.ctx.is_load() => self.state.show_name(&name.id),
            // These have names of their own.
            (Expr::Lambda(_) | Expr::ListComp(_) | Expr::SetComp(_) | Expr::DictComp(_) | Expr::Generator(_), _) => {
                return;
            }
            _ => return source_order::walk_expr(self, expr),
        };
        self.out += self.state.context.text.get(self.at..expr.start().to_usize()).unwrap_or_default();
        self.out += &replacement;
        self.at = expr.end().to_usize();
    }
}
