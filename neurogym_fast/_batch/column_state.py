"""Where the columns of a batch stand, as plain data, and the one way to undo a job's changes to that."""

from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._compiler.plan import keyword_path
from neurogym_fast._compiler.state import State, decode
from neurogym_fast._runtime.columns import FIELDS, TRIAL, Columns, Key
from neurogym_fast._template.template import Copy

COLUMN_BYTES = 2 * 8 * FIELDS + 3 * 8 * 8 + 64  # at least: cursors, state, and indices while a job runs
_PROBE_KEY = (1, 2, 3)

Trial = tuple[np.ndarray, np.ndarray, Any]  # `ob`, `gt`, and what the executor's Describer says of the trial


class Position(NamedTuple):
    """Which random numbers a trial draws."""

    key: Key
    column: int
    trial: int


class ColumnState:
    """A row for each of `count` columns. One more row, the last, runs trials that nobody receives.

    It has the attributes of `Columns`, so the machine can move it on.

    Attributes:
        slots: What planned tasks keep between trials.
        copies: The task of each row that has run trials in Python.
        rests: What is left of the trials that the last batch ended in, unless a plan can render that again.
        keywords: What `new_trial` is called with.
        listed: Those of the keywords that are not numbers, and have a value for each trial.
        looped: The units of the template that run in Python. 0 stands for all.
        reasons: Why they do.
    """

    listed: frozenset[str] = frozenset()

    def __init__(self, count: int) -> None:
        self.count = count
        self.key: Key = (0, 0, 0)
        self.streams: np.ndarray | None = None
        self.cursors = np.zeros((count + 1, FIELDS), np.int64)
        self.slots = State(count + 1)
        self.copies: dict[int, Copy] = {}
        self.rests: dict[int, Trial] = {}
        self.keywords: dict[str, Any] = {}
        self.looped: set[int] = set()
        self.reasons: list[str] = []
        self.saved_cursors = self.cursors.copy()  # with `slots.saved`, in the rows that `is_saved` marks
        self.is_saved = np.zeros(count + 1, bool)
        self._saved_rests: dict[int, Trial] = {}

    state: Any = property(attrgetter("slots.values"))

    def position(self, row: int) -> Position:
        """Return that of a row's current trial."""
        if self.streams is None:
            return Position(self.key, row, self.cursors.item(row, TRIAL))
        *key, column = self.streams[row].tolist()
        return Position(tuple(key), column, self.cursors.item(row, TRIAL))

    def separate_streams(self) -> np.ndarray:
        """Return `streams`, in which each row can be given its own. The last is the same for any seed."""
        if self.streams is None:
            self.streams = np.empty((self.count + 1, 4), np.uint32)
            self.streams[:, :3], self.streams[:, 3] = self.key, np.arange(self.count + 1)
            self.streams[-1, :3] = _PROBE_KEY
        return self.streams

    def alone(self, row: int) -> Columns:
        """Return a copy of one row, which the machine can move on without effect."""
        key, column, _ = self.position(row)
        return Columns(key, np.array([[*key, column]], np.uint32), self.cursors[[row]], self.state[[row]])

    def keywords_in(self, row: int, copy: Copy) -> dict[str, Any]:
        """Return the keywords of a row's planned trial, some of which are in its slots."""
        return {
            name: decode(*self.slots.read(self.slots.slots[path], row), copy)
            if (path := keyword_path(name, value, self.listed))
            else value
            for name, value in self.keywords.items()
        }

    def begin(self) -> None:
        """Make this the point that `roll_back` returns to. Each row must be saved before it changes."""
        self.is_saved.fill(False)
        self._saved_rests = dict(self.rests)

    def save_all(self) -> None:
        """Save all rows, for a job in which the machine does not save each as it comes to it."""
        self.saved_cursors[:], self.slots.saved[:] = self.cursors, self.slots.values
        self.is_saved.fill(True)

    def roll_back(self) -> None:
        rows = self.is_saved
        self.cursors[rows], self.slots.values[rows] = self.saved_cursors[rows], self.slots.saved[rows]
        self.rests = dict(self._saved_rests)

    def end(self) -> None:
        self._saved_rests = {}
