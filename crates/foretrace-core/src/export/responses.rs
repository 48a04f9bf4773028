//! Gives items their right responses, and proves each with the judge.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::ExportedItem;
use crate::score::Grader;
use crate::suite::{Item, Suite};
use crate::task;
use crate::task::lesson::{Lesson, Teacher, cannot_teach};

/// A mean of parts that are all 1 may miss it by this much.
const ROUNDING: f64 = 1e-9;
/// A teacher gets many items at once, so that their runs can share processes: about this much of their JSON.
const BATCH_BYTES: usize = 3 << 20;

/// The response and whether it is explained, or else why the item is left out.
pub type Response = Result<(String, bool), &'static str>;

struct RightResponses<'a> {
    suite: &'a Suite,
    grader: Grader<'a>,
    teachers: HashMap<&'static str, Teacher<'a>>,
}

pub fn with_responses<'a>(
    suite: &'a Suite,
    mut items: impl Iterator<Item = Result<ExportedItem>> + 'a,
) -> Result<impl Iterator<Item = Result<(ExportedItem, Response)>> + 'a> {
    let mut responses = RightResponses { suite, grader: Grader::new(suite)?, teachers: HashMap::new() };
    let batches = std::iter::from_fn(move || {
        match next_batch(&mut items).and_then(|batch| Ok((responses.for_batch(&batch)?, batch))) {
            Ok((_, batch)) if batch.is_empty() => None,
            Ok((responses, batch)) => Some(batch.into_iter().zip(responses).map(Ok).collect()),
            Err(error) => Some(vec![Err(error)]),
        }
    });
    Ok(batches.flatten())
}

fn next_batch(items: &mut impl Iterator<Item = Result<ExportedItem>>) -> Result<Vec<ExportedItem>> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while bytes < BATCH_BYTES
        && let Some(chosen) = items.next().transpose()?
    {
        bytes += serde_json::to_vec(&chosen.item)?.len();
        batch.push(chosen);
    }
    Ok(batch)
}

impl RightResponses<'_> {
    fn for_batch(&mut self, batch: &[ExportedItem]) -> Result<Vec<Response>> {
        let mut responses = Vec::new();
        for items in Vec::from_iter(batch.iter().map(|chosen| &chosen.item)).chunk_by(|a, b| a.task == b.task) {
            let task = task::named(&items[0].task)?;
            let lessons = self.teachers.entry(task.name).or_insert_with(|| (task.teacher)(self.suite))(items)?;
            for (item, lesson) in items.iter().zip(lessons) {
                responses.push(self.proved(item, lesson).with_context(|| cannot_teach(item))?);
            }
        }
        Ok(responses)
    }

    /// A value in an explanation might hide the answer from the judge.
    fn proved(&mut self, item: &Item, Lesson { answer, explained, withheld }: Lesson) -> Result<Response> {
        if let Some(why) = withheld {
            return Ok(Err(why));
        }
        for (response, is_explained) in explained.map(|text| (text, true)).into_iter().chain([(answer, false)]) {
            let graded = self.grader.grade(&item.id, std::iter::once(response.clone()))?;
            if graded.iter().flatten().any(|graded| graded.reward.reward >= 1.0 - ROUNDING) {
                return Ok(Ok((response, is_explained)));
            }
        }
        Ok(Err("are left out, since they have no reference answer that earns the full reward"))
    }
}
