//! Judges an answer to a published question by the rules of SWE-Flux's authors, so that scores compare with theirs.

use std::borrow::Cow;

use serde_json::Value;

use crate::syntax::value::Literal;

const TOLERANCE: f64 = 1e-6;
/// The keys whose lists may come in any order.
const MULTISETS: [&str; 15] = [
    "observed_def_use_pairs",
    "covered_def_use_pairs",
    "covered_du_pairs",
    "uncovered_du_pairs_list",
    "covered_lines",
    "covered_functions",
    "union_lines_sorted",
    "intersection_lines_sorted",
    "lines_covered_by_only_one_test",
    "exception_types",
    "unique_values",
    "subtype_value_set",
    "guess_value_set",
    "safe_tests",
    "crashing_tests",
];

/// `key` is the nearest key above the two values.
pub fn agree(truth: &Value, answer: &Value, key: &str) -> bool {
    if truth == answer {
        return true;
    }
    if let Some(text) = truth.as_str().filter(|text| text.contains("|||")) {
        return text.split("|||").any(|choice| agree(&choice.trim().into(), answer, key));
    }
    let number = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from));
    match (&*parsed(truth), &*parsed(answer)) {
        (Value::Array(truth), Value::Array(answer)) if truth.len() != answer.len() => false,
        (Value::Array(truth), Value::Array(answer)) if MULTISETS.contains(&key) => {
            let mut left: Vec<&Value> = answer.iter().collect();
            truth
                .iter()
                .all(|entry| left.iter().position(|other| agree(entry, other, key)).map(|at| left.remove(at)).is_some())
        }
        (Value::Array(truth), Value::Array(answer)) => truth.iter().zip(answer).all(|(a, b)| agree(a, b, key)),
        (Value::Object(truth), Value::Object(answer)) => {
            truth.iter().all(|(key, value)| answer.get(key).is_some_and(|other| agree(value, other, key)))
        }
        (Value::String(truth), Value::String(answer)) => {
            truth.trim() == answer.trim() || names_agree(truth, answer, key)
        }
        (truth, answer) => match number(truth).zip(number(answer)) {
            Some((a, b)) => (a - b).abs() <= TOLERANCE * a.abs().max(b.abs()).max(1.0),
            None => truth == answer,
        },
    }
}

/// A file, function or class may be named with more or less of what it lies in.
fn names_agree(truth: &str, answer: &str, key: &str) -> bool {
    let parts = |name: &str| -> Vec<String> {
        let name = name.trim().trim_end_matches(".py");
        name.split(['/', '\\', '.', ':']).filter(|part| !part.is_empty()).map(String::from).collect()
    };
    let (truth, answer) = (parts(truth), parts(answer));
    ["file", "func", "class"].iter().any(|word| key.to_lowercase().contains(word))
        && !truth.is_empty()
        && !answer.is_empty()
        && (truth.ends_with(&answer) || answer.ends_with(&truth))
}

/// What a string stands for, if it is JSON or a Python literal.
fn parsed(value: &Value) -> Cow<'_, Value> {
    let read = |text: &str| serde_json::from_str(text).ok().or_else(|| json(&Literal::parse(text)?));
    value.as_str().and_then(read).map_or(Cow::Borrowed(value), Cow::Owned)
}

fn json(literal: &Literal) -> Option<Value> {
    match literal {
        Literal::None => Some(Value::Null),
        Literal::Bool(truth) => Some((*truth).into()),
        Literal::Int(_) | Literal::Float(_) => serde_json::Number::from_f64(literal.number()?).map(Value::Number),
        Literal::Str(text) => Some(text.as_str().into()),
        Literal::List(items) | Literal::Tuple(items) => items.iter().map(json).collect(),
        Literal::Set(items) | Literal::FrozenSet(items) => items.iter().map(json).collect(),
        Literal::Dict(entries) => {
            let name = |key: &Literal| match key {
                Literal::Str(text) | Literal::Int(text) => Some(text.clone()),
                _ => Some(json(key)?.to_string()),
            };
            entries.iter().map(|(key, value)| Some((name(key)?, json(value)?))).collect()
        }
        Literal::Complex(..) | Literal::Bytes(_) | Literal::ByteArray(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_rule_accepts_what_it_should_and_no_more() {
        for (truth, right, wrong) in [
            (json!({"x": 0.3}), json!({"x": 0.3000001, "more": 1}), json!({"x": 0.30001})),
            (json!({"x": [1, null, "a"]}), json!({"x": "(1, None, 'a')"}), json!({"x": "[None, 1, 'a']"})),
            (json!({"x": "{'a': 1}"}), json!({"x": {"a": "1"}}), json!({"y": {"a": 1}})),
            (
                json!({"covered_lines": [1, 2, 2]}),
                json!({"covered_lines": [2, 1, 2]}),
                json!({"covered_lines": [1, 1, 2]}),
            ),
            (json!({"file": "a/bc/d.py"}), json!({"file": "bc/d.py"}), json!({"file": "c/d.py"})),
            (json!({"func": "C.run"}), json!({"func": "m.C.run"}), json!({"func": ""})),
            (json!({"name": "C.run"}), json!({"name": " C.run"}), json!({"name": "run"})),
            (json!({"x": "a ||| 2"}), json!({"x": 2}), json!({"x": "b"})),
        ] {
            assert!(agree(&truth, &right, "") && !agree(&truth, &wrong, ""), "{truth}");
        }
    }
}
