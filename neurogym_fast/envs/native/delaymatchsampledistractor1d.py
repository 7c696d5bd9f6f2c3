"""Delayed match to sample, with distractors."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.tasktools import noise_per_step, ring, with_defaults

_TESTS = ["test1", "test2", "test3"]


class DelayMatchSampleDistractor1D(TrialEnv):
    """Respond to the one test direction of three that repeats the sample.

    A delay precedes each test, and the two distractors point anywhere. After the sample, a response at
    any other time fails the trial. See Miller, Erickson and Desimone (1996), J. Neurosci. 16:5154.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "sample", "delay1", "test1", "delay2", "test2",
            "delay3" and "test3".
        sigma: Noise per square-root millisecond.
    """

    metadata = {
        "paper_link": "https://www.jneurosci.org/content/jneuro/16/16/5154.full.pdf",
        "paper_name": "Neural Mechanisms of Visual Working Memory in Prefrontal Cortex of the Macaque",
        "tags": ["perceptual", "working memory", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold=["fixation", "sample"], respond=None)

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        sigma: float = 0.0,
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=-1.0)
        self.timing = with_defaults(
            "timing",
            timing,
            fixation=300,
            sample=500,
            delay1=1000,
            test1=500,
            delay2=1000,
            test2=500,
            delay3=1000,
            test3=500,
        )
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False

        self.theta = ring(32)
        self.choices = [1, 2, 3]
        self.observation_space = inputs(fixation=0, stimulus=range(1, 33))
        self.action_space = actions(fixation=0, match=1)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {
            "ground_truth": self.rng.choice(self.choices),
            "sample": self.rng.uniform(0, 2 * np.pi),
        } | kwargs
        match = f"test{trial['ground_truth']}"
        for test in _TESTS:
            trial[test] = trial["sample"] if test == match else self.rng.uniform(0, 2 * np.pi)

        periods = ["fixation", "sample", "delay1", "test1", "delay2", "test2", "delay3", "test3"]
        self.add_period(periods, durations(self, periods, trial, but=["sample", *_TESTS]) if kwargs else None)
        self.add_ob(1, "fixation", where="fixation")
        for period in ["sample", *_TESTS]:
            self.add_ob(np.cos(self.theta - trial[period]), period, where="stimulus")
        if np.count_nonzero(self.sigma):
            self.add_randn(0, self.sigma, ["sample", *_TESTS], where="stimulus")
        self.set_groundtruth(1, match)
        return trial
