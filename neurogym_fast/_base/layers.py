"""Finding the wrappers and tasks inside an env."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType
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


def chain_of(env: Any) -> list[Any]:
    """Return the layers that a step of `env` passes through now, from `env` to the current task."""
    chain = [env]
    while isinstance(chain[-1], gym.Wrapper):
        chain.append(chain[-1].env)
    return chain


def is_built_in(definition: Any) -> bool:
    """Whether a class or a function is this package's or Gymnasium's, and not a user's."""
    return str(getattr(definition, "__module__", "")).startswith(("neurogym_fast.", "gymnasium."))


def has_own(layer: Any, name: str) -> bool:
    """Whether a layer has this attribute without asking the layers inside it."""
    return name in vars(layer) or hasattr(type(layer), name)


def holders(env: Any, name: str) -> list[Any]:
    """Return the outermost layer that has the attribute itself: in a schedule, one for each task."""
    if not isinstance(env, gym.Wrapper):
        return [env] if hasattr(env, name) else []
    if has_own(env, name):
        return [env]
    return [holder for inner in inner_envs(env) for holder in holders(inner, name)]


def wrappers_in_reset(task: Any) -> list[Any]:
    """Return the wrappers of `task` whose `reset` is running, outermost first.

    Only the call stack tells: a plain Gymnasium wrapper never announces itself to what it wraps.
    """
    found = []
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        code = frame.f_code
        if code.co_name == "reset" and code.co_argcount:
            caller = frame.f_locals.get(code.co_varnames[0])
            if isinstance(caller, gym.Wrapper) and caller.unwrapped is task:
                found.append(caller)
        frame = frame.f_back
    return found[::-1]


@contextmanager
def replaced(layers: Iterable[Any], name: str, make: Callable[[Any], Any]) -> Iterator[None]:
    """Give each of `layers` the attribute `make(layer)` for a while, whatever its class says."""
    layers = list({id(layer): layer for layer in layers}.values())
    before = [{name: vars(layer)[name]} if name in vars(layer) else {} for layer in layers]
    for layer, value in zip(layers, [make(layer) for layer in layers], strict=True):
        vars(layer)[name] = value
    try:
        yield
    finally:
        for layer, own in zip(layers, before, strict=True):
            vars(layer).update(own)
            if not own:
                vars(layer).pop(name, None)
