"""What a task carries from one trial to the next, for all columns, as a matrix that the machine updates.

A slot holds one attribute, dict entry or list item. Its tag says what kind of value that is: a type of
number, whose value is in the matrix, or one particular constant.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from neurogym_fast._compiler.tracer.symbols import is_numeric
from neurogym_fast._compiler.tracer.values import ATOMS
from neurogym_fast._template.template import MISSING, Copy, Path

Tag = tuple[Any, ...]
LOST: Tag = ("lost",)  # an array, list or other object, which the machine does not keep
ORIGINAL: Tag = ("original",)  # such an object, while it still is the template's own
KEYWORDS = -1  # the layer number under which numeric keywords are slots


def encode(value: Any, copy: Copy) -> tuple[Tag, float]:
    if type(value) is not np.ndarray and is_numeric(value):
        return ("number", type(value)), float(value)
    if value is MISSING:
        return ("missing",), 0
    if _is_constant(value):
        return ("constant", repr(value), value), 0
    number = next((i for i, layer in enumerate(copy.layers) if layer is value), None)
    return (LOST if number is None else ("layer", number)), 0


def encode_setting(value: Any, copy: Copy) -> tuple[Tag, float]:
    """Encode a value that the template has, or has been given."""
    tag, number = encode(value, copy)
    return (ORIGINAL if tag == LOST or type(value) is tuple else tag), number


def _is_constant(value: Any) -> bool:
    return type(value) in ATOMS or (type(value) is tuple and all(map(_is_constant, value)))


def decode(tag: Tag, number: float, copy: Copy) -> Any:
    if tag[0] == "number":
        return tag[1](number)
    return copy.layers[tag[1]] if tag[0] == "layer" else tag[2] if tag[0] == "constant" else MISSING


class Slot:
    """Where a value is in a row. The tag needs a place too, once there can be more than one."""

    def __init__(self, place: int) -> None:
        self.place = place
        self.tags: list[Tag] = []
        self.tag_place: int | None = None

    def read(self, row: np.ndarray) -> tuple[Tag, float]:
        return self.tags[0 if self.tag_place is None else int(row[self.tag_place])], row[self.place]


class Record:
    """The last trial of each column that left certain lost values behind. Running it again restores them.

    Attributes:
        trial_place: The place of that trial's number, or of -1.
        loaded: For each slot that it read, the tag, and the place of the value that it had then.
    """

    def __init__(self, trial_place: int, loaded: dict[Path, tuple[Tag, int]], layers: set[int]) -> None:
        self.trial_place, self.loaded, self.layers = trial_place, loaded, layers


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

    def _place(self, value: float = 0) -> int:
        if self._width == self.values.shape[1]:
            more = np.zeros((len(self.values), max(8, self._width // 32 * 8)))
            self.values, self.initial, self.saved = (np.concatenate((m, more), 1) for m in self._matrices)
        for matrix in self._matrices:
            matrix[:, self._width] = value
        self._width += 1
        return self._width - 1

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
        # A schedule will soon choose another layer, and making room only then would discard the plan.
        widens = slot.tag_place is None and (len(slot.tags) == 2 or tag[0] == "layer")
        if widens:
            slot.tag_place = self._place()
        return widens

    def assign(self, slot: Slot, rows: Any, tag: Tag, number: float, *, for_good: bool = True) -> bool:
        """Set a value, `for_good` also as the initial one. Return what `allow` does."""
        widened = self.allow(slot, tag)
        for matrix in self._matrices if for_good else (self.values,):
            matrix[rows, slot.place] = number
            if slot.tag_place is not None:
                matrix[rows, slot.tag_place] = slot.tags.index(tag)
        return widened

    def read(self, slot: Slot, row: int) -> tuple[Tag, float]:
        return slot.read(self.values[row])

    def record(self, lost: frozenset[Path], loaded: dict[Path, Tag]) -> Record:
        key = lost, frozenset(loaded.items())
        if key not in self.records:
            places = {path: (tag, self._place() if tag[0] == "number" else 0) for path, tag in loaded.items()}
            self.records[key] = Record(self._place(-1), places, {path[0] for path in (*lost, *loaded)})
        return self.records[key]

    def put(self, row: int, copy: Copy, paths: Iterable[Path]) -> None:
        """Give a copy the values of a row."""
        for path in paths:
            tag, number = self.read(self.slots[path], row)
            if tag not in (LOST, ORIGINAL) and path[0] != KEYWORDS:
                copy.set(path, decode(tag, number, copy))

    def restore(
        self, row: int, copy: Copy, skip: set[int], rerun: Callable[[int, dict[str, Any]], Any]
    ) -> None:
        """Bring a copy to where the machine has taken this row, apart from the layers in `skip`."""
        values = self.values[row]
        records = [r for r in self.records.values() if values[r.trial_place] >= 0 and not r.layers & skip]
        for record in sorted(records, key=lambda record: values[record.trial_place]):
            keywords = {}
            for path, (tag, place) in record.loaded.items():
                value = decode(tag, values[place], copy)
                if path[0] == KEYWORDS:
                    keywords[path[1]] = value
                elif tag != ORIGINAL:
                    copy.set(path, value)
            rerun(int(values[record.trial_place]), keywords)
        self.put(row, copy, [path for path in self.slots if path[0] not in skip])
