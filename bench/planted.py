"""Labels of planted programs, against their truth."""

import json
from pathlib import Path
from statistics import median

import real
from rig import PROGRAMS, Json, Project, Rig, output, table, version

LAUNCHES = 7


def _error(python: str, labels: Json) -> float:
    """By how many points the first part's share of the time differs from its directly timed share."""
    _, name, length = labels["test"].rsplit("_", 2)
    runs = [json.loads(output(python, "-B", "-S", PROGRAMS / "shares.py", name, length)) for _ in range(LAUNCHES)]
    direct = median(run["seconds"][0] / sum(run["seconds"]) for run in runs)
    hot = {entry["name"]: entry["value"] for entry in labels["hot_methods_time"]}
    parts = [sum(hot.get("shares." + function, 0) for function in part) for part in runs[0]["functions"]]
    return float(100 * abs(parts[0] / sum(parts) - direct))


def shares(rig: Rig) -> None:
    names = ["calls", "recursion", "generators", "sleeping", "threads", "exceptions"]

    def row(python: str) -> list[str]:
        measured = rig.measure(Project("planted", PROGRAMS, Path(python), "unittest"), "shares.py")
        errors = {labels["test"].partition("test_")[2]: _error(python, labels) for labels in measured}
        return [version(python), *(f"{errors[name + '_long']:.0f} / {errors[name + '_short']:.0f}" for name in names)]

    table(["CPython", *names], map(row, rig.pythons))


def native_memory(rig: Rig) -> None:
    project = Project("planted", PROGRAMS, real.interpreter(), "unittest")

    def row(name: str, test: str, planted: int) -> list[str]:
        test = "memory.py::Memory::" + test
        peaks = [planted, rig.measure(project, test)[0]["peak_bytes"], project.peer("tracemalloc", test)["peak_bytes"]]
        return [name, *(f"{peak / 1e6:.2f} MB" for peak in peaks)]

    rows = [row("Two NumPy arrays", "test_numpy", 16_000_000), row("SQLite's `malloc`", "test_c_malloc", 8_000_000)]
    table(["Program", "Planted", "`peak_bytes`", "tracemalloc"], rows)


def many_events(rig: Rig) -> None:
    project = Project("planted", PROGRAMS, real.interpreter(), "unittest")
    (labels,) = rig.measure(project, "memory.py::Memory::test_events")
    row = ["100 million", f"{labels['wall_ms'] / 1000:.1f} s", f"{labels['cost']['probe_bytes'] / 1e6:.1f} MB"]
    table(["Line events", "`wall_ms`", "Resident memory that the probe adds"], [row])
