"""Lets one process run many programs of recorded calls in turn, for as long as none leaves anything behind.

Such a program has no files and imports only standard modules. So it could reach the next one only through the variables
of those modules, or through the few settings that they keep elsewhere.
"""

import ast
import builtins
import contextlib
import re
import sys
import warnings
from types import CodeType, ModuleType
from typing import Any, Callable, Dict, List, Set, Tuple

from _foretrace_driver.observing import rewriting

_IMPORT = re.compile(r"^\s*((?:import|from) (\w[\w.]*).*)", re.M)
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_PROGRAM = "<program>"


class Surroundings:
    def __init__(self) -> None:
        self._variables: Dict[str, Dict[str, Any]] = {"builtins": dict(vars(builtins))}
        self._settings = _settings()
        self._statements: Set[str] = set()

    def prepare(self, source: str) -> None:
        """Imports the program's modules, so that their state before it is known."""
        new = [found for found in _IMPORT.findall(source) if found[0] not in self._statements]
        for statement, name in new:
            self._statements.add(statement)
            space: Dict[str, Any] = {}
            with contextlib.suppress(Exception):
                exec(statement, space)
                modules = [value.__name__ for value in space.values() if isinstance(value, ModuleType)]
                self._variables.update({module: {} for module in [name, name.partition(".")[0], *modules]})
        # A package gains a variable when one of its modules is imported.
        if new:
            self._variables = {name: dict(vars(sys.modules[name])) for name in self._variables if name in sys.modules}
            self._settings = _settings()

    def are_unchanged(self) -> bool:
        vars(builtins).pop(rewriting.HOOKS, None)
        try:
            modules = (vars(sys.modules[name]) == known for name, known in self._variables.items())
            return all(modules) and self._settings == _settings()
        except Exception:
            return False


def _settings() -> List[Any]:
    decimal, calendar = sys.modules.get("decimal"), sys.modules.get("calendar")
    context = decimal and decimal.getcontext()
    if context:
        context.clear_flags()
    return [repr(context), calendar and calendar.firstweekday(), sys.getrecursionlimit(), list(warnings.filters)]


_compiled: Dict[Tuple[Any, ...], CodeType] = {}


def rewritten(source: str, rewrite: Callable[[ast.Module], Any], minds_lines: bool) -> List[CodeType]:
    """The program in parts, with its functions and classes rewritten. Programs of one project have many in common."""
    lines, parts = source.split("\n"), []
    nodes: List[Any] = ast.parse(source).body
    while nodes:
        if isinstance(nodes[0], _DEFINITIONS):
            node = nodes.pop(0)
            first = min(part.lineno for part in [node, *node.decorator_list])
            key = (rewrite, minds_lines and first, *lines[first - 1 : node.end_lineno])
            if key not in _compiled:
                _compiled[key] = compile(rewrite(ast.Module([node], [])), _PROGRAM, "exec")
            parts.append(_compiled[key])
        else:
            count = next((at for at, node in enumerate(nodes) if isinstance(node, _DEFINITIONS)), len(nodes))
            parts.append(compile(ast.Module(nodes[:count], []), _PROGRAM, "exec"))
            del nodes[:count]
    return parts
