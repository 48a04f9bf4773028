//! Bounds the irregular work that one question's answer depends on, from the survey of its run.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::values_by_visit;
use super::kind::Kind;
use super::question::Asked;
use super::rung::Work;
use crate::record::journal::{Call, JournalEvent, Watched};
use crate::record::survey::{Activity, Survey, WORK_A_STEP, units};

/// An answer is compared with those of this many other calls.
const OTHER_CALLS: usize = 8;

/// The terms of a sum can be added in any order, and checked.
const WORK_OF_A_TERM: f64 = 0.25;
/// A value that does not follow from the one before has only to be counted on the way to a later one.
const WORK_OF_SKIPPING: f64 = 0.125;

/// Whether these values of a variable only ever rise, by steps that are small beside the total.
fn is_sum(numbers: &[f64]) -> bool {
    let total = numbers.last().copied().unwrap_or(0.0);
    numbers.windows(2).all(|two| (0.0..=total / 4.0).contains(&(two[1] - two[0])))
}

impl Asked {
    /// In one of the question's tests.
    pub fn work(&self, survey: &Survey, watched: &Watched) -> Work {
        let Some(activity) = survey.of(self.target.index, &self.target.function.name) else { return Work::default() };
        let above = survey.work_of_calls(activity);
        match watched.calls.iter().find(|call| Some(call.number) == self.question.details.call) {
            Some(call) => {
                let work = self.work_of_call(call, activity, above);
                // What another call gives too can be guessed without following this one.
                let answer = self.about_one_call(call).ok();
                let mut others = watched.calls.iter().filter(|other| other.number != call.number).take(OTHER_CALLS);
                let is_common = others.any(|other| self.about_one_call(other).ok() == answer);
                if is_common { Work::between(work.least.min(WORK_A_STEP), work.most) } else { work }
            }
            None => self.work_of_all_calls(watched, activity, above),
        }
    }

    fn work_of_all_calls(&self, watched: &Watched, activity: &Activity, above: f64) -> Work {
        let kind = self.question.kind;
        let own = match kind {
            Kind::CallCount => 0.0,
            Kind::TotalIterations | Kind::IterationRange | Kind::BranchShare => {
                activity.lines.get(&self.line()).map_or(0.0, |(_, work)| *work)
            }
            // These ask only whether something ever happens, which the first few calls mostly settle.
            Kind::DefUseCounts | Kind::WhatIf | Kind::RaisingTests => {
                return Work::between((activity.work() + above).min(activity.lines.len() as f64 / 2.0), activity.until);
            }
            Kind::ExceptionCounts => {
                let events = watched.calls.iter().flat_map(|call| &call.events);
                activity
                    .work()
                    .min(WORK_A_STEP * events.filter(|event| matches!(event, JournalEvent::Raised(_))).count() as f64)
            }
            // Many decisions start no function either way.
            Kind::TotalCalls => (activity.during / 2.0).min(WORK_A_STEP * watched.totals[1] as f64),
            _ if kind.follows_callees() => activity.during,
            // A wrapper's few values do not turn on all that it wraps.
            _ if kind.is_about_values() => {
                activity.work().min(WORK_A_STEP * activity.lines.get(&self.line()).map_or(0, |line| line.0) as f64)
            }
            _ => activity.work(),
        };
        let arithmetic: f64 = watched.calls.iter().map(|call| self.arithmetic(call, call.events.len())).sum();
        let mut least = own + above + arithmetic;
        if let (Kind::ValueRange | Kind::ValueSet, Some(var)) = (kind, &self.question.details.var) {
            // A few values all turn up early.
            let values = watched.calls.iter().flat_map(|call| values_by_visit(call, var, self.line()));
            least = least.min(WORK_A_STEP * BTreeSet::from_iter(values.map(|(_, value)| value)).len() as f64);
        }
        Work::between(least, activity.until + arithmetic)
    }

    fn work_of_call(&self, call: &Call, activity: &Activity, above: f64) -> Work {
        let kind = self.question.kind;
        let (before, settled) = (units(call.work[0]), self.settled_at(call));
        let events = &call.events[..settled.unwrap_or(call.events.len())];
        let noted =
            events.iter().rev().find_map(|event| if let JournalEvent::Work(work) = event { Some(*work) } else { None });
        let inside = settled.map_or(units(call.work[1]) - before, |_| units(noted.unwrap_or(0)));
        let arithmetic = self.arithmetic(call, events.len());
        // What a callee gives mostly follows from what it is for, and a function's own way is one of a few.
        let share = if kind.follows_callees() { 1.0 } else { activity.work() / activity.during.max(1.0) };
        let least = if !kind.is_about_values() && kind != Kind::Raises {
            let most =
                if kind.is_about_flow() || kind == Kind::CallDepth { activity.lines.len() as f64 } else { f64::MAX };
            (inside * share).min(most)
        } else if self.follows_a_rule(call) {
            0.0
        } else {
            // Which call this is, and the state that the earlier ones have left.
            let earlier = f64::from(call.number - 1) / activity.calls.max(1) as f64;
            let place = ((above + activity.work()) * earlier).min(WORK_A_STEP * f64::from(call.number - 1));
            inside * share + arithmetic + place
        };
        Work::between(least, before + inside + arithmetic)
    }

    /// How many of a call's events come before the value that is asked for stops changing. `None` stands for all.
    fn settled_at(&self, call: &Call) -> Option<usize> {
        let (details, line) = (&self.question.details, self.line());
        let wanted = match self.question.kind {
            Kind::Arguments => return Some(0),
            Kind::Value => details.visit?,
            Kind::AfterIteration => details.iteration?,
            _ => return None,
        };
        let (mut number, mut has_changed, mut settled) = (0, false, 0);
        for (index, event) in call.events.iter().enumerate() {
            match event {
                JournalEvent::Read(name, _) => has_changed |= Some(name) == details.var.as_ref(),
                JournalEvent::Visit(at) if details.visit.is_some() => number += u32::from(*at == line),
                JournalEvent::Later(at, later) if details.visit.is_some() && *at == line => number = *later,
                JournalEvent::Iterated(at) if details.iteration.is_some() => number += u32::from(*at == line),
                _ => {}
            }
            if has_changed
                && matches!(event, JournalEvent::Visit(_) | JournalEvent::Later(..) | JournalEvent::Iterated(_))
            {
                (has_changed, settled) = (false, index);
            }
            if number == wanted {
                break;
            }
        }
        Some(settled)
    }

    /// Whether the variable only counts the visits of its line, or keeps to a few values.
    fn follows_a_rule(&self, call: &Call) -> bool {
        let Some(var) = self.question.details.var.as_ref().filter(|_| self.question.details.line.is_some()) else {
            return false;
        };
        let values = values_by_visit(call, var, self.line());
        let point = |(visit, value): &(u32, &str)| Some((f64::from(*visit), value.parse::<f64>().ok()?));
        let points = values.iter().map(point).collect::<Option<Vec<_>>>().unwrap_or_default();
        let slopes = Vec::from_iter(points.windows(2).map(|two| (two[1].1 - two[0].1) / (two[1].0 - two[0].0)));
        let is_straight = !slopes.is_empty() && slopes.iter().all(|slope| *slope == slopes[0]);
        values.len() >= 8 && (is_straight || BTreeSet::from_iter(values.iter().map(|(_, value)| value)).len() <= 3)
    }

    /// A number that changes by no simple rule has to be worked out at each step, even where no branch turns on it.
    fn arithmetic(&self, call: &Call, events: usize) -> f64 {
        let var = self.question.details.var.as_ref();
        if var.is_none() && self.question.kind != Kind::Returns {
            return 0.0;
        }
        let (mut numbers, mut visits, mut growth) = (BTreeMap::<&str, Vec<f64>>::new(), BTreeMap::new(), None);
        for event in &call.events[..events] {
            match event {
                JournalEvent::Read(name, value) if growth.is_none() && var.is_none_or(|var| var == name) => {
                    numbers.entry(name).or_default().extend(value.parse::<f64>());
                }
                JournalEvent::Visit(line) => *visits.entry(*line).or_insert(0.0) += 1.0,
                JournalEvent::Cut => growth = Some(1.0),
                // The rest of a long call is taken to go on as it began, and to end before the next power of two.
                JournalEvent::Later(line, number) => {
                    let seen = visits.get(line).filter(|seen| **seen >= 8.0);
                    growth =
                        growth.map(|growth: f64| growth.max(seen.map_or(1.0, |seen| 1.5 * f64::from(*number) / seen)));
                }
                _ => {}
            }
        }
        let irregular = |numbers: &Vec<f64>| {
            let mut seen = BTreeSet::new();
            let is_odd = |four: &&[f64]| {
                let third_difference = four[3] - 3.0 * four[2] + 3.0 * four[1] - four[0];
                third_difference.abs() > 1e-9 && seen.insert([four[2].to_bits(), four[3].to_bits()])
            };
            let count = numbers.windows(4).filter(is_odd).count();
            // A counter that starts again now and then is odd only there.
            if 3 * count > 2 * numbers.len().saturating_sub(3) { count } else { 0 }
        };
        let work_of_one = |name: &str, numbers: &[f64]| match self.target.function.recurrent.contains(name) {
            false => WORK_OF_SKIPPING,
            true if is_sum(numbers) => WORK_OF_A_TERM,
            true => 1.0,
        };
        let works = numbers.iter().map(|(name, numbers)| irregular(numbers) as f64 * work_of_one(name, numbers));
        works.fold(0.0, f64::max) * growth.unwrap_or(1.0)
    }
}
