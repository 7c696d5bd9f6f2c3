import numpy as np
import pytest
from batches import P

import neurogym_fast as ngym

ENGINES = [{}, {"details": True}, {"engine": "eager"}]


def lengths(envs):
    """Return the steps of the whole trials that follow, by the rule input of their task."""
    found, begun = {}, {}
    for step in range(80):
        ob, *_, info = envs.step(np.zeros(envs.num_envs, int))
        for i in np.flatnonzero(info["new_trial"]):
            if i in begun:
                found.setdefault(begun[i][1], set()).add(step - begun[i][0])
            begun[i] = step, int(ob[i, -1])
    return found


@pytest.mark.parametrize("options", ENGINES)
def test_a_dict_is_merged_into_that_of_each_task_which_has_the_key(options):
    envs = ngym.make_vec([P, "DelayMatchSample-v0"], 3, **options)
    envs.reset(seed=0)
    envs.update(timing={"stimulus": 300})
    envs.update(timing={"delay": 200, "sample": 100})
    assert lengths(envs) == {0: {1 + 3 + 2 + 1}, 1: {3 + 1 + 2 + 5 + 9}}
    envs.set_attr("t", 0)  # envs under a step rule go on as compiled code of their own
    envs.reset(seed=1)
    assert lengths(envs) == {0: {7}, 1: {20}}
    assert envs.engine == options.get("engine", "compiled")


@pytest.mark.parametrize("options", ENGINES)
def test_a_list_is_one_value_and_envs_keep_what_they_differ_in(options):
    envs = ngym.make_vec(P, 2, **options)
    envs.reset(seed=0)
    envs.set_attr("rewards", [{"abort": 0, "correct": i, "fail": 0} for i in (1, 2)])
    envs.update(cohs=[1.0, 2.0], rewards={"fail": -1})
    assert envs.get_attr("cohs") == ([1.0, 2.0],) * 2
    assert envs.get_attr("rewards") == tuple({"abort": 0, "correct": i, "fail": -1} for i in (1, 2))


def test_an_unknown_name_changes_nothing():
    envs = ngym.make_vec(P, 2)
    with pytest.raises(AttributeError, match="Did you mean 'sigma'"):
        envs.update(cohs=[1.0], sigmma=0)
    assert len(envs.get_attr("cohs")[0]) == 5
    with pytest.warns(UserWarning, match="Did you mean 'delay'"):
        envs.update(timing={"delai": 100})
