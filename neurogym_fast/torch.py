"""Datasets for PyTorch, which comes with the extra of that name."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count, check_version, warn
from neurogym_fast._datasets.dataset import Dataset
from neurogym_fast._datasets.trial_dataset import TrialDataset
from neurogym_fast._torch.passes import POSITION, Batches, Pass, PassCopies, Share

try:
    import torch
    from torch.utils.data import IterableDataset, get_worker_info
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "neurogym_fast.torch needs PyTorch. Install it with `pip install 'neurogym_fast[torch]'`.",
        name="torch",
    ) from error

from neurogym_fast._torch.tensors import checked_device, transfer_to

__all__ = ["TorchDataset"]

_COUNTERS = 32, 128  # by rank and worker. Those that share one still get different trials.
_EPOCHS = 1 << 40  # a counter holds the times that the dataset was seeded again, and below them the epoch
_SEED_WORDS = 4
_MOST_PREFETCH = 1024
_FORMAT, _VERSION = "neurogym_fast.TorchDataset", 1


class TorchDataset(IterableDataset):
    """Yields the batches of a `Dataset` or a `TrialDataset` as tensors.

    The items are whole batches, so give a DataLoader `batch_size=None`. Each pass is an epoch of the
    dataset's `max_batch` batches on each rank, which its workers share. Every rank, worker and epoch has
    trials of its own, which the dataset's seed and the number of workers fix.

    Args:
        dataset: What to draw from. Its own batches do not move. Its `update` and `seed` reach the workers at
            the start of the next epoch, and a curriculum's stages and `task_weights` within the epoch.
        transform: Takes a batch, in the worker, and returns arrays or any nesting of them. By default a
            Dataset gives (inputs, target), and a TrialDataset a dict of the batch's attributes.
        rank: This process's number in distributed training. By default it is asked of `torch.distributed`,
            or else read from the variable RANK.
        device: Where the tensors go. By default they share the arrays' memory. To a CUDA device they are
            copied from pinned memory, on a stream of their own.
        prefetch: The batches that a thread draws, transforms and sends ahead, while the model trains. The
            batches are the same, also after `update`.
    """

    device: torch.device | None = None
    prefetch = 0
    _latest: Pass | None = None
    _resumed: tuple[int, dict[str, Any]] | None = None  # the reseedings at a load, and the state of its pass

    def __init__(
        self,
        dataset: Dataset | TrialDataset,
        transform: Callable[[Any], Any] | None = None,
        *,
        rank: int | None = None,
        device: torch.device | str | int | None = None,
        prefetch: int = 0,
    ) -> None:
        if not isinstance(dataset, Dataset | TrialDataset):
            raise TypeError(f"dataset must be a Dataset or a TrialDataset of neurogym_fast, not {dataset!r}.")
        if transform is not None and not callable(transform):
            raise TypeError(f"transform must be a function of a batch, not {transform!r}.")
        if check_count("prefetch", prefetch, minimum=0) > _MOST_PREFETCH:
            raise ValueError(
                f"prefetch must be at most {_MOST_PREFETCH}, not {prefetch}. Two are usually enough."
            )
        self.dataset, self.transform = dataset, transform
        self.device, self.prefetch = checked_device(device), int(prefetch)
        self._given_rank = None if rank is None else check_count("rank", rank, minimum=0)
        self._parents_rank: int | None = None
        self._copies = PassCopies(dataset, dataset._root_seed)
        # Workers get a new copy of this object for each epoch, so they count their epochs in shared memory.
        self._epochs = torch.zeros(_COUNTERS, dtype=torch.int64, device="cpu").share_memory_()
        self._loaded_seed = _no_seed()

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker cannot ask for the rank.
        return vars(self) | {"_parents_rank": self._distributed_rank(), "_latest": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_loaded_seed": _no_seed()} | state)
        self._epochs.share_memory_()
        self._loaded_seed.share_memory_()
        if "_copies" not in state:  # as in a pickle of the first release
            self._copies = PassCopies(self.dataset, vars(self).pop("_entropy"))

    def _distributed_rank(self) -> int | None:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank()
        return self._parents_rank

    def _rank(self) -> int:
        known = self._distributed_rank() if self._given_rank is None else self._given_rank
        return int(os.environ.get("RANK") or 0) if known is None else known

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass the one with this number, counted from 0, as when resuming a run.

        If a state from within that epoch has just been loaded, the pass still goes on from there.
        """
        epoch = check_count("epoch", epoch, minimum=0)
        self._catch_up()
        if self._resumed and self._resumed[1]["epoch"] == epoch:
            epoch += 1  # the pass that was loaded comes first
        else:
            self._resumed = None
        if self._latest and not self._latest.is_open:
            self._latest = None
        self._set_all_epochs(epoch)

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

    def _share(self) -> Share:
        info = get_worker_info()
        return Share(self._rank(), *((0, 0) if info is None else (info.id, info.num_workers)))

    def _next_epoch(self, share: Share) -> int:
        counter = self._counters(share.rank)[share.worker % _COUNTERS[1]]
        return max(0, int(counter) - self._copies.reseedings * _EPOCHS)

    def _set_next_epoch(self, share: Share, epoch: int) -> None:
        self._counters(share.rank)[share.worker % _COUNTERS[1]] = self._copies.reseedings * _EPOCHS + epoch

    def _set_all_epochs(self, epoch: int) -> None:
        self._counters(self._rank())[:] = self._copies.reseedings * _EPOCHS + epoch

    def _catch_up(self) -> None:
        """Take in the user's changes, and the seed of a state that an earlier worker has loaded."""
        self._copies.catch_up()
        seedings, *words = self._loaded_seed.tolist()
        if seedings == self._copies.reseedings + 1:
            self._copies.seed = sum(word << 32 * i for i, word in enumerate(words))
        if self._resumed and self._resumed[0] != self._copies.reseedings:
            self._resumed = None

    def __iter__(self) -> Iterator[Any]:
        share = self._share()
        if share.workers and self.device is not None and self.device.type != "cpu":
            raise ValueError(
                f"A DataLoader's workers cannot put batches on {self.device}. Use prefetch in place of "
                "num_workers, or leave out device and move each batch in the training loop."
            )
        self._catch_up()
        saved = self._resumed and self._resumed[1]
        if saved and (theirs := Share(*(saved[name] for name in Share._fields))) != share:
            raise ValueError(
                f"This state was saved within an epoch by rank {theirs.rank} with {theirs.workers} workers, "
                f"but this is rank {share.rank} with {share.workers}. Save a state for each rank, and keep "
                "num_workers as it was."
            )
        epoch = saved["epoch"] if saved else self._next_epoch(share)
        transform, transfer = self.transform, transfer_to(self.device)

        def prepare(batch: Any) -> Any:
            return transfer.send(batch if transform is None else transform(batch))

        prefetch = 0 if share.workers else self.prefetch  # the loader keeps its workers ahead
        self._latest = Pass(
            self._copies, share, epoch, share.count(self._batches()), prepare, prefetch, saved
        )
        self._resumed = None
        if not saved:
            self._set_next_epoch(share, epoch + 1)
        return Batches(self._latest, transfer.receive, partial(self._set_next_epoch, share, epoch))

    def state_dict(self) -> dict[str, Any]:
        """Return where iteration stands, just after the last batch that was handed out.

        Batches that a DataLoader's workers hand out count by whole epochs. torchdata's StatefulDataLoader
        asks the workers themselves.
        """
        share, latest = self._share(), self._latest
        if not share.workers:  # a worker takes in changes only between epochs
            self._catch_up()
        epoch, within = self._next_epoch(share), self._resumed and self._resumed[1]
        is_current = latest and latest.share == share and (latest.is_open or latest.epoch + 1 == epoch)
        if latest and is_current and not (latest.is_finished or latest.is_released):
            within = latest.state_dict()
        return {
            "format": _FORMAT,
            "version": _VERSION,
            "seed": self._copies.seed,
            "next_epoch": epoch,
            "within": within,
            "dataset": None if share.workers else self.dataset.state_dict(),
            "changes": self._copies.changes,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make the next pass go on with the batch that would have come next. This also loads `dataset`.

        A state that holds bytes is unpickled, which can run code, so load only such states as you trust.
        """
        _check_state(state)
        share = self._share()
        self._catch_up()
        if share.workers and state["changes"] > self._copies.changes:
            warn(
                "The dataset had been updated or seeded again when this state was saved, and a loader's "
                "workers restore that only for the rest of their epoch. Also save the TorchDataset's own "
                "state_dict(), and load it before the loader's."
            )
        if share.workers:
            self._copies.seed = seed = state["seed"]
            if seed < 1 << 32 * _SEED_WORDS:  # as all are that were not given
                words = (seed >> 32 * i & 0xFFFFFFFF for i in range(_SEED_WORDS))
                self._loaded_seed.numpy()[:] = [self._copies.reseedings + 1, *words]
            self._set_next_epoch(share, state["next_epoch"])
        else:
            self._copies.load(state["seed"], state["changes"], state["dataset"])
            self._loaded_seed.numpy()[0] = 0
            self._set_all_epochs(state["next_epoch"])
        self._latest, self._resumed = None, state["within"] and (self._copies.reseedings, state["within"])


def _no_seed() -> torch.Tensor:
    """Return shared room where a worker that loads a state leaves the number of seedings, and its seed."""
    return torch.zeros(1 + _SEED_WORDS, dtype=torch.int64, device="cpu").share_memory_()


def _check_state(state: Any) -> None:
    if not isinstance(state, dict) or state.get("format") != _FORMAT:
        raise ValueError(f"state must be what TorchDataset.state_dict() returned, not {state!r:.60}.")
    check_version(state, _VERSION)
    within: Any = state.get("within")
    try:
        _ = state["within"], state["dataset"], within and within["dataset"]
        for holder, names in (
            (state, ("seed", "next_epoch", "changes")),
            (within, (*Share._fields, *POSITION)),
        ):
            for name in names if holder else ():
                check_count(name, holder[name], minimum=0)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"This state is damaged or incomplete ({type(error).__name__}: {error}).") from error
