//! A suite as training data. Rows are made and handed on one at a time, and all of one export have the same columns.

mod card;
pub mod columns;
mod folder;
mod origin;
mod responses;
mod split;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::ser::SerializeMap;

pub use folder::DatasetFolder;
pub use origin::ItemOrigin;
pub use split::{Split, SplitSide, Unit};

use crate::error::{failure, usage};
use crate::event::{Event, Notify};
use crate::suite::{Build, BuildId, Exclusion, Item, ItemKey, Message, Suite, hide_folders, without_folders};
use crate::task::exporting::StepFormats;
use crate::task::{self, SharedMeta, TASKS};

/// What a row stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Rows {
    /// An item, with its messages and its truth
    Items,
    /// A chat that ends with an item's right answer, explained
    Sft,
    /// A chat about one step of a trace
    NextState,
    /// A trace, as a text for Meta's Code World Model
    Cwm,
}

impl Rows {
    /// The columns of text that come after `HEAD`, the origin and the messages.
    fn texts(self) -> &'static [&'static str] {
        match self {
            Self::Items => &["truth", "meta"],
            Self::Sft => &["explanation"],
            Self::NextState => &["state", "next_state"],
            Self::Cwm => &["text"],
        }
    }

    fn has_messages(self) -> bool {
        self != Self::Cwm
    }
}

/// The columns of text that every row begins with.
const HEAD: [&str; 5] = ["id", "task", "kind", "group", "split"];

/// No value is ever null, and none is JSON of a shape that varies, so a reader can take its types from any row.
pub struct ExportRow<'a> {
    rows: Rows,
    head: [&'a str; HEAD.len()],
    exported: &'a ExportedItem,
    messages: Vec<Message>,
    texts: Vec<String>,
}

impl Serialize for ExportRow<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        HEAD.iter().zip(self.head).try_for_each(|(name, text)| map.serialize_entry(name, text))?;
        map.serialize_entry("origin", &self.exported.origin)?;
        if self.rows.has_messages() {
            map.serialize_entry("messages", &self.messages)?;
        }
        self.rows.texts().iter().zip(&self.texts).try_for_each(|(name, text)| map.serialize_entry(name, text))?;
        map.end()
    }
}

/// An item that is to be exported.
pub struct ExportedItem {
    pub item: Item,
    pub origin: ItemOrigin,
    license: Option<String>,
    /// `all` if there is no split.
    pub part: &'static str,
}

/// The items of an export, in the order of their ids: in that of the build, a place in a group would tell a side.
pub struct Selection<'a> {
    suite: &'a Suite,
    builds: HashMap<BuildId, Build>,
    /// The side of each group, if there is a split.
    sides: Option<HashMap<String, SplitSide>>,
    only: Option<SplitSide>,
    needs_steps: bool,
    /// None stands for all.
    tasks: Vec<String>,
}

impl<'a> Selection<'a> {
    /// `tasks` are those to export. None stands for all.
    pub fn new(suite: &'a Suite, rows: Rows, tasks: &[String], split: Option<&Split>, notify: Notify) -> Result<Self> {
        let builds = suite.require_items()?.builds_with_ids()?.into_iter().collect();
        let mut all = Self { suite, builds, sides: None, only: None, needs_steps: false, tasks: Vec::new() };
        let held = suite.tasks()?;
        if let Some(task) = tasks.iter().find(|task| !held.contains(task)) {
            let hint = format!("Choose from the tasks that have some: {}.", held.join(", "));
            return Err(usage(format!("the task '{task}' has no items here"), hint));
        }
        // Every task takes part, so that an item is on one side whatever the format.
        all.sides = split.map(|split| split.sides(suite, all.items())).transpose()?;
        (all.needs_steps, all.tasks) = (matches!(rows, Rows::NextState | Rows::Cwm), tasks.to_vec());
        if all.needs_steps && all.entries().next().is_none() {
            if let Some(task) = held.iter().find(|task| step_formats(task).is_ok()) {
                return Err(usage(
                    "this format is for traces, and --task leaves them out",
                    format!("Pass --task {task}."),
                ));
            }
            let message = format!("this format is for traces, and {} has none", suite.folder().display());
            let task = TASKS.iter().find(|task| task.exporting.steps.is_some()).map_or("", |task| task.name);
            return Err(usage(message, format!("Build them into it with `foretrace build SOURCE --task {task}`.")));
        }
        if let Some(split) = split {
            let (mut trained, mut tested) = (0, 0);
            for entry in all.entries() {
                *(if entry?.2 == Some(SplitSide::Test) { &mut tested } else { &mut trained }) += 1;
            }
            let told = format!("the split has {trained} items for training and {tested} for testing");
            let advice = "Try another --seed or --test-share, or build from more sources.";
            all.only = split.only;
            if all.entries().next().is_none() {
                return Err(failure(told, advice));
            } else if trained == 0 || tested == 0 {
                notify(Event::Warning(format!("{told}. {advice}")));
            }
        }
        Ok(all)
    }

    /// Each id with its build and its side. An item whose build or group came after the selection is left out.
    fn entries(&self) -> impl Iterator<Item = Result<(String, &Build, Option<SplitSide>)>> {
        let choose = |(key, build): (ItemKey, BuildId)| {
            let side = match &self.sides {
                Some(sides) => Some(*sides.get(&key.group)?),
                None => None,
            };
            let is_wanted = (self.tasks.is_empty() || self.tasks.contains(&key.task))
                && (self.only.is_none() || self.only == side)
                && (!self.needs_steps || step_formats(&key.task).is_ok());
            is_wanted.then_some((key.id, self.builds.get(&build)?, side))
        };
        self.suite.keys_by_id().filter_map(move |key| key.map(choose).transpose())
    }

    pub fn items(&self) -> impl Iterator<Item = Result<ExportedItem>> {
        self.entries().map(|entry| {
            let (id, build, side) = entry?;
            let mut item = self.suite.item(&id)?;
            let origin = ItemOrigin::of(&SharedMeta::of(&item), build, self.suite.measured_on(&id)?);
            hide_folders(&mut item, &build.source);
            Ok(ExportedItem { item, origin, license: build.license.clone(), part: side.map_or("all", SplitSide::name) })
        })
    }

    /// Hands each row to `write`. A warning about a benchmark comes before the first of its rows.
    pub fn export(&self, rows: Rows, notify: Notify, mut write: impl FnMut(ExportRow) -> Result<()>) -> Result<()> {
        let (mut guard, mut items, mut written) = (Contamination::default(), 0, 0);
        // For each remark, the number of items and the first of them.
        let mut remarks = BTreeMap::<&str, (usize, String)>::new();
        let all: Box<dyn Iterator<Item = _>> = match rows {
            Rows::Sft => Box::new(responses::with_responses(self.suite, self.items())?),
            _ => Box::new(self.items().map(|chosen| Ok((chosen?, Err(""))))),
        };
        for chosen in all {
            let (chosen, response) = chosen?;
            let ExportedItem { item, part, .. } = &chosen;
            guard.check(&chosen, notify);
            items += 1;
            let mut remark = |remark| remarks.entry(remark).or_insert_with(|| (0, item.id.clone())).0 += 1;
            let mut add = |id: &str, messages, texts| {
                written += 1;
                write(ExportRow {
                    rows,
                    head: [id, &item.task, &item.kind, &item.group, part],
                    exported: &chosen,
                    messages,
                    texts,
                })
            };
            let prompt = || self.suite.messages(&item.prompt);
            let named = || format!("cannot export the item {}", item.id);
            match rows {
                Rows::Items => add(&item.id, prompt()?, vec![item.truth.to_string(), item.meta.to_string()])?,
                Rows::Sft => match response {
                    Ok((content, is_explained)) => {
                        let messages = [prompt()?, vec![Message { role: "assistant".into(), content }]].concat();
                        add(&item.id, messages, vec![if is_explained { "recorded" } else { "none" }.into()])?;
                        if !is_explained {
                            remark("have only their answer, since no steps that repeat are recorded for them");
                        }
                    }
                    Err(why) => remark(why),
                },
                Rows::NextState => {
                    for (number, messages, texts) in
                        (step_formats(&item.task)?.next_state)(self.suite, item).with_context(named)?
                    {
                        add(&format!("{}#{number}", item.id), messages, texts.into())?;
                    }
                }
                Rows::Cwm => match (step_formats(&item.task)?.cwm)(self.suite, item).with_context(named)? {
                    Ok(text) => add(&item.id, Vec::new(), vec![text])?,
                    Err(why) => remark(why),
                },
            }
        }
        for (remark, (count, first)) in remarks {
            notify(Event::Warning(format!("{count} of {items} items {remark}; the first is {first}")));
        }
        match written {
            0 => Err(failure("no item gave a row", "The warnings say why. `--format items` writes every item.")),
            _ => Ok(()),
        }
    }
}

fn step_formats(task: &str) -> Result<&'static StepFormats> {
    task::named(task)?.exporting.steps.as_ref().context("its items have no steps")
}

/// What gave no item, without the user's folders.
pub fn exclusions(suite: &Suite) -> Result<Vec<Exclusion>> {
    let builds = suite.builds()?;
    let sources = Vec::from_iter(builds.iter().map(|build| &*build.source));
    let hide = |Exclusion { name, reason, detail }| Exclusion {
        name: if name.starts_with('/') { without_folders(&name, &sources) } else { name },
        reason,
        detail: without_folders(&detail, &sources),
    };
    Ok(suite.exclusions()?.into_iter().map(hide).collect())
}

/// Warns once of each public benchmark whose items may be trained on.
#[derive(Default)]
pub struct Contamination(BTreeSet<String>);

impl Contamination {
    pub fn check(
        &mut self,
        ExportedItem { origin: ItemOrigin { benchmark, .. }, part, .. }: &ExportedItem,
        notify: Notify,
    ) {
        if !benchmark.is_empty() && *part != SplitSide::Test.name() && self.0.insert(benchmark.clone()) {
            notify(Event::Warning(format!(
                "this export has rows from {benchmark}, a public benchmark. A model that is trained on them can no \
                 longer be measured by it. Their `origin.benchmark` names it."
            )));
        }
    }
}
