//! Stores the items of a build, and joins the groups that turn out not to be independent.

use std::collections::HashMap;

use anyhow::Result;

use super::member::Member;
use crate::record::BUSY;
use crate::task::{Builder, Summary};

/// The share of items with an unrepeatable label above which the machine is more likely the cause than the tests.
const USUAL_UNSTABLE: f64 = 0.25;
/// A test with threads or processes of its own also waits for a processor now and then.
const USUAL_CROWDED: f64 = 0.1;

#[derive(Default)]
pub struct Stock {
    /// The first group that had each of the members' links.
    first_with: HashMap<String, String>,
    joined_to: HashMap<String, String>,
    items: usize,
    unstable: usize,
    crowded: usize,
}

impl Stock {
    pub fn add(&mut self, builder: &mut Builder, members: Vec<Member>) -> Result<()> {
        let mut items = Vec::new();
        for Member { item, link, is_unstable, was_crowded } in members {
            if let Some(link) = link {
                let first = self.first_with.entry(link).or_insert_with(|| item.group.clone()).clone();
                let (from, into) = (self.root(&item.group).to_owned(), self.root(&first).to_owned());
                if from != into {
                    self.joined_to.insert(from, into);
                }
            }
            self.items += 1;
            self.unstable += usize::from(is_unstable);
            self.crowded += usize::from(was_crowded);
            items.push(item);
        }
        builder.add(&items)
    }

    fn root<'a>(&'a self, mut group: &'a str) -> &'a str {
        while let Some(next) = self.joined_to.get(group) {
            group = next;
        }
        group
    }

    pub fn finish(self, mut builder: Builder) -> Result<Summary> {
        for from in self.joined_to.keys() {
            builder.suite.join_groups(from, self.root(from))?;
        }
        let Self { items, unstable, crowded, .. } = self;
        if crowded as f64 > USUAL_CROWDED * items as f64 {
            builder.warn(format!("for {crowded} of {items} items {BUSY}"));
        }
        if unstable > 1 && unstable as f64 > USUAL_UNSTABLE * items as f64 {
            builder.warn(format!(
                "{unstable} of {items} items have a label that did not repeat and is left out of its metric; \
                 if the machine was busy, build again into another folder when it is quiet, or with fewer --jobs"
            ));
        }
        builder.finish()
    }
}
