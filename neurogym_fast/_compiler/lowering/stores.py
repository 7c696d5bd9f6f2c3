"""What a trial leaves behind for later ones, as stores to the state."""

from typing import NamedTuple

import numpy as np

from neurogym_fast._compiler.ir import Source
from neurogym_fast._compiler.state import LOST, Tag, encode
from neurogym_fast._compiler.tracer.graph import Node
from neurogym_fast._compiler.tracer.heap import is_output
from neurogym_fast._compiler.tracer.trace import Trace
from neurogym_fast._compiler.tracer.values import Sym, Table, Value, find, possible
from neurogym_fast._compiler.tracer.write_recorder import View
from neurogym_fast._runtime.program import Op
from neurogym_fast._template.template import Path


class Stores(NamedTuple):
    """The place, node and line of each store, and the paths whose values they keep."""

    nodes: list[tuple[int, Node, Source | None]]
    paths: list[Path]


def _encoded(t: Trace, value: Value) -> tuple[Tag | Table, Value]:
    """Return the tag and the number that stand for a value in the state."""
    value, template = t.settled(value), t.plan.template
    if type(value) is Table:
        tags, numbers = zip(*(encode(entry, template) for entry in value.entries), strict=True)
        return Table(value.keys, list(tags)), Table(value.keys, list(numbers))
    if isinstance(value, Sym):
        return encode(value.value, template)[0], value
    if isinstance(value, View) and type(value.value) is not np.ndarray:
        return _encoded(t, value.read())
    return (LOST, 0) if find(Sym, value) else encode(value, template)


def make_room(t: Trace) -> list[Path]:
    """Give the state slots for what the trial wrote. Return the paths that this gives a new meaning."""
    changed, state = [], t.plan.state
    for path, value in t.heap.written.items():
        if is_output(path):
            if path not in state.lost:
                state.lost.add(path)
                state.changed.add(path[:-1])
                changed.append(path)
            continue
        tag, _ = _encoded(t, value)
        if path not in state.slots:
            t.plan.add_slot(path)
            changed.append(path)
        for each in dict.fromkeys(possible(tag)):
            if state.allow(state.slots[path], each):
                changed.append(path)
    return changed


def store_nodes(t: Trace) -> Stores:
    """Return the trial's stores, and those by which a rerun restores what the state cannot hold."""
    stores, lost, state, graph = Stores([], []), set(), t.plan.state, t.graph
    for path, value in t.heap.written.items():
        if is_output(path):
            lost.add(path)
            continue
        source = graph.debug.stores[path] if graph.debug else None
        graph.continue_at(source)
        slot, (tag, number) = state.slots[path], _encoded(t, value)
        if LOST in possible(tag):
            lost.add(path)
        else:
            stores.paths.append(path)
        stores.nodes.append((slot.place, t.node(number), source))
        if slot.tag_place is None:
            t.heap.assumed.add(path)
        else:
            stores.nodes.append((slot.tag_place, t.node(t.apply(slot.tags.index, tag)), source))
    graph.continue_at(None)
    record = state.record(frozenset(lost), t.heap.loaded)
    stores.nodes.append((record.trial_place, graph.node(Op.TRIAL_NUMBER), None))
    for path, (loaded, place) in record.loaded.items():
        if loaded[0] == "number":
            stores.nodes.append((place, graph.node(Op.LOAD, extra=state.slots[path].place), None))
    return stores
