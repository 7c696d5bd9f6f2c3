"""Plain-Python forms of native functions. They are never run, only traced, when draws reach the original."""

import numpy as np
from numpy.random import RandomState

from neurogym_fast._compiler.tracer.values import Function, Value
from neurogym_fast._random.stand_ins import parameters

_MOST_RANKED = 40  # beyond this, comparing all pairs takes longer than calling NumPy
_LONGEST_KERNEL = 11  # that NumPy's convolution sums in order, and not by BLAS


def extreme(items: list[Value], largest: bool, key: Value = None, **more: Value) -> Value:
    if not items:
        return more["default"]
    keys = items if key is None else [key(item) for item in items]
    best = 0
    for i in range(1, len(items)):
        if keys[i] > keys[best] if largest else keys[i] < keys[best]:
            best = i
    return items[best]


def plain_sum(items: list[Value], total: Value) -> Value:
    for item in items:
        total = total + item
    return total


def compensated_sum(items: list[Value], total: Value, integers_too: bool) -> Value:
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


def insertion_sort(items: list[Value], key: Value, reverse: bool) -> list[Value]:
    keys = items if key is None else [key(item) for item in items]
    order: list[int] = []
    for i in range(len(items)):
        place = len(order)
        while place and (keys[order[place - 1]] < keys[i] if reverse else keys[i] < keys[order[place - 1]]):
            place -= 1
        order.insert(place, i)
    return [items[i] for i in order]


def index(items: Value, wanted: Value) -> int:
    for i, item in enumerate(items):
        if item == wanted:
            return i
    raise ValueError("not in list")


def count(items: Value, wanted: Value) -> int:
    return sum(bool(item == wanted) for item in items)


def compare(function: Function, first: Value, second: Value) -> Value:
    for a, b in zip(first, second, strict=False):
        if a != b:
            return function(a, b)
    return function(len(first), len(second))


def count_items(counts: Value, items: Value = (), /, **more: Value) -> Value:
    """Fill a new Counter."""
    for key, number in [
        *(items.items() if isinstance(items, dict) else [(i, 1) for i in items]),
        *more.items(),
    ]:
        counts[key] += number
    return counts


def fold(function: Function, items: Value, *first: Value) -> Value:
    total, *rest = list(first) + list(items)
    for item in rest:
        total = function(total, item)
    return total


# NumPy's functions. They return None for arguments that they do not cover.


def clip(a: Value, a_min: Value = None, a_max: Value = None) -> Value:
    a = a if a_min is None else np.maximum(a, a_min)
    return a if a_max is None else np.minimum(a, a_max)


def mean(a: Value, axis: Value = None, *, keepdims: bool = False) -> Value:
    return np.sum(a, axis, keepdims=keepdims) / (np.size(a) if axis is None else np.shape(a)[axis])


def var(a: Value, axis: Value = None) -> Value:
    return mean(np.square(a - mean(a, axis, keepdims=True)), axis)


def std(a: Value, axis: Value = None) -> Value:
    return np.sqrt(var(a, axis))


def ptp(a: Value, axis: Value = None) -> Value:
    return np.max(a, axis) - np.min(a, axis)


def isclose(a: Value, b: Value, rtol: float = 1e-5, atol: float = 1e-8) -> Value:
    return (abs(np.subtract(a, b)) <= atol + rtol * np.abs(b)) & np.isfinite(b) | np.equal(a, b)


def allclose(a: Value, b: Value, rtol: float = 1e-5, atol: float = 1e-8) -> Value:
    return bool(np.all(isclose(a, b, rtol, atol)))


def array_equal(a1: Value, a2: Value) -> Value:
    return np.shape(a1) == np.shape(a2) and bool(np.all(np.equal(a1, a2)))


def norm(x: Value, ord: Value = None, axis: Value = None) -> Value:
    x = np.array(x)
    x = x if x.dtype.kind == "f" else x.astype(float)
    if axis is not None:
        return np.sqrt(np.sum(x * x, axis)) if ord in (None, 2) and isinstance(axis, int) else None
    if x.ndim != 1:
        return None
    return np.sqrt(np.dot(x, x)) if ord in (None, 2) else np.sum(abs(x)) if ord == 1 else None


def _ranks(a: Value) -> Value:
    return np.sum((a < a[:, None]) | (a == a[:, None]) & np.tri(len(a), k=-1, dtype=bool), -1)


def sort(a: Value) -> Value:
    a = np.array(a)
    if a.ndim != 1 or len(a) > _MOST_RANKED:
        return None
    if np.any(a != a):
        raise ValueError("NaN is sorted")  # which, unlike a branch, can stand inside a merged one
    a[_ranks(a)] = a.copy()
    return a


def argsort(a: Value) -> Value:
    a = np.array(a)
    if a.ndim != 1 or len(a) > _MOST_RANKED or np.any((a == a[:, None]) != np.eye(len(a), dtype=bool)):
        return None  # the order of ties depends on the processor
    order = np.arange(len(a))
    order[_ranks(a)] = np.arange(len(a))
    return order


def searchsorted(a: Value, v: Value, side: str = "left") -> Value:
    a, v = np.array(a), np.array(v)[..., None]
    return np.sum(~(a >= v if side == "left" else a > v), -1) if np.all(a[1:] >= a[:-1]) else None


def digitize(x: Value, bins: Value, right: bool = False) -> Value:
    return searchsorted(bins, x, "left" if right else "right")


def cumsum(a: Value, axis: Value = None) -> Value:
    if axis is not None:
        a = np.swapaxes(a, 0, axis)
        if np.ndim(a) == 2 and np.shape(a)[1] < len(a):
            return np.swapaxes(np.array([np.cumsum(column) for column in a.T]).T, 0, axis)
        return np.swapaxes(np.array(_running_totals(a)), 0, axis)
    return np.array(_running_totals(np.ravel(a)))


def _running_totals(a: Value) -> list[Value]:
    totals = list(a + 0)
    for i in range(1, len(totals)):
        totals[i] = totals[i - 1] + totals[i]
    return totals


def diff(a: Value) -> Value:
    a = np.array(a)
    return a[..., 1:] - a[..., :-1]


def outer(a: Value, b: Value) -> Value:
    return np.ravel(a)[:, None] * np.ravel(b)


def append(arr: Value, values: Value) -> Value:
    return np.concatenate((np.ravel(arr), np.ravel(values)))


def argmax(a: Value, axis: Value = None) -> Value:
    return _place_of(np.max, a, axis)


def argmin(a: Value, axis: Value = None) -> Value:
    return _place_of(np.min, a, axis)


def _place_of(extreme: Function, a: Value, axis: Value) -> Value:
    a = np.ravel(a) if axis is None else np.moveaxis(np.array(a), axis, -1)
    found = (a == extreme(a, -1, keepdims=True)) | (a != a)
    return np.min(np.where(found, np.arange(a.shape[-1]), a.shape[-1]), -1)


def count_nonzero(a: Value) -> Value:
    return type(np.count_nonzero(np.arange(1)))(np.sum(np.ravel(a) != 0))


def take(a: Value, indices: Value, axis: Value) -> Value:
    if axis is None:
        a, axis = np.ravel(a), 0
    taken = np.array(a)[(slice(None),) * (axis % np.ndim(a)) + (np.array(indices),)]
    return taken.copy() if np.ndim(taken) > 1 else taken


def linspace(start: Value, stop: Value, num: int, endpoint: bool) -> Value:
    values = np.arange(num) * ((float(stop) - float(start)) / (num - endpoint)) + float(start)
    if endpoint:
        values[-1] = stop
    return values


def ufunc_outer(ufunc: Function, a: Value, b: Value) -> Value:
    return ufunc(np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), np.array(b))


def interp(x: Value, xp: Value, fp: Value) -> Value:
    x, xp, fp = np.array(x, float), np.array(xp, float), np.array(fp, float)
    if len(xp) < 2 or not np.all(xp[1:] > xp[:-1]) or not np.all(np.isfinite(fp)):
        return None
    left = np.minimum(np.maximum(np.searchsorted(xp, x, "right") - 1, 0), len(xp) - 2)
    slopes = (fp[1:] - fp[:-1]) / (xp[1:] - xp[:-1])
    inside = np.where(x <= xp[left], fp[left], slopes[left] * (x - xp[left]) + fp[left])
    return np.where(x >= xp[-1], fp[-1], inside)[()]


def convolve(a: Value, v: Value, mode: str = "full") -> Value:
    a, v = np.array(a), np.array(v)
    a, v = (v, a) if np.size(v) > np.size(a) else (a, v)
    if (
        a.ndim != 1
        or v.ndim != 1
        or len(v) > _LONGEST_KERNEL
        or np.result_type(a.dtype, v.dtype) != np.float64
    ):
        return None
    a, kernel, width = a.astype(float), v[::-1].astype(float).copy(), len(v)
    before = {"full": width - 1, "same": width // 2, "valid": 0}[mode]
    after = 0 if mode == "valid" else width - 1 if mode == "full" else width - before - 1
    middle = 0.0
    for i in range(width):
        middle = middle + a[i : len(a) - width + 1 + i] * kernel[i]
    head = [np.dot(a[:count], kernel[-count:]) for count in range(width - before, width)]
    tail = [np.dot(a[-count:], kernel[:count]) for count in range(width - 1, width - 1 - after, -1)]
    return np.concatenate([np.array(head, float), middle, np.array(tail, float)])


def normal_density(x: Value, loc: Value = 0, scale: Value = 1) -> Value:
    """`scipy.stats.norm.pdf`, the usual tuning curve. SciPy takes 50 microseconds to read its arguments."""
    if not np.all(np.array(scale) > 0):
        return None
    standard = np.atleast_1d((np.array(x) - np.array(loc)) / np.array(scale))
    density = np.exp(-(standard**2) / 2.0) / np.sqrt(2 * np.pi) / np.array(scale)
    return density if np.ndim(x) or np.ndim(loc) or np.ndim(scale) else density[0]


# The methods of RandomState, in terms of those that the runtime has.


def rand(rng: RandomState, *shape: int) -> Value:
    return rng.random_sample(shape or None)


def uniform(rng: RandomState, low: Value = 0.0, high: Value = 1.0, size: Value = None) -> Value:
    low, high, size = parameters(low, high, size)
    return low + (high - low) * rng.random_sample(size)


def exponential(rng: RandomState, scale: Value = 1.0, size: Value = None) -> Value:
    scale, _, size = parameters(scale, 0, size)
    if np.any(scale < 0):
        raise ValueError("scale < 0")
    return scale * rng.standard_exponential(size)


def dirichlet(rng: Value, alpha: Value, shape: tuple[int, ...]) -> Value:
    if np.min(alpha) < 0.1:  # Generator then takes another way
        return None
    parts = rng.standard_gamma(alpha, shape)
    total = parts[..., :1]
    for i in range(1, shape[-1]):
        total = total + parts[..., i : i + 1]
    return parts * (1 / total)


def multivariate_normal(rng: Value, mean: Value, cov: Value, shape: tuple[int, ...]) -> Value:
    normals = rng.standard_normal(shape).reshape(-1, shape[-1])
    left, variances, right = np.linalg.svd(np.array(cov, float))
    if isinstance(rng, RandomState):
        return (np.dot(normals, np.sqrt(variances)[:, None] * right) + mean).reshape(shape)
    return (mean + normals @ (left * np.sqrt(variances)).T).reshape(shape)


def are_multinomial(n: Value, pvals: Value) -> Value:
    return (n >= 0) & np.all((pvals >= 0) & (pvals <= 1)) & (np.sum(pvals[:-1]) <= 1 + 1e-13)


def shuffle(rng: RandomState, x: Value) -> None:
    order = rng.permutation(len(x))
    if isinstance(x, np.ndarray):
        x[:] = x[order]
    else:
        items = list(x)
        x[:] = [items[i] for i in order]
