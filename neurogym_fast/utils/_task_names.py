"""Tasks named by text: an id, a collection or `file.py:Class`."""

import hashlib
import sys
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym

from neurogym_fast._base.errors import suggestion
from neurogym_fast._datasets.resolver import as_env
from neurogym_fast.envs import registration
from neurogym_fast.envs.collections import _COLLECTIONS


def names_a_file(name: str) -> bool:
    return name.endswith(".py") or ".py:" in name


def full_name(name: str) -> str:
    """Return the one spelling of a task's name: an id with its version, or a file without its folder."""
    if name in _COLLECTIONS:
        return name
    if names_a_file(name):
        return Path(name).name
    try:
        return registration._find(name).id.removeprefix(registration._NAMESPACE)
    except gym.error.NameNotFound:
        if hint := suggestion(name, _COLLECTIONS):
            raise ValueError(f"Unknown task {name!r}.{hint}") from None
        raise


def build(name: str, kwargs: dict[str, Any]) -> Any:
    """Return the named task. A collection is one env that draws a task for each trial, with a rule input."""
    if names_a_file(name):
        return as_env(creator_in_file(name), kwargs)
    full_name(name)  # a misspelt collection gets its own hint
    return as_env(name, kwargs)


def creator_in_file(name: str) -> Callable[..., Any]:
    """Run the file of `file.py:Class`, and return that class or function."""
    file, _, attribute = name.rpartition(":") if ".py:" in name else (name, "", "")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {file!r}. Name a task as path/to/file.py:Class.")
    module = _run(path)
    found = getattr(module, attribute, None)
    if callable(found):
        return found
    classes = [
        key
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, gym.Env) and value.__module__ == module.__name__
    ]
    problem = f"{file} has no class {attribute!r}" if attribute else f"Name the class, as in {file}:Class"
    raise ValueError(f"{problem}. Its tasks: {', '.join(classes) or 'none'}.")


def _run(path: Path) -> ModuleType:
    # Under its own name, a file called random.py or tasks.py could replace a module that is in use.
    source = path.read_bytes()
    name = f"_task_file_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        spec: Any = spec_from_file_location(name, path)
        module = sys.modules[name] = module_from_spec(spec)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # it may import its neighbours, now or in a method
        try:
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
