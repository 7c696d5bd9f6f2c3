"""`gymnasium.make_vec`, and infos in Gymnasium's form."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from vectors import IS_OLD, SHORT, P, run, wait

import neurogym_fast as ngym
from neurogym_fast.envs.native.perceptualdecisionmaking import PerceptualDecisionMaking
from neurogym_fast.vector import TrialVectorEnv, make_vec
from neurogym_fast.wrappers import PassReward

since_1 = pytest.mark.skipif(IS_OLD, reason="Gymnasium 0.29 does it differently.")


def gym_make_vec(id_, count, **kwargs):
    if IS_OLD:
        return gym.make_vec(id_, count, "custom", vector_kwargs=kwargs)
    return gym.make_vec(id_, count, **kwargs)


@pytest.fixture
def mine():
    ngym.register("Mine-v0", entry_point=PerceptualDecisionMaking, kwargs=SHORT, max_episode_steps=3)
    yield "Mine-v0"
    del gym.registry["Mine-v0"], ngym.envs.registration._specs["Mine-v0"]


@pytest.mark.parametrize("task", [P, f"neurogym_fast/{P}", "yang19.go-v0", "Bandit-v0"])
def test_gymnasium_builds_our_vector_env(task):
    arguments = {"dt": 50, "max_episode_trials": 1}
    theirs, ours = gym_make_vec(task, 3, **arguments), make_vec(task, 3, **arguments)
    assert theirs.engine == ours.engine
    np.testing.assert_array_equal(run(theirs, 30, seed=0), run(ours, 30, seed=0))


def test_a_registered_task_keeps_its_arguments_and_limit(mine):
    vector = gym_make_vec(mine, 2)
    vector.reset(seed=0)
    assert (vector.engine, vector.get_attr("timing")[0]["stimulus"]) == ("compiled", 200)
    assert [wait(vector)[3].all() for _ in range(3)] == [False, False, True]


@since_1
def test_the_spec_of_a_vector_env_builds_it_again():
    vector = gym.make_vec(P, 3, dt=50)
    for spec in (
        vector.spec,
        pickle.loads(pickle.dumps(vector.spec)),
        EnvSpec.from_json(vector.spec.to_json()),
    ):
        np.testing.assert_array_equal(run(gym.make_vec(spec), 5, seed=0), run(vector, 5, seed=0))


@since_1
def test_gymnasiums_other_arguments_still_work():
    wrapped = gym.make_vec(P, 2, wrappers=[PassReward])
    assert (wrapped.engine, wrapped.reset()[0].shape) == ("compiled", (2, 4))
    assert gym.make_vec(wrapped.spec).reset()[0].shape == (2, 4)
    clipped = gym.wrappers.ClipReward(gym.make(P), 0, 0)
    for vector in (
        gym.make_vec(P, 2, "sync", wrappers=[PassReward]),
        gym.make_vec(P, 2, vector_kwargs={"copy": False}),
        gym.make_vec(clipped.spec, 2),
    ):
        assert type(vector) is gym.vector.SyncVectorEnv
    assert type(vector.envs[0]) is gym.wrappers.ClipReward


@pytest.mark.skipif(not IS_OLD, reason="Later versions pass keywords on.")
def test_keywords_that_old_gymnasium_drops_are_refused():
    with pytest.raises(TypeError, match="vector_kwargs"):
        gym.make_vec(P, 2, "custom", dt=50)


def test_render_mode_none_asks_for_nothing():
    for task in (P, "yang19.go-v0"):
        assert ngym.make(task, render_mode=None).render_mode is None
    vectors = [make_vec(env, 2, render_mode=None) for env in (P, PerceptualDecisionMaking, ngym.make(P))]
    for vector in (*vectors, gym_make_vec(P, 2, render_mode=None)):
        assert isinstance(vector, TrialVectorEnv)
        assert (vector.engine, vector.render_mode) == ("compiled", None)


def test_a_task_with_a_render_mode_gets_it_and_renders():
    class Drawn(PerceptualDecisionMaking):
        def __init__(self, render_mode="ansi"):
            super().__init__()
            self.render_mode = render_mode

        def render(self):
            return self.render_mode

    assert make_vec(Drawn, 2, engine="eager").render() == ("ansi", "ansi")
    assert make_vec(Drawn, 2, engine="eager", render_mode=None).render() == (None, None)


class Nesting(gym.Wrapper):
    def step(self, action):
        *result, info = self.env.step(action)
        return *result, info | ({"stats": {"action": action, "deep": {"half": action / 2}}} if action else {})


@since_1
def test_nested_infos_are_gathered_as_by_gymnasium():
    def build():
        return Nesting(ngym.make(P))

    def plain(info):
        return {key: plain(value) for key, value in info.items()} if isinstance(info, dict) else info.tolist()

    vectors = make_vec(build, 3), gym.vector.SyncVectorEnv([build] * 3)
    ours, theirs = ((vector.reset(), vector.step(np.array([1, 0, 2])))[1][4] for vector in vectors)
    assert plain(ours["stats"]) == plain(theirs["stats"])
    assert ours["stats"]["deep"]["half"].tolist() == [0.5, 0, 1]


def test_nested_infos_reach_final_info():
    vector = make_vec(Nesting(ngym.make(P)), 2, max_episode_steps=1, autoreset_mode="same_step")
    vector.reset()
    final = vector.step([0, 2])[4]["final_info"]
    assert (
        final["stats"]["deep"]["half"][1] if isinstance(final, dict) else final[1]["stats"]["deep"]["half"]
    ) == 1


@pytest.mark.parametrize(("actions", "rewards"), [([0, 1], [0, 0.5]), ([1, 1], [0.5, 0.5]), ([1, 2], None)])
def test_a_reward_may_be_an_array_of_one_number(actions, rewards):
    class Boxed(PerceptualDecisionMaking):
        def _step(self, action):
            reward = np.full(action, 0.5) if action else 0
            return self.ob_now, reward, False, False, {"new_trial": False, "gt": 0}

    vector = make_vec(Boxed, 2)
    vector.reset(seed=0)
    if rewards is None:
        with pytest.raises(ValueError, match="reward must be one number"):
            vector.step(actions)
    else:
        np.testing.assert_array_equal(vector.step(actions)[1], rewards, strict=True)
