"""The few operations that must keep a tensor of PyTorch or JAX what it is. Neither library is imported."""

import sys
from typing import Any

import numpy as np


def is_torch(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_jax(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("jax"), "Array", ()))


def is_traced(value: Any) -> bool:
    """Whether this is an array of JAX whose values are not known yet, as under `jit`."""
    return is_jax(value) and isinstance(value, sys.modules["jax"].core.Tracer)


def as_array(values: Any) -> np.ndarray:
    """Return a NumPy array, which stays masked if it is. Floats that NumPy lacks become float32."""
    if is_torch(values):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    elif is_jax(values) and _is_float(values) and values.dtype.itemsize < 4:
        values = values.astype(np.float32)
    return values if np.ma.isMA(values) else np.asarray(values)


def _is_float(values: Any) -> bool:
    if is_torch(values):
        return values.is_floating_point() or values.is_complex()
    library = sys.modules["jax"].numpy if is_jax(values) else np
    return library.issubdtype(values.dtype, np.inexact)


def as_floats(values: Any) -> Any:
    """Return an array or a tensor that can hold NaN, with that in place of masked values."""
    if is_torch(values):
        return values if _is_float(values) else values.float()
    if is_jax(values):
        return values if _is_float(values) else values.astype(float)
    values = as_array(values)
    if values.dtype.kind not in "biufc":
        raise TypeError(f"values must be numbers, not {values.dtype}.")
    return np.ma.filled(values if _is_float(values) else values.astype(float), np.nan)


def pick_steps(values: Any, steps: Any, present: Any, batch_first: bool) -> Any:
    """Return `values` at some steps of each trial. Where not `present`, that is NaN, -1 or else zero.

    Args:
        steps: One for each trial, or several on an axis that is placed as the steps of `values` are.
    """
    trials: Any = np.arange(values.shape[not batch_first])
    trials = trials[:, None] if batch_first and steps.ndim > 1 else trials
    library: Any = np
    steps = steps * present
    if is_torch(values):
        library = sys.modules["torch"]
        steps, trials, present = (
            library.tensor(np.asarray(each), device=values.device) for each in (steps, trials, present)
        )
        is_signed = values.dtype.is_signed
    else:
        if is_jax(values) or is_jax(steps):
            library = sys.modules["jax"].numpy
            values = library.asarray(values)
        is_signed = values.dtype.kind == "i"
    found = values[trials, steps] if batch_first else values[steps, trials]
    present = present.reshape(*present.shape, *[1] * (values.ndim - 2))
    return library.where(present, found, np.nan if _is_float(values) else -1 if is_signed else False)
