"""A run of lever presses on cue."""

import numpy as np

from neurogym_fast.envs.contrib._continuing import ContinuingTask
from neurogym_fast.utils import spaces


class LeverPress(ContinuingTask):
    """Wait for a cue, then press a lever several times without a pause.

    At each step of waiting (action 0), the cue comes with chance `signal_prob` (0.5), and shows for one
    step. Then `n_press` (4) presses in a row (action 1) earn `reward_seq_complete` (10). A pause calls the
    run off, and a press outside a run costs 1. There are no trials.

    This is a cued fixed-ratio schedule; NeuroGym names no paper for it.

    Args:
        dt: Milliseconds per step.
    """

    def __init__(self, dt: float = 100) -> None:
        super().__init__(dt=dt)
        self.n_press = 4
        self.signal_prob = 0.5
        self.reward_seq_complete = 10.0
        self.observation_space = spaces.Box(-1, 1, shape=(1,))
        self.action_space = spaces.Discrete(2, name={"wait": 0, "press": 1})
        self._start()

    @property
    def optimal_reward(self) -> float:
        """The mean reward per step of the best policy."""
        return self.reward_seq_complete * self.signal_prob / (1 + self.n_press * self.signal_prob)

    def _start(self) -> None:
        self.state = 0  # the presses that are still due

    def _act(self, action: int) -> float:
        if action == 0:
            cued = self.state == 0 and self.rng.rand() < self.signal_prob
            self.state = self.n_press if cued else 0
            return 0
        if self.state == 0:
            return -1
        self.state -= 1
        return self.reward_seq_complete if self.state == 0 else 0

    def _observe(self) -> np.ndarray:
        return np.array([self.state == self.n_press], np.float32)
