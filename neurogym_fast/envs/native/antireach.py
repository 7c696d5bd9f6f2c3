"""The anti-reach task."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.tasktools import ring, with_defaults


class AntiReach(TrialEnv):
    """Respond in the direction opposite to a stimulus.

    The subject fixates while a direction appears on a ring, and through an optional delay. When the
    fixation input ends, it chooses the opposite direction. See Munoz and Everling (2004), Nat. Rev.
    Neurosci. 5:218.

    Args:
        dt: Milliseconds per step.
        anti: False asks for the stimulus's own direction.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "stimulus", "delay" and "decision".
        dim_ring: The number of directions.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/nrn1345",
        "paper_name": "Look away: the anti-saccade task and the voluntary control of eye movement",
        "tags": ["perceptual", "steps action space"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(
        self,
        dt: float = 100,
        anti: bool = True,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        dim_ring: int = 32,
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults("timing", timing, fixation=500, stimulus=500, delay=0, decision=500)
        self.anti = anti
        self.abort = False

        self.dim_ring = dim_ring
        self.theta = ring(dim_ring)
        self.choices = np.arange(dim_ring)
        self.observation_space = inputs(fixation=0, stimulus=range(1, dim_ring + 1))
        self.action_space = actions(fixation=0, choice=range(1, dim_ring + 1))

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"ground_truth": self.rng.choice(self.choices), "anti": self.anti} | kwargs
        shown = self.theta[trial["ground_truth"]]
        if trial["anti"]:
            shown = (shown + np.pi) % (2 * np.pi)

        periods = ["fixation", "stimulus", "delay", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, ["fixation", "stimulus", "delay"], where="fixation")
        self.add_ob(np.cos(self.theta - shown), "stimulus", where="stimulus")
        self.set_groundtruth(trial["ground_truth"], "decision", where="choice")
        return trial
