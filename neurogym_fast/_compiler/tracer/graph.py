"""What a trace records: a graph of operations, and the order in which some of them must happen."""

from __future__ import annotations

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from neurogym_fast._compiler.ir import Constant, Extra, Operand, Source, Ufunc
from neurogym_fast._compiler.tracer.debug_info import DebugInfo
from neurogym_fast._runtime.program import Check, Code, Op

# Operations that the runtime does not have: part of a node, nodes end to end, a changed copy, a constant,
# and the value from whichever arm of a merged branch has run.
PART, JOIN, CHANGE, CONSTANT, EITHER = -1, -2, -3, -4, -5
MAX_REGISTERS = MAX_CONSTANTS = 1 << 22

_NEUTRAL: dict[int, int] = {Op.ADD: 0, Op.MULTIPLY: 1}
_DISCRETE = {Op.FLOOR_DIVIDE, Op.FLOOR, Op.CEIL, Op.TRUNCATE, Op.ROUND}
_DISCRETE |= {Op.LESS, Op.LESS_EQUAL, Op.EQUAL, Op.NOT_EQUAL}


class Unplannable(Exception):
    """The trial does something that the tracer cannot follow. The message says what, and what would help."""


class Aliased(Unplannable):
    """The trial writes to an array after the trace has taken a copy in place of a view."""


_Error = TypeVar("_Error", bound=Exception)


def certain(error: _Error) -> _Error:
    """Mark an exception as one that Python raises too, in all trials that have come this way."""
    if not isinstance(error, (Unplannable, FloatingPointError, Warning, RecursionError, MemoryError)):
        vars(error)["_is_certain"] = True
    return error


def is_certain(error: Exception) -> bool:
    return "_is_certain" in vars(error)


def reason_for(error: Exception) -> str:
    """Say why an exception has stopped a trace."""
    if isinstance(error, Unplannable):
        return str(error)
    return f"it raises {type(error).__name__}" + (f" ({error})" if is_certain(error) else f": {error}")


class Region:
    """A part of the graph that runs as a whole or not at all: the path itself, or an arm of a merged branch.

    Attributes:
        events: The branches, and the nodes that must be computed at a certain point, in their order.
        is_idle: Whether the traced trial does not come here, so that the values in the trace mean little.
        has_guesses: Whether some of them are even made up, because the real ones raise.
        is_closed: Whether it has been traced to its end, so that later code may not share its nodes.
    """

    def __init__(self, is_idle: bool = False) -> None:
        self.events: list[Node | Decision | Merge] = []
        self.is_idle, self.has_guesses, self.is_closed = is_idle, False, False


class Merge(NamedTuple):
    """A branch whose two arms are both on the path. The first runs if `on` is true.

    Each of the `results` is an EITHER, whose arguments are its values after the two arms.
    """

    on: Node
    arms: tuple[Region, Region]
    results: list[Node]
    source: Source | None


class Node:
    """`n` doubles that the runtime can compute. The arguments mean what they do in an `ir.Instruction`."""

    __slots__ = (
        *("args", "check", "continuous", "extra", "is_ordered", "known", "n", "op", "operand", "region"),
        *("source", "starts", "steps"),
    )
    starts: list[int]  # of a JOIN, where each argument begins

    def __init__(
        self,
        op: int,
        args: tuple[Node, ...],
        n: int,
        extra: Extra,
        check: int,
        steps: int,
        source: Source | None,
        region: Region | None = None,
    ) -> None:
        self.op, self.args, self.n, self.extra, self.check, self.steps = op, args, n, extra, check, steps
        self.source, self.region = source, region
        self.is_ordered = False  # it can be computed only where the trace has made it, as a draw can
        self.operand: Operand | None = None  # a constant has one at once, and others when they are scheduled
        self.known = False  # a branch has fixed its value on this path
        self.continuous = False  # it takes a new value in every trial, so no branch can list its cases


class Decision(NamedTuple):
    """A branch on a node, and the value that the traced trial has there."""

    node: Node
    value: float
    source: Source | None
    is_on_tag: bool = False


class Constants:
    """The nodes for the constants of a plan. Equal ones share a node."""

    def __init__(self) -> None:
        self._nodes: dict[int | bytes, Node] = {}
        self._count = 0

    def node(self, value: ArrayLike) -> Node:
        key = value if type(value) is int else _as_bytes(value)
        node = self._nodes.get(key)
        if node is None:
            if self._count > MAX_CONSTANTS:
                raise Unplannable("its constant arrays take too much memory")
            constant = Constant(key if isinstance(key, bytes) else _as_bytes(float(key)))
            node = self._nodes[key] = Node(CONSTANT, (), constant.size, 0, 0, 0, None)
            node.operand = constant
            self._count += node.n
        return node


def check_registers(count: int) -> None:
    if count > MAX_REGISTERS:
        raise Unplannable("its intermediate arrays take too much memory")


def _as_bytes(value: ArrayLike) -> bytes:
    return struct.pack("d", value) if type(value) is float else np.asarray(value, float).tobytes()


@lru_cache(maxsize=256)
def has_loop(ufunc: Ufunc) -> bool:
    """Whether the runtime can call NumPy's inner loop for this function."""
    return Code().loop_number(*ufunc) is not None


class Graph:
    """The operations of one trace. Only those that an event or the finished trial needs become instructions.

    Attributes:
        path: The outermost region.
        region: The one that is being traced.
    """

    def __init__(self, constants: Constants, debug: DebugInfo | None) -> None:
        self.constant = constants.node
        self.path = self.region = Region()
        self.debug = debug
        self.on_branch: Callable[[], None] = lambda: None
        self._drawn = self._others = 0
        self._nodes: dict[Hashable, Node] = {}

    @property
    def size(self) -> int:
        return len(self._nodes) + self._others

    def source(self) -> Source | None:
        return self.debug.source() if self.debug else None

    def continue_at(self, source: Source | None) -> None:
        """Give this line to what is recorded after the task's code has ended."""
        if self.debug:
            self.debug.default = source

    def node(
        self, op: int, *args: Node, n: int = 1, extra: Extra = 0, check: int = 0, steps: int = 0
    ) -> Node:
        """Return the node for an operation that depends on nothing but its arguments."""
        if (
            op in _NEUTRAL
            and check == args[0].check == Check.WHOLE
            and args[1] is self.constant(_NEUTRAL[op])
        ):
            return args[0]  # as in the place of an element, which is 0 + 1 * index
        if (
            op in _NEUTRAL
            and check == args[1].check == Check.WHOLE
            and args[0] is self.constant(_NEUTRAL[op])
        ):
            return args[1]
        key = (op, args, n, extra, check, steps)
        node = self._nodes.get(key)
        if node is None or (node.region and node.region.is_closed):
            node = self._nodes[key] = Node(op, args, n, extra, check, steps, self.source(), self.region)
            if check != Check.WHOLE and (extra if op == Op.MAP else op) not in _DISCRETE:
                for arg in args:
                    node.continuous |= arg.continuous
        return node

    def effect(
        self, op: int, *args: Node, n: int = 1, extra: Extra = 0, check: int = 0, steps: int = 0
    ) -> Node:
        """Record an operation whose order matters, such as a draw."""
        node = Node(op, args, n, extra, check, steps, self.source(), self.region)
        node.is_ordered = True
        self.keep(node)
        self._drawn, self._others = self._drawn + n, self._others + 1
        check_registers(self._drawn)  # the schedule counts all registers, but cannot name the line
        return node

    def keep(self, node: Node) -> None:
        """Have a node computed here even if nothing uses it, since it can fault."""
        self.region.events.append(node)

    def part(self, node: Node, first: int, n: int) -> Node:
        if node.op == JOIN and 0 < n < node.n:
            return self.join(self._pieces(node, first, first + n)[0])
        if node.op == PART and n != node.n:
            whole = self.node(PART, node.args[0], n=n, extra=cast(int, node.extra) + first)
            whole.continuous &= node.continuous
            return whole
        return node if n == node.n else self.node(PART, node, n=n, extra=first)

    def join(self, nodes: list[Node]) -> Node:
        joined = nodes[:1]
        for node in nodes[1:]:
            last = joined[-1]
            if (
                last.op == node.op == PART
                and last.args == node.args
                and cast(int, last.extra) + last.n == node.extra
            ):
                joined[-1] = self.part(node.args[0], cast(int, last.extra), last.n + node.n)
            else:
                joined.append(node)
        if len(joined) == 1:
            return joined[0]
        *starts, count = accumulate([node.n for node in joined], initial=0)
        whole = self.node(JOIN, *joined, n=count)
        whole.starts = starts
        return whole

    def _pieces(self, node: Node, start: int, stop: int) -> tuple[list[Node], list[int]]:
        """Return nodes that make up a part of `node`, and where in `node` each begins."""
        if node.op != JOIN or start == stop:
            return ([self.part(node, start, stop - start)], [start]) if start < stop else ([], [])
        first, last = bisect_right(node.starts, start) - 1, bisect_left(node.starts, stop)
        pieces, starts = list(node.args[first:last]), node.starts[first:last]
        pieces[-1] = self.part(pieces[-1], 0, stop - starts[-1])
        pieces[0], starts[0] = self.part(pieces[0], start - starts[0], pieces[0].n - start + starts[0]), start
        return pieces, starts

    def replaced(self, node: Node, first: int, new: Node) -> Node:
        """Return `node` with other values from `first` on. So a loop that fills an array does not copy it."""
        if new.n == node.n:
            return new
        before, after = self._pieces(node, 0, first), self._pieces(node, first + new.n, node.n)
        whole = Node(JOIN, (*before[0], new, *after[0]), node.n, 0, 0, 0, self.source(), self.region)
        whole.starts, whole.continuous = [*before[1], first, *after[1]], node.continuous or new.continuous
        return whole

    def either(self, merge: Merge, first: Node, second: Node) -> Node:
        """Return the node with the values of `first` after the first arm, and of `second` after the other."""
        if first is second:
            return first
        node = Node(EITHER, (first, second), first.n, 0, 0, 0, merge.source, self.region)
        node.is_ordered, node.continuous = True, first.continuous or second.continuous
        merge.results.append(node)
        self._others += 1
        return node

    def keep_noise(self) -> None:
        """Have all noise so far read here, before the random numbers become those of another trial."""
        self.path.events += [node for node in self._nodes.values() if node.op == Op.NORMALS]

    def branch_on_tag(self, load: Node, tag: int) -> None:
        """Confine the rest of this path to envs in which the slot that has just been loaded has this tag."""
        self.path.events.append(Decision(load, tag, self.source(), True))

    def require(self, node: Node) -> None:
        """Make trials fault, and so go to the Python loop, unless all values of `node` are true."""
        self.keep(self.node(Op.REQUIRE, node, n=node.n))

    def branch(self, node: Node, value: float) -> None:
        """Confine the rest of this path to trials in which `node` has this value."""
        if not node.known and node.op != CONSTANT:  # constants are shared between traces
            if value != value:
                raise Unplannable("it branches on NaN")
            if self.region is not self.path:
                self._check_outside_arms(node)
            self.path.events.append(Decision(node, float(value), self.source()))
            node.known = True
            self.on_branch()

    def allow_guess(self) -> None:
        """Raise the exception that is being handled, unless the traced trial does not come here."""
        if not self.region.is_idle:
            raise
        self.region.has_guesses = True

    def _check_outside_arms(self, wanted: Node) -> None:
        """Raise unless a node can be computed before the merged branch that is being traced."""
        waiting, seen = [wanted], set()
        for node in waiting:
            if node.region not in (None, self.path) and node not in seen:
                if node.is_ordered or self.region.has_guesses:
                    raise Unplannable("it needs one definite value inside a merged branch")
                seen.add(node)
                waiting += node.args
