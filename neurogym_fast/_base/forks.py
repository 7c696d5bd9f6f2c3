"""Locks that a forked child can take, although another thread of its parent was holding them."""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[..., Any])
_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_repairs: list[Callable[[], None]] = []


def new_lock() -> Any:
    """Return a re-entrant lock."""
    lock = threading.RLock()
    _locks.add(lock)
    return lock


class Lock:
    """A re-entrant lock whose copies are new locks."""

    def __init__(self) -> None:
        self.lock = new_lock()

    def __reduce__(self) -> Any:
        return Lock, ()


def one_at_a_time(method: _Method) -> _Method:
    """Run a method under its object's `_lock`. A plan must not grow while another thread is running it."""

    @functools.wraps(method)
    def locked(self: Any, *args: Any, **kwargs: Any) -> Any:
        with self._lock.lock:
            return method(self, *args, **kwargs)

    return cast(_Method, locked)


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
