"""What holds for every wrapper, alone and in stacks."""

import copy
import itertools
import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from wrapper_cases import BIASES, CASES, COHERENCES, RECORDED, TASK, digest

import neurogym_fast as ngym
from neurogym_fast import wrappers
from neurogym_fast._base.layers import layers_in
from neurogym_fast.envs.native.perceptualdecisionmaking import PerceptualDecisionMaking
from neurogym_fast.utils.scheduler import RandomBlockSchedule, RandomSchedule


def short_task():
    return ngym.make(TASK, timing={"stimulus": 300})


WRAP = {
    "Noise": wrappers.Noise,
    "adaptive Noise": lambda env: wrappers.Noise(env, perf_th=0.1, w=2, step_noise=0.05),
    "PassAction": wrappers.PassAction,
    "PassReward": wrappers.PassReward,
    "ReactionTime": wrappers.ReactionTime,
    "RandomGroundTruth": lambda env: wrappers.RandomGroundTruth(env, (0.7, 0.3)),
    "ScheduleAttr": lambda env: wrappers.ScheduleAttr(env, RandomBlockSchedule(3, [2, 3, 4]), COHERENCES),
    "SideBias": lambda env: wrappers.SideBias(env, BIASES, (2, 5)),
    "TrialHistoryV2": lambda env: wrappers.TrialHistoryV2(env, BIASES[:2]),
    "ScheduleEnvs": lambda env: wrappers.ScheduleEnvs([env, copy.deepcopy(env)], RandomSchedule(2)),
    "Combine": lambda env: wrappers.Combine(env, short_task(), delay=100),
}
each_wrapper = pytest.mark.parametrize("name", WRAP)


def stack(*names):
    env = short_task()
    for name in names:
        env = WRAP[name](env)
    return env


def play(env, steps=60):
    seen = []
    for action in np.random.RandomState(0).choice(3, steps, p=[0.6, 0.2, 0.2]):
        ob, reward, _, _, info = env.step(action)
        assert ob in env.observation_space
        seen.append((ob.tolist(), reward, int(info["gt"]), info["new_trial"]))
    return seen


def episode(env, seed):
    ob, _ = env.reset(seed=seed)
    assert ob in env.observation_space
    return ob.tolist(), play(env)


@pytest.mark.parametrize("case", CASES)
def test_seeded_stack_gives_neurogyms_numbers(case):
    assert [digest(ngym, case, seed) for seed in range(3)] == json.loads(RECORDED.read_text())["digests"][
        case
    ]


@pytest.mark.parametrize(("inner", "outer"), list(itertools.product(WRAP, repeat=2)))
def test_reset_with_a_seed_repeats_through_any_two_wrappers(inner, outer):
    env = stack(inner, outer)
    first = episode(env, 1)
    assert episode(env, 2) != first
    assert episode(env, 1) == first
    assert episode(stack(inner, outer), 1) == first


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.sampled_from(sorted(WRAP)), min_size=3, max_size=4, unique=True), st.integers(0, 2**32 - 1)
)
def test_reset_with_a_seed_is_seed_and_then_reset_in_any_stack(names, seed):
    env = stack(*names)
    env.seed(seed)
    assert (env.reset()[0].tolist(), play(env)) == episode(stack(*names), seed)


@each_wrapper
def test_wrapper_works_over_a_gymnasium_wrapper(name):
    env = WRAP[name](gym.wrappers.TimeLimit(short_task(), 1000))
    assert episode(env, 3) == episode(stack(name), 3)
    env.seed(3)
    assert env.dim_ring == 2
    assert env.new_trial() is not None


@each_wrapper
def test_wrapper_reads_and_sets_the_tasks_attributes(name):
    task = short_task()
    env = WRAP[name](task)
    env.timing = {**env.timing, "stimulus": 500}
    assert (env.dt, env.dim_ring, task.timing["stimulus"]) == (100, 2, 500)
    with pytest.raises(AttributeError, match="no_such_thing"):
        _ = env.no_such_thing


@each_wrapper
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copy_goes_on_as_the_original_does(name, duplicate):
    env = stack(name)
    episode(env, 0)
    assert play(duplicate(env)) == play(env)


@each_wrapper
def test_reset_without_a_step_shows_the_first_observation(name):
    env = stack(name)
    ob, _ = env.reset(seed=0, options={"no_step": True})
    assert ob in env.observation_space
    assert env.t_ind == 0


@each_wrapper
@pytest.mark.filterwarnings("ignore")
def test_wrapper_passes_gymnasiums_checks(name):
    check_env(WRAP[name](PerceptualDecisionMaking()), skip_render_check=True)


@each_wrapper
def test_wrapper_refuses_what_is_not_an_env(name):
    with pytest.raises(TypeError, match="GoNogo-v0"):
        WRAP[name]("GoNogo-v0")


@pytest.mark.parametrize("name", ["adaptive Noise", "PassAction", "PassReward", "Combine"])
def test_wrapper_that_depends_on_actions_says_why_it_cannot_be_batched(name):
    with pytest.raises(TypeError, match="takes no actions"):
        for layer in layers_in(stack(name)):
            layer._for_batches()


def test_every_listed_wrapper_can_be_loaded():
    assert ngym.all_wrappers() == sorted(wrappers.ALL_WRAPPERS)
    for id_, place in wrappers.ALL_WRAPPERS.items():
        assert gym.envs.registration.load_env_creator(place) is getattr(wrappers, id_.removesuffix("-v0"))
