"""The state of many envs: all that their code assigns, as a row of numbers for each.

A slot is two numbers, a value and a tag. The tag says what the slot holds:

    ("number", type)                     the value
    ("constant", repr, object)           text, None and the like
    ("missing",)                         no such attribute or key
    ("object", path)                     something of the template
    ("external", number)                 something outside the env, such as a function or an enum's member
    ("array", dtype, shape, writable)    a run of further numbers
    ("buffer", dtype, row shape, writable)  an array with as many rows as the value, in the env's buffer
    ("sequence", class, maxlen, length, type)  a run of such numbers or, with None, a slot for each item
    ("window", class, maxlen, capacity, types)  numbers whose count varies. See `windows`
    ("mapping", class, repr, keys)       a dict or an instance, with a slot for each key

The value of an array or a container is 0, or a number that it shares with the other slots that hold it.
"""

import enum
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from neurogym_fast._base.layers import tasks_in
from neurogym_fast._base.pickling import portable
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.values import Value
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime.env_machine import MIXED, Place
from neurogym_fast._runtime.env_memory import EnvBuffers
from neurogym_fast._template.template import MISSING, Path, Template, get_from

Tag: TypeAlias = tuple[Value, ...]

MAX_WIDTH = 1 << 16  # numbers in the state of one env
ARRAYS = ("ob", "gt")
SEQUENCES = (list, tuple, deque)


class Marker(enum.Enum):
    """Parts of paths that name nothing in the template."""

    INSIDE = enum.auto()  # (*path, INSIDE, key) is an item of the container in that slot
    CURRENT = enum.auto()  # (layer, CURRENT, "ob") is the array of the task that a schedule is running
    BUILDER = enum.auto()  # (layer, BUILDER, "ob") is that task


def inside(path: Path, key: Value) -> Path:
    return (*path, Marker.INSIDE, key)


def root_path(path: Path) -> Path:
    """Return the path of the attribute or item of the template that a slot is, or lies inside."""
    return path[: path.index(Marker.INSIDE)] if Marker.INSIDE in path else path


def is_trial_array(path: Path) -> bool:
    return path[-1] in ARRAYS and (len(path) == 2 or path[1:-1] == (Marker.CURRENT,))


def name_of(path: Path) -> str:
    """Describe a path for a message."""
    first, *others = (key for key in path[1:] if not isinstance(key, Marker))
    return f"self.{first}" + "".join(f"[{key!r}]" for key in others)


def _origins_in(template: Template) -> dict[int, Path]:
    origins: dict[int, Path] = {}
    for path, item in template.walk(enters=lambda item: id(item) in template.paths):
        origins.setdefault(id(item), path)
    return origins


class Slot:
    """Attributes:
    place: That of its value in a row. The tag follows.
    runs: The first place of its run of numbers, for each size of run.
    continuous: Whether it can take a new value in every trial, so that no branch can list them.
    """

    def __init__(self, place: int) -> None:
        self.place = place
        self.runs: dict[int, int] = {}
        self.buffer: int | None = None
        self.continuous = False


class EnvState:
    """A row for each of `count` envs, then one each to which a seed returns it, and `scratch`, for trying.

    It begins with one env.

    Args:
        counters: How many layers start trials.
        action_size: The numbers in an action.

    Attributes:
        columns: The rows as the machine reads them, transposed. Python goes through `values`.
        common: For each place, the bits that all envs have there or else MIXED. None while that is not known.
        streams: For each row, the three words of its key, and its column.
        origins: The path of each object in the template, by id.
        promoted: The ids of the template's arrays and lists of which each env has its own in the state.
        referred: The paths of the template's objects that some slot may hold, or a part of, at another path.
        windows: The paths of the lists whose length has been seen to change.
        schedules: For each task that takes turns with others, the layer that holds them all.
        builders: The paths of the `ob` and `gt` of such tasks, as far as they have any.
    """

    def __init__(self, template: Template, generators: Generators, counters: int, action_size: int) -> None:
        self.template, self.generators, self.counters = template, generators, counters
        self.count, self.scratch = 1, 2
        self.action = slice(Place.COUNTERS + counters, Place.COUNTERS + counters + action_size)
        self.columns, self._width = np.zeros((0, 3)), 0
        self.common: np.ndarray | None = None
        self.allocate(self.action.stop)
        self.streams = np.zeros((3, 4), np.uint32)
        self.buffers = EnvBuffers(3)
        self.slots: dict[Path, Slot] = {}
        self.roots: dict[Path, list[Value]] = {}  # for each container of the template, its keys with slots
        self.tags: list[Tag] = []
        self._tag_numbers: dict[Tag, int] = {}
        self.externals: list[object] = []
        self.origins = _origins_in(template)
        self.promoted: set[int] = set()
        self.referred: set[Path] = set()
        self.windows: set[Path] = set()
        self.schedules = {
            self.origins[id(task)][0]: self.origins[id(top)][0]
            for task in template.layers
            if len(tasks_in(top := vars(task).get("_top"))) > 1
        }
        self.builders = {
            (n, name) for n in self.schedules for name in ARRAYS if name in vars(template.layers[n])
        }

    @property
    def values(self) -> np.ndarray:
        """The rows, to read or to change now."""
        self.common = None
        return self.columns.T

    def find_common(self) -> None:
        bits = self.columns[:, : self.count].view(np.uint64)
        self.common = np.where(bits.min(axis=1) == bits.max(axis=1), bits[:, 0], np.uint64(MIXED))

    def __getstate__(self) -> Value:
        buffers = [
            [self.buffers.get(row, i) for row in range(len(self.values))] for i in range(self.buffers.count)
        ]
        promoted = [self.origins[key] for key in self.promoted if key in self.origins]
        own = {"buffers": buffers, "promoted": promoted, "origins": None, "common": None}
        return portable({"generators": self.generators} | vars(self) | own)  # first, for deep copies

    def __setstate__(self, state: dict[str, Value]) -> None:
        vars(self).update(state)
        self.origins, self.buffers = _origins_in(self.template), EnvBuffers(len(self.values))
        self.promoted = {id(self.template.get(path)) for path in state["promoted"]}
        for arrays in state["buffers"]:
            number = self.buffers.add()
            for row, array in enumerate(arrays):
                self.buffers.set([row], number, array)

    def allocate(self, size: int) -> int:
        """Return the first of so many new places."""
        first, self._width = self._width, self._width + size
        if self._width > MAX_WIDTH:
            raise Unplannable(f"it keeps more than {MAX_WIDTH:,} numbers between steps")
        if self._width > len(self.columns):
            wider = np.zeros((self._width * 5 // 4, len(self.values)))
            wider[: len(self.columns)] = self.columns
            self.columns = wider
        return first

    def slot(self, path: Path) -> Slot:
        """Return the slot for a path. A new one has no meaning until it is assigned."""
        if path not in self.slots:
            self.slots[path] = Slot(self.allocate(2))
            if Marker.INSIDE not in path:
                self.roots.setdefault(path[:-1], []).append(path[-1])
        return self.slots[path]

    @contextmanager
    def adding(self, roots: list[Path]) -> Iterator[None]:
        """Surround the first assignment to some root paths. If it fails, they get no slots."""
        new, promoted = [path for path in roots if path not in self.slots], set(self.promoted)
        try:
            yield
        except BaseException:
            self.promoted = promoted
            for path in new:
                if self.slots.pop(path, None):
                    self.roots[path[:-1]].remove(path[-1])
            raise

    def root_paths(self) -> list[Path]:
        return [(*owner, key) for owner, keys in self.roots.items() for key in keys]

    def has_references(self, path: Path) -> bool:
        """Whether other slots may hold the template's object at a path, or a part of it."""
        return any(other[: len(path)] == path for other in (*self.referred, *self.roots))

    def run(self, slot: Slot, size: int) -> int:
        """Return where a slot keeps a run of so many numbers."""
        capacity = 1 << max(size - 1, 0).bit_length()
        if capacity not in slot.runs:
            slot.runs[capacity] = self.allocate(capacity)
        return slot.runs[capacity]

    def buffer(self, slot: Slot) -> int:
        if slot.buffer is None:
            slot.buffer = self.buffers.add()
        return slot.buffer

    def number_of(self, tag: Tag) -> int:
        if tag not in self._tag_numbers:
            self._tag_numbers[tag] = len(self.tags)
            self.tags.append(tag)
        return self._tag_numbers[tag]

    def external(self, value: object) -> Tag:
        if not any(value is known for known in self.externals):
            self.externals.append(value)
        return "external", next(i for i, known in enumerate(self.externals) if known is value)

    def read(self, slot: Slot, row: int) -> tuple[Tag, float]:
        return self.tags[int(self.values.item(row, slot.place + 1))], self.values.item(row, slot.place)

    def in_template(self, path: Path) -> Value:
        """Return what a root path holds before any code has run."""
        if path[1] not in (Marker.CURRENT, Marker.BUILDER):
            return self.template.get(path)
        task = self.template.layers[path[0]].unwrapped
        array = get_from(task, path[2])
        return task if path[1] is Marker.BUILDER and array is not MISSING else array

    def initial(self, env: int) -> int:
        return self.count + env

    def copy_rows(self, sources: list[int], targets: list[int]) -> None:
        self.values[targets] = self.values[sources]
        for number in range(self.buffers.count):
            for source, target in zip(sources, targets, strict=True):
                self.buffers.set([target], number, self.buffers.get(source, number))

    def is_alike(self, a: int, b: int) -> bool:
        pairs = [(self.buffers.get(a, i), self.buffers.get(b, i)) for i in range(self.buffers.count)]
        return all(x.tobytes() == y.tobytes() for x, y in [(self.values[a], self.values[b]), *pairs])

    def bytes_each(self) -> int:
        """Return about what an env will take, going by the first."""
        return 2 * self.values[0].nbytes + sum(
            self.buffers.get(0, i).nbytes for i in range(self.buffers.count)
        )

    def resize(self, count: int) -> None:
        """Make so many envs, all in the first one's initial state."""
        first, old, rows = self.initial(0), self.buffers, 2 * count + 1
        self.columns = np.repeat(self.values[first, : self._width, None], rows, axis=1)
        self.streams = np.zeros((rows, 4), np.uint32)
        self.count, self.scratch, self.buffers = count, 2 * count, EnvBuffers(rows)
        for number in range(old.count):
            self.buffers.add()
            if (values := old.get(first, number)).size:
                self.buffers.set(range(rows), number, values)
