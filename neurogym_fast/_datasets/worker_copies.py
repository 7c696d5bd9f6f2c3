"""Private copies of a dataset, one for each pass over it, that follow the user's edits in all processes."""

import copy
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.context import get_spawning_popen
from typing import Any

import cloudpickle

from neurogym_fast._template.fingerprints import Fingerprint
from neurogym_fast._template.template import Copy

_SHAPE = ("batch_size", "length", "batch_first")  # attributes of a TrialDataset that users may assign


class DatasetCopies:
    """Lends out copies of `dataset`, and keeps them for the next pass, since they hold the plans.

    A persistent worker has its own `dataset`. So the process that made this object writes each change to a
    file, from which workers catch up: between epochs, and before their next batch if it is a curriculum's
    stage or the weights of tasks.

    Attributes:
        seed: The dataset's latest.
        reseedings: How often it has been seeded again.
    """

    def __init__(
        self, dataset: Any, seed: int, reseedings: int = 0, log: tuple[str, int] | None = None
    ) -> None:
        self.dataset, self.seed, self.reseedings = dataset, seed, reseedings
        self._copies: list[Any] = []
        self._busy: list[Any] = []
        self._owner = None if log else os.getpid()
        if log is None:
            handle, path = tempfile.mkstemp(prefix="neurogym_fast_edits_")
            os.close(handle)
            weakref.finalize(self, _remove, path, os.getpid())
            log = path, 0
        self._path, self._bytes_applied = log
        self._bytes_seen = self._bytes_applied
        dataset._followers.add(self)

    def __reduce__(self) -> Any:
        log = (self._path, self._bytes_applied) if get_spawning_popen() else None
        return DatasetCopies, (self.dataset, self.seed, self.reseedings, log)

    @contextmanager
    def borrowed(self, seed: int, in_worker: bool) -> Iterator[Callable[[], Any]]:
        """Yield a function that draws the batches of this seed. A worker's `dataset` is itself a copy."""
        candidates = [self.dataset] * in_worker + self._copies
        own = next((each for each in candidates if each not in self._busy), None)
        if own is None:
            with self.dataset._lock.lock:
                self._copies.append(own := copy.deepcopy(self.dataset))
                if own._handed_out:
                    own._apply_edits()
                    own._handed_out.clear()

        def draw() -> Any:
            self._find_edits()
            if self._owner != os.getpid():
                self._follow_steering(own)
            vars(own).update({name: vars(self.dataset)[name] for name in _SHAPE if name in vars(own)})
            own._i_batch, own.max_batch = 0, self.dataset.max_batch  # the caller counts the epoch
            return own()

        self._busy.append(own)
        try:
            own._start(seed)
            yield draw
        finally:
            self._busy.remove(own)

    def catch_up(self) -> None:
        """Apply the changes that have been made since the last call, here or in the owner's process."""
        self._find_edits()
        if self._owner == os.getpid():
            return
        for kind, content, end in self._records(self._bytes_applied):
            self._apply(kind, content)
            self._bytes_applied = end

    def _records(self, start: int) -> Iterator[tuple[str, Any, int]]:
        """Yield the changes in the file from this byte on, each with the byte at which it ends."""
        with open(self._path, "rb") as log:
            log.seek(start)
            while (size := int.from_bytes(log.read(8))) and len(record := log.read(size)) == size:
                kind, content = pickle.loads(record)
                yield kind, content, log.tell()

    def _follow_steering(self, own: Any) -> None:
        """Catch up in the middle of an epoch, or else scores would be those of a stage that is over."""
        is_due, start = False, max(self._bytes_seen, self._bytes_applied)
        for kind, _, self._bytes_seen in self._records(start):  # noqa: B020
            is_due |= kind == "steered"
        if is_due:
            self.catch_up()
        if own is self.dataset or own in self._copies:
            return
        # A pass that was resumed has the settings of its state, and hears of no edits.
        if is_due or (own._progress and own._progress.stage < self.dataset._progress.stage):
            own._steer_like(self.dataset)

    def _find_edits(self) -> None:
        if self.dataset._handed_out:
            with self.dataset._lock.lock:
                self.dataset._apply_edits()

    def _apply(self, kind: str, content: Any) -> None:
        if kind == "seed":
            self.reseeded(content)
        elif kind == "edits":
            self.dataset._edit([(rows, edits, of or self.dataset._original) for rows, edits, of in content])
        elif kind == "envs":
            self.dataset._replace(content)
        elif kind == "steered":
            self.steered(content)
        else:
            raise TypeError(
                f"An edit cannot be sent to persistent workers ({content}). Make a new DataLoader."
            )

    def reseeded(self, seed: int) -> None:
        self.seed, self.reseedings = seed, self.reseedings + 1
        self._publish("seed", seed)

    def edited(self, changes: list[Any]) -> None:
        for own in self._copies:
            own._edit(changes)
        self._publish(
            "edits",
            [(rows, edits, None if Fingerprint(edits).is_data else of) for rows, edits, of in changes],
        )

    def replaced(self, envs: list[Any]) -> None:
        for own in self._copies:
            own._replace([Copy.of(env).clone().env for env in envs])
        self._publish("envs", envs)

    def steered(self, stage: tuple[Any, Copy] | None) -> None:
        if stage:
            for each in (self.dataset, *self._copies):
                each._progress, each._before_stages = stage
        self._publish("steered", stage)

    def _publish(self, kind: str, content: Any) -> None:
        if self._owner != os.getpid():
            return
        try:
            record = cloudpickle.dumps((kind, content))
        except (TypeError, pickle.PicklingError) as error:  # which matters only to a persistent worker
            record = pickle.dumps(("refused", str(error)))
        with open(self._path, "ab") as log:
            log.write(len(record).to_bytes(8) + record)
            self._bytes_applied = log.tell()


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(FileNotFoundError):
            os.remove(path)
