//! Gives tests other inputs: changes their literals, and takes out the assertions that would then fail.

use std::collections::BTreeSet;

use anyhow::Result;
use rand::Rng;
use rand::seq::IndexedRandom;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::function::dotted;
use super::tree::{self, LineIndex};
use super::value::Literal;

const IGNORING: &str = "__import__(\"contextlib\").suppress(Exception)";
/// Calls whose strings name code, and are no input.
const NAMING: [&str; 9] =
    ["patch", "object", "getattr", "setattr", "hasattr", "delattr", "importorskip", "import_module", "subTest"];
/// A larger constant of the code would make a test that counts up to it take too long.
const LARGEST_CONSTANT: f64 = 1000.0;

/// How often a literal becomes `None`, the edge of every type.
const NONE_SHARE: f64 = 0.06;

/// How to change the tests of one file.
pub struct Variation<'a> {
    /// The `def` line of each test.
    pub tests: &'a BTreeSet<u32>,
    /// What the code under test compares with.
    pub constants: &'a [Literal],
    /// The chance of each literal to change. One of each test always does.
    pub share: f64,
}

/// The file with other inputs, and the `def` lines, as they were, of the tests that have any.
pub fn vary(text: &str, variation: &Variation, rng: &mut (impl Rng + Send)) -> Result<(String, BTreeSet<u32>)> {
    tree::with_tree(text, |tree| {
        let (mut edits, mut varied) = (Vec::new(), BTreeSet::new());
        for (line, def) in definitions(text, tree, variation.tests) {
            let mut test = Test::without_assertions(text, def);
            if !test.inputs.is_empty() {
                test.change(variation, rng);
                edits.append(&mut test.edits);
                varied.insert(line);
            }
        }
        (apply(text, edits), varied)
    })
}

/// The functions whose `def` is on one of these lines.
pub(super) fn definitions<'a>(
    text: &str,
    tree: &'a tree::SyntaxTree,
    wanted: &BTreeSet<u32>,
) -> Vec<(u32, &'a ast::StmtFunctionDef)> {
    let mut finder = Finder { lines: LineIndex::new(text), wanted, found: Vec::new() };
    finder.visit_body(tree.suite());
    finder.found
}

/// Of a container and what it holds, the container's change stands.
pub(super) fn apply(text: &str, mut edits: Vec<(TextRange, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start(), !range.is_empty(), std::cmp::Reverse(range.end())));
    let (mut changed, mut at) = (String::new(), 0);
    for (range, replacement) in edits {
        if let Some(between) = text.get(at..range.start().to_usize()) {
            changed.extend([between, &replacement]);
            at = range.end().to_usize();
        }
    }
    changed + &text[at..]
}

struct Finder<'a, 'w> {
    lines: LineIndex,
    wanted: &'w BTreeSet<u32>,
    found: Vec<(u32, &'a ast::StmtFunctionDef)>,
}

impl<'a> Visitor<'a> for Finder<'a, '_> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt.as_function_def_stmt().map(|def| (self.lines.number(def.name.start()), def)) {
            Some((line, def)) if self.wanted.contains(&line) => self.found.push((line, def)),
            _ => visitor::walk_stmt(self, stmt),
        }
    }
}

pub(super) struct Test<'a> {
    text: &'a str,
    pub edits: Vec<(TextRange, String)>,
    /// Each with its value, which for a container is left `None`.
    inputs: Vec<(&'a Expr, Literal)>,
}

/// The last part of the name of what is called.
pub(super) fn called(call: &ast::ExprCall) -> &str {
    match &*call.func {
        Expr::Name(name) => &name.id,
        Expr::Attribute(attribute) => &attribute.attr,
        _ => "",
    }
}

pub(super) fn expects_trouble(call: &ast::ExprCall) -> bool {
    let name = called(call);
    matches!(name, "raises" | "warns") || name.starts_with("assertRaises") || name.starts_with("assertWarns")
}

pub(super) fn items(expr: &Expr) -> Option<&[Expr]> {
    match expr {
        Expr::List(ast::ExprList { elts, .. }) | Expr::Tuple(ast::ExprTuple { elts, .. }) => Some(elts),
        _ => None,
    }
}

impl<'a> Test<'a> {
    /// Finds a test's inputs, and the edits that take its assertions out.
    pub fn without_assertions(text: &'a str, def: &'a ast::StmtFunctionDef) -> Self {
        let mut test = Self { text, edits: Vec::new(), inputs: Vec::new() };
        def.decorator_list.iter().for_each(|decorator| test.parameters(&decorator.expression));
        let docstring = matches!(def.body.first(), Some(Stmt::Expr(first)) if first.value.is_string_literal_expr());
        test.visit_body(def.body.get(usize::from(docstring)..).unwrap_or(&[]));
        test
    }

    fn source(&self, node: impl Ranged) -> &'a str {
        self.text.get(node.range().to_std_range()).unwrap_or("")
    }

    /// The cases of `parametrize` keep their number, and each its number of values.
    fn parameters(&mut self, decorator: &'a Expr) {
        let Some(call) = decorator.as_call_expr().filter(|call| called(call) == "parametrize") else { return };
        let [names, cases, ..] = &call.arguments.args[..] else { return };
        let has_rows = !matches!(Literal::of(names), Some(Literal::Str(name)) if !name.contains(','));
        for case in items(cases).unwrap_or(&[]) {
            match (items(case), case.as_call_expr()) {
                (Some(values), _) if has_rows => values.iter().for_each(|value| self.visit_expr(value)),
                (_, Some(call)) if called(call) == "param" => {
                    call.arguments.args.iter().for_each(|v| self.visit_expr(v))
                }
                _ => self.visit_expr(case),
            }
        }
    }

    /// Leaves only these expressions of a statement, with the texts before, between and after them.
    fn keep(&mut self, stmt: &Stmt, kept: &[&'a Expr], around: impl Fn(usize) -> String) {
        let starts = [stmt.start()].into_iter().chain(kept.iter().map(|expr| expr.end()));
        let ends = kept.iter().map(|expr| expr.start()).chain([stmt.end()]);
        self.edits
            .extend(starts.zip(ends).enumerate().map(|(index, (from, to))| (TextRange::new(from, to), around(index))));
        kept.iter().for_each(|expr| self.visit_expr(expr));
    }

    /// Turns an assertion into the evaluation of what it looked at. What it expected goes.
    fn evaluate(&mut self, stmt: &Stmt, operands: impl IntoIterator<Item = &'a Expr>) {
        let kept: Vec<&Expr> = operands.into_iter().filter(|operand| Literal::of(operand).is_none()).collect();
        let [opening, closing] = match kept[..] {
            [] => ["pass", ""],
            [only] if !self.source(only).contains('\n') && !only.is_named_expr() && !only.is_starred_expr() => {
                ["_ = ", ""]
            }
            _ => ["_ = [", "]"],
        };
        let count = kept.len();
        self.keep(stmt, &kept, |index| {
            if index == 0 {
                opening
            } else if index == count {
                closing
            } else {
                ", "
            }
            .into()
        });
    }

    fn starts_its_line(&self, at: TextSize) -> bool {
        self.text[..at.to_usize()].rsplit('\n').next().is_some_and(|before| before.trim().is_empty())
    }

    fn assertion(&mut self, stmt: &Stmt, call: &'a ast::ExprCall) {
        let arguments = &call.arguments;
        if !expects_trouble(call) {
            return self.evaluate(stmt, &arguments.args);
        }
        let skipped = if called(call).contains("Regex") { 2 } else { 1 };
        let kept: Vec<&Expr> = arguments.args.iter().skip(skipped).collect();
        if kept.is_empty() || !arguments.keywords.is_empty() || !self.starts_its_line(stmt.start()) {
            return self.visit_arguments(arguments);
        }
        let (count, is_name) = (kept.len(), dotted(kept[0]).is_some());
        self.keep(stmt, &kept, |index| {
            let (open, close) = if is_name { ("", "") } else { ("(", ")") };
            match index {
                0 => format!("with {IGNORING}: {open}"),
                1 => format!("{close}({}", if count == 1 { ")" } else { "" }),
                _ => if index == count { ")" } else { ", " }.into(),
            }
        });
    }

    fn change(&mut self, variation: &Variation, rng: &mut impl Rng) {
        let surely = rng.random_range(0..self.inputs.len());
        let near: Vec<&Literal> =
            variation.constants.iter().chain(self.inputs.iter().map(|(_, value)| value)).collect();
        for (index, (expr, value)) in self.inputs.iter().enumerate() {
            let entries = self.entries(expr);
            // A container changes less often, since that undoes the changes to what it holds.
            let share = if entries.is_some() { variation.share / 2.0 } else { variation.share };
            if index == surely || rng.random_bool(share) {
                let text = match entries {
                    _ if rng.random_bool(NONE_SHARE) => "None".into(),
                    Some(entries) => resized(entries, expr, rng),
                    None => changed(value, &near, rng),
                };
                self.edits.push((expr.range(), text));
            }
        }
    }

    /// The texts of a container's entries, if the expression is one that holds data.
    fn entries(&self, expr: &Expr) -> Option<Vec<String>> {
        let listed = match expr {
            Expr::Dict(dict) => {
                let entry = |item: &ast::DictItem| {
                    Some(format!("{}: {}", self.source(item.key.as_ref()?), self.source(&item.value)))
                };
                return dict.items.iter().map(entry).collect();
            }
            Expr::Set(set) => &set.elts[..],
            _ => items(expr)?,
        };
        // Names alone are more often targets or classes than data.
        let is_data = listed.is_empty() || listed.iter().any(|item| item.is_call_expr() || Literal::of(item).is_some());
        is_data.then(|| listed.iter().map(|item| self.source(item).to_owned()).collect())
    }
}

impl<'a> Visitor<'a> for Test<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::Assert(assertion) => match &*assertion.test {
                Expr::Compare(both) if both.ops.len() == 1 => {
                    self.evaluate(stmt, [&*both.left].into_iter().chain(&both.comparators))
                }
                test => self.evaluate(stmt, [test]),
            },
            Stmt::Expr(bare) => match bare.value.as_call_expr() {
                Some(call) if called(call).starts_with("assert") || expects_trouble(call) => self.assertion(stmt, call),
                _ => self.visit_expr(&bare.value),
            },
            _ => visitor::walk_stmt(self, stmt),
        }
    }

    fn visit_with_item(&mut self, item: &'a ast::WithItem) {
        match item.context_expr.as_call_expr() {
            Some(call) if expects_trouble(call) => self.edits.push((call.range(), IGNORING.into())),
            _ => self.visit_expr(&item.context_expr),
        }
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_pattern(&mut self, _: &'a ast::Pattern) {}

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::FString(_) | Expr::TString(_) => {}
            Expr::Subscript(subscript) => self.visit_expr(&subscript.value),
            Expr::Call(call) if NAMING.contains(&called(call)) => {}
            // `1 .real` and `2 ** 3` would need brackets around a negative number, and a power could be huge.
            Expr::Attribute(attribute) if attribute.value.is_number_literal_expr() => {}
            Expr::BinOp(power) if power.op.is_pow() => {}
            _ => match Literal::of(expr) {
                Some(
                    value @ (Literal::Bool(_)
                    | Literal::Int(_)
                    | Literal::Float(_)
                    | Literal::Str(_)
                    | Literal::Bytes(_)),
                ) => {
                    self.inputs.push((expr, value));
                }
                _ => {
                    self.inputs.extend(self.entries(expr).map(|_| (expr, Literal::None)));
                    visitor::walk_expr(self, expr);
                }
            },
        }
    }
}

/// The same things with one or a run of them left out, repeated or turned round; or with none.
fn rearranged<T: Clone>(mut things: Vec<T>, rng: &mut impl Rng) -> Vec<T> {
    if things.is_empty() {
        return things;
    }
    let first = rng.random_range(0..things.len());
    let run = first..(first + rng.random_range(1..=8usize)).min(things.len());
    match rng.random_range(0..8) {
        0 => things.clear(),
        1 => things.truncate(first),
        2 | 3 => _ = things.drain(run),
        4 => things.reverse(),
        5 => things.extend_from_within(..),
        _ => _ = things.splice(first..first, things[run].to_vec()),
    }
    things
}

fn resized(mut entries: Vec<String>, container: &Expr, rng: &mut impl Rng) -> String {
    if entries.is_empty() || rng.random_bool(0.25) {
        for _ in 0..rng.random_range(1..=3) {
            let number = rng.random_range(0..10);
            let value = entries.first().and_then(|entry| entry.split_once(": ")).map_or("1", |(_, value)| value);
            entries.push(match entries.choose(rng) {
                _ if container.is_dict_expr() => format!("{number}: {value}"),
                Some(entry) if entry.parse::<i64>().is_err() => entry.clone(),
                _ => number.to_string(),
            });
        }
    } else {
        entries = rearranged(entries, rng);
    }
    let inside = entries.join(", ");
    match (container, entries.len()) {
        (Expr::List(_), _) => format!("[{inside}]"),
        (Expr::Tuple(_), 1) => format!("({inside},)"),
        (Expr::Tuple(_), _) => format!("({inside})"),
        (Expr::Set(_), 0) => "set()".into(),
        _ => format!("{{{inside}}}"),
    }
}

/// Another literal of the same type: near this one, at one of those that are `near`, or at an edge.
fn changed(value: &Literal, near: &[&Literal], rng: &mut impl Rng) -> String {
    match value {
        Literal::Bool(truth) => if *truth { "False" } else { "True" }.into(),
        Literal::Str(text) => {
            let others: Vec<&str> = near
                .iter()
                .filter_map(|near| if let Literal::Str(text) = near { Some(&**text) } else { None })
                .collect();
            let other = others.choose(rng).copied().filter(|other| other != text).unwrap_or("a b");
            let mut characters: Vec<char> = text.chars().collect();
            let at = rng.random_range(0..=characters.len());
            let text: String = match rng.random_range(0..8) {
                0 => other.into(),
                1 => format!("{other}{text}"),
                2 => format!("{text}{other}"),
                _ if text.is_empty() => other.into(),
                3 => {
                    characters.splice(at..at, other.chars());
                    characters.into_iter().collect()
                }
                _ => rearranged(characters, rng).into_iter().collect(),
            };
            // Every escape of JSON's that this writes means the same in Python.
            serde_json::Value::from(text).to_string()
        }
        Literal::Bytes(bytes) => {
            let bytes = if bytes.is_empty() { b"ab".to_vec() } else { rearranged(bytes.clone(), rng) };
            format!("b\"{}\"", bytes.escape_ascii())
        }
        _ => {
            let own = value.number().filter(|own| own.abs() < 1e15).unwrap_or(0.0);
            let others: Vec<f64> =
                near.iter().filter_map(|near| near.number()).filter(|n| n.abs() <= LARGEST_CONSTANT).collect();
            let other = others.choose(rng).copied().unwrap_or(2.0);
            let step = f64::from(rng.random_range(1..=5u8));
            let choices = [
                own + 1.0,
                own - 1.0,
                own + step,
                own - step,
                own * 2.0,
                own / 2.0,
                other - 1.0,
                other,
                other + 1.0,
                0.0,
                1.0,
                -1.0,
            ];
            let is_int = matches!(value, Literal::Int(_));
            let choices = choices.map(|number| if is_int { number.trunc() + 0.0 } else { number });
            let number =
                Vec::from_iter(choices.into_iter().filter(|number| *number != own)).choose(rng).copied().unwrap_or(0.0);
            if is_int { format!("{number}") } else { format!("{number:?}") }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest::seeded;

    const TEXT: &str = "@mark.parametrize('a, b', [(1, [2]), param(3, [], id='x')])
def test_one(a, b):
    'Docstring.'
    assert f(a, 'text', b'\\0', -2.5) == [7, 8], 'message'
    assert (g(True)
        .size)
    self.assertEqual(h((1, 2)), other(), msg='no')
    self.assertRaises(KeyError, lambda: i(4))
    self.assertRaisesRegex(KeyError, 'why', j, 5, x)
    with raises(KeyError, match='why'), patch('m.n'):
        assert 1 == 1
def test_none():
    assert f(x) == 9
def test_other():
    assert f(1) == 9
";

    fn varied(seed: u64, share: f64) -> (String, BTreeSet<u32>) {
        let variation = Variation { tests: &[2, 12].into(), constants: &[Literal::Int("77".into())], share };
        vary(TEXT, &variation, &mut seeded(seed, &[])).unwrap()
    }

    #[test]
    fn assertions_go_and_only_inputs_change() {
        let texts: Vec<String> = (0..60).map(|seed| varied(seed, (seed % 3) as f64 / 2.0).0).collect();
        for text in &texts {
            assert!(tree::with_tree(text, |tree| tree.errors().is_empty()).unwrap(), "{text}");
            let (test, rest) = text.split_once("def test_none").unwrap();
            assert!(TEXT.ends_with(rest));
            for gone in ["assert", "[7, 8]", "KeyError", "message", "why"] {
                assert!(!test.contains(gone), "{text}");
            }
            for kept in
                ["'a, b'", "id='x'", "'Docstring.'", "patch('m.n')", "other()]", ": j(", ", x)\n", "        pass\n"]
            {
                assert!(test.contains(kept), "{kept} in {text}");
            }
        }
        assert!(texts.iter().any(|text| text.contains("i(78)") || text.contains("j(76") || text.contains("(77")));
        assert!(BTreeSet::from_iter(&texts).len() > 50);
        assert_eq!(varied(1, 0.5), (texts[1].clone(), [2].into()));
    }
}
