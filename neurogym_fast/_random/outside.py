"""Generators that are no part of a task: Python's `random`, and those in globals and class attributes.

While a dataset's trials run, the names by which the task's code reaches them hold stand-ins. Those serve the
running thread from the stream, and pass the calls of other threads on to the originals.
"""

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import BuiltinFunctionType, MethodType
from typing import Any

import numpy as np

from neurogym_fast._base import forks
from neurogym_fast._random.python_random import StreamRandom

Place = tuple[dict[str, Any] | type, str]  # a module's globals or a class, and a name in it
ORIGINALS: dict[int, Any] = {}  # by the id of what stands in for each at present
_replaced: list[tuple[Place, Any, Any]] = []
_UNUSED = np.random.SFC64(0)
_KNOWN = (random.Random, np.random.RandomState, np.random.Generator)  # a subclass may have methods of its own


def generator_behind(value: Any) -> Any:
    """Return a generator, or the one whose method this is. None for all else, and for `np.random` itself."""
    owner = value.__self__ if type(value) in (MethodType, BuiltinFunctionType) else value
    return owner if type(owner) in _KNOWN and owner is not np.random.mtrand._rand else None


def _get(place: Place) -> Any:
    owner, name = place
    return (vars(owner) if isinstance(owner, type) else owner).get(name)


def _set(place: Place, value: Any) -> None:
    owner, name = place
    if isinstance(owner, type):
        setattr(owner, name, value)
    else:
        owner[name] = value


class Outside:
    """The places from which one dataset's tasks can take such generators.

    Args:
        stand_in: Returns a new stand-in for a generator of NumPy.
    """

    def __init__(self, stand_in: Callable[[Any], Any]) -> None:
        self.places: dict[tuple[int, str], Place] = {}
        self.seeded_from: list[Any] = []  # the generators from which the dataset last took a seed
        self._stand_in = stand_in
        self._known: dict[int, tuple[Any, Any, Any]] = {}  # by id, each original, its stand-in and its bits
        self._places_of: dict[
            int, list[tuple[int, str]]
        ] = {}  # likewise, the keys of the places that have it
        self._used: set[tuple[int, str]] = set()
        self._methods: dict[tuple[int, str], Any] = {}

    def add(self, places: list[Place]) -> None:
        self.places |= {(id(owner), name): (owner, name) for owner, name in places}

    @staticmethod
    def _present(places: Iterable[Place]) -> list[Any]:
        found = (generator_behind(ORIGINALS.get(id(value), value)) for value in map(_get, places))
        return list({id(each): each for each in found if each is not None}.values())

    def refresh(self) -> None:
        """Return all stand-ins to the stream."""
        for key, (_, _, bits) in self._known.items():
            if bits.refresh():
                self._used.update(self._places_of[key])

    def used(self) -> list[Any]:
        """Return the generators that are now in the places through which trials have drawn."""
        self._used.update(
            place for key, entry in self._known.items() if entry[2].used for place in self._places_of[key]
        )
        return self._present(place for key, place in self.places.items() if key in self._used)

    @property
    def sources(self) -> list[Any]:
        return [bits for _, _, bits in self._known.values()]

    def _replacement(self, value: Any, original: Any) -> Any:
        if id(original) not in self._known:
            if type(original) is random.Random:
                rng = self._stand_in(np.random.mtrand._rand)
                own = StreamRandom(rng, original)
            else:
                own = self._stand_in(original)
                rng = getattr(own, "_rng", own)
            self._known[id(original)] = original, own, rng._source
        _, own, bits = self._known[id(original)]
        bits.stand_in_for(getattr(original, "_bit_generator", _UNUSED))
        if value is original:
            return own
        return self._methods.setdefault((id(original), value.__name__), getattr(own, value.__name__))

    @contextmanager
    def diverting(self) -> Iterator[None]:
        """The caller holds the lock of `np.random`."""
        first = len(_replaced)
        present = {id(each) for each in self._present(self.places.values())}
        self.refresh()
        self._places_of = {key: [] for key in present}
        self._known = {key: entry for key, entry in self._known.items() if key in present}
        self._methods = {key: method for key, method in self._methods.items() if key[0] in present}
        try:
            for key, place in self.places.items():
                found = _get(place)
                value = ORIGINALS.get(id(found), found)
                if (original := generator_behind(value)) is not None:
                    replacement = self._replacement(value, original)
                    self._places_of[id(original)].append(key)
                    _replaced.append((place, found, replacement))
                    ORIGINALS[id(replacement)] = value
                    _set(place, replacement)
            yield
        finally:
            _put_back(first)


def _put_back(first: int = 0) -> None:
    while len(_replaced) > first:
        place, value, replacement = _replaced.pop()
        if _get(place) is replacement:  # unless the task has assigned to it
            _set(place, value)
        ORIGINALS.pop(id(replacement), None)


forks.repair(_put_back)
