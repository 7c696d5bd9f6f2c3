"""Delayed match to sample, with two items."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs
from neurogym_fast.step_rules import ChooseTwice
from neurogym_fast.utils.tasktools import noise_per_step, with_defaults


class DualDelayMatchSample(TrialEnv):
    """Remember two samples, and report for each whether its test repeats it.

    The samples appear together. Twice there follow a delay, a cue that names one of them, and its test,
    during which the subject answers match (1) or non-match (2). Performance is 1 when both answers are
    right. See Rose et al. (2016), Science 354:1136.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "sample", "delay1", "cue1", "test1", "delay2", "cue2"
            and "test2".
        sigma: Noise per square-root millisecond.
    """

    metadata = {
        "paper_link": "https://science.sciencemag.org/content/354/6316/1136",
        "paper_name": "Reactivation of latent working memories with transcranial magnetic stimulation",
        "tags": ["perceptual", "working memory", "two-alternative", "supervised"],
    }
    step_rule = ChooseTwice(first="test1", second="test2")
    _cues = ("cue1", "cue2")

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        sigma: float = 1.0,
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults(
            "timing",
            timing,
            fixation=500,
            sample=500,
            delay1=500,
            cue1=500,
            test1=500,
            delay2=500,
            cue2=500,
            test2=500,
        )
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False

        self.choices = [1, 2]
        self.cues = [0, 1]
        self.observation_space = inputs(
            fixation=0, stimulus1=range(1, 3), stimulus2=range(3, 5), cue1=5, cue2=6
        )
        self.action_space = actions(**{"fixation": 0, "match": 1, "non-match": 2})

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {
            "ground_truth1": self.rng.choice(self.choices),
            "ground_truth2": self.rng.choice(self.choices),
            "sample1": self.rng.choice([0, 0.5]),  # angles, in units of π
            "sample2": self.rng.choice([0, 0.5]),
            "test_order": self.rng.choice([0, 1]),
        } | kwargs
        turns = ("1", "2") if trial["test_order"] == 0 else ("2", "1")

        periods = ["fixation", "sample", "delay1", "cue1", "test1", "delay2", "cue2", "test2"]
        self.add_period(periods, durations(self, periods, trial, but=["test1", "test2"]) if kwargs else None)
        self.add_ob(1, where="fixation")
        for item, turn, channel in [("1", turns[0], 1), ("2", turns[1], 3)]:
            sample, answer = trial["sample" + item], trial["ground_truth" + item]
            test = trial["test" + item] = sample if answer == 1 else 0.5 - sample
            self._show(sample * np.pi, "sample", channel)
            self.add_ob(1, "cue" + turn, where="cue" + item)
            self._show(test * np.pi, "test" + turn, channel)
            self.set_groundtruth(answer, "test" + turn)
        self.add_randn(0, self.sigma, ["sample", "test1", "test2"])
        self.first_answer = 0
        return trial

    def _show(self, angle: float, period: str, channel: int) -> None:
        self.add_ob(np.cos(angle), period, where=channel)
        self.add_ob(np.sin(angle), period, where=channel + 1)
