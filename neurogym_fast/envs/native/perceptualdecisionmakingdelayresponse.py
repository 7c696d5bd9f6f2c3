"""Perceptual decision making with a delayed response."""

from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_number
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import durations, unnamed_inputs
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import noise_per_step, with_defaults


class PerceptualDecisionMakingDelayResponse(TrialEnv):
    """Report which of two noisy inputs was stronger, after a delay of unknown length.

    Input 0 asks for fixation, and its end is the go cue. Inputs 1 and 2 carry the evidence for the
    actions of the same number. See Inagaki, Fontolan, Romani and Svoboda (2019), Nature 566:212.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "stimulus", "delay" and "decision".
        stim_scale: A factor on all coherences. Smaller is harder.
        sigma: Noise per square-root millisecond.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/s41586-019-0919-7",
        "paper_name": "Discrete attractor dynamics underlies persistent activity in the frontal cortex",
        "tags": ["perceptual", "delayed response", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        stim_scale: float = 1.0,
        sigma: float = 1.0,
    ) -> None:
        super().__init__(dt=dt)
        check_number("stim_scale", stim_scale, allow_zero=True)
        delays = (300, 500, 700, 900, 1200, 2000, 3200, 4000)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults("timing", timing, fixation=0, stimulus=1150, delay=delays, decision=1500)
        self.cohs = stim_scale * np.array([0, 6.4, 12.8, 25.6, 51.2])
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False

        self.choices = [1, 2]
        self.observation_space = unnamed_inputs(3)
        self.action_space = spaces.Discrete(3)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {
            "ground_truth": self.rng.choice(self.choices),
            "coh": self.rng.choice(self.cohs),
            "sigma": self.sigma,
        } | kwargs
        stronger, evidence = trial["ground_truth"], trial["coh"] / 100

        periods = ["fixation", "stimulus", "delay", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, ["fixation", "stimulus", "delay"], where=0)
        self.add_ob((1 + evidence) / 2, "stimulus", where=stronger)
        self.add_ob((1 - evidence) / 2, "stimulus", where=3 - stronger)
        self.add_randn(0, trial["sigma"], "stimulus", where=[1, 2])
        self.set_groundtruth(stronger, "decision")
        return trial
