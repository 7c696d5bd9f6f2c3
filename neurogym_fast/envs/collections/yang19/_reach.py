"""The go and anti tasks."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial
from neurogym_fast.envs._parts import durations
from neurogym_fast.envs.collections.yang19._ring import RingTask
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import noise_per_step, ring, with_defaults


class Reach(RingTask):
    """Respond toward a stimulus, or away from it.

    The end of the fixation input is the signal to respond. See Munoz and Everling (2004), Nat. Rev.
    Neurosci. 5:218, for the anti-saccade task.

    Args:
        dt: Milliseconds per step.
        anti: Whether the correct direction is opposite to the stimulus.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "stimulus", "delay" and "decision".
        dim_ring: The number of directions.
        reaction: Show the stimulus in the decision period, which then follows fixation directly.
        sigma: Noise on the stimulus, per square-root millisecond. By default there is none, as in NeuroGym.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/nrn1345",
        "paper_name": "Look away: the anti-saccade task and the voluntary control of eye movement",
        "tags": ["perceptual", "steps action space"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision")
    _has_noise = False  # so that a `sigma` which is later assigned to a whole collection adds none here

    def __init__(
        self,
        dt: float = 100,
        anti: bool = True,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        dim_ring: int = 16,
        reaction: bool = False,
        sigma: float | None = None,
    ) -> None:
        super().__init__(dt=dt)
        if sigma is not None:
            self.sigma, self._has_noise = noise_per_step(sigma, dt), True
        self.anti, self.reaction, self.abort = anti, reaction, False
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults("timing", timing, fixation=500, stimulus=500, delay=0, decision=500)

        self.dim_ring = dim_ring
        self.theta = ring(dim_ring)
        self.choices = np.arange(dim_ring)
        places = range(1, dim_ring + 1)
        self.observation_space = spaces.Box(
            -np.inf, np.inf, shape=(1 + dim_ring,), name={"fixation": 0, "stimulus": places}
        )
        self.action_space = spaces.Discrete(1 + dim_ring, name={"fixation": 0, "choice": places})

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"ground_truth": self.rng.choice(self.choices), "anti": self.anti} | kwargs
        stimulus = (self._away if trial["anti"] else self._toward)[trial["ground_truth"]]
        waiting = ["fixation"] if self.reaction else ["fixation", "stimulus", "delay"]

        periods = [*waiting, "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, waiting, where="fixation")
        shown = "decision" if self.reaction else "stimulus"
        self.add_ob(stimulus, shown, where="stimulus")
        if self._has_noise and np.any(self.sigma):  # without draws at zero, a seed keeps its trials
            self.add_randn(0, self.sigma, shown, where="stimulus")
        self.set_groundtruth(trial["ground_truth"], "decision", where="choice")
        return trial
