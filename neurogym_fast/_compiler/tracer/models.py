"""Plain-Python forms of native functions. They are never run, only traced, when draws reach the original."""

from typing import Any

import numpy as np

from neurogym_fast._random.stand_ins import parameters


def extreme(items: list[Any], largest: bool, key: Any = None, **more: Any) -> Any:
    if not items:
        return more["default"]
    keys = items if key is None else [key(item) for item in items]
    best = 0
    for i in range(1, len(items)):
        if keys[i] > keys[best] if largest else keys[i] < keys[best]:
            best = i
    return items[best]


def plain_sum(items: list[Any], total: Any) -> Any:
    for item in items:
        total = total + item
    return total


def compensated_sum(items: list[Any], total: Any, integers_too: bool) -> Any:
    """Sum as later Pythons do: while the total is a float, they carry its rounding error (Neumaier)."""
    error, careful = 0.0, type(total) in (int, float)
    for item in items:
        if integers_too and type(total) is float and type(item) in (int, bool):
            item = float(item)
        if careful and type(total) is float and type(item) is float:
            after = total + item
            error += float(np.where(abs(total) >= abs(item), (total - after) + item, (item - after) + total))
            total = after
            continue
        if careful and type(item) not in (int, bool, float):
            total, careful = total + error if type(total) is float else total, False
        total = total + item
    return total + error if careful and type(total) is float else total


def product(items: Any) -> Any:
    total = 1
    for item in items:
        total = total * item
    return total


def insertion_sort(items: list[Any], key: Any, reverse: bool) -> list[Any]:
    keys = items if key is None else [key(item) for item in items]
    order: list[int] = []
    for i in range(len(items)):
        place = len(order)
        while place and (keys[order[place - 1]] < keys[i] if reverse else keys[i] < keys[order[place - 1]]):
            place -= 1
        order.insert(place, i)
    return [items[i] for i in order]


def index(items: Any, wanted: Any) -> int:
    for i, item in enumerate(items):
        if item == wanted:
            return i
    raise ValueError("not in list")


def count(items: Any, wanted: Any) -> int:
    return sum(bool(item == wanted) for item in items)


def compare(function: Any, first: Any, second: Any) -> Any:
    for a, b in zip(first, second, strict=False):
        if a != b:
            return function(a, b)
    return function(len(first), len(second))


def fold(function: Any, items: Any, *first: Any) -> Any:
    total, *rest = list(first) + list(items)
    for item in rest:
        total = function(total, item)
    return total


# NumPy's functions. They return None for arguments that they do not cover.


def clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    a = a if a_min is None else np.maximum(a, a_min)
    return a if a_max is None else np.minimum(a, a_max)


def mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(a, axis, keepdims=keepdims) / (np.size(a) if axis is None else np.shape(a)[axis])


def var(a: Any, axis: Any = None) -> Any:
    return mean(np.square(a - mean(a, axis, keepdims=True)), axis)


def std(a: Any, axis: Any = None) -> Any:
    return np.sqrt(var(a, axis))


def ptp(a: Any, axis: Any = None) -> Any:
    return np.max(a, axis) - np.min(a, axis)


def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return (abs(np.subtract(a, b)) <= atol + rtol * np.abs(b)) & np.isfinite(b) | np.equal(a, b)


def _ranks(a: Any) -> Any:
    return np.sum((a < a[:, None]) | (a == a[:, None]) & np.tri(len(a), k=-1, dtype=bool), -1)


def sort(a: Any) -> Any:
    a = np.array(a)
    if a.ndim != 1 or np.any(a != a):
        return None
    a[_ranks(a)] = a.copy()
    return a


def argsort(a: Any) -> Any:
    a = np.array(a)
    if a.ndim != 1 or np.any((a == a[:, None]) != np.eye(len(a), dtype=bool)):
        return None  # the order of ties depends on the processor
    order = np.arange(len(a))
    order[_ranks(a)] = np.arange(len(a))
    return order


def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    a, v = np.array(a), np.array(v)[..., None]
    return np.sum(~(a >= v if side == "left" else a > v), -1) if np.all(a[1:] >= a[:-1]) else None


def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    return searchsorted(bins, x, "left" if right else "right")


def cumsum(a: Any, axis: Any = None) -> Any:
    if axis is not None:
        a = np.swapaxes(a, 0, axis)
        return np.swapaxes(np.array(_running_totals(a)), 0, axis)
    return np.array(_running_totals(np.ravel(a)))


def _running_totals(a: Any) -> list[Any]:
    totals = list(a + 0)
    for i in range(1, len(totals)):
        totals[i] = totals[i - 1] + totals[i]
    return totals


def diff(a: Any) -> Any:
    a = np.array(a)
    return a[..., 1:] - a[..., :-1]


def outer(a: Any, b: Any) -> Any:
    return np.ravel(a)[:, None] * np.ravel(b)


def append(arr: Any, values: Any) -> Any:
    return np.concatenate((np.ravel(arr), np.ravel(values)))


def argmax(a: Any, axis: Any = None) -> Any:
    return _place_of(np.max, a, axis)


def argmin(a: Any, axis: Any = None) -> Any:
    return _place_of(np.min, a, axis)


def _place_of(extreme: Any, a: Any, axis: Any) -> Any:
    a = np.ravel(a) if axis is None else np.moveaxis(np.array(a), axis, -1)
    found = (a == extreme(a, -1, keepdims=True)) | (a != a)
    return np.min(np.where(found, np.arange(a.shape[-1]), a.shape[-1]), -1)


def count_nonzero(a: Any) -> Any:
    return type(np.count_nonzero(np.arange(1)))(np.sum(np.ravel(a) != 0))


def take(a: Any, indices: Any, axis: Any) -> Any:
    if axis is None:
        a, axis = np.ravel(a), 0
    taken = np.array(a)[(slice(None),) * (axis % np.ndim(a)) + (np.array(indices),)]
    return taken.copy() if np.ndim(taken) > 1 else taken


def linspace(start: Any, stop: Any, num: int, endpoint: bool) -> Any:
    values = np.arange(num) * ((float(stop) - float(start)) / (num - endpoint)) + float(start)
    if endpoint:
        values[-1] = stop
    return values


# The methods of RandomState, in terms of those that the runtime has.


def rand(rng: Any, *shape: int) -> Any:
    return rng.random_sample(shape or None)


def uniform(rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    low, high, size = parameters(low, high, size)
    return low + (high - low) * rng.random_sample(size)


def exponential(rng: Any, scale: Any = 1.0, size: Any = None) -> Any:
    scale, _, size = parameters(scale, 0, size)
    if np.any(scale < 0):
        raise ValueError("scale < 0")
    return scale * rng.standard_exponential(size)


def shuffle(rng: Any, x: Any) -> None:
    order = rng.permutation(len(x))
    if isinstance(x, np.ndarray):
        x[:] = x[order]
    else:
        items = list(x)
        x[:] = [items[i] for i in order]
