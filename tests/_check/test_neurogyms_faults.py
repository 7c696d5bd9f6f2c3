"""Faults that NeuroGym has, each put back into our task, are found."""

import numpy as np
import pytest

import neurogym_fast as ngym
from neurogym_fast.envs.collections.yang19 import Match
from neurogym_fast.envs.contrib.memoryrecall import MemoryRecall
from neurogym_fast.envs.native.annubes import AnnubesEnv
from neurogym_fast.envs.native.bandit import Bandit
from neurogym_fast.envs.native.dawtwostep import DawTwoStep
from neurogym_fast.envs.native.delaymatchcategory import DelayMatchCategory
from neurogym_fast.envs.native.detection import Detection
from neurogym_fast.envs.native.dualdelaymatchsample import DualDelayMatchSample
from neurogym_fast.envs.native.gonogo import GoNogo
from neurogym_fast.envs.native.hierarchicalreasoning import HierarchicalReasoning
from neurogym_fast.envs.native.intervaldiscrimination import IntervalDiscrimination
from neurogym_fast.envs.native.motortiming import MotorTiming
from neurogym_fast.envs.native.perceptualdecisionmaking import PerceptualDecisionMaking
from neurogym_fast.envs.native.postdecisionwager import PostDecisionWager
from neurogym_fast.envs.native.pulsedecisionmaking import PulseDecisionMaking
from neurogym_fast.envs.native.reaching import Reaching1D
from neurogym_fast.envs.native.readysetgo import ReadySetGo
from neurogym_fast.envs.native.spatialsuppressmotion import SpatialSuppressMotion
from neurogym_fast.envs.psychopy.perceptualdecisionmaking import RandomDotMotion
from neurogym_fast.step_rules import FixateThenChoose


class SetWithoutSteps(MotorTiming):
    _cues = ()


class PulsesWithoutSteps(PulseDecisionMaking):
    def sample_time(self, period):
        return self.timing[period] // self.dt * self.dt


class BanditOfDoubles(Bandit):
    def _step(self, action):
        ob, *rest = super()._step(action)
        return ob.astype(float), *rest


class TwoStepOfDoubles(DawTwoStep):
    def _step(self, action):
        ob, *rest = super()._step(action)
        return ob.astype(float), *rest


class BoundedAnnubes(AnnubesEnv):
    def __init__(self):
        super().__init__()
        self.observation_space = ngym.spaces.Box(0, 1, self.observation_space.name, shape=(4,))


def reward_beyond_its_bounds():
    env = ngym.wrappers.PassReward(GoNogo())
    env.observation_space = ngym.spaces.Box(0, 1, shape=(4,))
    return env


class WholeAngles(Reaching1D):
    _init_gt = ngym.TrialEnv._init_gt


class NegativeProportions(SpatialSuppressMotion):
    def _new_trial(self):
        trial = super()._new_trial()
        self.set_groundtruth(trial["ground_truth"], "stimulus")
        return trial


class UnlabelledCatchTrials(Detection):
    def _new_trial(self):
        if self.num_tr == 0 or self.rng.rand() < 0.5:
            return super()._new_trial(ground_truth=1)
        self.add_period(["fixation", "stimulus"], duration=[500, 500])
        self.add_ob(1, "fixation", where="fixation")
        return {"ground_truth": 0}

    def _step(self, action):
        return super()._step(action) if self._has_gt else (self.ob_now, 0, False, False, {})


class WagerCountingFromZero(PostDecisionWager):
    def _step(self, action):
        answers = self.in_period("decision") and action != 0
        self.performance = float(answers and action == self.trial["ground_truth"])
        return self.ob_now, self.performance, False, False, {"new_trial": answers}


class RewardBeforeTheLabel(ReadySetGo):
    def _expect_response(self, interval, after):
        super()._expect_response(interval, after="measure")


class ErrorAsReward(MemoryRecall):
    def _step(self, action):
        ob, reward, *rest = super()._step(action)
        return ob, 1 - reward if self.in_period("recall") else 0, *rest


class WithholdingUncounted(GoNogo):
    step_rule = FixateThenChoose(hold="fixation", respond="decision")


class OnlyFirstAnswerScored(DualDelayMatchSample):
    def _step(self, action):
        result = super()._step(action)
        self.performance = float(self.first_answer > 0)
        return result


class TiesGoToTheSecond(IntervalDiscrimination):
    def _draw_unequal(self, given):
        first, second = self.sample_time("stim1"), self.sample_time("stim2")
        return {"duration1": first, "duration2": second, "ground_truth": 1 if first > second else 2}


class TwoBoundaries(Match):
    def __init__(self):
        super().__init__(matchto="category")

    def _new_trial(self):
        sample, match = self.rng.randint(16), self.rng.randint(2)
        test = 8 * ((sample > 8) == match) + self.rng.randint(8)  # direction 8 is low as sample, high as test
        self.add_period(["fixation", "sample", "delay", "test", "decision"])
        self.add_ob(self._toward[sample], "sample", where="stimulus")
        self.add_ob(self._toward[test], "test", where="stimulus")
        self.set_groundtruth(match * (1 + test), "decision")
        return {"match": match}


class OnlyTheCosine(DelayMatchCategory):
    def __init__(self):
        super().__init__()
        self.theta = np.array([0, np.pi])


class AnotherIntervalShown(HierarchicalReasoning):
    def add_period(self, period, duration=None, **where):
        super().add_period(period, None if period == "delay" else duration, **where)


class FirstBlockFromInit(HierarchicalReasoning):
    seed = ngym.TrialEnv.seed


class TrialTypeFromAnotherGenerator(AnnubesEnv):
    def __init__(self):
        super().__init__()
        self.types = np.random.default_rng()

    def _draw_stimulus(self):
        return [("catch",), ("catch",), ("a",), ("v",)][self.types.integers(4)]


class DotsFromTheGlobalGenerator(RandomDotMotion):
    def _draw_dots(self, frames, direction, coherence):
        own, self.rng = self.rng, np.random
        super()._draw_dots(frames, direction, coherence)
        self.rng = own


COARSE, RULE = {"env_kwargs": {"dt": 200}}, {"latent": "rule"}
SMALL = {"env_kwargs": {"win_kwargs": {"size": (8, 8)}, "dt": 100}}


@pytest.mark.parametrize(
    ("task", "options", "kinds", "words"),
    [
        (SetWithoutSteps, {}, "empty-period", "'set' should last 50 ms, but has no steps at dt=80"),
        (PulsesWithoutSteps, {"env_kwargs": {"dt": 50}}, "empty-period ambiguous-inputs", "'cue0'"),
        (PerceptualDecisionMaking, COARSE, "empty-period unbalanced-labels", "'decision'"),
        (BanditOfDoubles, {}, "bad-input", "dtype float64, but the space has float32"),
        (TwoStepOfDoubles, {}, "bad-input", "dtype float64"),
        (BoundedAnnubes, {}, "bad-input", "observation_space allows 0 to 1"),
        (reward_beyond_its_bounds, {}, "bad-input", "Input 3 is -0.5 in what step or reset returned"),
        (WholeAngles, {}, "bad-label unpaid-label wrong-score unbalanced-labels", "is cut to a whole number"),
        (NegativeProportions, {}, "bad-label", "is -0.0"),
        (UnlabelledCatchTrials, {}, "bad-label", "never calls set_groundtruth"),
        (WagerCountingFromZero, {}, "unpaid-label", "Action 1 in place of the label 2"),
        (RewardBeforeTheLabel, {}, "unpaid-label", "Action 1 one step before its label earns 1"),
        (ErrorAsReward, {}, "unpaid-label", "Playing the labels earns no reward"),
        (WithholdingUncounted, {}, "wrong-score", "performance of 0"),
        (OnlyFirstAnswerScored, {}, "wrong-score", "still scores a performance of 1"),
        (TiesGoToTheSecond, {"n": 100}, "unbalanced-labels", "The answer is 2 in 6"),
        (TwoBoundaries, {"n": 1500}, "unbalanced-labels", "The answer is"),
        (OnlyTheCosine, {"n": 400}, "ambiguous-inputs", "nearly the same inputs"),
        (AnotherIntervalShown, {"n": 200, **RULE}, "ambiguous-inputs", "interval="),
        (FirstBlockFromInit, {"n": 600, **RULE}, "unseeded-draw", "what __init__ draws. env.seed does not"),
        (TrialTypeFromAnotherGenerator, {}, "unseeded-draw", "self.types. env.seed does not reach it, but"),
        (DotsFromTheGlobalGenerator, SMALL, "unseeded-draw", "np.random. env.seed does not reach it, but"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_fault_is_found_and_nothing_else(task, options, kinds, words):
    report = ngym.check_task(task, **{"n": 40} | options)
    assert {finding.kind for finding in report.findings} == set(kinds.split()), report
    assert any(words in finding.message for finding in report.findings), report
