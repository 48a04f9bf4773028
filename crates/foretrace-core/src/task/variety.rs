//! Keeps a suite varied. Sets that are too like the items so far wait until the suite has grown, or has nothing better.
//!
//! The choice goes by what was measured of the items themselves, and never by how a baseline does on them.

use std::collections::HashMap;

use super::candidate::{BuiltItem, ItemSet};
use crate::suite::MeasuredOn;

/// A line is the hottest in at most one of this many items, but for the first set that has it.
const ITEMS_PER_HOTTEST_LINE: usize = 4;
/// Sets wait in memory, so the newest is given up beyond this many.
const MOST_WAITING: usize = 200;

pub type Waiting = (ItemSet, Option<MeasuredOn>);

/// How much more a suite can take.
pub struct Capacity<'a> {
    /// The items that it has.
    pub items: usize,
    pub free: usize,
    /// A kind of item, and the room for that kind alone.
    pub of_kind: Option<(&'a str, usize)>,
    /// The number of items of which each of `BuiltItem::classes` may have its share. Without it, classes do not matter.
    pub classed: Option<usize>,
}

/// How many items have each hottest line, and are in each class.
type Counts<'a> = HashMap<&'a str, usize>;

#[derive(Default)]
pub struct Variety {
    waiting: Vec<Waiting>,
    counts: HashMap<String, usize>,
}

impl Variety {
    /// Has a set wait for `release`. It comes back if too many do.
    pub fn hold(&mut self, set: Waiting) -> Option<Waiting> {
        self.waiting.push(set);
        if self.waiting.len() > MOST_WAITING { self.waiting.pop() } else { None }
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// Notes an item that has entered the suite.
    pub fn count(&mut self, member: &BuiltItem) {
        names(member).for_each(|name| *self.counts.entry(name.to_owned()).or_default() += 1);
    }

    /// Gives members that are about to join this many items their unranked truths, if a line would be too common.
    pub fn unrank_if_common(&self, members: &mut [BuiltItem], items: usize) {
        let cap = (items + members.len()) / ITEMS_PER_HOTTEST_LINE;
        let is_common = |line: &String| {
            let own = members.iter().filter(|member| member.hottest_line.as_ref() == Some(line)).count();
            self.counts.get(line).is_some_and(|count| count + own > cap)
        };
        if members.iter().flat_map(|member| &member.hottest_line).any(is_common) {
            for member in members {
                if let Some(truth) = member.unranked_truth.take() {
                    member.twins.iter_mut().for_each(|twin| twin.truth = truth.clone());
                    (member.item.truth, member.hottest_line) = (truth, None);
                }
            }
        }
    }

    /// The waiting sets that the suite can take now. They are chosen together, since each makes room for the others.
    pub fn release(&mut self, room: &Capacity) -> Vec<Waiting> {
        if self.waiting.is_empty() {
            return Vec::new();
        }
        let offered: usize = self.waiting.iter().map(|(set, _)| set.members.len()).sum();
        let caps = (0..=(room.items + offered.min(room.free)) / ITEMS_PER_HOTTEST_LINE).rev();
        let mut choices = caps.map(|cap| (cap, self.choose(cap, room)));
        let choice = choices.find(|(cap, (_, items))| room.items + items >= cap * ITEMS_PER_HOTTEST_LINE);
        let chosen = choice.map(|(_, (chosen, _))| chosen).unwrap_or_default();
        let mut waiting = Vec::from_iter(self.waiting.drain(..).map(Some));
        let released = chosen.into_iter().filter_map(|index| waiting[index].take()).collect();
        self.waiting.extend(waiting.into_iter().flatten());
        released
    }

    /// The sets that fit if a line may be the hottest in `cap` items, and the number of their items.
    fn choose(&self, cap: usize, room: &Capacity) -> (Vec<usize>, usize) {
        let (mut chosen, mut added, mut items, mut of_kind) = (Vec::new(), Counts::new(), 0, 0);
        // A set with a flaw has a class more than one without.
        let mut order = Vec::from_iter(self.waiting.iter().map(|(set, _)| set).enumerate());
        order.sort_by_key(|(_, set)| set.members.iter().map(|member| member.classes.len()).max());
        for (index, set) in order {
            let own_room = room.of_kind.filter(|(kind, _)| set.members.iter().any(|member| member.item.kind == *kind));
            let free = (room.free - items).min(own_room.map_or(usize::MAX, |(_, free)| free - of_kind));
            let members = &set.members[..set.members.len().min(free)];
            let count = |name: &str| self.counts.get(name).unwrap_or(&0) + added.get(name).unwrap_or(&0);
            let is_rare = |line: &String| {
                let own = members.iter().filter(|member| member.hottest_line.as_ref() == Some(line)).count();
                count(line) == 0 || count(line) + own <= cap
            };
            let has_room =
                |(class, one_in): &(String, usize)| room.classed.is_none_or(|all| count(class) < all.div_ceil(*one_in));
            let fits =
                |member: &BuiltItem| member.hottest_line.iter().all(is_rare) && member.classes.iter().all(has_room);
            if members.len() >= set.least.min(set.members.len()) && members.iter().all(fits) {
                members.iter().flat_map(names).for_each(|name| *added.entry(name).or_default() += 1);
                items += members.len();
                of_kind += own_room.map_or(0, |_| members.len());
                chosen.push(index);
            }
        }
        (chosen, items)
    }

    /// The sets that never found room.
    pub fn leftovers(&mut self) -> Vec<Waiting> {
        std::mem::take(&mut self.waiting)
    }
}

fn names(member: &BuiltItem) -> impl Iterator<Item = &str> {
    member.hottest_line.iter().chain(member.classes.iter().map(|(class, _)| class)).map(String::as_str)
}
