//! Takes results into a suite, in the order of the seed. Every choice that depends on more than one candidate is made
//! here, which is why merged shards give the items of a single build.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Instant;

use anyhow::Result;

use super::candidate::{BuiltItem, CandidateResult, ItemSet};
use super::strata::Strata;
use super::variety::{Capacity, Variety, Waiting};
use crate::event::{Event, Notify};
use crate::record::{BUSY, Conditions};
use crate::suite::{Build, BuildId, BuildPlan, COMMIT_INTERVAL, Exclusion, Item, MeasuredOn, Suite};

/// The share of items with an unrepeatable label above which the machine is more likely the cause than the tests.
const USUAL_UNSTABLE: f64 = 0.25;
/// A test with threads or processes of its own also waits for a processor now and then.
const USUAL_CROWDED: f64 = 0.1;
/// An answer is taken again only while fewer than one in this many items of its kind have it.
const RARITY: usize = 10;
/// One candidate may give thousands of items, which are written this many at a time.
const MOST_UNSAVED: usize = 250;

#[derive(Debug, Default)]
pub struct Summary {
    /// Without their twins.
    pub items: usize,
    pub twins: usize,
    /// For each reason, the count and the first example.
    pub excluded: BTreeMap<String, (usize, Exclusion)>,
    /// Whether the limit ended it, and whether the time budget did.
    pub is_full: bool,
    pub is_cut: bool,
}

pub struct Selector<'a> {
    suite: &'a Suite,
    notify: Notify<'a>,
    id: BuildId,
    build: Build,
    plan: BuildPlan,
    summary: Summary,
    unsaved: (Vec<(Item, Option<MeasuredOn>)>, Vec<Exclusion>),
    /// For each kind, its number of sets and how many of them have each answer.
    answers: HashMap<String, (usize, HashMap<String, usize>)>,
    /// How many sets count towards each of the caps.
    capped: HashMap<u64, usize>,
    saved_at: Instant,
    /// The first group that had each of the members' links.
    first_with: HashMap<String, String>,
    joined_to: HashMap<String, String>,
    strata: Strata,
    unstable: usize,
    crowded: usize,
    variety: Variety,
    /// The ids of the items of the reserved kind, and the most that there may be for now.
    reserved: HashSet<String>,
    most_reserved: Option<usize>,
    /// See `Capacity::classed`.
    classed: Option<usize>,
}

impl<'a> Selector<'a> {
    /// Replaces the suite's items of this source and task.
    pub fn begin(suite: &'a Suite, build: Build, plan: BuildPlan, notify: Notify<'a>) -> Result<Self> {
        let most_reserved = plan.reserve.as_ref().and_then(|reserve| reserve.items);
        Ok(Self {
            suite,
            notify,
            id: suite.begin_build(&build)?,
            build,
            plan,
            summary: Summary::default(),
            unsaved: Default::default(),
            answers: HashMap::new(),
            capped: HashMap::new(),
            saved_at: Instant::now(),
            first_with: HashMap::new(),
            joined_to: HashMap::new(),
            strata: Strata::default(),
            unstable: 0,
            crowded: 0,
            variety: Variety::default(),
            reserved: HashSet::new(),
            most_reserved,
            classed: most_reserved,
        })
    }

    pub fn id(&self) -> BuildId {
        self.id
    }

    pub fn items(&self) -> usize {
        self.summary.items
    }

    /// How many more items the limit allows.
    pub fn room(&self) -> usize {
        self.plan.limit.map_or(usize::MAX, |limit| limit.saturating_sub(self.summary.items))
    }

    pub fn is_full(&self) -> bool {
        self.room() < if self.plan.reserve.is_some() { 1 } else { self.plan.least_items }
    }

    /// How many more items of the reserved kind are wanted, where `quota` gives a shard's part of a number.
    pub fn reserve_left(&self, quota: impl Fn(usize) -> usize) -> usize {
        self.most_reserved.map_or(usize::MAX, |most| quota(most).saturating_sub(self.reserved.len()))
    }

    /// Lets the reserved kind fill the whole limit.
    pub fn lift_reserve(&mut self) {
        if self.most_reserved.take().is_some() {
            self.release();
        }
    }

    /// Takes the sets that waited only because their class has its share.
    pub fn lower_standards(&mut self) {
        if self.classed.take().is_some() {
            self.release();
        }
    }

    /// Takes all that waits, since there is no time for further candidates.
    pub fn cut_short(&mut self) {
        self.lower_standards();
        self.lift_reserve();
        self.summary.is_cut = !self.is_full();
    }

    /// What is taken has reached the suite after the next `save`.
    pub fn take(&mut self, result: CandidateResult) -> Result<()> {
        let CandidateResult { conditions, mut sets, most, most_of_a_stratum, exclusions, warnings } = result;
        let measured_on = conditions.map(|conditions| self.note(conditions));
        exclusions.into_iter().for_each(|exclusion| self.exclude(exclusion));
        warnings.into_iter().for_each(|warning| self.warn(warning));
        if let Some(most) = most {
            sets.iter_mut().try_for_each(ItemSet::unpack)?;
            let sets = sets.into_iter().map(|set| (set, measured_on.clone())).collect();
            self.take_evenly(sets, most, most_of_a_stratum.unwrap_or(f64::MAX));
            return Ok(());
        }
        for mut set in sets {
            set.unpack()?;
            let can_yield = set.members.iter().any(|member| member.unranked_truth.is_some());
            if can_yield {
                let count = self.share_of(&set);
                self.variety.unrank_if_common(&mut set.members[..count], self.summary.items);
            }
            if can_yield || set.members.iter().all(|it| it.hottest_line.is_none() && it.classes.is_empty()) {
                self.add_set((set, measured_on.clone()));
            } else if let Some(refused) = self.variety.hold((set, measured_on.clone())) {
                self.exclude_as_alike(refused);
            }
            self.release();
            if self.unsaved.0.len() >= MOST_UNSAVED {
                self.save()?;
            }
        }
        // Each waiting set has been measured, so this bounds the time that choosing costs.
        if self.classed.is_some_and(|wanted| 4 * self.variety.waiting() > 3 * wanted.max(4)) {
            self.lower_standards();
        }
        Ok(())
    }

    fn take_evenly(&mut self, mut sets: Vec<Waiting>, mut most: usize, most_of_a_stratum: f64) {
        while most > 0
            && !self.is_full()
            && let Some(set) = self.strata.most_needed(&mut sets, most_of_a_stratum)
        {
            let (before, stratum) = (self.items(), set.0.stratum);
            self.add_set(set);
            if self.items() > before {
                self.strata.count(stratum);
                most -= 1;
            }
        }
        self.strata.spare.append(&mut sets);
    }

    fn exclude(&mut self, exclusion: Exclusion) {
        tracing::debug!(name = exclusion.name, reason = exclusion.reason, "excluded");
        self.summary.excluded.entry(exclusion.reason.clone()).or_insert_with(|| (0, exclusion.clone())).0 += 1;
        self.unsaved.1.push(exclusion);
    }

    fn exclude_as_alike(&mut self, (set, _): Waiting) {
        if let Some((member, line)) = set.members.iter().find_map(|member| Some((member, member.hottest_line.clone()?)))
        {
            self.exclude(Exclusion::of(&member.item.group, ("too many other items have its hottest line", line)));
        }
    }

    fn release(&mut self) {
        let of_kind = self.plan.reserve.as_ref().map(|reserve| (reserve.kind.as_str(), self.reserve_left(|all| all)));
        let room = Capacity { items: self.items(), free: self.room(), of_kind, classed: self.classed };
        self.variety.release(&room).into_iter().for_each(|set| self.add_set(set));
    }

    fn add_set(&mut self, (set, measured_on): Waiting) {
        let kind = self.plan.reserve.as_ref().map(|reserve| &reserve.kind);
        let count = match set.members.first().filter(|member| Some(&member.item.kind) == kind) {
            // Shards find these candidates each for itself, so two may offer the same item.
            Some(member) => usize::from(self.room() > 0 && self.reserved.insert(member.item.id.clone())),
            None => self.share_of(&set),
        };
        let is_below_caps = set.caps.iter().all(|(key, most)| self.capped.get(key).unwrap_or(&0) < most);
        if count > 0 && is_below_caps && set.answer.is_none_or(|answer| self.admit(answer)) {
            set.caps.iter().for_each(|(key, _)| *self.capped.entry(*key).or_default() += 1);
            set.members.into_iter().take(count).for_each(|member| self.add(member, measured_on.clone()));
        }
    }

    fn note(&mut self, Conditions { python, runner, machine, gaps, .. }: Conditions) -> MeasuredOn {
        for (list, entry) in [(&mut self.build.python, &python), (&mut self.build.runner, &runner)] {
            if !list.split(", ").any(|known| known == entry) {
                *list += if list.is_empty() { "" } else { ", " };
                *list += entry;
            }
        }
        self.build.machine.get_or_insert_with(|| machine.clone());
        gaps.into_iter().for_each(|gap| self.warn(gap));
        MeasuredOn { machine, python }
    }

    /// How many of a set's members there is room for.
    fn share_of(&self, set: &ItemSet) -> usize {
        let (room, least_group) = (self.room(), self.plan.least_items);
        let (count, least) = (set.members.len().min(room), set.least.min(set.members.len()));
        if count < least || self.is_full() {
            return 0;
        }
        // Members that are optional go if they would leave room for less than a group.
        let strands = (1..least_group).contains(&(room - count));
        if strands && room >= least_group + least { room - least_group } else { count }
    }

    /// Keeps any answer from being worth a guess.
    fn admit(&mut self, (kind, answer): (String, String)) -> bool {
        let (sets, answers) = self.answers.entry(kind).or_default();
        let same = answers.entry(answer).or_default();
        let is_rare = *same == 0 || (*same + 1) * RARITY <= *sets + 1;
        *same += usize::from(is_rare);
        *sets += usize::from(is_rare);
        is_rare
    }

    fn add(&mut self, member: BuiltItem, measured_on: Option<MeasuredOn>) {
        self.variety.count(&member);
        let BuiltItem { item, twins, link, is_unstable, was_crowded, .. } = member;
        if let Some(link) = link {
            let first = self.first_with.entry(link).or_insert_with(|| item.group.clone()).clone();
            let (from, into) = (self.root(&item.group).to_owned(), self.root(&first).to_owned());
            if from != into {
                self.joined_to.insert(from, into);
            }
        }
        self.summary.items += 1;
        self.unstable += usize::from(is_unstable);
        self.crowded += usize::from(was_crowded);
        self.summary.twins += twins.len();
        self.unsaved.0.extend([item].into_iter().chain(twins).map(|item| (item, measured_on.clone())));
    }

    fn root<'g>(&'g self, mut group: &'g str) -> &'g str {
        while let Some(next) = self.joined_to.get(group) {
            group = next;
        }
        group
    }

    fn warn(&mut self, warning: String) {
        if !self.build.warnings.contains(&warning) {
            (self.notify)(Event::Warning(warning.clone()));
            self.build.warnings.push(warning);
        }
    }

    pub fn save(&mut self) -> Result<()> {
        let (items, exclusions) = std::mem::take(&mut self.unsaved);
        self.suite.save_work()?;
        self.suite.extend_build(self.id, &self.build, &items, &exclusions)?;
        self.saved_at = Instant::now();
        Ok(())
    }

    /// Saves unless that was done a moment ago.
    pub fn save_when_due(&mut self) -> Result<()> {
        if self.saved_at.elapsed() >= COMMIT_INTERVAL { self.save() } else { Ok(()) }
    }

    /// Ends a build that has taken all that it should.
    pub fn finish(mut self) -> Result<Summary> {
        let spare = std::mem::take(&mut self.strata.spare);
        self.take_evenly(spare, usize::MAX, f64::MAX);
        if !self.is_full() {
            self.variety.leftovers().into_iter().for_each(|set| self.exclude_as_alike(set));
        }
        self.save()?;
        for from in self.joined_to.keys() {
            self.suite.join_groups(self.id, from, self.root(from))?;
        }
        let (items, unstable, crowded) = (self.summary.items, self.unstable, self.crowded);
        let BuildPlan { candidates, tries, noun, flag, limit, .. } = self.plan.clone();
        // Room for less than a group is no sign that the candidates have run out.
        self.summary.is_full = self.is_full() || items > 0 && self.room() < self.plan.least_items;
        if self.summary.is_cut {
            self.warn(format!("the time budget ran out at {items} items; repeating the command goes on from there"));
        } else if self.build.shard.is_none() && !self.summary.is_full {
            // A shard is not meant to reach the limit.
            if tries < candidates {
                self.warn(format!("stopped after {tries} {noun}, which gave only {items} items; {flag} names others"));
            }
            if let Some(limit) = limit.filter(|_| self.build.preset.is_some()) {
                self.warn(format!("the {noun} gave only {items} of the {limit} items"));
            }
        }
        if crowded as f64 > USUAL_CROWDED * items as f64 {
            self.warn(format!("for {crowded} of {items} items {BUSY}"));
        }
        if unstable > 1 && unstable as f64 > USUAL_UNSTABLE * items as f64 {
            self.warn(format!(
                "{unstable} of {items} items have a label that did not repeat and is left out of its metric; \
                 if the machine was busy, build again into another folder when it is quiet, or with fewer --jobs"
            ));
        }
        self.build.complete = true;
        self.save()?;
        Ok(self.summary)
    }
}
