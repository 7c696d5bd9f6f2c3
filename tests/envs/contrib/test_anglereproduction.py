import numpy as np
import pytest

from neurogym_fast.envs.contrib.anglereproduction import AngleReproduction


def start(first, second, **kwargs):
    env = AngleReproduction(**kwargs)
    env.new_trial(ground_truth1=first, ground_truth2=second)
    return env


def test_labels_are_the_angles_shown():
    env = start(0.75, 5.5)
    assert env.gt[25:].tolist() == [0.75] * 5 + [5.5] * 5
    assert env.ob[5, :16] == pytest.approx(np.cos(env.theta - 0.75))
    assert env.ob[15, :16] == pytest.approx(np.cos(env.theta - 5.5))
    assert env.ob[24:, 32:].tolist() == [[0, 0]] + [[1, 0]] * 5 + [[0, 1]] * 5


@pytest.mark.parametrize(("action", "turn"), [(0, 0), (1, 0.05), (2, -0.05)])
def test_the_observation_shows_the_pointer_after_the_action(action, turn):
    env = start(1, 2)
    assert env.step(action)[0][16:32] == pytest.approx(np.cos(env.theta - np.pi - turn), abs=1e-6)


@pytest.mark.parametrize("dt", [100, 50, 20])
def test_a_pointer_on_both_angles_scores_one(dt):
    env = start(np.pi, np.pi, dt=dt)
    steps = [env.step(0) for _ in range(3500 // dt)]
    assert sum(step[1] for step in steps) == 1000 // dt
    assert steps[-1][4]["performance"] == 1


def test_the_reward_falls_with_distance_down_to_fail():
    env = start(np.pi + 0.25, 0, rewards={"correct": 2, "fail": 1}, timing={"fixation": 0})
    steps = [env.step(0) for _ in range(30)]
    assert [step[1] for step in steps] == [0] * 20 + [1.75] * 5 + [1] * 5
    assert steps[-1][4]["performance"] == pytest.approx(0.375)


def test_rewards_that_leave_no_scale_are_refused():
    with pytest.raises(ValueError, match="more for 'correct'"):
        AngleReproduction(rewards={"fail": 1})


@pytest.mark.parametrize("action", [-1, 3, 0.5, np.inf])
def test_an_action_outside_the_space_is_refused(action):
    with pytest.raises(ValueError, match="from 0 to 2"):
        start(1, 2).step(action)
