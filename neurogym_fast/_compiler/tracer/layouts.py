"""How arrays lie in memory.

NumPy decides from strides whether `reshape` gives a view, how a result is laid out, and in which order it
sums. So each array in a trace has the layout that it has in Python, and NumPy's own answers hold.
"""

from collections.abc import Callable, Sequence

import numpy as np

from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.values import Value

Axes = int | tuple[int, ...] | None

_PROBES = 64


def root_of(array: np.ndarray) -> np.ndarray:
    """Return the array that owns the memory of `array`."""
    while isinstance(base := array.base, np.ndarray):
        array = base
    return array


def memory_order(array: np.ndarray) -> list[int]:
    """Return the axes from the longest stride to the shortest."""
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def laid_out(values: Value, like: np.ndarray) -> np.ndarray:
    """Return a copy of `values` with the order of axes, the directions, gaps and repeats of `like`."""
    values = np.asarray(values)
    if like.flags.c_contiguous or like.flags.f_contiguous:
        return np.array(values, order="C" if like.flags.c_contiguous else "F")
    strides, first, span, adjacent = [0] * like.ndim, 0, 1, like.itemsize
    for axis in reversed(memory_order(like)):
        stride, count = like.strides[axis], like.shape[axis]
        if stride and count > 1:
            step = span if abs(stride) == adjacent else 2 * span  # the width of a gap makes no difference
            strides[axis] = (step if stride > 0 else -step) * values.itemsize
            first += (count - 1) * step * (stride < 0)
            span, adjacent = step * count, abs(stride) * count
    if values.dtype.hasobject:
        raise Unplannable("it computes with scattered parts of an array of objects. Use a list")
    memory = bytearray(span * values.itemsize)  # not an array, so the result is its own root
    array = np.ndarray(like.shape, values.dtype, memory, first * values.itemsize, strides)
    array[...] = values
    return array


def _offset(view: np.ndarray, root: np.ndarray) -> int:
    return view.ctypes.data - root.ctypes.data if view.size else 0


def same_views(views: Sequence[np.ndarray], values: np.ndarray) -> list[np.ndarray]:
    """Return the same views, of any dtype, of a copy of their one root that holds other values."""
    root = root_of(views[0])
    places = _addresses(root, root)
    memory, first = bytearray(int(np.ptp(places)) + root.itemsize), -int(places.min())
    whole, *others = (
        np.ndarray(view.shape, view.dtype, memory, first + _offset(view, root), view.strides)
        for view in (root, *views)
    )
    whole[...] = values
    return others


def _addresses(array: np.ndarray, root: np.ndarray) -> np.ndarray:
    steps = (np.arange(count) * stride for count, stride in zip(array.shape, array.strides, strict=True))
    return np.asarray(sum(np.ix_(*steps), _offset(array, root)))


def positions_in(array: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Return, for each element of a view, its position in the root when that is flattened in C order."""
    if array.dtype != root.dtype:
        raise Unplannable("it writes drawn values to a part of each number in an array. Build a new array")
    if not root.flags.c_contiguous:
        places = np.ravel(_addresses(root, root))
        order = np.argsort(places)
        positions = np.asarray(order[np.searchsorted(places, _addresses(array, root), sorter=order)])
    else:
        flat = np.arange(root.size, dtype=np.int64)
        strides = [stride // root.itemsize * 8 for stride in array.strides]
        offset = _offset(array, root) // root.itemsize * 8
        positions = np.ndarray(array.shape, np.int64, flat, offset, strides).copy()
    positions.flags.writeable = False
    return positions


def has_repeats(array: np.ndarray) -> bool:
    """Whether several elements of a view are one place in memory."""
    axes = zip(array.shape, array.strides, strict=True)
    return array.size > 0 and any(count > 1 and not stride for count, stride in axes)


def sums_alike(view: np.ndarray, axis: Axes, order: list[int], moved: Axes, places: np.ndarray) -> bool:
    """Whether a sum over `axis` rounds as does one over `moved` in a copy with its axes in this order.

    `places` tells where each element of the first sum is in the second.
    """
    rng, probe = np.random.default_rng(0), laid_out(view, view)
    for _ in range(_PROBES):
        probe[...] = rng.standard_normal(view.shape)
        other = probe.transpose(order).copy().sum(moved)
        if not np.array_equal(np.ravel(probe.sum(axis)), np.take(other, np.ravel(places))):
            return False
    return True


def multiplies_alike(function: Callable[..., object], a: np.ndarray, b: np.ndarray, dtype: np.dtype) -> bool:
    """Whether a product of such arrays rounds as does `np.matmul` of them as matrices in C order."""
    rng, left, right = np.random.default_rng(0), laid_out(a, a), laid_out(b, b)
    for _ in range(_PROBES):
        for probe in (left, right):
            probe[...] = 10 * rng.standard_normal(probe.shape)
        matrices = left.reshape(-1, len(b)), right.reshape(len(b), -1)
        other = np.matmul(*(np.array(each, dtype, order="C") for each in matrices))
        if np.asarray(function(left, right)).tobytes() != other.tobytes():
            return False
    return True


def reads_before_writing(write: Callable[..., object], target: np.ndarray, *sources: np.ndarray) -> bool:
    """Whether `write(target, *sources)` acts as if the sources, which are in its memory, were copies."""
    rng, root = np.random.default_rng(0), root_of(target)
    if root.dtype.kind not in "biufc":
        return False
    for _ in range(_PROBES if root.dtype.kind == "b" else 4):
        drawn = rng.uniform(1, 120, root.shape)
        values = (drawn < 60 if root.dtype.kind == "b" else drawn).astype(root.dtype)
        together = same_views((target, *sources), values)
        (apart,) = same_views((target,), values)
        with np.errstate(all="ignore"):
            write(*together)
            write(apart, *same_views(sources, values))
        if together[0].tobytes() != apart.tobytes():
            return False
    return True
