"""The registry of tasks. Gymnasium knows them too, in the namespace "neurogym_fast"."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from neurogym_fast._engine.errors import suggestion, warn
from neurogym_fast.envs import _catalog

ALL_NATIVE_ENVS = _catalog.NATIVE
ALL_CONTRIB_ENVS = _catalog.CONTRIB
ALL_PSYCHOPY_ENVS = _catalog.PSYCHOPY
ALL_COLLECTIONS_ENVS = _catalog.COLLECTIONS
ALL_ENVS = ALL_NATIVE_ENVS | ALL_PSYCHOPY_ENVS | ALL_CONTRIB_ENVS
ALL_EXTENDED_ENVS = ALL_ENVS | ALL_COLLECTIONS_ENVS

_NAMESPACE = "neurogym_fast/"
# Gymnasium's own wrappers would hide the task's attributes, and swallow assignments to them.
_BARE: dict[str, Any] = {"order_enforce": False, "disable_env_checker": True}
_specs: dict[str, EnvSpec] = {}


def register(id_: str, **kwargs: Any) -> None:
    """Make a task available to `make`. An id that is taken is replaced, with a warning.

    Args:
        id_: A name such as "MyTask-v0".
        **kwargs: As for `gymnasium.register`. `entry_point` is a class, a function or "module:Name".
    """
    if not isinstance(id_, str):
        raise TypeError(f"A task's id must be text such as 'MyTask-v0', not {id_!r}.")
    if kwargs.get("entry_point") is None:
        raise ValueError(f"register({id_!r}) needs entry_point: a class, a function or 'module:Name'.")
    if id_ in _specs:
        warn(f"The id {id_!r} was already registered. The new task replaces the old one.")
    spec = _specs[id_] = EnvSpec(id_, **_BARE | kwargs)
    gym.registry[id_] = spec


def _find(id_: str) -> EnvSpec:
    if not isinstance(id_, str):
        raise TypeError(f"A task's id must be text such as 'PerceptualDecisionMaking-v0', not {id_!r}.")
    name = id_.removeprefix(_NAMESPACE)
    for specs in (_specs, gym.registry):
        for candidate in (name, f"{name}-v0"):
            if candidate in specs:
                return specs[candidate]
    other_version = f"{name.rpartition('-v')[0]}-v0" in _specs
    error = gym.error.VersionNotFound if other_version else gym.error.NameNotFound
    raise error(f"Unknown task {id_!r}; all_envs(collections=True) lists them.{suggestion(name, _specs)}")


def make(id_: str, **kwargs: Any) -> Any:
    """Build a registered task. Keywords go to its constructor, apart from those of `gymnasium.make`."""
    return gym.make(_find(id_), **{"disable_env_checker": True} | kwargs)


def _tags(entry_point: str) -> list[str]:
    creator: Any = load_env_creator(entry_point)
    return (creator if isinstance(creator, type) else creator().unwrapped).metadata.get("tags", [])


def all_envs(
    tag: str | None = None, psychopy: bool = False, contrib: bool = False, collections: bool = False
) -> list[str]:
    """Return the sorted ids of the built-in tasks.

    Args:
        tag: If given, only tasks with this tag.
        psychopy: Include the tasks whose observations are images.
        contrib: Include the contributed tasks.
        collections: Include the tasks of collections such as yang19.
    """
    envs = dict(ALL_NATIVE_ENVS)
    for wanted, more in [
        (psychopy, ALL_PSYCHOPY_ENVS),
        (contrib, ALL_CONTRIB_ENVS),
        (collections, ALL_COLLECTIONS_ENVS),
    ]:
        if wanted:
            envs |= more
    if tag is None:
        return sorted(envs)
    if not isinstance(tag, str):
        raise TypeError(f"tag must be text such as 'perceptual', not {tag!r}.")
    tagged = sorted(id_ for id_, entry_point in envs.items() if tag in _tags(entry_point))
    if not tagged:
        warn(f"No task has the tag {tag!r}.{suggestion(tag, all_tags())}")
    return tagged


def all_tags() -> list[str]:
    """Return the sorted tags of the tasks that `all_envs()` lists."""
    return sorted({tag for entry_point in ALL_NATIVE_ENVS.values() for tag in _tags(entry_point)})


for _id, _entry_point in ALL_EXTENDED_ENVS.items():
    _specs[_id] = gym.registry[_NAMESPACE + _id] = EnvSpec(_NAMESPACE + _id, _entry_point, **_BARE)
