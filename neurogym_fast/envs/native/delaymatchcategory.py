"""Delayed match to category."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.tasktools import noise_per_step, ring, with_defaults


class DelayMatchCategory(TrialEnv):
    """Report whether two directions, a delay apart, lie in the same half of the circle.

    The halves run from 0 to π and from π to 2π. The subject fixates through the sample and the delay, and
    answers match (1) or non-match (2) while the test is shown. See Freedman and Assad (2006), Nature
    443:85.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "sample", "first_delay" and "test".
        sigma: Noise per square-root millisecond.
        dim_ring: The number of inputs that are tuned to direction. Two show the cosine and the sine.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/nature05078",
        "paper_name": "Experience-dependent representation of visual categories in parietal cortex",
        "tags": ["perceptual", "working memory", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="test")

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
        self.timing = with_defaults("timing", timing, fixation=500, sample=650, first_delay=1000, test=650)
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False

        self.theta = ring(dim_ring)
        if dim_ring <= 2:  # inputs tuned to 0 and π respond alike to both halves
            self.theta[-1] = np.pi / 2
        self.choices = ["match", "non-match"]
        self.observation_space = inputs(fixation=0, stimulus=range(1, dim_ring + 1))
        self.action_space = actions(**{"fixation": 0, "match": 1, "non-match": 2})

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {
            "ground_truth": self.choices[self.rng.choice(len(self.choices))],
            "sample_category": self.rng.choice([0, 1]),
        } | kwargs
        category = trial["sample_category"]
        test_category = category if trial["ground_truth"] == "match" else 1 - category
        sample = (category + self.rng.rand()) * np.pi
        test = (test_category + self.rng.rand()) * np.pi

        periods = ["fixation", "sample", "first_delay", "test"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, ["fixation", "sample", "first_delay"], where="fixation")
        self.add_ob(np.cos(self.theta - sample) * 0.5 + 0.5, "sample", where="stimulus")
        self.add_ob(np.cos(self.theta - test) * 0.5 + 0.5, "test", where="stimulus")
        self.add_randn(0, self.sigma, ["sample", "test"], where="stimulus")
        self.set_groundtruth(self.action_space.name[trial["ground_truth"]], "test")  # type: ignore[attr-defined]
        return trial
