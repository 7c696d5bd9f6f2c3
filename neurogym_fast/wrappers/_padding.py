"""Giving tasks with different inputs the same ones, in which channels of one name lie in one place."""

import copy
from collections.abc import Mapping, Sequence
from inspect import getattr_static
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.layers import chain_of, first_with, tasks_in
from neurogym_fast._task.stepping import OBNOW, pass_step
from neurogym_fast.core import TrialEnv, TrialWrapper
from neurogym_fast.utils import spaces
from neurogym_fast.wrappers._settings import TaskSettings
from neurogym_fast.wrappers._task_numbers import name_of

_OWN_METHODS = {"_step": "_step_unpadded", "post_step": "_post_step_unpadded"}


class Padded(TaskSettings, TrialWrapper):
    """Shows a task's inputs among others, which stay zero.

    Args:
        env: The task.
        places: Where each of its channels goes.
        channels: The channels that each name stands for, which together are all.
        actions: The number of actions, if it is to have more than its own.
    """

    step = pass_step

    def __init__(
        self, env: Any, places: Sequence[int], channels: dict[str, list[int]], actions: int | None = None
    ) -> None:
        super().__init__(env)
        self.places, self.channels, self.actions = np.array(places), channels, actions
        width = sum(map(len, channels.values()))
        self.observation_space = spaces.Box(-np.inf, np.inf, shape=(width,), name=channels)
        if actions is not None:
            self.action_space = spaces.Discrete(actions)
        self._width = width
        self._has_own_steps = _has_own_steps(env)
        for task in tasks_in(env):
            for name, stand_in in _OWN_METHODS.items():
                if _is_own(task, name):
                    vars(task)[name] = getattr(self, stand_in)

    def new_trial(self, **kwargs: Any) -> Any:
        trial = first_with(self.env, "new_trial").new_trial(**kwargs)
        task: Any = self.unwrapped
        if getattr(task, "ob", None) is None:
            raise TypeError(f"{type(task).__name__} builds no `ob` in its trials, so it cannot be padded.")
        if self._has_own_steps:
            self._own_ob = task.ob
        layer = self.env
        while isinstance(layer, gym.Wrapper):  # batches show a wrapper's own `ob`
            if vars(layer).get("ob") is not None:
                self._widen(layer)
            layer = layer.env
        self._widen(task)
        return trial

    def _widen(self, holder: Any) -> None:
        steps, width = holder.ob.shape
        if width != len(self.places):
            raise ValueError(
                f"{type(holder).__name__} has {width} inputs, but its wrappers have {len(self.places)}. "
                "Put a wrapper that adds inputs around the result of make_multitask, not around one task."
            )
        ob = np.zeros((steps, self._width), np.float32)
        ob[:, self.places] = holder.ob
        holder.ob = ob

    def _step_unpadded(self, action: Any) -> tuple[Any, ...]:
        """Run the task's `_step` on its own `ob`, and copy the next observation into the padded one."""
        task: Any = self.unwrapped
        if self.actions is not None and int(task.action_space.n) <= action < self.actions:
            action = 0  # its code need not know what to do with the actions of other tasks
        padded, task.ob = task.ob, self._own_ob
        try:
            ob, *rest = type(task)._step(task, action)
        finally:
            self._own_ob, task.ob = task.ob, padded
        if (following := task.t_ind + 1) < len(padded):
            ob = self._own_ob[following] if ob is OBNOW else np.ravel(ob)
            padded[following, self.places] = ob
        return OBNOW, *rest

    def _post_step_unpadded(self, padded: Any, *rest: Any) -> tuple[Any, ...]:
        task: Any = self.unwrapped
        ob, *others = type(task).post_step(task, padded[self.places], *rest)
        padded = padded.copy()
        padded[self.places] = ob
        return padded, *others


def _is_own(task: Any, method: str) -> bool:
    return getattr_static(type(task), method) is not getattr_static(TrialEnv, method)


def _has_own_steps(env: Any) -> bool:
    return any(_is_own(task, name) for task in tasks_in(env) for name in _OWN_METHODS)


def needs_padding(envs: Sequence[Any], env_input: bool) -> bool:
    """Whether a schedule could not hold these tasks as they are."""
    if not all(isinstance(getattr(env, "unwrapped", None), TrialEnv) for env in envs):
        return False  # the schedule will say so
    actions = {getattr(env.action_space, "n", env.action_space.shape) for env in envs}
    return len({env.observation_space.shape for env in envs}) > 1 or (env_input and len(actions) > 1)


def padded(envs: Sequence[Any]) -> list[Padded]:
    """Return the tasks with the same spaces. Each name has as many channels as in the task with the most."""
    actions, labels = _most_actions(envs), list(map(_labels, envs))
    sizes: dict[str, int] = {}
    for name, index in (label for own in labels for label in own):
        sizes[name] = max(sizes.get(name, 0), index + 1)
    ends = np.cumsum(list(sizes.values())).tolist()
    channels = {
        name: list(range(end - size, end)) for (name, size), end in zip(sizes.items(), ends, strict=True)
    }
    return [
        # The caller's own env must keep its methods.
        Padded(
            copy.deepcopy(env) if _has_own_steps(env) else env,
            [channels[name][i] for name, i in own],
            channels,
            actions,
        )
        for env, own in zip(envs, labels, strict=True)
    ]


def _labels(env: Any) -> list[tuple[str, int]]:
    """Return each channel's first name, or else the task's own, and its position under that name."""
    space = env.observation_space
    if space.shape is None or len(space.shape) != 1:
        raise ValueError(f"Only inputs that are vectors can be padded, but {name_of(env)} has {space}.")
    stated = [vars(layer)["_channels"] for layer in chain_of(env) if "_channels" in vars(layer)]
    names = stated[0] if stated else getattr(space, "name", None)
    labels: dict[int, tuple[str, int]] = {}
    every = np.arange(space.shape[0])
    groups = [*(names.items() if isinstance(names, Mapping) else ()), (name_of(env), slice(None))]
    for name, where in groups:
        free = [
            i
            for i in np.ravel(every[list(where) if type(where) is tuple else where]).tolist()
            if i not in labels
        ]
        labels |= {channel: (name, index) for index, channel in enumerate(dict.fromkeys(free))}
    return [labels[channel] for channel in range(len(every))]


def _most_actions(envs: Sequence[Any]) -> int | None:
    """Return the number of actions that all tasks must be given, or None if they have the same."""
    first = envs[0].action_space
    for env in envs:
        own = env.action_space
        are_counts = all(isinstance(each, gym.spaces.Discrete) and each.start == 0 for each in (first, own))
        if not are_counts and (own.shape, own.dtype, getattr(own, "n", 0)) != (
            first.shape,
            first.dtype,
            getattr(first, "n", 0),
        ):
            raise ValueError(
                f"Tasks in one list need actions of one kind, but {name_of(envs[0])} has {first} and "
                f"{name_of(env)} has {own}."
            )
    counts = {int(getattr(env.action_space, "n", 0)) for env in envs}
    return max(counts) if len(counts) > 1 else None
