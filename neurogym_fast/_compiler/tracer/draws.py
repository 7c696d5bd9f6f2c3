"""Random draws in a trace. The traced trial's values come from the real generator."""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import RandomState

from neurogym_fast._compiler.frontend import interpreter
from neurogym_fast._compiler.tracer import arrays, distributions, functions, models, numeric
from neurogym_fast._compiler.tracer.graph import Node, Unplannable
from neurogym_fast._compiler.tracer.symbols import LARGE_TABLE
from neurogym_fast._compiler.tracer.values import Form, Function, Reg, Sym, Value, concrete, find, shape_of
from neurogym_fast._compiler.tracer.write_recorder import Noise, View
from neurogym_fast._random.random_state import truncated_exponential
from neurogym_fast._random.stand_ins import GLOBAL_RNG, StreamGenerator, StreamRandomState
from neurogym_fast._runtime.program import Op
from neurogym_fast._task import helpers

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace


def is_generator(value: Value) -> bool:
    return value is GLOBAL_RNG or type(value) is StreamRandomState


def _check_on_stream(t: Trace, rng: Value) -> None:
    if rng is not GLOBAL_RNG and not t.generators.is_on_stream(rng):
        raise Unplannable(
            "it draws from a generator that has a twin or a seed of its own. Draw from self.rng"
        )


def method(t: Trace, rng: RandomState, name: str) -> Function:
    """Return the traced form of a generator's method."""
    _check_on_stream(t, rng)
    if name == "seed":
        raise Unplannable("it seeds a generator in a trial. Pass seed to the Dataset instead")
    if name not in _FORMS:
        raise Unplannable(f"it calls the generator's {name}, which is not a draw of numbers")
    return _FORMS[name]


def _effect(t: Trace, op: int, value: Value, *args: Value, extra: int = 0) -> Node:
    node = t.graph.effect(op, *map(t.node, args), n=np.size(value), extra=extra)
    node.continuous = np.asarray(value).dtype.kind != "i"
    return node


def _by_python(name: str, t: Trace, rng: Value, /, *args: Value, **kwargs: Value) -> Value:
    return distributions.by_python(t, distributions.method_of(rng, name), name, rng, args, kwargs)


def _of_generator(name: str, t: Trace, rng: Value, /, *args: Value, **kwargs: Value) -> Value:
    """The form of the methods of Generator that its stand-in leaves to NumPy."""
    if type(rng) is not StreamGenerator:
        raise Unplannable(
            f"it draws with Generator.{name} from a generator that the seed does not reach. Draw from "
            "self.rng"
        )
    _check_on_stream(t, rng._rng)
    return distributions.FORMS.get(name, partial(_by_python, name))(t, rng, *args, **kwargs)


def _among(t: Trace, node: Node, value: Value, count: Value) -> Value:
    """Return a draw from range(count) as a lifted value, which remembers that it has few values."""
    if isinstance(count, Sym) or count > LARGE_TABLE:
        return Reg(value, node)
    if type(value) is np.ndarray:
        return Reg(value, node, (node, np.arange(count)))
    return t.table(node, value, range(count))


def _standard(op: int, name: str) -> Form:
    def form(t: Trace, rng: RandomState, size: Value = None) -> Value:
        value = getattr(rng, name)(t.fixed(size))
        return t.wrap(Reg(value, _effect(t, op, value)))

    return form


def _standard_normal(t: Trace, rng: RandomState, size: Value = None) -> Value:
    if rng is GLOBAL_RNG:
        return distributions.draw("standard_normal", t, rng, size)
    value = rng.standard_normal(t.fixed(size))
    node = t.graph.node(Op.NORMALS, t.graph.effect(Op.RESERVE, t.node(np.size(value))), n=np.size(value))
    node.continuous = True
    return t.wrap(Reg(value, node))


def _below(t: Trace, rng: RandomState, count: Value, size: Value) -> Value:
    try:
        value = rng.randint(concrete(count), size=size)
    except ValueError:
        t.graph.allow_guess()
        value = rng.randint(1, size=size)
    top = numeric.calculate(t, operator.sub, count, 1)
    return _among(t, _effect(t, Op.UP_TO, value, top), value, count)


def _randint(
    t: Trace, rng: RandomState, low: Value, high: Value = None, size: Value = None, dtype: Value = int
) -> Value:
    given = t.lift((0, low) if high is None else (low, high))
    is_narrow = (
        not any(shape_of(each) for each in given) and concrete(given[1]) - concrete(given[0]) < 2**32 - 1
    )
    if not is_narrow or (dtype is not int and (size is None or dtype is not np.int64)):
        return _by_python("randint", t, rng, low, high, size=size, dtype=dtype)
    low, high = (t.lift(t.call(int, (bound,), {})) for bound in given)
    drawn = _below(t, rng, numeric.calculate(t, operator.sub, high, low), t.fixed(size))
    return t.wrap(drawn if type(low) is int and low == 0 else numeric.calculate(t, operator.add, drawn, low))


def _population(t: Trace, a: Value) -> tuple[Value, Value]:
    """Return the lifted array to draw from, or None for a count; and the number of items."""
    a = t.lift(a)
    if not functions.shape(t, t.wrap(a)):
        return None, t.lift(t.call(int, (t.wrap(a),), {}))
    a = t.typed(numeric.as_array(t, a))
    return a, len(concrete(a))


def _items(t: Trace, population: Value, drawn: Value) -> Value:
    return t.wrap(drawn if population is None else arrays.select(t, population, drawn))


def _order(t: Trace, rng: RandomState, count: int) -> Value:
    value = rng.permutation(count)
    return _among(t, _effect(t, Op.PERMUTATION, value), value, count)


def _permutation(t: Trace, rng: RandomState, x: Value) -> Value:
    population, count = _population(t, x)
    return _items(t, population, _order(t, rng, t.force(count)))


def _choice(
    t: Trace, rng: RandomState, a: Value, size: Value = None, replace: Value = True, p: Value = None
) -> Value:
    population, count = _population(t, a)
    size, replace = t.fixed((size, replace))
    if np.ndim(concrete(population)) > 1 or not concrete(count) > 0:
        raise ValueError("choice needs a non-empty vector")
    if p is not None:
        count, given = t.force(count), numeric.as_array(t, t.lift(p))
        if numeric.dtype_of(given) != np.float64 and numeric.dtype_of(given).kind == "f":
            return _items(t, population, t.lift(_by_python("choice", t, rng, count, size, replace, p)))
        weights = numeric.cast(t, given, float)
        value = rng.choice(count, size, replace, concrete(weights))
        if replace:
            return _items(
                t, population, _among(t, _effect(t, Op.WEIGHTED, value, weights, extra=count), value, count)
            )
        node = t.graph.effect(Op.DISTINCT, t.node(weights), n=np.size(value) + count, extra=count)
        return _items(t, population, _among(t, t.graph.part(node, 0, np.size(value)), value, count))
    if replace:
        return _items(t, population, _below(t, rng, count, size))
    order = _order(t, rng, count := t.force(count))
    places = 0 if size is None else np.arange(count)[: np.prod(size, dtype=int)].reshape(size)
    drawn = t.take(order, places)
    if size is None:
        drawn = t.lift(t.call(int, (drawn,), {}))
    elif type(drawn) is Reg and order.lookup is not None:
        drawn.lookup = t.node(drawn), order.lookup[1]
    return _items(t, population, drawn)


def _choose_other(t: Trace, rng: RandomState, options: Value, excluded: Value) -> Value:
    items, other = t.lift((options, excluded))
    is_fixed = (
        type(items) is np.ndarray and items.ndim == 1 and items.dtype == np.int64 and t.lowerable(items)
    )
    is_whole = type(concrete(t.typed(other))) in (int, np.int64) and t.lowerable(other)
    if not (is_fixed and is_whole and t.generators.is_on_stream(rng) and (items != concrete(other)).any()):
        return interpreter.call(t, helpers.choose_other, (rng, options, excluded), {})
    while items[place := rng.randint(len(items))] == concrete(other):
        pass
    node = t.graph.effect(Op.OTHER, t.node(items), t.node(other), extra=len(items))
    return _items(t, items, _among(t, node, place, len(items)))


def _truncated_exponential(t: Trace, rng: RandomState, *parameters: Value) -> Value:
    if not t.generators.is_on_stream(rng):
        raise Unplannable("its truncated exponential has a generator outside the task. Pass self.rng")
    mean, low, high = lifted = t.lift(parameters)
    value = truncated_exponential(rng, *concrete(lifted))
    if t.truth(numeric.calculate(t, operator.ge, low, high)):
        return high
    if find(Sym, lifted):
        for parameter in (mean, high):
            t.require(numeric.calculate(t, operator.gt, parameter, 0))
    return Reg(value, _effect(t, Op.TRUNCATED, value, *lifted))


def _noise(t: Trace, rng: RandomState, like: Value, mu: Value, sigma: Value) -> Value:
    """`helpers.noise`, as something that a write can add."""
    plain = all(isinstance(functions.sample(t, value), helpers.NUMBER) for value in (mu, sigma))
    is_recorded = isinstance(like, View) and not like.one_row and like.value.dtype in (np.float32, np.float64)
    if not (plain and is_recorded and t.generators.is_on_stream(rng)):
        return interpreter.call(t, helpers.noise, (rng, like, mu, sigma), {})
    mu, sigma = t.lift((mu, sigma))
    count = numeric.calculate(t, operator.mul, like.rows, math.prod(like.value.shape[1:]))
    place = t.graph.effect(Op.RESERVE, t.node(count))
    return Noise(t, like, place, mu, sigma, helpers.noise(rng, like.value, concrete(mu), concrete(sigma)))


_unit = _standard(Op.UNIT, "random_sample")
_NATIVE: dict[str, Form] = {
    "random_sample": _unit,
    "random": _unit,
    "standard_exponential": _standard(Op.EXPONENTIAL, "standard_exponential"),
    "standard_normal": _standard_normal,
    "randint": _randint,
    "_integers": _randint,
    "_is_seeded": lambda t, rng: False,
    "choice": _choice,
    "permutation": _permutation,
    "tomaxint": partial(_by_python, "tomaxint"),
}
_NATIVE = {name: form for name, form in distributions.FORMS.items() if hasattr(RandomState, name)} | _NATIVE
_FORMS = _NATIVE | {name: getattr(models, name) for name in ("rand", "uniform", "exponential", "shuffle")}
_FORMS |= {"randn": StreamRandomState.randn, "normal": StreamRandomState.normal}
SPECIAL = {id(form): form for form in _NATIVE.values()}
SPECIAL |= {id(truncated_exponential): _truncated_exponential, id(helpers.noise): _noise}
SPECIAL[id(helpers.choose_other)] = _choose_other
_OF_GENERATOR = (*distributions.FORMS, "choice", "integers", "permutation", "permuted", "random")
SPECIAL |= {id(vars(np.random.Generator)[name]): partial(_of_generator, name) for name in _OF_GENERATOR}
