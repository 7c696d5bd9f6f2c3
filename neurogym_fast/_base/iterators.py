"""Copying and pickling of `itertools` objects, which Python itself gave up in 3.14.

Every env of a dataset needs its own copy of a task's `cycle` or `count`, at the same position. No public
interface tells that position. So the objects that an iterator holds come from `gc.get_referents`, and its
counters from its C struct. Before they are trusted, samples of each class must copy correctly.
"""

import copy
import copyreg
import ctypes
import gc
import operator
import sys
from collections.abc import Callable, Iterator
from functools import cache
from itertools import (
    chain,
    combinations,
    combinations_with_replacement,
    count,
    cycle,
    islice,
    permutations,
    product,
    repeat,
    starmap,
)
from typing import Any

Recipe = tuple[Callable[..., Any], tuple[Any, ...]]  # as `__reduce__` returns

_EXHAUSTED: Recipe = iter, ((),)


def _held(iterator: Any) -> list[Any]:
    return gc.get_referents(iterator)[1:]  # the first is its class


def _words(address: int, size: int) -> list[int]:
    return (ctypes.c_ssize_t * size).from_address(address)[:]


def _fields(iterator: Any) -> list[int]:
    """Return the fields of an iterator's struct as numbers, pointers included."""
    size = type(iterator).__basicsize__ - object.__basicsize__
    return _words(id(iterator) + object.__basicsize__, size // ctypes.sizeof(ctypes.c_ssize_t))


def _reduce_cycle(iterator: Any) -> Recipe:
    *parts, seen = _held(iterator)
    _, _, index = _fields(iterator)  # negative in the first round
    if index >= 0:
        return cycle, (seen[index:] + seen[:index],)
    if not seen:
        return cycle, (parts[0],)
    # Copies of copies must not nest ever deeper. So a chain that nothing else holds is taken apart.
    if type(parts[0]) is chain and sys.getrefcount(parts[0]) == 3:
        build, inside = _reduce_chain(parts[0])
        parts = list(inside) if build in (chain, iter) else parts
    return cycle, (chain(*parts, seen),)


def _reduce_count(iterator: Any) -> Recipe:
    held = _held(iterator)  # only the step, while the count fits a machine word
    return count, tuple(held if len(held) == 2 else _fields(iterator)[:1])


def _reduce_repeat(iterator: Any) -> Recipe:
    _, times = _fields(iterator)
    return repeat, (*_held(iterator), *([times] if times >= 0 else []))


def _reduce_starmap(iterator: Any) -> Recipe:
    source, function = _held(iterator)
    return starmap, (function, source)


def _reduce_chain(iterator: Any) -> Recipe:
    held = _held(iterator)
    if len(held) < 2:
        return (chain.from_iterable, tuple(held)) if held else _EXHAUSTED
    source, current = held
    if type(source) is not type(iter(())):
        return chain, (current, chain.from_iterable(source))
    rest = tuple(copy.copy(source))  # these forms do not nest deeper with each copy
    return (chain, (current, *rest)) if rest else (iter, (current,))


def _reduce_islice(iterator: Any) -> Recipe:
    held = _held(iterator)
    _, start, stop, step, taken = _fields(iterator)
    return (islice, (*held, start - taken, stop - taken if stop >= 0 else None, step)) if held else _EXHAUSTED


def _reduce_combinatoric(iterator: Any) -> Recipe:
    pool, *latest = _held(iterator)
    pool_address, indices_address, *_, length, has_stopped = _fields(iterator)
    cls = type(iterator)
    if has_stopped:
        return _EXHAUSTED
    arguments = pool if cls is product else (pool, length)
    if not latest:
        return cls, arguments
    if pool_address != id(pool):
        raise ValueError("The fields are in an unknown order.")
    numbered = cls(*map(range, map(len, pool))) if cls is product else cls(range(len(pool)), length)
    taken = operator.indexOf(numbered, tuple(_words(indices_address, len(latest[0])))) + 1
    return _advanced, (cls(*arguments), taken)


def _advanced(iterator: Iterator[Any], steps: int) -> Iterator[Any]:
    next(islice(iterator, steps, steps), None)
    return iterator


# For each class: how to describe one, and the arguments of the samples.
_CLASSES: dict[type, tuple[Callable[[Any], Recipe], list[tuple[Any, ...]]]] = {
    cycle: (_reduce_cycle, [("abc",)]),
    count: (_reduce_count, [(5,), (0.5, 3)]),
    repeat: (_reduce_repeat, [("a",), ("a", 3)]),
    starmap: (_reduce_starmap, [(pow, [(2, 3), (3, 2)])]),
    chain: (_reduce_chain, [("ab", "", "cd")]),
    islice: (_reduce_islice, [("abcdefghi", 1, 7, 2), ("abcd", 2, None)]),
    product: (_reduce_combinatoric, [("ab", "cde")]),
    permutations: (_reduce_combinatoric, [("abc", 2)]),
    combinations: (_reduce_combinatoric, [("abcd", 2)]),
    combinations_with_replacement: (_reduce_combinatoric, [("abc", 2)]),
}


@cache
def _is_understood(cls: type) -> bool:
    describe, samples = _CLASSES[cls]
    try:
        for arguments, steps in product(samples, range(8)):
            build, parts = describe(_advanced(cls(*arguments), steps))
            if list(islice(build(*parts), 8)) != list(islice(cls(*arguments), steps, steps + 8)):
                return False
    except (ValueError, TypeError, IndexError):
        return False
    return True


def _reduce(iterator: Any) -> Recipe:
    cls: Any = type(iterator)
    if not _is_understood(cls):
        raise TypeError(f"cannot pickle 'itertools.{cls.__name__}' object")
    return _CLASSES[cls][0](iterator)


def make_itertools_copyable() -> None:
    """Teach `copy` and `pickle` these classes, unless Python or another library already has."""
    for cls in _CLASSES:
        if "__reduce__" not in vars(cls):
            copyreg.dispatch_table.setdefault(cls, _reduce)  # type: ignore[attr-defined]
