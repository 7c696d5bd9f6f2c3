"""Random dot motion, as a film."""

from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_number
from neurogym_fast.core import Trial
from neurogym_fast.envs._parts import durations
from neurogym_fast.envs.psychopy.psychopy_env import PsychopyEnv
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import ring, with_defaults

_DOTS = 30
_RADIUS = 0.5  # of the field of dots
_SPEED = 0.05  # per frame
_LIFE = 10  # frames


class RandomDotMotion(PsychopyEnv):
    """Watch moving dots, and report the direction that more of them share.

    Blank frames for fixation and decision surround the stimulus: 30 white dots of one pixel, in a disc half
    as wide as the window. A share of the dots, the coherence, moves in the trial's direction, and each of
    the others keeps a random direction. A dot reappears at a random place after 10 frames, or when it
    leaves the disc, so coherent dots are a little denser downstream. Dots move by 0.05 a frame whatever
    `dt` is, as in NeuroGym. Action 1 means rightward, and the others follow anticlockwise.

    After Britten, Shadlen, Newsome and Movshon (1992), J. Neurosci. 12:4745.

    Args:
        dt: Milliseconds per frame.
        win_kwargs: The size and colour of the frames, as in `PsychopyEnv`. By default they are grey.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "stimulus" and "decision".
        stim_scale: A factor on the coherences, of which the highest is 51.2 percent.
        dim_ring: The number of directions.
    """

    metadata = {
        "paper_link": "https://www.jneurosci.org/content/12/12/4745",
        "paper_name": "The analysis of visual motion: a comparison of neuronal and psychophysical "
        "performance",
        "tags": ["perceptual", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(
        self,
        dt: float = 16,
        win_kwargs: dict[str, Any] | None = None,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        stim_scale: float = 1.0,
        dim_ring: int = 2,
    ) -> None:
        super().__init__({} if win_kwargs is None else win_kwargs, dt=dt)
        check_number("stim_scale", stim_scale, allow_zero=True)
        self.cohs = stim_scale * np.array([0, 6.4, 12.8, 25.6, 51.2])
        if self.cohs.max() > 100:
            raise ValueError(f"stim_scale={stim_scale!r} gives a coherence above 100%. Use 1.95 or less.")
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults("timing", timing, fixation=100, stimulus=2000, decision=100)
        self.abort = False

        self.theta = ring(dim_ring)
        self.choices = np.arange(dim_ring)
        self.action_space = spaces.Discrete(
            1 + dim_ring, name={"fixation": 0, "choice": list(range(1, dim_ring + 1))}
        )

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"ground_truth": self.rng.choice(self.choices), "coh": self.rng.choice(self.cohs)} | kwargs
        if not 0 <= trial["coh"] <= 100:
            raise ValueError(f"coh must be a percentage from 0 to 100, not {trial['coh']!r}.")

        periods = ["fixation", "stimulus", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self._draw_dots(self.view_ob("stimulus"), self.theta[trial["ground_truth"]], trial["coh"] / 100)
        self.set_groundtruth(trial["ground_truth"], "decision", where="choice")
        return trial

    def _draw_dots(self, frames: np.ndarray, direction: float, coherence: float) -> None:
        """Places and moves are complex numbers, x + iy."""
        n_frames, height, width, _ = frames.shape
        headings = self.rng.uniform(0, 2 * np.pi, _DOTS)
        headings[: round(coherence * _DOTS)] = direction
        moves = _SPEED * np.exp(1j * headings)
        ages = self.rng.randint(_LIFE, size=_DOTS)
        distances = _RADIUS * np.sqrt(self.rng.rand(n_frames, _DOTS))  # the root spreads them evenly
        places = distances * np.exp(2j * np.pi * self.rng.rand(n_frames, _DOTS))

        for frame in range(1, n_frames):
            moved = places[frame - 1] + moves
            survives = (ages + 1 < _LIFE) & (abs(moved) <= _RADIUS)
            places[frame] = np.where(survives, moved, places[frame])
            ages = np.where(survives, ages + 1, 0)

        rows = ((1 - places.imag) * height / 2).astype(int)
        columns = ((1 + places.real) * width / 2).astype(int)
        frames[np.arange(n_frames)[:, None], rows, columns] = 255
