"""A name for each input of a task."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurogym_fast._base.layers import inner_envs, is_built_in


def channel_names(env: Any) -> tuple[str, ...]:
    """Return different names, such as "fixation", "stimulus_0" and "task_3". Images have none."""
    if len(env.observation_space.shape) != 1:
        return ()
    names = [name or f"input_{i}" for i, name in enumerate(_known(env))]
    counts = Counter(names)
    return tuple(name if counts[name] == 1 else f"{name} ({i})" for i, name in enumerate(names))


def _known(env: Any) -> list[str]:
    """Return "" for each input that has no name. Among tasks, the one with the most names decides."""
    space, inner = env.observation_space, inner_envs(env)
    names = [""] * space.shape[0]
    if is_built_in(type(env)) or (inner and space is inner[0].observation_space):  # inputs keep their places
        tasks = [_known(each) for each in inner if len(each.observation_space.shape or ()) == 1]
        for own in sorted(tasks, key=lambda own: -len(set(own) - {""})):
            for i, name in enumerate(own if len(own) <= len(names) else ()):
                names[i] = names[i] or name
    named = getattr(space, "name", None)
    groups = (
        [(str(name), _places(where, len(names))) for name, where in named.items()]
        if isinstance(named, Mapping)
        else []
    )
    for name, places in sorted(groups, key=lambda group: -len(group[1])):  # the narrowest name wins
        for number, i in enumerate(places):
            names[i] = name if len(places) == 1 else f"{name}_{number}"
    if vars(env).get("env_input") and is_built_in(type(env)):
        names[-len(inner) :] = [f"task_{i}" for i in range(len(inner))]
    return names


def _places(where: Any, width: int) -> list[int]:
    places = np.arange(width)[where] if isinstance(where, slice) else np.ravel(where)
    return [i for i in places.tolist() if -width <= i < width] if places.dtype.kind in "iu" else []
