"""Noticing draws that cannot follow a Dataset's seed: from Python's `random`, or a global generator."""

import random
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from neurogym_fast._base.errors import Notices
from neurogym_fast._compiler.guards import Guards
from neurogym_fast._template.fingerprints import plain_state
from neurogym_fast._template.inspection import running_methods
from neurogym_fast._template.template import Copy

_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)
_Result = TypeVar("_Result")


class UnseededDraws:
    """Knows the generators that a task's code can reach outside the task."""

    _guards: Guards | None = None  # on the places where the sources were looked for

    def __init__(self, copy: Copy, notices: Notices) -> None:
        self._copy, self._notices = copy, notices
        self._has_warned = False
        self._sources: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sources": {}, "_guards": None}

    def run(self, work: Callable[..., _Result], *args: Any, watching: bool) -> _Result:
        """Return `work(*args)`. When `watching`, warn once if it draws from one of them."""
        if self._has_warned or not watching:
            return work(*args)
        if self._guards is None or self._guards.has_changed():
            self._look()
        before = {name: _state_of(source) for name, source in self._sources.items()}
        result = work(*args)
        for name, source in self._sources.items():
            if _state_of(source) != before[name]:
                self._has_warned = True
                self._notices.warn(
                    f"The task draws from {name}, which the seed does not reach, so its trials will not "
                    "repeat. Draw from self.rng."
                )
                break
        return result

    def sources(self) -> list[Any]:
        """Return the generators."""
        self._look()
        return list(self._sources.values())

    def _look(self) -> None:
        layers, guards = self._copy.layers, Guards()
        classes: set[Any] = {
            type(layer) for layer in layers if not type(layer).__module__.startswith("neurogym_fast.")
        }
        functions = [method for cls in classes for method in running_methods(cls)]
        for layer in layers:
            timing = vars(layer).get("timing") or {}
            guards.add_entry(vars(layer), "timing")
            guards.add(timing)
            functions += [item for item in timing.values() if isinstance(item, FunctionType)]
        mentioned = {name for function in functions for name in function.__code__.co_names}
        named = []
        for base in (base for cls in classes for base in cls.__mro__):
            named += vars(base).items()
            for name in mentioned.union(vars(base)):
                guards.add_entry(base, name)
        for function in functions:
            for name in function.__code__.co_names:
                named.append((name, function.__globals__.get(name)))
                guards.add_entry(function.__globals__, name)
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                named.append((name, cell.cell_contents))
                guards.add(cell)
        found = {f"the generator {name!r}": item for name, item in named if isinstance(item, _GENERATORS)}
        self._sources, self._guards = {"Python's random module": random} | found, guards


def _state_of(source: Any) -> Any:
    return source.getstate() if hasattr(source, "getstate") else plain_state(source)
