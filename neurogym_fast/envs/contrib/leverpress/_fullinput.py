"""A wrapper that adds the last reward and action to the observation."""

from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast.core import _ForwardingWrapper
from neurogym_fast.envs.contrib._checks import read_choice
from neurogym_fast.utils import spaces


class FullInput(_ForwardingWrapper):
    """Append the last reward, and then the last action as a one-hot vector. After `reset` both are 0.

    Args:
        env: A task whose observations are vectors and whose actions are discrete.
    """

    _sees_hidden_step = False

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        inputs, actions = env.observation_space, env.action_space
        is_vector = isinstance(inputs, gym.spaces.Box) and len(inputs.shape) == 1
        if not (is_vector and isinstance(actions, gym.spaces.Discrete)):
            raise TypeError(
                f"FullInput needs a one-dimensional Box of observations and Discrete actions, not {inputs} "
                f"and {actions}."
            )
        self._one_hot = np.eye(actions.n)
        self.observation_space = spaces.Box(
            _joined(inputs.low, -np.inf, np.zeros(actions.n)),
            _joined(inputs.high, np.inf, np.ones(actions.n)),
        )

    def reset(self, *args: Any, **kwargs: Any) -> tuple[np.ndarray, dict[str, Any]]:
        """Reset the task, and pad its observation with zeros."""
        ob, info = super().reset(*args, **kwargs)
        return _joined(ob, 0, np.zeros(len(self._one_hot))), info

    def step(self, action: Any) -> Any:
        """Step the task, and extend its observation."""
        action = read_choice(action, self.action_space)
        ob, reward, *rest = self.env.step(action)
        return _joined(ob, reward, self._one_hot[action]), reward, *rest

    def _for_batches(self) -> None:
        raise TypeError("FullInput shows an agent its own actions and rewards, and a Dataset has no agent.")


def _joined(ob: np.ndarray, reward: float, action: np.ndarray) -> np.ndarray:
    return np.concatenate([ob, [reward], action], dtype=np.float32)
