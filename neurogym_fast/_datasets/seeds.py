"""Where a dataset without a seed takes one from: its env, or the global generators that its task uses."""

import hashlib
import os
import random
from typing import Any

import numpy as np

from neurogym_fast._base.layers import tasks_in
from neurogym_fast._batch.executor import Executor
from neurogym_fast._random.seeding import seeding_of
from neurogym_fast._random.stand_ins import users_global

_MT_WORDS = 624
_FILLER, _ARRAY_MARK = 1812433253, 1 << 31  # of the two ways in which MT19937 is seeded


def mixed(*seeds: Any) -> int:
    """Return one seed that depends on all these numbers, bytes and nested sequences of them."""
    return int.from_bytes(hashlib.blake2b(repr(_plain(seeds)).encode(), digest_size=16).digest(), "little")


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def inherited_seed(*envs: Any) -> int | None:
    """Return the next of the seeds that follow from those that the user has given to these envs, if any.

    So two datasets of one env differ, and a run repeats. The env's own draws do not move.
    """
    found = (seeding_of(task) for env in envs for task in tasks_in(env))
    seedings = [seeding for seeding in found if seeding and seeding.process == os.getpid()]
    seed = mixed([(seeding.seed, seeding.children) for seeding in seedings]) if seedings else None
    for seeding in seedings:
        seeding.children += 1
    return seed


def global_seed(executor: Executor, inherited: int | None = None, *, only_fresh: bool = False) -> int | None:
    """Draw a seed from the generators outside the executor's task that it draws from.

    `np.random` counts only if the user has seeded it. The others cannot tell, so they count unless the env
    has given an `inherited` seed.

    Args:
        only_fresh: Only from those from which nothing has been drawn since they were seeded.
    """
    seeds = [
        _numpy_seed(executor, only_fresh),
        _outside_seed(executor, only_fresh) if inherited is None else None,
    ]
    return seeds[0] if seeds[1] is None else mixed(*seeds)


def _numpy_seed(executor: Executor, only_fresh: bool) -> int | None:
    if (only_fresh and not executor.generators.drew_global) or not _is_seeded(only_fresh):
        return None
    if not executor.generators.drew_global:
        executor.try_out()
    return seed_from_global() if executor.generators.drew_global else None


def _outside_seed(executor: Executor, only_fresh: bool) -> int | None:
    outside = executor.generators.outside
    if not outside.places:
        return None
    if not only_fresh and not outside.used():
        executor.try_out()
    with users_global():
        used, earlier = outside.used(), outside.seeded_from
        chosen = [each for each in used if not only_fresh or _is_new(each, earlier)]
        outside.seeded_from = used
        return mixed([each.random() for each in chosen for _ in range(2)]) if chosen else None


def _is_new(generator: Any, earlier: list[Any]) -> bool:
    """Whether a generator has just been made or seeded."""
    if type(generator) is random.Random:
        return generator.getstate()[1][-1] == _MT_WORDS
    is_replaced = bool(earlier) and not any(generator is each for each in earlier)
    return is_replaced or _is_fresh(generator._bit_generator)


def seed_from_global() -> int | None:
    """Draw a seed from `np.random`, if the user has seeded that."""
    return mixed(np.random.randint(2**32, size=4, dtype=np.int64)) if _is_seeded(False) else None


def _is_seeded(only_fresh: bool) -> bool:
    with users_global() as bits:  # `np.random.seed` discards the seed sequence that NumPy starts with
        return getattr(bits, "seed_seq", None) is None and (not only_fresh or _is_fresh(bits))


def _is_fresh(bits: Any) -> bool:
    if type(bits) is not np.random.MT19937:
        return False
    state = bits.state["state"]
    first, second = state["key"][:2].tolist()
    follows = second == (_FILLER * (first ^ first >> 30) + 1) % 2**32
    return state["pos"] == len(state["key"]) and (follows or first == _ARRAY_MARK)
