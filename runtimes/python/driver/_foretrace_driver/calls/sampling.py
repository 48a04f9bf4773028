"""Runs many tests in one process, and after each makes programs of some of the calls that it made."""

import collections
import contextlib
import gc
import mmap
import random
import signal
import struct
import sys
import warnings
from os import O_RDONLY, _exit, close, read, times  # Bound now: a test may mock them.
from os import open as open_file
from types import FrameType
from typing import Any, Counter, Dict, Iterator, List, Optional, Set, Tuple

from .. import checks
from ..growing.forks import Fork
from ..growing.library import Library
from ..inputs import Inputs, Readers
from ..parent import Parent, Scope
from ..settings import Json, Settings
from .catalog import Callee, Catalog, RefusalError
from .questions import Question, Sample, sample_of
from .rehearsal import AbortError
from .varying import Varier

# A test is stopped after this many calls of any function, since its first calls are as good as its later ones.
_MOST_CALLS = 30000
# Which of a test's calls of one function are copied: the first few, and then ever fewer.
_NUMBERS = frozenset([1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 22, 30, 45, 70, 120, 250, 600, 1500, 4000])
# A function is given up when its calls have cost this much since the last that gave a program.
_PATIENCE, _CHEAP, _DEAR = 20, 1, 5
# Seconds of a processor for one test or one call, and for native code that no exception can stop.
_SOFT_SECONDS, _HARD_SECONDS = 2, 8
# Seconds in all for either, and the seconds for which a call may be idle.
_WAITING_SECONDS, _IDLE_SECONDS = 6, 0.4
# A file's other tests are passed over once this many have each taken this many seconds, and have given nothing.
_MOST_WASTED, _WASTED_SECONDS = 3, 1.5
_MOST_CRASHES = 4
# A function's arguments are no longer varied after this many tries in a row have given nothing.
_MOST_MISSES = 8
# Stands for the number of a test while arguments are varied.
_VARYING = (1 << 32) - 1
_REPEAT = "repeats another call"
_SLOW = "runs too long"


class _Tally:
    """How the calls of one function have fared."""

    def __init__(self, callee: Callee) -> None:
        self.callee = callee
        self.calls: List[Json] = []
        # The sample of each of those.
        self.samples_kept: List[Sample] = []
        self.answers: Set[str] = set()
        self.paths: Counter[int] = collections.Counter()
        self.refusals: Counter[str] = collections.Counter()
        self.cost = 0
        # In the present test.
        self.test, self.count, self.samples = "", 0, 0

    def refuse(self, reason: str, cost: int) -> None:
        self.refusals[reason] += 1
        self.cost += cost


class _TimeoutError(AbortError):
    pass


def _time_out(*_: Any) -> None:
    raise _TimeoutError(_SLOW)


def _own_seconds() -> float:
    """A clock that stands still while this process waits for a processor, so that other work changes no result."""
    queued_ns = 0
    with contextlib.suppress(OSError):
        file = open_file("/proc/self/schedstat", O_RDONLY)
        queued_ns = int(read(file, 100).split()[1])
        close(file)
    return times().elapsed - queued_ns / 1e9


def _limit(is_on: bool, may_wait: bool = True) -> None:
    """A call may not wait, as it would for a lock that its test left taken."""
    began, used = _own_seconds(), sum(times()[:2])

    def check(*_: Any) -> None:
        passed = _own_seconds() - began
        if passed > _WAITING_SECONDS or not may_wait and passed - (sum(times()[:2]) - used) > _IDLE_SECONDS:
            _time_out()

    for number, handler, timer, seconds in [
        (signal.SIGVTALRM, _time_out, signal.ITIMER_VIRTUAL, _SOFT_SECONDS),
        (signal.SIGALRM, check, signal.ITIMER_REAL, _WAITING_SECONDS if may_wait else _IDLE_SECONDS),
    ]:
        signal.signal(number, handler)
        # It repeats, since a test may catch the exception, or wait again as it is torn down.
        signal.setitimer(timer, seconds * is_on, _IDLE_SECONDS * is_on)
    signal.setitimer(signal.ITIMER_PROF, _HARD_SECONDS)


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """A collection would run finalizers in the middle of a call."""
    gc.disable()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
    _limit(False)
    gc.enable()


class _Sampler:
    """Takes the place of `Run` for a runner's adapter, for one test after another."""

    def __init__(self, catalog: Catalog, request: Json) -> None:
        self._catalog, self._request = catalog, request
        self.test = ""
        # By the id of a code object. The catalog or `_others` keeps that alive.
        self._tallies: Dict[int, Optional[_Tally]] = {}
        self._others: List[Any] = []
        self._samples: List[Tuple[_Tally, Sample]] = []
        self._answers: Counter[str] = collections.Counter()
        self._calls_left = self.found = 0
        self._failed: Dict[str, str] = {}

    def begin(self, test: str) -> "_Sampler":
        self.test, self._calls_left = test, _MOST_CALLS
        random.seed(0)
        _limit(True)
        return self

    def prepare_window(self) -> None:
        sys.settrace(self._on_call)

    def ended(self, outcome: str, error: Optional[BaseException] = None) -> None:
        """The calls are of use however the test ends, unless a clock has decided where."""
        if isinstance(error, _TimeoutError):
            self._samples.clear()
        elif error is not None and self._calls_left == _MOST_CALLS:
            self._failed.setdefault(self.test, "raises {} before it calls the project".format(type(error).__name__))

    def expected_to_fail(self) -> None:
        pass

    def finish(self) -> None:
        sys.settrace(None)
        _limit(False)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        if code.co_filename not in self._catalog.library.files:
            return
        self._calls_left -= 1
        if self._calls_left < 0:
            raise AbortError
        if id(code) not in self._tallies:
            callee = self._catalog.callee(code)
            self._tallies[id(code)] = callee and _Tally(callee)
            self._others.append(code)
        tally = self._tallies[id(code)]
        if tally is None or tally.cost >= _PATIENCE or frame.f_lasti > tally.callee.start:
            return
        if tally.test != self.test:
            tally.test, tally.count, tally.samples = self.test, 0, 0
        tally.count += 1
        # Copies are dear, so a function gets as many as it seems to deserve.
        is_wanted = tally.count in _NUMBERS and tally.samples < 3 + len(tally.calls) - tally.cost // _DEAR
        if is_wanted or tally.count == 1 or tally.count < 30 and self._is_direct(frame):
            tally.samples += 1
            try:
                self._samples.append((tally, sample_of(tally.callee, frame.f_locals, self._catalog)))
            except Exception:
                # Copying a dict hashes its keys, which can run the project's code.
                tally.refuse("has an argument that cannot be copied", _CHEAP)

    def _is_direct(self, frame: FrameType) -> bool:
        return frame.f_back is not None and frame.f_back.f_code.co_filename in self._catalog.library.support

    def examine(self) -> None:
        """Makes programs of the latest test's samples."""
        samples, self._samples = self._samples, []
        self._catalog.refresh()
        with _undisturbed():
            for tally, sample in samples:
                if tally.cost < _PATIENCE:
                    call = self._tried(tally, sample, self.test, True)
                    if call is not None:
                        tally.calls.append(call)
                        tally.samples_kept.append(sample)
                        tally.cost = _PATIENCE if len(tally.calls) >= self._request["most_of_function"] else 0
                        self.found += 1

    def vary(self) -> None:
        """Gives the calls their variants. Each descends from one call, so it is as secret as that one."""
        room = self._request["most_variants"]
        tallies = [tally for tally in self._tallies.values() if tally is not None and tally.calls]
        with _undisturbed():
            for left, tally in zip(range(len(tallies), 0, -1), tallies):
                # A function gets up to three times an even share, since many use none of theirs.
                room -= self._vary(tally, min(room, 3 * room // left, self._request["most_variants_of_function"]))

    def _vary(self, tally: _Tally, most: int) -> int:
        varier, misses, count = Varier(tally.callee.label), 0, 0
        lines = [(call, [sample]) for call, sample in zip(tally.calls, tally.samples_kept)]
        while lines and misses < _MOST_MISSES and count < most:
            call, ancestors = lines.pop(0)
            # The later ones are the larger.
            sample = varier.varied(varier.random.choice(ancestors[-2:]))
            if sample is None:
                continue
            variant = self._tried(tally, sample, call["test"], False)
            misses = 0 if variant else misses + 1
            if variant is None:
                varier.missed()
            else:
                call["variants"].append(variant)
                ancestors.append(sample)
                count += 1
            if len(call["variants"]) < self._request["variants"]:
                lines.append((call, ancestors))
        return count

    def _tried(self, tally: _Tally, sample: Sample, test: str, may_raise: bool) -> Optional[Json]:
        _limit(True, may_wait=False)
        try:
            call = self._written(tally, sample, may_raise)
            return call and dict(call, function=tally.callee.label, test=test, variants=[])
        except _TimeoutError:
            tally.refuse(_SLOW, _PATIENCE)
        except (RefusalError, AbortError) as refusal:
            tally.refuse(refusal.args[0], _DEAR)
        except BaseException:
            # Reading a value can run the project's code, which may raise anything, or ask to exit.
            tally.refuse("has a value that cannot be read", _DEAR)
        return None

    def _written(self, tally: _Tally, sample: Sample, may_raise: bool) -> Optional[Json]:
        request = self._request
        try:
            question = Question(sample, self._catalog)
        except RefusalError as refusal:
            tally.refuse(refusal.args[0], 2 * _CHEAP)
            return None
        answer, path = question.answer, hash(tuple(question.rehearsal.path))
        is_common = self._answers[answer] >= request["most_with_answer"]
        is_repeat = is_common or answer in tally.answers or tally.paths[path] >= request["most_with_path"]
        # A made-up argument that is refused tells nothing of the function.
        if is_repeat or "raised" in question.outcome and not may_raise:
            tally.refuse(_REPEAT, _CHEAP)
            return None
        tally.answers.add(answer)
        call = question.written(request["room"])
        tally.paths[path] += 1
        self._answers[answer] += 1
        return dict(call, path=format(path, "x"))

    def reply(self) -> Json:
        tallies = [tally for tally in self._tallies.values() if tally is not None]
        barren = [tally for tally in tallies if tally.refusals and not tally.calls]
        return {
            "calls": [call for tally in tallies for call in tally.calls],
            "refused": [(tally.callee.label, tally.refusals.most_common(1)[0][0]) for tally in barren]
            + list(self._failed.items()),
        }


class _Reads(Inputs):
    """The files that each test reads. foretrace leaves out the calls that could show one which no model may see."""

    def __init__(self, settings: Settings, sampler: _Sampler, imported: Set[str]) -> None:
        super().__init__(settings)
        self._sampler = sampler
        self._found: Set[Tuple[str, str]] = {(path, "") for path in imported}
        self.end_import()

    def _note(self, path: str, readers: Readers) -> None:
        super()._note(path, readers)
        self._found.update((path, self._sampler.test) for path in self.paths())
        self._reads.clear()

    def listed(self) -> List[Tuple[str, Optional[str]]]:
        root, sources = self._settings.root + "/", set(self._settings.sources)
        modules = {file[len(root) :] for _, file in checks.modules() if file.startswith(root) and file.endswith(".py")}
        return [(path, test or None) for path, test in sorted(self._found | {(path, "") for path in modules - sources})]


class SamplingParent(Parent):
    """Lets a runner's adapter import the tests as usual, and gives it one test each time that it asks for a run."""

    def __init__(self, host: Parent, request: Json) -> None:
        super().__init__(host.settings, Scope(host.paths, [], False), -1, -1)
        self._host, self._request = host, request
        self._sampler = _Sampler(Catalog(Library(host.settings)), request)
        self._fork: Optional[Fork] = None
        self._reads: _Reads
        self._waiting: List[Tuple[int, str]] = []
        # The number of the test that is running, for the process that waits.
        self._progress = mmap.mmap(-1, 4)
        # When the latest test began, and how many calls had been found by then.
        self._before = (_own_seconds(), 0)
        self._wasted: Counter[str] = collections.Counter()
        self._passed_over: List[str] = []
        self._varies: bool = request["variants"] > 0

    def collecting(self, file: str) -> None:
        self._host.collecting(file)

    def serve(self, tests: List[str], others: List[str], descriptions: Optional[Dict[str, str]] = None) -> Any:
        if self._fork is None:
            self.has_served = True
            self.imported.end()
            known = set(tests)
            self._reads = _Reads(self.settings, self._sampler, self.imported.inputs.paths())
            self._fork = self._forked([test for test in self._request["tests"] if test in known])
            self._reads.watch()
        self._note_waste()
        if not self._waiting or self._sampler.found >= self._request["most"]:
            if self._varies:
                struct.pack_into("I", self._progress, 0, _VARYING)
                self._sampler.vary()
            reply = self._sampler.reply()
            reply["refused"] += [(test, "is in a file whose tests take too long") for test in self._passed_over]
            self._fork.reply(dict(reply, reads=self._reads.listed()))
        number, test = self._waiting.pop()
        struct.pack_into("I", self._progress, 0, number)
        self._before = (_own_seconds(), self._sampler.found)
        return self._sampler.begin(test)

    def _note_waste(self) -> None:
        """Examines the latest test's calls, and gives up on its file if that has cost too much for nothing."""
        (began, found), file = self._before, self._sampler.test.partition("::")[0]
        is_slow = _own_seconds() - began > _WASTED_SECONDS
        self._sampler.examine()
        self._wasted[file] += is_slow and self._sampler.found == found
        if self._wasted[file] >= _MOST_WASTED:
            self._passed_over += [test for _, test in self._waiting if test.startswith(file + "::")]
            self._waiting = [(number, test) for number, test in self._waiting if not test.startswith(file + "::")]

    def _forked(self, tests: List[str]) -> Fork:
        """Returns only in a fork that is to run the tests. If one of them ends that, the next leaves it out."""
        crashed: List[str] = []
        reply = None
        while reply is None and len(crashed) < _MOST_CRASHES:
            self._waiting = list(enumerate(tests))[::-1]
            fork = Fork(_HARD_SECONDS + len(tests))
            if fork.is_child:
                gc.freeze()
                return fork
            reply = fork.result(lambda: self.collecting(""))
            number = struct.unpack_from("I", self._progress)[0]
            if reply is None and number == _VARYING:
                self._varies = False
            elif reply is None:
                crashed.append(tests.pop(number))
        lost = [(test, "stops the interpreter") for test in crashed]
        lost += [(test, "is among too many tests that stop the interpreter") for test in tests if reply is None]
        if tests and self._request["variants"] and not self._varies:
            lost.append((tests[0], "is among tests whose variants stop the interpreter, and so have none"))
        reply = reply or {"calls": [], "refused": [], "reads": []}
        self._host.answer(dict(reply, refused=reply["refused"] + lost))
        _exit(0)
