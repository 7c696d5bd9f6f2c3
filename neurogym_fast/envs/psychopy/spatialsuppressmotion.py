"""Spatial suppression of motion, as a film."""

import math
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_number
from neurogym_fast.core import Trial
from neurogym_fast.envs.native.spatialsuppressmotion import _FRAMES, _HIGH_CONTRAST, _LOW_CONTRAST
from neurogym_fast.envs.psychopy.psychopy_env import PsychopyEnv, _to_bytes
from neurogym_fast.step_rules import ChooseAtEnd
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import with_defaults

_FRAME = 8.3  # milliseconds per frame of the screen on which people were tested
_CYCLES = 12.8  # of each grating, across the patch
_DRIFT = 3.2  # cycles per second
_FRINGE = 0.2  # the outer share of the radius, in which the patch fades out


class SpatialSuppressMotion(PsychopyEnv):
    """Watch a drifting plaid, and say how likely people are to see it move each way.

    The trial is one period, in which a round patch of two crossed gratings fades in, drifts left, right,
    up or down, and fades out after 300 ms or at the end of a longer period. The ground truth at each step
    is the chance that a person who has watched for so long reports each of those directions. It rises
    more slowly at high contrast, where the surround suppresses the motion signal. The action is four such
    chances, and only the last counts: it is right if its largest is one of the ground truth's largest.

    After Tadin, Lappin, Gilroy and Blake (2003), Nature 424:312. The task and its table of human reports
    are those that Ru-Yuan Zhang gave to NeuroGym.

    Args:
        dt: Milliseconds per frame.
        win_kwargs: The size of the frames, as in `PsychopyEnv`. They are always grey, as in NeuroGym.
        timing: Changes to the period "stimulus".
        rewards: Changes to "correct" and "fail". "abort" is never paid, since there is no fixation.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/nature01800",
        "paper_name": "Perceptual consequences of centre-surround antagonism in visual motion processing",
        "tags": ["perceptual", "plaid", "motion", "center-surround"],
    }
    step_rule = ChooseAtEnd(options=4)

    def __init__(
        self,
        dt: float = 8.3,
        win_kwargs: dict[str, Any] | None = None,
        timing: dict[str, Any] | None = None,
        rewards: dict[str, float] | None = None,
    ) -> None:
        super().__init__(win_kwargs, dt=dt)
        self._default_ob_value = _to_bytes(0)
        self.timing = with_defaults("timing", timing, stimulus=300)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.abort = False
        self.action_space = spaces.Box(0, 1, shape=(4,))

        self.directions = [1, 2, 3, 4]  # left, right, up, down
        self.directions_anti = [2, 1, 4, 3]
        self.directions_ortho = [[3, 4], [3, 4], [1, 2], [1, 2]]
        # For each direction, whether the gratings drift forwards: to the lower right, and to the lower left.
        self.directions_component = [(-1, 1), (1, -1), (-1, -1), (1, 1)]
        self._profile, _ = self.envelope(0.1)

    def _new_trial(  # type: ignore[override]
        self, diameter: float | None = None, contrast: float | None = None, direction: int | None = None
    ) -> Trial:
        """`diameter` is 1 for half the window. Any `contrast` above 0.5 gets the labels of 0.99."""
        trial: Trial = {
            "direction": self.rng.choice(self.directions) if direction is None else direction,
            "contrast": self.rng.choice([0.05, 0.99]) if contrast is None else contrast,
            "diameter": 1 if diameter is None else diameter,
        }
        check_number("diameter", trial["diameter"])
        if not 0 <= trial["contrast"] <= 1:
            raise ValueError(f"contrast must be between 0 and 1, not {contrast!r}.")
        if trial["direction"] not in (1, 2, 3, 4):
            raise ValueError(f"direction must be 1 (left), 2 (right), 3 (up) or 4 (down), not {direction!r}.")

        self.add_period("stimulus")
        self._draw_plaid(self.view_ob("stimulus"), trial)
        trial["ground_truth"] = self.getgroundtruth(trial)
        self.set_groundtruth(trial["ground_truth"], "stimulus")
        return trial

    def _draw_plaid(self, frames: np.ndarray, trial: Trial) -> None:
        pixels = min(frames.shape[1:3]) * trial["diameter"] / 2
        if _CYCLES / np.sqrt(2) >= pixels / 2 or _DRIFT * self.dt / 1000 >= 0.5:
            self._notices.warn(
                "The plaid is aliased, so it may seem to move against its label. It needs a dt below 156, "
                "and a window whose shorter side, times the diameter, is at least 37 pixels."
            )
        times = self.dt * np.arange(len(frames))
        extra = max(math.ceil(len(frames) * self.dt / _FRAME) - len(self._profile), 0)
        profile = np.insert(self._profile, len(self._profile) // 2, np.ones(extra))
        contrasts = trial["contrast"] * np.interp(times / _FRAME, np.arange(len(profile)), profile)

        x, y = self.pixel_x / trial["diameter"], self.pixel_y / trial["diameter"]
        mask = (1 - np.cos(np.pi * np.clip((1 - 2 * np.hypot(x, y)) / _FRINGE, 0, 1))) / 2
        first, second = _CYCLES * (x - y) / np.sqrt(2), _CYCLES * (-x - y) / np.sqrt(2)
        first_sign, second_sign = self.directions_component[trial["direction"] - 1]
        for frame, drift, contrast in zip(frames, _DRIFT * times / 1000, contrasts, strict=True):
            plaid = np.cos(2 * np.pi * (first - first_sign * drift))
            plaid += np.cos(2 * np.pi * (second - second_sign * drift))
            frame[:] = _to_bytes(contrast * mask * plaid / 2)[..., None]

    def getgroundtruth(self, trial: Trial) -> np.ndarray:
        """Return the chances of reporting left, right, up and down, in one row for each step of the trial."""
        frames = np.arange(1, len(self.view_ob("stimulus")) + 1) * (self.dt / _FRAME) - 1
        curves = _HIGH_CONTRAST if trial["contrast"] > 0.5 else _LOW_CONTRAST
        true, opposite = (np.interp(frames, _FRAMES, curve) for curve in curves)

        direction = trial["direction"]
        rest = np.maximum(1 - true - opposite, 0)  # the measured pair can add up to more than 1
        chances = np.repeat(rest[:, None] / 2, 4, axis=1)
        chances[:, direction - 1] = true
        chances[:, self.directions_anti[direction - 1] - 1] = opposite
        return chances / chances.sum(axis=1, keepdims=True)

    @staticmethod
    def envelope(
        time_sigma: float, frame_rate: float = 120, cut_off: int = True, amplitude: float = 128
    ) -> tuple[np.ndarray, int]:
        """Return the share of the full contrast in each frame of a stimulus, and the number of frames.

        Args:
            time_sigma: The width, in seconds, of the Gaussian whose area the envelope has.
            frame_rate: Frames per second.
            cut_off: True gives a plateau between steep Gaussian flanks, if there is room for them. False
                gives the Gaussian itself, and -1 a rectangle.
            amplitude: The number of levels that full contrast spans. Frames below half a level are cut.
        """
        check_number("time_sigma", time_sigma)
        check_number("frame_rate", frame_rate)
        area = 1000 * time_sigma * frame_rate / 400  # in frames
        if cut_off == -1:
            return np.ones(round(area)), round(area)

        def gaussian(frames: np.ndarray, seconds: Any) -> np.ndarray:
            return np.exp(-((frames / (seconds * frame_rate)) ** 2) / 2)

        if cut_off and area >= 3:
            plateau, flank = math.floor(area - 3), np.arange(1, round(frame_rate / 20) + 1)
            # The flanks hold the rest of the area. A parabola through some trial widths gives theirs.
            widths = np.linspace(0.007, 0.025, 73)
            areas = 2 * gaussian(flank, widths[:, None]).sum(axis=1)
            fall = gaussian(flank, np.polyval(np.polyfit(areas, widths, 2), area - plateau))
            profile = np.concatenate([fall[::-1], np.ones(plateau), fall])
        else:
            reach = round(3 * time_sigma * frame_rate)
            profile = gaussian(np.arange(-reach, reach + 1), time_sigma)
        profile = profile[amplitude * profile >= 0.5]
        return profile, len(profile)
