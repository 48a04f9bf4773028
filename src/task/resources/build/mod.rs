//! Builds `resources` items from a project's tests: each test on the code as it is, and on mutants of it.

mod context;
mod group;
mod order;

use std::collections::HashMap;

use anyhow::Result;

use super::shapes::Mutant;
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::record::{Lab, Outcome};
use crate::suite::Exclusion;
use crate::task::{Builder, Request, Summary};
use crate::worker::Worker;
use group::{Group, Maker};

/// The unchanged code, and a mutant that fails.
const LEAST_GROUP: usize = 2;
/// The share of items with an unrepeatable label above which the machine is more likely the cause than the tests.
const USUAL_UNSTABLE: f64 = 0.25;

pub fn build(lab: &Lab, request: &Request, notify: Notify) -> Result<Summary> {
    if request.limit.is_some_and(|limit| limit < LEAST_GROUP) {
        return Err(usage("--limit is below 2, and items come at least in pairs", "Pass --limit 2 or more."));
    }
    notify(Event::Step("Listing the tests".into()));
    let mut worker = lab.host.worker();
    let found = lab.discover(&mut worker, &request.selectors)?;
    let machine = lab.machine(&mut worker)?;
    let maker = Maker::new(lab, request, &machine, &found.tests);
    let mut builder = Builder::begin(super::TASK.name, lab, request, machine.clone(), notify)?;
    for (name, ending) in &found.unimportable {
        let reason = if ending.outcome == Outcome::Skipped { "file is skipped" } else { "file cannot be imported" };
        builder.exclude(Exclusion { name: name.clone(), reason: reason.into(), detail: ending.describe() })?;
    }
    for name in &found.others {
        let reason = "doctest or plugin's check".into();
        builder.exclude(Exclusion { name: name.clone(), reason, detail: String::new() })?;
    }

    let (mut links, mut items, mut unstable) = (Links::default(), 0, 0);
    let tests = order::candidates(&found.tests, request.seed);
    let make = |worker: &mut Worker, test: &&str| maker.make(worker, test);
    builder.try_in_order(worker, &tests, LEAST_GROUP, make, |builder, made| {
        let mut group = match made {
            Ok(group) => group,
            Err(exclusion) => return builder.exclude(exclusion),
        };
        // The third item is optional. It goes if it has no room, or would leave room for one item, which is no group.
        if [LEAST_GROUP, 2 * LEAST_GROUP].contains(&builder.room()) {
            group.members.truncate(LEAST_GROUP);
        }
        links.note(&group);
        items += group.members.len();
        unstable += group.members.iter().filter(|member| member.is_unstable).count();
        builder.add(&group.members.into_iter().map(|member| member.item).collect::<Vec<_>>())
    })?;
    for (from, into) in links.joins() {
        lab.suite.join_groups(from, into)?;
    }
    if unstable > 1 && unstable as f64 > USUAL_UNSTABLE * items as f64 {
        builder.warn(format!(
            "{unstable} of {items} items have a label that did not repeat and is left out of its metric; \
             if the machine was busy, build again into another folder when it is quiet, or with fewer --jobs"
        ));
    }
    builder.finish()
}

/// Finds the groups that share a mutant, and so are not independent.
#[derive(Default)]
struct Links {
    first_with: HashMap<Mutant, String>,
    joined_to: HashMap<String, String>,
}

impl Links {
    fn note(&mut self, group: &Group) {
        for mutant in group.members.iter().filter_map(|member| member.mutant.clone()) {
            let first = self.first_with.entry(mutant).or_insert_with(|| group.name.clone()).clone();
            let (from, into) = (self.root(&group.name).to_owned(), self.root(&first).to_owned());
            if from != into {
                self.joined_to.insert(from, into);
            }
        }
    }

    fn root<'a>(&'a self, mut name: &'a str) -> &'a str {
        while let Some(next) = self.joined_to.get(name) {
            name = next;
        }
        name
    }

    fn joins(&self) -> impl Iterator<Item = (&str, &str)> {
        self.joined_to.keys().map(|name| (name.as_str(), self.root(name)))
    }
}
