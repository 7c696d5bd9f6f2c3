"""Where a class or a function comes from: this package, a library that it builds on, or a user."""

import sys
from functools import cache, lru_cache
from types import FunctionType
from typing import Any

HEAP_TYPE = 1 << 9


@cache
def is_stable(module: Any) -> bool:
    """Whether a module's names can be trusted not to change. Users patch tasks and wrappers, ours too."""
    if str(module).startswith(("neurogym_fast.envs", "neurogym_fast.wrappers", "neurogym_fast.utils")):
        return False
    return _package(module) in ("neurogym_fast", "numpy", "gymnasium", "math", "builtins", "typing")


@lru_cache(maxsize=1024)
def is_stable_class(cls: Any) -> bool:
    """A class that `exec` has made can claim to be of the module builtins."""
    return not cls.__flags__ & HEAP_TYPE or (cls.__module__ != "builtins" and is_stable(cls.__module__))


def _package(module: Any) -> str:
    return str(module).partition(".")[0]


@cache
def is_library(module: Any) -> bool:
    name = _package(module)
    return is_stable(module) or name in sys.stdlib_module_names or name.startswith("namedtuple_")


@lru_cache(maxsize=1024)
def is_users(cls: Any) -> bool:
    """Whether a class is neither ours nor of a library that we build on."""
    return not is_stable_class(cls) and _is_users_module(cls.__module__)


def is_users_function(function: FunctionType) -> bool:
    return _is_users_module(function.__globals__.get("__name__"))


def _is_users_module(name: Any) -> bool:
    return name == "builtins" or not (is_library(name) or _package(name) == "neurogym_fast")
