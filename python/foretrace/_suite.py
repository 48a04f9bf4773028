"""A suite's items, rewards and scores."""

from __future__ import annotations

import asyncio
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Union

from foretrace import _command
from foretrace._errors import UsageError, needs_extra
from foretrace._judge import Judge, answer_line
from foretrace._records import Grade, Item, Score, Selection
from foretrace._selection import export_flags

if TYPE_CHECKING:
    import datasets
    from typing_extensions import Unpack

AnyPath = Union[str, os.PathLike[str]]


class Suite:
    """A suite's folder. Threads can share the object, and it can be forked or pickled.

    Each process starts a judge of its own at its first reward. One that is silent for `timeout` seconds is replaced.
    """

    def __init__(self, path: AnyPath, *, timeout: float = 600) -> None:
        # Trainers and their workers change the current folder.
        self.path = Path(path).absolute()
        # `poll` counts milliseconds in 31 bits.
        if not 0 < timeout <= 1e6:
            raise UsageError(f"the timeout is {timeout}", "Give more than 0 and at most 1,000,000 seconds.")
        self._timeout = timeout
        self._judge = Judge(self.path, timeout)
        if not (self.path / "suite.sqlite").is_file():
            # The command says what is wrong.
            _command.run(["judge", str(self.path)])

    def __repr__(self) -> str:
        return f"Suite({str(self.path)!r})"

    def __getstate__(self) -> tuple[Path, float]:
        return self.path, self._timeout

    def __setstate__(self, state: tuple[Path, float]) -> None:
        self.path, self._timeout = state
        self._judge = Judge(*state)

    def __enter__(self) -> Suite:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the judge now, rather than with this object or this process. A later reward starts another."""
        self._judge.close()

    def items(self, **selection: Unpack[Selection]) -> Iterator[Item]:
        """Gives the items in the order of their ids, and holds only one in memory at a time."""
        arguments = ["export", str(self.path), "--format=items", *export_flags(selection)]
        return _items(arguments)

    def dataset(
        self, *, rows: Literal["items", "sft", "next-state", "cwm"] = "items", **selection: Unpack[Selection]
    ) -> datasets.Dataset:
        """Gives the rows of `foretrace export --format parquet --out`, mapped from the cache of `datasets`."""
        with needs_extra("datasets"):
            from foretrace._dataset import load

        arguments = ["export", str(self.path), "--format=parquet", f"--rows={rows}", *export_flags(selection)]
        return load(arguments)

    def grades(self, ids: Iterable[str], responses: Iterable[str | None]) -> list[Grade]:
        """Grades each response to the item whose id is in the same place. None counts as an empty response."""
        return self._judge.grade(*_batch(ids, responses))

    def rewards(self, ids: Iterable[str], responses: Iterable[str | None]) -> list[float]:
        """Gives each response's reward, from 0 to 1. A bad response earns 0, and the others are judged all the same."""
        return [grade.reward for grade in self.grades(ids, responses)]

    async def grades_async(self, ids: Iterable[str], responses: Iterable[str | None]) -> list[Grade]:
        """`grades`, without blocking the event loop."""
        return await asyncio.wrap_future(self._judge.executor.submit(self._judge.grade, *_batch(ids, responses)))

    async def rewards_async(self, ids: Iterable[str], responses: Iterable[str | None]) -> list[float]:
        """`rewards`, without blocking the event loop."""
        return [grade.reward for grade in await self.grades_async(ids, responses)]

    def import_answers(self, ids: Iterable[str], responses: Iterable[str | None], *, model: str) -> None:
        """Stores responses under a model's name, so that `scores` covers them."""
        with tempfile.TemporaryFile() as answers:
            answers.writelines(map(answer_line, *_batch(ids, responses)))
            answers.seek(0)
            _command.run(["import", str(self.path), "-", f"--model={model}"], answers)

    def scores(self) -> list[Score]:
        """Gives every metric of the stored answers and of the baselines."""
        rows = json.loads(b"".join(_command.lines(["score", str(self.path), "--json"])))["rows"]
        return [Score(**{field.name: row.get(field.name) for field in fields(Score)}) for row in rows]


def build(source: AnyPath, out: AnyPath, **options: Any) -> Suite:
    """Runs `foretrace build`, and gives the suite.

    Each keyword is a flag: `context_chars=6000` is `--context-chars 6000`. A list repeats its flag, True gives the flag
    alone, and False or None leaves it out.
    """
    named = os.fspath(source)
    arguments = ["build", f"./{named}" if named.startswith("-") else named, f"--out={os.fspath(out)}"]
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is not None and value is not False:
                arguments.append(flag if value is True else f"{flag}={value}")
    _command.run_aloud(arguments)
    return Suite(out)


_shared: dict[Path, Suite] = {}


def shared(path: AnyPath) -> Suite:
    """The process's one object for a folder, for frameworks that pass the suite's path with each response."""
    key = Path(path).absolute()
    return _shared.get(key) or _shared.setdefault(key, Suite(key))


def as_suite(suite: Suite | AnyPath) -> Suite:
    return suite if isinstance(suite, Suite) else Suite(suite)


def _items(arguments: Sequence[str]) -> Iterator[Item]:
    for row in map(json.loads, _command.lines(arguments)):
        yield Item(**{field.name: row[field.name] for field in fields(Item)})


def _batch(ids: Iterable[str], responses: Iterable[str | None]) -> tuple[list[str], list[str]]:
    hint = "Give a list of ids and a list of as many responses, each a string."
    if isinstance(ids, str) or isinstance(responses, str):
        raise UsageError("a batch is two lists, and a single string was given", hint)
    id_list, texts = list(ids), ["" if response is None else response for response in responses]
    if len(id_list) != len(texts):
        raise UsageError(f"there are {len(id_list)} ids and {len(texts)} responses", hint)
    for value in id_list + texts:
        if not isinstance(value, str):
            raise UsageError(f"an id or a response is of type {type(value).__name__}", hint)
    return id_list, texts
