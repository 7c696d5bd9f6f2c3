import pickle

import gymnasium as gym
import numpy as np
import pytest
from batches import P
from blank_task import Blank
from hypothesis import given, settings
from hypothesis import strategies as st

import neurogym_fast as ngym
from neurogym_fast.wrappers import PassReward


class Named(ngym.TrialEnv):
    """Shows each channel's number, counted from 1, and pays what its first channel shows."""

    def __init__(self, width, names):
        super().__init__()
        self.timing = {"only": 300}
        self.observation_space = ngym.spaces.Box(0, 99, shape=(width,), name=names)
        self.action_space = ngym.spaces.Discrete(2)

    def _new_trial(self):
        self.add_period("only")
        self.add_ob(1 + np.arange(self.observation_space.shape[0]))
        self.set_groundtruth(1)
        return {}

    def _step(self, action):
        return self.ob_now, float(self.ob[self.t_ind, 0]), False, False, {}


def named(labels):
    return Named(
        len(labels), {name: [i for i, own in enumerate(labels) if own == name] for name in labels if name}
    )


@settings(max_examples=30)
@given(
    st.lists(
        st.lists(st.sampled_from(["a", "b", "c", ""]), min_size=1, max_size=5), min_size=2, unique_by=len
    )
)
def test_each_channel_lies_under_its_name_and_all_else_is_zero(tasks):
    env = ngym.make_multitask(list(map(named, tasks)))
    names = env.observation_space.name
    env.reset(seed=0)
    for number, labels in enumerate(tasks):
        env.new_trial(task_index=number)
        wanted = np.zeros(env.observation_space.shape)
        wanted[names["task_index"][number]] = 1
        for i, name in enumerate(labels):
            wanted[names[name or "Named"][labels[:i].count(name)]] = i + 1
        assert (env.ob == wanted).all()
        env.unwrapped.t = env.unwrapped.t_ind = 0
        ob, reward, *_ = env.step(0)
        assert (ob == wanted).all()
        assert reward == 1


def test_built_in_tasks_share_channels_and_stay_compiled():
    tasks = ["GoNogo-v0", "yang19.go-v0", "yang19.dm2-v0", "ProbabilisticReasoning-v0", P]
    planned, looped = (ngym.TrialDataset(tasks, None, 40, seed=0, engine=each) for each in ("auto", "eager"))
    batch, names = planned(), planned.env.observation_space.name
    np.testing.assert_array_equal(batch.ob, looped().ob)
    assert list(names)[:5] == ["fixation", "nogo", "go", "stimulus_mod1", "stimulus_mod2"]
    used = {name for name in names if batch.ob[:, batch.info["task_index"] == 1][..., names[name]].any()}
    assert used == {"fixation", "stimulus_mod1", "stimulus_mod2", "task_index"}
    assert planned.env.action_space.n == 17
    assert (planned.engine, ngym.make_vec(tasks, 2).engine) == ("planned", "compiled")


@pytest.mark.parametrize(
    "task", [P, "Reaching1D-v0", "contrib.AngleReproduction-v0", "Bandit-v0", "contrib.IBL-v0"]
)
def test_a_padded_task_plays_as_it_does_alone(task):
    alone, given = ngym.make(task), ngym.make(task)
    env = ngym.make_multitask([Blank(), given], env_input=False, task_weights=[0, 1])
    env, places = pickle.loads(pickle.dumps(env)), env.envs[1].places
    for each in (alone, env):
        each.reset(seed=0, options={"no_step": True})
    for action in np.random.default_rng(0).integers(alone.action_space.n, size=100):
        (wanted, *results, _), (ob, *found, _) = alone.step(action), env.step(action)
        np.testing.assert_array_equal(ob[places], wanted)
        assert found == results
    assert not {"_step", "post_step"} & vars(given).keys()


def test_tasks_with_their_own_steps_take_all_actions_in_a_compiled_vector_env():
    envs = ngym.make_vec(["yang19.dm1-v0", "Bandit-v0"], 17, engine="compiled")
    envs.reset(seed=0)
    for _ in range(30):
        assert (envs.step(np.arange(17))[0][:, -2:].sum(1) == 1).all()
    assert envs.engine == "compiled"


def test_a_padded_list_is_rebuilt_from_its_spec():
    env = ngym.make_multitask(["GoNogo-v0", P])
    np.testing.assert_array_equal(gym.make(env.spec).reset(seed=1)[0], env.reset(seed=1)[0])


def test_tasks_with_the_same_sizes_keep_their_channels():
    assert ngym.make_multitask([P, "IntervalDiscrimination-v0"]).observation_space.shape == (5,)


@pytest.mark.parametrize(
    ("other", "error", "words"),
    [
        (lambda: "ReachingDelayResponse-v0", ValueError, "actions of one kind.*ReachingDelayResponse-v0"),
        (lambda: "Null-v0", TypeError, "Null builds no `ob`"),
        (lambda: PassReward(ngym.make("GoNogo-v0")), ValueError, "around the result of make_multitask"),
    ],
)
def test_what_cannot_be_padded_is_explained(other, error, words):
    with pytest.raises(error, match=words):
        ngym.make_multitask([P, other()]).reset()
