"""Printed descriptions of the tasks and wrappers."""

import inspect
from typing import Any

import gymnasium as gym

from neurogym_fast import wrappers
from neurogym_fast._base.errors import suggestion
from neurogym_fast._base.lazy import lazy_names as _lazy_names
from neurogym_fast.core import BaseEnv, env_string
from neurogym_fast.envs import registration

__all__ = ["show_all_tags", "show_all_tasks", "show_all_wrappers", "show_info"]


def _show_list(title: str, items: list[str]) -> None:
    print(f"{title}:", *items, sep="\n  ")


def show_all_tasks(tag: str | None = None) -> None:
    """Print the ids that `all_envs(tag)` returns."""
    _show_list(f"Tasks tagged {tag!r}" if tag else "Tasks", registration.all_envs(tag or None))


def show_all_wrappers() -> None:
    """Print the ids of the wrappers."""
    _show_list("Wrappers", wrappers.all_wrappers())


def show_all_tags() -> None:
    """Print the tags that tasks have."""
    _show_list("Tags", registration.all_tags())


def show_info(obj_: str | gym.Env) -> None:
    """Print the documentation of a task or wrapper, given its id, or of the task inside an env."""
    found = _resolve(obj_)
    if isinstance(found, BaseEnv):
        print(env_string(found))
    else:
        kind = found if isinstance(found, type) else type(found)
        print(f"### {kind.__name__}", inspect.getdoc(kind), sep="\n")


def _resolve(subject: Any) -> Any:
    """Return the task, or the class of the wrapper, that `subject` stands for."""
    if isinstance(subject, gym.Env):
        return subject.unwrapped
    if not isinstance(subject, str):
        raise TypeError(f"show_info takes an env, or an id such as 'GoNogo-v0', not {subject!r}.")
    if subject in wrappers.ALL_WRAPPERS:
        return getattr(wrappers, subject.removesuffix("-v0"))
    try:
        return registration.make(subject).unwrapped
    except gym.error.UnregisteredEnv:
        hint = suggestion(subject, [*registration.ALL_EXTENDED_ENVS, *wrappers.ALL_WRAPPERS])
        raise ValueError(
            f"Unknown task or wrapper {subject!r}; show_all_tasks() and show_all_wrappers() list them.{hint}"
        ) from None


__getattr__, __dir__ = _lazy_names(
    __name__,
    {
        "ALL_ENVS": "envs.registration:ALL_ENVS",
        "ALL_WRAPPERS": "wrappers:ALL_WRAPPERS",
        "METADATA_DEF_KEYS": "core:METADATA_DEF_KEYS",
        "all_envs": "envs.registration:all_envs",
        "all_wrappers": "wrappers:all_wrappers",
    },
    older={name: f"_legacy.info:{name}" for name in ("all_tags", "all_tasks", "info", "info_wrapper")},
)
