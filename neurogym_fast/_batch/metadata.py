"""The periods and conditions of many trials, as one array for each.

The machine gives numbers, and the Python loop gives objects. Both end as the same arrays.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._batch.missing import CompleteArray, with_gaps

START, END, INFO = "start_ind", "end_ind", "info"
TASK_INDEX = "task_index"

Label = tuple[Any, ...]  # the table, and the period or key in it
Piece = tuple[Any, np.ndarray]  # an index that selects trials, and a value for each of them


class Metadata(NamedTuple):
    starts: dict[str, np.ndarray]
    ends: dict[str, np.ndarray]
    info: dict[str, np.ndarray]


def as_row(value: Any) -> np.ndarray | None:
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


def assembled(
    pieces: dict[Label, list[Piece]], edges: dict[Label, np.ndarray], lengths: np.ndarray
) -> Metadata:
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
    return Metadata(
        {name: edges[START, name] for name in names},
        {name: edges[END, name] for name in names},
        {key: merged(pieces[INFO, key], len(lengths)) for key in keys},
    )


def concatenated(parts: Sequence[Any], counts: Sequence[int]) -> Metadata:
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

    return Metadata(
        joined([part.starts for part in parts]),
        joined([part.ends for part in parts]),
        {key: merged(pieces[key], sum(counts)) for key in sorted(pieces, key=str)},
    )
