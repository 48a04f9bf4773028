"""Finds the conditions of a function that turn on state which its earlier steps have left.

Such a condition has to be worked out anew each time. Any other only sorts what it is given into classes. This is a
guess from the function's own text, and it decides only how much work the survey counts.
"""

import ast
from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

_CHANGING_METHODS = {
    *"add append appendleft clear discard extend insert move_to_end pop popitem popleft".split(),
    *"remove reverse rotate setdefault sort update".split(),
}
# These change their first argument.
_CHANGING_FUNCTIONS = {*"heappop heappush heappushpop heapreplace insort insort_left insort_right".split()}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def _name(node: Any) -> Optional[str]:
    """`a` or `a.b.c`, also of a part such as `a.b[i]`."""
    if isinstance(node, ast.Subscript):
        return _name(node.value)
    if isinstance(node, ast.Attribute):
        owner = _name(node.value)
        return owner and owner + "." + node.attr
    return node.id if isinstance(node, ast.Name) else None


def _names(node: ast.AST) -> Set[str]:
    return {name for name in map(_name, ast.walk(node)) if name}


def _statements(body: List[Any]) -> Iterator[Any]:
    """In the order of the text, and without what is inside the scopes that they open."""
    for node in body:
        if not isinstance(node, _SCOPES):
            yield node
            for field in ("body", "handlers", "cases", "orelse", "finalbody"):
                yield from _statements(getattr(node, field, []))


def _parts(target: Any) -> List[Any]:
    if isinstance(target, (ast.Tuple, ast.List)):
        return [part for inner in target.elts for part in _parts(inner)]
    return [target]


def _effects(statement: Any) -> Tuple[Set[str], Set[str], Set[str]]:
    """What a statement or its header reads, what it binds, and what it changes in place."""
    value = getattr(statement, "test", None) or getattr(statement, "iter", None) or getattr(statement, "value", None)
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    parts = [part for target in targets for part in _parts(target)]
    changed = [part for part in parts if isinstance(statement, ast.AugAssign) or isinstance(part, ast.Subscript)]
    for node in ast.walk(value) if value else []:
        if isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            if called in _CHANGING_FUNCTIONS:
                changed += node.args[:1]
            elif called in _CHANGING_METHODS and isinstance(node.func, ast.Attribute):
                changed.append(node.func.value)
    # A method may be taken once and called under another name, as in `add = seen.add`.
    if isinstance(statement, ast.Assign) and isinstance(value, ast.Attribute) and value.attr in _CHANGING_METHODS:
        changed.append(value.value)
    bound, in_place = ({name for name in map(_name, nodes) if name} for nodes in (parts, changed))
    return _names(value) if value else set(), bound, in_place


def conditions(body: List[ast.stmt]) -> Set[ast.AST]:
    """The `if` and `while` statements of a function's body whose condition reads such state."""
    statements = list(_statements(body))
    choices = [node for node in statements if isinstance(node, (ast.If, ast.While))]
    if not choices:
        return set()
    effects: Dict[ast.AST, Tuple[Set[str], Set[str], Set[str]]] = {node: _effects(node) for node in statements}
    state = {name for _, _, changed in effects.values() for name in changed}
    # A loop carries what it reads before it binds it, and the calls of a method carry attributes in the same way.
    loops = [node for node in statements if isinstance(node, (ast.For, ast.AsyncFor, ast.While))]
    for stretch in [list(_statements([loop])) for loop in loops] + [statements]:
        read: Set[str] = set()
        bound: Set[str] = set()
        for node in stretch:
            # The iterable of the loop itself is read only once.
            if stretch is statements or node is not stretch[0] or isinstance(node, ast.While):
                read |= effects[node][0] - bound
            bound |= effects[node][1]
        state |= {name for name in read & bound if stretch is not statements or "." in name}
    count = 0
    while count != len(state):
        count = len(state)
        for read, bound, _ in effects.values():
            state |= bound if read & state else set()
    return {node for node in choices if effects[node][0] & state}
