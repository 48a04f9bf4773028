"""Turns the calls that tests make into short programs that stand alone. It needs Python 3.9.

    sampling       runs tests, and copies the arguments of some of their calls into the project
    copying        copies values without running the project's code
    catalog        knows the project's functions and the names of its objects
    rehearsal      makes a call again, and notes which lines it reaches
    questions      decides what to ask of a call, and writes the program and the expression
    varying        makes other arguments of the same shape
    reading        finds expressions that give an object's state as plain data
    program        gathers the definitions that a call reaches into one module
    definitions    a function's source, and the names that it needs
    spelling       writes values as source

foretrace then proves each program in processes that never had the project.
"""

from typing import TYPE_CHECKING

from .. import runners
from ..settings import Json
from .sampling import SamplingParent

if TYPE_CHECKING:
    from ..parent import Parent


def record(parent: "Parent", request: Json) -> None:
    """Answers the request, unless the runner cannot start."""
    parent.imported.end()
    runners.adapter(parent.settings.runner).drive(SamplingParent(parent, request))
