"""An edit reaches the right envs with their next trial, or is refused."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from vectors import SHORT, P, both_engines, run, trial_ends, wait, watch

import neurogym_fast as ngym
from neurogym_fast.envs.native.perceptualdecisionmaking import PerceptualDecisionMaking
from neurogym_fast.vector import make_vec
from neurogym_fast.wrappers import Noise, PassReward, ReactionTime


class Gained(PerceptualDecisionMaking):
    gain = 1.0

    def __init__(self):
        super().__init__(sigma=0, **SHORT)
        self.offsets = np.zeros(3)

    @property
    def percent(self):
        return 100 * self.gain

    @percent.setter
    def percent(self, value):
        self.gain = value / 100

    def _new_trial(self):
        trial = super()._new_trial()
        self.add_ob(self.offsets + self.gain, "decision")
        return trial


def shown(vector):
    """Return the last step of the first trial after a reset."""
    return run(vector, 3, seed=0)[3]


@both_engines
@pytest.mark.parametrize("form", [np.array, list, tuple, lambda values: range(2, 5)])
def test_each_env_gets_its_own_number(engine, form):
    vector = make_vec(Gained, 3, engine=engine)
    vector.set_attr("gain", form([2, 3.0, np.float32(4)]))
    assert shown(vector)[:, 0].tolist() == [2, 3, 4]
    assert (vector.get_attr("gain"), vector.get_attr("percent")) == ((2, 3, 4), (200, 300, 400))
    vector.set_attr("gain", 7)
    assert (shown(vector)[:, 0].tolist(), vector.get_attr("gain")) == ([7] * 3, (7, 7, 7))
    assert vector.engine == engine


@both_engines
@settings(max_examples=8)
@given(
    st.sampled_from([("sigma", [0, 0.5, 2.0]), ("dt", [100, 50, 25.0]), ("std_noise", [0, 1, 0.5])]),
    st.integers(0, 5),
    st.sampled_from([0, [4, 5, 4]]),
)
def test_an_env_steps_as_if_all_had_its_value(engine, edit, before, seed):
    name, values = edit

    def steps(given):
        vector = make_vec(Noise(ngym.make(P, **SHORT)), 3, engine=engine)
        run(vector, before, seed=seed)
        vector.set_attr(name, given)
        vector.set_attr("cohs", [[50]] * 3)
        return watch(vector, 20)

    together = steps(values)
    for i, value in enumerate(values):
        np.testing.assert_allclose(together[:, i], steps(value)[:, i], atol=1e-6)


@both_engines
def test_an_array_is_split_only_if_its_items_are_like_the_setting(engine):
    vector = make_vec(Gained, 3, engine=engine)
    vector.set_attr("offsets", np.array([10.0, 20, 30]))
    assert shown(vector).tolist() == [[11, 21, 31]] * 3
    vector.set_attr("offsets", np.ones((3, 3)))
    assert shown(vector).tolist() == [[2, 2, 2]] * 3
    vector.set_attr("offsets", np.eye(3))
    np.testing.assert_array_equal(shown(vector), np.eye(3) + 1)
    assert vector.engine == engine


@both_engines
def test_values_whose_meaning_is_in_doubt_are_refused_or_warned_about(engine):
    vector = make_vec(Noise(ngym.make(P)), 3, engine=engine)
    with pytest.raises(ValueError, match="one for each env, or all for each"):
        vector.set_attr("std_noise", np.array([1, 2, 3]))  # there are also three inputs
    for values in (np.ones(5), [1] * 5):
        with pytest.raises(ValueError, match="each of the 3 envs, not 5"):
            vector.set_attr("dt", values)
    assert (vector.get_attr("std_noise"), vector.get_attr("dt")) == ((0.1,) * 3, (100,) * 3)
    with pytest.warns(UserWarning, match="each env gets one item"):
        vector.set_attr("cohs", [1, 1, 1])


@both_engines
@pytest.mark.parametrize("wrap", [lambda env: env, PassReward])
def test_a_new_dt_leaves_the_running_trial_alone(engine, wrap):
    vector = make_vec(wrap(ngym.make(P)), 2, engine=engine)
    run(vector, 1, seed=0)
    vector.set_attr("dt", [50, 25])
    assert vector.get_attr("dt") == (50, 25)
    assert trial_ends(vector, 110) == [[21, 65, 109], [21, 109]]


@both_engines
def test_new_rewards_and_urgency_start_with_the_next_trial(engine):
    vector = make_vec(ReactionTime(ngym.make(P, **SHORT), -1), 2, engine=engine)
    vector.reset(seed=0)
    vector.set_attr("rewards", {"abort": -50, "correct": 1, "fail": 0})
    vector.set_attr("urgency", np.array([-2, -3]))
    rewards = [vector.step([action] * 2)[1] for action in (1, 0, 0, 1, 0, 0)]
    np.testing.assert_allclose(
        np.transpose(rewards), [[-1.1, -1, -1, -52, -2, -2], [-1.1, -1, -1, -53, -3, -3]]
    )


@both_engines
def test_new_noise_starts_with_the_next_trial(engine):
    vector = make_vec(Noise(ngym.make(P, **SHORT), 0), 2, engine=engine)
    vector.reset(seed=0)
    vector.set_attr("std_noise", np.array([0, 1.0]))
    is_noisy = watch(vector, 6)[:, :, 0] % 1 != 0
    assert is_noisy.T.tolist() == [[False] * 6, [False] * 3 + [True] * 3]


@both_engines
def test_an_edit_reaches_the_episode_after_a_limit(engine):
    vector = make_vec(Gained, 2, engine=engine, max_episode_steps=5, autoreset_mode="same_step")
    run(vector, 4, seed=0)
    vector.set_attr("gain", [5, 6])
    assert watch(vector, 4)[3, :, 0].tolist() == [5, 6]


@both_engines
def test_a_property_is_set_through_its_setter(engine):
    vector = make_vec(Gained, 2, engine=engine)
    vector.set_attr("percent", 500)
    assert (shown(vector)[:, 0].tolist(), vector.get_attr("gain")) == ([5, 5], (5, 5))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda vector: pickle.loads(pickle.dumps(vector))])
def test_a_copy_keeps_the_edits_that_wait(duplicate):
    vector = make_vec(P, 2, engine="eager", **SHORT)
    vector.reset(seed=0)
    vector.set_attr("dt", 50)
    assert trial_ends(duplicate(vector), 12) == trial_ends(vector, 12) == [[4, 12]] * 2


def test_an_edit_waits_for_the_next_trial_of_a_task_with_its_own_step():
    class Paying(Gained):
        def _step(self, action):
            return self.ob_now, self.gain, False, False, {"new_trial": False}

    vector = make_vec(Paying, 2)
    vector.reset(seed=0)
    vector.set_attr("gain", [5, 6])
    assert [wait(vector)[1].tolist() for _ in range(5)] == [[1, 1]] * 4 + [[5, 6]]


def test_the_seed_of_a_generator_that_is_set_counts():
    def steps(generators):
        vector = make_vec(P, 2, engine="eager", **SHORT)
        vector.reset(seed=0)
        vector.set_attr("rng", generators)
        return watch(vector, 6)[4:]

    rng = np.random.RandomState
    twins, shared = steps([rng(1), rng(1)]), steps(rng(1))
    np.testing.assert_array_equal(twins[:, 0], twins[:, 1])
    np.testing.assert_array_equal(shared, steps(rng(1)))
    assert (shared[:, 0] != shared[:, 1]).any() and (shared != steps(rng(2))).any()
