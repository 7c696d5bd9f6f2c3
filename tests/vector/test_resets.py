"""Lists of seeds, `reset_mask` and options."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from vectors import SHORT, P, both_engines, run, trial_ends, wait, watch

import neurogym_fast as ngym
from neurogym_fast.envs.native.perceptualdecisionmaking import PerceptualDecisionMaking
from neurogym_fast.utils.scheduler import RandomSchedule
from neurogym_fast.vector import make_vec
from neurogym_fast.wrappers import Noise, PassReward, ScheduleEnvs


class RarelyAdaptive(PerceptualDecisionMaking):
    """Its plan ends during the run."""

    def _new_trial(self):
        return super()._new_trial(
            coh=50 + self.performance if self.num_tr == 3 and self.rng.rand() < 0.02 else 5
        )


BUILDS = [
    lambda: ngym.make(P, timing={"stimulus": [100, 200]}),
    lambda: Noise(PassReward(ngym.make(P, **SHORT))),
    lambda: ScheduleEnvs([ngym.make(P, **SHORT) for _ in range(3)], RandomSchedule(3), env_input=True),
]
builds = st.sampled_from(BUILDS)


@both_engines
@settings(max_examples=10)
@given(builds, st.lists(st.sampled_from([0, 1, 2**70]), min_size=2, max_size=3))
def test_with_a_list_of_seeds_an_env_depends_on_its_own_alone(engine, build, seeds):
    together, alone = (
        run(make_vec(build, len(seeds), engine=engine), 12, seed=seeds),
        make_vec(build, engine=engine),
    )
    for i, seed in enumerate(seeds):
        np.testing.assert_array_equal(together[:, i], run(alone, 12, seed=seed)[:, 0])


def test_a_list_of_seeds_keeps_its_trials_when_python_takes_over():
    many, few = (make_vec(RarelyAdaptive(**SHORT), count) for count in (200, 2))
    assert many.engine == "compiled"
    steps = run(many, 30, seed=list(range(200)))
    np.testing.assert_array_equal(steps[:, [7, 5]], run(few, 30, seed=[7, 5]))
    assert (many.engine, few.engine) == ("eager", "compiled")


@both_engines
def test_none_in_a_list_of_seeds_draws_afresh(engine):
    vector = make_vec(P, 2, engine=engine, **SHORT)
    first, second = (run(vector, 2, seed=[3, None])[1:, :, 1:] for _ in range(2))
    assert (first == second).all(axis=(0, 2)).tolist() == [True, False]


@both_engines
@settings(max_examples=10)
@given(
    builds,
    st.lists(st.booleans(), min_size=3, max_size=3),
    st.sampled_from([None, 9, [9, 8, 7]]),
    st.integers(0, 5),
)
def test_reset_mask_leaves_the_other_envs_as_they_are(engine, build, mask, seed, before):
    mask, (vector, untouched) = np.array(mask), (make_vec(build, 3, engine=engine) for _ in range(2))
    run(vector, before, seed=0)
    expected = run(untouched, before + 8, seed=0)[before:]
    options = {"reset_mask": mask}
    steps = run(vector, 8, seed=seed, options=options)
    assert list(options) == ["reset_mask"]
    assert (steps[0, mask, 0] > 0.5).all()
    if seed is None and engine == "compiled" and build is BUILDS[1]:  # each reset takes one draw of noise
        steps, expected = steps[:1], expected[:1]
    np.testing.assert_array_equal(steps[:, ~mask], expected[:, ~mask])
    if seed is not None:
        np.testing.assert_array_equal(steps[:, mask], run(untouched, 8, seed=seed)[:, mask])


@both_engines
def test_reset_mask_restarts_the_trial_and_the_episode(engine):
    vector = make_vec(P, 2, engine=engine, max_episode_steps=6, **SHORT)
    run(vector, 2, seed=0)
    vector.reset(options={"reset_mask": np.array([True, False])})
    assert trial_ends(vector, 3) == [[], [2]]
    assert wait(vector)[3].tolist() == [False, True]


@both_engines
def test_without_autoreset_an_ended_env_must_be_reset(engine):
    arguments = {"engine": engine, "max_episode_trials": 1, **SHORT}
    vector = make_vec(P, 2, autoreset_mode="disabled", **arguments)
    run(vector, 3, seed=0)
    truncated = wait(vector)[3]
    with pytest.raises(gym.error.ResetNeeded, match="reset_mask"):
        wait(vector)
    expected = run(make_vec(P, 2, autoreset_mode="same_step", **arguments), 7, seed=0)[4:]
    np.testing.assert_array_equal(run(vector, 3, options={"reset_mask": truncated}), expected)


@both_engines
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": [1]}, "each of the 2 envs"),
        ({"seed": [1, -1]}, "seed must be"),
        ({"seed": "12"}, "seed must be"),
        ({"options": {"reset_mask": [0, 1]}}, "2 booleans"),
        ({"options": {"reset_mask": np.ones(3, bool)}}, "2 booleans"),
        ({"options": 3}, "must be a dict"),
    ],
)
def test_a_bad_reset_is_refused_and_moves_no_env(engine, arguments, message):
    vector = make_vec(P, 2, engine=engine, **SHORT)
    expected = run(vector, 6, seed=0)[2:]
    run(vector, 1, seed=0)
    with pytest.raises((TypeError, ValueError), match=message):
        vector.reset(**arguments)
    np.testing.assert_array_equal(watch(vector, 5), expected)


@both_engines
def test_the_first_reset_is_of_all_envs_and_an_unread_option_is_warned_about(engine):
    vector = make_vec(P, 2, engine=engine)
    with pytest.raises(gym.error.ResetNeeded, match="all envs"):
        vector.reset(options={"reset_mask": np.array([True, False])})
    with pytest.warns(UserWarning, match="'level' has no effect"):
        vector.reset(options={"level": 3})


def test_options_reach_an_own_reset_and_its_info_comes_back():
    class Levelled(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            return self.env.reset(seed=seed, options={"no_step": True})[0], {"level": options.get("level", 0)}

    vector = make_vec(Levelled(ngym.make(P)), 2)
    assert vector.reset(options={"level": 3})[1]["level"].tolist() == [3, 3]
    info = vector.reset(options={"level": 4, "reset_mask": np.array([False, True])})[1]
    assert (info["level"][1], info["_level"].tolist()) == (4, [False, True])


@pytest.mark.parametrize(("mode", "steps"), [("same_step", 1), ("next_step", 2)])
def test_an_autoreset_adds_its_info_to_that_of_the_step(mode, steps):
    class Quitting(gym.Wrapper):
        def reset(self, **arguments):
            return self.env.reset(**arguments)[0], {"by": "reset"}

        def step(self, action):
            return self.env.step(action)[0], 0, action == 1, False, {"by": "step"}

    vector = make_vec(Quitting(ngym.make(P)), 2, autoreset_mode=mode)
    vector.reset()
    assert [vector.step([0, 1])[4] for _ in range(steps)][-1]["by"].tolist() == ["step", "reset"]


def seeded(seed):
    env = ngym.make(P, **SHORT)
    env.seed(seed)
    return env


@both_engines
def test_the_seed_of_the_env_counts_and_two_vector_envs_of_it_differ(engine):
    def two_runs(env):
        return np.array([run(make_vec(env, 2, engine=engine), 2)[1:, :, 1:] for _ in range(2)])

    runs = two_runs(seeded(0))
    np.testing.assert_array_equal(runs, two_runs(seeded(0)))
    np.testing.assert_array_equal(two_runs(lambda: seeded(0)), two_runs(lambda: seeded(0)))
    assert len(np.unique([runs, two_runs(seeded(1))])) == 2 * runs.size


@both_engines
def test_the_global_seed_counts_for_a_task_that_draws_from_it(engine):
    class Global(PerceptualDecisionMaking):
        def _new_trial(self):
            return super()._new_trial(coh=100 * np.random.rand(), ground_truth=0)

    def stimuli(seed):
        np.random.seed(seed)
        return run(make_vec(Global, 2, engine=engine, sigma=0), 1)[1, :, 1].tolist()

    assert stimuli(0) == stimuli(0) != stimuli(1)
