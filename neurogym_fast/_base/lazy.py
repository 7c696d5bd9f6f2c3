"""Module attributes that are imported on first use, which keeps `import neurogym_fast` quick."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def lazy_names(
    package: str, names: dict[str, str], older: dict[str, str] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return `__getattr__` and `__dir__` for a module, which then also has its submodules.

    Args:
        package: The module's `__name__`.
        names: Where each name lives, as "module" or "module:attribute" below `neurogym_fast`.
        older: The same for the names of NeuroGym before 2.1.1, which `dir` does not list.
    """
    places = (older or {}) | names
    has_submodules = hasattr(sys.modules[package], "__path__")

    def get(name: str) -> Any:
        if name in places:
            module, _, attribute = places[name].partition(":")
            found = import_module(f"neurogym_fast.{module}")
            value = getattr(found, attribute) if attribute else found
        elif has_submodules and name.isidentifier() and name[0] != "_" and find_spec(f"{package}.{name}"):
            value = import_module(f"{package}.{name}")
        else:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        setattr(sys.modules[package], name, value)
        return value

    return get, lambda: sorted({*vars(sys.modules[package]), *names})
