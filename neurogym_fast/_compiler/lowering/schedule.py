"""Puts the nodes of a graph in order as instructions, and gives each its registers."""

from collections.abc import Callable
from typing import NamedTuple, cast

from neurogym_fast._compiler.ir import Block, Branch, Instruction, Operand, Registers
from neurogym_fast._compiler.tracer.graph import (
    CHANGE,
    JOIN,
    PART,
    Decision,
    Graph,
    Merge,
    Node,
    Region,
    Unplannable,
    check_registers,
)
from neurogym_fast._runtime.program import Op


class _Arm(NamedTuple):
    instructions: list[Instruction]
    nodes: list[Node]  # that they compute


class Schedule:
    """The blocks of one path. A node is computed as late as possible, and not at all if nothing needs it.

    Attributes:
        blocks: The path. Its last block takes further instructions, and then the leaf.
    """

    def __init__(self, graph: Graph) -> None:
        self.blocks = [Block([])]
        self._homes: dict[Node, int] = {}  # first registers that are chosen before the node's turn comes
        self._used = 1  # register 0 stands in for operands that an instruction does not have
        self._path = graph.path
        self._arms: dict[Region | None, _Arm] = {}  # those that are open, outermost first
        self._depths: dict[Node, int] = {}  # how many of those lie around each node's instruction
        self._follow(graph.path)

    def _follow(self, region: Region) -> None:
        for event in region.events:
            if isinstance(event, Decision):
                self.blocks[-1].end = Branch(
                    self.operand(event.node), event.value, event.source, event.is_on_tag
                )
                self.blocks.append(Block([]))
            elif isinstance(event, Merge):
                self._merge(event, region)
            else:
                self.operand(event, is_due=True)

    def _merge(self, merge: Merge, around: Region) -> None:
        """Add both arms. What they need from before the branch is computed before it, for later use too."""
        on, runs, only_copies = self.operand(merge.on), [], []
        places = [Registers(self._allocate(node), node.n) for node in merge.results]
        for side, region in enumerate(merge.arms):
            arm = self._arms[region] = _Arm([], [])
            values = [node.args[side] for node in merge.results]
            homes = {
                value: place.first
                for value, place in zip(values, places, strict=True)
                if value.region is region and value.op != JOIN  # whose parts may come before the branch
            }
            self._homes |= homes
            self._follow(region)
            operands = [*map(self.operand, values)]
            only_copies.append(not arm.instructions)
            for value, place in zip(operands, places, strict=True):
                if value != place:
                    arm.instructions.append(
                        Instruction(Op.COPY, place, [value], place.size, 0, 0, 0, merge.source)
                    )
            for node in homes:
                del self._homes[node]
            del self._arms[region]
            for node in arm.nodes:  # later instructions cannot count on them
                node.operand = None
                del self._depths[node]
            runs.append(arm.instructions)
        first, second = runs
        outer = self._arm_for(around)
        for side in (1, 0):  # an arm that only passes values on can do so before the other runs
            if only_copies[side]:
                skip = Instruction(
                    Op.SKIP, Registers(0, 1), [on], 1, len(runs[1 - side]), 0, 1 - side, merge.source
                )
                outer.instructions.extend([*runs[side], *[skip][: len(runs[1 - side])], *runs[1 - side]])
                break
        else:
            first.append(Instruction(Op.SKIP, Registers(0, 1), [on], 1, len(second), 0, 1, merge.source))
            skip = Instruction(Op.SKIP, Registers(0, 1), [on], 1, len(first), 0, 0, merge.source)
            outer.instructions.extend([skip, *first, *second])
        outer.nodes.extend(merge.results)
        for node, place in zip(merge.results, places, strict=True):
            node.operand, self._depths[node] = place, len(self._arms)

    def _arm_for(self, region: Region | None) -> _Arm:
        return _Arm(self.blocks[-1].instructions, []) if region is self._path else self._arms[region]

    def operand(self, wanted: Node, *, is_due: bool = False) -> Operand:
        """Return where a node's values are, after adding the instructions that it still needs."""
        stack = [wanted]
        while wanted.operand is None:
            node = stack.pop()
            if node.operand is None:
                if node.is_ordered and not (is_due and node is wanted):
                    raise Unplannable("it uses a value from one arm of a merged branch")
                args = [arg.operand for arg in node.args if arg.operand is not None]
                if len(args) == len(node.args):
                    add = self._place(node) if self._arms else self.blocks[-1].instructions.append
                    node.operand = self._compute(node, args, add)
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

    def _place(self, node: Node) -> Callable[[Instruction], None]:
        """Choose the arm that computes a node: its own, unless an argument is known only further inside."""
        regions = [self._path, *self._arms]
        own = regions.index(node.region) if node.region in regions else len(self._arms)
        depth = self._depths[node] = max([own, *(self._depths.get(arg, 0) for arg in node.args)])
        arm = self._arm_for(regions[depth])
        arm.nodes.append(node)
        return arm.instructions.append

    def _compute(self, node: Node, args: list[Operand], add: Callable[[Instruction], None]) -> Operand:
        op, source = node.op, node.source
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
