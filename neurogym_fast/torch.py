"""Datasets for PyTorch, which comes with the extra of that name."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count
from neurogym_fast._datasets.dataset import Dataset
from neurogym_fast._datasets.step_details import StepDetails
from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast._datasets.trial_dataset import TrialDataset
from neurogym_fast._datasets.worker_copies import DatasetCopies

try:
    import torch
    from torch.utils.data import IterableDataset, get_worker_info
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "neurogym_fast.torch needs PyTorch. Install it with `pip install 'neurogym_fast[torch]'`.",
        name="torch",
    ) from error

__all__ = ["TorchDataset"]

_COUNTERS = 32, 128  # by rank and worker. Those that share one still get different trials.
_EPOCHS = 1 << 40  # a counter holds the times that the dataset was seeded again, and below them the epoch


class TorchDataset(IterableDataset):
    """Yields the batches of a `Dataset` or a `TrialDataset` as tensors that share the arrays' memory.

    The items are whole batches, so give a DataLoader `batch_size=None`. Each pass is an epoch of the
    dataset's `max_batch` batches on each rank, which its workers share. Every rank, worker and epoch has
    trials of its own, which the dataset's seed and the number of workers fix.

    Args:
        dataset: What to draw from. Its own batches do not move. Its `update` and `seed` reach the workers at
            the start of the next epoch.
        transform: Takes a batch, in the worker, and returns arrays or any nesting of them. By default a
            Dataset gives (inputs, target), and a TrialDataset a dict of the batch's attributes.
        rank: This process's number in distributed training. By default it is asked of `torch.distributed`,
            or else read from the variable RANK.
    """

    def __init__(
        self,
        dataset: Dataset | TrialDataset,
        transform: Callable[[Any], Any] | None = None,
        *,
        rank: int | None = None,
    ) -> None:
        if not isinstance(dataset, Dataset | TrialDataset):
            raise TypeError(f"dataset must be a Dataset or a TrialDataset of neurogym_fast, not {dataset!r}.")
        if transform is not None and not callable(transform):
            raise TypeError(f"transform must be a function of a batch, not {transform!r}.")
        self.dataset, self.transform = dataset, transform
        self._given_rank = None if rank is None else check_count("rank", rank, minimum=0)
        self._parents_rank: int | None = None
        self._copies = DatasetCopies(dataset, dataset._root_seed)
        # Workers get a new copy of this object for each epoch, so they count their epochs in shared memory.
        self._epochs = torch.zeros(_COUNTERS, dtype=torch.int64, device="cpu").share_memory_()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parents_rank": self._distributed_rank()}  # a spawned worker cannot ask for it

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._epochs.share_memory_()
        if "_copies" not in state:  # as in a pickle of the first release
            self._copies = DatasetCopies(self.dataset, vars(self).pop("_entropy"))

    def _distributed_rank(self) -> int | None:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank()
        return self._parents_rank

    def _rank(self) -> int:
        known = self._distributed_rank() if self._given_rank is None else self._given_rank
        return int(os.environ.get("RANK") or 0) if known is None else known

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass the one with this number, counted from 0, as when resuming a run."""
        epoch = check_count("epoch", epoch, minimum=0)
        self._copies.catch_up()
        self._counters(self._rank())[:] = self._copies.reseedings * _EPOCHS + epoch

    def _counters(self, rank: int) -> np.ndarray:
        """Return them as an array, since torch forbids writes to tensors from inference_mode."""
        return self._epochs.numpy()[rank % _COUNTERS[0]]

    def _batches(self) -> int | None:
        count = self.dataset.max_batch
        return None if count is None or count >= 1 << 63 else int(count)

    def __len__(self) -> int:
        if (count := self._batches()) is None:
            raise TypeError("This dataset is endless. Give it max_batch, the batches in an epoch.")
        return count

    def __iter__(self) -> Iterator[Any]:
        rank, info = self._rank(), get_worker_info()
        worker, workers = (0, 1) if info is None else (info.id, info.num_workers)
        self._copies.catch_up()
        counters, first = self._counters(rank), self._copies.reseedings * _EPOCHS
        epoch = max(0, int(counters[worker % _COUNTERS[1]]) - first)
        counters[worker % _COUNTERS[1]] = first + epoch + 1
        words = np.random.SeedSequence(self._copies.seed, spawn_key=(rank, worker, epoch)).generate_state(4)
        count = self._batches()
        turns = range(worker, 1 << 62 if count is None else count, workers)
        return self._draw(sum(int(word) << 32 * i for i, word in enumerate(words)), turns, info is not None)

    def _draw(self, seed: int, turns: range, in_worker: bool) -> Iterator[Any]:
        with self._copies.borrowed(seed, in_worker) as draw:
            for _ in turns:
                batch = draw()
                yield _tensors(batch if self.transform is None else self.transform(batch))


def _tensors(value: Any) -> Any:
    """Turn numeric arrays into tensors, and others into lists, with None where a value is missing."""
    if isinstance(value, TrialBatch | StepDetails):
        is_whole = isinstance(value, TrialBatch)
        names = (
            ("ob", "gt", "mask", "lengths", "starts", "ends", "info")
            if is_whole
            else ("step", "lengths", "info")
        )
        present = {key: ~np.ma.getmaskarray(values) for key, values in value.info.items()}
        return _tensors({name: getattr(value, name) for name in names} | {"has_info": present})
    if isinstance(value, np.ndarray):
        return torch.from_numpy(np.ma.getdata(value)) if value.dtype.kind in "biufc" else value.tolist()
    if isinstance(value, Mapping):
        return {key: _tensors(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_tensors, value))
    return value
