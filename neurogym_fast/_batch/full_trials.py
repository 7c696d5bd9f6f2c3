"""Whole trials from an executor of one column, with their periods and conditions."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._base.errors import check_fits, trial_too_large
from neurogym_fast._batch.column_state import Trial
from neurogym_fast._batch.describing import MetadataDescriber, metadata_of
from neurogym_fast._batch.executor import Executor
from neurogym_fast._batch.metadata import Metadata
from neurogym_fast._batch.plan_cache import Group, Spaces
from neurogym_fast._compiler.plan import NeedsLoop, Plan, keyword_path
from neurogym_fast._runtime import threads
from neurogym_fast._runtime.buffers import Buffers
from neurogym_fast._runtime.columns import STOPPED, TRIAL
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
    metadata: Metadata


def value_at(values: Any, i: int) -> Any:
    """Return one trial's value of a keyword. NumPy's numbers become Python's."""
    return values[i].item() if isinstance(values[i], np.generic) else values[i]


def checked_bytes(spaces: Spaces, steps: int) -> int:
    """Return the bytes of arrays with so many steps in all, or raise if they cannot be had."""
    nbytes = steps * sum([math.prod(shape) * dtype.itemsize for shape, dtype in spaces])
    if nbytes > _LARGE:
        check_fits(nbytes, "This batch of trials", "Ask for fewer at a time, as a TrialDataset does.")
    return nbytes


class Take:
    """The job of taking an executor's next `count` trials.

    Args:
        varying: For some keywords, a value for each trial. Plans need numbers, or listed text.
        length: The steps to pad to. With None, those of the longest trial.
        thread_count: With None, as many as pay.
        longest: The steps of the longest trial in each of the last jobs.

    Attributes:
        slots: For the machine, the places of the keywords that vary, and in `values` a row for each trial.
    """

    def __init__(
        self,
        executor: Executor,
        count: int,
        varying: dict[str, Any],
        form: Form,
        length: int | None,
        thread_count: int | None,
        longest: list[int],
    ) -> None:
        self.executor, self.state, self.spaces = executor, executor.state, executor.spaces
        self.count, self.varying, self.form = count, varying, form
        self.length, self.thread_count, self.longest = length, thread_count, longest
        self.step_bytes = checked_bytes(self.spaces, 1)
        self.taken: Taken

    def run(self) -> Taken:
        state, steps = self.state, self.length or 1
        if not self.length and self.form != Form.PACKED and self.count * self.step_bytes > _LARGE >> 4:
            steps = self.executor.longest_trial(0, 0)  # surveying them all would take long, and much memory
        checked_bytes(self.spaces, self.count * steps)
        self.first, self.lengths = state.cursors.item(0, TRIAL), np.empty(self.count, np.int64)
        names = [] if 0 in state.looped else list(self.varying)
        self.slots, self.values = np.empty(len(names), np.int64), np.empty((self.count, len(names)))
        for i, name in enumerate(names):
            if name in state.listed:
                values = [value_at(self.varying[name], trial) for trial in range(self.count)]
                self.slots[i], self.values[:, i] = self.executor.plans.number_listed(name, values)
            else:
                path: Any = keyword_path(name, state.keywords[name])
                self.slots[i], self.values[:, i] = state.slots.slots[path].place, self.varying[name]
        self.executor.run(self)
        return self.taken

    def begin(self) -> None:
        self.state.save_all()

    def on_machine(self, plan: Plan, rows: np.ndarray) -> int:
        status = self.state.cursors[0, STOPPED] = self._survey(plan)
        return status != Status.DONE

    def attend(self, status: int) -> None:
        """Check the current trial, or just let Python see to signals. The survey then goes on."""
        self.executor.resolve(self.executor.plans.of(self.executor.groups[0]), 0, status)

    def _survey(self, plan: Plan) -> int:
        state, sampler, describer = self.state, threads.local.sampler, self.executor.describer
        assert isinstance(describer, MetadataDescriber)
        done = state.cursors.item(0, TRIAL) - self.first
        if done:  # the plan is growing: let it grow for all these trials, and then survey them afresh
            if (status := sampler.advance(plan.code, state, self, done)) != Status.DONE:
                return status
            state.roll_back()
        layout = describer.layout(plan)
        tables = layout.tables(self.count)
        states = np.empty((math.ceil(self.count / STRETCH), state.state.shape[1]))
        arrays = self._guessed_arrays()
        status, is_rendered = sampler.survey(
            plan.code, state, self, done > 0, tables, states, arrays, self.form
        )
        if status != Status.DONE:
            return status

        if (axes := self._needed_axes()) is None:
            arrays = None
        elif arrays and is_rendered and arrays[0].shape[1] == axes[1]:
            arrays = [array[: axes[0]] for array in arrays]
        else:
            del arrays
            arrays = self._arrays(axes)
            self._render(plan, states, arrays)
        self.taken = Taken(arrays, self.lengths, layout.metadata(tables, self.lengths))
        return Status.DONE

    def _render(self, plan: Plan, states: np.ndarray, arrays: list[np.ndarray]) -> None:
        status = threads.render_trials(self.thread_count, plan.code, self.state.key, self, states, arrays)
        if status == Status.NO_MEMORY:
            raise trial_too_large()
        if status != Status.DONE:
            raise NeedsLoop(0, "A trial writes to steps or channels that it does not have.")

    def in_python(self, group: Group, row: int) -> None:
        state, keywords, source = self.state, self.state.keywords, self.executor.trials(group, row)
        trials: list[Trial] = []
        try:
            for i in range(self.count):
                if self.varying:
                    state.keywords = keywords | {key: value_at(each, i) for key, each in self.varying.items()}
                    state.state[row, self.slots] = self.values[i]
                trials.append(_fitted(next(source), self.spaces))
        finally:
            state.keywords = keywords
        self.lengths, found = metadata_of([about for _, _, about in trials])
        self.taken = Taken(self._joined(trials), self.lengths, found)

    def _joined(self, trials: list[Trial]) -> list[np.ndarray] | None:
        if (axes := self._needed_axes()) is None:
            return None
        arrays = self._arrays(axes)
        for side, array in enumerate(arrays):
            if self.form == Form.PACKED:
                np.concatenate([trial[side] for trial in trials], out=array[:, 0])
                continue
            array.fill(0)
            by_trial = array.swapaxes(0, int(self.form == Form.TIME_MAJOR))
            for column, trial in zip(by_trial, trials, strict=True):
                column[: len(trial[side])] = trial[side]
        return arrays

    def _axes(self, steps: int) -> tuple[int, int]:
        """Return the first two axes of arrays with room for `steps` a trial."""
        if self.form == Form.PACKED:
            return self.count * steps, 1
        return (steps, self.count) if self.form == Form.TIME_MAJOR else (self.count, steps)

    def _needed_axes(self) -> tuple[int, int] | None:
        """Return those that the trials need, now that their lengths are known, or None if one is too long."""
        longest = int(self.lengths.max())
        self.longest[:] = longest, *self.longest[:7]
        if self.form == Form.PACKED:
            return int(self.lengths.sum()), 1
        return None if self.length and longest > self.length else self._axes(self.length or longest)

    def _guessed_arrays(self) -> list[np.ndarray] | None:
        """Return arrays that the trials will probably fit, if rendering them during the survey pays."""
        steps = self.length or max(self.longest, default=0)
        nbytes = steps * self.count * self.step_bytes
        if not 0 < nbytes <= _LARGE or (self.thread_count or threads.automatic_count(nbytes)) > 1:
            return None
        if self.form == Form.TRIAL_MAJOR and not self.length and min(self.longest) < steps:
            return None  # only the first axis can be trimmed afterwards
        return self._arrays(self._axes(steps))

    def _arrays(self, axes: tuple[int, int]) -> list[np.ndarray]:
        """Return uninitialised arrays."""
        if checked_bytes(self.spaces, math.prod(axes)) > _LARGE:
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


def _fitted(trial: Trial, spaces: Spaces) -> Trial:
    """Return copies of a trial's arrays with the dtypes of the spaces, or raise if their shapes differ."""
    ob, gt, about = trial
    arrays = [np.array(array[: len(ob)], dtype) for array, (_, dtype) in zip((ob, gt), spaces, strict=True)]
    if any(array.shape[1:] != shape for array, (shape, _) in zip(arrays, spaces, strict=True)):
        raise ValueError(
            f"A trial has ob of shape {np.shape(ob)} and gt of shape {np.shape(gt)}, but the spaces call for "
            f"rows of shape {spaces[0][0]} and {spaces[1][0]}. All tasks in a batch need those."
        )
    return arrays[0], arrays[1], about
