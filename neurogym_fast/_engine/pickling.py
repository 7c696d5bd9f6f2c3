"""Pickling of the lambdas and local functions that tasks keep, which `pickle` alone refuses."""

import sys
from types import CellType, FunctionType
from typing import Any


class _ByValue:
    """Pickles a function's code by value, and what it captures through the caller's pickler.

    So a lambda that captures its env refers to the same env after loading, not to a second copy.
    """

    def __init__(self, function: FunctionType) -> None:
        self.function = function

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        function = self.function
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        blanks = tuple(CellType() for _ in captured)
        bare = FunctionType(function.__code__, function.__globals__, function.__name__, None, blanks or None)
        captured = [_ITSELF if item is function else item for item in captured]
        parts = portable((captured, function.__defaults__, function.__kwdefaults__))
        return _rebuild, (cloudpickle.dumps(bare), *parts)


_ITSELF = "<the function itself>"


def _rebuild(code: bytes, captured: list[Any], defaults: Any, keywords: Any) -> FunctionType:
    import pickle

    function = pickle.loads(code)
    for cell, item in zip(function.__closure__ or (), captured, strict=True):
        cell.cell_contents = function if isinstance(item, str) and item == _ITSELF else item
    function.__defaults__, function.__kwdefaults__ = defaults, keywords
    return function


def _importable(function: FunctionType) -> bool:
    found: Any = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is function


def portable(value: Any, depth: int = 4) -> Any:
    """Return `value`, with the functions in it that have no importable name made picklable."""
    if isinstance(value, FunctionType):
        return value if _importable(value) else _ByValue(value)
    if depth == 0 or type(value) not in (dict, list, tuple):
        return value
    originals = list(value.values() if type(value) is dict else value)
    items = [portable(item, depth - 1) for item in originals]
    if all(a is b for a, b in zip(items, originals, strict=True)):
        return value
    return dict(zip(value, items, strict=True)) if type(value) is dict else type(value)(items)
