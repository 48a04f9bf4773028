//! The journal's part of the module `_foretrace`. `driver/_foretrace.pyi` describes it.
//!
//! Python calls each function with the GIL held. Only the driver and the code that it has rewritten do, with the
//! arguments that the stub declares. A hook that stands in an expression gives back `None` or the value that it got.

use alloc::string::String;
use core::ffi::{CStr, c_char, c_int};
use core::ptr::null;

use super::events::{TAGS, Tag};
use super::readings::{self, Form, Reading};
use super::{Frame, JOURNAL, Journal, Stack, Watch};
use crate::frames::Reader;
use crate::module::{FASTCALL, Method, NOARGS, ONE, VARARGS, method, text_object};
use crate::python::{self, Object, api, none, shared};
use crate::state::Guard;

pub fn methods() -> [Method; 23] {
    [
        method(c"add_local", add_local as _, VARARGS),
        method(c"add_reading", add_reading as _, VARARGS),
        method(c"add_wanted_call", add_wanted_call as _, ONE),
        method(c"add_watch", add_watch as _, VARARGS),
        method(c"adopt_frame", adopt_frame as _, ONE),
        method(c"at", at as _, ONE),
        method(c"begin_journal", begin_journal as _, VARARGS),
        method(c"current_call", current_call as _, NOARGS),
        method(c"define", define as _, FASTCALL),
        method(c"enter", enter as _, FASTCALL),
        method(c"enter_watched", enter_watched as _, FASTCALL),
        method(c"fetched", fetched as _, FASTCALL),
        method(c"first_local", first_local as _, NOARGS),
        method(c"has_fetched", has_fetched as _, FASTCALL),
        method(c"is_cut", is_cut as _, ONE),
        method(c"journal", journal as _, NOARGS),
        method(c"mark", mark as _, FASTCALL),
        method(c"note", note as _, VARARGS),
        method(c"place_reading", place_reading as _, VARARGS),
        method(c"set_unwinding", set_unwinding as _, VARARGS),
        method(c"use", r#use as _, FASTCALL),
        method(c"visit", visit as _, ONE),
        method(c"visit_carried", visit_carried as _, ONE),
    ]
}

/// Fills places from a tuple of arguments, or returns the error to Python.
macro_rules! parse {
    ($arguments:expr, $format:literal, $($place:ident),+) => {
        if (api().parse_arguments)($arguments, $format.as_ptr(), $(&raw mut $place),+) == 0 {
            return 0;
        }
    };
}

/// # Safety
/// The object is a small `int`.
#[inline]
unsafe fn number(object: Object) -> u32 {
    // SAFETY: by this function's contract.
    unsafe { (api().as_number)(object, &mut 0) as u32 }
}

/// Calls one of the driver's functions with a number. `None` if it raises an exception.
///
/// # Safety
/// The GIL is held.
#[cold]
unsafe fn call_back(journal: Guard<Journal>, name: &CStr, argument: u32) -> Option<()> {
    let driver = journal.driver;
    drop(journal);
    // SAFETY: the module is kept for good, and the format matches the value.
    unsafe { (api().decrement)(python::checked((api().call_method)(driver, name.as_ptr(), c"I".as_ptr(), argument))?) };
    Some(())
}

/// Ends a hook with this result, and the run if the journal is full.
///
/// # Safety
/// The GIL is held, and the result is alive.
#[inline]
unsafe fn finish(journal: Guard<Journal>, result: Object) -> Object {
    // SAFETY: by this function's contract.
    unsafe { if journal.events.is_full() && call_back(journal, c"on_full", 0).is_none() { 0 } else { shared(result) } }
}

unsafe extern "C" fn begin_journal(_: Object, arguments: Object) -> Object {
    let (mut driver, mut most_events, mut follows_callees): (Object, u32, c_int) = (0, 0, 0);
    let mut surveys: c_int = 0;
    // SAFETY: the format matches the places, and the module is kept for good.
    unsafe {
        parse!(arguments, c"OIpp", driver, most_events, follows_callees, surveys);
        let mut journal = JOURNAL.lock();
        // One process may survey many programs.
        let earlier = core::mem::replace(&mut *journal, super::EMPTY).survey;
        (journal.driver, journal.follows_callees) = (shared(driver), follows_callees != 0);
        journal.events.make_room(most_events);
        if surveys != 0 {
            journal.survey.begin(earlier);
        }
        none()
    }
}

unsafe extern "C" fn add_watch(_: Object, arguments: Object) -> Object {
    let (mut def_line, mut wants_all, mut own, mut inner) = (0u32, 0 as c_int, 0u32, 0u32);
    // SAFETY: the format matches the places.
    unsafe {
        parse!(arguments, c"IpII", def_line, wants_all, own, inner);
        let wanted = (wants_all == 0).then(Default::default);
        JOURNAL.lock().watches.push(Watch { def_line, wanted, room: [own, inner], ..Watch::default() });
        none()
    }
}

unsafe extern "C" fn add_wanted_call(_: Object, call: Object) -> Object {
    // SAFETY: the argument is a number.
    unsafe {
        if let Some(wanted) = JOURNAL.lock().watches.last_mut().and_then(|watch| watch.wanted.as_mut()) {
            wanted.push(number(call));
        }
        none()
    }
}

unsafe extern "C" fn add_local(_: Object, arguments: Object) -> Object {
    let (mut name, mut is_parameter) = (null::<c_char>(), 0 as c_int);
    // SAFETY: the format matches the places, and the text lives as long as the arguments.
    unsafe {
        parse!(arguments, c"sp", name, is_parameter);
        if let Some(watch) = JOURNAL.lock().watches.last_mut() {
            watch.locals.push((CStr::from_ptr(name).to_string_lossy().into_owned(), is_parameter != 0));
        }
        none()
    }
}

unsafe extern "C" fn add_reading(_: Object, arguments: Object) -> Object {
    let (mut name, mut form, mut first, mut last) = (null::<c_char>(), null::<c_char>(), 0u32, 0u32);
    let mut reader: Object = 0;
    // SAFETY: the format matches the places, the texts live as long as the arguments, and the reader is kept for good.
    unsafe {
        parse!(arguments, c"ssIIO", name, form, first, last, reader);
        let form = match CStr::from_ptr(form).to_bytes() {
            b"local" => Form::Local,
            b"length" => Form::LengthOfLocal,
            b"path" => Form::Path,
            _ => Form::Condition,
        };
        let name = CStr::from_ptr(name).to_string_lossy().into_owned();
        if let Some(watch) = JOURNAL.lock().watches.last_mut() {
            watch.readings.push(Reading { name, lines: first..=last, form, reader: shared(reader), slot: None });
        }
        none()
    }
}

unsafe extern "C" fn place_reading(_: Object, arguments: Object) -> Object {
    let (mut watch, mut index, mut slot, mut is_cell) = (0usize, 0usize, 0usize, 0 as c_int);
    // SAFETY: the format matches the places.
    unsafe {
        parse!(arguments, c"KKKp", watch, index, slot, is_cell);
        if let Some(reading) = JOURNAL.lock().watches.get_mut(watch).and_then(|watch| watch.readings.get_mut(index)) {
            reading.slot = Some((slot, is_cell != 0));
        }
        none()
    }
}

unsafe extern "C" fn first_local(_: Object, _: Object) -> Object {
    // SAFETY: Python has called, and the format matches the value. Nothing is read at the address.
    unsafe {
        let stack = Stack::new();
        (api().build_value)(c"K".as_ptr(), stack.memory.local(stack.top, 0, false).unwrap_or(0))
    }
}

unsafe extern "C" fn journal(_: Object, _: Object) -> Object {
    let (mut json, mut journal) = (String::new(), JOURNAL.lock());
    journal.end_calls(0);
    // Writing to a string cannot fail.
    let _ = journal.write(&mut json);
    drop(journal);
    // SAFETY: the GIL is held.
    unsafe { text_object(json) }
}

unsafe extern "C" fn enter(_: Object, &[name, is_resumable]: &[Object; 2]) -> Object {
    let mut journal = JOURNAL.lock();
    // SAFETY: Python has called.
    unsafe {
        journal.start(Stack::new(), name, is_resumable == api().truth);
        finish(journal, api().none)
    }
}

unsafe extern "C" fn enter_watched(_: Object, &[name, is_resumable, watched]: &[Object; 3]) -> Object {
    let mut journal = JOURNAL.lock();
    // SAFETY: Python has called, and the last argument is a number.
    unsafe {
        let (frame, watched) = (journal.start(Stack::new(), name, is_resumable == api().truth), number(watched));
        let Some(watch) = frame.and_then(|frame| journal.count(frame, watched)) else {
            return finish(journal, api().none);
        };
        let is_last = watch.wanted.as_ref().is_some_and(|wanted| wanted.last() == Some(&watch.count));
        if !core::mem::replace(&mut watch.is_placed, true) {
            let Some(()) = call_back(journal, c"on_first_call", watched) else { return 0 };
            journal = JOURNAL.lock();
        }
        if is_last {
            return call_back(journal, c"on_last_call", watched).map_or(0, |()| none());
        }
        finish(journal, api().none)
    }
}

/// Notes a step of a call, after what is to be read before it.
///
/// # Safety
/// The call's own frame has called.
#[inline]
unsafe fn step(mut journal: Guard<'static, Journal>, stack: Stack, call: u32, tag: Tag, line: u32) -> Object {
    // SAFETY: by this function's contract.
    unsafe {
        let Some(number) = journal.admit(call, tag, line) else { return none() };
        let (watch, room) = (&journal.watches[journal.calls[call as usize].watch as usize], journal.events.room);
        if matches!(tag, Tag::Visit | Tag::Iterated) && watch.readings.iter().any(|due| due.lines.contains(&line)) {
            drop(journal);
            let Some(()) = readings::read(stack, call, line) else { return 0 };
            journal = JOURNAL.lock();
        }
        journal.note_work(call);
        match number {
            Some(number) => journal.events.note(call, Tag::Later, [line, number]),
            None => journal.events.note(call, tag, [line]),
        }
        let spent = room - journal.events.room;
        journal.calls[call as usize].room[0] -= spent;
        finish(journal, api().none)
    }
}

unsafe extern "C" fn visit(_: Object, line: Object) -> Object {
    // SAFETY: a rewritten function has called, with a number.
    unsafe { visiting(line, false) }
}

unsafe extern "C" fn visit_carried(_: Object, line: Object) -> Object {
    // SAFETY: a rewritten function has called, with a number.
    unsafe { visiting(line, true) }
}

/// # Safety
/// A rewritten function has called, with a number.
#[inline]
unsafe fn visiting(line: Object, is_carried: bool) -> Object {
    let mut journal = JOURNAL.lock();
    // SAFETY: by this function's contract.
    unsafe {
        let (stack, line) = (Stack::new(), number(line));
        let Some(call) = journal.visit(stack, line, is_carried) else { return finish(journal, api().none) };
        if journal.calls[call as usize].is_unwinding {
            let Some(()) = call_back(journal, c"on_visit_while_unwinding", call) else { return 0 };
            journal = JOURNAL.lock();
        }
        step(journal, stack, call, Tag::Visit, line)
    }
}

unsafe extern "C" fn mark(_: Object, &[tag, line]: &[Object; 2]) -> Object {
    let mut journal = JOURNAL.lock();
    // SAFETY: a rewritten function has called, with numbers.
    unsafe {
        let (stack, line) = (Stack::new(), number(line));
        let found = journal.current(stack).zip(TAGS[..=Tag::After as usize].get(number(tag) as usize));
        let Some((frame, &(tag, ..))) = found else { return none() };
        journal.tally(frame, tag, line);
        match journal.frames[frame].call {
            Some(call) => step(journal, stack, call, tag, line),
            None => none(),
        }
    }
}

/// # Safety
/// Python has called.
#[inline]
unsafe fn change_frame<T>(change: impl FnOnce(&mut Frame) -> T) -> Option<T> {
    let mut journal = JOURNAL.lock();
    // SAFETY: by this function's contract.
    let index = journal.current(unsafe { Stack::new() })?;
    Some(change(&mut journal.frames[index]))
}

unsafe extern "C" fn at(_: Object, line: Object) -> Object {
    // SAFETY: Python has called, with a number.
    unsafe {
        change_frame(|frame| frame.line = number(line));
        none()
    }
}

unsafe extern "C" fn fetched(_: Object) -> Object {
    // SAFETY: Python has called.
    unsafe {
        change_frame(|frame| frame.has_fetched = true);
        none()
    }
}

unsafe extern "C" fn has_fetched(_: Object) -> Object {
    // SAFETY: Python has called.
    unsafe {
        let has_fetched = change_frame(|frame| core::mem::take(&mut frame.has_fetched));
        shared(if has_fetched == Some(true) { api().truth } else { api().none })
    }
}

unsafe extern "C" fn define(_: Object, &[line, local, value]: &[Object; 3]) -> Object {
    let mut journal = JOURNAL.lock();
    // SAFETY: Python has called, with two numbers and a value that it keeps alive.
    unsafe {
        if let Some(variable) =
            journal.current_call(Stack::new()).and_then(|call| journal.variable(call, number(local)))
        {
            variable.defined = number(line);
        }
        shared(value)
    }
}

unsafe extern "C" fn r#use(_: Object, &[line, local, value, is_fresh]: &[Object; 4]) -> Object {
    let mut journal = JOURNAL.lock();
    // SAFETY: Python has called, with two numbers and a value that it keeps alive.
    unsafe {
        if let Some(call) = journal.current_call(Stack::new()) {
            let line = number(line);
            journal.note_use(call, number(local), line, (is_fresh == api().truth).then_some(line));
        }
        finish(journal, value)
    }
}

unsafe extern "C" fn adopt_frame(_: Object, object: Object) -> Object {
    let mut journal = JOURNAL.lock();
    // SAFETY: Python has called, with the frame object of a generator that has not begun.
    unsafe {
        let stack = Stack::new();
        let call = journal.current_call(stack);
        let address = stack.memory.frame_of_object(object);
        if let Some((address, frame)) = address.zip(address.and_then(|address| stack.memory.frame(address))) {
            journal.put(address, Frame { code: frame.code, call, is_expression: true, ..Frame::default() });
        }
        none()
    }
}

unsafe extern "C" fn current_call(_: Object, _: Object) -> Object {
    // SAFETY: Python has called, and the format matches the value.
    unsafe {
        let call = JOURNAL.lock().current_call(Stack::new());
        call.map_or_else(|| none(), |call| (api().build_value)(c"I".as_ptr(), call))
    }
}

unsafe extern "C" fn is_cut(_: Object, call: Object) -> Object {
    // SAFETY: Python has called, with a number.
    unsafe {
        let is_cut = JOURNAL.lock().calls.get(number(call) as usize).is_some_and(|call| call.visits.is_some());
        shared(if is_cut { api().truth } else { api().none })
    }
}

unsafe extern "C" fn note(_: Object, arguments: Object) -> Object {
    let (mut call, mut json) = (0u32, null::<c_char>());
    // SAFETY: the format matches the places, and the text lives as long as the arguments.
    unsafe {
        parse!(arguments, c"Is", call, json);
        let mut journal = JOURNAL.lock();
        let place = journal.events.keep(CStr::from_ptr(json).to_str().unwrap_or("null"));
        journal.events.note(call, Tag::Other, place);
        journal.calls.get_mut(call as usize).into_iter().for_each(|call| call.room[0] -= 1);
        finish(journal, api().none)
    }
}

unsafe extern "C" fn set_unwinding(_: Object, arguments: Object) -> Object {
    let (mut call, mut is_unwinding) = (0usize, 0 as c_int);
    // SAFETY: the format matches the places.
    unsafe {
        parse!(arguments, c"Kp", call, is_unwinding);
        if let Some(call) = JOURNAL.lock().calls.get_mut(call) {
            call.is_unwinding = is_unwinding != 0;
        }
        none()
    }
}
