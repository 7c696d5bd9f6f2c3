"""The recorded writes to `ob` and `gt`, in the form that the renderer takes."""

from typing import NamedTuple

import numpy as np

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.lowering.schedule import Schedule
from neurogym_fast._compiler.tracer import numeric
from neurogym_fast._compiler.tracer.graph import JOIN, Node
from neurogym_fast._compiler.tracer.symbols import Symbols
from neurogym_fast._compiler.tracer.values import Reg, Sym, Value, concrete, find, possible
from neurogym_fast._compiler.tracer.write_recorder import Noise, Write, WriteRecorder, is_same_cells
from neurogym_fast._runtime.program import Op, WriteKind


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
    for write in _stacked(s, _merged(s, recorder.writes)):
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
            if write.kind == WriteKind.SET and dtype == np.float32:
                node = _unrounded(s, node)
        cells = [s.node(s.settled(item)) for item in (start, stop, where)]
        found.append(WriteNodes(write, not is_run, [*cells, node], noise))
    s.graph.continue_at(None)
    return found


def _unrounded(s: Symbols, node: Node) -> Node:
    """Return a node without its casts to float32, which the renderer makes anyway."""
    if node.op == JOIN and any(_unrounded(s, each) is not each for each in node.args):
        return s.graph.join([_unrounded(s, each) for each in node.args])
    is_cast = (node.extra if node.op == Op.MAP else node.op) == Op.SINGLE
    return node.args[0] if is_cast else node


def _stacked(s: Symbols, writes: list[Write]) -> list[Write]:
    """A loop over steps writes row after row. Make one write for each set of channels."""
    runs: list[list[Write]] = []
    open_runs: dict[tuple[int, ...], list[Write]] = {}  # by their channels, which no two share
    for write in writes:
        is_row = type(write.start) is type(write.stop) is int and write.stop == write.start + 1
        if not (is_row and type(write.channels) is np.ndarray and not isinstance(write.value, Noise)):
            runs.append([write])
            open_runs.clear()
            continue
        run = open_runs.get(channels := tuple(write.channels.tolist()))
        if run and (run[-1].stop, run[-1].kind) == (write.start, write.kind):
            run.append(write)
            continue
        open_runs = {others: each for others, each in open_runs.items() if set(others).isdisjoint(channels)}
        runs.append(open_runs.setdefault(channels, [write]))
    return [run[0] if len(run) == 1 else _as_one(s, run) for run in runs]


def _as_one(s: Symbols, run: list[Write]) -> Write:
    values: Value = np.concatenate([concrete(each.value) for each in run], dtype=float)
    if find(Sym, [each.value for each in run]):
        values = Reg(values, s.graph.join([s.node(each.value) for each in run]))
    return run[0]._replace(stop=run[-1].stop, value=values)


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
