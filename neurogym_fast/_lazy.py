"""Package attributes that are imported on first use, which keeps `import neurogym_fast` quick."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def lazy_names(package: str, names: dict[str, str]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return `__getattr__` and `__dir__` for a package, which then also offers its submodules.

    Args:
        package: The package's `__name__`.
        names: Where each name lives, as "module" or "module:attribute" below `neurogym_fast`.
    """

    def get(name: str) -> Any:
        if name in names:
            module, _, attribute = names[name].partition(":")
            found = import_module(f"neurogym_fast.{module}")
            value = getattr(found, attribute) if attribute else found
        elif name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            value = import_module(f"{package}.{name}")
        else:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        setattr(sys.modules[package], name, value)
        return value

    return get, lambda: sorted({*vars(sys.modules[package]), *names})
