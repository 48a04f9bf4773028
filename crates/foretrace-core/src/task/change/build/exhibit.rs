//! What a prompt shows of a change: the first side's code and the diff, with nothing that announces the effect.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::super::TASK;
use super::super::shapes::{DiffLine, Meta, Reference, Truth, rounded};
use super::Question;
use super::diff::{DiffRow, FileDiff, is_within};
use super::neutral::NeutralNames;
use crate::digest::Key;
use crate::language::listing::{self, LineRange};
use crate::record::{Comparison, Entry, Lab, Refusal, SCRIPT_PATH, SourceFile, or_refuse};
use crate::suite::{Excerpt, Item, Prompt, prompt_digest};
use crate::task::context::{self, Imported, Methods, Shown};
use crate::text::pattern;

/// Unchanged lines around a change. Compiled code gets more, since the prompt shows no other part of it.
const CONTEXT: usize = 2;
const COMPILED_CONTEXT: usize = 25;
const MOST_COMPILED_CHARS: usize = 60_000;
/// So many blank lines in a row cost more than the mark of a gap.
const LEAST_GAP: usize = 4;
const MOST_OTHER_LINES: usize = 6;

pub struct Exhibit {
    files: Vec<Excerpt>,
    pub inputs: String,
    /// Each file that the prompt draws on, with the places of the rows that its diff shows.
    diffs: Vec<(FileDiff, Vec<usize>)>,
    pub names: NeutralNames,
}

impl Exhibit {
    /// `sides` and `entries` are in the order shown. The prompt has what ran on either side, and `also`.
    pub fn of(
        question: &Question,
        sides: &[Shown; 2],
        entries: [Entry; 2],
        also: &Methods,
    ) -> Result<Result<Self, Refusal>> {
        if let Some(path) = sides.iter().find_map(|side| side.lines.borrowed.first()) {
            return Ok(Err(("runs code that is not in the file whose name it has", path.clone())));
        }
        let mut context = context::excerpts(question.request, entries[0], sides, also, Imported::Needed)?;
        // As for real bugs, a dataset's instance is asked about even where its prompt has to leave some data out.
        if context.is_err() && question.is_of_dataset() {
            context = context::excerpts(question.request, entries[0], sides, also, Imported::IfThereIsRoom)?;
        }
        let context = or_refuse!(context);
        let mut diffs = Vec::new();
        for (path, methods) in context.reached.iter().filter(|(path, _)| *path != SCRIPT_PATH) {
            let diff = FileDiff::of(sides.each_ref().map(|side| (side.lab, side.edits)), path, Some(methods))?;
            let places = diff.hunks(CONTEXT);
            diffs.push((diff, places));
        }
        if let [Some(first), Some(second)] = entries.map(Entry::script) {
            let scripts = [first, second].map(|script| Some(Arc::new(SourceFile::of_script(script))));
            let diff = FileDiff::of_files(SCRIPT_PATH, scripts, None);
            let places = diff.hunks(0);
            diffs.push((diff, places));
        }
        diffs.extend(or_refuse!(compiled_diffs(sides.each_ref().map(|side| side.lab), question.compiled)));

        let texts =
            [0, 1].map(|side| Vec::from_iter(diffs.iter().filter_map(|(it, _)| it.files[side].as_ref()?.bare())));
        let rows = diffs.iter().flat_map(|(diff, _)| &diff.rows);
        let changed = Vec::from_iter(rows.filter(|row| row.change().is_some()).map(|row| row.text.as_str()));
        let (names, mut files) =
            (NeutralNames::new(sides[0].lab.language(), [&texts[0], &texts[1]], &changed), Vec::new());
        for excerpt in &context.sides[0] {
            let known = diffs.iter().find(|(diff, _)| diff.path == excerpt.path).map(|(diff, _)| diff.files[0].clone());
            let file = known.map_or_else(|| sides[0].lab.sources.find(&excerpt.path, sides[0].edits), Ok)?;
            let text = names.apply(file.as_ref().and_then(|file| file.bare()).unwrap_or_default());
            let (blob, shown) = (sides[0].lab.suite.put_blob(&text)?, without_blank_runs(&text, &excerpt.shown));
            files.push(Excerpt { blob, shown, ..excerpt.clone() });
        }
        Ok(Ok(Self { files, inputs: context.inputs, diffs, names }))
    }

    fn changes(&self) -> impl Iterator<Item = (&FileDiff, &DiffRow)> {
        let rows =
            self.diffs.iter().flat_map(|(diff, places)| places.iter().map(move |place| (diff, &diff.rows[*place])));
        rows.filter(|(_, row)| row.change().is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.changes().next().is_none()
    }

    /// Whether a changed statement ran in the window, or a function whose decorators changed. Compiled code may have.
    pub fn has_run(&self, sides: &[Shown; 2]) -> bool {
        self.changes().any(|(diff, row)| {
            let Some((side, number)) = row.change() else { return false };
            let Some(file) = &diff.files[side] else { return true };
            let decorated = row.function.as_ref().filter(|_| row.text.trim_start().starts_with('@'));
            sides[side].lines.ran.iter().filter(|place| place.path == diff.path).any(|place| {
                place.line == file.statement_line(number) || decorated.is_some_and(|it| is_within(&place.method, it))
            })
        })
    }

    fn diff(&self) -> String {
        let mut text = String::new();
        for (diff, places) in self.diffs.iter().filter(|(_, places)| !places.is_empty()) {
            let hunks = places.chunk_by(|a, b| a + 1 == *b && diff.rows[*a].adjoins(&diff.rows[*b]));
            let hunks =
                hunks.map(|hunk| String::from_iter(hunk.iter().map(|place| diff.rows[*place].written() + "\n")));
            let _ = writeln!(text, "<diff path=\"{}\">\n{}</diff>", diff.path, Vec::from_iter(hunks).join("...\n"));
        }
        self.names.apply(&text)
    }

    /// The diff for the page, with what `comparison` says of each line, and the methods that it changes.
    pub fn reference(&self, comparison: Option<&Comparison>) -> Reference {
        let mut times = HashMap::<(usize, &str, u32), f64>::new();
        for (side, comparison) in [0, 1].into_iter().filter_map(|side| Some((side, comparison?))) {
            for (place, ms) in comparison.milliseconds(side) {
                *times.entry((side, &place.path, place.line)).or_default() += ms;
            }
        }
        let rise = |diff: &FileDiff, row: &DiffRow| {
            let ms =
                |side: usize| row.numbers[side].and_then(|it| times.get(&(side, &diff.path, it))).map_or(0.0, |ms| *ms);
            ms(1) - ms(0)
        };
        let (mut rows, mut others) = (Vec::new(), Vec::new());
        for (diff, places) in &self.diffs {
            for (place, row) in diff.rows.iter().enumerate() {
                (if places.binary_search(&place).is_ok() { &mut rows } else { &mut others }).push((
                    diff,
                    row,
                    rise(diff, row),
                ));
            }
        }
        let least =
            comparison.map_or(f64::INFINITY, |it| 0.05 * it.times.milliseconds().into_iter().fold(0.0, f64::max));
        others.retain(|(.., ms)| ms.abs() >= least);
        others.sort_by(|a, b| b.2.abs().total_cmp(&a.2.abs()));
        let line = |(diff, row, ms): (&FileDiff, &DiffRow, f64)| DiffLine {
            path: diff.path.clone(),
            text: self.names.apply(&row.written()),
            ms: rounded(ms),
        };
        let edited = self.changes().filter_map(|(diff, row)| {
            let module = &diff.files.iter().flatten().next()?.module;
            Some(self.names.apply(&format!("{module}.{}", row.function.as_ref()?)))
        });
        Reference {
            lines: rows.into_iter().chain(others.into_iter().take(MOST_OTHER_LINES)).map(line).collect(),
            edited_methods: Vec::from_iter(BTreeSet::from_iter(edited)),
            ..Reference::default()
        }
    }

    /// `template` has a line `CODE` where the code and the diff go. `more` are its own values.
    pub fn prompt(&self, lab: &Lab, (kind, template): (&str, &str), more: &[(&str, Value)]) -> Result<Prompt> {
        let values = [
            ("kind", json!(kind)),
            ("inputs", json!(self.inputs)),
            ("diff", json!(self.diff())),
            (lab.language().facts().name, json!(lab.host.subject.environment.version())),
        ];
        let template = template.replacen("CODE\n", include_str!("code.jinja"), 1);
        Ok(Prompt {
            templates: vec![("user".to_owned(), lab.suite.put_blob(&template)?)],
            values: values.iter().chain(more).map(|(name, value)| ((*name).to_owned(), value.clone())).collect(),
            files: self.files.clone(),
            tree: None,
        })
    }

    /// The code alone has been made to fit.
    pub fn check_size(&self, lab: &Lab, context_chars: usize) -> Result<Result<(), Refusal>> {
        let mut chars = self.diff().len() + self.inputs.len();
        for file in &self.files {
            chars += listing::render(&lab.suite.blob(&file.blob)?, &file.shown).len();
        }
        let refusal = ("does not fit --context-chars", format!("its code and its diff have {chars} characters"));
        Ok(if chars <= context_chars { Ok(()) } else { Err(refusal) })
    }
}

pub fn item(lab: &Lab, (kind, group): (&str, &str), prompt: Prompt, stored: (Truth, Meta, Reference)) -> Result<Item> {
    let ((truth, meta, reference), prompt_digest) = (stored, prompt_digest(&lab.suite.messages(&prompt)?));
    let key = Key::new("change", 1).field("prompt", &prompt_digest).field("of", (&meta.instance_id, &meta.patch_by));
    Ok(Item {
        id: format!("{}/{}", TASK.name, &key.digest().as_str()[..16]),
        task: TASK.name.to_owned(),
        kind: kind.to_owned(),
        group: group.to_owned(),
        prompt,
        prompt_digest,
        truth: serde_json::to_value(truth)?,
        meta: serde_json::to_value(meta)?,
        reference: serde_json::to_value(reference)?,
    })
}

/// No recording says which compiled code ran, so all of its changes are shown.
fn compiled_diffs(labs: [&Lab; 2], paths: &[String]) -> Result<Vec<(FileDiff, Vec<usize>)>, Refusal> {
    let (mut diffs, mut chars) = (Vec::new(), 0);
    for path in paths {
        let trees = labs.map(|lab| &lab.host.subject.tree);
        if !trees.iter().any(|tree| tree.may_show(path)) {
            return Err(context::hidden_file());
        }
        let comment = match pattern!(r"\.(pyx|pxd|pxi|py|txt|build|toml)(\.in|\.tp)?$").is_match(path) {
            true => pattern!(r#"(?m)(?:^|\s)#.*|"""(?s:.*?)""""#),
            false => pattern!(r"(?m)(?:^|\s)//.*|/\*(?s:.*?)\*/"),
        };
        let [first, second] = trees.map(|tree| {
            let text = String::from_utf8_lossy(&std::fs::read(tree.root.join(path)).unwrap_or_default()).into_owned();
            comment
                .replace_all(&text, |found: &regex::Captures| "\n".repeat(found[0].matches('\n').count()))
                .into_owned()
        });
        let diff = FileDiff::of_texts(path, [&first, &second]);
        let places = diff.hunks(COMPILED_CONTEXT);
        chars += places.iter().map(|place| diff.rows[*place].text.len()).sum::<usize>();
        if chars > MOST_COMPILED_CHARS {
            return Err(("changes more compiled code than a prompt shows", path.clone()));
        }
        diffs.push((diff, places));
    }
    Ok(diffs)
}

/// Where docstrings were, and at the edges of a gap.
fn without_blank_runs(text: &str, shown: &[LineRange]) -> Vec<LineRange> {
    let lines = Vec::from_iter(text.split_terminator('\n'));
    let mut ranges = Vec::new();
    for &(first, last) in shown {
        let numbers = (first..=last.min(lines.len() as u32)).filter(|it| !lines[*it as usize - 1].trim().is_empty());
        let numbers = Vec::from_iter(numbers);
        ranges.extend(numbers.chunk_by(|a, b| (b - a) as usize <= LEAST_GAP).map(|run| (run[0], run[run.len() - 1])));
    }
    ranges
}
