"""Lever presses that arm a reward port."""

import math

import numpy as np

from neurogym_fast.envs.contrib._continuing import ContinuingTask
from neurogym_fast.utils import spaces


class LeverPressWithPoke(ContinuingTask):
    """Press a lever often enough, then collect the reward at a port.

    After `n_press` (4) or more presses (action 1), a poke (action 0) earns `reward_seq_complete` (1) and
    starts the count again. An early poke only wastes a step. The observation is always 1, so the subject
    must count; with `observe_state` set, it is the share of the presses still due. There are no trials.

    This is a fixed-ratio schedule; NeuroGym names no paper for it.

    Args:
        dt: Milliseconds per step.
    """

    def __init__(self, dt: float = 100) -> None:
        super().__init__(dt=dt)
        self.n_press = 4
        self.observe_state = False
        self.reward_seq_complete = 1.0
        self.observation_space = spaces.Box(-1, 1, shape=(1,))
        self.action_space = spaces.Discrete(2, name={"poke": 0, "press": 1})
        self._start()

    @property
    def optimal_reward(self) -> float:
        """The mean reward per step of the best policy."""
        return self.reward_seq_complete / (self.n_press + 1)

    @property
    def optimal_chance_reward(self) -> float:
        """The mean reward per step of the best policy that presses at random, without counting."""
        # Pressing with chance p takes n / p + 1 / (1 - p) steps a reward. This is the least of that.
        return self.reward_seq_complete / (math.sqrt(self.n_press) + 1) ** 2

    def _start(self) -> None:
        self.state = self.n_press  # the presses that are still due

    def _act(self, action: int) -> float:
        if action == 1:
            self.state = max(self.state - 1, 0)
        elif self.state == 0:
            self.state = self.n_press
            return self.reward_seq_complete
        return 0

    def _observe(self) -> np.ndarray:
        return np.array([self.state / self.n_press if self.observe_state else 1], np.float32)
