"""Stores what a trace has assigned and changed: at the end of an entry, and before each trial begins."""

import operator
from collections import deque
from typing import NamedTuple

import numpy as np

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.lowering.writes import write_nodes
from neurogym_fast._compiler.stepping.encoding import Encoder, cannot_keep
from neurogym_fast._compiler.stepping.heap import EnvHeap
from neurogym_fast._compiler.stepping.state import Slot, inside, is_trial_array, name_of, root_path
from neurogym_fast._compiler.stepping.stored_arrays import StoredArray
from neurogym_fast._compiler.tracer import numeric
from neurogym_fast._compiler.tracer.debug_info import place_of
from neurogym_fast._compiler.tracer.graph import Node, Unplannable
from neurogym_fast._compiler.tracer.layouts import root_of
from neurogym_fast._compiler.tracer.values import (
    NUMBERS,
    Hidden,
    Lazy,
    Reg,
    Sym,
    Table,
    Value,
    concrete,
    find,
)
from neurogym_fast._compiler.tracer.write_recorder import View, finished
from neurogym_fast._runtime.env_machine import Place
from neurogym_fast._runtime.program import Op
from neurogym_fast._template.template import Path

_LARGEST_RUN = 256  # a larger array that is made of writes goes to a buffer


class Store(NamedTuple):
    """`state[place:] = node`, and for a slot `state[place + 1] = tag`, unless that is -1."""

    place: int
    node: Node
    tag: int = -1


class Flush(Encoder):
    """Takes the values of a trace apart. It also stores them in the row that is being traced.

    Attributes:
        stores: What the program has to store.
        changed: The root paths of the arrays and containers that have changed in place.
    """

    def __init__(self, heap: EnvHeap) -> None:
        super().__init__(heap.state)
        self.heap, self.t = heap, heap.t
        self.stores: list[Store] = []
        self.changed: set[Path] = set()
        self._check_changes()
        loaded = {path: value for path, value in heap.values.items() if path == root_path(path)}
        for path, value in (loaded | heap.written).items():
            if path in heap.written or not isinstance(value, Sym):
                try:
                    self.add(path, value)
                except Unplannable:
                    if source := heap.places.get(path):
                        self.t.where = place_of(source)
                    raise
        self._number_objects()
        for buffer, array in self.buffers.items():
            self._render(buffer, array)
        for place, run in self.runs.items():
            self._store_run(place, run)
        for slot, (tag, number) in self.cells.items():
            self._store_cell(slot, tag, number)

    def _check_changes(self) -> None:
        heap = self.heap
        for loaded in list(heap.objects.values()):
            if heap.is_changed(loaded):
                self.changed.add(root_path(loaded.path))
                if self.t.truth(loaded.sharing):
                    raise Unplannable(
                        f"it changes {name_of(loaded.path)} in place, which is also kept under another name. "
                        "Keep a copy() there"
                    )
            now: Value = heap.written.get(loaded.path, loaded.value)
            is_list = type(now) is type(loaded.before) is list and id(now) not in heap.windows
            if is_list and len(now) != len(loaded.before) and loaded.path not in self.state.windows:
                self.state.windows.add(loaded.path)
                heap.plan.start_over()
        for array in heap.stored_arrays:
            if array.is_written:
                self.changed.add(root_path(array.path))
                self.state.buffers.set([heap.row], array.buffer, array.value)

    def is_external(self, value: Value) -> bool:
        if isinstance(value, (Hidden, tuple)) or id(value) in self.heap.paths:
            return False
        return not self.heap.is_new(value)

    def is_writable(self, array: np.ndarray) -> bool:
        root = root_of(array)
        if id(root) in self.state.origins:
            self.state.referred.add(self.state.origins[id(root)])
        return array.flags.writeable and self.heap.is_new(array) and self.heap.is_new(root)

    def lifted(self, value: Value) -> Value:
        return self.t.lift(value)

    def number_type(self, value: Value) -> type | None:
        if type(concrete(value)) not in NUMBERS:
            return None
        value = self.t.typed(self.t.lift(value))
        return type(concrete(value)) if self.t.lowerable(value) else None

    def kind_of(self, container: Value) -> tuple[type, int | None]:
        deques = self.heap.deques
        return (deque, deques[id(container)][1]) if id(container) in deques else (type(container), None)

    def own(self, path: Path, value: Value) -> None:
        for array in self.heap.stored_arrays if type(value) is np.ndarray else ():
            if id(root_of(value)) in array.parts:
                raise Unplannable(f"{name_of(path)} is a view of {name_of(array.path)}. Keep a copy()")
        super().own(path, value)

    def add(self, path: Path, value: Value) -> None:
        t, heap, state = self.t, self.heap, self.state
        value = t.settled(value)
        if type(value) is Table:
            return self._add_table(path, value)
        if type(value) is Reg:
            if type(value.value) not in NUMBERS:
                return self.add(path, t.force(value))
            self.cells[state.slot(path)] = state.number_of(("number", type(value.value))), value
        elif type(value) is StoredArray:
            if value.path != path or value.is_stale:
                raise Unplannable(f"{name_of(path)} is {name_of(value.path)} itself. Keep a copy()")
        elif type(value) is View and self._needs_buffer(path, value):
            slot, array = state.slot(path), value.value
            self.own(path, array)
            self.buffers[state.buffer(slot)] = value
            self.cells[slot] = state.number_of(("buffer", array.dtype, array.shape[1:], True)), value.rows
        elif isinstance(value, Lazy):
            self.add(path, value.as_array() if type(value.value) is np.ndarray else value.read())
        elif isinstance(value, Hidden):
            raise cannot_keep(path, "a method or an iterator")
        elif id(value) in heap.unopened and heap.objects[id(value)].path == path:
            self.own(path, value)
            self.cells[state.slot(path)] = heap.tags[path], 0
            for key in heap.unopened[id(value)]:
                if (item := inside(path, key)) in heap.values and not isinstance(heap.values[item], Sym):
                    self.add(item, heap.values[item])
        elif window := heap.window(value):
            slot, run = state.slot(path), window.run()
            self.own(path, value)
            self.runs[state.run(slot, sum(np.size(each) for each in concrete(run)))] = run
            tag = "window", *self.kind_of(value), window.capacity, window.types
            self.cells[slot] = state.number_of(tag), 0
        else:
            heap.open(value)
            super().add(path, value)
        return None

    def _needs_buffer(self, path: Path, view: View) -> bool:
        if not (view.is_whole and view.is_live):
            return False
        return is_trial_array(path) or isinstance(view.rows, Sym) or view.value.size > _LARGEST_RUN

    def _add_table(self, path: Path, table: Table) -> None:
        t, entries = self.t, table.entries
        found: list[Value] = [
            None if isinstance(each, Hidden) else self.simple(path, each) for each in entries
        ]
        if None not in found:
            tags = t.settled(t.apply(self.state.number_of, Table(table.keys, [tag for tag, _ in found])))
            numbers = t.apply(float, Table(table.keys, [number for _, number in found]))
            self.cells[self.state.slot(path)] = tags, numbers
        elif all(type(each) is tuple and len(each) == len(table.value) for each in entries) and not find(
            (Hidden, np.ndarray, list), tuple(entries)
        ):
            self.add(path, tuple(t.apply(operator.getitem, table, i) for i in range(len(table.value))))
        else:
            self.add(path, t.force(table))

    def _number_objects(self) -> None:
        """Give each object that several slots hold a number, by which Python can tell that they do."""
        t, heap, shared = self.t, self.heap, self.shared()
        counter = None
        for owners in self.owners.values():
            loaded = heap.objects.get(id(owners[0].value))
            number: Value = loaded.sharing if loaded else 0
            if any(owners is each for each in shared):
                if any(
                    self.state.tags[self.cells[self.state.slots[o.path]][0]][0] == "buffer" for o in owners
                ):
                    raise Unplannable(
                        f"{' and '.join(name_of(o.path) for o in owners)} are one array. Keep a copy()"
                    )
                if not t.truth(number):
                    last = int(self.state.values[heap.row, Place.OBJECTS])
                    counter = (
                        counter
                        if counter is not None
                        else Reg(last, t.graph.effect(Op.LOAD, extra=Place.OBJECTS))
                    )
                    number = counter = numeric.calculate(t, operator.add, counter, 1)
            for slot in (self.state.slots[owner.path] for owner in owners):
                if self.state.tags[self.cells[slot][0]][0] != "buffer":
                    self.cells[slot] = self.cells[slot][0], number
        if counter is not None:
            self._store_run(Place.OBJECTS, counter)

    def _render(self, buffer: int, array: Value) -> None:
        t, value = self.t, concrete(array)
        recorder = finished(t, "array", array, value.shape[1:])
        writes = write_nodes(t, recorder)
        nodes = [node for write in writes for node in (*write.nodes, *(write.noise or ()))]
        rendering = ir.Rendering(buffer, value.shape[1:], value.dtype, tuple(write.form for write in writes))
        t.graph.effect(Op.RENDER, t.node(recorder.length), *nodes, n=0, extra=rendering)
        self.state.buffers.set([self.heap.row], buffer, value)

    def _store_run(self, place: int, run: Value) -> None:
        t, parts = self.t, run if type(run) is list else [run]
        numbers = np.concatenate([np.ravel(concrete(part)) for part in parts], dtype=float)
        self.state.values[self.heap.row, place : place + numbers.size] = numbers
        is_fixed = not find(Sym, parts)
        node = t.node(numbers) if is_fixed else t.graph.join([t.node(part) for part in parts])
        if numbers.size and self.heap.known.get(place) is not node:
            self.stores.append(Store(place, node))

    def _store_cell(self, slot: Slot, tag: Value, number: Value) -> None:
        t, known, place = self.t, self.heap.known, slot.place
        self.state.values[self.heap.row, place : place + 2] = concrete(number), concrete(tag)
        node = t.node(number)
        slot.continuous |= node.continuous
        if isinstance(tag, Sym):
            self.stores += [Store(place, node), Store(place + 1, t.node(tag))]
        elif known.get(place + 1) != tag:
            self.stores.append(Store(place, node, tag))
        elif known[place] is not node and self.state.tags[tag][0] not in (
            "constant",
            "missing",
            "object",
            "external",
        ):
            self.stores.append(Store(place, node))
