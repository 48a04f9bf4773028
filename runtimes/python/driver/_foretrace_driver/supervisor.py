"""Answers foretrace's requests: frames of JSON, each after its length, on stdin and stdout."""

import functools
import json
import os
import struct
import sys
import time
from typing import Dict, List, Optional, Tuple

import _foretrace

from . import checks, parts, processes, runners, scratch
from .parent import Scope
from .session import HostGoneError, Session, StoppedError
from .settings import Json, Settings


class DamagedError(Exception):
    """A test changed files of the project, of which only foretrace has the originals."""


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.clean = scratch.snapshot(settings)
        self.session: Optional[Session] = None
        self.imported: Optional[Tuple[str, Optional[str], int, Dict[str, str], bool]] = None
        # None while it is unknown which edits the files hold.
        self.edits: Optional[Dict[str, str]] = {}
        self.undo: Dict[str, str] = {}

    def handle(self, request: Json) -> Json:
        try:
            if request["op"] == "speed":
                return _speed()
            if request["op"] == "restored":
                self.clean = scratch.snapshot(self.settings)
                return {}
            if request["op"] in ("grow", "calls"):
                return self.grow(request)
            return self.discover(request) if request["op"] == "discover" else self.run(request)
        except DamagedError as error:
            return {"damaged": error.args[0]}

    def reset(self, edits: Dict[str, str]) -> None:
        """Ends the fork parent, and brings the files to their first state with these edits."""
        if self.session is not None:
            self.session.close()
            self.session = None
        damaged = scratch.tidy(self.settings, self.clean)
        if damaged:
            # What foretrace restores is no longer edited.
            self.undo = {k: v for k, v in self.undo.items() if os.path.join(self.settings.root, k) not in damaged}
            self.edits = None
            raise DamagedError([self.settings.relative(path) for path in damaged])
        if edits != self.edits:
            scratch.write(self.settings.root, self.undo, self.clean)
            self.undo = scratch.write(self.settings.root, edits, self.clean)
            self.edits = edits

    def discover(self, request: Json) -> Json:
        return parts.discover(self.settings, request["paths"], functools.partial(self.list_tests, request["timeout"]))

    def list_tests(self, timeout: float, paths: List[str], ignored: List[str]) -> Json:
        """Lists the tests. A file that stops the interpreter is noted, and the rest are listed without it."""
        problems: List[Json] = []
        while True:
            self.reset({})
            self.session = Session(self.settings, Scope(paths, ignored + [p["file"] for p in problems], True))
            try:
                collection = self.session.collect(timeout)
            except StoppedError as stop:
                file = self.session.collecting
                if file is None or file in [problem["file"] for problem in problems]:
                    return {"tests": [], "others": [], "problems": [dict(stop.ending, file="")]}
                problems.append(dict(stop.ending, file=file))
            else:
                collection["problems"] += problems
                return collection
            finally:
                self.session.close()

    def grow(self, request: Json) -> Json:
        self.reset({})
        self.session = Session(self.settings, Scope(request["paths"], [], False, growth=request))
        try:
            return self.session.collect(request["timeout"])
        except StoppedError as stop:
            return {"failure": str(stop)}
        finally:
            self.session.close()

    def run(self, request: Json) -> Json:
        file = request["test"].partition("::")[0]
        # Another seed is an independent measurement, which shares not even the import.
        wanted = (file, request["script"], request["seed"], request["edits"], request["prepared"])
        try:
            session = self.session
            if session is None or not session.is_ready or self.imported != wanted or request["alone"]:
                self.reset(request["edits"])
                explains = request["alone"] and request["instrument"] == "none"
                scope = Scope([file], [], False, request["alone"], explains, request["script"], request["prepared"])
                session = self.session = Session(self.settings, scope)
                self.imported = wanted
                session.collect(request["import_timeout"])
            return session.run(request)
        except StoppedError as stop:
            if self.session is not None:
                self.session.close()
            return {"ending": stop.ending}


def _speed() -> Json:
    """The machine's speed, as prompts state it. Noise only ever adds time, so the best try counts."""
    tries = []
    for _ in range(40):
        total, pace = 0, _foretrace.pace()
        began = time.perf_counter()
        for i in range(50000):
            total += i
        tries.append((time.perf_counter() - began, [pace, _foretrace.pace()]))
    seconds, paces = min(tries)
    return {"loop_ns": seconds / 50000 * 1e9, "paces_ns": paces}


def _receive() -> Json:
    def exactly(size: int) -> bytes:
        parts = []
        while size:
            parts.append(os.read(0, size))
            if not parts[-1]:
                raise HostGoneError
            size -= len(parts[-1])
        return b"".join(parts)

    request: Json = json.loads(exactly(struct.unpack("<I", exactly(4))[0]).decode("utf-8"))
    return request


def _send(reply: Json) -> None:
    # Names from the project may hold lone surrogates, which JSON readers refuse.
    body = json.dumps(reply, ensure_ascii=False).encode("utf-8", "replace")
    frame = memoryview(struct.pack("<I", len(body)) + body)
    while frame:
        frame = frame[os.write(1, frame) :]


def main() -> None:
    # The probe is loaded; the programs that a test starts must not get it.
    os.environ.pop("LD_PRELOAD", None)
    _foretrace.adopt_orphans()
    supervisor = os.getpid()
    try:
        settings = Settings(_receive())
        _foretrace.move_clock(settings.clock_shift)
        # The project comes first on the path only now, so that none of its modules can stand in for one of ours.
        roots = [os.path.normpath(os.path.join(settings.root, root)) for root in settings.import_roots]
        if settings.settings_folder and settings.settings_folder not in settings.import_roots:
            roots.append(os.path.join(settings.root, settings.settings_folder))
        sys.path[:0] = roots
        os.environ["PYTHONPATH"] = os.pathsep.join(roots + list(filter(None, [os.environ.get("PYTHONPATH")])))
        os.chdir(settings.root)
        readable = checks.in_a_child(checks.probe_reads_frames)
        may_preload = settings.may_preload
        if may_preload is None:
            may_preload = checks.in_a_child(lambda: checks.leaves_project_alone(settings, runners.preload))
        if may_preload:
            runners.preload(settings)
        handler = Supervisor(settings)
        _send({"probe_reads_frames": readable, "may_preload": may_preload})
        while True:
            _send(handler.handle(_receive()))
    except (HostGoneError, BrokenPipeError):
        pass
    finally:
        if os.getpid() == supervisor:
            processes.end_all()
