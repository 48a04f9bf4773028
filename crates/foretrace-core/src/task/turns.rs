//! Which candidate a build takes next. A merge of shards asks in the same way, and so takes the same ones.

use std::collections::VecDeque;

use super::selector::Selector;
use crate::suite::BuildPlan;

/// The candidates that have not had their turn: those for which a part of the limit is reserved, and the others.
pub struct Turns {
    reserved: VecDeque<usize>,
    others: VecDeque<usize>,
    limit: Option<usize>,
    least_items: usize,
}

impl Turns {
    /// Of every `step`th candidate, from `first` on.
    pub fn new(plan: &BuildPlan, first: usize, step: usize) -> Self {
        let end = plan.reserve.as_ref().map_or(0, |reserve| reserve.candidates);
        let (reserved, others) = (first..plan.tries).step_by(step).partition(|index| *index < end);
        Self { reserved, others, limit: plan.limit, least_items: plan.least_items }
    }

    pub fn left(&self) -> usize {
        self.reserved.len() + self.others.len()
    }

    /// The candidate whose turn it is, and after it up to `ahead` more that will probably be needed. It is empty once
    /// the build is done. `quota` gives a shard's part of a number of items; candidates before `reach` are always taken.
    pub fn next(
        &mut self,
        selector: &mut Selector,
        quota: impl Fn(usize) -> usize,
        reach: usize,
        ahead: usize,
    ) -> Vec<usize> {
        let limit = self.limit;
        let wanted =
            |selector: &Selector| limit.map_or(usize::MAX, |limit| quota(limit).saturating_sub(selector.items()));
        let take = |queue: &mut VecDeque<usize>, wanted: usize, least: usize| {
            let index = queue.pop_front_if(|index| wanted >= least || *index < reach)?;
            // A group is seldom more than half again as large as the least, so this orders little in vain.
            let more = (wanted / (least + least / 2)).saturating_sub(1).min(ahead);
            Some(Vec::from_iter([index].into_iter().chain(queue.iter().copied().take(more))))
        };
        let of_reserve = selector.reserve_left(&quota);
        if let Some(next) = take(&mut self.reserved, wanted(selector).min(of_reserve), 1) {
            return next;
        }
        selector.lower_standards();
        if let Some(next) = take(&mut self.others, wanted(selector), self.least_items) {
            return next;
        }
        // Either kind fills what the other cannot.
        selector.lift_reserve();
        let wanted = wanted(selector);
        take(&mut self.reserved, wanted, 1)
            .or_else(|| take(&mut self.others, wanted, self.least_items))
            .unwrap_or_default()
    }
}
