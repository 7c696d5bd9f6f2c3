"""Delayed paired association."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.tasktools import noise_per_step, with_defaults


class DelayPairedAssociation(TrialEnv):
    """Respond if two stimuli, a delay apart, belong together, and otherwise withhold.

    Stimulus 1 or 2 comes first, and 3 or 4 second. The pairs (1, 3) and (2, 4) call for a response once
    the fixation input ends. See Zhang et al. (2019), eLife 8:e43191.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct", "fail" and "miss".
        timing: Changes to the periods "fixation", "stim1", "delay_btw_stim", "stim2", "delay_aft_stim"
            and "decision".
        sigma: Noise per square-root millisecond.
    """

    metadata = {
        "paper_link": "https://elifesciences.org/articles/43191",
        "paper_name": "Active information maintenance in working memory by a sensory cortex",
        "tags": ["perceptual", "working memory", "go-no-go", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision", withhold=True)

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        sigma: float = 0.0,
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=-1.0, miss=0.0)
        self.timing = with_defaults(
            "timing",
            timing,
            fixation=0,
            stim1=1000,
            delay_btw_stim=1000,
            stim2=1000,
            delay_aft_stim=1000,
            decision=500,
        )
        self.pairs = [(1, 3), (1, 4), (2, 3), (2, 4)]
        self.association = 0  # 1 rewards the other two pairs
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False

        self.choices = [0, 1]
        self.observation_space = inputs(fixation=0, stimulus=range(1, 5))
        self.action_space = actions(fixation=0, go=1)

    def _label(self, pair: tuple[int, int]) -> int:
        return int((pair[1] - pair[0]) % 2 == self.association)

    def _new_trial(self, **kwargs: Any) -> Trial:
        pairs = self.pairs
        if "ground_truth" in kwargs:
            pairs = [pair for pair in pairs if self._label(pair) == kwargs["ground_truth"]]
            if not pairs:
                raise ValueError(f"No pair has ground_truth={kwargs['ground_truth']!r}. Use 0 or 1.")
        pair = kwargs.get("pair", pairs[self.rng.choice(len(pairs))])
        trial = {"pair": pair, "ground_truth": self._label(pair)} | kwargs

        periods = ["fixation", "stim1", "delay_btw_stim", "stim2", "delay_aft_stim", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, where="fixation")
        self.set_ob(0, "decision", where="fixation")
        self.add_ob(1, "stim1", where=pair[0])
        self.add_ob(1, "stim2", where=pair[1])
        if np.count_nonzero(self.sigma):
            self.add_randn(0, self.sigma, ["stim1", "stim2"], where="stimulus")
        self.set_groundtruth(trial["ground_truth"], "decision")
        self.r_tmax = self.rewards["miss"] * trial["ground_truth"]
        return trial
