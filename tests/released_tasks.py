"""Tasks of a user's, which the pickles in tests/releases name. They stay as they are, under these names."""

from collections import deque

import numpy as np

import neurogym_fast as ngym
from neurogym_fast.step_rules import FixateThenChoose


class Counting(ngym.TrialEnv):
    """It plans, and keeps a counter and a second generator."""

    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(self, dt=100):
        super().__init__(dt=dt)
        self.timing = {"fixation": [100, 200], "stimulus": ("uniform", (200, 600)), "decision": 100}
        self.rewards = {"correct": 1.0, "fail": 0.0, "abort": -0.1}
        self.observation_space = ngym.spaces.Box(-np.inf, np.inf, shape=(2,), dtype=np.float32)
        self.action_space = ngym.spaces.Discrete(3)
        self.count, self.gain, self.jitter = 0, 1.0, np.random.default_rng()

    def _new_trial(self, **kwargs):
        trial = {"side": self.rng.randint(2), "level": self.jitter.uniform()} | kwargs
        self.count += 1
        self.add_period(["fixation", "stimulus", "decision"])
        self.add_ob([self.count % 5, self.gain * trial["level"]], "stimulus")
        self.add_randn(0, 0.1, "stimulus")
        self.set_groundtruth(1 + trial["side"], "decision")
        return trial


class Remembering(Counting):
    """It keeps a deque between trials."""

    def __init__(self, dt=100):
        super().__init__(dt)
        self.sides = deque([0], maxlen=3)

    def _new_trial(self, **kwargs):
        trial = super()._new_trial(**kwargs)
        self.add_ob(sum(self.sides), "fixation")
        self.sides.append(trial["side"])
        return trial


class Waiting(Counting):
    """A lambda in its timing draws from its own generator."""

    def __init__(self, dt=100):
        super().__init__(dt)
        self.timing["stimulus"] = lambda: self.rng.uniform(200, 600)


class Sided(ngym.TrialWrapper):
    def new_trial(self, **kwargs):
        return self.env.new_trial(**{"side": self.unwrapped.rng.choice(2, p=[0.8, 0.2])} | kwargs)
