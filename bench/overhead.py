"""What each instrument costs on one SymPy workload, on each Python, as a multiple of an untraced run."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from statistics import median

from rig import PROGRAMS, Project, Rig, environment, once, pip, table, version

ROUNDS = 3
PEERS = ["cProfile", "line_profiler", "memray", "settrace"]
TEST = "workload.py::Workload::test"


def overhead(rig: Rig) -> None:
    root = once(
        "workload", lambda folder: pip(sys.executable, "install", "--no-deps", "--target", folder, "sympy==1.9")
    )
    shutil.copy(PROGRAMS / "workload.py", root)

    def row(base: str) -> list[str]:
        python = environment("workload", base, ["mpmath<1.4", "setuptools"], ["line_profiler", "memray"])
        project = Project("SymPy", root, python, "unittest")
        absent = [
            name
            for name in PEERS[1:3]
            if subprocess.run([python, "-c", "import " + name], capture_output=True).returncode
        ]

        def untraced() -> float:
            return float(project.peer("none", TEST)["wall_ms"])

        def ratio(instrumented: Callable[[], float], rounds: int) -> float:
            """The machine's speed drifts, so each run is compared with the faster of the untraced ones around it."""
            fresh.append(untraced())
            ratios = []
            for _ in range(rounds):
                ms = instrumented()
                fresh.append(untraced())
                ratios.append(ms / min(fresh[-2:]))
            return median(ratios)

        def peer(name: str) -> str:
            rounds = ROUNDS if name == "cProfile" else 1
            return "" if name in absent else f"{ratio(lambda: project.peer(name, TEST)['wall_ms'], rounds):.1f}"

        untraced()
        fresh: list[float] = []
        probe = ratio(lambda: rig.measure(project, TEST)[0]["cost"]["profiled_ms"], ROUNDS)
        peers = list(map(peer, PEERS))
        return [version(python), f"{median(fresh):.0f} ms", f"{probe:.2f}", *peers]

    table(["CPython", "Untraced", "foretrace", *PEERS], map(row, rig.pythons))
