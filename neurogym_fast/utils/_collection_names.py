"""What to call the tasks of a collection, and the groups of their inputs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.layers import inner_envs, layers_in, tasks_in
from neurogym_fast.wrappers._feedback import FeedbackWrapper
from neurogym_fast.wrappers._multitask import MultiEnvs
from neurogym_fast.wrappers._task_numbers import name_of
from neurogym_fast.wrappers.noise import Noise

Groups = list[tuple[str, tuple[int, ...]]]


def schedule_in(env: Any) -> MultiEnvs | None:
    """Return the outermost wrapper that alternates between tasks, if there is one."""
    return next((layer for layer in layers_in(env) if isinstance(layer, MultiEnvs)), None)


def task_titles(env: Any) -> list[str]:
    """Return a short name for each task of a collection, and none for the variants of a single task."""
    if (schedule := schedule_in(env)) is None:
        return []
    titles = [re.sub(r"-v\d+$", "", name_of(task)) for task in schedule.envs]
    ids = [task.spec is not None for task in tasks_in(schedule)]
    if not schedule.env_input and (len(set(titles)) == 1 or (ids[0] and not any(ids[1:]))):
        return []  # `make` has built the whole schedule, and left its id with the first task
    if len({title.rpartition(".")[0] for title in titles}) == 1:
        titles = [title.rpartition(".")[2] for title in titles]
    return [title if titles.count(title) == 1 else f"{title} ({i})" for i, title in enumerate(titles)]


def named_indices(space: Any, size: int) -> Groups:
    """Return the entries of a space's `name` that are indices, each sorted and counted from the start."""
    named = getattr(space, "name", None)
    groups = []
    for name, where in named.items() if isinstance(named, Mapping) else ():
        indices = np.arange(size)[where] if isinstance(where, slice) else np.ravel(where)
        if indices.dtype.kind in "iu":
            groups.append(
                (str(name), tuple(sorted({i % size for i in indices.tolist() if -size <= i < size})))
            )
    return groups


def input_groups(env: Any, width: int) -> Groups:
    """Return the named groups among the `width` inputs of an env, over all of its tasks."""
    found = list(dict.fromkeys(_all_groups(env, width)))
    places: dict[str, list[tuple[int, ...]]] = {}
    for name, channels in sorted(found, key=lambda group: group[1]):
        places.setdefault(name, []).append(channels)
    groups = []
    for channels in dict.fromkeys(channels for _, channels in found if channels):
        names = [name for name, own in found if own == channels]
        # A name that means other channels in another task gives way, or gets a number.
        clear = [name for name in names if len(places[name]) == 1]
        numbered = f"{names[0]} {places[names[0]].index(channels) + 1}"
        groups.append((" / ".join(clear[:2]) or numbered, channels))
    return groups


def channel_groups(channels: Sequence[str]) -> Groups:
    """Return the groups among a batch's names for single inputs, such as "stimulus_0" and "stimulus_1"."""
    stems = [re.sub(r"(_\d+)?( \(\d+\))?$", "", name) for name in channels]
    named = [stem for stem in dict.fromkeys(stems) if stem != "input"]
    return [(stem, tuple(i for i, own in enumerate(stems) if own == stem)) for stem in named]


def _all_groups(env: Any, width: int) -> Groups:
    space = getattr(env, "observation_space", None)
    groups = named_indices(space, width)
    if isinstance(env, MultiEnvs) and env.env_input:
        first = space.shape[0] - len(env.envs)  # type: ignore[union-attr]
        if not any(first in channels for _, channels in groups):
            groups.append(("task", tuple(range(first, first + len(env.envs)))))
    keeps_places = isinstance(env, MultiEnvs | FeedbackWrapper | Noise) or (
        isinstance(env, gym.Wrapper) and space is env.env.observation_space
    )
    for inner in inner_envs(env) if keeps_places else ():
        groups += _all_groups(inner, int(np.prod(inner.observation_space.shape)))
    return groups
