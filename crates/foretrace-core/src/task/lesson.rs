//! A right response to an item, as a model is to learn it.

use anyhow::{Context, Result};

use crate::suite::Item;

/// Gives the lesson of each item. It may cache what the suite's items share.
pub type Teacher<'a> = Box<dyn FnMut(&[&Item]) -> Result<Vec<Lesson>> + 'a>;

/// A teacher that gains nothing from having several items at once.
pub fn one_by_one<'a>(mut teach: impl FnMut(&Item) -> Result<Lesson> + 'a) -> Teacher<'a> {
    Box::new(move |items| items.iter().map(|item| teach(item).with_context(|| cannot_teach(item))).collect())
}

pub fn cannot_teach(item: &Item) -> String {
    format!("cannot write the right response to the item {}", item.id)
}

pub struct Lesson {
    /// The reference answer, in the form that the prompt asks for.
    pub answer: String,
    /// The same with the steps that were recorded, if any were.
    pub explained: Option<String>,
    /// Set if a model should not learn it: why such items are left out of an export.
    pub withheld: Option<&'static str>,
}

impl Lesson {
    /// The explanation comes first. It is empty if nothing was recorded.
    pub fn new(explanation: &str, answer: String) -> Self {
        Self {
            explained: (!explanation.is_empty()).then(|| format!("{explanation}\n\n{answer}")),
            answer,
            withheld: None,
        }
    }
}

pub fn numbered(steps: &[String]) -> String {
    Vec::from_iter(steps.iter().enumerate().map(|(index, step)| format!("{}. {step}", index + 1))).join("\n")
}
