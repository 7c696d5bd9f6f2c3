"""Calling Python from a compiled program, for arrays of fixed shapes."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

_PACKED_BYTES = 1 << 16  # copying more would take longer than JAX does to return another array


def inside_jax(function: Callable[..., Any], example: Any) -> Callable[..., Any]:
    """Return a function that calls this one in Python, in order, whose results are shaped as `example` is.

    JAX takes microseconds for each array that it gets back, so the small ones of each type travel as one.
    """
    found, structure = jax.tree_util.tree_flatten_with_path(example)
    names = [jax.tree_util.keystr(path) or "The result" for path, _ in found]
    models = [_numbers(leaf, name) for (_, leaf), name in zip(found, names, strict=True)]
    groups: dict[Any, list[int]] = {}
    for i, model in enumerate(models):
        dtype = jax.dtypes.canonicalize_dtype(model.dtype)
        groups.setdefault((dtype, i if model.nbytes > _PACKED_BYTES else None), []).append(i)
    shapes = [model.shape for model in models]
    ends = [np.cumsum([models[i].size for i in group]).tolist() for group in groups.values()]
    packs = [jax.ShapeDtypeStruct((each[-1],), dtype) for each, (dtype, _) in zip(ends, groups, strict=True)]

    def on_host(*args: Any) -> list[np.ndarray]:
        leaves, present = jax.tree.flatten(function(*args))
        if present != structure:  # type: ignore[operator]
            raise ValueError(f"JAX needs results of one structure, but {structure} has become {present}.")
        leaves = list(map(_numbers, leaves, names))
        for leaf, shape, name in zip(leaves, shapes, names, strict=True):
            if leaf.shape != shape:
                raise ValueError(
                    f"JAX needs fixed shapes, but {name} has changed from {shape} to {leaf.shape}."
                )
        return [
            leaves[group[0]].ravel().astype(dtype, casting="same_kind", copy=False)
            if len(group) == 1
            else np.concatenate([leaves[i] for i in group], axis=None, dtype=dtype)
            for (dtype, _), group in groups.items()
        ]

    def call(*args: Any) -> Any:
        leaves: list[Any] = [None] * len(shapes)
        results = io_callback(on_host, packs, *args, ordered=True)
        for pack, group, edges in zip(results, groups.values(), ends, strict=True):
            for i, part in zip(group, jnp.split(pack, edges[:-1]), strict=True):
                leaves[i] = part.reshape(shapes[i])
        return jax.tree.unflatten(structure, leaves)

    return call


def is_numeric(values: Any) -> bool:
    return not isinstance(values, np.ndarray) or values.dtype.kind in "biufc"


def without_gaps(values: Any) -> Any:
    """Return an array as one that JAX takes, with NaN where values are missing."""
    return (
        np.ma.filled(values.astype(np.result_type(values, float)), np.nan) if np.ma.isMA(values) else values
    )


def _numbers(leaf: Any, name: str) -> np.ndarray:
    if type(leaf) is np.ndarray and leaf.dtype.kind in "biuf":
        return leaf
    if not is_numeric(array := np.asanyarray(leaf)) and array.dtype.kind != "V":  # "V" has bfloat16
        raise TypeError(f"JAX takes only numbers, but {name} is {leaf!r:.60}.")
    return np.asarray(without_gaps(array))
