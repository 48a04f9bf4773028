//! Tells, step by step, the part of a journal from which an answer follows.
//!
//! A journal serves many questions. Only the events that this one needs are told, so any of its runs tells the same.

use std::collections::BTreeSet;

use super::answer::Seen;
use super::kind::Kind;
use super::question::Asked;
use crate::record::journal::{Call, JournalEvent};

/// An account that would be longer is cut here, and says so.
const MOST_STEPS: usize = 120;
/// Of lines that are visited one after another, this many make one step.
const LINES_A_STEP: usize = 20;
const CUT: &str = "The steps after these are left out.";

struct Teller<'a> {
    asked: &'a Asked,
    steps: Vec<String>,
    /// Visits that are not told yet, and the callee that made them, if one did.
    lines: Vec<String>,
    callee: Option<&'a str>,
}

impl Asked {
    /// Empty if the answer was only counted.
    pub fn account<'a>(&'a self, seen: &Seen<'a>) -> Vec<String> {
        let mut teller = Teller { asked: self, steps: Vec::new(), lines: Vec::new(), callee: None };
        let (name, details) = (self.target.full_name(), &self.question.details);
        let is_told = self.question.kind != Kind::CallCount && (self.has_steps || !self.question.kind.is_counted());
        for (test, watched) in seen.iter().filter(|_| is_told) {
            for call in watched.calls.iter().filter(|call| details.call.is_none_or(|number| number == call.number)) {
                let place = if seen.len() > 1 { format!(" in {test}") } else { String::new() };
                let code = if self.question.kind == Kind::WhatIf { ", with the code as it is" } else { "" };
                teller.say(format!("Call {} of `{name}` starts{place}{code}.", call.number));
                teller.tell(call);
                teller.flush();
                if teller.steps.len() > MOST_STEPS {
                    teller.steps.truncate(MOST_STEPS);
                    return [teller.steps, vec![CUT.into()]].concat();
                }
            }
        }
        teller.steps
    }
}

/// A journal's text for a value, if that is a literal.
fn literal(value: &str) -> Option<&str> {
    Some(value).filter(|value| !value.starts_with('!'))
}

impl<'a> Teller<'a> {
    fn flush(&mut self) {
        let of = self.callee.map_or(String::new(), |name| format!(" of `{name}`"));
        match &std::mem::take(&mut self.lines)[..] {
            [] => {}
            [line] => self.steps.push(format!("Line {line}{of} is visited.")),
            lines => self.steps.push(format!("Lines {}{of} are visited.", lines.join(", "))),
        }
    }

    fn say(&mut self, step: String) {
        self.flush();
        self.steps.push(step);
    }

    fn visit(&mut self, callee: Option<&'a str>, line: u32) {
        if callee != self.callee || self.lines.len() == LINES_A_STEP {
            self.flush();
        }
        self.callee = callee;
        self.lines.push(line.to_string());
    }

    fn tell(&mut self, call: &'a Call) {
        let asked = self.asked;
        let (kind, details, line) = (asked.question.kind, &asked.question.details, asked.line());
        let reading = asked.reading();
        let (name, text) = reading.map_or_else(Default::default, |reading| (reading.name(), reading.text));
        let is_about_loop = kind.is_about_loop();
        let is_condition = |at| asked.target.function.statements.get(at).is_some_and(|it| it.condition.is_some());
        let (mut current, mut visits, mut iterations, mut used) = (None, 0, 0, BTreeSet::new());
        for event in &call.events {
            if self.steps.len() > MOST_STEPS {
                return;
            }
            let step = match event {
                JournalEvent::Read(read, value) if *read == name => {
                    current = literal(value);
                    None
                }
                JournalEvent::Argument(name, value) if kind == Kind::Arguments => {
                    literal(value).map(|value| format!("`{name}` is {value}."))
                }
                JournalEvent::Visit(_) | JournalEvent::Cut if kind == Kind::Arguments => return,
                JournalEvent::Visit(at) if *at == line && !name.is_empty() && kind != Kind::AfterIteration => {
                    visits += 1;
                    let value = current.map_or(String::new(), |value| format!(" Just before it, `{text}` is {value}."));
                    Some(format!("Line {at} has its visit {visits}.{value}"))
                }
                JournalEvent::Visit(at) => {
                    self.visit(None, *at);
                    None
                }
                JournalEvent::Inner(callee, at) if kind == Kind::CrossPath => {
                    self.visit(Some(callee), *at);
                    None
                }
                JournalEvent::Start(callee, _, depth, from) if kind.follows_callees() => {
                    let from = from.map_or(String::new(), |from| format!(", called from line {from}"));
                    Some(format!("`{callee}` starts at depth {depth}{from}."))
                }
                JournalEvent::True(at) | JournalEvent::False(at)
                    if matches!(kind, Kind::Branches | Kind::BranchShare) && is_condition(at) =>
                {
                    Some(format!("The condition on line {at} is {}.", matches!(event, JournalEvent::True(_))))
                }
                JournalEvent::Loop(at) if kind == Kind::IterationRange && *at == line => {
                    iterations = 0;
                    Some(format!("The loop on line {at} begins."))
                }
                JournalEvent::False(at) if kind == Kind::IterationRange && *at == line => {
                    Some("The loop ends without a `break`.".into())
                }
                JournalEvent::True(at) if is_about_loop && *at == line => {
                    iterations += 1;
                    Some(format!("Iteration {iterations} begins."))
                }
                JournalEvent::Iterated(at) if kind == Kind::AfterIteration && *at == line => {
                    let value = current.map_or(String::new(), |value| format!(", and `{text}` is {value}"));
                    Some(format!("Iteration {iterations} ends{value}."))
                }
                JournalEvent::Bound(bound, value) if kind == Kind::History && details.var.as_ref() == Some(bound) => {
                    literal(value).map(|value| format!("`{bound}` is bound to {value}."))
                }
                JournalEvent::Use(name, defined, at) if kind.is_about_flow() && used.insert((name, defined, at)) => {
                    Some(format!("Line {at} uses the `{name}` that line {defined} defined."))
                }
                JournalEvent::Raised(class) => Some(format!("{class} is raised, or reaches the call.")),
                JournalEvent::Caught(class) => Some(format!("An `except` clause handles the {class}.")),
                JournalEvent::Escaped(class, message) => Some(match message.strip_prefix('=') {
                    Some(message) if kind == Kind::Raises => {
                        format!("The {class} escapes, with the message {message:?}.")
                    }
                    _ => format!("The {class} escapes."),
                }),
                JournalEvent::Returned(value) if kind == Kind::Returns => {
                    literal(value).map(|value| format!("The call returns {value}."))
                }
                _ => None,
            };
            step.into_iter().for_each(|step| self.say(step));
            let has_iterated = matches!(event, JournalEvent::Iterated(at) if *at == line);
            if details.visit == Some(visits) || has_iterated && details.iteration == Some(iterations) {
                return;
            }
        }
    }
}
