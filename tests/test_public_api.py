"""Each public name of NeuroGym is here, at the same path, and takes the same calls."""

import inspect
import json
import subprocess
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import neurogym_fast as ngym

RECORD = json.loads((Path(__file__).parent / "data" / "public_api.json").read_text())
MODULES = sorted({module for module, _, _ in RECORD["names"]})
VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")
DELIBERATE = {
    # It has Gymnasium's order, and tells a dict in first place from a seed.
    "Noise.reset: options is not at position 1",
    # NeuroGym ignores sigma here, so 0 is the default that gives its trials.
    "DelayMatchSampleDistractor1D: sigma defaults to 0.0, not 1.0",
    "DelayPairedAssociation: sigma defaults to 0.0, not 1.0",
    # NeuroGym hands these to its settings library, which this package does not use.
    "Config: no *args",
    # Placeholders that return 0 in NeuroGym.
    "LeverPressWithPokeRest.optimal_chance_reward: missing",
    "LeverPressWithPokeRest.optimal_reward: missing",
    # Attributes of each probe, not properties of the class.
    "ActivationProbe.init_new_trial: missing",
    "ActivationProbe.monitor_during_training: missing",
}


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


def differences(path):
    module = import_module(f"neurogym_fast{path}")
    found = []
    for name, recorded in [entry[1:] for entry in RECORD["names"] if entry[0] == path]:
        try:
            value = reduce(getattr, name.split("."), module)
        except AttributeError:
            found.append(f"{name}: missing")
            continue
        if recorded is not None:
            function = value.__init__ if inspect.isclass(value) else value
            found += [f"{name}: {problem}" for problem in mismatches(function, recorded)]
    return found


@pytest.mark.parametrize("path", MODULES)
def test_module_has_neurogyms_names_and_signatures(path):
    if path.startswith(".wrappers.components"):
        pytest.importorskip("torch")
    assert [found for found in differences(path) if found not in DELIBERATE] == []


def test_record_is_of_the_reference_version():
    assert (RECORD["format"], RECORD["neurogym"]) == (1, "2.3.1")


@pytest.mark.parametrize(
    "function",
    [
        lambda b, a=1: 0,
        lambda a, b=2: 0,
        lambda a, b: 0,
        lambda a: 0,
        lambda a, b=1, *, c: 0,
        lambda a, *, b=1: 0,
    ],
)
def test_check_notices_a_changed_signature(function):
    recorded = [["a", "POSITIONAL_OR_KEYWORD"], ["b", "POSITIONAL_OR_KEYWORD", [1]]]
    assert mismatches(lambda a, b=1, c=0: 0, recorded) == []
    assert mismatches(function, recorded)


@pytest.mark.parametrize("module", [ngym, ngym.wrappers], ids=lambda module: module.__name__)
def test_each_exported_name_exists(module):
    assert [name for name in module.__all__ if not hasattr(module, name)] == []


@pytest.mark.parametrize(
    "path", ["core", "config", "envs.registration", "info", "spaces", "utils.plotting", "wrappers.block"]
)
def test_submodules_are_attributes_without_an_import(path):
    assert inspect.ismodule(reduce(getattr, path.split("."), ngym))


def test_import_loads_no_task_and_no_heavy_library():
    code = "import sys, neurogym_fast; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    heavy = ("matplotlib", "scipy", "torch", "neurogym_fast.envs.native", "neurogym_fast.wrappers")
    assert "neurogym_fast.core" in loaded
    assert [name for name in loaded if name.startswith(heavy)] == []
