"""The International Brain Laboratory's task, with both sides equally likely."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs.contrib._checks import read_choice
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import with_defaults


class IBL(TrialEnv):
    """Report which of two noisy inputs is the stronger, in a trial of one step.

    The inputs lie `coh / 200` above and below 0.5, with noise of standard deviation `sigma` (0.1, whatever
    `dt` is). Action 0 is left and 1 is right. Each `step` rewards the answer to the observation that came
    before it, and returns the next trial's. `info` has the "gt", "coh" and "block" of the trial answered.

    After the International Brain Laboratory (2017), Neuron 96:1213.

    Args:
        dt: Milliseconds per step, and so per trial.
        rewards: Changes to "correct" and "fail".
    """

    metadata = {
        "paper_link": "https://www.sciencedirect.com/science/article/pii/S0896627317311364",
        "paper_name": "An International Laboratory for Systems and Computational Neuroscience",
    }

    _block_state = (("_trials_left",),)

    def __init__(self, dt: float = 100, rewards: dict[str, float] | None = None) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, correct=1.0, fail=0.0)
        self.cohs = np.array([1.6, 3.2, 6.4, 12.8, 25.6, 51.2])
        self.sigma = 0.1
        self.choices = [0, 1]
        self.block: Any = 0
        self.block_size = 10000
        self._trials_left = 0
        self._p_right: Any = 0.5

        self.observation_space = spaces.Box(-np.inf, np.inf, shape=(2,))
        self.action_space = spaces.Discrete(2)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the task. The next trial starts a block."""
        self._trials_left = 0
        return super().seed(seed)

    def _for_batches(self) -> None:
        self._trials_left = 0

    def new_block(self, n_trial: int, probs: Sequence[float] | None = None) -> None:
        """Give left and right the chances `probs`, by default even, in the next `n_trial` trials."""
        probs = (0.5, 0.5) if probs is None else probs
        if np.shape(probs) != (2,) or not (min(probs) >= 0 and np.isclose(sum(probs), 1)):
            raise ValueError(f"probs must be two chances that add up to 1, as (0.2, 0.8) do, not {probs!r}.")
        self._trials_left, self._p_right = check_count("n_trial", n_trial), probs[1]

    def _next_block(self) -> None:
        self._trials_left, self._p_right = self.block_size, 0.5

    def _named_block(self, block: Any) -> tuple[Any, Any]:
        """Return the block and the chance of right, for a trial with that keyword. Here blocks are alike."""
        return self.block, self._p_right

    def _new_trial(self, **kwargs: Any) -> Trial:
        if self._trials_left == 0:
            self._next_block()
        self._trials_left -= 1
        block, p_right = (
            self._named_block(kwargs.pop("block")) if "block" in kwargs else (self.block, self._p_right)
        )
        side = int(self.rng.rand() < p_right)
        trial = {"ground_truth": side, "coh": self.rng.choice(self.cohs), "block": block} | kwargs
        signs = np.array([[1, -1], [-1, 1]])[trial["ground_truth"]]

        self.add_period("decision", duration=self.dt)
        self.add_ob(0.5 + signs * trial["coh"] / 200, "decision")
        self.add_randn(0, self.sigma, "decision")
        self.set_groundtruth(trial["ground_truth"], "decision")
        return trial

    def _step(self, action: Any) -> tuple[Any, ...]:
        correct = read_choice(action, self.action_space) == self.gt_now
        self.performance = float(correct)
        info = {"new_trial": True, "continue": True, "coh": self.trial["coh"], "block": self.trial["block"]}
        return self.ob_now, self.rewards["correct" if correct else "fail"], False, False, info
