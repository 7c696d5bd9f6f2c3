"""Reaching on a circle, distracted by one's own position."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial
from neurogym_fast.envs._parts import unnamed_inputs
from neurogym_fast.envs.native._reach import ReachingTask
from neurogym_fast.utils import spaces


class Reaching1DWithSelfDistraction(ReachingTask):
    """Steer an angle to a faint target that shares its inputs with the angle itself.

    It is `Reaching1D` with a single ring, on which the target has 0.3 times the strength of the current
    angle. Electric fish face this problem when they sense through their own discharge.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "correct" and "fail".
        timing: Changes to the periods "fixation" and "reach".
    """

    metadata = {
        "description": "Steer to a faint target while one's own position drives the same inputs strongly.",
        "paper_link": None,
        "paper_name": None,
        "tags": ["motor", "steps action space"],
    }

    def __init__(
        self, dt: float = 100, rewards: dict[str, float] | None = None, timing: dict[str, Any] | None = None
    ) -> None:
        super().__init__(dt, rewards, timing, dim_ring=32)
        self.observation_space = unnamed_inputs(32)
        self.action_space = spaces.Discrete(3)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = self._start_reach(kwargs)
        self.add_ob(0.3 * np.cos(self.theta - trial["ground_truth"]), "reach")
        return trial

    def post_step(self, ob: Any, reward: float, terminated: bool, truncated: bool, info: Any) -> Any:  # type: ignore[override]
        """Add the current angle to the ring."""
        ob = ob.copy()
        ob[: len(self.theta)] += np.cos(self.theta - self.state)
        return ob, reward, terminated, truncated, info

    def _post_steps(self, states: np.ndarray) -> tuple[int, np.ndarray, bool]:
        """The same for a vector env: the first channel, a row for each state, and whether it is added."""
        return 0, np.cos(self.theta - states[:, None]), True
