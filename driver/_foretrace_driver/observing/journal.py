"""The hooks that rewritten functions call, and the events that they write down.

A hook finds its call by its caller's frame, so rewritten code has no variable that the original lacks. No hook keeps a
value or a frame alive, and one that stands in an expression gives back `None` or the value that it was given.
"""

import builtins
import json
from operator import itemgetter
from sys import _getframe, exc_info
from threading import get_ident
from types import CodeType, FrameType, FunctionType
from typing import Any, Callable, Dict, List, Optional, Set, Tuple

from _foretrace import in_window

from ..settings import Json
from . import values

# A test may mock built-in functions. The functions below keep the real ones.
globals()["__builtins__"] = dict(vars(builtins))

# The flags of generators, coroutines and asynchronous generators, whose callers change.
_RESUMABLE = 0x20 | 0x80 | 0x200
_dumps = json.JSONEncoder(separators=(",", ":")).encode
_second = itemgetter(1)


class Watch:
    """What is wanted of one function, and what has been seen of it."""

    def __init__(self, plan: Json, limit: int) -> None:
        self.wanted: Optional[Set[int]] = None if plan["calls"] is None else set(plan["calls"])
        # After this call nothing more is wanted, so the later ones can have the function's own code.
        self.last = max(self.wanted or [0])
        self.histories = set(plan["histories"])
        self.has_ends: bool = plan["ends"]
        self.limit = limit
        self.has_readings = bool(plan["readings"])
        self.has_bindings = bool(plan["flow"] or self.histories or self.has_ends)
        self.count = 0
        self.threads: Set[int] = set()
        self.calls: List[Call] = []
        self.everywhere: List[Tuple[str, values.Reader]] = []
        self.by_line: Dict[int, List[Tuple[str, values.Reader]]] = {}
        for reading in plan["readings"]:
            text = reading["text"]
            if reading["is_condition"]:
                entry = ("?" + text, values.condition(text, plan["locals"], plan["class"], limit))
            else:
                entry = (text, values.variable(text, plan["class"], limit))
            if reading["lines"] is None:
                self.everywhere.append(entry)
            else:
                for line in range(reading["lines"][0], reading["lines"][1] + 1):
                    self.by_line.setdefault(line, []).append(entry)


class Call:
    """One call of a rewritten function. The class's values stand for a call that is not written down."""

    watch: Optional[Watch] = None
    # The calls on the stack above this one that are written down.
    watchers: Tuple["Call", ...] = ()
    # Set for the frame of a generator expression, which is no call but reads for one.
    owner: Optional["Call"] = None
    depth = 1
    line = 0

    def __init__(self, name: str, code: CodeType) -> None:
        self.name = name
        self.code = code

    def write_down(self, watch: Watch) -> None:
        self.watch = watch
        self.number, self.first_depth = watch.count, self.depth
        self.events: List[Tuple[str, Any]] = []
        self.shown: Dict[str, str] = {}
        self.definitions: Dict[str, int] = {}
        self.pairs: Set[Tuple[str, int, int]] = set()
        self.flying: List[Tuple[int, int]] = []
        self.result: List[Any] = []
        watch.calls.append(self)


class _State:
    watches: List[Watch] = []
    follows_callees = False
    room = 0
    starts = 0
    is_full = False
    give_up: Callable[[], None]


# By the address of the frame. An entry whose code is not the frame's is left from a call that has ended.
_live: Dict[int, Call] = {}
# The code that functions had before, if one function is all that is observed.
originals: List[Tuple[FunctionType, CodeType]] = []
# Why the journal cannot be trusted at all, and why it cannot where callees matter.
doubts: List[str] = []
callee_doubts: List[str] = []


def begin(plan: Json, give_up: Callable[[], None]) -> None:
    _State.follows_callees = bool(plan["callees"])
    _State.room, _State.give_up = plan["most_events"], give_up
    try:
        _State.watches = [Watch(watch, plan["longest_value"]) for watch in plan["watches"]]
    except SyntaxError as error:
        doubts.append("this Python cannot read the expression: {}".format(error.msg))
        give_up()


def report() -> str:
    def call(call: Call) -> Json:
        events = [{name: details} for name, details in call.events]
        return {"number": call.number, "depth": call.first_depth, "events": events}

    watched = [
        {"count": watch.count, "threads": len(watch.threads), "calls": list(map(call, watch.calls))}
        for watch in ([] if _State.is_full else _State.watches)
    ]
    return _dumps({"is_full": _State.is_full, "doubts": doubts, "callee_doubts": callee_doubts, "watched": watched})


def _note(call: Call, name: str, details: Any) -> None:
    if in_window():
        call.events.append((name, details))
        _State.room -= 1
        if _State.room < 0:
            _State.is_full = True
            _State.give_up()


def _link(call: Call, frame: Optional[FrameType]) -> Optional[Call]:
    """Places a call under the nearest one on the stack, and gives that. A generator's place is found anew."""
    chain = [call]
    is_rooted = False
    while frame is not None and not is_rooted:
        frame = frame.f_back
        above = _live.get(id(frame))
        if frame is not None and above is not None and above.code is frame.f_code and above.owner is None:
            chain.append(above)
            is_rooted = not above.code.co_flags & _RESUMABLE
    if not is_rooted:
        chain[-1].depth, chain[-1].watchers = 1, ()
    for index in range(len(chain) - 1, 0, -1):
        parent, child = chain[index], chain[index - 1]
        child.depth = parent.depth + 1
        child.watchers = parent.watchers if parent.watch is None else parent.watchers + (parent,)
    return chain[1] if len(chain) > 1 else None


def _start(name: str, frame: FrameType) -> Call:
    call = _live[id(frame)] = Call(name, frame.f_code)
    if _State.follows_callees:
        parent = _link(call, frame)
        _State.starts += 1
        for watcher in call.watchers:
            line = watcher.line if watcher is parent else None
            _note(watcher, "start", (name, _State.starts, call.depth - watcher.depth + 1, line))
    return call


def enter(name: str) -> None:
    _start(name, _getframe(1))


def enter_watched(name: str, index: int, line: int, names: Tuple[str, ...], *arguments: Any) -> None:
    call, watch = _start(name, _getframe(1)), _State.watches[index]
    if in_window():
        watch.count += 1
        watch.threads.add(get_ident())
        if watch.wanted is None or watch.count in watch.wanted:
            call.write_down(watch)
            while originals and watch.count == watch.last:
                function, code = originals.pop()
                function.__code__ = code
            for parameter, value in zip(names, arguments) if watch.has_bindings else ():
                _bind(call, line, parameter, value)
                if watch.has_ends:
                    _note(call, "argument", (parameter, values.text_of(value, watch.limit)))


def visit(line: int, depth: int = 1) -> None:
    """`depth` leads from here to the function's frame."""
    frame = _getframe(depth)
    call = _live[id(frame)]
    if _State.follows_callees:
        if call.code.co_flags & _RESUMABLE:
            _link(call, frame)
        for watcher in call.watchers:
            _note(watcher, "inner", (call.name, line))
    if call.watch is not None:
        call.line = line
        if call.flying:
            call.flying = [error for error in _being_handled() if error in call.flying]
        if call.watch.has_readings:
            _read(call, call.watch, frame, line)
        _note(call, "visit", line)


def _read(call: Call, watch: Watch, frame: FrameType, line: int) -> None:
    """Notes the readings that have changed since they were last noted."""
    if not watch.everywhere and line not in watch.by_line:
        return
    variables, readings = frame.f_locals, watch.everywhere + watch.by_line.get(line, [])
    _State.room -= len(readings) // 4
    for name, read in readings:
        text = read(variables)
        if call.shown.get(name) != text:
            call.shown[name] = text
            _note(call, "read", (name, text))
    # Up to 3.12 this is a copy, which would keep values alive after the function has let them go.
    if type(variables) is dict:
        variables.clear()


def mark(name: str, line: int) -> None:
    frame = _getframe(1)
    call = _live[id(frame)]
    if call.watch is not None:
        if call.watch.has_readings and name == "iterated":
            _read(call, call.watch, frame, line)
        _note(call, name, line)


def at(line: int) -> None:
    """Control is back in a header that is not visited."""
    _live[id(_getframe(1))].line = line


def _ticker(line: int) -> Callable[[], bool]:
    """What visits a loop's line before each fetch but the first, whose visit comes before the iterable is made."""
    fetched = [False]

    def tick(depth: int = 1) -> bool:
        if fetched[0]:
            visit(line, depth + 1)
        fetched[0] = True
        return True

    return tick


def fetching(line: int, iterable: Any) -> Any:
    if not _State.follows_callees and _live[id(_getframe(1))].watch is None:
        return iterable
    # All of this is C, so the iterator is still called from the loop's own frame.
    return map(_second, zip(iter(_ticker(line), None), iterable if _is_sure_to_iterate(iterable) else iter(iterable)))


def _is_sure_to_iterate(iterable: Any) -> bool:
    """`zip` calls `__iter__` once, as the loop would, but words the error for what has none in its own way."""
    return values.has_method(iterable, "__iter__") or values.has_method(iterable, "__getitem__")


class Awaiting:
    """Stands for the iterable of an `async for`."""

    def __init__(self, line: int, iterable: Any) -> None:
        self.tick: Callable[..., bool] = _ticker(line)
        self.source = iterable

    def __aiter__(self) -> "Awaiting":
        self.source = type(self.source).__aiter__(self.source)
        return self

    def __anext__(self) -> Any:
        self.tick(2)
        return type(self.source).__anext__(self.source)


def _owner(frame: Optional[FrameType]) -> Optional[Call]:
    """The call that an expression belongs to. Up to 3.11 a comprehension has a frame of its own."""
    while frame is not None:
        call = _live.get(id(frame))
        if call is not None and call.code is frame.f_code:
            return call.owner or call
        frame = frame.f_back
    return None


def adopt(generator: Any) -> Any:
    """A generator expression reads for the call that made it, wherever it is consumed."""
    frame = generator.gi_frame if hasattr(generator, "gi_frame") else generator.ag_frame
    _live[id(frame)] = Call("", frame.f_code)
    _live[id(frame)].owner = _owner(_getframe(1))
    return generator


def _bind(call: Call, line: int, name: str, value: Any) -> None:
    if call.watch is not None:
        call.definitions[name] = line
        if name in call.watch.histories:
            _note(call, "bound", (name, values.text_of(value, call.watch.limit)))


def bound(line: int, name: str, value: Any) -> Any:
    call = _owner(_getframe(1))
    if call is not None:
        _bind(call, line, name, value)
    return value


def use(line: int, name: str, value: Any, defined: int = 0) -> Any:
    frame = _getframe(1)
    call = _live.get(id(frame))
    if call is None or call.code is not frame.f_code or call.owner:
        call = _owner(frame)
    if call is not None and call.watch is not None:
        pair = (name, defined or call.definitions.get(name, 0), line)
        if pair not in call.pairs:
            call.pairs.add(pair)
            _note(call, "use", pair)
    return value


def _being_handled() -> List[Tuple[int, int]]:
    """The exceptions that are sure to be alive, so that their addresses still tell them from others."""
    found: List[Tuple[int, int]] = []
    error = exc_info()[1]
    while error is not None and len(found) < 100:
        found.append((id(error), id(type(error))))
        error = vars(BaseException)["__context__"].__get__(error)
    return found


def exception(name: str) -> None:
    """Notes the current exception as `raised`, `caught` or `escaped`. Closing a generator raises nothing."""
    call, error = _live[id(_getframe(1))], exc_info()[1]
    if call.watch is None or error is None:
        return
    kind, key = values.type_name(error), (id(error), id(type(error)))
    if type(error) is RecursionError and not doubts:
        doubts.append("it reaches the recursion limit, which observing would reach sooner")
    if name == "escaped":
        call.result = []
    if name == "caught":
        _note(call, name, kind)
    elif type(error) is not GeneratorExit:
        if key not in call.flying:
            call.flying.append(key)
            _note(call, "raised", kind)
        if name == "escaped":
            _note(call, name, (kind, values.message_of(error, call.watch.limit)))


def returning(value: Any) -> Any:
    """The value is read when the call ends, since a `finally` may still change it."""
    call = _live[id(_getframe(1))]
    if call.watch is not None and call.watch.has_ends:
        call.result = [value]
    return value


def leave() -> None:
    call = _live[id(_getframe(1))]
    if call.watch is not None and call.result:
        _note(call, "returned", values.text_of(call.result.pop(), call.watch.limit))
