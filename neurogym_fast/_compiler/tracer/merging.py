"""Makes one state of the two that the arms of a merged branch have left."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurogym_fast._compiler.frontend.instructions import EMPTY
from neurogym_fast._compiler.tracer import mixed
from neurogym_fast._compiler.tracer.graph import CONSTANT, JOIN, PART, Merge, Node, Region, Unplannable
from neurogym_fast._compiler.tracer.journal import Items, Journal, contents_of, put_back
from neurogym_fast._compiler.tracer.layouts import root_of
from neurogym_fast._compiler.tracer.symbols import SMALL_TABLE, laid_out_as
from neurogym_fast._compiler.tracer.values import (
    ATOMS,
    UNREAD,
    Lazy,
    Mixed,
    Reg,
    Value,
    concrete,
    identity,
    is_inert,
    possible,
    signature,
)
from neurogym_fast._compiler.tracer.windows import Window

if TYPE_CHECKING:
    from neurogym_fast._compiler.frontend.interpreter import Frame
    from neurogym_fast._compiler.tracer.trace import Trace
    from neurogym_fast._template.template import Path


class Arm(NamedTuple):
    """How an arm has ended. Its journal has been undone."""

    region: Region
    journal: Journal
    variables: list[Value]
    stack: list[Value]
    written: dict[Path, Value]


class Unlike(Unplannable):
    """Two values have no common form."""


class Merger:
    """`taken` is the number of the traced trial's arm."""

    def __init__(self, t: Trace, merge: Merge, arms: tuple[Arm, Arm], taken: int) -> None:
        self.t, self.merge, self.arms, self.taken = t, merge, arms, taken

    def finish(self, frame: Frame) -> None:
        t, (first, second) = self.t, self.arms
        variables = [*map(self._variable, first.variables, second.variables)]
        stack = [self.value(*pair) for pair in zip(first.stack, second.stack, strict=True)]
        written = {}
        for path in first.written | second.written:
            pair = [arm.written[path] if path in arm.written else t.heap.read_at(path) for arm in self.arms]
            written[path] = self.value(*pair)
        changed = [held for held, _ in (first.journal.before | second.journal.before).values()]
        for held, contents in [(held, self._contents(held, held)) for held in changed]:
            if t.heap.journal:
                t.heap.journal.note(held)
            put_back(t, held, contents)
        frame.variables[:], frame.stack[:], t.heap.written = variables, stack, written

    def _in_arms(self, function: Callable[..., Value], a: Value, b: Value) -> list[Value]:
        """Return `function` of each value, with the nodes that it makes in that value's arm."""
        graph, results = self.t.graph, []
        around = graph.region
        for arm, value in zip(self.arms, (a, b), strict=True):
            graph.region, arm.region.is_closed = arm.region, False
            try:
                results.append(function(value))
            finally:
                graph.region, arm.region.is_closed = around, True
        return results

    def _at_ends(self, function: Callable[..., Value], a: Value, b: Value) -> list[Value]:
        """Likewise, and with all objects as that arm has left them."""
        journals = iter([arm.journal for arm in self.arms])

        def at_end(value: Value) -> Value:
            (journal := next(journals)).swap()
            try:
                return function(value)
            finally:
                journal.swap()

        return self._in_arms(at_end, a, b)

    def _variable(self, a: Value, b: Value) -> Value:
        """Most variables that cannot be merged are never read again."""
        if a is b or a is EMPTY or b is EMPTY:
            return a if a is b else EMPTY
        try:
            return self.value(a, b)
        except Unlike:
            return EMPTY

    def value(self, a: Value, b: Value) -> Value:
        """Return what the task holds, where it has held `a` after the first arm and `b` after the other."""
        t = self.t
        if a is b or (type(a) in ATOMS and identity(a) == identity(b)):
            return a
        if isinstance(a, Lazy) or isinstance(b, Lazy):
            a, b = self._at_ends(lambda each: each.as_array() if isinstance(each, Lazy) else each, a, b)
        a, b = t.settled(a), t.settled(b)
        if mixed.is_number(a) and mixed.is_number(b):
            own = (a, b)[self.taken]
            kind = self._one_of_few(mixed.kind_of(t, a), mixed.kind_of(t, b))
            node = self._either(*self._in_arms(lambda each: mixed.node_of(t, each), a, b))
            return mixed.number(t, own.value if type(own) is Mixed else concrete(own), node, kind)
        if all(is_inert(entry) for each in (a, b) for entry in possible(each)):
            return self._one_of_few(a, b)
        if type(a) is not type(b) or id(a) in t.heap.deques or id(b) in t.heap.deques:
            raise Unlike
        if type(a) is np.ndarray:
            if signature(a) != signature(b):
                raise Unlike
            merged = t.wrap(laid_out_as(self._array(*self._at_ends(self._snapshot, a, b)), a))
            t.heap.may_alias(merged, root_of(a), root_of(b))
            return merged
        if type(a) is tuple and len(a) == len(b):
            return tuple(map(self.value, a, b))
        if type(a) not in (list, dict) or not (t.heap.is_new(a) and t.heap.is_new(b)):
            raise Unlike
        merged = t.heap.born(type(a)())
        put_back(t, merged, self._contents(a, b))
        t.heap.may_alias(merged, a, b)
        return merged

    def _snapshot(self, array: np.ndarray) -> Value:
        return array.copy() if (lifted := self.t.lift(array)) is array else lifted

    def _contents(self, *held: Value) -> Value:
        """Return the snapshot for two objects, or for one, as the two arms have left them."""
        a, b = (
            arm.journal.before[id(each)][1] if id(each) in arm.journal.before else contents_of(self.t, each)
            for arm, each in zip(self.arms, held, strict=True)
        )
        if type(held[0]) is np.ndarray:
            return self._array(a, b)
        if type(a) is Items:
            if len(a.items) == len(b.items) and not (a.window or b.window):
                return Items([*map(self.value, a.items, b.items)], None)
            if id(held[0]) in self.t.heap.deques:
                raise Unlike
            return self._window(*self._in_arms(lambda own: own.window or own.items, a, b))
        if list(a) != list(b):
            raise Unlike
        return a if type(a) is set else {key: self.value(a[key], b[key]) for key in a}

    def _either(self, a: Node, b: Node) -> Node:
        return self.t.graph.either(self.merge, a, b)

    def _one_of_few(self, a: Value, b: Value) -> Value:
        """Return a table for two tables or constants."""
        t, entries = self.t, mixed.distinct(a, b)
        if len(entries) == 1:
            return entries[0]
        if len(entries) > SMALL_TABLE:
            raise Unlike
        positions = [mixed.position_in(t, entries, each) for each in (a, b)]
        return t.table(
            self._either(*self._in_arms(t.node, *positions)), concrete(positions[self.taken]), entries
        )

    def _array(self, a: Value, b: Value) -> Value:
        """Return a lifted array for two. Only the parts in which they differ are chosen by the arms."""
        t, graph = self.t, self.t.graph
        if not (t.lowerable(a) and t.lowerable(b)):
            raise Unlike
        whole, other = self._in_arms(t.node, a, b)
        merged = whole
        for start, stop in _differences(whole, other):
            first, second = self._in_arms(lambda node: graph.part(node, start, stop - start), whole, other)  # noqa: B023
            if not _are_same(first, second):
                merged = graph.replaced(merged, start, self._either(first, second))
        return Reg(concrete((a, b)[self.taken]), merged)

    def _window(self, a: Window | list[Value], b: Window | list[Value]) -> Items:
        """Return the contents of a list of numbers whose length differs between the arms."""
        t = self.t
        windows = self._in_arms(lambda own: own if isinstance(own, Window) else Window.of(t, own), a, b)
        if None in windows or len(kinds := {kind for each in windows for kind in each.types}) != 1:
            raise Unlike
        capacity = max(each.capacity for each in windows)
        values = self._array(*self._in_arms(lambda each: each.padded(capacity), *windows))
        length = self.value(*(each.length for each in windows))
        window = Window(t, None, length, values, np.zeros(capacity), tuple(kinds), always_fits=True)
        return Items([UNREAD] * concrete(length), window)


def _are_same(a: Node, b: Node) -> bool:
    """Each arm makes its own node for a part of an older one."""
    if a.op == b.op == PART:
        return (a.args, a.extra) == (b.args, b.extra)
    return a is b or (a.op == b.op == CONSTANT and a.operand == b.operand)


def _differences(a: Node, b: Node) -> list[tuple[int, int]]:
    """Return ranges outside which two nodes are the same, and within which each is one piece."""
    if a.op == b.op == CONSTANT:
        bits = [each.operand.values.view(np.int64) for each in (a, b)]  # type: ignore[union-attr]
        places = np.flatnonzero(bits[0] != bits[1]).tolist()
        return [(places[0], places[-1] + 1)] if places else []
    pieces = [
        {*zip(each.starts, each.args, strict=True)} if each.op == JOIN else {(0, each)} for each in (a, b)
    ]
    own = pieces[0] ^ pieces[1]
    edges = sorted({edge for start, piece in own for edge in (start, start + piece.n)})
    shared = {start for start, _ in pieces[0] & pieces[1]}
    return [(start, stop) for start, stop in zip(edges, edges[1:], strict=False) if start not in shared]
