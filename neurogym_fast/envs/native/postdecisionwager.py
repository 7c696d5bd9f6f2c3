"""Post-decision wagering."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs
from neurogym_fast.step_rules import ChooseOrOptOut
from neurogym_fast.utils.ngym_random import TruncExp
from neurogym_fast.utils.tasktools import noise_per_step, ring, with_defaults


class PostDecisionWager(TrialEnv):
    """Choose the direction of noisy evidence, or take a smaller, sure reward.

    On half the trials the sure option appears during the delay, so taking it reveals low confidence. It
    is the last input and the last action. The ground truth is always a direction. See Kiani and Shadlen
    (2009), Science 324:759.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct", "fail" and "sure", which is 0.7 of "correct" unless given.
        timing: Changes to the periods "fixation", "stimulus", "delay", "pre_sure" and "decision".
        dim_ring: The number of directions.
        sigma: Noise per square-root millisecond.
    """

    metadata = {
        "paper_link": "https://science.sciencemag.org/content/324/5928/759.long",
        "paper_name": (
            "Representation of Confidence Associated with a Decision by Neurons in the Parietal Cortex"
        ),
        "tags": ["perceptual", "delayed response", "confidence"],
    }
    step_rule = ChooseOrOptOut(hold="fixation", respond="decision")

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        dim_ring: int = 2,
        sigma: float = 1.0,
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0, sure=None)
        if self.rewards["sure"] is None:
            self.rewards["sure"] = 0.7 * self.rewards["correct"]
        self.timing = with_defaults(
            "timing",
            timing,
            fixation=100,
            stimulus=TruncExp(180, 100, 900),
            delay=TruncExp(1350, 1200, 1800),
            pre_sure=("uniform", (500, 750)),
            decision=100,
        )
        self.wagers = [True, False]
        self.cohs = [0, 3.2, 6.4, 12.8, 25.6, 51.2]
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False

        self.theta = ring(dim_ring)
        self.choices = np.arange(dim_ring)
        self.sure_action = dim_ring + 1
        places = range(1, dim_ring + 1)
        self.observation_space = inputs(fixation=0, stimulus=list(places), sure=dim_ring + 1)
        self.action_space = actions(fixation=0, choice=list(places), sure=self.sure_action)

    @staticmethod
    def scale(coh: Any) -> Any:
        """Return the mean input in the favoured direction, for a coherence in percent."""
        return (1 + coh / 100) / 2

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {
            "wager": self.rng.choice(self.wagers),
            "ground_truth": self.rng.choice(self.choices),
            "coh": self.rng.choice(self.cohs),
        } | kwargs
        tuning = np.cos(self.theta - self.theta[trial["ground_truth"]])

        periods = ["fixation", "stimulus", "delay"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        if trial["wager"]:
            self.add_period("pre_sure", after="stimulus")  # the part of the delay before the offer
        self.add_period(["decision"], durations(self, ["decision"], trial) if kwargs else None, after="delay")
        self.add_ob(1, ["fixation", "stimulus", "delay"], where="fixation")
        self.add_ob(tuning * (trial["coh"] / 200) + 0.5, "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus")
        if trial["wager"]:
            self.add_ob(1, ["delay", "decision"], where="sure")
            self.set_ob(0, "pre_sure", where="sure")
        self.set_groundtruth(trial["ground_truth"], "decision", where="choice")
        return trial
