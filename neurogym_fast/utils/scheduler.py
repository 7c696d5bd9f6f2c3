"""Schedules: each call returns the number of the condition for the next trial."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count, check_number
from neurogym_fast._random.random_state import FastRandomState


class BaseSchedule:
    """Base class of schedules over `n` conditions. A subclass writes `__call__`.

    Attributes:
        i: The current condition.
        count: Trials so far in the current block.
        total_count: Trials so far.
    """

    allow_repeats = False
    _bounds: list[float] | None = None  # with weights, condition `i` has the draws from item `i` to `i + 1`

    def __init__(self, n: int) -> None:
        self.n = check_count("n", n)
        self.i = self.count = self.total_count = 0
        self.rng: np.random.RandomState = FastRandomState()

    def seed(self, seed: int | None = None) -> None:
        """Draw from a new generator with this seed."""
        self.rng = FastRandomState(seed)

    def reset(self) -> None:
        """Return to the first condition, with no trials counted."""
        self.i = self.count = self.total_count = 0

    def __call__(self, *args: Any, **kwargs: Any) -> int:
        raise NotImplementedError(f"{type(self).__name__} needs a `__call__` method.")

    def _allow_repeats(self, allowed: bool) -> None:
        if allowed not in (True, False):
            raise TypeError(f"allow_repeats must be True or False, not {allowed!r}.")
        if allowed:  # a saved position knows its schedule by the attributes that it has
            self.allow_repeats = True

    def _another(self) -> int:
        """Draw a condition. Without weights or repeats, it is not the current one, if there is another."""
        if self._bounds is not None:
            point, drawn = self.rng.rand(), 0
            for i in range(1, self.n):  # a sum has no branches, so one plan serves all weights
                drawn += point >= self._bounds[i]
            return drawn
        if self.allow_repeats:
            return self.rng.randint(self.n)
        if self.n == 1:
            return 0
        drawn = self.rng.randint(self.n - 1)
        return drawn + (drawn >= self.i)


def _bounds_of(name: str, weights: Any, n: int) -> list[float]:
    """Return where each of `n` conditions begins between 0 and 1, and then 1."""
    items = weights.tolist() if hasattr(weights, "tolist") else weights
    if not isinstance(items, Sequence) or isinstance(items, str):
        raise TypeError(f"{name} must be a list of {n} numbers, not {weights!r}.")
    if len(items) != n:
        raise ValueError(f"{name} must have {n} numbers, not {len(items)}.")
    items = [item.tolist() if hasattr(item, "tolist") else item for item in items]
    for item in items:
        check_number(f"Each of {name}", item, allow_zero=True)
    if not any(items):
        raise ValueError(f"At least one of {name} must be above zero.")
    sums = np.cumsum(np.array([0, *items], float) / max(items))
    return (sums / sums[-1]).tolist()


class SequentialSchedule(BaseSchedule):
    """Moves to the next condition on every trial. As in NeuroGym, the first call returns 1."""

    def __call__(self) -> int:
        self.count = 1
        self.total_count += 1
        self.i = (self.i + 1) % self.n
        return self.i


class RandomSchedule(BaseSchedule):
    """Draws a condition for every trial, never the same one twice in a row, as in NeuroGym.

    So two conditions alternate strictly. With `allow_repeats`, each draw is independent of the last. So it is
    with `weights`, which has a number for each condition, in proportion to which they are drawn.
    """

    def __init__(self, n: int, *, allow_repeats: bool = False, weights: Any = None) -> None:
        super().__init__(n)
        self._allow_repeats(allow_repeats)
        if weights is not None:
            self._bounds = _bounds_of("weights", weights, self.n)

    def __call__(self) -> int:
        self.total_count += 1
        self.i = self._another()
        return self.i


class _BlockSchedule(BaseSchedule):
    # These are paths from the wrapper that holds the schedule.
    _block_state = (("schedule", "i"), ("schedule", "count"), ("schedule", "total_count"))

    def __init__(self, n: int, block_lens: Sequence[int]) -> None:
        super().__init__(n)
        if not hasattr(block_lens, "__len__") or len(block_lens) != n:
            raise ValueError(f"block_lens needs a length for each of the {n} conditions, not {block_lens!r}.")
        for length in block_lens:
            if length != np.inf:
                check_number("Each of block_lens", length, allow_zero=True)
        self.block_lens = block_lens

    def __call__(self) -> int:
        if self.count >= self.block_lens[self.i] or (self._bounds is not None and self._needs_draw()):
            self.i, self.count = self._next_block(), 0
        self.count += 1
        self.total_count += 1
        return self.i

    def _needs_draw(self) -> bool:
        """With weights, the first block is drawn too, and a block ends as soon as its weight is zero."""
        bounds: Any = self._bounds
        weight = 0.0
        for i in range(self.n):
            weight += (self.i == i) * (bounds[i + 1] - bounds[i])
        return self.count == 0 or weight == 0

    def _next_block(self) -> int:
        raise NotImplementedError


class SequentialBlockSchedule(_BlockSchedule):
    """Takes the conditions in turn, condition `i` for `block_lens[i]` trials."""

    def _next_block(self) -> int:
        return (self.i + 1) % self.n


class RandomBlockSchedule(_BlockSchedule):
    """Stays in condition `i` for `block_lens[i]` trials, then draws another.

    So the blocks of two conditions alternate strictly. With `allow_repeats`, the same one may follow. So it
    may with `weights`, which has a number for each condition, in proportion to which blocks are drawn.
    """

    def __init__(
        self, n: int, block_lens: Sequence[int], *, allow_repeats: bool = False, weights: Any = None
    ) -> None:
        super().__init__(n, block_lens)
        self._allow_repeats(allow_repeats)
        if weights is not None:
            self._bounds = _bounds_of("weights", weights, self.n)

    def _next_block(self) -> int:
        return self._another()
