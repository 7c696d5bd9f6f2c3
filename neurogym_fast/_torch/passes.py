"""One pass over a dataset, which is an epoch or a worker's share of one, and the iterator that users hold."""

import os
import weakref
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import numpy as np

from neurogym_fast._datasets.worker_copies import _SHAPE, DatasetCopies
from neurogym_fast._torch.read_ahead import ReadAhead, draw

POSITION = "seed", "epoch", "taken", "redraw"  # the numbers in the state of a pass
_MOST_REDRAWN = 1000  # batches, when a worker resumes


class Share(NamedTuple):
    """Whose batches these are. Without a loader's workers, `workers` is 0."""

    rank: int
    worker: int
    workers: int

    def count(self, batches: int | None) -> int:
        """Return how many of an epoch's batches are its own."""
        return len(range(self.worker, 1 << 62 if batches is None else batches, self.workers or 1))


class PassCopies(DatasetCopies):
    """Before an edit reaches the copies, this takes back what their passes have drawn ahead.

    Attributes:
        passes: Those that have a copy.
        changes: How often the dataset has been edited or seeded since it was wrapped.
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.passes: list[Pass] = []
        self.changes = 0
        self._origins: dict[int, Any] = {}  # by the id of each copy, the dataset's executor when it was made

    def __reduce__(self) -> Any:
        return PassCopies, super().__reduce__()[1], {"changes": self.changes}

    def _publish(self, kind: str, content: Any) -> None:
        self.changes += 1
        super()._publish(kind, content)

    def edited(self, changes: list[Any]) -> None:
        self._before_edit()
        super().edited(changes)

    def replaced(self, envs: list[Any]) -> None:
        self._before_edit()
        super().replaced(envs)

    def _before_edit(self) -> None:
        for each in self.passes:
            each.before_edit()

    def load(self, seed: int, changes: int, state: dict[str, Any] | None) -> None:
        """Load a state of the dataset itself, with what belongs to it. Passes from before cannot go on."""
        if state is not None:
            self.dataset.load_state_dict(state)
        for each in list(self.passes):
            each.release()
        self._publish("state", (seed, changes, state))
        self.seed, self.changes = seed, changes

    def _apply(self, kind: str, content: Any) -> None:
        if kind == "state":
            self.load(*content)
        else:
            super()._apply(kind, content)

    def lend(self, borrower: "Pass", seed: int, loan: ExitStack) -> tuple[Any, Callable[[], Any]]:
        """Return a copy at the start of a seed, and what draws from it with the user's latest edits."""
        for each in [each for each in self.passes if not each.is_open]:
            each.release()
        for own in [own for own in self._copies if own not in self._busy]:
            if self._origins[id(own)] is not self.dataset._executor:  # a loaded state may have other settings
                self._copies.remove(own)
        # What a worker resumes has the settings of its epoch, and the next epoch must have the latest.
        is_apart = bool(borrower.share.workers) and borrower.is_resumed
        draw_edited = loan.enter_context(self.borrowed(seed, bool(borrower.share.workers) and not is_apart))
        own = self._busy[-1]
        self._origins = {id(each): self._origins.get(id(each)) for each in self._copies}
        self._origins[id(own)] = self.dataset._executor
        if is_apart:
            self._copies.remove(own)
        self.passes.append(borrower)
        loan.callback(self.passes.remove, borrower)
        return own, draw_edited


class Pass:
    """It keeps its copy of the dataset until another needs one, so that its state outlasts a `break`.

    Args:
        count: Its batches.
        prepare: Makes an item of a batch.
        prefetch: The items to make ahead.
        saved: What `state_dict` of a pass has returned, to go on from there.
    """

    def __init__(
        self,
        copies: PassCopies,
        share: Share,
        epoch: int,
        count: int,
        prepare: Callable[[Any], Any],
        prefetch: int,
        saved: dict[str, Any] | None = None,
    ) -> None:
        self.share, self.epoch, self.is_resumed, self.is_finished = share, epoch, saved is not None, False
        self._copies, self._count, self._prepare, self._prefetch = copies, count, prepare, prefetch
        self._seed: int = saved["seed"] if saved else copies.seed
        self._taken: int = saved["taken"] if saved else 0
        self._own: Any = None
        self._ahead: ReadAhead | None = None
        self._steering: Any = None  # what a worker had heard of edits and stages at `_saved`
        self._saved: tuple[int, dict[str, Any]] | None = None  # the batches taken, and the copy's state then
        self._loan, self._was_edited, self.is_released = ExitStack(), False, False
        self._reader: Callable[[], Batches | None] = lambda: None
        if saved and saved["dataset"] is not None:
            self._resume(saved["dataset"], saved["redraw"])

    @property
    def _lock(self) -> Any:
        return self._copies.dataset._lock.lock  # which is held during an edit

    @property
    def is_open(self) -> bool:
        """Whether someone can still ask it for batches."""
        return (reader := self._reader()) is not None and not reader.is_closed

    def _start(self) -> None:
        stream = np.random.SeedSequence(self._seed, spawn_key=(*self.share[:2], self.epoch))
        seed = sum(int(word) << 32 * i for i, word in enumerate(stream.generate_state(4)))
        self._own, self._draw = self._copies.lend(self, seed, self._loan)

    def _resume(self, state: dict[str, Any], redraw: int) -> None:
        with self._lock:
            self._start()
            self._own.load_state_dict(state)
            self._own.max_batch = self._copies.dataset.max_batch
            for _ in range(redraw):
                draw(self._own)

    def next(self, thread: Executor) -> Any:
        while True:
            with self._lock:
                if self.is_released:
                    raise RuntimeError("A state was loaded after this iterator was made. Iterate anew.")
                if self._taken >= self._count:
                    self.is_finished = True
                    raise StopIteration
                if not (ahead := self._valid_ahead()):
                    break
            wait([ahead.queue[0]])  # without the lock, which a transform may need
            with self._lock:
                if ahead is self._ahead:
                    item = ahead.take()
                    self._taken += 1
                    self._order(thread)
                    return item
        return self._next_here(thread)

    def _valid_ahead(self) -> ReadAhead | None:
        if self._own is None:
            self._start()
        if self._ahead:
            self._copies._find_edits()
            own, wanted = vars(self._own), vars(self._copies.dataset)
            if any(own.get(name) != wanted.get(name) for name in _SHAPE):
                self.before_edit()
        if self._ahead and self._ahead.process != os.getpid():
            self._undo_ahead()
        return self._ahead

    def _next_here(self, thread: Executor) -> Any:
        with self._lock:
            batch = self._draw()
            self._taken += 1
        item = self._prepare(batch)
        with self._lock:
            # Edits before every batch would undo all that the thread does, so it waits for a batch without.
            if self._prefetch and not self._was_edited:
                self._ahead = ReadAhead(self._own, self._prepare)
                self._order(thread)
            self._was_edited = False
        return item

    def _order(self, thread: Executor) -> None:
        assert self._ahead
        self._ahead.order(thread, min(self._prefetch, self._count - self._taken))

    def _undo_ahead(self) -> None:
        if self._ahead:
            self._ahead.undo()
            self._ahead = None

    def before_edit(self) -> None:
        self._undo_ahead()
        self._was_edited = True

    def release(self) -> None:
        """Give the copy back."""
        self._undo_ahead()
        self._loan.close()
        self.is_released = True

    def state_dict(self) -> dict[str, Any]:
        """Return where it stands. A loader asks its workers at every batch, so they reuse a recent state."""
        with self._lock:
            if self._own is None and self.share.workers:
                self._start()
            self._copies._find_edits()
            self._undo_ahead()
            steering = self._copies.changes, self._own and self._own._progress
            if steering != self._steering:
                self._steering, self._saved = steering, None
            is_recent = self.share.workers and self._saved and self._taken - self._saved[0] <= _MOST_REDRAWN
            if self._own is not None and not is_recent:
                self._saved = self._taken, self._own.state_dict()
            taken, dataset = self._saved or (self._taken, None)
        position = zip(POSITION, (self._seed, self.epoch, self._taken, self._taken - taken), strict=True)
        return self.share._asdict() | dict(position) | {"dataset": dataset}


class Batches:
    """The iterator of a pass. Its thread, which starts with the first order, ends when it is dropped.

    Args:
        receive: Finishes an item, in the caller's thread.
        withdraw: Gives the pass's epoch back, so that the next pass has the same.
    """

    def __init__(self, of: Pass, receive: Callable[[Any], Any], withdraw: Callable[[], None]) -> None:
        self._pass, self._receive, self._withdraw, self.is_closed = of, receive, withdraw, False
        self._threads: dict[int, Executor] = {}  # by process, since a fork has none
        of._reader = weakref.ref(self)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self.is_closed:
            raise StopIteration
        if (process := os.getpid()) not in self._threads:
            self._threads = {process: ThreadPoolExecutor(1, "neurogym_fast prefetch")}
        try:
            return self._receive(self._pass.next(self._threads[process]))
        except BaseException as error:
            self.close()
            if isinstance(error, StopIteration) and not self._pass.is_finished:
                raise RuntimeError("The task or the transform raised StopIteration.") from error
            raise

    def close(self) -> None:
        """End the iteration and its thread."""
        self.is_closed = True
        if thread := self._threads.pop(os.getpid(), None):
            thread.shutdown(wait=False, cancel_futures=True)

    def state_dict(self) -> dict[str, Any]:
        """Return what torchdata needs besides the dataset's state."""
        return {"finished": self._pass.is_finished}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Stand for an epoch that has ended. torchdata makes an iterator for that too, before the next."""
        if state["finished"]:
            self._pass.is_finished = self.is_closed = True
            self._withdraw()
