import gymnasium as gym
import numpy as np
import pytest
from wrapper_cases import TASK

import neurogym_fast as ngym
from neurogym_fast.wrappers import Combine, ReactionTime


def wait_out(env):
    """Fixate until the trial ends, and return the rewards."""
    rewards = []
    while True:
        _, reward, _, _, info = env.step(0)
        rewards.append(reward)
        if info["new_trial"]:
            return rewards


@pytest.mark.parametrize("dt", [100, 1000 / 60])
def test_response_counts_from_the_second_step_of_the_stimulus(dt):
    env = ReactionTime(ngym.make(TASK, dt=dt))
    env.reset(seed=0, no_step=True)
    answer, onset = env.gt[-1], env.start_ind["stimulus"]
    for _ in range(onset):
        env.step(0)
    assert env.step(answer)[1] == 0
    _, reward, _, _, info = env.step(answer)
    assert (reward, info["performance"], info["tr_dur"]) == (1, 1, onset + 1)


@pytest.mark.parametrize(("end_on_stimulus", "steps"), [(True, 21), (False, 22)])
def test_trial_ends_with_the_stimulus_and_each_step_costs_urgency(end_on_stimulus, steps):
    env = ReactionTime(ngym.make(TASK), -0.25, end_on_stimulus)
    env.reset(seed=0, no_step=True)
    assert wait_out(env) == wait_out(env) == [-0.25] * steps


def test_new_trial_alone_gives_the_usual_labels():
    env = ReactionTime(ngym.make(TASK))
    env.reset(seed=0)
    env.new_trial()
    assert np.flatnonzero(env.gt).tolist() == [21]


def test_outside_combine_it_acts_on_the_main_task():
    env = ReactionTime(Combine(ngym.make(TASK), ngym.make(TASK), mix=(1, 0, 0)))
    env.reset(seed=0)
    env.step(0)
    assert env.step(env.gt[-1])[4]["performance"] == 1


@pytest.mark.parametrize("error", [KeyError, AttributeError])
def test_missing_period_is_named(error):
    task = ngym.make(TASK)
    task._new_trial = lambda: task.add_period(["fixation", "delay"])
    with pytest.raises(error, match="needs the periods 'stimulus' and 'decision'.*fixation, delay"):
        ReactionTime(task).reset()


def test_decision_without_steps_is_named():
    with pytest.raises(KeyError, match="at least one step"):
        ReactionTime(ngym.make(TASK, timing={"decision": 0})).reset()


def test_step_before_reset_says_so():
    with pytest.raises(gym.error.ResetNeeded):
        ReactionTime(ngym.make(TASK)).step(0)


@pytest.mark.parametrize(("urgency", "error"), [(np.nan, ValueError), ("high", TypeError)])
def test_urgency_must_be_a_number(urgency, error):
    with pytest.raises(error, match="urgency"):
        ReactionTime(ngym.make(TASK), urgency)
