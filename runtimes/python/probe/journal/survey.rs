//! The survey: counts every step of the followed functions, and the steps that could not have been guessed.
//!
//! A step is a visit, the start of a callee, or the end of a call. Before each, the survey guesses it from the steps so
//! far, as a compressor does. A loop of a fixed or steadily changing length, a pattern that repeats and a branch that
//! follows from a recent one are soon guessed right, however long they go on. The wrong guesses are the irregular work.
//!
//! A reader need not work out each of them, though. Where a decision only sorts its input into classes, one member of
//! each class is worked out and the others are tallied. A class is a way through the present iteration of each call on
//! the stack. A condition that turns on what earlier steps have left has no classes.
//!
//! Nothing here depends on an address, so equal runs give equal counts.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{Result, Write};

use super::events::list;
use super::{Frame, Journal};
use crate::python::{self, Object};
use crate::table::Table;
use crate::window;

/// Work is counted in eighths of a wrong guess. Code that runs for the first time has only to be read.
const WRONG_GUESS: u64 = 8;
const FIRST_READING: u64 = 2;
const TALLY: u64 = 1;
/// Classes beyond this many are not remembered, which bounds the memory. Such a run is far above the top rung.
const MOST_CLASSES: usize = 1 << 17;
const GUESS_BITS: u32 = 17;
/// Stands for the end of a call, where the number of a site would stand.
const END: u32 = u32::MAX;

pub struct Survey {
    pub is_on: bool,
    pub work: u64,
    functions: Vec<Function>,
    by_name: Table,
    sites: Vec<Site>,
    by_place: Table,
    /// The calls that are under way, outermost first.
    stack: Vec<Running>,
    guesses: Vec<Guess>,
    /// The latest outcomes of the sites that have several, a byte each.
    recent: u64,
    /// The classes that have been worked out, and their number.
    classes: (Table, usize),
}

#[derive(Default)]
struct Function {
    name: Object,
    /// The work during its calls, and the work so far when the last of them ended.
    during: u64,
    until: u64,
    running: u32,
}

/// A line, or the start of a callee from a line. Line zero is the function's own start.
#[derive(Default)]
struct Site {
    function: u32,
    line: u32,
    callee: Option<u32>,
    count: u64,
    /// The work of guessing what follows it.
    work: u64,
    /// What followed it last, and whether anything else ever has.
    last: Option<u32>,
    has_choice: bool,
    /// What followed it, half a byte each.
    history: u128,
    /// For how long `last` has followed, and the lengths of the runs before that, latest first.
    run: u32,
    runs: [u32; 6],
}

struct Running {
    frame: usize,
    facts: Frame,
    site: u32,
    /// Its caller's site and then its own outcomes, a byte each.
    path: u64,
    began: u64,
    /// The class of its start, and that of its steps since its latest iteration began.
    entry: u64,
    class: u64,
    /// The line that it visited last, and whether that turns on what earlier steps have left.
    line: u32,
    is_carried: bool,
}

/// What has followed in one context.
#[derive(Clone, Copy, Default)]
struct Guess {
    check: u32,
    next: u32,
    right: u16,
    wrong: u16,
    /// One wrong guess does not change the guess.
    credit: u8,
}

impl Guess {
    /// A context that has never misled is trusted before any that has, however often that was right.
    fn trust(self) -> u32 {
        let (right, wrong) = (u32::from(self.right), u32::from(self.wrong));
        if wrong == 0 && right > 0 { (1 << 15) + right } else { ((right + 1) << 15) / (right + wrong + 2) }
    }

    fn learn(&mut self, next: u32) {
        if self.next == next {
            (self.right, self.credit) = (self.right.saturating_add(1), (self.credit + 1).min(3));
        } else {
            self.wrong = self.wrong.saturating_add(1);
            match self.credit.checked_sub(1) {
                Some(credit) => self.credit = credit,
                None => self.next = next,
            }
        }
    }
}

fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash.rotate_left(23) ^ word).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ product >> 29
}

impl Survey {
    pub const fn new() -> Self {
        Self {
            is_on: false,
            work: 0,
            functions: Vec::new(),
            by_name: Table::new(),
            sites: Vec::new(),
            by_place: Table::new(),
            stack: Vec::new(),
            guesses: Vec::new(),
            recent: 0,
            classes: (Table::new(), 0),
        }
    }

    /// It takes over the largest table of an earlier survey, since fresh pages cost more than emptying them.
    pub fn begin(&mut self, earlier: Self) {
        (self.is_on, self.guesses) = (true, earlier.guesses);
        self.guesses.clear();
        self.guesses.resize(1 << GUESS_BITS, Guess::default());
    }

    fn function(&mut self, name: Object) -> u32 {
        self.by_name.get(name).unwrap_or_else(|| {
            self.by_name.insert(name, self.functions.len());
            self.functions.push(Function { name, ..Function::default() });
            self.functions.len() - 1
        }) as u32
    }

    fn site(&mut self, function: u32, line: u32, callee: Option<u32>) -> u32 {
        let key = 1 << 63 | callee.map_or(0, |callee| callee as usize + 1) << 43 | (line as usize) << 20;
        let key = mix(0, (key | function as usize) as u64).max(1) as usize;
        self.by_place.get(key).unwrap_or_else(|| {
            self.by_place.insert(key, self.sites.len());
            self.sites.push(Site { function, line, callee, ..Site::default() });
            self.sites.len() - 1
        }) as u32
    }

    /// Whether the most trusted of a site's contexts guesses this step. Each then learns it.
    fn guess(&mut self, from: u32, path: u64, next: u32) -> bool {
        let Site { history, run, runs, last, .. } = self.sites[from as usize];
        let (last, low) = (u64::from(last.unwrap_or(END)), history as u64);
        let in_run = |earlier: &[u32]| earlier.iter().fold(mix(last, run.into()), |hash, run| mix(hash, (*run).into()));
        // Runs of two outcomes alternate, so these are the last two of the present one.
        let is_due = i64::from(run) == 2 * i64::from(runs[1]) - i64::from(runs[3]);
        let contexts = [
            0,
            mix(last, is_due.into()),
            low & 0xFFFF,
            path & 0xFFFF,
            self.recent & 0xFF_FFFF,
            in_run(&[]),
            in_run(&runs[..2]),
            low & 0xFFFF_FFFF_FFFF,
            path,
            self.recent,
            in_run(&runs),
            mix(low, (history >> 64) as u64),
        ];
        let mut best = (0, END - 1);
        for (order, context) in (0..).zip(contexts) {
            let hash = mix(mix(from.into(), order), context);
            let (guess, check) = (&mut self.guesses[(hash >> (64 - GUESS_BITS)) as usize], hash as u32 | 1);
            if guess.check == check {
                best = if guess.trust() >= best.0 { (guess.trust(), guess.next) } else { best };
                guess.learn(next);
            } else {
                *guess = Guess { check, next, ..Guess::default() };
            }
        }
        best.1 == next
    }

    /// The work of a wrong guess that leads into this class.
    fn work_in(&mut self, class: u64) -> u64 {
        let ((known, count), key) = (&mut self.classes, class.max(1) as usize);
        if known.get(key).is_some() {
            return TALLY;
        }
        if *count < MOST_CLASSES {
            known.insert(key, 0);
            *count += 1;
        }
        WRONG_GUESS
    }

    /// The innermost call goes from its site to another, or ends.
    fn step(&mut self, next: u32) -> Option<()> {
        let &Running { site: from, path, class, is_carried, .. } = self.stack.last()?;
        let class = mix(class, next.into());
        let site = &mut self.sites[from as usize];
        site.has_choice |= site.last.is_some_and(|last| last != next);
        let (is_new, has_choice, byte) = (site.last.is_none(), site.has_choice, mix(0, next.into()) >> 56);
        let is_wrong = has_choice && !self.guess(from, path, next);
        let work = match (is_wrong, is_carried) {
            (true, true) => WRONG_GUESS,
            (true, false) => self.work_in(class),
            (false, _) => FIRST_READING * u64::from(is_new),
        };
        let (site, running) = (&mut self.sites[from as usize], self.stack.last_mut()?);
        if site.last.replace(next) != Some(next) {
            site.runs.rotate_right(1);
            site.runs[0] = core::mem::take(&mut site.run);
        }
        site.run = site.run.saturating_add(1);
        // Sites are numbered as they are met, so the few that can follow this one mostly differ in their last bits.
        site.history = site.history << 4 | u128::from(next % 15 + 1);
        site.work += work * u64::from(window::is_open());
        self.work += work;
        if has_choice {
            (running.path, self.recent) = (path << 8 | byte, self.recent << 8 | byte);
        }
        (running.site, running.class) = (next, class);
        self.sites.get_mut(next as usize)?.count += u64::from(window::is_open());
        Some(())
    }

    fn push(&mut self, frame: usize, facts: Frame) -> u32 {
        let function = self.function(facts.name);
        let site = self.site(function, facts.line, None);
        let path = self.stack.last().map_or(0, |caller| mix(0, caller.site.into()) >> 56);
        self.functions[function as usize].running += 1;
        let (entry, began) = (mix(self.stack.last().map_or(0, |caller| caller.class), site.into()), self.work);
        self.stack.push(Running { frame, facts, site, path, began, entry, class: entry, line: 0, is_carried: false });
        site
    }

    /// Its part of the journal's JSON.
    pub fn write(&self, out: &mut String) -> Result {
        out.push_str(r#"{"functions":"#);
        list(out, &self.functions, |out, &Function { name, during, until, .. }| {
            // SAFETY: the name is a constant of a code object that the journal keeps, and a report holds the GIL.
            write!(out, r#"["{}",{during},{until}]"#, unsafe { python::text(name) }.unwrap_or(""))
        })?;
        out.push_str(r#","sites":"#);
        list(out, self.sites.iter().filter(|site| site.count > 0), |out, site| {
            let Site { function, line, count, work, .. } = site;
            match site.callee {
                Some(callee) => write!(out, "[{function},{line},{callee},{count},{work}]"),
                None => write!(out, "[{function},{line},null,{count},{work}]"),
            }
        })?;
        out.write_char('}')
    }
}

impl Journal {
    /// No hook tells of a call's end, so that is noticed when one that is no deeper goes on.
    pub(super) fn end_calls(&mut self, least_depth: u32) {
        while let Some(running) = self.survey.stack.last().filter(|running| running.facts.depth >= least_depth) {
            let &Running { facts, site, began, .. } = running;
            let survey = &mut self.survey;
            if !facts.is_resumable {
                survey.step(END);
            }
            survey.stack.pop();
            let function = &mut survey.functions[survey.sites[site as usize].function as usize];
            (function.running, function.until) = (function.running - 1, survey.work);
            function.during += (survey.work - began) * u64::from(function.running == 0);
            if let Some(call) = facts.call {
                self.calls[call as usize].work[1] = survey.work;
            }
        }
    }

    /// Makes a frame the innermost call. A generator may have been resumed.
    fn go_on(&mut self, frame: usize) {
        let facts = self.frames[frame];
        self.end_calls(facts.depth + 1);
        if self.survey.stack.last().is_none_or(|running| running.frame != frame) {
            self.end_calls(facts.depth);
            self.survey.push(frame, facts);
        }
    }

    pub(super) fn survey_start(&mut self, frame: usize, caller: Option<usize>) {
        let facts = self.frames[frame];
        self.end_calls(facts.depth);
        if let Some(caller) = caller {
            self.go_on(caller);
            let Frame { name, line, .. } = self.frames[caller];
            let (function, callee) = (self.survey.function(name), self.survey.function(facts.name));
            let site = self.survey.site(function, line, Some(callee));
            self.survey.step(site);
        }
        let site = self.survey.push(frame, facts);
        self.survey.sites[site as usize].count += u64::from(window::is_open());
    }

    /// The call that has just started is written down.
    pub(super) fn survey_call(&mut self, call: u32) {
        self.survey.stack.last_mut().into_iter().for_each(|running| running.facts.call = Some(call));
    }

    pub(super) fn survey_visit(&mut self, frame: usize, line: u32, is_carried: bool) {
        self.go_on(frame);
        let function = self.survey.function(self.frames[frame].name);
        let site = self.survey.site(function, line, None);
        self.survey.step(site);
        if let Some(running) = self.survey.stack.last_mut() {
            // Going back in the text begins an iteration.
            if line <= running.line {
                running.class = mix(running.entry, site.into());
            }
            (running.line, running.is_carried) = (line, is_carried);
        }
    }
}
