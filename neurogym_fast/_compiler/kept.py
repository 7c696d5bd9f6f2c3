"""Arrays, lists, deques and dicts that a task keeps between trials, as a tag and a run of numbers.

The tag is ("kept", form, pool). The form is one of these, and says how many numbers the value takes:

    ("number", type)                one
    ("choice",)                     one, a position in the pool. That has tags for text and other objects
    ("array", dtype, shape)         its elements
    ("list" or "tuple", forms)
    ("deque", forms, maxlen)
    ("dict", forms, keys)
    ("shared", form)                it is held elsewhere too, so a plan may not change it
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.layouts import root_of
from neurogym_fast._compiler.tracer.values import ATOMS, NUMBERS, Value, is_numeric

Tag = tuple[Any, ...]
Form = tuple[Any, ...]
MAX_ITEMS, MAX_NUMBERS, MAX_DEPTH = 1024, 1 << 14, 8
CONTAINERS = (list, tuple, deque, dict)


def is_constant(value: Value) -> bool:
    return type(value) in ATOMS or (type(value) is tuple and all(map(is_constant, value)))


def constant_tag(value: Value) -> Tag:
    return "constant", repr(value), value


def size_of(form: Form) -> int:
    if form[0] in ("number", "choice", "array"):
        return math.prod(form[2]) if form[0] == "array" else 1
    return size_of(form[1]) if form[0] == "shared" else sum(map(size_of, form[1]))


def longest_list(form: Form) -> int:
    """Return the most items of a container in it that has no `maxlen`."""
    if form[0] in ("number", "choice", "array", "shared"):
        return longest_list(form[1]) if form[0] == "shared" else 0
    return max(
        [
            len(form[1]) * (form[0] == "list" or form[0] == "deque" and form[2] is None),
            *map(longest_list, form[1]),
        ]
    )


def memory_of(value: Value) -> int:
    return id(root_of(value) if type(value) is np.ndarray else value)


def changeable_parts(value: Value, depth: int = MAX_DEPTH) -> Iterator[int]:
    """Yield an id for each array, list, deque and dict in a value, once for each time that it is there."""
    if type(value) in (np.ndarray, list, deque, dict):
        yield memory_of(value)
    if type(value) in CONTAINERS and depth:
        for item in value.values() if type(value) is dict else value:
            yield from changeable_parts(item, depth - 1)


class Packer:
    """Takes one value apart.

    Args:
        pool: The tags that earlier values of the slot have had in theirs.
        shared: What `changeable_parts` gives for those that are held elsewhere too.
        tag_of: For an object of the task that has a place of its own, its tag. Otherwise None.
    """

    def __init__(
        self, pool: tuple[Tag, ...], shared: set[int], tag_of: Callable[[Value], Tag | None]
    ) -> None:
        self._pool, self._shared, self._tag_of = {tag: i for i, tag in enumerate(pool)}, shared, tag_of
        self.numbers: list[Value] = []

    def tag(self, value: Value) -> Tag:
        """Return the tag, or raise Unplannable. `numbers` then has a number or an array for each leaf."""
        form = self.form(value, MAX_DEPTH)
        if size_of(form) > MAX_NUMBERS or len(self._pool) > MAX_ITEMS:
            raise Unplannable(
                f"more than {MAX_NUMBERS:,} numbers, or more than {MAX_ITEMS:,} different texts"
            )
        return "kept", form, tuple(self._pool)

    def position(self, value: Value) -> int | None:
        """Return the place in the pool for a constant or for an object of the task."""
        tag = constant_tag(value) if is_constant(value) else self._tag_of(value)
        return None if tag is None else self._pool.setdefault(tag, len(self._pool))

    def form(self, value: Value, depth: int) -> Form:
        kind = type(value)
        if kind in NUMBERS and is_numeric(value):
            self.numbers.append(value)
            return "number", kind
        if kind not in (tuple, np.ndarray) and (position := self.position(value)) is not None:
            self.numbers.append(position)
            return ("choice",)
        form = self.array(value) if kind is np.ndarray else self.container(value, kind, depth)
        return ("shared", form) if self.is_shared(value) else form

    def is_shared(self, value: Value) -> bool:
        return memory_of(value) in self._shared or (type(value) is np.ndarray and not value.flags.writeable)

    def array(self, value: np.ndarray) -> Form:
        if not (is_numeric(value) and value.flags.c_contiguous):
            raise Unplannable("an array of text or objects, or a strided view")
        self.numbers.append(value)
        return "array", value.dtype.str, value.shape

    def container(self, value: Value, kind: type, depth: int, maxlen: int | None = None) -> Form:
        if kind not in CONTAINERS or (kind is dict and not is_constant(tuple(value))):
            raise Unplannable(f"a {kind.__name__}")
        if len(value) > MAX_ITEMS or not depth:
            raise Unplannable(f"more than {MAX_ITEMS:,} items, or more than {MAX_DEPTH} levels")
        forms = tuple(self.form(item, depth - 1) for item in (value.values() if kind is dict else value))
        if kind is deque:
            return "deque", forms, getattr(value, "maxlen", maxlen)
        return ("dict", forms, tuple(value)) if kind is dict else (kind.__name__, forms)


class Unpacker:
    """Puts a value together again. `pool` has the objects that its tags stand for."""

    def __init__(self, numbers: np.ndarray, pool: list[Value]) -> None:
        self.numbers, self.pool, self.place = numbers, pool, 0

    def value(self, form: Form) -> Value:
        if form[0] == "shared":
            return self.shared(self.value(form[1]))
        if form[0] in ("number", "choice", "array"):
            first, self.place = self.place, self.place + size_of(form)
            return self.leaf(form, first, self.numbers[first : self.place])
        items = [self.value(each) for each in form[1]]
        if form[0] == "deque":
            return self.deque(items, form[2])
        return (
            dict(zip(form[2], items, strict=True))
            if form[0] == "dict"
            else items
            if form[0] == "list"
            else tuple(items)
        )

    def leaf(self, form: Form, first: int, numbers: np.ndarray) -> Value:
        if form[0] == "array":
            return numbers.reshape(form[2]).astype(form[1])
        return form[1](numbers[0]) if form[0] == "number" else self.pool[int(numbers[0])]

    def shared(self, value: Value) -> Value:
        return value

    def deque(self, items: list[Value], maxlen: int | None) -> Value:
        return deque(items, maxlen)
