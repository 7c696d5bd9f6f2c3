"""What cannot be compiled runs in Python, with the same results, and the reason names the line."""

import random

import gymnasium as gym
import numpy as np
import pytest
from stepping import check_steps, play
from user_steps import Arms, Choice

import neurogym_fast as ngym
from neurogym_fast.vector import _traced_program

LOG, BONUS = [], 0.0


class Logging(Choice):
    def _step(self, action):
        LOG.append(action)
        return super()._step(action)


class OwnRandom(Choice):
    def _step(self, action):
        return super()._step(random.randrange(3))


class KeepsASet(Choice):
    def _step(self, action):
        self.seen = {action}
        return super()._step(action)


class SeededOnly(Arms):
    def reset(self, seed=None, options=None):
        result = super().reset(seed=seed, options=options)
        if seed is not None:
            self.odds = self.rng.rand(2)
        return result


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (Logging, r"test_fall_back.py, line \d+ \(`LOG.append\(action\)`\)"),
        (OwnRandom, r"line \d+ .*Draw from self.rng"),
        (KeepsASet, r"line \d+ \(`self.seen = .*keeps a set"),
        (SeededOnly, "self.odds only when it is given a seed"),
    ],
)
def test_the_reason_names_what_to_change(task, words):
    vectors = [ngym.make_vec(task, 2, engine=engine) for engine in ("auto", "eager")]
    assert vectors[0].engine == "eager"
    np.testing.assert_array_equal(*(vector.reset(seed=0)[0] for vector in vectors))
    with pytest.raises(ValueError, match=words):
        ngym.make_vec(task, 2, engine="compiled")


def test_trying_a_task_has_no_effect_outside_it():
    LOG.clear()
    ngym.make_vec(Logging, 2)
    assert LOG == []


class LateLogging(Arms):
    pulls = 0

    def _step(self, action):
        self.pulls += 1
        if self.pulls > 5000:
            LOG.append(self.pulls)
        return super()._step(action)


def test_a_late_path_moves_the_envs_to_python_without_losing_or_repeating_a_step():
    LOG.clear()
    vector = ngym.make_vec(LateLogging, 3)
    vector.set_attr("pulls", [0, 4990, 0])
    vector.reset(seed=0)
    rewards = [result[1] for result in play(vector, 13)]
    assert (vector.get_attr("pulls"), LOG) == ((13, 5003, 13), [5001, 5002, 5003])
    assert "LOG.append(self.pulls)" in vector.engine_reason
    plain = ngym.make_vec(Arms, 3)
    plain.reset(seed=0)
    np.testing.assert_array_equal(rewards, [result[1] for result in play(plain, 13)])


def test_a_list_that_grows_without_end_moves_the_envs_to_python():
    class Growing(Arms):
        def __init__(self):
            super().__init__()
            self.actions = []

        def _step(self, action):
            self.actions.append(action)
            return super()._step(action)

    vector = check_steps(Growing, 2, 600)
    assert "grown past" in vector.engine_reason
    assert len(vector.get_attr("actions")[0]) == 1200


@pytest.mark.parametrize("action", [2, -3, 10**9, 2**62])
def test_an_action_that_python_refuses_raises_the_same_error(action):
    vector = ngym.make_vec(Arms, 2)
    vector.reset(seed=0)
    play(vector)
    with pytest.raises(IndexError):
        vector.step([0, action])
    play(vector)
    assert vector.engine == "compiled"


def test_a_changed_global_takes_effect_at_once(monkeypatch):
    class Bonus(gym.RewardWrapper):
        def reward(self, reward):
            return reward + BONUS

    vector = ngym.make_vec(Bonus(Arms(odds=(0, 0))), 2)
    vector.reset(seed=0)
    play(vector)
    monkeypatch.setitem(globals(), "BONUS", 3.0)
    assert (vector.step([0, 1])[1].tolist(), vector.engine) == ([3, 3], "compiled")


def test_a_wrong_step_is_noticed_while_running(monkeypatch):
    vector = ngym.make_vec(Arms, 512, odds=(1, 1))
    vector.reset(seed=0)
    of_env = _traced_program.Gatherer.of_env

    def wrong(self, env):
        ob, reward, *others = of_env(self, env)
        return ob, reward + (self.results.rows == 1), *others

    play(vector, 300)
    monkeypatch.setattr(_traced_program.Gatherer, "of_env", wrong)
    with pytest.warns(UserWarning, match="differed from Python"):
        results = [play(vector, 1)[0] for _ in range(3000) if vector.engine == "compiled"]
    assert vector.engine == "eager"
    assert all((result[1] == 1).all() for result in results)


def test_each_env_is_closed_with_its_own_state():
    closed = []

    class Closing(LateLogging):
        def close(self):
            closed.append(self.pulls)

    vector = ngym.make_vec(Closing, 2, engine="compiled")
    vector.set_attr("pulls", [0, 10])
    vector.reset(seed=0)
    play(vector, 3)
    vector.close()
    assert closed == [3, 13]
