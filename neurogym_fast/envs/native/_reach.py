"""What the tasks that steer an angle have in common."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import durations
from neurogym_fast.step_rules import Steer
from neurogym_fast.utils.tasktools import ring, with_defaults


class ReachingTask(TrialEnv):
    """A task in which actions turn the angle `state`, and the ground truth is an angle too."""

    step_rule = Steer(respond="reach", turn=0.05)

    def __init__(self, dt: float, rewards: Any, timing: Any, dim_ring: int) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, correct=1.0, fail=-0.1)
        self.timing = with_defaults("timing", timing, fixation=500, reach=500)
        self.theta = ring(dim_ring)
        self.state = np.pi

    _float_gt = True  # a Dataset's targets keep the dtype of `gt`, not that of the actions

    def _init_gt(self) -> None:
        self.gt = np.zeros(len(self.view_ob()))  # radians, which the dtype of the actions would cut
        self._gt_built = True

    def _start_reach(self, given: Trial) -> Trial:
        """Draw a target, and add the periods and the ground truth."""
        trial = {"ground_truth": self.rng.uniform(0, 2 * np.pi)} | given
        self.state = np.pi

        periods = ["fixation", "reach"]
        self.add_period(periods, durations(self, periods, trial) if given else None)
        self.set_groundtruth(np.pi, "fixation")
        self.set_groundtruth(trial["ground_truth"], "reach")
        self.dec_per_dur = self.end_ind["reach"] - self.start_ind["reach"]
        return trial
