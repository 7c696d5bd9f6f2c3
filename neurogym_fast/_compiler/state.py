"""What a task carries from one trial to the next, for all columns, as a matrix that the machine updates.

A slot holds one attribute, dict entry or list item. Its tag says what kind of value that is: a type of
number, whose value is in the matrix, one particular constant, or a kept array or container (`kept.py`).
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from neurogym_fast._compiler.kept import MAX_DEPTH, Unpacker, constant_tag, is_constant, size_of
from neurogym_fast._compiler.kept import Tag as Tag
from neurogym_fast._compiler.tracer.values import is_numeric
from neurogym_fast._template.inspection import same
from neurogym_fast._template.template import MISSING, Copy, Path

LOST: Tag = ("lost",)  # an array, list or other object that no plan has needed to keep
ORIGINAL: Tag = ("original",)  # such an object, while it still is the template's own
KEYWORDS = -1  # the layer number under which numeric keywords are slots


def encode(value: Any, copy: Copy) -> tuple[Tag, float]:
    if type(value) is not np.ndarray and is_numeric(value):
        return ("number", type(value)), float(value)
    if value is MISSING:
        return ("missing",), 0
    if is_constant(value):
        return constant_tag(value), 0
    number = next((i for i, layer in enumerate(copy.layers) if layer is value), None)
    return (LOST if number is None else ("layer", number)), 0


def encode_setting(value: Any, copy: Copy) -> tuple[Tag, float]:
    """Encode a value that the template has, or has been given."""
    tag, number = encode(value, copy)
    return (ORIGINAL if tag == LOST or type(value) is tuple else tag), number


def object_tag(state: "State", paths: dict[int, Path], value: Any) -> Tag | None:
    """Return the tag for one of a task's own objects, if no trial puts another in its place."""
    path = paths.get(id(value))
    if path is None or any(
        path[:end] in state.slots or path[:end] in state.lost for end in range(2, len(path) + 1)
    ):
        return None
    return "object", path


def decode(tag: Tag, number: Any, copy: Copy) -> Any:
    if tag[0] == "number":
        return tag[1](number)
    if tag[0] == "kept":
        return Unpacker(number, [decode(each, 0, copy) for each in tag[2]]).value(tag[1])
    if tag[0] == "object":
        return copy.get(tag[1])
    return copy.layers[tag[1]] if tag[0] == "layer" else tag[2] if tag[0] == "constant" else MISSING


def _capacity(size: int) -> int:
    return 1 << max(size - 1, 3).bit_length()


class Slot:
    """Where a value is in a row. The tag needs a place too, once there can be more than one.

    Attributes:
        runs: Where the numbers of kept values lie, by the most that fit. Most slots have none.
    """

    runs: dict[int, int] = {}  # noqa: RUF012

    def __init__(self, place: int) -> None:
        self.place = place
        self.tags: list[Tag] = []
        self.tag_place: int | None = None

    @property
    def pool(self) -> tuple[Tag, ...]:
        return max((tag[2] for tag in self.tags if tag[0] == "kept"), key=len, default=())

    def run_for(self, size: int) -> int:
        return self.runs[_capacity(size)]

    def read(self, row: np.ndarray) -> tuple[Tag, Any]:
        tag = self.tags[0 if self.tag_place is None else int(row[self.tag_place])]
        if tag[0] != "kept":
            return tag, row[self.place]
        first = self.run_for(size := size_of(tag[1]))
        return tag, row[first : first + size]


class Record:
    """The last trial of each column that left certain lost values behind. Running it again restores them.

    Attributes:
        trial_place: The place of that trial's number, or of -1.
        loaded: For each slot that it read, the tag, and the place of the value that it had then. A kept value
            has ("run", capacity), and there the number of its tag, followed by its own numbers.
    """

    def __init__(self, trial_place: int, loaded: dict[Path, tuple[Tag, int]], layers: set[int]) -> None:
        self.trial_place, self.loaded, self.layers = trial_place, loaded, layers


def saved_count(tag: Tag) -> int:
    """Return how many numbers a Record has for a slot."""
    return 1 + tag[1] if tag[0] == "run" else int(tag[0] == "number")


class State:
    """The slots and their values, a row for each column.

    Attributes:
        values: The present values.
        initial: The values before the first trial, with the user's edits.
        saved: Room for the values from before a job, which is kept as wide as the others.
        changed: The paths of the containers in which trials change something.
    """

    def __init__(self, rows: int) -> None:
        self.values, self.initial, self.saved = (np.zeros((rows, 8)) for _ in range(3))
        self.slots: dict[Path, Slot] = {}
        self.records: dict[Any, Record] = {}
        self.lost: set[Path] = set()  # outputs of a trial, such as `ob`, which need no slot
        self.changed: set[Path] = set()
        self.key_orders: dict[Path, set[tuple[Any, ...]]] = {}  # in which paths write to each container
        self.ordered: set[Path] = set()  # the dicts whose order of added keys some path depends on
        self._width = 0

    def _place(self, value: float = 0, count: int = 1) -> int:
        if self._width + count > self.values.shape[1]:
            more = np.zeros((len(self.values), max(8, self._width // 32 * 8, count)))
            self.values, self.initial, self.saved = (np.concatenate((m, more), 1) for m in self._matrices)
        for matrix in self._matrices:
            matrix[:, self._width : self._width + count] = value
        self._width += count
        return self._width - count

    def make_run(self, slot: Slot, size: int) -> None:
        if (capacity := _capacity(size)) not in slot.runs:
            slot.runs = slot.runs | {capacity: self._place(0, capacity)}

    def has_reference(self, path: Path = ()) -> bool:
        """Whether a kept value may hold one of the task's own objects from this path, or from inside it."""
        tags = (
            each
            for slot in self.slots.values()
            if slot.runs
            for tag in slot.tags
            if tag[0] == "kept"
            for each in tag[2]
        )
        return any(tag[0] == "object" and tag[1][: len(path)] == path for tag in tags)

    def has_left(self, row: int, path: Path) -> bool:
        """Whether one of a row's trials has left a value at this path that the state does not hold."""
        places = (record.trial_place for (lost, _), record in self.records.items() if path in lost)
        return any(self.values[row, place] >= 0 for place in places)

    @property
    def _matrices(self) -> tuple[np.ndarray, ...]:
        return self.values, self.initial, self.saved

    def add_slot(self, path: Path, defaults: Iterable[tuple[Any, Tag, float]]) -> Slot:
        """Start to keep `path`, given (rows, tag, number) for each group of columns."""
        slot = self.slots[path] = Slot(self._place())
        self.changed.add(path[:-1])
        for rows, tag, number in defaults:
            self.assign(slot, rows, tag, number)
        return slot

    def allow(self, slot: Slot, tag: Tag) -> bool:
        """Let a slot take this tag. Return whether that ends its having just one."""
        if tag in slot.tags:
            return False
        slot.tags.append(tag)
        if tag[0] == "kept":
            self.make_run(slot, size_of(tag[1]))
        # A schedule will soon choose another layer, and making room only then would discard the plan.
        widens = slot.tag_place is None and (len(slot.tags) == 2 or tag[0] == "layer")
        if widens:
            slot.tag_place = self._place()
        return widens

    def assign(self, slot: Slot, rows: Any, tag: Tag, number: Any, *, for_good: bool = True) -> bool:
        """Set a value, `for_good` also as the initial one. Return what `allow` does."""
        widened = self.allow(slot, tag)
        for matrix in self._matrices if for_good else (self.values,):
            if tag[0] == "kept":
                matrix[rows, (first := slot.run_for(len(number))) : first + len(number)] = number
            else:
                matrix[rows, slot.place] = number
            if slot.tag_place is not None:
                matrix[rows, slot.tag_place] = slot.tags.index(tag)
        return widened

    def read(self, slot: Slot, row: int) -> tuple[Tag, Any]:
        return slot.read(self.values[row])

    def record(self, lost: frozenset[Path], loaded: dict[Path, Tag]) -> Record:
        loaded = {
            path: ("run", _capacity(size_of(tag[1]))) if tag[0] == "kept" else tag
            for path, tag in loaded.items()
        }
        key = lost, frozenset(loaded.items())
        if key not in self.records:
            places = {
                path: (tag, self._place(0, count) if (count := saved_count(tag)) else 0)
                for path, tag in loaded.items()
            }
            self.records[key] = Record(self._place(-1), places, {path[0] for path in (*lost, *loaded)})
        return self.records[key]

    def put(self, row: int, copy: Copy, paths: Iterable[Path], values: np.ndarray | None = None) -> None:
        """Give a copy the values of a row, or else these."""
        values = self.values[row] if values is None else values
        for path in paths:
            tag, number = self.slots[path].read(values)
            if tag not in (LOST, ORIGINAL) and path[0] != KEYWORDS and not self._is_replaced(path, values):
                copy.set(path, decode(tag, number, copy))

    def _is_replaced(self, path: Path, values: np.ndarray) -> bool:
        """Whether a trial has put something else in the place of a container on the way to a slot."""
        outer = (self.slots.get(path[:end]) for end in range(2, len(path)))
        return any(slot and slot.read(values)[0] != ORIGINAL for slot in outer)

    def restore(
        self, row: int, copy: Copy, skip: set[int], rerun: Callable[[int, dict[str, Any]], Any]
    ) -> None:
        """Bring a copy to where the machine has taken this row, apart from the layers in `skip`."""
        values = self.values[row]
        kept = [path for path, slot in self.slots.items() if slot.runs and path[0] not in skip]
        records = [r for r in self.records.values() if values[r.trial_place] >= 0 and not r.layers & skip]
        for record in sorted(records, key=lambda record: values[record.trial_place]):
            keywords, unread = {}, [path for path in kept if path not in record.loaded]
            later = {path: copy.get(path) for path in unread}
            self.put(row, copy, unread, self.initial[row])  # it may have run before they were kept
            earlier = {path: copy.get(path) for path in unread}
            for path, (tag, place) in record.loaded.items():
                if tag[0] == "run":
                    self._put_kept(copy, path, self.slots[path].tags[int(values[place])], values[place + 1 :])
                    continue
                value = decode(tag, values[place], copy)
                if path[0] == KEYWORDS:
                    keywords[path[1]] = value
                elif tag != ORIGINAL:
                    copy.set(path, value)
            rerun(int(values[record.trial_place]), keywords)
            for path in unread:
                if copy.get(path) is earlier[path]:
                    copy.set(path, later[path])
        for path in [path for path in self.slots if path[0] not in skip]:
            tag, number = self.read(self.slots[path], row)
            if tag[0] == "kept":
                self._put_kept(copy, path, tag, number)
            else:
                self.put(row, copy, [path])

    @staticmethod
    def _put_kept(copy: Copy, path: Path, tag: Tag, numbers: np.ndarray) -> None:
        """An equal value that a rerun has left stays, since it may also be held under another name."""
        if not same(value := decode(tag, numbers, copy), copy.get(path), 2 * MAX_DEPTH):
            copy.set(path, value)
