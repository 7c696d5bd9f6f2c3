import copy
import pickle

import numpy as np
import pytest
from playing import during, finish_trial

from neurogym_fast import TrialEnv, step_rules
from neurogym_fast.step_rules import (
    ChooseAtEnd,
    ChooseByValue,
    ChooseOrOptOut,
    ChooseTwice,
    DeclareThenChoose,
    FixateThenChoose,
    GoWithValue,
    IgnoreActions,
    RespondOnTime,
    RespondThroughout,
    Steer,
)
from neurogym_fast.utils import spaces

RULES = [
    ChooseAtEnd(3),
    ChooseByValue("a", "c", options=3),
    ChooseOrOptOut("a", "c"),
    ChooseTwice("b", "c"),
    DeclareThenChoose("b", "c"),
    FixateThenChoose(["a", "b"], None, withhold=True),
    GoWithValue("a", "c"),
    IgnoreActions(),
    RespondOnTime(None, "c"),
    RespondThroughout("a", "c"),
    Steer("c", turn=0.5),
]


class ThreePeriods(TrialEnv):
    """Periods a, b and c of two steps each, with the label 1 in b."""

    def __init__(self, rule, label=2, wager=True, **attributes):
        super().__init__()
        self.step_rule, self.label, self.wager = rule, label, wager
        self.rewards = {"abort": -1, "correct": 4, "fail": -2, "sure": 1}
        self.timing = dict.fromkeys("abc", 200)
        self.observation_space, self.action_space = spaces.Box(0, 1, shape=(1,)), spaces.Discrete(4)
        vars(self).update(attributes)
        self.new_trial()

    def _new_trial(self):
        self.add_period(["a", "b", "c"])
        self.add_ob(1)
        self.set_groundtruth(1, "b")
        self.set_groundtruth(self.label, "c")
        self.first_answer = self.chose_correct_rule = 0
        return {"wager": self.wager}


def play(rule, actions, **attributes):
    remaining = iter(actions)
    rewards, performance = finish_trial(ThreePeriods(rule, **attributes), lambda task: next(remaining))
    return rewards.tolist(), performance


@pytest.mark.parametrize(
    ("rule", "actions", "attributes", "rewards", "performance"),
    [
        (FixateThenChoose("a", "c"), [1, 0, 3, 0, 2], {}, [-1, 0, 0, 0, 4], 1),
        (FixateThenChoose("a", "c"), [0, 0, 0, 0, 1], {}, [0, 0, 0, 0, -2], 0),
        (FixateThenChoose("a", "c"), [1], {"abort": True}, [-1], 0),
        (FixateThenChoose(None, "c"), [0, 0, 1, 0, 2], {}, [0, 0, -1, 0, 4], 1),
        (FixateThenChoose("a", None), [0, 0, 2], {}, [0, 0, -2], 0),
        (FixateThenChoose("a", "c"), [0] * 6, {"label": 0}, [0] * 6, 0),
        (FixateThenChoose("a", "c", withhold=True), [0] * 6, {"label": 0}, [0] * 6, 1),
        (FixateThenChoose("a", "c", withhold=True), [0] * 6, {}, [0] * 6, 0),
        (ChooseOrOptOut("a", "c"), [0, 0, 0, 0, 2], {"sure_action": 3}, [0, 0, 0, 0, 4], 1),
        (ChooseOrOptOut("a", "c"), [0, 0, 0, 0, 3], {"sure_action": 3}, [0, 0, 0, 0, 1], 0.5),
        (ChooseOrOptOut("a", "c"), [0, 0, 0, 0, 3], {"sure_action": 3, "wager": 0}, [0, 0, 0, 0, -1], 0),
        (ChooseByValue("a", "b"), [0, 0, 1], {"payoffs": {1: 5, 2: 7}}, [0, 0, 5], 0),
        (ChooseByValue("a", "b"), [0, 0, 3, 2], {"payoffs": {1: 5, 2: 7}}, [0, 0, 0, 7], 1),
        (RespondOnTime("a", "b"), [0, 0, 1], {"target_time": 200, "tolerance": 0}, [0, 0, 4], 1),
        (RespondOnTime("a", "b"), [0, 0, 1], {"target_time": 275, "tolerance": 100}, [0, 0, 0.5], 1),
        (RespondOnTime("a", "b"), [0, 0, 1], {"target_time": 300, "tolerance": 100}, [0, 0, 0.4], 1),
        (RespondOnTime("a", "b"), [0, 0, 1], {"target_time": 301, "tolerance": 100}, [0, 0, -2], 0),
        (RespondThroughout("a", "c"), [1, 0, 1, 0, 2, 0], {}, [-1, 0, 0, 0, 4, -2], 1),
        (RespondThroughout("a", "c"), [0] * 6, {"label": 0}, [0, 0, 0, 0, 4, 4], 1),
        (ChooseTwice("b", "c"), [1, 0, 1, 0, 2], {}, [-1, 0, 4, 0, 4], 1),
        (ChooseTwice("b", "c"), [0, 0, 2, 1, 2], {}, [0, 0, -2, 4, 4], 0),
        (ChooseTwice("b", "c"), [0, 0, 1, 0, 1], {}, [0, 0, 4, 0, -2], 0),
        (ChooseTwice("b", "c"), [0, 0, 0, 0, 2], {}, [0, 0, 0, 0, 4], 0),
        (DeclareThenChoose("b", "c"), [0, 0, 2, 1, 2], {}, [0, 0, 0, 0, 4], 1),
        (DeclareThenChoose("b", "c"), [0, 0, 1, 2, 2], {}, [0, 0, 0, 0, -2], 0),
        (
            Steer("c", turn=0.5),
            [1, 1, 2, 0, 1, 1],
            {"state": 0, "dec_per_dur": 2},
            [0, 0, 0, 0, 3, 3.5],
            0.875,
        ),
        (IgnoreActions(), [1, 2, 3, 1, 2, 2], {}, [0] * 6, 0),
    ],
)
def test_each_step_earns_what_the_rule_says(rule, actions, attributes, rewards, performance):
    assert play(rule, actions, **attributes) == (pytest.approx(rewards), pytest.approx(performance))


def test_steering_wraps_around_the_circle():
    env = ThreePeriods(Steer("a", turn=0.5), state=0, dec_per_dur=2)
    assert env.step(2)[1] == pytest.approx(3.5)
    assert env.state == pytest.approx(2 * np.pi - 0.5)


@pytest.mark.parametrize(("last", "outcome"), [([0, 0.2, 0.1], (4, 1)), ([0.5, 0.2, 0.1], (-2, 0))])
def test_only_the_last_preference_is_judged(last, outcome):
    rewards, performance = play(
        ChooseAtEnd(3),
        [[1, 0, 0]] * 5 + [last],
        label=[0.1, 0.8, 0.1],
        action_space=spaces.Box(0, 1, shape=(3,)),
    )
    assert (rewards, performance) == ([0] * 5 + [outcome[0]], outcome[1])


@pytest.mark.parametrize(
    ("hold", "rewards"), [("a", [0, -1, 0, 0, 0, -0.5]), (None, [0, -1, -1, 0, 0, -0.5])]
)
def test_a_positive_go_reports_its_value(hold, rewards):
    actions = [[-1, 0], [0, 0], [1, 0], [-1, 0], [0, 3], [1, 2]]
    box = spaces.Box(-5, 5, shape=(2,))
    assert play(GoWithValue(hold, "c"), actions, label=[1, 3], action_space=box) == (rewards, 0.25)


def test_a_value_in_single_precision_is_judged_in_single_precision():
    for value in np.random.default_rng(0).uniform(-1, 1, 200).astype(np.float32):
        actions, box = [np.float32([1, value])], spaces.Box(-5, 5, shape=(2,))
        penalty = (1 + abs(value)) ** 2
        outcome = play(GoWithValue("c", "a"), actions, action_space=box)
        assert outcome == ([float(-2 + 6 / penalty)], float(1 / penalty))


def test_an_edit_to_the_rewards_takes_effect_within_the_trial():
    env = ThreePeriods(FixateThenChoose("a", "c"))
    env.step(0)
    env.rewards["correct"] = 9
    assert finish_trial(env, during(c=2))[0].sum() == 9


def test_every_rule_survives_pickling_and_is_shared_by_copies():
    assert {type(rule).__name__ for rule in RULES} == set(step_rules.__all__) - {"StepRule"}
    for rule in RULES:
        loaded = pickle.loads(pickle.dumps(rule))
        assert type(loaded) is type(rule)
        for name in ("periods", "fields", "hold", "respond", "withhold", "options", "turn"):
            assert getattr(loaded, name, None) == getattr(rule, name, None)
        assert copy.deepcopy(rule) is rule


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: FixateThenChoose(None, None), "needs a period"),
        (lambda: RespondOnTime(3), "hold must be"),
        (lambda: ChooseTwice(None, "c"), "first must be"),
        (lambda: ChooseByValue(options=0), "options must be"),
        (lambda: Steer(turn=-1), "turn must be"),
    ],
)
def test_a_bad_argument_of_a_rule_is_named(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
