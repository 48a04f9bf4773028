//! Drops the questions that could be answered without following the run, and those whose answer is too long.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::super::kind::Kind;
use super::mining::Mined;
use crate::language::python::syntax::function::{Function, Role};
use crate::record::{SourceFile, function_of};
use foretrace_exec::sandbox::SCRATCH;

/// Of an answer's JSON.
const MOST_CHARACTERS: usize = 2500;
const MOST_ENTRIES: usize = 60;
/// What a model would guess of any value.
const DULL: [&str; 12] = ["None", "True", "False", "0", "1", "''", "b''", "[]", "()", "{}", "set()", "0.0"];

/// A smaller count is a matter of luck, and no estimate comes near it.
const LEAST_ESTIMATE: f64 = 20.0;

/// The number in an answer that is a count, a share or a length.
fn quantity(answer: &Value) -> Option<f64> {
    answer.as_f64().or_else(|| answer.as_str()?.parse().ok())
}

/// The `def` of a test, if its own file has it. A class may inherit its tests from another.
pub fn definition<'a>(file: &'a SourceFile, test: &str) -> Option<&'a Arc<Function>> {
    let name = function_of(test).split_once("::")?.1.replace("::", ".");
    let last = |name: &str| name.rsplit('.').next().map(String::from);
    let mut alike = file.functions().iter().rev().filter(|function| last(&function.name) == last(&name));
    alike.clone().find(|function| function.name == name).or_else(|| alike.next())
}

fn entries(answer: &Value) -> Vec<&Value> {
    match answer {
        Value::Null => Vec::new(),
        Value::Array(entries) => entries.iter().collect(),
        Value::Object(entries) => entries.values().collect(),
        one => vec![one],
    }
}

/// All that a variant's answer must be. It may be dull or empty: the point of it is that it is not the original's.
pub fn can_be_written(answer: &Value) -> bool {
    let text = answer.to_string();
    // Nothing in the code tells where the sandbox keeps its files.
    entries(answer).len() <= MOST_ENTRIES
        && text.len() <= MOST_CHARACTERS
        && !text.contains(SCRATCH.trim_start_matches('/'))
}

pub struct QuestionFilter {
    /// Each test's text, squeezed.
    texts: BTreeMap<String, String>,
}

/// Without what differs between two spellings of a literal.
fn squeezed(text: &str) -> String {
    let kept = text.chars().filter(|c| !c.is_whitespace()).map(|c| if c == '"' { '\'' } else { c });
    kept.collect::<String>().replace(",]", "]").replace(",)", ")").replace(",}", "}")
}

impl QuestionFilter {
    pub fn new<'a>(file: &SourceFile, tests: impl IntoIterator<Item = &'a String>) -> Self {
        let whole = file.analysed.as_ref().map_or("", |(text, _)| text);
        let text = |test: &String| {
            let (first, last) =
                definition(file, test).map_or((1, u32::MAX), |found| (found.first_line, found.last_line));
            let lines = whole.split('\n').take(last as usize).skip(first as usize - 1);
            // The mark keeps a number at the end of a line apart from what follows.
            (test.clone(), squeezed(&Vec::from_iter(lines).join("\n").replace(" in ", ";").replace('\n', "\u{1}")))
        };
        Self { texts: tests.into_iter().map(text).collect() }
    }

    /// Whether a literal or a name stands in one of the tests.
    fn shows(&self, tests: &[String], text: &str) -> bool {
        let text = squeezed(text);
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        tests.iter().filter_map(|test| self.texts.get(test)).any(|test| {
            let is_whole = |(at, _): (usize, &str)| {
                !(text.starts_with(is_word) && test[..at].ends_with(is_word)
                    || text.ends_with(is_word) && test[at + text.len()..].starts_with(is_word))
            };
            test.match_indices(&text).any(is_whole)
                || !text.starts_with(is_word) && squeezed(&test.replace('\u{1}', "")).contains(&text)
        })
    }

    pub fn admits(&self, Mined { asked, distance, is_estimate, work, .. }: &Mined, answer: &Value) -> bool {
        if *is_estimate {
            let quantity = quantity(answer).unwrap_or(0.0);
            // A share that is nearly whole has no room for an error.
            let is_share = asked.question.kind == Kind::BranchShare;
            let is_shown = self.shows(&asked.question.tests, &quantity.to_string());
            return if is_share { quantity > 0.0 && quantity <= 0.6 } else { quantity >= LEAST_ESTIMATE && !is_shown };
        }
        let entries = entries(answer);
        if entries.is_empty() || !can_be_written(answer) {
            return false;
        }
        let shows = |entry: &Value| entry.as_str().is_some_and(|text| self.shows(&asked.question.tests, text));
        let has_news = entries.iter().any(|entry| {
            !shows(entry) && !entry.as_str().is_some_and(|text| DULL.contains(&text) || text.ends_with("()"))
        });
        let distinct = BTreeSet::from_iter(entries.iter().map(|entry| entry.to_string())).len();
        let total =
            |entry: &&Value| entry.as_array().map_or(entry.as_u64(), |both| both.iter().map(Value::as_u64).sum());
        let sum: u64 = entries.iter().filter_map(total).sum();
        let has_choices = asked.target.function.statements.values().any(|statement| statement.role != Role::Plain);
        match asked.question.kind {
            Kind::Value | Kind::AfterIteration | Kind::Returns | Kind::Arguments => has_news,
            Kind::History | Kind::ValueSet | Kind::ValueRange => has_news && distinct > 1,
            Kind::Raises => answer["message"] != "" && !shows(&answer["message"]),
            // Behind other functions, it takes following the run to know that the exception passes through this one.
            Kind::RaisingTests => has_news || *distance > 1 || asked.question.tests.len() > entries.len(),
            Kind::ExceptionCounts => {
                sum > 1
                    || answer
                        .as_object()
                        .into_iter()
                        .flatten()
                        .any(|(name, _)| !self.shows(&asked.question.tests, name))
            }
            Kind::Caught | Kind::WhatIf => true,
            Kind::Path | Kind::DefUse | Kind::DefUseCounts => has_choices && entries.len() >= 3,
            Kind::LineCounts => has_choices && distinct > 1,
            Kind::CrossPath => {
                BTreeSet::from_iter(entries.iter().map(|step| step[0].as_str())).len() > 1 && entries.len() >= 4
            }
            Kind::CallOrder | Kind::Dispatch => entries.len() > 1,
            Kind::Iterations | Kind::CallDepth | Kind::CallCount | Kind::CallCounts => sum > 1,
            Kind::Monotonic => sum > 1 && answer["same"] != sum,
            // A claim that always or never holds is seen at a glance, however much work surrounds it.
            Kind::Invariant if work.rung() > 3 => entries.iter().all(|count| count.as_u64() > Some(0)),
            Kind::Branches | Kind::Invariant | Kind::TotalIterations => sum > 2,
            Kind::LinesRun => has_choices && sum > 2,
            Kind::TotalLines | Kind::TotalCalls => sum > 2,
            Kind::BranchShare => false,
            Kind::IterationRange => answer["total"].as_u64() > Some(1),
        }
    }
}
