"""Import paths and names from before NeuroGym 2.1.1."""

from importlib import import_module

import gymnasium as gym
import numpy as np
import pytest

import neurogym_fast as ngym
from neurogym_fast.envs import registration
from neurogym_fast.utils import info, ngym_random, tasktools


@pytest.mark.parametrize("path", ["random", "ngym_random", "utils.random"])
def test_older_path_gives_the_very_same_module(path):
    assert import_module(f"neurogym_fast.{path}") is ngym_random
    assert ngym_random.__spec__.name == "neurogym_fast.utils.ngym_random"


def test_older_names_are_the_current_objects():
    assert ngym.random is ngym.ngym_random is ngym.utils.random is ngym_random
    assert tasktools.trunc_exp is ngym_random.trunc_exp
    assert ngym.envs.ALL_ENVS is registration.ALL_ENVS
    assert ngym.wrappers.MultiEnvs is ngym.wrappers.block.MultiEnvs


def test_each_native_task_is_also_directly_under_envs():
    for place in registration.ALL_NATIVE_ENVS.values():
        module, name = place.split(":")
        older = import_module(module.replace(".native.", "."))
        assert getattr(older, name) is getattr(import_module(module), name)
        assert getattr(ngym.envs, module.rpartition(".")[2]) is older


def test_what_never_existed_is_still_missing():
    with pytest.raises(ModuleNotFoundError, match="neurogym_fast.envs.nothing"):
        import_module("neurogym_fast.envs.nothing")
    assert not any(hasattr(module, "nothing") for module in (ngym, ngym.envs, info, tasktools))


@pytest.mark.parametrize("make", [ngym.make, gym.make])
@pytest.mark.parametrize("context", [0, 1])
def test_single_context_task_is_the_context_task_with_that_implicit_context(make, context):
    older = make("SingleContextDecisionMaking-v0", context=context, dim_ring=4)
    current = ngym.make("ContextDecisionMaking-v0", impl_context_modality=context, dim_ring=4)
    for env in (older, current):
        env.reset(seed=0)
    assert older.trial == current.trial
    assert older.trial["context"] == context
    assert np.array_equal(older.ob, current.ob)
    assert type(older) is ngym.envs.contextdecisionmaking.SingleContextDecisionMaking


@pytest.mark.parametrize("name", ["RandomDotMotion", "VisualSearch"])
def test_psychopy_task_answers_to_its_id_in_neurogym(name):
    assert registration._find(f"{name}-v0").entry_point == registration.ALL_ENVS[f"psychopy.{name}-v0"]


@pytest.mark.parametrize(
    ("older", "current", "arguments"),
    [
        ("info", "show_info", ["PerceptualDecisionMaking-v0"]),
        ("info_wrapper", "show_info", ["Noise-v0"]),
        ("all_tasks", "show_all_tasks", []),
        ("all_tags", "show_all_tags", []),
    ],
)
def test_older_info_function_prints_what_the_current_one_does(older, current, arguments, capsys):
    getattr(info, older)(*arguments)
    printed = capsys.readouterr().out
    getattr(info, current)(*arguments)
    assert printed == capsys.readouterr().out != ""


def test_info_still_returns_the_tags_and_shows_code(capsys):
    assert info.all_tags(verbose=0) == ngym.all_tags()
    assert capsys.readouterr().out == ""
    info.info("PerceptualDecisionMaking-v0", show_code=True)
    assert "def _new_trial" in capsys.readouterr().out
