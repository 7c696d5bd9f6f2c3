"""The intermediate representation (IR): a task's program, between the tracer and the runtime.

A block is a straight run of instructions. It ends in a branch, or in a leaf, which says how to render the
trial. Each trace gives one path: a list of blocks, with the value that the trace had at each branch. Paths
that agree at their first branches share those blocks, so together they form a tree. Inside a block,
SKIP leaves out the arm of a merged branch that a trial does not take.

Every value is a double, and an array is a run of doubles. `_runtime/program.pxd` defines the operations.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurogym_fast._runtime.program import WriteKind
from neurogym_fast._template.template import Path


class Source(NamedTuple):
    """A line of a task or a wrapper. It is None without debug info, and for TrialEnv's own work."""

    file: str
    line: int


@dataclass(slots=True)
class Registers:
    """`size` consecutive registers. On each path, one instruction defines each, or one in either arm."""

    first: int
    size: int

    def part(self, first: int, size: int) -> Registers:
        return Registers(self.first + first, size)


@dataclass(slots=True)
class Constant:
    """Doubles that are the same in all trials."""

    data: bytes

    @property
    def size(self) -> int:
        return len(self.data) // 8

    @property
    def values(self) -> np.ndarray:
        return np.frombuffer(self.data)

    def part(self, first: int, size: int) -> Constant:
        return Constant(self.values[first : first + size].tobytes())


Operand = Registers | Constant


class Ufunc(NamedTuple):
    """NumPy's own inner loop for a ufunc, in float32 if `single` and otherwise in float64."""

    function: np.ufunc
    single: bool


class Product(NamedTuple):
    """A matrix product, whose second factor has `inner` rows of `columns` values."""

    loop: Ufunc
    inner: int
    columns: int


class Sampler(NamedTuple):
    """The C function behind a method of NumPy's Generator."""

    name: str
    address: int
    inputs: int
    is_whole: bool


class Callee:
    """Base of the Python objects that a CALL_OUT calls. `_runtime/call_outs.pyx` says how."""

    name: str


class WriteForm(NamedTuple):
    """A `Write` without its operands."""

    kind: WriteKind
    scattered: bool
    width: int
    rows: int
    source: Source | None

    def with_operands(self, operands: Iterator[Operand]) -> Write:
        start, stop, channels, value = (next(operands) for _ in range(4))
        noise = (next(operands), next(operands)) if self.kind == WriteKind.NOISE else None
        kind, scattered, width, rows, source = self
        return Write(kind, start, stop, channels, scattered, width, value, rows, noise, source)


class Rendering(NamedTuple):
    """What a RENDER makes. Its arguments are the number of rows, and then the operands of each write."""

    buffer: int
    row_shape: tuple[int, ...]
    dtype: np.dtype
    writes: tuple[WriteForm, ...]


class Moves(NamedTuple):
    """For each argument of a STORE, its place and its tag, as in a `Move`."""

    places: tuple[tuple[int, int], ...]


Extra = int | Ufunc | Product | Sampler | Callee | Rendering | Moves


@dataclass(slots=True)
class Instruction:
    """`out = op(*args)`.

    Attributes:
        op: An `Op`.
        n: The number of values that it works on.
        extra: What else the operation needs: the `Op` of a MAP, a place in the state, a count or a ufunc.
        check: A `Check`, which the result must pass. Otherwise the trial runs in Python.
        steps: For MAP and UFUNC, bit i tells whether `args[i]` is an array or one value for all.
    """

    op: int
    out: Registers
    args: list[Operand]
    n: int
    extra: Extra
    check: int
    steps: int
    source: Source | None


@dataclass(slots=True)
class Write:
    """`array[start:stop, channels] = value`, or `+=` or `*=`, as `kind` says.

    Attributes:
        channels: `width` positions in a flattened row if `scattered`, or else the first of a run.
        value: `rows` rows of `width` values, where one row serves for all. For NOISE, the place in the noise.
        noise: For NOISE, its mean and its scale.
    """

    kind: WriteKind
    start: Operand
    stop: Operand
    channels: Operand
    scattered: bool
    width: int
    value: Operand
    rows: int
    noise: tuple[Operand, Operand] | None
    source: Source | None


@dataclass(slots=True)
class Array:
    """`ob` or `gt`: zeros, and then these writes."""

    row_shape: tuple[int, ...]
    dtype: np.dtype
    writes: list[Write]


@dataclass(slots=True)
class Store:
    """`state[place] = value`, for later trials of the same column."""

    place: int
    value: Operand
    source: Source | None


class Output(NamedTuple):
    """Where one value lies among the numbers that the runtime gives for a trial."""

    label: tuple[Hashable, ...]
    first: int
    like: object  # a value of the right type and shape
    choices: list[object] | None  # for values that are not numeric: the one number is a position in this list


class Names(NamedTuple):
    """What the task calls the values of a path, and the rows of its periods as far as it computes them."""

    values: list[tuple[str, Registers]]
    periods: dict[Hashable, tuple[Operand | None, Operand | None]]


@dataclass(slots=True)
class Leaf:
    """The end of a path: a complete trial.

    Attributes:
        unit: The layer that made the trial.
        length: The trial's number of steps.
        numbers: The values of all `outputs`, end to end.
        loaded: The slots of the state that the path reads.
        stored: Those that it writes.
    """

    unit: int
    length: Operand
    ob: Array
    gt: Array
    stores: list[Store]
    outputs: list[Output]
    numbers: Operand | None
    loaded: list[Path]
    stored: list[Path]
    names: Names | None = None  # debug info


class Move(NamedTuple):
    """`state[place:] = value`, or a field of the results. A slot also takes a `tag` other than -1."""

    place: int
    value: Operand
    tag: int


@dataclass(slots=True)
class Exit:
    """The end of a path through an entry of a whole env.

    Attributes:
        loaded: The root paths that it reads.
        stored: Those that it assigns to, or changes in place.
    """

    stores: list[Move]
    results: list[Move]
    loaded: list[Path]
    stored: list[Path]


@dataclass(slots=True)
class Branch:
    """This path is for trials in which `on` has this value. Any other value has a path of its own.

    Attributes:
        is_on_tag: Whether it is on the tag of the slot that the block has just loaded into `on`.
    """

    on: Operand
    value: float
    source: Source | None
    is_on_tag: bool = False


@dataclass(slots=True)
class Block:
    """Instructions, and what follows them. With an `end` of None, the trial must run in Python."""

    instructions: list[Instruction]
    end: Branch | Leaf | Exit | None = None


def way_of(path: list[Block]) -> tuple[float, ...]:
    return tuple(block.end.value for block in path if isinstance(block.end, Branch))
