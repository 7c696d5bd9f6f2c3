"""Perceptual decisions in a context that changes now and then."""

from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_number
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import durations
from neurogym_fast.envs.contrib._checks import check_fraction
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils import spaces
from neurogym_fast.utils.ngym_random import TruncExp
from neurogym_fast.utils.tasktools import noise_per_step, with_defaults


class ChangingEnvironment(TrialEnv):
    """Report the stronger of two noisy inputs, with the pair of actions that the context calls for.

    Fixation, a stimulus of random length and a decision follow one another. Left and right are actions 1
    and 2 in context 0, and actions 3 and 4 in context 1. The context may flip before any trial. Unless
    it is cued, only a run of errors gives that away. `info["context"]` holds it.

    `new_trial` takes `coh`, `side` (1 or 2) and `ground_truth` (1 to 4, which sets side and context).

    After Purcell and Kiani (2016), PNAS 113:E4531.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "stimulus" and "decision".
        stim_scale: A factor on all coherences.
        sigma: Noise per square-root millisecond.
        cxt_ch_prob: The chance that the context flips before a trial.
        cxt_cue: Whether an extra input, the first, shows the context all through the trial.
    """

    metadata = {
        "paper_link": "https://www.pnas.org/content/113/31/E4531",
        "paper_name": "Hierarchical decision processes that operate over distinct timescales underlie choice "
        "and changes in strategy",
        "tags": ["perceptual", "two-alternative", "supervised", "context dependent"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        stim_scale: float = 1.0,
        sigma: float = 1.0,
        cxt_ch_prob: float = 0.001,
        cxt_cue: bool = False,
    ) -> None:
        super().__init__(dt=dt)
        check_number("stim_scale", stim_scale, allow_zero=True)
        check_fraction("cxt_ch_prob", cxt_ch_prob)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults(
            "timing", timing, fixation=500, stimulus=TruncExp(1000, 500, 1500), decision=500
        )
        self.cohs = stim_scale * np.array([0, 6.4, 12.8, 25.6, 51.2])
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False
        self.choices = [1, 2]
        self.cxt_ch_prob = cxt_ch_prob
        self.cxt_cue = cxt_cue
        self.curr_cxt: Any = self.rng.randint(2)

        channels: dict[str, Any] = {"fixation": 0, "stimulus": [1, 2]}
        if cxt_cue:
            channels = {"context": 0, "fixation": 1, "stimulus": [2, 3]}
        self.observation_space = spaces.Box(-np.inf, np.inf, shape=(4 if cxt_cue else 3,), name=channels)
        self.action_space = spaces.Discrete(5)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the task, and draw its first context."""
        seeds = super().seed(seed)
        self.curr_cxt = int(np.random.default_rng(seed).integers(2))  # leaves `rng` on NeuroGym's stream
        return seeds

    def _for_batches(self) -> None:
        self.curr_cxt = None

    def _new_trial(self, **kwargs: Any) -> Trial:
        if self.curr_cxt is None:
            self.curr_cxt = self.rng.randint(2)
        self.curr_cxt = (self.curr_cxt + (self.rng.rand() < self.cxt_ch_prob)) % 2
        trial = {"side": self.rng.choice(self.choices), "coh": self.rng.choice(self.cohs)} | kwargs
        if "ground_truth" in kwargs:
            if kwargs["ground_truth"] not in (1, 2, 3, 4):
                raise ValueError(f"ground_truth must be 1, 2, 3 or 4, not {kwargs['ground_truth']!r}.")
            self.curr_cxt = (kwargs["ground_truth"] - 1) // 2
            trial["side"] = kwargs["ground_truth"] - 2 * self.curr_cxt
        elif kwargs.get("side", 1) not in (1, 2):
            raise ValueError(f"side must be 1 or 2, not {kwargs['side']!r}.")
        trial["ground_truth"] = trial["side"] + 2 * self.curr_cxt
        signs = np.where(np.array([1, 2]) == trial["side"], 1, -1)

        periods = ["fixation", "stimulus", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, "fixation", where="fixation")
        self.add_ob((1 + signs * trial["coh"] / 100) / 2, "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        if self.cxt_cue:
            self.add_ob(self.curr_cxt, where="context")
        self.set_groundtruth(trial["ground_truth"], "decision")
        return trial

    def _step(self, action: Any) -> tuple[Any, ...]:
        *outcome, info = super()._step(action)
        return *outcome, info | {"context": self.curr_cxt}
