"""Measures how long scoring takes with one response of 10 MB that is made to be hard to read.

Usage: python3 bench/reader.py FORETRACE

The time is that of the whole `score` command. The peer is Python's `json.loads` on 10 MB of well-formed JSON.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ask import build

SIZE = 10_000_000
ANSWER = '{"outcome": "passed"}'
# What is repeated, and what stands before and after that.
FLOODS = {
    "Prose": ("", "It calls f, which returns. ", ANSWER),
    "Reasoning": ("<think>", ANSWER, "</think>" + ANSWER),
    "Answers": ("", ANSWER, ""),
    "Echoes of the form": ("", '{"outcome": "?", "wall_ms": "?"}', ""),
    "One long list": ('{"hot_lines_time": [', '"ledger.py:1", ', "]}"),
    "Nested lists": ('{"wall_ms": ', "[", ""),
    "Nested objects": ("", '{"wall_ms":', ""),
    "Unclosed strings": ("", '{"reasoning":\'\\', ""),
    "Unclosed comments": ("", '"wall_ms":1/*', ""),
    "Colons": ("", " :", ""),
}


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    foretrace = Path(sys.argv[1]).resolve()
    well_formed = json.dumps([json.loads(ANSWER)] * (SIZE // (len(ANSWER) + 2)))
    began = time.perf_counter()
    json.loads(well_formed)
    peer = time.perf_counter() - began
    print("| 10 MB of | Seconds | Times the peer |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder) / "suite"

        def run(command: str, *arguments: str, text: str = "") -> bytes:
            words = [str(foretrace), command, str(suite), *arguments]
            return subprocess.run(words, input=text.encode(), check=True, capture_output=True).stdout

        build(foretrace, suite)
        item = json.loads(run("export", "--format", "items").splitlines()[0])
        run("score")
        for name, (before, unit, after) in FLOODS.items():
            response = before + unit * (SIZE // len(unit)) + after
            run("import", "-", "--model", "flood", text=json.dumps({"id": item["id"], "response": response}))
            began = time.perf_counter()
            run("score")
            seconds = time.perf_counter() - began
            print(f"| {name} | {seconds:.2f} | {seconds / peer:.1f} |", flush=True)


if __name__ == "__main__":
    main()
