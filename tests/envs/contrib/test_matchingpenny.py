import numpy as np
import pytest

from neurogym_fast.envs.contrib.matchingpenny import MatchingPenny


def test_the_observation_is_the_pick_just_played_against():
    env = MatchingPenny(opponent_type="random", rewards={"correct": 2, "fail": -1})
    env.reset(seed=0)
    picks = []
    for _ in range(400):
        ob, reward, _, _, info = env.step(1)
        assert ob.tolist() == np.eye(2)[info["gt"]].tolist()
        assert (reward, info["performance"]) == ((2, 1) if info["gt"] == 1 else (-1, 0))
        picks.append(info["gt"])
    assert np.mean(picks) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(("learning_rate", "wins"), [(0.2, 4), (0.1, 7), (1, 1)])
def test_the_opponent_learns_to_avoid_a_favourite(learning_rate, wins):
    env = MatchingPenny(learning_rate=learning_rate)
    env.reset(seed=0, no_step=True)
    assert [env.step(1)[1] for _ in range(10)] == [1] * wins + [0] * (10 - wins)


def test_a_given_pick_is_the_label():
    env = MatchingPenny()
    env.new_trial(opponent_action=0)
    assert env.step(0)[1] == 1


def test_arguments_that_cannot_work_are_reported_at_construction():
    with pytest.raises(ValueError, match="Did you mean 'random'"):
        MatchingPenny(opponent_type="randon")
    with pytest.warns(UserWarning, match="no use for timing"):
        MatchingPenny(timing={"decision": 500})
