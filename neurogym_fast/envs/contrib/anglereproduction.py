"""Reproduction of two angles from memory."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import durations
from neurogym_fast.envs.contrib._checks import read_choice
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import circular_dist, ring, with_defaults

_PERIODS = ("fixation", "stim1", "delay1", "stim2", "delay2", "go1", "go2")
_TURNS = (0, 0.05, -0.05)  # radians, for each action


class AngleReproduction(TrialEnv):
    """See two angles in turn, then steer a pointer to each.

    Each angle is shown on a ring of 16 inputs, and a delay follows it. Then one go cue asks for the first
    angle and another for the second. The pointer starts at π and shows on a second ring, which only `step`
    fills. Action 0 holds it, 1 adds 0.05 radians and 2 subtracts as much. Each step under a go cue earns
    `rewards["correct"]` less the pointer's distance from the angle, but at least `rewards["fail"]`.
    Performance is the mean of those rewards, on a scale from fail (0) to correct (1).

    The ground truth is the angle in radians, not an action. The turn is per step, as in NeuroGym, so the
    pointer needs a small `dt` or long go periods to reach every angle in time.

    After Ding, Cueva, Tsodyks and Qian (2017), PNAS 114:E9115.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "correct" and "fail".
        timing: Changes to the periods "fixation", "stim1", "delay1", "stim2", "delay2", "go1" and "go2".
    """

    metadata = {
        "paper_link": "https://www.pnas.org/content/114/43/E9115.short",
        "paper_name": "Visual perception as retrospective Bayesian decoding from high- to low-level features",
        "tags": ["perceptual", "working memory", "delayed response", "steps action space"],
    }

    def __init__(
        self, dt: float = 100, rewards: dict[str, float] | None = None, timing: dict[str, Any] | None = None
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, correct=1.0, fail=-0.1)
        if not self.rewards["correct"] > self.rewards["fail"]:
            raise ValueError(f"rewards must pay more for 'correct' than for 'fail', not {self.rewards}.")
        self.timing = with_defaults("timing", timing, **dict.fromkeys(_PERIODS, 500))

        self.theta = ring(16)
        self.state = np.pi
        channels = {"stimulus": list(range(16)), "pointer": list(range(16, 32)), "go1": 32, "go2": 33}
        self.observation_space = spaces.Box(-np.inf, np.inf, shape=(34,), name=channels)
        self.action_space = spaces.Discrete(3)

    _float_gt = True  # a Dataset's targets keep the dtype of `gt`, not that of the actions

    def _init_gt(self) -> None:
        """Make room for angles, where the action space would give whole numbers."""
        super()._init_gt()
        self.gt = self.gt.astype(float)

    def _new_trial(self, **kwargs: Any) -> Trial:
        first, second = self.rng.uniform(0, 2 * np.pi), self.rng.uniform(0, 2 * np.pi)
        trial = {"ground_truth1": first, "ground_truth2": second} | kwargs
        self.state = np.pi

        periods = list(_PERIODS)
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        for key, stimulus, go in [("ground_truth1", "stim1", "go1"), ("ground_truth2", "stim2", "go2")]:
            self.add_ob(np.cos(self.theta - trial[key]), stimulus, where="stimulus")
            self.add_ob(1, go, where=go)
            self.set_groundtruth(trial[key], go)
        return trial

    def _step(self, action: Any) -> tuple[Any, ...]:
        self.state = (self.state + _TURNS[read_choice(action, self.action_space)]) % (2 * np.pi)
        reward = 0.0
        if self.in_period("go1") or self.in_period("go2"):
            best, worst = self.rewards["correct"], self.rewards["fail"]
            reward = float(max(best - circular_dist(self.state - self.gt_now % (2 * np.pi)), worst))
            # A running mean, unlike a sum of shares, comes to exactly 1 for a perfect trial.
            steps = self.t_ind - self.start_ind["go1"] + 1
            self.performance += ((reward - worst) / (best - worst) - self.performance) / steps
        return self.ob_now, reward, False, False, {"new_trial": False}

    def post_step(self, ob: Any, *rest: Any) -> Any:  # type: ignore[override]
        """Show where the pointer is now."""
        ob[16:32] = np.cos(self.theta - self.state)
        return ob.copy(), *rest
