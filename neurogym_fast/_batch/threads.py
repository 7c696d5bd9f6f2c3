"""Worker threads for the machine, which runs without the GIL."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numpy as np

from neurogym_fast._engine.machine import Machine

_BYTES_PER_THREAD = 1 << 20  # with less to write, waking a thread costs more than it saves
_PARTS_PER_THREAD = 4
_Method = TypeVar("_Method", bound=Callable[..., Any])
_local = threading.local()
_pools: list[ThreadPoolExecutor] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pools.clear)  # a child has none of its parent's threads


class Lock:
    """A re-entrant lock whose copies are new locks."""

    def __init__(self) -> None:
        self.lock = threading.RLock()

    def __reduce__(self) -> Any:
        return Lock, ()


def one_at_a_time(method: _Method) -> _Method:
    """Run a method under its object's `_lock`. A plan must not grow while another thread is running it."""

    @functools.wraps(method)
    def locked(self: Any, *args: Any, **kwargs: Any) -> Any:
        with self._lock.lock:
            return method(self, *args, **kwargs)

    return cast(_Method, locked)


def machine() -> Machine:
    """Return this thread's machine."""
    if not hasattr(_local, "machine"):
        _local.machine = Machine()
    return _local.machine


def automatic_count(batch_bytes: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, batch_bytes // _BYTES_PER_THREAD))


def share(work: Callable[[np.ndarray], int], columns: np.ndarray, threads: int) -> int:
    """Call `work` on parts of `columns` that cover them all, and return the sum of the results."""
    threads = min(threads, len(columns))
    if threads <= 1:
        return work(columns)
    size = -(-len(columns) // (threads * _PARTS_PER_THREAD))
    parts = iter([columns[first : first + size] for first in range(0, len(columns), size)])

    def drain() -> int:
        return sum(map(work, parts))

    if not _pools:
        _pools.append(ThreadPoolExecutor(256, thread_name_prefix="neurogym_fast"))  # it starts them on demand
    helpers = [_pools[0].submit(drain) for _ in range(threads - 1)]
    try:
        total = drain()
    finally:
        done = [helper.result() for helper in helpers if not helper.cancel()]
    return total + sum(done)
