"""Numbers whose type differs between trials, as that of `x` does after `if x > 1: x = 1`.

A path has one type for each value, so in a loop such numbers would double the paths in each round. Most
operations give the same number for 1 as for 1.0, and need no branch.
"""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._compiler.tracer import numeric
from neurogym_fast._compiler.tracer.graph import Node
from neurogym_fast._compiler.tracer.symbols import Symbols
from neurogym_fast._compiler.tracer.values import (
    EXACT,
    NUMBERS,
    Arguments,
    Function,
    Mixed,
    Reg,
    Table,
    Value,
    concrete,
    find,
    identity,
    is_numeric,
    map_inside,
    possible,
    signature,
)
from neurogym_fast._runtime.program import Op

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace

_REAL = {float, np.float64}
_WIDE = {bool, int, np.int64, *_REAL}
_NAMES = "add sub mul truediv floordiv mod pow neg lt le gt ge eq ne not_"
# On whole numbers, these give the same value as on floats.
_ALIKE: set[Value] = {
    abs,
    np.absolute,
    np.minimum,
    np.maximum,
    np.sign,
    np.square,
    np.clip,
    float,
    int,
    bool,
    round,
}
_ALIKE |= {math.floor, math.ceil, *(getattr(operator, name) for name in _NAMES.split())}


def is_number(value: Value) -> bool:
    """Whether a lifted value, or a Mixed, is in each trial one number that a double holds."""
    if type(value) is Reg:
        return type(value.value) in NUMBERS
    return type(value) is Mixed or all(type(each) in NUMBERS and is_numeric(each) for each in possible(value))


def node_of(s: Symbols, number: Value) -> Node:
    return number.node if type(number) is Mixed else s.node(number)


def kind_of(s: Symbols, number: Value) -> Value:
    """Return its type, as a lifted value."""
    if type(number) is Mixed:
        return s.settled(number.kind)
    return s.apply(type, number) if type(number) is Table else type(concrete(number))


def distinct(*values: Value) -> list[Value]:
    """Return what some tables or constants can be."""
    return list({identity(entry): entry for value in values for entry in possible(value)}.values())


def position_in(s: Symbols, entries: list[Value], value: Value) -> Value:
    numbers = {identity(entry): i for i, entry in enumerate(entries)}
    return s.apply(lambda entry: numbers[identity(entry)], value)


def number(s: Symbols, value: Value, node: Node, kind: Value) -> Value:
    """Return the number in `node`, whose type is the lifted `kind`."""
    if type(kind) is not Table:
        return Reg(kind(value), node)
    if len(kind.keys) > 1:  # or the table would grow with each operation
        position = position_in(s, kinds := distinct(kind), kind)
        kind = s.table(s.node(position), concrete(position), kinds)
    return Mixed(kind.value(value), node, kind)


def chosen(s: Symbols, condition: Value, a: Value, b: Value) -> Value:
    """Return `a if condition else b` for two numbers, without a branch."""
    on, kinds = s.node(condition), [kind_of(s, each) for each in (a, b)]
    entries, side = distinct(*kinds), 0 if concrete(condition) else 1
    positions = [position_in(s, entries, kind) for kind in kinds]
    kind = s.table(s.graph.node(Op.SELECT, on, *map(s.node, positions)), concrete(positions[side]), entries)
    own = (a, b)[side]
    value = own.value if type(own) is Mixed else concrete(own)
    return number(s, value, s.graph.node(Op.SELECT, on, node_of(s, a), node_of(s, b)), kind)


def as_floats(value: Value) -> Value:
    """Return a value for a place where the type of a number makes no difference, such as in an array."""
    return Reg(float(value.value), value.node) if type(value) is Mixed else map_inside(as_floats, value)


def as_numpy_reads(s: Symbols, value: Value) -> Value:
    """Return a list or tuple that is to become an array. It has floats unless all its numbers are whole."""
    if type(value) not in (list, tuple) or not (numbers := find(Mixed, value)):
        return value
    if not all(_WIDE.issuperset(possible(each.kind)) for each in numbers):
        return value
    flags = [s.node(s.apply(_REAL.__contains__, each.kind)) for each in numbers]
    own = np.array([type(each.value) in _REAL for each in numbers], float)
    return as_floats(value) if s.truth(numeric.any_of(s, Reg(own, s.graph.join(flags)))) else value


def calculate(t: Trace, function: Function, args: Arguments) -> Value:
    """Apply a function to values of which some are Mixed. NotImplemented if their types make a difference."""
    is_alike = function in _ALIKE
    if not (is_alike or type(function) is np.ufunc or getattr(function, "__module__", "") == "math"):
        return NotImplemented
    if function is operator.pow and not (type(args[1]) in (int, float) and args[1] >= 0):
        return NotImplemented
    if function is round and len(args) > 1:
        return NotImplemented
    own = [kind_of(t, each) if type(each) is Mixed else concrete(t.typed(t.lift(each))) for each in args]
    for each, arg in zip(own, args, strict=True):
        is_array = type(each) is np.ndarray and each.dtype.type in _WIDE
        if not (is_array or _WIDE.issuperset(possible(each) if type(arg) is Mixed else [type(each)])):
            return NotImplemented

    def result_kind(*kinds: Value) -> object:
        ones = (
            each(1) if isinstance(each, type) else np.ones_like(each) if np.ndim(each) else type(each)(1)
            for each in kinds
        )
        return signature(function(*ones))

    if any(type(each) is np.ndarray and not each.ndim for each in own):
        return NotImplemented
    kind = t.apply(result_kind, *own)
    kinds = set(possible(kind))
    if not kinds <= {np.bool_, *(_WIDE if is_alike else _REAL), bool}:
        is_alike = len(kinds) == 1 and isinstance(kind, tuple) and kind[0] in (np.float64, np.bool_)
        return t.call(function, as_floats(args), {}) if is_alike else NotImplemented
    real = t.call(function, as_floats(args), {})
    node = t.node(real)
    if type(concrete(real)) in _REAL and not kinds <= _REAL:  # integers have no -0, and do not round
        magnitude = numeric.elementwise(t, Op.ABSOLUTE, node)
        t.graph.require(numeric.elementwise(t, Op.LESS, magnitude, t.node(float(EXACT))))
        whole = numeric.elementwise(t, Op.ADD, node, t.node(0.0))
        node = t.graph.node(Op.SELECT, t.node(t.apply(_REAL.__contains__, kind)), node, whole)
    return number(t, concrete(real), node, kind)
