"""Delayed match to sample."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs, settle
from neurogym_fast.envs.native.delaymatchsampledistractor1d import DelayMatchSampleDistractor1D
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.tasktools import noise_per_step, ring, with_defaults

__all__ = ["DelayMatchSample", "DelayMatchSampleDistractor1D"]


class DelayMatchSample(TrialEnv):
    """Report whether a test direction repeats the sample that came before a delay.

    The test is the sample or its opposite. The subject fixates through both, then answers match (1) or
    non-match (2). See Miller, Erickson and Desimone (1996), J. Neurosci. 16:5154.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "sample", "delay", "test" and "decision".
        sigma: Noise per square-root millisecond.
        dim_ring: The number of directions.
    """

    metadata = {
        "paper_link": "https://www.jneurosci.org/content/jneuro/16/16/5154.full.pdf",
        "paper_name": "Neural Mechanisms of Visual Working Memory in Prefrontal Cortex of the Macaque",
        "tags": ["perceptual", "working memory", "two-alternative", "supervised"],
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
        self.timing = with_defaults(
            "timing", timing, fixation=300, sample=500, delay=1000, test=500, decision=900
        )
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False

        self.theta = ring(dim_ring)
        self.choices = [1, 2]
        self.observation_space = inputs(fixation=0, stimulus=range(1, dim_ring + 1))
        self.action_space = actions(**{"fixation": 0, "match": 1, "non-match": 2})

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {
            "ground_truth": self.rng.choice(self.choices),
            "sample_theta": self.rng.choice(self.theta),
        } | kwargs
        sample, test = trial["sample_theta"], trial.get("test_theta")
        if test is None:
            test = sample if trial["ground_truth"] == 1 else (sample + np.pi) % (2 * np.pi)
        elif "sample_theta" not in kwargs:
            sample = test if trial["ground_truth"] == 1 else (test + np.pi) % (2 * np.pi)
        else:
            match = abs(np.sin((test - sample) / 2)) < 1e-6
            settle(self, trial, kwargs, "ground_truth", 1 if match else 2)
        trial["sample_theta"], trial["test_theta"] = sample, test

        periods = ["fixation", "sample", "delay", "test", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, where="fixation")
        self.set_ob(0, "decision", where="fixation")
        self.add_ob(np.cos(self.theta - sample) * 0.5 + 0.5, "sample", where="stimulus")
        self.add_ob(np.cos(self.theta - test) * 0.5 + 0.5, "test", where="stimulus")
        self.add_randn(0, self.sigma, ["sample", "test"], where="stimulus")
        self.set_groundtruth(trial["ground_truth"], "decision")
        return trial
