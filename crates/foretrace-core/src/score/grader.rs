//! Rewards responses as they come, and stores none of them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result};
use serde::Serialize;

use super::{ReadStatus, Reader, Reward, Rubric};
use crate::suite::{Answer, Item, Status, Suite};
use crate::task;

/// Training comes back to each item many times. The cache starts afresh when its items' JSON is this long.
const MAX_CACHED_BYTES: usize = 8 << 20;

#[derive(Debug, Serialize)]
pub struct Graded {
    #[serde(flatten)]
    pub reward: Reward,
    pub status: ReadStatus,
}

pub struct Grader<'a> {
    suite: &'a Suite,
    reader: Reader<'a>,
    /// By the task's name.
    rubrics: HashMap<&'static str, Rubric>,
    /// The cache, by id.
    items: HashMap<String, Box<Item>>,
    cached_bytes: usize,
}

impl<'a> Grader<'a> {
    pub fn new(suite: &'a Suite) -> Result<Self> {
        suite.require_items()?;
        Ok(Self { suite, reader: Reader::new(suite), rubrics: HashMap::new(), items: HashMap::new(), cached_bytes: 0 })
    }

    /// One for each response, in their order. None if the suite has no such item.
    pub fn grade(&mut self, id: &str, responses: impl Iterator<Item = String>) -> Result<Option<Vec<Graded>>> {
        if self.cached_bytes > MAX_CACHED_BYTES {
            self.items.clear();
            self.cached_bytes = 0;
        }
        let item = match self.items.entry(id.to_owned()) {
            Entry::Occupied(cached) => cached.into_mut(),
            Entry::Vacant(slot) => {
                let Some(json) = self.suite.find_item_json(id)? else { return Ok(None) };
                self.cached_bytes += json.len();
                slot.insert(
                    serde_json::from_str(&json).with_context(|| format!("the suite holds a damaged item, {id}"))?,
                )
            }
        };
        let task = task::named(&item.task)?;
        let rubric = self.rubrics.entry(task.name).or_insert_with(|| Rubric::of(task));
        let answers: Vec<Answer> = responses.map(|response| Answer::new(Status::Answered, response)).collect();
        let readings = self.reader.read(item, &Vec::from_iter(&answers))?;
        Ok(Some(
            readings.iter().map(|reading| Graded { reward: rubric.reward(reading), status: reading.status }).collect(),
        ))
    }
}
