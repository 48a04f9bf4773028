//! Reads the stored answers to many items, on every processor where that is safe.

use std::sync::mpsc::sync_channel;

use anyhow::{Context, Result};

use super::reading::{AnswerReading, Reader};
use crate::suite::{Answer, Item, ItemKey, Suite};
use crate::task::Task;

/// Each thread has a cache of its own, and more of them would only wait for the suite.
const MAX_THREADS: usize = 4;
/// The items that a thread hands over at once.
const CHUNK: usize = 32;

pub struct ReadBatch {
    pub item: Item,
    /// As `Suite::answers` gives them.
    pub stored: Vec<(i64, u32, Answer)>,
    /// One for each of them, without its prediction.
    pub readings: Vec<AnswerReading>,
}

fn read(suite: &Suite, reader: &mut Reader, key: &ItemKey) -> Result<ReadBatch> {
    let (item, stored) = (suite.item(&key.id)?, suite.answers(&key.prompt_digest)?);
    let mut readings = reader.read(&item, &Vec::from_iter(stored.iter().map(|(_, _, answer)| answer)))?;
    readings.iter_mut().for_each(|reading| reading.prediction = None);
    Ok(ReadBatch { item, stored, readings })
}

/// Lends `take` what was read for each key, in their order.
pub fn read_all<T>(
    suite: &Suite,
    reader: &mut Reader,
    task: &Task,
    keys: &[ItemKey],
    take: impl FnOnce(&mut dyn Iterator<Item = Result<ReadBatch>>) -> Result<T>,
) -> Result<T> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    if threads == 1 || !task.scoring.only_computes {
        return take(&mut keys.iter().map(|key| read(suite, reader, key)));
    }
    std::thread::scope(|scope| {
        let start = |first| {
            let (sender, receiver) = sync_channel(1);
            scope.spawn(move || {
                let mut reader = Reader::new(suite);
                let mut chunks = keys.chunks(CHUNK).skip(first).step_by(threads);
                chunks.all(|keys| {
                    sender.send(Vec::from_iter(keys.iter().map(|key| read(suite, &mut reader, key)))).is_ok()
                })
            });
            receiver
        };
        // Dropping them stops the threads, if `take` gives up early.
        let receivers = Vec::from_iter((0..threads).map(start));
        let chunks = receivers.iter().cycle().take(keys.len().div_ceil(CHUNK));
        take(
            &mut chunks
                .flat_map(|chunk| chunk.recv().context("a reader has stopped").unwrap_or_else(|why| vec![Err(why)])),
        )
    })
}
