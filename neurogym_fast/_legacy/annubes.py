"""The earlier name of an argument of AnnubesEnv."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Init = TypeVar("_Init", bound=Callable[..., None])


def accepts_stim_intensities(init: _Init) -> _Init:
    """Let a constructor take `intensities` as `stim_intensities` too."""

    @functools.wraps(init)
    def call(*args: Any, **kwargs: Any) -> None:
        if "stim_intensities" in kwargs:
            if "intensities" in kwargs:
                raise TypeError("stim_intensities is the earlier name of intensities. Give only one of them.")
            kwargs["intensities"] = kwargs.pop("stim_intensities")
        init(*args, **kwargs)

    return cast(_Init, call)
