"""Tasks that strain whole trials, and comparisons of batches."""

import numpy as np

import neurogym_fast as ngym
from neurogym_fast.step_rules import FixateThenChoose

PDM = "PerceptualDecisionMaking-v0"


class Probe(ngym.TrialEnv):
    """Only some trials have the period "probe" and the key "extra". Each input marks one period."""

    step_rule = FixateThenChoose(hold="wait", respond="decision")

    def __init__(self, dt=100, gain=1.0):
        super().__init__(dt=dt)
        self.timing = {"wait": ("uniform", (100, 900)), "probe": 200, "decision": 300}
        self.observation_space = ngym.spaces.Box(-np.inf, np.inf, shape=(5,))
        self.action_space = ngym.spaces.Discrete(3)
        self.rewards = {"abort": -0.1, "correct": 1.0, "fail": 0.0}
        self.abort = False
        self.gain, self.count = gain, 0

    def _new_trial(self, **kwargs):
        trial = {"side": self.rng.choice(["left", "right"]), "level": self.rng.rand()} | kwargs
        periods = ["wait", "decision"]
        if self.rng.rand() < 0.4:
            periods = ["wait", "probe", "decision"]
            trial["extra"] = self.rng.randint(1, 5)
        self.count += 1
        trial["count"] = self.count
        self.add_period(periods)
        for channel, period in enumerate(["wait", "probe", "decision"]):
            if period in periods:
                self.add_ob(1, period, where=channel)
        self.add_ob(self.gain * trial["level"], where=3)
        self.add_ob(self.count, where=4)
        self.set_groundtruth(1 if trial["side"] == "left" else 2, "decision")
        return trial


class Hoarder(Probe):
    """Keeps a growing list, so it has no plan."""

    def __init__(self):
        super().__init__()
        self.levels = []

    def _new_trial(self, **kwargs):
        trial = super()._new_trial(**kwargs)
        self.levels.append(trial["level"])
        self.add_ob(sum(self.levels[-3:]), "decision", where=3)
        return trial


class Opaque(Probe):
    """Calls something that has no plan, but keeps only numbers."""

    def _new_trial(self, **kwargs):
        print(end="")
        return super()._new_trial(**kwargs)


class LateReader(Probe):
    """Has a plan until its 40th trial, which reads a set that the one before left."""

    def _new_trial(self, **kwargs):
        trial = super()._new_trial(**kwargs)
        if self.count % 40 == 0:
            self.add_ob(max(self.left), "decision", where=3)
        self.left = {0, self.rng.randint(5)}
        return trial


def described(batch):
    """Return everything in a TrialBatch or PackedTrials, in a form that == compares exactly."""
    arrays = {"ob": batch.ob, "gt": batch.gt, "lengths": batch.lengths}
    found = [(name, array.dtype, array.shape, array.tobytes()) for name, array in arrays.items()]
    for table in (batch.starts, batch.ends, batch.info):
        found += [(name, values.dtype, repr(values.tolist())) for name, values in table.items()]
    return found
