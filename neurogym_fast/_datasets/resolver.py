"""The one way from an id, a collection's name, a list of tasks, a class or an env to an env."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gymnasium as gym

from neurogym_fast._base.errors import warn
from neurogym_fast.envs._arguments import without_idle_render_mode
from neurogym_fast.envs.collections import _COLLECTIONS, get_collection
from neurogym_fast.envs.registration import make

__all__ = ["make_multitask"]

EnvSource = str | gym.Env | Sequence[str | gym.Env] | Callable[..., gym.Env]


def make_multitask(
    tasks: str | Iterable[str | gym.Env],
    *,
    schedule: Any = None,
    env_input: bool = True,
    allow_repeats: bool = False,
    task_weights: Any = None,
    **env_kwargs: Any,
) -> Any:
    """Return a `ScheduleEnvs` that alternates between tasks.

    Tasks that differ in the number of their inputs or actions are padded: channels of the same name share a
    place, as `observation_space.name` shows, and all have the actions of the task with the most.

    Args:
        tasks: The name of a collection, such as "yang19", or a list of ids and envs.
        schedule: What picks the task of each trial. The default is a `RandomSchedule`, which never
            picks a task twice in a row, so that two tasks alternate strictly.
        env_input: Append one input for each task, which is 1 during that task's trials.
        allow_repeats: Let the default schedule draw each task independently of the last.
        task_weights: How often each task comes, as a number for each, or as a dict by name or number in which
            those left out get zero. Each draw is then independent of the last.
        **env_kwargs: Keywords for `make`, for each task that is given by its id.
    """
    from neurogym_fast.utils.scheduler import RandomSchedule
    from neurogym_fast.wrappers._multitask import ScheduleEnvs
    from neurogym_fast.wrappers._padding import needs_padding, padded

    listed = get_collection(tasks) if isinstance(tasks, str) else tasks
    if not isinstance(listed, Iterable) or not (listed := list(listed)):
        raise ValueError(f"tasks must be a collection's name, or a list of ids and envs, not {tasks!r}.")
    if env_kwargs and not any(isinstance(task, str) for task in listed):
        warn(f"{', '.join(env_kwargs)} has no effect on tasks that are already built. Pass it to make().")
    if schedule is None:
        schedule = RandomSchedule(len(listed), allow_repeats=allow_repeats)
    elif allow_repeats:
        raise ValueError("allow_repeats is for the default schedule. Pass it to your own RandomSchedule.")
    envs = [make(task, **env_kwargs) if isinstance(task, str) else task for task in listed]
    is_padded = needs_padding(envs, env_input)
    env = ScheduleEnvs(padded(envs) if is_padded else envs, schedule, env_input)
    if is_padded and env_input:
        width = env.observation_space.shape[0]  # type: ignore[index]
        names = env.envs[0].channels | {"task_index": list(range(width - len(envs), width))}
        env.observation_space.name = names  # type: ignore[attr-defined]
    if task_weights is not None:
        env.task_weights = task_weights
    return env


def is_collection(name: Any) -> bool:
    return isinstance(name, str) and name in _COLLECTIONS


def as_env(env: Any, env_kwargs: dict[str, Any] | None = None) -> Any:
    """Return the env for an `EnvSource`. Anything else comes back as it is, for the caller to refuse."""
    if env_kwargs is not None and not isinstance(env_kwargs, dict):
        raise TypeError(f"env_kwargs must be a dict, not {env_kwargs!r}.")
    if is_collection(env) or isinstance(env, list | tuple):
        return make_multitask(env, **env_kwargs or {})
    if isinstance(env, str):
        return make(env, **env_kwargs or {})
    if callable(env) and not isinstance(env, gym.Env):
        built = env(**without_idle_render_mode(env, env_kwargs or {}))
        if not isinstance(built, gym.Env):
            raise TypeError(f"{env!r} must return an env, not {built!r}.")
        return built
    if env_kwargs:
        warn("env_kwargs has no effect when env is already built. Pass them to make().")
    return env
