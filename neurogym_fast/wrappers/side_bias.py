"""Blocks of trials that favour different choices."""

import numbers
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count
from neurogym_fast.wrappers._base import ConditionWrapper, described
from neurogym_fast.wrappers._probabilities import probabilities

__all__ = ["SideBias"]


class SideBias(ConditionWrapper):
    """Draws the ground truth with probabilities that change from block to block.

    The first block is drawn at random, and each later one from among the others. As in NeuroGym, the
    first is one trial shorter than `block_dur` says. The trial's dict has its block's row as "probs".

    Args:
        env: A task that has `choices` and takes the keyword `ground_truth`.
        probs: One row for each kind of block, with the probability of each choice.
        block_dur: An int is the trials per block. A pair of ints `(low, high)` is the range to draw
            that from, ends included. A float below 1 is the chance of a new block at each trial.
    """

    metadata = described("Makes some choices more likely than others, in blocks of trials.")

    curr_block: int
    _remaining_trials: int
    _p_switch: float | None
    _undrawn: bool  # whether the next trial has to draw the first block

    def __init__(self, env: Any, probs: Any, block_dur: float | tuple[int, int] = 200) -> None:
        super().__init__(env)
        n = self._count_choices()
        self.choices: Any = self.choices
        meaning = f"a list of rows, one for each kind of block, that each hold {n} probabilities"
        self.choice_prob = probabilities("probs", probs, (None, n), meaning)
        self.n_block = len(self.choice_prob)
        self.block_dur = _checked_duration(block_dur)
        self._draw_first_block(self.task.rng)

    def seed(self, seed: int | None = None) -> Any:
        """Seed the task, and start a first block that depends on the seed alone."""
        seeds = self._seed_inside(seed)
        self._draw_first_block(np.random.RandomState(seed))  # the task's stream stays NeuroGym's
        return seeds

    def new_trial(self, **kwargs: Any) -> Any:
        """Start a trial, in a new block if it is time for one."""
        rng = self.task.rng
        if self._undrawn:  # in a batch, whose first block is whole
            self._draw_first_block(rng)
            self._remaining_trials += 1
        if self._p_switch is None:
            self._remaining_trials -= 1
            switch = self._remaining_trials <= 0
        else:
            switch = rng.random() < self._p_switch
        if switch:
            if self.n_block > 1:
                other = rng.randint(self.n_block - 1)
                self.curr_block = other + (other >= self.curr_block)
            self._draw_length(rng)
        row = self.choice_prob[self.curr_block]
        p = row if "ground_truth" in kwargs else kwargs.get("probs", row)
        return self._start_trial({"ground_truth": rng.choice(self.choices, p=p), "probs": row}, kwargs)

    def _draw_first_block(self, rng: Any) -> None:
        self._undrawn = False
        self.curr_block = rng.choice(self.n_block)
        self._draw_length(rng)

    def _draw_length(self, rng: Any) -> None:
        length: Any = self.block_dur
        self._p_switch, self._remaining_trials = None, 0
        if isinstance(length, float):
            self._p_switch = length
        elif isinstance(length, tuple):
            self._remaining_trials = rng.randint(length[0], length[1] + 1)
        else:
            self._remaining_trials = length

    def _arguments(self) -> dict[str, Any]:
        return {"probs": self.choice_prob, "block_dur": self.block_dur}

    @property
    def _block_state(self) -> tuple[tuple[str, ...], ...]:
        return () if isinstance(self.block_dur, float) else (("_undrawn",),)

    def _for_batches(self) -> None:
        self._undrawn = True
        self.curr_block = self._remaining_trials = 0


def _checked_duration(block_dur: Any) -> float | tuple[int, int]:
    message = (
        "block_dur must be a number of trials (an int), a range of them (a pair of ints), or the chance "
        f"of a switch (a float between 0 and 1), not {block_dur!r}."
    )
    if isinstance(block_dur, numbers.Integral):
        return check_count("block_dur", block_dur)
    if isinstance(block_dur, numbers.Real):
        if not 0 < float(block_dur) < 1:
            raise ValueError(message)
        return float(block_dur)
    if not isinstance(block_dur, tuple | list) or not all(isinstance(n, numbers.Integral) for n in block_dur):
        raise TypeError(message)
    if len(block_dur) != 2 or not 1 <= block_dur[0] <= block_dur[1]:
        raise ValueError(
            f"A range as block_dur must be (low, high) with 1 <= low <= high, not {block_dur!r}."
        )
    return int(block_dur[0]), int(block_dur[1])
