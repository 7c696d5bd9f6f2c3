"""Agents for the tests of tasks."""

import numpy as np

import neurogym_fast as ngym


def start(name, seed=0, trial=None, **kwargs):
    """Return a task at the first step of a trial, drawn with the keywords in `trial`."""
    env = ngym.make(f"{name}-v0", **kwargs)
    env.reset(seed=seed, options={"no_step": True})
    if trial:
        env.new_trial(**trial)
    return env


def ground_truth(task):
    return task.gt_now


def during(**actions):
    """Return an agent that takes these actions in these periods, and otherwise fixates."""
    return lambda task: next((action for period, action in actions.items() if task.in_period(period)), 0)


def finish_trial(env, agent=ground_truth):
    """Play to the end of the trial. Return the reward of each step, and the performance."""
    rewards = []
    while True:
        _, reward, _, _, info = env.step(agent(env.unwrapped))
        rewards.append(reward)
        if info["new_trial"]:
            return np.array(rewards), info["performance"]
