"""Which seed each env follows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._base.errors import check_count


class Source(NamedTuple):
    """Envs that follow one seed.

    Attributes:
        columns: For each of `envs`, which of the seed's streams it has. One seed for all envs gives each the
            stream with its own number. A seed from a list gives its env the first.
        is_new: Whether the seed has just been given, and no reset has used it yet.
    """

    seeds: np.random.SeedSequence
    envs: np.ndarray
    columns: np.ndarray
    is_new: bool = False

    def child(self) -> "Source":
        """Return the same envs, with seeds that no earlier call has given."""
        return self._replace(seeds=self.seeds.spawn(1)[0])

    def among(self, which: np.ndarray) -> "Source":
        kept = which[self.envs]
        return self._replace(envs=self.envs[kept], columns=self.columns[kept])

    def is_shared_by(self, count: int) -> bool:
        """Whether all `count` envs follow this seed."""
        return len(self.envs) == count


def _shared(seeds: np.random.SeedSequence, count: int, is_new: bool) -> Source:
    return Source(seeds, np.arange(count), np.arange(count), is_new)


def given(seed: Any, count: int) -> list[Source]:
    """Return the sources for the `seed` of `reset`: None, a number, or a number or None for each env."""
    if seed is None:
        return []
    if isinstance(seed, np.ndarray):
        return given(seed.tolist(), count)
    if not isinstance(seed, Sequence) or isinstance(seed, str | bytes):
        return [_shared(_sequence(seed), count, True)]
    if len(seed) != count:
        raise ValueError(f"A list of seeds needs one for each of the {count} envs, not {len(seed)}.")
    return [
        Source(_sequence(own), np.array([env]), np.array([0]), True)
        for env, own in enumerate(seed)
        if own is not None
    ]


def _sequence(seed: Any) -> np.random.SeedSequence:
    return np.random.SeedSequence(check_count("seed", seed, minimum=0))


def among(sources: Sequence[Source], which: np.ndarray) -> list[Source]:
    """Return the sources that these envs follow, without all other envs."""
    return [kept for source in sources if len((kept := source.among(which)).envs)]


def envs_of(sources: Sequence[Source], count: int) -> np.ndarray:
    """Return the mask of the envs that follow these sources."""
    mask = np.zeros(count, bool)
    for source in sources:
        mask[source.envs] = True
    return mask


def followed(
    seeds: np.random.SeedSequence, apart: Sequence[Source], count: int, is_new: bool
) -> list[Source]:
    """Return the sources of all envs, of which those that are not `apart` follow `seeds`."""
    return [_shared(seeds, count, is_new).among(~envs_of(apart, count)), *apart]
