//! One item's prompt, truth and answers, in the form that the page's script reads.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use serde::Serialize;

use super::Source;
use super::line_store::LineStore;
use super::plot::PlotPoint;
use crate::language::python::syntax::listing;
use crate::report::words::dimension_title;
use crate::score::{ReadStatus, Reader, Reward, Rubric, Scores, slices_of};
use crate::suite::{Item, Suite};
use crate::task;
use crate::task::view::{Cell, ItemView, Sheet};

/// A role or a path, and a text as runs of the stored lines.
type Text = (String, Vec<Range<usize>>);

pub struct Packed {
    pub entry: IndexEntry,
    /// Of a `Detail`.
    pub json: String,
    pub warnings: Vec<String>,
    pub prompt_bytes: usize,
}

/// What the list shows and filters by.
#[derive(Serialize)]
pub struct IndexEntry {
    id: String,
    task: &'static str,
    title: String,
    tag: Cell,
    summary: String,
    slices: Vec<(&'static str, String)>,
    /// For each model that answered: its mean reward, and whether any sample was unreadable.
    grades: Vec<Option<(f64, bool)>>,
}

#[derive(Serialize)]
struct Detail<'a> {
    view: &'a ItemView,
    machine: Option<String>,
    messages: Vec<Text>,
    /// The listing of each file that has a line in a ranking.
    files: Vec<Text>,
    answers: Vec<PackedAnswer<'a>>,
}

#[derive(Serialize)]
struct PackedAnswer<'a> {
    model: &'a str,
    /// From 0.
    sample: u32,
    status: ReadStatus,
    #[serde(flatten)]
    reward: Reward,
    response: Option<String>,
    reasoning: Option<String>,
    transcript: Vec<Text>,
    cost_usd: Option<f64>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

pub struct Packer<'a> {
    suite: &'a Suite,
    scores: &'a Scores,
    text_chars: usize,
    source: Source,
    reader: Reader<'a>,
    pub store: LineStore,
    pub points: Vec<PlotPoint>,
}

impl<'a> Packer<'a> {
    pub fn new(suite: &'a Suite, scores: &'a Scores, text_chars: usize, source: Source) -> Self {
        let (reader, store) = (Reader::new(suite), LineStore::default());
        Self { suite, scores, text_chars, source, reader, store, points: Vec::new() }
    }

    /// `index` is the item's place in the page.
    pub fn pack(&mut self, item: &Item, index: usize) -> Result<Packed> {
        let (task, scores, is_shown) = (task::named(&item.task)?, self.scores, self.source == Source::Shown);
        let stored = self.suite.answers(&item.prompt_digest)?;
        let by_model = scores.models.iter().flat_map(|model| {
            let own = stored.iter().filter(|(id, ..)| *id == model.id);
            own.map(move |(_, sample, answer)| ((model, *sample), answer))
        });
        let (authors, answers): (Vec<_>, Vec<_>) = by_model.unzip();
        let readings = self.reader.read(item, &answers)?;
        let judged: Vec<_> = readings.iter().map(|reading| reading.judged()).collect();
        let view = (task.view.item)(self.suite, item, &judged)?;
        let view = if is_shown { view } else { without_source(view, &item.id) };
        let (rubric, mut packed) = (Rubric::of(task), Vec::new());
        for (place, (((model, sample), answer), reading)) in authors.into_iter().zip(answers).zip(&readings).enumerate()
        {
            for plot in task.view.plots.iter().filter(|_| reading.status != ReadStatus::ProviderError) {
                self.points.extend(reading.judged().observation(plot.observes).map(|pair| PlotPoint {
                    task: task.name,
                    observes: plot.observes,
                    model: model.id,
                    pair,
                    readable: reading.status == ReadStatus::Answered,
                    title: view.title.clone(),
                    anchor: format!("item-{index}-{place}"),
                }));
            }
            // A model quotes the code that it reasons about.
            let limit = self.text_chars;
            let text = |text: &String| is_shown.then(|| shortened(text, limit));
            let turns = answer.transcript.iter().filter_map(|turn| Some((turn.role.clone(), text(&turn.content)?)));
            packed.push(PackedAnswer {
                model: &model.name,
                sample,
                status: reading.status,
                reward: rubric.reward(reading),
                response: text(&answer.response),
                reasoning: answer.reasoning.as_ref().and_then(text),
                transcript: turns.map(|(role, text)| (role, self.store.add(&text))).collect(),
                cost_usd: answer.cost_usd,
                input_tokens: answer.input_tokens,
                output_tokens: answer.output_tokens,
            });
        }
        let grades = scores.models.iter().map(|model| grade(&packed, &model.name)).collect();
        let messages = if is_shown { self.suite.messages(&item.prompt)? } else { Vec::new() };
        let prompt_bytes = messages.iter().map(|message| message.content.len()).sum();
        let json = serde_json::to_string(&Detail {
            view: &view,
            machine: self.suite.measured_on(&item.id)?.map(|on| on.machine.processor),
            messages: messages.into_iter().map(|message| (message.role, self.store.add(&message.content))).collect(),
            files: self.ranked_files(item, &view)?,
            answers: packed,
        })?;
        let slices = slices_of(task, item, &scores.names)
            .into_iter()
            .map(|slice| (dimension_title(&task.scoring, slice.dimension), slice.name))
            .collect();
        let ItemView { title, tag, summary, warnings, .. } = view;
        let entry = IndexEntry { id: item.id.clone(), task: task.name, title, tag, summary, slices, grades };
        Ok(Packed { entry, json, warnings, prompt_bytes })
    }

    /// They take no room: their lines are those of the prompt.
    fn ranked_files(&mut self, item: &Item, view: &ItemView) -> Result<Vec<Text>> {
        let rankings = view.predictions.iter().flatten().chain([&view.truth]).flat_map(|sheet| &sheet.rankings);
        let lines = rankings.flat_map(|ranking| &ranking.entries).filter(|entry| entry.code.is_some());
        let paths: HashSet<&str> = lines.filter_map(|entry| Some(entry.name.rsplit_once(':')?.0)).collect();
        let mut files = Vec::new();
        for file in item.prompt.files.iter().filter(|file| paths.contains(&*file.path)) {
            files.push((
                file.path.clone(),
                self.store.add(&listing::render(&self.suite.blob(&file.blob)?, &file.shown)),
            ));
        }
        Ok(files)
    }
}

fn grade(answers: &[PackedAnswer], model: &str) -> Option<(f64, bool)> {
    let own = answers.iter().filter(|answer| answer.model == model && answer.status != ReadStatus::ProviderError);
    let count = Some(own.clone().count()).filter(|count| *count > 0)?;
    let mean = own.clone().map(|answer| answer.reward.reward).sum::<f64>() / count as f64;
    Some(((1e4 * mean).round() / 1e4, own.clone().any(|answer| answer.status != ReadStatus::Answered)))
}

/// Any of a view's texts may hold code or its values, so only what is known to be foretrace's own is kept: the class of
/// the truth, and which parts of each answer were right.
fn without_source(view: ItemView, id: &str) -> ItemView {
    let marks = |sheet: Sheet| {
        let cells = sheet.cells.into_iter().map(|Cell { tone, .. }| Cell { text: String::new(), tone });
        Sheet { cells: cells.collect(), rankings: Vec::new() }
    };
    ItemView {
        title: id.into(),
        tag: view.tag,
        summary: String::new(),
        facts: Vec::new(),
        change: None,
        source: None,
        warnings: Vec::new(),
        columns: view.columns,
        rankings: Vec::new(),
        legend: "",
        truth: marks(view.truth),
        predictions: view.predictions.into_iter().map(|sheet| sheet.map(marks)).collect(),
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
