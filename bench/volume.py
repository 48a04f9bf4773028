"""Builds, exports and judges a training set as the guide does, and compares the memory at 20,000 items and at all.

Usage: python3 bench/volume.py FORETRACE FOLDER

FOLDER gets the suite, which takes some gigabytes. Memory is the peak of foretrace's own process, without its workers.
"""

import contextlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from rig import ROOT, table

BUILD = ["--task", "output", "--task", "input", "--variants", "100", "--time-budget", "40m"]
FEW = 20_000


def query(suite: Path, statement: str) -> list[tuple[str]]:
    with contextlib.closing(sqlite3.connect(suite / "suite.sqlite", timeout=60)) as database, database:
        return database.execute(statement).fetchall()


def count(suite: Path) -> int:
    return int(query(suite, "SELECT count(*) FROM items")[0][0])


def run(command: list[object], stdin: Path = Path(os.devnull), each: "Callable[[str], None] | None" = None) -> str:
    """Gives the time and the peak. `each` is told them every ten seconds."""
    words, began, cell, ticks = [str(word) for word in command], time.perf_counter(), "", 0
    with stdin.open() as lines, subprocess.Popen(words, stdin=lines, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            cell = f"{time.perf_counter() - began:.0f} s, {int(peak[1]) * 1024 / 1e6:.0f} MB" if peak else cell
            time.sleep(0.1)
            ticks += 1
            if each and ticks % 100 == 0:
                each(cell)
    return sys.exit(f"{command[1]} failed") if process.returncode else cell


def use(foretrace: str, suite: Path) -> list[str]:
    """Exports the suite, and judges a wrong answer to each `output` item and to every twentieth `input` item."""
    with tempfile.TemporaryDirectory() as folder:
        split = ["--split", "repository", "--test-share", 0.3, "--out", Path(folder, "dataset")]
        exported = run([foretrace, "export", suite, "--format", "parquet", *split])
        ids = query(suite, "SELECT id FROM items WHERE task = 'output' OR rowid / 10 % 20 = 0")
        answers = Path(folder, "answers")
        answers.write_text("".join(json.dumps({"id": id, "response": "[ANSWER]f(0)[/ANSWER]"}) + "\n" for (id,) in ids))
        return [exported, f"{run([foretrace, 'judge', suite], answers)}, for {len(ids)} responses"]


def main(foretrace: str, folder: Path) -> None:
    suite, few, early = folder / "training.suite", folder / "few.suite", list[str]()

    def note_the_early_peak(cell: str) -> None:
        if not early and count(suite) >= FEW:
            early.append(cell)

    sources = ["--sources", ROOT / "examples/training.toml"]
    built = run([foretrace, "build", *sources, *BUILD, "--out", suite], each=note_the_early_peak)
    shutil.copytree(suite, few)
    query(few, f"DELETE FROM items WHERE rowid NOT IN (SELECT rowid FROM items ORDER BY prompt_digest LIMIT {FEW})")
    rows = [[count(few), *early, *use(foretrace, few)], [count(suite), built, *use(foretrace, suite)]]
    shutil.rmtree(few)
    table(["Items", "`build`", "`export`", "`judge`"], rows)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
