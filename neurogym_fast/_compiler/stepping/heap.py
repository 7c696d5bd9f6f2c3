"""What a trace of a whole env reads from and writes to its state.

An array or a container in the state comes to the task as a new one, which it may change. A dict, and a list
whose length varies, is first only a placeholder, so that a path depends on no more of it than it reads.
"""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurogym_fast._compiler.stepping.decoding import new_mapping, new_sequence, read_buffer, read_run
from neurogym_fast._compiler.stepping.state import (
    ARRAYS,
    EnvState,
    Marker,
    Slot,
    Tag,
    inside,
    root_path,
)
from neurogym_fast._compiler.stepping.stored_arrays import StoredArray
from neurogym_fast._compiler.tracer.graph import Graph, Node, Unplannable
from neurogym_fast._compiler.tracer.heap import Heap, is_among
from neurogym_fast._compiler.tracer.layouts import root_of
from neurogym_fast._compiler.tracer.values import ATOMS, UNREAD, Reg, Value, check_container
from neurogym_fast._compiler.tracer.windows import Window
from neurogym_fast._runtime.program import Op
from neurogym_fast._template.template import MISSING, Path, get_from

if TYPE_CHECKING:
    from neurogym_fast._compiler.stepping.plan import EnvPlan

_PLAIN = (list, deque, dict, np.ndarray)


class Loaded(NamedTuple):
    """An array or a container from the state.

    Attributes:
        sharing: Its slot's value, which is not 0 if other slots hold it too.
        before: An array's contents, or a container's items, when it was loaded.
    """

    value: Value
    path: Path
    sharing: Reg
    before: Value = None


class EnvHeap(Heap):
    """Attributes:
    values: What each slot that has been read holds.
    known: What the state is known to hold, so that it need not be stored again: a node for each place,
        and the number of a tag.
    objects: By id, the arrays and containers that have been loaded.
    unopened: By id, the keys of each placeholder for a dict.
    stale: By id, placeholders from before a trial began.
    """

    plan: EnvPlan  # type: ignore[assignment]
    state: EnvState  # type: ignore[assignment]

    def __init__(self, plan: Value, graph: Graph, row: int) -> None:
        super().__init__(plan, graph, row)
        self.assumed = plan.assumed
        self.values: dict[Path, Value] = {}
        self.read_roots: set[Path] = set()
        self.touched: set[Path] = set()  # the roots that have been assigned to or changed
        self.known: dict[int, Node | int] = {}
        self.objects: dict[int, Loaded] = {}
        self.unopened: dict[int, tuple[Value, ...]] = {}
        self.passing: dict[
            tuple[int, str], Value
        ] = {}  # attributes that last for one call, by their owner's id
        self.stale: dict[int, Value] = {}
        self.dropped: list[Value] = []  # kept alive, so that no id comes again
        self.stored_arrays: list[StoredArray] = []
        self.places: dict[Path, Value] = {}  # the line of the last write to each path
        self.tags: dict[Path, int] = {}  # the number of the tag that each slot had when it was read

    # The template's own attributes and items

    def _root(self, owner: Path, key: Value) -> Path:
        """Return the path for a key of one of the template's objects. Tasks that take turns share arrays."""
        if len(owner) == 1 and key in ARRAYS and owner[0] in self.state.schedules:
            return self.state.schedules[owner[0]], Marker.CURRENT, key
        return (*owner, key)

    def read(self, container: Value, key: Value) -> Value:
        if id(container) in self.unopened:
            path = self.objects[id(container)].path
            return self.load(inside(path, key)) if key in self.unopened[id(container)] else MISSING
        owner = self.paths.get(id(container))
        if owner is None:
            self.open(container)
            return super().read(container, key)
        if self.passing and (id(container), key) in self.passing:
            return self.passing[id(container), key]
        path = self._root(owner, key)
        if path[1] is Marker.CURRENT:
            if (*owner, key) not in self.state.builders:
                self.assumed.add((*owner, key))
                return MISSING
            if self.read_root((path[0], Marker.BUILDER, key)) is not container:
                raise Unplannable(f"it reads self.{key} as an earlier trial left it, before another task's")
        if path in self.written or path in self.state.slots or path[1] is Marker.CURRENT:
            return self.read_root(path)
        value = get_from(container, key)
        if type(value) is deque:
            self.plan.promote(value)
        is_assigned = key in self.plan.stored_names and type(value) in ATOMS
        if is_assigned and not isinstance(container, list) and not is_among(path, self.assumed):
            return self.read_root(path)  # saves tracing again when the write comes
        self.assumed.add(path)
        return self._constant(value)

    def read_root(self, path: Path) -> Value:
        if path in self.written:
            return self.written[path]
        self.plan.add_root(path)
        return self.load(path)

    def _constant(self, value: Value) -> Value:
        if type(value) is np.ndarray:
            self._mark_external(value)
        return value if type(value) in ATOMS else self.adopt(value)

    def write(self, container: Value, key: Value, value: Value) -> None:
        self.before_change(container, resizes=isinstance(container, list))
        owner = self.paths.get(id(container))
        if owner is None:
            return super().write(container, key, value)
        path = self._root(owner, key)
        if path[1] is Marker.CURRENT:
            self.plan.add_builder((*owner, key))
            self._write_root((path[0], Marker.BUILDER, key), container)
        return self._write_root(path, value)

    def _write_root(self, path: Path, value: Value) -> None:
        self.plan.add_root(path)
        self.written[path] = value
        self.touched.add(path)
        self.places[path] = self.t.source()

    def whole(self, container: Value) -> Value:
        check_container(type(container))  # type: ignore[arg-type]
        owner = self.paths.get(id(container))
        if owner is None or not isinstance(container, (list, dict)):
            self.open(container)
            return container
        self.assumed.add((*owner, ...))
        if owner not in self.state.roots:
            return container
        items = {key: self.read(container, key) for key in (*container, *self.state.roots[owner])}
        items = {key: item for key, item in items.items() if item is not MISSING}
        if len(items.keys() - container.keys()) > 1:  # type: ignore[union-attr]
            raise Unplannable(
                "it goes through a dict whose keys come from steps or trials. Add them in __init__"
            )
        return self.freeze_shallow(items)

    # Changes in place

    def before_change(self, value: Value, resizes: bool = True) -> None:
        value = root_of(value) if type(value) is np.ndarray else value
        if resizes and id(value) in self.paths and type(value) in _PLAIN:
            self.plan.promote(value)
        self.open(value)

    def keep(self, value: Value) -> None:
        """`before_change` has seen to that."""

    def after_change(self, root: np.ndarray) -> None:
        for array in self.stored_arrays:
            if id(root) in array.parts:
                array.write_back(root)

    # Loading

    def _node(self, slot: Slot, place: int, size: int) -> Node:
        node = self.known[place] = self.graph.effect(Op.LOAD, n=size, extra=place)
        node.continuous = slot.continuous
        return node

    def load(self, path: Path) -> Value:
        if path not in self.values:
            self.read_roots.add(root_path(path))
            slot = self.state.slots[path]
            tag, number = self.state.read(slot, self.row)
            node = self._node(slot, slot.place, 1)
            node.continuous &= tag[0] == "number"
            self.known[slot.place + 1] = self.tags[path] = self.state.number_of(tag)
            self.graph.branch_on_tag(node, self.state.number_of(tag))
            self.values[path] = self._value(
                path, slot, tag, Reg(int(number) if tag[0] != "number" else tag[1](number), node)
            )
        return self.values[path]

    def _value(self, path: Path, slot: Slot, tag: Tag, number: Reg) -> Value:
        match tag[0]:
            case "number":
                return number
            case "constant":
                return tag[2]
            case "missing":
                return MISSING
            case "object":
                return self._constant(self.plan.template.get(tag[1]))
            case "external":
                return self.adopt(self.state.externals[tag[1]])
            case "buffer":
                array = read_buffer(self.state, slot, self.row)
                self.stored_arrays.append(
                    StoredArray(self.t, path, self.state.buffer(slot), number, array, tag[3])
                )
                return self.stored_arrays[-1]
        value, before = self._container(path, slot, tag)
        if not isinstance(value, tuple):
            self.objects[id(value)] = Loaded(value, path, number, before)
        if tag[1] is deque:
            self.deques[id(value)] = value, tag[2]
        return value

    def load_run(self, slot: Slot, tag: Tag) -> Reg:
        run = read_run(self.state, slot, tag, self.row)
        return Reg(run, self._node(slot, self.state.run(slot, run.size), run.size))

    def _container(self, path: Path, slot: Slot, tag: Tag) -> tuple[Value, Value]:
        t, kind = self.t, tag[1]
        if tag[0] == "mapping" and kind is dict:
            placeholder = dict.fromkeys(tag[3], UNREAD)
            self.unopened[id(placeholder)] = tag[3]
            return placeholder, None
        if tag[0] == "mapping":
            self.guard_protocols(kind)
            items = {key: self.load(inside(path, key)) for key in tag[3]}
            return self.new(new_mapping(kind, items)), items
        if tag[0] == "sequence" and tag[4] is None:
            listed = [self.load(inside(path, i)) for i in range(tag[3])]
        else:
            run = self.load_run(slot, tag)
            node = t.node(run)
            if tag[0] == "array":
                content = Reg(run.value.reshape(tag[2]).astype(kind), node)
                array = t.wrap(content)
                array.flags.writeable = tag[3]
                return array, content
            if tag[0] == "window":
                return self._window(tag, run), None
            listed = [Reg(tag[4](each), self.graph.part(node, i, 1)) for i, each in enumerate(run.value)]
        return new_sequence(list if kind is deque else kind, None, listed), listed

    def _window(self, tag: Tag, run: Reg) -> list[Value]:
        _, _, maxlen, capacity, types = tag
        length = Reg(int(run.value[0]), self.graph.part(self.t.node(run), 0, 1))
        self.t.node(length).continuous = False
        values, codes = self.t.take(run, 1 + np.arange(capacity)), np.zeros(capacity)
        if len(types) > 1:
            codes = self.t.take(run, 1 + capacity + np.arange(capacity))
            self.t.node(codes).continuous = False
        return self.placeholder_for(Window(self.t, maxlen, length, values, codes, types))

    def window(self, value: Value) -> Window | None:
        self._check_fresh(value)
        return super().window(value)

    def _check_fresh(self, value: Value) -> None:
        if id(value) in self.stale:
            raise Unplannable("it goes on through a list or a dict of its own after a trial has begun")

    def open(self, value: Value) -> None:
        """Give a placeholder its items. It is an ordinary dict or list from then on."""
        self._check_fresh(value)
        loaded = self.objects.get(id(value))
        if loaded and id(value) in self.unopened:
            value.update({key: self.load(inside(loaded.path, key)) for key in self.unopened.pop(id(value))})
            self.objects[id(value)] = loaded._replace(before=dict(value))
        elif id(value) in self.windows:
            _, window = self.windows.pop(id(value))
            value[:] = window.items()
            if loaded:
                self.objects[id(value)] = loaded._replace(
                    before=[UNREAD] if window.is_changed else list(value)
                )

    def is_changed(self, loaded: Loaded) -> bool:
        """Whether the trace has changed an array or a container in place."""
        value, before = loaded.value, loaded.before
        if id(value) in self.unopened:
            return False
        if id(value) in self.windows:
            return self.windows[id(value)][1].is_changed
        if type(value) is np.ndarray:
            return self.t.noted_content(value) is not before
        if type(value) is not list:
            items = value if type(value) is dict else vars(value)
            value, before = [*items, *items.values()], [*before, *before.values()]
        return len(value) != len(before) or any(a is not b for a, b in zip(value, before, strict=True))

    def may_be_same(self, a: Value, b: Value) -> bool:
        return id(a) in self.objects and id(b) in self.objects
