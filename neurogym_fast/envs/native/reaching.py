"""Reaching on a circle."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial
from neurogym_fast.envs._parts import actions, inputs
from neurogym_fast.envs.native._reach import ReachingTask
from neurogym_fast.envs.native.reaching1dwithselfdistraction import Reaching1DWithSelfDistraction

__all__ = ["Reaching1D", "Reaching1DWithSelfDistraction"]


class Reaching1D(ReachingTask):
    """Steer an angle to a target, one small turn a step.

    The angle starts at π. After fixation, one ring of inputs shows the target, and `step` shows the
    current angle on a second ring. Each step of the reach pays more the nearer they are. The ground truth
    is the target in radians, not an action. See Georgopoulos, Schwartz and Kettner (1986), Science
    233:1416.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "correct" and "fail".
        timing: Changes to the periods "fixation" and "reach".
        dim_ring: The number of inputs in each ring.
    """

    metadata = {
        "paper_link": "https://science.sciencemag.org/content/233/4771/1416",
        "paper_name": "Neuronal population coding of movement direction",
        "tags": ["motor", "steps action space"],
    }

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        dim_ring: int = 16,
    ) -> None:
        super().__init__(dt, rewards, timing, dim_ring)
        self.dim_ring = dim_ring
        self.observation_space = inputs(self=range(dim_ring, 2 * dim_ring), target=range(dim_ring))
        self.action_space = actions(fixation=0, left=1, right=2)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = self._start_reach(kwargs)
        self.add_ob(np.cos(self.theta - trial["ground_truth"]), "reach", where="target")
        return trial

    def post_step(self, ob: Any, reward: float, terminated: bool, truncated: bool, info: Any) -> Any:  # type: ignore[override]
        """Show the current angle on the second ring."""
        ob = ob.copy()
        ob[self.dim_ring : 2 * self.dim_ring] = np.cos(self.theta - self.state)
        return ob, reward, terminated, truncated, info

    def _post_steps(self, states: np.ndarray) -> tuple[int, np.ndarray, bool]:
        """The same for a vector env: the first channel, a row for each state, and whether it is added."""
        return self.dim_ring, np.cos(self.theta - states[:, None]), False
