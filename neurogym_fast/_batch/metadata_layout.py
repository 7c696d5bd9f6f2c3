"""The tables in which the machine writes the periods and conditions of planned trials."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._batch.metadata import INFO, Label, Metadata, Piece, as_row, assembled
from neurogym_fast._compiler.ir import Leaf, Output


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

    def __init__(self, leaves: list[Leaf]) -> None:
        self.leaves = leaves  # the plan's own list, which grows with it
        self._number_rows = self._edge_rows = 0
        self._places = np.zeros((0, 1), np.int64)
        self._fields: dict[tuple[Label, Any], _Field] = {}
        self._uses: list[list[tuple[_Field, Output, int]]] = []
        self._first_choices = np.zeros((0, 0), np.int64)  # by field and leaf; -1 where a leaf lacks it

    def _grow(self) -> None:
        self._uses += [list(map(self._use, leaf.outputs)) for leaf in self.leaves[len(self._uses) :]]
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
        field.choices.extend(map(as_row, output.choices or ()))
        return field, output, first_choice

    def tables(self, count: int) -> Tables:
        """Return empty tables with room for `count` trials."""
        if len(self._uses) < len(self.leaves):
            self._grow()
        width = count | 8  # rows that lie a power of two apart would share a few sets of the cache
        numbers, edges = np.empty((self._number_rows, width)), np.full((self._edge_rows, width), -1, np.int64)
        return Tables(self._places, numbers, edges, np.empty(count, np.int64))

    def tables_of(self, leaves: list[int], outputs: list[np.ndarray], lengths: np.ndarray) -> Tables:
        """Return what the machine would have written for trials with these leaves and outputs."""
        tables, sizes = self.tables(len(leaves)), np.array([len(each) for each in outputs])
        tables.leaves[:], values = leaves, np.concatenate(outputs)
        trials = np.repeat(np.arange(len(leaves)), sizes)
        rows = tables.places[tables.leaves[trials], np.arange(len(values)) - (sizes.cumsum() - sizes)[trials]]
        edge = rows < 0
        tables.numbers[rows[~edge], trials[~edge]] = values[~edge]
        tables.edges[~rows[edge], trials[edge]] = np.clip(values[edge], 0, lengths[trials[edge]])
        return tables

    def metadata(self, tables: Tables, lengths: np.ndarray) -> Metadata:
        """Return the arrays for the tables' first trials, which have these lengths."""
        return assembled(*self.read(tables, len(lengths)), lengths)

    def read(self, tables: Tables, count: int) -> tuple[dict[Label, list[Piece]], dict[Label, np.ndarray]]:
        """Return the pieces for the tables' first trials, and the edges that are whole arrays already."""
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
        return pieces, edges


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
