"""Draws that a seed does not reach, and which seed that is."""

import hashlib
import math
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from neurogym_fast._base.layers import first_with
from neurogym_fast._check.batches import conditions_of, dataset_of, source_of
from neurogym_fast._check.playing import Played, Player
from neurogym_fast._check.report import Finding
from neurogym_fast._check.subject import Subject
from neurogym_fast._random.outside import generator_behind
from neurogym_fast._random.stand_ins import GLOBAL_RNG
from neurogym_fast._template.fingerprints import plain_state
from neurogym_fast._template.outside_generators import outside_places
from neurogym_fast._template.template import Copy, Path

_BUILDS, _TRIALS_A_BUILD = 10, 40  # two builds may well draw the same in `__init__`
_UNKNOWN = (
    "a source that could not be named, such as a generator that a function has captured or that a trial "
    "makes without a seed"
)

Example = tuple[int, str, dict[Any, Any]]  # a trial's number, its source and its conditions
Run = list[tuple[bytes, Example]]


def unseeded_draws(subject: Subject, trials: int, batch_trials: int) -> Iterator[Finding]:
    """Compare runs from one seed. `batch_trials` is 0 for a task that has no batches."""

    def verdict(env_misses: Any, dataset_misses: Any) -> str:
        if env_misses and dataset_misses:
            return "Neither env.seed nor a dataset's seed reaches it."
        if dataset_misses:
            return "A dataset's seed does not reach it, but env.seed does."
        return "env.seed does not reach it" + (
            ", but datasets do follow their seed." if batch_trials else "."
        )

    def drawn_from(sources: list[str], said: str, example: Any) -> Finding:
        message = f"The task draws from {' and '.join(sources)}. {said} Draw from self.rng."
        return Finding("unseeded-draw", message, *example)

    one, other = _unlike_copies(subject)
    watch = _Sources(one, subject)
    in_env = _first_difference(_played(subject, one, trials), _played(subject, other, trials))
    named, kept = watch.used()
    in_batch = None
    if batch_trials:
        in_batch = _first_difference(
            *(_sampled(subject, env, batch_trials) for env in _unlike_copies(subject))
        )
    if in_env and named:  # a dataset has stand-ins for all of these
        yield drawn_from(named, verdict(True, False), in_env)
    if in_batch or (in_env and (kept or not named)):
        yield drawn_from(kept or [_UNKNOWN], verdict(in_env, in_batch), in_batch or in_env)
    if in_env or in_batch:
        return

    if hasattr(first_with(one, "seed"), "seed"):
        runs = (_played(subject, env, min(trials, 100), by_reset=False) for env in _unlike_copies(subject))
        if found := _first_difference(*runs):
            said = "env.seed does not reach it, but reset(seed=...) does."
            yield drawn_from(["a generator such as self.np_random"], said, found)

    if subject.can_rebuild:
        in_env = _between_builds(
            subject, lambda env: _played(subject, env, min(math.ceil(trials / _BUILDS), _TRIALS_A_BUILD))
        )
        count = min(math.ceil(batch_trials / _BUILDS), _TRIALS_A_BUILD)
        in_batch = _between_builds(subject, lambda env: _sampled(subject, env, count)) if count else None
        if found := in_env or in_batch:
            message = (
                f"The trials depend on what __init__ draws. {verdict(in_env, in_batch)} Draw it in "
                "_new_trial, or from a seed that __init__ is given."
            )
            yield Finding("unseeded-draw", message, *found)


def _generators(env: Any) -> list[tuple[Path, Any]]:
    """Return the generators that an env keeps, NumPy's and Python's."""
    copy = Copy.of(env)
    return [*copy.generators(), *(each for each in copy.walk() if type(each[1]) is random.Random)]


def _unlike_copies(subject: Subject) -> list[Any]:
    """Return two copies whose generators differ. Plain copies would repeat each other without any seed."""
    envs = [subject.copy(), subject.copy()]
    for _, generator in _generators(envs[1]):
        for _ in range(3):
            generator.random()
    return envs


class _Sources:
    """The generators that a copy of a task can reach, and that its seed does not set."""

    def __init__(self, env: Any, subject: Subject) -> None:
        probes = _unlike_copies(subject)
        for probe in probes:
            Player(subject, probe)
        one, other = ({path: _state(generator) for path, generator in _generators(probe)} for probe in probes)
        self._own = {
            ".".join(["self", *map(str, path[1:])]): generator
            for path, generator in _generators(env)
            if one.get(path) != other.get(path)
        }
        self._all = {"np.random": GLOBAL_RNG, "Python's random": generator_behind(random.random), **self._own}
        for owner, name in outside_places(Copy.of(env).layers):
            generator = generator_behind((vars(owner) if isinstance(owner, type) else owner)[name])
            if not any(generator is known for known in self._all.values()):
                self._all[f"{owner.__name__}.{name}" if isinstance(owner, type) else f"the global {name}"] = (
                    generator
                )
        self._before = {name: _state(generator) for name, generator in self._all.items()}

    def used(self) -> tuple[list[str], list[str]]:
        """Name those that have been drawn from since. Second come Python's generators that the task keeps."""
        names = [name for name, generator in self._all.items() if _state(generator) != self._before[name]]
        kept = [name for name in names if isinstance(self._own.get(name), random.Random)]
        return [name for name in names if name not in kept], kept


def _state(generator: Any) -> Any:
    return generator.getstate() if isinstance(generator, random.Random) else plain_state(generator)


def _between_builds(subject: Subject, run: Callable[[Any], Run]) -> Example | None:
    first = run(subject.rebuild())
    differences = (_first_difference(first, run(subject.rebuild())) for _ in range(_BUILDS - 1))
    return next(filter(None, differences), None)


def _first_difference(one: Run, other: Run) -> Example | None:
    return next(
        (example for (own, example), (theirs, _) in zip(one, other, strict=False) if own != theirs), None
    )


def _played(subject: Subject, env: Any, count: int, by_reset: bool = True) -> Run:
    trials = Player(subject, env, by_reset=by_reset).trials(count)
    return [(_digest_of(trial), (trial.number, trial.source, trial.conditions)) for trial in trials]


def _sampled(subject: Subject, env: Any, count: int) -> Run:
    batch = dataset_of(env, count, subject.seed)()
    return [
        (
            _digest(batch.ob[i, :length], batch.gt[i, :length]),
            (i, source_of(subject.seed), conditions_of(batch, i)),
        )
        for i, length in enumerate(batch.lengths)
    ]


def _digest_of(trial: Played) -> bytes:
    return _digest(trial.ob, trial.gt, np.array(trial.rewards), *trial.seen)


def _digest(*parts: Any) -> bytes:
    digest = hashlib.blake2b(digest_size=16)
    for part in parts:
        is_numeric = isinstance(part, np.ndarray) and not part.dtype.hasobject
        digest.update(part.tobytes() if is_numeric else repr(part).encode())
    return digest.digest()
