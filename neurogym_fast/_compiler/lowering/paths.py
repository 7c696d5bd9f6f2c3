"""Turns a finished trace into one path of the IR."""

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.lowering.names import names_of
from neurogym_fast._compiler.lowering.schedule import Schedule
from neurogym_fast._compiler.lowering.stores import store_nodes
from neurogym_fast._compiler.lowering.writes import write_nodes
from neurogym_fast._compiler.tracer.graph import Node
from neurogym_fast._compiler.tracer.new_trial import TracedTrial
from neurogym_fast._compiler.tracer.trace import Trace


def lower_trial(
    t: Trace, trial: TracedTrial, outputs: list[ir.Output], numbers: Node | None
) -> tuple[list[ir.Block], ir.Leaf]:
    """Return the trial's path, and its leaf."""
    # Making these nodes can add branches to the graph, so it comes before the schedule.
    stores = store_nodes(t)
    arrays = [(recorder.value, write_nodes(t, recorder)) for recorder in (trial.ob, trial.gt)]
    length = t.node(trial.ob.length)

    schedule = Schedule(t.graph)
    packed = schedule.operand(numbers) if numbers else None
    ob, gt = (
        ir.Array(array.shape[1:], array.dtype, [write.scheduled(schedule) for write in writes])
        for array, writes in arrays
    )
    leaf = schedule.blocks[-1].end = ir.Leaf(
        unit=t.unit,
        ob=ob,
        gt=gt,
        stores=[ir.Store(place, schedule.operand(node), source) for place, node, source in stores.nodes],
        length=schedule.operand(length),
        outputs=outputs,
        numbers=packed,
        loaded=list(t.heap.loaded),
        stored=stores.paths,
    )
    if t.graph.debug:
        leaf.names = names_of(t, t.graph.debug, trial)
    return schedule.blocks, leaf


def lower_fallback(t: Trace) -> list[ir.Block]:
    """Return a path that hands its trials to the Python loop."""
    return Schedule(t.graph).blocks
