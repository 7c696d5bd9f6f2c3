"""The built-in and NumPy functions that a trace may call. Anything not listed here stops it."""

from __future__ import annotations

import collections
import copy
import itertools
import math
import operator
from collections.abc import Callable, MappingView
from functools import partial, reduce
from types import MethodType
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from neurogym_fast._base.errors import Notices
from neurogym_fast._compiler.frontend import decoder
from neurogym_fast._compiler.frontend.interpreter import Bound, Partial
from neurogym_fast._compiler.tracer import arrays, mixed, models, numeric, write_recorder
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.layouts import memory_order, reads_before_writing, root_of, sums_alike
from neurogym_fast._compiler.tracer.symbols import ARRAYS
from neurogym_fast._compiler.tracer.values import (
    ATOMS,
    NUMPY_NUMBERS,
    Hidden,
    Iter,
    Lazy,
    Mixed,
    Reg,
    Sym,
    Table,
    check_container,
    concrete,
    find,
    map_inside,
)
from neurogym_fast._compiler.tracer.write_recorder import View
from neurogym_fast._random.random_state import ROUNDS_AS_NUMPY
from neurogym_fast._runtime.program import Op

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace
    from neurogym_fast._compiler.tracer.values import Arguments, Form, Function, Keywords, Value


def _numpy(names: str) -> list[Function]:
    return [operator.attrgetter(name)(np) for name in names.split()]


# Functions that only move the elements of their first argument. Some return views.
_REARRANGING = _numpy(
    "array asarray asanyarray ascontiguousarray copy reshape ravel transpose squeeze expand_dims atleast_1d "
    "atleast_2d swapaxes moveaxis flip flipud fliplr broadcast_to concatenate stack hstack vstack "
    "column_stack tile repeat roll delete take rot90"
)
# Functions without side effects. Unless `SPECIAL` has more to offer, their arguments must be few-valued.
_PURE = [
    *_REARRANGING,
    *(str, repr, ascii, format, range, slice, complex, frozenset, bin, hex, ord, chr, np.str_, np.dtype),
    *(f for f in vars(math).values() if callable(f) and not isinstance(f, type)),
    *_numpy(
        "arange linspace logspace geomspace eye identity diag meshgrid indices tri tril triu dot inner "
        "cross kron einsum tensordot trace convolve correlate interp polyval sort argsort argmax argmin "
        "unique nonzero flatnonzero argwhere count_nonzero searchsorted digitize bincount histogram cumprod "
        "median percentile quantile std var average ptp nanmax nanmin nansum nanmean isin setdiff1d "
        "intersect1d union1d allclose isclose array_equal pad insert angle real imag sinc hanning hamming "
        "blackman gradient unwrap select broadcast_shapes unravel_index ravel_multi_index finfo iinfo "
        "result_type issubdtype can_cast linalg.norm nanstd nanvar nanmedian cov corrcoef trapezoid ediff1d "
        "polyfit bartlett kaiser i0 lexsort partition argpartition take_along_axis compress "
        "extract choose diagonal vdot vander"
    ),
]
_OUT_PLACES = {
    id(function): place
    for place, names in [
        (
            2,
            "dot outer concatenate stack median ptp nanmax nanmin argmax argmin round around nanmedian "
            "choose",
        ),
        (3, "clip mean std var cumsum cumprod nansum nanmean percentile quantile nanstd nanvar compress"),
        (5, "trace"),
    ]
    for function in _numpy(names)
}
_PURE_IDS = {id(function) for function in _PURE}
_REARRANGING_IDS = {id(function) for function in _REARRANGING}

SPECIAL: dict[int, Form] = {}
"""The tracer's own form of a function, by the function's id."""


def special(*originals: Function, named: bool = False) -> Callable[[Form], Form]:
    """Register a form. With `named`, it is given the original after the trace."""

    def register(form: Form) -> Form:
        for original in originals:
            SPECIAL[id(original)] = (
                (lambda t, *a, _original=original, **k: form(t, _original, *a, **k)) if named else form
            )
        return form

    return register


def is_pure(function: Value) -> bool:
    return id(function) in _PURE_IDS or (
        type(function) is np.ufunc and "O" not in "".join(function.types[:1])
    )


def _refuse_out(function: Function, args: Arguments) -> None:
    if len(args) > (function.nin if type(function) is np.ufunc else _OUT_PLACES.get(id(function), len(args))):
        raise Unplannable("it passes `out` to a NumPy function by position. Assign the result instead")


def call_with_out(t: Trace, function: Function, args: Arguments, kwargs: Keywords) -> Value:
    """Call a NumPy function that is given the keyword `out`."""
    others = dict(kwargs)
    out = others.pop("out")
    if "where" in others:
        raise Unplannable("it passes `out` and `where` to a NumPy function. Use np.where")
    result = t.call(function, args, others)
    if out is None:
        return result
    own, new = sample(t, out), sample(t, result)
    is_elementwise = type(function) is np.ufunc or function is np.clip
    if type(own) is not np.ndarray or not (
        own.dtype == new.dtype or (is_elementwise and own.dtype.kind == new.dtype.kind == "f")
    ):
        raise Unplannable(
            "it passes an `out` of another dtype to a NumPy function. Assign the result instead"
        )
    if not is_elementwise:  # those make copies of what overlaps their output
        _check_overlap(t, function, args, others, out)
    if isinstance(out, Lazy):
        out.setitem(..., result)
    else:
        arrays.setitem(t, out, ..., result)
    return out


def _check_overlap(t: Trace, function: Function, args: Arguments, kwargs: Keywords, out: Value) -> None:
    held, root = (args, kwargs), root_of(concrete(out))
    sources = [array for array in find(np.ndarray, concrete(held)) if root_of(array) is root]
    if not sources:
        return
    for each in find(View, (held, out)):
        each.as_array()

    def write(target: np.ndarray, *views: np.ndarray) -> None:
        def replaced(item: Value) -> Value:
            found = [view for source, view in zip(sources, views, strict=True) if source is item]
            return found[0] if found else map_inside(replaced, item)

        positional, keywords = replaced(concrete(held))
        function(*positional, **keywords, out=target)

    if find(Sym, held) or not reads_before_writing(write, concrete(out), *sources):
        raise Unplannable("it passes an `out` that overlaps an input. Assign the result instead")


def call_pure(t: Trace, function: Function, args: Arguments, kwargs: Keywords) -> Value:
    _refuse_out(function, args)
    if id(function) in _REARRANGING_IDS and args:
        return rearrange(t, function, *args, **kwargs)
    if type(function) is np.ufunc and function not in numeric.ROUNDED_ALIKE:
        numeric.refuse_reversed(t, args)
    lower = None if kwargs else partial(numeric.lower, t, function)
    is_arithmetic = (
        type(function) is np.ufunc or function is np.dot or getattr(function, "__module__", "") == "math"
    )
    return t.compute(function, *args, lower=lower if is_arithmetic else None, **kwargs)


def rearrange(t: Trace, function: Function, data: Value, *args: Value, **kwargs: Value) -> Value:
    if function in (np.concatenate, np.hstack) and kwargs.keys() <= {"axis"}:
        joined = _join_channels(t, function, data, *args, **kwargs)
        if joined is not None:
            return joined
    if isinstance(data, View):
        if data.is_live and not args and not kwargs and function in (np.asarray, np.array, np.copy):
            return data if function is np.asarray else duplicate(t, data, function)
        data = data.as_array()
    if type(data) is np.ndarray and function is not np.roll and not find(ARRAYS, args):
        args, kwargs = t.fixed(args), t.fixed(kwargs)
        result = function(data, *args, **kwargs)
        if type(result) is np.ndarray and root_of(result) is root_of(data):
            return result
    layout = {name: value for name, value in kwargs.items() if name != "dtype"}
    places = args[:0] if function in (np.array, np.asarray, np.asanyarray) else args

    def lower(result: Value, data: Value, *others: Value) -> Value:
        if find(Sym, others):
            return None
        return numeric.lower_rearrangement(
            t, lambda p: function(p, *concrete(places), **layout), result, data
        )

    return t.compute(function, data, *args, lower=lower, **kwargs)


def _join_channels(t: Trace, function: Function, parts: Value, axis: Value = 0) -> View | None:
    """Put recorded arrays side by side without fixing their length."""
    if type(parts) not in (list, tuple) or not any(isinstance(part, View) for part in parts):
        return None
    values = concrete(t.heap.whole(parts))
    if (function is np.concatenate and t.fixed(axis) not in (1, -1)) or any(np.ndim(v) != 2 for v in values):
        return None
    result = np.concatenate(values, axis=1)
    joined = write_recorder.zeros(t, shape(t, parts[0])[0], result.shape[1:], result.dtype, result)
    first = 0
    for part, value in zip(parts, values, strict=True):
        t.require(numeric.calculate(t, operator.eq, shape(t, part)[0], joined.rows))
        joined.setitem((slice(None), slice(first, first + value.shape[1])), part)
        first += value.shape[1]
    return joined


def duplicate(t: Trace, array: Value, function: Function) -> Value:
    """Call a function that copies an array, to some dtype and memory order."""
    if isinstance(array, View) and array.is_live and not array.one_row:
        own = function(array.value)
        if write_recorder.is_recordable(own.dtype):
            result = write_recorder.zeros(t, array.rows, own.shape[1:], own.dtype, own)
            result.setitem(..., array)
            return result
    return t.compute(function, array, lower=partial(numeric.lower_cast, t))


def sample(t: Trace, value: Value) -> Value:
    """Return an object with the type and shape that `value` has on this whole path."""
    return t.typed(value).value if isinstance(value, (Sym, Lazy, Mixed)) else value


@special(np.shape)
def shape(t: Trace, value: Value) -> tuple[Value, ...]:
    if isinstance(value, (Lazy, Mixed)):
        return getattr(value, "shape", ())
    if type(value) is np.ndarray or type(value) is Reg:
        return np.shape(concrete(value))
    value = t.lift(value) if type(value) is Table else value
    if isinstance(sample(t, value), (list, tuple)) and not isinstance(value, Sym):
        value = t.heap.whole(value)
        is_regular = value and len({shape(t, item) for item in value}) == 1
        return (len(value), *shape(t, value[0])) if is_regular else t.compute(np.shape, value)
    return t.fixed(t.compute(np.shape, value))


@special(np.size)
def _size(t: Trace, a: Value, axis: Value = None) -> Value:
    sizes = shape(t, a)
    return reduce(partial(t.operate, operator.mul), sizes, 1) if axis is None else sizes[t.fixed(axis)]


@special(len)
def length(t: Trace, value: Value) -> Value:
    if isinstance(value, Lazy):
        return len(value.value) if not value.shape else value.shape[0]
    if window := t.heap.window(value):
        return t.settled(window.length)
    if isinstance(value, Sym):
        return t.apply(len, value)
    if type(value) in ATOMS or isinstance(value, (list, tuple, dict, set, frozenset, np.ndarray)):
        check_container(type(value))  # type: ignore[arg-type]
        return len(t.heap.whole(value) if isinstance(value, dict) else value)
    if isinstance(value, MappingView) and t.heap.is_new(value):
        return len(list(t.iterate(value)))
    return t.call(t.get_attribute(value, "__len__"), (), {})


@special(bool, int, float, *NUMPY_NUMBERS, named=True)
def _convert(t: Trace, kind: type, *args: Value) -> Value:
    if kind is bool and args and not isinstance(args[0], (Sym, Lazy, np.ndarray)):
        return t.is_true(args[0])
    return t.compute(kind, *args, lower=partial(numeric.lower_cast, t))


@special(round, np.round, np.around, named=True)
def _round(t: Trace, function: Function, value: Value, *args: Value, **kwargs: Value) -> Value:
    _refuse_out(function, (value, *args))

    def lower(result: Value, value: Value, digits: Value = None) -> Value:
        if type(value) is Reg and digits is None and type(value.value) in (int, np.int64):
            return Reg(result, value.node)
        if digits is None and function is round:
            return numeric.lower(t, round, result, value)
        if type(value) is not Reg or isinstance(digits, Sym) or numeric.dtype_of(value).kind != "f":
            return None
        if not digits and type(result) is not float:
            return numeric.lower(t, np.rint, result, value)
        if numeric.dtype_of(value) != np.float64:
            factor = 10.0**digits
            whole = numeric.calculate(t, np.rint, numeric.calculate(t, operator.mul, value, factor))
            return numeric.calculate(t, operator.truediv, whole, factor) if 0 < digits < 10 else None
        node = t.node(value)
        if not 0 <= (digits or 0) < 10 or (type(value.value) is float and not node.continuous):
            return None
        scale = t.node(10 ** (digits or 0))
        scaled = numeric.elementwise(t, Op.MULTIPLY, node, scale)
        whole = numeric.elementwise(t, Op.ROUND, scaled)
        if function is round and type(value.value) is float:
            # Python rounds the exact product, which differs only where the rounded one is a tie.
            rest = numeric.elementwise(t, Op.ABSOLUTE, numeric.elementwise(t, Op.SUBTRACT, scaled, whole))
            is_tie = abs(math.remainder(value.value * 10**digits, 1)) == 0.5
            t.graph.branch(numeric.elementwise(t, Op.EQUAL, rest, t.node(0.5)), is_tie)
            if is_tie:
                t.graph.branch(node, value.value)
                return result
        return Reg(result, numeric.elementwise(t, Op.DIVIDE, whole, scale))

    return t.compute(function, value, *args, lower=lower, **kwargs)


@special(min, max, named=True)
def _extreme(t: Trace, function: Function, *args: Value, **kwargs: Value) -> Value:
    items = list(t.iterate(args[0])) if len(args) == 1 else list(args)
    if kwargs or not items:
        return t.call(models.extreme, (items, function is max), kwargs)
    best = items[0]
    for item in items[1:]:
        if Mixed not in (type(best), type(item)) and type(sample(t, best)) is type(sample(t, item)) in ATOMS:
            best = numeric.calculate(t, function, t.lift(best), t.lift(item))
            continue
        is_better = t.as_truth(t.operate(operator.gt if function is max else operator.lt, item, best))
        pair = [t.lift(each) if isinstance(each, Lazy) else each for each in (item, best)]
        if (
            isinstance(is_better, Sym)
            and all(map(mixed.is_number, pair))
            and t.branches.merges_here(is_better, False)
        ):
            best = mixed.chosen(t, is_better, *pair)
        elif t.force(is_better):
            best = item
    return best


@special(sum)
def _sum(t: Trace, items: Value, start: Value = 0) -> Value:
    items = list(t.iterate(items))
    if not find(Sym, t.lift([items, start])):
        return t.compute(sum, items, start)
    if not decoder.SUM_COMPENSATES_FLOATS:
        return t.call(models.plain_sum, (items, start), {})
    if any(type(sample(t, item)) is complex for item in (*items, start)):
        return t.compute(sum, items, start)
    return t.call(models.compensated_sum, (items, start, decoder.SUM_COMPENSATES_INTEGERS), {})


_REDUCTIONS: dict[Function, np.ufunc] = {np.sum: np.add, np.prod: np.multiply}
_REDUCTIONS |= {np.any: np.maximum, np.max: np.maximum, np.amax: np.maximum}
_REDUCTIONS |= {np.all: np.minimum, np.min: np.minimum, np.amin: np.minimum}


@special(*_REDUCTIONS, named=True)
def _reduce(t: Trace, function: Function, array: Value, axis: Value = None, **kwargs: Value) -> Value:
    kwargs = t.fixed(kwargs)
    lower = partial(_lower_reduce, t, function) if kwargs.keys() <= {"keepdims"} else None
    return t.compute(function, array, axis, lower=lower, **kwargs)


def _lower_reduce(t: Trace, function: Function, result: Value, array: Value, axis: Value, *_: Value) -> Value:
    """The runtime sums in C order, so find an order of axes in which that has NumPy's rounding errors."""
    lower, own = partial(numeric.lower_reduction, t, _REDUCTIONS[function]), concrete(t.typed(array))
    is_strided = type(own) is np.ndarray and own.ndim > 1 and not own.flags.c_contiguous
    if not (is_strided and function in (np.sum, np.prod) and own.dtype.kind == "f"):
        return lower(result, array, axis)
    if find(Sym, axis):
        return None
    summed = range(own.ndim) if axis is None else normalize_axis_tuple(axis, own.ndim)
    places = np.arange(np.size(result)).reshape([1 if i in summed else n for i, n in enumerate(own.shape)])
    kept = [each for each in range(own.ndim) if each not in summed]
    in_memory = [each for each in memory_order(own) if each in summed]
    for order in ([*sorted(summed), *kept], [*kept, *in_memory]):
        axes = tuple(order.index(each) for each in summed)
        moved = None if axis is None else axes[0] if len(axes) == 1 else axes
        back = np.argsort(places.transpose(order), axis=None).reshape(np.shape(result))
        if sums_alike(own, axis, order, moved, back):
            copy = t.take(array, np.arange(own.size).reshape(own.shape).transpose(order).copy())
            return t.take(t.apply(function, copy, moved, lower=lower), back)
    if type(array) is Reg:
        raise Unplannable("it sums scattered parts of an array in an unusual order. Sum a copy()")
    return None


def _with_bounds(args: Arguments, kwargs: Keywords) -> dict[str, Value]:
    """Return the keywords of `clip` under the names that all versions of NumPy take."""
    renamed = {f"a_{name}" if name in ("min", "max") else name: value for name, value in kwargs.items()}
    return dict.fromkeys(("a_min", "a_max")[max(len(args) - 1, 0) :]) | renamed


def modelled(function: Function, model: Function, name: str, direct: Form | None = None) -> Form:
    """Let `function` compute on few-valued arguments. Else try `direct`, then interpret `model`."""

    def named(*args: Value, **kwargs: Value) -> Value:
        return function(*args, **kwargs)

    named.__name__ = name

    def form(t: Trace, *args: Value, **kwargs: Value) -> Value:
        def lower(result: Value, *lifted: Value) -> Value:
            if direct and args and (lowered := direct(t, result, lifted[0])) is not None:
                return lowered
            found = t.lift(t.call(model, args, kwargs))
            own = concrete(t.typed(found))
            agrees = type(own) is type(result) and numeric.dtype_of(own) == numeric.dtype_of(result)
            agrees = agrees and np.array_equal(own, result, equal_nan=True)
            return found if agrees else None

        _refuse_out(function, args)
        if function is np.clip:
            kwargs = _with_bounds(args, kwargs)
        code = model.__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        known = len(args) <= code.co_argcount and kwargs.keys() <= set(names)
        return t.compute(named, *args, lower=lower if known else None, **kwargs)

    return form


def _by_model(function: Function, model: Function, direct: Form | None = None) -> None:
    SPECIAL[id(function)] = modelled(function, model, f"np.{function.__name__}", direct)


_MODELLED = "clip mean var std ptp isclose sort argsort searchsorted digitize diff outer append"
for _name in (*_MODELLED.split(), "argmax", "argmin", "count_nonzero"):
    _by_model(getattr(np, _name), getattr(models, _name))
_by_model(np.linalg.norm, models.norm)
_by_model(np.array_equal, models.array_equal)
_by_model(np.allclose, models.allclose)
_by_model(np.cumsum, models.cumsum, numeric.lower_cumsum)
if ROUNDS_AS_NUMPY:
    _by_model(np.interp, models.interp)
    _by_model(np.convolve, models.convolve)


def ufunc_method(t: Trace, method: Value, args: Arguments, kwargs: Keywords) -> Value:
    if "out" in kwargs or len(args) > 3:
        raise Unplannable("it passes `out` to a method of a ufunc. Assign the result instead")
    if method.__name__ == "outer" and not kwargs:
        return t.call(models.ufunc_outer, (method.__self__, *args), {})
    return t.compute(method, *args, **kwargs)


@special(collections.deque)
def _deque(t: Trace, iterable: Value = (), maxlen: Value = None) -> list[Value]:
    maxlen = t.fixed(maxlen)
    items = t.heap.born(list(collections.deque(t.iterate(iterable), maxlen)))
    t.heap.deques[id(items)] = items, maxlen
    return items


@special(sorted)
def _sorted(t: Trace, items: Value, key: Value = None, reverse: Value = False) -> Value:
    items = list(t.iterate(items))
    if key is None and not find(Reg, t.lift(items)):
        return t.compute(sorted, items, reverse=reverse)
    return t.call(models.insertion_sort, (items, key, reverse), {})


@special(dict)
def _dict(t: Trace, source: Value = (), /, **kwargs: Value) -> dict[Value, Value]:
    return {**t.as_dict(source), **kwargs}


@special(next)
def _next(t: Trace, iterator: Value, *default: Value) -> Value:
    if type(iterator) is not Iter:
        raise Unplannable("it advances an iterator that outlives the trial. Keep a counter on self instead")
    return next(iterator, *default)


@special(zip, itertools.product, itertools.chain, named=True)
def _combine(t: Trace, function: Function, *iterables: Value, **kwargs: Value) -> Iter:
    return Iter(function(*map(t.iterate, iterables), **t.fixed(kwargs)))


@special(
    enumerate,
    itertools.pairwise,
    itertools.islice,
    itertools.combinations,
    itertools.permutations,
    named=True,
)
def _derive(t: Trace, function: Function, iterable: Value, *args: Value, **kwargs: Value) -> Iter:
    return Iter(function(t.iterate(iterable), *t.fixed(args), **t.fixed(kwargs)))


@special(copy.copy, copy.deepcopy, named=True)
def _copy(t: Trace, function: Function, value: Value) -> Value:
    copies: dict[int, tuple[Value, Value]] = {}  # what a deep copy meets twice, it copies once

    def once(item: Value) -> Value:
        if id(item) not in copies:
            copies[id(item)] = item, copied(item)
        return copies[id(item)][1]

    def copied(item: Value) -> Value:
        item = t.force(item) if type(item) is Table and type(sample(t, item)) not in ATOMS else item
        if isinstance(item, ARRAYS):
            return duplicate(t, item, function)
        if type(item) in ATOMS or isinstance(item, (Sym, Mixed)):
            return item
        if type(item) not in (list, tuple, dict) or id(item) in t.heap.deques:
            raise Unplannable(f"it copies a {type(item).__name__} object")
        each = once if function is copy.deepcopy else (lambda inner: inner)
        item = t.heap.whole(item)
        return {k: each(v) for k, v in item.items()} if type(item) is dict else type(item)(map(each, item))

    return copied(value)


def _reversed(t: Trace, items: Value) -> Iter:
    if isinstance(items, ARRAYS):  # each element is read when its turn comes
        return Iter(t.get_item(items, i) for i in reversed(range(t.fixed(length(t, items)))))
    return Iter(reversed(list(t.iterate(items))))


def _example(t: Trace, value: Value) -> Value:
    """Return an object of the type that `value` has in plain Python."""
    value = sample(t, value)
    if id(value) in t.heap.deques:
        return collections.deque()
    if type(value) is Bound:
        return MethodType(value.function, value.instance)
    if isinstance(value, Hidden):
        raise Unplannable("it asks for the type of an iterator or a built-in method. Make it a list first")
    return value


_OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor neg lt le gt ge eq ne"
special(*(getattr(operator, name) for name in _OPERATORS.split()), named=True)(lambda t, *a: t.operate(*a))


_FORMS: dict[Function, Form] = {
    abs: lambda t, value: t.operate(abs, value),
    pow: lambda t, base, exponent: t.operate(operator.pow, base, exponent),
    divmod: lambda t, a, b: (t.operate(operator.floordiv, a, b), t.operate(operator.mod, a, b)),
    isinstance: lambda t, value, classes: isinstance(_example(t, value), t.force(classes)),
    issubclass: lambda t, cls, classes: issubclass(cls, classes),
    type: lambda t, value: type(_example(t, value)),
    list: lambda t, items=(): t.heap.born(list(t.iterate(items))),
    tuple: lambda t, items=(): tuple(t.iterate(items)),
    set: lambda t, items=(): set(t.fixed(list(t.iterate(items)))),
    iter: lambda t, items: t.iterate(items),
    reversed: _reversed,
    any: lambda t, items: any(t.is_true(item) for item in t.iterate(items)),
    all: lambda t, items: all(t.is_true(item) for item in t.iterate(items)),
    map: lambda t, f, *each: Iter(t.call(f, row, {}) for row in _combine(t, zip, *each)),
    filter: lambda t, f, items: Iter(
        x for x in t.iterate(items) if t.is_true(t.call(bool if f is None else f, (x,), {}))
    ),
    reduce: lambda t, *args: t.call(models.fold, args, {}),
    partial: lambda t, f, /, *args, **kwargs: Partial(f, args, kwargs),
    np.ndim: lambda t, value: len(shape(t, value)),
    np.isscalar: lambda t, value: np.isscalar(sample(t, value)),
    np.take: lambda t, a, indices, axis=None: t.call(models.take, (a, indices, axis), {}),
    Notices.warn: lambda t, notices, message: notices.warn(t.fixed(message)),
}
SPECIAL |= {id(original): form for original, form in _FORMS.items()}


def _also_of_windows(function: Function, form: Form) -> Form:
    def either(t: Trace, *args: Value, **kwargs: Value) -> Value:
        window = t.heap.window(args[0]) if len(args) == 1 and not kwargs else None
        total = window.total(function) if window else NotImplemented
        return form(t, *args, **kwargs) if total is NotImplemented else total

    return either


SPECIAL |= {id(each): _also_of_windows(each, SPECIAL[id(each)]) for each in (sum, np.sum, np.mean)}
