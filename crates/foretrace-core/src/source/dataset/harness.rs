//! Reads what SWE-bench's harness reports: which instances a model's patches resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::fields::{self, ID};
use super::table::{self, RowFields};
use crate::error::usage;

const SHAPES: &str = "Name the harness's summary of a run, the report.json of each instance, or a leaderboard \
                      entry's results.json. Nothing was imported.";
/// The lists of a run's summary that hold attempts without success. `incomplete_ids` were never attempted.
const SUMMARY_FAILURES: [&str; 3] = ["unresolved_ids", "empty_patch_ids", "error_ids"];
const LEADERBOARD_FAILURES: [&str; 3] = ["generated", "no_generation", "no_logs"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct HarnessReport {
    /// By instance id: whether it was resolved.
    pub verdicts: BTreeMap<String, bool>,
    /// The unresolved instances on which the harness failed, which a patch or the machine may have caused.
    pub errors: BTreeSet<String>,
    /// Whether a file leaves failures out, so that every instance which is not named counts as one.
    pub omits_failures: bool,
}

impl HarnessReport {
    /// Joins the reports of one run.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut report = Self::default();
        for path in paths {
            let read = table::text(path).and_then(|text| report.add_text(&text));
            read.map_err(|why| usage(format!("cannot read {} as a harness report: {why}", path.display()), SHAPES))?;
        }
        Ok(report)
    }

    /// The text may hold many values, as `cat` makes of many reports.
    fn add_text(&mut self, text: &str) -> Result<(), String> {
        if text.trim().is_empty() {
            return Err("it is empty".into());
        }
        for value in serde_json::Deserializer::from_str(text).into_iter() {
            match value.map_err(|error| format!("it is not JSON: {error}"))? {
                Value::Array(values) => values.iter().try_for_each(|value| self.add_value(value))?,
                value => self.add_value(&value)?,
            }
        }
        Ok(())
    }

    fn add_value(&mut self, value: &Value) -> Result<(), String> {
        let report = value.as_object().ok_or_else(|| format!("it holds {}, not an object", fields::kind(value)))?;
        let has_list = |name| report.get(name).is_some_and(Value::is_array);
        if has_list("resolved_ids") {
            self.errors.extend(fields::list(report, "error_ids")?);
            self.omits_failures |= !has_list("unresolved_ids");
            self.add_lists(report, "resolved_ids", &SUMMARY_FAILURES)
        } else if has_list("resolved") {
            self.omits_failures |= !has_list("generated");
            self.add_lists(report, "resolved", &LEADERBOARD_FAILURES)
        } else if let Some(id) = fields::optional(report, ID)? {
            self.add(id, verdict(id, value)?)
        } else {
            report.iter().try_for_each(|(id, entry)| self.add(id, verdict(id, entry)?))
        }
    }

    fn add_lists(&mut self, report: &RowFields, successes: &str, failures: &[&str]) -> Result<(), String> {
        let resolved = BTreeSet::from_iter(fields::list(report, successes)?);
        for name in failures {
            let ids = fields::list(report, name)?;
            ids.iter().filter(|id| !resolved.contains(*id)).try_for_each(|id| self.add(id, false))?;
        }
        resolved.iter().try_for_each(|id| self.add(id, true))
    }

    fn add(&mut self, id: &str, resolved: bool) -> Result<(), String> {
        match self.verdicts.insert(id.into(), resolved) {
            Some(earlier) if earlier != resolved => {
                Err(format!("{id:.80} is both resolved and unresolved, as in the reports of two runs"))
            }
            _ => Ok(()),
        }
    }
}

fn verdict(id: &str, entry: &Value) -> Result<bool, String> {
    entry["resolved"].as_bool().ok_or_else(|| format!("`{id:.80}` has no `resolved` that is true or false"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: impl ToString) -> Result<HarnessReport, String> {
        let mut report = HarnessReport::default();
        report.add_text(&text.to_string()).map(|()| report)
    }

    fn verdicts(report: &HarnessReport) -> Value {
        json!([report.verdicts, report.omits_failures])
    }

    #[test]
    fn a_summary_counts_every_attempt_but_not_what_was_never_tried() {
        let report = read(json!({
            "resolved_instances": 1, "resolved_ids": ["a"], "unresolved_ids": ["b"], "empty_patch_ids": ["c"],
            "error_ids": ["d"], "incomplete_ids": ["e"], "submitted_ids": ["a", "b", "c", "d", "f"], "schema_version": 2,
        }));
        let report = report.unwrap();
        assert_eq!(verdicts(&report), json!([{"a": true, "b": false, "c": false, "d": false}, false]));
        assert_eq!(json!(report.errors), json!(["d"]));
    }

    #[test]
    fn a_leaderboards_results_omit_failures_unless_they_list_every_attempt() {
        let results = json!({"no_generation": ["b"], "no_logs": [], "resolved": ["a"]});
        assert_eq!(verdicts(&read(results).unwrap()), json!([{"a": true, "b": false}, true]));
        let results = json!({"generated": ["a", "b"], "resolved": ["a"]});
        assert_eq!(verdicts(&read(results).unwrap()), json!([{"a": true, "b": false}, false]));
    }

    #[test]
    fn reports_of_instances_may_be_joined_in_any_way() {
        let (a, b) = (json!({"a": {"patch_exists": true, "resolved": true}}), json!({"b": {"resolved": false}}));
        let rows = json!([{"instance_id": "a", "resolved": true}, {"instance_id": "b", "resolved": false}]);
        let details = json!({"a": a["a"], "b": b["b"]});
        for text in [format!("{a:#}{b:#}"), format!("[{a}, {b}, {a}]"), rows.to_string(), details.to_string()] {
            assert_eq!(verdicts(&read(text).unwrap()), json!([{"a": true, "b": false}, false]));
        }
    }

    #[test]
    fn what_is_no_report_or_contradicts_itself_is_refused() {
        for (text, words) in [
            (" ", "is empty"),
            (r#"{"resolved_ids": ["a""#, "not JSON"),
            (r#"{"resolved_ids": [1]}"#, "holds a number"),
            (r#"{"a": {"resolved": "no"}}"#, "`a` has no `resolved`"),
            (r#"{"instance_id": "a", "model_patch": ""}"#, "`a` has no `resolved`"),
            (r#"{"resolved": ["a"]} {"a": {"resolved": false}}"#, "a is both"),
            (&"[".repeat(100_000), "recursion limit"),
        ] {
            assert!(read(text).unwrap_err().contains(words), "{words}");
        }
    }
}
