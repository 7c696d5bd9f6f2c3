"""Functions of SciPy, numba and NumPy's subpackages, which a trace calls without reading them."""

from __future__ import annotations

from copy import deepcopy
from functools import partial
from random import Random
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._compiler.frontend.interpreter import Partial
from neurogym_fast._compiler.tracer import distributions, functions, models
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.values import (
    Arguments,
    Function,
    Hidden,
    Keywords,
    Value,
    concrete,
    find,
    identity,
)
from neurogym_fast._random.stand_ins import GENERATORS, GLOBAL_RNG, stand_in_of
from neurogym_fast._template.inspection import nested_code

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace

_PURE = (
    *("numpy.linalg", "numpy.fft", "scipy.fft", "scipy.integrate", "scipy.interpolate", "scipy.linalg"),
    *("scipy.ndimage", "scipy.signal", "scipy.spatial.distance", "scipy.special", "scipy.stats"),
)
_READING = {"pdf", "logpdf", "pmf", "logpmf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf", "__call__"}
_READING |= {"mean", "median", "std", "var", "entropy", "interval", "support", "moment"}
_IMPURE = {"print", "objmode", "random"}  # numba's `np.random` is a generator of its own
_SETTINGS = ("set_", "register_", "skip_", "seterr", "setup")


class Frozen(Hidden):
    """A distribution of SciPy that the trial has given its parameters."""

    def __init__(self, family: Value, args: Arguments, kwargs: Keywords) -> None:
        self.family, self.args, self.kwargs = family, args, kwargs

    def attribute(self, name: str) -> Partial:
        if name not in _READING | {"rvs"}:
            raise Unplannable(f"it reads {name} of a frozen distribution")
        return Partial(_of_frozen, (self, name), {})


def _module_of(value: Value) -> str:
    return str(getattr(value, "__module__", ""))


def call(t: Trace, function: Value, args: Arguments, kwargs: Keywords) -> Value:
    """Return NotImplemented unless the function is known to have no side effects."""
    name = getattr(function, "__name__", "")
    if _module_of(type(function)).startswith("numba.") and hasattr(function, "py_func"):
        return (
            _pure(t, name, function, args, kwargs)
            if _is_pure_numba(function.py_func, set())
            else NotImplemented
        )
    if not _module_of(function).startswith(_PURE) or isinstance(function, type) or not name:
        return NotImplemented
    if "." not in getattr(function, "__qualname__", ""):
        return NotImplemented if name.startswith(_SETTINGS) else _pure(t, name, function, args, kwargs)
    if not (args and _module_of(type(args[0])).startswith(_PURE)):
        return NotImplemented
    owner, args = args[0], args[1:]
    if id(owner) not in t.heap.paths:
        t.heap.adopt(vars(owner))
    if name == "rvs":
        return _draw(t, owner, partial(function, owner), args, kwargs)
    if name in ("__call__", "freeze") and hasattr(owner, "rvs"):
        return Frozen(owner, *_copies(t, args, kwargs))
    if name == "pdf" and type(owner).__name__ == "norm_gen":
        return functions.modelled(partial(function, owner), models.normal_density, "norm.pdf")(
            t, *args, **kwargs
        )
    return _pure(t, name, partial(function, owner), args, kwargs) if name in _READING else NotImplemented


def _copies(t: Trace, args: Arguments, kwargs: Keywords) -> tuple[Arguments, Keywords]:
    t.heap.may_copy((args, kwargs))  # SciPy keeps the arrays themselves, so they may not change
    return args, kwargs


def _of_frozen(t: Trace, frozen: Frozen, name: str, *args: Value, **kwargs: Value) -> Value:
    family = frozen.family

    def method(own: Arguments, keywords: Keywords, *args: Value, **kwargs: Value) -> Value:
        return getattr(family(*own, **keywords), name)(*args, **kwargs)

    given = (frozen.args, frozen.kwargs)
    if name != "rvs":
        return _pure(t, name, method, (*given, *args), kwargs)
    return _draw(t, family, method, given, dict(zip(("size", "random_state"), args, strict=False)) | kwargs)


def _draw(t: Trace, owner: Value, method: Function, args: Arguments, kwargs: Keywords) -> Value:
    if args and isinstance(args[-1], GENERATORS):
        args, kwargs = args[:-1], kwargs | {"random_state": args[-1]}
    others = {name: value for name, value in kwargs.items() if name != "random_state"}
    if (rng := kwargs.get("random_state")) is None:
        rng = owner.random_state
    if rng is not GLOBAL_RNG and not t.generators.is_on_stream(stand_in_of(rng)):
        raise Unplannable("it calls rvs with a seed or a generator of its own. Pass random_state=self.rng")
    return distributions.by_python(
        t, lambda rng, *a, **k: method(*a, **k, random_state=rng), "rvs", rng, args, others
    )


def _is_pure_numba(function: FunctionType, seen: set[FunctionType]) -> bool:
    """Compiled code cannot assign to globals. Nor can it call Python, unless it names `objmode`."""
    seen.add(function)
    names = {name for code in nested_code(function.__code__) for name in code.co_names}
    held: list[Value] = [
        *map(function.__globals__.get, names),
        *(cell.cell_contents for cell in function.__closure__ or ()),
    ]
    held += [vars(each).get(name) for each in held if isinstance(each, ModuleType) for name in names]
    if names & _IMPURE or any(
        isinstance(getattr(each, "__self__", None), (*GENERATORS, Random)) for each in held
    ):
        return False
    inner = [
        each.py_func
        for each in held
        if _module_of(type(each)).startswith("numba.") and hasattr(each, "py_func")
    ]
    return all(each in seen or _is_pure_numba(each, seen) for each in inner)


def _pure(t: Trace, name: str, function: Function, args: Arguments, kwargs: Keywords) -> Value:
    """Call it on copies, and refuse it if it changes them, or draws."""

    def checked(*args: Value, **kwargs: Value) -> Value:
        own = deepcopy((args, kwargs))
        result = function(*own[0], **own[1])
        pairs = zip(find(np.ndarray, own), find(np.ndarray, (args, kwargs)), strict=True)
        if any(after.tobytes() != before.tobytes() for after, before in pairs):
            raise Unplannable(f"{name} changes its argument. Have it return a new array")
        if any(np.may_share_memory(a, b) for a in find(np.ndarray, result) for b in find(np.ndarray, own)):
            raise Unplannable(f"{name} returns a part of its argument. Have it return a copy")
        return result

    checked.__name__ = name
    positional, keywords = concrete(t.lift((args, kwargs)))
    with t.generators.rewinding() as has_drawn:
        first, second = (repr(identity(_plain(checked(*positional, **keywords)))) for _ in range(2))
        if has_drawn() or first != second:
            raise Unplannable(f"it calls {name}, which draws, or returns an object of its own")
    return t.compute(checked, *args, **kwargs)


def _plain(result: Value) -> Value:
    return tuple(map(_plain, result)) if isinstance(result, (tuple, list)) else result


SPECIAL = {id(_of_frozen): _of_frozen}
