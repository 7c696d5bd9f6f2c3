"""The arguments that a task's constructor takes, and the earlier names of some."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast

from gymnasium.envs.registration import load_env_creator

_Function = TypeVar("_Function", bound=Callable[..., Any])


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


def accepts_id(function: _Function) -> _Function:
    """Let a function whose first argument is `id_` take it as `id=` too."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if "id" in kwargs and not args and "id_" not in kwargs:
            args = (kwargs.pop("id"),)
        return function(*args, **kwargs)

    return cast(_Function, call)


def accepts_stim_intensities(init: _Function) -> _Function:
    """Let a constructor take `intensities` as `stim_intensities` too."""

    @functools.wraps(init)
    def call(*args: Any, **kwargs: Any) -> None:
        if "stim_intensities" in kwargs:
            if "intensities" in kwargs:
                raise TypeError("stim_intensities is the earlier name of intensities. Give only one of them.")
            kwargs["intensities"] = kwargs.pop("stim_intensities")
        init(*args, **kwargs)

    return cast(_Function, call)
