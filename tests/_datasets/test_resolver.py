"""Everything that takes a task takes it in the same forms."""

import numpy as np
import pytest
from replaying import assert_plays_alike, replays

import neurogym_fast as ngym
from neurogym_fast.envs.native.gonogo import GoNogo

PAIR = ["yang19.go-v0", "yang19.anti-v0"]
USERS = {
    "Dataset": lambda env, **kwargs: ngym.Dataset(env, kwargs, 4, 60, seed=0)()[0],
    "TrialDataset": lambda env, **kwargs: ngym.TrialDataset(env, kwargs, 4, seed=0)().ob,
    "sample_trials": lambda env, **kwargs: ngym.sample_trials(env, 4, seed=0, env_kwargs=kwargs).ob,
    "make_vec": lambda env, **kwargs: played(ngym.make_vec(env, 4, **kwargs)),
    "eager make_vec": lambda env, **kwargs: played(ngym.make_vec(env, 4, engine="eager", **kwargs)),
}


def played(envs):
    envs.reset(seed=0)
    return np.array([envs.step(np.zeros(envs.num_envs, int))[0] for _ in range(60)])


@pytest.mark.filterwarnings("ignore:Some trials are longer")
@pytest.mark.parametrize("user", USERS)
def test_each_form_of_a_task_gives_the_trials_of_the_env_that_it_stands_for(user):
    use = USERS[user]
    for form in ("GoNogo-v0", GoNogo, lambda dt: GoNogo(dt=dt)):
        assert np.array_equal(use(form, dt=50), use(GoNogo(dt=50)))
    for form in ("yang19", PAIR, tuple(PAIR)):
        assert np.array_equal(use(form, dt=50), use(ngym.make_multitask(form, dt=50)))
    assert np.array_equal(use([ngym.make(task) for task in PAIR]), use(PAIR))
    with pytest.raises(TypeError, match="must return an env"):
        use(dict)


@pytest.mark.parametrize("tasks", ["yang19", PAIR])
def test_a_vector_env_of_several_tasks_is_compiled(tasks):
    envs = ngym.make_vec(tasks, 64)
    assert len(np.unique(played(envs)[..., 33:].argmax(2))) == (20 if tasks == "yang19" else 2)
    envs.reset(seed=0)
    assert envs.engine == "compiled"
    assert_plays_alike(envs, replays(envs, ngym.make_multitask(tasks)), trials=200)
