"""An engine that also tells which trials a batch is made of, with their periods and conditions."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._batch import metadata
from neurogym_fast._batch.executor import CHECKED, OFFSET, TRIAL, Engine
from neurogym_fast._batch.groups import Group, Spaces
from neurogym_fast._compiler.plan import NeedsLoop, Plan, mismatch
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime.full_trials import Sampler
from neurogym_fast._runtime.interpreter import Status

Trial = tuple[int, dict[metadata.Label, Any]]  # its length and its description


class Covering(NamedTuple):
    """The trials in a batch, whole or not. `trial` and `step` are indexed by column and step."""

    columns: metadata.Columns
    lengths: np.ndarray
    trial: np.ndarray  # a position in `columns` and `lengths`
    step: np.ndarray  # within that trial


class _Part(NamedTuple):
    """Some trials, with the row of each, and its leaf if it is planned."""

    rows: np.ndarray
    lengths: np.ndarray
    columns: metadata.Columns
    leaves: Any = None


class DescribingEngine(Engine):
    """If any task has no plan, all run in the per-trial loop."""

    request = metadata.REQUEST

    def __init__(self, groups: list[Group], generators: Generators, spaces: Spaces, plan: bool) -> None:
        super().__init__(groups, generators, spaces, plan)
        self._layouts: dict[int, metadata.Layout] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_layouts": {}}

    def leave_plan(self, reason: str) -> None:
        """Go on in the per-trial loop."""
        super()._fall_back(NeedsLoop(0, reason))

    def _fall_back(self, failure: NeedsLoop) -> None:
        self.leave_plan(str(failure))

    def _layout(self, plan: Plan) -> metadata.Layout:
        number = id(plan.template)
        layout = self._layouts[number] = metadata.Layout.of(plan, self._layouts.get(number))
        return layout

    def _replay(self, plan: Plan, earlier: Any, rows: np.ndarray) -> _Part:
        """Describe a trial of each row, whose paths the plan has. `earlier` moves on."""
        layout, lengths = self._layout(plan), np.empty(len(rows), np.int64)
        tables = layout.tables(len(rows))
        if Sampler().describe(plan.code, earlier, rows, tables, lengths) != Status.DONE:
            raise RuntimeError("A plan could not repeat its own trials. Use engine='eager', and report this.")
        return _Part(rows, lengths, layout.columns(tables, lengths), tables.leaves)

    def _current(self, plan: Plan, row: int) -> _Part:
        """Describe the trial that a column stands at."""
        here = SimpleNamespace(key=self.key, cursors=self.cursors.copy(), state=self.state.copy())
        return self._replay(plan, here, np.array([row], np.int64))

    def _check(self, plan: Plan, row: int) -> None:
        """Compare the periods and conditions with the loop's too."""
        super()._check(plan, row)
        trial = int(self.cursors[row, TRIAL])
        if self.cursors[row, CHECKED] != trial + 1:
            return
        planned, checker = self._current(plan, row), plan.template.checker
        leaf = plan.leaves[planned.leaves[0]]
        self.slots.put(row, checker, leaf.loaded)
        metadata.forget_periods(checker.layers)
        with self.generators.diverting_global():
            *_, found = metadata.run_described(checker, self.generators, self.key, row, trial, self.keywords)
        if _spelt_out(planned.columns) != _spelt_out(metadata.from_descriptions([found], planned.lengths)):
            name = type(plan.template.layers[leaf.unit]).__name__
            raise mismatch(0, f"The planned periods or conditions of {name} differed from the loop's.")


def _spelt_out(found: metadata.Columns) -> str:
    return repr([(name, each.dtype, each.tolist()) for table in found for name, each in table.items()])


class DescribedStreams(DescribingEngine):
    """The machine describes a batch after filling it, by evaluating the same trials again.

    Attributes:
        covering: The trials of the last batch.
        latest: For each column, the last trial that became arrays in Python. Its rest may still be due.
    """

    covering: Covering | None = None

    def __init__(self, groups: list[Group], generators: Generators, spaces: Spaces, plan: bool) -> None:
        super().__init__(groups, generators, spaces, plan)
        self.latest: dict[int, Trial] = {}
        self._looped_trials: list[tuple[int, Trial]] = []

    def fill(self, ob: np.ndarray, gt: np.ndarray, cut: bool, thread_count: int) -> None:
        before = self.cursors.copy()
        offsets = before[:-1, OFFSET].copy()
        rests = [(row, self.latest[row]) for row in self._rests]
        for row, (length, _) in rests:
            offsets[row] = length - len(self._rests[row][0])
        self._looped_trials = []
        super().fill(ob, gt, cut, thread_count)

        in_python = rests + self._looped_trials
        rows = np.array([row for row, _ in in_python], np.int64)
        lengths = np.array([length for _, (length, _) in in_python], np.int64)
        parts = (
            [_Part(rows, lengths, metadata.from_descriptions([trial[1] for _, trial in in_python], lengths))]
            if in_python
            else []
        )
        if not self.looped:
            counts = self.cursors[:, TRIAL] - before[:, TRIAL] + (self.cursors[:, OFFSET] > 0)
            earlier = SimpleNamespace(key=self.key, cursors=before, state=self.slots.saved.copy())
            parts += [
                self._replay(self._plan(g), earlier, np.repeat(g.rows, counts[g.rows])) for g in self.groups
            ]
        self.covering = _covering(parts, offsets, len(ob))

    def _trials(self, group: Group, row: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if row in self._rests:
            yield self._rests.pop(row)
        while True:
            arrays = self._next_trial(group, row)
            self._looped_trials.append((row, self.latest[row]))
            yield arrays

    def _next_trial(self, group: Group, row: int, trusting: bool = False) -> tuple[np.ndarray, np.ndarray]:
        if not self.looped:  # the trial is under way, so the plan has its path
            _, lengths, found, _ = self._current(self._plan(group), row)
            tables: Any = zip((metadata.START, metadata.END, metadata.INFO), found, strict=True)
            description = {
                (kind, name): np.asarray(value) for kind, table in tables for name, value in table.items()
            }
            self.latest[row] = int(lengths[0]), description
            return super()._next_trial(group, row, trusting)
        copy, cursor = self._copies.get(row) or self._new_copy(group, row), self.cursors[row]
        metadata.forget_periods(copy.layers)
        ob, gt, description = metadata.run_described(
            copy, self.generators, self.key, row, cursor[TRIAL], self.keywords
        )
        self.latest[row] = len(ob), description
        offset, cursor[OFFSET] = cursor[OFFSET], 0
        cursor[TRIAL] += 1
        return ob[offset:], gt[offset:]


def _covering(parts: list[_Part], offsets: np.ndarray, steps: int) -> Covering:
    """Lay the trials of each row end to end. `offsets` says how far into a trial each column began."""
    rows = np.concatenate([part.rows for part in parts])
    lengths = np.concatenate([part.lengths for part in parts])
    found = parts[0].columns
    if len(parts) > 1:
        found = metadata.concatenated([part.columns for part in parts], [len(part.rows) for part in parts])
    order = np.argsort(rows, kind="stable")
    rows, own = rows[order], lengths[order]
    begins = np.cumsum(own) - own
    begins -= begins[np.searchsorted(rows, rows)] + offsets[rows]
    visible = np.minimum(begins + own, steps) - np.maximum(begins, 0)
    trial, begin = (np.repeat(values, visible).reshape(-1, steps) for values in (order, begins))
    return Covering(found, lengths, trial, np.arange(steps) - begin)
