"""The named distributions of RandomState and of Generator, in a trace."""

from __future__ import annotations

import ctypes
import math
import operator
import re
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.tracer import call_outs, models, numeric
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.numeric import calculate
from neurogym_fast._compiler.tracer.values import Arguments, Form, Keywords, Reg, Value, concrete, shape_of
from neurogym_fast._random.random_state import ROUNDS_AS_NUMPY
from neurogym_fast._random.stand_ins import GLOBAL_RNG, StreamGenerator
from neurogym_fast._runtime.distributions import Distribution
from neurogym_fast._runtime.program import Check, Op

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace

# The parameters before `size`. Each has its default, and the range in which the machine takes it.
_SIGNATURES = {
    "beta": "a>0 b>0",
    "binomial": "n>=0 p>=0<=1",
    "chisquare": "df>0",
    "dirichlet": "alpha",
    "f": "dfnum>0 dfden>0",
    "gamma": "shape>=0 scale:1>=0",
    "geometric": "p>1e-12<=1",
    "gumbel": "loc:0 scale:1>=0",
    "hypergeometric": "ngood nbad nsample",
    "laplace": "loc:0 scale:1>=0",
    "logistic": "loc:0 scale:1>=0",
    "lognormal": "mean:0 sigma:1>=0",
    "logseries": "p>=0<=0.999999",
    "multinomial": "n pvals",
    "multivariate_hypergeometric": "colors nsample",
    "multivariate_normal": "mean cov",
    "negative_binomial": "n>0<=1e6 p>1e-6<=1",
    "noncentral_chisquare": "df>0 nonc>=0<=1e12",
    "noncentral_f": "dfnum>0 dfden>0 nonc>=0<=1e12",
    "pareto": "a>0",
    "poisson": "lam:1>=0<=1e12",
    "power": "a>0",
    "rayleigh": "scale:1>=0",
    "standard_cauchy": "",
    "standard_exponential": "",
    "standard_gamma": "shape>=0",
    "standard_normal": "",
    "standard_t": "df>0",
    "triangular": "left mode right",
    "vonmises": "mu kappa>=0<=1e12",
    "wald": "mean>0 scale>0",
    "weibull": "a>=0",
    "zipf": "a>1",
}
_LIMITS = {">": operator.gt, ">=": operator.ge, "<=": operator.le}
_BY_MODEL = {"dirichlet": models.dirichlet, "multivariate_normal": models.multivariate_normal}
_LARGEST_MEAN = 30  # of a binomial distribution that NumPy draws by inversion


class _Parameter:
    name: str

    def __init__(self, text: str) -> None:
        head, *limits = re.split("(>=|<=|>)", text)
        self.name, _, default = head.partition(":")
        self.default = float(default) if default else None
        self.limits = [
            (_LIMITS[sign], float(limit)) for sign, limit in zip(limits[::2], limits[1::2], strict=True)
        ]


@cache
def _parameters(name: str) -> list[_Parameter]:
    return [*map(_Parameter, _SIGNATURES[name].split())]


@cache
def _sampler(name: str, is_whole: bool) -> ir.Sampler | None:
    """Return the C function behind a method of Generator. NumPy exports those that it has not frozen."""
    function = getattr(ctypes.CDLL(np.random._generator.__file__), f"random_{name}", None)
    address = function and ctypes.cast(function, ctypes.c_void_p).value
    return ir.Sampler(name, address, len(_parameters(name)), is_whole) if address else None


def by_python(
    t: Trace, method: Callable[..., Value], name: str, rng: Value, args: Arguments, kwargs: Keywords
) -> Value:
    """Have the machine call `method(rng, *args, **kwargs)`."""
    if kwargs.get("out") is not None:
        raise Unplannable(f"it passes `out` to {name}. Assign the result instead")
    kwargs = kwargs | {"size": t.fixed(kwargs["size"])} if "size" in kwargs else kwargs
    return call_outs.draw(t, name, lambda rng, a, k: method(rng, *a, **k), rng, t.lift((args, kwargs)))


def method_of(rng: Value, name: str) -> Callable[..., Value]:
    """Return the function that draws, also where a stand-in's own method has passed the call on to it."""
    return getattr(np.random.Generator if type(rng) is StreamGenerator else type(rng), name)


def draw(name: str, t: Trace, rng: Value, /, *args: Value, **kwargs: Value) -> Value:
    """The form of each distribution."""
    names = [*(each.name for each in _parameters(name)), "size"]
    given = {each.name: each.default for each in _parameters(name) if each.default is not None} | {
        "size": None
    }
    given |= dict(zip(names, args, strict=False)) | kwargs
    method, drawn = method_of(rng, name), None
    if (
        len(args) <= len(names)
        and given.keys() == set(names)
        and kwargs.keys().isdisjoint(names[: len(args)])
    ):
        size = given["size"] = t.fixed(given["size"])
        args, kwargs = tuple(given[each] for each in names), {}
        parameters = [t.typed(numeric.operand(t, t.lift(each))) for each in args[:-1]]
        if ROUNDS_AS_NUMPY and all(map(t.lowerable, parameters)):
            form = _modelled if name in _BY_MODEL else _multinomial if name == "multinomial" else _elementwise
            drawn = form(t, name, rng, parameters, size)
    return by_python(t, method, name, rng, args, kwargs) if drawn is None else t.wrap(drawn)


def _real(t: Trace, name: str, rng: Value, parameters: list[Value], size: Value) -> Value:
    """Return the traced trial's draw. In an arm that it does not take, the parameters can be anything."""
    try:
        return method_of(rng, name)(rng, *concrete(parameters), size)
    except ValueError:
        t.graph.allow_guess()
        guesses = [
            np.full_like(each, 1 + i * (name == "triangular")) for i, each in enumerate(concrete(parameters))
        ]
        return method_of(rng, name)(rng, *guesses, size)


def _elementwise(t: Trace, name: str, rng: Value, parameters: list[Value], size: Value) -> Reg | None:
    is_generator = type(rng) is StreamGenerator
    if name in ("hypergeometric", "multivariate_hypergeometric") or (name == "binomial" and is_generator):
        return None
    if not is_generator and name.upper() not in Distribution.__members__:
        return None
    if name == "binomial" and not _is_inverted(t, *parameters):
        return None
    is_whole = name in ("binomial", "geometric", "logseries", "negative_binomial", "poisson", "zipf")
    extra = _sampler(name, is_whole) if is_generator else int(Distribution[name.upper()])
    if extra is None:
        return None
    value = _real(t, name, rng, parameters, size)
    for lifted, parameter in zip(parameters, _parameters(name), strict=True):
        for compare, limit in parameter.limits:
            t.require(calculate(t, compare, numeric.cast(t, lifted, float), limit))
    if name == "triangular":
        for compare, low, high in ((operator.le, 0, 1), (operator.le, 1, 2), (operator.lt, 0, 2)):
            t.require(calculate(t, compare, parameters[low], parameters[high]))
    nodes = [
        t.node(each) if t.node(each).n == 1 else numeric.broadcast(t, each, np.shape(value))
        for each in parameters
    ]
    steps = sum((node.n != 1) << i for i, node in enumerate(nodes)) | 8 * (rng is GLOBAL_RNG)
    op, check = Op.SAMPLER if is_generator else Op.DISTRIBUTION, Check.WHOLE if is_whole else Check.ANY
    node = t.graph.effect(op, *nodes, n=np.size(value), extra=extra, check=check, steps=steps)
    node.continuous = not is_whole
    return Reg(value, node)


def _is_inverted(t: Trace, count: Value, chance: Value) -> bool:
    if numeric.dtype_of(count).kind != "i":
        return False
    if not t.truth(numeric.any_of(t, calculate(t, operator.gt, count, 2 * _LARGEST_MEAN))):
        return True
    chance = numeric.cast(t, chance, float)
    rarer = calculate(t, np.minimum, chance, calculate(t, operator.sub, 1, chance))
    return not t.truth(
        numeric.any_of(t, calculate(t, operator.gt, calculate(t, operator.mul, count, rarer), _LARGEST_MEAN))
    )


def _multinomial(t: Trace, name: str, rng: Value, parameters: list[Value], size: Value) -> Reg | None:
    count, chances = parameters
    if shape_of(count) or len(shape_of(chances)) != 1 or numeric.dtype_of(chances) == np.float32:
        return None
    if not (math.prod(shape_of(chances)) and _is_inverted(t, count, 0.5)):
        return None
    if t.truth(numeric.any_of(t, calculate(t, operator.eq, chances, 0))):
        return None  # whether such an outcome takes a draw depends on the version of NumPy
    value = _real(t, name, rng, parameters, size)
    t.require(t.call(models.are_multinomial, (count, t.wrap(chances)), {}))
    width = len(concrete(chances))
    return Reg(
        value,
        t.graph.effect(
            Op.MULTINOMIAL, *map(t.node, parameters), n=value.size, extra=width, check=Check.WHOLE
        ),
    )


def _modelled(t: Trace, name: str, rng: Value, parameters: list[Value], size: Value) -> Value:
    with t.generators.rewinding():
        value = _real(t, name, rng, parameters, size)
    shape = np.shape(value)
    drawn = t.call(_BY_MODEL[name], (rng, *map(t.wrap, parameters), shape), {})
    if drawn is not None and not np.array_equal(concrete(drawn), value, equal_nan=True):
        raise Unplannable(f"this NumPy has another algorithm for {name}")
    return drawn


FORMS: dict[str, Form] = {name: partial(draw, name) for name in _SIGNATURES}
