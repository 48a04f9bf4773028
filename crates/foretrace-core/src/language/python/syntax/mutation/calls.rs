//! Mutations of a call: its function, the order of its arguments and its keywords.

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{self as ast, Expr};
use ruff_text_size::{Ranged, TextRange};

use super::expressions::is_primary;
use super::source::MutableSource;

/// Built-ins that are mistaken for each other, in both directions.
const FUNCTIONS: &[(&str, &str)] =
    &[("min", "max"), ("any", "all"), ("list", "set"), ("int", "float"), ("str", "repr"), ("sorted", "list")];

const METHODS: &[(&str, &str)] = &[
    ("min", "max"),
    ("any", "all"),
    ("floor", "ceil"),
    ("lstrip", "rstrip"),
    ("strip", "rstrip"),
    ("append", "extend"),
    ("appendleft", "append"),
    ("popleft", "pop"),
    ("startswith", "endswith"),
    ("lower", "upper"),
    ("islower", "isupper"),
    ("isalpha", "isalnum"),
    ("find", "rfind"),
    ("rindex", "index"),
    ("rsplit", "split"),
    ("partition", "rpartition"),
    ("ljust", "rjust"),
    ("removeprefix", "removesuffix"),
    ("keys", "values"),
    ("match", "search"),
    ("discard", "remove"),
    ("setdefault", "get"),
    ("union", "intersection"),
    ("issubset", "issuperset"),
    ("deepcopy", "copy"),
    ("bisect_left", "bisect_right"),
    ("dirname", "basename"),
];

/// Mistaken only for the name that they are paired with above: `os.path.rsplit` or `queue.setdefault` would be odd.
const ONE_WAY: &[&str] = &["list", "index", "split", "get", "copy", "pop", "remove"];

/// The order of their arguments is either no matter or never got wrong.
const UNSWAPPED: &[&str] = &["min", "max", "isinstance", "hasattr", "getattr", "setattr", "super", "cast"];

/// The last name of what is called.
pub(super) fn name(call: &ast::ExprCall) -> &str {
    last_name(&call.func)
}

fn last_name(expr: &Expr) -> &str {
    match expr {
        Expr::Name(name) => &name.id,
        Expr::Attribute(attribute) => &attribute.attr,
        _ => "",
    }
}

/// Whether the call logs, warns or makes an exception, so that its arguments are only a message.
pub(super) fn only_reports(call: &ast::ExprCall) -> bool {
    let name = name(call).trim_start_matches('_');
    let receiver = call.func.as_attribute_expr().map_or("", |attribute| last_name(&attribute.value));
    let is_logarithm = name == "log" && matches!(receiver, "" | "math" | "cmath" | "np" | "numpy");
    matches!(name, "debug" | "info" | "warning" | "error" | "exception" | "critical" | "fatal" | "fail" | "print")
        || (name == "log" && !is_logarithm)
        || name.starts_with("warn")
        || ["Error", "Exception", "Warning"].iter().any(|suffix| name.ends_with(suffix))
}

pub(super) fn mutate(source: &mut MutableSource, call: &ast::ExprCall) {
    sibling(source, call);
    let arguments = &call.arguments.args;
    if !UNSWAPPED.contains(&name(call)) {
        for (left, right) in arguments.iter().zip(arguments.iter().skip(1)) {
            if is_primary(left) && is_primary(right) && source.line_at(left.start()).is_some() {
                swap(source, left, right);
            }
        }
    }
    if let ("range", [stop] | [_, stop]) = (name(call), &**arguments)
        && is_primary(stop)
    {
        source.replace("off-by-one", TextRange::empty(stop.end()), " - 1");
    }
    for keyword in call.arguments.keywords.iter().filter(|keyword| keyword.arg.is_some()) {
        with_its_comma(source, keyword).into_iter().for_each(|range| source.replace("drop-keyword", range, ""));
    }
}

fn sibling(source: &mut MutableSource, call: &ast::ExprCall) {
    let (range, pairs) = match &*call.func {
        Expr::Name(name) => (name.range(), FUNCTIONS),
        // The methods of `self` are the project's own, and need not have a sibling.
        Expr::Attribute(attribute) if last_name(&attribute.value) != "self" => (attribute.attr.range(), METHODS),
        _ => return,
    };
    let name = name(call);
    let other = pairs.iter().find_map(|&(first, second)| match name {
        _ if name == first => Some(second),
        _ if name == second && !ONE_WAY.contains(&name) => Some(first),
        _ => None,
    });
    // `list` takes no `key`.
    if let Some(other) = other.filter(|&other| other != "list" || call.arguments.keywords.is_empty()) {
        source.replace("sibling-call", range, other);
    }
}

fn swap(source: &mut MutableSource, left: &Expr, right: &Expr) {
    let both = left.range().cover(right.range());
    let (first, second) = (source.text(left), source.text(right));
    let between = source.text(both).strip_prefix(first).and_then(|rest| rest.strip_suffix(second));
    if let Some(comma) = between.filter(|between| between.trim() == "," && first != "self") {
        source.replace("swap-arguments", both, &format!("{second}{comma}{first}"));
    }
}

/// A keyword argument with what separates it from its neighbour. One that has a line to itself gives a range over two
/// lines, which `replace` refuses: it would leave a blank line behind.
fn with_its_comma(source: &MutableSource, keyword: &ast::Keyword) -> Option<TextRange> {
    let (before, after) = (source.token_before(keyword.start())?, source.token_after(keyword.end())?);
    Some(match (before.kind(), after.kind()) {
        (TokenKind::Comma, _) => keyword.range().cover_offset(source.token_before(before.start())?.end()),
        (_, TokenKind::Comma) => TextRange::new(before.end(), source.token_after(after.end())?.start()),
        _ => TextRange::new(before.end(), after.start()),
    })
}
