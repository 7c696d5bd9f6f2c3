import random
import warnings

import numpy as np
import pytest
from numpy.random import randn

import neurogym_fast as ngym
from neurogym_fast.analysis import noise_free_trials
from neurogym_fast.wrappers import Noise

OUTSIDE = np.random.default_rng(0)


class Task(ngym.TrialEnv):
    """Its condition is a normal draw, made after `more` has drawn."""

    def __init__(self, more=None, steps=5):
        super().__init__(dt=100)
        self.more = more
        self.timing = {"stimulus": steps * 100, "delay": ("choice", (100, 200)), "decision": 100}
        self.observation_space = ngym.spaces.Box(-np.inf, np.inf, shape=(3,))
        self.action_space = ngym.spaces.Discrete(3)

    def _new_trial(self, **kwargs):
        self.add_period(["stimulus", "delay", "decision"])
        trial = self.more(self, self.view_ob("stimulus")) or {}
        trial |= {"level": self.rng.normal(), "side": self.rng.randint(2)} | kwargs
        self.add_ob(trial["level"], "stimulus", where=0)
        self.set_groundtruth(1 + trial.pop("label", trial["level"] > 0), "decision")
        return trial


def adding(draw):
    def more(task, ob):
        ob += draw(task, ob)

    return more


def drifting(task, ob):
    level = 0.0
    for step in range(len(ob)):
        level = 0.8 * level + task.rng.randn()
        ob[step, 1] += level


def deciding(task, ob):
    task.add_randn(0, 1, "stimulus", where=1)
    return {"label": ob[:, 1].sum() > 0}


def assert_same_conditions(first, second):
    assert np.array_equal(first.gt, second.gt)
    assert np.array_equal(first.lengths, second.lengths)
    for name in ("starts", "ends", "info"):
        one, other = ({k: v.tolist() for k, v in getattr(each, name).items()} for each in (first, second))
        assert repr(one) == repr(other)


@pytest.fixture(autouse=True)
def no_other_warnings():
    with warnings.catch_warnings(action="error"):
        yield


NOISE = {
    "add_randn": lambda task, ob: task.add_randn(0, 0.3, "stimulus"),
    "add_randn by channel": lambda task, ob: task.add_randn(0, np.array([1, 2, 3]), ["stimulus", "delay"]),
    "randn": adding(lambda task, ob: task.rng.randn(*ob.shape) * 0.3),
    "normal": adding(lambda task, ob: task.rng.normal(scale=0.3, size=ob.shape)),
    "shared by channels": adding(lambda task, ob: task.rng.randn(len(ob))[:, None]),
    "correlated": adding(lambda task, ob: task.rng.multivariate_normal(np.zeros(3), np.eye(3), len(ob))),
    "np_random": adding(lambda task, ob: task.np_random.standard_normal(ob.shape, np.float32)),
    "np.random": adding(lambda task, ob: np.random.randn(*ob.shape)),
    "a global generator": adding(lambda task, ob: OUTSIDE.normal(0, 1, ob.shape)),
    "random.gauss": adding(lambda task, ob: np.array([[random.gauss(0, 1)] for _ in ob])),
    "a draw for each step": drifting,
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_goes_and_a_normal_condition_stays(kind):
    noisy, clean = (draw(Task(NOISE[kind]), 50, seed=3) for draw in (ngym.sample_trials, noise_free_trials))
    assert_same_conditions(noisy, clean)
    expected = np.zeros_like(clean.ob)
    expected[:5, :, 0] = noisy.info["level"]
    assert np.array_equal(clean.ob, expected)
    assert not np.array_equal(noisy.ob, expected)
    assert np.random.randn is randn


@pytest.mark.parametrize("kind", ["add_randn", "randn"])
def test_noise_in_a_single_step_goes(kind):
    assert not noise_free_trials(Task(NOISE[kind], steps=1), 9, seed=0).ob[..., 1:].any()


@pytest.mark.parametrize(
    "more",
    [
        lambda task, ob: task.add_randn(2, 1, "stimulus"),
        adding(lambda task, ob: task.rng.normal(2, 1, ob.shape)),
    ],
)
def test_the_mean_of_the_noise_stays(more):
    assert (noise_free_trials(Task(more), 9, seed=0).ob[:5, :, 1:] == 2).all()


DOUBTFUL = {
    "uniform": adding(lambda task, ob: task.rng.uniform(-1, 1, ob.shape)),
    "spikes": adding(lambda task, ob: task.rng.poisson(0.3, ob.shape)),
    "a held pattern": adding(lambda task, ob: task.rng.randn(3)),
    "a growing pattern": adding(lambda task, ob: np.arange(1, 6)[:, None] * task.rng.randn(3)),
    "an amplitude": adding(lambda task, ob: task.rng.randn()),
    "a new generator": adding(lambda task, ob: np.random.default_rng(task.rng.randint(999)).random(ob.shape)),
    "an imported name": adding(lambda task, ob: randn(*ob.shape)),
    "noise that decides the label": deciding,
}


@pytest.mark.parametrize("kind", DOUBTFUL)
def test_what_may_be_noise_or_stimulus_stays_with_a_warning(kind):
    with pytest.warns(UserWarning, match=r"still be noisy.*(test_noise.py:\d+|imported name)"):
        clean = noise_free_trials(Task(DOUBTFUL[kind]), 20, seed=3)
    noisy = ngym.sample_trials(Task(DOUBTFUL[kind]), 20, seed=3)
    assert_same_conditions(noisy, clean)
    assert np.array_equal(clean.ob, noisy.ob)


def test_a_pattern_in_the_trials_dict_stays_without_a_warning():
    def more(task, ob):
        ob += (pattern := task.rng.randn(*ob.shape)[0])
        task.add_randn(0, 1, "stimulus")
        return {"pattern": pattern, "some": [{"a": np.nan}] if pattern[0] > 0 else None}

    clean = noise_free_trials(Task(more), 200, seed=1)
    assert np.allclose(clean.ob[:5, :, 1:], clean.info["pattern"][:, 1:])


def test_noise_that_rarely_changes_a_label_is_refused():
    def more(task, ob):
        task.add_randn(0, 1, "stimulus", where=1)
        return {"label": task.num_tr > 60 and ob[0, 1] > 0}

    with pytest.raises(ValueError, match=r"test_noise.py:\d+, some trials have other"):
        noise_free_trials(Task(more), 99, seed=0)


def test_noise_that_the_seed_does_not_reach_is_refused():
    with pytest.raises(ValueError, match="other trials each time"):
        noise_free_trials(Task(adding(lambda task, ob: np.random.default_rng().normal(size=ob.shape))), 5)


def test_conditions_and_layout_are_those_of_sample_trials():
    levels = np.linspace(-1, 1, 70)
    clean = noise_free_trials(Task(NOISE["randn"]), 70, seed=0, batch_first=True, level=levels)
    assert np.allclose(clean.ob[:, 0, 0], levels)


def test_the_noise_wrapper_is_silenced_and_the_env_is_left_alone():
    env = Noise(ngym.make("GoNogo-v0"))
    before = ngym.sample_trials(env, 20, seed=0)
    assert np.array_equal(noise_free_trials(env, 20, seed=0).ob, ngym.sample_trials(env.env, 20, seed=0).ob)
    assert np.array_equal(ngym.sample_trials(env, 20, seed=0).ob, before.ob)


@pytest.mark.parametrize("name", [*ngym.all_envs(contrib=True, collections=False), "yang19"])
def test_built_in_tasks_give_the_trials_of_sigma_zero(name):
    with warnings.catch_warnings(action="ignore"):
        try:
            noisy = ngym.sample_trials(name, 12, seed=5)
        except (TypeError, ValueError):
            pytest.skip("It has no inputs and targets.")
    if "MemoryRecall" in name:  # its damaged patterns are drawn from uniform numbers
        with pytest.warns(UserWarning, match="memoryrecall.py"):
            noise_free_trials(name, 12, seed=5)
        return
    clean = noise_free_trials(name, 12, seed=5)
    assert_same_conditions(noisy, clean)
    if name != "yang19":
        env = ngym.make(name)
        vars(env.unwrapped).update(sigma=0.0, noise_factor=0.0)
        assert np.array_equal(clean.ob, ngym.sample_trials(env, 12, seed=5).ob)
