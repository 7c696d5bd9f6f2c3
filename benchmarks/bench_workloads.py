"""The pytest side of run.py: makes the planned measurements, each when it is given the turn."""

import json
import os
import time
from importlib import import_module
from pathlib import Path

import pytest

PLAN = json.loads(Path("plan.json").read_text())
TURN, DONE = map(int, os.environ["NGYM_TURNS"].split())


@pytest.fixture(scope="module", autouse=True)
def say_ready():
    os.write(DONE, b".")


@pytest.fixture(autouse=True)
def take_turn():
    if not os.read(TURN, 1):
        pytest.exit("run.py has stopped")
    yield
    os.write(DONE, b".")


def window(job, seconds):
    """Call the job for at least `seconds`, so that refills and planning fall inside the timed span."""
    calls, end = 0, time.perf_counter() + seconds
    while calls == 0 or time.perf_counter() < end:
        job.call()
        calls += 1
    return {"units": calls * job.units, **job.notes()}


def attempt(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except Exception as error:  # the report names it
        return {"error": f"{type(error).__name__}: {error}"}


@pytest.mark.parametrize("number", range(len(PLAN)))
def test_workload(benchmark, number):
    workload, arguments = PLAN[number][0], json.loads(PLAN[number][1])
    seconds = arguments.pop("seconds", 0)
    module, _, name = workload.rpartition(".")
    job = attempt(lambda: getattr(import_module(module or "workloads"), name)(**arguments))
    is_result = isinstance(job, dict)  # an error, or a figure from a process of its own
    benchmark.extra_info.update(
        benchmark.pedantic(lambda: job if is_result else attempt(window, job, seconds))
    )
