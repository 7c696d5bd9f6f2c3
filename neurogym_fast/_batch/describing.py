"""Finds the periods and conditions of each trial, whether it is planned or runs in Python."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from neurogym_fast._batch.column_state import Trial
from neurogym_fast._batch.loop import arrays_of
from neurogym_fast._batch.metadata import (
    END,
    INFO,
    START,
    TASK_INDEX,
    Label,
    Metadata,
    Piece,
    as_row,
    assembled,
)
from neurogym_fast._batch.metadata_layout import Layout
from neurogym_fast._batch.outputs import Describer
from neurogym_fast._compiler.lowering.outputs import Request
from neurogym_fast._compiler.plan import Plan
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime import threads
from neurogym_fast._runtime.columns import Columns, Key
from neurogym_fast._runtime.full_trials import Sampler
from neurogym_fast._runtime.interpreter import Status
from neurogym_fast._template.template import Copy

Description = dict[Label, np.ndarray | None]  # each value as `as_row` gives it


def describe(env: Any, task: Any, trial: Any) -> dict[Any, Any]:
    """Return the conditions of the trial that `new_trial` has just returned."""
    found = {}
    if isinstance(trial, dict):
        for key, value in trial.items():
            found[INFO, key] = value
    schedule = schedule_of(env)
    if schedule is not None:
        found[INFO, TASK_INDEX] = vars(schedule)["i_env"] % len(vars(schedule)["envs"])
    return found


def schedule_of(env: Any) -> Any:
    """Return the outermost wrapper that holds several tasks, or None."""
    while isinstance(env, gym.Wrapper) and "i_env" not in vars(env):
        env = env.env
    return env if isinstance(env, gym.Wrapper) else None


class _Earlier(int):
    """The start of a period that an earlier trial added. A task's tables never forget one."""


def _forget_periods(layers: Iterable[Any]) -> None:
    """Mark the periods that these tasks have now as an earlier trial's."""
    for layer in layers:
        starts = vars(layer).get(START, {})
        for name, step in starts.items():
            if type(step) is not _Earlier:
                starts[name] = _Earlier(step)


class Planned(NamedTuple):
    """A planned trial's description, as the machine's numbers. Many such become arrays at little cost."""

    layout: Layout
    leaf: int
    outputs: np.ndarray
    length: int

    def __reduce__(self) -> Any:
        return dict, (self.as_description(),)

    def as_description(self) -> Description:
        tables: Any = zip((START, END, INFO), metadata_of([(self.length, self)])[1], strict=True)
        return {(kind, name): np.asarray(value) for kind, table in tables for name, value in table.items()}


About = tuple[int, Description | Planned]  # a trial's length comes first


def metadata_of(abouts: Sequence[About]) -> tuple[np.ndarray, Metadata]:
    """Return the lengths of these trials, and their arrays."""
    lengths = np.array([length for length, _ in abouts], np.int64)
    planned: dict[Layout, dict[int, Planned]] = {}
    alike: dict[Any, tuple[list[int], list[np.ndarray]]] = {}
    for i, (_, description) in enumerate(abouts):
        if isinstance(description, Planned):
            planned.setdefault(description.layout, {})[i] = description
            continue
        for label, row in description.items():
            if row is not None:
                index, rows = alike.setdefault((label, row.dtype, row.shape), ([], []))
                index.append(i)
                rows.append(row)

    pieces: dict[Label, list[Piece]] = {}
    for (label, _, _), (index, rows) in alike.items():
        pieces.setdefault(label, []).append((np.array(index), np.concatenate(rows)))
    for layout, own in planned.items():
        where, trials = np.array(list(own)), own.values()
        tables = layout.tables_of([t.leaf for t in trials], [t.outputs for t in trials], lengths[where])
        found, edges = layout.read(tables, len(where))
        for label, steps in edges.items():
            found.setdefault(label, []).append((steps >= 0, steps[steps >= 0]))
        for label, parts in found.items():
            pieces.setdefault(label, []).extend((where[index], values) for index, values in parts)
    return lengths, assembled(pieces, {}, lengths)


class MetadataDescriber(Describer):
    """Gives each trial an `About`."""

    request = Request(describe, (START, END))
    subject = "periods or conditions"

    def __init__(self) -> None:
        self._layouts: dict[int, Layout] = {}  # by template

    def __reduce__(self) -> Any:
        return MetadataDescriber, ()

    def layout(self, plan: Plan) -> Layout:
        layout = self._layouts.get(id(plan.template))
        if layout is None or layout.leaves is not plan.leaves:
            layout = self._layouts[id(plan.template)] = Layout(plan.leaves)
        return layout

    def prepare(self, copy: Copy) -> None:
        _forget_periods(copy.layers)

    @staticmethod
    def run_trial(
        copy: Copy, generators: Generators, key: Key, column: int, trial: int, keywords: dict[str, Any]
    ) -> Trial:
        generators.start(key, column, trial)
        conditions = copy.maker.new_trial(**keywords)
        task = copy.env.unwrapped
        ob, gt = arrays_of(copy.env)
        found = {label: as_row(value) for label, value in describe(copy.env, task, conditions).items()}
        for name, step in task.start_ind.items():
            if type(step) is not _Earlier and name in task.end_ind:
                found[START, name], found[END, name] = as_row(step), as_row(task.end_ind[name])
        _forget_periods([task])
        return ob, gt, (len(ob), found)

    def of_planned(self, plan: Plan, leaf: int, length: int) -> About:
        return length, Planned(self.layout(plan), leaf, threads.local.machine.outputs(), length)

    def agree(self, planned: About, looped: About) -> bool:
        return _spelt_out(planned) == _spelt_out(looped)

    def replay(self, plan: Plan, earlier: Columns, rows: np.ndarray) -> tuple[np.ndarray, Metadata]:
        """Do `metadata_of` for the next trial of each row, whose paths the plan has. `earlier` moves on."""
        layout, lengths = self.layout(plan), np.empty(len(rows), np.int64)
        tables = layout.tables(len(rows))
        if Sampler().describe(plan.code, earlier, rows, tables, lengths) != Status.DONE:
            raise RuntimeError("A plan could not repeat its own trials. Use engine='eager', and report this.")
        return lengths, layout.metadata(tables, lengths)


def _spelt_out(about: About) -> str:
    tables = metadata_of([about])[1]
    return repr([(name, each.dtype, each.tolist()) for table in tables for name, each in table.items()])
