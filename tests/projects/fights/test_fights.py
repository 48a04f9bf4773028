"""Each test waits and fills memory through work.py, while it does something that gets in a profiler's way.

The short wait is traced, and the long one sampled.
"""

import cProfile
import multiprocessing
import os
import signal
import subprocess
import sys
import tracemalloc
from unittest import mock

import coverage
import greenlet
import pytest
import rewriting
import time_machine
import work


@pytest.fixture(params=[0.003, 0.03], ids=["short", "long"])
def seconds(request):
    return request.param


def test_removes_the_hook(seconds):
    sys.settrace(None)
    work.both(seconds)


def test_replaces_the_hook_for_a_while(seconds):
    before = sys.gettrace()
    sys.settrace(lambda *event: None)
    work.both(seconds)
    sys.settrace(before)


def test_runs_a_profiler(seconds):
    cProfile.Profile().runcall(work.both, seconds)


@pytest.fixture
def covered():
    measuring = coverage.Coverage(data_file=None, config_file=False)
    measuring.start()
    yield
    measuring.stop()


def test_runs_coverage(seconds, covered):
    work.both(seconds)


def test_runs_tracemalloc_for_a_while(seconds):
    tracemalloc.start()
    work.both(seconds)
    tracemalloc.stop()


def test_mocks_the_clock(seconds):
    with mock.patch("time.perf_counter", int), mock.patch("time.monotonic", int), time_machine.travel(0, tick=False):
        work.both(seconds)


def test_blocks_signals(seconds):
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    work.both(seconds)


def test_switches_greenlets(seconds):
    def other():
        work.wait(seconds)
        main.switch()
        work.fill()

    main, child = greenlet.getcurrent(), greenlet.greenlet(other)
    child.switch()
    child.switch()


def test_forks(seconds):
    child = os.fork()
    if child == 0:
        work.both(seconds)
        os._exit(0)
    os.waitpid(child, 0)


@pytest.fixture
def pool():
    with multiprocessing.get_context("fork").Pool(1) as workers:
        yield workers


def test_uses_the_processes_of_a_fixture(seconds, pool):
    pool.apply(work.both, [seconds])


def test_starts_an_interpreter():
    subprocess.run([sys.executable, "-S", "-c", "import work; work.both(0.003)"], check=True)


def test_starts_a_subinterpreter():
    interpreters = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    other = interpreters.create()
    interpreters.run_string(other, "import sys; sys.path.append('.'); import work; work.both(0.003)")
    interpreters.destroy(other)


@pytest.fixture(params=["keeping_lines", "moving_all_lines", "moving_a_body", "under_another_name"])
def rewritten(request):
    return rewriting.load(getattr(rewriting, request.param))


def test_rewrites_on_import(rewritten):
    rewritten.both(0.003)
