"""What `install_as_neurogym` adds to Gymnasium's `Wrapper`. It acts only around our tasks."""

import functools
from typing import Any

import gymnasium as gym

from neurogym_fast._task.old_gym_adapters import adapt
from neurogym_fast.core import BaseEnv, _ForwardingWrapper


def extend_gym_wrappers() -> None:
    """Let libraries' plain wrappers use the older `step` and `reset`, and read their task's attributes."""
    wrapper: Any = gym.Wrapper
    construct = wrapper.__init__

    @functools.wraps(construct)
    def __init__(self: Any, env: Any) -> None:
        construct(self, env)
        if _holds_task(self):
            adapt([self])

    wrapper.__init__ = __init__
    if hasattr(wrapper, "__getattr__"):  # Gymnasium 0.29 forwards attributes itself
        return
    assign = wrapper.set_wrapper_attr

    @functools.wraps(assign)
    def set_wrapper_attr(self: Any, name: str, value: Any, **kwargs: Any) -> Any:
        return (_ForwardingWrapper.set_wrapper_attr if _holds_task(self) else assign)(
            self, name, value, **kwargs
        )

    wrapper.__getattr__, wrapper.set_wrapper_attr = _forward, set_wrapper_attr


def _holds_task(env: Any) -> bool:
    while isinstance(env, gym.Wrapper) and "env" in vars(env):
        env = env.env
    return isinstance(env, BaseEnv)


def _forward(wrapper: Any, name: str) -> Any:
    if name == "env" or name.startswith("_") or not _holds_task(wrapper):
        raise AttributeError(f"{type(wrapper).__name__!r} object has no attribute {name!r}")
    return getattr(wrapper.env, name)
