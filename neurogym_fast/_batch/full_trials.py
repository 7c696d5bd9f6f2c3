"""An engine of one column that gives whole trials, with their periods and conditions."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._base.errors import check_fits
from neurogym_fast._batch import metadata
from neurogym_fast._batch.executor import STOPPED, TRIAL, Engine
from neurogym_fast._batch.groups import Group, Spaces
from neurogym_fast._batch.streams import DescribingEngine
from neurogym_fast._compiler.plan import NeedsLoop, Plan, keyword_path
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime import threads
from neurogym_fast._runtime.buffers import Buffers
from neurogym_fast._runtime.full_trials import STRETCH, Form
from neurogym_fast._runtime.interpreter import Status

_LARGE = 1 << 27  # bytes. Larger batches are not made on a guess, and their memory is not kept for reuse.


class _Local(threading.local):
    def __init__(self) -> None:
        self.buffers: list[Buffers | None] = [None, None]


_local = _Local()


class Taken(NamedTuple):
    arrays: list[np.ndarray] | None  # `ob` and `gt`, unless a trial exceeds the length that was asked for
    lengths: np.ndarray
    columns: metadata.Columns


class Job:
    """The trials of one call.

    Args:
        varying: For some keywords, a value for each trial. Plans need those to be numbers of one type.
        length: The steps to pad to. With None, those of the longest trial.
        thread_count: With None, as many as pay.
    """

    def __init__(
        self, count: int, varying: dict[str, Any], form: Form, length: int | None, thread_count: int | None
    ) -> None:
        self.count, self.varying, self.form = count, varying, form
        self.length, self.thread_count = length, thread_count

    attend: Any

    def bind(self, engine: Engine) -> None:
        """Start at the engine's current trial, and give the machine the keywords that vary."""
        self.first = int(engine.cursors[0, TRIAL])
        self.lengths = np.empty(self.count, np.int64)
        names = [] if engine.looped else list(self.varying)
        paths: list[Any] = [keyword_path(name, engine.keywords[name]) for name in names]
        self.slots = np.array([engine.slots.slots[path].place for path in paths], np.int64)
        self.values = np.empty((self.count, len(names)))
        for i, name in enumerate(names):
            self.values[:, i] = self.varying[name]

    def keywords(self, trial: int) -> dict[str, Any]:
        return {name: value_at(values, trial - self.first) for name, values in self.varying.items()}

    def axes(self, steps: int) -> tuple[int, int]:
        """Return the first two axes of arrays with room for `steps` a trial."""
        if self.form == Form.PACKED:
            return self.count * steps, 1
        return (steps, self.count) if self.form == Form.TIME_MAJOR else (self.count, steps)

    def needed_axes(self) -> tuple[int, int] | None:
        """Return those that the surveyed trials need, or None if one is too long."""
        if self.form == Form.PACKED:
            return int(self.lengths.sum()), 1
        longest = int(self.lengths.max())
        return None if self.length and longest > self.length else self.axes(self.length or longest)


def value_at(values: Any, i: int) -> Any:
    """Return one trial's value of a keyword. NumPy's numbers become Python's."""
    return values[i].item() if isinstance(values[i], np.generic) else values[i]


class WholeTrials(DescribingEngine):
    _job: Job | None = None

    def __init__(self, groups: list[Group], generators: Generators, spaces: Spaces, plan: bool) -> None:
        super().__init__(groups, generators, spaces, plan)
        self._step_bytes = sum(math.prod(shape) * dtype.itemsize for shape, dtype in spaces)
        self._longest: list[int] = []  # in each of the last calls

    def take(self, job: Job) -> Taken:
        """Return the next trials."""
        steps = job.length or 1
        if not job.length and job.form != Form.PACKED and job.count * self._step_bytes > _LARGE >> 4:
            steps = self.longest_trial(0, 0)  # surveying them all would take long, and much memory
        self.check_fits(job.axes(steps))
        job.bind(self)
        job.attend = self.attend
        taken: list[Taken] = []
        looped: list[Any] = []

        def on_machine(plan: Plan, rows: np.ndarray) -> int:
            status = self.cursors[0, STOPPED] = self._on_machine(job, plan.code, taken)
            return status != Status.DONE

        self._job = job
        try:
            if self._run(self.groups, self._save, on_machine, lambda *_: self._loop(job, looped)):
                return taken[0]
        finally:
            self._job = None
        described = metadata.from_descriptions([trial[2] for trial in looped], job.lengths)
        return Taken(self._joined(job, looped), job.lengths, described)

    def _on_machine(self, job: Job, code: Any, taken: list[Taken]) -> int:
        done = int(self.cursors[0, TRIAL]) - job.first
        if done:  # the plan is growing: let it grow for all these trials, and then survey them afresh
            if (status := threads.local.sampler.advance(code, self, job, done)) != Status.DONE:
                return status
            self.cursors[0, TRIAL], self.slots.values[:] = job.first, self.slots.saved
        layout = self._layout(self._plan(self.groups[0]))
        tables = layout.tables(job.count)
        states = np.empty((math.ceil(job.count / STRETCH), self.state.shape[1]))
        arrays = self._guessed_arrays(job)
        status, is_painted = threads.local.sampler.survey(
            code, self, job, done > 0, tables, states, arrays, job.form
        )
        if status != Status.DONE:
            return status

        self._longest = [int(job.lengths.max()), *self._longest[:7]]
        if (axes := job.needed_axes()) is None:
            arrays = None
        elif arrays and is_painted and arrays[0].shape[1] == axes[1]:
            arrays = [array[: axes[0]] for array in arrays]
        else:
            del arrays
            arrays = self._arrays(axes)
            self._paint(job, code, states, arrays)
        taken.append(Taken(arrays, job.lengths, layout.columns(tables, job.lengths)))
        return Status.DONE

    def _guessed_arrays(self, job: Job) -> list[np.ndarray] | None:
        """Return arrays that the trials will probably fit, if painting them during the survey pays."""
        steps = job.length or max(self._longest, default=0)
        nbytes = steps * job.count * self._step_bytes
        if not 0 < nbytes <= _LARGE or (job.thread_count or threads.automatic_count(nbytes)) > 1:
            return None
        if job.form == Form.TRIAL_MAJOR and not job.length and min(self._longest) < steps:
            return None  # only the first axis can be trimmed afterwards
        return self._arrays(job.axes(steps))

    def _arrays(self, axes: tuple[int, int]) -> list[np.ndarray]:
        """Return uninitialised arrays."""
        if self.check_fits(axes) > _LARGE:
            return [np.empty((*axes, *shape), dtype) for shape, dtype in self.spaces]
        # The first axis has room to spare. Blocks whose size changes with each call would fragment the heap.
        arrays, rows = [], axes[0]
        for i, (shape, dtype) in enumerate(self.spaces):
            kept, rest = _local.buffers[i], (axes[1], *shape)
            if not (
                kept and (kept.shape[1:], kept.dtype) == (rest, dtype) and rows <= kept.shape[0] <= 2 * rows
            ):
                kept = _local.buffers[i] = Buffers((rows + rows // 16, *rest), dtype)
            arrays.append(kept.take()[:rows])
        return arrays

    def check_fits(self, axes: tuple[int, int]) -> int:
        """Return the bytes of arrays with these first axes, or raise if they cannot be had."""
        nbytes = math.prod(axes) * self._step_bytes
        if nbytes > _LARGE:
            check_fits(nbytes, "This batch of trials", "Ask for fewer at a time, as a TrialDataset does.")
        return nbytes

    def _paint(self, job: Job, code: Any, states: np.ndarray, arrays: list[np.ndarray]) -> None:
        status = threads.render_trials(job.thread_count, code, self.key, job, states, arrays)
        if status == Status.NO_MEMORY:
            raise MemoryError("A trial does not fit in memory. Shorten its periods, or raise dt.")
        if status != Status.DONE:
            raise NeedsLoop(0, "A trial writes to steps or channels that it does not have.")

    def _loop(self, job: Job, trials: list[Any]) -> None:
        copy = self._copies.get(0) or self._new_copy(self.groups[0], 0)
        metadata.forget_periods(copy.layers)
        for i, trial in enumerate(range(job.first, job.first + job.count)):
            keywords = self.keywords | job.keywords(trial)
            ob, gt, found = metadata.run_described(copy, self.generators, self.key, 0, trial, keywords)
            self.cursors[0, TRIAL] += 1
            job.lengths[i] = len(ob)
            trials.append((*_fitted(ob, gt, self.spaces), found))

    def _joined(self, job: Job, trials: list[Any]) -> list[np.ndarray] | None:
        if (axes := job.needed_axes()) is None:
            return None
        arrays = self._arrays(axes)
        for side, array in enumerate(arrays):
            if job.form == Form.PACKED:
                np.concatenate([trial[side] for trial in trials], out=array[:, 0])
                continue
            array.fill(0)
            for column, trial in zip(
                array.swapaxes(0, int(job.form == Form.TIME_MAJOR)), trials, strict=True
            ):
                column[: len(trial[side])] = trial[side]
        return arrays

    def attend(self, status: int) -> None:
        """Check the current trial, or just let Python see to signals. The survey then goes on."""
        self._resolve(self._plan(self.groups[0]), 0, status)

    def _resolve(self, plan: Plan, row: int, status: int) -> None:
        if self._job is not None:
            self.keywords = self.keywords | self._job.keywords(int(self.cursors[row, TRIAL]))
        super()._resolve(plan, row, status)


def _fitted(ob: Any, gt: Any, spaces: Spaces) -> list[np.ndarray]:
    """Return copies of a trial's arrays with the dtypes of the spaces, or raise if their shapes differ."""
    arrays = [np.array(array[: len(ob)], dtype) for array, (_, dtype) in zip((ob, gt), spaces, strict=True)]
    if any(array.shape[1:] != shape for array, (shape, _) in zip(arrays, spaces, strict=True)):
        raise ValueError(
            f"A trial has ob of shape {np.shape(ob)} and gt of shape {np.shape(gt)}, but the spaces call for "
            f"rows of shape {spaces[0][0]} and {spaces[1][0]}. All tasks in a batch need those."
        )
    return arrays
