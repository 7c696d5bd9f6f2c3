"""Arrays that are described by the writes made to them, as `ob` and `gt` are.

A canvas has a length that may differ between trials, and a list of strokes for the renderer. When the
task uses one in a way that strokes cannot express, the path branches on its length and it becomes an
ordinary array.
"""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._compiler.tracer import arrays, numeric
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.numeric import calculate
from neurogym_fast._compiler.tracer.symbols import Symbols, laid_out_as
from neurogym_fast._compiler.tracer.values import NUMBERS, Lazy, Reg, Sym, Table, find, shape_of, witness
from neurogym_fast._runtime.program import Op, WriteKind


class Stroke(NamedTuple):
    """A write to rows [start, stop). All fields but `brush` are gathered values."""

    brush: int
    start: Any
    stop: Any
    channels: Any  # flat positions in a row
    value: Any  # of shape (1 or rows, channels), or a Noise


class Noise(Lazy):
    """`mean + scale * normals`, not yet drawn: the renderer makes it where it is needed."""

    def __init__(self, s: Symbols, like: "View", place: Any, mean: Any, scale: Any, value: Any) -> None:
        self.s, self.like, self.place, self.mean, self.scale, self.value = s, like, place, mean, scale, value

    def read(self) -> Any:
        s, dtype = self.s, self.value.dtype
        s.force(self.like.rows)
        node = s.graph.node(Op.NORMALS, self.place, n=self.value.size)
        node.continuous = True
        scaled = calculate(
            s, operator.mul, Reg(np.zeros_like(self.value), node), numeric.cast(s, self.scale, dtype)
        )
        return Reg(self.value, s.node(calculate(s, operator.add, numeric.cast(s, self.mean, dtype), scaled)))

    def as_array(self) -> Any:
        return self.s.wrap(self.read())


class Canvas:
    def __init__(self, s: Symbols, length: Any, value: np.ndarray) -> None:
        self.s, self.length, self.value = s, length, value
        self.strokes: list[Stroke] = []
        self.is_array = False
        self._latest: tuple[int, Any] = 0, None  # loops read what they have just written

    def contents(self, version: int) -> Any:
        """Return the gathered array that the first `version` strokes make."""
        s, dtype = self.s, self.value.dtype
        s.force(self.length)
        width = math.prod(self.value.shape[1:])
        done, content = self._latest
        if not 0 < done <= version:
            done, content = 0, np.zeros_like(self.value)
        for brush, start, stop, channels, value in self.strokes[done:version]:
            count = 1 if _is_next(s, start, stop) else s.force(calculate(s, operator.sub, stop, start))
            rows = calculate(s, operator.add, s.settled(start), np.arange(count)[:, None])
            places = calculate(s, operator.add, calculate(s, operator.mul, rows, width), channels)
            if isinstance(value, Noise):
                value = s.take(value.read(), np.arange(value.value.size).reshape(witness(places).shape))
            if brush != WriteKind.SET:
                value = calculate(s, _operator_of(brush), s.take(content, places), value)
            content = arrays.changed(s, content, places, numeric.cast(s, value, dtype))
        if version >= self._latest[0]:
            self._latest = version, content
        return content

    def become_array(self) -> None:
        if not self.is_array:
            self.s.store(self.value, self.contents(len(self.strokes)))
            self.is_array = True

    def _merged_strokes(self) -> list[Stroke]:
        """`set_ob` clears and then adds. With a constant, that can be one stroke."""
        strokes: list[Stroke] = []
        for stroke in self.strokes:
            adds_constant = stroke.brush == WriteKind.INCREASE and type(stroke.value) is np.ndarray
            if adds_constant and strokes and _clears(self.s, strokes[-1], stroke):
                strokes[-1] = stroke._replace(
                    brush=WriteKind.SET, value=0.0 + stroke.value
                )  # -0.0 becomes 0.0
            else:
                strokes.append(stroke)
        return strokes

    def lay_out(self) -> list[tuple[int, ...]]:
        """Return the strokes as the machine takes them."""
        s, laid_out = self.s, []
        for brush, start, stop, channels, value in self._merged_strokes():
            width = np.size(witness(channels))
            is_run = width == 1 or (type(channels) is not Reg and all(map(_is_run, _possible(channels))))
            where = s.take(channels, 0) if is_run else channels
            if isinstance(value, Noise):
                dtype = self.value.dtype
                noise = [
                    s.graph.address(s.node(numeric.cast(s, v, dtype))) for v in (value.mean, value.scale)
                ]
                node, rows = value.place, 1
            else:
                node, rows, noise = s.node(value), len(witness(value)), [0, 0]
            operands = [s.graph.address(s.node(s.settled(item))) for item in (start, stop, where)]
            laid_out.append((brush, not is_run, *operands, width, s.graph.address(node), rows, *noise))
        return laid_out


def _operator_of(brush: int) -> Any:
    return operator.mul if brush == WriteKind.SCALE else operator.add


def _possible(value: Any) -> list[Any]:
    return value.entries if type(value) is Table else [value]


def _is_run(channels: np.ndarray) -> bool:
    flat = channels.tolist()
    return flat == list(range(flat[0], flat[0] + len(flat)))


def _is_next(s: Symbols, start: Any, stop: Any) -> bool:
    return type(start) is Reg and _same(s, calculate(s, operator.add, start, 1), stop)


def _same(s: Symbols, a: Any, b: Any) -> bool:
    return a is b or s.node(a) is s.node(b)


def _clears(s: Symbols, stroke: Stroke, other: Stroke) -> bool:
    """Whether a stroke sets just the cells of another to zero."""
    if stroke.brush != WriteKind.SET or type(stroke.value) is not np.ndarray or any(stroke.value.tobytes()):
        return False
    return all(_same(s, a, b) for a, b in zip(stroke[1:4], other[1:4], strict=True))


def _plus(s: Symbols, a: Any, b: Any) -> Any:
    return b if type(a) is int and a == 0 else calculate(s, operator.add, a, b)


def zeros(s: Symbols, length: Any, trailing: tuple[int, ...], dtype: Any, like: Any = None) -> "View":
    """Return a new canvas, for a gathered length. Its axes lie in memory as those of the array `like` do."""
    value = np.zeros((witness(length), *trailing), dtype) if like is None else np.zeros_like(like, dtype)
    s.require(calculate(s, operator.ge, length, 0))
    length = s.apply(int, length, lower=lambda result, length: Reg(result, s.node(length)))
    view = View(Canvas(s, length, value), 0, length, np.arange(math.prod(trailing)).reshape(trailing), value)
    view.is_whole = True
    return view


class View(Lazy):
    """Rows [start, stop) of a canvas, and the flat positions `channels` in each.

    Attributes:
        one_row: Whether an integer chose the row, so that the view has no axis for it.
        version: Where NumPy makes a copy in place of a view, the number of strokes at that time.
        added: What `+=` has added to such a copy, or with `brush` SCALE the factor of `*=`.
    """

    def __init__(self, canvas: Canvas, start: Any, stop: Any, channels: Any, value: Any) -> None:
        self.canvas, self.start, self.stop, self.channels, self.value = canvas, start, stop, channels, value
        self.s = canvas.s
        self.is_whole = self.one_row = False
        self.version: int | None = None
        self.added: Any = None
        self.brush: int = WriteKind.INCREASE
        self._array: Any = None

    @property
    def rows(self) -> Any:
        if type(self.start) is int and self.start == 0:
            return self.s.settled(self.stop)
        return 1 if self.one_row else calculate(self.s, operator.sub, self.stop, self.start)

    @property
    def shape(self) -> tuple[Any, ...]:
        return np.shape(self.value) if self.one_row else (self.rows, *self.value.shape[1:])

    @property
    def is_live(self) -> bool:
        """Whether writes to this view can still be strokes."""
        return self.version is None and not self.canvas.is_array

    def read(self) -> Any:
        s = self.s
        if self._array is not None or (self.version is None and self.canvas.is_array):
            return s.gather(self.as_array())
        count = s.force(self.rows)
        content = self.canvas.contents(len(self.canvas.strokes) if self.version is None else self.version)
        rows = self.start
        if not self.one_row:
            rows = calculate(
                s, operator.add, rows, np.arange(count).reshape(-1, *[1] * (self.value.ndim - 1))
            )
        offsets = calculate(s, operator.mul, rows, math.prod(self.canvas.value.shape[1:]))
        value = s.take(content, calculate(s, operator.add, offsets, self.channels))
        if self.added is not None:
            added = self.added.read() if isinstance(self.added, Noise) else self.added
            value = calculate(s, _operator_of(self.brush), value, added)
            value = numeric.cast(s, value, self.value.dtype) if np.ndim(self.value) else value
        return laid_out_as(value, self.value) if type(self.value) is np.ndarray else value

    def as_array(self) -> Any:
        if self._array is None:
            if self.version is not None:
                self._array = self.s.wrap(self.read())
                self.value = witness(self._array)
            else:
                self.canvas.become_array()
                self.s.force((self.start, self.stop, self.channels))
                self._array = self.value
        return self._array

    def getitem(self, index: Any) -> Any:
        view = self._select(self.s.gather(index)) if self.is_live else None
        return arrays.getitem(self.s, self.as_array(), index) if view is None else view

    def _select(self, index: Any) -> "View | None":
        s, index = self.s, self.s.typed_index(index)
        items = list(index) if type(index) is tuple else [index]
        if any(item is None for item in items) or not items:
            return None
        value = self.value[witness(index)]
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
            elif isinstance(own := witness(s.typed(row)), (int, np.integer)) and type(own) is not bool:
                start = _plus(s, start, numeric.index(s, Op.WRAP, row, self.rows))
                stop, one_row = calculate(s, operator.add, start, 1), True
            else:
                return None
        channels = self.channels
        if chosen := [item for item in items if item is not ...]:
            has_list = any(type(item) is not slice and np.ndim(witness(item)) for item in chosen)
            if has_list and (len(chosen) > 1 or self.value.ndim > 2):  # NumPy may move its axis to the front
                return None
            channels = s.typed(
                arrays.select(s, channels, chosen[0] if np.ndim(witness(channels)) == 1 else tuple(items))
            )
        view = View(self.canvas, start, stop, channels, value)
        view.one_row = one_row
        view.is_whole = (
            self.is_whole and channels is self.channels and start is self.start and stop is self.stop
        )
        if type(value) is not np.ndarray or value.base is not self.canvas.value:
            view.version = len(self.canvas.strokes)
        return view

    def update(self, function: Any, amount: Any) -> Any:
        """Carry out `+=`, `-=` or `*=`, and return the result. NotImplemented if it cannot be a stroke."""
        s, dtype = self.s, self.value.dtype
        brush = WriteKind.SCALE if function is operator.mul and dtype.kind == "f" else WriteKind.INCREASE
        if function not in (operator.sub, _operator_of(brush)):
            return NotImplemented
        if self.canvas.is_array or self._array is not None or self.added is not None:
            return NotImplemented
        if dtype not in (np.float32, np.float64, np.int64) or not self._has_distinct_channels():
            return NotImplemented
        if not (function is operator.add and isinstance(amount, Noise) and self._is_at(amount.like)):
            amount = numeric.operand(s, s.gather(amount))
            if not s.lowerable(amount):
                return NotImplemented
            if function is operator.sub:
                if numeric.dtype_of(amount) not in (np.float32, np.float64, np.int64):
                    return NotImplemented
                amount = calculate(s, operator.neg, amount)
            amount = amount.copy() if type(amount) is np.ndarray else amount
        view = self
        if type(self.value) is not np.ndarray:  # a scalar, which += replaces
            if np.result_type(self.value, witness(amount)).kind != dtype.kind or np.ndim(witness(amount)):
                return NotImplemented
            view = View(self.canvas, self.start, self.stop, self.channels, self.value)
            view.one_row, view.version = True, self.version
        view.value = (operator.imul if brush == WriteKind.SCALE else operator.iadd)(
            view.value, witness(amount)
        )
        if view.version is None:
            view._add_stroke(brush, amount)
        else:
            view.brush, view.added = brush, amount
        return view

    def take_back(self, index: Any, part: "View") -> bool:
        """Finish `self[index] += ...`, where `part` has just come from that index, if that can be done."""
        if not self.is_live or part._array is not None or part.canvas is not self.canvas:
            return False
        if part.added is not None:
            self.value[witness(index)] = part.value
            part._add_stroke(part.brush, part.added)
        return True

    def _add_stroke(self, brush: int, amount: Any) -> None:
        if isinstance(amount, Noise):
            self._stroke(WriteKind.NOISE, amount)
        else:
            # A Python number takes the array's precision first.
            dtype = self.canvas.value.dtype
            weak = type(witness(amount)) in (bool, int, float)
            self._stroke(brush, numeric.cast(self.s, amount, dtype) if weak else amount)

    def _has_distinct_channels(self) -> bool:
        if np.size(witness(self.channels)) <= 1:
            return True
        possible = _possible(self.channels)
        return type(self.channels) is not Reg and all(len(set(c.flat)) == c.size for c in possible)

    def _is_at(self, other: "View") -> bool:
        pairs = [(self.start, other.start), (self.stop, other.stop), (self.channels, other.channels)]
        return self.canvas is other.canvas and all(_same(self.s, a, b) for a, b in pairs)

    def _stroke(self, brush: int, value: Any) -> None:
        s, shape = self.s, shape_of(self.channels)
        width = math.prod(shape)
        if not isinstance(value, Noise):
            own = witness(value).shape if isinstance(witness(value), np.ndarray) else ()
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
            channels = (
                self.channels if len(shape) == 1 else s.take(self.channels, np.arange(math.prod(shape)))
            )
            self.canvas.strokes.append(Stroke(brush, self.start, self.stop, channels, value))

    def setitem(self, index: Any, value: Any) -> None:
        s = self.s
        index = s.gather(index)
        target = self._select(index) if self.is_live else None
        if target is not None and isinstance(value, View) and value._array is None:
            if target._is_at(value) and value.version in (None, len(self.canvas.strokes)):
                self.value[witness(index)] = value.value
                if value.added is not None:
                    target._add_stroke(value.brush, value.added)
                return
            if target._copy_strokes(value):
                self.value[witness(index)] = value.value
                return
        gathered = s.gather(value)
        if target is not None and self.is_live:
            gathered = numeric.cast(s, gathered, self.value.dtype)
            if s.lowerable(gathered):
                self.value[witness(index)] = witness(gathered)
                target._stroke(WriteKind.SET, gathered)
                return
        arrays.setitem(s, self.as_array(), index, gathered)

    def _copy_strokes(self, source: "View") -> bool:
        """Assign a whole other canvas by repeating its strokes here, if that gives the same values."""
        s, dtype, strokes = self.s, self.canvas.value.dtype, source.canvas.strokes
        if not (source.is_whole and source.is_live) or source.canvas is self.canvas or self.one_row:
            return False
        if source.value.shape != self.value.shape or not self._has_distinct_channels():
            return False
        if source.value.dtype != dtype and any(stroke.brush != WriteKind.SET for stroke in strokes):
            return False
        if not _same(s, self.rows, source.rows):
            s.require(calculate(s, operator.eq, self.rows, source.rows))
        if self.canvas.strokes:
            self._stroke(WriteKind.SET, np.zeros((), dtype))
        for brush, start, stop, channels, value in strokes:
            value = value if source.value.dtype == dtype else numeric.cast(s, value, dtype)
            start, stop = _plus(s, self.start, start), _plus(s, self.start, stop)
            self.canvas.strokes.append(Stroke(brush, start, stop, s.take(self.channels, channels), value))
        return True


def is_paintable(dtype: Any) -> bool:
    return np.dtype(dtype).type in NUMBERS and np.dtype(dtype) != np.float16


def finished(s: Symbols, name: str, array: Any, shape: tuple[int, ...]) -> Canvas:
    """Return the canvas for the task's final `ob` or `gt`, whose rows must have this shape."""
    value = witness(array)
    if type(value) is not np.ndarray or not value.ndim or value.shape[1:] != shape:
        raise Unplannable(f"the rows of its {name} do not have the shape {shape} of its space")
    if isinstance(array, View) and array.is_whole and array.is_live:
        return array.canvas
    gathered = s.gather(array)
    if not is_paintable(value.dtype) or (not find(Sym, gathered) and not s.lowerable(gathered)):
        raise Unplannable(f"its {name} has the unusual dtype {value.dtype}")
    view = zeros(s, len(value), shape, value.dtype)
    view.setitem(..., gathered)
    return view.canvas
