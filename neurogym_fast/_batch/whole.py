"""An engine of one column that gives whole trials, with their periods and conditions."""

import math
import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._batch import columns, threads
from neurogym_fast._batch.engine import STOPPED, TRIAL, Engine, Group, Spaces
from neurogym_fast._batch.generator import Generators
from neurogym_fast._batch.plan import NeedsLoop, Plan, keyword_path
from neurogym_fast._batch.template import Template
from neurogym_fast._engine.evaluate import Status
from neurogym_fast._engine.sampler import STRETCH, Sampler

Allocate = Callable[[np.ndarray], list[np.ndarray] | None]
"""Takes the lengths, and returns `ob` and `gt`: packed, or padded and indexed by step and trial.

With None, nothing is painted.
"""
_local = threading.local()


def _sampler() -> Sampler:
    if not hasattr(_local, "sampler"):
        _local.sampler = Sampler()
    return _local.sampler


class Taken(NamedTuple):
    arrays: list[np.ndarray] | None
    lengths: np.ndarray
    columns: columns.Columns


class _Job:
    """The trials of one call. `varying` has a value for each, by keyword."""

    def __init__(self, engine: Engine, count: int, varying: dict[str, Any]) -> None:
        self.first, self.varying = int(engine.cursors[0, TRIAL]), varying
        self.lengths = np.empty(count, np.int64)
        paths = {} if engine.looped else {name: keyword_path(name, engine.keywords[name]) for name in varying}
        self.slots = np.array([engine.slots.slots[path].place for path in paths.values() if path], np.int64)
        self.values = np.empty((count, len(paths)))
        for i, name in enumerate(paths):
            self.values[:, i] = varying[name]

    def keywords(self, trial: int) -> dict[str, Any]:
        return {name: value_at(values, trial - self.first) for name, values in self.varying.items()}


def value_at(values: Any, i: int) -> Any:
    """Return one trial's value of a keyword. NumPy's numbers become Python's."""
    return values[i].item() if isinstance(values[i], np.generic) else values[i]


class WholeTrials(Engine):
    """If any task has no plan, all run in the per-trial loop."""

    describe = staticmethod(columns.describe)
    _job: _Job | None = None
    _layout: columns.Layout | None = None

    def __init__(self, template: Template, generators: Generators, spaces: Spaces, plan: bool) -> None:
        super().__init__([Group(template, [0])], generators, spaces, plan)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_layout": None}

    def take(
        self, count: int, varying: dict[str, Any], allocate: Allocate, packed: bool, thread_count: int | None
    ) -> Taken:
        """Return the next trials. While they are planned, keywords in `varying` must be numbers of one type."""
        job = self._job = _Job(self, count, varying)
        taken: list[Taken] = []
        looped: list[Any] = []

        def on_machine(code: Any, rows: np.ndarray) -> int:
            done = int(self.cursors[0, TRIAL]) - job.first
            if done:  # the plan is still growing, so the survey will have to start again
                status = _sampler().advance(code, self, job, done)
                if status == Status.DONE:
                    self.cursors[0, TRIAL], self.slots.values[:] = job.first, self.slots.saved
            if not done or status == Status.DONE:
                status, survey = self._survey(job, trusting=done > 0)
            self.cursors[0, STOPPED] = status
            if status != Status.DONE:
                return 1
            if arrays := allocate(job.lengths):
                self._paint(job, survey.states, arrays, packed, thread_count)
            taken.append(
                Taken(arrays, job.lengths, survey.layout.columns(survey.table, survey.leaves, job.lengths))
            )
            return 0

        try:
            if self._run(
                self.groups, lambda: None, on_machine, lambda group, _: self._loop(group, job, looped), 1
            ):
                return taken[0]
        finally:
            self._job = None
        if arrays := allocate(job.lengths):
            for side, array in enumerate(arrays):
                if packed:
                    np.concatenate([trial[side] for trial in looped], out=array)
                else:
                    for i, trial in enumerate(looped):
                        array[: job.lengths[i], i] = trial[side]
        return Taken(arrays, job.lengths, columns.from_descriptions([t[2] for t in looped], job.lengths))

    def _survey(self, job: _Job, trusting: bool) -> tuple[int, Any]:
        plan, count = self._plan(self.groups[0]), len(job.lengths)
        if self._layout is None or self._layout.leaves is not plan.leaves:
            self._layout = columns.Layout(plan.leaves)
        layout = self._layout
        layout.update()
        table, leaves = np.empty((layout.rows, count)), np.empty(count, np.int64)
        states = np.empty((math.ceil(count / STRETCH), self.state.shape[1]))
        status = _sampler().survey(plan.code, self, job, trusting, layout.places, table, leaves, states)
        return status, SimpleNamespace(layout=layout, table=table, leaves=leaves, states=states)

    def _paint(
        self, job: _Job, states: np.ndarray, arrays: list[np.ndarray], packed: bool, thread_count: int | None
    ) -> None:
        code, count = self._plan(self.groups[0]).code, len(job.lengths)
        ob, gt = (a.reshape(len(a), 1 if packed else count, -1) for a in arrays)
        offsets = np.cumsum(job.lengths) - job.lengths if packed else None
        failures = []

        def work(stretches: np.ndarray) -> int:
            first, stop = int(stretches[0]) * STRETCH, min(count, (int(stretches[-1]) + 1) * STRETCH)
            own = SimpleNamespace(
                key=self.key, cursors=np.zeros_like(self.cursors[:1]), state=states[stretches[:1]]
            )
            own.cursors[0, TRIAL] = job.first + first
            status = _sampler().paint(
                code, own, job, first, stop, ob, gt, -1 if offsets is None else offsets[first]
            )
            if status != Status.DONE:
                failures.append(status)
            return 0

        threads.share(work, np.arange(len(states)), thread_count or threads.automatic_count(ob.nbytes))
        if failures:
            super()._resolve(
                self._plan(self.groups[0]),
                0,
                Status.NO_MEMORY if Status.NO_MEMORY in failures else Status.FAULT,
            )

    def _loop(self, group: Group, job: _Job, trials: list[Any]) -> None:
        copy = self._copies.get(0) or self._new_copy(group, 0)
        for layer in copy.layers:
            columns.forget_periods(layer)
        for i, trial in enumerate(range(job.first, job.first + len(job.lengths))):
            keywords = self.keywords | job.keywords(trial)
            ob, gt, found = columns.run_described(copy, self.generators, self.key, 0, trial, keywords)
            self.cursors[0, TRIAL] += 1
            job.lengths[i] = len(ob)
            trials.append((*fitted(ob, gt, self.spaces), found))

    def _resolve(self, plan: Plan, row: int, status: int) -> None:
        if self._job is not None:
            self.keywords = self.keywords | self._job.keywords(int(self.cursors[row, TRIAL]))
        super()._resolve(plan, row, status)

    def leave_plan(self, reason: str) -> None:
        """Go on in the per-trial loop."""
        super()._fall_back(NeedsLoop(0, reason))

    def _fall_back(self, failure: NeedsLoop) -> None:
        self.leave_plan(str(failure))


def fitted(ob: Any, gt: Any, spaces: Spaces) -> list[np.ndarray]:
    """Return copies of a trial's arrays with the dtypes of the spaces, or raise if their shapes differ."""
    arrays = [np.array(array[: len(ob)], dtype) for array, (_, dtype) in zip((ob, gt), spaces, strict=True)]
    if any(array.shape[1:] != shape for array, (shape, _) in zip(arrays, spaces, strict=True)):
        raise ValueError(
            f"A trial has ob of shape {np.shape(ob)} and gt of shape {np.shape(gt)}, but the spaces call for "
            f"rows of shape {spaces[0][0]} and {spaces[1][0]}. All tasks in a batch need those."
        )
    return arrays
