"""The values of a trace that differ between trials."""

import enum
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import FunctionType, UnionType
from typing import Any, NoReturn, TypeAlias

import numpy as np

from neurogym_fast._compiler.tracer.graph import Node, Unplannable

Value: TypeAlias = Any
"""A user's value: whatever a task's code can hold, or the tracer's stand-in for it."""
Arguments: TypeAlias = tuple[Value, ...]
Keywords: TypeAlias = dict[str, Value]
Function: TypeAlias = Callable[..., Value]
Form: TypeAlias = Callable[..., Value]
"""The tracer's own version of a function. It takes the trace, and then that function's arguments."""

EXACT = 2**53  # doubles hold every integer below this
NUMPY_NUMBERS = {
    t for t in np.sctypeDict.values() if np.dtype(t).kind in "biuf" and np.dtype(t).itemsize <= 8
}
NUMBERS = {bool, int, float} | NUMPY_NUMBERS
ATOMS = NUMBERS | {str, np.str_, type(None), type(...), range, bytes, complex, np.complex128}
"""Immutable types whose operations run no code of the user's."""
CONTAINER_METHODS = ("__getitem__", "__setitem__", "__iter__", "__contains__", "__len__", "__bool__")
_NESTING = {list, tuple, dict, slice}
_PLAIN = ATOMS | {np.ndarray}


def is_numeric(value: Value) -> bool:
    """Whether doubles hold this number or array exactly."""
    if type(value) is not np.ndarray:
        return type(value) in NUMBERS and (
            isinstance(value, (float, np.floating)) or -EXACT < int(value) < EXACT
        )
    if value.dtype.kind in "iu":
        items = value.ravel().tolist() if value.size < 64 else (value.min(), value.max())
        return value.size == 0 or (min(items) > -EXACT and max(items) < EXACT)
    return value.dtype.type in NUMBERS


def is_inert(value: Value) -> bool:
    """Whether native code may be given this object without any effect."""
    if isinstance(value, type):
        return value.__module__ in ("builtins", "numpy")
    return type(value) in ATOMS or isinstance(value, (np.dtype, frozenset, enum.Enum, UnionType))


@cache
def check_container(cls: type) -> None:
    """Refuse a subclass of list, tuple, dict or set whose items are not simply those that it holds."""
    if issubclass(cls, (list, tuple, dict, set)):
        for name in CONTAINER_METHODS:
            if type(getattr(cls, name, None)) is FunctionType:
                raise Unplannable(f"{cls.__name__} has its own {name}. Use a plain list or dict")


class Hidden:
    """Base of the tracer's stand-ins. Native code that looks into one stops the trace."""

    __slots__ = ()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise Unplannable("a drawn value reaches code that the planner cannot follow")

    __bool__ = __eq__ = __hash__ = __repr__ = __format__ = __array__ = _refuse


class Unread(Hidden):
    """A value that the trace has not loaded, in the hope that nothing needs it. Any use stops the trace."""


UNREAD = Unread()


class Mixed(Hidden):
    """A number in the registers whose type, `kind`, is a table. See `mixed.py`."""

    __slots__ = ("kind", "node", "value")

    def __init__(self, value: Value, node: Node, kind: "Table") -> None:
        self.value, self.node, self.kind = value, node, kind


class Sym(Hidden):
    """An immutable value that depends on draws or state. `value` is what it is in the traced trial."""

    __slots__ = ("value",)
    value: Value


class Reg(Sym):
    """A number or a numeric array, in the runtime's registers. A path fixes its type, shape and layout.

    Attributes:
        node: None only for an array that is not numeric, which then has a `lookup`.
        lookup: For an array drawn from few values, the node of the indices and the array of the values.
    """

    __slots__ = ("lookup", "node")

    def __init__(
        self, value: Value, node: Node | None, lookup: tuple[Node, np.ndarray] | None = None
    ) -> None:
        self.value, self.node, self.lookup = value, node, lookup


class Key:
    """A node whose values are 0 to `size - 1`, and its value in the traced trial."""

    __slots__ = ("index", "node", "size")

    def __init__(self, node: Node, size: int, index: int) -> None:
        self.node, self.size, self.index = node, size, index


class Table(Sym):
    """Any Python value that depends on a few small draws: one entry for each combination of the keys.

    An operation on tables is carried out by Python on each entry, so it needs no counterpart in the
    runtime, and keeps its exact meaning.
    """

    __slots__ = ("entries", "is_typed", "keys", "node")

    def __init__(self, keys: tuple[Key, ...], entries: list[Value]) -> None:
        self.keys, self.entries = keys, entries
        self.node: Node | None = None
        self.is_typed = False  # all entries are known to have one type, shape and layout
        position = 0
        for key in keys:
            position = position * key.size + key.index
        self.value = entries[position]

    def spread(self, keys: tuple[Key, ...]) -> list[Value]:
        """Return the entries for each combination of `keys`. Keys left out keep the traced trial's value."""
        if keys == self.keys:
            return self.entries
        strides, first, stride = {}, 0, 1
        for key in reversed(self.keys):
            strides[key] = stride
            first += 0 if key in keys else key.index * stride
            stride *= key.size
        positions = [first]
        for key in keys:
            stride = strides.get(key, 0)
            positions = [position + i * stride for position in positions for i in range(key.size)]
        return [self.entries[position] for position in positions]


class Lazy(Hidden):
    """An array whose length may differ between trials. `value` is what it is in the traced trial."""

    __slots__ = ()
    value: Value

    def read(self) -> Value:
        """Return its present contents, as a Sym or a plain value."""
        raise NotImplementedError

    def as_array(self) -> Value:
        """Return the ordinary array, or the scalar, that it is from now on."""
        raise NotImplementedError

    @property
    def shape(self) -> tuple[Value, ...]:
        return np.shape(self.as_array())

    def getitem(self, index: Value) -> Value:
        raise NotImplementedError

    def setitem(self, index: Value, value: Value) -> None:
        raise NotImplementedError


class Iter(Hidden):
    """An iterator that the trace has made. One that outlives a trial would be state."""

    __slots__ = ("_fence", "_items")
    _present_fence: ContextVar[object] = ContextVar("fence", default=None)

    def __init__(self, items: Iterator[Value]) -> None:
        self._items, self._fence = items, self._present_fence.get()

    @classmethod
    @contextmanager
    def fenced(cls) -> Iterator[None]:
        """Meanwhile, refuse to advance those that exist now, since that cannot be undone."""
        token = cls._present_fence.set(object())
        try:
            yield
        finally:
            cls._present_fence.reset(token)

    def __iter__(self) -> Iterator[Value]:
        return self

    def __next__(self) -> Value:
        if self._fence is not self._present_fence.get():
            raise Unplannable("it advances an iterator in one arm of a branch")
        return next(self._items)


def shape_of(value: Value) -> tuple[int, ...]:
    """Return the shape that `value` has in the traced trial. NumPy's own function is slow for numbers."""
    value = concrete(value)
    return value.shape if type(value) is np.ndarray else () if type(value) in NUMBERS else np.shape(value)


def concrete(value: Value) -> Value:
    """Return what `value` is in the traced trial."""
    kind = type(value)
    if kind in _NESTING:
        return map_inside(concrete, value)
    return value if kind in _PLAIN or not isinstance(value, (Sym, Lazy)) else value.value


def possible(value: Value) -> list[Value]:
    """Return the entries of a table, or else the one value."""
    return value.entries if type(value) is Table else [value]


def map_inside(function: Function, value: Value) -> Value:
    """Apply `function` to the items of a container. If none changes, return the container itself."""
    kind = type(value)
    if kind is list or kind is tuple:
        items = value
    elif kind is dict:
        items = value.values()
    elif kind is slice:
        items = (value.start, value.stop, value.step)
    else:
        return value
    mapped, is_same = [], True
    for item in items:
        new = item if type(item) in ATOMS else function(item)
        mapped.append(new)
        if new is not item:
            is_same = False
    if is_same:
        return value
    if kind is dict:
        return dict(zip(value, mapped, strict=True))
    return slice(*mapped) if kind is slice else kind(mapped)


def find(wanted: type | tuple[type, ...], value: Value) -> list[Value]:
    """Return the instances of `wanted` in `value` and the containers inside it."""
    kind = type(value)
    if kind is dict:
        value = value.values()
    elif kind is slice:
        value = (value.start, value.stop, value.step)
    elif kind is not list and kind is not tuple:
        return [value] if isinstance(value, wanted) else []
    found = []
    for item in value:
        if type(item) in _NESTING:
            found += find(wanted, item)
        elif isinstance(item, wanted):
            found.append(item)
    return found


def identity(value: Value) -> object:
    """Return a hashable that is equal only for values that no operation can tell apart."""
    kind = type(value)
    if kind is float or isinstance(value, np.floating):
        return kind, float(value).hex()
    if kind in ATOMS:
        return kind, value
    if kind is np.ndarray:
        return value.dtype, value.shape, value.flags.c_contiguous or value.strides, value.tobytes()
    return (kind, *map(identity, value)) if kind is tuple else id(value)


def signature(value: Value) -> object:
    if type(value) is not np.ndarray:
        return type(value)
    return value.dtype, value.shape, value.flags.c_contiguous or value.strides
