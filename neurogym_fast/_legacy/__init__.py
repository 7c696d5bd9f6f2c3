"""The spellings of NeuroGym before 2.1.1, which most published code uses.

This file has the tables, and what the rest of the package calls. It imports nothing of the package.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Paths are below `neurogym_fast`. Each envs.<task module> also stands for envs.native.<task module>.
OLDER_MODULES = {
    "ngym_random": "utils.ngym_random",
    "random": "utils.ngym_random",
    "utils.random": "utils.ngym_random",
}

_REGISTRY = (
    *("ALL_COLLECTIONS_ENVS", "ALL_CONTRIB_ENVS", "ALL_ENVS", "ALL_EXTENDED_ENVS", "ALL_NATIVE_ENVS"),
    *("ALL_PSYCHOPY_ENVS", "all_envs", "all_tags", "make", "register"),
)
OLDER_NAMES = {
    "neurogym_fast": {"PeriodEnv": "_legacy.period_env:PeriodEnv"},
    "neurogym_fast.envs": {name: f"envs.registration:{name}" for name in _REGISTRY},
    "neurogym_fast.utils.info": {
        name: f"_legacy.info:{name}" for name in ("all_tags", "all_tasks", "info", "info_wrapper")
    },
    "neurogym_fast.utils.tasktools": {
        name: f"utils.ngym_random:{name}" for name in ("random_number_fn", "random_number_name", "trunc_exp")
    },
}

OLDER_IDS = {
    "RandomDotMotion-v0": "neurogym_fast.envs.psychopy.perceptualdecisionmaking:RandomDotMotion",
    "SingleContextDecisionMaking-v0": "neurogym_fast._legacy.tasks:SingleContextDecisionMaking",
    "VisualSearch-v0": "neurogym_fast.envs.psychopy.visualsearch:VisualSearch",
}


def five_values(result: Any) -> tuple[Any, ...]:
    """Turn the (ob, reward, done, info) of an early `_step` into Gymnasium's five values."""
    if len(result) != 4:
        raise ValueError(
            f"_step must return (ob, reward, terminated, truncated, info), not {len(result)} values."
        )
    return (*result[:3], False, result[3])


def accepts_id(function: _Function) -> _Function:
    """Let a function whose first argument is `id_` take it as `id=` too."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if "id" in kwargs and not args and "id_" not in kwargs:
            args = (kwargs.pop("id"),)
        return function(*args, **kwargs)

    return cast(_Function, call)
