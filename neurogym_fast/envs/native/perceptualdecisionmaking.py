"""Perceptual decision making."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import durations
from neurogym_fast.envs.native.perceptualdecisionmakingdelayresponse import (
    PerceptualDecisionMakingDelayResponse,
)
from neurogym_fast.envs.native.pulsedecisionmaking import PulseDecisionMaking
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import noise_per_step, ring, with_defaults

__all__ = ["PerceptualDecisionMaking", "PerceptualDecisionMakingDelayResponse", "PulseDecisionMaking"]


class PerceptualDecisionMaking(TrialEnv):
    """Report which of several noisy inputs is strongest on average.

    After fixation, inputs tuned to directions on a ring carry evidence for one direction, the more so
    the higher the coherence. An optional delay follows, and then the subject chooses a direction. It
    models the random-dot task of Britten, Shadlen, Newsome and Movshon (1992), J. Neurosci. 12:4745.

    Args:
        dt: Milliseconds per step.
        dim_ring: The number of directions.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "stimulus", "delay" and "decision".
        cohs: Coherences to draw from, in percent.
        sigma: Noise per square-root millisecond.
        abort: Whether breaking fixation ends the trial.
        hold_fixation: Keep the fixation input on until the decision, so that its end is a go cue. By
            default it ends with the fixation period, as in NeuroGym.
    """

    metadata = {
        "paper_link": "https://www.jneurosci.org/content/12/12/4745",
        "paper_name": (
            "The analysis of visual motion: a comparison of neuronal and psychophysical performance"
        ),
        "tags": ["perceptual", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(
        self,
        dt: float = 100,
        dim_ring: int = 2,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        cohs: Sequence[float] | None = None,
        sigma: float = 1.0,
        abort: bool = False,
        hold_fixation: bool = False,
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults("timing", timing, fixation=100, stimulus=2000, delay=0, decision=100)
        self.cohs = [0, 6.4, 12.8, 25.6, 51.2] if cohs is None or len(cohs) == 0 else cohs
        self.sigma = noise_per_step(sigma, dt)
        self.abort = abort
        self.hold_fixation = hold_fixation

        self.dim_ring = dim_ring
        self.theta = ring(dim_ring)
        self.choices = np.arange(dim_ring)
        places = range(1, dim_ring + 1)
        self.observation_space = spaces.Box(
            -np.inf, np.inf, shape=(1 + dim_ring,), name={"fixation": 0, "stimulus": list(places)}
        )
        self.action_space = spaces.Discrete(1 + dim_ring, name={"fixation": 0, "choice": list(places)})

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"ground_truth": self.rng.choice(self.choices), "coh": self.rng.choice(self.cohs)} | kwargs
        tuning = np.cos(self.theta - self.theta[trial["ground_truth"]])

        periods = ["fixation", "stimulus", "delay", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, ["fixation", "stimulus", "delay"] if self.hold_fixation else "fixation", "fixation")
        self.add_ob(tuning * (trial["coh"] / 200) + 0.5, "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        self.set_groundtruth(trial["ground_truth"], "decision", where="choice")
        return trial
