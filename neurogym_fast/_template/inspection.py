"""Comparing settings, and reading a task's code for what it can reach."""

from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat
from types import CodeType, FunctionType, MethodType
from typing import Any

import gymnasium as gym
import numpy as np

_COMPARED = (int, float, str, range, set, np.generic, np.dtype)
_ENTRY_POINTS = ("new_trial", "_new_trial", "step", "_step", "post_step", "reset", "seed", "__call__")


def same(a: Any, b: Any, depth: int = 8) -> bool:
    """Whether two settings mean the same, each in its own copy of a task."""
    if a is b:
        return True
    if type(a) is not type(b) or depth == 0:
        return False
    if isinstance(a, _COMPARED):
        return bool(a == b)
    if isinstance(a, np.ndarray):
        return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()
    if isinstance(a, dict):
        return len(a) == len(b) and all(map(same, a.items(), b.items(), repeat(depth - 1)))
    if isinstance(a, (list, tuple, deque)):
        return len(a) == len(b) and all(map(same, a, b, repeat(depth - 1)))
    if isinstance(a, (gym.Env, np.random.RandomState, np.random.Generator)):
        return True
    if isinstance(a, MethodType):
        return same((a.__func__, a.__self__), (b.__func__, b.__self__), depth)
    if isinstance(a, FunctionType):
        parts = [
            (f.__defaults__, f.__kwdefaults__, [c.cell_contents for c in f.__closure__ or ()]) for f in (a, b)
        ]
        return (
            a.__code__ is b.__code__
            and _module_of(a) is _module_of(b)
            and same(parts[0], parts[1], depth - 1)
        )
    return (
        not isinstance(a, type) and bool(getattr(a, "__dict__", None)) and same(vars(a), vars(b), depth - 1)
    )


def _module_of(function: FunctionType) -> dict[str, Any]:
    return getattr(function.__globals__, "base", function.__globals__)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


@lru_cache(maxsize=1024)
def running_methods(cls: Any) -> list[FunctionType]:
    """Return the methods of a class that playing a task can reach, going by the names that they mention."""
    names, found = list(_ENTRY_POINTS), []
    for name in names:
        for base in cls.__mro__:
            if isinstance(method := vars(base).get(name), FunctionType):
                found.append(method)
                names += {n for code in nested_code(method.__code__) for n in code.co_names}.difference(names)
    return found


def reaches_outward(cls: type) -> bool:
    """Whether a user's class mentions `_top`, through which it could change the tasks beside it."""
    own = [method for method in running_methods(cls) if not method.__module__.startswith("neurogym_fast.")]
    return any("_top" in code.co_names for method in own for code in nested_code(method.__code__))
