"""Choosing trials, and sorting them into groups by their conditions."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._base.errors import unknown_name
from neurogym_fast._datasets.tensors import as_array

By = str | Sequence[str] | Mapping[str, Any]


def positions_of(index: Any, count: int, owner: str) -> np.ndarray:
    """Return the trials that a number, a slice, some numbers or a mask selects. A gap in a mask is False."""
    if isinstance(index, slice):
        return np.arange(*index.indices(count))
    positions = as_array(index) if not isinstance(index, tuple) else np.zeros((0, 0))
    if positions.dtype == bool and positions.shape == (count,):
        return np.flatnonzero(np.ma.filled(positions, False))
    if (
        positions.ndim > 1
        or np.ma.is_masked(positions)
        or (positions.size and positions.dtype.kind not in "iu")
    ):
        given = f"{positions.dtype} of shape {positions.shape}" if positions.size > 8 else repr(index)
        raise IndexError(
            f"Index with a number, a slice, a list of numbers or a mask of {count} trials, not {given}."
        )
    if (outside := (positions < -count) | (positions >= count)).any():
        raise IndexError(f"There is no trial {positions[outside].flat[0]}; the {owner} has {count}.")
    return np.asarray(positions).reshape(-1).astype(np.int64) % max(count, 1)


class Groups(NamedTuple):
    """Trials with the same values of some keys.

    Attributes:
        levels: For each key, its different values: sorted, or in order of appearance if they are objects.
        cells: For each group, the position of its value among each key's levels. The rows are sorted.
        of_trial: Each trial's group, or -1.
    """

    levels: dict[Any, np.ndarray]
    cells: np.ndarray
    of_trial: np.ndarray

    @property
    def conditions(self) -> dict[Any, np.ndarray]:
        return {key: levels[self.cells[:, i]] for i, (key, levels) in enumerate(self.levels.items())}


def has_several(by: By, info: Mapping[Any, Any]) -> bool:
    return isinstance(by, list | Mapping) or (isinstance(by, tuple) and by not in info)


def grouped(by: By, info: Mapping[Any, Any], kept: np.ndarray, caller: str) -> Groups:
    """Group the trials that are `kept`, and that have a value for each key."""
    if hasattr(by, "shape"):
        raise TypeError("by takes keys of info. Give an array of your own a name, as in by={'side': array}.")
    keys: Any = by if has_several(by, info) else [by]
    if not keys or len(set(keys)) < len(keys):
        raise ValueError(f"by needs one or more different keys, not {by!r}.")
    columns = {}
    for key in keys:
        if not isinstance(by, Mapping) and key not in info:
            raise unknown_name("key", key, caller, "info", info)
        values = as_array(by[key] if isinstance(by, Mapping) else info[key])
        if values.ndim > 1 and not isinstance(by, Mapping):
            raise _has_arrays(key)
        if values.shape != kept.shape:
            raise ValueError(
                f"by[{key!r}] needs a value for each of {len(kept)} trials, not shape {values.shape}."
            )
        columns[key] = data = np.asarray(values)
        kept = kept & ~np.ma.getmaskarray(values)
        if data.dtype.hasobject and any(
            isinstance(each, np.ndarray | list | dict | set) for each in data[kept]
        ):
            raise _has_arrays(key)
        kept[kept] = (data[kept] == data[kept]) & (data[kept] != None)  # noqa: E711

    levels, codes, group = {}, [], np.zeros(np.count_nonzero(kept), np.int64)
    for key, data in columns.items():
        if data.dtype.hasobject:
            seen: dict[Any, int] = {}
            code = np.array([seen.setdefault(each, len(seen)) for each in data[kept]], np.int64)
            levels[key] = np.fromiter(seen, object, len(seen))
        else:
            levels[key], code = np.unique(data[kept], return_inverse=True)
        codes.append(code)
        _, first, group = np.unique(group * len(levels[key]) + code, return_index=True, return_inverse=True)
    of_trial = np.full(len(kept), -1)
    of_trial[kept] = group
    return Groups(levels, np.stack(codes, 1)[first], of_trial)


def _has_arrays(key: Any) -> ValueError:
    return ValueError(f"by needs a key with one value for each trial, but {key!r} has arrays.")


def mean_by(scores: np.ndarray, kept: np.ndarray, by: By | None, info: Mapping[Any, Any], caller: str) -> Any:
    """Return the mean score of the trials that are `kept`, or with `by` a dict of that for each group."""
    if by is None:
        return float(scores[kept].mean()) if kept.any() else np.nan
    groups = grouped(by, info, kept, caller)
    inside = groups.of_trial >= 0
    means = np.bincount(groups.of_trial[inside], scores[inside]) / np.bincount(groups.of_trial[inside])
    values = [each.tolist() for each in groups.conditions.values()]
    return dict(
        zip(zip(*values, strict=True) if has_several(by, info) else values[0], means.tolist(), strict=True)
    )
