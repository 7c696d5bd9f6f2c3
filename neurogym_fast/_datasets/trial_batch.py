"""Whole trials, padded to a common length."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from neurogym_fast._base.errors import unknown_name
from neurogym_fast._batch.missing import GappedArray, as_info
from neurogym_fast._datasets.periods import PeriodMasks, Periods

__all__ = ["TrialBatch"]


@dataclass(eq=False, repr=False)
class TrialBatch(PeriodMasks):
    """One trial in each column, from its first step, with zeros after its last.

    Attributes:
        ob: The inputs: (steps, trials, ...), or (trials, steps, ...) with `batch_first`.
        gt: The targets, likewise.
        lengths: The steps of each trial.
        starts: For each period, its first step in each trial, or -1 where a trial lacks it.
        ends: Likewise, the step after its last.
        info: For each key of the trial dicts, an array with a value for each trial. If some trials lack the
            key, it is a masked array, and no comparison selects those. Under a schedule, "task_index" is the
            position of the trial's task.
        dt: Milliseconds per step, or None if the tasks differ in it.
    """

    ob: np.ndarray
    gt: np.ndarray
    lengths: np.ndarray
    starts: dict[str, np.ndarray]
    ends: dict[str, np.ndarray]
    info: dict[str, Any]
    dt: float | None
    batch_first: bool = False
    _known_periods: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        self.info = {key: as_info(values) for key, values in self.info.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __len__(self) -> int:
        return len(self.lengths)

    def __repr__(self) -> str:
        parts = f"ob {self.ob.shape}, periods {list(self.starts)}, info {list(self.info)}"
        return f"<TrialBatch of {len(self)} trials: {parts}>"

    @cached_property
    def mask(self) -> np.ndarray:
        """True at the steps of each trial, and False in the padding."""
        return self._clock < self._per_step(self.lengths)

    @property
    def _clock(self) -> np.ndarray:
        clock = np.arange(self.ob.shape[self.batch_first], dtype=np.int32)
        return clock if self.batch_first else clock[:, None]

    def _per_step(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.int32)
        return values[:, None] if self.batch_first else values

    def _edges(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        return self.starts, self.ends

    def at_end(self, values: Any, period: str) -> np.ma.MaskedArray:
        """Return each trial's values at the last step of a period. Trials without such a step are masked.

        Args:
            values: An array or a tensor whose first two axes are those of `ob`, such as a network's activity.
            period: The name of the period.
        """
        values = _as_array(values)
        if values.shape[:2] != self.ob.shape[:2]:
            raise ValueError(
                f"values must begin with the axes {self.ob.shape[:2]} of ob, but has shape {values.shape}. "
                f"This batch has batch_first={self.batch_first}."
            )
        missing = ~self._within(period, "at_end or choices").any(int(self.batch_first))
        steps = np.where(missing, 0, self.ends.get(period, 0) - 1)
        found = (values if self.batch_first else values.swapaxes(0, 1))[np.arange(len(self)), steps]
        mask = np.zeros(found.shape, bool)
        mask[missing] = True
        found[missing] = np.zeros((), found.dtype)
        return GappedArray(found, mask)

    def choices(self, outputs: Any, period: str = "decision") -> np.ma.MaskedArray:
        """Return each trial's action at the last step of a period. Trials without such a step are masked.

        Args:
            outputs: An action for each step, shaped like `gt`, or a score for each action on a further axis.
            period: The name of the period.
        """
        return self.at_end(self._actions(outputs), period)

    def accuracy(self, outputs: Any, period: Periods = "decision", by: str | None = None) -> Any:
        """Return the share of a period's steps with the right action. Each trial counts the same.

        Trials that lack the period are left out, and with none the result is NaN.

        Args:
            outputs: As for `choices`.
            period: The name of a period, or several.
            by: A key of `info`, such as "task_index" or "coh", to get a dict with the share for each value.
        """
        inside, axis = self.period_mask(period), int(self.batch_first)
        steps = inside.sum(axis)
        shares = (inside & (self._actions(outputs) == self.gt)).sum(axis) / np.maximum(steps, 1)
        if by is None:
            return float(shares[steps > 0].mean()) if steps.any() else math.nan
        if by not in self.info:
            raise unknown_name("key", by, "accuracy", "info", self.info)
        if self.info[by].ndim > 1:
            raise ValueError(f"by needs a key with one value for each trial, but {by!r} has arrays.")
        groups: dict[Any, list[float]] = {}
        for value, share in zip(self.info[by][steps > 0].tolist(), shares[steps > 0].tolist(), strict=True):
            if value is not None:
                groups.setdefault(value, []).append(share)
        order = list(groups) if self.info[by].dtype.hasobject else sorted(groups)
        return {value: sum(groups[value]) / len(groups[value]) for value in order}

    def _actions(self, outputs: Any) -> np.ndarray:
        if self.gt.ndim != 2 or self.gt.dtype.kind == "f":
            raise TypeError(
                "This task's targets are not a choice among actions, so no output is simply right or wrong. "
                "Measure the distance from gt within period_mask(...)."
            )
        outputs = _as_array(outputs)
        if outputs.shape[:2] != self.gt.shape or outputs.ndim > 3:
            raise ValueError(
                f"outputs must have the shape {self.gt.shape} of gt, with or without a last axis of scores, "
                f"not {outputs.shape}. This batch has batch_first={self.batch_first}."
            )
        if outputs.ndim == 2:
            return outputs
        if outputs.shape[2] <= self.gt.max(initial=0):
            raise ValueError(
                f"outputs has scores for {outputs.shape[2]} actions, but gt goes up to {self.gt.max()}."
            )
        return outputs.argmax(2)


def _as_array(outputs: Any) -> np.ndarray:
    if hasattr(outputs, "detach"):  # a tensor, perhaps of a type that NumPy lacks
        outputs = outputs.detach().cpu()
        outputs = outputs.float() if outputs.is_floating_point() and outputs.element_size() < 4 else outputs
    return np.asarray(outputs)
