import numpy as np
import pytest

from neurogym_fast.envs.contrib.leverpress import (
    ContextSwitch,
    FullInput,
    LeverPress,
    LeverPressWithPoke,
    LeverPressWithPokeRest,
)
from neurogym_fast.envs.contrib.memoryrecall import MemoryRecall


def rewards(env, actions):
    return [env.step(action)[1] for action in actions]


def test_only_an_unbroken_run_of_presses_after_the_cue_pays():
    env = LeverPress()
    env.signal_prob = 1
    assert env.step(0)[0] == 1
    assert rewards(env, [1, 1, 1, 1, 1]) == [0, 0, 0, 10, -1]
    assert rewards(env, [0, 1, 1, 0, 1]) == [0, 0, 0, 0, -1]


def test_pressing_on_cue_earns_the_optimal_reward():
    env = LeverPress()
    env.reset(seed=0)
    mean = np.mean([env.step(int(env.state > 0))[1] for _ in range(6000)])
    assert mean == pytest.approx(env.optimal_reward, rel=0.03)


def test_a_poke_pays_only_after_enough_presses():
    env = LeverPressWithPoke()
    assert rewards(env, [1, 1, 1, 0, 1, 1, 0, 0]) == [0, 0, 0, 0, 0, 0, 1, 0]
    assert np.mean(rewards(env, [1, 1, 1, 1, 0])) == env.optimal_reward


def test_pressing_at_the_best_random_rate_earns_the_optimal_chance_reward():
    env = LeverPressWithPoke()
    presses = np.random.default_rng(0).random(8000) < 2 / 3
    mean = np.mean(rewards(env, presses.astype(int).tolist()))
    assert mean == pytest.approx(env.optimal_chance_reward, rel=0.04)


@pytest.mark.parametrize("task", [LeverPressWithPoke, LeverPressWithPokeRest])
def test_the_observed_state_stays_in_the_space(task):
    env = task()
    env.observe_state = True
    assert [env.reset()[0][0], *(env.step(1)[0][0] for _ in range(4))] == [1, 0.75, 0.5, 0.25, 0]


def test_water_pays_only_once_thirst_has_returned():
    env = LeverPressWithPokeRest()
    env.reset(seed=0)
    work = [1, 1, 1, 1, 0]
    assert rewards(env, work * 2) == pytest.approx([-0.1] * 4 + [1.9] + [-0.1] * 5)
    assert rewards(env, [2] * 8 + work) == pytest.approx([0] * 8 + [-0.1] * 4 + [1.9])


def test_changing_the_rule_after_each_error_misses_only_the_switches():
    env = ContextSwitch()
    ob, _ = env.reset(seed=0)
    rule, errors = 0, 0
    for _ in range(4000):
        ob, reward, *_ = env.step(int(ob.argmax()) ^ rule)
        rule, errors = rule ^ (reward == 0), errors + (reward == 0)
    assert errors / 4000 == pytest.approx(env.p_switch, abs=0.02)


def test_the_clock_counts_milliseconds():
    env = LeverPress(dt=20)
    rewards(env, [0, 0, 0])
    assert (env.t, env.t_ind) == (60, 3)


def test_full_input_appends_reward_and_action_within_its_space():
    env = FullInput(LeverPress())
    env.unwrapped.signal_prob = 1
    obs = [env.reset(seed=0)[0], *(env.step(action)[0] for action in [0, 1, 1, 1, 1])]
    assert [obs[i].tolist() for i in (0, 1, 5)] == [[0, 0, 0, 0], [1, 0, 1, 0], [0, 10, 0, 1]]
    assert all(env.observation_space.contains(ob) for ob in obs)


def test_full_input_refuses_continuous_actions():
    with pytest.raises(TypeError, match="Discrete actions"):
        FullInput(MemoryRecall())
