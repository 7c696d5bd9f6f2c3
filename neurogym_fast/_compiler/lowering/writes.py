"""The recorded writes to `ob` and `gt`, in the form that the renderer takes."""

from typing import NamedTuple

import numpy as np

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.lowering.schedule import Schedule
from neurogym_fast._compiler.tracer import numeric
from neurogym_fast._compiler.tracer.graph import Node
from neurogym_fast._compiler.tracer.symbols import Symbols
from neurogym_fast._compiler.tracer.values import Reg, concrete, possible
from neurogym_fast._compiler.tracer.write_recorder import Noise, Write, WriteRecorder, is_same_cells
from neurogym_fast._runtime.program import WriteKind


class WriteNodes(NamedTuple):
    """A write whose operands are still nodes: its start, stop, channels and value, and those of its noise."""

    write: Write
    scattered: bool
    nodes: list[Node]
    noise: tuple[Node, Node] | None

    @property
    def form(self) -> ir.WriteForm:
        write = self.write
        rows = 1 if self.noise else len(concrete(write.value))
        return ir.WriteForm(write.kind, self.scattered, concrete(write.channels).size, rows, write.source)

    def scheduled(self, schedule: Schedule) -> ir.Write:
        noise = [schedule.operand(node) for node in self.noise or ()]
        return self.form.with_operands(iter([*map(schedule.operand, self.nodes), *noise]))


def write_nodes(s: Symbols, recorder: WriteRecorder) -> list[WriteNodes]:
    found, dtype = [], recorder.value.dtype
    for write in _merged(s, recorder.writes):
        _, start, stop, channels, value, source = write
        s.graph.continue_at(source)
        is_run = concrete(channels).size == 1 or (
            type(channels) is not Reg and all(map(_is_run, possible(channels)))
        )
        where = s.take(channels, 0) if is_run else channels
        if isinstance(value, Noise):
            mean, scale = (s.node(numeric.cast(s, each, dtype)) for each in (value.mean, value.scale))
            node, noise = value.place, (mean, scale)
        else:
            node, noise = s.node(value), None
        cells = [s.node(s.settled(item)) for item in (start, stop, where)]
        found.append(WriteNodes(write, not is_run, [*cells, node], noise))
    s.graph.continue_at(None)
    return found


def _is_run(channels: np.ndarray) -> bool:
    flat = channels.tolist()
    return flat == list(range(flat[0], flat[0] + len(flat)))


def _merged(s: Symbols, writes: list[Write]) -> list[Write]:
    """`set_ob` clears and then adds. With a constant, that can be one write."""
    merged: list[Write] = []
    for write in writes:
        adds_constant = write.kind == WriteKind.INCREASE and type(write.value) is np.ndarray
        if adds_constant and merged and _clears(merged[-1]) and is_same_cells(s, merged[-1], write):
            merged[-1] = write._replace(kind=WriteKind.SET, value=0.0 + write.value)  # -0.0 becomes 0.0
        else:
            merged.append(write)
    return merged


def _clears(write: Write) -> bool:
    return write.kind == WriteKind.SET and type(write.value) is np.ndarray and not any(write.value.tobytes())
