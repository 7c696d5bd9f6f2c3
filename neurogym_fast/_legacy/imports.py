"""Modules under other names: the older paths of this package, and `neurogym` and `gym` on request."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from neurogym_fast._legacy.pickles import FormerModules
from neurogym_fast.envs import _bare_ids

_PACKAGE = "neurogym_fast"
# Paths are below `neurogym_fast`. Each envs.<task module> also stands for envs.native.<task module>.
_OLDER_MODULES = {
    "envs.contextdecisionmaking": "_legacy.tasks",
    "ngym_random": "utils.ngym_random",
    "random": "utils.ngym_random",
    "utils.random": "utils.ngym_random",
}


class _Aliases:
    """An import hook that gives an existing module, never a second copy, for each name it can translate."""

    def __init__(self, translate: Callable[[str], str | None]) -> None:
        self.translate = translate

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        real = self.translate(name)
        if real is None or (real not in sys.modules and find_spec(real) is None):
            return None
        return ModuleSpec(name, self, loader_state=real)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        _alias(module.__name__, module.__spec__.loader_state)


def _alias(name: str, real: str) -> None:
    sys.modules[name] = import_module(real)
    # Importing a submodule binds it in its package, over any object there that has the same name.
    for loaded, module in list(sys.modules.items()):
        if loaded.startswith(f"{real}."):
            sys.modules.setdefault(name + loaded.removeprefix(real), module)


def _current_path(name: str) -> str | None:
    if not name.startswith(f"{_PACKAGE}."):
        return None
    path = name.removeprefix(f"{_PACKAGE}.")
    if path in _OLDER_MODULES:
        return f"{_PACKAGE}.{_OLDER_MODULES[path]}"
    folder, _, module = path.rpartition(".")
    return f"{_PACKAGE}.envs.native.{module}" if folder == "envs" else None


def _redirect(name: str, real: str) -> None:
    def translate(module: str) -> str | None:
        return real + module.removeprefix(name) if module.startswith(f"{name}.") else None

    sys.meta_path.insert(0, _Aliases(translate))
    _alias(name, real)


def install_as_neurogym() -> None:
    """Make `import neurogym` and its submodules give this package, for code that you cannot edit.

    If the old `gym` is not installed, `import gym` then gives Gymnasium. A built-in task's `spec.id`
    becomes its id without a namespace, as in NeuroGym. All this lasts until the process ends. A spawned
    worker process needs its own call. Calling it again does nothing.

    Raises:
        RuntimeError: If the real NeuroGym is already imported.
    """
    present: ModuleType | None = sys.modules.get("neurogym")
    if present is sys.modules[_PACKAGE]:
        return
    if present is not None:
        raise RuntimeError(
            f"NeuroGym is already imported, from {getattr(present, '__file__', None)}. Call "
            "install_as_neurogym() first, before any library that imports neurogym."
        )
    from neurogym_fast._legacy.gym_wrappers import extend_gym_wrappers

    extend_gym_wrappers()
    _redirect("neurogym", _PACKAGE)
    _bare_ids.claim()
    if "gym" not in sys.modules:
        old_gym = find_spec("gym")
        if old_gym is None or old_gym.origin is None:  # without an origin, it is just a folder named gym
            _redirect("gym", "gymnasium")


sys.meta_path += [FormerModules(), _Aliases(_current_path)]  # last, so asked only for what does not exist
