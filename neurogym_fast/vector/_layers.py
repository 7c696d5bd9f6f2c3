"""Which tasks and wrappers do no more in `step` and `reset` than the compiled engine does."""

from collections.abc import Iterator
from contextlib import contextmanager
from inspect import getattr_static
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.copying import copy_env
from neurogym_fast._base.layers import first_with, layers_in, tasks_in
from neurogym_fast._task.rules import StepRule
from neurogym_fast._task.stepping import pass_step
from neurogym_fast.core import TrialEnv, TrialWrapper
from neurogym_fast.wrappers._base import ConditionWrapper, StepWrapper
from neurogym_fast.wrappers._multitask import ScheduleEnvs
from neurogym_fast.wrappers._schedule_attr import ScheduleAttr
from neurogym_fast.wrappers.noise import Noise

STEP_METHODS = ("step", "_step", "post_step", "in_period", "gt_now")
_PLAIN_RESETS = [
    getattr_static(cls, "reset")
    for cls in (TrialEnv, TrialWrapper, ConditionWrapper, StepWrapper, ScheduleEnvs, ScheduleAttr, Noise)
]
_PLAIN_STEPS = (gym.Wrapper.step, pass_step)
_NO_TRIAL_LIMIT = 10_000_000  # the default of num_trials_before_reset
# A built-in task that replaces a method may declare, in the same class, how to do without it.
_STAND_INS = {"_step": "_step_only_changes", "post_step": "_post_steps"}


class NotCompilable(Exception):
    """The env must be stepped in Python. The message says why."""


class Holder:
    def __init__(self, env: Any) -> None:
        self.env = env


def copy_of(env: Any) -> Any:
    """Return a deep copy whose functions refer to the copy, even those of a Gymnasium wrapper outside."""
    return copy_env(Holder(env), {}).env


@contextmanager
def scratch_copy(env: Any) -> Iterator[Any]:
    """Yield a copy to try something on. Its draws leave NumPy's global stream as it is."""
    state = np.random.get_state(legacy=False)
    try:
        yield copy_of(env)
    finally:
        np.random.set_state(state)


def has_plain_reset(env: Any) -> bool:
    """Whether `reset` only starts the schedules again and draws a trial."""
    return all(getattr_static(layer, "reset") in _PLAIN_RESETS for layer in layers_in(env))


def stand_in(task: Any, method: str) -> Any:
    """Return what a task offers in place of its own `method`, or None."""
    owner = next(cls for cls in type(task).__mro__ if method in vars(cls))
    name = _STAND_INS.get(method)
    return getattr(task, name) if name and name in vars(owner) and method not in vars(task) else None


def memory_of(task: Any) -> dict[int, str]:
    """Return the attributes that a task's rule writes, by the number of their field."""
    return {number: task.step_rule.fields[number][0] for number in task.step_rule._memory()}


def check_compilable(env: Any) -> None:
    """Raise NotCompilable unless step rules say all that happens in a step of `env`."""
    for layer in layers_in(env):
        name = type(layer).__name__
        if isinstance(layer, TrialEnv):
            _check_task(layer, is_alone=len(tasks_in(env)) == 1)
        elif not isinstance(layer, gym.Wrapper):
            raise NotCompilable(f"{name} is not made of trials.")
        elif getattr_static(layer, "step") not in _PLAIN_STEPS:
            raise NotCompilable(f"The wrapper {name} has its own step.")
        reset = getattr_static(layer, "reset")
        if reset is not gym.Wrapper.reset and reset not in _PLAIN_RESETS:
            raise NotCompilable(f"{name} has its own reset.")
    if any(task._top is not first_with(env, "new_trial") for task in tasks_in(env)):
        raise NotCompilable("A task takes its trials from another wrapper than the outermost.")


def _check_task(task: Any, is_alone: bool) -> None:
    name = type(task).__name__
    for method in STEP_METHODS:
        is_own = getattr_static(task, method) is not getattr_static(TrialEnv, method)
        if is_own and not (is_alone and stand_in(task, method)):
            raise NotCompilable(f"{name} has its own {method}.")
    if not isinstance(getattr_static(task, "step_rule"), StepRule):
        raise NotCompilable(f"{name} has no fixed step_rule.")
    if stand_in(task, "post_step") and list(memory_of(task).values()) != ["state"]:
        raise NotCompilable(f"{name} shows a state that its step_rule does not keep.")
    if task.num_tr_exp < _NO_TRIAL_LIMIT:
        raise NotCompilable(f"{name} sets num_trials_before_reset. Use max_episode_trials in its place.")


def move_to_next_trial(env: Any) -> bool:
    """Move to the start of a trial, unless the env is there. Return whether it has moved."""
    task = env.unwrapped
    if not task.t_ind:
        return False
    task.t = task.t_ind = task.performance = 0
    task._top.new_trial()
    return True


def first_ob(env: Any) -> Any:
    """Return what `reset` would show of the present trial."""
    if isinstance(env, gym.Wrapper):
        ob = first_ob(env.env)
        return env._before_any_step(ob) if isinstance(env, StepWrapper) else ob
    rows = getattr(env, "ob", None)
    return np.zeros(env.observation_space.shape) if rows is None else rows[0]
