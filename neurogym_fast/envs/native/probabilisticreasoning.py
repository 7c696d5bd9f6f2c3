"""Probabilistic reasoning."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.tasktools import with_defaults

_WEIGHTS = (-10, -0.9, -0.7, -0.5, -0.3, 0.3, 0.5, 0.7, 0.9, 10)


class ProbabilisticReasoning(TrialEnv):
    """Add up the evidence of several shapes, and choose the likelier target.

    The shapes appear one by one, each at its own location, and stay until the delay. Their weights sum to
    the base-10 log odds that the second target is right, so even the best choice sometimes fails. See
    Yang and Shadlen (2007), Nature 447:1075.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "delay", "decision", and "stimulus0", "stimulus1" and
            so on.
        shape_weight: The weight of each shape.
        n_loc: The number of locations, and so of shapes in a trial.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/nature05852",
        "paper_name": "Probabilistic reasoning by neurons",
        "tags": ["perceptual", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold=None, respond="decision")

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        shape_weight: Sequence[float] | None = None,
        n_loc: int = 4,
    ) -> None:
        super().__init__(dt=dt)
        self.shape_weight = list(_WEIGHTS) if shape_weight is None else shape_weight
        self.n_shape = n = check_count("len(shape_weight)", len(self.shape_weight))
        self.shapes = np.eye(n)  # each row is the input pattern of a shape
        self.n_loc = check_count("n_loc", n_loc)
        self._stimuli = [f"stimulus{i}" for i in range(self.n_loc)]
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults(
            "timing",
            timing,
            fixation=500,
            delay=("uniform", (450, 550)),
            decision=500,
            **dict.fromkeys(self._stimuli, 500),
        )
        self.abort = False

        locations = {f"loc{i}": range(1 + i * n, 1 + (i + 1) * n) for i in range(self.n_loc)}
        self._channels = np.array(list(locations.values()))
        self.observation_space = inputs(fixation=0, **locations)
        self.action_space = actions(fixation=0, choice=[1, 2])

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {
            "locs": self.rng.choice(self.n_loc, self.n_loc, replace=False),
            "shapes": self.rng.choice(self.n_shape, self.n_loc),
        } | kwargs
        locs, shapes = trial["locs"], trial["shapes"]
        trial["log_odd"] = sum([self.shape_weight[shape] for shape in shapes])
        odds_against = 10.0 ** min(-trial["log_odd"], 300)  # larger powers overflow
        trial["ground_truth"] = int(self.rng.rand() < 1 / (1 + odds_against))

        periods = ["fixation", *self._stimuli, "delay", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, where="fixation")
        self.set_ob(0, "decision", where="fixation")
        for i in range(self.n_loc):
            self.add_ob(self.shapes[shapes[i]], self._stimuli[i:], where=self._channels[locs[i]])
        self.set_groundtruth(trial["ground_truth"], "decision", where="choice")
        return trial
