"""The pytest side of run.py: runs the planned slices of measurements, each when it is given the turn."""

import json
import os
import time
from importlib import import_module
from pathlib import Path

import pytest

PLAN = json.loads(Path("plan.json").read_text())
TURN, DONE = map(int, os.environ["NGYM_TURNS"].split())
CORES = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
jobs = {}  # that have had some of their slices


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
    """Call the job until it has run for `seconds` in all. Refills and planning fall inside the timed span."""
    calls, start = 0, time.perf_counter()
    while job.spent + time.perf_counter() - start < seconds or job.spent == calls == 0:
        job.call()
        calls += 1
    job.spent += time.perf_counter() - start
    return {"units": calls * job.units, **job.notes()}


def attempt(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except Exception as error:  # the report names it
        return {"error": f"{type(error).__name__}: {error}"}


@pytest.mark.parametrize("number", range(len(PLAN)))
def test_workload(benchmark, number):
    workload, text, progress = PLAN[number]
    arguments = json.loads(text)
    seconds, (module, _, name) = arguments.pop("seconds") * progress, workload.rpartition(".")
    if CORES:  # cores of a virtual machine differ in speed, so all that has one thread gets the same one
        has_threads = module == "store_workloads" or "threads" in arguments
        os.sched_setaffinity(0, CORES if has_threads else {min(CORES)})
    if (workload, text) not in jobs:
        jobs[workload, text] = attempt(
            lambda: getattr(import_module(module or "workloads"), name)(**arguments)
        )
    job = jobs[workload, text] if progress < 1 else jobs.pop((workload, text))
    is_result = isinstance(job, dict)  # an error, or a figure that the workload has measured itself
    benchmark.extra_info.update(
        benchmark.pedantic(lambda: job if is_result else attempt(window, job, seconds))
    )
