//! Each item's prompt, truth and answers, packed for the page's script.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

use super::line_store::LineStore;
use super::plot::Point;
use crate::score::{ReadStatus, Reader, Scores};
use crate::suite::{Item, Suite};
use crate::task;
use crate::task::view::ItemView;

/// What keeps the page small enough to send and to open.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub items: usize,
    /// No item is added once those before it take this much, uncompressed.
    pub bytes: usize,
    /// Of one response, or its reasoning.
    pub text_chars: usize,
}

impl Limits {
    pub const USUAL: Self = Self { items: 1000, bytes: 100_000_000, text_chars: 50_000 };
}

#[derive(Serialize)]
pub struct Items {
    pub total: usize,
    /// The page holds this many, from the first on. The seed has shuffled them, so they are a fair sample.
    pub listed: usize,
    /// How many of those have each tag.
    tags: Vec<(String, usize)>,
    /// How many of them have each warning, the commonest first.
    warnings: Vec<(String, usize)>,
    /// `{"items": [Packed], "lines": [String]}` in gzip and then base64, whose alphabet cannot end an HTML element.
    pub packed: String,
    #[serde(skip)]
    pub points: Vec<Point>,
}

#[derive(Serialize)]
struct Packed<'a> {
    id: &'a str,
    view: ItemView,
    /// Each message's role, and its text as runs of the stored lines.
    messages: Vec<(String, Vec<Range<usize>>)>,
    answers: Vec<PackedAnswer<'a>>,
}

#[derive(Serialize)]
struct PackedAnswer<'a> {
    model: &'a str,
    /// From 0.
    sample: u32,
    status: ReadStatus,
    response: String,
    reasoning: Option<String>,
    /// In the form of `Packed::messages`.
    transcript: Vec<(String, Vec<Range<usize>>)>,
    cost_usd: Option<f64>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl Items {
    pub fn of(suite: &Suite, scores: &Scores, limits: Limits) -> Result<Self> {
        let keys = suite.item_keys()?;
        let (reader, store, points) = (Reader::new(suite), LineStore::default(), Vec::new());
        let mut packer = Packer { suite, scores, limits, reader, store, points };
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        let (mut tags, mut warnings) = (BTreeMap::new(), BTreeMap::new());
        let (mut listed, mut bytes) = (0, 0);
        gzip.write_all(br#"{"items":["#)?;
        for key in keys.iter().take(limits.items) {
            let item = suite.item(&key.id)?;
            let packed = packer.pack(&item, listed).with_context(|| format!("cannot show the item {}", key.id))?;
            let json = serde_json::to_string(&packed)?;
            write!(gzip, "{}{json}", if listed == 0 { "" } else { "," })?;
            *tags.entry(packed.view.tag.text).or_default() += 1;
            for warning in packed.view.warnings {
                *warnings.entry(warning).or_default() += 1;
            }
            (listed, bytes) = (listed + 1, bytes + json.len());
            if bytes + packer.store.bytes >= limits.bytes {
                break;
            }
        }
        write!(gzip, r#"],"lines":{}}}"#, serde_json::to_string(&packer.store.lines)?)?;
        let packed = BASE64_STANDARD.encode(gzip.finish()?);
        Ok(Self {
            total: keys.len(),
            listed,
            tags: commonest_first(tags),
            warnings: commonest_first(warnings),
            packed,
            points: packer.points,
        })
    }
}

fn commonest_first(counts: BTreeMap<String, usize>) -> Vec<(String, usize)> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts
}

struct Packer<'a> {
    suite: &'a Suite,
    scores: &'a Scores,
    limits: Limits,
    reader: Reader<'a>,
    store: LineStore,
    points: Vec<Point>,
}

impl<'a> Packer<'a> {
    fn pack<'i>(&mut self, item: &'i Item, index: usize) -> Result<Packed<'i>>
    where
        'a: 'i,
    {
        let task = task::named(&item.task)?;
        let stored = self.suite.answers(&item.prompt_digest)?;
        let by_model = self.scores.models.iter().flat_map(|model| {
            let own = stored.iter().filter(|(id, ..)| *id == model.id);
            own.map(move |(_, sample, answer)| ((model, *sample), answer))
        });
        let (authors, answers): (Vec<_>, Vec<_>) = by_model.unzip();
        let readings = self.reader.read(item, &answers)?;
        let judged: Vec<_> = readings.iter().map(|reading| reading.judged()).collect();
        let view = (task.view.item)(self.suite, item, &judged)?;
        let mut packed = Vec::new();
        for (place, (((model, sample), answer), reading)) in authors.into_iter().zip(answers).zip(&readings).enumerate()
        {
            for plot in task.view.plots.iter().filter(|_| reading.status != ReadStatus::ProviderError) {
                self.points.extend(reading.judged().observation(plot.observes).map(|pair| Point {
                    task: task.name,
                    observes: plot.observes,
                    model: model.id,
                    pair,
                    readable: reading.status == ReadStatus::Answered,
                    title: view.title.clone(),
                    anchor: format!("item-{index}-{place}"),
                }));
            }
            let turns = answer
                .transcript
                .iter()
                .map(|turn| (turn.role.clone(), shortened(&turn.content, self.limits.text_chars)));
            packed.push(PackedAnswer {
                model: &model.name,
                sample,
                status: reading.status,
                response: shortened(&answer.response, self.limits.text_chars),
                reasoning: answer.reasoning.as_ref().map(|text| shortened(text, self.limits.text_chars)),
                transcript: turns.map(|(role, text)| (role, self.store.add(&text))).collect(),
                cost_usd: answer.cost_usd,
                input_tokens: answer.input_tokens,
                output_tokens: answer.output_tokens,
            });
        }
        let messages = self.suite.messages(&item.prompt)?.into_iter();
        let messages = messages.map(|message| (message.role, self.store.add(&message.content))).collect();
        Ok(Packed { id: &item.id, view, messages, answers: packed })
    }
}

/// Leaves out the middle of a long text. The end is kept, since the answer is there.
fn shortened(text: &str, limit: usize) -> String {
    let count = text.chars().count();
    if count <= limit {
        return text.into();
    }
    let (kept, dropped) = (limit / 2, count - limit);
    let (start, end): (String, String) =
        (text.chars().take(kept).collect(), text.chars().skip(kept + dropped).collect());
    format!("{start}\n\n[{dropped} characters are left out of this page. The suite has them.]\n\n{end}")
}
