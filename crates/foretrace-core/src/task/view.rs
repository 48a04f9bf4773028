//! How a task appears in the report. A task fills these shapes with plain text, and the page knows only the shapes.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::Baseline;
use crate::stats::Pair;
use crate::suite::{Item, Suite};

pub struct View {
    /// What the task asks, for a reader who does not know foretrace.
    pub about: &'static str,
    /// How each baseline answers.
    pub baselines: &'static [(Baseline, &'static str)],
    pub plots: &'static [Plot],
    pub confusions: &'static [Confusion],
    /// Sets an item's truth beside each of its answers.
    pub item: fn(&Suite, &Item, &[Judged]) -> Result<ItemView>,
}

/// Predicted against measured, on log scales.
pub struct Plot {
    pub title: &'static str,
    /// The observations that are its points. They hold base-10 logarithms.
    pub observes: &'static str,
    /// Writes a value with its unit.
    pub format: fn(f64) -> String,
    /// Values are raised to this, and an unreadable answer counts as this.
    pub floor: f64,
    /// The metrics that stand under each model's plot.
    pub metrics: &'static [&'static str],
}

/// How often each class is predicted for each true one.
pub struct Confusion {
    pub title: &'static str,
    /// The observations that are counted. They hold places in `classes`.
    pub observes: &'static str,
    pub classes: &'static [&'static str],
}

/// One answer as the judge saw it.
#[derive(Debug, Clone, Copy)]
pub struct Judged<'a> {
    pub prediction: Option<&'a Value>,
    pub observations: &'a [(&'static str, Pair)],
}

impl Judged<'_> {
    pub fn observation(&self, name: &str) -> Option<Pair> {
        self.observations.iter().find(|(observed, _)| *observed == name).map(|(_, pair)| *pair)
    }
}

#[derive(Debug, Serialize)]
pub struct ItemView {
    pub title: String,
    /// The class of the truth, in a word.
    pub tag: Cell,
    /// A few words more for the list of items.
    pub summary: String,
    /// Names and values.
    pub facts: Vec<(&'static str, String)>,
    pub change: Option<Change>,
    pub source: Option<Annotated>,
    pub warnings: Vec<String>,
    /// The heads of every sheet's cells.
    pub columns: Vec<&'static str>,
    /// The heads of every sheet's rankings.
    pub rankings: Vec<&'static str>,
    /// How to read the cells.
    pub legend: &'static str,
    pub truth: Sheet,
    /// One for each answer, in their order; `None` for one that could not be read.
    pub predictions: Vec<Option<Sheet>>,
}

/// An edit that sets the item's code apart from the project's.
#[derive(Debug, Serialize)]
pub struct Change {
    pub title: String,
    pub removed: String,
    pub added: String,
}

/// Lines of the source, with what the truth and each answer say of them.
#[derive(Debug, Serialize)]
pub struct Annotated {
    pub title: String,
    /// Each with its number.
    pub lines: Vec<(u32, String)>,
    pub truth: Notes,
    /// One for each answer, in their order.
    pub predictions: Vec<Notes>,
}

/// By the line's number.
pub type Notes = BTreeMap<u32, Cell>;

/// The truth, or one prediction of it.
#[derive(Debug, Serialize)]
pub struct Sheet {
    pub cells: Vec<Cell>,
    pub rankings: Vec<Ranking>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    Good,
    Bad,
}

#[derive(Debug, Serialize)]
pub struct Ranking {
    pub entries: Vec<RankedEntry>,
    /// How many entries after these are left out.
    pub more: usize,
}

#[derive(Debug, Serialize)]
pub struct RankedEntry {
    pub name: String,
    /// The code that the name stands for, if it is a line that the prompt shows.
    pub code: Option<String>,
    /// What was measured for this name.
    pub measured: Cell,
    /// Its part of all that was measured, in percent.
    pub percent: u8,
    /// The part that the sheet itself gives it, if the item asks for shares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stated_percent: Option<u8>,
}
