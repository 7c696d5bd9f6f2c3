"""Trials as a table of pandas, and as a Dataset of xarray."""

from collections.abc import Collection, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from neurogym_fast._datasets.averages import Aligned
from neurogym_fast._datasets.responses import has_choices
from neurogym_fast._datasets.tensors import as_array, as_floats

if TYPE_CHECKING:
    from neurogym_fast._datasets.trial_batch import TrialBatch

Columns = dict[Any, np.ndarray]


def library(name: str) -> Any:
    if find_spec(name) is None:
        raise ImportError(f'to_{name} needs an extra. Install it with: pip install "neurogym_fast[{name}]"')
    return import_module(name)


def trial_columns(
    batch: "TrialBatch", outputs: Any, period: str | None, threshold: float | None, since: str | None
) -> Columns:
    """Return all columns of the table but the conditions."""
    if outputs is None and (threshold is not None or since is not None):
        raise ValueError("threshold and since are for a model's reaction times, so they need its outputs.")
    suffix, columns = "_step" if batch.dt is None else "", {}
    for name in batch.starts:
        for edge, table in (("start", batch.starts), ("end", batch.ends)):
            columns[f"{name}_{edge}{suffix}"] = _times(batch, table[name])
    columns["steps" if batch.dt is None else "duration"] = _times(batch, batch.lengths)

    if period is None and outputs is None and "decision" not in {*batch.starts, *batch._known_periods}:
        gt = np.asarray(batch.gt if batch.batch_first else batch.gt.swapaxes(0, 1))
        last = (gt.any(tuple(range(2, gt.ndim))) * np.arange(gt.shape[1])).max(1, initial=0)
        return columns | {"label": gt[np.arange(len(batch)), last]}
    period = "decision" if period is None else period
    columns["label"] = batch.at_end(np.asarray(batch.gt), period)
    if outputs is None:
        return columns
    outputs = as_array(outputs)
    if not has_choices(batch.gt):
        return columns | {"output": batch.at_end(outputs, period)}
    columns["choice"], columns["correct"] = batch.choices(outputs, period), batch.correct(outputs, period)
    steps, columns["first_choice"] = batch._first_responses(outputs, threshold, since or period)
    return columns | {"reaction_steps" if batch.dt is None else "reaction_time": steps * (batch.dt or 1)}


def _times(batch: "TrialBatch", steps: np.ndarray) -> np.ndarray:
    return np.where(steps >= 0, steps * float(batch.dt or 1), np.nan)


def as_frame(info: Columns, columns: Columns, count: int) -> Any:
    pandas = library("pandas")
    found = {}
    for name, values in (_renamed(info, columns) | columns).items():
        missing: Any = np.ma.getmaskarray(values).any(tuple(range(1, values.ndim)))
        data = np.array(values)
        if data.ndim > 1:
            data = np.fromiter(data, object, len(data))
        if missing.any() and data.dtype.kind in "biu":
            nullable = pandas.arrays.BooleanArray if data.dtype == bool else pandas.arrays.IntegerArray
            found[name] = nullable(data, missing)
        else:
            found[name] = _filled(data, missing)
    return pandas.DataFrame(found, index=pandas.RangeIndex(count, name="trial"))


def _filled(data: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Put NaN in the gaps among numbers, and None in others."""
    if not missing.any():
        return data
    data = data.astype(object) if data.dtype.kind not in "biufc" else np.array(as_floats(data))
    data[missing] = None if data.dtype.hasobject else np.nan
    return data


def _renamed(info: Mapping[Any, Any], taken: Collection[Any]) -> Columns:
    """Put "info_" before the keys that are taken."""
    found = {}
    for key, values in info.items():
        name = key
        while name in taken or (name != key and (name in info or name in found)):
            name = f"info_{name}"
        found[name] = values
    return found


def as_dataset(batch: "TrialBatch", activity: dict[str, Any]) -> Any:
    xarray = library("xarray")
    time, units = ("step", {}) if batch.dt is None else ("time", {"units": "ms"})
    coords: dict[Any, Any] = {
        time: (time, np.arange(batch.ob.shape[batch.batch_first]) * (batch.dt or 1), units),
        "trial": np.arange(len(batch)),
        "period": [str(name) for name in batch.starts],
    }
    if batch.ob.ndim == 3:
        coords["channel"] = list(batch._channels or range(batch.ob.shape[2]))

    def over_time(values: np.ndarray, clock: str, stem: str) -> tuple[tuple[str, ...], np.ndarray]:
        rest = [stem] if values.ndim == 3 else [f"{stem}_{i}" for i in range(values.ndim - 2)]
        return (*(("trial", clock) if batch.batch_first else (clock, "trial")), *rest), values

    variables: dict[Any, Any] = {
        "ob": over_time(batch._with_nan(batch.ob), time, "channel"),
        "gt": over_time(batch._with_nan(batch.gt), time, "target"),
        "mask": over_time(np.array(batch.mask), time, ""),
        "duration": ("trial", _times(batch, batch.lengths), units),
    }
    for name, table in (("start", batch.starts), ("end", batch.ends)):
        edges = np.array([table[period] for period in batch.starts]).reshape(len(table), len(batch))
        variables[name] = ("period", "trial"), _times(batch, edges), units
    for name, values in activity.items():
        if name in {*variables, *coords, *_dimensions(variables)}:
            raise ValueError(f"The name {name!r} is taken by the trials themselves. Give the array another.")
        if isinstance(values, Aligned):
            coords[f"{name}_time"] = f"{name}_time", values.times, units
            variables[name] = over_time(batch._checked_aligned(values), f"{name}_time", f"{name}_unit")
        else:
            variables[name] = over_time(batch._with_nan(values, name), time, f"{name}_unit")

    info = {str(key): values for key, values in batch.info.items()}
    for name, values in _renamed(info, {*variables, *coords, *_dimensions(variables)}).items():
        axes = "trial", *(f"{name}_{i}" for i in range(1, values.ndim))
        coords[name] = axes, _filled(np.array(values), np.ma.getmaskarray(values))
    return xarray.Dataset(variables, coords, {} if batch.dt is None else {"dt": batch.dt})


def _dimensions(variables: dict[Any, Any]) -> set[str]:
    return {name for axes, *_ in variables.values() for name in ([axes] if isinstance(axes, str) else axes)}
