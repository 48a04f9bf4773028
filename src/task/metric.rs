//! What a metric is called, how it is computed, and how to read it.

use serde::Serialize;

use crate::stats::Statistic;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Better {
    Higher,
    Lower,
    CloserTo(f64),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Metric {
    /// As in `score --json`.
    pub name: String,
    /// A few words for the head of a column.
    pub title: String,
    pub better: Better,
    /// Whether it is among the few that a summary shows.
    pub headline: bool,
    #[serde(skip)]
    pub statistic: Statistic,
    /// Which of a verdict's observations it is computed from.
    #[serde(skip)]
    pub observes: &'static str,
}

impl Metric {
    /// A metric for which higher is better, and that is no headline.
    pub fn new(
        name: impl Into<String>,
        title: impl Into<String>,
        statistic: Statistic,
        observes: &'static str,
    ) -> Self {
        Self { name: name.into(), title: title.into(), better: Better::Higher, headline: false, statistic, observes }
    }

    pub fn better(self, better: Better) -> Self {
        Self { better, ..self }
    }

    pub fn headline(self) -> Self {
        Self { headline: true, ..self }
    }
}
