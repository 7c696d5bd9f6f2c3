"""Correct choices that depend on the one before."""

from typing import Any

import numpy as np

from neurogym_fast.wrappers._base import ConditionWrapper
from neurogym_fast.wrappers._probabilities import probabilities


class TrialHistoryV2(ConditionWrapper):
    """Draws the ground truth from a Markov chain over the task's `choices`.

    Args:
        env: A task that has `choices` and takes the keyword `ground_truth`.
        probs: `probs[i][j]` is the probability that choice `j` is correct after choice `i` was. By
            default all are equal. The trial's dict has this matrix as "probs".
    """

    prev_trial: Any
    _undrawn: bool  # whether the next trial has to draw the choice before it

    def __init__(self, env: Any, probs: Any = None) -> None:
        super().__init__(env)
        self.n_ch = n = self._count_choices()
        meaning = f"a {n} by {n} matrix, with a row for each previous choice"
        self.probs = np.ones((n, n)) / n if probs is None else probabilities("probs", probs, (n, n), meaning)
        self._draw_previous(self.task.rng)

    def seed(self, seed: int | None = None) -> Any:
        """Seed the task, and start the chain at a choice that depends on the seed alone."""
        seeds = self._seed_inside(seed)
        self._draw_previous(np.random.RandomState(seed))  # the task's stream stays NeuroGym's
        return seeds

    def new_trial(self, **kwargs: Any) -> Any:
        """Start a trial. The keyword `probs` holds for this trial. A `ground_truth` joins the chain."""
        rng = self.task.rng
        if self._undrawn:
            self._draw_previous(rng)
        forced = "ground_truth" in kwargs
        probs = self.probs if forced else kwargs.get("probs", self.probs)
        self.prev_trial = rng.choice(self.n_ch, p=probs[self.prev_trial])
        if forced:
            self.prev_trial = np.argmax(np.asarray(self.choices) == kwargs["ground_truth"])
        return self._start_trial({"ground_truth": self.choices[self.prev_trial], "probs": probs}, kwargs)

    def _draw_previous(self, rng: Any) -> None:
        self._undrawn = False
        self.prev_trial = rng.choice(self.n_ch)

    def _for_batches(self) -> None:
        self._undrawn = True
        self.prev_trial = 0
