"""Reading actions from a model's outputs."""

import numbers
from typing import Any

import numpy as np

from neurogym_fast._datasets.tensors import as_array


def checked_outputs(outputs: Any, axes: tuple[int, ...], batch_first: bool) -> np.ndarray:
    outputs = np.asarray(as_array(outputs))
    if outputs.shape[:2] != axes or outputs.ndim > 3:
        raise ValueError(
            f"outputs must have the shape {axes} of gt, with or without a last axis of scores, "
            f"not {outputs.shape}. This batch has batch_first={batch_first}."
        )
    return outputs


def has_choices(gt: np.ndarray) -> bool:
    return gt.ndim == 2 and gt.dtype.kind != "f"


def actions_of(outputs: Any, gt: np.ndarray, batch_first: bool) -> np.ndarray:
    """Return an action for each step, from actions or from a score for each action."""
    if not has_choices(gt):
        raise TypeError(
            "This task's targets are not a choice among actions, so no output is simply right or wrong. "
            "Measure the distance from gt within period_mask(...)."
        )
    outputs = checked_outputs(outputs, gt.shape, batch_first)
    if outputs.ndim == 2:
        return outputs
    if outputs.shape[2] <= gt.max(initial=0):
        raise ValueError(f"outputs has scores for {outputs.shape[2]} actions, but gt goes up to {gt.max()}.")
    return outputs.argmax(2)


def responses_of(outputs: np.ndarray, threshold: float | None) -> np.ndarray:
    """Return the action other than 0 that has reached the threshold at each step, or else 0.

    A single output counts as action 1 below zero, and as action 2 above.
    """
    is_single = outputs.shape[2:] == (1,) or (outputs.ndim == 2 and outputs.dtype.kind == "f")
    if threshold is None:
        if is_single:
            raise ValueError("A single continuous output needs a threshold, which its size must reach.")
        return outputs.argmax(2) if outputs.ndim == 3 else outputs.astype(np.int64)
    if not isinstance(threshold, numbers.Real) or np.isnan(threshold):
        raise TypeError(f"threshold must be a number or None, not {threshold!r}.")
    if is_single:
        level = outputs.reshape(outputs.shape[:2])
        return (np.abs(level) >= threshold) * (1 + (level > 0))
    if outputs.ndim == 2:
        raise ValueError("These outputs are actions, which need no threshold. Leave it out, or pass scores.")
    return (outputs[..., 1:].max(2) >= threshold) * (1 + outputs[..., 1:].argmax(2))
