//! The forms of an answer: its keys, its schema, and a prediction written in it.

use serde::Serialize;
use serde_json::{Value, json};

use super::prediction::Prediction;
use super::shapes::is_workload;
use crate::suite::Item;
use crate::task::prompting::answer_schema;

const TEST_KEYS: [&str; 9] = [
    "outcome",
    "exception_type",
    "failure_line",
    "wall_ms",
    "peak_bytes",
    "hot_methods_time",
    "hot_methods_alloc",
    "hot_lines_time",
    "hot_lines_alloc",
];
const WORKLOAD_KEYS: [&str; 8] = [
    "wall_ms",
    "wall_ms_interval",
    "peak_bytes",
    "peak_bytes_interval",
    "hot_methods_time",
    "hot_methods_alloc",
    "hot_lines_time",
    "hot_lines_alloc",
];

pub fn keys(is_workload: bool) -> &'static [&'static str] {
    if is_workload { &WORKLOAD_KEYS } else { &TEST_KEYS }
}

pub fn schema(item: &Item) -> Value {
    let or_null = |kind| json!({"anyOf": [{"type": kind}, {"type": "null"}]});
    let list = |entry: Value| json!({"type": "array", "items": entry});
    let of_key = |key: &str| match key {
        "outcome" => json!({"type": "string", "enum": ["passed", "failed", "error"]}),
        "exception_type" => or_null("string"),
        "failure_line" => or_null("integer"),
        "wall_ms" | "peak_bytes" => json!({"type": "number"}),
        "wall_ms_interval" | "peak_bytes_interval" => list(json!({"type": "number"})),
        "hot_methods_time" if is_workload(item) => list(json!({
            "type": "object",
            "properties": {"name": {"type": "string"}, "share": {"type": "number"}},
            "required": ["name", "share"],
            "additionalProperties": false,
        })),
        _ => list(json!({"type": "string"})),
    };
    answer_schema(keys(is_workload(item)).iter().map(|key| (*key, of_key(key))))
}

/// A prediction with the keys that its prompt asks for, in their order.
#[derive(Serialize)]
#[serde(untagged)]
pub enum WrittenAnswer<'a> {
    Test(Box<Prediction>),
    Workload {
        wall_ms: Option<f64>,
        wall_ms_interval: Option<[f64; 2]>,
        peak_bytes: Option<f64>,
        peak_bytes_interval: Option<[f64; 2]>,
        hot_methods_time: Vec<MethodShare<'a>>,
        hot_methods_alloc: &'a [String],
        hot_lines_time: &'a [String],
        hot_lines_alloc: &'a [String],
    },
}

#[derive(Serialize)]
pub struct MethodShare<'a> {
    name: &'a str,
    share: f64,
}

impl Prediction {
    pub fn answer_to(&self, item: &Item) -> WrittenAnswer<'_> {
        if !is_workload(item) {
            let (wall_ms_interval, peak_bytes_interval, method_shares) = Default::default();
            return WrittenAnswer::Test(
                Self { wall_ms_interval, peak_bytes_interval, method_shares, ..self.clone() }.into(),
            );
        }
        WrittenAnswer::Workload {
            wall_ms: self.wall_ms,
            wall_ms_interval: self.wall_ms_interval,
            peak_bytes: self.peak_bytes,
            peak_bytes_interval: self.peak_bytes_interval,
            hot_methods_time: self.shares().map(|(name, share)| MethodShare { name, share }).collect(),
            hot_methods_alloc: &self.hot_methods_alloc,
            hot_lines_time: &self.hot_lines_time,
            hot_lines_alloc: &self.hot_lines_alloc,
        }
    }
}
