"""Whether two copies of a task are sure to behave alike. What is not fully understood counts as different."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain
from types import (
    BuiltinMethodType,
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    SimpleNamespace,
)
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.errors import Notices
from neurogym_fast._base.origins import HEAP_TYPE
from neurogym_fast._random.random_state import Seeding
from neurogym_fast._random.stand_ins import GENERATORS, stand_in_of
from neurogym_fast._template.fingerprints import plain_state

_EQUAL = {type(None), bool, int, str, bytes}
_UNREAD = ("_cached_spec", "_saved_kwargs")
_ABSENT = object()
Parts = Callable[[Any], Sequence[Any]]


def are_alike(first: Any, second: Any) -> bool:
    """Whether two objects hold the same values in the same order, and share their parts in the same way."""
    partners: dict[int, Any] = {}
    taken: dict[int, Any] = {}  # both keep their objects alive, so that no id is used again
    waiting: list[tuple[Sequence[Any], Sequence[Any]]] = [([first], [second])]
    for ours, theirs in waiting:
        if len(ours) != len(theirs):
            return False
        for a, b in zip(ours, theirs, strict=False):
            if a is b:
                continue
            kind: Any = type(a)
            if type(b) is not type(a):
                return False
            if kind in _EQUAL:
                if a != b:
                    return False
                continue
            if (found := _readers(kind)) is None:
                return False
            read, is_mutable = found
            if is_mutable:
                if id(a) in partners or id(b) in taken:
                    if partners.get(id(a)) is not b:
                        return False
                    continue
                partners[id(a)], taken[id(b)] = b, a
            waiting.append((read(a), read(b)))
    return True


def _items(mapping: Any) -> list[Any]:
    return [*dict.keys(mapping), *dict.values(mapping)]


def _array(array: np.ndarray) -> list[Any]:
    content = array.ravel().tolist() if array.dtype.hasobject else np.ndarray.tobytes(array)
    order = array if array.flags.c_contiguous else np.empty_like(array)  # as a copy has it
    return [array.dtype, array.shape, None if order.flags.c_contiguous else order.strides, content]


def _function(function: FunctionType) -> list[Any]:
    scope = function.__globals__
    base = getattr(scope, "base", scope)  # a copy's lambda has some globals of its own
    names = None if base is scope else _items(scope)
    known = id(function.__code__), id(base), names, function.__name__
    return [*known, function.__defaults__, function.__kwdefaults__, function.__closure__, vars(function)]


def _cell(cell: CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _generator(generator: Any) -> list[Any]:
    """A batch replaces each generator, so a state counts only once the task has seeded its stand-in."""
    rng = stand_in_of(generator)
    if rng is None:
        return [type(generator._bit_generator)]
    state = None if rng._source.seeded is None else (plain_state(rng), rng.get_state(legacy=False)["gauss"])
    return [rng._source.kind, rng._twins, state, None if rng is generator else rng]


def _dtype(dtype: np.dtype) -> list[Any]:
    return [repr(dtype), dtype.metadata]


# What instances of these classes hold. A Python subclass adds only its `__dict__` and its slots.
_NATIVE: dict[type, Parts] = {
    object: lambda _: (),
    SimpleNamespace: lambda _: (),
    **{kind: lambda value, kind=kind: [kind.__repr__(value)] for kind in (int, float, complex, str, bytes)},  # type: ignore[misc]
    **{kind: lambda value, kind=kind: list(kind.__iter__(value)) for kind in (list, tuple, set, frozenset)},  # type: ignore[misc]
    range: lambda value: [repr(value)],
    slice: lambda value: [value.start, value.stop, value.step],
    dict: _items,
    OrderedDict: lambda value: list(chain.from_iterable(OrderedDict.items(value))),
    defaultdict: lambda value: [value.default_factory, *_items(value)],
    deque: lambda value: [value.maxlen, *deque.__iter__(value)],
    partial: lambda value: [value.func, value.args, value.keywords],
    MethodType: lambda value: [value.__func__, value.__self__],
    BuiltinMethodType: lambda value: [value.__qualname__, value.__self__],
    CellType: _cell,
    np.ndarray: _array,
}
_IMMUTABLE = (float, complex, tuple, frozenset, range, slice, MethodType, BuiltinMethodType)
_IMMUTABLE_TYPE = 1 << 8


def _is_written_in_python(cls: type) -> bool:
    has_storage = any(name in vars(cls) for name in ("__dict__", "__slots__"))
    adds_nothing = cls.__base__ is not None and cls.__basicsize__ <= cls.__base__.__basicsize__
    return cls.__flags__ & (HEAP_TYPE | _IMMUTABLE_TYPE) == HEAP_TYPE and (has_storage or adds_nothing)


@lru_cache(maxsize=1024)
def _readers(kind: Any) -> tuple[Parts, bool] | None:
    """Return what lists all that an instance holds, and whether it is mutable. None for an unknown class."""
    if kind is FunctionType:
        return _function, True
    if kind is Notices or kind is Seeding:  # what they have given out so far shapes no trial
        return lambda value: [getattr(value, "seed", None), getattr(value, "process", None)], False
    if issubclass(kind, GENERATORS):
        return (_generator, True) if kind.__module__.startswith(("numpy.", "neurogym_fast.")) else None
    if issubclass(kind, np.dtype):
        return _dtype, False
    if issubclass(kind, np.generic) and kind.__module__ == "numpy" and kind is not np.void:
        return lambda value: [value.dtype, value.tobytes()], False
    natives = [base for base in kind.__mro__ if base in _NATIVE]
    added = [base for base in kind.__mro__ if base not in _NATIVE and not _holds_nothing(base)]
    if not all(map(_is_written_in_python, added)):
        return None
    native = _NATIVE[natives[0]]
    if kind in _NATIVE and not kind.__dictoffset__:
        return native, kind not in _IMMUTABLE
    slots = [item for base in added for item in vars(base).values() if type(item) is MemberDescriptorType]
    unread = _UNREAD if issubclass(kind, gym.Env) else ()

    def read(value: Any) -> list[Any]:
        parts = [*native(value), *(_slot(slot, value) for slot in slots)]
        if kind.__dictoffset__:
            own = object.__getattribute__(value, "__dict__")
            parts += _items({name: own[name] for name in own if name not in unread} if unread else own)
        return parts

    return read, True


def _holds_nothing(cls: type) -> bool:
    """The compiled bases of a task keep all its state in its `__dict__`."""
    return cls.__name__ in ("Notes", "TrialBase", "SteppingBase", "Generic") and cls.__module__.startswith(
        ("neurogym_fast._base", "neurogym_fast._task", "typing")
    )


def _slot(slot: Any, value: Any) -> Any:
    try:
        return slot.__get__(value)
    except AttributeError:
        return _ABSENT
