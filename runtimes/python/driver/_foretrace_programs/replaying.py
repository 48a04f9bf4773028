"""Proves a recorded call: runs its program, and notes what decides its rung and how many more runs it needs."""

import ast
import builtins
import contextlib
import functools
from types import CodeType
from typing import Any, Callable, Dict, List

import _foretrace

from _foretrace_driver.observing import journal, rewriting
from _foretrace_driver.showing import show

from . import sharing

Json = Dict[str, Any]
Loader = Callable[[List[Any]], Json]

_orders: List[int] = []


def _on_order(source: int) -> bool:
    _orders.append(source)
    return True


@functools.lru_cache(maxsize=None)
def _watch_sets(reverses: bool) -> None:
    """The programs that share a process all ask for the same."""
    _foretrace.watch_sets(_on_order, set().pop, reverses)


def replay(request: Json, load: Loader) -> Json:
    """An exception is an outcome like any other."""
    _watch_sets(request["reverses_orders"])
    space, call = load(request["sources"]), compile(request["call"], "<call>", "eval")
    _orders.clear()
    try:
        value = eval(call, space)
    except Exception as error:
        result: Json = {"uses_order": bool(_orders), "raised": type(error).__name__}
    else:
        # Writing the value uses the order of its sets too, and sorts them.
        result = {"uses_order": bool(_orders), "value": show(value, False)}
        with contextlib.suppress(Exception):
            result["value"]["repr"] = repr(value)
    if request["surveys"]:
        result["journal"] = _survey(request["sources"][0], call, load)
    return result


def _followed(tree: ast.Module) -> ast.Module:
    return ast.Module(rewriting.Rewriter(0, True, {}).body(tree.body), [])


def _survey(source: str, call: CodeType, load: Loader) -> str:
    """Runs the program once more, with its functions followed. A process of its own would cost as much again."""
    journal.begin({"longest_value": 0, "most_events": 0, "callees": [0], "surveys": True, "watches": []}, lambda: None)
    setattr(builtins, rewriting.HOOKS, journal)
    space = load(sharing.rewritten(source, _followed, False))
    with contextlib.suppress(Exception):
        eval(call, space)
    return "{" + _foretrace.journal() + "}"
