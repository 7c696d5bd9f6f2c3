"""Worker threads for the machine, which runs without the GIL."""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from neurogym_fast._runtime import thread_pool
from neurogym_fast._runtime.columns import FIELDS, TRIAL, Columns, Key
from neurogym_fast._runtime.env_machine import EnvMachine
from neurogym_fast._runtime.full_trials import STRETCH, Form, Sampler
from neurogym_fast._runtime.interpreter import Status
from neurogym_fast._runtime.machine import Machine

_BYTES_PER_THREAD = 1 << 20  # with less to write, waking a thread costs more than it saves
_PARTS_PER_THREAD = 4
_BYTES_PER_PART = 1 << 26  # Python sees to signals between two parts
HUGE_BYTES = 2 * _BYTES_PER_PART
_PAGE_BYTES = 4096
_MOST_HELPERS = 255
_idle: list[thread_pool.Helper] = []

if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_idle.clear)


class _Local(threading.local):
    def __init__(self) -> None:
        self.machine, self.sampler, self.env_machine = Machine(), Sampler(), EnvMachine()


local = _Local()


def automatic_count(batch_bytes: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, batch_bytes // _BYTES_PER_THREAD))


def _helper() -> thread_pool.Helper:
    try:
        return _idle.pop()
    except IndexError:
        helper = thread_pool.Helper()
    threading.Thread(target=helper.serve, name="neurogym_fast", daemon=True).start()
    return helper


def _with_helpers(threads: int, run: Callable[..., Any], *arguments: Any) -> Any:
    helpers = []
    try:
        for _ in range(min(threads - 1, _MOST_HELPERS)):
            helpers.append(_helper())
        return run(tuple(helpers), *arguments)
    finally:
        _idle.extend(reversed(helpers))


def fill(threads: int, *job: Any) -> int:
    """Run `Machine.fill` on so many threads, unless they would only wait for the GIL."""
    if threads == 1 or job[0].code.calls_python:
        return local.machine.fill(*job)
    return _with_helpers(threads, thread_pool.fill, local.machine, *job)


def share(work: Callable[[int, int], None], count: int, threads: int, nbytes: int) -> None:
    """Call `work(first, stop)` for ranges that cover `range(count)`. Together they write `nbytes`."""
    threads = min(threads, count)
    parts = max(1 if threads == 1 else threads * _PARTS_PER_THREAD, nbytes // _BYTES_PER_PART)
    _with_helpers(threads, thread_pool.share, work, count, -(-count // parts))


def claim_pages(arrays: Iterable[np.ndarray], threads: int) -> None:
    """Make the system supply the memory of uninitialised, contiguous arrays, a part at a time.

    With steps on the first axis, one column writes to all huge pages of a batch. Supplying them takes
    seconds, during which Ctrl-C would wait.
    """

    def touch(pages: np.ndarray, first: int, stop: int) -> None:
        pages[first:stop] = 0

    for array in arrays:
        if len(pages := array.reshape(-1)[:: _PAGE_BYTES // array.itemsize]):
            share(functools.partial(touch, pages), len(pages), threads, array.nbytes)


def render_trials(
    threads: int | None,
    code: Any,
    key: Key,
    job: Any,
    states: np.ndarray,
    arrays: list[np.ndarray],
) -> int:
    """Render the surveyed trials of a job, from the states that the survey noted. Returns a Status."""
    offsets, failures = np.cumsum(job.lengths) - job.lengths, []

    def work(first_stretch: int, stop_stretch: int) -> None:
        first, stop = first_stretch * STRETCH, min(job.count, stop_stretch * STRETCH)
        own = Columns(key, None, np.zeros((1, FIELDS), np.int64), states[[first_stretch]])
        own.cursors[0, TRIAL] = job.first + first
        if status := local.sampler.render(code, own, job, first, stop, arrays, job.form, offsets[first]):
            failures.append(status)

    nbytes = arrays[0].nbytes
    threads = 1 if code.calls_python else threads or automatic_count(nbytes)
    if job.form == Form.TIME_MAJOR and nbytes + arrays[1].nbytes > HUGE_BYTES:
        claim_pages(arrays, threads)
    share(work, len(states), threads, nbytes)
    return failures[0] if failures else Status.DONE
