"""Multisensory integration."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.tasktools import noise_per_step, ring, with_defaults


class MultiSensoryIntegration(TrialEnv):
    """Combine the evidence of two modalities for one direction.

    After fixation, two rings of noisy inputs favour the same direction, and share the coherence in a
    random proportion. The subject then chooses a direction. As in NeuroGym, the noise reaches the
    fixation input too.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "stimulus" and "decision".
        sigma: Noise per square-root millisecond.
        dim_ring: The number of directions.
    """

    metadata = {
        "description": None,
        "paper_link": None,
        "paper_name": None,
        "tags": ["perceptual", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        sigma: float = 1.0,
        dim_ring: int = 2,
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults("timing", timing, fixation=300, stimulus=750, decision=100)
        self.cohs = [5, 15, 50]
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False

        self.theta = ring(dim_ring)
        self.choices = np.arange(dim_ring)
        first, second = range(1, dim_ring + 1), range(dim_ring + 1, 2 * dim_ring + 1)
        self.observation_space = inputs(fixation=0, stimulus_mod1=first, stimulus_mod2=second)
        self.action_space = actions(fixation=0, choice=first)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {
            "ground_truth": self.rng.choice(self.choices),
            "coh": self.rng.choice(self.cohs),
            "coh_prop": self.rng.rand(),
        } | kwargs
        tuning = np.cos(self.theta - self.theta[trial["ground_truth"]])
        coh, part = float(trial["coh"]), trial["coh_prop"]

        periods = ["fixation", "stimulus", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, ["fixation", "stimulus"], where="fixation")
        self.add_ob(tuning * (coh * part / 200) + 0.5, "stimulus", where="stimulus_mod1")
        self.add_ob(tuning * (coh * (1 - part) / 200) + 0.5, "stimulus", where="stimulus_mod2")
        self.add_randn(0, self.sigma, "stimulus")
        self.set_groundtruth(trial["ground_truth"], "decision", where="choice")
        return trial
