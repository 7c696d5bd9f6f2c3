"""Our wrappers inside and outside each of Gymnasium's, and under its `make`, specs and vector envs."""

import copy
import itertools
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wrapper_cases import BIASES, COHERENCES, TASK

import neurogym_fast as ngym
from neurogym_fast import wrappers
from neurogym_fast._base.layers import layers_in, tasks_in
from neurogym_fast.envs.native.perceptualdecisionmaking import PerceptualDecisionMaking
from neurogym_fast.utils.scheduler import RandomBlockSchedule, RandomSchedule, SequentialSchedule

IS_OLD = gym.__version__.startswith("0.")
ALL_IDS = ngym.all_envs(psychopy=True, contrib=True, collections=True)
pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class AddTen(gym.ObservationWrapper):
    def observation(self, observation):
        return observation + 10


class Countdown(gym.Wrapper):
    """Keeps Gymnasium's contract: `reset` starts the count, once the env inside has been reset."""

    def reset(self, *, seed=None, options=None):
        result = self.env.reset(seed=seed, options=options)
        self.left = 7
        return result

    def step(self, action):
        self.left -= 1
        ob, reward, terminated, truncated, info = self.env.step(action)
        return ob, reward, terminated, truncated or self.left == 0, info


def task():
    return ngym.make(TASK, timing={"stimulus": 300})


OURS = {
    "Noise": lambda env: wrappers.Noise(env, 0.0),
    "PassAction": wrappers.PassAction,
    "PassReward": wrappers.PassReward,
    "ReactionTime": lambda env: wrappers.ReactionTime(env, -0.01),
    "RandomGroundTruth": lambda env: wrappers.RandomGroundTruth(env, np.array([0.7, 0.3])),
    "ScheduleAttr": lambda env: wrappers.ScheduleAttr(env, RandomBlockSchedule(3, [2, 3, 4]), COHERENCES),
    "SideBias": lambda env: wrappers.SideBias(env, BIASES, (2, 5)),
    "TrialHistoryV2": lambda env: wrappers.TrialHistoryV2(env, BIASES[:2]),
    "MultiEnvs": lambda env: wrappers.MultiEnvs([env, copy.deepcopy(env)]),
    "ScheduleEnvs": lambda env: wrappers.ScheduleEnvs([env, copy.deepcopy(env)], RandomSchedule(2)),
    "Combine": lambda env: wrappers.Combine(env, task(), delay=100, mix=(1, 0, 0)),
    "Monitor": lambda env: wrappers.Monitor(env, verbose=False),
}
each_of_ours = pytest.mark.parametrize("ours", OURS)

# The arguments after `env` of each wrapper that suits a task with vector observations and discrete actions.
THEIRS = {
    "AutoResetWrapper": lambda env: (),
    "Autoreset": lambda env: (),
    "ClipReward": lambda env: (-0.05, 0.5),
    "DelayObservation": lambda env: (2,),
    "DtypeObservation": lambda env: (np.float64,),
    "FlattenObservation": lambda env: (),
    "FrameStack": lambda env: (2,),
    "FrameStackObservation": lambda env: (2,),
    "MaxAndSkipObservation": lambda env: (3,),
    "NormalizeObservation": lambda env: (),
    "NormalizeReward": lambda env: (),
    "OrderEnforcing": lambda env: (),
    "PassiveEnvChecker": lambda env: (),
    "RecordEpisodeStatistics": lambda env: (),
    "RepeatAction": lambda env: (2,),
    "ReshapeObservation": lambda env: ((1, *env.observation_space.shape),),
    "StickyAction": lambda env: (0.5,),
    "TimeLimit": lambda env: (5,),
    "TimeAwareObservation": lambda env: (),
    "TransformAction": lambda env: (lambda action: action - 5, gym.spaces.Discrete(3, start=5)),
    "TransformObservation": lambda env: (lambda ob: 2 * ob, env.observation_space)[: 1 if IS_OLD else 2],
    "TransformReward": lambda env: (lambda reward: 2 * reward + 1,),
}
THEIRS = {name: arguments for name, arguments in THEIRS.items() if hasattr(gym.wrappers, name)}
OWN = {"AddTen": AddTen, "Countdown": Countdown}
NOT_VECTORS = {"FrameStack", "FrameStackObservation", "ReshapeObservation"}


def wrap(name, env):
    if name in OURS | OWN:
        return (OURS | OWN)[name](env)
    if name == "TimeAwareObservation" and not IS_OLD:
        env = gym.wrappers.TimeLimit(env, 100)
    env = getattr(gym.wrappers, name)(env, *THEIRS[name](env))
    return gym.wrappers.FlattenObservation(env) if name in NOT_VECTORS else env


def stack(*names):
    env = task()
    for name in names:
        env = wrap(name, env)
    return env


def episode(env, seed=1, steps=12):
    """Return the observations from reset's on, and the rewards, labels and ends."""
    obs, outcomes = [np.array(env.reset(seed=seed)[0])], []
    for action in np.random.RandomState(0).choice(3, steps, p=[0.6, 0.2, 0.2]):
        ob, reward, terminated, truncated, info = env.step(env.action_space.start + action)
        obs.append(np.array(ob))
        outcomes.append((reward, info.get("gt"), truncated))
        if terminated or truncated:
            break
    assert {ob.shape for ob in obs} == {env.observation_space.shape}
    return np.array(obs), outcomes


class Recorder(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        self.calls = ["reset"]
        result = self.env.reset(seed=seed, options=options)
        self.obs = [np.array(result[0])]
        return result

    def step(self, action):
        self.calls.append("step")
        result = self.env.step(action)
        self.obs.append(np.array(result[0]))
        return result


@pytest.mark.parametrize(("ours", "theirs"), list(itertools.product(OURS, THEIRS | OWN)))
def test_wrapper_outside_theirs_gets_what_theirs_returns_and_shows_it_no_extra_step(ours, theirs):
    if (ours, theirs) == ("Combine", "TransformAction"):
        pytest.skip("Combine refuses actions that do not start at 0.")
    env = wrap(ours, Recorder(stack(theirs)))
    obs, outcomes = episode(env, steps=1 if ours == "ScheduleEnvs" else 12)
    inner = env.env
    if ours == "ScheduleEnvs":
        inner = next(each for each in env.envs if "step" in each.calls)
    assert inner.calls == ["reset"] + ["step"] * (len(outcomes) + (ours == "Combine"))
    seen = np.array(inner.obs[ours == "Combine" :])
    np.testing.assert_allclose(obs[: len(seen) - 1, : seen.shape[1]], seen[:-1], 1e-6)


@pytest.mark.parametrize("theirs", THEIRS | OWN)
@pytest.mark.parametrize("ours", ["PassAction", "PassReward", "Monitor"])
def test_wrapper_that_draws_nothing_leaves_their_episode_as_it_was(ours, theirs):
    alone, (obs, outcomes) = stack(theirs), episode(stack(theirs, ours))
    if ours == "Monitor":
        alone.reset(seed=1)  # building a Monitor resets, which moves the running means of a wrapper
    expected = episode(alone)
    assert outcomes == expected[1]
    if (ours, theirs) != ("Monitor", "NormalizeObservation"):
        np.testing.assert_allclose(obs[:, : expected[0].shape[1]], expected[0], 1e-6)


@pytest.mark.parametrize(("ours", "theirs"), list(itertools.product(OURS, THEIRS | OWN)))
def test_wrapper_inside_theirs_starts_as_it_does_alone(ours, theirs):
    inner = Recorder(stack(ours))
    episode(wrap(theirs, inner), steps=3)
    np.testing.assert_array_equal(inner.obs[0], stack(ours).reset(seed=1)[0])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.permutations(["AddTen", "TimeLimit", "OrderEnforcing", "Noise", "SideBias", "ReactionTime"]))
def test_wrappers_that_commute_give_one_episode_in_any_order(names):
    obs, outcomes = episode(stack(*names))
    expected = episode(stack("SideBias", "ReactionTime", "Noise"))
    np.testing.assert_allclose(obs, expected[0][:6] + 10, 1e-6)
    assert [each[:2] for each in outcomes] == [each[:2] for each in expected[1][:5]]
    assert [each[2] for each in outcomes] == [False] * 4 + [True]


def test_each_observation_wrapper_acts_once_on_what_lies_inside_it():
    env = stack("AddTen", "PassReward", "AddTen", "PassAction")
    plain = stack("PassReward", "PassAction").reset(seed=0)[0]
    np.testing.assert_allclose(env.reset(seed=0)[0], plain + [20, 20, 20, 10, 0], 1e-6)
    assert env.reset(seed=0, options={"no_step": True})[0].tolist() == [21, 20, 20, 10, 0]


ON_BOX_ACTIONS = {
    "ClipAction": (),
    "RescaleAction": (np.float32(-5), np.float32(5)),
    "DiscretizeAction": (3,),
}


@pytest.mark.filterwarnings("ignore:.*precision lowered")
@pytest.mark.parametrize("name", [name for name in ON_BOX_ACTIONS if hasattr(gym.wrappers, name)])
def test_action_wrapper_inside_leaves_the_hidden_action_alone(name):
    def build():
        return getattr(gym.wrappers, name)(ngym.make("ReachingDelayResponse-v0"), *ON_BOX_ACTIONS[name])

    env = wrappers.PassAction(build())
    ob, expected = env.reset(seed=0)[0], build().reset(seed=0)[0]
    np.testing.assert_array_equal(ob[: len(expected)], expected)
    space = env.action_space
    assert ob[len(expected) :].reshape(space.shape).astype(space.dtype) in space


@each_of_ours
@pytest.mark.filterwarnings("ignore:.*Box observation space")
def test_wrapper_goes_around_a_task_that_gymnasium_registered_and_made(ours, monkeypatch):
    spec = gym.envs.registration.EnvSpec(
        "Mine-v0", PerceptualDecisionMaking, kwargs={"timing": {"stimulus": 300}}
    )
    monkeypatch.setitem(gym.registry, "Mine-v0", spec)
    np.testing.assert_equal(episode(wrap(ours, gym.make("Mine-v0"))), episode(stack(ours)))


@pytest.mark.parametrize("ours", ["Noise", "PassAction", "PassReward", "ReactionTime", "SideBias", "Monitor"])
def test_inner_step_limit_counts_only_the_agents_steps(ours):
    env = wrap(ours, ngym.make(TASK, max_episode_steps=5))
    for _ in range(2):
        env.reset()
        assert [env.step(0)[3] for _ in range(5)] == [False] * 4 + [True]


def test_neurogym_style_wrapper_takes_part_over_a_step_limit():
    class Doubled(gym.Wrapper):
        def reset(self, seed=None, options=None):
            return self.env.reset(seed=seed, options={"step_fn": (options or {}).get("step_fn") or self.step})

        def step(self, action):
            ob, *rest = self.env.step(action)
            return 2 * ob, *rest

    expected = episode(stack("TimeLimit"))
    for env in (Doubled(stack("TimeLimit")), wrappers.PassReward(Doubled(stack("TimeLimit")))):
        obs, outcomes = episode(env)
        np.testing.assert_equal((obs[:, :3], outcomes), (2 * expected[0], expected[1]))


def test_inner_wrapper_may_leave_resets_observation_to_its_step():
    class Wider(gym.Wrapper):
        observation_space = gym.spaces.Box(-np.inf, np.inf, (4,))

        def reset(self, **kwargs):
            return self.env.reset(**kwargs)

        def step(self, action):
            ob, *rest = self.env.step(action)
            return np.append(ob, 7), *rest

    assert episode(wrappers.PassReward(Wider(task())))[0][:, 3].tolist() == [7] * 13


def test_reset_by_an_inner_wrapper_is_not_seen_by_outer_ones():
    autoreset = next(name for name in THEIRS if name.lower().startswith("autoreset"))
    env = stack("TimeLimit", autoreset, "PassReward", "ReactionTime", "SideBias")
    env.reset(seed=0)
    for _ in range(30):
        assert env.step(0)[0].shape == (4,)
        assert env.t_ind <= 1 or env.start_t["decision"] == 200


def test_trial_wrapper_with_a_step_takes_part_in_every_reset():
    class Raised(ngym.TrialWrapper):
        def new_trial(self, **kwargs):
            return self.env.new_trial(**kwargs)

        def step(self, action):
            ob, *rest = self.env.step(action)
            return ob + 1000, *rest

    autoreset = next(name for name in THEIRS if name.lower().startswith("autoreset"))
    env = wrap("SideBias", wrap(autoreset, Raised(stack("AddTen", "TimeLimit"))))
    obs = [env.reset(seed=0)[0], *(env.step(0)[0] for _ in range(20))]
    assert np.abs(np.array(obs) - 1010).max() < 3


def test_inner_monitor_records_no_hidden_step():
    monitor = wrappers.Monitor(task(), verbose=False)
    wrappers.PassReward(monitor).reset(seed=0)
    assert (monitor.cum_reward, monitor.num_tr) == (0, 0)


def test_failed_reset_leaves_the_stack_as_it_was():
    env = stack("AddTen", "TimeLimit", "PassReward")
    with pytest.raises(ZeroDivisionError):
        env.reset(options={"step_fn": lambda action: 1 / 0})
    assert not any({"step", "reset"} & vars(layer).keys() for layer in layers_in(env))


def test_users_trial_wrapper_reaches_new_trial_through_theirs():
    class Strong(ngym.TrialWrapper):
        def new_trial(self, **kwargs):
            return self.env.new_trial(coh=99)

    env = Strong(stack("SideBias", "TimeLimit"))
    twin = copy.deepcopy(env)
    assert (twin.new_trial()["coh"], twin.num_tr, env.num_tr) == (99, 1, 0)
    datasets = [
        ngym.Dataset(env, batch_size=2, seq_len=30, seed=0, engine=name) for name in ("auto", "eager")
    ]
    np.testing.assert_equal(datasets[0](), datasets[1]())
    assert IS_OLD or datasets[0].engine == "planned"


# Attributes


class Shifted(ngym.TrialWrapper):
    def new_trial(self, **kwargs):
        trial = self.env.new_trial(**kwargs)
        self.ob = self.unwrapped.ob + 100
        return trial


def assign_in_vector(env, name, value):
    envs = gym.vector.SyncVectorEnv([lambda: env])
    envs.set_attr(name, [value])
    assert envs.get_attr(name) == (value,)


@pytest.mark.parametrize("assign", [assign_in_vector, lambda env, *args: env.set_wrapper_attr(*args)])
@pytest.mark.parametrize("ours", [*OURS, "Shifted"])
@pytest.mark.parametrize(("name", "value"), [("dim_ring", 7), ("dt", 50), ("cohs", [99])])
def test_gymnasiums_ways_to_assign_reach_the_task(assign, ours, name, value):
    inner = stack("TimeLimit", "Noise")
    env = Shifted(inner) if ours == "Shifted" else wrap(ours, inner)
    if not hasattr(type(env), "set_wrapper_attr") and assign is not assign_in_vector:
        pytest.skip("Gymnasium 0.29 has no set_wrapper_attr.")
    assign(env, name, value)
    tasks = [inner.unwrapped, *tasks_in(env)]
    assert [getattr(each, name) for each in tasks] == [value] * len(tasks)


@each_of_ours
def test_assignment_to_a_built_in_wrapper_reaches_the_layer_that_it_is_read_from(ours):
    inner = stack("TrialHistoryV2", "ReactionTime")
    env = wrap(ours, inner)
    env.dim_ring, env.urgency, env.note = 7, -1.0, "mine"
    assert (inner.unwrapped.dim_ring, vars(env)["note"]) == (7, "mine")
    assert inner.urgency == (-0.01 if ours == "ReactionTime" else -1.0)


def test_users_wrapper_keeps_what_is_assigned_to_it():
    env = Shifted(task())
    env.rng = own = np.random.RandomState(0)
    env.new_trial()
    assert env.rng is own is not env.unwrapped.rng
    np.testing.assert_array_equal(vars(env)["ob"], env.unwrapped.ob + 100)


def test_assignment_to_a_wrapper_in_a_trial_is_warned_about():
    class Meddling(ngym.TrialWrapper):
        def new_trial(self, **kwargs):
            self.env.dim_ring = 7
            return self.env.new_trial(**kwargs)

    with pytest.warns(UserWarning, match="'dim_ring' was assigned to Noise while a trial was drawn"):
        Meddling(stack("Noise")).new_trial()


def test_unknown_attribute_goes_to_the_task_only_by_force():
    env = stack("Noise")
    assert not env.set_wrapper_attr("gain", 2, force=False)
    assert not hasattr(env, "gain")
    assert env.set_wrapper_attr("gain", 2)
    assert env.unwrapped.gain == 2
    with pytest.warns(UserWarning, match="Did you mean 'dim_ring'"):
        env.set_wrapper_attr("dim_rings", 2)


# Specs


@each_of_ours
def test_spec_builds_the_same_stack(ours):
    env = stack("Noise", ours, "PassReward")
    twins = [gym.make(env.spec), gym.make(pickle.loads(pickle.dumps(env.spec)))]
    for twin in twins:
        assert list(map(type, layers_in(twin))) == list(map(type, layers_in(env)))
        np.testing.assert_equal(episode(twin), episode(env))
    assert "schedule" not in vars(env.env) or len({id(each.schedule) for each in (env, *twins)}) == 3


def test_spec_of_wrappers_with_plain_arguments_survives_json():
    env = stack("SideBias", "TrialHistoryV2", "RandomGroundTruth", "ReactionTime", "Noise", "PassAction")
    twin = gym.make(type(env.spec).from_json(env.spec.to_json()))
    np.testing.assert_equal(episode(twin), episode(env))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("id_", ALL_IDS)
def test_every_task_is_made_from_its_spec_and_runs_in_gymnasiums_vector_env(id_):
    spec = ngym.make(id_, render_mode=None).spec
    envs = gym.vector.SyncVectorEnv([partial(gym.make, spec)] * 3)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(5 if "psychopy" in id_ else 60):
        ob = envs.step(envs.action_space.sample())[0]
    assert (ob.shape, envs.render_mode) == (envs.observation_space.shape, None)


def test_task_that_names_render_mode_gets_it():
    class Drawn(PerceptualDecisionMaking):
        def __init__(self, render_mode="ansi"):
            super().__init__()
            self.render_mode = render_mode

    assert (Drawn().render_mode, Drawn(render_mode=None).render_mode) == ("ansi", None)


# Infos whose values differ in kind between envs

UNEVEN = {
    "MemoryRecall": lambda: ngym.make("contrib.MemoryRecall-v0", t_min=19, t_max=20),
    "yang19": lambda: ngym.make_multitask(["yang19.go-v0", "yang19.dms-v0", "yang19.dm1-v0"]),
    "ScheduleAttr": lambda: wrappers.ScheduleAttr(
        task(), RandomSchedule(3), [{"coh": c} for c in (0, 6.4, 1)]
    ),
    "Combine": lambda: wrappers.Combine(task(), task(), delay=0),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "vector"),
    [*((name, "SyncVectorEnv") for name in UNEVEN), ("MemoryRecall", "AsyncVectorEnv")],
)
def test_gymnasiums_vector_env_reports_each_envs_trial(name, vector):
    envs, singles = getattr(gym.vector, vector)([UNEVEN[name]] * 4), [UNEVEN[name]() for _ in range(4)]
    envs.reset(seed=0)
    for seed, single in enumerate(singles):
        single.reset(seed=seed)
    actions, compared = np.zeros(envs.action_space.shape, envs.action_space.dtype), 0
    for _ in range(80):
        infos = envs.step(actions)[4]
        for i, single in enumerate(singles):
            for key, value in single.step(actions[i])[4].get("trial", {}).items():
                found = infos["trial"][i][key] if IS_OLD else infos["trial"][key][i]
                np.testing.assert_equal(dict(found) if isinstance(value, dict) else found, value)
                compared += 1
    envs.close()
    assert compared > 20


def test_uneven_trial_is_the_plain_dict_for_everyone_else():
    env = wrappers.ScheduleAttr(task(), SequentialSchedule(2), [{"coh": 0}, {"coh": 6.4}])
    env.reset(seed=0)
    trials = [info["trial"] for _ in range(20) if (info := env.step(0)[4])["new_trial"]]
    assert {type(dict(trial.items())["coh"]) for trial in trials} == {int, float}
