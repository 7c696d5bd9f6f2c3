"""Memory for batches. It is reused only after the caller has dropped every view of it."""

import math
import os
from typing import Any

import numpy as np

_SMALL = 1 << 16  # malloc already reuses blocks of this size
_KEPT = 2


class _Lease:
    """The base of a batch's array. Fresh pages from the system would cost more than filling them."""

    __slots__ = ("__array_interface__", "_entry", "_free")

    def __init__(self, entry: tuple[np.ndarray, dict[str, Any]], free: list[Any]) -> None:
        self._entry, self._free = entry, free
        self.__array_interface__ = entry[1]

    def __del__(self) -> None:
        if len(self._free) < _KEPT:
            self._free.append(self._entry)


class Buffers:
    """Hands out uninitialised arrays of one shape and dtype."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        self.nbytes = math.prod(shape) * dtype.itemsize
        self._free: list[Any] = []

    def __reduce__(self) -> Any:
        return Buffers, (self.shape, self.dtype)

    def take(self) -> np.ndarray:
        if self.nbytes < _SMALL:
            return np.empty(self.shape, self.dtype)
        if self._free:
            return np.asarray(_Lease(self._free.pop(), self._free))
        array = np.empty(self.shape, self.dtype)
        return np.asarray(_Lease((array, array.__array_interface__), self._free))


def check_fits(nbytes: int, what: str) -> None:
    """Raise MemoryError now, where the system would otherwise kill the process when the pages are touched."""
    if hasattr(os, "sysconf") and nbytes > (
        memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    ):
        raise MemoryError(
            f"{what} takes {nbytes / 1e9:,.1f} GB, but this machine has {memory / 1e9:,.1f} GB. "
            "Lower batch_size or seq_len."
        )
