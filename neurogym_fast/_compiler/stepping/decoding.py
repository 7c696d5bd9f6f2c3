"""Puts the state of one env back into Python's objects."""

import math
from collections import deque
from collections.abc import Iterable
from types import SimpleNamespace

import numpy as np

from neurogym_fast._base.layers import tasks_in
from neurogym_fast._compiler.stepping.state import EnvState, Marker, Slot, Tag, inside
from neurogym_fast._compiler.tracer.values import Value
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime.env_machine import Place, event_stream
from neurogym_fast._template.template import MISSING, Copy, Path


def run_size(tag: Tag) -> int:
    """Return how many numbers a slot with this tag has in its run."""
    if tag[0] == "window":
        return 1 + tag[3] * (2 if len(tag[4]) > 1 else 1)
    return math.prod(tag[2]) if tag[0] == "array" else tag[3]


def read_run(state: EnvState, slot: Slot, tag: Tag, row: int) -> np.ndarray:
    first = state.run(slot, size := run_size(tag))
    return state.values[row, first : first + size].copy()


def read_buffer(state: EnvState, slot: Slot, row: int) -> np.ndarray:
    (_, dtype, shape, _), length = state.read(slot, row)
    return state.buffers.get(row, state.buffer(slot)).astype(dtype).reshape(int(length), *shape)


def new_sequence(kind: type, maxlen: int | None, items: list[Value]) -> Value:
    return deque(items, maxlen) if kind is deque else getattr(kind, "_make", kind)(items)


def new_mapping(kind: type, items: dict[Value, Value]) -> Value:
    if kind is dict:
        return items
    instance: Value = SimpleNamespace() if kind is SimpleNamespace else object.__new__(kind)
    instance.__dict__.update(items)
    return instance


class Clock:
    """Where an env that runs in Python stands in its random numbers.

    Attributes:
        counts: The first numbers of its row in the state, which `Place` names.
    """

    def __init__(self, generators: Generators, stream: np.ndarray, counts: np.ndarray) -> None:
        *key, self.column = stream.tolist()
        self.generators, self.key, self.counts = generators, tuple(key), counts.tolist()

    def seek(self, stream: int) -> None:
        self.generators.start(self.key, self.column, stream)

    def start_event(self) -> None:
        self.seek(event_stream(self.counts[Place.EVENTS]))
        self.counts[Place.EVENTS] += 1

    def start_call(self) -> None:
        self.seek(event_stream(self.counts[Place.CALLS]) | 1 << 60)
        self.counts[Place.CALLS] += 1


class Instance:
    """A Python env that can take the state of any row.

    Attributes:
        objects: Its own counterpart of each object of the template, by path, wherever that has moved since.
    """

    def __init__(self, state: EnvState, copy: Copy | None = None) -> None:
        self.state, self.copy = state, copy or state.template.clone()
        self.objects = {path: self.copy.get(path) for path in state.origins.values()}

    def get(self, path: Path) -> Value:
        """Return what it has at a root path."""
        if path[1] not in (Marker.CURRENT, Marker.BUILDER):
            return self._items(path).get(path[-1], MISSING)
        schedule = self.copy.layers[path[0]]
        tasks = [task for task in (schedule.unwrapped, *tasks_in(schedule)) if path[2] in vars(task)]
        return MISSING if not tasks else tasks[0] if path[1] is Marker.BUILDER else vars(tasks[0])[path[2]]

    def at(self, row: int, paths: Iterable[Path] | None = None) -> Value:
        """Return its outermost layer, with the state and the random numbers of a row."""
        state, outermost = self.state, self.copy.env
        self._take(row, paths)
        counts = state.values[row, : state.action.start]
        outermost.set_clock(Clock(state.generators, state.streams[row], counts))
        return outermost

    def _take(self, row: int, paths: Iterable[Path] | None) -> None:
        """Take these root paths from a row, or all."""
        state, shared = self.state, dict[float, Value]()
        for path in state.root_paths() if paths is None else paths:
            if path[1] is Marker.BUILDER:
                continue
            value = self.decode(path, row, shared)
            if path[1] is Marker.CURRENT:  # of the tasks that are not running, only the last has its arrays
                builder = self.decode((path[0], Marker.BUILDER, path[2]), row, shared)
                for number in (task for task, top in state.schedules.items() if top == path[0]):
                    self._set((number, path[2]), value if self.copy.layers[number] is builder else MISSING)
            else:
                self._set(path, value)

    def _items(self, path: Path) -> dict[Value, Value]:
        container = self.objects[path[:-1]]
        return container if isinstance(container, dict) else vars(container)

    def _set(self, path: Path, value: Value) -> None:
        if value is MISSING:
            self._items(path).pop(path[-1], None)
        else:
            self._items(path)[path[-1]] = value

    def decode(self, path: Path, row: int, shared: dict[float, Value]) -> Value:
        """Return a slot's value. `shared` collects the objects that several slots hold."""
        slot = self.state.slots[path]
        tag, number = self.state.read(slot, row)
        match tag[0]:
            case "number":
                return tag[1](number)
            case "constant":
                return tag[2]
            case "missing":
                return MISSING
            case "object":
                return self.objects[tag[1]]
            case "external":
                return self.state.externals[tag[1]]
            case "buffer":
                array = read_buffer(self.state, slot, row)
                array.flags.writeable = tag[3]
                return array
        if not number or number not in shared:
            shared[number] = self._container(path, slot, tag, row, shared)
        return shared[number]

    def _container(self, path: Path, slot: Slot, tag: Tag, row: int, shared: dict[float, Value]) -> Value:
        if tag[0] == "mapping":
            return new_mapping(tag[1], {key: self.decode(inside(path, key), row, shared) for key in tag[3]})
        if tag[0] == "sequence" and tag[4] is None:
            return new_sequence(
                tag[1], tag[2], [self.decode(inside(path, i), row, shared) for i in range(tag[3])]
            )
        run = read_run(self.state, slot, tag, row)
        if tag[0] == "array":
            array = run.reshape(tag[2]).astype(tag[1])
            array.flags.writeable = tag[3]
            return array
        if tag[0] == "sequence":
            return new_sequence(tag[1], tag[2], list(map(tag[4], run.tolist())))
        (length, *numbers), capacity, types = run.tolist(), tag[3], tag[4]
        codes = numbers[capacity:] or [0] * capacity
        places = range(capacity - int(length), capacity)
        return new_sequence(tag[1], tag[2], [types[int(codes[i])](numbers[i]) for i in places])
