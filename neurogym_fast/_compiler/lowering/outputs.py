"""Values of a trial besides `ob` and `gt`, such as its conditions and periods."""

from collections.abc import Callable, Hashable, Set
from typing import NamedTuple

import numpy as np

from neurogym_fast._compiler.ir import Output
from neurogym_fast._compiler.tracer import mixed, numeric
from neurogym_fast._compiler.tracer.graph import Node, Unplannable
from neurogym_fast._compiler.tracer.new_trial import TracedTrial
from neurogym_fast._compiler.tracer.trace import Trace
from neurogym_fast._compiler.tracer.values import Reg, Sym, Table, Value, concrete, find
from neurogym_fast._template.template import Path, Template

Label = tuple[Hashable, ...]


class Request(NamedTuple):
    """What a plan computes for each trial besides `ob` and `gt`.

    Attributes:
        describe: Plain Python that takes (env, task, trial dict) after `new_trial`, and returns values by
            label. A plan traces it, and the Python loop calls it.
        tables: The tables of periods whose new entries are wanted too, each labelled (table, period).
        refusal: Given the paths that a trial reads and those that it writes, why it must run in Python.
    """

    describe: Callable[[Value, Value, Value], dict[Value, Value]]
    tables: tuple[str, ...] = ()
    refusal: Callable[[Template, Set[Path], Set[Path]], str | None] | None = None


def trace_request(t: Trace, request: Request, trial: TracedTrial) -> dict[Label, Value]:
    """Return the values of `describe`, and (table, period) for each period of this trial."""
    template, heap = t.plan.template, t.heap
    described = t.as_dict(t.call(request.describe, (template.env, trial.task, trial.result), {}))
    written = heap.written_entries(trial.task)
    periods = {label: value for label, value in written.items() if label[0] in request.tables}
    values = {label: t.lift(mixed.as_numpy_reads(t, value)) for label, value in (periods | described).items()}
    read = heap.assumed | heap.loaded.keys()
    if request.refusal and (reason := request.refusal(template, read, heap.written.keys())):
        raise Unplannable(reason)
    return values


def lay_out_outputs(t: Trace, described: dict[Label, Value]) -> tuple[list[Output], Node | None]:
    """Return the outputs, and the node of all their numbers."""
    outputs, nodes, first = [], [], 0
    for label, value in described.items():
        if type(value) in (list, tuple) and find(Reg, value):
            value = numeric.as_array(t, value)
        elif not isinstance(value, Sym):
            value = t.apply(lambda same: same, value)
        value, choices = t.settled(value), None
        if type(value) is Table and not all(type(entry) is type(value.value) for entry in value.entries):
            choices = value.entries
        elif not t.lowerable(value):
            choices = value.entries if type(value) is Table else [t.force(value)]
        like = concrete(value)
        if choices is not None:
            value = Table(value.keys, list(range(len(choices)))) if type(value) is Table else 0
        nodes.append(t.node(value))
        outputs.append(Output(label, first, np.array(like) if type(like) is np.ndarray else like, choices))
        first += nodes[-1].n
    return outputs, t.graph.join(nodes) if nodes else None
