"""Applying pure functions to values that may differ between trials.

The task's code only ever holds real arrays, so views and aliases work as they always do. An array that
depends on draws has the traced trial's values in its memory, and a Sym noted beside that memory.
`lift` turns what the task holds into immutable Syms, `apply` works on those, and `wrap` turns back.
The values of a Sym are laid out as the array is, so NumPy lays out each result as it would in Python.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import as_strided

from neurogym_fast._compiler.tracer import call_outs
from neurogym_fast._compiler.tracer.graph import Graph, Node, Unplannable, certain
from neurogym_fast._compiler.tracer.layouts import laid_out, positions_in, root_of, same_views
from neurogym_fast._compiler.tracer.values import (
    ATOMS,
    UNREAD,
    Arguments,
    Function,
    Iter,
    Key,
    Lazy,
    Mixed,
    Reg,
    Sym,
    Table,
    Value,
    check_container,
    concrete,
    find,
    identity,
    is_inert,
    is_numeric,
    map_inside,
    signature,
)
from neurogym_fast._runtime.program import Op

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.heap import Heap

SMALL_TABLE = 64  # up to this many entries, a table is preferred to the runtime's own arithmetic
LARGE_TABLE = 1024  # up to this many, it is preferred to a branch
ARRAYS = (np.ndarray, Lazy)
_SCALARS = ATOMS | {Reg}
_FLAT = _SCALARS | {np.ndarray}

Lowering = Function
"""Takes the traced trial's result and the arguments, and returns the result as a Sym, or else None."""


def _take(array: Value, positions: Value) -> Value:
    return np.reshape(array, -1)[positions]


def _cost_of_branching(sym: Reg | Table) -> float:
    """Return a measure of the paths that a branch on it would make."""
    if isinstance(sym, Table):
        return len(sym.entries)
    if sym.node is None or (sym.node.n <= 3 and not sym.node.continuous):
        return 0
    is_few = sym.lookup is not None and sym.node.n * math.log(len(sym.lookup[1])) <= math.log(LARGE_TABLE)
    return math.inf if sym.node.continuous else 0 if is_few else LARGE_TABLE + sym.node.n


def _harmless(value: Value) -> Value:
    """Return what a lifted value is in the traced trial, with 1 for all that comes from the registers."""
    if type(value) is Reg:
        return np.ones_like(value.value) if type(value.value) is np.ndarray else type(value.value)(1)
    return value.value if isinstance(value, Sym) else map_inside(_harmless, value)


def name_of(function: Function) -> str:
    function = getattr(function, "func", function)
    return str(getattr(function, "__name__", "a function")).strip("_")


def _lies_in(result: Value, source: Value) -> bool:
    """Whether some array in `result` is in the memory of one in `source`."""
    roots = {id(root_of(array)) for array in find(np.ndarray, result)}
    return bool(roots) and any(id(root_of(array)) in roots for array in find(np.ndarray, source))


def laid_out_as(value: Value, like: np.ndarray) -> Value:
    """Return a lifted array, whose entries all have one layout, with the layout of `like`."""
    own = value.value if isinstance(value, Sym) else value
    if type(own) is np.ndarray and (
        own.strides == like.strides or (own.flags.c_contiguous and like.flags.c_contiguous)
    ):
        return value
    if type(value) is Table:
        return Table(value.keys, [laid_out(entry, like) for entry in value.entries])
    return Reg(laid_out(own, like), value.node, value.lookup) if type(value) is Reg else laid_out(own, like)


class _IsView(BaseException):  # so that it is not taken for an error of the function
    """A function has returned a view of an array that the task holds, or that array itself."""


class Symbols:
    """The part of a trace that computes."""

    def __init__(self, graph: Graph, heap: Heap) -> None:
        self.graph: Graph = graph
        self.heap: Heap = heap
        self._contents: dict[int, tuple[np.ndarray, Sym]] = {}
        self._keys: dict[tuple[Node, int], Key] = {}

    def table(self, node: Node, index: Value, entries: Sequence[Value]) -> Value:
        """Return `entries[node]`, for a node that is known to lie in range."""
        key = self._keys.setdefault((node, len(entries)), Key(node, len(entries), int(index)))
        return self._collapsed(Table((key,), list(entries)))

    def settled(self, value: Value) -> Value:
        """Return a Sym without what the branches so far have fixed: a plain value, if that is all."""
        if type(value) is Reg:
            node = value.node or (value.lookup and value.lookup[0])
            return value.value if node and node.known else value
        if type(value) is not Table:
            return value
        for key in value.keys:
            if key.node.known:
                keys = tuple(key for key in value.keys if not key.node.known)
                return self._collapsed(Table(keys, value.spread(keys)))
        return value if value.keys else value.value

    @staticmethod
    def _collapsed(table: Table) -> Value:
        own = identity(table.value)
        for entry in table.entries:
            if identity(entry) != own:
                return table
        return table.value

    def lift(self, value: Value) -> Value:
        """Return plain data in which everything that differs between trials is a Sym."""
        kind = type(value)
        if kind in ATOMS:
            return value
        if kind is np.ndarray:
            return self._unwrap(value)
        if kind is tuple or kind is slice:
            return map_inside(self.lift, value)
        if isinstance(value, Sym):
            entries = value.entries if type(value) is Table else ()
            if not ATOMS.issuperset(map(type, entries)) and not all(map(self._is_constant, entries)):
                return self.lift(self.force(value))
            return self.settled(value)
        if isinstance(value, Lazy):
            return value.read()
        if kind in (list, dict, set):
            return map_inside(self.lift, self.heap.whole(value))
        if kind is Iter:
            return self.lift(list(value))
        if kind is Mixed:
            return self.settled(self.typed(value))
        if isinstance(value, enum.Enum):
            self.heap.guard_hooks(kind, kind.__members__.values())
        if is_inert(value):
            return value
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            check_container(kind)  # type: ignore[arg-type]
            self.heap.guard_hooks(kind)
            fields = tuple(value)
            return value if (lifted := self.lift(fields)) is fields else lifted
        raise Unplannable(
            f"a {kind.__name__} object is passed to code that the planner cannot follow. Use numbers, text, "
            "lists, dicts or arrays"
        )

    def _is_constant(self, entry: Value) -> bool:
        """Whether a table's entry holds no draws, and no array that may still change."""
        if self.lift(entry) is not entry or find(Sym, entry):
            return False
        arrays = () if type(entry) is np.ndarray else find(np.ndarray, entry)
        # `typed` does not see the order of axes inside a list.
        return not any(self.heap.is_writable(a) or (a.ndim > 1 and not a.flags.c_contiguous) for a in arrays)

    def _unwrap(self, array: np.ndarray) -> Value:
        if array.dtype.hasobject:
            map_inside(self.lift, array.ravel().tolist())
        elif array.base is None and id(array) not in self._contents:
            return array
        root = root_of(array)
        content = self.content(root)
        if content is root:
            return array
        if array.dtype != root.dtype:
            return self.apply(lambda values: same_views([array], values)[0], content)
        return laid_out_as(content if array is root else self.take(content, positions_in(array, root)), array)

    def content(self, root: np.ndarray) -> Value:
        """Return the Sym for the memory of `root`, or `root` itself when it is the same in all trials."""
        entry = self._contents.get(id(root))
        if entry is not None and entry[1] is UNREAD:
            raise Unplannable("it reads an array that may have been changed under another name")
        content = root if entry is None else self.settled(entry[1])
        return content if isinstance(content, Sym) else root

    def noted_content(self, root: np.ndarray) -> Sym | None:
        """Return the Sym that was last stored in `root`, whatever the branches have fixed since."""
        return self._contents[id(root)][1] if id(root) in self._contents else None

    def spoil(self, held: Value) -> None:
        """Let any further use of an array, a list or a dict stop the trace."""
        if type(held) is np.ndarray:
            self._contents[id(held)] = held, UNREAD  # type: ignore[assignment]
        else:
            raise Unplannable(f"it changes a {type(held).__name__} that may have another name")

    def store(self, root: np.ndarray, content: Value) -> None:
        root[...] = concrete(content)
        self._contents.pop(id(root), None)
        if isinstance(content, Sym):
            self._contents[id(root)] = root, content

    def wrap(self, value: Value) -> Value:
        """Return a value for the task to hold: an array-valued Sym becomes a new array."""
        if isinstance(value, Sym) and type(value.value) is np.ndarray:
            value = self.typed(value)
            array = laid_out(value.value, value.value)
            self._contents[id(array)] = array, value
            return self.heap.born(array)
        if isinstance(value, tuple) and any(isinstance(item, Sym) for item in value):
            return getattr(type(value), "_make", tuple)([*map(self.wrap, value)])
        return value

    def stand_in(self, value: Value, view: np.ndarray) -> np.ndarray:
        """Return a read-only array for a drawn `view` of a frozen array, whose lifted value is `value`."""
        array = as_strided(view, writeable=False)  # the same strides, but a root of its own
        if isinstance(value, Sym):
            self._contents[id(array)] = array, self.typed(value)
        return array

    def compute(
        self, function: Function, *args: Value, lower: Lowering | None = None, **kwargs: Value
    ) -> Value:
        """Call a pure function on values that the task holds. A view that it returns is a real one."""
        if not kwargs and (type(function) is np.ufunc or _SCALARS.issuperset(map(type, args))):
            result = self.apply(function, *self.lift(args), lower=lower)
            return self.wrap(result) if type(function) is np.ufunc else self._held(result, ())
        name = name_of(function)
        if kwargs:
            names, count = list(kwargs), len(args)
            args = (*args, *kwargs.values())
            call = function

            def function(*values: Value) -> Value:
                return call(*values[:count], **dict(zip(names, values[count:], strict=True)))

            function.__name__ = name

        def unless_view(*values: Value) -> Value:
            result = function(*values)
            if _lies_in(result, values):
                raise _IsView(type(result) is np.ndarray)
            return result

        unless_view.__name__ = name
        args = args if _FLAT.issuperset(map(type, args)) else self._unrolled(args)
        lifted = self.lift(args)
        may_share = find((*ARRAYS, tuple), args)  # a named tuple can hold arrays too
        try:
            result = self.apply(unless_view if may_share else function, *lifted, lower=lower)
        except _IsView as view:
            if not view.args[0]:  # the rest of the result, or its order, may depend on what the arrays hold
                self.force(lifted)
            return function(*self._in_memory(args))
        return self._held(result, lifted)

    def _held(self, result: Value, sources: Value) -> Value:
        """Return a function's result for the task to hold. It may be part of a constant in a table."""
        if not isinstance(result, Sym) or type(own := result.value) is not np.ndarray:
            return self.wrap(result)
        if not own.flags.writeable or _lies_in(own, concrete(sources)):
            return self.stand_in(result, own)
        return self.wrap(result)

    def _unrolled(self, value: Value) -> Value:
        """Return what the task holds with its iterators used up, so that it can be read twice."""
        kind = type(value)
        if kind is Table and ATOMS.issuperset(map(type, value.entries)):
            return value
        if kind is Iter:
            value = list(value)
        elif kind is list or kind is dict:
            value = self.heap.whole(value)
        elif kind is Table and not isinstance(self.lift(value), Sym):
            return self._unrolled(value.value)
        return map_inside(self._unrolled, value)

    def _in_memory(self, value: Value) -> Value:
        """Return what the task holds with its own arrays, branching on all else."""
        if isinstance(value, Lazy):
            value = value.as_array()
        return self.force(value) if isinstance(value, Sym) else map_inside(self._in_memory, value)

    def apply(self, function: Function, *args: Value, lower: Lowering | None = None) -> Value:
        """Call a pure function on lifted values: by table, by `lower`, by branching on them, or in Python."""
        syms = find(Sym, args)
        if not syms:
            try:
                return function(*args)
            except Exception as error:
                raise certain(error) from None
        size = math.inf
        keys: tuple[Key, ...] = ()
        if Reg not in map(type, syms):
            keys = tuple({key: None for sym in syms for key in sym.keys if not key.node.known})
            size = math.prod([key.size for key in keys])
        if size > SMALL_TABLE:
            try:
                result = function(*concrete(args))
            except (ArithmeticError, IndexError, ValueError):
                self.graph.allow_guess()
                result = function(*_harmless(args))
            if lower is not None and (lowered := lower(result, *args)) is not None:
                if type(result) is not np.ndarray:
                    return lowered
                return laid_out_as(lowered, result) if result.size else result
        if size <= LARGE_TABLE:
            return self._tabulate(function, args, keys)
        cheapest = min(syms, key=_cost_of_branching)
        if _cost_of_branching(cheapest) > LARGE_TABLE or (lower is None and self._is_endless(syms)):
            if call_outs.has_numbers(result):
                return call_outs.call(self, name_of(function), function, args, result)
            if _cost_of_branching(cheapest) > LARGE_TABLE + 16:
                raise Unplannable(
                    f"{name_of(function)} makes a {type(result).__name__} of a draw with too many values. "
                    "Only real numbers and their arrays can take a new value in every trial"
                )
        self.force(cheapest)
        return self.apply(function, *self._settle_all(args), lower=lower)

    def _is_endless(self, syms: list[Value]) -> bool:
        """Whether branching on some of these would still leave others."""
        return max(map(_cost_of_branching, syms)) > LARGE_TABLE and all(map(self.lowerable, syms))

    def may_catch(self) -> bool:
        """Whether the task's code is inside a try or with statement."""
        return False

    def _settle_all(self, value: Value) -> Value:
        return self.settled(value) if isinstance(value, Sym) else map_inside(self._settle_all, value)

    def _tabulate(self, function: Function, args: Arguments, keys: tuple[Key, ...]) -> Value:
        size = math.prod([key.size for key in keys])

        def spread(value: Value) -> list[Value]:
            if isinstance(value, Table):
                return value.spread(keys)
            if type(value) in ATOMS or not find(Sym, value):
                return [value] * size
            spreads = {id(table): table.spread(keys) for table in find(Table, value)}

            def at(item: Value, row: int) -> Value:
                if isinstance(item, Table):
                    return spreads[id(item)][row]
                return map_inside(lambda inner: at(inner, row), item)

            return [at(value, row) for row in range(size)]

        rows = list(zip(*map(spread, args), strict=True))
        try:
            return self._collapsed(Table(keys, [function(*row) for row in rows]))
        except Exception:
            pass
        # Some combinations raise. Branches may have ruled them out; if one occurs, Python raises.
        entries, valid = [None] * size, [False] * size
        for i, row in enumerate(rows):
            try:
                entries[i], valid[i] = function(*row), True
            except Exception:
                continue
        is_valid = Table(keys, valid)
        if self.may_catch() and not self.truth(is_valid):
            return self.apply(function, *self.force(args))
        if not is_valid.value and not (self.graph.region.is_idle and any(valid)):
            function(*concrete(args))
        self.graph.require(self.node(Table(keys, valid)))
        some = entries[valid.index(True)]
        return self._collapsed(
            Table(keys, [each if ok else some for each, ok in zip(entries, valid, strict=True)])
        )

    def _branch_on(self, table: Table, describe: Callable[[Value], object]) -> None:
        """Confine the path to the entries that `describe` cannot tell from the traced trial's."""
        numbers: dict[object, int] = {}
        groups = [numbers.setdefault(describe(entry), len(numbers)) for entry in table.entries]
        if len(numbers) == 1:
            return
        own = numbers[describe(table.value)]
        if len(numbers) == len(groups):
            for key in table.keys:
                self.graph.branch(key.node, key.index)
        else:
            self.graph.branch(self.node(Table(table.keys, groups)), own)
        # The other entries cannot occur. What replaces them must be the same for all trials that come here.
        pairs, first = zip(table.entries, groups, strict=True), table.entries[groups.index(own)]
        table.entries = [entry if group == own else first for entry, group in pairs]
        table.node = None

    def force(self, value: Value) -> Value:
        """Branch on a lifted value, and return what it is in the traced trial."""
        if type(value) is Table:
            self._branch_on(value, identity)
            value.keys, value.entries, value.node = (), [value.value], None
        elif type(value) is Reg:
            node, values = value.node, np.ravel(value.value)
            if node is None:
                assert value.lookup
                node, pool = value.lookup
                values = (values[:, None] == pool).argmax(1)
                if len(set(pool.tolist())) < len(pool):
                    raise Unplannable("it draws several values from a list of text with repeats")
            if node.continuous or node.n > 16:
                raise Unplannable(
                    "it uses a draw with too many values as a key, a size or a setting. Round it first"
                )
            for i, element in enumerate(values):
                self.graph.branch(self.graph.part(node, i, 1), element)
            node.known = True
        else:
            return map_inside(self.force, value)
        return value.value

    def fixed(self, value: Value) -> Value:
        """Branch on a value that the task holds, and return what it is in the traced trial."""
        if type(value) is Table:
            return self.force(value)
        return value if type(value) in ATOMS else self.force(self.lift(value))

    def typed(self, value: Value) -> Value:
        """Branch, if need be, so that a table has one type, shape and layout."""
        if type(value) is Mixed:
            self.force(value.kind)
            return Reg(value.value, value.node)
        if type(value) is Table and not value.is_typed:
            if len(kinds := set(map(type, value.entries))) > 1 or np.ndarray in kinds:
                self._branch_on(value, signature)
            value.is_typed = True
        return value

    def typed_index(self, index: Value) -> Value:
        """Return a lifted index of which each part has one type, on which NumPy's rules depend."""
        if type(index) is tuple or type(index) is slice:
            return map_inside(self.typed_index, index)
        return self.settled(self.typed(index)) if type(index) is Table else index

    def condition(self, value: Value) -> Value:
        """Return whether a lifted value is true, as a lifted value."""
        if type(value) is Reg and type(value.value) not in (bool, np.bool_):
            is_true = bool(value.value)
            value = Reg(is_true, self.graph.node(Op.NOT_EQUAL, self.node(value), self.graph.constant(0)))
        elif type(value) is Table:
            value = self.apply(bool, value)
        return self.settled(value)

    def truth(self, value: Value) -> bool:
        """Branch on whether a lifted value is true."""
        return bool(self.force(self.condition(value)))

    def require(self, condition: Value) -> None:
        """Send trials in which a lifted condition is false, in any element, to the Python loop."""
        is_met = (own := concrete(condition)) is True or np.all(own)
        if not (is_met or self.graph.region.is_idle):
            raise Unplannable("a length, an index or a parameter is out of range")
        if isinstance(condition, Sym) or not is_met:
            self.graph.require(self.node(condition))

    def lowerable(self, value: Value) -> bool:
        """Whether `node` can hold a lifted value. This fixes the type of a table."""
        if type(value) is Table:
            self.typed(value)
            if not is_numeric(value.value):
                return False
            return np.asarray(value.value).dtype.kind == "f" or is_numeric(np.array(value.entries))
        return value.node is not None if type(value) is Reg else is_numeric(value)

    def node(self, value: Value) -> Node:
        """Return the node for a lifted number or numeric array."""
        if type(value) is Reg:
            return value.node  # type: ignore[return-value]  # a numeric one has a node
        graph = self.graph
        if type(value) is not Table:
            return graph.constant(value)
        if value.node is None:
            if not value.keys:
                return graph.constant(value.value)
            index = value.keys[0].node
            for key in value.keys[1:]:
                index = graph.node(Op.ADD, graph.node(Op.MULTIPLY, index, graph.constant(key.size)), key.node)
            entries = np.array(value.entries, float)
            if entries.tobytes() == np.arange(len(entries), dtype=float).tobytes():
                value.node = index
            else:
                rows = graph.constant(entries)
                value.node = graph.node(Op.ROW, rows, index, n=entries[0].size, extra=len(entries))
        return value.node

    def take(self, array: Value, positions: Value) -> Value:
        """Return elements of a lifted array, by lifted positions in its flattened form."""
        return self.apply(_take, array, positions, lower=self._lower_take)

    def _lower_take(self, result: Value, array: Value, positions: Value) -> Value:
        if type(array) is Reg and array.lookup is not None and not isinstance(positions, Sym):
            indices, pool = array.lookup
            picked = self.select(indices, positions)
            if np.ndim(result) == 0 and len(set(pool.tolist())) == len(pool):
                return self.table(picked, pool.tolist().index(result), list(pool))
        if type(positions) is Reg and positions.lookup is not None and not isinstance(array, Sym):
            indices, pool = positions.lookup
            node = self.select(self.node(array), positions) if is_numeric(array) else None
            return Reg(result, node, (indices, _take(array, pool)))
        if self.lowerable(array) and self.lowerable(positions):
            return Reg(result, self.select(self.node(array), positions))
        return None

    def select(self, node: Node, positions: Value) -> Node:
        """Return the node for the values of `node` at lifted positions."""
        count = np.size(concrete(positions))
        if not isinstance(positions, Sym):
            flat = np.ravel(positions)
            if count and np.array_equal(flat, np.arange(flat[0], flat[0] + count)):
                return self.graph.part(node, int(flat[0]), count)
        return self.graph.node(Op.GATHER, node, self.node(positions), n=count, extra=node.n)
