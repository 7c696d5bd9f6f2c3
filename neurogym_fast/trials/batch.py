"""Whole trials, padded to a common length."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurogym_fast._engine.errors import unknown_name

__all__ = ["TrialBatch"]

Periods = str | Iterable[str]


@dataclass(eq=False, repr=False)
class TrialBatch:
    """One trial in each column, from its first step, with zeros after its last.

    Attributes:
        ob: The inputs: (steps, trials, ...), or (trials, steps, ...) with `batch_first`.
        gt: The targets, likewise.
        lengths: The steps of each trial.
        starts: For each period, its first step in each trial, or -1 where a trial lacks it.
        ends: Likewise, the step after its last.
        info: For each key of the trial dicts, a masked array with a value for each trial that has one.
            Under a schedule, "task_index" is the position of the trial's task.
        dt: Milliseconds per step, or None if the tasks differ in it.
    """

    ob: np.ndarray
    gt: np.ndarray
    lengths: np.ndarray
    starts: dict[str, np.ndarray]
    ends: dict[str, np.ndarray]
    info: dict[str, np.ma.MaskedArray]
    dt: float | None
    batch_first: bool = False

    def __len__(self) -> int:
        return len(self.lengths)

    def __repr__(self) -> str:
        parts = f"ob {self.ob.shape}, periods {list(self.starts)}, info {list(self.info)}"
        return f"<TrialBatch of {len(self)} trials: {parts}>"

    @cached_property
    def mask(self) -> np.ndarray:
        """True at the steps of each trial, and False in the padding."""
        return self._before(self.lengths)

    def _before(self, steps: np.ndarray) -> np.ndarray:
        clock = np.arange(self.ob.shape[self.batch_first], dtype=np.int32)
        steps = steps.astype(np.int32)
        return clock < steps[:, None] if self.batch_first else clock[:, None] < steps

    def period_mask(self, period: Periods) -> np.ndarray:
        """Return True at the steps of a period, or of any of several."""
        found = np.zeros(self.ob.shape[:2], bool)
        for name in [period] if isinstance(period, str) else period:
            if name not in self.starts:
                raise unknown_name("period", name, "period_mask", "this batch", self.starts)
            found |= self._before(self.ends[name]) & ~self._before(self.starts[name])
        return found
