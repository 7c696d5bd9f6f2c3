"""Locks that a forked child can take, although another thread of its parent was holding them."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_repairs: list[Callable[[], None]] = []


def new_lock() -> Any:
    """Return a re-entrant lock."""
    lock = threading.RLock()
    _locks.add(lock)
    return lock


def repair(function: Callable[[], None]) -> Callable[[], None]:
    """Have `function` called in a child whose parent was forked in the middle of another thread's work."""
    _repairs.append(function)
    return function


def _in_child() -> None:
    was_busy = False
    for lock in _locks:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # as `threading` and `logging` do for theirs
            was_busy = True
    for function in _repairs if was_busy else ():
        function()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
