"""The registry of tasks. Gymnasium knows them too, in the namespace "neurogym_fast"."""

import dataclasses
from importlib import import_module
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version, load_env_creator, parse_env_id

from neurogym_fast._base.errors import suggestion, warn
from neurogym_fast.core import TrialEnv, _ForwardingWrapper
from neurogym_fast.envs import _bare_ids, _catalog
from neurogym_fast.envs._arguments import accepts_id, without_idle_render_mode
from neurogym_fast.envs._vector_specs import with_vector_entry_point
from neurogym_fast.envs.collections import get_collection as get_collection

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


@accepts_id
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
    _specs[id_] = gym.registry[id_] = with_vector_entry_point(EnvSpec(id_, **_BARE | kwargs))


def _is_neurogyms(spec: EnvSpec) -> bool:
    return isinstance(spec.entry_point, str) and spec.entry_point.startswith("neurogym.")


def _lookup(id_: str) -> EnvSpec | None:
    """Return what `id_` stands for. `gymnasium.register` can replace a task of ours; NeuroGym cannot."""
    ours, other = _specs.get(id_), gym.registry.get(id_)
    if other is None or (ours is not None and (other is _bare_ids.as_shown(ours) or _is_neurogyms(other))):
        return ours
    return dataclasses.replace(other, order_enforce=False)


def _find(id_: str) -> EnvSpec:
    if not isinstance(id_, str):
        raise TypeError(f"A task's id must be text such as 'PerceptualDecisionMaking-v0', not {id_!r}.")
    module, _, name = id_.rpartition(":")
    if module:
        import_module(module)
    if name.startswith(_NAMESPACE):
        name = name.removeprefix(_NAMESPACE)
        spec = _specs.get(name) or _specs.get(f"{name}-v0")
    else:
        spec = _lookup(name) or _lookup(f"{name}-v{_latest_version(name)}")
    if spec is not None:
        return spec
    other_version = f"{name.rpartition('-v')[0]}-v0" in _specs
    error = gym.error.VersionNotFound if other_version else gym.error.NameNotFound
    raise error(f"Unknown task {id_!r}; all_envs(collections=True) lists them.{suggestion(name, _specs)}")


def _latest_version(name: str) -> int:
    try:
        return find_highest_version(*parse_env_id(name)[:2]) or 0
    except gym.error.Error:
        return 0


@accepts_id
def make(id_: str, **kwargs: Any) -> Any:
    """Build a registered task. Keywords go to its constructor, apart from those of `gymnasium.make`."""
    return _build(_bare_ids.as_shown(_find(id_)), kwargs)


def _build(spec: EnvSpec, kwargs: dict[str, Any]) -> Any:
    kwargs = without_idle_render_mode(spec.entry_point, kwargs)
    env = gym.make(spec, **{"disable_env_checker": True} | kwargs)
    if isinstance(env, gym.Wrapper) and not isinstance(env, _ForwardingWrapper):
        from neurogym_fast.wrappers._base import Transparent

        return Transparent(env) if isinstance(env.unwrapped, TrialEnv) else env
    return env


def _tags(entry_point: str) -> list[str]:
    creator: Any = load_env_creator(entry_point)
    task: Any = creator if isinstance(creator, type) else creator().unwrapped
    return task.metadata.get("tags", [])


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


for _id, _entry_point in (ALL_EXTENDED_ENVS | _catalog.OLDER).items():
    _spec = with_vector_entry_point(EnvSpec(_NAMESPACE + _id, _entry_point, **_BARE))
    _specs[_id] = gym.registry[_spec.id] = _spec
_bare_ids.offer(_specs)
