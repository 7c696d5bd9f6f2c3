"""Delayed comparison."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs, settle
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.tasktools import noise_per_step, with_defaults


class DelayComparison(TrialEnv):
    """Report which of two stimuli, a delay apart, was stronger.

    The subject fixates through both, then answers first (1) or second (2). As in NeuroGym, the noise
    reaches the fixation input too. See Barak, Tsodyks and Romo (2010), J. Neurosci. 30:9424.

    Args:
        dt: Milliseconds per step.
        vpairs: The pairs of strengths to draw from, each with the stronger one first.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "stimulus1", "delay", "stimulus2" and "decision".
        sigma: Noise per square-root millisecond.
    """

    metadata = {
        "paper_link": "https://www.jneurosci.org/content/30/28/9424",
        "paper_name": "Neuronal Population Coding of Parametric Working Memory",
        "tags": ["perceptual", "working memory", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(
        self,
        dt: float = 100,
        vpairs: Sequence[tuple[float, float]] | None = None,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        sigma: float = 1.0,
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults(
            "timing", timing, fixation=500, stimulus1=500, delay=1000, stimulus2=500, decision=100
        )
        self.vpairs = [(weak + 8, weak) for weak in range(10, 27, 4)] if vpairs is None else vpairs
        self.vall = np.ravel(self.vpairs)
        if np.shape(self.vpairs)[1:] != (2,) or not np.ptp(self.vall) > 0:
            raise ValueError(f"vpairs must list pairs of unequal strengths, as [(18, 10)], not {vpairs!r}.")
        self.vmin, self.vmax = self.vall.min(), self.vall.max()
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False

        self.choices = [1, 2]
        self.observation_space = inputs(fixation=0, stimulus=1)
        self.action_space = actions(fixation=0, choice=[1, 2])

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {
            "ground_truth": self.rng.choice(self.choices),
            "vpair": self.vpairs[self.rng.choice(len(self.vpairs))],
        } | kwargs
        strong, weak = trial["vpair"]
        trial["v1"], trial["v2"] = (weak, strong) if trial["ground_truth"] == 2 else (strong, weak)
        if "v1" in kwargs or "v2" in kwargs:
            self._fit_frequencies(trial, kwargs)

        periods = ["fixation", "stimulus1", "delay", "stimulus2", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, where="fixation")
        self.set_ob(0, "decision", where="fixation")
        self.add_ob(self.represent(trial["v1"]), "stimulus1", where="stimulus")
        self.add_ob(self.represent(trial["v2"]), "stimulus2", where="stimulus")
        self.add_randn(0, self.sigma, ["stimulus1", "stimulus2"])
        self.set_groundtruth(trial["ground_truth"], "decision")
        return trial

    def _fit_frequencies(self, trial: Trial, given: Trial) -> None:
        """Use the frequencies that were given. If one was, the other keeps the drawn pair's distance."""
        lead = trial["v1"] - trial["v2"]
        v1 = trial["v1"] = given["v1"] if "v1" in given else given["v2"] + lead
        v2 = trial["v2"] = given["v2"] if "v2" in given else v1 - lead
        if "v1" in given and "v2" in given and v1 != v2:
            settle(self, trial, given, "ground_truth", 1 if v1 > v2 else 2)
        settle(self, trial, given, "vpair", (v2, v1) if trial["ground_truth"] == 2 else (v1, v2))

    def represent(self, v: Any) -> Any:
        """Return the input for strength `v`: 0.5 for the weakest in `vpairs`, 1 for the strongest."""
        return (1 + (v - self.vmin) / (self.vmax - self.vmin)) / 2
