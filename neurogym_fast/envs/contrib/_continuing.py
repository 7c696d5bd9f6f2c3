"""The base class of tasks that have no trials."""

from typing import Any

import gymnasium as gym

from neurogym_fast.core import BaseEnv, _TaskMeta
from neurogym_fast.envs.contrib._checks import read_choice


class ContinuingTask(BaseEnv, metaclass=_TaskMeta):
    """A task with discrete actions that runs on from `reset`, with no trials and no ground truth.

    A subclass writes `_start`, `_act` and `_observe`. Its rules count steps, so `dt` only sets how fast
    the clock `t` runs.
    """

    def __init__(self, dt: float = 100) -> None:
        super().__init__(dt=dt)
        self.timing: dict[str, Any] = {}  # no periods
        self.terminated = False

    def _start(self) -> None:
        """Put the task in its first state."""
        raise NotImplementedError

    def _act(self, action: int) -> float:
        """Change the state, and return the reward."""
        raise NotImplementedError

    def _observe(self) -> Any:
        """Return what the subject sees in this state."""
        raise NotImplementedError

    def reset(  # type: ignore[override]
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Return to the first state, after `seed(seed)` if a seed is given."""
        if seed is not None:
            gym.Env.reset(self, seed=int(seed))
            self.seed(seed)
        self.t = self.t_ind = 0
        self.terminated = False
        self._start()
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take an action, and return Gymnasium's (observation, reward, terminated, truncated, info)."""
        reward = self._act(read_choice(action, self.action_space))
        self.t_ind += 1
        self.t = self.t_ind * self.dt
        return self._observe(), float(reward), self.terminated, False, {"new_trial": False}

    def render(self, mode: str = "human") -> None:
        """Do nothing: tasks are drawn by `plot_env`."""
