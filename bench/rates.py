"""How many `runtime` and `resources` items a second the tests of real packages give, on all processors.

Usage: python3 bench/rates.py FORETRACE EARLIER

EARLIER is another build of foretrace, which makes `resources` items from the same tests with as many jobs.
"""

import os
import sys
import tempfile
from pathlib import Path

import usage
from rig import Project, environment, output, release, table

# Each with the folder of its tests.
RELEASES = {"more-itertools==10.5.0": "tests", "sqlparse==0.5.1": "tests", "toolz==1.0.0": "toolz/tests"}
QUESTIONS, MEASURED = 1500, 40


def rate(foretrace: str, project: Project, *options: object) -> float:
    with tempfile.TemporaryDirectory() as suite:
        jobs = ["--jobs", len(os.sched_getaffinity(0))]
        used = usage.of_command(foretrace, "build", *project.options(), *jobs, *options, "--out", suite)
        return len(output(foretrace, "export", suite, "--format", "items").splitlines()) / used.seconds


def row(foretrace: str, earlier: str, name: str, python: Path) -> list[str]:
    project = Project(name.replace("==", " "), release(name, python), python, "pytest")
    tests = ["--test", RELEASES[name]]
    # The higher rungs need grown inputs, and so are no questions about the tests as they are.
    questions = rate(foretrace, project, *tests, "--task", "runtime", "--rung", "1..4", "--limit", QUESTIONS)
    now, before = (rate(binary, project, *tests, "--limit", MEASURED) for binary in (foretrace, earlier))
    return [project.name, f"{questions:.0f}", f"{now:.1f}", f"{before:.1f}", f"{now / before:.1f}"]


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    interpreter = environment("rates", sys.executable, ["pytest"])
    header = ["Package", "`runtime`", "`resources`", "The earlier build", "Ratio"]
    table(header, (row(sys.argv[1], sys.argv[2], name, interpreter) for name in RELEASES))
