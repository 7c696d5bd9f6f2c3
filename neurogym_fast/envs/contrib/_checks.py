"""Checks of arguments and actions that several contributed tasks need."""

from typing import Any

from neurogym_fast._base.errors import check_number, warn
from neurogym_fast._task.stepping import read_action


def read_choice(action: Any, space: Any) -> int:
    """Return an action of a Discrete space as an int, or raise if the space has no such action."""
    value = action if type(action) is int else float(read_action(action, space))
    if not 0 <= value < space.n or value % 1:
        raise ValueError(f"The action must be a whole number from 0 to {space.n - 1}, not {action!r}.")
    return int(value)


def check_fraction(name: str, value: Any, low: float = 0, high: float = 1) -> None:
    """Raise unless `value` is a number from `low` to `high`, where `low` is not negative."""
    check_number(name, value, allow_zero=True)
    if not low <= value <= high:
        raise ValueError(f"{name} must be between {low} and {high}, not {value!r}.")


def warn_unused(task: object, **arguments: Any) -> None:
    """Warn about those of `arguments` that were given. The task takes them only because NeuroGym's does."""
    if given := [f"{name}={value!r}" for name, value in arguments.items() if value is not None]:
        warn(f"{type(task).__name__} has no use for {', '.join(given)}. Leave that out.")
