"""Writes a trace: the steps of one call and of all that it calls, with their local variables.

These are the journal's hooks over again, for code in which every function is watched. None keeps a value or a frame
alive. `src/record/trace.rs` describes the plan that comes in and the trace that goes out.
"""

import builtins
import gc
import json
import sys
from _thread import get_ident
from sys import _getframe, exc_info
from types import CoroutineType, FrameType
from typing import Any, Dict, List, Optional, Set, Tuple

from ..settings import Json
from . import chance, journal, values
from .rewriting import HOOKS

# A test may mock built-in functions. The functions below keep the real ones.
globals()["__builtins__"] = dict(vars(builtins))

_COROUTINE_FLAGS = 0x80 | 0x200
_USES_LOCALS = ("locals", "vars", "exec", "f_locals")
_dumps = json.JSONEncoder(separators=(",", ":")).encode


class _Call:
    def __init__(self, name: str, first_line: int) -> None:
        self.name, self.first_line = name, first_line
        # It gets a number with its first step.
        self.number: Optional[int] = None
        # The latest visit, and the header that control has gone back to since. Zero stands for the `def`.
        self.line = self.header = 0
        self.texts: Dict[str, str] = {}
        # The exceptions that it has noted and that may come by again.
        self.flying: List[Tuple[int, int]] = []
        self.escaping: Optional[str] = None
        self.result: Any = None


class _State:
    entry = ""
    most_steps = longest_value = thread = 0
    has_begun = is_on = is_complete = is_collecting = False


# By the address of their frames. A generator may have started before the trace does.
_calls: Dict[int, _Call] = {}
_stack: List[_Call] = []
_fetching: Set[int] = set()
_named: List[Tuple[int, str, int]] = []
_steps: List[Any] = []
_doubts: List[str] = []


def begin(plan: Json) -> None:
    _State.entry, _State.most_steps, _State.longest_value = plan["entry"], plan["most_steps"], plan["longest_value"]
    # One process may trace many programs.
    _State.has_begun = _State.is_on = _State.is_complete = False
    for notes in (_calls, _stack, _fetching, _named, _steps, _doubts):
        notes.clear()
    if _on_collection not in gc.callbacks:
        gc.callbacks.append(_on_collection)
    setattr(builtins, HOOKS, sys.modules[__name__])


def report() -> str:
    chance.end()
    doubts = journal.doubts + journal.callee_doubts + list(journal.file_doubts.values()) + _doubts
    trace = {"calls": _named, "steps": _steps, "is_complete": _State.is_complete}
    return _dumps({"trace": trace, "doubts": doubts, "drawn": chance.drawn})


def _on_collection(phase: str, _: object) -> None:
    _State.is_collecting = phase == "start"


def _doubt(why: str) -> None:
    _doubts.append(why)
    _State.is_on = False


def _changes(call: _Call, frame: FrameType) -> List[Tuple[str, Optional[str]]]:
    code, variables = frame.f_code, frame.f_locals
    is_module = variables is frame.f_globals
    names = code.co_names if is_module else code.co_varnames + code.co_cellvars + code.co_freevars
    names = tuple(name for name in names if name in variables and not (name[:2] == name[-2:] == "__"))
    before, around = call.texts, call.name.partition(" ")[2].split(".")
    call.texts = {values.spelled(name, around): values.sketch(variables[name], _State.longest_value) for name in names}
    # Up to 3.12 this is a copy, which would keep values alive after the function has let them go.
    if type(variables) is dict and not is_module:
        variables.clear()
    changed: List[Tuple[str, Optional[str]]] = [pair for pair in call.texts.items() if before.get(pair[0]) != pair[1]]
    return changed + [(name, None) for name in before if name not in call.texts]


def _write(event: str, call: _Call, frame: Optional[FrameType], value: Optional[str] = None) -> None:
    """A step has the locals of `frame`, or else a value."""
    if not _State.is_on:
        return
    if len(_steps) >= _State.most_steps:
        _State.is_on = False
    elif get_ident() != _State.thread:
        _doubt("its code runs in several threads, whose order is not fixed")
    elif _State.is_collecting:
        _doubt("the garbage collector runs some of its code, at a moment that is not fixed")
    elif frame and frame.f_code.co_flags & _COROUTINE_FLAGS:
        _doubt("it runs a coroutine")
    elif frame and any(name in frame.f_code.co_names for name in _USES_LOCALS):
        _doubt("`{}` may use the dictionary of its own locals, which reading would change".format(frame.f_code.co_name))
    else:
        if call.number is None:
            file, _, name = call.name.partition(" ")
            call.number = len(_named)
            _named.append((int(file), name, call.first_line))
        line = call.header if event == "exception" else call.line
        changes = _changes(call, frame) if frame else []
        _steps.append((event, call.number, len(_stack), line, changes, value))


def _running(frame: FrameType) -> Optional[_Call]:
    """The frame's call, while steps are wanted. A generator that was suspended has now been resumed."""
    call = _calls.get(id(frame)) if _State.is_on else None
    if call is not None and call not in _stack:
        _stack.append(call)
        _write("resume", call, frame)
    return call


def _pop(event: str, call: _Call, value: str) -> None:
    _write(event, call, None, value)
    if _State.is_on and _stack.pop() is not call:
        _doubt("its calls do not nest, as with greenlets")
    if _State.is_on and not _stack:
        _State.is_on, _State.is_complete = False, True


def enter_watched(name: str, _is_resumable: bool, _watch: int) -> None:
    if _State.has_begun and not _State.is_on:
        return
    frame = _getframe(1)
    call = _calls[id(frame)] = _Call(name, frame.f_code.co_firstlineno)
    if not _State.has_begun and frame.f_code.co_name == _State.entry:
        _State.has_begun, _State.is_on, _State.thread = True, True, get_ident()
    if _State.is_on:
        _stack.append(call)
        _write("call", call, frame)


def visit(line: int) -> None:
    if _State.has_begun and not _State.is_on:
        return
    frame = _getframe(1)
    _running(frame)
    call = _calls.get(id(frame))
    if call is not None:
        call.line = call.header = line
        call.flying = call.flying and [error for error in journal.being_handled() if error in call.flying]
        _write("line", call, frame)


def at(line: int) -> None:
    call = _calls.get(id(_getframe(1)))
    if call is not None:
        call.header = line


def fetched() -> None:
    _fetching.add(id(_getframe(1)))


def has_fetched() -> bool:
    key = id(_getframe(1))
    found = key in _fetching
    _fetching.discard(key)
    return found


def exception(name: str) -> None:
    """The current exception is `raised`, `caught` or `escaped`. Closing a generator is no step in itself."""
    frame, error = _getframe(1), exc_info()[1]
    is_closing = type(error) is GeneratorExit
    call = _calls.get(id(frame)) if is_closing else _running(frame)
    if call is None or not _State.is_on:
        return
    if type(error) is RecursionError:
        _doubt("it reaches the recursion limit, which observing would reach sooner")
    if name == "escaped":
        call.escaping = values.type_name(error)
    key = (id(error), id(type(error)))
    if key not in call.flying and not is_closing:
        call.flying.append(key)
        _write("exception", call, None, values.type_name(error))


def returning(value: Any) -> Any:
    """The value is read when the call ends, since a `finally` may still change it."""
    call = _running(_getframe(1))
    if call is not None:
        call.result = value
    return value


def leave() -> None:
    call = _calls.pop(id(_getframe(1)), None)
    if call is None:
        return
    result, call.result = call.result, None
    if _State.is_on and call in _stack:
        _pop(
            "escape" if call.escaping else "return", call, call.escaping or values.sketch(result, _State.longest_value)
        )


def _yield(frame: FrameType, value: Any) -> Any:
    call = _running(frame)
    if call is not None:
        _pop("yield", call, values.sketch(value, _State.longest_value))
    return value


def yielding(value: Any) -> Any:
    return _yield(_getframe(1), value)


def resumed(value: Any) -> Any:
    _running(_getframe(1))
    return value


class Delegate:
    """Stands between a `yield from` and its iterator, and so sees each value that the generator passes on."""

    def __init__(self, source: Any) -> None:
        self.source = source if type(source) is CoroutineType else iter(source)

    def __iter__(self) -> "Delegate":
        return self

    def __next__(self) -> Any:
        _running(_getframe(1))
        return _yield(_getframe(1), self.source.send(None) if type(self.source) is CoroutineType else next(self.source))

    def send(self, value: Any) -> Any:
        _running(_getframe(1))
        return _yield(_getframe(1), self.source.send(value))

    def __getattr__(self, name: str) -> Any:
        # The interpreter calls `throw` and `close` without resuming the generator that delegates.
        if name == "throw" and _State.is_on:
            _doubt("an exception is thrown into a `yield from`")
        return getattr(self.source, name)
