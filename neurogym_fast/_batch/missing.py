"""Arrays of a value for each trial, which some trials may lack.

NumPy indexes with what lies under a boolean array's mask, and JAX refuses all masked arrays. So an array with
gaps keeps False under its mask, and one without gaps is no masked array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

_OR, _AND = (np.bitwise_or, np.logical_or), (np.bitwise_and, np.logical_and)
_ELEMENTWISE = (np.isin, np.digitize)  # these drop the mask of their first argument
_REARRANGING = (np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack)  # and these all masks


def with_gaps(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Return `values` as an array that lacks those where `missing`, of the same shape, is True."""
    if not np.count_nonzero(missing):
        return values.view(CompleteArray)
    return GappedArray(values & ~missing if values.dtype.kind == "b" else values, missing)


def as_info(values: Any) -> Any:
    """Return a masked array as `with_gaps` would give it, and anything else as it is."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if type(values) is GappedArray and np.count_nonzero(np.ma.getmask(values)):
        return values
    return with_gaps(np.array(values), np.ma.getmaskarray(values).copy())


class CompleteArray(np.ndarray):
    """An ordinary array that also answers as a masked one would, so that code needs no case for each."""

    @property
    def mask(self) -> np.ndarray:
        return np.zeros(self.shape, bool)

    @property
    def data(self) -> np.ndarray:  # type: ignore[override]
        return self.view(np.ndarray)

    @property
    def fill_value(self) -> Any:
        return np.ma.default_fill_value(self)

    def filled(self, fill_value: Any = None) -> np.ndarray:
        return self.data

    def compressed(self) -> np.ndarray:
        return self.data.ravel()

    def count(self, *args: Any, **kwargs: Any) -> Any:
        return np.ma.count(self.data, *args, **kwargs)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return super().__array_wrap__(array, context) if array.ndim else array[()]

    def __setitem__(self, index: Any, value: Any) -> None:
        if np.ma.is_masked(value):
            raise ValueError("This array has no mask to set. Make one that has with np.ma.array(values).")
        super().__setitem__(index, value)

    def __repr__(self) -> str:
        return repr(self.data)


def _cleared(result: Any) -> Any:
    """Put False under the mask of a new array of truth values."""
    if isinstance(result, GappedArray) and result.dtype == bool:
        np.copyto(result.data, False, where=np.ma.getmaskarray(result))
    return result


def _clearing(method: Callable[..., Any]) -> Any:
    return lambda self, *args, **kwargs: _cleared(method(self, *args, **kwargs))


def _comparing(method: Callable[..., Any]) -> Any:
    return lambda self, other: _cleared(method(_comparable(self), _comparable(other)))


def _comparable(values: Any) -> Any:
    """Fill the gaps among objects with one of them, since the usual filler may have no order with those."""
    if not (isinstance(values, GappedArray) and values.dtype.hasobject and values.count()):
        return values
    return GappedArray(np.where(values.mask, values.compressed()[:1], values.data), values.mask)


class GappedArray(np.ma.MaskedArray):
    """A masked array whose missing values are never selected.

    A test of a missing value is itself missing, and counts as False in an index, also after `~`. As in SQL,
    `missing | True` is True and `missing & False` is False.
    """

    __eq__, __ne__ = _comparing(np.ma.MaskedArray.__eq__), _comparing(np.ma.MaskedArray.__ne__)
    __lt__, __le__ = _comparing(np.ma.MaskedArray.__lt__), _comparing(np.ma.MaskedArray.__le__)
    __gt__, __ge__ = _comparing(np.ma.MaskedArray.__gt__), _comparing(np.ma.MaskedArray.__ge__)
    all, astype = _clearing(np.ma.MaskedArray.all), _clearing(np.ma.MaskedArray.astype)

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return as_info(found) if isinstance(index, np.ndarray) and index.dtype == bool else found

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        if np.ma.is_masked(value):
            _cleared(self)

    def __iand__(self, other: Any) -> Any:  # type: ignore[misc]
        self[...] = self & other
        return self

    def __ior__(self, other: Any) -> Any:  # type: ignore[misc]
        self[...] = self | other
        return self

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        result: Any = super().__array_wrap__(array, context, return_scalar)
        if context is None or result is np.ma.masked or result.dtype != bool:
            return result
        function, operands = context[0], context[1][:2]
        if function in (*_OR, *_AND) and result is not self:
            decisive = function in _OR
            first, second = (np.ma.filled(each, not decisive).astype(bool) == decisive for each in operands)
            result.mask = np.ma.getmaskarray(result) & ~(first | second)
        return _cleared(result)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in _REARRANGING and args and "out" not in kwargs:
            data = function([np.asarray(each) for each in args[0]], *args[1:], **kwargs)
            axis = {name: kwargs[name] for name in kwargs.keys() & {"axis"}}
            return with_gaps(data, function(list(map(np.ma.getmaskarray, args[0])), *args[1:], **axis))
        if function in (np.copy, np.broadcast_to) and args:
            data, missing = (
                function(each, *args[1:], **kwargs) for each in (self.data, np.ma.getmaskarray(self))
            )
            return with_gaps(data, missing)
        if function in _ELEMENTWISE and args:
            others = [each.compressed() if isinstance(each, GappedArray) else each for each in args[1:]]
            data = function(np.asarray(args[0]), *others, **kwargs)
            return with_gaps(np.asarray(data), np.ma.getmaskarray(args[0]).copy())
        if function is np.isclose and len(args) > 1:
            data = function(np.asarray(args[0]), np.asarray(args[1]), *args[2:], **kwargs)
            return with_gaps(np.asarray(data), np.ma.getmaskarray(args[0]) | np.ma.getmaskarray(args[1]))
        if function is np.where and len(args) == 3:
            condition = np.ma.filled(args[0], False)
            data = np.where(condition, *(np.ma.getdata(x) if np.ma.isMA(x) else x for x in args[1:]))
            return with_gaps(data, np.where(condition, *map(np.ma.getmaskarray, args[1:])))
        if function is np.unique and args:  # which finds the first gap by `!=`
            return np.unique(np.ma.MaskedArray(self.data, self.mask), *args[1:], **kwargs)
        return super().__array_function__(function, types, args, kwargs)
