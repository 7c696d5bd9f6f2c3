"""The previous reward as an input."""

from typing import Any

from neurogym_fast.wrappers._base import described
from neurogym_fast.wrappers._feedback import FeedbackWrapper

__all__ = ["PassReward"]


class PassReward(FeedbackWrapper):
    """Appends the reward just earned to the observation.

    Args:
        env: The task.
    """

    metadata = described("Appends the previous reward to the observation.")
    _shown = "reward"

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._widen(1)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take a step, and append the reward to its observation."""
        ob, reward, terminated, truncated, info = self.env.step(action)
        return self._append(ob, reward), reward, terminated, truncated, info
