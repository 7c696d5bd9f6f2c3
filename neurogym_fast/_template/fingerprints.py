"""A digest of all that an object holds, also where it has no `__dict__` to look into."""

import contextlib
import hashlib
import pickle
from collections.abc import Iterator
from functools import lru_cache
from numbers import Number
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._random.stand_ins import GENERATORS, stand_in_of

_OPEN = dict, list, tuple, SimpleNamespace, MethodType
_FROZEN = (
    np.generic,
    np.dtype,
    np.ufunc,
    bytes,
    str,
    Number,
    frozenset,
    PurePath,
    BuiltinFunctionType,
    Iterator,
)


class Fingerprint(pickle.Pickler):
    """Pickles into a hash. Code counts by its identity, and envs do not count: each has its own.

    Attributes:
        generators: Those that the object holds.
        is_data: Whether it holds no generator, env or function.
    """

    def __init__(self, value: Any) -> None:
        self._hash = hashlib.blake2b(digest_size=16)
        self.generators: list[Any] = []
        self.is_data = True
        super().__init__(self, pickle.HIGHEST_PROTOCOL)
        with contextlib.suppress(TypeError, AttributeError, pickle.PicklingError):  # the part before counts
            self.dump(value)
        self.clear_memo()
        self.digest = self._hash.digest()

    def write(self, data: Any) -> None:
        self._hash.update(data.raw() if type(data) is pickle.PickleBuffer else data)

    def reducer_override(self, value: Any) -> Any:
        if value is str:
            return NotImplemented
        self.is_data &= not isinstance(value, (*GENERATORS, gym.Env, FunctionType))
        if isinstance(value, GENERATORS):
            self.generators.append(value)
            return str, ("" if stand_in_of(value) else repr(plain_state(value)),)
        if isinstance(value, gym.Env | Iterator):
            return str, ()
        if isinstance(value, type | ModuleType | FunctionType):
            return str, (id(getattr(value, "__code__", value)),)
        if hasattr(type(value), "__torch_function__"):  # a tensor's pickle has its address
            return str, (value.tolist(),)
        return NotImplemented


def plain_state(generator: Any) -> Any:
    """Return the state of one of NumPy's generators, in a form that can be compared and hashed."""

    def plain(state: Any) -> Any:
        if isinstance(state, dict):
            return tuple(map(plain, state.values()))
        return state.tobytes() if isinstance(state, np.ndarray) else state

    return plain(generator._bit_generator.state)


def is_opaque(value: Any) -> bool:
    """Whether an object can change in ways that its items and its `__dict__` do not show."""
    cls: Any = type(value)
    if isinstance(value, np.ndarray):
        return value.dtype.hasobject or (cls is not np.ndarray and isinstance(value, np.ma.MaskedArray))
    return _has_hidden_state(cls)


@lru_cache(maxsize=1024)
def _has_hidden_state(cls: Any) -> bool:
    if issubclass(cls, _OPEN + _FROZEN):
        return False
    has_slots = any(vars(base).get("__slots__") for base in cls.__mro__)
    return has_slots or cls.__new__ is not object.__new__
