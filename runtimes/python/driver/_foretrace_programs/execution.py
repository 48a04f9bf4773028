"""One execution, in a process of its own."""

import atexit
import collections
import contextlib
import gc
import json
import math
import os
import random
import resource
import signal
import sys
import threading
import time
import traceback
import types
from typing import Any, Dict, Iterator, List, Optional

from _foretrace_driver.observing import steps, tracing
from _foretrace_driver.showing import show

from . import frames, replaying, sharing, testing
from .bridge import Bridge

Json = Dict[str, Any]

CALL, SCRIPT, ARGUMENTS, TESTS = range(4)
MEMORY_LIMIT = 2 << 30
_FILE_LIMIT = 64 << 20
_PROGRAM = "<program>"
_LONGEST_MESSAGE = 300
# Counting is slow, and ends here.
_MOST_VISITS = 100000


def run(requests: int, report: int, mode: int, seconds: float, world: int) -> None:
    for limit, most in ((resource.RLIMIT_AS, MEMORY_LIMIT), (resource.RLIMIT_FSIZE, _FILE_LIMIT)):
        # A stricter limit of the user's stays.
        with contextlib.suppress(ValueError):
            resource.setrlimit(limit, (most, most))
    random.seed(world)
    answer = Answer([requests, report], seconds, world) if mode in (ARGUMENTS, TESTS) else None
    request = frames.receive(requests)
    os.close(requests)
    _limit_cpu(seconds)
    own = os.getpid()
    # What the program does to modules must not reach the report.
    dumps, leave = json.dumps, os._exit
    result = _in_turn(request["requests"]) if "requests" in request else _result(request, mode, answer)
    if os.getpid() == own:
        if answer is not None:
            result.update(answer.end())
        frames.write_all(report, dumps(result, ensure_ascii=False).encode("utf-8", "replace"))
    leave(0)


def _result(request: Json, mode: int, answer: Optional["Answer"], is_shared: bool = False) -> Json:
    try:
        if "trace" in request and is_shared:
            steps.begin(request["trace"])
            request["sources"] = sharing.rewritten(request["sources"][0], tracing.definitions, True)
        elif "trace" in request:
            request["sources"] = [tracing.program(request["sources"][0], request["trace"])]
        if answer is None:
            with _counting(request.get("counts_visits", False)) as result:
                result.update(_call(request) if mode == CALL else _script(request))
        else:
            result = _arguments(request, answer.bridge) if mode == ARGUMENTS else _tests(request, answer.bridge)
    except BaseException as error:
        result = _raised(error)
    if "trace" in request:
        result["trace"] = steps.report()
    return result


def _in_turn(requests: List[Json]) -> Json:
    """The results of recorded calls, up to the first that changes what the next would find."""
    results, surroundings = [], sharing.Surroundings()
    # A program's garbage is collected before the next begins, or its finalizers could run in that one's trace.
    gc.disable()
    for request in requests:
        surroundings.prepare(request["sources"][0])
        began = time.process_time()
        results.append(dict(_result(request, CALL, None, True), cpu=time.process_time() - began))
        sys.modules.pop("program", None)
        gc.collect(0)
        if not surroundings.are_unchanged():
            break
    return {"results": results}


def _limit_cpu(seconds: float) -> None:
    """The timer is exact, and the limit is for a program that turns the timer off."""
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(seconds) + 1, math.ceil(seconds) + 2))
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _raised(error: BaseException) -> Json:
    try:
        message = str(error)[:_LONGEST_MESSAGE]
    except Exception:
        message = ""
    return {
        "raised": type(error).__name__ + (": " + message if message else ""),
        "missing": getattr(error, "name", None) if isinstance(error, ModuleNotFoundError) else None,
        "line": testing.failing_line(traceback.walk_tb(error.__traceback__)),
    }


def _load(sources: List[Any], name: str = "program") -> Dict[str, Any]:
    module = sys.modules[name] = types.ModuleType(name)
    for source in sources:
        exec(source if isinstance(source, types.CodeType) else compile(source, _PROGRAM, "exec"), vars(module))
    return vars(module)


@contextlib.contextmanager
def _counting(is_wanted: bool) -> Iterator[Json]:
    """Adds to a result how often each line of the program was visited."""
    result: Json = {}
    visits: Dict[int, int] = collections.defaultdict(int)

    def trace(frame: types.FrameType, event: str, _: object) -> Any:
        if event == "line":
            visits[frame.f_lineno] += 1
            if visits[frame.f_lineno] == _MOST_VISITS:
                sys.settrace(None)
        return trace if frame.f_code.co_filename == _PROGRAM else None

    if is_wanted:
        threading.settrace(trace)
        sys.settrace(trace)
    try:
        yield result
    finally:
        if is_wanted:
            sys.settrace(None)
            result["visits"] = max(visits.values(), default=0)


def _call(request: Json) -> Json:
    if "reverses_orders" in request:
        return replaying.replay(request, _load)
    value = eval(compile(request["call"], "<call>", "eval"), _load(request["sources"]))
    return {"value": show(value, request.get("with_str", False))}


def _script(request: Json) -> Json:
    # A file, since programs ask for its size.
    with open("stdin", "w+b") as file:
        file.write(request["stdin"].encode("utf-8"))
        file.seek(0)
        os.dup2(file.fileno(), 0)
    os.unlink("stdin")
    try:
        _load(request["sources"], "__main__")
    except SystemExit as leaving:
        if leaving.code not in (None, 0):
            raise
    # What the interpreter does as it ends, and programs rely on for their output.
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.__stdout__):
        with contextlib.suppress(ValueError, AttributeError):
            stream.flush()  # type: ignore[union-attr]
    vars(sys.modules["__main__"]).clear()
    gc.collect()
    return {}


def _arguments(request: Json, bridge: Bridge) -> Json:
    """Calls the program's function on arguments that are worked out in the answer's process."""
    function = _load(request["sources"])[request["function"]]
    arguments, keywords = bridge.ask("arguments", request["sources"], request["function"], request["call"])
    bridge.allowed = {"call", "iter", "next", "bool"}
    return {"value": show(function(*tuple(arguments), **dict(keywords)), False)}


def _tests(request: Json, bridge: Bridge) -> Json:
    """The tests take the names that they are about from the answer, and all others from the original program."""
    space = _load([request["original"]])
    bridge.ask("load", request["sources"])
    space.update({name: bridge.ask("global", name) for name in request["names"]})
    testing.run(request["tests"], sys.modules["program"])
    return {}


class Answer:
    """The process in which a model's code runs."""

    def __init__(self, withheld: List[int], seconds: float, world: int) -> None:
        questions, questions_end = os.pipe()
        answers, answers_end = os.pipe()
        self.process = os.fork()
        if self.process == 0:
            try:
                for descriptor in withheld + [questions_end, answers]:
                    os.close(descriptor)
                random.seed(world)
                _limit_cpu(seconds)
                _answer(Bridge(questions, answers_end, False))
            finally:
                os._exit(1)
        os.close(questions)
        os.close(answers_end)
        self.bridge = Bridge(answers, questions_end, True)

    def end(self) -> Json:
        """Says so if the process left before it was done, even where the tests have caught that."""
        os.kill(self.process, signal.SIGKILL)
        status = os.waitpid(self.process, 0)[1]
        if not self.bridge.is_broken:
            return {}
        is_timeout = os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGPROF, signal.SIGXCPU)
        return {"stopped": "timeout" if is_timeout else "it ended before the tests did"}


def _answer(bridge: Bridge) -> None:
    space: Dict[str, Any] = {}

    def load(sources: List[str]) -> None:
        nonlocal space
        space = _load(sources)

    def find(name: str) -> Any:
        if name not in space:
            raise NameError("name {!r} is not defined".format(name))
        return space[name]

    def work_out(sources: List[str], function: str, call: str) -> Any:
        load(sources)
        space[function] = lambda *arguments, **keywords: (arguments, keywords)
        return eval(call, space)

    sys.stdout = bridge.printed
    bridge.operations.update({"load": load, "global": find, "arguments": work_out})
    bridge.serve()
