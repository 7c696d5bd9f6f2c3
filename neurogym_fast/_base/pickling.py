"""Pickling of the lambdas and local functions that tasks keep, which `pickle` alone refuses."""

import pickle
import sys
from functools import partial
from types import CellType, FunctionType
from typing import Any

import gymnasium as gym


class _ByValue:
    """Pickles a function's code by value, and what it captures through the caller's pickler.

    So a lambda that captures its env refers to the same env after loading, not to a second copy.
    """

    def __init__(self, function: FunctionType, known: dict[int, Any]) -> None:
        self.function, self.known = function, known

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        function = self.function
        cells = function.__closure__ or ()
        captured = {i: cell.cell_contents for i, cell in enumerate(cells) if cell != CellType()}
        # A script's lambda reaches its env through a global name.
        names = function.__code__.co_names
        scope = function.__globals__
        envs = {name: scope[name] for name in names if isinstance(scope.get(name), gym.Env)}
        if envs:
            scope = {**getattr(scope, "base", scope), **dict.fromkeys(envs)}
        blanks = tuple(CellType() for _ in cells)
        bare = FunctionType(function.__code__, scope, function.__name__, None, blanks or None)
        parts = _portable((captured, envs, function.__defaults__, function.__kwdefaults__), self.known)
        # The parts follow the function, because functions may capture each other.
        return pickle.loads, (cloudpickle.dumps(bare),), parts, None, None, _fill


def _fill(function: Any, parts: tuple[Any, ...]) -> None:
    captured, envs, function.__defaults__, function.__kwdefaults__ = parts
    for i, item in captured.items():
        function.__closure__[i].cell_contents = item
    function.__globals__.update(envs)


class _Partial:
    """Pickles as a `functools.partial`, although the stand-in for its function cannot be called."""

    def __init__(self, *parts: Any) -> None:
        self.parts = parts

    def __reduce__(self) -> tuple[Any, ...]:
        return _partial, self.parts


def _partial(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return partial(function, *args, **keywords)


def _importable(function: FunctionType) -> bool:
    found: Any = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is function


def portable(value: Any, depth: int = 4) -> Any:
    """Return `value`, with the functions in it that have no importable name made picklable."""
    return _portable(value, {}, depth)


def _portable(value: Any, known: dict[int, Any], depth: int = 4) -> Any:
    if isinstance(value, FunctionType):
        return value if _importable(value) else known.setdefault(id(value), _ByValue(value, known))
    if type(value) is partial:
        return _Partial(*_portable((value.func, value.args, value.keywords), known))
    if depth == 0 or type(value) not in (dict, list, tuple):
        return value
    originals = list(value.values() if type(value) is dict else value)
    items = [_portable(item, known, depth - 1) for item in originals]
    if all(a is b for a, b in zip(items, originals, strict=True)):
        return value
    return dict(zip(value, items, strict=True)) if type(value) is dict else type(value)(items)
