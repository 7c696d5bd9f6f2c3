"""What holds for every registered task."""

import copy
import inspect
import pickle
import random
import warnings

import numpy as np
import pytest
from gymnasium.envs.registration import load_env_creator
from gymnasium.utils.env_checker import check_env
from playing import finish_trial

import neurogym_fast as ngym
from neurogym_fast.envs.registration import ALL_EXTENDED_ENVS

IDS = ngym.all_envs(psychopy=True, contrib=True, collections=True)
NAMES = [id_.removesuffix("-v0") for id_ in IDS]
every_dt = pytest.mark.parametrize("dt", [100, 50, 20])
every_task = pytest.mark.parametrize("name", NAMES)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Tasks without a ground truth, and those whose ground truth is an angle.
UNLABELLED = {
    *("Bandit", "DawTwoStep", "EconomicDecisionMaking", "Null"),
    *("Reaching1D", "Reaching1DWithSelfDistraction", "contrib.AngleReproduction"),
    *(f"contrib.LeverPress{kind}" for kind in ("", "WithPoke", "WithPokeRest")),
    *("contrib.ContextSwitch", "contrib.Pneumostomeopening"),
}
# Labelled, but for supervised learning alone: NeuroGym's numbers leave it without reward.
UNREWARDED = {"ToneDetection"}
# Tasks that count in steps. To them `dt` is only the length of a step, for plots and wrappers.
COUNT_STEPS = {
    *("Bandit", "DawTwoStep", "contrib.ContextSwitch", "contrib.IBL", "contrib.IBL_Block"),
    *("contrib.MatchingPenny", "contrib.MemoryRecall", "contrib.Pneumostomeopening"),
    *(f"contrib.LeverPress{kind}" for kind in ("", "WithPoke", "WithPokeRest")),
}
# Arguments of NeuroGym's signatures that can mean nothing, so that another value draws a complaint.
MEANINGLESS = {
    ("Bandit", "timing"): {"delay": 100},
    ("DawTwoStep", "timing"): {"delay": 100},
    ("contrib.MatchingPenny", "timing"): {"delay": 100},
    ("contrib.MemoryRecall", "t_distribution"): "exponential",
    ("contrib.Pneumostomeopening", "timing"): {"delay": 100},
    ("contrib.Pneumostomeopening", "sigma"): 0.3,
    ("contrib.Pneumostomeopening", "extra_input_param"): {"gain": 2},
    ("perceptualdecisionmaking.ibl20", "dim_ring"): 6,
}


def make(name, **kwargs):
    if name.startswith("psychopy."):
        kwargs = {"win_kwargs": {"size": (24, 24)}} | kwargs
    if name == "AnnubesEnv":
        kwargs = {"frozen_seed": True} | kwargs
    return ngym.make(f"{name}-v0", **kwargs)


def run(env, steps=120):
    """Play a mixture of the ground truth, fixation and chance, and return all that the task says."""
    agent, space, task = np.random.RandomState(1), copy.deepcopy(env.action_space), env.unwrapped
    space.seed(1)
    log = []
    for _ in range(steps):
        action, luck = space.sample(), agent.rand()
        if luck < 0.8 and getattr(task, "_has_gt", False) and space.contains(task.gt_now):
            action = task.gt_now
        log.append(env.step(action))
    return log


def same(first, second):
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
    if isinstance(first, (list, tuple)):
        return len(first) == len(second) and all(map(same, first, second))
    return np.array_equal(first, second)


def test_the_registry_holds_every_kind_of_task():
    kinds = [id_.rpartition(".")[0] for id_ in IDS]
    counts = {kind: kinds.count(kind) for kind in kinds}
    assert counts == {"": 30, "yang19": 20, "perceptualdecisionmaking": 2, "contrib": 13, "psychopy": 3}


@every_dt
@every_task
def test_observations_lie_in_the_space_and_have_its_dtype(name, dt):
    env = make(name, dt=dt)
    first = [env.reset(seed=0, options={"no_step": True})[0], env.reset(seed=0)[0]]
    for ob in [*first, *(step[0] for step in run(env))]:
        assert ob.dtype == env.observation_space.dtype
        assert env.observation_space.contains(ob)


@every_dt
@pytest.mark.parametrize("name", sorted(set(NAMES) - UNLABELLED - UNREWARDED))
def test_playing_the_ground_truth_is_rewarded_and_scores_one(name, dt):
    env = make(name, dt=dt)
    env.reset(seed=0, options={"no_step": True})
    rewards, scores = zip(*(finish_trial(env) for _ in range(12)), strict=True)
    assert scores == (1,) * 12
    assert np.concatenate(rewards).min() >= 0
    assert np.concatenate(rewards).max() > 0


@every_task
def test_a_seed_decides_everything_and_global_generators_nothing(name):
    used, fresh = make(name), make(name)
    used.reset(seed=9)
    run(used, 300)
    shared = np.random.get_state(), random.getstate()
    assert same([used.reset(seed=4), run(used)], [fresh.reset(seed=4), run(fresh)])
    assert same(shared, (np.random.get_state(), random.getstate()))


@pytest.mark.parametrize("how", ["deepcopy", "pickle"])
@every_task
def test_a_copy_goes_on_as_the_original_does(name, how):
    env = make(name)
    env.reset(seed=2)
    run(env, 7)
    duplicate = copy.deepcopy(env) if how == "deepcopy" else pickle.loads(pickle.dumps(env))
    assert same(run(duplicate), run(env))


@every_dt
@every_task
def test_gymnasium_accepts_it(name, dt):
    check_env(make(name, dt=dt), skip_render_check=True)


# For each argument, a value that is no task's default. `rewards` and `timing` are derived from the task.
OTHER_VALUES = {
    "abort": True,
    "anti": False,
    "balanced": False,
    "catch_prob": 0.1,
    "chance": 0.9,
    "cohs": [77],
    "cxt_ch_prob": 0.5,
    "cxt_cue": True,
    "delay": 200,
    "delta_angle": 0.9,
    "delta_color": (0.1, 0.2, 0.3),
    "dim_ring": 6,
    "dt": 40,
    "fix_intensity": 0.5,
    "fix_time": 200,
    "gain": 1.5,
    "highbound": 3.0,
    "hold_fixation": True,
    "impl_context_modality": 1,
    "intensities": [0.3],
    "iti": 200,
    "learning_rate": 0.9,
    "length": 0.6,
    "line_width": 9,
    "lowbound": -3.0,
    "max_num_reps": 1,
    "max_sequential": 1,
    "n": 3,
    "n_bin": 2,
    "n_ch": 4,
    "n_loc": 2,
    "noise_std": 0.5,
    "opponent_type": "random",
    "output_behavior": [0, 1, 2],
    "p": (0.9, 0.1),
    "p_pulse": (0.0, 1.0),
    "p_recall": 0.5,
    "prod_margin": 2.0,
    "session": {("a", "v"): 1},
    "shape_weight": [-1, 1],
    "sigma": 0.37,
    "stages": [2],
    "stim_dim": 4,
    "stim_dur": 300,
    "stim_scale": 0.3,
    "stim_time": 300,
    "store_signal_dim": 2,
    "t_max": 40,
    "t_min": 5,
    "target_centers": [(0.5, 0), (-0.5, 0)],
    "tau": 20,
    "use_expl_context": True,
    "vpairs": [(9, 1), (3, 2)],
    "win_kwargs": {"size": (16, 16)},
}
# These show only in copies, without a seed, or over days of training. The task's own tests cover them.
TESTED_ELSEWHERE = {
    *(("AnnubesEnv", argument) for argument in ("random_seed", "frozen_seed")),
    *(("contrib.CVLearning", argument) for argument in ("th_stage", "keep_days", "trials_day", "perf_len")),
}


def arguments(name):
    creator = load_env_creator(ALL_EXTENDED_ENVS[f"{name}-v0"])
    if isinstance(creator, type):
        signature = inspect.signature(creator.__init__)
    elif name.startswith("yang19."):  # their other keywords would turn one task into another
        return ["dt", "rewards", "timing", "dim_ring"]
    else:
        signature = inspect.signature(type(creator().unwrapped).__init__)
    return [p.name for p in list(signature.parameters.values())[1:] if p.kind is p.POSITIONAL_OR_KEYWORD]


def other_value(task, argument):
    if argument == "rewards":
        return {key: value + 0.25 for key, value in task.rewards.items()} or [2, 3]
    if argument == "timing":
        return {key: 700 + 100 * i for i, key in enumerate(task.timing) if key != "toneTiming"}
    return OTHER_VALUES[argument]


@every_task
def test_every_argument_has_an_effect(name):
    def started(**kwargs):
        env = make(name, **kwargs)
        env.reset(seed=0)
        return env

    def has_effect(argument):
        setting = {"stages": [4]} if (name, argument) == ("contrib.CVLearning", "sigma") else {}
        usual = started(**setting)
        changed = started(**setting, **{argument: other_value(usual.unwrapped, argument)})
        if argument == "dt" and name in COUNT_STEPS:
            return changed.dt == OTHER_VALUES["dt"]
        if (usual.observation_space, usual.action_space) != (changed.observation_space, changed.action_space):
            return True
        return any(not same(run(usual, steps), run(changed, steps)) for steps in (30, 300, 1500))

    checked = [item for item in arguments(name) if (name, item) not in {*MEANINGLESS, *TESTED_ELSEWHERE}]
    assert [argument for argument in checked if not has_effect(argument)] == []


@pytest.mark.parametrize(("name", "argument"), MEANINGLESS)
def test_an_argument_that_can_have_no_effect_is_not_ignored_in_silence(name, argument):
    with warnings.catch_warnings(action="error"), pytest.raises((UserWarning, ValueError), match=argument):
        make(name, **{argument: MEANINGLESS[name, argument]})
