"""Holding a function against the parameters that it once had."""

import inspect

import numpy as np

VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")


def same_default(ours, theirs):
    if isinstance(ours, tuple | list | np.ndarray) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(same_default, ours, theirs))
    return bool(np.all(ours == theirs))


def mismatches(function, recorded):
    """Return the ways in which a call that fits the recorded parameters could fail or mean something else."""
    ours = dict(inspect.signature(function).parameters)
    kinds = {parameter.kind.name for parameter in ours.values()}
    positional = [name for name, parameter in ours.items() if "POSITIONAL_O" in parameter.kind.name]
    found = []
    for position, (name, kind, *default) in enumerate(recorded):
        if kind in VARIADIC:
            found += [] if kind in kinds else [f"no *{name}"]
        elif name not in ours:
            found += [] if kind == "KEYWORD_ONLY" and "VAR_KEYWORD" in kinds else [f"no {name}"]
        elif kind != "KEYWORD_ONLY" and positional[position : position + 1] != [name]:
            found.append(f"{name} is not at position {position}")
        elif default and ours[name].default is inspect.Parameter.empty:
            found.append(f"{name} has no default")
        elif default and default[0] and not same_default(ours[name].default, default[0][0]):
            found.append(f"{name} defaults to {ours[name].default!r}, not {default[0][0]!r}")
    known = {name for name, *_ in recorded}
    required = [name for name, p in ours.items() if p.default is p.empty and p.kind.name not in VARIADIC]
    return found + [f"{name} is new and required" for name in required if name not in known]
