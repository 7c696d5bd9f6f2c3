"""Reaching after a delay."""

from typing import Any

import numpy as np

from neurogym_fast._task.stepping import has_single_precision
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import durations
from neurogym_fast.step_rules import GoWithValue
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import with_defaults

_BLANK = -0.5  # stands in for the value while there is none to show or to report


class ReachingDelayResponse(TrialEnv):
    """Remember a value through a delay, then reproduce it.

    An action is a pair (go, value). Go must be negative during the stimulus. Once the go input is on, a
    positive go ends the trial with performance 1 / (1 + error)², and a reward that far from "fail"
    towards "correct". As in NeuroGym, that reward has the precision of the action.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct", "fail" and "miss".
        timing: Changes to the periods "stimulus", "delay" and "decision".
        lowbound: The smallest value to draw.
        highbound: The largest value to draw.
    """

    metadata = {
        "paper_link": None,
        "paper_name": None,
        "tags": [
            "perceptual",
            "delayed response",
            "continuous action space",
            "multidimensional action space",
            "supervised",
        ],
    }
    step_rule = GoWithValue(hold="stimulus", respond="decision")

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        lowbound: float = 0.0,
        highbound: float = 1.0,
    ) -> None:
        super().__init__(dt=dt)
        if not np.isfinite([lowbound, highbound]).all():
            raise ValueError(f"lowbound and highbound must be finite, not {lowbound!r} and {highbound!r}.")
        self.lowbound, self.highbound = lowbound, highbound
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0, miss=-0.5)
        self.timing = with_defaults("timing", timing, stimulus=500, delay=(0, 1000, 2000), decision=500)
        self.r_tmax = self.rewards["miss"]
        self.abort = False

        least, most = sorted([lowbound, highbound])
        high = np.array([1, max(most, 2)], np.float32)
        self.observation_space = spaces.Box(
            np.array([0, min(least, -2)], np.float32), high, name={"go": 0, "stimulus": 1}
        )
        self.action_space = spaces.Box(np.array([-1, min(least, -1)], np.float32), high)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"ground_truth": self.rng.uniform(self.lowbound, self.highbound)} | kwargs

        periods = ["stimulus", "delay", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(trial["ground_truth"], "stimulus", where="stimulus")
        self.add_ob(_BLANK, ["delay", "decision"], where="stimulus")
        self.add_ob(1, "decision", where="go")
        self.set_groundtruth([-1, _BLANK])
        self.set_groundtruth([1, trial["ground_truth"]], "decision")
        return trial

    _step_only_changes = "dtype"  # so a vector env need not call it

    def _step(self, action: Any) -> tuple[Any, ...]:
        result = super()._step(action)
        if result[-1]["new_trial"] and has_single_precision(action) and not self.in_period("stimulus"):
            return result[0], np.float32(result[1]), *result[2:]
        return result
