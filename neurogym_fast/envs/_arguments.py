"""The arguments that a task's constructor takes."""

import inspect
from collections.abc import Collection
from typing import Any

from gymnasium.envs.registration import load_env_creator


def parameters_of(creator: Any) -> Collection[str]:
    """Return the parameter names of a class, a function or "module:Name". None has none."""
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    if creator is None:
        return ()
    return inspect.signature(creator.__init__ if isinstance(creator, type) else creator).parameters  # type: ignore[misc]


def without_idle_render_mode(creator: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Leave out `render_mode=None`, which asks for nothing, unless `creator` has that parameter."""
    if kwargs.get("render_mode", ...) is not None or "render_mode" in parameters_of(creator):
        return kwargs
    return {key: value for key, value in kwargs.items() if key != "render_mode"}
