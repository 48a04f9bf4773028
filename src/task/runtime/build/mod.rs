//! Builds `runtime` items. A few neighbouring tests are recorded together, and their questions are one group.

mod batch;
mod exploring;
mod filter;
mod mining;
mod variants;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::TASK;
use super::compare::{Form, form};
use super::kind::Kind;
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::record::journal::Observer;
use crate::record::{Lab, file_of, function_of};
use crate::suite::Item;
use crate::task::{Builder, Candidates, Material, Request, Summary, order};

/// Neighbours tend to call the same functions, which questions about several tests need, and they share an import.
const BATCH: usize = 5;
/// An answer is taken again only while fewer than one in this many items of its kind have it.
const RARITY: usize = 10;

pub fn build(material: Material, request: &Request, notify: Notify) -> Result<Summary> {
    match material {
        Material::Project(lab) => from_project(lab, request, notify),
        _ => Err(usage(
            "the runtime task asks about one state of a project's code, and this source has others",
            "Name a folder, a git URL or a release, without --bugs.",
        )),
    }
}

fn from_project(lab: &Lab, request: &Request, notify: Notify) -> Result<Summary> {
    notify(Event::Step("Listing the tests".into()));
    let mut observer = Observer::new(lab);
    let found = lab.discover(observer.usual_worker(), &request.selectors)?;
    let conditions = lab.conditions(observer.usual_worker())?;
    let mut builder = Builder::begin(TASK.name, &lab.host.subject.source, lab.suite, request, notify)?;
    builder.measured_under(&conditions)?;
    builder.exclude_unusable(&found)?;

    let files = found.tests.chunk_by(|a, b| file_of(a) == file_of(b));
    let batches = files.flat_map(|tests| tests.chunks(tests.len().div_ceil(tests.len().div_ceil(BATCH))));
    let batches =
        order::spread(batches, &request.seed.to_string(), |tests| [function_of(&tests[0]).into(), tests[0].clone()]);
    let candidates = Candidates { all: &batches, noun: "groups of tests", flag: "--test", least_items: 1 };
    let observers = std::iter::once(observer).chain(std::iter::repeat_with(|| Observer::new(lab)));
    let make = |observer: &mut Observer, tests: &&[String]| batch::make(observer, request, tests);
    let mut answers = Answers::default();
    builder.try_in_order(observers, candidates, make, |builder, made| {
        made.exclusions.into_iter().try_for_each(|exclusion| builder.exclude(exclusion))?;
        let families =
            made.families.into_iter().filter(|family| family.first().is_some_and(|item| answers.admit(item)));
        let items: Vec<Item> = families.flatten().take(builder.room()).collect();
        builder.add(&items)
    })?;
    builder.finish()
}

/// How often the suite has each answer, so that none is worth guessing.
#[derive(Default)]
struct Answers(BTreeMap<Kind, (usize, BTreeMap<Option<Form>, usize>)>);

impl Answers {
    fn admit(&mut self, item: &Item) -> bool {
        let Ok(kind) = Kind::deserialize(&item.meta["kind"]) else { return false };
        let (items, answers) = self.0.entry(kind).or_default();
        let same = answers.entry(form(kind, &item.truth["answer"])).or_default();
        let is_rare = *same == 0 || (*same + 1) * RARITY <= *items + 1;
        *same += usize::from(is_rare);
        *items += usize::from(is_rare);
        is_rare
    }
}
