"""Unequal odds for the correct choice."""

from typing import Any

import numpy as np

from neurogym_fast.wrappers._base import ConditionWrapper
from neurogym_fast.wrappers._probabilities import probabilities


class RandomGroundTruth(ConditionWrapper):
    """Draws each trial's ground truth from the task's `choices` with given probabilities.

    Args:
        env: A task that has `choices` and takes the keyword `ground_truth`.
        p: The probability of each choice. By default they are equal.
    """

    def __init__(self, env: Any, p: Any = None) -> None:
        super().__init__(env)
        self.n_ch = n = self._count_choices()
        if p is not None:
            probabilities("p", p, (n,), f"one probability for each of the {n} choices")
        self.p = np.ones(n) / n if p is None else p

    def new_trial(self, **kwargs: Any) -> Any:
        """Start a trial. The keyword `p` holds for this trial; all others go to the task."""
        p = kwargs.pop("p", self.p)
        return self._start_trial({"ground_truth": self.task.rng.choice(self.choices, p=p)}, kwargs)
