"""The kept arrays and containers of `kept.py`, as a trace loads and stores them."""

from __future__ import annotations

from collections import Counter, deque
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._compiler import kept
from neurogym_fast._compiler.state import Slot, Tag, decode, object_tag
from neurogym_fast._compiler.tracer.graph import Node, Unplannable
from neurogym_fast._compiler.tracer.values import NUMBERS, Lazy, Mixed, Reg, Sym, Table, Value, concrete
from neurogym_fast._runtime.program import Op
from neurogym_fast._template.template import Path

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.symbols import Symbols


class _Loader(kept.Unpacker):
    def __init__(self, s: Symbols, numbers: np.ndarray, pool: list[Value], node: Node) -> None:
        super().__init__(numbers, pool)
        self._s, self._node = s, node

    def leaf(self, form: kept.Form, first: int, numbers: np.ndarray) -> Value:
        node = self._s.graph.part(self._node, first, len(numbers))
        if form[0] == "choice":
            return self._s.table(node, numbers[0], self.pool)
        return self._s.wrap(Reg(super().leaf(form, first, numbers), node))

    def shared(self, value: Value) -> Value:
        return self._s.heap.freeze_shallow(value)

    def deque(self, items: list[Value], maxlen: int | None) -> Value:
        self._s.heap.deques[id(items)] = items, maxlen
        return items


def load(s: Symbols, slot: Slot, tag: Tag, numbers: np.ndarray) -> Value:
    """Return the value for the task to hold."""
    pool = [decode(each, 0, s.heap.plan.template) for each in tag[2]]
    node = s.graph.node(Op.LOAD, n=len(numbers), extra=slot.run_for(len(numbers)))
    return _Loader(s, numbers.copy(), pool, node).value(tag[1])


class _Storer(kept.Packer):
    def __init__(self, s: Symbols, slot: Slot, shared: set[int]) -> None:
        heap = s.heap
        super().__init__(slot.pool, shared, partial(object_tag, heap.state, heap.paths))
        self._s = s

    def form(self, value: Value, depth: int) -> kept.Form:
        s = self._s
        value = s.settled(s.typed(value) if type(value) is Mixed else value)
        if isinstance(value, Lazy):
            value = s.settled(value.as_array())
        if type(value) is Table and not (
            len({*map(type, value.entries)}) == 1 and type(value.value) in NUMBERS
        ):
            positions = [None if type(each) is np.ndarray else self.position(each) for each in value.entries]
            if None in positions:
                return self.form(s.force(value), depth)
            self.numbers.append(Table(value.keys, positions))
            return ("choice",)
        if isinstance(value, Sym) and s.lowerable(value):
            self.numbers.append(value)
            return "number", type(value.value)
        return super().form(value, depth)

    def is_shared(self, value: Value) -> bool:
        return type(value) is not tuple and (super().is_shared(value) or not self._s.heap.is_writable(value))

    def array(self, value: np.ndarray) -> kept.Form:
        form = super().array(value)
        self.numbers[-1] = lifted = self._s.lift(value)
        if not self._s.lowerable(lifted) or concrete(lifted).dtype != value.dtype:
            raise Unplannable("an array of large integers")
        return form

    def container(self, value: Value, kind: type, depth: int, maxlen: int | None = None) -> kept.Form:
        heap = self._s.heap
        if kind in (list, dict) and id(value) in heap.cache.external:
            raise Unplannable(f"a {kind.__name__} that is a global or a class attribute")
        if id(value) in heap.deques:
            kind, maxlen = deque, heap.deques[id(value)][1]
        return super().container(heap.whole(value) if kind in kept.CONTAINERS else value, kind, depth, maxlen)


def store(s: Symbols, path: Path, value: Value) -> tuple[Tag, list[Node]] | None:
    """Return the tag and the numbers for what a trial leaves in a slot. None if it cannot be kept."""
    heap = s.heap
    others = [each for at, each in heap.written.items() if at == path or not heap.is_output(at)]
    counts = Counter(part for each in others for part in kept.changeable_parts(each))
    storer = _Storer(s, heap.state.slots[path], {part for part, count in counts.items() if count > 1})
    try:
        return storer.tag(value), [s.node(each) for each in storer.numbers]
    except Unplannable:
        return None
