"""Python's and NumPy's arithmetic on lifted values, as instructions.

The type and shape of each result are those that Python or NumPy gave in the traced trial. The runtime
computes in doubles and then casts to that type, which keeps the meaning of `True + True` and its kind.
"""

import math
import operator
from functools import partial, reduce

import numpy as np
from numpy.typing import DTypeLike

from neurogym_fast._compiler.ir import Product, Ufunc
from neurogym_fast._compiler.tracer.graph import CHANGE, CONSTANT, Node, Unplannable, has_loop
from neurogym_fast._compiler.tracer.layouts import laid_out, multiplies_alike
from neurogym_fast._compiler.tracer.symbols import Symbols
from neurogym_fast._compiler.tracer.values import (
    EXACT,
    Arguments,
    Function,
    Lazy,
    Reg,
    Sym,
    Table,
    Value,
    concrete,
    find,
    is_numeric,
    shape_of,
)
from neurogym_fast._runtime.program import Check, Limit, Op

# Each operator, the ufunc that it is on arrays, and the runtime's operation.
_OPERATORS: list[tuple[Function, np.ufunc, Op]] = [
    (operator.add, np.add, Op.ADD),
    (operator.sub, np.subtract, Op.SUBTRACT),
    (operator.mul, np.multiply, Op.MULTIPLY),
    (operator.truediv, np.true_divide, Op.DIVIDE),
    (operator.floordiv, np.floor_divide, Op.FLOOR_DIVIDE),
    (operator.mod, np.remainder, Op.MODULO),
    (operator.pow, np.power, Op.POWER),
    (operator.lt, np.less, Op.LESS),
    (operator.le, np.less_equal, Op.LESS_EQUAL),
    (operator.gt, np.greater, Op.LESS),
    (operator.ge, np.greater_equal, Op.LESS_EQUAL),
    (operator.eq, np.equal, Op.EQUAL),
    (operator.ne, np.not_equal, Op.NOT_EQUAL),
    (operator.and_, np.bitwise_and, Op.AND),
    (operator.or_, np.bitwise_or, Op.OR),
    (operator.xor, np.bitwise_xor, Op.XOR),
    (operator.neg, np.negative, Op.NEGATIVE),
    (abs, np.absolute, Op.ABSOLUTE),
    (min, np.minimum, Op.MINIMUM),
    (max, np.maximum, Op.MAXIMUM),
]
_UFUNC = {function: ufunc for function, ufunc, _ in _OPERATORS}
_OP = {f: op for function, ufunc, op in _OPERATORS for f in (function, ufunc)}
_SWAPPED = (operator.gt, operator.ge, np.greater, np.greater_equal)
_LOGICAL: dict[Function, Op] = {np.logical_and: Op.AND, np.logical_or: Op.OR, np.logical_xor: Op.XOR}
_MATH = {
    math.sqrt: Op.SQRT,
    math.exp: Op.EXP,
    math.log: Op.LOG,
    math.cos: Op.COS,
    math.sin: Op.SIN,
    math.tan: Op.TAN,
    math.tanh: Op.TANH,
    math.atan2: Op.ATAN2,
    math.pow: Op.POWER,
    math.fabs: Op.ABSOLUTE,
    math.floor: Op.FLOOR,
    math.ceil: Op.CEIL,
    math.trunc: Op.TRUNCATE,
    round: Op.ROUND,
}
_AGAINST_INFINITY = {np.isfinite: Op.LESS, math.isfinite: Op.LESS, np.isinf: Op.EQUAL, math.isinf: Op.EQUAL}
_FACTORS = {math.radians: math.pi / 180, math.degrees: 180 / math.pi}
_FEW_VALUED = (np.floor, np.ceil, np.rint, np.trunc, np.sign, np.floor_divide)
ROUNDED_ALIKE = {*_UFUNC.values(), *_FEW_VALUED, *_LOGICAL, np.sqrt, np.square, np.fabs} - {np.power}
# On this many doubles, the runtime is done with these before NumPy's loop has begun. The bits are the same.
_SIMPLE, _SHORT = (np.add, np.subtract, np.multiply, np.absolute, np.negative), 32
_LARGEST_PRODUCT = 2**15 - 1  # the values in each array of a product in doubles
_CAN_RAISE = (Op.DIVIDE, Op.FLOOR_DIVIDE, Op.MODULO, Op.POWER)
_COMPARISONS = (Op.LESS, Op.LESS_EQUAL, Op.EQUAL, Op.NOT_EQUAL)
# On scalars of these types, these operators need no casts and cannot raise.
_DOUBLES = (int, float, np.int64, np.float64)
_QUICK = {f: op for f, _, op in _OPERATORS if op in (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, *_COMPARISONS)}


def calculate(s: Symbols, function: Function, *args: Value) -> Value:
    """Apply an operator, a ufunc or a function of `math` to lifted values."""
    op = _QUICK.get(function)
    if op is not None and (type(args[0]) is Reg or type(args[1]) is Reg):
        a, b = [arg.value if type(arg) is Reg else arg for arg in args]
        if type(a) in _DOUBLES and type(b) in _DOUBLES and abs(a) < EXACT and abs(b) < EXACT:
            result = function(a, b)
            nodes = [s.node(arg) for arg in (args[::-1] if function in _SWAPPED else args)]
            if type(result) is not int or abs(result) < EXACT:
                check = Check.WHOLE if type(result) in (int, np.int64) else Check.ANY
                return Reg(result, s.graph.node(op, *nodes, check=check))
    return s.apply(function, *args, lower=partial(lower, s, function))


def refuse_reversed(s: Symbols, args: Arguments) -> None:
    """NumPy's vector code for exp, power and the like skips reversed arrays, which changes the last bit."""
    for arg in args:
        own = arg.value if isinstance(arg, Lazy) else arg
        if type(own) is np.ndarray and min(own.strides, default=0) < 0 and find(Sym, s.lift(args)):
            raise Unplannable("it applies exp, a power or the like to a reversed array. Reverse the result")


def dtype_of(value: Value) -> np.dtype:
    return np.asarray(concrete(value)).dtype


def as_array(s: Symbols, value: Value, dtype: DTypeLike | None = None) -> Value:
    """Return `np.array(value, dtype)` for a lifted value."""
    return s.apply(partial(np.array, dtype=dtype), value, lower=partial(lower_rearrangement, s, np.array))


def operand(s: Symbols, value: Value) -> Value:
    """Return a lifted value as NumPy reads an operand: sequences become arrays."""
    return as_array(s, value) if isinstance(concrete(s.typed(value)), (list, tuple, range)) else value


def broadcast(s: Symbols, value: Value, shape: tuple[int, ...], node: Node | None = None) -> Node:
    """Return the node for `value` (or for `node`, which has its shape) repeated to fill `shape`."""
    own = shape_of(value)
    node = node or s.node(value)
    if node.n == math.prod(shape):
        return node
    own = own[max(len(own) - len(shape), 0) :]
    if node.op == CONSTANT and node is s.node(value) and not isinstance(value, Sym):
        return s.node(np.broadcast_to(np.reshape(value, own), shape))
    return s.select(node, np.broadcast_to(np.arange(node.n).reshape(own), shape))


def elementwise(s: Symbols, op: int, *nodes: Node, check: int = Check.ANY) -> Node:
    """Return the node for the runtime's own arithmetic, on nodes of one length or of length 1."""
    n = 0 if any(node.n == 0 for node in nodes) else max(node.n for node in nodes)
    if n == 1:
        return s.graph.node(op, *nodes, check=check)
    steps = sum((node.n != 1) << i for i, node in enumerate(nodes))
    return s.graph.node(Op.MAP, *nodes, n=n, extra=op, check=check, steps=steps)


def _through_numpy(s: Symbols, ufunc: np.ufunc, nodes: list[Node], n: int, dtype: np.dtype) -> Node | None:
    loop = Ufunc(ufunc, dtype == np.float32)
    steps = sum((node.n != 1 or n == 1) << i for i, node in enumerate(nodes))
    if ufunc is np.power and n == 1:
        steps = 1  # NumPy has short cuts for an exponent that does not move
    if not has_loop(loop):
        return None
    node = s.graph.node(Op.UFUNC, *nodes, n=n, extra=loop, steps=steps)
    node.continuous &= ufunc not in _FEW_VALUED
    return node


def cast_node(s: Symbols, node: Node, source: np.dtype, target: np.dtype) -> Node | None:
    """Return the node for a cast between dtypes, or None if the runtime cannot do it."""
    if source == target or source.kind == "b" or target == np.float64:
        return node
    if target.kind == "b":
        return elementwise(s, Op.NOT_EQUAL, node, s.node(0))
    if target.kind == "f":
        return elementwise(s, Op.SINGLE, node) if target == np.float32 else None
    if source.kind == "f":
        node = elementwise(s, Op.TRUNCATE, node, check=Check.WHOLE)
    return _within_range(s, node, target)


def _within_range(s: Symbols, node: Node, dtype: np.dtype) -> Node:
    """Send integers that would wrap around to the Python loop."""
    if dtype != np.int64:
        low, high = s.node(float(np.iinfo(dtype).min)), s.node(float(np.iinfo(dtype).max))
        s.graph.require(elementwise(s, Op.LESS_EQUAL, low, node))
        s.graph.require(elementwise(s, Op.LESS_EQUAL, node, high))
    return node


def lower_cast(s: Symbols, result: Value, value: Value, *_: Value) -> Reg | None:
    value = operand(s, value)
    if not (is_numeric(result) and s.lowerable(value)) or np.size(result) != np.size(concrete(value)):
        return None
    node = cast_node(s, s.node(value), dtype_of(value), dtype_of(result))
    return None if node is None else Reg(result, node)


def cast(s: Symbols, value: Value, dtype: DTypeLike) -> Value:
    """Return a lifted value as an array of `dtype`, converted as by assignment."""
    return s.apply(partial(_assigned, dtype), value, lower=partial(lower_cast, s))


def _assigned(dtype: DTypeLike, value: Value) -> np.ndarray:
    array = np.empty(shape_of(value), dtype)
    array[...] = value
    return array


def lower(s: Symbols, function: Function, result: Value, *args: Value) -> Value:
    """Return the Reg for `function(*args)`, whose value in the traced trial is `result`, or None."""
    if function in (operator.matmul, np.matmul, np.dot):
        return _lower_product(s, function, result, *args) if len(args) == 2 else None
    if getattr(function, "signature", None):
        return None
    is_numpy = isinstance(result, (np.ndarray, np.generic))
    if function in _UFUNC and all(isinstance(concrete(arg), (list, tuple)) for arg in args):
        return None  # Python compares sequences item by item
    args = tuple(operand(s, arg) if is_numpy else arg for arg in args)
    if not is_numeric(result) or not all(s.lowerable(arg) for arg in args):
        return None
    values, dtype, shape = concrete(args), dtype_of(result), np.shape(result)
    common = np.result_type(*values)
    if np.float16 in (common, dtype):
        return None
    nodes = [s.node(arg) for arg in args]
    if common == np.float32 and dtype != np.float64 and function not in _MATH:
        nodes = [cast_node(s, x, dtype_of(v), common) or x for x, v in zip(nodes, values, strict=True)]
    nodes = [x if x.n == 1 else broadcast(s, arg, shape, x) for x, arg in zip(nodes, args, strict=True)]

    node: Node | None
    if function is math.log and len(args) == 2:
        return calculate(s, operator.truediv, *(calculate(s, math.log, arg) for arg in args))
    if function in _MATH:
        if len(nodes) != (2 if function in (math.atan2, math.pow) else 1):
            return None
        node = elementwise(
            s, _MATH[function], *nodes, check=Check.WHOLE if dtype.kind == "i" else Check.FINITE
        )
        s.graph.keep(node)
    elif function in (operator.not_, np.logical_not) or (
        function in (operator.invert, np.invert) and dtype.kind == "b"
    ):
        node = elementwise(s, Op.EQUAL, nodes[0], s.node(0))
    elif function in (np.isnan, math.isnan):
        node = elementwise(s, Op.NOT_EQUAL, nodes[0], nodes[0])
    elif function in _AGAINST_INFINITY:
        magnitude = elementwise(s, Op.ABSOLUTE, nodes[0])
        node = elementwise(s, _AGAINST_INFINITY[function], magnitude, s.node(math.inf))
    elif function in _FACTORS:
        node = elementwise(s, Op.MULTIPLY, nodes[0], s.node(_FACTORS[function]))
    elif function in _LOGICAL:
        node = elementwise(
            s, _LOGICAL[function], *(elementwise(s, Op.NOT_EQUAL, n, s.node(0)) for n in nodes)
        )
    elif dtype.kind == "f" and (
        np.size(result) != 1 or shape or dtype == np.float32 or function not in _UFUNC
    ):
        node = _float_ufunc(s, function, args, nodes, result)
    elif function in _OP:
        node = _own_arithmetic(s, function, args, nodes, result)
    elif function in (np.sign, np.square) and dtype == np.int64:
        if (real := _through_numpy(s, function, nodes, np.size(result), np.dtype(float))) is None:
            return None
        node = elementwise(s, Op.TRUNCATE, real, check=Check.WHOLE)
    else:
        return None
    return None if node is None else Reg(result, node)


def _lower_product(s: Symbols, function: Function, result: Value, *args: Value) -> Reg | None:
    """Call NumPy's own matrix product, since its bits depend on the BLAS library."""
    args, dtype = tuple(operand(s, arg) for arg in args), dtype_of(result)
    if dtype not in (np.float32, np.float64, np.int64) or not all(s.lowerable(arg) for arg in args):
        return None
    a, b = map(np.asarray, concrete(args))
    largest = Limit.LARGEST_SINGLE_PRODUCT if dtype == np.float32 else _LARGEST_PRODUCT
    if (
        not all(each.ndim in (1, 2) and 0 < each.size <= largest for each in (a, b))
        or np.size(result) > largest
    ):
        return None
    if dtype == np.int64:
        left = s.take(args[0], np.arange(a.size).reshape(-1, 1, len(b)))
        terms = calculate(
            s, np.multiply, left, s.take(args[1], np.arange(b.size).reshape(len(b), -1).T.copy())
        )
        return lower_reduction(s, np.add, result, terms, -1)
    if a.ndim == b.ndim == 2 and a.strides == b.strides[::-1]:
        return None  # it may be `a @ a.T`, for which NumPy has another routine
    product = Product(Ufunc(np.matmul, dtype == np.float32), len(b), b.size // len(b))
    if not (has_loop(product.loop) and multiplies_alike(function, a, b, dtype)):
        return None
    return Reg(result, s.graph.node(Op.PRODUCT, *map(s.node, args), n=np.size(result), extra=product))


def _float_ufunc(
    s: Symbols, function: Function, args: Arguments, nodes: list[Node], result: Value
) -> Node | None:
    """Call NumPy's own loop, which gives its bits on this processor."""
    if function is operator.pow and type(result) is np.float32:
        return None  # scalars use the C library's powf, whose bits the loop need not have
    ufunc: Value = np.copysign if function is math.copysign else _UFUNC.get(function, function)
    if ufunc is np.remainder and dtype_of(result) == np.float64:
        return elementwise(s, Op.MODULO, *nodes)  # exact, so the runtime's quicker way has the same bits
    if ufunc in _SIMPLE and dtype_of(result) == np.float64 and 0 < np.size(result) <= _SHORT:
        return elementwise(s, _OP[ufunc], *nodes)
    if (
        ufunc in _SIMPLE and type(result) is np.float32
    ):  # a double has the digits for one rounding to be enough
        return elementwise(s, Op.SINGLE, elementwise(s, _OP[ufunc], *nodes))
    if function is operator.pow and np.ndim(concrete(args[0])) and not np.ndim(concrete(args[1])):
        shortcuts = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal} if dtype_of(args[0]).kind == "f" else {}
        for exponent, shortcut in shortcuts.items():
            if s.truth(calculate(s, operator.eq, args[1], exponent)):
                ufunc, nodes = shortcut, nodes[:1]
                break
    return _through_numpy(s, ufunc, nodes, np.size(result), dtype_of(result))


def _own_arithmetic(
    s: Symbols, function: Function, args: Arguments, nodes: list[Node], result: Value
) -> Value:
    op, dtype = _OP[function], dtype_of(result)
    if op == Op.POWER and all(dtype_of(arg).kind != "f" for arg in args):
        if isinstance(result, (np.ndarray, np.generic)):
            s.require(calculate(s, operator.ge, args[1], 0))
        else:  # whether int ** int is a float depends on the exponent's sign
            s.truth(calculate(s, operator.ge, args[1], 0))
    check = Check.WHOLE if dtype.kind in "iu" else Check.ANY
    if type(result) is float and op in _CAN_RAISE and (op == Op.POWER or isinstance(args[1], Sym)):
        check = Check.FINITE
    node = elementwise(s, op, *(nodes[::-1] if function in _SWAPPED else nodes), check=check)
    if op in _CAN_RAISE and (op == Op.POWER or isinstance(args[1], Sym)):
        s.graph.keep(node)  # Python raises even when the result goes unused
    if dtype.kind == "b" and op == Op.ADD:
        return elementwise(s, Op.NOT_EQUAL, node, s.node(0))
    return _within_range(s, node, dtype) if dtype.kind in "iu" else node


def index(s: Symbols, op: int, position: Value, length: Value) -> Value:
    """Return a lifted index (WRAP) or slice bound (CLAMP) as a position from the start."""

    def normal(position: Value, length: int) -> Value:
        if op == Op.CLAMP:
            return slice(position, None).indices(length)[0]
        if type(position) is int and -length <= position < length:
            return position % length
        if np.any((position < -length) | (position >= length)) or dtype_of(position).kind not in "iu":
            raise IndexError(f"index {position} is out of range for {length} items")
        return position % length if np.ndim(position) else int(position) % length

    def lower_index(result: Value, position: Value, length: Value) -> Value:
        if not (s.lowerable(position) and s.lowerable(length)):
            return None
        lookup = position.lookup if type(position) is Reg and not isinstance(length, Sym) else None
        if lookup is not None and lookup[1].min() >= 0 and lookup[1].max() < length:
            return position
        node = elementwise(s, op, s.node(position), s.node(length), check=Check.WHOLE)
        if op == Op.WRAP:
            s.graph.keep(node)
        return Reg(result, node)

    return s.apply(normal, position, length, lower=lower_index)


def lower_where(s: Symbols, result: Value, *args: Value) -> Reg | None:
    args = tuple(operand(s, arg) for arg in args)
    if len(args) != 3 or not is_numeric(result) or not all(s.lowerable(arg) for arg in args):
        return None
    choices = [cast(s, arg, result.dtype) for arg in args[1:]]
    nodes = [broadcast(s, arg, result.shape) for arg in (args[0], *choices)]
    return Reg(result, s.graph.node(Op.SELECT, *nodes, n=result.size))


def _pairwise_sum(s: Symbols, array: Value, places: np.ndarray) -> Value:
    """Sum elements in NumPy's order: by halves down to 128, and those in eight interleaved sums."""
    add, count = partial(calculate, s, operator.add), len(places)
    if count > 128:
        half = count // 16 * 8
        return add(_pairwise_sum(s, array, places[:half]), _pairwise_sum(s, array, places[half:]))
    terms = [s.take(array, place) for place in places[count // 8 * 8 :]]
    if count >= 8:
        sums = reduce(add, (s.take(array, row) for row in places[: count // 8 * 8].reshape(-1, 8)))
        for width in (8, 4, 2):
            sums = add(s.take(sums, np.arange(0, width, 2)), s.take(sums, np.arange(1, width, 2)))
        terms.insert(0, s.take(sums, 0))
    return reduce(add, terms)


def lower_reduction(
    s: Symbols, ufunc: np.ufunc, result: Value, array: Value, axis: Value = None, *_: Value
) -> Reg | None:
    """Reduce a whole array, or its first or last axis, in NumPy's own order."""
    array = operand(s, array)
    if find(Sym, axis) or not s.lowerable(array) or not np.size(concrete(array)):
        return None
    value = np.asarray(concrete(array))
    rows, node, graph = np.size(result), s.node(array), s.graph
    if 1 < rows < len(value) and axis in (0, -value.ndim) and dtype_of(result) == np.int64:
        by_column = s.take(array, np.arange(value.size).reshape(len(value), rows).T.copy())
        if (found := lower_reduction(s, ufunc, result, by_column, -1)) is not None:
            return found  # integers have no order to keep
    if rows > 1 and axis in (0, -value.ndim):  # NumPy goes row by row
        array, places = cast(s, array, result.dtype), np.arange(value.size).reshape(len(value), rows)
        return Reg(
            result, s.node(reduce(partial(calculate, s, ufunc), (s.take(array, row) for row in places)))
        )
    if ufunc is np.add and dtype_of(result) == np.float32 and value.ndim == 1:
        return Reg(result, s.node(_pairwise_sum(s, array, np.arange(value.size))))
    if ufunc.identity is not None and dtype_of(result) not in (np.float64, np.int64):
        return None
    if (rows > 1 and axis not in (-1, value.ndim - 1)) or rows > 256:
        return None
    if dtype_of(result).kind == "b":
        node = elementwise(s, Op.NOT_EQUAL, node, s.node(0))
    loop, width, parts = Ufunc(ufunc, False), value.size // rows, []
    if not has_loop(loop):
        return None
    check = Check.WHOLE if dtype_of(result) == np.int64 else Check.ANY
    for row in range(rows):
        values = graph.part(node, row * width, width)
        first = graph.part(values, 0, 1) if ufunc.identity is None else s.node(ufunc.identity)
        parts.append(graph.part(graph.node(Op.REDUCE, values, first, n=width, extra=loop, check=check), 0, 1))
    return Reg(result, graph.join(parts))


def any_of(s: Symbols, flags: Value) -> Value:
    """Return `np.any` of a lifted value."""
    return s.apply(np.any, flags, lower=partial(lower_reduction, s, np.maximum)) if shape_of(flags) else flags


def true_places(s: Symbols, mask: Reg) -> Value:
    """Return `np.flatnonzero(mask)`. The path branches on their number."""
    flags = cast(s, s.take(cast(s, mask, bool), np.arange(mask.value.size)), np.int64)
    ranks, size = s.apply(np.cumsum, flags, lower=partial(lower_cumsum, s)), mask.value.size
    count = int(s.force(s.take(ranks, size - 1)))
    targets = s.node(calculate(s, operator.mul, ranks, flags))  # the others all go to place 0
    spread = s.graph.node(CHANGE, s.node(np.zeros(count + 1)), s.node(np.arange(size)), targets, n=count + 1)
    spread.continuous = False
    return (
        Reg(np.flatnonzero(mask.value), s.graph.part(spread, 1, count))
        if count
        else np.flatnonzero(mask.value)
    )


def lower_cumsum(s: Symbols, result: np.ndarray, array: Value) -> Reg | None:
    """Lower the running sum of one row of doubles or integers."""
    if type(array) is not Reg or result.ndim != 1 or result.dtype not in (np.float64, np.int64):
        return None
    check = Check.WHOLE if result.dtype == np.int64 else Check.ANY
    return Reg(result, s.graph.node(Op.RUNNING_SUM, s.node(array), n=result.size, check=check))


def lower_rearrangement(
    s: Symbols, function: Function, result: Value, data: Value, *others: Value
) -> Reg | None:
    """Lower a function that only moves the elements of `data`, by running it on their positions."""
    if find(Sym, others) or not is_numeric(result):
        return None
    nodes: list[Node | None] = []

    def number(item: Value) -> Value:
        if type(item) in (list, tuple):
            return [number(inner) for inner in item]
        item = operand(s, item) if type(item) in (Table, range) else item
        first, value = sum(node.n for node in nodes if node), concrete(item)
        nodes.append(cast_node(s, s.node(item), dtype_of(item), result.dtype) if s.lowerable(item) else None)
        positions = first + np.arange(np.size(value)).reshape(np.shape(value))
        return laid_out(positions, value) if type(value) is np.ndarray else positions

    positions = function(number(data), *others)
    if None in nodes or not nodes or np.shape(positions) != np.shape(result):
        return None
    return Reg(result, s.select(s.graph.join([*filter(None, nodes)]), positions))
