"""Puts the nodes of a graph in order as instructions, and gives each its registers."""

from typing import cast

from neurogym_fast._compiler.ir import Block, Branch, Instruction, Operand, Registers
from neurogym_fast._compiler.tracer.graph import CHANGE, JOIN, PART, Decision, Graph, Node, check_registers
from neurogym_fast._runtime.program import Op


class Schedule:
    """The blocks of one path. A node is computed as late as possible, and not at all if nothing needs it.

    Attributes:
        blocks: The path. Its last block takes further instructions, and then the leaf.
    """

    def __init__(self, graph: Graph) -> None:
        self.blocks = [Block([])]
        self._homes: dict[Node, int] = {}  # first registers that are chosen before the node's turn comes
        self._used = 1  # register 0 stands in for operands that an instruction does not have
        for event in graph.events:
            if isinstance(event, Decision):
                self.blocks[-1].end = Branch(
                    self.operand(event.node), event.value, event.source, event.is_on_tag
                )
                self.blocks.append(Block([]))
            else:
                self.operand(event)

    def operand(self, wanted: Node) -> Operand:
        """Return where a node's values are, after adding the instructions that it still needs."""
        stack = [wanted]
        while wanted.operand is None:
            node = stack.pop()
            if node.operand is None:
                args = [arg.operand for arg in node.args if arg.operand is not None]
                if len(args) == len(node.args):
                    node.operand = self._compute(node, args)
                    continue
                if node.op == JOIN:
                    self._place_parts(node)
                stack += [node, *[arg for arg in node.args if arg.operand is None]]
        return wanted.operand

    def _allocate(self, node: Node) -> int:
        if node in self._homes:
            return self._homes[node]
        first = self._used
        self._used += node.n or 1
        check_registers(self._used)
        return first

    def _place_parts(self, joined: Node) -> None:
        """Have the parts that are still to be computed written straight to their places."""
        place = self._homes[joined] = self._allocate(joined)
        for part in joined.args:
            if part.operand is None and part.n:
                self._homes.setdefault(part, place)
            place += part.n

    def _compute(self, node: Node, args: list[Operand]) -> Operand:
        op, source, add = node.op, node.source, self.blocks[-1].instructions.append
        if op == PART:
            return args[0].part(cast(int, node.extra), node.n)
        out = Registers(self._allocate(node), node.n)
        if op == JOIN:
            first = out.first
            for arg in args:
                if arg != (place := Registers(first, arg.size)):
                    add(Instruction(Op.COPY, place, [arg], arg.size, 0, 0, 0, source))
                first += arg.size
        elif op == CHANGE:
            original, values, positions = args
            add(Instruction(Op.COPY, out, [original], node.n, 0, 0, 0, source))
            add(Instruction(Op.SCATTER, out, [values, positions], values.size, node.n, 0, 0, source))
        else:
            add(Instruction(op, out, args, node.n, node.extra, node.check, node.steps, source))
        return out
