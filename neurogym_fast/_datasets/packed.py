"""Whole trials end to end, without padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count
from neurogym_fast._batch.metadata import concatenated
from neurogym_fast._datasets.trial_batch import TrialBatch


@dataclass(eq=False)
class PackedTrials:
    """Like a TrialBatch, but trial i is rows `offsets[i]:offsets[i + 1]` of `ob` and `gt`.

    `starts` and `ends` count from each trial's own first step. Periods and keys that no trial has are absent,
    and the dtype of a key is the least that holds the values present, so both can differ between two sets.
    """

    ob: np.ndarray
    gt: np.ndarray
    lengths: np.ndarray
    starts: dict[str, np.ndarray]
    ends: dict[str, np.ndarray]
    info: dict[str, np.ndarray]
    dt: float | None

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(self.lengths)])

    def take(self, indices: Any) -> "PackedTrials":
        """Return copies of the trials that a slice, an array of positions or a mask selects."""
        chosen = np.atleast_1d(np.arange(len(self))[indices])
        lengths = self.lengths[chosen]
        shifts = self.offsets[chosen] - (np.cumsum(lengths) - lengths)
        rows = np.repeat(shifts, lengths) + np.arange(lengths.sum())
        tables: list[Any] = [
            {name: values[chosen] for name, values in table.items()}
            for table in (self.starts, self.ends, self.info)
        ]
        return PackedTrials(
            self.ob.take(rows, 0), self.gt.take(rows, 0), lengths, tables[0], tables[1], tables[2], self.dt
        )

    @staticmethod
    def concatenate(parts: Sequence["PackedTrials"]) -> "PackedTrials":
        """Join one or more sets. A period or a key that a set lacks is missing in its trials."""
        return PackedTrials(
            np.concatenate([part.ob for part in parts]),
            np.concatenate([part.gt for part in parts]),
            np.concatenate([part.lengths for part in parts]),
            *concatenated(parts, [len(part) for part in parts]),
            parts[0].dt,
        )

    def padded(
        self, batch_first: bool = False, length: int | None = None, channels: tuple[str, ...] = ()
    ) -> TrialBatch:
        """Pad to the longest trial, or to `length`, which no trial may exceed."""
        steps = padded_length(self.lengths, length)
        inside = np.arange(steps) < self.lengths[:, None]
        arrays = []
        for packed in (self.ob, self.gt):
            axes = (len(self), steps) if batch_first else (steps, len(self))
            arrays.append(np.zeros((*axes, *packed.shape[1:]), packed.dtype))
            (arrays[-1] if batch_first else arrays[-1].swapaxes(0, 1))[inside] = packed
        tables = self.starts, self.ends, self.info
        return TrialBatch(
            arrays[0], arrays[1], self.lengths, *tables, self.dt, bool(batch_first), _channels=channels
        )


def padded_length(lengths: np.ndarray, length: int | None) -> int:
    """Return the steps of a batch, or raise if a trial would be cut."""
    longest = int(lengths.max(initial=0))
    if length is None:
        return longest
    if longest > check_count("length", length):
        raise ValueError(
            f"A trial has {longest} steps, but length={length}, and trials are never cut. Raise length, or "
            "leave it out to pad each batch to its longest trial."
        )
    return int(length)
