"""Each public name of NeuroGym is here, at the same path, and takes the same calls."""

import inspect
import json
import subprocess
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest
from signatures import mismatches

import neurogym_fast as ngym

RECORD = json.loads((Path(__file__).parent / "data" / "public_api.json").read_text())
MODULES = sorted({module for module, _, _ in RECORD["names"]})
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
