"""Encodes the IR as the runtime's `Code`. Only this module knows the tuples that `Code` takes."""

import math
from typing import cast

import numpy as np

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.check_schedule import FIRST_TRIALS
from neurogym_fast._compiler.tracer import debug_info
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._runtime.env_program import EnvCode
from neurogym_fast._runtime.program import Code, Op
from neurogym_fast._runtime.unfinished_trials import UnfinishedTrials

Encoded = tuple[int, ...]
Way = tuple[float, ...]  # the values at the branches so far


class Disagreement(Unplannable):
    """Two paths differ before the branch at which they part."""


class _Emitter:
    """Grows the code path by path.

    Attributes:
        paths: The paths so far, if they are kept for printing.
    """

    def __init__(self, code: Code) -> None:
        self.code = code
        self.paths: list[list[ir.Block]] = []
        self._constants: dict[bytes, int] = {}
        # For each way: the hash of the block that follows, and where it ends.
        self._blocks: dict[Way, tuple[int, int]] = {}

    def add_path(self, path: list[ir.Block]) -> Way:
        """Append the blocks of a path that the code does not have yet, and return the way to its end."""
        taken: Way = ()
        passed: list[Encoded] = []
        for block in path:
            run = [*map(self._instruction, block.instructions)]
            passed += run
            if not isinstance(end := block.end, ir.Branch):
                run.append(self._leaf(end, passed))
            elif end.is_on_tag:
                _, _, _, out, *_, place = run.pop()
                run.append((Op.CASE, 0, 0, out, 0, 0, place, 0, 0))
            else:
                run.append((Op.BRANCH, 0, 0, 0, self._address(end.on), 0, 0, 0, 0))
            if taken not in self._blocks:
                first = self.code.add_instructions(self._with_callees(run, block))
                if taken:
                    self.code.add_case(self._blocks[taken[:-1]][1], taken[-1], first)
                else:
                    self._begin_at(first)
                self._blocks[taken] = hash(tuple(run)), first + len(run) - 1
            elif self._blocks[taken][0] != hash(tuple(run)):
                raise Disagreement("the machine and Python disagree about which way a branch goes")
            if isinstance(block.end, ir.Branch):
                taken += (block.end.value,)
                passed.append(run[-1])
        if debug_info.is_wanted.get():
            self.paths.append(path)
        return taken

    def _with_callees(self, run: list[Encoded], block: ir.Block) -> list[Encoded]:
        """Each trace has callees of its own, so they get their numbers only after blocks are compared."""
        numbered = list(run)
        for i, each in enumerate(block.instructions):
            if each.op == Op.CALL_OUT:
                numbered[i] = (*run[i][:-1], self.code.add_callee(each.extra))
        return numbered

    def _address(self, operand: ir.Operand) -> int:
        if isinstance(operand, ir.Registers):
            return operand.first
        if operand.data not in self._constants:
            self._constants[operand.data] = self.code.add_constants(operand.values)
        return self._constants[operand.data]

    def _instruction(self, each: ir.Instruction) -> Encoded:
        a, b, c = [*map(self._address, each.args), 0, 0, 0][:3]
        own = each.extra
        if isinstance(product := each.extra, ir.Product):
            own, c = product.loop, product.inner << 16 | product.columns
        elif isinstance(own, ir.Sampler):
            own = self.code.sampler_number(*own[1:])
        elif isinstance(own, ir.Callee):
            own, c = 0, each.args[0].size
        extra = own if isinstance(own, int) else self.code.loop_number(*cast(ir.Ufunc, own))
        assert extra is not None  # the tracer has asked `has_loop`
        return each.op, each.check, each.steps, each.out.first, a, b, c, each.n, extra

    def _write(self, write: ir.Write) -> Encoded:
        start, stop, channels, value = map(
            self._address, (write.start, write.stop, write.channels, write.value)
        )
        mean, scale = map(self._address, write.noise) if write.noise else (0, 0)
        return write.kind, write.scattered, start, stop, channels, write.width, value, write.rows, mean, scale

    def _begin_at(self, first: int) -> None:
        """Note the first instruction of all paths."""

    def _leaf(self, end: ir.Leaf | ir.Exit | None, passed: list[Encoded]) -> Encoded:
        raise NotImplementedError


class Emitter(_Emitter):
    """For the plan of a dataset."""

    def __init__(self, code: Code, unfinished: UnfinishedTrials) -> None:
        super().__init__(code)
        self.unfinished = unfinished

    def keep_only(self, ways: list[Way]) -> None:
        """Cut off all other paths. Their instructions and leaves stay, but no trial comes to them."""
        kept = {way[:end] for way in ways for end in range(len(way) + 1)}
        for way in [way for way in self._blocks if way not in kept]:
            del self._blocks[way]
            if way[:-1] in kept:
                self.code.remove_case(self._blocks[way[:-1]][1], way[-1])
        self.paths = [path for path in self.paths if ir.way_of(path) in kept]
        self.unfinished.forget()

    def _leaf(self, end: ir.Leaf | ir.Exit | None, passed: list[Encoded]) -> Encoded:
        if not isinstance(end, ir.Leaf):
            return Op.LOOP, 0, 0, 0, 0, 0, 0, 0, 0
        ob, gt = (([*map(self._write, each.writes)], each.dtype == np.float32) for each in (end.ob, end.gt))
        stores = [(store.place, self._address(store.value)) for store in end.stores]
        outputs = (self._address(end.numbers), end.numbers.size) if end.numbers else (0, 0)
        number = self.code.add_leaf(self._address(end.length), ob, gt, stores, outputs, FIRST_TRIALS)
        self.unfinished.add_leaf(passed)
        return Op.LEAF, 0, 0, 0, 0, 0, 0, 0, number


class EnvEmitter(_Emitter):
    """For one entry of a whole env."""

    code: EnvCode

    def __init__(self, code: EnvCode, entry: int) -> None:
        super().__init__(code)
        self.entry = entry
        self._numbers: dict[object, int] = {}  # of the stores and renderings, which paths share

    def has(self, path: list[ir.Block]) -> bool:
        return ir.way_of(path) in self._blocks

    def _begin_at(self, first: int) -> None:
        self.code.set_entry(self.entry, first)

    def _moves(self, moves: list[ir.Move]) -> list[Encoded]:
        return [(place, self._address(value), value.size, tag) for place, value, tag in moves]

    def _instruction(self, each: ir.Instruction) -> Encoded:
        extra, operands = each.extra, iter(each.args)
        if isinstance(extra, ir.Moves):
            moves = self._moves([ir.Move(place, next(operands), tag) for place, tag in extra.places])
            if (key := (Op.STORE, *moves)) not in self._numbers:
                self._numbers[key] = self.code.add_stores(moves)
        elif isinstance(extra, ir.Rendering):
            length = self._address(next(operands))
            writes = [self._write(form.with_operands(operands)) for form in extra.writes]
            width, is_single = math.prod(extra.row_shape), extra.dtype == np.float32
            if (key := (Op.RENDER, (extra.buffer, width, length, is_single), *writes)) not in self._numbers:
                self._numbers[key] = self.code.add_rendering(extra.buffer, width, length, writes, is_single)
        else:
            return super()._instruction(each)
        return each.op, 0, 0, 0, 0, 0, 0, 0, self._numbers[key]

    def _leaf(self, end: ir.Leaf | ir.Exit | None, passed: list[Encoded]) -> Encoded:
        assert isinstance(end, ir.Exit)
        number = self.code.add_exit(self._moves(end.stores), self._moves(end.results), FIRST_TRIALS)
        return Op.LEAF, 0, 0, 0, 0, 0, 0, 0, number
