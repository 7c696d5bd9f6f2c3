"""The weights of a schedule's tasks. Each is a slot of the state, so that changing them needs no new plan."""

from typing import Any

from neurogym_fast._batch.describing import schedule_of
from neurogym_fast._batch.executor import Executor
from neurogym_fast._compiler.state import decode, encode
from neurogym_fast._template.template import MISSING, Copy, Path

TASK_WEIGHTS = "task_weights"
_INSIDE = ("schedule", "_bounds")  # where a wrapper has them, as the schedule's running sums

Bounds = list[float] | None


def weights_holder(env: Any) -> Any:
    """Return the layer whose `task_weights` those of `env` are, or None."""
    holder = schedule_of(env)
    return holder if hasattr(type(holder), TASK_WEIGHTS) else None


def bounds_path(copy: Copy) -> Path | None:
    holder = weights_holder(copy.env)
    return next(((i, *_INSIDE) for i, layer in enumerate(copy.layers) if layer is holder), None)


def bounds_of(copy: Copy) -> Bounds:
    """Return what a copy's schedule keeps of its weights, or None if it has none."""
    bounds = MISSING if (path := bounds_path(copy)) is None else copy.get(path)
    return None if bounds is MISSING else bounds


def is_bounds(path: Path) -> bool:
    return path[1:] == _INSIDE


def itemised(edits: list[tuple[Path, Any]], template: Copy) -> list[tuple[Path, Any]]:
    """Return the edits with new weights as single numbers, if the template has weights."""
    found = []
    for path, value in edits:
        if is_bounds(path) and type(value) is list and type(template.get(path)) is list:
            found += [((*path, i), bound) for i, bound in enumerate(value)]
        else:
            found.append((path, value))
    return found


def add_weight_slots(executor: Executor) -> None:
    """Give the weights their slots before a plan takes them for constants."""
    for group in executor.groups:
        for i, bound in enumerate(bounds_of(group.template) or ()):
            if (path := (*bounds_path(group.template), i)) not in executor.state.slots.slots:  # type: ignore[misc]
                executor.plans.assign(path, group.rows, *encode(bound, group.template))


def present_bounds(executor: Executor) -> list[Bounds]:
    """Return those of each group's first column."""
    slots, found = executor.state.slots, []
    for group in executor.groups:
        bounds = bounds_of(group.template)
        if bounds is not None:
            path = bounds_path(group.template) or ()
            own = (slots.slots.get((*path, i)) for i in range(len(bounds)))
            bounds = [
                decode(*slots.read(slot, group.rows[0]), group.template) if slot else bound
                for slot, bound in zip(own, bounds, strict=True)
            ]
        found.append(bounds)
    return found
