"""Activity that is aligned to an event, and its averages by condition."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._base.errors import check_fits
from neurogym_fast._datasets.grouping import Groups

__all__ = ["Aligned", "ConditionAverages"]


class Aligned(NamedTuple):
    """What `TrialBatch.align` returns.

    Attributes:
        values: Laid out like the batch's `ob`, with the window's steps in place of the trial's.
        times: The milliseconds from the event to the beginning of each of those steps.
    """

    values: Any
    times: np.ndarray


@dataclass(eq=False, repr=False)
class ConditionAverages:
    """What `TrialBatch.average` returns: a mean for each combination of conditions that occurs.

    Attributes:
        values: (conditions, steps, ...), or (conditions, ...) with `per_trial`. NaN where no trial counts.
        counts: The number of trials in each of those means.
        conditions: For each key, its value in each condition. The last key changes fastest.
        times: The milliseconds of each step. None with `per_trial`, or if the tasks differ in dt.
    """

    values: np.ndarray
    counts: np.ndarray
    conditions: dict[Any, np.ndarray]
    times: np.ndarray | None
    _groups: Groups = field(kw_only=True)
    _trials: np.ndarray = field(kw_only=True)  # by trial, and otherwise like `values`
    _has_steps: bool = field(kw_only=True)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<ConditionAverages by {list(self.conditions)}: values {self.values.shape}>"

    def for_pca(self) -> np.ndarray:
        """Return (conditions × steps, units) for scikit-learn's `PCA.fit`, without the rows that have NaN."""
        rows = self._flat(self.values)
        rows = rows.reshape(math.prod(rows.shape[:-1]), rows.shape[-1])
        return rows[~np.isnan(rows).any(1)]

    def for_dpca(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `X` and `trialX` for `dPCA.fit`.

        `X` is (units, levels of the first key, ..., levels of the last, steps). `trialX` has single trials
        on a further first axis, and NaN after the last trial of a condition.
        """
        levels, cells, group = self._groups
        shape = tuple(map(len, levels.values()))
        if not 0 < len(self) == math.prod(shape):
            raise ValueError(
                f"dPCA needs every combination of {list(levels)}, but only {len(self):,} of "
                f"{math.prod(shape):,} have trials. Draw the trials with sample_grid."
            )
        self._check_complete("dPCA")
        means, trials = (self._by_unit(each) for each in (self.values, self._trials))
        order = np.argsort(group, kind="stable")[np.count_nonzero(group < 0) :]
        repeat = np.arange(len(order)) - np.searchsorted(group[order], group[order])
        check_fits(
            means.nbytes * int(repeat.max() + 1), "trialX", "Balance the conditions, as sample_grid does."
        )
        single = np.full((repeat.max() + 1, *means.shape), np.nan, means.dtype)
        single[repeat, group[order]] = trials[order]
        full = (means.shape[1], *shape, *means.shape[2:])
        return means.swapaxes(0, 1).reshape(full).copy(), single.swapaxes(1, 2).reshape(-1, *full)

    def for_rsatoolbox(self) -> dict[str, Any]:
        """Return the keywords for rsatoolbox's `TemporalDataset`, or with `per_trial` for its `Dataset`."""
        self._check_complete("rsatoolbox")
        found = {
            "measurements": self._by_unit(self.values).copy(),
            "obs_descriptors": {key: values.tolist() for key, values in self.conditions.items()},
        }
        return found if self.times is None else found | {"time_descriptors": {"time": self.times}}

    def _flat(self, values: np.ndarray) -> np.ndarray:
        """Put all units on one last axis."""
        axes = 1 + self._has_steps
        return values.reshape(*values.shape[:axes], math.prod(values.shape[axes:]))

    def _by_unit(self, values: np.ndarray) -> np.ndarray:
        return np.moveaxis(self._flat(values), -1, 1)

    def _check_complete(self, library: str) -> None:
        if np.isnan(self.values).any():
            raise ValueError(
                f"{library} cannot take NaN, but some conditions have no trial at some steps. Align to a "
                "window that they all cover."
            )


def averaged(
    trials: np.ndarray, groups: Groups, times: np.ndarray | None, has_steps: bool
) -> ConditionAverages:
    """Average over the first axis within each group, leaving out NaN."""
    shape = (len(groups.cells), *trials.shape[1:])
    means, counts = np.full(shape, np.nan, trials.dtype), np.zeros(shape, np.int64)
    order = np.argsort(groups.of_trial, kind="stable")
    edges = np.searchsorted(groups.of_trial[order], np.arange(len(means) + 1))
    for i in range(len(means)):
        own = trials[order[edges[i] : edges[i + 1]]]
        present = ~np.isnan(own)
        counts[i] = present.sum(0)
        total = own.sum(0, np.result_type(own, float), where=present)
        means[i] = np.where(counts[i] > 0, total / np.maximum(counts[i], 1), np.nan)
    return ConditionAverages(
        means, counts, groups.conditions, times, _groups=groups, _trials=trials, _has_steps=has_steps
    )
