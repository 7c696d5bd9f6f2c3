"""Encodes the IR as the runtime's `Code`. Only this module knows the tuples that `Code` takes."""

import numpy as np

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.check_schedule import FIRST_TRIALS
from neurogym_fast._compiler.tracer import debug_info
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._runtime.program import Code, Op
from neurogym_fast._runtime.unfinished_trials import UnfinishedTrials

Encoded = tuple[int, ...]


class Emitter:
    """Grows the code path by path.

    Attributes:
        paths: The paths so far, if they are kept for printing.
    """

    def __init__(self, code: Code, unfinished: UnfinishedTrials) -> None:
        self.code, self.unfinished = code, unfinished
        self.paths: list[list[ir.Block]] = []
        self._constants: dict[bytes, int] = {}
        # By the values at the branches so far: the hash of the block that follows, and where it ends.
        self._blocks: dict[tuple[float, ...], tuple[int, int]] = {}

    def add_path(self, path: list[ir.Block]) -> None:
        """Append the blocks of a path that the code does not have yet."""
        taken: tuple[float, ...] = ()
        passed: list[Encoded] = []
        for block in path:
            run = [*map(self._instruction, block.instructions)]
            passed += run
            run.append(self._end(block.end, passed))
            if taken not in self._blocks:
                first = self.code.add_instructions(run)
                if taken:
                    self.code.add_case(self._blocks[taken[:-1]][1], taken[-1], first)
                self._blocks[taken] = hash(tuple(run)), first + len(run) - 1
            elif self._blocks[taken][0] != hash(tuple(run)):
                raise Unplannable("the machine and Python disagree about which way a branch goes")
            if isinstance(block.end, ir.Branch):
                taken += (block.end.value,)
                passed.append(run[-1])
        if debug_info.is_wanted.get():
            self.paths.append(path)

    def _address(self, operand: ir.Operand) -> int:
        if isinstance(operand, ir.Registers):
            return operand.first
        if operand.data not in self._constants:
            self._constants[operand.data] = self.code.add_constants(operand.values)
        return self._constants[operand.data]

    def _instruction(self, each: ir.Instruction) -> Encoded:
        a, b, c = [*map(self._address, each.args), 0, 0, 0][:3]
        extra = each.extra if isinstance(each.extra, int) else self.code.loop_number(*each.extra)
        assert extra is not None  # the tracer has asked `has_loop`
        return each.op, each.check, each.steps, each.out.first, a, b, c, each.n, extra

    def _end(self, end: ir.Branch | ir.Leaf | None, passed: list[Encoded]) -> Encoded:
        if end is None:
            return Op.LOOP, 0, 0, 0, 0, 0, 0, 0, 0
        if isinstance(end, ir.Branch):
            return Op.BRANCH, 0, 0, 0, self._address(end.on), 0, 0, 0, 0
        ob, gt = (([*map(self._write, each.writes)], each.dtype == np.float32) for each in (end.ob, end.gt))
        stores = [(store.place, self._address(store.value)) for store in end.stores]
        outputs = (self._address(end.numbers), end.numbers.size) if end.numbers else (0, 0)
        number = self.code.add_leaf(self._address(end.length), ob, gt, stores, outputs, FIRST_TRIALS)
        self.unfinished.add_leaf(passed)
        return Op.LEAF, 0, 0, 0, 0, 0, 0, 0, number

    def _write(self, write: ir.Write) -> Encoded:
        start, stop, channels, value = map(
            self._address, (write.start, write.stop, write.channels, write.value)
        )
        mean, scale = map(self._address, write.noise) if write.noise else (0, 0)
        return write.kind, write.scattered, start, stop, channels, write.width, value, write.rows, mean, scale
