"""Spatial suppression in motion perception."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.step_rules import ChooseAtEnd
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import with_defaults

# The proportions of right and of opposite reports, after so many frames beyond the first.
_FRAMES = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 14, 17, 20, 27, 35, 36, 37, 38])
_GUESS = [0.249] * 7
_HIGH_CONTRAST = np.array(
    [
        _GUESS + [0.249, 0.249, 0.249, 0.27, 0.32, 0.4583, 0.65, 0.85] + [0.99] * 4,
        _GUESS + [0.249, 0.29, 0.31, 0.4, 0.475, 0.4167, 0.3083, 0.075, 0.04, 0.04, 0.03, 0.03],
    ]
)
_LOW_CONTRAST = np.array(
    [
        _GUESS + [0.25, 0.26, 0.2583, 0.325, 0.45, 0.575, 0.875, 0.933] + [0.99] * 4,
        _GUESS + [0.25, 0.26, 0.2583, 0.267, 0.1417, 0.1167, 0.058, 0.016] + [0.003] * 4,
    ]
)


def _interpolate(curves: np.ndarray, length: int) -> np.ndarray:
    """Return the curves at every frame. Unlike `np.interp`, this rounds as NeuroGym's splines do."""
    frames = np.arange(length)
    after = np.minimum(np.searchsorted(_FRAMES, frames, side="right"), len(_FRAMES) - 1)
    start, end = _FRAMES[after - 1], _FRAMES[after]
    slope = 1 / (end - start)
    return curves[:, after - 1] * (slope * (end - frames)) + curves[:, after] * (slope * (frames - start))


class SpatialSuppressMotion(TrialEnv):
    """Judge the direction of motion as people do, who need longer for large, strong stimuli.

    Four pools of eight inputs prefer left, right, up and down; a larger stimulus drives more of each
    pool. At each frame the ground truth holds the probability that a person reports each direction, and
    the action at the last frame is judged. `trial["ground_truth"]` has the measured curves before they
    are clipped at zero. See Tadin, Lappin, Gilroy and Blake (2003), Nature 424:312.

    Args:
        dt: Milliseconds per frame. The curves are those of a 120 Hz display.
        timing: Changes to the period "stimulus".
        rewards: Changes to "abort", "correct" and "fail".
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/nature01800",
        "paper_name": "Perceptual consequences of centre-surround antagonism in visual motion processing",
        "tags": ["perceptual", "plaid", "motion", "center-surround"],
    }
    step_rule = ChooseAtEnd(options=4)

    def __init__(
        self, dt: float = 8.3, timing: dict[str, Any] | None = None, rewards: dict[str, float] | None = None
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults("timing", timing, stimulus=300)
        self.abort = False

        self.directions = [1, 2, 3, 4]
        self.theta = [-np.pi / 2, np.pi / 2, 0, np.pi]
        self.directions_anti = [2, 1, 4, 3]
        self.directions_ortho = [[3, 4], [3, 4], [1, 2], [1, 2]]
        self.observation_space = spaces.Box(0, np.inf, shape=(32,))
        self.action_space = spaces.Box(0, 1, shape=(4,))

    def _new_trial(self, diameter: Any = None, contrast: Any = None, direction: Any = None) -> Trial:  # type: ignore[override]
        """Take a diameter from 0 to 8, a contrast from 0 to 1 and a direction from 1 to 4, or draw them."""
        if direction is None:
            direction = self.rng.choice(self.directions)
        if contrast is None:
            contrast = self.rng.choice([0.05, 0.99])
        if diameter is None:
            diameter = 8 if contrast > 0.5 else 1
        trial = {"diameter": diameter, "contrast": contrast, "direction": direction}
        if not (0 <= diameter <= 8 and 0 <= contrast <= 1 and 1 <= direction <= 4):
            raise ValueError(
                f"diameter runs from 0 to 8, contrast from 0 to 1 and direction from 1 to 4: {trial}."
            )
        drive = (np.cos(np.array(self.theta) - self.theta[direction - 1]) + 1) * contrast / 2

        self.add_period("stimulus")
        self.add_ob((drive[:, None] * (np.arange(8) < diameter)).ravel(), "stimulus")
        trial["ground_truth"] = self.getgroundtruth(trial)
        reports = np.maximum(trial["ground_truth"], 0)
        self.set_groundtruth(reports / reports.sum(axis=1, keepdims=True), "stimulus")
        return trial

    def getgroundtruth(self, trial: Trial) -> np.ndarray:
        """Return the measured proportions of reports, one row a frame and one column a direction."""
        curves = _HIGH_CONTRAST if trial["contrast"] > 0.5 else _LOW_CONTRAST
        right, opposite = _interpolate(curves, len(self.view_ob("stimulus")))
        reports = np.empty((len(right), 4))
        reports[:] = ((1 - (right + opposite)) / 2)[:, None]
        reports[:, trial["direction"] - 1] = right
        reports[:, self.directions_anti[trial["direction"] - 1] - 1] = opposite
        return reports
