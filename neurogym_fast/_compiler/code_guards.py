"""Guards on all that some code can read besides its arguments, where it runs without being traced."""

import enum
import sys
from collections.abc import Iterable
from functools import lru_cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType, SimpleNamespace

import numpy as np

from neurogym_fast._base.origins import (
    HEAP_TYPE,
    is_library,
    is_stable,
    is_stable_class,
    is_users,
    is_users_function,
)
from neurogym_fast._compiler.guards import Guards
from neurogym_fast._compiler.tracer.values import Value
from neurogym_fast._task.rules import StepRule
from neurogym_fast._template.inspection import nested_code

_CONSTANTS = {type(None), type(...), bool, int, float, complex, str, bytes, range, object}
_COMPILED = {"cython_function_or_method", "_ArrayFunctionDispatcher", "_tuplegetter"}
_COMPILED |= {f"{kind}_descriptor" for kind in ("method", "classmethod", "wrapper", "getset", "member")}


def guard_reachable(guards: Guards, roots: Iterable[Value], *, only_ours: bool) -> bool:
    """Guard these objects and all that they hold or name. Return whether all of it can be guarded.

    Args:
        only_ours: Give up at users' code, which may read a file or a clock.
    """
    waiting, seen = list(roots), set()
    for value in waiting:
        if type(value) in _CONSTANTS or id(value) in seen:
            continue
        seen.add(id(value))
        if only_ours and isinstance(value, type) and is_users(value):
            return False
        if only_ours and type(value) is FunctionType and is_users_function(value):
            return False
        if (parts := _guard_one(guards, value)) is None:
            return False
        waiting += parts
    return True


def _guard_one(guards: Guards, value: Value) -> Iterable[Value] | None:
    """Guard one object, and return its parts. None if it is of an unknown kind."""
    kind: Value = type(value)
    if kind is FunctionType:
        return _guard_function(guards, value)
    if isinstance(value, type):
        return _guard_class(guards, value)
    if kind in (dict, list, set, tuple, frozenset) or (kind is np.ndarray and not value.dtype.hasobject):
        guards.add(value)
        return () if kind is np.ndarray else [*value, *value.values()] if kind is dict else value
    if kind in (staticmethod, classmethod):
        return [value.__func__]
    if kind is property:
        return [value.fget, value.fset, value.fdel]
    if kind is BuiltinFunctionType:
        return [value.__self__]
    if kind is partial:
        for name in ("func", "args", "keywords"):
            guards.add_field(value, name)
        return [value.func, value.args, value.keywords]
    if isinstance(value, ModuleType | StepRule | np.number | np.bool_ | np.dtype | np.ufunc):
        return () if is_stable_class(kind) else None
    if kind.__name__ in _COMPILED:
        return () if is_library(getattr(value, "__module__", None) or "builtins") else None
    has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
    is_open = kind is SimpleNamespace or isinstance(value, enum.Enum) or kind.__new__ is object.__new__
    if has_slots or not is_open or not kind.__dictoffset__:
        return None
    guards.add_field(value, "__dict__")
    guards.add_field(value, "__class__")
    return [kind, vars(value)]


def _guard_class(guards: Guards, cls: type) -> Iterable[Value]:
    if not cls.__flags__ & HEAP_TYPE or (is_library(cls.__module__) and not is_stable(cls.__module__)):
        return ()
    guards.add(cls)
    if module := sys.modules.get(cls.__module__):
        guards.add_entry(vars(module), cls.__name__)
    is_read = not is_stable_class(cls)
    members = [
        item
        for name, item in vars(cls).items()
        if callable(item) or hasattr(type(item), "__get__") or (is_read and not name[0] == name[-1] == "_")
    ]
    return [*cls.__bases__, *members]


def _guard_function(guards: Guards, function: FunctionType) -> Iterable[Value]:
    if is_library(function.__globals__.get("__name__")):
        return [vars(function).get("__wrapped__")]
    guards.add_function(function)
    parts = [function.__defaults__, function.__kwdefaults__, vars(function) or None]
    for cell in function.__closure__ or ():
        guards.add(cell)
        try:
            parts.append(cell.cell_contents)
        except ValueError:
            continue
    names = _names_in(function.__code__)
    modules = [*parts, *map(sys.modules.get, names)]
    scopes = [function.__globals__, *(vars(each) for each in modules if _is_open_module(each))]
    for scope in scopes:
        for name in names:
            guards.add_entry(scope, name)
            parts.append(found := scope.get(name))
            if _is_open_module(found) and not any(vars(found) is other for other in scopes):
                scopes.append(vars(found))
    return parts


def _is_open_module(value: Value) -> bool:
    return isinstance(value, ModuleType) and not is_library(value.__name__)


@lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> frozenset[str]:
    return frozenset(name for each in nested_code(code) for name in each.co_names)
