"""The periods and conditions of each step in a batch of a Dataset."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from neurogym_fast._batch.missing import as_info
from neurogym_fast._batch.streams import Covering
from neurogym_fast._datasets.grouping import By, mean_by
from neurogym_fast._datasets.periods import PeriodMasks, Periods
from neurogym_fast._datasets.responses import actions_of
from neurogym_fast._datasets.tensors import as_array

__all__ = ["StepDetails"]


class StepDetails(PeriodMasks):
    """What `Dataset(details=True)` returns after inputs and target. All arrays share their first two axes.

    Attributes:
        step: Each step's number within its trial, so `step == 0` marks where trials begin.
        dt: Milliseconds per step, or None if the tasks differ in it.
    """

    _target: np.ndarray | None = None
    _batch_first = False

    def __init__(
        self,
        covering: Covering,
        batch_first: bool,
        dt: float | None,
        periods: frozenset[str],
        target: np.ndarray | None = None,
    ) -> None:
        self._target, self._batch_first = target, batch_first
        self._trial, self.step = (
            array if batch_first else np.ascontiguousarray(array.T)
            for array in (covering.trial, covering.step)
        )
        self._metadata, self._lengths = covering.metadata, covering.lengths
        self.dt, self._known_periods = dt, periods

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_columns" in state:  # as in a pickle of version 1
            self._metadata = vars(self).pop("_columns")
        if "info" in state:
            self.info = {key: as_info(values) for key, values in state["info"].items()}

    @cached_property
    def mask(self) -> np.ndarray:
        """All True, since a Dataset's batches have no padding."""
        return np.ones(self.step.shape, bool)

    @cached_property
    def lengths(self) -> np.ndarray:
        """The steps in each step's trial, including any outside this batch."""
        return self._lengths[self._trial]

    @cached_property
    def info(self) -> dict[str, Any]:
        """For each key of the trial dicts, the value in each step's trial, masked where that has none."""
        return {key: as_info(values[self._trial]) for key, values in self._metadata.info.items()}

    def accuracy(
        self, outputs: Any, period: Periods = "decision", by: By | None = None, *, target: Any = None
    ) -> Any:
        """Return the share of a period's steps with the right action, as `TrialBatch.accuracy` does.

        Each trial counts the same, by those of its steps that are in this batch. Arrays in a dict `by` have a
        value for each step, as those of `info` do.

        Args:
            target: The labels, in place of those that came with these details.
        """
        if (target := self._target if target is None else as_array(target)) is None:
            raise TypeError("These details do not hold their batch's labels. Pass them as target.")
        if target.shape[:2] != self.step.shape:
            raise ValueError(
                f"target must have the shape {self.step.shape} of the batch, not {target.shape}."
            )
        inside, count = self.period_mask(period), len(self._lengths)
        right = actions_of(outputs, target, self._batch_first) == target
        steps = np.bincount(self._trial[inside], minlength=count)
        shares = np.bincount(self._trial[inside], right[inside], count) / np.maximum(steps, 1)
        if isinstance(by, Mapping):
            by = {key: self._per_trial(key, as_array(values), inside) for key, values in by.items()}
        return mean_by(shares, steps > 0, by, self._metadata.info, "accuracy")

    def _per_trial(self, key: str, values: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """Return each trial's value at the last of its steps that are `inside`."""
        if values.shape != self.step.shape:
            raise ValueError(
                f"by[{key!r}] must have the shape {self.step.shape} of the batch, not {values.shape}."
            )
        last = np.zeros(len(self._lengths), np.int64)
        np.maximum.at(last, self._trial[inside], np.flatnonzero(inside))
        return values.ravel()[last]

    @property
    def _clock(self) -> np.ndarray:
        return self.step

    def _per_step(self, values: np.ndarray) -> np.ndarray:
        return values[self._trial]

    def _edges(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        return self._metadata.starts, self._metadata.ends
