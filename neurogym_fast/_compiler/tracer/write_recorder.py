"""Arrays that are described by the writes made to them, as `ob` and `gt` are.

A write recorder stands for such an array. It has a length that may differ between trials, and a list of
writes for the renderer. When the task uses it in a way that such writes cannot express, the path branches
on its length and it becomes an ordinary array.
"""

import math
import operator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from neurogym_fast._compiler.ir import Source
from neurogym_fast._compiler.tracer import arrays, numeric
from neurogym_fast._compiler.tracer.graph import Node, Unplannable
from neurogym_fast._compiler.tracer.numeric import calculate
from neurogym_fast._compiler.tracer.symbols import Symbols, laid_out_as
from neurogym_fast._compiler.tracer.values import (
    NUMBERS,
    Function,
    Lazy,
    Reg,
    Sym,
    Value,
    concrete,
    find,
    possible,
    shape_of,
)
from neurogym_fast._runtime.program import Op, WriteKind


class Write(NamedTuple):
    """A write to rows [start, stop). Its rows, channels and value are lifted values."""

    kind: WriteKind
    start: Value
    stop: Value
    channels: Value  # flat positions in a row
    value: Value  # of shape (1 or rows, channels), or a Noise
    source: Source | None


class Noise(Lazy):
    """`mean + scale * normals`, not yet drawn: the renderer makes it where it is needed."""

    def __init__(
        self, s: Symbols, like: "View", place: Node, mean: Value, scale: Value, value: Value
    ) -> None:
        self.s, self.like, self.place, self.mean, self.scale, self.value = s, like, place, mean, scale, value

    def read(self) -> Value:
        s, dtype = self.s, self.value.dtype
        s.force(self.like.rows)
        node = s.graph.node(Op.NORMALS, self.place, n=self.value.size)
        node.continuous = True
        scaled = calculate(
            s, operator.mul, Reg(np.zeros_like(self.value), node), numeric.cast(s, self.scale, dtype)
        )
        return Reg(self.value, s.node(calculate(s, operator.add, numeric.cast(s, self.mean, dtype), scaled)))

    def as_array(self) -> Value:
        return self.s.wrap(self.read())


class WriteRecorder:
    def __init__(self, s: Symbols, length: Value, value: np.ndarray) -> None:
        self.s, self.length, self.value = s, length, value
        self.writes: list[Write] = []
        self.is_array, self._region = False, s.graph.region
        s.heap.born(value)
        self._latest: tuple[int, Value] = 0, None  # loops read what they have just written

    def contents(self, version: int) -> Value:
        """Return the lifted array that the first `version` writes make."""
        s, dtype = self.s, self.value.dtype
        s.force(self.length)
        width = math.prod(self.value.shape[1:])
        done, content = self._latest
        if not 0 < done <= version:
            done, content = 0, np.zeros_like(self.value)
        for kind, start, stop, channels, value, _ in self.writes[done:version]:
            count = 1 if _is_next(s, start, stop) else s.force(calculate(s, operator.sub, stop, start))
            rows = calculate(s, operator.add, s.settled(start), np.arange(count)[:, None])
            places = calculate(s, operator.add, calculate(s, operator.mul, rows, width), channels)
            if isinstance(value, Noise):
                value = s.take(value.read(), np.arange(value.value.size).reshape(concrete(places).shape))
            if kind != WriteKind.SET:
                value = calculate(s, _operator_of(kind), s.take(content, places), value)
            content = arrays.changed(s, content, places, numeric.cast(s, value, dtype))
        if version >= self._latest[0]:
            self._latest = version, content
        return content

    def goes_on(self) -> bool:
        """Whether it can record a write here. Not so in an arm of a merged branch, which may not run."""
        if self.s.graph.region is not self._region:
            self.become_array()
        return not self.is_array

    def become_array(self) -> None:
        if not self.is_array:
            self.s.store(self.value, self.contents(len(self.writes)))
            self.is_array = True


def _operator_of(kind: WriteKind) -> Function:
    return operator.mul if kind == WriteKind.SCALE else operator.add


def _is_next(s: Symbols, start: Value, stop: Value) -> bool:
    return type(start) is Reg and _same(s, calculate(s, operator.add, start, 1), stop)


def _same(s: Symbols, a: Value, b: Value) -> bool:
    return a is b or s.node(a) is s.node(b)


def is_same_cells(s: Symbols, a: "Write | View", b: "Write | View") -> bool:
    return _same(s, a.start, b.start) and _same(s, a.stop, b.stop) and _same(s, a.channels, b.channels)


def _plus(s: Symbols, a: Value, b: Value) -> Value:
    return b if type(a) is int and a == 0 else calculate(s, operator.add, a, b)


def zeros(
    s: Symbols, length: Value, trailing: tuple[int, ...], dtype: DTypeLike, like: Value = None
) -> "View":
    """Return a new recorder, for a lifted length. Its axes lie in memory as those of the array `like` do."""
    value = np.zeros((concrete(length), *trailing), dtype) if like is None else np.zeros_like(like, dtype)
    s.require(calculate(s, operator.ge, length, 0))
    length = s.apply(int, length, lower=lambda result, length: Reg(result, s.node(length)))
    channels = np.arange(math.prod(trailing)).reshape(trailing)
    view = View(WriteRecorder(s, length, value), 0, length, channels, value)
    view.is_whole = True
    return view


class View(Lazy):
    """Rows [start, stop) of a recorder, and the flat positions `channels` in each.

    Attributes:
        one_row: Whether an integer chose the row, so that the view has no axis for it.
        version: Where NumPy makes a copy in place of a view, the number of writes at that time.
        added: What `+=` has added to such a copy, or with `kind` SCALE the factor of `*=`.
    """

    def __init__(
        self, recorder: WriteRecorder, start: Value, stop: Value, channels: Value, value: Value
    ) -> None:
        self.s, self.recorder, self.value = recorder.s, recorder, value
        self.start, self.stop, self.channels = start, stop, channels
        self.is_whole = self.one_row = False
        self.version: int | None = None
        self.added: Value = None
        self.kind: WriteKind = WriteKind.INCREASE
        self._array: Value = None

    @property
    def rows(self) -> Value:
        if type(self.start) is int and self.start == 0:
            return self.s.settled(self.stop)
        return 1 if self.one_row else calculate(self.s, operator.sub, self.stop, self.start)

    @property
    def shape(self) -> tuple[Value, ...]:
        return np.shape(self.value) if self.one_row else (self.rows, *self.value.shape[1:])

    @property
    def is_live(self) -> bool:
        """Whether writes to this view can still be recorded."""
        return self.version is None and not self.recorder.is_array

    def read(self) -> Value:
        s = self.s
        if self._array is not None or (self.version is None and self.recorder.is_array):
            return s.lift(self.as_array())
        count = s.force(self.rows)
        content = self.recorder.contents(len(self.recorder.writes) if self.version is None else self.version)
        rows = self.start
        if not self.one_row:
            rows = calculate(
                s, operator.add, rows, np.arange(count).reshape(-1, *[1] * (self.value.ndim - 1))
            )
        offsets = calculate(s, operator.mul, rows, math.prod(self.recorder.value.shape[1:]))
        value = s.take(content, calculate(s, operator.add, offsets, self.channels))
        if self.added is not None:
            added = self.added.read() if isinstance(self.added, Noise) else self.added
            value = calculate(s, _operator_of(self.kind), value, added)
            value = numeric.cast(s, value, self.value.dtype) if np.ndim(self.value) else value
        return laid_out_as(value, self.value) if type(self.value) is np.ndarray else value

    def as_array(self) -> Value:
        if self._array is None:
            if self.version is not None:
                self._array = self.s.wrap(self.read())
                self.value = concrete(self._array)
            else:
                self.recorder.become_array()
                self.s.force((self.start, self.stop, self.channels))
                self._array = self.value
        return self._array

    def getitem(self, index: Value) -> Value:
        view = self._select(self.s.lift(index)) if self.is_live else None
        return arrays.getitem(self.s, self.as_array(), index) if view is None else view

    def _select(self, index: Value) -> "View | None":
        s, index = self.s, self.s.typed_index(index)
        items = list(index) if type(index) is tuple else [index]
        if any(item is None for item in items) or not items:
            return None
        value = self.value[concrete(index)]
        start, stop, one_row = self.start, self.stop, self.one_row
        if items[0] is ... and len(items) > self.value.ndim:
            del items[0]
        if not one_row and items[0] is not ...:
            row = items.pop(0)
            if type(row) is slice and row.step is None:
                rows = self.rows
                if row.stop is not None:
                    stop = _plus(s, start, numeric.index(s, Op.CLAMP, row.stop, rows))
                if row.start is not None:
                    start = _plus(s, start, numeric.index(s, Op.CLAMP, row.start, rows))
                    stop = calculate(s, max, start, stop)
            elif isinstance(own := concrete(s.typed(row)), (int, np.integer)) and type(own) is not bool:
                start = _plus(s, start, numeric.index(s, Op.WRAP, row, self.rows))
                stop, one_row = calculate(s, operator.add, start, 1), True
            else:
                return None
        channels = self.channels
        if chosen := [item for item in items if item is not ...]:
            has_list = any(type(item) is not slice and np.ndim(concrete(item)) for item in chosen)
            if has_list and (len(chosen) > 1 or self.value.ndim > 2):  # NumPy may move its axis to the front
                return None
            channels = s.typed(
                arrays.select(s, channels, chosen[0] if np.ndim(concrete(channels)) == 1 else tuple(items))
            )
        view = View(self.recorder, start, stop, channels, value)
        view.one_row = one_row
        view.is_whole = (
            self.is_whole and channels is self.channels and start is self.start and stop is self.stop
        )
        if type(value) is not np.ndarray or value.base is not self.recorder.value:
            view.version = len(self.recorder.writes)
        return view

    def update(self, function: Function, amount: Value) -> Value:
        """Carry out `+=`, `-=` or `*=`, and return the result. NotImplemented if it cannot be recorded."""
        s, dtype = self.s, self.value.dtype
        kind = WriteKind.SCALE if function is operator.mul and dtype.kind == "f" else WriteKind.INCREASE
        if function not in (operator.sub, _operator_of(kind)):
            return NotImplemented
        if self._array is not None or self.added is not None or not self.recorder.goes_on():
            return NotImplemented
        if dtype not in (np.float32, np.float64, np.int64) or not self._has_distinct_channels():
            return NotImplemented
        if not (function is operator.add and isinstance(amount, Noise) and self._is_at(amount.like)):
            amount = numeric.operand(s, s.lift(amount))
            if not s.lowerable(amount):
                return NotImplemented
            if function is operator.sub:
                if numeric.dtype_of(amount) not in (np.float32, np.float64, np.int64):
                    return NotImplemented
                amount = calculate(s, operator.neg, amount)
            amount = amount.copy() if type(amount) is np.ndarray else amount
        view = self
        if type(self.value) is not np.ndarray:  # a scalar, which += replaces
            if np.result_type(self.value, concrete(amount)).kind != dtype.kind or np.ndim(concrete(amount)):
                return NotImplemented
            view = View(self.recorder, self.start, self.stop, self.channels, self.value)
            view.one_row, view.version = True, self.version
        view.value = (operator.imul if kind == WriteKind.SCALE else operator.iadd)(
            view.value, concrete(amount)
        )
        if view.version is None:
            view._record_update(kind, amount)
        else:
            view.kind, view.added = kind, amount
        return view

    def take_back(self, index: Value, part: "View") -> bool:
        """Finish `self[index] += ...`, where `part` has just come from that index, if that can be done."""
        if (
            not (self.recorder.goes_on() and self.is_live)
            or part._array is not None
            or part.recorder is not self.recorder
        ):
            return False
        if part.added is not None:
            self.value[concrete(index)] = part.value
            part._record_update(part.kind, part.added)
        return True

    def _record_update(self, kind: WriteKind, amount: Value) -> None:
        if isinstance(amount, Noise):
            self._record(WriteKind.NOISE, amount)
        else:
            # A Python number takes the array's precision first.
            dtype = self.recorder.value.dtype
            weak = type(concrete(amount)) in (bool, int, float)
            self._record(kind, numeric.cast(self.s, amount, dtype) if weak else amount)

    def _has_distinct_channels(self) -> bool:
        if np.size(concrete(self.channels)) <= 1:
            return True
        options = possible(self.channels)
        return type(self.channels) is not Reg and all(len(set(c.flat)) == c.size for c in options)

    def _is_at(self, other: "View") -> bool:
        return self.recorder is other.recorder and is_same_cells(self.s, self, other)

    def _record(self, kind: WriteKind, value: Value) -> None:
        s, shape = self.s, shape_of(self.channels)
        width = math.prod(shape)
        if not isinstance(value, Noise):
            own = concrete(value).shape if isinstance(concrete(value), np.ndarray) else ()
            own = own[max(len(own) - len(shape) - 1, 0) :]
            rows = own[0] if len(own) > len(shape) else 1
            if rows != 1:
                s.require(calculate(s, operator.eq, self.rows, rows))
            if isinstance(value, Sym) and math.prod(own) == rows * width:
                value = Reg(np.reshape(value.value, (rows, width)), s.node(value))
            else:
                layout = np.empty((rows, *shape), int)
                layout[...] = np.arange(math.prod(own)).reshape(own)
                value = s.take(value, layout.reshape(rows, width))
            width *= rows
        if width:
            flat = self.channels if len(shape) == 1 else s.take(self.channels, np.arange(math.prod(shape)))
            self.recorder.writes.append(Write(kind, self.start, self.stop, flat, value, s.graph.source()))

    def setitem(self, index: Value, value: Value) -> None:
        s = self.s
        index = s.lift(index)
        target = self._select(index) if self.recorder.goes_on() and self.is_live else None
        if target is not None and isinstance(value, View) and value._array is None:
            if target._is_at(value) and value.version in (None, len(self.recorder.writes)):
                self.value[concrete(index)] = value.value
                if value.added is not None:
                    target._record_update(value.kind, value.added)
                return
            if target._copy_writes(value):
                self.value[concrete(index)] = value.value
                return
        lifted = s.lift(value)
        if target is not None and self.is_live:
            lifted = numeric.cast(s, lifted, self.value.dtype)
            if s.lowerable(lifted):
                self.value[concrete(index)] = concrete(lifted)
                target._record(WriteKind.SET, lifted)
                return
        arrays.setitem(s, self.as_array(), index, lifted)

    def _copy_writes(self, source: "View") -> bool:
        """Assign a whole other recorder by repeating its writes here, if that gives the same values."""
        s, dtype, writes = self.s, self.recorder.value.dtype, source.recorder.writes
        if not (source.is_whole and source.is_live) or source.recorder is self.recorder or self.one_row:
            return False
        if source.value.shape != self.value.shape or not self._has_distinct_channels():
            return False
        if source.value.dtype != dtype and any(write.kind != WriteKind.SET for write in writes):
            return False
        if not _same(s, self.rows, source.rows):
            s.require(calculate(s, operator.eq, self.rows, source.rows))
        if self.recorder.writes:
            self._record(WriteKind.SET, np.zeros((), dtype))
        for kind, start, stop, channels, value, line in writes:
            value = value if source.value.dtype == dtype else numeric.cast(s, value, dtype)
            start, stop = _plus(s, self.start, start), _plus(s, self.start, stop)
            channels = s.take(self.channels, channels)
            self.recorder.writes.append(Write(kind, start, stop, channels, value, line))
        return True


def is_recordable(dtype: DTypeLike) -> bool:
    return np.dtype(dtype).type in NUMBERS and np.dtype(dtype) != np.float16


def finished(s: Symbols, name: str, array: Value, shape: tuple[int, ...]) -> WriteRecorder:
    """Return the recorder for the task's final `ob` or `gt`, whose rows must have this shape."""
    value = concrete(array)
    if type(value) is not np.ndarray or not value.ndim or value.shape[1:] != shape:
        raise Unplannable(f"the rows of its {name} do not have the shape {shape} of its space")
    if isinstance(array, View) and array.is_whole and array.is_live:
        return array.recorder
    lifted = s.lift(array)
    if not is_recordable(value.dtype) or (not find(Sym, lifted) and not s.lowerable(lifted)):
        raise Unplannable(f"its {name} has the unusual dtype {value.dtype}")
    view = zeros(s, len(value), shape, value.dtype)
    view.setitem(..., lifted)
    return view.recorder
