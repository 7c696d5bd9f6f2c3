"""Takes Python's values apart into the slots of the state."""

import enum
from collections import deque
from types import BuiltinFunctionType, CellType, FunctionType, ModuleType, SimpleNamespace
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from neurogym_fast._compiler.kept import MAX_DEPTH, MAX_ITEMS
from neurogym_fast._compiler.stepping.state import (
    SEQUENCES,
    EnvState,
    Slot,
    Tag,
    inside,
    is_trial_array,
    name_of,
    root_path,
)
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.layouts import root_of
from neurogym_fast._compiler.tracer.values import ATOMS, NUMBERS, Value, is_numeric
from neurogym_fast._compiler.tracer.windows import window_capacity, window_types
from neurogym_fast._random.stand_ins import stand_in_of
from neurogym_fast._runtime.env_machine import Place
from neurogym_fast._template.template import MISSING, Path

_SHARED = (enum.Enum, type, np.dtype, frozenset, ModuleType, FunctionType, BuiltinFunctionType, np.ufunc)


class Owner(NamedTuple):
    """A slot that holds an array or a container."""

    path: Path
    value: Value


def cannot_keep(path: Path, what: str) -> Unplannable:
    return Unplannable(
        f"it keeps {what} in {name_of(path)}. Between steps, keep numbers, text, and arrays, lists and dicts "
        "of those"
    )


def _captures_env(function: FunctionType) -> bool:
    held = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    return any(
        isinstance(getattr(each, "__self__", each), gym.Env)
        for each in (*held, *(function.__defaults__ or ()))
    )


class Encoder:
    """Collects what some values come to. This class takes real ones, and a subclass those of a trace.

    Attributes:
        cells: The number of each slot's tag, and its value.
        runs: The numbers that go to further places, by the first of those.
        buffers: The array for each buffer.
        owners: By the id of each array's memory and of each container, the slots that hold it.
    """

    def __init__(self, state: EnvState, origins: dict[int, Path] | None = None) -> None:
        self.state, self.origins = state, state.origins if origins is None else origins
        self.cells: dict[Slot, tuple[Value, Value]] = {}
        self.runs: dict[int, Value] = {}
        self.buffers: dict[int, Value] = {}
        self.owners: dict[int, list[Owner]] = {}

    def add(self, path: Path, value: Value) -> None:
        if len(path) - len(root_path(path)) > 2 * MAX_DEPTH:
            raise cannot_keep(root_path(path), "containers that are nested too deeply")
        slot = self.state.slot(path)
        if (simple := self.simple(path, value)) is not None:
            tag, number = simple
        elif type(value) is np.ndarray:
            tag, number = self._array(slot, path, value)
        else:
            tag, number = self._container(slot, path, value), 0
        self.cells[slot] = self.state.number_of(tag), number

    def simple(self, path: Path, value: Value) -> tuple[Tag, Value] | None:
        """Return the tag and the number of a value that needs nothing else, or None."""
        kind = type(value)
        if kind in NUMBERS and is_numeric(value):
            return ("number", kind), value
        if value is MISSING:
            return ("missing",), 0
        if kind in ATOMS:
            return ("constant", repr(value), value), 0
        if kind is np.ndarray and is_trial_array(path) and value.ndim:
            return None
        if id(value) in self.origins and id(value) not in self.state.promoted:
            if (origin := self.origins[id(value)]) != path:
                self.state.referred.add(origin)
            return ("object", origin), 0
        return (self.state.external(value), 0) if self.is_external(value) else None

    def is_external(self, value: Value) -> bool:
        if type(value) is FunctionType and _captures_env(value):
            raise Unplannable("it keeps a new function that refers to the env itself")
        rng = stand_in_of(value)  # all that are on the stream draw alike
        return isinstance(value, _SHARED) or (rng is not None and not rng._is_seeded())

    def is_writable(self, array: np.ndarray) -> bool:
        return array.flags.writeable

    def lifted(self, value: Value) -> Value:
        return value

    def number_type(self, value: Value) -> type | None:
        return type(value) if type(value) in NUMBERS and is_numeric(value) else None

    def kind_of(self, container: Value) -> tuple[type, int | None]:
        """Return the class of a container, and the `maxlen` of a deque."""
        return type(container), container.maxlen if type(container) is deque else None

    def own(self, path: Path, value: Value) -> None:
        memory = root_of(value) if type(value) is np.ndarray else value
        self.owners.setdefault(id(memory), []).append(Owner(path, value))

    def _array(self, slot: Slot, path: Path, array: np.ndarray) -> tuple[Tag, Value]:
        if array.dtype.type not in NUMBERS or array.dtype == np.float16 or not is_numeric(array):
            raise cannot_keep(path, f"an array of {array.dtype}")
        if is_writable := self.is_writable(array):
            self.own(path, array)
        if is_trial_array(path) and array.ndim:
            self.buffers[self.state.buffer(slot)] = array
            return ("buffer", array.dtype, array.shape[1:], is_writable), len(array)
        if array.ndim > 1 and not array.flags.c_contiguous:
            raise cannot_keep(path, "a transposed array or a part of a matrix, and not a copy()")
        self.runs[self.state.run(slot, array.size)] = self.lifted(array)
        return ("array", array.dtype, array.shape, is_writable), 0

    def _container(self, slot: Slot, path: Path, value: Value) -> Tag:
        kind, maxlen = self.kind_of(value)
        is_sequence = kind in SEQUENCES or (kind.__base__ is tuple and hasattr(kind, "_fields"))
        is_instance = kind is SimpleNamespace or (
            kind.__new__ is object.__new__ and hasattr(value, "__dict__")
        )
        if not (is_sequence or kind is dict or (is_instance and not hasattr(kind, "__slots__"))):
            raise cannot_keep(path, f"a {kind.__name__}")
        items = vars(value) if is_instance else value
        if len(items) > MAX_ITEMS:
            raise cannot_keep(path, f"more than {MAX_ITEMS:,} items")
        if not isinstance(value, tuple):
            self.own(path, value)
        if not is_sequence:
            if not all(type(key) in ATOMS or type(key) is tuple for key in items):
                raise cannot_keep(path, "a dict whose keys are not numbers or text")
            for key, item in items.items():
                self.add(inside(path, key), item)
            return "mapping", kind, repr(list(items)), tuple(items)

        types: list[Value] = [self.number_type(item) for item in items]
        if None not in types and (kind is deque or (kind is list and path in self.state.windows)):
            capacity, distinct = window_capacity(len(items), maxlen), window_types(set(types))
            padding = [0] * (capacity - len(items))
            codes = [*padding, *map(distinct.index, types)] if len(distinct) > 1 else []
            run = [len(items), *padding, *map(self.lifted, items), *codes]
            self.runs[self.state.run(slot, len(run))] = run
            return "window", kind, maxlen, capacity, distinct
        if None not in types and len(set(types)) == 1:
            self.runs[self.state.run(slot, len(items))] = list(map(self.lifted, items))
            return "sequence", kind, maxlen, len(items), types[0]
        for i, item in enumerate(items):
            self.add(inside(path, i), item)
        return "sequence", kind, maxlen, len(items), None

    def shared(self) -> list[list[Owner]]:
        """Return the owners of each object that has several, or raise if the state cannot express that."""
        found = [owners for owners in self.owners.values() if len(owners) > 1]
        for first, *others in found:
            for other in others:
                paths = first.path, other.path
                if other.value is not first.value or any(map(is_trial_array, paths)):
                    raise Unplannable(f"{' and '.join(map(name_of, paths))} share memory. Keep a copy()")
        return found


def assign(
    state: EnvState, rows: list[int], values: dict[Path, Value], origins: dict[int, Path] | None = None
) -> None:
    """Give some envs these real values. If the state cannot hold one, raise before anything has changed.

    Args:
        origins: Those of the objects in the values, if they come from a copy of the template.
    """
    encoder = Encoder(state, origins)
    for path, value in values.items():
        encoder.add(path, value)
    shared = encoder.shared()
    for slot, (tag, number) in encoder.cells.items():
        state.values[rows, slot.place : slot.place + 2] = number, tag
    for place, run in encoder.runs.items():
        state.values[rows, place : place + np.size(run)] = np.array(run, float).ravel()
    for number, array in encoder.buffers.items():
        state.buffers.set(rows, number, array)
    for owners in shared:
        state.values[rows, Place.OBJECTS] += 1
        for owner in owners:
            state.values[rows, state.slots[owner.path].place] = state.values[rows, Place.OBJECTS]
