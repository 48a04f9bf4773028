//! The journal: what rewritten functions say of themselves as they run. `driver/_foretrace_driver/observing` rewrites
//! them, and notes the rare events. The frequent ones are noted here, since a hook in Python costs ten statements.
//!
//! A hook finds its call by its caller's frame, so rewritten code has no variable that the original lacks.

mod events;
pub mod hooks;
mod readings;
mod survey;

use alloc::string::String;
use alloc::vec::Vec;

use events::{Events, Tag};
use readings::{Reading, Shown};
use survey::Survey;

use crate::frames::{Direct, Reader};
use crate::python::{Object, api};
use crate::state::Lock;
use crate::table::Table;
use crate::{os, window};

/// It is never held while Python code runs, which may call a hook or let another thread do so.
static JOURNAL: Lock<Journal> = Lock::new(EMPTY);

const EMPTY: Journal = Journal {
    driver: 0,
    follows_callees: false,
    watches: Vec::new(),
    calls: Vec::new(),
    frames: Vec::new(),
    by_address: Table::new(),
    chain: Vec::new(),
    variables: Vec::new(),
    uses: Vec::new(),
    shown: Vec::new(),
    starts: 0,
    events: Events::new(),
    survey: Survey::new(),
};

struct Journal {
    /// The module that is called back.
    driver: Object,
    follows_callees: bool,
    watches: Vec<Watch>,
    /// Those that are written down.
    calls: Vec<Call>,
    frames: Vec<Frame>,
    /// The index in `frames`. An entry whose code is not that of the frame there now is left from an earlier one.
    by_address: Table,
    /// Room for `link`.
    chain: Vec<usize>,
    variables: Vec<Variable>,
    uses: Vec<Use>,
    shown: Vec<Shown>,
    starts: u32,
    events: Events,
    survey: Survey,
}

/// What is wanted of one function, and what has been seen of it.
#[derive(Default)]
struct Watch {
    def_line: u32,
    /// The locals whose uses are wanted, and whether each is a parameter.
    locals: Vec<(String, bool)>,
    /// The numbers of the calls to write down, in order; or all of them.
    wanted: Option<Vec<u32>>,
    readings: Vec<Reading>,
    /// What each call may write of its own steps, and of its callees'.
    room: [u32; 2],
    count: u32,
    /// Over all calls, by the line from `def` on: the visits, and how often a condition was true and false.
    counts: Vec<[u64; 3]>,
    /// During its calls, in all followed functions: the visits, and the starts.
    totals: [u64; 2],
    first_thread: usize,
    has_several_threads: bool,
    /// Whether the driver has said where the frames keep what is read.
    is_placed: bool,
}

struct Call {
    watch: u32,
    number: u32,
    depth: u32,
    /// Where its entries of `variables` and of `shown` begin.
    variables: u32,
    shown: u32,
    /// Whether an exception may be passing through it, so that the driver wants to hear of its next visit.
    is_unwinding: bool,
    /// What it may still write of its own steps, and of its callees'. Below zero, some are missing.
    room: [i64; 2],
    /// Once it has no room for its own steps: its visits so far, by the line from `def` on.
    visits: Option<Vec<u32>>,
    /// The survey's work as it started, as it ended, and when it last noted that.
    work: [u64; 3],
}

/// The entry for a line in a table that starts at the `def`.
fn at_line<T: Clone + Default>(table: &mut Vec<T>, def_line: u32, line: u32) -> &mut T {
    let index = line.saturating_sub(def_line) as usize;
    if table.len() <= index {
        table.resize(index + 1, T::default());
    }
    &mut table[index]
}

/// The frame of a rewritten function, or of a generator expression in one.
#[derive(Clone, Copy, Default)]
struct Frame {
    code: Object,
    name: Object,
    /// What it writes to, if anything. An expression is no call, but reads for the one that made it.
    call: Option<u32>,
    /// What counts its steps, if anything.
    watch: Option<u32>,
    is_expression: bool,
    /// Its callers change.
    is_resumable: bool,
    /// Whether a loop has just fetched its next item.
    has_fetched: bool,
    depth: u32,
    line: u32,
    /// The nearest frame below it on the stack that is written down.
    watcher: Option<usize>,
    /// A bit for each of the first 64 watches that has a call below it on the stack.
    below: u64,
}

impl Frame {
    /// `below`, with its own watch.
    #[inline]
    fn within(&self) -> u64 {
        self.below | self.watch.and_then(|watch| 1u64.checked_shl(watch)).unwrap_or(0)
    }
}

#[derive(Clone, Copy)]
struct Variable {
    /// Zero if unknown.
    defined: u32,
    last_use: Option<u32>,
}

/// One of the distinct uses of a variable in a call.
struct Use {
    defined: u32,
    line: u32,
    previous: Option<u32>,
}

/// The stack of the thread that has called a hook.
#[derive(Clone, Copy)]
struct Stack {
    memory: Direct,
    top: usize,
}

impl Stack {
    /// # Safety
    /// The interpreter has called out, and the value is dropped before that call returns.
    #[inline]
    unsafe fn new() -> Self {
        // SAFETY: by this function's contract.
        let memory = unsafe { Direct::new() };
        Self { memory, top: memory.top_frame((api().running_thread)()).unwrap_or(0) }
    }

    /// The address and the code of each frame, innermost first.
    #[inline]
    fn frames(self) -> impl Iterator<Item = (usize, Object)> {
        let mut next = self.top;
        core::iter::from_fn(move || {
            let address = Some(next).filter(|&address| address != 0)?;
            let frame = self.memory.frame(address)?;
            next = frame.caller;
            Some((address, frame.code))
        })
    }
}

impl Journal {
    #[inline]
    fn known(&self, (address, code): (usize, Object)) -> Option<usize> {
        self.by_address.get(address).filter(|&index| self.frames[index].code == code)
    }

    /// The innermost known frame. Above it may lie the driver's hook or, up to 3.11, a comprehension.
    #[inline]
    fn current(&self, stack: Stack) -> Option<usize> {
        stack.frames().find_map(|frame| self.known(frame))
    }

    #[inline]
    fn current_call(&self, stack: Stack) -> Option<u32> {
        self.frames[self.current(stack)?].call
    }

    fn put(&mut self, address: usize, frame: Frame) -> usize {
        let index = self.by_address.get(address).unwrap_or_else(|| {
            self.by_address.insert(address, self.frames.len());
            self.frames.push(Frame::default());
            self.frames.len() - 1
        });
        if core::mem::replace(&mut self.frames[index], frame).code != frame.code {
            // SAFETY: a frame that runs it keeps the code alive. This keeps its address and its constants for good.
            unsafe { (api().increment)(frame.code) };
        }
        index
    }

    /// Places the top frame on the nearest function's, and gives that. A generator's place is found anew each time.
    fn link(&mut self, top: usize, stack: Stack) -> Option<usize> {
        self.chain.clear();
        self.chain.push(top);
        let mut is_rooted = false;
        for frame in stack.frames().skip(1) {
            if let Some(index) = self.known(frame).filter(|&index| !self.frames[index].is_expression) {
                self.chain.push(index);
                is_rooted = !self.frames[index].is_resumable;
                if is_rooted {
                    break;
                }
            }
        }
        if !is_rooted {
            let outermost = &mut self.frames[*self.chain.last()?];
            (outermost.depth, outermost.watcher, outermost.below) = (1, None, 0);
        }
        for pair in self.chain.windows(2).rev() {
            let caller @ Frame { depth, watcher, call, .. } = self.frames[pair[1]];
            let callee = &mut self.frames[pair[0]];
            (callee.depth, callee.watcher) = (depth + 1, call.map(|_| pair[1]).or(watcher));
            callee.below = caller.within();
        }
        self.chain.get(1).copied()
    }

    /// Notes an event in each call that is written down and lies below this frame.
    fn tell_watchers<const N: usize>(&mut self, index: usize, tag: Tag, words: impl Fn(usize, Frame) -> [u32; N]) {
        let mut next = self.frames[index].watcher;
        // The bound ends a ring, which only stacks that are swapped behind the interpreter's back could make.
        for _ in 0..self.frames.len() {
            let Some(at) = next else { break };
            let watcher = self.frames[at];
            if let Some(call) = watcher.call {
                let room = &mut self.calls[call as usize].room[1];
                *room -= 1;
                if *room >= 0 {
                    self.events.note(call, tag, words(at, watcher));
                }
            }
            next = watcher.watcher;
        }
    }

    /// Adds one to a total of each of these watches.
    #[inline]
    fn add_to_totals(&mut self, mut watches: u64, total: usize) {
        while watches != 0 && window::is_open() {
            self.watches[watches.trailing_zeros() as usize].totals[total] += 1;
            watches &= watches - 1;
        }
    }

    fn start(&mut self, stack: Stack, name: Object, is_resumable: bool) -> Option<usize> {
        let (address, code) = stack.frames().next()?;
        let index = self.put(address, Frame { code, name, is_resumable, depth: 1, ..Frame::default() });
        if self.follows_callees {
            let caller = self.link(index, stack);
            if self.survey.is_on {
                self.survey_start(index, caller);
            }
            self.add_to_totals(self.frames[index].below, 1);
            self.starts = self.starts.wrapping_add(1);
            let ([low, high], serial, depth) = (events::halves(name as u64), self.starts, self.frames[index].depth);
            self.tell_watchers(index, Tag::Start, |at, watcher| {
                [low, high, serial, depth + 1 - watcher.depth, if Some(at) == caller { watcher.line } else { 0 }]
            });
        }
        Some(index)
    }

    /// Counts a call of a watched function, and writes it down if it is wanted.
    fn count(&mut self, index: usize, watched: u32) -> Option<&mut Watch> {
        let watch = self.watches.get_mut(watched as usize).filter(|_| window::is_open())?;
        watch.count = watch.count.saturating_add(1);
        if watch.first_thread == 0 {
            watch.first_thread = os::pthread_self();
        }
        watch.has_several_threads |= watch.first_thread != os::pthread_self();
        self.frames[index].watch = Some(watched);
        if watch.wanted.as_ref().is_some_and(|wanted| !wanted.contains(&watch.count)) {
            return None;
        }
        self.events.spend(1);
        self.frames[index].call = Some(self.calls.len() as u32);
        self.calls.push(Call {
            watch: watched,
            number: watch.count,
            depth: self.frames[index].depth,
            variables: self.variables.len() as u32,
            shown: self.shown.len() as u32,
            is_unwinding: false,
            room: watch.room.map(i64::from),
            visits: None,
            work: [self.survey.work; 3],
        });
        let defined = |is_parameter: bool| if is_parameter { watch.def_line } else { 0 };
        self.variables.extend(watch.locals.iter().map(|local| Variable { defined: defined(local.1), last_use: None }));
        self.shown.extend(watch.readings.iter().map(|_| Shown::Nothing));
        self.survey_call(self.calls.len() as u32 - 1);
        self.watches.get_mut(watched as usize)
    }

    /// Counts a visit or the outcome of a condition, whether or not the call is written down.
    #[inline]
    fn tally(&mut self, frame: usize, tag: Tag, line: u32) {
        if let Some(watch) = self.frames[frame].watch.filter(|_| window::is_open()) {
            let watch = &mut self.watches[watch as usize];
            at_line(&mut watch.counts, watch.def_line, line).get_mut(tag as usize).into_iter().for_each(|n| *n += 1);
        }
    }

    /// Whether a step is to be noted. A call that has run out of room notes only visits 1, 2, 4, 8 and so on of each
    /// line, and those come with their numbers.
    fn admit(&mut self, call: u32, tag: Tag, line: u32) -> Option<Option<u32>> {
        let written = &mut self.calls[call as usize];
        let def_line = self.watches[written.watch as usize].def_line;
        if written.visits.is_none() && written.room[0] < 0 && tag == Tag::Visit {
            let mut visits = Vec::new();
            self.events.visits(call).for_each(|line| *at_line(&mut visits, def_line, line) += 1);
            written.visits = Some(visits);
            self.events.note(call, Tag::Cut, []);
        }
        let Some(visits) = &mut written.visits else { return Some(None) };
        let number = at_line(visits, def_line, Some(line).filter(|_| tag == Tag::Visit)?);
        *number = number.saturating_add(1);
        number.is_power_of_two().then_some(Some(*number))
    }

    /// Notes the work since a call's start, each time that it has grown by an eighth.
    fn note_work(&mut self, call: u32) {
        let [began, _, noted] = &mut self.calls[call as usize].work;
        if self.survey.work > *noted + (*noted - *began) / 8 {
            *noted = self.survey.work;
            self.events.note(call, Tag::Work, events::halves(*noted - *began));
        }
    }

    /// Tells the callers of a visit, and gives the call that is to note it as its own.
    #[inline]
    fn visit(&mut self, stack: Stack, line: u32, is_carried: bool) -> Option<u32> {
        let index = self.current(stack)?;
        self.tally(index, Tag::Visit, line);
        if self.follows_callees {
            if self.frames[index].is_resumable {
                self.link(index, stack);
            }
            if self.survey.is_on {
                self.survey_visit(index, line, is_carried);
            }
            self.add_to_totals(self.frames[index].within(), 0);
            let [low, high] = events::halves(self.frames[index].name as u64);
            self.tell_watchers(index, Tag::Inner, |_, _| [low, high, line]);
        }
        self.frames[index].line = line;
        self.frames[index].call
    }

    #[inline]
    fn variable(&mut self, call: u32, local: u32) -> Option<&mut Variable> {
        self.variables.get_mut((self.calls[call as usize].variables + local) as usize)
    }

    /// `defined` is given where the statement itself has bound the variable.
    #[inline]
    fn note_use(&mut self, call: u32, local: u32, line: u32, defined: Option<u32>) -> Option<()> {
        let variable = *self.variable(call, local)?;
        let defined = defined.unwrap_or(variable.defined);
        let at = |index: Option<u32>| self.uses.get(index? as usize);
        let mut earlier = core::iter::successors(at(variable.last_use), |found| at(found.previous));
        if !earlier.any(|found| (found.defined, found.line) == (defined, line)) {
            self.variable(call, local)?.last_use = Some(self.uses.len() as u32);
            self.uses.push(Use { defined, line, previous: variable.last_use });
            self.events.note(call, Tag::Use, [local, defined, line]);
        }
        Some(())
    }
}
