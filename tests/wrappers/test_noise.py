import gymnasium as gym
import numpy as np
import pytest
from wrapper_cases import TASK

import neurogym_fast as ngym
from neurogym_fast._base.layers import layers_in
from neurogym_fast.utils.scheduler import RandomSchedule
from neurogym_fast.wrappers import Noise, ScheduleEnvs


def quiet_task(**timing):
    return ngym.make(TASK, sigma=0, cohs=[0], timing=timing)


def test_step_leaves_the_tasks_ob_alone():
    env = Noise(ngym.make(TASK), 100)
    env.reset(seed=0)
    before = env.ob.copy()
    assert all(abs(env.step(0)[0]).max() > 5 for _ in range(5))
    assert np.array_equal(env.ob, before)


def test_each_input_may_have_its_own_noise():
    env = Noise(quiet_task(stimulus=100_000), [0, 1, 3])
    env.reset(seed=0)
    assert np.std([env.step(0)[0] for _ in range(900)], axis=0) == pytest.approx([0, 1, 3], rel=0.1)


def test_reset_takes_options_in_first_place():
    env = Noise(quiet_task(), 0)
    assert env.reset({"no_step": True})[0].tolist() == [1, 0, 0]


def test_bounds_widen_to_hold_the_noise():
    task = quiet_task()
    task.observation_space = ngym.spaces.Box(0, 1, task.observation_space.name, shape=(3,))
    env = Noise(task, 10)
    assert env.reset(seed=0)[0] in env.observation_space
    assert env.observation_space.name == task.observation_space.name


def test_noise_works_on_any_gymnasium_env():
    env = Noise(gym.make("CartPole-v1"), 100)
    first = env.reset(seed=0)[0]
    assert abs(first).max() > 1
    assert np.array_equal(env.reset(seed=0)[0], first)


def test_noise_adapts_until_performance_is_at_the_threshold():
    env = Noise(ngym.make(TASK, sigma=0, cohs=[50], timing={"stimulus": 100}), 0.0, 0.75, 20, 0.01)
    env.reset(seed=0, no_step=True)
    scores, levels = [], []
    for _ in range(1500):
        stimulus = env.step(0)[0]
        env.step(0)
        info = env.step(1 + np.argmax(stimulus[1:]))[4]
        scores.append(info["performance"])
        levels.append(info["std_noise"])
    assert levels[:20] == [0] * 19 + [0.01]
    assert info["perf_mean"] == pytest.approx(np.mean(scores[-20:]))
    assert np.mean(scores[300:]) == pytest.approx(0.75, abs=0.03)


def test_adapted_noise_never_falls_below_zero():
    env = Noise(quiet_task(stimulus=100), 0.1, perf_th=0.5, w=1, step_noise=0.03)
    env.reset(seed=0)
    for _ in range(30):
        env.step(0)
    assert env.std_noise == 0


@pytest.mark.parametrize(
    "build",
    [
        lambda tasks: Noise(tasks[0], 2),
        lambda tasks: Noise(ScheduleEnvs(tasks, RandomSchedule(2), env_input=True), 2),
        lambda tasks: ScheduleEnvs([Noise(task, 2) for task in tasks], RandomSchedule(2)),
    ],
)
def test_batches_get_the_noise_on_the_whole_trial(build):
    env = build([quiet_task(stimulus=50_000), quiet_task(stimulus=50_000)])
    env.reset(seed=0)
    env.new_trial()
    assert env.ob[1:-1].std(axis=0).max() == 0
    for layer in layers_in(env):
        if isinstance(layer, Noise):
            layer._for_batches()
    for _ in range(2):
        env.new_trial()
        assert env.ob.std(axis=0) == pytest.approx(2, rel=0.15)
        assert env.ob[:, 1:3].mean() == pytest.approx(0.5, abs=0.25)


def test_batches_keep_an_ob_that_the_task_assigned_itself():
    task = quiet_task()
    task._new_trial = lambda: setattr(task, "ob", np.full((100, 3), 7, np.float32))
    env = Noise(task, 0.1)
    env._for_batches()
    env.new_trial()
    assert (env.ob.mean(), env.ob.std()) == pytest.approx((7, 0.1), abs=0.03)


@pytest.mark.parametrize(
    "bad",
    [
        *({"std_noise": value} for value in (-1, np.nan, "much", [1, 2])),
        *({"perf_th": value} for value in (75, -0.1)),
        {"w": 0},
        {"step_noise": -0.1},
    ],
)
def test_bad_argument_is_named(bad):
    with pytest.raises((ValueError, TypeError), match=f"^{next(iter(bad))} must"):
        Noise(quiet_task(), **bad)
