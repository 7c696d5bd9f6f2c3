"""The previous action as an input."""

import math
from typing import Any

from neurogym_fast._task.stepping import read_action
from neurogym_fast.wrappers._base import described
from neurogym_fast.wrappers._feedback import FeedbackWrapper

__all__ = ["PassAction"]


class PassAction(FeedbackWrapper):
    """Appends the action just taken to the observation: its number, or each component of a vector.

    Args:
        env: The task.
    """

    metadata = described("Appends the previous action to the observation.")
    _shown = "action"

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        if env.action_space.shape is None:
            raise ValueError(f"PassAction needs actions that are numbers or arrays, not {env.action_space}.")
        self._widen(math.prod(env.action_space.shape))

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take a step, and append the action to its observation."""
        space = self.action_space
        shown = action if type(action) is int and not space.shape else read_action(action, space)
        ob, reward, terminated, truncated, info = self.env.step(action)
        return self._append(ob, shown), reward, terminated, truncated, info
