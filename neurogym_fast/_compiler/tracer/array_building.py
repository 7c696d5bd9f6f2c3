"""The tracer's forms of NumPy's functions that make new arrays, or put arrays together."""

from __future__ import annotations

import operator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._compiler.tracer import arrays, models, numeric, write_recorder
from neurogym_fast._compiler.tracer.functions import length, rearrange, shape, special
from neurogym_fast._compiler.tracer.symbols import ARRAYS
from neurogym_fast._compiler.tracer.values import (
    Reg,
    Sym,
    concrete,
    find,
)
from neurogym_fast._compiler.tracer.write_recorder import View

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace
    from neurogym_fast._compiler.tracer.values import Function, Value


@special(np.zeros, np.ones, np.empty, np.full, named=True)
def _filled(t: Trace, function: Function, shape: Value, *args: Value, **kwargs: Value) -> Value:
    sizes = list(t.iterate(shape)) if np.ndim(concrete(t.typed(shape))) else [shape]
    first, trailing = t.lift(sizes[:1]), tuple(t.fixed(sizes[1:]))
    names = ("fill_value", "dtype", "order")[function is not np.full :]
    given = dict(zip(names, args, strict=False)) | kwargs
    fill = given.pop("fill_value", 1 if function is np.ones else None)
    dtype = t.fixed(given.pop("dtype", None))
    if dtype is None:
        dtype = numeric.dtype_of(t.typed(fill)) if function is np.full else float
    if not first or given.keys() - {"order"} or not write_recorder.is_recordable(dtype):
        return t.compute(np.zeros if function is np.empty else function, shape, *args, **kwargs)
    like = np.zeros((concrete(first[0]), *trailing), dtype, t.fixed(given["order"])) if given else None
    result = write_recorder.zeros(t, first[0], trailing, dtype, like)
    if function in (np.ones, np.full):
        result.setitem(..., fill)
    return result


@special(np.zeros_like, np.ones_like, np.empty_like, np.full_like, named=True)
def _filled_like(t: Trace, function: Function, like: Value, *args: Value, **kwargs: Value) -> Value:
    function = np.zeros_like if function is np.empty_like else function
    names = ("fill_value", "dtype", "order", "subok", "shape")[function is not np.full_like :]
    given = dict(zip(names, args, strict=False)) | kwargs
    fill = [given.pop("fill_value")] if function is np.full_like else []
    like = like if isinstance(like, ARRAYS) else t.wrap(numeric.operand(t, t.lift(like)))
    given, sizes = t.fixed(given), shape(t, like)
    if isinstance(like, View) and given.get("order") in ("A", "a"):  # its length decides
        like = like.as_array()
    own = function(concrete(t.typed(like)), *concrete(fill), **given)
    if not sizes or "shape" in given or not write_recorder.is_recordable(own.dtype):
        t.fixed(sizes)
        return t.compute(lambda *fill: function(own, *fill), *fill)
    result = write_recorder.zeros(t, sizes[0], own.shape[1:], own.dtype, own)
    if function is not np.zeros_like:
        result.setitem(..., fill[0] if fill else 1)
    return result


@special(np.linspace)
def _linspace(
    t: Trace, start: Value, stop: Value, num: Value = 50, endpoint: Value = True, **kwargs: Value
) -> Value:
    num, endpoint = t.fixed((num, endpoint))
    if kwargs or num < 2 or shape(t, start) or shape(t, stop) or not find(Reg, t.lift([start, stop])):
        return t.compute(np.linspace, start, stop, num, endpoint, **kwargs)
    return t.call(models.linspace, (start, stop, num, endpoint), {})


@special(np.roll)
def _roll(t: Trace, a: Value, shift: Value, axis: Value = None) -> Value:
    if not isinstance(shift, Sym) or len(shape(t, a)) != 1:
        return rearrange(t, np.roll, a, shift, axis)
    count = t.fixed(length(t, a))
    places = t.operate(operator.mod, t.operate(operator.sub, np.arange(count), shift), count)
    return t.get_item(rearrange(t, np.array, a), places)


@special(np.flatnonzero, np.nonzero, named=True)
def _nonzero(t: Trace, function: Function, a: Value) -> Value:
    lifted = numeric.operand(t, t.lift(a))
    if type(lifted) is not Reg or not (t.lowerable(lifted) and np.ndim(lifted.value) and lifted.value.size):
        return t.compute(function, a)
    places = numeric.true_places(t, lifted)
    return t.wrap(places if function is np.flatnonzero else arrays.unravelled(t, places, lifted.value.shape))


@special(np.where)
def _where(t: Trace, *args: Value) -> Value:
    if len(args) == 1:
        return _nonzero(t, np.nonzero, *args)
    return t.compute(np.where, *args, lower=partial(numeric.lower_where, t))


def side_by_side(t: Trace, joiner: Value, key: Value) -> Value:
    """Return `np.r_[key]` or `np.c_[key]`."""
    items = key if type(key) is tuple else (key,)
    if any(type(item) is str for item in items):
        return t.compute(joiner.__getitem__, key)
    parts = [t.compute(np.r_.__getitem__, item) if type(item) is slice else item for item in items]
    return rearrange(t, lambda parts: joiner[tuple(parts)], parts)


@special(np.pad)
def _pad(t: Trace, array: Value, pad_width: Value, mode: Value = "constant", **kwargs: Value) -> Value:
    mode, fill = t.fixed(mode), kwargs.get("constant_values", 0)
    if mode in ("edge", "wrap", "reflect", "symmetric") and not kwargs:
        return rearrange(t, np.pad, array, pad_width, mode)
    if mode != "constant" or kwargs.keys() - {"constant_values"} or shape(t, fill):
        return t.compute(np.pad, array, pad_width, mode, **kwargs)
    return rearrange(
        t, lambda both, width: np.pad(both[0], width, constant_values=both[1]), [array, fill], pad_width
    )


@special(np.insert)
def _insert(t: Trace, arr: Value, obj: Value, values: Value, axis: Value = None) -> Value:
    return rearrange(
        t, lambda both, obj, axis: np.insert(both[0], obj, both[1], axis), [arr, values], obj, axis
    )
