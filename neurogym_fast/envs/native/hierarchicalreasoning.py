"""Hierarchical reasoning."""

import copy
from numbers import Real
from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs, on_grid
from neurogym_fast.step_rules import DeclareThenChoose
from neurogym_fast.utils.ngym_random import TruncExp
from neurogym_fast.utils.tasktools import with_defaults


class HierarchicalReasoning(TrialEnv):
    """Infer a hidden rule from feedback, and apply it to the interval between two flashes.

    The subject first declares the rule (action 1 or 2). One side then flashes twice. Under rule 0 a short
    interval calls for that side and a long one for the other (action 3 or 4); rule 1 is the reverse. Long
    means above the median delay. Reward needs both answers right. The rule flips without notice after 10
    to 20 trials. See Sarafyazd and Jazayeri (2019), Science 364:eaav8911.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "rule_target", "fixation2", "flash1", "delay", "flash2"
            and "decision".
    """

    metadata = {
        "paper_link": "https://science.sciencemag.org/content/364/6441/eaav8911",
        "paper_name": "Hierarchical reasoning by neural circuits in the frontal cortex",
        "tags": ["perceptual", "two-alternative", "supervised"],
    }
    step_rule = DeclareThenChoose(first="rule_target", second="decision")
    _cues = ("flash1", "flash2")

    def __init__(
        self, dt: float = 100, rewards: dict[str, float] | None = None, timing: dict[str, Any] | None = None
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults(
            "timing",
            timing,
            fixation=TruncExp(600, 400, 800),
            rule_target=1000,
            fixation2=TruncExp(600, 400, 900),
            flash1=100,
            delay=tuple(range(530, 1171, 80)),
            flash2=100,
            decision=700,
        )
        self.abort = False
        self.chose_correct_rule = False

        self.choices = [0, 1]
        self.observation_space = inputs(fixation=0, rule=[1, 2], stimulus=[3, 4])
        self.action_space = actions(fixation=0, rule=[1, 2], choice=[3, 4])
        self.rule = 0
        self.new_block()
        self.mid_delay = self._median_delay()

    def _median_delay(self) -> float:
        delay = self.timing["delay"]
        if isinstance(delay, (list, tuple)) and delay and str(delay[0]) in ("choice", "uniform", "constant"):
            delay = delay[1]
        if np.asarray(delay, object).size and all(
            isinstance(item, Real) for item in np.asarray(delay, object).flat
        ):
            return float(np.median(delay))
        probe = copy.deepcopy(self)
        probe.seed(0)
        return float(np.median([probe.sample_time("delay") for _ in range(1001)]))

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the task, and return to the start of the first block."""
        seeds = super().seed(seed)
        self.rule = 0
        self.new_block()
        return seeds

    def new_block(self) -> None:
        """Flip the rule, and draw for how many trials it holds."""
        self.rule = 1 - self.rule
        self.block_size = self.rng.randint(10, 21)
        self.trial_in_block = 0

    def _for_batches(self) -> None:
        self.rule = 1 - self.rule  # the next trial flips it back, as it draws a block of its own
        self.block_size = self.trial_in_block = 0

    def _new_trial(self, **kwargs: Any) -> Trial:
        if self.trial_in_block >= self.block_size:
            self.new_block()
        self.trial_in_block += 1
        trial = {
            "interval": self.sample_time("delay"),
            "rule": self.rule,
            "stimulus": self.rng.choice(self.choices),
        } | on_grid(kwargs, self.dt, "interval")
        # The jitter sends an interval that equals the median either way.
        trial["long_interval"] = trial["interval"] > self.mid_delay + self.rng.rand() - 0.5
        trial["pro_choice"] = trial["long_interval"] == trial["rule"]
        side = trial["stimulus"]

        periods = ["fixation", "rule_target", "fixation2", "flash1"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_period("delay", duration=trial["interval"], after="flash1")
        periods = ["flash2", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None, after="delay")
        self.add_ob(1, where="fixation")
        self.set_ob(0, "decision", where="fixation")
        self.add_ob(1, "rule_target", where="rule")
        self.add_ob(1, ["flash1", "flash2"], where=3 + side)
        self.set_groundtruth(trial["rule"], "rule_target", where="rule")
        self.set_groundtruth(side if trial["pro_choice"] else 1 - side, "decision", where="choice")
        self.chose_correct_rule = False
        return trial
