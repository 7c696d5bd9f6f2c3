"""Whether a trial's inputs and labels lie in their spaces."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from neurogym_fast._check.playing import Played
from neurogym_fast._check.report import brief
from neurogym_fast._check.rounding import Fault
from neurogym_fast.utils._correct_actions import labels_are_actions


def input_faults(trial: Played, space: Any) -> Iterator[Fault]:
    """Look at the whole trial, which is what datasets get, and at the observations that an agent got."""
    if not isinstance(space, spaces.Box):
        for ob in trial.seen:
            if not space.contains(ob):
                yield "bad-input", "outside", f"The observation {brief(ob)} is not in {space}."
        return
    for shape, dtype in {(np.shape(ob), np.asarray(ob).dtype) for ob in trial.seen}:
        if shape != space.shape:
            yield "bad-input", "shape", f"An observation has shape {shape}, but the space has {space.shape}."
            return
        if not np.can_cast(dtype, space.dtype):
            yield "bad-input", "dtype", f"An observation has dtype {dtype}, but the space has {space.dtype}."
    built = trial.ob if trial.ob is not None and trial.ob.shape[1:] == space.shape else None
    for values, place in ((built, "at step {}"), (np.array(trial.seen), "in what step or reset returned")):
        if values is not None and (found := _first_outside(values, space.low, space.high)):
            (step, *channel), value = found
            name = f"Input {', '.join(map(str, channel))}".strip()
            if not np.isfinite(value):
                yield "bad-input", "not finite", f"{name} is {value} {place.format(step)}."
            else:
                bounds = f"{brief(space.low[*channel])} to {brief(space.high[*channel])}"
                text = (
                    f"{name} is {brief(value)} {place.format(step)}, but observation_space allows {bounds}."
                )
                yield "bad-input", "outside", text
            return


def label_faults(trial: Played, space: Any) -> Iterator[Fault]:
    if trial.lacks_labels:
        message = "The trial never calls set_groundtruth, so `gt` still holds an earlier trial's labels."
        yield "bad-label", "missing", message
    if (gt := trial.gt) is None or gt.dtype.kind not in "biuf":
        return
    if not labels_are_actions(trial.task):
        found = _first_outside(gt, -np.inf, np.inf)
    elif gt.shape[1:] != space.shape:
        yield "bad-label", "shape", f"A label has shape {gt.shape[1:]}, but the actions are {space}."
        return
    elif isinstance(space, spaces.Box):
        found = _first_outside(gt, space.low, space.high)
    elif isinstance(space, spaces.Discrete):
        found = _first_outside(gt, space.start, space.start + space.n - 1, whole=True)
    else:
        found = next((((step,), label) for step, label in enumerate(gt) if not space.contains(label)), None)
    if found:
        yield (
            "bad-label",
            "outside",
            f"The label at step {found[0][0]} is {brief(found[1])}, outside {space}.",
        )


def _first_outside(values: np.ndarray, low: Any, high: Any, whole: bool = False) -> tuple[Any, Any] | None:
    """Return the index and the value of the first that is not finite, or else of the first out of bounds."""
    if not values.size or values.dtype.kind not in "biuf":
        return None
    wrong = ~np.isfinite(values)
    if not wrong.any():
        wrong = (values < low) | (values > high)
        if whole:
            wrong |= values % 1 != 0
    if not wrong.any():
        return None
    index = np.unravel_index(wrong.argmax(), wrong.shape)
    return index, values[index]
