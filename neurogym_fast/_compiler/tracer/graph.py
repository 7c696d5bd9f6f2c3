"""What a trace records: a graph of operations, and the order in which some of them must happen."""

from __future__ import annotations

import struct
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from neurogym_fast._compiler.ir import Constant, Extra, Operand, Source, Ufunc
from neurogym_fast._compiler.tracer.debug_info import DebugInfo
from neurogym_fast._runtime.program import Check, Code, Op

# Operations that the runtime does not have: part of a node, nodes end to end, a changed copy, a constant.
PART, JOIN, CHANGE, CONSTANT = -1, -2, -3, -4
MAX_REGISTERS = MAX_CONSTANTS = 1 << 22

_NEUTRAL: dict[int, int] = {Op.ADD: 0, Op.MULTIPLY: 1}
_DISCRETE = {Op.FLOOR_DIVIDE, Op.FLOOR, Op.CEIL, Op.TRUNCATE, Op.ROUND}
_DISCRETE |= {Op.LESS, Op.LESS_EQUAL, Op.EQUAL, Op.NOT_EQUAL}


class Unplannable(Exception):
    """The trial does something that the tracer cannot follow. The message says what, and what would help."""


class Aliased(Unplannable):
    """The trial writes to an array after the trace has taken a copy in place of a view."""


class Node:
    """`n` doubles that the runtime can compute. The arguments mean what they do in an `ir.Instruction`."""

    __slots__ = ("args", "check", "continuous", "extra", "known", "n", "op", "operand", "source", "steps")

    def __init__(
        self,
        op: int,
        args: tuple[Node, ...],
        n: int,
        extra: Extra,
        check: int,
        steps: int,
        source: Source | None,
    ) -> None:
        self.op, self.args, self.n, self.extra, self.check, self.steps = op, args, n, extra, check, steps
        self.source = source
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
        events: The branches, and the nodes that must be computed at a certain point, in their order.
    """

    def __init__(self, constants: Constants, debug: DebugInfo | None) -> None:
        self.constant = constants.node
        self.events: list[Node | Decision] = []
        self.debug = debug
        self._drawn = 0
        self._nodes: dict[Hashable, Node] = {}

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
        key = (op, args, n, extra, check, steps)
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = Node(op, args, n, extra, check, steps, self.source())
            if check != Check.WHOLE and (extra if op == Op.MAP else op) not in _DISCRETE:
                for arg in args:
                    node.continuous |= arg.continuous
        return node

    def effect(self, op: int, *args: Node, n: int = 1, extra: Extra = 0, check: int = 0) -> Node:
        """Record an operation whose order matters, such as a draw."""
        node = Node(op, args, n, extra, check, 0, self.source())
        self.keep(node)
        self._drawn += n
        check_registers(self._drawn)  # the schedule counts all registers, but cannot name the line
        return node

    def keep(self, node: Node) -> None:
        """Have a node computed here even if nothing uses it, since it can fault."""
        self.events.append(node)

    def part(self, node: Node, first: int, n: int) -> Node:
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
        return joined[0] if len(joined) == 1 else self.node(JOIN, *joined, n=sum(node.n for node in joined))

    def keep_noise(self) -> None:
        """Have all noise so far read here, before the random numbers become those of another trial."""
        self.events += [node for node in self._nodes.values() if node.op == Op.NORMALS]

    def branch_on_tag(self, load: Node, tag: int) -> None:
        """Confine the rest of this path to envs in which the slot that has just been loaded has this tag."""
        self.events.append(Decision(load, tag, self.source(), True))

    def require(self, node: Node) -> None:
        """Make trials fault, and so go to the Python loop, unless all values of `node` are true."""
        self.keep(self.node(Op.REQUIRE, node, n=node.n))

    def branch(self, node: Node, value: float) -> None:
        """Confine the rest of this path to trials in which `node` has this value."""
        if not node.known and node.op != CONSTANT:  # constants are shared between traces
            if value != value:
                raise Unplannable("it branches on NaN")
            self.events.append(Decision(node, float(value), self.source()))
            node.known = True
