"""Drawing a dataset's batches in a thread before they are asked for, in a way that can be taken back."""

import os
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from neurogym_fast._base.forks import new_lock
from neurogym_fast._torch.bookmarks import Bookmark

_DRAWING_PER_BOOKMARK = 10  # in time. This bounds both the cost of bookmarks, and that of going back.


def draw(dataset: Any) -> Any:
    """Return the next batch, whatever `max_batch` is."""
    dataset._i_batch = 0
    return dataset()


class ReadAhead:
    """The batches that follow the present one of `dataset`, which nothing else may use until `undo`.

    Attributes:
        queue: What `prepare` makes of each batch that has been ordered and not taken.
        process: The one that has the thread.
    """

    def __init__(self, dataset: Any, prepare: Callable[[Any], Any]) -> None:
        self._dataset, self._prepare = dataset, prepare
        self.queue: deque[Future[Any]] = deque()
        self.process = os.getpid()
        self._bookmarks: deque[tuple[int, Bookmark]] = deque()  # each with the batches drawn before it
        self._drawn = self._taken = 0
        self._seconds_to_bookmark = 0.0
        self._is_undone, self._drawing = False, new_lock()

    def order(self, thread: Executor, count: int) -> None:
        """Make the queue this long."""
        while len(self.queue) < count:
            self.queue.append(thread.submit(self._next))

    def _next(self) -> Any:
        with self._drawing:
            if self._is_undone:
                return None
            if self._seconds_to_bookmark <= 0:
                began = time.thread_time()
                self._bookmarks.append((self._drawn, Bookmark(self._dataset)))
                self._seconds_to_bookmark = _DRAWING_PER_BOOKMARK * (time.thread_time() - began)
            while len(self._bookmarks) > 1 and self._bookmarks[1][0] <= self._taken:
                self._bookmarks.popleft()
            self._drawn, began = self._drawn + 1, time.perf_counter()
            batch = draw(self._dataset)
            self._seconds_to_bookmark -= time.perf_counter() - began
        return self._prepare(batch)

    def take(self) -> Any:
        """Return the first of the queue, or raise what the thread met in making it."""
        item = self.queue.popleft().result()
        self._taken += 1
        return item

    def undo(self) -> None:
        """Drop the queue, and leave the dataset just after the last batch that was taken."""
        self._is_undone = True
        with self._drawing:
            if self._drawn > self._taken:
                drawn, bookmark = [each for each in self._bookmarks if each[0] <= self._taken][-1]
                bookmark.go_back()
                for _ in range(self._taken - drawn):
                    draw(self._dataset)
                self._drawn = self._taken
