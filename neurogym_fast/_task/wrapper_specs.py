"""How the built-in wrappers appear in `env.spec`, from which `gymnasium.make` builds the same stack."""

import copy
import inspect
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import WrapperSpec, load_env_creator

from neurogym_fast._base.layers import inner_envs

_REBUILD = f"{__name__}:rebuild"


class _Arguments(dict):
    """Gymnasium compares these when an entry point builds the wrapper. Arrays and schedules need help."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, dict) and _comparable(self) == _comparable(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


def _comparable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value := _plain(value), list | tuple):
        return [_comparable(item) for item in value]
    return value if isinstance(value, int | float | str | None) else type(value)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def arguments_of(wrapper: Any) -> dict[str, Any] | None:
    """Return the constructor's arguments after `env`, or None if they cannot be had."""
    if not type(wrapper).__init__.__module__.startswith("neurogym_fast."):
        return None
    if hasattr(type(wrapper), "_arguments"):
        return wrapper._arguments()
    return {name: getattr(wrapper, name) for name in _parameters(type(wrapper).__init__)}


@cache
def _parameters(constructor: Any) -> list[str]:
    return list(inspect.signature(constructor).parameters)[2:]


def spec_of(wrapper: Any) -> Any:
    """Return the spec of what `wrapper` holds, extended by itself. None leaves that to Gymnasium."""
    specs = [env.spec for env in inner_envs(wrapper)]
    if any(spec is None for spec in specs) or (arguments := arguments_of(wrapper)) is None:
        return None
    cls = type(wrapper)
    entry_point = f"{cls.__module__}:{cls.__name__}"
    if "envs" in vars(wrapper):
        arguments["others"] = specs[1:]
    if arguments.keys() & {"others", "schedule"}:
        entry_point, arguments = _REBUILD, {"wrapper": entry_point, **arguments}
    spec = copy.copy(specs[0])
    plain = _Arguments({name: _plain(value) for name, value in arguments.items()})
    spec.additional_wrappers += (WrapperSpec(cls.__name__, entry_point, plain),)
    return spec


def rebuild(env: Any, wrapper: str, others: list[Any] | None = None, **arguments: Any) -> Any:
    """Build a wrapper with tasks and a schedule of its own. Like the tasks, the schedule is unseeded."""
    arguments = copy.deepcopy(arguments)
    for method in ("reset", "seed"):
        getattr(arguments.get("schedule"), method, bool)()
    held = env if others is None else [env, *map(gym.make, others)]
    return load_env_creator(wrapper)(held, **arguments)  # type: ignore[call-arg]
