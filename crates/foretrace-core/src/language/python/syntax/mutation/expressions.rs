//! Mutations of operators, conditions, constants and slices.

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{self as ast, BoolOp, CmpOp, Expr, Operator, UnaryOp};
use ruff_text_size::{Ranged, TextRange};

use super::source::MutableSource;

pub(super) fn mutate(source: &mut MutableSource, expr: &Expr, parent: Option<&Expr>) {
    match expr {
        Expr::Compare(compare) => {
            let lefts = std::iter::once(&*compare.left).chain(&compare.comparators);
            for ((left, right), &op) in lefts.zip(&compare.comparators).zip(&compare.ops) {
                let Some(range) = source.operator(left, right) else { continue };
                other_comparisons(op).iter().for_each(|other| source.replace("comparison", range, other));
            }
        }
        Expr::BoolOp(logic) => {
            let other = if logic.op == BoolOp::And { "or" } else { "and" };
            for (left, right) in logic.values.iter().zip(logic.values.iter().skip(1)) {
                source.operator(left, right).into_iter().for_each(|range| source.replace("and-or", range, other));
            }
        }
        Expr::BinOp(binary) if !is_sequence(expr) => arithmetic(source, binary),
        Expr::UnaryOp(unary) if unary.op == UnaryOp::Not => drop_not(source, unary, parent),
        Expr::If(choice) => negate(source, &choice.test),
        Expr::BooleanLiteral(flag) => source.replace("boolean", expr, if flag.value { "False" } else { "True" }),
        Expr::NumberLiteral(_) => number(source, expr, parent),
        Expr::Slice(slice) => slice_bounds(source, slice),
        _ => {}
    }
}

fn other_comparisons(op: CmpOp) -> &'static [&'static str] {
    match op {
        CmpOp::Eq => &["!="],
        CmpOp::NotEq => &["=="],
        CmpOp::Lt => &["<=", ">"],
        CmpOp::LtE => &["<", ">="],
        CmpOp::Gt => &[">=", "<"],
        CmpOp::GtE => &[">", "<="],
        CmpOp::Is => &["is not"],
        CmpOp::IsNot => &["is"],
        CmpOp::In => &["not in"],
        CmpOp::NotIn => &["in"],
    }
}

pub(super) fn other_operators(op: Operator) -> &'static [&'static str] {
    match op {
        Operator::Add => &["-"],
        Operator::Sub => &["+"],
        Operator::Mult => &["/"],
        Operator::Div => &["*", "//"],
        Operator::FloorDiv => &["/", "%"],
        Operator::Mod => &["//"],
        Operator::Pow | Operator::MatMult => &["*"],
        Operator::LShift => &[">>"],
        Operator::RShift => &["<<"],
        Operator::BitAnd | Operator::BitXor => &["|"],
        Operator::BitOr => &["&"],
    }
}

/// Whether the value is plainly text or a list, from which nobody would subtract.
pub(super) fn is_sequence(expr: &Expr) -> bool {
    fn within(expr: &Expr, depth: u8) -> bool {
        match expr {
            Expr::StringLiteral(_) | Expr::BytesLiteral(_) | Expr::FString(_) => true,
            Expr::List(_) | Expr::ListComp(_) | Expr::Tuple(_) => true,
            Expr::Subscript(item) => item.slice.is_slice_expr(),
            Expr::Call(call) => {
                matches!(super::calls::name(call), "str" | "repr" | "list" | "tuple" | "join" | "format")
            }
            Expr::BinOp(both) => depth > 0 && (within(&both.right, depth - 1) || within(&both.left, depth - 1)),
            _ => false,
        }
    }
    within(expr, 6)
}

fn arithmetic(source: &mut MutableSource, binary: &ast::ExprBinOp) {
    let Some(operator) = source.operator(&*binary.left, &*binary.right) else { return };
    other_operators(binary.op).iter().for_each(|other| source.replace("arithmetic", operator, other));
    // Without its `+ 1`, a sum in parentheses would leave them around a bare name.
    let in_parentheses = source.token_before(binary.start()).is_some_and(|open| {
        let is_call = source.token_before(open.start()).is_some_and(|callee| callee.kind() == TokenKind::Name);
        open.kind() == TokenKind::Lpar && !is_call
    });
    if matches!(binary.op, Operator::Add | Operator::Sub)
        && source.text(&*binary.right) == "1"
        && binary.start() == binary.left.start()
        && !in_parentheses
    {
        source.replace("off-by-one", TextRange::new(binary.left.end(), binary.end()), "");
    }
}

/// A name, an attribute, an item or a call: an operator can go beside it without parentheses.
pub(super) fn is_primary(expr: &Expr) -> bool {
    matches!(expr, Expr::Name(_) | Expr::Attribute(_) | Expr::Subscript(_) | Expr::Call(_))
}

/// Adds `not` to each plain part of a condition.
pub(super) fn negate(source: &mut MutableSource, test: &Expr) {
    match test {
        Expr::BoolOp(logic) => logic.values.iter().for_each(|value| negate(source, value)),
        _ if is_primary(test) => source.replace("add-not", TextRange::empty(test.start()), "not "),
        _ => {}
    }
}

fn drop_not(source: &mut MutableSource, unary: &ast::ExprUnaryOp, parent: Option<&Expr>) {
    let operand = &*unary.operand;
    if operand.end() == unary.end() {
        source.replace("drop-not", TextRange::new(unary.start(), operand.start()), "");
    } else if parent.is_none() && matches!(operand, Expr::BoolOp(_) | Expr::Compare(_)) {
        // The parentheses were there for the `not`.
        source.replace("drop-not", unary, source.text(operand));
    }
}

fn number(source: &mut MutableSource, expr: &Expr, parent: Option<&Expr>) {
    let digits = source.text(expr);
    let Some(value) = digits.parse::<u32>().ok().filter(|&value| value <= 1000) else { return };
    // Nobody writes `n + 0`, `n * 1`, `-0` or `items[0:]`.
    let least = match parent {
        Some(Expr::BinOp(binary)) if !matches!(binary.op, Operator::Add | Operator::Sub) => 2,
        Some(Expr::BinOp(_) | Expr::UnaryOp(_) | Expr::Slice(_)) => 1,
        _ => 0,
    };
    for other in [Some(value + 1), value.checked_sub(1)].into_iter().flatten().filter(|&other| other >= least) {
        source.replace("off-by-one", expr, &other.to_string());
    }
}

fn slice_bounds(source: &mut MutableSource, slice: &ast::ExprSlice) {
    let is_tight = !source.text(slice).contains(' ');
    for (bound, shift) in [(&slice.lower, " + 1"), (&slice.upper, " - 1")] {
        let Some(bound) = bound.as_deref().filter(|_| is_tight) else { continue };
        if is_primary(bound) {
            source.replace("slice-bound", TextRange::empty(bound.end()), shift);
        }
        let is_bare = source.token_before(bound.start()).is_some_and(|token| token.kind() != TokenKind::Lpar);
        if is_bare && slice.lower.is_some() && slice.upper.is_some() && source.text(bound) != "0" {
            source.replace("slice-bound", bound, "");
        }
    }
}
