"""An edit to one of `dataset.envs` takes effect, whatever else is done to that env."""

import copy
import pickle
import warnings

import numpy as np
import pytest
from batches import P, assert_same, dataset, run
from hypothesis import example, given, settings
from hypothesis import strategies as st
from planning import playable

import neurogym_fast as ngym

both_engines = pytest.mark.parametrize("engine", ["auto", "eager"])
PLAYS = {
    "new_trial": lambda env: env.new_trial(),
    "reset": lambda env: env.reset(),
    "nothing": lambda env: None,
}


def gained():
    body = "self.gain = kwargs.get('gain', self.gain); self.count += 1; self.show(self.gain, self.count)"
    return playable(body, "self.gain, self.count = 1, 0")


@both_engines
@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PLAYS, 5, 6.5]), max_size=6))
def test_the_last_edit_counts_and_play_does_not(engine, actions):
    data, gain = dataset(gained(), engine=engine, seq_len=8), 1
    counted = data()[0][4, 0, 1]
    for env in data.envs:
        for action in actions:
            if action in PLAYS:
                PLAYS[action](env)
                env.step(0)
            else:
                env.gain = gain = action
    assert (data()[0][0, :, :2] == [gain, counted + 1]).all()


SLOTS = "@dataclasses.dataclass(slots=True)\nclass Box:\n    value: object"
CONTAINERS = {
    "set": ("{1}", "sum(self.it)", "it.add(4)"),
    "deque": ("collections.deque([1])", "sum(self.it)", "it.append(4)"),
    "slots": ("Box(1)", "self.it.value", "it.value = 5"),
    "list in slots": ("Box([1])", "self.it.value[0]", "it.value[0] = 5"),
    "bytearray": ("bytearray([1])", "self.it[0]", "it[0] = 5"),
    "list in a tuple": ("([1], 2)", "self.it[0][0]", "it[0][0] = 5"),
    "array of objects": ("np.array([{'a': 1}])", "self.it[0]['a']", "it[0]['a'] = 5"),
    "partial": ("functools.partial(dict, a=1)", "self.it()['a']", "it.keywords['a'] = 5"),
    "order": ("{1: 0, 5: 0}", "list(self.it)[0]", "it[1] = it.pop(1)"),
    "OrderedDict": ("collections.OrderedDict({1: 0, 5: 0})", "list(self.it)[0]", "it.move_to_end(1)"),
    "factory": (
        "collections.defaultdict(lambda: 1)",
        "self.it.default_factory()",
        "it.default_factory = lambda: 5",
    ),
}


@both_engines
@pytest.mark.parametrize("play", ["new_trial", "nothing"])
@pytest.mark.parametrize(("value", "shown", "edit"), CONTAINERS.values(), ids=CONTAINERS)
def test_an_edit_in_place_takes_effect(value, shown, edit, play, engine):
    data = dataset(playable(f"self.show({shown})", f"self.it = {value}", SLOTS), engine=engine, batch_size=3)
    envs = list(data.envs)
    assert data()[0][0, :, 0].tolist() == [1, 1, 1]
    for env in envs[1:]:
        exec(edit, {"it": env.it})
        PLAYS[play](env)
    assert data()[0][0, :, 0].tolist() == [1, 5, 5]


REPLACEABLE = {  # a value, and where in it the number lies
    "dict": ("{'a': 1}", "it['a']"),
    "list": ("[1]", "it[0]"),
    "array": ("np.ones(1)", "it[0]"),
    "large array": ("np.ones(200_000)", "it[0]"),
    "dict in a list": ("[{'a': 1}]", "it[0]['a']"),
    "list in a dict": ("{'a': [1]}", "it['a'][0]"),
    "list in a tuple": ("([1],)", "it[0][0]"),
    "slots": ("Box(1)", "it.value"),
}


@pytest.mark.parametrize("kind", REPLACEABLE)
@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["replace", "edit", "batch", "play"]), max_size=8))
@example(["edit", "replace"])
@example(["replace", "batch", "edit"])
@example(["replace", "edit", "batch", "edit"])
@example(["replace", "play", "batch", "edit"])
def test_a_container_that_has_replaced_an_equal_one_can_be_edited(kind, actions):
    value, place = REPLACEABLE[kind]
    task = playable(f"self.show(self.{place})", f"self.it = {value}", SLOTS)
    data = dataset(task, batch_size=1, seq_len=8)
    env, number = data.env, 1
    for action in [*actions, "batch"]:
        if action == "replace":
            env.it = copy.deepcopy(env.it)
        elif action == "edit":
            number += 1
            exec(f"{place} = {number}", {"it": env.it})
        elif action == "batch":
            assert data()[0][0, 0, 0] == number
        elif kind != "large array":  # whose edits cannot be told from play
            env.new_trial()


def test_play_that_changes_a_deque_is_no_edit_and_does_not_join_one():
    def build():
        return playable("self.seen.append(1); self.show(len(self.seen))", "self.seen = collections.deque()")

    data, untouched = (dataset(build(), restart="never", seq_len=8) for _ in range(2))
    for _ in range(1500):
        data.env.new_trial()
    with warnings.catch_warnings(action="error"):
        assert_same(run(data), run(untouched))
    for env in data.envs[1:]:
        env.seen.clear()
        env.new_trial()
    assert (data()[0][0, 1:, 0] == 1).all()


def test_what_reset_derives_from_an_edit_belongs_to_it():
    env = playable("self.show(self.doubled)", "self.gain = 1")
    exec(
        "def reset(self): self.doubled = 2 * self.gain; return Slate.reset(self)\nTask.reset = reset",
        env.names(),
    )
    data = dataset(env)
    for own in data.envs:
        own.gain = 4
        own.reset()
    assert (data()[0][0, :, 0] == 8).all()


def test_an_edit_to_a_large_array_takes_effect_or_gets_a_warning():
    data = dataset(playable("self.show(self.table[0])", "self.table = np.zeros(200_000)"), batch_size=1)
    data.env.table[0] = 1
    assert data()[0][0, 0, 0] == 1
    data.env.table[0] = 2
    data.env.new_trial()
    with pytest.warns(UserWarning, match="'table'.*dataset.update"):
        data()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_a_handed_out_env_is_an_ordinary_env(duplicate):
    data = dataset()
    env = duplicate(data.env)
    assert not {"step", "reset", "new_trial", "seed"} & vars(env).keys()
    env.new_trial()
    assert env.num_tr == data.env.num_tr + 1
    assert dataset(data.env).engine == "planned"


def test_a_setting_for_each_of_many_columns_needs_one_plan():
    data = dataset(P, batch_size=2048, seq_len=22)
    for column, env in enumerate(data.envs):
        env.sigma, env.timing["stimulus"] = column / 100, 2000
    spread = data()[0][1:21, :, 1].std(axis=0)
    assert np.corrcoef(spread, np.arange(2048))[0, 1] > 0.9 and spread[0] < 1e-6
    assert len(data._executor.groups) == 1


class OldCounter(ngym.TrialWrapper):
    """Written for the old Gym, and counts its steps."""

    def __init__(self, env):
        super().__init__(env)
        self.steps = 0

    def new_trial(self, **kwargs):
        return self.env.new_trial(coh=self.steps)

    def step(self, action):
        ob, reward, done, info = self.env.step(action)
        self.steps += 1
        return ob, reward, done, info


def test_playing_an_old_style_wrapper_is_no_edit():
    data, untouched = (dataset(OldCounter(ngym.make(P))) for _ in range(2))
    with warnings.catch_warnings(action="error"):
        assert all(len(data.env.step(0)) == 5 for _ in range(30))
        assert_same(data(), untouched())
    assert len(copy.deepcopy(data.env).step(0)) == 5
