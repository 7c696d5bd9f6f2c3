"""Finds the names under which users' code can reach generators that are no part of its task."""

import random
from collections.abc import Iterable
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from neurogym_fast._base.origins import is_library, is_users, is_users_function
from neurogym_fast._random.outside import ORIGINALS, Place, generator_behind
from neurogym_fast._template.inspection import nested_code

_PLAIN = {type(None), bool, int, float, str}
_EMPTY_CELL: Any = CellType()  # it is less than any other, whatever that holds
_FOREIGN = ("site-packages", "dist-packages")


def outside_places(layers: Iterable[Any]) -> list[Place]:
    """Go through these tasks and wrappers, and through the users' functions and classes that they name."""
    places: list[Place] = []
    waiting, seen = list(layers), set()
    own = {type(layer).__module__.partition(".")[0] for layer in waiting}

    def is_followed(module: Any, file: Any) -> bool:
        """Installed libraries are left out, unless the task is from one."""
        return str(module).partition(".")[0] in own or not any(part in str(file) for part in _FOREIGN)

    def look_up(owner: Any, items: Any, names: Iterable[str]) -> None:
        for name in names:
            value = ORIGINALS.get(id(items[name]), items[name])
            if generator_behind(value) is not None:
                places.append((owner, name))
            elif type(value) not in _PLAIN:
                waiting.append(value)

    layer_ids = set(map(id, waiting))
    for value in waiting:
        if id(value) in seen:
            continue
        seen.add(id(value))
        kind: Any = type(value)
        if kind is FunctionType:
            if is_users_function(value) and is_followed(value.__module__, value.__code__.co_filename):
                names = {name for code in nested_code(value.__code__) for name in code.co_names}
                scopes = [value.__globals__]
                for scope in scopes:
                    used = sorted(name for name in names if name in scope)
                    look_up(scope, scope, used)
                    for module in (scope[name] for name in used if isinstance(scope[name], ModuleType)):
                        is_open = not is_library(module.__name__) and is_followed(
                            module.__name__, vars(module).get("__file__")
                        )
                        if (module is random or is_open) and not any(vars(module) is each for each in scopes):
                            scopes.append(vars(module))
                waiting += [cell.cell_contents for cell in value.__closure__ or () if cell > _EMPTY_CELL]
        elif isinstance(value, type):
            for base in filter(is_users, value.__mro__):
                look_up(base, vars(base), vars(base))
        elif kind in (MethodType, staticmethod, classmethod, property, partial):
            waiting.append(
                value.fget if kind is property else value.func if kind is partial else value.__func__
            )
        elif kind in (dict, list, tuple):
            waiting += [
                item for item in (value.values() if kind is dict else value) if type(item) not in _PLAIN
            ]
        elif id(value) in layer_ids or (is_users(kind) and not isinstance(value, ModuleType)):
            waiting += [kind, getattr(value, "__dict__", None)]
    return places
