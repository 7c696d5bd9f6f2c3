"""Arrays in an env's buffers, such as the `ob` of a trial that has begun, as a trace sees them."""

import math
import operator

import numpy as np

from neurogym_fast._compiler.tracer import arrays, numeric
from neurogym_fast._compiler.tracer.graph import Node, Unplannable
from neurogym_fast._compiler.tracer.symbols import Symbols
from neurogym_fast._compiler.tracer.values import Lazy, Reg, Value, concrete
from neurogym_fast._runtime.program import Op
from neurogym_fast._template.template import Path


class StoredArray(Lazy):
    """An array whose length is in the state. Each use reads only the rows that it needs.

    The task is given those rows as an ordinary array, and what it writes there goes on to the buffer.

    Attributes:
        parts: By the id of each such array: it, and its first row.
        is_written: Whether the trace has written to it.
        is_stale: Whether a trial has begun since it was loaded, which may have replaced it.
    """

    def __init__(
        self, s: Symbols, path: Path, buffer: int, length: Reg, value: np.ndarray, is_writable: bool
    ) -> None:
        self.s, self.path, self.buffer, self.length, self.value = s, path, buffer, length, value
        self.is_writable, self.is_written, self.is_stale = is_writable, False, False
        self.parts: dict[int, tuple[np.ndarray, Value]] = {}

    @property
    def shape(self) -> tuple[Value, ...]:
        self._check_fresh()
        return self.s.settled(self.length), *self.value.shape[1:]

    def _check_fresh(self) -> None:
        if self.is_stale:
            raise Unplannable("it uses an array of the last trial after the next has begun. Take a copy()")

    def _access(self, op: int, first: Value, size: int, *values: Node) -> Node:
        s, width = self.s, math.prod(self.value.shape[1:])
        return s.graph.effect(op, s.node(first), s.node(width), *values, n=size, extra=self.buffer)

    def _load(self, first: Value, count: int) -> Reg:
        values = self.value[concrete(first) :][:count].copy()
        node = self._access(Op.READ, first, values.size)
        node.continuous = values.dtype.kind == "f"
        return Reg(values, node)

    def _rows(self, first: Value, count: int) -> np.ndarray:
        self._check_fresh()
        for part, start in self.parts.values():
            if len(part) == count and self.s.node(start) is self.s.node(first):
                return part
        part = self.s.wrap(self._load(first, count))
        part.flags.writeable = self.is_writable
        self.parts[id(part)] = part, first
        return part

    def write_back(self, part: np.ndarray) -> None:
        """Pass on a change to one of `parts`. The others may overlap it."""
        s, first, self.is_written = self.s, self.parts[id(part)][1], True
        self.value[concrete(first) :][: len(part)] = part
        self._access(Op.WRITE, first, part.size, s.node(s.lift(part)))
        for other, start in self.parts.values():
            if other is not part:
                s.store(other, self._load(start, len(other)))

    def as_array(self) -> np.ndarray:
        return self._rows(0, self.s.force(self.length))

    def read(self) -> Value:
        return self.s.lift(self.as_array())

    def _locate(self, index: Value) -> tuple[np.ndarray, Value]:
        """Return the rows that an index is for, and the index within those."""
        s, index = self.s, self.s.typed_index(self.s.lift(index))
        self.value[concrete(index)]  # raises what NumPy raises
        row, *rest = index if type(index) is tuple and index else (index,)
        if isinstance(own := concrete(row), (int, np.integer)) and type(own) is not bool:
            return self._rows(row, 1), (0, *rest)  # the machine checks the row, and counts from the end
        if type(row) is not slice or row.step is not None:
            return self.as_array(), index
        first = 0 if row.start is None else numeric.index(s, Op.CLAMP, row.start, self.length)
        stop = self.length if row.stop is None else numeric.index(s, Op.CLAMP, row.stop, self.length)
        count = s.force(numeric.calculate(s, max, numeric.calculate(s, operator.sub, stop, first), 0))
        return self._rows(first, count), (slice(None), *rest)

    def getitem(self, index: Value) -> Value:
        return arrays.getitem(self.s, *self._locate(index))

    def setitem(self, index: Value, value: Value) -> None:
        arrays.setitem(self.s, *self._locate(index), value)
