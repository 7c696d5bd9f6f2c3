"""Assignments to a wrapper that are meant for a layer inside it."""

import sys
from types import FrameType
from typing import Any

from neurogym_fast._base.errors import suggestion, warn
from neurogym_fast._base.layers import holders, layers_in, tasks_in


def set_inside(env: Any, name: str, value: Any, force: bool) -> bool:
    """Assign to the layers that hold the attribute. If none does, `force` gives it to the tasks."""
    found = holders(env, name)
    if not found and force:
        if nearest := suggestion(name, {key for layer in layers_in(env) for key in vars(layer)}):
            warn(f"{type(env.unwrapped).__name__} and its wrappers had no attribute {name!r}.{nearest}")
        found = tasks_in(env)
    for holder in found:
        setattr(holder, name, value)
    return bool(found)


def assign_new(wrapper: Any, name: str, value: Any) -> None:
    """Assign a public attribute that `wrapper` does not hold yet.

    It goes to the layer that it would be read from, if the wrapper is a built-in one and other code
    assigns it, or if Gymnasium does, whose older `set_attr` knows no other way. A user's wrapper may keep
    anything under a name that its task has too.
    """
    caller = sys._getframe(1)
    is_built_in = type(wrapper).__module__.startswith("neurogym_fast.")
    is_passed_on = caller.f_locals.get("self") is not wrapper and (
        is_built_in or caller.f_globals.get("__name__", "").startswith(("gymnasium.vector", "gymnasium.core"))
    )
    found = holders(wrapper, name) if is_passed_on and not hasattr(type(wrapper), name) else []
    if found and _is_in_trial(caller):  # a plan makes the assignment as Python would, and the two must agree
        warn(
            f"{name!r} was assigned to {type(wrapper).__name__} while a trial was drawn, so "
            f"{type(found[0]).__name__} keeps its own. Assign it to `self.unwrapped`."
        )
        found = []
    for holder in found:
        setattr(holder, name, value)
    if not found:
        object.__setattr__(wrapper, name, value)


def _is_in_trial(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_code.co_name not in ("new_trial", "_new_trial"):
        frame = frame.f_back
    return frame is not None
