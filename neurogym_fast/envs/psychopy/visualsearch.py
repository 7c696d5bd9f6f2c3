"""Visual search among coloured bars."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_number
from neurogym_fast._task.stepping import read_action
from neurogym_fast.core import Trial
from neurogym_fast.envs._parts import durations
from neurogym_fast.envs.psychopy.psychopy_env import PsychopyEnv, _to_bytes
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import with_defaults

_TOLERANCE = 0.1  # how far the gaze may be from a place and still count as on it


class VisualSearch(PsychopyEnv):
    """Remember a coloured bar, then look at its match among distractors.

    After fixation, the sample shows in the middle of the window, and a blank delay follows. In the decision
    period there is a bar at each target: one is the sample, and each other differs from it in either
    angle or colour. The action is the gaze, (x, y). Looking more than 0.1 away from the middle breaks
    fixation in the fixation period, and answers in the decision period. An answer is right within 0.1 of
    the match.

    `new_trial` takes `angles`, `colors` and `centers`, each with the match first.

    After Buschman and Miller (2007), Science 315:1860.

    Args:
        dt: Milliseconds per frame.
        win_kwargs: The size and colour of the frames, as in `PsychopyEnv`. By default they are grey.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "sample", "delay" and "decision".
        target_centers: The (x, y) of each target. By default the middles of the four quadrants.
        length: The distance from a bar's middle to each of its ends.
        delta_angle: How far a distractor is turned, in radians. By default a fifth of π.
        delta_color: Three changes, dealt at random to a distractor's red, green and blue. These run from
            0 (grey) to 1. By default (0.2, -0.1, -0.1).
        line_width: The width of a bar, in pixels.
    """

    metadata = {
        "paper_link": "https://science.sciencemag.org/content/315/5820/1860",
        "paper_name": "Top-down versus bottom-up control of attention in the prefrontal and posterior "
        "parietal cortices",
        "tags": ["perceptual", "supervised"],
    }

    def __init__(
        self,
        dt: float = 16,
        win_kwargs: dict[str, Any] | None = None,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        target_centers: Sequence[Sequence[float]] | None = None,
        length: float = 0.3,
        delta_angle: float | None = None,
        delta_color: Sequence[float] | None = None,
        line_width: float = 3,
    ) -> None:
        super().__init__({} if win_kwargs is None else win_kwargs, dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults("timing", timing, fixation=500, sample=1000, delay=500, decision=500)
        self.abort = False

        if target_centers is None:
            target_centers = [(x, y) for x in (0.5, -0.5) for y in (0.5, -0.5)]
        _check_centers(target_centers)
        self.target_centers = target_centers
        self.n_target = len(target_centers)
        self.length, self.lw = length, line_width
        self.delta_angle = 0.2 * np.pi if delta_angle is None else delta_angle
        self.delta_color = [0.2, -0.1, -0.1] if delta_color is None else delta_color
        check_number("length", length)
        check_number("line_width", line_width)
        if not np.isfinite(self.delta_angle):
            raise ValueError(f"delta_angle must be an angle in radians, not {delta_angle!r}.")
        if np.shape(self.delta_color) != (3,) or not np.isfinite(self.delta_color).all():
            raise ValueError(f"delta_color must be three numbers, not {delta_color!r}.")

        self.action_space = spaces.Box(-1, 1, shape=(2,))

    def _new_trial(self, **kwargs: Any) -> Trial:
        angle, color = self.rng.uniform(0, 2 * np.pi), self.rng.uniform(0, 1, 3)
        bars = [(angle, color), *(self._distractor(angle, color) for _ in range(self.n_target - 1))]
        angles, colors = map(list, zip(*bars, strict=True))
        centers = self.rng.permutation(np.array(self.target_centers))
        trial: Trial = {"angles": angles, "colors": colors, "centers": centers} | kwargs
        trial["ground_truth"] = trial["centers"][0]

        periods = ["fixation", "sample", "delay", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self._show_bars("sample", [(0, 0)], trial["angles"][:1], trial["colors"][:1])
        self._show_bars("decision", trial["centers"], trial["angles"], trial["colors"])
        self.set_groundtruth(trial["ground_truth"], "decision")
        return trial

    def _distractor(self, angle: float, color: np.ndarray) -> tuple[float, np.ndarray]:
        if self.rng.rand() > 0.5:
            return (angle + self.delta_angle * self.rng.choice([1, -1])) % (2 * np.pi), color
        return angle, np.clip(color + self.rng.permutation(np.array(self.delta_color)), 0, 1)

    def _show_bars(self, period: str, centers: Any, angles: Any, colors: Any) -> None:
        if not len(centers) == len(angles) == len(colors):
            raise ValueError(
                "centers, angles and colors need one entry for each bar, but have "
                f"{len(centers)}, {len(angles)} and {len(colors)}."
            )
        image = self._default_ob_value.copy()
        height, width, _ = image.shape
        for (x, y), angle, color in zip(centers, angles, colors, strict=True):
            # Complex numbers, x + iy, in pixels. Dividing by the bar's direction lays it along the x axis.
            tip = self.length * (width * np.cos(angle) + 1j * height * np.sin(angle)) / 2
            pixels = (width * (self.pixel_x - x) + 1j * height * (self.pixel_y - y)) / 2
            turned = pixels / (tip / abs(tip))
            image[(abs(turned.real) <= abs(tip)) & (abs(turned.imag) <= max(self.lw, 1) / 2)] = _to_bytes(
                color
            )
        self.view_ob(period)[:] = image

    def _step(self, action: Any) -> tuple[Any, ...]:
        gaze = read_action(action, self.action_space)
        reward, ends = 0.0, False
        if np.hypot(*gaze) > _TOLERANCE:
            if self.in_period("fixation"):
                reward, ends = self.rewards["abort"], self.abort
            elif self.in_period("decision"):
                correct = np.hypot(*(gaze - self.gt_now)) < _TOLERANCE
                reward, ends = self.rewards["correct" if correct else "fail"], True
                self.performance = float(correct)
        return self.ob_now, reward, False, False, {"new_trial": ends}


def _check_centers(centers: Any) -> None:
    try:
        places = np.array(centers, float)
    except (TypeError, ValueError):
        places = np.empty(0)
    are_pairs = places.ndim == 2 and places.shape[1] == 2 and len(places) > 0
    if not (are_pairs and np.all(abs(places) <= 1) and np.all(np.hypot(*places.T) > _TOLERANCE)):
        raise ValueError(
            f"target_centers must list (x, y) pairs from -1 to 1, each more than {_TOLERANCE} from the "
            f"middle, not {centers!r}."
        )
