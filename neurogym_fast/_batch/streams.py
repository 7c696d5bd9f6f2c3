"""Batches of steps, in which each column is a run of consecutive trials."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from neurogym_fast._batch import metadata
from neurogym_fast._batch.column_state import Trial
from neurogym_fast._batch.describing import About, MetadataDescriber, metadata_of
from neurogym_fast._batch.executor import Executor
from neurogym_fast._batch.plan_cache import Group
from neurogym_fast._compiler.plan import Plan
from neurogym_fast._runtime import threads
from neurogym_fast._runtime.columns import FILLED, OFFSET, TRIAL, Columns
from neurogym_fast._runtime.render.pasting import fill_column


def fill(executor: Executor, ob: np.ndarray, gt: np.ndarray, cut: bool, thread_count: int) -> None:
    """Write each column's next steps to arrays indexed by step and column. `cut` drops the rest."""
    state, group = executor.state, executor.groups[0]
    if thread_count != 1 or len(executor.groups) > 1 or not group.plans or state.looped or state.rests:
        _Fill(executor, ob, gt, cut, thread_count).run()
        return
    try:  # the usual batch takes microseconds, so it starts without a job
        stopped = threads.local.machine.fill(group.plans[0].unfinished, state, group.rows, ob, gt, cut, True)
    except KeyboardInterrupt:
        state.roll_back()
        raise
    if stopped:
        _Fill(executor, ob, gt, cut, 1).run(has_begun=True)


class _Fill:
    """The job of filling one batch."""

    def __init__(self, executor: Executor, ob: np.ndarray, gt: np.ndarray, cut: bool, threads: int) -> None:
        self.executor, self.state, self.thread_count = executor, executor.state, threads
        self.ob, self.gt, self.cut = ob, gt, cut

    def run(self, has_begun: bool = False) -> bool:
        """Return whether the machine has filled all but the rests of earlier trials."""
        is_planned = self.executor.run(self, has_begun=has_begun)
        for row in list(self.state.rests) if is_planned else ():
            self.paste([self.state.rests.pop(row)], row)
        return is_planned

    def begin(self) -> None:
        state = self.state
        if state.rests:  # otherwise the machine does this, column by column
            state.save_all()
            state.cursors[:, FILLED] = 0
            for row, (ob, _, _) in state.rests.items():
                state.cursors[row, FILLED] = min(len(ob), len(self.ob))

    def on_machine(self, plan: Plan, rows: np.ndarray) -> int:
        count = min(self.thread_count, len(rows))
        return threads.fill(count, plan.unfinished, self.state, rows, self.ob, self.gt, self.cut)

    def in_python(self, group: Group, row: int) -> None:
        self.paste(self.executor.trials(group, row), row)

    def paste(self, trials: Iterable[Trial], row: int) -> None:
        rest = fill_column(trials, self.ob, self.gt, row)
        if rest and not self.cut:
            self.state.rests[row] = rest


class _DescribedFill(_Fill):
    """It also notes the row and the description of each trial that it pastes."""

    pasted: list[tuple[int, About]]

    def paste(self, trials: Iterable[Trial], row: int) -> None:
        def noted() -> Iterator[Trial]:
            for trial in trials:
                self.pasted.append((row, trial[2]))
                yield trial

        super().paste(noted(), row)


class Covering(NamedTuple):
    """The trials in a batch, whole or not. `trial` and `step` are indexed by column and step."""

    metadata: metadata.Metadata
    lengths: np.ndarray
    trial: np.ndarray  # a position in `metadata` and `lengths`
    step: np.ndarray  # within that trial


class _Part(NamedTuple):
    """Some trials, with the row of each."""

    rows: np.ndarray
    lengths: np.ndarray
    metadata: metadata.Metadata


def fill_described(
    executor: Executor, ob: np.ndarray, gt: np.ndarray, cut: bool, thread_count: int
) -> Covering:
    """Do `fill`, and return the batch's trials. The machine describes its own by evaluating them again."""
    state, describer, before = executor.state, executor.describer, executor.state.cursors.copy()
    assert isinstance(describer, MetadataDescriber)
    offsets = before[:-1, OFFSET].copy()
    for row, (rest, _, (length, _)) in state.rests.items():
        offsets[row] = length - len(rest)
    job = _DescribedFill(executor, ob, gt, cut, thread_count)
    job.pasted, parts = [], []
    is_planned = job.run()
    if job.pasted:
        rows, abouts = zip(*job.pasted, strict=True)
        parts.append(_Part(np.array(rows, np.int64), *metadata_of(abouts)))
    if is_planned:
        counts = state.cursors[:, TRIAL] - before[:, TRIAL] + (state.cursors[:, OFFSET] > 0)
        earlier = Columns(state.key, state.streams, before, state.slots.saved.copy())
        for group in executor.groups:
            own = np.repeat(group.rows, counts[group.rows])
            parts.append(_Part(own, *describer.replay(executor.plans.of(group), earlier, own)))
    return _covering(parts, offsets, len(ob))


def _covering(parts: list[_Part], offsets: np.ndarray, steps: int) -> Covering:
    """Lay the trials of each row end to end. `offsets` says how far into a trial each column began."""
    rows = np.concatenate([part.rows for part in parts])
    lengths = np.concatenate([part.lengths for part in parts])
    found = parts[0].metadata
    if len(parts) > 1:
        found = metadata.concatenated([part.metadata for part in parts], [len(part.rows) for part in parts])
    order = np.argsort(rows, kind="stable")
    rows, own = rows[order], lengths[order]
    begins = np.cumsum(own) - own
    begins -= begins[np.searchsorted(rows, rows)] + offsets[rows]
    visible = np.minimum(begins + own, steps) - np.maximum(begins, 0)
    trial, begin = (np.repeat(values, visible).reshape(-1, steps) for values in (order, begins))
    return Covering(found, lengths, trial, np.arange(steps) - begin)
