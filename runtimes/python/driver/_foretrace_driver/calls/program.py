"""Gathers what a call reaches into one module: functions, classes with the methods that ran, and globals as values."""

import builtins
import collections
import dataclasses
import enum
import functools
import keyword
import re
import sys
import textwrap
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, Dict, List, Optional, Set, Tuple

from ..growing.library import functions_in
from .catalog import FOREIGN, Catalog, RefusalError, is_standard, parts_of
from .copying import SCALARS
from .definitions import ALWAYS, EARLY, definition
from .reading import is_plain
from .rehearsal import Rehearsal
from .spelling import TOO_LONG, UNWRITABLE, Speller, is_read

# What the call names but does not run or read is shown too, if it has at most this many characters.
_SHORT = 300
_DATACLASS_OPTIONS = {"init": True, "eq": True, "order": False, "unsafe_hash": False, "frozen": False}


class Program:
    def __init__(self, catalog: Catalog, rehearsal: Rehearsal, room: int, shares_containers: bool) -> None:
        self.catalog, self._rehearsal, self._room = catalog, rehearsal, room
        self.attributes = rehearsal.attributes()
        self.speller = Speller(self, shares_containers)
        # What each name stands for, and the names whose definitions have been begun.
        self._meanings: Dict[str, Any] = {}
        self._bound: Set[str] = set()
        # By their ids: the functions and classes that have been defined.
        self._defined: Dict[int, str] = {}
        self._imports: Dict[str, Set[str]] = collections.defaultdict(set)
        self._blocks: List[str] = []
        # Globals with their values: those on lines that ran, and those on other lines.
        self._needed: List[Tuple[str, Any]] = []
        self._spare: List[Tuple[str, Any]] = []
        # The function that makes the call, if one is needed.
        self.ending = ""

    def charged(self, text: str, length: Optional[int] = None) -> str:
        """Gives up as soon as the program is too long."""
        self._room -= len(text) if length is None else length
        if self._room < 0:
            raise RefusalError(TOO_LONG)
        return text

    def add(self, block: str, is_first: bool = False) -> None:
        self._blocks.insert(0 if is_first else len(self._blocks), block)

    def fresh(self, wanted: str) -> str:
        """A name that nothing else has."""
        is_taken = keyword.iskeyword(wanted) or hasattr(builtins, wanted)
        return self.name_for(wanted + "_" * is_taken, object())

    def name_for(self, wanted: str, value: Any) -> str:
        """Two modules may use one name for different things, and the later one then gets a number."""
        name, number = wanted, 1
        while not self._is_same(self._meanings.setdefault(name, value), value):
            number += 1
            name = "{}_{}".format(wanted.rstrip("_"), number)
        return name

    def _is_same(self, one: Any, other: Any) -> bool:
        if one is other or type(one) in SCALARS:
            return one is other or type(one) is type(other) and one == other
        function = self.catalog.source_function(one)
        return function is not None and function is self.catalog.source_function(other)

    def bind(self, wanted: str, value: Any) -> str:
        name = self.name_for(wanted, value)
        if name not in self._bound:
            self._bound.add(name)
            try:
                self.speller.survey([value])
                text = self.speller.spell(value, name)
            except BaseException:
                self._bound.discard(name)
                raise
            if text != name:
                self.add("{} = {}".format(name, text))
        return name

    def gather(self) -> None:
        """Provides all that the program needs so far."""
        while self._needed or self.speller.later:
            if self._needed:
                self.bind(*self._needed.pop(0))
            else:
                self.speller.assign_later()

    def text(self) -> str:
        self.gather()
        # If an exception were defined only where it is raised, that would give the answer away.
        for name, value in list(self._spare):
            is_error = issubclass(type(value), type) and issubclass(value, BaseException)
            is_library = type(value) is ModuleType or _home(value) is not None
            if name not in self._meanings and (
                is_error or is_library or is_plain(value, 12) and len(repr(value)) < _SHORT
            ):
                with self.speller.if_writable():
                    self.bind(name, value)
                    self.gather()
        modules = self._imports.pop("", set())
        lines = sorted("import " + name for name in modules | self._submodules(modules))
        lines += [
            "from {} import {}".format(key, ", ".join(sorted(names))) for key, names in sorted(self._imports.items())
        ]
        text = "\n".join(lines)
        was_simple = False
        for block in filter(None, self._blocks + [self.ending]):
            is_simple = "\n" not in block
            text += ("\n" if is_simple and was_simple else "\n\n") + block
            was_simple = is_simple
        return text.lstrip("\n")

    def _submodules(self, imports: Set[str]) -> Set[str]:
        """What else has to be imported, since a package has a module as an attribute only once that is."""
        code, found = "\n".join(self._blocks + [self.ending]), set()
        for module, _, alias in sorted(entry.partition(" as ") for entry in imports):
            if hasattr(sys.modules.get(module), "__path__"):
                for path in sorted(set(re.findall(r"\b{}((?:\.\w+)+)".format(re.escape(alias or module)), code))):
                    name = module + path
                    while name != module and name not in sys.modules:
                        name = name.rpartition(".")[0]
                    if name != module:
                        found.add(name + " as " + self.name_for("_submodule", sys.modules[name]) if alias else name)
        return found

    def reference(self, value: Any, name: Optional[str]) -> Optional[str]:
        """The name of a module, a class or a function, which is then defined. `None` for any other value."""
        kind = type(value)
        if kind is ModuleType:
            if not is_standard(value.__name__) or self.catalog.is_own(value):
                raise RefusalError(FOREIGN)
            return self._import("", value.__name__, value, name)
        if value is type(None):
            return "type(None)"
        if issubclass(kind, type) and (self.catalog.is_own(value) or _home(value) is None and _is_named_tuple(value)):
            return self._defined.get(id(value)) or self._class(value)
        function = None if kind in (functools.partial, MethodType) else self.catalog.source_function(value)
        if function is not None:
            return self._defined.get(id(function)) or self._function(function, name)
        home = _home(value)
        if home is not None:
            first, dot, rest = home[1].partition(".")
            if home[0] == "builtins":
                return home[1]
            return (
                self._import(home[0], first, getattr(sys.modules[home[0]], first), None if dot else name) + dot + rest
            )
        if issubclass(kind, type) or kind is FunctionType or kind is BuiltinFunctionType and _is_free(value):
            raise RefusalError(FOREIGN)
        return None

    def _import(self, source: str, original: str, value: Any, name: Optional[str]) -> str:
        name = name or self.name_for(original.rpartition(".")[2], value)
        self._imports[source].add(self.charged(original if name == original else original + " as " + name))
        return name

    def _has_run(self, function: FunctionType) -> bool:
        return id(function.__code__) in self._rehearsal.codes

    def _is_shown(self, function: FunctionType) -> bool:
        return self._has_run(function) or len(definition(function, self.catalog).text) <= _SHORT

    def _source(self, function: FunctionType, name: Optional[str] = None) -> str:
        """Its text, under this name. The names that it reads are provided."""
        code, (text, references, barred) = function.__code__, definition(function, self.catalog)
        ran = self._rehearsal.lines.get(code.co_filename, set()) | {ALWAYS} if self._has_run(function) else set()
        if not barred.isdisjoint(ran):
            raise RefusalError(FOREIGN)
        self.charged(text)
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        for line, known_as, space, key in references:
            if key in cells and key != "__class__":
                value = cells[key].cell_contents
            elif key in space and not key.startswith("__"):
                value = space[key]
            else:
                continue
            inner = self.catalog.source_function(value)
            if line != EARLY and line not in ran:
                self._spare.append((known_as, value))
            elif line == EARLY or inner is None or self._is_shown(inner):
                chosen = self.bind(known_as, value) if line == EARLY else self.name_for(known_as, value)
                self._needed.append((chosen, value))
                if chosen != known_as:
                    text = re.sub(r"(?<![\w.'])(?<!def ){}\b(?!=[^=])".format(known_as), chosen, text)
        if name is None or code.co_name == "<lambda>":
            return text if name is None else "{} = {}".format(name, text)
        return text.replace("def {}(".format(code.co_name), "def {}(".format(name), 1)

    def _function(self, function: FunctionType, name: Optional[str]) -> str:
        if function.__code__.co_name == "<lambda>":
            return self._source(function)
        if not self._is_shown(function):
            raise RefusalError(UNWRITABLE)
        name = name or self.name_for(function.__code__.co_name, function)
        self._defined[id(function)] = name
        self.add(self._source(function, name))
        return name

    def _class(self, kind: Any) -> str:
        if not kind.__name__.isidentifier():
            raise RefusalError(UNWRITABLE)
        name = self.name_for(kind.__name__, kind)
        # These only serve type checkers, or demand methods that may be left out.
        bases = [base for base in kind.__bases__ if base is not object and base.__module__ not in ("typing", "abc")]
        if _is_named_tuple(kind):
            defaults = list(kind._field_defaults.values())
            ending = ", defaults=" + self.speller.spell(defaults) if defaults else ""
            maker = self.speller.spell(collections.namedtuple)
            header = "{}({!r}, {!r}{})".format(maker, name, " ".join(kind._fields), ending)
        else:
            header = ", ".join(self.speller.spell(base) for base in bases)
        self._defined[id(kind)] = name
        decorator, members = self._dataclass(kind)
        if issubclass(kind, enum.Enum):
            members = ["{} = {}".format(key, self.speller.spell(one._value_)) for key, one in kind.__members__.items()]
        abstract = {key for base in kind.__mro__ if not self.catalog.is_own(base) for key in _abstract(base)}
        for key, member in list(vars(kind).items()):
            methods = self._methods(kind, key, member, key in abstract)
            members += methods
            if not methods and self._is_data(kind, key, member, bool(decorator)):
                if type(member).__module__ == "builtins" and (is_plain(member) or _home(member)):
                    with self.speller.if_writable():
                        members.insert(0, "{} = {}".format(key, self.speller.spell(member)))
                else:
                    self.speller.later.append((name, key, member))
        head = "{}class {}{}:".format(decorator, name, "(" + header + ")" if header else "")
        body = "".join(("\n\n" if "\n" in member else "\n") + member for member in members).lstrip("\n")
        self.add(self.charged(head) + "\n" + textwrap.indent(body or "pass", "    "))
        return name

    def _methods(self, kind: type, key: str, member: Any, is_required: bool) -> List[str]:
        parts = [(form, self.catalog.source_function(part)) for form, part in parts_of(member)]
        is_run = [function is not None and (is_required or self._has_run(function)) for _, function in parts]
        private = "_" + kind.__name__.lstrip("_") + "__"
        name = key[len(private) - 2 :] if key.startswith(private) else key
        texts = []
        # A setter needs its getter.
        for form, function in parts[: 2 if is_run[-1] else 1] if any(is_run) else []:
            if function is not None:
                if type(member).__name__ == "cached_property":
                    form = self.speller.spell(functools.cached_property)
                form = name + ".setter" if form == "setter" else form
                is_bare = form == "method" or key == "__new__"
                texts.append(("" if is_bare else "@" + form + "\n") + self._source(function, name))
        return texts

    def _is_data(self, kind: Any, key: str, member: Any, is_dataclass: bool) -> bool:
        """Whether a class needs this member, which is no method that has run."""
        if key.startswith("__") or not key.isidentifier() or not is_read(key, self.attributes):
            return False
        if issubclass(kind, enum.Enum) or _is_named_tuple(kind) or is_dataclass and key in kind.__dataclass_fields__:
            return False
        hooks = [getattr(type(member), hook, None) for hook in ("__get__", "__set__")]
        if type(member) is MemberDescriptorType or any(hooks):
            return any(type(hook) is FunctionType and self._has_run(hook) for hook in hooks)
        return not key.startswith("_abc_")

    def _dataclass(self, kind: Any) -> Tuple[str, List[str]]:
        """The decorator and the fields, if a method that `dataclass` wrote has run."""
        functions = [function for member in vars(kind).values() for function in functions_in(member)]
        is_used = any(self._has_run(one) and one.__code__.co_filename.startswith("<") for one in functions)
        if "__dataclass_fields__" not in vars(kind) or not is_used:
            return "", []
        chosen = {key: getattr(kind.__dataclass_params__, key) for key in _DATACLASS_OPTIONS}
        options = ", ".join("{}={}".format(key, it) for key, it in chosen.items() if it != _DATACLASS_OPTIONS[key])
        fields = []
        for field in dataclasses.fields(kind):
            given = [(key, getattr(field, key)) for key in ("default", "default_factory")]
            given = [pair for pair in given if pair[1] is not dataclasses.MISSING]
            given += [(key, False) for key in ("init", "repr", "compare") if not getattr(field, key)]
            given += [("kw_only", True)] * (getattr(field, "kw_only", False) is True)
            text = ", ".join("{}={}".format(key, self.speller.spell(value)) for key, value in given)
            if [key for key, _ in given] == ["default"]:
                text = text.partition("=")[2]
            elif given:
                text = "{}({})".format(self.speller.spell(dataclasses.field), text)
            fields.append("{}: object{}".format(field.name, text and " = " + text))
        return "@{}{}\n".format(self.speller.spell(dataclasses.dataclass), options and "(" + options + ")"), fields


def _abstract(kind: type) -> Any:
    return vars(kind).get("__abstractmethods__", ()) if kind is not type else ()


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and "_fields" in vars(kind) and "_make" in vars(kind)


def _is_free(function: Any) -> bool:
    """Whether a built-in function is no method of an object."""
    return function.__self__ is None or type(function.__self__) is ModuleType


def _home(thing: Any) -> Optional[Tuple[str, str]]:
    """The standard module that has a class or a function, and its name there."""
    kind = type(thing)
    if not issubclass(kind, type) and kind.__module__ not in ("builtins", "typing", "functools"):
        return None
    path = getattr(thing, "_name", None) if kind.__module__ == "typing" else getattr(thing, "__qualname__", None)
    home = getattr(thing, "__module__", None) or getattr(getattr(thing, "__objclass__", None), "__module__", "")
    if type(path) is str and type(home) is str and is_standard(home) and home != "os":
        for module in (home.lstrip("_"), home):
            found: Any = sys.modules.get(module)
            for name in path.split("."):
                found = getattr(found, name, None)
            if found is thing:
                return module, path
    return None
