"""The periods and conditions of each step in a batch of a Dataset."""

from functools import cached_property
from typing import Any

import numpy as np

from neurogym_fast._batch.missing import as_info
from neurogym_fast._batch.streams import Covering
from neurogym_fast._datasets.periods import PeriodMasks

__all__ = ["StepDetails"]


class StepDetails(PeriodMasks):
    """What `Dataset(details=True)` returns after inputs and target. All arrays share their first two axes.

    Attributes:
        step: Each step's number within its trial, so `step == 0` marks where trials begin.
        dt: Milliseconds per step, or None if the tasks differ in it.
    """

    def __init__(
        self, covering: Covering, batch_first: bool, dt: float | None, periods: frozenset[str]
    ) -> None:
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

    @property
    def _clock(self) -> np.ndarray:
        return self.step

    def _per_step(self, values: np.ndarray) -> np.ndarray:
        return values[self._trial]

    def _edges(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        return self._metadata.starts, self._metadata.ends
