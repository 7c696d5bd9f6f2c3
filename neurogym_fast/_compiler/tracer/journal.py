"""What one arm of a merged branch changes in place, so that the other arm can start from the same values."""

from __future__ import annotations

from copy import copy
from types import CellType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurogym_fast._compiler.tracer.values import Value

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.symbols import Symbols
    from neurogym_fast._compiler.tracer.windows import Window

_EMPTY_CELL: Value = CellType()  # it is less than any other, whatever that holds


class Items(NamedTuple):
    """What a list holds. With a `window`, the items are placeholders."""

    items: list[Value]
    window: Window | None


def contents_of(s: Symbols, held: Value) -> Value:
    """Return a snapshot: a lifted array, Items, a set, or a dict of items, attributes or a cell's value."""
    if type(held) is np.ndarray:
        return held.copy("K") if (content := s.content(held)) is held else content
    if isinstance(held, list):
        return Items(list(held), copy(s.heap.windows[id(held)][1]) if id(held) in s.heap.windows else None)
    if type(held) is CellType:
        return {"value": held.cell_contents} if held > _EMPTY_CELL else {}
    return set(held) if isinstance(held, set) else dict(held if isinstance(held, dict) else vars(held))


def put_back(s: Symbols, held: Value, contents: Value) -> None:
    if type(held) is np.ndarray:
        s.store(held, contents)
    elif isinstance(held, list):
        held[:] = contents.items
        s.heap.windows.pop(id(held), None)
        if contents.window:
            s.heap.windows[id(held)] = held, copy(contents.window)
    elif type(held) is not CellType:
        items: Value = held if isinstance(held, (dict, set)) else vars(held)
        items.clear()
        items.update(contents)
    elif contents:
        held.cell_contents = contents["value"]
    elif held > _EMPTY_CELL:
        del held.cell_contents


class Journal:
    """Attributes:
    before: By id, each object that the arm has changed, with what it held at first.
    born: By id, the objects that the arm has made, which the other cannot reach.
    """

    def __init__(self, s: Symbols) -> None:
        self._s = s
        self.before: dict[int, tuple[Value, Value]] = {}
        self.born: dict[int, Value] = {}

    def note(self, held: Value) -> None:
        if id(held) not in self.before and id(held) not in self.born:
            self.before[id(held)] = held, contents_of(self._s, held)

    def swap(self) -> None:
        """Undo the changes. A second call makes them again."""
        for key, (held, contents) in self.before.items():
            self.before[key] = held, contents_of(self._s, held)
            put_back(self._s, held, contents)
