//! Draws questions from what was recorded: evenly over rungs and functions, and only those worth asking.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::super::answer::{line_counts, readings, values_by_visit, visited};
use super::super::engine::answer_from;
use super::super::kind::Kind;
use super::super::question::{Asked, Details, Question, Target};
use super::super::rung::Work;
use super::exploring::{self, Explored};
use super::filter::QuestionFilter;
use crate::language::python::syntax::function::Role;
use crate::language::python::syntax::value::Literal;
use crate::record::journal::{Call, JournalEvent};

/// Most draws give a question that has no answer, or a dull one.
const DRAWS: usize = 80;
/// Enough sound ones of a kind to choose among.
const ENOUGH: usize = 8;
/// A rung that a batch reaches gets this many questions, if need be beyond those that the kinds get.
const LEAST_OF_A_RUNG: usize = 3;
/// A quantity with less irregular work of its own does not turn on the generator, and could be given exactly.
const LEAST_WORK_OF_ESTIMATE: f64 = 4.0;
/// From this rung on, a question whose rung is sure goes before one that may have a short cut.
const FIRST_HARD_RUNG: u32 = 5;
/// Each test of a `what-if` runs twice.
const WHAT_IF_TESTS: usize = 2;

#[derive(Clone)]
pub struct Mined {
    pub asked: Asked,
    pub steps: usize,
    pub distance: u32,
    pub work: Work,
    pub is_estimate: bool,
}

pub struct Miner<'a, R> {
    pub explored: &'a Explored,
    pub filter: &'a QuestionFilter,
    /// The tests that use a generator or a hash, and so give only estimates.
    pub estimated: &'a BTreeSet<String>,
    /// The tests that import a module as they run. No prompt tells which modules were imported before.
    pub importing: &'a BTreeSet<String>,
    pub rungs: RangeInclusive<u32>,
    pub rng: R,
}

impl<R: Rng> Miner<'_, R> {
    /// Up to its quota of each kind, each from the rung that has the fewest so far. The first of a rung are its best.
    pub fn mine(mut self, kinds: &[Kind], quota: impl Fn(Kind) -> usize) -> Vec<Mined> {
        let mut sound =
            Vec::from_iter(kinds.iter().map(|&kind| (quota(kind), self.sound(kind, ENOUGH.max(quota(kind))))));
        let mut chosen = Vec::new();
        // No kind gives a second before each has given one.
        for turn in 0..sound.iter().map(|(quota, _)| *quota).max().unwrap_or(0) {
            for (_, sound) in sound.iter_mut().filter(|(quota, _)| turn < *quota) {
                chosen.extend(take_most_needed(sound, &chosen));
            }
        }
        let mut spare = Vec::from_iter(sound.into_iter().flat_map(|(_, rest)| rest));
        while let Some(next) = take_most_needed(&mut spare, &chosen)
            && chosen.iter().filter(|mined| mined.work.rung() == next.work.rung()).count() < LEAST_OF_A_RUNG
        {
            chosen.push(next);
        }
        chosen.sort_by_key(|mined| mined.work.rung() >= FIRST_HARD_RUNG && !mined.work.is_sure());
        chosen
    }

    /// At most `count` questions, all different.
    fn sound(&mut self, kind: Kind, count: usize) -> Vec<Mined> {
        let (mut found, mut tried, mut answers) = (Vec::new(), Vec::new(), BTreeSet::new());
        for _ in 0..DRAWS {
            let Some(mined) = self.draw(kind).filter(|mined| !tried.contains(&mined.asked.question)) else { continue };
            tried.push(mined.asked.question.clone());
            let least = if mined.is_estimate { LEAST_WORK_OF_ESTIMATE } else { 0.0 };
            let is_placed =
                mined.work.is_clear() && mined.work.least >= least && self.rungs.contains(&mined.work.rung());
            // The answers to these two need runs of their own.
            let mut is_sound = || {
                matches!(kind, Kind::Invariant | Kind::WhatIf)
                    || answer_from(&mined.asked, &self.explored.recordings)
                        .is_ok_and(|answer| self.filter.admits(&mined, &answer) && answers.insert(answer.to_string()))
            };
            if is_placed && is_sound() && mined.asked.check().is_ok() {
                found.push(mined);
            }
            if found.len() >= count {
                break;
            }
        }
        found
    }

    fn draw(&mut self, kind: Kind) -> Option<Mined> {
        let Explored { targets, recordings } = self.explored;
        let (target, tests) = targets.choose(&mut self.rng)?;
        let is_estimate = self.estimated.contains(tests.choose(&mut self.rng)?);
        let usable = tests.iter().filter(|test| self.estimated.contains(*test) == is_estimate).filter_map(|test| {
            let recorded = recordings.get(test)?.as_ref().ok()?;
            Some((test.as_str(), recorded.of(target).filter(|watched| watched.count > 0)?, recorded.survey()))
        });
        let most = match kind {
            _ if is_estimate => usize::from(kind.can_be_estimated()),
            Kind::WhatIf => WHAT_IF_TESTS,
            // Neighbouring tests run much the same code, whose work would count once for each.
            _ if kind.is_total() => 1,
            _ if kind.spans_tests() => self.rng.random_range(1..=tests.len()).max(1 + usize::from(!kind.is_counted())),
            _ => 1,
        };
        let mut runs = usable.choose_multiple(&mut self.rng, most);
        runs.sort_by_key(|(test, ..)| *test);
        let seen = Vec::from_iter(runs.iter().map(|(test, watched, _)| (*test, *watched)));
        let mut calls: Vec<&Call> = seen.iter().flat_map(|(_, watched)| &watched.calls).collect();
        let count: usize = seen.iter().map(|(_, watched)| watched.count as usize).sum();
        let is_whole = calls.len() == count && !calls.iter().any(|call| call.is_cut);
        if kind.is_about_one_call() {
            calls = vec![calls.choose(&mut self.rng)?];
        } else if !is_whole && (!kind.is_counted() || kind == Kind::WhatIf) {
            return None;
        }
        // Without callees, a total is another kind's question.
        if kind.is_total()
            && seen.iter().any(|(test, watched)| watched.totals[1] == 0 || self.importing.contains(*test))
        {
            return None;
        }
        // In a recursion the outermost calls hold the steps of the others.
        let depth = calls.iter().map(|call| call.depth).min()?;
        let counts = line_counts(&seen);
        let mut details = self.details((kind, is_estimate), target, &calls, &counts)?;
        details.call = calls.first().map(|call| call.number).filter(|_| kind.is_about_one_call());
        let own = target.full_name();
        let steps = |event: &JournalEvent| match event {
            JournalEvent::Inner(name, _) => usize::from(kind.is_about_one_call() || *name != own),
            JournalEvent::Later(_, number) => *number as usize / 2,
            event => usize::from(matches!(event, JournalEvent::Visit(_))),
        };
        let counted = counts.values().filter(|_| !kind.is_about_one_call()).map(|counts| counts[0] as usize).sum();
        let steps = calls.iter().flat_map(|call| &call.events).map(steps).sum::<usize>().max(counted);
        let steps =
            if kind.is_total() { seen.iter().map(|(_, watched)| watched.totals[0] as usize).sum() } else { steps };
        let tests = seen.iter().map(|(test, _)| (*test).to_owned()).collect();
        let question = Question { kind, tests, function: target.name.clone(), details };
        let asked = Asked { question, target: target.clone(), has_steps: is_whole && !is_estimate && !kind.is_total() };
        let work: Work = runs.iter().map(|(_, watched, survey)| asked.work(survey, watched)).sum();
        let work = if is_estimate { work.sampled() } else { work };
        Some(Mined { asked, steps, distance: depth.saturating_sub(1).max(1), work, is_estimate })
    }

    fn details(
        &mut self,
        (kind, is_estimate): (Kind, bool),
        target: &Target,
        calls: &[&Call],
        counts: &BTreeMap<u32, [u64; 3]>,
    ) -> Option<Details> {
        let statements = &target.function.statements;
        let fits = |line: &u32| match (kind, statements.get(line).map(|statement| statement.role)) {
            (kind, role) if kind.is_about_loop() => role.is_some_and(Role::is_loop),
            // A loop with another condition would seldom end.
            (Kind::WhatIf | Kind::BranchShare, role) => role == Some(Role::If),
            _ => true,
        };
        let events = || calls.iter().flat_map(|call| &call.events);
        let line = match kind {
            _ if kind.arguments().is_empty() => return Some(Details::default()),
            Kind::History => {
                let var = events()
                    .filter_map(|event| if let JournalEvent::Bound(name, _) = event { Some(name) } else { None });
                return Some(Details { var: Some(var.choose(&mut self.rng)?.clone()), ..Details::default() });
            }
            Kind::Dispatch => events()
                .filter_map(|e| if let JournalEvent::Start(.., line) = e { *line } else { None })
                .choose(&mut self.rng)?,
            _ if kind.is_counted() => counts.keys().copied().filter(fits).choose(&mut self.rng)?,
            // The line after a long loop has one visit, and sees all that the loop has built up.
            _ if self.rng.random() => BTreeSet::from_iter(calls.iter().flat_map(|call| visited(call)))
                .into_iter()
                .filter(fits)
                .choose(&mut self.rng)?,
            _ => calls.iter().flat_map(|call| visited(call)).filter(fits).choose(&mut self.rng)?,
        };
        let mut details = Details { line: Some(line), ..Details::default() };
        let is_moment = |event: &JournalEvent| match event {
            JournalEvent::Iterated(at) => kind == Kind::AfterIteration && *at == line,
            JournalEvent::Visit(at) | JournalEvent::Later(at, _) => kind != Kind::AfterIteration && *at == line,
            _ => false,
        };
        match kind {
            Kind::Iterations | Kind::IterationRange | Kind::Dispatch | Kind::TotalIterations | Kind::BranchShare => {}
            Kind::WhatIf => {
                let (held, failed) = events().fold((false, false), |(held, failed), event| match event {
                    JournalEvent::True(at) => (held || *at == line, failed),
                    JournalEvent::False(at) => (held, failed || *at == line),
                    _ => (held, failed),
                });
                let negated = statements.get(&line)?.condition.as_ref().filter(|text| !text.contains(['\n', '`']));
                details.expr = Some(match negated {
                    Some(text) if held != failed && !text.contains(":=") => format!("not ({text})"),
                    _ => if failed && (!held || self.rng.random()) { "True" } else { "False" }.into(),
                });
            }
            _ => {
                // What has a literal at every such moment, and does not just stay as it came in.
                let values = |var: &str| Vec::from_iter(calls.iter().flat_map(|call| readings(call, var, is_moment)));
                let varies = |var: &str| {
                    let ever = calls
                        .iter()
                        .flat_map(|call| &call.events)
                        .filter(|e| matches!(e, JournalEvent::Read(name, _) if name == var));
                    ever.take(2).count() == 2
                };
                let usable: Vec<(String, Vec<&str>)> = (exploring::variables(target).into_iter())
                    .filter(|var| (!is_estimate || var.starts_with("len(")) && varies(var))
                    .map(|var| (values(&var), var))
                    .filter(|(values, _)| !values.is_empty() && !values.iter().any(|value| value.starts_with('!')))
                    .map(|(values, var)| (var, values))
                    .collect();
                // A length is asked for less often than the thing itself.
                let weight = |(var, _): &(String, Vec<&str>)| if var.starts_with("len(") { 1 } else { 3 };
                let (var, values) =
                    usable.iter().flat_map(|entry| [entry].repeat(weight(entry))).choose(&mut self.rng)?;
                let first = if self.rng.random() { 0 } else { values.len().saturating_sub(2) };
                let moment = self.rng.random_range(first..values.len());
                match kind {
                    Kind::Invariant => details.expr = Some(self.invariant(var, values, &usable)?),
                    _ => details.var = Some(var.clone()),
                }
                match kind {
                    Kind::AfterIteration => details.iteration = Some(moment as u32 + 1),
                    Kind::Value => details.visit = Some(values_by_visit(calls[0], var, line).get(moment)?.0),
                    _ => {}
                }
            }
        }
        Some(details)
    }

    /// A claim about a variable, from its own values or beside another's. At an extreme it holds, and elsewhere not.
    fn invariant(&mut self, var: &str, values: &[&str], others: &[(String, Vec<&str>)]) -> Option<String> {
        let are_integers = |values: &[&str]| values.iter().all(|value| value.parse::<i64>().is_ok());
        let value = values.choose(&mut self.rng).filter(|value| value.len() <= 30 && values.len() >= 3)?;
        if !are_integers(values) {
            let is_scalar = matches!(Literal::parse(value)?, Literal::Str(_) | Literal::Bool(_) | Literal::Float(_));
            let operator = ["==", "!="].choose(&mut self.rng)?;
            return (is_scalar && !value.contains('`')).then(|| format!("{var} {operator} {value}"));
        }
        let operator = ["<", "<=", ">", ">=", "!="].choose(&mut self.rng)?;
        let numbers = || values.iter().filter_map(|value| value.parse::<i64>().ok());
        let other = others.iter().filter(|(other, values)| other != var && are_integers(values)).choose(&mut self.rng);
        Some(match (self.rng.random_range(0..6), other) {
            (0 | 1, Some((other, _))) => format!("{var} {operator} {other}"),
            (2, _) => format!("{} <= {var} <= {}", numbers().min()?, numbers().max()?),
            (3, _) => format!("{var} % 2 == 0"),
            _ => format!("{var} {operator} {value}"),
        })
    }
}

/// One of the rung that has the fewest, then of the function that has the fewest, and then the one whose rung is surest.
fn take_most_needed(candidates: &mut Vec<Mined>, chosen: &[Mined]) -> Option<Mined> {
    let need = |mined: &Mined| {
        let on_rung = chosen.iter().filter(|other| other.work.rung() == mined.work.rung()).count();
        let of_function = chosen.iter().filter(|other| other.asked.target.name == mined.asked.target.name).count();
        (on_rung, of_function, mined.work.gap() as u32)
    };
    Some(candidates.remove((0..candidates.len()).min_by_key(|index| need(&candidates[*index]))?))
}
