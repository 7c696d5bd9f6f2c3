"""Lever presses for water, with effort and thirst."""

import numpy as np

from neurogym_fast.envs.contrib._continuing import ContinuingTask
from neurogym_fast.utils import spaces


class LeverPressWithPokeRest(ContinuingTask):
    """Work for water when thirsty, and rest when not.

    After `n_press` (4) or more presses (action 1), a poke (action 0) earns `reward_seq_complete` (2) times
    the thirst, and starts the count again. Each press or poke also earns `effort` (-0.1), and a rest
    (action 2) is free. Thirst runs from 0 to 1, and returns about nine steps after a drink. It is the
    observation; with `observe_state` set, that is the share of the presses still due. There are no trials.

    This is a fixed-ratio schedule with satiety; NeuroGym names no paper for it.

    Args:
        dt: Milliseconds per step.
    """

    def __init__(self, dt: float = 100) -> None:
        super().__init__(dt=dt)
        self.n_press = 4
        self.effort = -0.1
        self.observe_state = False
        self.reward_seq_complete = 2.0
        self.observation_space = spaces.Box(-1, 1, shape=(1,))
        self.action_space = spaces.Discrete(3, name={"poke": 0, "press": 1, "rest": 2})
        self._start()

    @property
    def thirst(self) -> float:
        """The part of `thirst_state` that the subject feels, from 0 to 1."""
        return min(max(self.thirst_state, 0.0), 1.0)

    def _start(self) -> None:
        self.state = self.n_press  # the presses that are still due
        self.thirst_state = 1.0

    def _act(self, action: int) -> float:
        reward = 0.0 if action == 2 else self.effort
        if action == 1:
            self.state = max(self.state - 1, 0)
        elif action == 0 and self.state == 0:
            reward += self.thirst * self.reward_seq_complete
            self.state, self.thirst_state = self.n_press, -8.0
        self.thirst_state += self.rng.uniform(0.8, 1.2)
        return reward

    def _observe(self) -> np.ndarray:
        return np.array([self.state / self.n_press if self.observe_state else self.thirst], np.float32)
