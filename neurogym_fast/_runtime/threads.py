"""Worker threads for the machine, which runs without the GIL."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace
from typing import Any

import numpy as np

from neurogym_fast._runtime import thread_pool
from neurogym_fast._runtime.full_trials import STRETCH, Form, Sampler
from neurogym_fast._runtime.interpreter import Status
from neurogym_fast._runtime.machine import Field, Machine

_BYTES_PER_THREAD = 1 << 20  # with less to write, waking a thread costs more than it saves
_PARTS_PER_THREAD = 4
_BYTES_PER_PART = 1 << 26  # Python sees to signals between two parts
HUGE_BYTES = 2 * _BYTES_PER_PART
_PAGE_BYTES = 4096
_MOST_HELPERS = 255
_pools: list[ThreadPoolExecutor] = []
_idle: list[thread_pool.Helper] = []

if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_pools.clear)
    os.register_at_fork(after_in_child=_idle.clear)


class _Local(threading.local):
    def __init__(self) -> None:
        self.machine, self.sampler = Machine(), Sampler()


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


def fill(threads: int, *job: Any) -> int:
    """Run `Machine.fill` on several threads."""
    helpers = []
    try:
        for _ in range(min(threads - 1, _MOST_HELPERS)):
            helpers.append(_helper())
        return thread_pool.fill(local.machine, tuple(helpers), *job)
    finally:
        _idle.extend(reversed(helpers))


def share(work: Callable[[np.ndarray], None], columns: np.ndarray, threads: int, nbytes: int) -> None:
    """Call `work` on parts of `columns` that cover them all. Together they write `nbytes`."""
    threads = min(threads, len(columns))
    count = max(1 if threads == 1 else threads * _PARTS_PER_THREAD, nbytes // _BYTES_PER_PART)
    size = -(-len(columns) // count)
    parts = iter([columns[first : first + size] for first in range(0, len(columns), size)])

    def drain() -> None:
        try:
            for part in parts:
                work(part)
        finally:
            deque(parts, maxlen=0)  # after an error or Ctrl-C, the other threads stop too

    if threads <= 1:
        return drain()
    if not _pools:  # it starts them on demand
        _pools.append(ThreadPoolExecutor(_MOST_HELPERS, thread_name_prefix="neurogym_fast"))
    helpers = [_pools[0].submit(drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        for helper in wait([helper for helper in helpers if not helper.cancel()]).done:
            helper.result()


def claim_pages(arrays: Iterable[np.ndarray], threads: int) -> None:
    """Make the system supply the memory of uninitialised, contiguous arrays, a part at a time.

    With steps on the first axis, one column writes to all huge pages of a batch. Supplying them takes
    seconds, during which Ctrl-C would wait.
    """

    def touch(pages: np.ndarray, numbers: np.ndarray) -> None:
        pages[numbers[0] : numbers[-1] + 1] = 0

    for array in arrays:
        if len(pages := array.reshape(-1)[:: _PAGE_BYTES // array.itemsize]):
            share(functools.partial(touch, pages), np.arange(len(pages)), threads, array.nbytes)


def render_trials(
    threads: int | None,
    code: Any,
    key: tuple[int, ...],
    job: Any,
    states: np.ndarray,
    arrays: list[np.ndarray],
) -> int:
    """Render the surveyed trials of a job, from the states that the survey noted. Returns a Status."""
    offsets, failures = np.cumsum(job.lengths) - job.lengths, []

    def work(stretches: np.ndarray) -> None:
        first, stop = int(stretches[0]) * STRETCH, min(job.count, (int(stretches[-1]) + 1) * STRETCH)
        own = SimpleNamespace(
            key=key, cursors=np.zeros((1, Field.FIELDS), np.int64), state=states[stretches[:1]]
        )
        own.cursors[0, Field.TRIAL] = job.first + first
        if status := local.sampler.paint(code, own, job, first, stop, arrays, job.form, offsets[first]):
            failures.append(status)

    nbytes = arrays[0].nbytes
    threads = threads or automatic_count(nbytes)
    if job.form == Form.TIME_MAJOR and nbytes + arrays[1].nbytes > HUGE_BYTES:
        claim_pages(arrays, threads)
    share(work, np.arange(len(states)), threads, nbytes)
    return failures[0] if failures else Status.DONE
