"""Calls that the machine leaves to Python: of functions without side effects, and of rare distributions.

Each holds the GIL, and costs a few microseconds more than the call itself.
"""

from __future__ import annotations

import math
import threading
import zlib
from collections.abc import Hashable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.tracer.graph import Node, Unplannable
from neurogym_fast._compiler.tracer.layouts import laid_out
from neurogym_fast._compiler.tracer.values import (
    NUMBERS,
    Arguments,
    Function,
    Reg,
    Sym,
    Value,
    concrete,
    is_numeric,
    map_inside,
    signature,
)
from neurogym_fast._random.keyed_stream import Stream, StreamBits
from neurogym_fast._random.stand_ins import (
    GLOBAL_RNG,
    StreamGenerator,
    StreamRandomState,
    set_spare,
    spare_of,
)
from neurogym_fast._runtime.program import Op

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.symbols import Symbols


class _Place(NamedTuple):
    """Where an argument lies among the machine's numbers, and a value of its type, shape and layout."""

    first: int
    like: Value


class _Borrowed(threading.local):
    """Generators that go on from wherever the machine is in a trial's random numbers."""

    def __init__(self) -> None:
        self.stream = Stream()
        self.state = StreamRandomState(self.stream)
        self.generator = StreamGenerator(self.state)
        self.shared = np.random.RandomState(StreamBits(self.stream))  # type: ignore[arg-type]


_borrowed = _Borrowed()


def _form(result: Value) -> Hashable:
    return (type(result), *map(_form, result)) if isinstance(result, tuple) else signature(result)


def _parts(result: Value) -> list[Value]:
    return [part for item in result for part in _parts(item)] if isinstance(result, tuple) else [result]


def has_numbers(result: Value) -> bool:
    """Whether the machine can take this from a function."""
    return all(map(is_numeric, _parts(result)))


def _snapshot(value: Value) -> Value:
    """Return a copy of a constant, which the task may go on to change."""
    if type(value) is np.ndarray:
        return laid_out(value, value)
    copied = map_inside(_snapshot, value)
    return copied.copy() if type(copied) in (list, dict, set) else copied


class _Call(ir.Callee):
    """Gives the machine the numbers of a function's result, which must have the form of the traced one."""

    def __init__(self, name: str, function: Function, arguments: Arguments, result: Value) -> None:
        self.name, self._function, self._arguments, self._form = name, function, arguments, _form(result)
        self._is_quiet = "ignore" in (np.geterr()["divide"], np.geterr()["invalid"], np.geterr()["over"])
        self.label: object = None  # the same for a `_FormCheck` and its `_Checked`, in all traces

    def _result(self, numbers: np.ndarray) -> Value:
        def filled(item: Value) -> Value:
            if type(item) is not _Place:
                return map_inside(filled, item)
            first, like = item
            if type(like) is not np.ndarray:
                return type(like)(numbers[first])
            array = numbers[first : first + like.size].reshape(like.shape).astype(like.dtype, copy=False)
            return array if like.flags.c_contiguous else laid_out(array, like)

        if not self._is_quiet:
            return self._function(*filled(self._arguments))
        with np.errstate(all="ignore"):
            return self._function(*filled(self._arguments))

    def _numbers(self, result: Value) -> Value:
        if _form(result) != self._form or not has_numbers(result):
            raise ValueError
        return np.concatenate([*map(np.ravel, _parts(result))]) if isinstance(result, tuple) else result

    def __call__(self, numbers: np.ndarray) -> Value:
        return self._numbers(self._result(numbers))


class _FormCheck(_Call):
    """Gives a number for the result's form, on which the path branches. `_Checked` takes the result."""

    latest = threading.local()

    def __call__(self, numbers: np.ndarray) -> Value:
        key, result = numbers.tobytes(), self._result(numbers)
        self.latest.found = self.label, key, result
        return _number_of(_form(result))


class _Checked(_Call):
    """It follows its `_FormCheck` at once, unless the machine runs many envs through each instruction."""

    def __call__(self, numbers: np.ndarray) -> Value:
        label, key, result = vars(_FormCheck.latest).pop("found", ("", b"", None))
        return self._numbers(
            result if (label, key) == (self.label, numbers.tobytes()) else self._result(numbers)
        )


@lru_cache(maxsize=1024)
def _number_of(form: Hashable) -> int:
    return zlib.crc32(repr(form).encode())


class _Draw(_Call):
    """Its function takes a generator first."""

    def __init__(
        self, name: str, function: Function, arguments: Arguments, result: Value, rng: Value
    ) -> None:
        kind = "shared" if rng is GLOBAL_RNG else "generator" if type(rng) is StreamGenerator else "state"
        super().__init__(name, lambda *args: function(getattr(_borrowed, kind), *args), arguments, result)
        self._is_shared = rng is GLOBAL_RNG

    def stream(self) -> Stream:
        return _borrowed.stream

    def draw(self, numbers: np.ndarray, own: float, shared: float) -> tuple[Value, float, float]:
        """Return the result, and the spare normals of the task's generators and of `np.random` after it."""
        if self._is_shared:
            set_spare(_borrowed.shared, shared)
            return self(numbers), own, spare_of(_borrowed.shared)
        stream = _borrowed.stream
        stream.paired = None
        if not math.isnan(own):
            set_spare(_borrowed.state._paired(), own)
        return self(numbers), math.nan if stream.paired is None else spare_of(stream.paired), shared


def _laid_end_to_end(s: Symbols, args: Arguments) -> tuple[Arguments, Node]:
    """Return lifted arguments with a `_Place` for each Sym, and the node for all those."""
    nodes: list[Node] = []

    def placed(item: Value) -> Value:
        if not isinstance(item, Sym):
            return map_inside(placed, item)
        if not s.lowerable(item):
            return s.force(item)
        nodes.append(s.node(item))
        return _Place(sum(node.n for node in nodes[:-1]), item.value)

    return _snapshot(placed(args)), s.graph.join(nodes or [s.node(0)])


def _lifted(s: Symbols, result: Value, node: Node) -> Value:
    first = 0

    def part(item: Value) -> Value:
        nonlocal first
        if isinstance(item, tuple):
            return getattr(type(item), "_make", tuple)([*map(part, item)])
        own, first = s.graph.part(node, first, np.size(item)), first + np.size(item)
        return Reg(item, own)

    node.continuous &= any(np.asarray(each).dtype.kind == "f" for each in _parts(result))
    return part(result)


def _size(result: Value) -> int:
    return sum(map(np.size, _parts(result)))


def call(s: Symbols, name: str, function: Function, args: Arguments, result: Value) -> Value:
    """Return the lifted `function(*args)`, which is `result` in the traced trial."""
    arguments, numbers = _laid_end_to_end(s, args)
    callee = _Call(name, function, arguments, result)
    if type(result) not in NUMBERS and s.graph.region is s.graph.path:  # elsewhere, another form faults
        check, callee = (kind(name, function, arguments, result) for kind in (_FormCheck, _Checked))
        check.label = callee.label = name, len(s.graph.path.events)
        s.graph.branch(s.graph.effect(Op.CALL_OUT, numbers, extra=check), _number_of(_form(result)))
    node = s.graph.effect(Op.CALL_OUT, numbers, n=_size(result), extra=callee)
    node.continuous = numbers.continuous
    return _lifted(s, result, node)


def draw(s: Symbols, name: str, function: Function, rng: Value, args: Arguments) -> Value:
    """Return `function(rng, *args)` for the task to hold. The arguments are lifted."""
    arguments, numbers = _laid_end_to_end(s, args)
    result = function(rng, *_snapshot(concrete(args)))
    if not has_numbers(result):
        raise Unplannable(f"it draws something other than numbers with {name}. Draw their positions instead")
    callee = _Draw(name, function, arguments, result, rng)
    node = s.graph.effect(Op.CALL_OUT, numbers, n=_size(result), extra=callee, steps=1)
    node.continuous = True
    return s.wrap(_lifted(s, result, node))
