"""Applies a `Selection` to an export."""

from __future__ import annotations

from foretrace._errors import UsageError
from foretrace._records import Selection


def export_flags(selection: Selection) -> list[str]:
    if unknown := set(selection) - set(Selection.__annotations__):
        raise TypeError(f"unexpected keyword {min(unknown)!r}; the choices are {', '.join(Selection.__annotations__)}")
    task = selection.get("task")
    tasks = [f"--task={name}" for name in ([task] if isinstance(task, str) else task or ())]
    if selection.get("split") is None:
        if idle := set(selection) - {"task", "split"}:
            raise UsageError(f"`{min(idle)}` has no effect without a split", 'Add split="train" or split="test".')
        return tasks
    flags = {
        "part": selection["split"],
        "split": selection.get("split_by", "group"),
        "test-share": selection.get("test_share"),
        "seed": selection.get("seed"),
    }
    return tasks + [f"--{name}={value}" for name, value in flags.items() if value is not None]
