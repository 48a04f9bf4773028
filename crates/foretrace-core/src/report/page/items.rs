//! The items, packed for the page's script: a short entry for each to filter by, and the rest in chunks that are
//! unpacked only when one of their items is shown.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

use super::packer::Packer;
use super::plot::PlotPoint;
use super::{Source, series};
use crate::score::Scores;
use crate::suite::{ItemKey, Suite};

const CHUNK_BYTES: usize = 1 << 20;

/// What keeps the page small enough to send, and quick to write and to open. No item is added once one is reached.
#[derive(Debug, Clone, Copy)]
pub struct PageLimits {
    pub items: usize,
    /// Of the packed items, before base64 adds a third.
    pub bytes: usize,
    /// Of the items and their prompts before they are packed.
    pub unpacked_bytes: usize,
    /// Of one response, or its reasoning.
    pub text_chars: usize,
}

impl PageLimits {
    pub const USUAL: Self = Self { items: 10_000, bytes: 28_000_000, unpacked_bytes: 500_000_000, text_chars: 50_000 };
}

#[derive(Serialize)]
pub struct Items {
    pub total: usize,
    /// The page holds this many, from the first of each task on. The seed has shuffled them, so they are a fair sample.
    pub listed: usize,
    /// How many of them have each warning, the commonest first.
    pub warnings: Vec<(String, usize)>,
    /// Each is JSON in gzip and then base64, whose alphabet cannot end an HTML element.
    pub index: String,
    pub lines: String,
    pub chunks: Vec<String>,
    #[serde(skip)]
    pub points: Vec<PlotPoint>,
}

impl Items {
    pub fn of(suite: &Suite, scores: &Scores, limits: PageLimits, source: Source) -> Result<Self> {
        let keys = in_turn(suite.item_keys()?);
        let mut packer = Packer::new(suite, scores, limits.text_chars, source);
        let (mut entries, mut warnings) = (Vec::new(), BTreeMap::<String, usize>::new());
        let (mut chunks, mut chunk) = (Vec::new(), Vec::<String>::new());
        let (mut bytes, mut waiting, mut unpacked) = (0, 0, 0);
        for key in keys.iter().take(limits.items) {
            let item = suite.item(&key.id)?;
            let packed =
                packer.pack(&item, entries.len()).with_context(|| format!("cannot show the item {}", key.id))?;
            entries.push(((chunks.len(), chunk.len()), packed.entry));
            packed.warnings.into_iter().for_each(|warning| *warnings.entry(warning).or_default() += 1);
            (waiting, unpacked) = (waiting + packed.json.len(), unpacked + packed.json.len() + packed.prompt_bytes);
            chunk.push(packed.json);
            if waiting >= CHUNK_BYTES {
                chunks.push(pack(&format!("[{}]", std::mem::take(&mut chunk).join(",")))?);
                (bytes, waiting) = (bytes + chunks[chunks.len() - 1].len() / 4 * 3, 0);
            }
            if bytes + waiting + packer.store.bytes >= limits.bytes || unpacked >= limits.unpacked_bytes {
                break;
            }
        }
        chunks.push(pack(&format!("[{}]", chunk.join(",")))?);
        let models =
            Vec::from_iter(scores.models.iter().map(|model| (&model.name, model.baseline, series(scores, model))));
        let mut warnings = Vec::from_iter(warnings);
        warnings.sort_by_key(|(_, count)| Reverse(*count));
        Ok(Self {
            total: keys.len(),
            listed: entries.len(),
            warnings,
            index: pack(&serde_json::to_string(&(models, entries))?)?,
            lines: pack(&serde_json::to_string(&packer.store.lines)?)?,
            chunks,
            points: packer.points,
        })
    }
}

/// One item of each task in turn, so that a limit leaves no task out.
fn in_turn(keys: Vec<ItemKey>) -> Vec<ItemKey> {
    let mut counts = HashMap::<String, usize>::new();
    let turns =
        Vec::from_iter(keys.iter().map(|key| *counts.entry(key.task.clone()).and_modify(|n| *n += 1).or_default()));
    let mut numbered = Vec::from_iter(turns.into_iter().zip(keys));
    numbered.sort_by_key(|(turn, _)| *turn);
    numbered.into_iter().map(|(_, key)| key).collect()
}

fn pack(json: &str) -> Result<String> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::new(4));
    gzip.write_all(json.as_bytes())?;
    Ok(BASE64_STANDARD.encode(gzip.finish()?))
}
