//! Puts an answer's status together with its task's verdict on the text.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use crate::stats::Pair;
use crate::suite::{Answer, Item, Status, Suite};
use crate::task::view::Judged;
use crate::task::{self, Judge, Unreadable};

/// An answer's status once its text has been read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReadStatus {
    Answered,
    Unparsed,
    Truncated,
    Refused,
    ContextOverflow,
    ProviderError,
}

/// One answer as the scores see it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct AnswerReading {
    pub status: ReadStatus,
    /// What was predicted, in the form of the truth; `None` unless the status is `Answered`.
    pub prediction: Option<Value>,
    #[serde(skip)]
    pub(super) observations: Vec<(&'static str, Pair)>,
}

impl AnswerReading {
    pub fn judged(&self) -> Judged<'_> {
        Judged { prediction: self.prediction.as_ref(), observations: &self.observations }
    }
}

/// Reads answers. Keep one for many items: it caches what they share.
pub struct Reader<'a> {
    suite: &'a Suite,
    judges: HashMap<&'static str, Judge<'a>>,
}

impl<'a> Reader<'a> {
    pub fn new(suite: &'a Suite) -> Self {
        Self { suite, judges: HashMap::new() }
    }

    /// A reading for each of these answers to the item, in their order.
    pub fn read(&mut self, item: &Item, answers: &[&Answer]) -> Result<Vec<AnswerReading>> {
        let task = task::named(&item.task)?;
        let judge = self.judges.entry(task.name).or_insert_with(|| (task.judge)(self.suite));
        let responses: Vec<Option<&str>> =
            answers.iter().map(|answer| (answer.status == Status::Answered).then_some(&*answer.response)).collect();
        let verdicts = judge(item, &responses).with_context(|| format!("cannot judge the item {}", item.id))?;
        let readings = answers.iter().zip(verdicts).map(|(answer, verdict)| {
            let status = match (answer.status, &verdict.prediction) {
                (Status::Answered, Ok(_)) => ReadStatus::Answered,
                (Status::Answered, Err(Unreadable::Unparsed)) => ReadStatus::Unparsed,
                (Status::Answered, Err(Unreadable::Truncated)) | (Status::Truncated, _) => ReadStatus::Truncated,
                (Status::Refused, _) => ReadStatus::Refused,
                (Status::ContextOverflow, _) => ReadStatus::ContextOverflow,
                (Status::ProviderError, _) => ReadStatus::ProviderError,
            };
            AnswerReading { status, prediction: verdict.prediction.ok(), observations: verdict.observations }
        });
        Ok(readings.collect())
    }
}
