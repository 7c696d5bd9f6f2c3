"""The attributes and methods of numbers, text, lists, dicts and arrays."""

from __future__ import annotations

import operator
from collections import deque
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._compiler.tracer import functions, models, numeric
from neurogym_fast._compiler.tracer.graph import Unplannable, certain
from neurogym_fast._compiler.tracer.values import (
    Hidden,
    Iter,
    Lazy,
    Reg,
    Sym,
    Table,
    check_container,
    concrete,
    find,
)
from neurogym_fast._compiler.tracer.write_recorder import View
from neurogym_fast._template.template import MISSING

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace
    from neurogym_fast._compiler.tracer.values import Arguments, Form, Function, Keywords, Value

_AS_FUNCTION = {"sum", "prod", "any", "all", "max", "min", "mean", "std", "var", "clip", "cumsum", "cumprod"}
_AS_FUNCTION |= {"round", "argmax", "argmin", "argsort", "nonzero", "dot", "ravel", "squeeze", "swapaxes"}
_AS_FUNCTION |= {"repeat", "take", "searchsorted"}
_READS = {"copy", "index", "count", "union", "intersection", "difference", "issubset", "issuperset"}
_AT_THE_LEFT = {"popleft": "pop", "appendleft": "insert"}
_STRUCTURAL = {"append", "clear", "reverse", "popitem"}


def attribute(t: Trace, data: Value, name: str) -> Value:
    if id(data) in t.heap.deques:
        getattr(deque, name)  # raises
        return t.heap.deques[id(data)][1] if name == "maxlen" else Method(data, name)
    value = getattr(functions.sample(t, data), name)
    if callable(value) and not isinstance(value, type):
        return Method(data, name)
    if name in ("dtype", "ndim", "itemsize", "__class__"):
        return value
    if name in ("shape", "size", "T"):
        return t.call({"shape": np.shape, "size": np.size, "T": np.transpose}[name], (data,), {})
    if isinstance(concrete(data), np.ndarray):
        raise Unplannable(f"it uses the attribute {name!r} of an array")
    return t.compute(getattr, data, name)


class Method(Hidden):
    """A method of plain data, with its object."""

    def __init__(self, data: Value, name: str) -> None:
        self.data, self.name = data, name

    def call(self, t: Trace, args: Arguments, kwargs: Keywords) -> Value:
        data, name = self.data, self.name
        if id(data) in t.heap.deques and name in _AT_THE_LEFT:
            name, args = _AT_THE_LEFT[name], (0, *args)
        if (
            (window := t.heap.window(data))
            and name in ("append", "pop", "clear")
            and t.heap.is_writable(data)
            and (result := getattr(window, name)(*args)) is not NotImplemented
        ):
            return result
        own = functions.sample(t, data)
        if isinstance(own, (np.ndarray, np.number, np.bool_)) and name != "is_integer":
            return _array_method(t, data, name, args, kwargs)
        is_search = name in ("index", "count") and isinstance(own, (list, tuple))
        if is_search and len(args) == 1 and find(Reg, t.lift((data, args))):
            return t.call(getattr(models, name), (data, *args), {})
        if is_search or not isinstance(own, (list, dict, set)):
            args = tuple(list(arg) if type(arg) is Iter else arg for arg in args)
            return t.compute(_calling(name), data, *args, **kwargs)
        data = t.force(data) if type(data) is Table else data
        check_container(type(data))  # type: ignore[arg-type]
        if isinstance(data, dict) and name in _DICT_METHODS:
            return _DICT_METHODS[name](t, data, *args, **kwargs)
        if name == "copy" and id(data) in t.heap.deques:
            return t.call(deque, (data, t.heap.deques[id(data)][1]), {})
        if name in _READS:
            return getattr(t.heap.whole(data), name)(*t.fixed(args))
        t.heap.before_change(data)
        if not t.heap.is_writable(data):
            t.heap.keep(data)
            raise Unplannable(
                f"it calls {name} on a {type(data).__name__} that is no part of one column's task alone"
            )
        result = _change(t, data, name, args, kwargs)
        if (maxlen := t.heap.deques.get(id(data), (None, None))[1]) is not None and len(data) > maxlen:
            del data[slice(maxlen, None) if name == "insert" else slice(len(data) - maxlen)]
        return result


def _calling(name: str) -> Function:
    def method(data: Value, *args: Value, **kwargs: Value) -> Value:
        return getattr(data, name)(*args, **kwargs)

    method.__name__ = name
    return method


def _change(t: Trace, data: Value, name: str, args: Arguments, kwargs: Keywords) -> Value:
    if name == "rotate" and id(data) in t.heap.deques:
        items = deque(data)
        items.rotate(*t.fixed(args))
        data[:] = items
        return None
    if name == "sort":
        data[:] = list(t.iterate(t.call(sorted, (data,), kwargs)))
        return None
    if name == "remove" and isinstance(data, list):
        name, args = "__delitem__", (Method(data, "index").call(t, args, {}),)
    if name == "extend":
        args = (list(t.iterate(*args)),)
    elif isinstance(data, set) or name == "__imul__":
        args = t.fixed(args)
    elif name in ("pop", "insert", "__delitem__"):
        args = (*t.fixed(args[:1]), *args[1:])
    elif name not in _STRUCTURAL:
        raise Unplannable(f"it calls {name} on a {type(data).__name__}")
    try:
        return getattr(data, name)(*args)
    except LookupError as error:
        raise certain(error) from None


def _get(t: Trace, mapping: dict[Value, Value], key: Value, default: Value = None) -> Value:
    if isinstance(key, Sym):
        return t.get_item(mapping, key) if t.is_true(t.contains(mapping, key)) else default
    value = t.heap.read(mapping, t.fixed(key))
    return default if value is MISSING else value


def _setdefault(t: Trace, mapping: dict[Value, Value], key: Value, default: Value = None) -> Value:
    if not t.is_true(t.contains(mapping, key)):
        t.set_item(mapping, key, default)
    return t.get_item(mapping, key)


def _update(t: Trace, mapping: dict[Value, Value], other: Value = (), /, **kwargs: Value) -> None:
    for key, value in {**t.as_dict(other), **kwargs}.items():
        t.set_item(mapping, key, value)


_DICT_METHODS: dict[str, Form] = {
    "get": _get,
    "__init__": _update,
    "setdefault": _setdefault,
    "update": _update,
    "__getitem__": lambda t, mapping, key: t.get_item(mapping, key),
    "__setitem__": lambda t, mapping, key, value: t.set_item(mapping, key, value),
    "keys": lambda t, mapping: t.heap.view(mapping, "keys"),
    "values": lambda t, mapping: t.heap.view(mapping, "values"),
    "items": lambda t, mapping: t.heap.view(mapping, "items"),
}


def _copy(t: Trace, array: Value, name: str, args: Arguments, kwargs: Keywords) -> Value:
    method = operator.methodcaller(name, *args, **kwargs)
    if name == "flatten":
        return t.compute(method, array, lower=partial(numeric.lower_rearrangement, t, method))
    is_any_order = any(type(item) is str and item.upper() == "A" for item in (*args, *kwargs.values()))
    if isinstance(array, View) and (is_any_order or "copy" in kwargs or len(args) > 4):  # its length decides
        array = array.as_array()
    return functions.duplicate(t, array, method)


def _array_method(t: Trace, array: Value, name: str, args: Arguments, kwargs: Keywords) -> Value:
    if name in _AS_FUNCTION:
        return t.call(getattr(np, name), (array, *args), kwargs)
    if name in ("reshape", "transpose"):
        return t.call(getattr(np, name), (array, *([args] if len(args) > 1 else args)), kwargs)
    if name in ("astype", "copy", "flatten"):
        return _copy(t, array, name, t.fixed(args), t.fixed(kwargs))
    if name == "sort":
        return t.set_item(array, ..., t.call(np.sort, (array, *args), kwargs))
    if name == "fill":
        return t.set_item(array, ..., *args)
    if name == "item" and not args:
        return t.compute(lambda a: a.item(), array, lower=partial(numeric.lower_cast, t))
    if name == "tolist":
        array = array.as_array() if isinstance(array, Lazy) else array
        if not np.ndim(concrete(array)):
            return _array_method(t, array, "item", (), {})
        return [_array_method(t, row, name, (), {}) for row in t.iterate(array)]
    raise Unplannable(f"it calls the array method {name!r}. Use a function of NumPy")
