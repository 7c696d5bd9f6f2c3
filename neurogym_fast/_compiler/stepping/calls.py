"""The start of a trial within a step or a reset.

`new_trial` is an entry of its own in the program, so that its paths and those of `step` add up and do not
multiply. It also has its own random numbers, so an env's trials do not depend on how many steps they took.
"""

from __future__ import annotations

from types import CellType
from typing import TYPE_CHECKING, cast

import numpy as np

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.frontend.interpreter import Bound, Partial
from neurogym_fast._compiler.stepping.decoding import Clock
from neurogym_fast._compiler.stepping.flush import Flush
from neurogym_fast._compiler.stepping.heap import EnvHeap
from neurogym_fast._compiler.stepping.state import name_of, root_path
from neurogym_fast._compiler.stepping.stored_arrays import StoredArray
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.layouts import root_of
from neurogym_fast._compiler.tracer.methods import Method
from neurogym_fast._compiler.tracer.values import ATOMS, Lazy, Table, Unread, Value
from neurogym_fast._runtime.env_machine import Place, trial_stream
from neurogym_fast._runtime.program import Op
from neurogym_fast._template.template import Path

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace

HELD = object()  # (*root, HELD) is among a plan's assumptions while it relies on what trials do to that root
_TASKS_OWN = "the task's own"


def apply_waiting(holder: Value) -> None:
    """Carry out the settings that wait in an object's attribute `waiting`, as (layer, name, value)."""
    for layer, name, value in holder.waiting:
        setattr(layer, name, value)
    holder.waiting = None


class TrialCall:
    """Stands in for the `new_trial` of a layer from which tasks take their trials.

    Attributes:
        waiting: Settings that take effect with the next trial.
    """

    clock: Clock

    def __init__(self, layer: Value, entry: int) -> None:
        self.layer, self.entry = layer, entry
        self.result: Value = None
        self.waiting: tuple[tuple[Value, str, Value], ...] | None = None

    def __call__(self, *args: Value, **kwargs: Value) -> Value:
        if args or kwargs:
            return type(self.layer).new_trial(self.layer, *args, **kwargs)
        return self.run_apart()

    def run_apart(self) -> Value:
        clock, place = self.clock, Place.COUNTERS + self.entry
        trial, clock.counts[place] = clock.counts[place], clock.counts[place] + 1
        clock.seek(trial_stream(self.entry, trial, False))
        self.run()
        clock.seek(trial_stream(self.entry, trial, True))
        return self.last_result()

    def run(self) -> None:
        """This is the entry."""
        if self.waiting is not None:
            apply_waiting(self)
        trial = type(self.layer).new_trial(self.layer)
        self.result = _TASKS_OWN if trial is self.layer.unwrapped.trial else trial

    def last_result(self) -> Value:
        return (
            self.layer.unwrapped.trial
            if isinstance(self.result, str) and self.result == _TASKS_OWN
            else self.result
        )


def trace_call(t: Trace, call: TrialCall) -> Value:
    """The tracer's form of `TrialCall.run_apart`."""
    heap = cast(EnvHeap, t.heap)
    plan, held = heap.plan, _held(t)
    for value in list(held.values()):
        if isinstance(value, Lazy) and type(value) is not StoredArray and type(value.value) is np.ndarray:
            held[id(root_of(value.value))] = value.as_array()
        elif isinstance(value, Lazy) and type(value) is not StoredArray:
            value.read()
    flush = Flush(heap)
    plan.note_effects(flush, heap.written)
    heap.touched |= flush.changed
    kept, reloaded = _keep_held(heap, flush, held)
    t.graph.keep_noise()
    if flush.stores:
        moves = ir.Moves(tuple((store.place, store.tag) for store in flush.stores))
        t.graph.effect(Op.STORE, *(store.node for store in flush.stores), n=0, extra=moves)
    t.graph.effect(Op.CALL, n=0, extra=call.entry)
    plan.run_trial(call)
    _forget(heap, kept)
    for path, array in reloaded.items():
        fresh = heap.load(path)
        content = t.lift(fresh)
        t.store(array, content)
        heap.objects[id(array)] = heap.objects.pop(id(fresh))._replace(
            value=array, before=t.noted_content(array)
        )
        heap.values[path] = array
    if plan.reads_results:
        return t.call(TrialCall.last_result, (call,), {})
    plan.has_hidden_result = True
    return Unread()


def _held(t: Trace) -> dict[int, Value]:
    """Return what the running functions can still reach without going through the env, by id."""
    held: dict[int, Value] = {}
    waiting = [value for frame in t.frames for value in (*frame.variables, *frame.stack)]
    for value in waiting:
        value = root_of(value) if type(value) is np.ndarray else value
        if type(value) in ATOMS or id(value) in held or id(value) in t.heap.paths:
            continue
        held[id(value)] = value
        if isinstance(value, (list, tuple, dict)):
            waiting += value.values() if isinstance(value, dict) else value
        elif type(value) is CellType:
            waiting += [value.cell_contents] if value != CellType() else []
        elif type(value) is Table:
            waiting += value.entries
        elif type(value) is Bound:
            waiting.append(value.instance)
        elif type(value) in (Partial, Method) or (t.heap.is_new(value) and hasattr(value, "__dict__")):
            waiting += [*vars(value).values(), *(getattr(value, "__closure__", None) or ())]
    return held


def _keep_held(
    heap: EnvHeap, flush: Flush, held: dict[int, Value]
) -> tuple[set[Path], dict[Path, np.ndarray]]:
    """See that each held object of the state means after the trial what it would in Python.

    Returns the roots that no trial touches, and the arrays that trials change in place.
    """
    plan, kept, reloaded = heap.plan, set(), {}
    paths = {key: [owner.path for owner in owners] for key, owners in flush.owners.items()}
    for array in heap.stored_arrays:
        paths |= {key: [array.path] for key in array.parts}
    for key in heap.unopened.keys() - paths.keys():  # it has been replaced, and its slots are about to be
        if key in held:
            _open_all(heap, held[key])
    for key in paths.keys() & held.keys():
        value, roots = held[key], {root_path(path) for path in paths[key]}
        plan.assumed.update((*root, HELD) for root in roots)
        is_replaced, is_part = bool(roots & plan.replaced), key not in flush.owners
        if roots & plan.changed:
            if is_replaced or is_part or type(value) is not np.ndarray or paths[key] != list(roots):
                raise Unplannable(
                    f"it holds {name_of(paths[key][0])} while a trial changes it. Take a copy()"
                )
            reloaded[paths[key][0]] = value
        elif is_replaced:
            _open_all(heap, value)
            if not is_part:
                heap.freeze_shallow(value)
        elif is_part:
            heap.freeze_shallow(value)
        else:
            kept |= roots
    return kept, reloaded


def _open_all(heap: EnvHeap, value: Value) -> None:
    if id(value) in heap.unopened:
        heap.open(value)
        for item in value.values():
            _open_all(heap, item)


def _forget(heap: EnvHeap, kept: set[Path]) -> None:
    """Make the trace read the state anew, apart from some roots."""
    for key in list(heap.unopened):
        if root_path(heap.objects[key].path) not in kept:
            heap.stale[key] = heap.objects[key].value
            del heap.unopened[key]
    heap.dropped += [loaded.value for loaded in heap.objects.values()]
    heap.objects = {key: each for key, each in heap.objects.items() if root_path(each.path) in kept}
    heap.values = {path: value for path, value in heap.values.items() if root_path(path) in kept}
    heap.written = {path: value for path, value in heap.written.items() if path in kept}
    heap.known.clear()
    for array in heap.stored_arrays:
        array.is_stale = True
    heap.stored_arrays.clear()
