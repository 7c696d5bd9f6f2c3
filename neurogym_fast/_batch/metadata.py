"""The periods and conditions of many trials, as one array for each.

The machine gives numbers, and the per-trial loop gives objects. Both end as the same arrays.
"""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from neurogym_fast._batch.loop import arrays_of
from neurogym_fast._batch.missing import CompleteArray, with_gaps
from neurogym_fast._compiler.lowering.outputs import Output, Request
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._template.template import Copy

START, END, INFO = "start_ind", "end_ind", "info"
TASK_INDEX = "task_index"

Label = tuple[str, Any]
Piece = tuple[Any, np.ndarray]  # an index that selects trials, and a value for each of them


class Columns(NamedTuple):
    starts: dict[str, np.ndarray]
    ends: dict[str, np.ndarray]
    info: dict[str, np.ndarray]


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


REQUEST = Request(describe, (START, END))


class _Earlier(int):
    """The start of a period that an earlier trial added. A task's tables never forget one."""


def forget_periods(layers: Iterable[Any]) -> None:
    """Mark the periods that these tasks have now as an earlier trial's."""
    for layer in layers:
        starts = vars(layer).get(START, {})
        for name, step in starts.items():
            if type(step) is not _Earlier:
                starts[name] = _Earlier(step)


def run_described(
    copy: Copy, generators: Generators, key: Any, column: int, trial: int, keywords: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray, dict[Label, Any]]:
    """Run a trial as `run_trial` does, and describe it too. `forget_periods` must have seen the copy."""
    generators.start(key, column, trial)
    conditions = copy.maker.new_trial(**keywords)
    task = copy.env.unwrapped
    ob, gt = arrays_of(copy.env)
    found = {label: _as_row(value) for label, value in describe(copy.env, task, conditions).items()}
    for name, step in task.start_ind.items():
        if type(step) is not _Earlier and name in task.end_ind:
            found[START, name], found[END, name] = _as_row(step), _as_row(task.end_ind[name])
    forget_periods([task])
    return ob, gt, found


def _as_row(value: Any) -> np.ndarray | None:
    """Return a copy of a value, with a first axis of one. None stands for a missing value."""
    if value is None:
        return None
    try:
        row = np.array([value])
        is_mixed = row.dtype.kind == "U" and not all(
            isinstance(x, str) for x in np.array([value], object).flat
        )
        if row.dtype.kind in "biufcU" and not is_mixed:
            return row
    except (ValueError, TypeError):
        pass
    row = np.empty(1, object)
    row[0] = deepcopy(value) if isinstance(value, (dict, list, set, tuple)) else value
    return row


def merged(pieces: Sequence[Piece], count: int) -> np.ndarray:
    """Join the values of one key. Those that share no dtype or shape become an array of objects."""
    if len(pieces) == 1 and len(data := pieces[0][1]) == count:
        return data.view(CompleteArray)
    kinds = {
        (values.shape[1:], "f" if values.dtype.kind in "biufc" else values.dtype.kind) for _, values in pieces
    }
    is_regular = len(kinds) == 1
    if is_regular:
        data = np.zeros((count, *kinds.pop()[0]), np.result_type(*{values.dtype for _, values in pieces}))
    else:
        data = np.zeros(count, object)
    missing = np.ones(data.shape, bool)
    for index, values in pieces:
        missing[index] = False
        if is_regular or values.ndim == 1:
            data[index] = values
        else:
            data[index] = np.fromiter(np.array(values), object, len(values))
    return with_gaps(data, missing)


def _assembled(
    pieces: dict[Label, list[Piece]], lengths: np.ndarray, edges: dict[Label, np.ndarray]
) -> Columns:
    """`edges` has the starts and ends that are already arrays."""
    for label, own in pieces.items():
        if label[0] != INFO:
            steps = edges.setdefault(label, np.full(len(lengths), -1))
            for index, values in own:
                steps[index] = np.clip(values, 0, lengths[index])

    def order(name: Any) -> tuple[Any, ...]:
        starts = edges[START, name]
        first = 0 if starts[0] >= 0 else (starts >= 0).argmax()
        return first, starts[first], edges[END, name][first], str(name)

    names = sorted((name for table, name in edges if table == START and (END, name) in edges), key=order)
    keys = sorted((key for table, key in pieces if table == INFO), key=str)
    return Columns(
        {name: edges[START, name] for name in names},
        {name: edges[END, name] for name in names},
        {key: merged(pieces[INFO, key], len(lengths)) for key in keys},
    )


def concatenated(parts: Sequence[Any], counts: Sequence[int]) -> Columns:
    """Join the arrays of several sets of trials. A period or a key that a set lacks is missing there."""
    pieces: dict[str, list[Piece]] = {}
    for part, first in zip(parts, np.cumsum([0, *counts]), strict=False):
        for key, values in part.info.items():
            present = np.flatnonzero(~np.ma.getmaskarray(values).any(tuple(range(1, values.ndim))))
            pieces.setdefault(key, []).append((first + present, np.asarray(values)[present]))

    def joined(tables: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        pairs = list(zip(tables, counts, strict=True))
        return {
            name: np.concatenate([table.get(name, np.full(count, -1)) for table, count in pairs])
            for name in dict.fromkeys(name for table in tables for name in table)
        }

    return Columns(
        joined([part.starts for part in parts]),
        joined([part.ends for part in parts]),
        {key: merged(pieces[key], sum(counts)) for key in sorted(pieces, key=str)},
    )


def from_descriptions(descriptions: Sequence[dict[Label, Any]], lengths: np.ndarray) -> Columns:
    """Return the arrays for what `run_described` gave for each trial."""
    groups: dict[Any, tuple[list[int], list[np.ndarray]]] = {}
    for i, description in enumerate(descriptions):
        for label, row in description.items():
            if row is not None:
                index, rows = groups.setdefault((label, row.dtype, row.shape), ([], []))
                index.append(i)
                rows.append(row)
    pieces: dict[Label, list[Piece]] = {}
    for (label, _, _), (index, rows) in groups.items():
        pieces.setdefault(label, []).append((np.array(index), np.concatenate(rows)))
    return _assembled(pieces, lengths, {})


class _Field(NamedTuple):
    """One form that a label's value takes: numbers of one dtype and shape, or a choice among objects."""

    number: int
    rows: range  # of `Tables.numbers`, or for the edge of a period the complement of one of `Tables.edges`
    like: np.ndarray | None
    choices: list[np.ndarray | None]


class Tables(NamedTuple):
    """What the machine writes for some trials, each of which has a column."""

    places: np.ndarray  # for each leaf and each of its outputs, the row as `_Field` gives it
    numbers: np.ndarray
    edges: np.ndarray  # the starts and ends of periods, within the trial
    leaves: np.ndarray


class Layout:
    """Where the machine puts the outputs of one plan's leaves."""

    def __init__(self, leaves: list[Any]) -> None:
        self._leaves = leaves
        self._number_rows = self._edge_rows = 0
        self._places = np.zeros((0, 1), np.int64)
        self._fields: dict[tuple[Label, Any], _Field] = {}
        self._uses: list[list[tuple[_Field, Output, int]]] = []
        self._first_choices = np.zeros((0, 0), np.int64)  # by field and leaf; -1 where a leaf lacks it

    @classmethod
    def of(cls, plan: Any, earlier: "Layout | None") -> "Layout":
        """Return the layout for a plan as it is now, which is `earlier` if that was made for it."""
        layout = earlier if earlier is not None and earlier._leaves is plan.leaves else cls(plan.leaves)
        if len(layout._uses) < len(plan.leaves):
            layout._grow()
        return layout

    def _grow(self) -> None:
        self._uses += [list(map(self._use, leaf.outputs)) for leaf in self._leaves[len(self._uses) :]]
        width = max((o.first + len(field.rows) for uses in self._uses for field, o, _ in uses), default=0)
        self._places = np.full((len(self._uses), width + 1), np.iinfo(np.int64).max)
        self._first_choices = np.full((len(self._fields), len(self._uses)), -1)
        for number, uses in enumerate(self._uses):
            for field, output, first_choice in uses:
                self._places[number, output.first : output.first + len(field.rows)] = field.rows
                self._first_choices[field.number, number] = first_choice

    def _use(self, output: Output) -> tuple[_Field, Output, int]:
        like = np.asarray(output.like) if output.choices is None else None
        is_edge = output.label[0] != INFO and like is not None and like.ndim == 0
        form = output.label, "edge" if is_edge else None if like is None else (like.dtype, like.shape)
        if form not in self._fields:
            if is_edge:
                rows = range(~self._edge_rows, ~self._edge_rows + 1)
                self._edge_rows += 1
            else:
                rows = range(self._number_rows, self._number_rows + (1 if like is None else like.size))
                self._number_rows = rows.stop
            self._fields[form] = _Field(len(self._fields), rows, like, [])
        field = self._fields[form]
        first_choice = len(field.choices)
        field.choices.extend(map(_as_row, output.choices or ()))
        return field, output, first_choice

    def tables(self, count: int) -> Tables:
        """Return empty tables with room for `count` trials."""
        width = count | 8  # rows that lie a power of two apart would share a few sets of the cache
        numbers, edges = np.empty((self._number_rows, width)), np.full((self._edge_rows, width), -1, np.int64)
        return Tables(self._places, numbers, edges, np.empty(count, np.int64))

    def columns(self, tables: Tables, lengths: np.ndarray) -> Columns:
        """Return the arrays for the tables' first trials, which have these lengths."""
        count = len(lengths)
        leaves, numbers = tables.leaves[:count], tables.numbers[:, :count]
        having = self._first_choices[:, np.bincount(leaves, minlength=len(self._uses)) > 0] >= 0
        users, leaf_count = having.sum(1).tolist(), having.shape[1]
        pieces: dict[Label, list[Piece]] = {}
        edges = {}
        for (label, _), (number, rows, like, choices) in self._fields.items():
            if not users[number]:
                continue
            if rows.start < 0:
                edges[label] = tables.edges[~rows.start, :count]
                continue
            first_choices = self._first_choices[number]
            index: Any = (
                slice(None)
                if users[number] == leaf_count
                else np.flatnonzero((first_choices >= 0).take(leaves))
            )
            own = numbers[rows.start : rows.stop]
            own = (own if type(index) is slice else own.take(index, 1)).T
            if like is not None:
                found = [(index, own.astype(like.dtype, order="C").reshape(len(own), *like.shape))]
            else:
                picks = first_choices.take(leaves[index]) + own[:, 0].astype(np.int64)
                found = _chosen(choices, picks, np.arange(count)[index])
            if found:
                pieces.setdefault(label, []).extend(found)
        return _assembled(pieces, lengths, edges)


def _chosen(choices: list[Any], picks: np.ndarray, trials: np.ndarray) -> list[Piece]:
    """Return a piece for each dtype and shape among the choices that trials have picked."""
    groups: dict[Any, list[int]] = {}
    for pick in np.flatnonzero(np.bincount(picks)).tolist():
        if choices[pick] is not None:
            groups.setdefault((choices[pick].dtype, choices[pick].shape), []).append(pick)
    pieces = []
    for members in groups.values():
        positions = np.full(len(choices), -1)
        positions[members] = range(len(members))
        own = positions.take(picks)
        pool = np.concatenate([choices[pick] for pick in members])
        pool = deepcopy(pool) if pool.dtype.hasobject else pool  # the plan's own stay as they are
        kept = slice(None) if own.min() >= 0 else own >= 0
        pieces.append((trials[kept], pool.take(own[kept], 0)))
    return pieces
