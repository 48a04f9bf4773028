"""The probe, as Python sees it."""

from types import CodeType
from typing import Callable

def add_file(device: int, inode: int, number: int, /) -> None:
    """Names a file of the project. Reports refer to it by its number."""

def add_foreign_code(file: int, name: str, first_line: int, /) -> None:
    """Names code that has borrowed a project file's name, and counts as a library's."""

def arm(instrument: str, period_ns: int, /) -> None:
    """Installs `tracer`, `sampler`, `profiler` or `none`, once in a process. A period of zero takes no samples."""

def open_window() -> None: ...
def close_window() -> None: ...
def in_window() -> int: ...
def move_clock(seconds: int, /) -> None:
    """Moves the wall clock of this process and its forks."""

def report() -> str:
    """What was observed, as JSON."""

def stack() -> str:
    """A line for each frame of the caller, with its file, name, first line and line."""

def adopt_orphans() -> None: ...
def new_watcher() -> int:
    """A descriptor that never blocks, and has something to read once a watched folder has changed. -1 if refused."""

def watch(watcher: int, folder: bytes, /) -> int:
    """Zero if the kernel refuses."""

def populate(start: int, size: int, writable: bool, /) -> None:
    """Takes the page faults of a range of memory now."""

def use_monitoring(watch: Callable[[CodeType], None], disable: object, /) -> None:
    """Gives the callbacks below a way to turn on a code object's lines, and `sys.monitoring.DISABLE`."""

def on_start(*arguments: object) -> object: ...
def on_resume(*arguments: object) -> object: ...
def on_throw(*arguments: object) -> object: ...
def on_line(*arguments: object) -> object: ...
def on_leave(*arguments: object) -> object: ...
