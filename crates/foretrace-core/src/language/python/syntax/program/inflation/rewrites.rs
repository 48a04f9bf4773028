//! The rewrites of one statement. Each gives `None`, and writes nothing, where it could change what the program does.

use std::collections::BTreeSet;

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use ruff_python_ast::{Expr, Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange};

use super::writing::{InflationContext, RewriteScope, Rewriter};
use crate::language::python::syntax::constant::fold;
use crate::language::python::syntax::program::Nodes;
use crate::text::pattern;

type Rewrite<'a> = fn(&mut Rewriter<'a>, &Stmt, InflationContext) -> Option<()>;

/// Calls that have no effect, with `N` for a number.
const DEAD_CALLS: [(&str, &str); 5] = [
    ("math", "math.gcd(N, 360)"),
    ("operator", "operator.mul(N, 3)"),
    ("itertools", "itertools.repeat(N, 2)"),
    ("collections", "collections.Counter('N')"),
    ("json", "json.dumps({'id': N})"),
];

impl<'a> Rewriter<'a> {
    pub fn rewrite(&mut self, stmt: &Stmt, context: InflationContext) {
        let mut all: [(&str, Rewrite<'a>); 8] = [
            ("always-true condition", Self::condition),
            ("one-pass loop", Self::one_pass),
            ("try wrapper", Self::try_wrapper),
            ("dead call", Self::dead_call),
            ("wrapped value", Self::wrapped),
            ("extracted function", Self::extracted),
            ("thread", Self::thread),
            ("recursive loop", Self::recursion),
        ];
        all.shuffle(self.rng);
        match all.into_iter().find(|(_, rewrite)| rewrite(self, stmt, context).is_some()) {
            Some((name, _)) => _ = self.used.insert(name),
            None => self.plain(stmt, context),
        }
    }

    fn number(&mut self) -> u32 {
        self.rng.random_range(11..990)
    }

    fn condition(&mut self, stmt: &Stmt, context: InflationContext) -> Option<()> {
        let (name, value, other) = (self.namer.fresh("level"), self.number(), self.rng.random_range(3..10));
        let tests = [
            format!("{name} % {other} == {}", value % other),
            format!("{name} > {other}"),
            format!("{name} | {other}"),
        ];
        let test = tests.choose(self.rng)?;
        self.line(context, format!("{name} = {value}"));
        self.line(context, format!("if {test}:"));
        self.plain(stmt, context.deeper());
        Some(())
    }

    fn one_pass(&mut self, stmt: &Stmt, context: InflationContext) -> Option<()> {
        if Nodes::of(std::slice::from_ref(stmt))
            .statements
            .iter()
            .any(|inner| inner.is_break_stmt() || inner.is_continue_stmt())
        {
            return None;
        }
        let (name, value) = (self.namer.fresh("budget"), self.number());
        self.line(context, format!("{name} = {value}"));
        self.line(context, format!("while {name} > {}:", value / 2));
        self.line(context.deeper(), format!("{name} //= 2"));
        self.plain(stmt, context.deeper());
        Some(())
    }

    fn try_wrapper(&mut self, stmt: &Stmt, context: InflationContext) -> Option<()> {
        let error = ["OverflowError", "LookupError", "OSError", "ArithmeticError"].choose(self.rng)?;
        self.line(context, "try:");
        self.plain(stmt, context.deeper());
        self.line(context, format!("except {error}:"));
        self.line(context.deeper(), "raise");
        Some(())
    }

    /// Whether a name is free for a module or a built-in: the program never writes it, and imports no `*`.
    fn is_free(&self, name: &str) -> bool {
        !self.namer.taken.contains(name)
            && !pattern!(r"import\s*\*").is_match(&self.text.replace("typing import *", ""))
    }

    fn dead_call(&mut self, stmt: &Stmt, context: InflationContext) -> Option<()> {
        let (module, call) = *DEAD_CALLS.choose(self.rng)?;
        self.is_free(module).then(|| self.imports.insert(module))?;
        let call = call.replace('N', &self.number().to_string());
        self.line(context, call);
        self.plain(stmt, context);
        Some(())
    }

    /// The value of an assignment or a `return`, and the text that comes before it.
    fn valued<'s>(&self, stmt: &'s Stmt) -> Option<(&'s Expr, String)> {
        match stmt {
            Stmt::Return(result) => Some((result.value.as_deref()?, "return".into())),
            Stmt::Assign(assign) if assign.targets.len() == 1 => {
                Some((&assign.value, format!("{} =", self.operand(&assign.targets[0], false))))
            }
            _ => None,
        }
    }

    /// The text of an expression, in brackets if it needs them to stand alone, or else as an argument.
    fn operand(&self, expr: &Expr, is_argument: bool) -> String {
        let text = &self.text[expr.range()];
        let is_bare_tuple = expr.as_tuple_expr().is_some_and(|tuple| !tuple.parenthesized);
        let is_loose = matches!(expr, Expr::Named(_) | Expr::Yield(_) | Expr::YieldFrom(_));
        if is_loose || text.contains('\n') || (is_argument && is_bare_tuple) {
            format!("({text})")
        } else {
            text.into()
        }
    }

    fn wrapped(&mut self, stmt: &Stmt, context: InflationContext) -> Option<()> {
        let (value, head) = self.valued(stmt)?;
        let (name, value) = (self.namer.fresh("holder"), self.operand(value, true));
        let forms = [
            (format!("[{value}]"), "0"),
            (format!("{{'value': {value}}}"), "'value'"),
            (format!("(None, {value})"), "-1"),
        ];
        let (holder, key) = forms.choose(self.rng)?;
        self.line(context, format!("{name} = {holder}"));
        self.line(context, format!("{head} {name}[{key}]"));
        Some(())
    }

    fn extracted(&mut self, stmt: &Stmt, context: InflationContext) -> Option<()> {
        let (value, head) = self.valued(stmt)?;
        let (left, operator, right) = match value {
            Expr::BinOp(both) => (&*both.left, both.op.as_str(), &*both.right),
            Expr::Compare(both) if both.ops.len() == 1 => (&*both.left, both.ops[0].as_str(), &both.comparators[0]),
            _ => return None,
        };
        let name = self.namer.fresh("combine");
        self.helpers.push(format!("def {name}(first, second):\n    return first {operator} second"));
        self.line(context, format!("{head} {name}({}, {})", self.operand(left, true), self.operand(right, true)));
        Some(())
    }

    /// Only for a constant, since an exception would not leave the thread.
    fn thread(&mut self, stmt: &Stmt, context: InflationContext) -> Option<()> {
        let (value, head) = self
            .valued(stmt)
            .filter(|(value, _)| fold(value).is_some() && Nodes::of_expression(value).names().next().is_none())?;
        (self.intensity.is_bold && !context.is_in_loop && self.is_free("threading"))
            .then(|| self.imports.insert("threading"))?;
        let (results, worker, value) =
            (self.namer.fresh("results"), self.namer.fresh("worker"), self.operand(value, true));
        self.line(context, format!("{results} = []"));
        self.line(context, format!("{worker} = threading.Thread(target=lambda: {results}.append({value}))"));
        self.line(context, format!("{worker}.start()"));
        self.line(context, format!("{worker}.join()"));
        self.line(context, format!("{head} {results}.pop()"));
        Some(())
    }

    fn recursion(&mut self, stmt: &Stmt, context: InflationContext) -> Option<()> {
        let each = stmt.as_for_stmt().filter(|each| !each.is_async && each.orelse.is_empty())?;
        let nodes = Nodes::of(std::slice::from_ref(stmt));
        let is_movable = |inner: &&Stmt| {
            matches!(
                inner,
                Stmt::Assign(_)
                    | Stmt::AugAssign(_)
                    | Stmt::Expr(_)
                    | Stmt::If(_)
                    | Stmt::Pass(_)
                    | Stmt::For(_)
                    | Stmt::While(_)
            )
        };
        let is_bound =
            pattern!(r"\b(yield|await|async|super|locals|vars|eval|exec)\b|:=").is_match(&self.text[stmt.range()]);
        let is_allowed = self.intensity.is_bold
            && context.scope == RewriteScope::Function
            && self.is_free("iter")
            && self.is_free("next");
        (is_allowed && !is_bound && nodes.statements.iter().all(is_movable)).then_some(())?;
        let comprehensions = nodes.expressions.iter().filter(|expr| {
            matches!(expr, Expr::ListComp(_) | Expr::SetComp(_) | Expr::DictComp(_) | Expr::Generator(_))
        });
        let own_scopes: Vec<TextRange> = comprehensions.map(|expr| expr.range()).collect();
        let stored = nodes
            .names()
            .filter(|name| name.ctx.is_store() && !own_scopes.iter().any(|scope| scope.contains(name.start())));
        let assigned = Vec::from_iter(BTreeSet::from_iter(stored.map(|name| name.id.as_str())));
        let (step, rest) = (self.namer.fresh("step"), self.namer.fresh("rest"));
        let inner = InflationContext { depth: context.depth + 1, scope: RewriteScope::Closure, is_in_loop: true };
        // An annotation makes a variable the outer function's without giving it a value.
        assigned.iter().for_each(|name| self.line(context, format!("{name}: object")));
        self.line(context, format!("def {step}({rest}):"));
        if !assigned.is_empty() {
            self.line(inner, format!("nonlocal {}", assigned.join(", ")));
        }
        self.line(inner, "try:");
        self.line(inner.deeper(), format!("{} = next({rest})", self.operand(&each.target, false)));
        self.line(inner, "except StopIteration:");
        self.line(inner.deeper(), "return");
        self.block(&each.body, inner);
        self.line(inner, format!("{step}({rest})"));
        self.line(context, format!("{step}(iter({}))", self.operand(&each.iter, true)));
        Some(())
    }

    /// Perhaps writes a decorator that only passes calls on.
    pub fn decorate(&mut self, def: &StmtFunctionDef, context: InflationContext) {
        if self.intensity.is_bold
            && !def.is_async
            && !def.name.starts_with("__")
            && self.rng.random_bool(self.intensity.share / 2.0)
        {
            let name = self.namer.fresh("guarded");
            self.helpers.push(format!(
                "def {name}(function):\n    def wrapper(*args, **kwargs):\n        return function(*args, **kwargs)\n    return wrapper"
            ));
            self.line(context, format!("@{name}"));
            self.used.insert("decorator");
        }
    }
}
