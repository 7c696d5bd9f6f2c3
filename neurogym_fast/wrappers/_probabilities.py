"""The check of probabilities that users pass to wrappers."""

from typing import Any

import numpy as np


def probabilities(name: str, value: Any, shape: tuple[int | None, ...], meaning: str) -> np.ndarray:
    """Return `value` as an array whose rows sum to 1, or raise. None in `shape` allows any length."""
    wanted = f"{name} must be {meaning}, not {value!r}."
    try:
        array = np.array(value)
    except ValueError:
        raise ValueError(wanted) from None
    if array.dtype.kind not in "biuf" or array.ndim == 0 or (None in shape and array.ndim < len(shape)):
        raise TypeError(wanted)
    if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True)):
        raise ValueError(wanted)
    if array.dtype.kind != "f":
        array = array.astype(float)
    tolerance = np.sqrt(np.finfo(array.dtype).eps)  # as in RandomState.choice
    if array.size == 0 or not (np.all(array >= 0) and np.all(abs(array.sum(axis=-1) - 1) <= tolerance)):
        rows = " in each row" if array.ndim > 1 else ""
        raise ValueError(f"{name} must hold non-negative numbers that sum to 1{rows}, not {value!r}.")
    return array
