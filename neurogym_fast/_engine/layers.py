"""Finding the wrappers and tasks inside an env."""

from typing import Any

import gymnasium as gym


def inner_envs(env: Any) -> list[Any]:
    """Return what `env` wraps directly: nothing, one env, or the `envs` of a schedule."""
    if not isinstance(env, gym.Wrapper):
        return []
    several = vars(env).get("envs")
    if isinstance(several, list | tuple) and all(isinstance(inner, gym.Env) for inner in several):
        return list(several)
    return [env.env]


def layers_in(env: Any) -> list[Any]:
    """Return `env` and all wrappers and tasks inside it, outermost first."""
    return [env, *(layer for inner in inner_envs(env) for layer in layers_in(inner))]


def tasks_in(env: Any) -> list[Any]:
    """Return the tasks inside all wrappers of `env`."""
    return [layer for layer in layers_in(env) if not isinstance(layer, gym.Wrapper)]


def first_with(env: Any, method: str) -> Any:
    """Return the outermost layer of `env` that defines `method`. Gymnasium's own wrappers hide it."""
    while not hasattr(type(env), method) and isinstance(env, gym.Wrapper):
        env = env.env
    return env
