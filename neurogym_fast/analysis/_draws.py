"""Running a task in Python while its random draws are recorded, and some of them are replaced."""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from types import MethodType
from typing import Any

import numpy as np

from neurogym_fast._batch.column_state import Trial
from neurogym_fast._batch.describing import MetadataDescriber
from neurogym_fast._batch.executor import WARM_UP_TRIALS, Executor
from neurogym_fast._datasets.conditions import Conditions
from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast._datasets.trial_source import TrialSource
from neurogym_fast._random.stand_ins import Generators, stand_in_of
from neurogym_fast._runtime.columns import Key
from neurogym_fast._template.template import Copy

# The methods that draw normals, and the argument that has their mean.
_NORMAL = {"randn": "", "standard_normal": "", "normal": "loc", "multivariate_normal": "mean"}
_NO_VALUES = {"seed", "get_state", "set_state", "shuffle", "bytes", "spawn", "bit_generator"}
_PLUMBING = ("neurogym_fast._", __name__, "random", "numpy")  # modules that only pass a task's draw on
_RUN_TRIAL = MetadataDescriber.run_trial.__code__


@dataclass(eq=False)
class Draw:
    """One call of a generator in a task's code, as reached by one chain of calls.

    Attributes:
        place: Its file and line.
        has_rows: Whether it gives arrays of two or more axes.
        counts: The number of values that it has given in each trial in which it ran.
    """

    place: str
    is_normal: bool
    is_add_randn: bool
    has_rows: bool
    counts: Counter[int] = field(default_factory=Counter)


class Recorder(MetadataDescriber):
    """Gives the trials of `sample_trials`. A replaced draw is still made, so that all others stay the same.

    Attributes:
        draws: Those that have been seen, by their chain of calls.
        has_missed: Whether a trial has drawn from `np.random` under a name that cannot be replaced.
    """

    def __init__(self, env: Any, seed: int, conditions: Conditions) -> None:
        super().__init__()
        self.draws: dict[Any, Draw] = {}
        self.has_missed = self._used_global = False
        self._seed, self._conditions = seed, conditions
        self._listener: int | None = None  # the thread whose next call of a generator is recorded
        self._source = source = TrialSource(env, plan=False)
        self._generators = source.executor.generators
        source.executor = Executor(self._generators, source.executor.groups, source.spaces, self, False)

    def run(self, count: int, replaced: Collection[Draw] = (), batch_first: bool = True) -> TrialBatch:
        """Return the first trials, in which `replaced` draws give their mean if normal, or new values."""
        self._replaced, self._other = replaced, np.random.default_rng(0)
        self._own = {name: vars(np.random)[name] for name in _methods(np.random.RandomState, vars(np.random))}
        self._hooks = {name: self._hook(method, name, np.random) for name, method in self._own.items()}
        first = {name: values[:count] for name, values in self._conditions.varying.items()}
        wanted = Conditions(self._conditions.given | first, count)
        self._source.start(self._seed, (0,), wanted)
        return self._source.next_batch(wanted, batch_first)

    def prepare(self, copy: Copy) -> None:
        super().prepare(copy)
        for layer in copy.layers:
            if hasattr(type(layer), "add_randn"):
                vars(layer).setdefault("add_randn", MethodType(_add_randn, layer))
        outside = [own for _, own, _ in self._generators.outside._known.values()]
        found = [*(item for _, item in copy.generators()), *outside]
        for rng in {
            id(each): each for item in found for each in (item, getattr(item, "_rng", item))
        }.values():
            if stand_in_of(rng) is not None:
                kind = np.random.Generator if isinstance(rng, np.random.Generator) else np.random.RandomState
                for name in _methods(kind, dir(rng)):
                    vars(rng).pop(name, None)
                    vars(rng)[name] = self._hook(getattr(rng, name), name, rng)

    def run_trial(  # type: ignore[override]
        self, copy: Copy, generators: Generators, key: Key, column: int, trial: int, keywords: dict[str, Any]
    ) -> Trial:
        self._trial, self._listener = trial - WARM_UP_TRIALS, threading.get_ident()
        vars(np.random).update(self._hooks)
        try:
            return super().run_trial(copy, generators, key, column, trial, keywords)
        finally:
            vars(np.random).update(self._own)
            self.has_missed |= generators._global.used
            generators._global.used |= self._used_global
            self._listener, self._used_global = None, False

    def _hook(self, method: Callable[..., Any], name: str, owner: Any) -> Callable[..., Any]:
        shared = self._generators._global

        def draw(*args: Any, **kwargs: Any) -> Any:
            if (listener := self._listener) != threading.get_ident():
                return method(*args, **kwargs)
            self.has_missed |= shared.used
            self._listener = None  # one method may call another
            try:
                values = method(*args, **kwargs)
            finally:
                self._listener = listener
                self._used_global, shared.used = self._used_global or shared.used, False
            if self._note(name, values) not in self._replaced:
                return values
            if name in _NORMAL:
                mean = args[0] if args and _NORMAL[name] else kwargs.get(_NORMAL[name], 0)
                if not isinstance(values, np.ndarray):
                    return float(mean)
                values[...] = mean
                return values
            is_new_style = isinstance(owner, np.random.Generator)
            other = self._other if is_new_style else np.random.RandomState(self._other.bit_generator)
            return getattr(other, name)(*args, **kwargs)

        return draw

    def _note(self, name: str, values: Any) -> Draw:
        frames, frame = [], sys._getframe(2)
        while frame.f_code is not _RUN_TRIAL and frame.f_back is not None:
            frames.append(frame)
            frame = frame.f_back
        chain = tuple((id(each.f_code), each.f_lasti) for each in frames)
        if chain not in self.draws:
            own = (each for each in frames if not each.f_globals.get("__name__", "").startswith(_PLUMBING))
            frame = next(own, frame)
            self.draws[chain] = Draw(
                f"{frame.f_code.co_filename}:{frame.f_lineno}",
                is_normal=name in _NORMAL,
                is_add_randn=any(each.f_code is _add_randn.__code__ for each in frames),
                has_rows=getattr(values, "ndim", 0) > 1,
            )
        if not self._replaced and self._trial >= 0:
            self.draws[chain].counts[self._trial] += getattr(values, "size", 1)
        return self.draws[chain]


def _add_randn(task: Any, *args: Any, **kwargs: Any) -> Any:
    """Leave a frame on the stack, which the compiled method does not."""
    return type(task).add_randn(task, *args, **kwargs)


def _methods(kind: type, present: Collection[str]) -> list[str]:
    return [name for name in vars(kind) if name[0] != "_" and name not in _NO_VALUES and name in present]
