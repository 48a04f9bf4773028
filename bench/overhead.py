"""Measures what recording the four rankings costs on a SymPy workload, as a multiple of an untraced run.

Usage: python3 bench/overhead.py FORETRACE PYTHON...

For each interpreter it makes an environment, unpacks SymPy as the project, and times one test three ways: with no
instrument, under foretrace's probe, and under cProfile, which gives only one of the rankings.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SYMPY = "sympy==1.9"
ROUNDS = 5

WORKLOAD = """
import unittest
from sympy import Matrix, cos, exp, expand, factor, series, sin, symbols

class Workload(unittest.TestCase):
    def test(self):
        x, y = symbols("x y")
        self.assertEqual(factor(expand((x + y + 1) ** 6)), (x + y + 1) ** 6)
        self.assertEqual(series(exp(sin(x)) * cos(x), x, 0, 5).coeff(x, 1), 1)
        self.assertEqual(Matrix(3, 3, lambda i, j: x**i + y**j).det().expand(), 0)
"""

# Prints the milliseconds of the test in a fresh process, under cProfile if an argument asks for it.
FRESH = """
import cProfile, sys, time, test_workload
test = test_workload.Workload("test").test
began = time.perf_counter()
cProfile.Profile().runcall(test) if sys.argv[1:] else test()
print((time.perf_counter() - began) * 1000)
"""


def run(*command: "str | Path", folder: Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def ratios(foretrace: Path, base: str, folder: Path) -> str:
    python, project = folder / "venv/bin/python", folder / "project"
    run(base, "-m", "venv", "venv", folder=folder)
    install = (python, "-m", "pip", "install", "-q", "--disable-pip-version-check")
    run(*install, "mpmath<1.4", "setuptools", folder=folder)
    run(*install, "--no-deps", "--target", project, SYMPY, folder=folder)
    (project / "test_workload.py").write_text(WORKLOAD)
    measure = (foretrace, "measure", ".", "--python", python, "--runner", "unittest", "--test", "test_workload.py")
    rounds = []
    for _ in range(ROUNDS):
        labels = json.loads(run(*measure, "--json", folder=project))
        if labels["outcome"] != "passed" or not labels["hot_lines_time"] or not labels["hot_lines_alloc"]:
            sys.exit(f"the workload did not give its rankings: {labels['outcome']}, {labels['warnings']}")
        fresh = float(run(python, "-W", "ignore", "-c", FRESH, folder=project))
        profiled = float(run(python, "-W", "ignore", "-c", FRESH, "cProfile", folder=project))
        rounds.append((fresh, labels["wall_ms"] / fresh, labels["cost"]["profiled_ms"] / fresh, profiled / fresh))
    fresh, wall, probe, peer = (statistics.median(column) for column in zip(*rounds))
    version = run(python, "-V", folder=folder).split()[1]
    return f"| {version} | {fresh:.0f} ms | {wall:.2f} | {probe:.2f} | {peer:.2f} |"


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    print("| CPython | Untraced, in a fresh process | `wall_ms` | The probe: four rankings and the peak | cProfile |")
    print("|---|---|---|---|---|")
    for base in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as folder:
            print(ratios(Path(sys.argv[1]).resolve(), base, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
