"""Measures what observing one function costs on an sqlparse workload, as a multiple of an untraced run.

Usage: python3 bench/observing.py FORETRACE PYTHON [SOURCE]

It ranks the functions by their own time, and observes some at each end of the ranking: one call, the visits of all
calls, and their definitions and uses. The peer is a `sys.settrace` recorder that takes `repr` of that function's locals
at each of its lines. SOURCE is a folder that holds the package `sqlparse`; without it, pip fetches one.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SQLPARSE = "sqlparse==0.5.1"
RANKS = [1, 2, 5, 10, 20]
KINDS = ["path", "line-counts", "def-use-counts"]

WORKLOAD = """
import unittest, sqlparse

QUERY = '''select a.id, count(b.x) as n, case when a.kind = 'p' then 1 else 0 end from accounts a
left join bookings b on b.account = a.id where a.since > '2020-01-01' and b.x in (select x from t where y < 3)
group by a.id having count(*) > 2 order by n desc;'''

class Workload(unittest.TestCase):
    def test(self):
        self.assertIn("LEFT JOIN", sqlparse.format(QUERY * 8, reindent=True, keyword_case="upper"))
"""

RANKING = """
import cProfile, inspect, json, os, test_workload
profile = cProfile.Profile()
profile.runcall(test_workload.Workload("test").test)
own = [e for e in profile.getstats() if "/sqlparse/" in getattr(e.code, "co_filename", "")]
own = sorted((e for e in own if "<" not in e.code.co_qualname), key=lambda e: -e.inlinetime)
whole = sum(e.inlinetime for e in profile.getstats())
module = lambda e: os.path.relpath(e.code.co_filename)[:-3].replace("/", ".").removesuffix(".__init__")
print(json.dumps([[module(e), e.code.co_qualname, e.inlinetime / whole] for e in own]))
"""

# Prints the milliseconds of the test in a fresh process, under the peer if an argument names a function.
FRESH = """
import sys, time, test_workload
seen = []
def line(frame, event, argument):
    seen.append((frame.f_lineno, {name: repr(value) for name, value in frame.f_locals.items()}))
    return line
def call(frame, event, argument):
    return line if frame.f_code.co_qualname == sys.argv[1] else None
test = test_workload.Workload("test").test
sys.settrace(call if sys.argv[1:] else None)
began = time.perf_counter()
test()
print((time.perf_counter() - began) * 1000)
"""


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    foretrace, python = Path(sys.argv[1]).resolve(), sys.argv[2]
    with tempfile.TemporaryDirectory() as folder:

        def run(*command: "str | Path") -> str:
            return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout

        if sys.argv[3:]:
            shutil.copytree(Path(sys.argv[3], "sqlparse"), Path(folder, "sqlparse"))
        else:
            run(python, "-m", "pip", "install", "--no-deps", "--target", folder, SQLPARSE)
        Path(folder, "test_workload.py").write_text(WORKLOAD)
        ranking = json.loads(run(python, "-c", RANKING))
        query = (foretrace, "query", ".", "--python", python, "--runner", "unittest", "--test", "test_workload.py")
        print(f"| Rank | Function | Own time | {' | '.join(f'`{kind}`' for kind in KINDS)} | `settrace` and `repr` |")
        print("|---" * (len(KINDS) + 4) + "|")
        for rank in RANKS:
            module, name, share = ranking[rank - 1]
            # Noise only ever adds time, so the best of three counts. A query has three runs of its own.
            untraced = min(float(run(python, "-c", FRESH)) for _ in range(3))
            answers = (run(*query, "--function", f"{module}.{name}", "--kind", kind, "--json") for kind in KINDS)
            costs = [min(json.loads(answer)["observed_ms"]) for answer in answers]
            costs.append(min(float(run(python, "-c", FRESH, name)) for _ in range(2)))
            ratios = " | ".join(f"{cost / untraced:.2f}" for cost in costs)
            print(f"| {rank} | `{name}` | {share:.0%} of {untraced:.0f} ms | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
