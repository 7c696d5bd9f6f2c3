"""Gymnasium's spaces, with names for channels and actions."""

from typing import Any

import gymnasium as gym
from gymnasium.spaces import Dict, MultiBinary, MultiDiscrete, Space, Tuple, flatdim, flatten, unflatten

__all__ = [
    "Box",
    "Dict",
    "Discrete",
    "MultiBinary",
    "MultiDiscrete",
    "Space",
    "Tuple",
    "flatdim",
    "flatten",
    "unflatten",
]


def _give_names(space: Any, name: dict[str, Any] | None) -> None:
    if name is None:
        return
    if not isinstance(name, dict):
        raise TypeError(f"name must be a dict such as {{'fixation': 0, 'stimulus': [1, 2]}}, not {name!r}.")
    space.name = name


class Box(gym.spaces.Box):
    """A `gymnasium.spaces.Box` whose `name` maps names to a channel or a list of channels."""

    name: dict[str, Any]

    def __init__(self, low: Any, high: Any, name: dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(low, high, **kwargs)
        _give_names(self, name)


class Discrete(gym.spaces.Discrete):
    """A `gymnasium.spaces.Discrete` whose `name` maps names to an action or a list of actions."""

    name: dict[str, Any]

    def __init__(self, n: int, name: dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(n, **kwargs)
        _give_names(self, name)
