"""Values of a trial besides `ob` and `gt`, such as its conditions and periods."""

from collections.abc import Callable, Set
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._compiler.tracer import numeric
from neurogym_fast._compiler.tracer.values import Reg, Sym, Table, find, witness
from neurogym_fast._template.template import Path, Template


class Request(NamedTuple):
    """What a plan computes for each trial besides `ob` and `gt`.

    Attributes:
        describe: Plain Python that takes (env, task, trial dict) after `new_trial`, and returns values by
            label. A plan traces it, and the Python loop calls it.
        tables: The tables of periods whose new entries are wanted too, each labelled (table, period).
        refusal: Given the paths that a trial reads and those that it writes, why it must run in Python.
    """

    describe: Callable[[Any, Any, Any], dict[Any, Any]]
    tables: tuple[str, ...] = ()
    refusal: Callable[[Template, Set[Path], Set[Path]], str | None] | None = None


class Output(NamedTuple):
    """Where one value lies among the numbers that the machine gives for a trial."""

    label: Any
    first: int
    like: Any  # a value of the right type and shape
    choices: list[Any] | None  # for values that are not numeric: the one number is a position in this list


def trace_description(t: Any, request: Request, task: Any, trial: Any) -> dict[Any, Any]:
    """Return gathered values: those of `describe`, and (table, period) for each period of this trial."""
    described = t.as_dict(t.call(request.describe, (t.plan.template.env, task, trial), {}))
    layer = t.heap.paths[id(task)][0]
    written = t.heap.written.items()
    tables = request.tables
    periods = {p[1:]: value for p, value in written if len(p) == 3 and p[0] == layer and p[1] in tables}
    return {label: t.gather(value) for label, value in (periods | described).items()}


def lay_out_outputs(t: Any, described: dict[Any, Any]) -> tuple[list[Output], tuple[int, int]]:
    """Return the outputs, and the operand and count of their numbers."""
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
        like = witness(value)
        if choices is not None:
            value = Table(value.keys, list(range(len(choices)))) if type(value) is Table else 0
        nodes.append(t.node(value))
        outputs.append(Output(label, first, np.array(like) if type(like) is np.ndarray else like, choices))
        first += nodes[-1].n
    return outputs, (t.graph.address(t.graph.join(nodes)) if nodes else 0, first)
