"""Resetting a copy of a task for batches, and observing whether its `reset` draws."""

import random
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from neurogym_fast._base.layers import is_built_in
from neurogym_fast._random.stand_ins import Generators, stand_in_of
from neurogym_fast._template.fingerprints import Fingerprint

if TYPE_CHECKING:
    from neurogym_fast._template.template import Copy

_REPEATS = 12  # a coin toss that no generator of ours sees gives one side this often once in 2,048 tasks
_CLOCK = frozenset({"t", "t_ind", "num_tr", "performance", "spec", "_cached_spec", "_notices", "new_trial"})


class DrawingReset(NamedTuple):
    """A user's `reset` that must run for each column. It `needs_seed` if it makes generators from it.

    It `is_on_stream` if all that it draws comes from the batch's generators.
    """

    owner: str
    needs_seed: bool = False
    is_on_stream: bool = False


class _NoTrials:
    def __init__(self, task: Any) -> None:
        self.unwrapped = task

    def new_trial(self) -> None:
        pass


def reset_without_trials(copy: "Copy", **arguments: Any) -> None:
    """What a trial drew here, such as a first block, all columns and all seeds would share."""
    tops = [(layer, layer._top) for layer in copy.layers if "_top" in vars(layer)]
    for task, _ in tops:
        task._top = _NoTrials(task)
    try:
        copy.env.reset(**arguments)
        needs_trial = False
    except (AttributeError, KeyError, TypeError):  # the task's own reset reads the first trial
        needs_trial = True
    for task, top in tops:
        task._top = top
    if needs_trial:
        copy.env.reset(**arguments)


def has_own_reset(layer: Any) -> bool:
    """Whether a user has written a `reset` for this task or wrapper."""
    bases = (base for base in type(layer).__mro__ if "reset" in vars(base))
    return not all(map(is_built_in, bases))


def observe_reset(copy: "Copy", generators: Generators, outputs: frozenset[str]) -> DrawingReset | None:
    """Reset clones of `copy` to see whether that draws. Call this inside `diverting_global`.

    Args:
        outputs: The attributes that each trial replaces.
    """
    owners = [number for number, layer in enumerate(copy.layers) if has_own_reset(layer)]
    if not owners:
        return None
    name = type(copy.layers[owners[0]]).__name__
    first = _Run(copy, generators, outputs)
    if first.drew_outside:
        return DrawingReset(name)
    repeats = 1 if first.drew else _REPEATS - 1
    if all(_Run(copy, generators, outputs).outcome == first.outcome for _ in range(repeats)):
        return DrawingReset(name, is_on_stream=True) if first.drew else None
    try:
        seeded = {_Run(copy, generators, outputs, seed=0).outcome for _ in range(2)}
    except Exception:  # it takes no seed, or cannot run with one
        return DrawingReset(name)
    return DrawingReset(name, needs_seed=len(seeded) == 1)


class _Run:
    """One reset of a clone.

    Attributes:
        outcome: A digest of the state that it leaves.
        drew: Whether that depends on the batch's generators, apart from those of schedules.
        drew_outside: Whether it used Python's `random` itself, and not a stand-in.
    """

    def __init__(
        self, copy: "Copy", generators: Generators, outputs: frozenset[str], **arguments: Any
    ) -> None:
        self._copy, self._skipped = (copy := copy.clone()), outputs | _CLOCK
        found = [stand_in_of(item) for path, item in copy.generators() if path[1:2] != ("schedule",)]
        self._sources = [generators._global, *generators.outside.sources]
        self._sources += [rng._source for rng in found if rng is not None]
        self.drew = self._trial_drew = False
        self._depth = 0
        for layer in copy.layers:
            if hasattr(type(layer), "new_trial"):
                vars(layer)["new_trial"] = self._observed(layer.new_trial)

        before, outside = self._digest(own_only=True), random.getstate()
        generators.start((0, 0, 0), 0, 0)
        self._take_draws()
        reset_without_trials(copy, **arguments)
        self.drew |= self._take_draws() or (self._trial_drew and self._digest(own_only=True) != before)
        self.drew_outside = random.getstate() != outside
        self.outcome = self._digest()

    def _observed(self, new_trial: Callable[..., Any]) -> Callable[..., Any]:
        """A trial's draws count only if they leave something behind."""

        def run(**keywords: Any) -> Any:
            self.drew |= not self._depth and self._take_draws()
            self._depth += 1
            try:
                return new_trial(**keywords)
            finally:
                self._depth -= 1
                self._trial_drew |= self._take_draws()

        return run

    def _take_draws(self) -> bool:
        drew = any(source.used for source in self._sources)
        for source in self._sources:
            source.used = False
        return drew

    def _digest(self, own_only: bool = False) -> bytes:
        layers = self._copy.layers
        own = [layer for layer in layers if not type(layer).__module__.startswith("neurogym_fast.")]
        return b"".join(
            Fingerprint(item).digest
            for layer in (own if own_only else layers)
            for name, item in vars(layer).items()
            if name not in self._skipped
        )
