"""Noticing draws that cannot follow a Dataset's seed: from Python's `random`, or a global generator."""

import random
from types import FunctionType
from typing import Any

import numpy as np

from neurogym_fast._batch.inspection import running_methods
from neurogym_fast._batch.template import Copy

_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)


class OutsideDraws:
    """Remembers the state of each generator that a task's code can reach outside the task."""

    def __init__(self, copy: Copy) -> None:
        self._sources: dict[str, Any] = {"Python's random module": random}
        classes: set[Any] = {
            type(layer) for layer in copy.layers if not type(layer).__module__.startswith("neurogym_fast.")
        }
        functions = [method for cls in classes for method in running_methods(cls)]
        for layer in copy.layers:
            timing = vars(layer).get("timing") or {}
            functions += [item for item in timing.values() if isinstance(item, FunctionType)]
        named = [item for cls in classes for base in cls.__mro__ for item in vars(base).items()]
        for function in functions:
            named += [(name, function.__globals__.get(name)) for name in function.__code__.co_names]
            cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            named += [(name, cell.cell_contents) for name, cell in cells]
        self._sources |= {
            f"the generator {name!r}": item for name, item in named if isinstance(item, _GENERATORS)
        }
        self._before = self._states()

    def _states(self) -> list[Any]:
        return [
            source.getstate() if hasattr(source, "getstate") else _plain(source._bit_generator.state)
            for source in self._sources.values()
        ]

    def warning(self) -> str | None:
        """Return what to tell the user, if a source has been drawn from since this object was made."""
        for name, before, after in zip(self._sources, self._before, self._states(), strict=True):
            if before != after:
                return (
                    f"The task draws from {name}, which the seed does not reach, so its trials will not "
                    "repeat. Draw from self.rng."
                )
        return None


def _plain(state: Any) -> Any:
    if isinstance(state, dict):
        return [_plain(item) for item in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state
