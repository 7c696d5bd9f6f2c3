"""A task whose trial is whatever function a test gives it."""

import numpy as np

import neurogym_fast as ngym
from neurogym_fast.step_rules import FixateThenChoose


def plain_trial(env):
    env.add_period(["fixation", "decision"])
    env.add_ob(1, "fixation", "fixation")
    env.set_ob(2, "decision", "fixation")
    env.add_randn(0, 1, ["fixation", "decision"], "stimulus")
    env.set_groundtruth(1, ["decision"], "choice")


class Blank(ngym.TrialEnv):
    step_rule = FixateThenChoose()

    def __init__(self, describe=plain_trial, timing=None, dtype=np.float32, **kwargs):
        super().__init__(**kwargs)
        self.describe = describe
        self.timing = {"fixation": 200, "decision": 300} | (timing or {})
        self.rewards = {"abort": -0.1, "correct": 1.0, "fail": -1.0}
        names = {"fixation": 0, "stimulus": range(1, 4), "pair": [1, 3], "back": np.array([3, 1])}
        self.observation_space = ngym.spaces.Box(-99, 99, shape=(4,), dtype=dtype, name=names)
        self.action_space = ngym.spaces.Discrete(3, name={"fixation": 0, "choice": [1, 2]})

    def _new_trial(self, **kwargs):
        self.describe(self)
        return kwargs
