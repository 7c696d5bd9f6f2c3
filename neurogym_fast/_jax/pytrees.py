"""TrialBatch as a pytree, and giving all batches of a dataset one structure."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from neurogym_fast._batch.metadata import TASK_INDEX
from neurogym_fast._datasets.step_details import StepDetails
from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast._jax.callbacks import is_numeric, without_gaps

_TABLES = "starts", "ends", "info"


def has_info(value: Any) -> bool:
    return isinstance(value, TrialBatch | StepDetails)


class Fields:
    """The periods and numeric conditions of some batches, which every later batch is then given."""

    def __init__(self, samples: Iterable[TrialBatch | StepDetails]) -> None:
        self._periods: set[str] = set()
        shapes: dict[Any, set[tuple[int, ...] | None]] = {}
        for each in samples:
            self._periods |= each._known_periods | each._edges()[0].keys()
            for key, values in each.info.items():
                shape = values.shape[each.lengths.ndim :] if is_numeric(values) else None
                shapes.setdefault(key, set()).add(shape)
        self._shapes: dict[Any, Any] = {
            key: found.pop() for key, found in shapes.items() if len(found) == 1 and None not in found
        }

    def fixed(self, value: Any) -> Any:
        if not has_info(value):
            return value
        info = {}
        for key, shape in self._shapes.items():
            values = value.info.get(key)
            if values is None or (values.dtype.hasobject and not values.count()):
                info[key] = np.full(value.lengths.shape + shape, np.nan)
            elif key == TASK_INDEX or not is_numeric(values):
                info[key] = values
            else:  # also whole numbers, since a later batch may have gaps or fractions
                info[key] = values.astype(float).filled(np.nan)
        if isinstance(value, StepDetails):
            return {"step": value.step, "lengths": value.lengths, "info": info}
        starts, ends = (_with_periods(each, self._periods, value) for each in (value.starts, value.ends))
        return replace(value, starts=starts, ends=ends, info=info, _known_periods=frozenset())


def _with_periods(edges: dict[str, Any], periods: Iterable[str], batch: TrialBatch) -> dict[str, Any]:
    absent = np.full(len(batch), -1)
    return {name: edges.get(name, absent) for name in periods}


def _flatten(batch: TrialBatch) -> tuple[list[tuple[Any, Any]], Any]:
    """Text is left out: as a static part it would compile a function anew for each batch."""
    periods = sorted(batch._known_periods | batch.starts.keys(), key=str)
    tables = {name: getattr(batch, name) for name in _TABLES}
    if len(periods) > len(batch.starts):
        tables |= {name: _with_periods(tables[name], periods, batch) for name in _TABLES[:2]}
    keys = sorted((key for key, values in batch.info.items() if is_numeric(values)), key=str)
    key = jax.tree_util.GetAttrKey
    children = [(key(name), getattr(batch, name)) for name in ("ob", "gt", "lengths")]
    children += [
        (key(f"{name}[{period!r}]"), tables[name][period]) for name in _TABLES[:2] for period in periods
    ]
    children += [(key(f"info[{name!r}]"), without_gaps(batch.info[name])) for name in keys]
    return children, (tuple(periods), tuple(keys), batch.dt, batch.batch_first, batch._channels)


def _unflatten(static: Any, children: Iterable[Any]) -> TrialBatch:
    """JAX also puts objects other than arrays in the leaves, so this does not go through `__init__`."""
    (periods, keys, *settings), leaves = static, iter(children)
    batch = object.__new__(TrialBatch)
    batch.ob, batch.gt, batch.lengths = next(leaves), next(leaves), next(leaves)
    batch.starts, batch.ends, batch.info = (
        {name: next(leaves) for name in names} for names in (periods, periods, keys)
    )
    batch.dt, batch.batch_first, batch._channels = settings
    return batch


jax.tree_util.register_pytree_with_keys(TrialBatch, _flatten, _unflatten)
