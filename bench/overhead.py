"""What each instrument costs on one SymPy workload, on each Python, as a multiple of an untraced run."""

import shutil
import subprocess
import sys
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
        fresh = median(project.peer("none", TEST)["wall_ms"] for _ in range(ROUNDS + 2))
        probe = median(rig.measure(project, TEST)[0]["cost"]["profiled_ms"] for _ in range(ROUNDS))

        def ratio(peer: str) -> str:
            rounds = range(ROUNDS if peer == "cProfile" else 1)
            return f"{median(project.peer(peer, TEST)['wall_ms'] for _ in rounds) / fresh:.1f}"

        peers = ["" if peer in absent else ratio(peer) for peer in PEERS]
        return [version(python), f"{fresh:.0f} ms", f"{probe / fresh:.2f}", *peers]

    table(["CPython", "Untraced", "foretrace", *PEERS], map(row, rig.pythons))
