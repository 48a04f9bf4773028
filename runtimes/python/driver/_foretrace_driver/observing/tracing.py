"""Rewrites code for a trace: every function is watched, and so is each `yield`."""

import ast
from typing import Any

from ..settings import Json
from . import steps
from .rewriting import Rewriter, Scope, _call, _do, _watched

_SCRIPT = "<module>"
_MOST_LINES = 1 << 30


class Tracer(Rewriter):
    def visit_Yield(self, node: Any) -> Any:
        super().visit_Yield(node)
        if not self.scope.watch:
            return node
        line, is_plain = self.scope.line, isinstance(node, ast.Yield)
        node.value = _call(line, "yielding" if is_plain else "Delegate", node.value)
        return _call(line, "resumed", node)

    visit_YieldFrom = visit_Yield


def watch_all(file: int, lines: int) -> Json:
    """A watch that fits every function of a file, and asks for no more than how its calls end."""
    watch = {"file": file, "header": (1, lines), "needed": [(1, lines)], "ends": True, "flow": False, "turns": False}
    return dict(watch, parameters=[], locals=[], histories=[], replaced=None)


def definitions(tree: ast.Module) -> Any:
    """Rewrites some of a single program's functions and classes."""
    return Tracer(0, False, {0: watch_all(0, _MOST_LINES)}).visit(tree)


def program(source: str, plan: Json) -> ast.Module:
    """Begins the trace of a single program, and gives what to run in its place."""
    steps.begin(plan)
    watch, tree = watch_all(0, source.count("\n") + 1), ast.parse(source)
    tracer = Tracer(0, False, {0: watch})
    if plan["entry"] != _SCRIPT:
        tracer.visit(tree)
        return tree
    future = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    body = tracer.within(Scope("", True, watch), tracer.body, [node for node in tree.body if node not in future])
    start = _do(1, "enter_watched", "0 " + _SCRIPT, False, 0)
    tree.body = [*future, *start, *_watched(1, watch, body)]
    return tree
