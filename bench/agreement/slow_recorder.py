"""A second, slow way to see inside a run: `sys.settrace` on every instruction of unchanged code, on CPython 3.11.

It shares no code and no technique with foretrace, which rewrites the source. As a pytest plugin it runs each test of
`$JOB` in a fork of its own, once under the recorder and once under coverage.py, and pickles what they saw.
"""

import ast
import dis
import enum
import functools
import inspect
import json
import os
import pickle
import random
import re
import signal
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import coverage
import pytest
from coverage.parser import PythonParser

# A test that needs more processor time under the recorder is given up.
SECONDS = 10
SILENT = (ast.Try, ast.ExceptHandler)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
# What makes a plain copy of an object whose class derives from a built-in one.
COPIES: dict[type, Any] = {base: base for base in (int, float, bytes, list, tuple, dict, set, frozenset)}
COPIES |= {str: str.__str__, deque: list}
COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


@dataclass
class Call:
    """`events` are tuples that start with a word."""

    name: str
    is_watched: bool
    events: list[tuple[Any, ...]] = field(default_factory=list)
    line: int = 0
    key: str = ""


def first_line(node: Any) -> int:
    return int(min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", []))]))


def statements(function: Any) -> Iterator[Any]:
    """A function's own statements and handlers, outer ones first."""
    for node in ast.iter_child_nodes(function):
        if isinstance(node, (ast.stmt, ast.ExceptHandler)):
            yield node
        if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.expr)):
            yield from statements(node)


@functools.cache
def definitions(path: str) -> dict[int, Any]:
    with open(path, "rb") as file:
        nodes = ast.walk(ast.parse(file.read()))
    return {first_line(n): n for n in nodes if isinstance(n, (ast.FunctionDef, ast.AsyncFunctionDef))}


@functools.cache
def statement_at(function: Any) -> dict[int, Any]:
    return {line: node for node in statements(function) for line in range(first_line(node), node.end_lineno + 1)}


@functools.cache
def instructions(code: CodeType) -> dict[int, dis.Instruction]:
    """By offset. An instruction is reported at its first EXTENDED_ARG."""
    found: dict[int, dis.Instruction] = {}
    for instruction in reversed(list(dis.get_instructions(code))):
        is_prefix = instruction.opname == "EXTENDED_ARG"
        found[instruction.offset] = found[instruction.offset + 2] if is_prefix else instruction
    return found


@functools.cache
def declarations(function: Any) -> dict[Any, list[int]]:
    """`global`, `nonlocal` and a bare annotation give no event, so their lines go with the next statement."""
    found, waiting = {}, []
    for node in statements(function):
        if isinstance(node, (ast.Global, ast.Nonlocal)) or isinstance(node, ast.AnnAssign) and not node.value:
            waiting.append(node.lineno)
        elif not isinstance(node, SILENT):
            found[node], waiting = waiting, []
    return found


def holds(body: list[Any], node: Any) -> bool:
    return bool(node and body and first_line(body[0]) <= node.lineno <= body[-1].end_lineno)


def frozen(value: Any, depth: int = 0, objects: tuple[Any, ...] = ()) -> Any:
    """A copy that equals another only if the types do too. What cannot be written becomes `...`."""
    kind = type(value)
    if value is None or kind in (bool, int, str, bytes):
        return kind.__name__, value
    if kind in (float, complex, bytearray):
        return kind.__name__, repr(value + 0.0 if kind is float else value)
    if kind not in (list, tuple, set, frozenset, dict):
        return frozen_object(value, depth, objects)
    if depth > 30 or len(value) > 300:
        return ...
    parts = [frozen(part, depth + 1, objects) for part in (value.items() if kind is dict else value)]
    return ... if ... in parts else (kind.__name__, tuple(parts) if kind in (list, tuple) else frozenset(parts))


def frozen_object(value: Any, depth: int, objects: tuple[Any, ...]) -> Any:
    """Its class, the built-in value that it is, and its fields, as `pickle` would ask for them."""
    kind = type(value)
    if len(objects) == 2 or any(value is outer for outer in objects):
        return kind.__name__, "..."
    if callable(value) and not kind.__flags__ & 1 << 9 or isinstance(value, (type, type(sys))):
        return ...
    try:
        state = object.__getstate__(value)  # type: ignore[attr-defined,unused-ignore]
    except TypeError:
        return ...
    halves: Any = state if type(state) is tuple else [state]
    fields = {name: part for half in halves for name, part in (half or {}).items()}
    own = [base for base in COPIES if issubclass(kind, base)]
    if isinstance(value, enum.Enum):
        own, fields = [], {"value": value._value_}
    elif own == [tuple] and hasattr(kind, "_make"):
        own, fields = [], value._asdict() | fields
    copies = [COPIES[base](value) for base in own]
    private = "|".join(re.escape(base.__name__.lstrip("_")) for base in kind.__mro__)
    return (
        kind.__name__,
        tuple(frozen(copy, depth + 1, (*objects, value)) for copy in copies),
        frozenset(
            (re.sub(rf"^_(?:{private})__", "__", name), frozen(part, depth + 1, (*objects, value)))
            for name, part in fields.items()
            if not re.fullmatch("__.*__", name)
        ),
    )


def mangled(text: str, code: CodeType) -> str:
    owner = code.co_qualname.partition(".")[0].lstrip("_")
    return re.sub(r"\.(__\w+)\b(?<!__)", rf"._{owner}\1", text)


class Tracer:
    """Follows one frame."""

    def __init__(self, recorder: "Recorder", frame: FrameType, call: Call, wanted: dict[str, list[str]]) -> None:
        self.recorder, self.call, self.wanted = recorder, call, wanted
        is_def = not frame.f_code.co_name.startswith("<")
        self.function = definitions(frame.f_code.co_filename).get(frame.f_code.co_firstlineno) if is_def else None
        self.current: Any = None
        self.stored, self.stored_at = "", 0
        self.broken: Any = None
        self.is_unwinding = False
        self.errors: list[BaseException] = []

    def read(self, frame: FrameType, line: int) -> dict[str, Any]:
        found = {}
        for text in self.wanted.get(str(line), []):
            try:
                found[text] = frozen(eval(mangled(text, frame.f_code), {}, dict(frame.f_locals)))
            except Exception:
                found[text] = ...
        return found

    def move(self, frame: FrameType, node: Any) -> None:
        """Control goes from the current statement to another, or to none."""
        before, note = self.current, self.call.events.append
        self.current = node
        if self.call.is_watched:
            # A `finally` or the exit of a `with` may come between a `break` and the end of its loop.
            if isinstance(before, ast.Break):
                self.broken = [n for n in statements(self.function) if isinstance(n, LOOPS) and holds(n.body, before)][
                    -1
                ]
            for loop in (loop for loop in statements(self.function) if isinstance(loop, LOOPS)):
                if holds(loop.body, before) and not holds(loop.body, node):
                    note(("iterated", loop.lineno, self.read(frame, loop.lineno), self.broken is loop))
                    self.broken = None if self.broken is loop else self.broken
                if node is loop and not holds(loop.body, before):
                    note(("loop", loop.lineno))
            if isinstance(before, (ast.If, *LOOPS)) and not self.is_unwinding:
                note(("branch", before.lineno, holds(before.body, node)))
            if isinstance(before, ast.ExceptHandler) and holds(before.body, node):
                note(("caught", type(sys.exc_info()[1]).__name__))
        self.is_unwinding = False
        if node is None:
            return
        self.call.line = first_line(node)
        is_exit = isinstance(node, (ast.With, ast.AsyncWith)) and holds(node.body, before)
        if not isinstance(node, SILENT) and not is_exit:
            is_again = isinstance(node, LOOPS) and holds(node.body, before)
            declared = [] if is_again else declarations(self.function).get(node, [])
            for watcher in self.recorder.watchers(frame):
                watcher.events += [("inner", self.call.name, at) for at in declared]
                watcher.events.append(("inner", self.call.name, self.call.line))
            # Of several calls of one function on the stack, only one counts the visit.
            for call in {c.key: c for c in [self.call, *self.recorder.watchers(frame)] if c.is_watched}.values():
                call.events += [("within",)] * (1 + len(declared))
            if self.call.is_watched:
                note(("visit", self.call.line, self.read(frame, self.call.line)))

    def step(self, frame: FrameType, instruction: dis.Instruction) -> None:
        name, code = instruction.argval, frame.f_code
        is_own = self.function is not None

        def line() -> int:
            return first_line(statement_at(self.recorder.functions[id(self.call)])[frame.f_lineno])

        if self.stored:
            self.call.events.append(("bound", self.stored, self.stored_at, frozen(frame.f_locals[self.stored])))
            self.stored = ""
        if instruction.opname in ("STORE_FAST", "STORE_DEREF") and is_own != (name in code.co_freevars):
            # Leaving `except E as name` stores None, only to delete it.
            following = instructions(code).get(instruction.offset + 2)
            if not (
                following and following.opname.startswith("DELETE") and following.positions == instruction.positions
            ):
                self.stored, self.stored_at = name, line()
        if instruction.opname in ("LOAD_FAST", "LOAD_DEREF") and is_own != (name in code.co_freevars):
            self.call.events.append(("use", name, line()))
        if instruction.opname == "LOAD_CONST" and isinstance(name, CodeType) and name.co_name in COMPREHENSIONS:
            self.recorder.makers[name] = self.call

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        instruction, note = instructions(frame.f_code).get(frame.f_lasti), self.call.events.append
        operation = instruction.opname if instruction else ""
        if event == "opcode" and instruction:
            self.step(frame, instruction)
        elif self.function is None:
            pass
        elif event == "line":
            node = statement_at(self.function).get(frame.f_lineno)
            if node is not self.current and node is not None:
                self.move(frame, node)
        elif event == "exception":
            error = argument[1]
            ends_iteration = isinstance(error, (StopIteration, StopAsyncIteration)) and (
                operation in ("FOR_ITER", "SEND") or isinstance(self.current, ast.AsyncFor)
            )
            self.is_unwinding = not ends_iteration
            if not ends_iteration and not any(error is known for known in self.errors):
                self.errors.append(error)
                note(("raised", type(error).__name__))
        elif event == "return" and (operation != "YIELD_VALUE" or self.is_unwinding):
            self.move(frame, None)
            if operation == "RETURN_VALUE":
                note(("returned", frozen(argument)))
            elif self.call.is_watched and not isinstance(self.errors[-1], GeneratorExit):
                error = self.errors[-1]
                if isinstance(error, StopIteration) and frame.f_code.co_flags & inspect.CO_GENERATOR:
                    error = RuntimeError("generator raised StopIteration")
                note(("escaped", type(error).__name__, error))
        return self


class Recorder:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.calls: dict[str, list[Call]] = {}
        self.functions: dict[int, Any] = {}
        self.makers: dict[CodeType, Call] = {}
        self.starts = 0

    def above(self, frame: FrameType) -> Iterator[Call]:
        outer = frame.f_back
        while outer:
            if isinstance(outer.f_trace, Tracer) and outer.f_code.co_name not in COMPREHENSIONS:
                yield outer.f_trace.call
            outer = outer.f_back

    def watchers(self, frame: FrameType) -> list[Call]:
        return [call for call in self.above(frame) if call.is_watched]

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        module = self.job["modules"].get(code.co_filename)
        if frame.f_trace or module is None or not code.co_flags & inspect.CO_OPTIMIZED:
            return frame.f_trace
        if code.co_name in COMPREHENSIONS:
            frame.f_trace_opcodes = code in self.makers
            return Tracer(self, frame, self.makers[code], {}) if code in self.makers else None
        parts = [part for part in code.co_qualname.split(".") if part not in ("<locals>", *COMPREHENSIONS)]
        function = None if code.co_name == "<lambda>" else definitions(code.co_filename).get(code.co_firstlineno)
        key = f"{code.co_filename}:{function and function.lineno}"
        call = Call(".".join([module, *parts]), key in self.job["watched"], key=key)
        self.starts += 1
        for depth, outer in enumerate(self.above(frame), 2):
            if outer.is_watched:
                outer.events.append(("start", call.name, self.starts, depth, outer.line if depth == 2 else None))
        if call.is_watched and function:
            frame.f_trace_opcodes = True
            self.functions[id(call)] = function
            self.calls.setdefault(key, []).append(call)
            names = inspect.getargs(code)
            for name in filter(None, [*names.args, names.varargs, names.varkw]):
                call.events.append(("bound", name, function.lineno, frozen(frame.f_locals[name])))
        return Tracer(self, frame, call, self.job["watched"].get(key, {}))


def message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


class Plugin:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.output = ""
        self.watched: dict[str, Any] = {}

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            if item.nodeid in self.job["tests"]:
                for tool in ("recorder", "coverage")[: 1 + (item.nodeid in self.job["counted"])]:
                    self.output = f"{self.job['tests'][item.nodeid]}.{tool}"
                    if os.fork() == 0:
                        random.seed(0)
                        signal.setitimer(signal.ITIMER_PROF, SECONDS)
                        self.watched = self.job["watched"][item.nodeid]
                        session.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
                        os._exit(0)
                    os.wait()
        return True

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        seen: dict[str, Any] = {}
        if self.output.endswith("recorder"):
            recorder = Recorder(self.job | {"watched": self.watched})
            sys.settrace(recorder)
            yield
            # Python drops a trace function that raises, as this one does when the test mocks a built-in function.
            if sys.gettrace() is None:
                return
            sys.settrace(None)
            for key, calls in recorder.calls.items():
                seen[key] = [[(*e[:2], message(e[2])) if e[0] == "escaped" else e for e in c.events] for c in calls]
        else:
            paths = self.job["covered"]
            measure = coverage.Coverage(data_file=None, branch=True, include=paths or "none", config_file=False)
            measure.start()
            yield
            measure.stop()
            data = measure.get_data()
            seen = {path: data.arcs(path) or [] for path in paths}
        signal.setitimer(signal.ITIMER_PROF, 0)
        with open(self.output, "wb") as file:
            pickle.dump(seen, file)


@functools.cache
def parser(path: str) -> PythonParser:
    """What takes coverage.py's arcs to the first lines of statements."""
    parsed = PythonParser(filename=path)
    parsed.parse_source()
    return parsed


if __name__ == "__main__":
    with open(os.environ["JOB"]) as job_file:
        work = json.load(job_file)
    sys.path[:1] = work["roots"]
    files = sorted({test.partition("::")[0] for test in work["tests"]})
    # A configuration file above the project would otherwise give the tests other ids.
    options = ["-q", "--assert=plain", "--tb=no", "-p", "no:cacheprovider", "--rootdir=."]
    pytest.main([*options, *files], plugins=[Plugin(work)])
