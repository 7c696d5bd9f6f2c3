"""The operations of one trace, and their layout as instructions."""

from typing import Any

import numpy as np

from neurogym_fast._runtime.program import Check, Code, Op

# Operations that exist only here: part of another node, nodes end to end, and a changed copy.
PART, JOIN, CHANGE = -1, -2, -3
MAX_REGISTERS = MAX_CONSTANTS = 1 << 22

_DISCRETE = {Op.FLOOR_DIVIDE, Op.FLOOR, Op.CEIL, Op.TRUNCATE, Op.ROUND}
_DISCRETE |= {Op.LESS, Op.LESS_EQUAL, Op.EQUAL, Op.NOT_EQUAL}


class Unplannable(Exception):
    """The trial does something that the planner cannot prove. The message says what, and what would help."""


class Aliased(Unplannable):
    """The trial writes to an array after the trace has taken a copy in place of a view."""


class Node:
    """`n` doubles that the machine can compute."""

    __slots__ = ("address", "args", "check", "continuous", "extra", "home", "known", "n", "op", "steps")

    def __init__(self, op: int, args: tuple["Node", ...], n: int, extra: int, check: int, steps: int) -> None:
        self.op, self.args, self.n, self.extra, self.check, self.steps = op, args, n, extra, check, steps
        self.address: Any = None  # set once its instruction is laid out
        self.home = 0  # its first register, once it has some
        self.known = False  # a branch has fixed its value on this path
        self.continuous = False  # it takes a new value in every trial, so no branch can list its cases


class Constants:
    """The constants of a plan. Equal ones are stored once."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self._nodes: dict[Any, Node] = {}

    def node(self, value: Any) -> Node:
        key = (
            value
            if type(value) is int
            else (value.hex(),)
            if type(value) is float
            else np.asarray(value, float).tobytes()
        )
        node = self._nodes.get(key)
        if node is None:
            if self.code.constant_count > MAX_CONSTANTS:
                raise Unplannable("its constant arrays take too much memory")
            values = np.array(value, float, order="C").ravel()
            node = self._nodes[key] = Node(Op.COPY, (), values.size, 0, 0, 0)
            node.address = self.code.add_constants(values)
        return node


class Graph:
    """Lays out a node only when a branch or the result needs it, so unused values cost nothing.

    Attributes:
        runs: For each branch so far, the instructions up to it and the value that this trial had there.
        pending: The instructions since the last branch.
    """

    def __init__(self, constants: Constants) -> None:
        self.code = constants.code
        self.constant = constants.node
        self.runs: list[tuple[list[tuple[int, ...]], float]] = []
        self.pending: list[tuple[int, ...]] = []
        self._nodes: dict[Any, Node] = {}
        self._registers = 1  # register 0 stands in for operands that an instruction does not use

    def node(self, op: int, *args: Node, n: int = 1, extra: int = 0, check: int = 0, steps: int = 0) -> Node:
        """Return the node for an operation that depends on nothing but its arguments."""
        key = (op, args, n, extra, check, steps)
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = Node(*key)
            if check != Check.WHOLE and (extra if op == Op.MAP else op) not in _DISCRETE:
                node.continuous = any(arg.continuous for arg in args)
        return node

    def effect(self, op: int, *args: Node, n: int = 1, extra: int = 0, check: int = 0) -> Node:
        """Lay out an operation whose order matters, such as a draw."""
        node = Node(op, args, n, extra, check, 0)
        self.address(node)
        return node

    def part(self, node: Node, first: int, n: int) -> Node:
        return node if n == node.n else self.node(PART, node, n=n, extra=first)

    def join(self, nodes: list[Node]) -> Node:
        return nodes[0] if len(nodes) == 1 else self.node(JOIN, *nodes, n=sum(node.n for node in nodes))

    def require(self, node: Node) -> None:
        """Make trials fault, and so go to the per-trial loop, unless all values of `node` are true."""
        self.address(self.node(Op.REQUIRE, node, n=node.n))

    def branch(self, node: Node, value: Any) -> None:
        """Confine the rest of this path to trials in which `node` has this value."""
        if not node.known and (node.args or node.op != Op.COPY):  # constants are shared between traces
            if value != value:
                raise Unplannable("it branches on NaN")
            self.pending.append((Op.BRANCH, 0, 0, 0, self.address(node), 0, 0, 0, 0))
            self.runs.append((self.pending, float(value)))
            self.pending = []
            node.known = True

    def address(self, wanted: Node) -> int:
        """Return the operand for a node, laying out whatever it still needs."""
        stack = [wanted]
        while stack:
            node = stack.pop()
            if node.address is None:
                missing = [arg for arg in node.args if arg.address is None]
                if missing and node.op == JOIN:
                    self._house_parts(node)
                if missing:
                    stack += [node, *missing]
                else:
                    self._lay_out(node)
        return wanted.address

    def _house(self, node: Node) -> int:
        if not node.home:
            node.home = self._registers
            self._registers += max(node.n, 1)
            if self._registers > MAX_REGISTERS:
                raise Unplannable("its intermediate arrays take too much memory")
        return node.home

    def _house_parts(self, joined: Node) -> None:
        """Have the parts that are still to be computed written straight to their places."""
        place = self._house(joined)
        for part in joined.args:
            if part.address is None and part.n and not part.home:
                part.home = place
            place += part.n

    def _lay_out(self, node: Node) -> None:
        operands = [arg.address for arg in node.args]
        if node.op == PART:
            node.address = operands[0] + (node.extra if operands[0] >= 0 else -node.extra)
            return
        out = node.address = self._house(node)
        if node.op == JOIN:
            for arg in node.args:
                if arg.address != out:
                    self.pending.append((Op.COPY, 0, 0, out, arg.address, 0, 0, arg.n, 0))
                out += arg.n
        elif node.op == CHANGE:
            original, values, places = operands
            self.pending.append((Op.COPY, 0, 0, out, original, 0, 0, node.n, 0))
            self.pending.append((Op.SCATTER, 0, 0, out, values, places, 0, node.args[1].n, node.n))
        else:
            a, b, c = (*operands, 0, 0, 0)[:3]
            self.pending.append((node.op, node.check, node.steps, out, a, b, c, node.n, node.extra))
