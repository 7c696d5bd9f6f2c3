"""Lists and deques of numbers whose length varies, such as the outcomes of the last trials.

There is a run of `capacity` numbers, with the items at its end, so that appending is a shift. The
commonest uses need no path for each length. For any other, the trace branches on the length.
"""

import operator
from functools import partial

import numpy as np

from neurogym_fast._compiler.frontend import decoder
from neurogym_fast._compiler.kept import MAX_ITEMS
from neurogym_fast._compiler.tracer import numeric
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.symbols import Symbols
from neurogym_fast._compiler.tracer.values import NUMBERS, Lazy, Mixed, Reg, Value, concrete, possible

_EXACT_IN_DOUBLES = {bool, int, float, np.bool_, np.int64, np.float64}


def window_capacity(length: int, maxlen: int | None) -> int:
    return maxlen if maxlen is not None and maxlen <= MAX_ITEMS else 1 << max(length - 1, 7).bit_length()


def window_types(types: set[type]) -> tuple[type, ...]:
    return tuple(sorted(types, key=repr))


class Window:
    """Its values are lifted. A method returns NotImplemented for arguments that need an ordinary list.

    Attributes:
        values: An array of doubles. Those before the last `length` mean nothing.
        codes: Likewise, the position of each item's type in `types`.
        always_fits: Whether the capacity grows with each item, as it can for a list that lasts for one trial.
    """

    def __init__(
        self,
        s: Symbols,
        maxlen: int | None,
        length: Value,
        values: Value,
        codes: Value,
        types: tuple[type, ...],
        always_fits: bool = False,
    ) -> None:
        self.s, self.maxlen, self.length = s, maxlen, length
        self.values, self.codes, self.types = values, codes, types
        self.always_fits, self.is_changed = always_fits, False

    @classmethod
    def of(cls, s: Symbols, items: list[Value]) -> "Window | None":
        """Return the window for a list of numbers that have one type."""
        items = [
            s.lift(each) if isinstance(each, Lazy) and not np.ndim(each.value) else each for each in items
        ]
        kinds = {type(concrete(entry)) for each in items for entry in possible(each)}
        if len(kinds) > 1 or not kinds <= NUMBERS or not all(map(s.lowerable, items)):
            return None
        window = cls(s, None, len(items), np.zeros(0), np.zeros(len(items)), tuple(kinds), always_fits=True)
        window.values = window._joined(*items) if items else window.values
        return window

    def padded(self, capacity: int) -> Value:
        """Return the values for a larger capacity."""
        missing = capacity - self.capacity
        return self._joined(np.zeros(missing), *[self.values][: self.capacity]) if missing else self.values

    @property
    def capacity(self) -> int:
        return len(concrete(self.values))

    def _do(self, function: Value, *args: Value) -> Value:
        return numeric.calculate(self.s, function, *args)

    def _joined(self, *arrays: Value) -> Value:
        s = self.s
        return Reg(np.hstack(concrete(arrays), dtype=float), s.graph.join([s.node(each) for each in arrays]))

    def run(self) -> list[Value]:
        return [self.length, self.values, *[self.codes] * (len(self.types) > 1)]

    def _item(self, place: Value) -> Value:
        s, number = self.s, self.s.take(self.values, place)
        kind = self.types[int(s.force(s.take(self.codes, place))) if len(self.types) > 1 else 0]
        return Reg(kind(concrete(number)), s.node(number))

    def items(self) -> list[Value]:
        return [self._item(i) for i in range(self.capacity - self.s.force(self.length), self.capacity)]

    def getitem(self, index: Value) -> Value:
        """Return an item or, as a Window, the last few."""
        s, index = self.s, self.s.lift(index)
        if type(index) is slice:
            if not (type(index.start) is int and index.start < 0 and index.stop is index.step is None):
                return NotImplemented
            places = np.arange(self.capacity)[index]
            length = self._do(min, self.length, len(places))
            return Window(
                s, None, length, s.take(self.values, places), s.take(self.codes, places), self.types
            )
        if type(index) is not int:
            return NotImplemented
        if not s.truth(self._do(operator.gt, self.length, max(index, ~index))):
            raise IndexError("list index out of range")
        end = self.capacity + index
        return self._item(end if index < 0 else self._do(operator.sub, end, self.length))

    def append(self, item: Value) -> Value:
        s = self.s
        item = s.typed(s.lift(item)) if type(item) is Mixed or type(concrete(item)) in NUMBERS else None
        if item is None or not s.lowerable(item) or self.maxlen == 0:
            return NotImplemented
        if self.always_fits:
            if self.types != (type(concrete(item)),):
                return NotImplemented
            self.values, self.length = self._joined(self.values, item), self._do(operator.add, self.length, 1)
            self.codes = np.zeros(self.capacity)
            return None
        if self.maxlen != self.capacity and s.truth(self._do(operator.eq, self.length, self.capacity)):
            self._grow()
        types = window_types({*self.types, type(concrete(item))})
        if self.types and types != self.types:
            renumbered = np.array([types.index(kind) for kind in self.types], float)
            self.codes = s.take(renumbered, numeric.cast(s, self.codes, np.int64))
        later = np.arange(1, self.capacity)
        self.values = self._joined(s.take(self.values, later), item)
        if len(types) > 1:
            self.codes = self._joined(s.take(self.codes, later), types.index(type(concrete(item))))
        self.types, self.is_changed = types, True
        self.length = self._do(min, self._do(operator.add, self.length, 1), self.capacity)
        return None

    def _grow(self) -> None:
        if self.capacity >= MAX_ITEMS:
            raise Unplannable(
                f"a list that it keeps has grown past {MAX_ITEMS:,} items. Keep only the last ones, as "
                "deque(maxlen=...) does"
            )
        padding = np.zeros(window_capacity(self.capacity + 1, self.maxlen) - self.capacity)
        self.values, self.codes = self._joined(padding, self.values), self._joined(padding, self.codes)

    def pop(self, index: Value = -1) -> Value:
        if type(index) is not int or index != 0:
            return NotImplemented
        item = self.getitem(0)
        self.length, self.is_changed = self._do(operator.sub, self.length, 1), True
        return item

    def clear(self) -> None:
        self.length, self.is_changed = 0, True

    def _reduced(self, function: Value, ufunc: np.ufunc, array: Value) -> Value:
        return self.s.apply(function, array, lower=partial(numeric.lower_reduction, self.s, ufunc))

    def total(self, function: Value) -> Value:
        """Return what `sum`, `np.sum` or `np.mean` gives."""
        s = self.s
        if not _EXACT_IN_DOUBLES.issuperset(self.types) or not s.truth(self._do(operator.gt, self.length, 0)):
            return NotImplemented
        is_item = self._do(
            operator.ge, np.arange(self.capacity), self._do(operator.sub, self.capacity, self.length)
        )
        values = s.apply(np.where, is_item, self.values, 0.0, lower=partial(numeric.lower_where, s))
        present = [
            kind(1)
            for code, kind in enumerate(self.types if function is not np.mean else ())
            if len(self.types) == 1 or self._any(self._do(operator.and_, is_item, self._has_code(code)))
        ]
        has_floats = {float, np.float64} & set(self.types)
        if not (has_floats and self._any(self._do(operator.ne, self._do(np.floor, values), values))):
            total = self._reduced(np.sum, np.add, values)  # whole numbers add up alike in any order
        elif function is not sum:
            items = s.take(self.values, np.arange(self.capacity - s.force(self.length), self.capacity))
            total = self._reduced(np.sum, np.add, items)
        elif not decoder.SUM_COMPENSATES_FLOATS:
            total = s.take(
                s.apply(np.cumsum, values, lower=partial(numeric.lower_cumsum, s)), self.capacity - 1
            )
        else:
            return NotImplemented
        if function is np.mean:
            return self._do(operator.truediv, total, self.length)
        return Reg(type(function(present))(concrete(total)), s.node(total))

    def _has_code(self, code: int) -> Value:
        return self._do(operator.eq, self.codes, code)

    def _any(self, flags: Value) -> bool:
        return self.s.truth(numeric.any_of(self.s, flags))
