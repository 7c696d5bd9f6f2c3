"""What a trial leaves behind for later ones, as stores to the state."""

from typing import NamedTuple

import numpy as np

from neurogym_fast._compiler.ir import Source
from neurogym_fast._compiler.kept import longest_list, size_of
from neurogym_fast._compiler.lowering.logs import longest_expected
from neurogym_fast._compiler.state import LOST, Tag, encode
from neurogym_fast._compiler.tracer import kept_values
from neurogym_fast._compiler.tracer.debug_info import place_of
from neurogym_fast._compiler.tracer.graph import Node, Unplannable
from neurogym_fast._compiler.tracer.heap import UNKEPT, name_in_code
from neurogym_fast._compiler.tracer.trace import Trace
from neurogym_fast._compiler.tracer.values import Mixed, Sym, Table, Value, find, possible
from neurogym_fast._compiler.tracer.write_recorder import View
from neurogym_fast._runtime.program import Op
from neurogym_fast._template.template import Path


class Stores(NamedTuple):
    """The place, node and line of each store, and the paths whose values they keep."""

    nodes: list[tuple[int, Node, Source | None]]
    paths: list[Path]


def _encoded(t: Trace, value: Value) -> tuple[Tag | Table, Value]:
    """Return the tag and the number that stand for a value in the state."""
    value, template = t.settled(t.typed(value) if type(value) is Mixed else value), t.plan.template
    if type(value) is Table:
        tags, numbers = zip(*(encode(entry, template) for entry in value.entries), strict=True)
        return Table(value.keys, list(tags)), Table(value.keys, list(numbers))
    if isinstance(value, Sym):
        return encode(value.value, template)[0], value
    if isinstance(value, View) and type(value.value) is not np.ndarray:
        return _encoded(t, value.read())
    return (LOST, 0) if find(Sym, value) else encode(value, template)


def _for_slot(t: Trace, path: Path, value: Value) -> tuple[Tag | Table, Value]:
    """As `_encoded`. For a kept array or container, the number is a list of nodes."""
    tag, number = _encoded(t, value)
    if LOST not in possible(tag) or path not in t.plan.state.slots or not t.plan.state.slots[path].runs:
        return tag, number
    tag, number = kept_values.store(t, path, value) or (LOST, 0)
    before, layer = t.heap.loaded.get(path, LOST), t.plan.template.layers[path[0]]
    limit = longest_expected(layer.__class__, path[1])
    if tag[0] == before[0] == "kept" and longest_list(tag[1]) > max(longest_list(before[1]), limit):
        t.where = place_of(t.heap.grown_at) if t.heap.grown_at else ""
        raise Unplannable(
            f"{name_in_code(path)} grows without bound. Keep only the last items, in a deque with maxlen"
        )
    return tag, number


def make_room(t: Trace) -> list[Path]:
    """Give the state slots for what the trial wrote. Return the paths that this gives a new meaning."""
    changed, state = [], t.plan.state
    t.heap.written = t.heap.kept | t.heap.written
    for path, value in t.heap.written.items():
        if t.heap.is_output(path):
            if path not in state.lost:
                state.lost.add(path)
                state.changed.add(path[:-1])
                changed.append(path)
            continue
        tag, _ = _for_slot(t, path, value)
        if path not in state.slots:
            if state.has_reference(path):
                raise Unplannable(f"it replaces {name_in_code(path)}, parts of which it also keeps elsewhere")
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
        if t.heap.is_output(path):
            lost.add(path)
            continue
        source = graph.debug.stores.get(path) if graph.debug else None
        graph.continue_at(source)
        slot, (tag, number) = state.slots[path], _for_slot(t, path, value)
        if LOST in possible(tag):
            lost.add(path)
        elif not any(path[:end] in t.heap.written for end in range(2, len(path))):
            stores.paths.append(path)
        if type(number) is list:
            stores.nodes.extend(_run(t, slot.run_for(sum(node.n for node in number)), number, source))
        else:
            stores.nodes.append((slot.place, t.node(number), source))
        if slot.tag_place is None:
            t.heap.assumed.add(path)
        else:
            stores.nodes.append((slot.tag_place, t.node(t.apply(slot.tags.index, tag)), source))
    graph.continue_at(None)
    t.heap.assumed.update((*path, UNKEPT) for path in lost)
    record = state.record(frozenset(lost), t.heap.loaded)
    stores.nodes.append((record.trial_place, graph.node(Op.TRIAL_NUMBER), None))
    for path, (loaded, place) in record.loaded.items():
        if loaded[0] == "number":
            stores.nodes.append((place, graph.node(Op.LOAD, extra=state.slots[path].place), None))
        elif loaded[0] == "run":
            slot, tag = state.slots[path], t.heap.loaded[path]
            numbers = graph.node(Op.LOAD, n=(size := size_of(tag[1])), extra=slot.run_for(size))
            stores.nodes.extend(_run(t, place, [t.node(slot.tags.index(tag)), numbers], None))
    return stores


def _run(
    t: Trace, first: int, nodes: list[Node], source: Source | None
) -> list[tuple[int, Node, Source | None]]:
    singles = [t.graph.part(node, i, 1) for node in nodes for i in range(node.n)]
    return [(first + i, node, source) for i, node in enumerate(singles)]
