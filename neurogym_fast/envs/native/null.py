"""The empty task."""

from typing import Any

import numpy as np

from neurogym_fast._task.stepping import copy_of_row, read_action
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import unnamed_inputs
from neurogym_fast.utils import spaces

_NOTHING = np.zeros((1, 1), np.float32)


class Null(TrialEnv):
    """Nothing to see and nothing to do: a placeholder where a task is required.

    Trials last ten seconds, with one input that stays at zero, one action and no reward.

    Args:
        dt: Milliseconds per step.
    """

    def __init__(self, dt: float = 100) -> None:
        super().__init__(dt=dt)
        self.observation_space = unnamed_inputs(1)
        self.action_space = spaces.Discrete(1)

    def _new_trial(self, **kwargs: Any) -> Trial:
        return kwargs

    def _step(self, action: Any) -> tuple[Any, ...]:
        if type(action) is not int:
            read_action(action, self.action_space)
        return copy_of_row(_NOTHING, 0), 0.0, False, False, {"new_trial": False}
