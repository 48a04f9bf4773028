//! Works a question's answer out of what its function did.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::kind::Kind;
use super::question::{Asked, nearest_line};
use crate::language::python::syntax::value::Literal;
use crate::record::journal::{Call, JournalEvent, Watched};

/// Why a question has no answer.
#[derive(Debug, Clone)]
pub struct Unanswered {
    pub message: String,
    /// The next step, as a sentence.
    pub hint: String,
    /// Whether it has one in the usual world, which another world does not share.
    pub is_unstable: bool,
}

pub type Answered<T = Value> = Result<T, Unanswered>;

pub fn unanswered<T>(message: impl Into<String>, hint: impl Into<String>) -> Answered<T> {
    Err(Unanswered { message: message.into(), hint: hint.into(), is_unstable: false })
}

/// What the function did in each of the question's tests, by the test's id.
pub type Seen<'a> = [(&'a str, &'a Watched)];

const ASK_FOR_COUNTS: &str = "Ask for a count, such as --kind line-counts.";
const ASK_FOR_PARTS: &str = "Ask for a part of it, such as an attribute or len(...).";

/// The lines that a call visits, in order.
pub fn visits(call: &Call) -> impl Iterator<Item = u32> {
    call.events.iter().filter_map(|event| if let JournalEvent::Visit(line) = event { Some(*line) } else { None })
}

/// The values that a reading has at the events that `is_wanted` picks.
pub fn readings<'a>(call: &'a Call, name: &str, is_wanted: impl Fn(&JournalEvent) -> bool) -> Vec<&'a str> {
    let (mut current, mut found) = ("!is not set", Vec::new());
    for event in &call.events {
        match event {
            JournalEvent::Read(read, value) if read == name => current = value,
            _ if is_wanted(event) => found.push(current),
            _ => {}
        }
    }
    found
}

/// The visits of a line that are written down, by their numbers, with the value that a reading has at each.
pub fn values_by_visit<'a>(call: &'a Call, name: &str, line: u32) -> Vec<(u32, &'a str)> {
    let mut count = 0;
    let numbers = call.events.iter().filter_map(|event| match event {
        JournalEvent::Visit(at) if *at == line => {
            count += 1;
            Some(count)
        }
        JournalEvent::Later(at, number) if *at == line => Some(*number),
        _ => None,
    });
    numbers
        .zip(readings(
            call,
            name,
            |event| matches!(event, JournalEvent::Visit(at) | JournalEvent::Later(at, _) if *at == line),
        ))
        .collect()
}

/// The lines that a call visits at all.
pub fn visited(call: &Call) -> impl Iterator<Item = u32> {
    visits(call)
        .chain(call.events.iter().filter_map(|e| if let JournalEvent::Later(line, _) = e { Some(*line) } else { None }))
}

/// By line, over all calls: the visits, and how often a condition held and did not.
pub fn line_counts(seen: &Seen) -> BTreeMap<u32, [u64; 3]> {
    let mut sums = BTreeMap::<u32, [u64; 3]>::new();
    for (line, counts) in seen.iter().flat_map(|(_, watched)| &watched.counts) {
        sums.entry(*line).or_default().iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
    }
    sums
}

pub fn all_calls<'a>(seen: &'a Seen) -> impl Iterator<Item = &'a Call> {
    seen.iter().flat_map(|(_, watched)| &watched.calls)
}

fn literal(text: &str, what: impl FnOnce() -> String) -> Answered<&str> {
    match text.strip_prefix('!') {
        Some("is not set") => unanswered(format!("{} is not set", what()), "Ask at a line where it has a value."),
        Some(why) if why.starts_with("raises") => unanswered(
            format!("{} {why}", what()),
            "It may use the function's locals, and built-ins such as len and sum.",
        ),
        Some(why) => unanswered(format!("{} {why}", what()), ASK_FOR_PARTS),
        None => Ok(text),
    }
}

fn counted<T: Ord>(things: impl IntoIterator<Item = T>) -> BTreeMap<T, u64> {
    let mut counts = BTreeMap::new();
    things.into_iter().for_each(|thing| *counts.entry(thing).or_default() += 1);
    counts
}

/// The events that match a pattern, as the expression makes them.
macro_rules! picked {
    ($events:expr, $pattern:pat $(if $guard:expr)? => $made:expr) => {
        $events.filter_map(|event| match event {
            $pattern $(if $guard)? => Some($made),
            _ => None,
        })
    };
}

impl Asked {
    /// For `what-if` this is only the first half: the lines that ran.
    pub fn answer(&self, seen: &Seen) -> Answered {
        let name = &self.target.name;
        if seen.iter().any(|(_, watched)| watched.threads > 1) {
            let message = format!("{name} is called in several threads, whose order is not fixed");
            return unanswered(message, "Ask about a function that one thread calls.");
        }
        let count: u32 = seen.iter().map(|(_, watched)| watched.count).sum();
        if self.question.kind == Kind::CallCount {
            return Ok(json!(count));
        }
        if count == 0 {
            return unanswered(format!("{name} is never called"), "");
        }
        if self.question.kind.is_total() {
            let total = usize::from(self.question.kind == Kind::TotalCalls);
            return Ok(json!(seen.iter().map(|(_, watched)| watched.totals[total]).sum::<u64>()));
        }
        if self.question.kind.is_counted() {
            return self.counted(line_counts(seen));
        }
        let Some(number) = self.question.details.call else { return self.over_all_calls(seen) };
        match all_calls(seen).find(|call| call.number == number) {
            Some(call) => self.about_one_call(call),
            None => {
                unanswered(format!("call {number} of {name} does not happen"), format!("The last is call {count}."))
            }
        }
    }

    fn counted(&self, counts: BTreeMap<u32, [u64; 3]>) -> Answered {
        if self.question.details.line.is_some() {
            self.require_visit(counts.keys().copied())?;
        }
        let (statements, at) =
            (&self.target.function.statements, |line| counts.get(&line).copied().unwrap_or_default());
        let [_, held, failed] = at(self.line());
        Ok(match self.question.kind {
            Kind::LineCounts => statements.keys().map(|line| (line.to_string(), at(*line)[0])).collect(),
            Kind::Branches => {
                let conditions = statements.iter().filter(|(_, statement)| statement.condition.is_some());
                conditions.map(|(line, _)| (line.to_string(), json!(at(*line)[1..]))).collect()
            }
            Kind::TotalIterations => json!(held),
            Kind::LinesRun => json!(counts.values().map(|counts| counts[0]).sum::<u64>()),
            Kind::BranchShare => json!(held as f64 / (held + failed).max(1) as f64),
            _ => counts.keys().copied().collect(),
        })
    }

    pub fn about_one_call(&self, call: &Call) -> Answered {
        let (details, line, events) = (&self.question.details, self.line(), call.events.iter());
        let var = details.var.as_deref().unwrap_or("");
        if details.line.is_some() {
            self.require_visit(visited(call))?;
        }
        self.require_clear([call])?;
        let nth = |noun: &str, number: Option<u32>, values: Vec<&str>| -> Answered {
            let number = number.unwrap_or(1);
            let Some(value) = values.get(number as usize - 1) else {
                let hint = match values.len() {
                    0 => "It has none in this call.".into(),
                    last => format!("The last is {noun} {last}."),
                };
                return unanswered(format!("line {line} has no {noun} {number} in call {}", call.number), hint);
            };
            Ok(json!(literal(value, || format!("`{var}`, at {noun} {number} of line {line},"))?))
        };
        Ok(match self.question.kind {
            Kind::Path => visits(call).collect(),
            Kind::Iterations => json!(picked!(events, JournalEvent::True(at) if *at == line => ()).count()),
            Kind::AfterIteration => {
                let values = readings(call, var, |event| matches!(event, JournalEvent::Iterated(at) if *at == line));
                nth("iteration", details.iteration, values)?
            }
            Kind::Value if call.is_cut => {
                let found =
                    values_by_visit(call, var, line).into_iter().find(|(visit, _)| Some(*visit) == details.visit);
                json!(literal(found.map_or("!is not written down", |(_, value)| value), || format!("`{var}`"))?)
            }
            Kind::Value => nth("visit", details.visit, self.values_at_line(call))?,
            Kind::History => picked!(events, JournalEvent::Bound(name, value) if name == var => value)
                .map(|value| literal(value, || format!("a value of `{var}`")))
                .collect::<Answered<_>>()?,
            Kind::Arguments => picked!(events, JournalEvent::Argument(name, value) => (name, value))
                // The object that a method is called on is no argument in the call's text.
                .filter(|(name, value)| !(self.is_receiver(name) && Literal::parse(value).is_none()))
                .map(|(name, value)| Ok((name, literal(value, || format!("the argument `{name}`"))?)))
                .collect::<Answered<_>>()?,
            Kind::Returns => match picked!(events, JournalEvent::Returned(value) => value).next() {
                Some(value) => json!(literal(value, || "the result".into())?),
                None => return unanswered(format!("call {} does not return", call.number), "Try --kind raises."),
            },
            Kind::DefUse => json!(pairs([call])?),
            Kind::Raises => match picked!(events, JournalEvent::Escaped(class, message) => (class, message)).next() {
                Some((class, message)) => match message.strip_prefix('=') {
                    Some(message) => json!({"type": class, "message": message}),
                    None => {
                        let why = message.trim_start_matches('!');
                        return unanswered(
                            format!("the message of the {class} {why}"),
                            "--kind raising-tests gives its type.",
                        );
                    }
                },
                None => Value::Null,
            },
            Kind::Caught => picked!(events, JournalEvent::Caught(class) => class.as_str()).collect(),
            Kind::CrossPath => {
                let own = self.target.full_name();
                let step = |event: &JournalEvent| match event {
                    JournalEvent::Visit(line) => Some(json!([own, line])),
                    JournalEvent::Inner(name, line) => Some(json!([name, line])),
                    _ => None,
                };
                events.filter_map(step).collect()
            }
            Kind::CallOrder => picked!(events, JournalEvent::Start(name, ..) => name.as_str()).collect(),
            Kind::Dispatch => {
                picked!(events, JournalEvent::Start(name, _, _, at) if *at == Some(line) => name.as_str()).collect()
            }
            _ => json!(picked!(events, JournalEvent::Start(_, _, depth, _) => *depth).max().unwrap_or(1)),
        })
    }

    /// Whether a parameter is the `self` or `cls` of a method.
    pub fn is_receiver(&self, name: &str) -> bool {
        matches!(name, "self" | "cls") && self.target.function.parameters.first().is_some_and(|first| first == name)
    }

    fn over_all_calls(&self, seen: &Seen) -> Answered {
        if seen.iter().any(|(_, watched)| watched.calls.len() < watched.count as usize) {
            return unanswered("not all of its calls are written down", ASK_FOR_COUNTS);
        }
        let line = self.line();
        let events = || all_calls(seen).flat_map(|call| &call.events);
        if self.question.details.line.is_some() {
            self.require_visit(all_calls(seen).flat_map(visited))?;
        }
        self.require_clear(all_calls(seen))?;
        Ok(match self.question.kind {
            Kind::IterationRange => iteration_range(events(), line),
            Kind::ValueRange => {
                let values: Vec<_> = self.ordered_values(seen)?.into_iter().flatten().collect();
                let extreme = |wanted| {
                    let beyond = |best: &(&str, Literal), next: &(&str, Literal)| next.1.order(&best.1) == Some(wanted);
                    values
                        .iter()
                        .reduce(|best, next| if beyond(best, next) { next } else { best })
                        .map(|(text, _)| *text)
                };
                json!({"min": extreme(Ordering::Less), "max": extreme(Ordering::Greater)})
            }
            Kind::ValueSet => {
                let texts: BTreeSet<&str> = self.literals(seen)?.into_iter().flatten().collect();
                let distinct: BTreeMap<_, _> =
                    texts.into_iter().map(|text| (Literal::parse(text).ok_or(text), text)).collect();
                let mut values = Vec::from_iter(distinct);
                if let Some(Ok(first)) = values.first().map(|(value, _)| value.clone())
                    && values.iter().all(|(value, _)| value.as_ref().is_ok_and(|value| value.order(&first).is_some()))
                {
                    values.sort_by(|(a, _), (b, _)| {
                        a.iter().zip(b).find_map(|(a, b)| a.order(b)).unwrap_or(Ordering::Equal)
                    });
                }
                values.into_iter().map(|(_, text)| text).collect()
            }
            Kind::DefUseCounts => {
                let by_test = seen.iter().map(|(_, watched)| pairs(&watched.calls)).collect::<Answered<Vec<_>>>()?;
                let counts = counted(by_test.into_iter().flatten());
                counts.into_iter().map(|((name, defined, used), tests)| json!([name, defined, used, tests])).collect()
            }
            Kind::RaisingTests => {
                let first = |watched: &Watched| {
                    let events = watched.calls.iter().flat_map(|call| &call.events);
                    picked!(events, JournalEvent::Escaped(class, _) => class.clone()).next()
                };
                seen.iter().filter_map(|(test, watched)| Some((*test, first(watched)?))).collect()
            }
            Kind::ExceptionCounts => json!(counted(picked!(events(), JournalEvent::Raised(class) => class))),
            Kind::CallCounts => {
                // In a recursion, several calls see one start.
                let starts = seen.iter().flat_map(|(_, watched)| {
                    let events = watched.calls.iter().flat_map(|call| &call.events);
                    picked!(events, JournalEvent::Start(name, serial, ..) => (serial, name))
                        .collect::<BTreeMap<_, _>>()
                        .into_values()
                });
                json!(counted(starts))
            }
            Kind::Invariant => {
                let outcomes = self.literals(seen)?.concat();
                let held = outcomes.iter().filter(|outcome| **outcome == "True").count();
                json!({"held": held, "violated": outcomes.len() - held})
            }
            _ => {
                let by_call = self.ordered_values(seen)?;
                let steps =
                    counted(by_call.iter().flat_map(|values| values.windows(2)).map(|two| two[1].1.order(&two[0].1)));
                let count = |step| steps.get(&Some(step)).copied().unwrap_or(0);
                json!({"up": count(Ordering::Greater), "down": count(Ordering::Less), "same": count(Ordering::Equal)})
            }
        })
    }

    fn require_clear<'a>(&self, calls: impl IntoIterator<Item = &'a Call>) -> Answered<()> {
        let (kind, calls) = (self.question.kind, Vec::from_iter(calls));
        let outlasts_cut =
            matches!(kind, Kind::Value | Kind::AfterIteration | Kind::Arguments | Kind::Returns | Kind::Raises);
        let lacks_steps = |call: &&Call| call.is_cut && !outlasts_cut && !kind.is_about_flow();
        if calls.iter().any(|call| lacks_steps(call) || call.lacks_callees && kind.follows_callees()) {
            return unanswered("a call is too long to be written down", ASK_FOR_COUNTS);
        }
        let (needed, hint) = match (self.question.kind, &self.question.details.var) {
            (Kind::History, Some(var)) => (format!("bound {var}"), "Ask for its value at a line, with --kind value."),
            (Kind::Caught, _) => ("caught".into(), "--kind path tells which clauses run."),
            (Kind::ExceptionCounts, _) => ("raised".into(), "--kind raises tells what escapes."),
            _ => return Ok(()),
        };
        let events = calls.into_iter().flat_map(|call| &call.events);
        let mut reasons = picked!(events, JournalEvent::Unclear(about, why) if *about == needed => why);
        reasons.next().map_or(Ok(()), |why| unanswered(why, hint))
    }

    fn require_visit(&self, visited: impl Iterator<Item = u32>) -> Answered<()> {
        let (line, statements) = (self.line(), &self.target.function.statements);
        let visited: BTreeSet<u32> = visited.collect();
        if visited.contains(&line) {
            return Ok(());
        }
        let fits = |other: &u32| match (self.question.kind, statements.get(other)) {
            (kind, Some(other)) if kind.is_about_loop() => other.role.is_loop(),
            (Kind::WhatIf | Kind::BranchShare, Some(other)) => other.condition.is_some(),
            _ => true,
        };
        let hint = match nearest_line(visited.into_iter().filter(fits), line) {
            Some(nearest) => format!("The nearest that runs is line {nearest}."),
            None => "No line of its kind runs. Name another test or call.".into(),
        };
        let place = self.question.details.call.map_or("these tests".into(), |call| format!("call {call}"));
        unanswered(format!("line {line} never runs in {place}"), hint)
    }

    fn values_at_line<'a>(&self, call: &'a Call) -> Vec<&'a str> {
        let name = self.reading().map(|reading| reading.name()).unwrap_or_default();
        readings(call, &name, |event| matches!(event, JournalEvent::Visit(at) if *at == self.line()))
    }

    /// The values at the line, by call.
    fn literals<'a>(&self, seen: &'a Seen) -> Answered<Vec<Vec<&'a str>>> {
        let text = self.reading().map(|reading| reading.text).unwrap_or_default();
        let check = |value| literal(value, || format!("`{text}`, at a visit of line {},", self.line()));
        all_calls(seen).map(|call| self.values_at_line(call).into_iter().map(check).collect()).collect()
    }

    /// The same, if they are all numbers or all strings.
    fn ordered_values<'a>(&self, seen: &'a Seen) -> Answered<Vec<Vec<(&'a str, Literal)>>> {
        let (mut first, mut parsed) = (None::<Literal>, BTreeMap::new());
        let mut parse = |text: &'a str| {
            let value = parsed.entry(text).or_insert_with(|| Literal::parse(text)).clone();
            match value.filter(|value| value.order(first.get_or_insert_with(|| value.clone())).is_some()) {
                Some(value) => Ok((text, value)),
                None => unanswered(
                    format!("the values are not all numbers or all strings, so they have no order: one is {text}"),
                    "Try --kind value-set, or len(...) of the variable.",
                ),
            }
        };
        self.literals(seen)?.into_iter().map(|values| values.into_iter().map(&mut parse).collect()).collect()
    }
}

fn pairs<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Answered<BTreeSet<(&'a str, u32, u32)>> {
    let events = calls.into_iter().flat_map(|call| &call.events);
    let pairs: BTreeSet<_> =
        picked!(events, JournalEvent::Use(name, defined, used) => (name.as_str(), *defined, *used)).collect();
    match pairs.iter().find(|(_, defined, _)| *defined == 0) {
        Some((name, _, used)) => unanswered(
            format!("line {used} reads `{name}`, which a statement that did not finish may have bound"),
            "Ask about another call.",
        ),
        None => Ok(pairs),
    }
}

fn iteration_range<'a>(events: impl Iterator<Item = &'a JournalEvent>, line: u32) -> Value {
    let (mut lengths, mut breaks, mut is_exhausted) = (Vec::<u64>::new(), 0, false);
    for event in events {
        match event {
            JournalEvent::Loop(at) if *at == line => {
                lengths.push(0);
                is_exhausted = false;
            }
            JournalEvent::True(at) if *at == line => lengths.last_mut().into_iter().for_each(|length| *length += 1),
            JournalEvent::False(at) if *at == line => is_exhausted = true,
            JournalEvent::After(at) if *at == line => breaks += u64::from(!is_exhausted),
            _ => {}
        }
    }
    json!({"min": lengths.iter().min(), "max": lengths.iter().max(), "total": lengths.iter().sum::<u64>(), "breaks": breaks})
}
